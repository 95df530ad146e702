"""What every model knows of its task, and the passage between physical fields and channels."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from fieldsift.archive import Samples, Statistics, Variable
from fieldsift.fitting.context import Clock
from fieldsift.upscaling.geometry import Geometry
from fieldsift.upscaling.resampling import block_mean, fill_gaps

_FINE_VALUES_AT_ONCE, _COARSE_CELLS_AT_ONCE = 2**21, 2**15


@dataclass(frozen=True)
class Inputs:
    """Some coarse samples, ready for any model. Tensors are standardized and have no gaps."""

    physical: np.ndarray  # (n, variables, y, x), as given
    coarse: Tensor  # (n, channels, blocks down, blocks across)
    smooth: Tensor  # (n, channels, padded Y, padded X): bicubic interpolation
    samples: Samples
    indices: np.ndarray


@dataclass(frozen=True, eq=False)
class Setting:
    """`variables` describe the fine fields, and `sources` the coarse ones, in the same order.

    `valid` (variables, Y, X) marks the fine cells that training saw, and `conserved` the
    variables whose coarse cells are means of fine ones.
    """

    geometry: Geometry
    variables: tuple[Variable, ...]
    sources: tuple[Variable, ...]
    scaling: Statistics
    static: np.ndarray
    valid: np.ndarray
    clock: Clock
    conserved: tuple[bool, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def owners(self) -> tuple[int, ...]:
        """For each channel, its variable's position. An angle has two channels."""
        return self.scaling.owners(self.names)

    @cached_property
    def area(self) -> Tensor:
        """The weights of the padded fine cells, (1, 1, Y, X)."""
        weights = self.geometry.pad(self.geometry.fine.area_weights, 0)
        return torch.from_numpy(weights)[None, None]

    def blocks(self, count: int, growth: int = 1) -> list[slice]:
        """Runs of samples that are small enough to work on, on grids `growth` times as fine."""
        cells = math.prod(self.geometry.blocks) * growth**2
        values = cells * self.geometry.factor**2 * len(self.owners)
        size = max(1, min(_FINE_VALUES_AT_ONCE // values, _COARSE_CELLS_AT_ONCE // cells))
        return [slice(start, start + size) for start in range(0, count, size)]

    def encode(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(self.scaling.encode(values, self.names, "global")).float()

    def decode(self, channels: Tensor) -> np.ndarray:
        """Physical values, within each quantity's limits."""
        values = self.scaling.decode(channels.numpy(), self.names, "global")
        for position, variable in enumerate(self.variables):
            if np.isfinite(variable.limits).any():
                values[:, position].clip(*variable.limits, out=values[:, position])
        return values

    def coarsen(self, fine: np.ndarray) -> np.ndarray:
        """Plain block means of physical fields; for a direction, that of the mean unit vector."""
        fields, factor = torch.from_numpy(fine), self.geometry.factor
        means = block_mean(fields, factor)
        for position in (i for i, variable in enumerate(self.variables) if variable.is_angle):
            angle = fields[:, [position]].deg2rad()
            east, north = block_mean(angle.sin(), factor), block_mean(angle.cos(), factor)
            means[:, [position]] = torch.atan2(east, north).rad2deg() % 360
        return means.numpy()

    def inputs(self, physical: np.ndarray, samples: Samples, indices: np.ndarray) -> Inputs:
        geometry = self.geometry
        filled = fill_gaps(self.encode(physical), geometry.coarse.periodic)
        coarse, smooth = geometry.to_blocks(filled), geometry.bicubic(filled)
        return Inputs(physical, coarse, smooth, samples, indices)

    def physical(self, channels: Tensor, inputs: Inputs) -> np.ndarray:
        """A model's padded output as fine fields, missing where the truth or the input is."""
        rows, columns = self.geometry.fine.shape
        values = self.decode(channels[..., :rows, :columns])
        if not self.valid.all():
            np.copyto(values, np.nan, where=~self.valid)
        if (missing := np.isnan(inputs.physical)).any():
            values[self.geometry.nearest(missing)] = np.nan
        return values

    def to_checkpoint(self) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
        description = {
            "grids": self.geometry.to_dict(),
            "variables": [variable.to_dict() for variable in self.variables],
            "sources": [variable.to_dict() for variable in self.sources],
            "clock": asdict(self.clock),
            "conserved": list(self.conserved),
        }
        maps = {
            "static": (("field", "y", "x"), self.static),
            "valid": (("variable", "y", "x"), self.valid),
        }
        return description, {"scaling": self.scaling.dataset, "maps": xr.Dataset(maps)}

    @classmethod
    def from_checkpoint(
        cls, description: Mapping[str, Any], datasets: Mapping[str, xr.Dataset]
    ) -> "Setting":
        return cls(
            Geometry.from_dict(description["grids"]),
            tuple(map(Variable.from_dict, description["variables"])),
            tuple(map(Variable.from_dict, description["sources"])),
            Statistics(datasets["scaling"]),
            datasets["maps"]["static"].values,
            datasets["maps"]["valid"].values,
            Clock(**description["clock"]),
            tuple(description["conserved"]),
        )
