"""Narrow what is unpacked to some variables and a period."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.errors import FieldsiftError
from fieldsift.packing.fields import referenced, role
from fieldsift.packing.manifest import Manifest
from fieldsift.packing.mosaic import Mosaic


@dataclass(frozen=True)
class Choice:
    """`start` and `stop` are both included, to their own precision: "2001" is that whole year."""

    variables: tuple[str, ...] = ()
    start: str | None = None
    stop: str | None = None

    def parts_of(self, manifest: Manifest) -> list[int]:
        return [
            number
            for number, part in enumerate(manifest.parts)
            if not self.variables or any(entry.name in self.variables for entry in part.variables)
        ]

    def narrow(self, mosaic: Mosaic) -> bool:
        """In place. Returns whether anything is left."""
        dataset = mosaic.to_dataset()
        rows = self._rows(dataset)
        for dim, kept in rows.items():
            mosaic.keep_rows(str(dim), kept)
        stored = {name: joined.pieces[0].entry.name for name, joined in mosaic.variables.items()}
        wanted = [
            name for name in dataset.data_vars if {name, stored[str(name)]} & {*self.variables}
        ]
        if self.variables:
            kept_names = _with_helpers(dataset, wanted)
            mosaic.variables = {n: v for n, v in mosaic.variables.items() if n in kept_names}
            mosaic.indexes = {n: v for n, v in mosaic.indexes.items() if n in kept_names}
        return bool(wanted or not self.variables) and all(kept.size for kept in rows.values())

    def narrow_stored(
        self, dataset: xr.Dataset
    ) -> tuple[xr.Dataset, dict[Hashable, np.ndarray]] | None:
        """What is left of an undecoded dataset, and where each row along each axis goes."""
        rows = self._rows(xr.decode_cf(dataset, decode_timedelta=False)) if self._has_period else {}
        wanted = [name for name in dataset.variables if name in self.variables]
        if (self.variables and not wanted) or not all(kept.size for kept in rows.values()):
            return None
        positions = {dim: np.arange(size) for dim, size in dataset.sizes.items()}
        for dim, kept in rows.items():
            positions[dim][:] = -1
            positions[dim][kept] = np.arange(kept.size)
        if self.variables:
            dataset = dataset.drop_vars(set(dataset.variables) - _with_helpers(dataset, wanted))
        return dataset.isel(rows, missing_dims="ignore"), positions

    @property
    def _has_period(self) -> bool:
        return self.start is not None or self.stop is not None

    def _rows(self, dataset: xr.Dataset) -> dict[Hashable, np.ndarray]:
        """Go by each time axis; a forecast's single start leaves the choice to its valid times."""
        if not self._has_period:
            return {}
        times = [n for n, v in dataset.coords.items() if v.ndim == 1 and v.dtype.kind in "MO"]
        times = [name for name in times if role(dataset, name) == "time"]
        if not times and any(role(dataset, dim) == "time" for dim in dataset.dims):
            raise FieldsiftError("The packed times are not dates, so a period cannot be chosen.")
        rows = {}
        for name in sorted(times, key=lambda name: name in dataset.dims):
            index = xr.Variable("time", dataset[name].to_numpy()).to_index()
            rows[dataset[name].dims[0]] = self._within(index)
        return rows

    def _within(self, index: pd.Index) -> np.ndarray:
        order = np.argsort(index)
        try:
            return np.sort(order[index[order].slice_indexer(self.start, self.stop)])
        except (KeyError, TypeError, ValueError) as error:
            raise FieldsiftError(
                f"{self.start or '...'} to {self.stop or '...'} is not a period. "
                "Write dates such as 2001, 2001-03 or 2001-03-15T06."
            ) from error


def _with_helpers(dataset: xr.Dataset, names: Sequence[Hashable]) -> set[Hashable]:
    """These variables, their coordinates, and whatever their attributes refer to."""
    kept = set(dataset[list(names)].variables)
    for _ in range(2):  # A field names its coordinates, and they name their bounds.
        kept |= referenced(*(dataset.variables[name] for name in kept)) & set(dataset.variables)
    return kept
