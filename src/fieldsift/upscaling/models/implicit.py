"""The paper's coordinate networks. Each is fitted to one coarse sample, and sees nothing else."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, mse_loss

from fieldsift.fitting.engine import Engine, effort_of, seeded
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.pool import Batch, Pool
from fieldsift.fitting.recipe import Recipe
from fieldsift.networks.coordinate import Activation, CoordinateNetwork
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models.baselines import Interpolation
from fieldsift.upscaling.setting import Inputs

_STEPS = {"quick": 200, "standard": 2000, "thorough": 2000}
# The paper's 256x512 fits whole. A larger grid is fitted in crops, and sampled in parts.
_POINTS_AT_ONCE = 2**17
_PAPER_SIDE = 64


@dataclass(frozen=True)
class ContinuousField:
    """A fitted network, which has a value everywhere."""

    network: CoordinateNetwork
    periodic: bool
    engine: Engine

    def sample(self, rows: int, columns: int) -> Tensor:
        """(channels, rows, columns) at the centres of that many cells over the same area."""
        points = positions(rows, columns, self.periodic).flatten(0, 1)
        with self.engine.exact():
            parts = points.split(_POINTS_AT_ONCE // 16)
            values = [self.network(part.to(self.engine.device)).cpu() for part in parts]
        return torch.cat(values).T.reshape(-1, rows, columns)


def positions(rows: int, columns: int, periodic: bool) -> Tensor:
    """(rows, columns, 2 or 3) in [-1, 1]. A periodic x is bent into a circle of the same length."""
    axes = ((torch.arange(size) + 0.5) * 2 / size - 1 for size in (rows, columns))
    y, x = torch.meshgrid(*axes, indexing="ij")
    across = [(math.pi * x).sin() / math.pi, (math.pi * x).cos() / math.pi] if periodic else [x]
    return torch.stack([y, *across], dim=-1)


def fit_field(
    coarse: Tensor,
    activation: Activation,
    recipe: Recipe,
    engine: Engine,
    *,
    factor: int,
    periodic: bool,
    seed: int = 0,
    **design: Any,
) -> ContinuousField:
    """Fit a network whose means over `factor` x `factor` points match `coarse` (c, y, x)."""
    channels, rows, columns = coarse.shape
    points = positions(rows * factor, columns * factor, periodic)
    with seeded(seed):
        network = CoordinateNetwork(activation, points.shape[-1], channels, **design)
    layers = {"points": points.permute(2, 0, 1)[None], "coarse": coarse[None]}
    pool = Pool(layers, periodic, engine.device)

    def loss(batch: Batch) -> Tensor:
        values = network(batch["points"].permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return mse_loss(avg_pool2d(values, factor), batch["coarse"])

    plain = Engine(engine.device, tuned=False)  # bf16 cannot tell neighbouring points apart.
    learners = [Learner(network, loss)]
    fit(learners, lambda *_: pool.draw(1, recipe.crop), recipe, plain, seed=seed, label=activation)
    return ContinuousField(network, periodic, plain)


class Implicit(Interpolation):
    """ReLU, Gauss, SIREN or WIRE. There is nothing to train beforehand: applying it fits it."""

    @classmethod
    def plan(cls, name: str, lesson: Lesson) -> dict[str, Any]:
        geometry = lesson.pairs.setting.geometry
        whole = math.prod(geometry.fine.shape) <= _POINTS_AT_ONCE
        recipe = lesson.recipe(
            steps=_STEPS[effort_of(lesson.run)],
            crop=None if whole else math.isqrt(_POINTS_AT_ONCE) // geometry.factor,
            learning_rate=1e-2 if name == "wire" else 1e-3,
            final_rate=0.2,
            weight_decay=0.0,
            validations=50,
        )
        # Waves much shorter than a coarse cell would be left free by the fit, and be noise.
        side = min(geometry.blocks)
        network = {
            "octaves": max(1, int(math.log2(side)) - 1) if name == "relu" else 0,
            "frequency": float(np.clip(side / 2, 8, 30)),
            "scale": float(np.clip(side / _PAPER_SIDE, 1 / 6, 1)) if name == "wire" else 1.0,
        }
        return {
            "activation": name,
            "recipe": recipe.model_dump(),
            "network": network,
            "seed": lesson.run.seed,
        }

    def channels(self, inputs: Inputs, engine: Engine) -> Tensor:
        return self.repeat(inputs.coarse, inputs.smooth, engine)

    def repeat(self, coarse: Tensor, smooth: Tensor, engine: Engine) -> Tensor:
        return torch.stack([self._fit_and_sample(sample, engine) for sample in coarse])

    def _fit_and_sample(self, coarse: Tensor, engine: Engine) -> Tensor:
        design, geometry = self.design, self.setting.geometry
        level = coarse.mean(dim=(1, 2), keepdim=True)
        spread = coarse.std(dim=(1, 2), keepdim=True).clamp_min(1e-6)
        with torch.enable_grad():
            field = fit_field(
                (coarse - level) / spread,
                design["activation"],
                Recipe(**design["recipe"]),
                engine,
                factor=geometry.factor,
                periodic=geometry.fine.periodic,
                seed=design["seed"],
                **design["network"],
            )
        return level + spread * field.sample(*(size * geometry.factor for size in coarse.shape[1:]))
