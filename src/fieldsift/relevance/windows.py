"""The part of a grid that can affect some outputs. Explaining only that part is exact, and fast."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fieldsift.networks.layers import GridNetwork

# Propagation keeps several copies of every activation, so a large region goes piece by piece.
_PIECE = 48


@dataclass(frozen=True)
class Window:
    """Distinct `rows` and `columns` of a grid; the columns may cross the date line.

    The network runs on `width` columns: more than there are, if it sees right round the circle.
    """

    rows: Tensor
    columns: Tensor
    width: int
    west: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.width

    def cut(self, fields: Tensor) -> Tensor:
        """(..., y, x) to (..., rows, columns)."""
        return fields[..., self.rows[:, None], self.columns]

    def add_to(self, fields: Tensor, part: Tensor) -> None:
        """The reverse of `cut`."""
        fields[..., self.rows[:, None], self.columns] += part

    def scatter(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Tensor:
        """A plane of this `shape` that is zero but for these cells of the grid."""
        plane = np.zeros(self.shape)
        plane[rows - int(self.rows[0]), columns - self.west] = values
        return torch.from_numpy(plane)


class Unroll(nn.Module):
    """Go round the columns until there are `width`, so that a cell seen twice is one input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, fields: Tensor) -> Tensor:
        columns = torch.arange(self.width, device=fields.device) % fields.shape[-1]
        return fields.index_select(-1, columns)


def windows_around(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], network: GridNetwork
) -> Iterator[tuple[Window, np.ndarray]]:
    """Windows of bounded size for these output cells, each with a mask of the cells it serves.

    Cells on both sides of the date line are never treated as neighbours: a strided network
    counts its blocks from the first column, and the circle need not hold a whole number of them.
    """
    pieces = rows // _PIECE * shape[1] + columns // _PIECE
    for piece in np.unique(pieces):
        served = pieces == piece
        south, north = _span(rows[served], shape[0], network, wraps=False)
        west, east = _span(columns[served], shape[1], network, wraps=network.periodic)
        distinct = torch.arange(west, min(east, west + shape[1])) % shape[1]
        yield Window(torch.arange(south, north), distinct, east - west, west), served


def _span(cells: np.ndarray, length: int, network: GridNetwork, wraps: bool) -> tuple[int, int]:
    first, stop = int(cells.min()), int(cells.max()) + 1
    low = first - first % network.stride - network.halo
    high = stop + -stop % network.stride + network.halo
    # At a real edge the window ends too, and so is padded just as the whole grid is.
    return (low, high) if wraps else (max(low, 0), min(high, length))
