"""A learned interpolation that knows no place, and so suits any grid and needs few samples."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from fieldsift.upscaling.least_squares import Sums, best_weights
from fieldsift.upscaling.stencils import (
    OWN_FEATURES,
    Blocks,
    by_block,
    features_of,
    join_blocks,
    stencil,
)


class Filter(nn.Module):
    """One 5x5 filter for each channel and each fine cell of a block."""

    weights: Tensor

    def __init__(self, channels: int, factor: int, periodic: bool) -> None:
        super().__init__()
        self.factor, self.periodic = factor, periodic
        self.stencils = [
            stencil(each, channels, channels)[:OWN_FEATURES] for each in range(channels)
        ]
        self.register_buffer("weights", torch.zeros(channels, OWN_FEATURES, factor**2))

    def forward(self, fields: Tensor) -> Tensor:
        """The detail to add to the interpolated (n, c, y, x) fields."""
        blocks = map(torch.matmul, self._slopes(fields), self.weights)
        return join_blocks(blocks, fields.shape, self.factor)

    def fit(self, first: Blocks, second: Blocks) -> None:
        """The mean of a fit to each set of samples, whose penalty the other set chooses."""
        for channel, sums in enumerate(zip(self._sums(first), self._sums(second), strict=True)):
            fits = [best_weights(*pair, torch.ones(1), OWN_FEATURES) for pair in (sums, sums[::-1])]
            self.weights[channel] = torch.cat(fits).mean(dim=0)

    def _sums(self, blocks: Blocks) -> list[Sums]:
        sums = [Sums.empty(1, *weights.shape) for weights in self.weights]
        for fields, details in blocks():
            for channel, slopes in enumerate(self._slopes(fields)):
                targets = by_block(details[:, channel], self.factor).flatten(0, 1)
                whole = targets.sum(dim=1, keepdim=True).isfinite()
                sums[channel].add((slopes * whole)[None], targets.nan_to_num()[None])
        return sums

    def _slopes(self, fields: Tensor) -> Iterator[Tensor]:
        """(cells * n, k): differences from the middle cell, so that a flat field stays flat."""
        for features in features_of(fields, self.stencils, self.periodic):
            yield (features - features[0]).flatten(1).T
