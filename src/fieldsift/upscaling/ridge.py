"""Ridge regression from the coarse cells around a block to the fine cells within it.

Weights are pooled at three levels. One set serves the whole grid; each row of the grid departs
from that set, and each cell from its row's, as far as validation supports it. Only sums of
products are kept, so the samples stream past.
"""

from collections.abc import Callable, Iterable
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from fieldsift.upscaling.least_squares import Sums, best_weights
from fieldsift.upscaling.resampling import pad_edges

Blocks = Callable[[], Iterable[tuple[Tensor, Tensor]]]
"""Yields predictors (n, p, y, x) and targets (n, c, Y, X), both with zero mean in each cell."""

_RADIUS = 2
_OWN = (2 * _RADIUS + 1) ** 2
_MOST_FEATURES = 128
CELL_BYTES = 2**30
"""Room for the per-cell sums. On a large grid, each cell gets only the nearest features."""


def stencil(channel: int, channels: int, predictors: int) -> list[tuple[int, ...]]:
    """(predictor, rows away, columns away), the most telling first.

    The channel's own 5x5 cells, every other predictor in the cell itself, then the other
    channels' 3x3.
    """
    offsets = product(range(-_RADIUS, _RADIUS + 1), repeat=2)
    nearest = sorted(offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2)
    others = [other for other in range(channels) if other != channel]
    features = [(channel, *offset) for offset in nearest]
    features += [(other, 0, 0) for other in [*range(channels, predictors), *others]]
    features += [(other, *offset) for offset in nearest[1:9] for other in others]
    return features[:_MOST_FEATURES]


def cell_features(cells: int, channels: int, predictors: int, factor: int) -> int:
    """How many features each cell can have within CELL_BYTES."""
    room = CELL_BYTES / (2 * 4 * cells * channels)  # Training and validation, in float32.
    most = len(stencil(0, channels, predictors))
    return max(count for count in range(most + 1) if count * (count + factor**2) <= room)


class Ridge(nn.Module):
    """Maps (n, predictors, y, x) to (n, channels, Y, X); the first predictors are the channels."""

    by_row: Tensor
    by_cell: Tensor

    def __init__(
        self,
        shape: tuple[int, int],
        periodic: bool,
        *,
        channels: int,
        predictors: int,
        factor: int,
        per_cell: int,
    ) -> None:
        super().__init__()
        self.periodic, self.factor = periodic, factor
        self.stencils = [stencil(channel, channels, predictors) for channel in range(channels)]
        rows, columns = shape
        features = len(self.stencils[0])
        self.register_buffer("by_row", torch.zeros(channels, rows, features, factor**2))
        self.register_buffer("by_cell", torch.zeros(channels, rows * columns, per_cell, factor**2))

    def forward(self, predictors: Tensor) -> Tensor:
        count, _, rows, columns = predictors.shape
        factor, padded = self.factor, _pad(predictors, self.periodic)
        result = torch.empty(count, len(self.stencils), rows, factor, columns, factor)
        for channel, taps in enumerate(self.stencils):
            features = _features(padded, taps)
            blocks = self._row_part(channel, features)
            blocks.baddbmm_(self._per_cell(features), self.by_cell[channel])
            blocks = blocks.view(rows, columns, count, factor, factor)
            result[:, channel] = blocks.permute(2, 0, 3, 1, 4)
        return result.view(count, -1, rows * factor, columns * factor)

    def fit_rows(self, training: Blocks, validation: Blocks, area: Tensor) -> None:
        """Fit the weights that the grid and its rows share. `area` weighs the (y, x) cells."""
        weights = area.mean(dim=1)
        sums = zip(self._sums(training, False), self._sums(validation, False), strict=True)
        for channel, (seen, held) in enumerate(sums):
            shared = _solve(seen.pooled(weights), held.pooled(weights), torch.ones(1))
            self.by_row[channel] = shared + _solve(seen.less(shared), held.less(shared), weights)

    def fit_cells(self, training: Blocks, validation: Blocks, area: Tensor) -> None:
        """Fit each cell's departure from its row, and drop the last features if none is used."""
        if self.by_cell.numel():
            sums = zip(self._sums(training, True), self._sums(validation, True), strict=True)
            for channel, (seen, held) in enumerate(sums):
                self.by_cell[channel] = _solve(seen, held, area.flatten())
            used = self.by_cell.any(dim=(0, 1, 3)).nonzero().flatten().tolist()
            self.by_cell = self.by_cell[:, :, : max(used, default=-1) + 1].clone()

    def _sums(self, blocks: Blocks, per_cell: bool) -> list[Sums]:
        shape = (self.by_cell if per_cell else self.by_row).shape[1:]
        sums = [Sums.empty(*shape) for _ in self.stencils]
        for predictors, targets in blocks():
            padded = _pad(predictors, self.periodic)
            for channel, taps in enumerate(self.stencils):
                features = _features(padded, taps)
                blocks_of = _by_block(targets[:, channel, None].nan_to_num(), self.factor)
                if per_cell:
                    left = blocks_of - self._row_part(channel, features)
                    sums[channel].add(self._per_cell(features), left)
                else:
                    sums[channel].add(_per_row(features), blocks_of.view(shape[0], -1, shape[2]))
        return sums

    def _row_part(self, channel: int, features: Tensor) -> Tensor:
        """(cells, n, factor^2)"""
        blocks = _per_row(features) @ self.by_row[channel]
        return blocks.view(-1, features.shape[-1], self.factor**2)

    def _per_cell(self, features: Tensor) -> Tensor:
        """(cells, n, k)"""
        return features[: self.by_cell.shape[2]].flatten(1, 2).permute(1, 2, 0)


