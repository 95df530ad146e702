"""How a file's rows and columns lie on the canonical grid, and the way back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive.grid import (
    TOLERANCE,
    Grid,
    between,
    closes_circle,
    east_between,
    spacing,
    wrap,
)
from fieldsift.archive.options import ReadOptions
from fieldsift.errors import FieldsiftError


@dataclass(frozen=True, eq=False)
class Coordinate:
    name: str
    values: np.ndarray
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plane:
    """A file's horizontal coordinates as stored. The 2-D ones are in (y, x) order."""

    dims: tuple[str, str]
    shape: tuple[int, int]
    y: Coordinate | None
    x: Coordinate | None
    geographic: bool
    positions: tuple[Coordinate, Coordinate] | None
    mapping: Coordinate | None

    @cached_property
    def signature(self) -> tuple[object, ...]:
        parts = (self.y, self.x, *(self.positions or ()))
        return self.dims, self.shape, *(part and part.values.tobytes() for part in parts)


@dataclass(frozen=True, eq=False)
class Placement:
    """Canonical row i is the file's row `rows[i]`; likewise `columns`."""

    plane: Plane
    grid: Grid
    rows: np.ndarray
    columns: np.ndarray

    @cached_property
    def window(self) -> tuple[bytes, bytes]:
        return self.rows.tobytes(), self.columns.tobytes()

    @property
    def flipped(self) -> tuple[bool, bool]:
        """Whether the file's rows, and its columns, run against the canonical ones."""
        y, x = (np.sign(np.diff(order)).sum() < 0 for order in (self.rows, self.columns))
        return bool(y), bool(x)

    def restore(self, grid: Grid | None) -> tuple[np.ndarray, np.ndarray, dict[str, xr.Variable]]:
        """Canonical rows and columns in the file's order, and the coordinates that label them."""
        if grid is None or self.grid.difference(grid) is None:
            rows, columns, y, x = self._own_labels()
            grid = self.grid
        else:
            rows, columns, y, x = self._labels_like_own(grid)
        plane, coordinates = self.plane, {}
        for dim, stored, labels in zip(plane.dims, (plane.y, plane.x), (y, x), strict=True):
            if stored is not None:
                coordinates[stored.name] = xr.Variable(dim, labels, dict(stored.attrs))
        if plane.positions and grid.positions is not None:
            for stored, values in zip(plane.positions, grid.positions, strict=True):
                arranged = values[np.ix_(rows, columns)].astype(stored.values.dtype)
                coordinates[stored.name] = xr.Variable(plane.dims, arranged, dict(stored.attrs))
        if plane.mapping:
            coordinates[plane.mapping.name] = xr.Variable((), 0, dict(plane.mapping.attrs))
        return rows, columns, coordinates

    def _own_labels(self) -> tuple[np.ndarray, ...]:
        y, x = _labels(self.plane)
        rows, columns = np.argsort(self.rows), np.argsort(self.columns)
        stored = self.columns[columns]
        if self.grid.periodic:  # A repeated meridian comes back.
            stored = np.arange(len(x))
            columns = np.round((x - self.grid.x[0]) / (360 / len(columns))).astype(int)
            columns %= len(self.columns)
        return rows, columns, y[self.rows[rows]], x[stored]

    def _labels_like_own(self, grid: Grid) -> tuple[np.ndarray, ...]:
        own, x = _labels(self.plane)[1], grid.x
        rows, columns = np.arange(len(grid.y)), np.arange(len(x))
        if grid.geographic:
            x = x + 360 * np.round((own[self.columns[0]] - x[0]) / 360)
            if self.grid.periodic or np.ptp(own[self.columns]) > np.ptp(self.grid.x) + 1:
                west = -180 if own.min() < -spacing(own) else 0
                x = (x - west) % 360 + west
            if grid.periodic or np.all(np.diff(own) > 0):
                columns = np.argsort(x)
        rows, columns = (
            rows[:: -1 if self.flipped[0] else 1],
            columns[:: -1 if self.flipped[1] else 1],
        )
        return rows, columns, grid.y[rows], x[columns]


def place(plane: Plane, options: ReadOptions) -> Placement:
    """Order the file's cells canonically, keeping those in the asked region."""
    y, x = (labels.astype(float) for labels in _labels(plane))
    if not (np.isfinite(y).all() and np.isfinite(x).all()) or len(np.unique(y)) < len(y):
        raise FieldsiftError(f"its {' and '.join(plane.dims)} values are missing or repeated")
    rows, columns = np.argsort(y), np.argsort(x)
    if plane.geographic:
        rows = rows[between(y[rows], options.latitude)]
        columns = np.flatnonzero(east_between(x, options.longitude))
        _require_cells(rows, columns, y, x)
        order, east, periodic = _eastward(x[columns])
        return Placement(plane, Grid(y[rows], east, True, periodic), rows, columns[order])
    if plane.positions is None:
        if options.latitude or options.longitude:
            raise FieldsiftError("it has no latitudes and longitudes to choose a region by")
        return Placement(plane, Grid(y[rows], x[columns], False), rows, columns)
    positions = np.array([stored.values for stored in plane.positions], float)
    if plane.y is None and np.nansum(np.diff(positions[0], axis=0)) < 0:
        rows, y = rows[::-1], y[::-1]
    if plane.x is None and np.nansum(wrap(np.diff(positions[1], axis=1))) < 0:
        columns, x = columns[::-1], x[::-1]
    if options.latitude or options.longitude:
        inside = between(positions[0], options.latitude)
        inside = (inside & east_between(positions[1], options.longitude))[np.ix_(rows, columns)]
        rows, columns = rows[_hull(inside.any(axis=1))], columns[_hull(inside.any(axis=0))]
        _require_cells(rows, columns, *positions)
    grid = Grid(y[rows], x[columns], False, False, positions[:, rows][:, :, columns])
    return Placement(plane, grid, rows, columns)


def _labels(plane: Plane) -> tuple[np.ndarray, np.ndarray]:
    return (
        plane.y.values if plane.y else np.arange(plane.shape[0]),
        plane.x.values if plane.x else np.arange(plane.shape[1]),
    )


def _eastward(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The columns in eastward order, their longitudes, and whether they close the circle."""
    slack = TOLERANCE * spacing(np.sort(labels))
    east = labels - 360 * np.floor((labels + slack) / 360)
    order = np.argsort(east, kind="stable")
    order = order[np.diff(east[order], prepend=-np.inf) > slack]
    if closes_circle(east[order]):
        return order, east[order], True
    gaps = np.diff(east[order], append=east[order[0]] + 360)
    order = np.roll(order, -(int(gaps.argmax()) + 1))
    west = labels[order[0]]
    onward = labels[order] - 360 * np.floor((labels[order] - west) / 360)
    return order, onward - 360 * np.floor((west + slack + 180) / 360), False


def _hull(chosen: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(chosen) & np.maximum.accumulate(chosen[::-1])[::-1]


def _require_cells(rows: np.ndarray, columns: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> None:
    if not len(rows) or not len(columns):
        raise FieldsiftError(
            f"none of its cells lies in the asked region; it covers latitude {np.nanmin(lat):g} "
            f"to {np.nanmax(lat):g} and longitude {np.nanmin(lon):g} to {np.nanmax(lon):g}"
        )
