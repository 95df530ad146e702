"""The order in which a plane's cells are coded, and the neighbours that each can look at.

A coarse grid comes first, row by row. Each level then halves the spacing in two passes: the centres
of the squares, then the middles of their edges. With no levels, this is a plain raster scan.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

ROWS, CENTRES, EDGES = range(3)
MAX_LEVELS = 6

# A cell's window: itself, 8 coded neighbours, 4 that are not coded yet, then 14 more coded ones.
WINDOW = 27
AHEAD = range(9, 13)
# fmt: off
_ROWS = [
    (0, 0), (0, -1), (-1, 0), (-1, -1), (-1, 1), (0, -2), (-2, 0), (-1, -2), (-1, 2),
    (0, 1), (1, 0), (1, -1), (1, 1),
    (-2, -1), (-2, 1), (-2, -2), (-2, 2), (0, -3), (-3, 0), (-1, -3), (-1, 3),
    (-3, -1), (-3, 1), (-2, -3), (-2, 3), (0, -4), (-4, 0),
]
_EDGES = [
    (0, 0), (0, -1), (-1, 0), (0, 1), (1, 0), (-1, -1), (-1, 1), (0, -2), (-2, 0),
    (1, 1), (1, -1), (0, 2), (2, 0),
    (-1, -2), (-2, -1), (-2, 1), (-1, 2), (1, 2), (2, 1), (2, -1), (1, -2),
    (0, -3), (-3, 0), (0, 3), (3, 0), (-2, -2), (-2, 2),
]
# fmt: on
_CENTRES = [(down + right, down - right) for down, right in _EDGES]
_CENTRES[9:13] = [(1, 0), (0, -1), (0, 1), (-1, 0)]
_OFFSETS = {ROWS: _ROWS, CENTRES: _CENTRES, EDGES: _EDGES}


class Scan(NamedTuple):
    windows: np.ndarray  # (cells, WINDOW) flat indices in coding order; `cells` means "no cell"
    passes: np.ndarray  # (passes, 3): where it ends in that order, its kind, its level


@lru_cache(maxsize=6)
def plan_scan(height: int, width: int, levels: int, periodic: bool) -> Scan:
    passes = [(ROWS, levels)]
    passes += [(kind, level) for level in reversed(range(levels)) for kind in (CENTRES, EDGES)]
    members = [_cells_of_pass(height, width, kind, level) for kind, level in passes]
    rank = np.empty(height * width, np.int32)
    rank[np.concatenate(members)] = np.arange(rank.size)
    windows = [
        _windows(cells, np.array(_OFFSETS[kind]) << level, rank.reshape(height, width), periodic)
        for cells, (kind, level) in zip(members, passes, strict=True)
    ]
    ends = np.cumsum([cells.size for cells in members])
    return Scan(np.concatenate(windows), np.column_stack([ends, passes]).astype(np.int64))


def _cells_of_pass(height: int, width: int, kind: int, level: int) -> np.ndarray:
    rows, columns = np.arange(0, height, 1 << level)[:, None], np.arange(0, width, 1 << level)
    odd = (rows >> level & 1) + (columns >> level & 1)
    chosen = {ROWS: odd >= 0, CENTRES: odd == 2, EDGES: odd == 1}[kind]
    return (rows * width + columns)[chosen].astype(np.int32)


def _windows(
    cells: np.ndarray, offsets: np.ndarray, rank: np.ndarray, periodic: bool
) -> np.ndarray:
    """A neighbour off the plane is mirrored about the cell; one still unusable is replaced."""
    height, width = rank.shape
    rank = rank.ravel()
    row, column = np.divmod(cells, width)
    own_rank = rank[cells]
    windows = np.empty((WINDOW, cells.size), np.int32)
    for slot, (down, right) in enumerate(offsets.tolist()):
        y, x = row + down, (column + right) % width if periodic else column + right
        y = np.where((y < 0) | (y >= height), row - down, y)
        x = np.where((x < 0) | (x >= width), column - right, x)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        windows[slot] = np.where(inside, y * width + x, cells)
        if slot and slot not in AHEAD:
            windows[slot, rank[windows[slot]] >= own_rank] = rank.size
    nearest = windows[1]
    for slot in range(2, AHEAD.start):
        nearest = np.where(nearest == rank.size, windows[slot], nearest)
    return np.where(windows == rank.size, nearest, windows).T.astype(np.uint32, order="C")
