"""The coarse cells around each block, and the fine cells within it, laid out for regression."""

from collections.abc import Callable, Iterable
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from fieldsift.upscaling.resampling import pad_edges

Blocks = Callable[[], Iterable[tuple[Tensor, Tensor]]]
"""Goes through some samples: predictors (n, p, y, x) and targets (n, c, Y, X)."""

Stencil = list[tuple[int, ...]]
"""For each feature, the predictor and how many rows and columns away it is read."""

_RADIUS = 2
_MOST_FEATURES = 128
OWN_FEATURES = (2 * _RADIUS + 1) ** 2


def stencil(channel: int, channels: int, predictors: int) -> Stencil:
    """The most telling features first.

    The channel's own 5x5 cells, every other predictor in the cell itself, then the other
    channels' 3x3. The channels are the leading predictors.
    """
    offsets = product(range(-_RADIUS, _RADIUS + 1), repeat=2)
    nearest = sorted(offsets, key=lambda offset: offset[0] ** 2 + offset[1] ** 2)
    others = [other for other in range(channels) if other != channel]
    features = [(channel, *offset) for offset in nearest]
    features += [(other, 0, 0) for other in [*range(channels, predictors), *others]]
    features += [(other, *offset) for offset in nearest[1:9] for other in others]
    return features[:_MOST_FEATURES]


def features_of(predictors: Tensor, stencils: list[Stencil], periodic: bool) -> Iterable[Tensor]:
    """(k, y, x, n) for each stencil in turn."""
    rows, columns = predictors.shape[-2:]
    # With samples last, a shifted copy moves long runs of memory.
    padded = pad_edges(predictors, _RADIUS, periodic).permute(1, 2, 3, 0).contiguous()
    for taps in stencils:
        yield torch.stack(
            [
                padded[source].narrow(0, _RADIUS + down, rows).narrow(1, _RADIUS + right, columns)
                for source, down, right in taps
            ]
        )


def by_block(field: Tensor, factor: int) -> Tensor:
    """(n, Y, X) to (cells, n, factor^2)."""
    blocks = functional.pixel_unshuffle(field[:, None], factor)
    return blocks.flatten(2).permute(2, 0, 1).contiguous()


def join_blocks(channels: Iterable[Tensor], shape: tuple[int, ...], factor: int) -> Tensor:
    """Each channel's (cells, n, factor^2) as one (n, c, Y, X). `shape` is (n, c, y, x)."""
    count, _, rows, columns = shape
    fields = torch.empty(*shape[:3], factor, columns, factor)
    for field, blocks in zip(fields.unbind(dim=1), channels, strict=True):
        field.copy_(blocks.view(rows, columns, count, factor, factor).permute(2, 0, 3, 1, 4))
    return fields.view(count, -1, rows * factor, columns * factor)
