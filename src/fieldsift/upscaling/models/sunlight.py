"""The fine structure of sunlight, which a place and a time determine.

Nothing learned cell by cell carries it into a season that training did not see.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from fieldsift.fitting.context import Clock
from fieldsift.upscaling.models.baselines import cell_means
from fieldsift.upscaling.resampling import block_mean
from fieldsift.upscaling.setting import Inputs, Setting

_LEAST_SHARE_EXPLAINED = 0.25


class Sunlight(nn.Module):
    """Adds a multiple of the detail that coarsening takes from the Sun's daily mean and height."""

    mean: Tensor
    gains: Tensor

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.geometry = setting.geometry
        known = setting.clock.dated and self.geometry.nested and self.geometry.fine.geographic
        self.clock = Clock(dated=known, daily=setting.clock.daily)
        maps = (1 + self.clock.daily) * known
        self.register_buffer("mean", torch.zeros(maps, *setting.area.shape[2:]))
        self.register_buffer("gains", torch.zeros(len(setting.owners), maps))

    def forward(self, inputs: Inputs) -> Tensor | float:
        if not self.gains.any():
            return 0.0
        return torch.einsum("ck,nkyx->ncyx", self.gains, self._detail(inputs) - self.mean)

    def fit(self, blocks: Callable[[], Iterable[tuple[Inputs, Tensor]]], area: Tensor) -> None:
        """Regress anomalies of detail on the Sun's, keeping the channels that it much explains."""
        if not self.clock.dated:
            return
        self.mean = cell_means(self._detail(inputs) for inputs, _ in blocks())
        gram = cross = total = torch.zeros(())
        for inputs, targets in blocks():
            sun, targets = (
                (each * area.sqrt()).transpose(0, 1).flatten(1)
                for each in (self._detail(inputs) - self.mean, targets.nan_to_num())
            )
            gram, cross = gram + sun @ sun.T, cross + sun @ targets.T
            total = total + targets.square().sum(dim=1)
        gains = torch.linalg.pinv(gram, rtol=1e-6, hermitian=True) @ cross
        self.gains = (gains * ((gains * cross).sum(dim=0) > _LEAST_SHARE_EXPLAINED * total)).T

    def _detail(self, inputs: Inputs) -> Tensor:
        channels = self.clock.channels(inputs.samples, inputs.indices, self.geometry.fine)
        sun = torch.from_numpy(channels[:, [0, -1] if self.clock.daily else [0]])
        return sun - self.geometry.bicubic(block_mean(sun, self.geometry.factor))
