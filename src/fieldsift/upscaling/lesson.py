"""What a model is given to learn from. The test samples are not among it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from fieldsift.fitting.engine import Engine, effort_of
from fieldsift.fitting.feed import POOL_BYTES, Feed, Source
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.pool import Layers, Pool
from fieldsift.fitting.recipe import Recipe
from fieldsift.parameters import RunOptions
from fieldsift.progress import track
from fieldsift.upscaling.losses import Loss, make_loss
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.pairs import Example, Pairs

_STEPS = {"quick": 400, "standard": 2000, "thorough": 10000}
# Means and regressions read about this many fine values, within these numbers of samples.
_VALUES = {"quick": 2**28, "standard": 2**30, "thorough": 2**32}
_FEWEST_SAMPLES, _MOST_SAMPLES = 32, 4096
_VALIDATION_CELLS = 2**19


class Examples:
    """Blocks of examples to go through again and again, kept in memory if they are small."""

    def __init__(self, pairs: Pairs, indices: np.ndarray) -> None:
        self._pairs, self._indices = pairs, indices
        small = 3 * 4 * len(indices) * pairs.values_per_sample <= POOL_BYTES
        self._kept = list(self._read()) if small else None

    def __iter__(self) -> Iterator[Example]:
        return iter(self._kept or self._read())

    def _read(self) -> Iterable[Example]:
        return map(self._pairs.example, track(self._pairs.blocks(self._indices), "reading"))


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
        return self.options.recipe.with_defaults(**defaults).for_samples(
            len(self.pairs.split.train)
        )

    def examples(self, indices: np.ndarray, share: float = 1.0) -> Examples:
        """All of these samples, or on a long archive an even spread: a `share` of the budget."""
        wanted = share * _VALUES[effort_of(self.run)] / self.pairs.values_per_sample
        count = int(np.clip(wanted, _FEWEST_SAMPLES, _MOST_SAMPLES))
        return Examples(self.pairs, self.pairs.fine.spread(indices, count))

    def source(self, layers: Callable[[Example], Layers], shared: Layers) -> Source:
        """Training examples of these layers, and `weights`."""
        pairs, setting = self.pairs, self.pairs.setting
        return Source(
            pairs.fine,
            lambda indices: layers(pairs.example(indices)),
            {**shared, "weights": setting.area},
            setting.geometry.fine.periodic,
        )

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


def _mean_loss(loss: Callable[[dict[str, Tensor]], Tensor], pool: Pool, engine: Engine) -> float:
    with engine.exact():
        sums = [float(loss(batch)) * len(batch["weights"]) for batch in pool.batches()]
    return math.fsum(sums) / len(pool)
