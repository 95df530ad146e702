"""The canonical grid: rows ascend, columns run eastward, and no meridian appears twice."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldsift.errors import FieldsiftError

# In cells. It absorbs float32 coordinates and GRIB 1's thousandths of a degree.
TOLERANCE = 0.02
_EDGE_SLACK = 1e-4  # degrees: an edge typed as 10.1 includes the float32 nearest to it


@dataclass(frozen=True, eq=False)
class Grid:
    """`y` and `x` are degrees north and east when `geographic`, else the projection's own.

    A full circle starts at its first longitude from 0; a region starts within [-180, 180) and
    counts on past 180. `positions` (2, y, x) holds a projected grid's latitudes and longitudes.
    """

    y: np.ndarray
    x: np.ndarray
    geographic: bool = True
    periodic: bool = False
    positions: np.ndarray | None = None

    @property
    def period(self) -> int | None:
        """The number of columns, if they close the circle."""
        return self.shape[1] if self.periodic else None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)

    @property
    def latitude(self) -> np.ndarray | None:
        if self.geographic:
            return np.repeat(self.y[:, None], len(self.x), axis=1)
        return None if self.positions is None else self.positions[0]

    @property
    def longitude(self) -> np.ndarray | None:
        if self.geographic:
            return np.repeat(self.x[None, :], len(self.y), axis=0)
        return None if self.positions is None else self.positions[1]

    @property
    def area_weighted(self) -> bool:
        return (self.geographic or self.positions is not None) and min(self.shape) > 1

    @cached_property
    def area_weights(self) -> np.ndarray:
        if not self.area_weighted:
            return np.ones(self.shape, np.float32)
        if self.geographic:
            # Between the row's edges, so that a pole keeps a weight.
            bands = np.diff(np.sin(np.radians(np.clip(_edges(self.y), -90, 90))))
            areas = np.outer(bands, np.diff(_edges(self.x)))
        else:
            along_y, along_x = np.gradient(self._points, axis=(0, 1))
            areas = np.nan_to_num(np.linalg.norm(np.cross(along_y, along_x), axis=-1))
        return (areas / areas.mean()).astype(np.float32)

    def locate(self, lat: float, lon: float) -> tuple[int, int]:
        """The row and column of the cell that holds this place."""
        if self.geographic:
            south, north = _edges(self.y)[[0, -1]]
            if self.periodic:  # Gaussian rows stop short of the poles.
                south = -90 if south < -90 + spacing(self.y) else south
                north = 90 if north > 90 - spacing(self.y) else north
            west, east = _edges(self.x)[[0, -1]]
            inside = max(south, -90) <= lat <= min(north, 90) and np.isfinite(lon)
            inside = inside and (self.periodic or (lon - west) % 360 <= east - west)
            row, column = np.argmin(abs(self.y - lat)), np.argmin(abs(wrap(self.x - lon)))
        elif self.positions is not None:
            distances = np.linalg.norm(self._points - _to_sphere(lat, lon), axis=-1)
            row, column = np.unravel_index(np.nan_to_num(distances, nan=2).argmin(), self.shape)
            inside = distances[row, column] <= self._cell_size
        else:
            raise FieldsiftError("This grid has no latitudes and longitudes to find a place by.")
        if not inside:
            raise FieldsiftError(f"Latitude {lat:g}, longitude {lon:g} lies outside {self}.")
        return int(row), int(column)

    def inside(self, south: float, north: float, west: float, east: float) -> np.ndarray:
        """Which cells, as (y, x), have their centre in this region; it runs eastward."""
        latitude, longitude = self.latitude, self.longitude
        if latitude is None or longitude is None:
            raise FieldsiftError("This grid has no latitudes and longitudes to find a region by.")
        return between(latitude, (south, north)) & east_between(longitude, (west, east))

    def difference(self, other: Grid) -> str | None:
        """None if both have the same cells, else the two described."""
        if self.shape == other.shape and self.geographic == other.geographic:
            if self.positions is not None and other.positions is not None:
                gaps = np.linalg.norm(self._points - other._points, axis=-1)
                same = np.nanmax(gaps) <= TOLERANCE * self._cell_size
            else:
                across = wrap(self.x - other.x) if self.geographic else self.x - other.x
                same = np.all(abs(self.y - other.y) <= TOLERANCE * spacing(self.y))
                same = same and np.all(abs(across) <= TOLERANCE * spacing(self.x))
            if same:
                return None
        inner = ", with other points in between" if str(self) == str(other) else ""
        return f"{self} against {other}{inner}"

    def coarsen(self, factor: int) -> Grid:
        """The centres of factor x factor blocks; leftover last rows and columns are trimmed."""
        rows, columns = (size // factor for size in self.shape)
        if not rows or not columns:
            raise FieldsiftError(f"A factor of {factor} leaves nothing of {self}.")
        y = self.y[: rows * factor].reshape(rows, factor).mean(axis=1)
        x = self.x[: columns * factor].reshape(columns, factor).mean(axis=1)
        positions = None
        if self.positions is not None:
            blocks = self._points[: rows * factor, : columns * factor]
            positions = _to_degrees(blocks.reshape(rows, factor, columns, factor, 3).mean((1, 3)))
        return Grid(y, x, self.geographic, self.periodic and not len(self.x) % factor, positions)

    def window(self, rows: np.ndarray, columns: np.ndarray) -> Grid:
        """These rows and columns; on a full circle the columns may run on past the last one."""
        y, x = self.y[rows], self.x[columns]
        if self.geographic:
            closed = self.periodic and len(x) == len(self.x)
            return Grid(y, (x[0] if closed else wrap(x[0])) + (x - x[0]) % 360, True, closed)
        positions = None if self.positions is None else self.positions[:, rows][:, :, columns]
        return Grid(y, x, False, False, positions)

    def to_dict(self) -> dict[str, Any]:
        return {
            "y": self.y.tolist(),
            "x": self.x.tolist(),
            "geographic": self.geographic,
            "periodic": self.periodic,
            "positions": None if self.positions is None else self.positions.tolist(),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Grid:
        positions = None if saved["positions"] is None else np.array(saved["positions"], float)
        y, x = np.array(saved["y"], float), np.array(saved["x"], float)
        return cls(y, x, saved["geographic"], saved["periodic"], positions)

    def __str__(self) -> str:
        y, x, names = self.y, self.x, ("latitude", "longitude") if self.geographic else ("y", "x")
        if self.positions is not None:
            y, x = self.positions[:, [0, -1], [0, -1]]
            names = ("corners at latitude", "longitude")
        return (
            f"a {len(self.y)}x{len(self.x)} grid ({names[0]} {y[0]:g} to {y[-1]:g}, "
            f"{names[1]} {x[0]:g} to {x[-1]:g})"
        )

    @cached_property
    def _points(self) -> np.ndarray:
        return _to_sphere(self.latitude, self.longitude)

    @cached_property
    def _cell_size(self) -> float:
        steps = [np.linalg.norm(np.diff(self._points, axis=axis), axis=-1) for axis in (0, 1)]
        return float(np.nanmedian(np.concatenate([step.ravel() for step in steps])))


def wrap(degrees: Any) -> Any:
    """Into [-180, 180)."""
    return (degrees + 180) % 360 - 180


def between(latitudes: np.ndarray, edges: tuple[float, float] | None) -> np.ndarray:
    south, north = sorted(edges or (-np.inf, np.inf))
    return (latitudes >= south - _EDGE_SLACK) & (latitudes <= north + _EDGE_SLACK)


def east_between(longitudes: np.ndarray, edges: tuple[float, float] | None) -> np.ndarray:
    """Going eastward from the first edge to the second, across any meridian."""
    west, east = edges or (0, 360)
    width = 360 if east - west >= 360 else (east - west) % 360
    return (longitudes - west + _EDGE_SLACK) % 360 <= width + 2 * _EDGE_SLACK


def spacing(coordinates: np.ndarray) -> float:
    return float(np.median(abs(np.diff(coordinates)))) if len(coordinates) > 1 else 1.0


def closes_circle(longitudes: np.ndarray) -> bool:
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    return bool(len(gaps) > 2 and np.ptp(gaps) < 0.1 * gaps.min())


def _to_degrees(points: np.ndarray) -> np.ndarray:
    a, b, c = np.moveaxis(points, -1, 0)
    return np.degrees([np.arctan2(c, np.hypot(a, b)), np.arctan2(b, a)])


def _edges(centres: np.ndarray) -> np.ndarray:
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[:-1] + padded[1:]) / 2


def _to_sphere(latitude: Any, longitude: Any) -> np.ndarray:
    lat, lon = np.radians(latitude), np.radians(longitude)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
