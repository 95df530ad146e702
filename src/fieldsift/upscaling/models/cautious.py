"""The default model for a short archive.

Within a few weeks, validation shares its weather with training, and so rewards weights that
memorize that weather cell by cell. This model has no such weights but a bias map, and judges both
of its parts by how well the two ends of the archive agree.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive.clock import DAY
from fieldsift.fitting.engine import Engine
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models.baselines import cell_means
from fieldsift.upscaling.models.blend import BASELINES, Blend, Mix
from fieldsift.upscaling.pairs import Examples, Pairs
from fieldsift.upscaling.setting import Inputs, Setting

FEWEST_DAYS = 28
_UNDATED_SAMPLES_A_DAY = 4


def is_short(pairs: Pairs) -> bool:
    """Whether the training samples span too few days to hold many separate weather systems."""
    samples, training = pairs.fine.samples, pairs.split.train
    if samples.ticks is not None and samples.year_phase is not None:
        return bool(np.ptp(samples.ticks[training]) < FEWEST_DAYS * DAY)
    if samples.lead is not None:
        return bool(np.ptp(samples.lead[training]) < FEWEST_DAYS * 24)
    return len(training) < FEWEST_DAYS * _UNDATED_SAMPLES_A_DAY


class Cautious(Blend):
    """A filter that serves every place, plus the part of each cell's mean error that lasts."""

    mixes: ClassVar = {
        "filter + shrunk bias": Mix((0, 0, 1)),
        "shrunk bias": Mix((0, 1)),
        **BASELINES,
    }
    shrunk_bias: Tensor
    filter_bias: Tensor

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__(setting, design)
        self.register_buffer("shrunk_bias", torch.zeros_like(self.bias))
        self.register_buffer("filter_bias", torch.zeros_like(self.bias))

    def learn(self, lesson: Lesson) -> None:
        super().learn(lesson)
        split = lesson.pairs.split
        known = np.union1d(split.train, split.validation)
        third = max(1, len(known) // 3)
        early, late, whole = map(lesson.examples, (known[:third], known[-third:], known))
        self.fit_filter(early, late)
        ends = self._mean_errors(early), self._mean_errors(late)
        shares = lasting_share(*ends, self.setting.area[0])
        if lesson.pairs.coarse is not None:
            # Two sources differ by broad patterns, and two such maps agree a little by chance.
            shares = shares.square()
        self.shrunk_bias, self.filter_bias = (shares * self._mean_errors(whole)).chunk(2)
        self.choose_mixes(lesson.examples(split.validation), lesson.engine)

    def parts(self, inputs: Inputs, engine: Engine) -> Iterator[Tensor]:
        yield self.bias
        yield self.shrunk_bias
        yield self.filter(inputs.coarse).add_(self.filter_bias)

    def _mean_errors(self, examples: Examples) -> Tensor:
        """Those of interpolation alone, then those that the filter leaves."""
        return cell_means(
            torch.cat([each.detail, each.detail - self.filter(each.inputs.coarse)], dim=1)
            for each in examples
        )


def lasting_share(early: Tensor, late: Tensor, area: Tensor) -> Tensor:
    """(c, 1, 1): the multiple of either (c, y, x) map that best predicts the other, in 0 to 1."""
    products, squares = (
        (each * area).sum(dim=(1, 2), keepdim=True)
        for each in (early * late, (early**2 + late**2) / 2)
    )
    return torch.nan_to_num(products / squares).clamp(0, 1)
