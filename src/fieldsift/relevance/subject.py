"""One rebuilt variable as a differentiable function that gives what `reconstruct` gives.

Before its limits, the estimate is gain * network(inputs) + linear(inputs) + offset. The regression
has inputs of its own, but is restated in the network's, so that both parts of a mix measure
relevance from the same base.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive import Archive, Variable
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.blocks import blocks
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import CPU, Engine
from fieldsift.networks.layers import GridNetwork
from fieldsift.relevance.layers import LocalLinear
from fieldsift.relevance.options import Question
from fieldsift.transfer.mixing import Estimator, Shares, only
from fieldsift.transfer.model import TransferModel, baseline_encoding
from fieldsift.transfer.regression import Regression


@dataclass(frozen=True)
class Scene:
    """One sample on the whole grid."""

    label: str
    inputs: Tensor
    offset: Tensor
    truth: Tensor | None


@dataclass(frozen=True)
class Subject:
    """The variable `name`, as the model rebuilds it or else `by` one estimator alone.

    Double precision is the default because a deviation can be far smaller than the relevances
    that add up to it, and because a float32 unit that rounds to zero would block its path.
    """

    model: TransferModel
    name: str
    by: Estimator | None = None
    engine: Engine = CPU
    dtype: torch.dtype = torch.float64

    def __post_init__(self) -> None:
        if self.name not in self.model.drop:
            raise FieldsiftError(
                f"The model does not rebuild {self.name}. It rebuilds "
                f"{', '.join(self.model.drop)} from {', '.join(self.model.keep)}."
            )

    @classmethod
    def asked(cls, model: TransferModel, question: Question, engine: Engine) -> "Subject":
        return cls(model, question.variable or _most_telling(model), question.estimator, engine)

    @property
    def variable(self) -> Variable:
        return self.model.variables[self.name]

    @property
    def shares(self) -> Shares:
        return only(self.by) if self.by else self.model.shares[self.name]

    @property
    def sources(self) -> tuple[str, ...]:
        """The variables that get a map."""
        return (*self.model.keep, *self.model.static_names)

    @cached_property
    def owners(self) -> Tensor:
        """Where each leading input channel lies in `sources`. The rest are free context."""
        names = filter(None, self.model.input_names)
        return torch.tensor([self.sources.index(name) for name in names])

    @cached_property
    def valid(self) -> np.ndarray:
        """(y, x): where `reconstruct` gives a value."""
        return self.model.encoding.statistics.valid([self.name])[0]

    @cached_property
    def network(self) -> GridNetwork:
        """A copy: captum attaches its hooks to the layers."""
        network = copy.deepcopy(self.model.rebuilder.network)
        return self.engine.place(network.to(self.dtype).eval().requires_grad_(False))

    @cached_property
    def channels(self) -> list[int]:
        """This variable's among the network's outputs."""
        return [i for i, name in enumerate(self.model.output_names) if name == self.name]

    @cached_property
    def gain(self) -> Tensor:
        """(channels, y, x)"""
        return self.shares["network"] * self._network_units([self.name])

    @cached_property
    def linear(self) -> LocalLinear:
        return self.linear_in(range(len(self.model.rebuilder.kept)))

    def linear_in(self, kept: Sequence[int]) -> LocalLinear:
        """The regression's part on the whole grid, as a function of these kept channels alone."""
        model, grid = self.model, self.model.grid
        scale = self._network_units(model.keep) / _moments(self._baseline, model.keep)[1]
        coefficients = self._regression.kept_coefficients(kept, len(scale), grid.shape)
        return LocalLinear(scale[list(kept)].float(), coefficients, grid.periodic)

    def scenes(self, archive: Archive, indices: np.ndarray, with_truth: bool) -> Iterator[Scene]:
        for block in blocks(archive, indices):
            kept = archive.read(block, self.model.keep)
            inputs = self.model.inputs(kept, archive.samples, block)
            offsets = self._offsets(archive, block, kept, inputs)
            truths = torch.from_numpy(archive.read(block, [self.name])) if with_truth else None
            for i, index in enumerate(block):
                truth = None if truths is None else truths[i, 0]
                yield Scene(archive.samples.label(index), inputs[i], offsets[i], truth)

    def estimate(self, archive: Archive, indices: np.ndarray) -> np.ndarray:
        """(n, y, x) by the model's own route, as `reconstruct` takes it."""
        model = self.model
        kept = archive.read(indices, model.keep)
        estimates = model.estimate(kept, archive.samples, indices, self.engine, by=self.by)
        return estimates[:, model.drop.index(self.name)]

    def _offsets(
        self, archive: Archive, indices: np.ndarray, kept: np.ndarray, inputs: Tensor
    ) -> Tensor:
        """(n, channels, y, x): the bases, and what `linear` leaves of the regression."""

        def base(encoding: Encoding) -> Tensor:
            mean, deviation = _moments(encoding, [self.name])
            own = encoding.base(archive.samples, indices)[:, encoding.channels_of([self.name])]
            return mean + deviation * torch.from_numpy(own)

        share = self.shares["network"]
        offsets = share * base(self.model.encoding) + (1 - share) * base(self._baseline)
        if self.shares["regression"]:
            offsets += self._regression(self.model.predictors(kept, archive.samples, indices))
            offsets -= self.linear(inputs)
        return offsets

    @cached_property
    def _baseline(self) -> Encoding:
        return baseline_encoding(self.model.encoding)

    @cached_property
    def _regression(self) -> Regression:
        """This variable's share of the regression, in physical units."""
        weight = self.shares["regression"] * _moments(self._baseline, [self.name])[1][:, None]
        return Regression(self.model.regression.coefficients[self.channels] * weight.float())

    def _network_units(self, names: Sequence[str]) -> Tensor:
        """(channels, y, x): the physical size of one unit of the network's input or output."""
        encoding = self.model.encoding
        spread = self.model.rebuilder.spread[encoding.channels_of(names), None, None]
        return (_moments(encoding, names)[1] * spread).expand(-1, *self.model.grid.shape)


def _moments(encoding: Encoding, names: Sequence[str]) -> list[Tensor]:
    moments = encoding.statistics.moments(names, encoding.scaling)
    return [torch.tensor(each, dtype=torch.float64).nan_to_num() for each in moments]


def _most_telling(model: TransferModel) -> str:
    """The variable whose network part gains most on climatology, and so has most to explain."""

    def gain(name: str) -> float:
        errors = model.record["validation_mae"][name]
        # In deviations, or a field such as insolation, with next to no weather, would win.
        deviation = model.encoding.statistics.deviation(name) or 1
        return (errors["climatology"] - errors["network"]) / deviation

    return max(model.drop, key=lambda name: (model.shares[name]["network"] > 0, gain(name)))
