"""Scaling and the climatology baseline, as learnt from the training split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fieldsift.archive.samples import Samples
from fieldsift.errors import FieldsiftError

Scaling = Literal["global", "per-cell"]
_PLAIN = -1  # the group of a sample that only the plain mean serves
# A cell that never varied in training must not turn a later shower into a huge number.
_LEAST_CELL_DEVIATION = 0.01
_SINE_DEVIATION = 0.5**0.5


@dataclass(frozen=True, eq=False)
class Statistics:
    """A view of one dataset of numeric arrays, whose `variables` attribute names their rows."""

    dataset: xr.Dataset

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.dataset.attrs["variables"].split("\n"))

    @property
    def climatology_kind(self) -> str:
        return self.dataset.attrs["climatology_kind"]

    @property
    def covers_year(self) -> bool:
        return bool(self.dataset.attrs["covers_year"])

    @property
    def coverage(self) -> float:
        """The share of the training samples that was read."""
        return self.dataset.attrs["samples_read"] / self.dataset.attrs["training_samples"]

    def select(self, names: Sequence[str]) -> Statistics:
        chosen = self.dataset.isel(variable=self._rows(names))
        return Statistics(chosen.assign_attrs(variables="\n".join(names)))

    def without_climatology(self) -> Statistics:
        """Much smaller, and enough to encode and decode. Its climatology is the plain mean."""
        return Statistics(self.dataset.isel(group=[]).assign_attrs(climatology_kind="plain mean"))

    def owners(self, names: Sequence[str]) -> tuple[int, ...]:
        """For each encoded channel, the position in `names` of its variable."""
        angles = self._arrays["is_angle"][self._rows(names)]
        return tuple(np.repeat(np.arange(len(names)), angles + 1).tolist())

    def deviation(self, name: str) -> float:
        """For an angle, the angular deviation in degrees."""
        return float(self._arrays["deviation"][self._rows([name])[0]])

    def range(self, name: str) -> tuple[float, float]:
        (row,) = self._rows([name])
        return float(self._arrays["minimum"][row]), float(self._arrays["maximum"][row])

    def valid(self, names: Sequence[str]) -> np.ndarray:
        return self._arrays["valid"][self._rows(names)].astype(bool)

    def moments(
        self, names: Sequence[str], scaling: Scaling = "global"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each channel, as (channels, 1, 1) or (channels, y, x)."""
        arrays, rows = self._arrays, np.array(self._rows(names), int)[list(self.owners(names))]
        mean = arrays["mean"][rows, None, None]
        deviation = np.where(arrays["deviation"] > 0, arrays["deviation"], 1)[rows, None, None]
        if scaling == "per-cell":
            least = _LEAST_CELL_DEVIATION * deviation
            mean, deviation = arrays["cell_mean"][rows], arrays["cell_deviation"][rows].clip(least)
        elif scaling != "global":
            raise FieldsiftError(f"Scaling is `global` or `per-cell`, not {scaling!r}.")
        angles = arrays["is_angle"][rows, None, None]
        return (
            np.where(angles, 0, mean).astype(np.float32),
            np.where(angles, _SINE_DEVIATION, deviation).astype(np.float32),
        )

    def encode(
        self, values: np.ndarray, names: Sequence[str], scaling: Scaling = "global"
    ) -> np.ndarray:
        """Standardize (n, c, y, x); an angle becomes its sine and cosine. NaN stays NaN."""
        encoded = np.asarray(values, np.float32).take(self.owners(names), axis=1)
        for sine in self._sines(names):
            radians = np.radians(encoded[:, sine])
            encoded[:, sine], encoded[:, sine + 1] = np.sin(radians), np.cos(radians)
        mean, deviation = self.moments(names, scaling)
        encoded -= mean
        encoded /= deviation
        return encoded

    def decode(
        self, encoded: np.ndarray, names: Sequence[str], scaling: Scaling = "global"
    ) -> np.ndarray:
        """The inverse of `encode`; angles come back within [0, 360]."""
        mean, deviation = self.moments(names, scaling)
        values = np.multiply(encoded, deviation, dtype=np.float32)
        values += mean
        sines = self._sines(names)
        for sine in sines:
            values[:, sine] = np.degrees(np.arctan2(values[:, sine], values[:, sine + 1])) % 360
        return np.delete(values, sines + 1, axis=1) if len(sines) else values

    def climatology(self, samples: Samples, indices: ArrayLike, names: Sequence[str]) -> np.ndarray:
        """(n, c, y, x). A month or hour that training did not have gets the plain mean."""
        groups, rows = self._groups(samples, indices), self._rows(names)
        plain = self._arrays["cell_mean"]
        maps = np.empty((len(groups), len(rows), *plain.shape[1:]), np.float32)
        for group in np.unique(groups):
            means = plain if group == _PLAIN else self._arrays["climatology"][group]
            maps[groups == group] = means[rows]
        return maps

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {str(name): variable.values for name, variable in self.dataset.variables.items()}

    def _rows(self, names: Sequence[str]) -> list[int]:
        if unknown := [name for name in names if name not in self.names]:
            raise FieldsiftError(f"There are no statistics of {unknown[0]}.")
        return [self.names.index(name) for name in names]

    def _sines(self, names: Sequence[str]) -> np.ndarray:
        """The channels that hold a sine; each is followed by its cosine."""
        return np.flatnonzero(np.diff(self.owners(names)) == 0)

    def _groups(self, samples: Samples, indices: ArrayLike) -> np.ndarray:
        indices = np.asarray(indices, int)
        groups = np.full(len(indices), _PLAIN)
        own = [samples.month, samples.hour, samples.level]
        known = [self._arrays[f"group_{key}"] for key in ("month", "hour", "level")]
        for group, wanted in enumerate(zip(*known, strict=True)):
            fits = np.ones(len(indices), bool)
            for values, value in zip(own, wanted, strict=True):
                if not np.isnan(value):
                    fits &= False if values is None else values[indices] == value
            groups[fits] = group
        return groups
