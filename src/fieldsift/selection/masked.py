"""One network, trained on random subsets, scores any subset with a forward pass."""

import math
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean

import torch
from torch import Tensor, nn

from fieldsift.fitting.loop import Learner
from fieldsift.fitting.pool import Batch
from fieldsift.fitting.rebuilder import error_sums
from fieldsift.selection.goal import Subset
from fieldsift.selection.judge import Judge
from fieldsift.selection.scoring import Score
from fieldsift.selection.search import grow, refine
from fieldsift.selection.strategies import Strategy
from fieldsift.selection.workbench import Workbench

_STEPS_PER_ROOT_VARIABLE = 0.7  # In units of a dedicated network's steps.
_SHARE_AT_ASKED_SIZE = 0.6
_WITHIN_REACH = 1.2  # Screening seldom misjudges two subsets by more.
_HOPELESS = 1.5  # A dedicated network will not close a wider gap to the threshold.


class MaskedNetwork(nn.Module):
    """Sees every variable times a 0/1 mask, and the mask, and estimates every variable."""

    owners: Tensor
    pinned: Tensor
    size_odds: Tensor

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        goal = bench.goal
        self.names = goal.names
        self.rebuilder = bench.rebuilder(
            goal.names, goal.names, bench.run.seed, extra_inputs=len(goal.names)
        )
        # Masks of every size give the whole curve; most have the size that was asked for.
        odds = torch.zeros(len(goal.names))
        odds[max(1, len(goal.pinned)) :] = 1
        odds *= (1 - _SHARE_AT_ASKED_SIZE) / odds.sum()
        odds[list(goal.sizes)] += _SHARE_AT_ASKED_SIZE / len(goal.sizes)
        self.register_buffer("size_odds", odds)
        self.register_buffer("owners", torch.tensor(bench.encoding.statistics.owners(goal.names)))
        self.register_buffer("pinned", torch.tensor([name in goal.pinned for name in goal.names]))

    def forward(self, batch: Batch, masks: Tensor) -> Tensor:
        """`masks` is (examples, variables); the result has every channel."""
        anomalies = batch["anomalies"]
        planes = masks[..., None, None].to(anomalies.dtype)
        planes = planes.expand(len(anomalies), -1, *anomalies.shape[2:])
        planes = planes.contiguous(memory_format=torch.channels_last)
        visible = anomalies * masks[:, self.owners, None, None]
        timed = torch.cat([batch["timed"], planes], dim=1)
        inputs = self.rebuilder.inputs(visible, batch["fixed"], timed)
        return self.rebuilder.anomalies(self.rebuilder.network(inputs))

    def loss(self, batch: Batch) -> Tensor:
        """L1 on the hidden variables, under a fresh random mask for each example."""
        masks = self.random_masks(len(batch["anomalies"]))
        errors, weights = error_sums(self(batch, masks), batch["anomalies"], batch["weights"])
        hidden = ~masks[:, self.owners]
        return (errors * hidden).sum() / (weights * hidden).sum().clamp_min(1e-6)

    def random_masks(self, count: int) -> Tensor:
        device = self.size_odds.device
        sizes = torch.searchsorted(self.size_odds.cumsum(0), torch.rand(count, 1, device=device))
        order = torch.rand(count, len(self.names), device=device) - self.pinned.float()
        return order.argsort(dim=1).argsort(dim=1) < sizes.clamp(1, len(self.names) - 1)

    def estimate(self, keep: Subset, batch: Batch) -> Tensor:
        mask = torch.tensor([name in keep for name in self.names], device=self.owners.device)
        return self(batch, mask[None])[:, ~mask[self.owners]]


class Masked(Strategy):
    """Screen with the masked network, then confirm the leaders with dedicated ones.

    Those start afresh: from the masked weights they end with higher losses, in another order.
    """

    own_networks = 1

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        self._bench = judge.bench
        self._screened: dict[Subset, Score] = {}

    def propose(self, size: int) -> list[Subset]:
        leaders = self._leaders[size]
        is_last = size == self.goal.sizes[-1]
        if not is_last and self._screen(leaders[0]).loss > _HOPELESS * self.goal.threshold:
            return []
        best = refine(self.goal, leaders, self._screen, self._bench.options.confirm)
        within_reach = _WITHIN_REACH * self._screen(best[0]).loss
        rivals = [keep for keep in best[2:] if self._screen(keep).loss <= within_reach]
        finalists = best[:2] + rivals
        return [score.keep for score in self.judge.score(finalists)]

    def estimates(self) -> list[Score]:
        """Screening losses, put on the dedicated networks' scale by the subsets that have both."""
        confirmed = self.judge.scores
        size = max(map(len, confirmed))
        ratio = fmean(
            score.loss / max(self._screen(keep).loss, 1e-12)
            for keep, score in confirmed.items()
            if len(keep) == size
        )
        return [
            replace(
                score,
                loss=ratio * score.loss,
                errors={name: ratio * error for name, error in score.errors.items()},
                periods=(),
                confirmed=False,
            )
            for keep, score in self._screened.items()
            if keep and keep not in confirmed
        ]

    def _screen(self, keep: Subset) -> Score:
        if keep not in self._screened:
            estimator = partial(self._network.estimate, keep)
            self._screened[keep] = self._bench.screener.score(estimator, keep)
        return self._screened[keep]

    @cached_property
    def _leaders(self) -> dict[int, list[Subset]]:
        return grow(self.goal, self._screen)

    @cached_property
    def _network(self) -> MaskedNetwork:
        bench = self._bench
        network = MaskedNetwork(bench)
        multiple = _STEPS_PER_ROOT_VARIABLE * math.sqrt(len(self.goal.names))
        steps = math.ceil(multiple * bench.recipe.steps)
        bench.train(
            Learner(network, network.loss),
            bench.recipe.model_copy(update={"steps": steps, "validations": 20}),
            bench.run.seed,
            progress_file=self.judge.scratch / "masked.pt",
            label="masked network",
        )
        return network
