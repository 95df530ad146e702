"""The model's mix of network and regression, written as leaf modules for propagation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fieldsift.networks.layers import Add
from fieldsift.transfer.regression import kept_terms


class Rescale(nn.Module):
    """Some of the network's `channels`, times their `gain`."""

    def __init__(self, channels: Sequence[int], gain: Tensor) -> None:
        super().__init__()
        self.channels, self.gain = list(channels), gain

    def forward(self, output: Tensor) -> Tensor:
        return output[:, self.channels] * self.gain


class LocalLinear(nn.Module):
    """The regression's terms in the leading channels, which `scale` brings to its units.

    `scale` is (..., channels, y, x), and `coefficients` is (..., outputs, terms, y, x).
    """

    def __init__(self, scale: Tensor, coefficients: Tensor, periodic: bool = False) -> None:
        super().__init__()
        self.scale, self.coefficients, self.periodic = scale, coefficients, periodic

    def forward(self, inputs: Tensor) -> Tensor:
        kept = inputs[:, : self.scale.shape[-3]] * self.scale
        terms = torch.cat(kept_terms(kept, self.periodic), dim=1)
        return (self.coefficients * terms[:, None]).sum(dim=2)


class Mix(nn.Module):
    """The sum of two functions of the same inputs."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second, self.add = first, second, Add()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.add(self.first(inputs), self.second(inputs))
