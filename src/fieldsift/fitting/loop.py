"""The one training loop."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.engine import Engine, seeded
from fieldsift.fitting.optimizers import make_optimizers
from fieldsift.fitting.pool import Batch
from fieldsift.fitting.recipe import Recipe
from fieldsift.fitting.saving import load_tensors, save_tensors
from fieldsift.progress import track

Draw = Callable[[int, int], Batch]
"""Gives the batch for (step, batch size), using torch's random numbers."""


@dataclass(frozen=True)
class Learner:
    """A network and what it minimizes. A GAN is two learners that take turns on each batch."""

    network: nn.Module
    loss: Callable[[Batch], Tensor]
    rate_factor: float = 1.0


@dataclass
class History:
    """The first learner's losses, one entry per validation."""

    steps: list[int] = field(default_factory=list)
    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    @property
    def validations_since_best(self) -> int:
        if not self.validation:
            return 0
        return len(self.validation) - 1 - self.validation.index(min(self.validation))


def fit(
    learners: Sequence[Learner],
    draw: Draw,
    recipe: Recipe,
    engine: Engine,
    *,
    seed: int,
    validate: Callable[[], float] | None = None,
    progress_file: Path | None = None,
    label: str = "training",
) -> History:
    """Train in place, and leave the networks in eval mode.

    With `validate`, the first learner ends with the weights that validated best. With
    `progress_file`, a killed run resumes from its last validation and ends exactly as an
    unbroken one would.
    """
    run = _Run(learners, recipe, engine)
    if progress_file is not None and progress_file.exists():
        run.restore(load_tensors(progress_file))
    history = run.history
    interval = math.ceil(recipe.steps / recipe.validations)
    first = history.steps[-1] if history.steps else 0
    for start in track(range(first, recipe.steps, interval), label):
        if recipe.patience and history.validations_since_best >= recipe.patience:
            break
        steps = range(start, min(start + interval, recipe.steps))
        with seeded(seed, start):
            history.training.append(run.train(steps, draw))
        history.steps.append(steps.stop)
        if validate is not None:
            history.validation.append(validate())
            if history.validations_since_best == 0:
                run.best = copy.deepcopy(learners[0].network.state_dict())
        if progress_file is not None:
            save_tensors(run.state(), progress_file)
    if run.best is not None:
        learners[0].network.load_state_dict(run.best)
    return history


class _Run:
    """Everything that changes while training, and so everything that resuming needs."""

    def __init__(self, learners: Sequence[Learner], recipe: Recipe, engine: Engine) -> None:
        self.learners, self.recipe, self.engine = learners, recipe, engine
        self.networks = nn.ModuleList(engine.place(each.network) for each in learners).eval()
        self.optimizers = [make_optimizers(each.network, recipe) for each in learners]
        self.losses = [each.loss for each in learners]
        if engine.compiles(recipe.steps) and len(learners) == 1:
            self.losses = [torch.compile(self.losses[0], mode="reduce-overhead", dynamic=False)]
        self.batch_size = recipe.batch_size
        self.history = History()
        self.best: dict[str, Tensor] | None = None

    def train(self, steps: range, draw: Draw) -> float:
        """Take these steps, and wait for the device only once, to read their mean loss."""
        self.networks.train()
        total = torch.zeros((), device=self.engine.device)
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            for step in steps:
                total += self._step_within_memory(step, draw)
        self.networks.eval()
        loss = total.item() / len(steps)
        if not math.isfinite(loss):
            raise FieldsiftError(
                f"Training diverged before step {steps.stop}. "
                f"Lower learning_rate, now {self.recipe.learning_rate:g}."
            )
        return loss

    def _step_within_memory(self, step: int, draw: Draw) -> Tensor:
        while True:
            try:
                return self._step(step, draw(step, self.batch_size))
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise FieldsiftError(
                        f"One example does not fit on {self.engine.device}. "
                        "Set a smaller crop or width, or device=cpu."
                    ) from None
                self.batch_size //= 2

    def _step(self, step: int, batch: Batch) -> Tensor:
        losses = []
        for learner, loss_of, optimizers in zip(
            self.learners, self.losses, self.optimizers, strict=True
        ):
            learner.network.zero_grad()
            with self.engine.autocast():
                loss = loss_of(batch)
            loss.backward()
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = learner.rate_factor * self.recipe.rate_at(step)
                optimizer.step()
            losses.append(loss.detach())
        return losses[0]

    def state(self) -> dict[str, Any]:
        return {
            "networks": self.networks.state_dict(),
            "optimizers": [each.state_dict() for group in self.optimizers for each in group],
            "history": asdict(self.history),
            "batch_size": self.batch_size,
            "best": self.best,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(state["networks"])
        optimizers = [each for group in self.optimizers for each in group]
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.history = History(**state["history"])
        self.batch_size, self.best = state["batch_size"], state["best"]
