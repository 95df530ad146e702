"""What a model is given to learn from. The test samples are not among it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fieldsift.fitting.engine import Engine, effort_of
from fieldsift.fitting.feed import Feed, Source
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.pool import Batch, Layers, Pool
from fieldsift.fitting.recipe import Recipe
from fieldsift.parameters import RunOptions
from fieldsift.upscaling.losses import Loss, make_loss
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.pairs import Example, Examples, Pairs

_STEPS = {"quick": 400, "standard": 2000, "thorough": 10000}
# Means and regressions read about this many fine values, within these numbers of samples.
_VALUES = {"quick": 2**28, "standard": 2**30, "thorough": 2**32}
_FEWEST_SAMPLES, _MOST_SAMPLES = 32, 4096
_VALIDATION_CELLS = 2**19


@dataclass(frozen=True)
class Lesson:
    """`scratch` is a folder in which training saves its progress, to resume from."""

    pairs: Pairs
    options: SuperResolutionOptions
    run: RunOptions
    scratch: Path | None = None

    @cached_property
    def engine(self) -> Engine:
        return Engine.choose(self.run.device, self.options.recipe.tuned)

    @cached_property
    def loss(self) -> Loss:
        return make_loss(self.options.loss, self.options.perceptual_network, self.engine.device)

    def recipe(self, **defaults: Any) -> Recipe:
        """The user's recipe over a model's own defaults."""
        defaults = {"steps": _STEPS[effort_of(self.run)]} | defaults
        return self.options.recipe.for_samples(len(self.pairs.split.train), **defaults)

    def examples(self, indices: np.ndarray, share: float = 1.0) -> Examples:
        """All of these samples, or on a long archive an even spread: a `share` of the budget."""
        wanted = share * _VALUES[effort_of(self.run)] / self.pairs.values_per_sample
        count = int(np.clip(wanted, _FEWEST_SAMPLES, _MOST_SAMPLES))
        return Examples(self.pairs, self.pairs.fine.spread(indices, count))

    def source(self, layers: Callable[[Example], Batch], shared: Layers) -> Source:
        """Training examples of these layers, and `weights`."""

        def load(indices: np.ndarray) -> Batch:
            parts = [layers(example) for example in Examples(self.pairs, indices)]
            return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

        setting = self.pairs.setting
        shared = {**shared, "weights": setting.area}
        return Source(self.pairs.fine, load, shared, setting.geometry.fine.periodic)

    def train(
        self,
        learners: Sequence[Learner],
        source: Source,
        recipe: Recipe,
        label: str,
        stride: int = 1,
    ) -> None:
        """Train, and keep the weights whose first loss is least on validation samples.

        `stride` is the side, in fine cells, of a cell of the source's coarsest layer.
        """
        split, engine = self.pairs.split, self.engine
        pool = source.pool(split.validation, engine.device, cells=_VALIDATION_CELLS // stride**2)
        fit(
            learners,
            Feed(source, split.train, recipe, engine.device),
            recipe,
            engine,
            seed=self.run.seed,
            validate=lambda: _mean_loss(learners[0].loss, pool, engine),
            progress_file=self.scratch / f"{label}.pt" if self.scratch else None,
            label=label,
        )


def _mean_loss(loss: Callable[[Batch], Tensor], pool: Pool, engine: Engine) -> float:
    with engine.exact():
        sums = [float(loss(batch)) * len(batch["weights"]) for batch in pool.batches()]
    return math.fsum(sums) / len(pool)
