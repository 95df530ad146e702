"""One variable of one file, placed on the canonical grid."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldsift.archive.cubes import Cube, Header
from fieldsift.archive.frames import Frame
from fieldsift.archive.placement import Placement

_STEPS_IN_FLOAT32 = 2**21  # with room for the rounding of unpacking and packing


@dataclass(frozen=True, eq=False)
class Piece:
    cube: Cube
    name: str
    frame: Frame
    placement: Placement

    @property
    def header(self) -> Header:
        return self.cube.headers[self.name]

    @cached_property
    def stack(self) -> tuple[int, ...]:
        return tuple(self.frame.stack.values()) or (1,)

    @cached_property
    def chunks(self) -> dict[str, int]:
        """Unchunked values lie in C order, so the axes that follow y or x come all together."""
        header, sizes = self.header, self.frame.sizes
        outer = min(header.dims.index(dim) for dim in self.frame.plane.dims)
        chunks = header.chunks or (*[1] * (outer + 1), *header.shape[outer + 1 :])
        return {dim: min(size, sizes[dim]) for dim, size in zip(sizes, chunks, strict=True)}

    @cached_property
    def block(self) -> tuple[int, ...]:
        """How many maps along each stacked dimension are stored together."""
        return tuple(self.chunks[dim] for dim in self.frame.stack) or (1,)

    @property
    def map_bytes(self) -> int:
        return math.prod(self.placement.grid.shape) * self.dtype.itemsize

    @cached_property
    def dtype(self) -> np.dtype:
        """float32, unless that would lose something that the file holds."""
        stored = self.header.dtype
        # xarray unpacks 16-bit integers to float64, if their scale_factor is a float64.
        unpacked = stored.kind == "f" and self.step not in (0, 1)
        exact = stored.itemsize < 4 or stored == "float32" or unpacked
        return np.dtype("float32" if exact else "float64")

    @property
    def step(self) -> float:
        """The distance between packed values; 0 if they are not packed."""
        scale = self.header.attrs.get("scale_factor")
        return 0 if scale is None else abs(float(np.max(scale)))

    @property
    def packing(self) -> tuple[tuple[str, Any], ...]:
        """How it is stored as integers, if its float32 values lead back to those very integers."""
        stored, attrs = self.header.dtype, self.header.attrs
        fill = attrs.get("_FillValue", attrs.get("missing_value"))
        if stored.kind not in "iu" or fill is None or "_Unsigned" in attrs:
            return ()
        scaling = {k: np.ravel(attrs[k])[0] for k in ("scale_factor", "add_offset") if k in attrs}
        steps = abs(float(scaling.get("add_offset", 0))) / (self.step or 1) + np.iinfo(stored).max
        fill = np.ravel(fill)[0]
        if steps >= _STEPS_IN_FLOAT32 or not np.iinfo(stored).min <= fill <= np.iinfo(stored).max:
            return ()
        return ("dtype", stored.name), ("_FillValue", stored.type(fill)), *scaling.items()

    def locate(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each map, its index along the stacked dimensions, and its block's first offset."""
        indices = np.stack(np.unravel_index(offsets, self.stack), axis=1)
        corners = indices - indices % self.block
        return indices, np.ravel_multi_index(tuple(corners.T), self.stack)
