"""Coordinate networks: perceptrons that turn a position in [-1, 1] into a field's value there."""

import math
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["relu", "gauss", "siren", "wire"]

_WINDOW_SCALE = 6.0
_WAVELET_FREQUENCY = 8.0


class Gauss(nn.Module):
    """Ramasinghe and Lucey (2022)."""

    def forward(self, values: Tensor) -> Tensor:
        return _window(values.square())


class Sine(nn.Module):
    """SIREN, of Sitzmann et al. (2020)."""

    def __init__(self, frequency: float) -> None:
        super().__init__()
        self.frequency = frequency

    def forward(self, values: Tensor) -> Tensor:
        return torch.sin(self.frequency * values)


class GaborWavelet(nn.Module):
    """WIRE, of Saragadam et al. (2023): exp(i w z - |s z|^2), for real or complex z."""

    def forward(self, values: Tensor) -> Tensor:
        # In real arithmetic, which is several times faster than a complex exponential.
        real = values.real.contiguous()
        imaginary = values.imag.contiguous() if values.is_complex() else torch.zeros_like(real)
        damping = _WAVELET_FREQUENCY / _WINDOW_SCALE**2 * imaginary
        size, phase = _window(real**2 + imaginary**2 + damping), _WAVELET_FREQUENCY * real
        return torch.complex(size * phase.cos(), size * phase.sin())


def _window(squares: Tensor) -> Tensor:
    # Further out lie subnormal numbers, on which a CPU is a hundred times slower.
    return torch.exp((-(_WINDOW_SCALE**2) * squares).clamp_min(-20))


class CoordinateNetwork(nn.Module):
    """Maps (..., dimensions) to (..., outputs) through an input layer and two hidden ones.

    `octaves` adds a positional encoding; `frequency` is SIREN's. A `scale` below one shrinks the
    positions, so that the network starts out smoother.
    """

    def __init__(
        self,
        activation: Activation,
        dimensions: int,
        outputs: int,
        *,
        width: int = 256,
        octaves: int = 0,
        frequency: float = 8.0,
        scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.octaves, self.scale = octaves, scale
        self.activation = {
            "relu": nn.ReLU(),
            "gauss": Gauss(),
            "siren": Sine(frequency),
            "wire": GaborWavelet(),
        }[activation]
        dtype = torch.float32
        if activation == "wire":  # A complex weight is two numbers, so the layers are narrower.
            width, dtype = int(width / math.sqrt(2)), torch.complex64
        first = nn.Linear(dimensions * (1 + 2 * octaves), width)
        later = [nn.Linear(*sizes, dtype=dtype) for sizes in pairwise([width] * 3 + [outputs])]
        if activation == "siren":
            nn.init.uniform_(first.weight, -1 / first.in_features, 1 / first.in_features)
            bound = math.sqrt(6 / width) / frequency
            for layer in later:
                nn.init.uniform_(layer.weight, -bound, bound)
        self.layers = nn.ModuleList([first, *later[:-1]])
        self.head = later[-1]

    def forward(self, positions: Tensor) -> Tensor:
        positions = self.scale * positions
        angles = [math.pi * 2**octave * positions for octave in range(self.octaves)]
        features = torch.cat([positions, *map(torch.sin, angles), *map(torch.cos, angles)], dim=-1)
        for layer in self.layers:
            features = self.activation(layer(features))
        return self.head(features).real
