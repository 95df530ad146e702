"""The default model's network, which learns what the regression leaves."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle

from fieldsift.fitting.context import position, standardize_static
from fieldsift.fitting.engine import Engine
from fieldsift.fitting.loop import Learner
from fieldsift.fitting.pool import Batch
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.subpixel import PlaceCode, SubpixelNetwork
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.losses import Loss
from fieldsift.upscaling.models.baselines import cell_means
from fieldsift.upscaling.pairs import Example, Examples
from fieldsift.upscaling.resampling import block_mean
from fieldsift.upscaling.setting import Setting

Leftover = Callable[[Example], tuple[Tensor, Tensor]]
"""Gives an example's coarse features, and the fine error that the network should take away."""

_CODE_SIZE, _MOST_CODE_VALUES = 16, 2**21


class Corrector(nn.Module):
    """A network on the coarse grid that also sees the fine static fields and where it is."""

    unit: Tensor

    def __init__(self, setting: Setting, features: int, width: int, blocks: int, code: int) -> None:
        super().__init__()
        geometry, channels = setting.geometry, len(setting.owners)
        rows, columns = geometry.blocks
        self.cells = torch.arange(rows * columns).view(1, 1, rows, columns)
        self.fixed = _fixed_channels(setting)
        self.area = setting.area
        self.place = PlaceCode(rows * columns, self.fixed.shape[1], code)
        self.network = SubpixelNetwork(
            features + code,
            channels,
            columns if geometry.fine.periodic else None,
            factor=geometry.factor,
            width=width,
            blocks=blocks,
        )
        self.register_buffer("unit", torch.ones(channels, 1, 1))

    @staticmethod
    def plan(lesson: Lesson) -> dict[str, int]:
        setting = lesson.pairs.setting
        cells, channels = math.prod(setting.geometry.blocks), len(setting.owners)
        return {
            "width": lesson.options.width or min(96, 16 * round(1 + math.sqrt(channels))),
            "blocks": lesson.options.blocks,
            "code": int(np.clip(_MOST_CODE_VALUES // cells, 1, _CODE_SIZE)),
        }

    def learn(self, lesson: Lesson, leftover: Leftover, validation: Examples) -> None:
        """Errors are measured against those that the regression makes on `validation`."""
        squares = cell_means(leftover(example)[1].square() for example in validation)
        self.unit = (squares * self.area[0]).mean(dim=(1, 2), keepdim=True).sqrt().clamp_min(1e-4)
        recipe = lesson.recipe(crop=24, optimizer="muon", learning_rate=5e-3, weight_decay=1.0)

        def layers(example: Example) -> dict[str, Tensor]:
            features, error = leftover(example)
            base = {"base": (example.truth - error).nan_to_num()} if lesson.loss.features else {}
            # Half precision is ample for a target, and lets a pool hold twice the samples.
            return {"features": features, "error": error.half()} | base

        source = lesson.source(layers, {"cells": self.cells, "fixed": self.fixed})
        learner = Learner(self, partial(self._loss, lesson.loss))
        lesson.train([learner], source, recipe, "default", stride=self.network.scale)

    def predict(self, features: Tensor, engine: Engine) -> Tensor:
        engine.place(self)
        with engine.exact():
            place = self.place(self.cells.to(engine.device), self.fixed.to(engine.device)).cpu()
        inputs = torch.cat([features, place.expand(len(features), -1, -1, -1)], dim=1)
        return apply_tiled(self.network, inputs, engine).mul_(self.unit.cpu())

    def _loss(self, loss: Loss, batch: Batch) -> Tensor:
        inputs = torch.cat([batch["features"], self.place(batch["cells"], batch["fixed"])], dim=1)
        estimate, error = self.unit * self.network(inputs), batch["error"].float()
        if "base" in batch:  # An image network must see whole fields.
            estimate, error = estimate + batch["base"], error + batch["base"]
        return loss(estimate, error, batch["weights"], self.unit)


def _fixed_channels(setting: Setting) -> Tensor:
    """(1, k, y, x) on the coarse grid: every fine cell of each static field, then position."""
    geometry = setting.geometry
    static, where = (
        torch.from_numpy(geometry.pad(maps))[None]
        for maps in (standardize_static(setting.static), position(geometry.fine))
    )
    parts = [pixel_unshuffle(static, geometry.factor)] if len(setting.static) else []
    return torch.cat([*parts, block_mean(where, geometry.factor)], dim=1)
