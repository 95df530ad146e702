"""Results as datasets in the user's own coordinates."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, Grid, Variable
from fieldsift.relevance.averaging import Average
from fieldsift.relevance.explanation import Explanation
from fieldsift.relevance.feeding import Feeding
from fieldsift.relevance.options import Question
from fieldsift.relevance.picking import Pick
from fieldsift.relevance.places import Place
from fieldsift.relevance.subject import Subject
from fieldsift.transfer.wording import describe_shares

_AXES = ("canonical_row", "canonical_column")
_ADDS_UP = "All the maps, plus `absorbed`, add up to `explained`."


@dataclass(frozen=True)
class Layout:
    """`cells` is one map as the user has it, holding the number of each canonical cell."""

    cells: xr.DataArray

    @classmethod
    def of(cls, archive: Archive, index: int | None, grid: Grid | None = None) -> "Layout":
        """With the time, lead and member of sample `index`, or with none of them."""
        shape = (grid or archive.grid).shape
        sample = archive.take(np.array([index or 0]))
        # Rows and columns apart, since float32 cannot count the cells of a very large grid.
        axes = sample.derive(partial(_numbered, shape), {n: Variable(n) for n in _AXES}, grid)
        cells, columns = (axes[name].squeeze().load() for name in _AXES)
        for coordinate in cells.coords.values():
            coordinate.attrs.pop("bounds", None)
            coordinate.encoding.pop("bounds", None)
        if index is None:
            cells = cells.drop_vars([name for name, c in cells.coords.items() if _is_label(c)])
        return cls(
            cells.copy(data=cells.values.astype(int) * shape[1] + columns.values.astype(int))
        )

    def arrange(self, field: np.ndarray, **attrs: Any) -> xr.DataArray:
        arranged = self.cells.copy(deep=False, data=field.ravel()[self.cells.values])
        arranged.attrs = attrs
        return arranged

    def relevance(self, subject: Subject, maps: np.ndarray, kind: str) -> xr.Dataset:
        # A file may hold a meridian twice, as 0 and 360. Its relevance must count once.
        copies = np.bincount(self.cells.values.ravel()).reshape(maps.shape[1:])
        units = subject.variable.units
        return xr.Dataset(
            {
                source: self.arrange(
                    field / copies,
                    long_name=f"{kind} of {source} to {subject.name}",
                    **({"units": units} if units else {}),
                )
                for source, field in zip(subject.sources, maps, strict=True)
            }
        )


def explanation_dataset(
    layout: Layout, subject: Subject, question: Question, pick: Pick, explanation: Explanation
) -> xr.Dataset:
    return layout.relevance(subject, explanation.maps, "relevance").assign_attrs(
        **_described(subject, question, pick.place),
        **_totals(question, explanation),
        chosen_as=pick.reason,
    )


def average_dataset(
    layout: Layout,
    subject: Subject,
    question: Question,
    place: Place,
    average: Average,
    magnitude: bool,
) -> xr.Dataset:
    described = _described(subject, question, place) | {"samples_averaged": average.count}
    if magnitude:
        maps = layout.relevance(subject, average.magnitude, "mean absolute relevance")
        return maps.assign_attrs(described)
    maps = layout.relevance(subject, average.signed.maps, "mean relevance")
    return maps.assign_attrs(described | _totals(question, average.signed))


def feeding_dataset(archive: Archive, subject: Subject, feeding: Feeding) -> xr.Dataset:
    """`share` (rebuilt, input), and `relevance_to_<name>` (input, y, x) for each rebuilt one."""
    layout = Layout.of(archive, None, None if feeding.grid is archive.grid else feeding.grid)
    maps = {}
    for target, fields in zip(feeding.targets, feeding.maps, strict=True):
        attrs = {"long_name": f"mean magnitude of each input's net relevance to {target}"}
        if units := subject.model.variables[target].units:
            attrs["units"] = units
        arranged = [layout.arrange(field, **attrs) for field in fields]
        maps[f"relevance_to_{target}"] = xr.concat(
            arranged, "input", coords="minimal", compat="override"
        )
    share = (
        ("rebuilt", "input"),
        feeding.shares,
        {"long_name": "share of the area-mean relevance"},
    )
    return (
        xr.Dataset(maps, attrs={"samples_averaged": feeding.count})
        .assign_coords(rebuilt=list(feeding.targets), input=list(feeding.sources))
        .assign(share=share)
    )


def _described(subject: Subject, question: Question, place: Place) -> dict[str, Any]:
    model, described = subject.model, {}
    if place.is_point and model.grid.latitude is not None and model.grid.longitude is not None:
        described["point_latitude"] = float(model.grid.latitude[place.centre])
        described["point_longitude"] = float(model.grid.longitude[place.centre])
    return described | {
        "variable": subject.name,
        "place": place.label,
        "selector": question.selector,
        "method": question.method,
        "estimated_by": describe_shares(subject.shares),
        "architecture": model.design.architecture,
    }


def _totals(question: Question, explanation: Explanation) -> dict[str, Any]:
    totals = {"explained": explanation.explained, "absorbed": explanation.absorbed}
    if question.method == "integrated-gradients":
        totals["absorbed"] += explanation.residual
        totals["integration_error"] = explanation.residual
    return totals | {"comment": _ADDS_UP}


def _is_label(coordinate: xr.DataArray) -> bool:
    return coordinate.ndim == 0 and "grid_mapping_name" not in coordinate.attrs


def _numbered(shape: tuple[int, int], indices: np.ndarray) -> np.ndarray:
    return np.broadcast_to(np.indices(shape, np.float32), (len(indices), 2, *shape))
