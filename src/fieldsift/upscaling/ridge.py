"""Ridge regression from the coarse cells around a block to the fine cells within it.

Weights are pooled at three levels. One set serves the whole grid; each row of the grid departs
from that set, and each cell from its row's, as far as validation supports it. Only sums of
products are kept, so the samples stream past. Predictors and targets have zero mean in each cell.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from fieldsift.upscaling.least_squares import Choice, Sums, best_weights, choose
from fieldsift.upscaling.stencils import (
    OWN_FEATURES,
    Blocks,
    by_block,
    features_of,
    join_blocks,
    stencil,
)

_PASS_BYTES = 2**28  # The sums that one pass over the samples may hold.
_ALL_CELLS_BYTES = 2**29  # On a large grid, each cell gets only the nearest features.
_JUDGED_CELLS = 512  # One penalty serves all cells, so a sample of them can choose it.


class Ridge(nn.Module):
    """Maps (n, predictors, y, x) to (n, channels, Y, X); the first predictors are the channels.

    `per_cell` says for each channel how many of its features have a weight in every cell.
    """

    by_row: Tensor

    def __init__(
        self,
        shape: tuple[int, int],
        periodic: bool,
        *,
        predictors: int,
        factor: int,
        per_cell: Sequence[int],
    ) -> None:
        super().__init__()
        channels = len(per_cell)
        self.periodic, self.factor, self.cells = periodic, factor, shape[0] * shape[1]
        self.stencils = [stencil(channel, channels, predictors) for channel in range(channels)]
        features = len(self.stencils[0])
        self.register_buffer("by_row", torch.zeros(channels, shape[0], features, factor**2))
        self.by_cell = self._cell_weights(per_cell)

    @property
    def per_cell(self) -> list[int]:
        return [weights.shape[1] for weights in self.by_cell]

    def forward(self, predictors: Tensor) -> Tensor:
        count, _, rows, columns = predictors.shape
        blocks = (
            self._row_part(channel, features).baddbmm_(
                _by_cell(features, weights.shape[1]), weights.float()
            )
            for (channel, features), weights in zip(
                self._features(predictors), self.by_cell, strict=True
            )
        )
        return join_blocks(blocks, (count, len(self.stencils), rows, columns), self.factor)

    def fit_rows(self, training: Blocks, validation: Blocks, area: Tensor) -> None:
        """Fit the weights that the grid and its rows share. `area` weighs the (y, x) cells."""
        rows = area.mean(dim=1)
        sums = zip(self._row_sums(training), self._row_sums(validation), strict=True)
        for channel, (seen, held) in enumerate(sums):
            shared = best_weights(seen.pooled(rows), held.pooled(rows), torch.ones(1), OWN_FEATURES)
            own = best_weights(seen.less(shared), held.less(shared), rows, OWN_FEATURES)
            self.by_row[channel] = shared + own

    def fit_cells(self, training: Blocks, validation: Blocks, area: Tensor) -> None:
        """Fit each cell's departure from its row: first the judged cells, then the others."""
        offered = [self._most_features()] * len(self.stencils)
        if not any(offered):
            return
        order = torch.randperm(self.cells, generator=torch.Generator().manual_seed(0))
        judged = order[: min(_JUDGED_CELLS, self._cells_in_a_pass(offered * 2))]
        seen, held = (self._cell_sums(each, judged, offered) for each in (training, validation))
        choices = [
            choose(*sums, area.flatten()[judged], OWN_FEATURES)
            for sums in zip(seen, held, strict=True)
        ]
        self.by_cell = self._cell_weights([choice.features for choice in choices])
        self._solve_cells(judged, seen, choices)
        del seen, held
        if any(self.per_cell) and len(judged) < self.cells:
            others = order[len(judged) :].sort().values
            for cells in others.split(self._cells_in_a_pass(self.per_cell)):
                self._solve_cells(cells, self._cell_sums(training, cells, self.per_cell), choices)

    def _cell_weights(self, per_cell: Sequence[int]) -> nn.ParameterList:
        """In half precision, since they are most of a checkpoint."""
        shapes = ((self.cells, count, self.factor**2) for count in per_cell)
        zeros = (torch.zeros(shape, dtype=torch.float16) for shape in shapes)
        return nn.ParameterList(zeros).requires_grad_(False)

    def _solve_cells(self, cells: Tensor, sums: list[Sums], choices: list[Choice]) -> None:
        for weights, each, choice in zip(self.by_cell, sums, choices, strict=True):
            weights[cells] = each.solve(choice).half()

    def _most_features(self) -> int:
        room = _ALL_CELLS_BYTES / (self.cells * len(self.stencils))
        counts = range(len(self.stencils[0]) + 1)
        return max(count for count in counts if self._sums_bytes(count) <= room)

    def _cells_in_a_pass(self, per_cell: Sequence[int]) -> int:
        return max(1, _PASS_BYTES // sum(map(self._sums_bytes, per_cell)))

    def _sums_bytes(self, features: int) -> int:
        return 4 * features * (features + self.factor**2)

    def _row_sums(self, blocks: Blocks) -> list[Sums]:
        sums = [Sums.empty(*weights.shape) for weights in self.by_row]
        for predictors, targets in blocks():
            for channel, features in self._features(predictors):
                wanted = by_block(targets[:, channel].nan_to_num(), self.factor)
                rows = _by_row(features)
                sums[channel].add(rows, wanted.view(*rows.shape[:2], -1))
        return sums

    def _cell_sums(self, blocks: Blocks, cells: Tensor, per_cell: Sequence[int]) -> list[Sums]:
        sums = [Sums.empty(len(cells), count, self.factor**2) for count in per_cell]
        for predictors, targets in blocks():
            for channel, features in self._features(predictors):
                if count := per_cell[channel]:
                    wanted = by_block(targets[:, channel].nan_to_num(), self.factor)
                    left = wanted.sub_(self._row_part(channel, features))
                    sums[channel].add(_by_cell(features, count)[cells], left[cells])
        return sums

    def _features(self, predictors: Tensor) -> Iterator[tuple[int, Tensor]]:
        return enumerate(features_of(predictors, self.stencils, self.periodic))

    def _row_part(self, channel: int, features: Tensor) -> Tensor:
        """(cells, n, factor^2)"""
        return (_by_row(features) @ self.by_row[channel]).view(self.cells, -1, self.factor**2)


def _by_row(features: Tensor) -> Tensor:
    """(k, y, x, n) to (y, x * n, k)."""
    return features.flatten(2).permute(1, 2, 0)


def _by_cell(features: Tensor, count: int) -> Tensor:
    """(k, y, x, n) to (cells, n, count)."""
    return features[:count].flatten(1, 2).permute(1, 2, 0)
