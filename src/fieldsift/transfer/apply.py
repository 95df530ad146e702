"""Using a trained model on new files: `reduce` them now, `reconstruct` the rest later."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, open_archive
from fieldsift.archive.cell_bounds import with_cell_bounds
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.blocks import blocks
from fieldsift.fitting.engine import Engine
from fieldsift.transfer.model import ModelLike, TransferModel
from fieldsift.transfer.novelty import NoveltyWatch, warn
from fieldsift.transfer.omissions import omissions
from fieldsift.transfer.wording import NO_BOUND, describe_shares


def reduce(model: ModelLike, source: Any) -> xr.Dataset:
    """The variables that the model keeps, unchanged and lazy, with their coordinates.

    Anything that `reconstruct` would later refuse is refused now, while the originals exist.
    """
    model = TransferModel.load(model)
    archive = open_kept(model, source)
    NoveltyWatch(model).check_sample(archive)
    for omission in omissions(model, archive, source):
        warn(omission)
    return with_cell_bounds(_every_step(model, archive, source), archive).assign_attrs(
        fieldsift_dropped=" ".join(model.drop),
        fieldsift_comment=f"`fieldsift reconstruct` estimates the dropped variables. {NO_BOUND}",
    )


def reconstruct(model: ModelLike, source: Any, device: str = "auto") -> xr.Dataset:
    """Lazy estimates of the dropped variables, in the layout of `source`.

    Each variable's attributes mark it as an estimate, and give its error on the test split.
    """
    model = TransferModel.load(model)
    archive = open_kept(model, source)
    Engine.choose(device)  # Refuses a wrong name now. Each worker later finds its own device.
    watch = NoveltyWatch(model)
    watch.check_sample(archive)
    return archive.derive(
        _Estimates(model, archive, device, watch),
        {name: model.variables[name] for name in model.drop},
        attrs={name: _estimate_attributes(model, name) for name in model.drop},
    )


def open_kept(model: TransferModel, source: Any, also: Sequence[str] = ()) -> Archive:
    """The kept variables of `source`, and `also` these, if they are as in training."""
    names = (*model.keep, *also)
    try:
        archive = open_archive(source, model.reading, variables=names, varying=names)
    except FieldsiftError as error:
        raise FieldsiftError(f"{error}\nThe model needs {', '.join(names)}.") from error
    for name in names:
        if conflict := model.variables[name].conflict(archive.variables[name]):
            raise FieldsiftError(f"The input's {name} is not as in training: {conflict}.")
    if difference := model.grid.difference(archive.grid):
        raise FieldsiftError(f"The input is not on the model's grid: {difference}.")
    if "months" in model.record["times"] and archive.samples.month is None:
        raise FieldsiftError("The model needs each field's date and time, and the input has none.")
    return archive


def _every_step(model: TransferModel, archive: Archive, source: Any) -> xr.Dataset:
    """An archive has only the steps that all its variables share, but none may be lost here."""
    shared = archive.to_dataset(model.keep)
    if not (trimmed := archive.compromises.trimmed):
        return shared
    if archive.compromises.matched_by:
        raise FieldsiftError(
            "The kept variables differ in both their time stamps and their spans, so one file "
            f"would lose some steps of {', '.join(trimmed)}. Give files that cover the same span."
        )
    parts = [
        open_archive(source, model.reading, variables=names, varying=names).to_dataset(names)
        for names in sorted({_family(model, name, model.keep) for name in model.keep})
    ]
    # One field's own scalar coordinates, such as a height of 2 m, would clash with another's.
    parts = [part.drop_vars(set(part.coords) - set(shared.coords)) for part in parts]
    return xr.merge(parts, join="outer", compat="no_conflicts")


def _family(model: TransferModel, name: str, among: Sequence[str]) -> tuple[str, ...]:
    """The variables that are levels or members of the same field in the user's files."""
    origin = model.variables[name].origin or name
    return tuple(each for each in among if (model.variables[each].origin or each) == origin)


@dataclass(frozen=True)
class _Estimates:
    model: TransferModel
    archive: Archive
    device: str
    watch: NoveltyWatch

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        parts, engine = [], Engine.choose(self.device)
        for block in blocks(self.archive, indices):
            kept = self.archive.read(block, self.model.keep)
            self.watch.check(kept)
            estimates = self.model.estimate(kept, self.archive.samples, block, engine)
            estimates[np.isnan(kept).all(axis=(2, 3)).any(axis=1)] = np.nan  # Nothing to go on.
            parts.append(estimates)
        return np.concatenate(parts)


def _estimate_attributes(model: TransferModel, name: str) -> dict[str, Any]:
    """Levels of one field return as one variable, with attributes such as `test_mae_t850`."""
    family = _family(model, name, model.drop)
    attrs = {
        "comment": f"An estimate by fieldsift, not the original data. {NO_BOUND}",
        "estimated_from": " ".join(model.keep),
    }
    for member in family:
        suffix = f"_{member}" if len(family) > 1 else ""
        scores = model.record.get("test", {}).get(member, {})
        attrs[f"estimated_by{suffix}"] = describe_shares(model.shares[member])
        attrs |= {f"test_{metric}{suffix}": score for metric, score in scores.items()}
    return attrs
