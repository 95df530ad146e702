"""The default model: interpolation, a regression on it, and a network that corrects the rest."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fieldsift.fitting.engine import Engine
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models.baselines import CellMeans
from fieldsift.upscaling.models.blend import BASELINES, Blend, Mix
from fieldsift.upscaling.models.corrector import Corrector
from fieldsift.upscaling.models.sunlight import Sunlight
from fieldsift.upscaling.pairs import Example, Examples
from fieldsift.upscaling.resampling import block_mean
from fieldsift.upscaling.ridge import Ridge
from fieldsift.upscaling.setting import Inputs, Setting

_SHARED_FIT_SHARE = 1 / 8  # Weights that many cells share need few samples.
_LOCAL_HOUR = slice(1, 3)  # Among the channels of a clock without seasons.


class Default(Blend):
    """Sharpens all variables together, and works on the coarse grid."""

    # The baselines themselves are here, so no variable can validate worse than they do.
    mixes: ClassVar = {
        "regression + network": Mix((1, 1, 1)),
        "regression + half the network": Mix((1, 1, 0.5)),
        "regression": Mix((1, 1)),
        **BASELINES,
    }
    centre: Tensor
    spread: Tensor

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__(setting, design)
        geometry, channels, predictors = setting.geometry, len(setting.owners), design["predictors"]
        self.register_buffer("centre", torch.zeros(predictors, *geometry.blocks))
        self.register_buffer("spread", torch.ones(predictors, 1, 1))
        self.sunlight = Sunlight(setting)
        self.ridge = Ridge(
            geometry.blocks,
            geometry.fine.periodic,
            predictors=predictors,
            factor=geometry.factor,
            per_cell=design["features_per_cell"],
        )
        self.corrector = Corrector(setting, predictors + channels, **design["network"])

    @classmethod
    def plan(cls, name: str, lesson: Lesson) -> dict[str, Any]:
        setting, pairs = lesson.pairs.setting, lesson.pairs
        first = pairs.example(pairs.split.train[:1])
        return {
            "predictors": _fields_and_clock(setting, first.inputs).shape[1],
            "features_per_cell": [0] * len(setting.owners),
            "network": Corrector.plan(lesson),
        }

    @property
    def needs_dates(self) -> bool:
        timed = self.design["predictors"] > len(self.setting.owners)
        return timed or bool(self.sunlight.gains.any())

    def learn(self, lesson: Lesson) -> None:
        parts = lesson.pairs.split.train, lesson.pairs.split.validation
        training, validation = map(lesson.examples, parts)
        few, few_held = (lesson.examples(part, _SHARED_FIT_SHARE) for part in parts)
        self._learn_means(training)
        self.sunlight.fit((each.inputs, each.detail - self.bias) for each in few)
        area = block_mean(self.setting.area, self.setting.geometry.factor)[0, 0]
        self.ridge.fit_rows(partial(self._anomalies, few), partial(self._anomalies, few_held), area)
        self.ridge.fit_cells(
            partial(self._anomalies, training), partial(self._anomalies, validation), area
        )
        self.design["features_per_cell"] = self.ridge.per_cell
        if lesson.pairs.coarse is None:  # Only such a model can be repeated.
            self.fit_filter(few, few_held)
        self.corrector.learn(lesson, self._left_by_regression, few_held)
        self.choose_mixes(validation, lesson.engine)

    def parts(self, inputs: Inputs, engine: Engine) -> Iterator[Tensor]:
        yield self.bias
        detail, features = self._regression(inputs)
        yield detail
        yield self.corrector.predict(features, engine)

    def _learn_means(self, training: Examples) -> None:
        details, fields, squares = CellMeans(), CellMeans(), CellMeans()
        for example in training:
            values = _fields_and_clock(self.setting, example.inputs).double()
            details.add(example.detail)
            fields.add(values)
            squares.add(values**2)
        self.bias, self.centre = details.mean.float(), fields.mean.float()
        variance = (squares.mean - fields.mean**2).mean(dim=(1, 2), keepdim=True)
        self.spread = variance.clamp_min(1e-6).sqrt().float()

    def _predictors(self, inputs: Inputs) -> Tensor:
        anomalies = (_fields_and_clock(self.setting, inputs) - self.centre) / self.spread
        if np.isnan(inputs.physical).any():
            # A gap filled from a valley beside a mountain would be an anomaly beyond any seen.
            gaps = self.setting.encode(inputs.physical).isnan().float()
            anomalies[:, : gaps.shape[1]] *= self.setting.geometry.to_blocks(gaps) == 0
        return anomalies

    def _anomalies(self, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        for example in examples:
            known = self.bias + self.sunlight(example.inputs)
            yield self._predictors(example.inputs), example.detail.sub_(known)

    def _regression(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The regression's detail, and the network's input."""
        predictors = self._predictors(inputs)
        detail = self.ridge(predictors).add_(self.sunlight(inputs))
        fields = (self.centre + self.spread * predictors)[:, : detail.shape[1]]
        return detail, torch.cat([predictors, fields], dim=1)

    def _left_by_regression(self, example: Example) -> tuple[Tensor, Tensor]:
        detail, features = self._regression(example.inputs)
        return features, example.detail.sub_(self.bias).sub_(detail)


def _fields_and_clock(setting: Setting, inputs: Inputs) -> Tensor:
    geometry = setting.geometry
    clock = setting.clock.channels(inputs.samples, inputs.indices, geometry.coarse)
    if not setting.clock.yearly and geometry.coarse.latitude is not None:
        # Within part of a year the Sun's course is only a trend, which must not be extrapolated.
        clock = clock[:, _LOCAL_HOUR]
    return torch.cat([inputs.coarse, geometry.to_blocks(torch.from_numpy(clock))], dim=1)
