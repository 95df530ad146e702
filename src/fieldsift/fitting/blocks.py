"""Going through an archive's samples in bounded memory and time."""

import math

import numpy as np

from fieldsift.archive import Archive

TEST_CELLS = 2**24
_BLOCK_CELLS = 2**18


def bounded(archive: Archive, indices: np.ndarray, cells: int, fewest: int = 12) -> np.ndarray:
    """All of `indices`, or an even spread of them that has about this many grid cells."""
    return archive.spread(indices, max(fewest, cells // math.prod(archive.grid.shape)))


def blocks(archive: Archive, indices: np.ndarray) -> list[np.ndarray]:
    """`indices` in runs that are small enough to hold in memory."""
    size = max(1, _BLOCK_CELLS // math.prod(archive.grid.shape))
    return [indices[start : start + size] for start in range(0, len(indices), size)]
