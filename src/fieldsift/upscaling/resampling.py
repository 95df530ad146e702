"""Moving fields between rectilinear grids: bicubic interpolation, block means, filling gaps."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# The free parameter of Keys' cubic kernel. PyTorch and OpenCV use the first; only the second is
# exact on a slope.
USUAL, ACCURATE = -0.75, -0.5
_ON_THE_CELL = 1e-3
_FILLED_RINGS = 3


@dataclass(frozen=True)
class Taps:
    """Cubic interpolation along one axis: four source cells and weights for each target cell."""

    cells: Tensor
    weights: Tensor

    @classmethod
    def at(cls, positions: np.ndarray, length: int, periodic: bool, kernel: float) -> "Taps":
        """`positions` are fractional cell numbers. Beyond an edge, the last cell repeats."""
        # Rounding in stored coordinates must not blur cells that coincide.
        nearest = np.round(positions)
        positions = np.where(np.abs(positions - nearest) < _ON_THE_CELL, nearest, positions)
        cells = np.floor(positions).astype(np.int64) + np.arange(-1, 3)[:, None]
        distance = np.abs(positions - cells)
        near = ((kernel + 2) * distance - (kernel + 3)) * distance**2 + 1
        far = kernel * (distance - 1) * (distance - 2) ** 2
        cells = cells % length if periodic else cells.clip(0, length - 1)
        weights = np.where(distance <= 1, near, far)
        return cls(torch.from_numpy(cells), torch.from_numpy(weights).float())

    def along_rows(self, fields: Tensor) -> Tensor:
        """Interpolate along the last axis but one, where each tap copies whole rows."""
        result = fields.index_select(-2, self.cells[0]).mul_(self.weights[0, :, None])
        for cells, weights in zip(self.cells[1:], self.weights[1:], strict=True):
            result.addcmul_(fields.index_select(-2, cells), weights[:, None])
        return result


@dataclass(frozen=True)
class Bicubic:
    """Interpolates (..., y, x) fields that have no gaps."""

    rows: Taps
    columns: Taps

    @classmethod
    def at(
        cls,
        positions: tuple[np.ndarray, np.ndarray],
        shape: tuple[int, ...],
        periodic: bool,
        kernel: float = USUAL,
    ) -> "Bicubic":
        """From a grid of this shape to these fractional rows and columns."""
        rows, columns = positions
        return cls(
            Taps.at(rows, shape[0], False, kernel), Taps.at(columns, shape[1], periodic, kernel)
        )

    @classmethod
    def by(cls, factor: int, shape: tuple[int, ...], periodic: bool) -> "Bicubic":
        """To `factor` by `factor` cells within each cell."""
        return cls.at((subcells(shape[0], factor), subcells(shape[1], factor)), shape, periodic)

    def __call__(self, fields: Tensor) -> Tensor:
        widened = self.columns.along_rows(fields.mT.contiguous())
        return self.rows.along_rows(widened.mT.contiguous())


def subcells(length: int, factor: int) -> np.ndarray:
    """The fractional cell numbers of `factor` equal parts of each cell."""
    return (np.arange(length * factor) + 0.5) / factor - 0.5


def block_mean(fields: Tensor, factor: int) -> Tensor:
    """The plain mean of the cells present in each block of (n, c, y, x); NaN if there are none."""
    means = _pooled(fields, factor)
    if not means.isnan().any():
        return means
    return _pooled(fields.nan_to_num(), factor) / _pooled(fields.isfinite().float(), factor)


def _pooled(fields: Tensor, factor: int) -> Tensor:
    return functional.avg_pool2d(fields.unflatten(-2, (-1, factor)).mean(dim=-2), (1, factor))


def pad_edges(fields: Tensor, cells: int, periodic: bool) -> Tensor:
    """A margin that goes on round the circle if there is one, and else repeats the edge."""
    height, width = fields.shape[-2:]
    rows = torch.arange(-cells, height + cells).clamp(0, height - 1)
    columns = torch.arange(-cells, width + cells)
    columns = columns % width if periodic else columns.clamp(0, width - 1)
    return fields.index_select(-1, columns).index_select(-2, rows)


def fill_gaps(fields: Tensor, periodic: bool) -> Tensor:
    """Grow standardized (n, c, y, x) fields into their gaps as far as interpolation reaches."""
    for _ in range(_FILLED_RINGS):
        missing = fields.isnan()
        if not missing.any():
            return fields
        total, count = (
            functional.avg_pool2d(pad_edges(part, 1, periodic), 3, stride=1)
            for part in (fields.nan_to_num(), (~missing).float())
        )
        fields = torch.where(missing, total / count, fields)
    return fields.nan_to_num()
