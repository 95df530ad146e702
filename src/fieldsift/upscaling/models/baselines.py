"""Bicubic interpolation, which every model builds on, and its cheapest improvement."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fieldsift.fitting.engine import Engine
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.setting import Inputs, Setting


class Interpolation(nn.Module):
    """Bicubic interpolation, and the interface of all models.

    A model is rebuilt from its setting, its `design` (JSON) and its weights.
    """

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__()
        self.setting, self.design = setting, design

    @classmethod
    def plan(cls, name: str, lesson: Lesson) -> dict[str, Any]:
        """The design for this lesson."""
        return {}

    @property
    def needs_dates(self) -> bool:
        return False

    @property
    def choices(self) -> list[tuple[str, bool]]:
        """If validation chose for each variable: what, and whether block means are kept."""
        return []

    def learn(self, lesson: Lesson) -> None:
        """Fit to the training samples, and make any choice on the validation ones."""

    def predict(self, inputs: Inputs, engine: Engine) -> np.ndarray:
        """Physical (n, variables, Y, X) fields."""
        return self.setting.physical(self.channels(inputs, engine), inputs)

    def channels(self, inputs: Inputs, engine: Engine) -> Tensor:
        """The standardized fields on the padded fine grid."""
        return inputs.smooth

    def repeat(self, coarse: Tensor, smooth: Tensor, engine: Engine) -> Tensor:
        """Like `channels`, on a grid finer than the model has seen: nothing of place applies."""
        return smooth


class BiasCorrected(Interpolation):
    """Bicubic interpolation plus each cell's mean error in training."""

    bias: Tensor

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__(setting, design)
        self.register_buffer("bias", torch.zeros(len(setting.owners), *setting.area.shape[2:]))

    def learn(self, lesson: Lesson) -> None:
        self.bias = cell_means(each.detail for each in lesson.examples(lesson.pairs.split.train))

    def channels(self, inputs: Inputs, engine: Engine) -> Tensor:
        return inputs.smooth + self.bias


class CellMeans:
    """The running mean over samples of (n, c, y, x) blocks; zero where there is never a value."""

    def __init__(self) -> None:
        self._total, self._count = torch.zeros(()), torch.zeros(())

    def add(self, block: Tensor) -> None:
        total, count = block.sum(dim=0), torch.tensor(len(block))
        if total.sum().isnan():  # Counting each cell's values takes several times as long.
            total, count = block.nansum(dim=0), block.isfinite().sum(dim=0)
        self._total, self._count = total.double().add_(self._total), self._count + count

    @property
    def mean(self) -> Tensor:
        return self._total / self._count.clamp_min(1)


def cell_means(blocks: Iterable[Tensor]) -> Tensor:
    means = CellMeans()
    for block in blocks:
        means.add(block)
    return means.mean.float()
