"""Points and regions, from degrees to cells."""

from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Grid
from fieldsift.errors import FieldsiftError
from fieldsift.relevance.options import Question


@dataclass(frozen=True)
class Place:
    """The cells (`rows[i]`, `columns[i]`), a `centre` among them, and their name for a reader."""

    rows: np.ndarray
    columns: np.ndarray
    centre: tuple[int, int]
    label: str

    @property
    def is_point(self) -> bool:
        return len(self.rows) == 1

    @classmethod
    def asked(cls, grid: Grid, question: Question) -> "Place | None":
        """None if the question leaves the place open."""
        if question.region:
            return cls.region(grid, *question.region)
        if question.latitude is None or question.longitude is None:
            return None
        return cls.cell(grid, *grid.locate(question.latitude, question.longitude))

    @classmethod
    def cell(cls, grid: Grid, row: int, column: int) -> "Place":
        label = f"y {grid.y[row]:g}, x {grid.x[column]:g}"
        if grid.latitude is not None and grid.longitude is not None:
            label = f"{_north(grid.latitude[row, column])} {_east(grid.longitude[row, column])}"
        return cls(np.array([row]), np.array([column]), (int(row), int(column)), label)

    @classmethod
    def region(cls, grid: Grid, south: float, north: float, west: float, east: float) -> "Place":
        """The cells whose centres lie eastward from `west` up to `east`, across any meridian."""
        rows, columns = np.nonzero(grid.inside(south, north, west, east))
        label = f"{_north(south)} to {_north(north)}, {_east(west)} to {_east(east)}"
        if not len(rows):
            raise FieldsiftError(f"The region {label} holds the centre of no cell of {grid}.")
        assert grid.latitude is not None
        assert grid.longitude is not None
        eastward = (grid.longitude[rows, columns] - west + 1) % 360  # The edge has some slack.
        offsets = np.stack([grid.latitude[rows, columns], eastward], axis=1)
        middle = np.linalg.norm(offsets - offsets.mean(axis=0), axis=1).argmin()
        return cls(rows, columns, (int(rows[middle]), int(columns[middle])), label)


def _north(latitude: float) -> str:
    return f"{abs(round(float(latitude), 2)):g}°{'S' if latitude < 0 else 'N'}"


def _east(longitude: float) -> str:
    wrapped = 180 - (180 - float(longitude)) % 360
    return f"{abs(round(wrapped, 2)):g}°{'W' if wrapped < 0 else 'E'}"
