"""Parts of a grid: those within a region, and those that are another grid's cells."""

from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Grid
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import Region

FEWEST_CELLS = 2


@dataclass(frozen=True, eq=False)
class Window:
    """Some rows and columns of a grid. The columns may run on across the end of a circle."""

    rows: np.ndarray
    columns: np.ndarray

    def cut(self, fields: np.ndarray) -> np.ndarray:
        if (len(self.rows), len(self.columns)) == fields.shape[-2:] and self.columns[0] == 0:
            return fields
        return fields.take(self.rows, axis=-2).take(self.columns, axis=-1)

    def of(self, grid: Grid) -> Grid:
        return grid.window(self.rows, self.columns)

    @classmethod
    def whole(cls, grid: Grid) -> "Window":
        return cls(*map(np.arange, grid.shape))

    @classmethod
    def inside(cls, grid: Grid, region: Region | None) -> "Window":
        """The smallest window that holds every cell whose centre lies in the region."""
        if region is None:
            return cls.whole(grid)
        south, north, west, east = region
        inside = grid.inside(*region)
        if min(inside.any(axis=0).sum(), inside.any(axis=1).sum()) < FEWEST_CELLS:
            raise FieldsiftError(
                f"Latitude {south:g} to {north:g}, longitude {west:g} to {east:g} holds fewer "
                f"than {FEWEST_CELLS}x{FEWEST_CELLS} cells of {grid}. The coarse grid, the fine "
                "one and super_resolution.region must overlap."
            )
        return cls(_run(inside.max(axis=1), False), _run(inside.max(axis=0), grid.periodic))

    @classmethod
    def of_part(cls, part: Grid, grid: Grid) -> "Window":
        """Like `find`, for a grid that is expected to have them."""
        if window := cls.find(part, grid):
            return window
        raise FieldsiftError(f"The model needs {part}, which is no part of {grid}.")

    @classmethod
    def find(cls, part: Grid, grid: Grid) -> "Window | None":
        """Where `grid` has the very cells of `part`, if it does."""
        if part.difference(grid) is None:
            return cls.whole(grid)
        if not part.geographic and part.positions is None:
            unlabelled = np.array_equal(grid.y, np.arange(len(grid.y))) and grid.positions is None
            return cls.whole(grid) if unlabelled and grid.shape == part.shape else None
        try:
            row, column = grid.locate(part.latitude[0, 0], part.longitude[0, 0])  # type: ignore[index]
        except FieldsiftError:
            return None
        rows, columns = row + np.arange(len(part.y)), column + np.arange(len(part.x))
        window = cls(rows, columns % len(grid.x) if grid.periodic else columns)
        if rows[-1] >= len(grid.y) or window.columns.max() >= len(grid.x):
            return None
        return window if part.difference(window.of(grid)) is None else None


def _run(chosen: np.ndarray, periodic: bool) -> np.ndarray:
    """From the first chosen cell to the last; on a circle, starting after the gap."""
    cells = np.flatnonzero(chosen)
    if periodic and not chosen.all():
        return np.roll(cells, -int(np.diff(cells, prepend=cells[-1] - len(chosen)).argmax()))
    return np.arange(cells[0], cells[-1] + 1)