class Filter(nn.Module):
    """One 5x5 filter per channel and fine cell. It knows no place, so it suits any grid."""

    weights: Tensor

    def __init__(self, channels: int, factor: int) -> None:
        super().__init__()
        self.factor, self.stencils = factor, stencil(0, 1, 1)
        self.register_buffer("weights", torch.zeros(channels, _OWN, factor**2))

    def forward(self, fields: Tensor, periodic: bool) -> Tensor:
        """The detail to add to the interpolated (n, c, y, x) fields."""
        count, _, rows, columns = fields.shape
        blocks = [
            (self._slopes(field, periodic) @ weights).view(rows, columns, count, -1)
            for field, weights in zip(fields.split(1, dim=1), self.weights, strict=True)
        ]
        return functional.pixel_shuffle(torch.cat(blocks, -1).permute(2, 3, 0, 1), self.factor)

    def fit(self, training: Blocks, validation: Blocks, periodic: bool) -> None:
        """Here the blocks hold fields and their whole detail, with no mean taken off."""
        sums = zip(self._sums(training, periodic), self._sums(validation, periodic), strict=True)
        for channel, (seen, held) in enumerate(sums):
            self.weights[channel] = _solve(seen, held, torch.ones(1))[0]

    def _sums(self, blocks: Blocks, periodic: bool) -> list[Sums]:
        sums = [Sums.empty(1, *weights.shape) for weights in self.weights]
        for fields, details in blocks():
            for channel, each in enumerate(sums):
                targets = _by_block(details[:, channel, None], self.factor).flatten(0, 1)
                whole = targets.isfinite().all(dim=1)
                slopes = self._slopes(fields[:, channel, None], periodic)
                each.add(slopes[None, whole], targets[None, whole])
        return sums

    def _slopes(self, field: Tensor, periodic: bool) -> Tensor:
        """(cells * n, k): differences from the middle cell, so that a flat field stays flat."""
        features = _features(_pad(field, periodic), self.stencils).flatten(1)
        return (features - features[0]).T


def _solve(seen: Sums, held: Sums, area: Tensor) -> Tensor:
    return best_weights(seen, held, area, leading=_OWN)


def _pad(predictors: Tensor, periodic: bool) -> Tensor:
    """(p, y, x, n) with a margin. With samples last, a shifted copy moves long runs of memory."""
    return pad_edges(predictors, _RADIUS, periodic).permute(1, 2, 3, 0).contiguous()


def _features(padded: Tensor, taps: list[tuple[int, ...]]) -> Tensor:
    """(k, y, x, n)"""
    rows, columns = (size - 2 * _RADIUS for size in padded.shape[1:3])
    return torch.stack(
        [
            padded[predictor].narrow(0, _RADIUS + down, rows).narrow(1, _RADIUS + right, columns)
            for predictor, down, right in taps
        ]
    )


def _per_row(features: Tensor) -> Tensor:
    """(y, x * n, k)"""
    return features.flatten(2).permute(1, 2, 0)


def _by_block(field: Tensor, factor: int) -> Tensor:
    """(n, 1, Y, X) to (cells, n, factor^2)."""
    return functional.pixel_unshuffle(field, factor).flatten(2).permute(2, 0, 1).contiguous()
