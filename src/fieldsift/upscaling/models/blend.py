"""Models that add parts to bicubic interpolation, in shares that validation chooses."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fieldsift.fitting.engine import Engine
from fieldsift.metrics import difference
from fieldsift.upscaling.constraints import conserve
from fieldsift.upscaling.filter import Filter
from fieldsift.upscaling.models.baselines import BiasCorrected
from fieldsift.upscaling.pairs import Examples
from fieldsift.upscaling.setting import Inputs, Setting


class Mix(NamedTuple):
    """A share of each leading part, and whether block means are enforced where they apply."""

    shares: tuple[float, ...]
    conserving: bool = True


BASELINES = {
    "bicubic + bias": Mix((1,)),
    "bicubic + bias, unconstrained": Mix((1,), conserving=False),
    "bicubic": Mix(()),
    "bicubic, unconstrained": Mix((), conserving=False),
}
"""Among every model's mixes, whose first part is the bias: so none validates worse than these."""


class Blend(BiasCorrected):
    """Each variable gets one of `mixes`, whose name stands in `design["mixes"]`."""

    mixes: ClassVar[dict[str, Mix]]

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__(setting, design)
        geometry = setting.geometry
        self.filter = Filter(len(setting.owners), geometry.factor, geometry.fine.periodic)

    @property
    def choices(self) -> list[tuple[str, bool]]:
        return list(zip(self.design["mixes"], self._conserving(self._chosen), strict=True))

    def predict(self, inputs: Inputs, engine: Engine) -> np.ndarray:
        return self._blend(inputs, self.parts(inputs, engine), self._chosen)

    def repeat(self, coarse: Tensor, smooth: Tensor, engine: Engine) -> Tensor:
        return smooth + self.filter(coarse)

    def parts(self, inputs: Inputs, engine: Engine) -> Iterator[Tensor]:
        """Standardized detail, one part at a time, so that those not in use are never computed."""
        raise NotImplementedError

    def fit_filter(self, first: Examples, second: Examples) -> None:
        self.filter.fit(partial(_details, first), partial(_details, second))

    def choose_mixes(self, validation: Examples, engine: Engine) -> None:
        """For each variable, the mix with the least squared error."""
        variables, area = self.setting.variables, self.setting.geometry.fine.area_weights
        errors = np.zeros((len(self.mixes), len(variables)))
        for example in validation:
            parts = list(self.parts(example.inputs, engine))
            for row, mix in zip(errors, self.mixes.values(), strict=True):
                fields = self._blend(example.inputs, iter(parts), [mix] * len(variables))
                for position, variable in enumerate(variables):
                    error = difference(
                        fields[:, position], example.fine[:, position], variable.is_angle
                    )
                    row[position] += np.nansum(area * np.square(error, dtype=np.float64))
        self.design["mixes"] = [list(self.mixes)[best] for best in errors.argmin(axis=0)]

    @property
    def _chosen(self) -> list[Mix]:
        return [self.mixes[name] for name in self.design["mixes"]]

    def _conserving(self, mixes: list[Mix]) -> list[bool]:
        pairs = zip(self.setting.conserved, mixes, strict=True)
        return [conserved and mix.conserving for conserved, mix in pairs]

    def _blend(self, inputs: Inputs, parts: Iterator[Tensor], mixes: list[Mix]) -> np.ndarray:
        setting, channels = self.setting, inputs.smooth.clone()
        for shares in zip_longest(*(mixes[owner].shares for owner in setting.owners), fillvalue=0):
            channels.addcmul_(next(parts), torch.tensor(shares).float()[:, None, None])
        values = setting.physical(channels, inputs)
        return conserve(values, inputs.physical, setting.variables, self._conserving(mixes))


def _details(examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
    return ((example.inputs.coarse, example.detail) for example in examples)
