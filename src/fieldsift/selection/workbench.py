"""The data and budgets that all networks of one selection share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

from fieldsift.archive import Archive, Split
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import Engine, effort_of, seeded
from fieldsift.fitting.feed import Feed
from fieldsift.fitting.loop import History, Learner, fit
from fieldsift.fitting.pool import Batch, Pool
from fieldsift.fitting.rebuilder import Rebuilder, anomaly_spread
from fieldsift.fitting.recipe import Design, Recipe
from fieldsift.fitting.task import Task
from fieldsift.parameters import Effort, RunOptions
from fieldsift.selection.goal import Goal, Subset
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.scoring import Scorer, scoring_source


@dataclass(frozen=True)
class Budget:
    steps: int
    batch_size: int
    width: int
    validation_cells: int
    screening_crops: int


# `standard` is for GPUs, where a step of small crops costs about the same at any batch size.
BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(500, 8, 32, 2**18, 48),
    "standard": Budget(600, 40, 48, 2**20, 192),
    "thorough": Budget(5000, 32, 64, 2**21, 768),
}
_SCREENING_CROP = 24


@dataclass(frozen=True)
class Workbench:
    """Small when pickled: each worker fills its own pools, once. It never reads the test split."""

    archive: Archive
    split: Split
    encoding: Encoding
    goal: Goal
    options: SelectionOptions
    run: RunOptions
    budget: Budget

    @classmethod
    def of(cls, task: Task, options: SelectionOptions) -> "Workbench":
        goal = Goal.of(task.archive.names, options)
        encoding = Encoding.of(
            task,
            scaling=options.scaling,
            free_context=options.free_context,
            climatology=options.free_context,
        )
        budget = BUDGETS[effort_of(task.run)]
        return cls(task.archive, task.split, encoding, goal, options, task.run, budget)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def design(self) -> Design:
        # The first layer must not be a bottleneck for many variables.
        width = max(self.budget.width, 16 * math.ceil(len(self.goal.names) / 8))
        return self.options.network.with_defaults(width=width)

    @cached_property
    def recipe(self) -> Recipe:
        return self.options.recipe.for_samples(
            len(self.split.train),
            steps=self.budget.steps,
            batch_size=self.budget.batch_size,
            optimizer="muon",
            learning_rate=7e-3,
            validations=4,
        )

    @cached_property
    def engine(self) -> Engine:
        return Engine.choose(self.run.device, self.recipe.tuned)

    @cached_property
    def scorer(self) -> Scorer:
        """Scores on whole validation fields."""
        return self._scorer(list(self._validation.batches()))

    @cached_property
    def screener(self) -> Scorer:
        """Scores many times faster, on one fixed draw of validation crops."""
        with seeded(self.run.seed):
            count = self.budget.screening_crops // 16
            return self._scorer([self._validation.draw(16, _SCREENING_CROP) for _ in range(count)])

    def rebuilder(self, keep: Subset, drop: Subset, seed: int, extra_inputs: int = 0) -> Rebuilder:
        """An untrained network."""
        design, encoding, spread = self.design, self.encoding, self._spread
        return Rebuilder.of(
            design, encoding, keep, drop, spread, extra_inputs=extra_inputs, seed=seed
        )

    def train(
        self,
        learner: Learner,
        recipe: Recipe,
        seed: int,
        validate: Callable[[], float] | None = None,
        progress_file: Path | None = None,
        label: str = "training",
    ) -> History:
        feed = self._feed.for_recipe(recipe)
        return fit(
            [learner],
            feed,
            recipe,
            self.engine,
            seed=seed,
            validate=validate,
            progress_file=progress_file,
            label=label,
        )

    def _scorer(self, batches: list[Batch]) -> Scorer:
        skill = self.options.metric == "skill"
        return Scorer(batches, self.encoding, self.goal, skill, self.engine)

    @cached_property
    def _feed(self) -> Feed:
        source = self.encoding.source(self.archive, self.options.area_weighted)
        return Feed(source, self.split.train, self.recipe, self.engine.device)

    @cached_property
    def _validation(self) -> Pool:
        source = scoring_source(self.encoding, self.archive, self.options.area_weighted)
        return source.pool(
            self.split.validation, self.engine.device, cells=self.budget.validation_cells
        )

    @cached_property
    def _spread(self) -> Tensor:
        return anomaly_spread(self._feed.pool_at(0)).cpu()
