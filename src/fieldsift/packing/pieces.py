"""A variable that is put together, lazily, from pieces in several files."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from fieldsift.packing.arrays import LazyArray, crossing
from fieldsift.packing.manifest import VariableEntry


@dataclass
class Piece:
    """A variable of one file, and where each of its rows goes along each axis (-1: nowhere)."""

    part: int
    entry: VariableEntry
    variable: xr.Variable  # decoded; it leads with any axes that were scalars in its file
    positions: list[np.ndarray]


@dataclass
class Joined:
    """A variable of the whole."""

    dims: tuple[str, ...]
    is_coordinate: bool
    pieces: list[Piece] = field(default_factory=list)


class JoinedArray(LazyArray):
    def __init__(self, pieces: list[Piece], shape: tuple[int, ...]) -> None:
        self.pieces, self.shape = pieces, shape
        covered = sum(np.prod([(at >= 0).sum() for at in piece.positions]) for piece in pieces)
        self.dtype = np.result_type(*(piece.variable.dtype for piece in pieces))
        if covered < np.prod(shape) and self.dtype.kind in "biu":
            self.dtype = np.result_type(self.dtype, np.float32)

    def read(self, wanted: list[np.ndarray]) -> np.ndarray:
        values = np.zeros([positions.size for positions in wanted], self.dtype)
        values[...] = {"f": np.nan, "c": np.nan, "m": "NaT", "M": "NaT", "O": ""}.get(
            self.dtype.kind, values
        )
        for piece in self.pieces:
            targets, sources = [], []
            for asked, positions in zip(wanted, piece.positions, strict=True):
                order = np.argsort(positions)
                targets.append(np.flatnonzero(np.isin(asked, positions)))
                if not targets[-1].size:
                    break
                sources.append(order[np.searchsorted(positions, asked[targets[-1]], sorter=order)])
            else:
                added = len(wanted) - piece.variable.ndim
                values[crossing(targets)] = piece.variable[tuple(sources[added:])].to_numpy()
        return values
