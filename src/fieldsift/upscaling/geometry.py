"""How a coarse grid and a fine one lie on each other."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from fieldsift.archive.grid import TOLERANCE, Grid, spacing
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import Region
from fieldsift.upscaling.resampling import ACCURATE, Bicubic, subcells
from fieldsift.upscaling.windows import FEWEST_CELLS, Window


@dataclass(frozen=True, eq=False)
class Geometry:
    """Models work on blocks of `factor` x `factor` fine cells, the last ones perhaps part empty.

    The grids are `nested` when those blocks are the coarse cells themselves. Otherwise coarse
    fields are interpolated, by coordinates, to the blocks' centres.
    """

    coarse: Grid
    fine: Grid
    factor: int

    @classmethod
    def by_coarsening(
        cls, grid: Grid, factor: int, region: Region | None, first: tuple[int, int] = (0, 0)
    ) -> "Geometry":
        """Blocks are counted from the `first` row and column, whatever the region."""
        if min(grid.shape) < FEWEST_CELLS * factor:
            raise FieldsiftError(
                f"super_resolution.factor={factor} leaves fewer than {FEWEST_CELLS} rows or "
                f"columns of {grid}. Choose a smaller factor."
            )
        rows, columns = (
            (start + np.arange(size - size % factor)) % size
            for start, size in zip(first, grid.shape, strict=True)
        )
        trimmed = Window(rows, columns).of(grid)
        blocks = Window.inside(trimmed.coarsen(factor), region)
        rows, columns = (
            (cells[:, None] * factor + np.arange(factor)).ravel()
            for cells in (blocks.rows, blocks.columns)
        )
        fine = Window(rows, columns).of(trimmed)
        return cls(fine.coarsen(factor), fine, factor)

    @classmethod
    def between(cls, coarse: Grid, fine: Grid, region: Region | None) -> "Geometry":
        """The part that both grids cover."""
        if not (coarse.geographic and fine.geographic):
            return cls._between_projected(coarse, fine, region)
        ratio = math.sqrt(spacing(coarse.y) / spacing(fine.y) * spacing(coarse.x) / spacing(fine.x))
        if ratio < 1 - TOLERANCE:
            raise FieldsiftError(
                f"super_resolution.coarse has {coarse}, which is finer than the input's, {fine}. "
                "The input must be the fine one."
            )
        coarse = Window.inside(coarse, region).of(coarse)
        fine = Window.inside(fine, _reach(coarse, coarse)).of(fine)
        coarse = Window.inside(coarse, _reach(fine, coarse)).of(coarse)
        if fine.periodic and not coarse.periodic:
            fine = replace(fine, periodic=False)
        # Blocks must go evenly round a circle, or there would be a seam.
        sizes = range(1, 2 * math.ceil(ratio) + 1)
        sizes_that_fit = [size for size in sizes if not (fine.periodic and len(fine.x) % size)]
        return cls(coarse, fine, min(sizes_that_fit, key=lambda size: abs(math.log(size / ratio))))

    @classmethod
    def _between_projected(cls, coarse: Grid, fine: Grid, region: Region | None) -> "Geometry":
        factor = max(1, len(fine.y) // len(coarse.y))
        if Window.find(fine.coarsen(factor), coarse) is None:
            raise FieldsiftError(
                f"On a projected grid each coarse cell must be a block of fine ones, but {coarse} "
                f"is not made of {fine}. Regrid both to latitude and longitude: `cdo remapbil`."
            )
        return cls.by_coarsening(fine, factor, region)

    @property
    def blocks(self) -> tuple[int, int]:
        rows, columns = self.fine.shape
        return math.ceil(rows / self.factor), math.ceil(columns / self.factor)

    @cached_property
    def nested(self) -> bool:
        whole = self.fine.shape == tuple(size * self.factor for size in self.coarse.shape)
        return whole and self.fine.coarsen(self.factor).difference(self.coarse) is None

    def pad(self, fields: np.ndarray, value: float | None = None) -> np.ndarray:
        """Fill up the last blocks of (..., Y, X) with `value`, or else by repeating the edge."""
        widths = [(0, 0)] * (fields.ndim - 2) + [(0, -n % self.factor) for n in self.fine.shape]
        if not np.any(widths):
            return fields
        if value is None:
            return np.pad(fields, widths, mode="edge")
        return np.pad(fields, widths, constant_values=value)

    def to_blocks(self, coarse: Tensor) -> Tensor:
        return coarse if self.nested else self._to_blocks(coarse)

    @cached_property
    def bicubic(self) -> Bicubic:
        """From the coarse grid to the padded fine one."""
        return Bicubic.at(self._positions, self.coarse.shape, self.coarse.periodic)

    def nearest(self, coarse: np.ndarray) -> np.ndarray:
        """For each fine cell, the coarse cell that holds it."""
        rows, columns = (
            np.round(positions[:size]).astype(int)
            for positions, size in zip(self._positions, self.fine.shape, strict=True)
        )
        columns = columns % len(self.coarse.x) if self.coarse.periodic else columns
        return coarse.take(rows, axis=-2, mode="clip").take(columns, axis=-1, mode="clip")

    def to_dict(self) -> dict[str, Any]:
        return {"coarse": self.coarse.to_dict(), "fine": self.fine.to_dict(), "factor": self.factor}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Geometry":
        return cls(Grid.from_dict(saved["coarse"]), Grid.from_dict(saved["fine"]), saved["factor"])

    @cached_property
    def _to_blocks(self) -> Bicubic:
        rows, columns = (each.reshape(-1, self.factor).mean(axis=1) for each in self._positions)
        return Bicubic.at((rows, columns), self.coarse.shape, self.coarse.periodic, ACCURATE)

    @cached_property
    def _positions(self) -> tuple[np.ndarray, np.ndarray]:
        """The padded fine rows and columns, as fractional coarse ones."""
        if self.nested:
            return subcells(self.blocks[0], self.factor), subcells(self.blocks[1], self.factor)
        rows, columns = (np.arange(size * self.factor) for size in self.blocks)
        y = _extend(rows, np.arange(len(self.fine.y)), self.fine.y)
        x = _extend(columns, np.arange(len(self.fine.x)), self.fine.x)
        west = self.coarse.x[0] - spacing(self.coarse.x)
        x -= (x[0] - west) // 360 * 360
        return (
            _extend(y, self.coarse.y, np.arange(len(self.coarse.y))),
            _extend(x, self.coarse.x, np.arange(len(self.coarse.x))),
        )


def subdivide(grid: Grid, factor: int) -> Grid:
    """The centres of `factor` x `factor` equal parts of each cell, none beyond a pole."""

    def parts(centres: np.ndarray, limit: float = np.inf) -> np.ndarray:
        cells = np.arange(len(centres) + 1)
        edges = _extend(cells - 0.5, cells[:-1], centres).clip(-limit, limit)
        return np.interp(subcells(len(centres), factor), cells - 0.5, edges)

    positions = None
    if grid.positions is not None:
        latitude, longitude = grid.positions
        positions = np.stack(
            [latitude, np.unwrap(np.unwrap(longitude, period=360), period=360, axis=0)]
        )
        for axis in (1, 2):
            positions = np.apply_along_axis(parts, axis, positions)
    y = parts(grid.y, 90 if grid.geographic else np.inf)
    return Grid(y, parts(grid.x), grid.geographic, grid.periodic, positions)


def _extend(at: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation that carries the first and last slopes on beyond the ends."""
    left = np.clip(np.searchsorted(known, at) - 1, 0, len(known) - 2)
    return values[left] + (at - known[left]) * (np.diff(values) / np.diff(known))[left]


def _reach(grid: Grid, cells_of: Grid) -> Region:
    """The box around a grid's centres, widened by half a cell of `cells_of`."""
    rise, run = (spacing(axis) / 2 for axis in (cells_of.y, cells_of.x))
    south, north = grid.y[0] - rise, grid.y[-1] + rise
    if not grid.periodic:
        return south, north, grid.x[0] - run, grid.x[-1] + run
    # Gaussian rows stop short of the poles, yet stand for them.
    return -90 if south < rise - 90 else south, 90 if north > 90 - rise else north, 0, 360
