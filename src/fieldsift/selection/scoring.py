"""A subset's loss: its validation error over the variables it drops."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive import Archive
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import Engine
from fieldsift.fitting.feed import Source
from fieldsift.fitting.pool import Batch
from fieldsift.fitting.rebuilder import SMALLEST_SPREAD, error_sums
from fieldsift.metrics import difference
from fieldsift.selection.goal import Goal, Subset

Estimator = Callable[[Batch], Tensor]
"""Gives the anomalies of the dropped variables' channels."""

_PERIODS = 8
_LEVER = 1024  # Long enough that a large mean does not round the scaling's slope away.
_SEED_NOISE = 0.02  # Two seeds of one network differ by about this share of the loss.


@dataclass(frozen=True)
class Score:
    """`errors` are the dropped variables' shares of `loss`; `periods` is `loss` by period."""

    keep: Subset
    loss: float
    errors: Mapping[str, float]
    periods: tuple[float, ...] = ()
    confirmed: bool = True

    def ties_with(self, other: "Score") -> bool:
        """Whether another seed, or other validation weather, could well swap the two."""
        noise = _SEED_NOISE * min(self.loss, other.loss)
        if len(self.periods) == len(other.periods) > 1:
            gaps = np.subtract(self.periods, other.periods)
            noise = max(noise, 2 * gaps.std(ddof=1) / len(gaps) ** 0.5)
        return bool(abs(self.loss - other.loss) <= noise)


def ranked(scores: Iterable[Score]) -> list[Score]:
    return sorted(scores, key=lambda score: (score.loss, score.keep))


def scoring_source(encoding: Encoding, archive: Archive, area_weighted: bool) -> Source:
    """The training layers, and what it takes to undo the scaling on any crop of them."""
    source = encoding.source(archive, area_weighted)
    zeros = np.zeros((1, len(encoding.channels_of(encoding.names)), *encoding.grid.shape))
    low, high = (
        encoding.statistics.decode(zeros + level, encoding.names, encoding.scaling)
        for level in (0, _LEVER)
    )
    shared = {**source.shared, "deviations": (high - low) / _LEVER}
    return Source(archive, partial(_scoring_layers, encoding, archive), shared, source.periodic)


def _scoring_layers(
    encoding: Encoding, archive: Archive, indices: np.ndarray
) -> dict[str, np.ndarray]:
    base = encoding.base(archive.samples, indices)
    climatology = encoding.encoded_climatology(archive.samples, indices) - base
    extra = {"base": base, "climatology": np.nan_to_num(climatology)}
    return encoding.layers(archive, indices) | extra


class Scorer:
    """Scores estimators on fixed validation batches.

    Under per-variable tolerances, the loss is the largest error as a share of its tolerance.
    Otherwise it is the mean L1, standardized or, with `skill`, as a share of climatology's.
    """

    def __init__(
        self, batches: list[Batch], encoding: Encoding, goal: Goal, skill: bool, engine: Engine
    ) -> None:
        self._batches, self._goal, self._engine = batches, goal, engine
        self._channels = {name: encoding.channels_of([name]) for name in goal.names}
        self._units = dict(goal.tolerances or dict.fromkeys(goal.names, 1.0))
        if skill and goal.tolerances is None:
            climatology = self.score(lambda batch: batch["climatology"], keep=()).errors
            self._units = {name: max(l1, SMALLEST_SPREAD) for name, l1 in climatology.items()}

    def score(self, estimator: Estimator, keep: Subset) -> Score:
        dropped = self._goal.dropped(keep)
        with torch.no_grad(), self._engine.autocast():
            parts = [self._sums(estimator(batch), batch, dropped) for batch in self._batches]
        sums = torch.cat(parts, dim=1).double().cpu().numpy()  # (2, examples, variables)
        sums[0] /= [self._units[name] for name in dropped]
        combine = np.max if self._goal.tolerances else np.mean
        errors = _mean_errors(sums)
        periods = np.array_split(sums, min(_PERIODS, sums.shape[1]), axis=1)
        return Score(
            keep,
            float(combine(errors)),
            dict(zip(dropped, errors.tolist(), strict=True)),
            tuple(float(combine(_mean_errors(period))) for period in periods),
        )

    def _sums(self, estimate: Tensor, batch: Batch, dropped: Subset) -> Tensor:
        guesses = estimate.split([len(self._channels[name]) for name in dropped], dim=1)
        sums = []
        for name, guess in zip(dropped, guesses, strict=True):
            truth = batch["anomalies"][:, self._channels[name]]
            if self._goal.tolerances:
                guess, truth = self._in_own_units(name, guess, truth, batch)
            sums.append(torch.stack(error_sums(guess, truth, batch["weights"])).sum(dim=-1))
        return torch.stack(sums, dim=-1)

    def _in_own_units(
        self, name: str, guess: Tensor, truth: Tensor, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """A pair that differs by the physical error."""
        if len(self._channels[name]) == 1:
            deviation = batch["deviations"][:, [self._goal.names.index(name)]].nan_to_num()
            return guess * deviation, truth * deviation
        base = batch["base"][:, self._channels[name]]
        guess, truth = (torch.atan2(*(waves + base).split(1, dim=1)) for waves in (guess, truth))
        return torch.zeros_like(guess), difference(guess.rad2deg(), truth.rad2deg(), is_angle=True)


def _mean_errors(sums: np.ndarray) -> np.ndarray:
    errors, weights = sums.sum(axis=1)
    return errors / np.maximum(weights, 1e-12)
