"""The default model: interpolation, a regression on it, and a network that corrects the rest."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fieldsift.fitting.engine import Engine
from fieldsift.metrics import difference
from fieldsift.upscaling.constraints import conserve
from fieldsift.upscaling.lesson import Examples, Lesson
from fieldsift.upscaling.models.baselines import BiasCorrected, CellMeans
from fieldsift.upscaling.models.corrector import Corrector
from fieldsift.upscaling.models.sunlight import Sunlight
from fieldsift.upscaling.pairs import Example
from fieldsift.upscaling.resampling import block_mean
from fieldsift.upscaling.ridge import Filter, Ridge, cell_features
from fieldsift.upscaling.setting import Inputs, Setting


class Mix(NamedTuple):
    """How much of each part a variable gets, and whether its block means may be enforced."""

    bias: float
    regression: float
    network: float
    conserving: bool = True


# The baselines themselves are here, so no variable can validate worse than they do.
MIXES = {
    "regression + network": Mix(1, 1, 1),
    "regression + half the network": Mix(1, 1, 0.5),
    "regression": Mix(1, 1, 0),
    "bicubic + bias": Mix(1, 0, 0),
    "bicubic": Mix(0, 0, 0),
    "bicubic + bias, unconstrained": Mix(1, 0, 0, conserving=False),
    "bicubic, unconstrained": Mix(0, 0, 0, conserving=False),
}
_SHARED_FIT_SHARE = 1 / 8  # Weights that many cells share need few samples.


class Default(BiasCorrected):
    """Sharpens all variables together, and works on the coarse grid."""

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
            channels=channels,
            predictors=predictors,
            factor=geometry.factor,
            per_cell=design["features_per_cell"],
        )
        self.corrector = Corrector(setting, predictors + channels, **design["network"])
        self.filter = Filter(channels, geometry.factor)

    @classmethod
    def plan(cls, name: str, lesson: Lesson) -> dict[str, Any]:
        setting, pairs = lesson.pairs.setting, lesson.pairs
        cells, channels = math.prod(setting.geometry.blocks), len(setting.owners)
        first = pairs.example(pairs.split.train[:1])
        predictors = _fields_and_clock(setting, first.inputs).shape[1]
        return {
            "predictors": predictors,
            "features_per_cell": cell_features(
                cells, channels, predictors, setting.geometry.factor
            ),
            "network": Corrector.plan(lesson),
            "mixes": [next(iter(MIXES))] * len(setting.variables),
        }

    @property
    def needs_dates(self) -> bool:
        return self.design["predictors"] > len(self.setting.owners)

    @property
    def choices(self) -> list[tuple[str, bool]]:
        chosen = zip(self.design["mixes"], self.setting.conserved, strict=True)
        return [(mix, conserved and MIXES[mix].conserving) for mix, conserved in chosen]

    def learn(self, lesson: Lesson) -> None:
        split = lesson.pairs.split
        training, validation = map(lesson.examples, (split.train, split.validation))
        few, few_held = (
            lesson.examples(part, _SHARED_FIT_SHARE) for part in (split.train, split.validation)
        )
        self._learn_means(training)
        self.sunlight.fit(
            lambda: ((each.inputs, each.detail - self.bias) for each in few), self.setting.area
        )
        area = block_mean(self.setting.area, self.setting.geometry.factor)[0, 0]
        self.ridge.fit_rows(partial(self._anomalies, few), partial(self._anomalies, few_held), area)
        self.ridge.fit_cells(
            partial(self._anomalies, training), partial(self._anomalies, validation), area
        )
        self.design["features_per_cell"] = self.ridge.by_cell.shape[2]
        if lesson.pairs.coarse is None:
            periodic = self.setting.geometry.fine.periodic
            self.filter.fit(partial(_details, few), partial(_details, few_held), periodic)
        self.corrector.learn(lesson, self._left_by_regression, few_held)
        self._choose_mixes(validation, lesson.engine)

    def predict(self, inputs: Inputs, engine: Engine) -> np.ndarray:
        mixes = [MIXES[name] for name in self.design["mixes"]]
        return self._blend(inputs, self._parts(inputs, engine), mixes)

    def repeat(self, coarse: Tensor, smooth: Tensor, engine: Engine) -> Tensor:
        return smooth + self.filter(coarse, self.setting.geometry.fine.periodic)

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
            yield self._predictors(example.inputs), example.detail - known

    def _regression(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The regression's detail, and the network's input."""
        predictors = self._predictors(inputs)
        detail = self.ridge(predictors).add_(self.sunlight(inputs))
        fields = (self.centre + self.spread * predictors)[:, : detail.shape[1]]
        return detail, torch.cat([predictors, fields], dim=1)

    def _left_by_regression(self, example: Example) -> tuple[Tensor, Tensor]:
        detail, features = self._regression(example.inputs)
        return features, example.detail - self.bias - detail

    def _parts(self, inputs: Inputs, engine: Engine) -> tuple[Tensor, ...]:
        detail, features = self._regression(inputs)
        if not any(MIXES[name].network for name in self.design["mixes"]):
            return self.bias, detail
        return self.bias, detail, self.corrector.predict(features, engine)

    def _blend(self, inputs: Inputs, parts: tuple[Tensor, ...], mixes: list[Mix]) -> np.ndarray:
        setting, channels = self.setting, inputs.smooth.clone()
        shares = torch.tensor([mixes[owner][:3] for owner in setting.owners], dtype=torch.float32)
        for part, share in zip(parts, shares.T, strict=False):
            channels.addcmul_(part, share[:, None, None])
        values = setting.physical(channels, inputs)
        conserving = [
            each and mix.conserving for each, mix in zip(setting.conserved, mixes, strict=True)
        ]
        return conserve(values, inputs.physical, setting.variables, conserving)

    def _choose_mixes(self, validation: Examples, engine: Engine) -> None:
        variables, area = self.setting.variables, self.setting.geometry.fine.area_weights
        errors = np.zeros((len(MIXES), len(variables)))
        for example in validation:
            parts = self._parts(example.inputs, engine)
            for row, mix in zip(errors, MIXES.values(), strict=True):
                fields = self._blend(example.inputs, parts, [mix] * len(variables))
                for position, variable in enumerate(variables):
                    error = difference(
                        fields[:, position], example.fine[:, position], variable.is_angle
                    )
                    row[position] += np.nansum(area * np.square(error, dtype=np.float64))
        self.design["mixes"] = [list(MIXES)[best] for best in errors.argmin(axis=0)]


def _fields_and_clock(setting: Setting, inputs: Inputs) -> Tensor:
    geometry = setting.geometry
    clock = setting.clock.channels(inputs.samples, inputs.indices, geometry.coarse)
    return torch.cat([inputs.coarse, geometry.to_blocks(torch.from_numpy(clock))], dim=1)


def _details(examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
    return ((example.inputs.coarse, example.detail) for example in examples)
