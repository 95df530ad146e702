"""The linear baseline: a geographically weighted ridge regression on anomalies.

Each cell has its own coefficients for the kept variables there and at its four neighbours, and for
the clock and the climatologies. Validation chooses how far a fit borrows from nearby cells, and how
much it is shrunk. On a large grid, blocks of cells share coefficients, which are then interpolated.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from fieldsift.networks.layers import PadEdges

_WINDOWS = (1, 3, 9)
_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0)
_LARGEST_MOMENTS = 2**24
# A predictor counts as at least this share of its mean square over the grid. Otherwise a cell that
# stayed dry in training gets huge coefficients, and the first shower there a wild estimate.
_QUIETEST = 0.1
_INNER, _BEFORE, _AFTER = slice(1, -1), slice(None, -2), slice(2, None)
_NEIGHBOURS = ((_BEFORE, _INNER), (_AFTER, _INNER), (_INNER, _BEFORE), (_INNER, _AFTER))

Example = tuple[Tensor, Tensor]
"""Predictors (n, predictors, y, x) and targets (n, outputs, y, x), NaN where missing."""


def kept_terms(kept: Tensor, periodic: bool) -> list[Tensor]:
    """Kept anomalies, then their steps to each of the four neighbours."""
    padded = PadEdges(kept.shape[-1] if periodic else None)(kept)
    return [kept, *(padded[..., y, x] - kept for y, x in _NEIGHBOURS)]


def predictors(kept: Tensor, context: Tensor, periodic: bool) -> Tensor:
    """The kept terms, the context, and a constant."""
    terms = kept_terms(kept.nan_to_num(), periodic)
    return torch.cat([*terms, context, torch.ones_like(kept[:, :1])], dim=1)


@dataclass(frozen=True)
class Regression:
    coefficients: Tensor
    """(outputs, predictors, block rows, block columns)"""

    def __call__(self, predictors: Tensor) -> Tensor:
        count, _, *grid = predictors.shape
        total = predictors.new_zeros(count, len(self.coefficients), *grid)
        # One predictor at a time, since the coefficients of all are large on a whole grid.
        for term, predictor in enumerate(predictors.split(1, dim=1)):
            total.addcmul_(self._per_cell([term], grid)[:, 0], predictor)
        return total

    def kept_coefficients(self, channels: Sequence[int], kept: int, grid: Sequence[int]) -> Tensor:
        """(outputs, terms, y, x), for the `kept_terms` of these among the `kept` channels."""
        starts = range(0, kept * (1 + len(_NEIGHBOURS)), kept)
        return self._per_cell([start + channel for start in starts for channel in channels], grid)

    def _per_cell(self, terms: list[int], grid: Sequence[int]) -> Tensor:
        return functional.interpolate(self.coefficients[:, terms], tuple(grid), mode="bilinear")


def fit_regression(
    training: Iterable[Example], validation: Iterable[Example], weights: Tensor
) -> Regression:
    """Least squares on `training`, with each output's settings chosen on `validation`."""
    outputs = zip(_moments(training, weights), _moments(validation, weights), strict=True)
    best = [min(_fits(own), key=lambda fit: _squared_error(fit, held)) for own, held in outputs]
    # Checkpoints store half precision, and what is scored must be what is stored.
    return Regression(torch.stack(best).permute(0, 3, 1, 2).contiguous().half().float())


def _moments(examples: Iterable[Example], weights: Tensor) -> Tensor:
    """Per output and block, the sums of products of (predictors..., target)."""
    total = torch.zeros(())
    for inputs, targets in examples:
        size = targets.shape[1] * (inputs.shape[1] + 1) ** 2 * weights.numel()
        side = math.ceil(math.sqrt(size / _LARGEST_MOMENTS))
        products = []
        for target in targets.split(1, dim=1):
            scale = weights.sqrt() * target.isfinite()
            cells = _blocks(torch.cat([inputs, target.nan_to_num()], dim=1) * scale, side)
            products.append(cells.mT @ cells)
        total = total + torch.stack(products)
    return total


def _blocks(fields: Tensor, side: int) -> Tensor:
    """(n, c, y, x) to (block rows, block columns, n * cells of a block, c)."""
    rows, columns = fields.shape[-2:]
    padded = functional.pad(fields, (0, -columns % side, 0, -rows % side))
    blocks = padded.unfold(2, side, side).unfold(3, side, side)
    return blocks.permute(2, 3, 0, 4, 5, 1).flatten(2, 4).contiguous()


def _fits(moments: Tensor) -> Iterator[Tensor]:
    """Coefficients (block rows, block columns, predictors) for each window and penalty."""
    size = moments.shape[-1]
    planes = moments.flatten(2).permute(2, 0, 1)[None]
    pooled = [_window_means(planes, window) for window in _WINDOWS]
    for planes, penalty in product(pooled, _PENALTIES):
        local = planes[0].permute(1, 2, 0).unflatten(2, (size, size))
        gram, covariance = local[..., :-1, :-1], local[..., :-1, -1]
        # Relative to each predictor's own size, and never zero, even where a cell has no data.
        sizes = gram.diagonal(dim1=-2, dim2=-1)
        sizes = sizes.maximum(_QUIETEST * sizes.mean(dim=(0, 1)))
        ridge = penalty * (sizes + 1e-3 * sizes[..., -1:]) + 1e-12
        yield torch.linalg.solve(gram + torch.diag_embed(ridge), covariance)


def _window_means(planes: Tensor, window: int) -> Tensor:
    across = functional.avg_pool2d(planes, (1, window), stride=1, padding=(0, window // 2))
    return functional.avg_pool2d(across, (window, 1), stride=1, padding=(window // 2, 0))


def _squared_error(coefficients: Tensor, moments: Tensor) -> float:
    residual = functional.pad(coefficients, (0, 1), value=-1.0)[..., None]
    return float((residual.mT @ moments @ residual).sum())
