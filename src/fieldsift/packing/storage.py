"""How a file stores a field's values, and what a restored value must satisfy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive.variable import USUAL_FILLS

SCALING = ("scale_factor", "add_offset")
_HUGE = 1e19


def undeclared_fills(values: np.ndarray) -> np.ndarray:
    """Cells that are huge, or hold a usual fill value such as -9999 beyond all the others."""
    sizes = np.abs(values)
    with np.errstate(over="ignore"):
        usual = np.isin(sizes.astype(np.float32), USUAL_FILLS)
    if usual.any():
        others = values[~usual & (sizes < _HUGE)]
        usual &= (values < others.min(initial=np.inf)) | (values > others.max(initial=-np.inf))
    return usual | (sizes >= _HUGE)


@dataclass(frozen=True)
class Storage:
    dtype: np.dtype
    scaling: Mapping[str, Any]  # the CF attributes that turn stored numbers into values
    fills: tuple[Any, ...]

    @classmethod
    def of(cls, dtype: np.dtype, attrs: Mapping[str, Any]) -> "Storage":
        marks = [np.ravel(attrs[key]) for key in ("_FillValue", "missing_value") if key in attrs]
        fills = tuple(fill for mark in marks if mark.dtype.kind in "iuf" for fill in mark)
        scaling = {key: attrs[key] for key in (*SCALING, "_Unsigned") if key in attrs}
        return cls(dtype.newbyteorder("="), scaling, fills)

    @property
    def holds_floats(self) -> bool:
        given = [np.ravel(self.scaling[key]) for key in SCALING if key in self.scaling]
        if any(value.size != 1 or value.dtype.kind not in "iuf" for value in given):
            return False
        if not (self._scale and math.isfinite(self._scale + self._offset)):
            return False
        if self.dtype.kind == "f":
            return self.dtype.itemsize <= 8
        return self.dtype.kind in "iu" and self.dtype.itemsize <= 4 and bool(given)

    @property
    def has_whole_steps(self) -> bool:
        """Whether it is a measurement that only its scaling makes whole: steps of 10 Pa, say."""
        # An offset alone is also how bytes are made unsigned, and bytes often hold classes.
        scaled = self._scale != 1 or (self._offset != 0 and self.dtype.itemsize > 1)
        return scaled and self.dtype.kind != "f" and self._scale % 1 == self._offset % 1 == 0

    def to_values(self, stored: np.ndarray) -> np.ndarray:
        """float64, and NaN where missing: the very values that xarray would show."""
        with np.errstate(all="ignore"):
            values = self._scaled(stored).astype(np.float64)
            for fill in self.fills:
                values[(stored == fill) | (stored == np.asarray(fill).astype(self.dtype))] = np.nan
        return values

    def from_values(self, values: np.ndarray) -> np.ndarray:
        """Decoding runs this, so it keeps to single operations that IEEE 754 fixes exactly."""
        with np.errstate(all="ignore"):
            if self.scaling:
                values = (values - self._offset) / self._scale
            if self.dtype.kind == "f":
                return values.astype(self.dtype)
        sign = {"true": "u", "false": "i"}.get(str(self.scaling.get("_Unsigned")), self.dtype.kind)
        limits = np.iinfo(np.dtype(f"{sign}{self.dtype.itemsize}"))
        return (
            np.clip(np.rint(values), limits.min, limits.max).astype(limits.dtype).view(self.dtype)
        )

    def reach(self, bound: float, largest: float) -> float:
        """How far a value may move so that it is still within `bound` once it is stored."""
        shown = self._scaled(np.zeros(1, self.dtype)).dtype
        spacing = float(np.finfo(shown if shown.kind == "f" else np.float64).eps) * largest
        if self.dtype.kind == "f":
            # Rounding never moves a value further than the original, which is representable.
            return max(bound - spacing, bound / 2)
        scale = abs(self._scale)
        return (max(bound - 2 * spacing, 0) // scale + 0.49) * scale

    def compare(
        self, original: np.ndarray, restored: np.ndarray, bound: float
    ) -> tuple[np.ndarray, float]:
        """The cells that break a guarantee, and the largest error among the finite ones."""
        before, after = self.to_values(original), self.to_values(restored)
        with np.errstate(all="ignore"):
            error = np.abs(after - before)
            kept = np.where(before == 0, after == 0, error <= bound)
        kept |= (original == restored) | ((original != original) & (restored != restored))
        return ~kept, float(np.max(error, where=np.isfinite(error), initial=0))

    @property
    def _scale(self) -> float:
        return float(np.ravel(self.scaling.get("scale_factor", 1))[0])

    @property
    def _offset(self) -> float:
        return float(np.ravel(self.scaling.get("add_offset", 0))[0])

    def _scaled(self, stored: np.ndarray) -> np.ndarray:
        if not self.scaling:
            return stored
        variable = xr.Variable("cell", stored.ravel(), self.scaling)
        return xr.conventions.decode_cf_variable("", variable).to_numpy().reshape(stored.shape)
