"""The fine structure of sunlight, which a place and a time determine.

Nothing learned cell by cell carries it into a season that training did not see.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from fieldsift.fitting.context import Clock
from fieldsift.upscaling.models.baselines import CellMeans
from fieldsift.upscaling.resampling import block_mean
from fieldsift.upscaling.setting import Inputs, Setting

_LEAST_SHARE_EXPLAINED = 0.25


class Sunlight(nn.Module):
    """Adds a multiple of the detail that coarsening takes from the Sun's daily mean and height."""

    mean: Tensor
    gains: Tensor

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.geometry, self.area = setting.geometry, setting.area
        known = setting.clock.dated and self.geometry.nested and self.geometry.fine.geographic
        self.clock = Clock(dated=known, daily=setting.clock.daily)
        maps = (1 + self.clock.daily) * known
        self.register_buffer("mean", torch.zeros(maps, *setting.area.shape[2:]))
        self.register_buffer("gains", torch.zeros(len(setting.owners), maps))

    def forward(self, inputs: Inputs) -> Tensor | float:
        if not self.gains.any():
            return 0.0
        return torch.einsum("ck,nkyx->ncyx", self.gains, self._detail(inputs) - self.mean)

    def fit(self, blocks: Iterable[tuple[Inputs, Tensor]]) -> None:
        """Regress anomalies of detail on the Sun's, keeping the channels that it much explains."""
        if not self.clock.dated:
            return
        suns, anomalies, count = CellMeans(), CellMeans(), 0
        gram = cross = total = torch.zeros((), dtype=torch.float64)
        for inputs, targets in blocks:
            sun, targets = self._detail(inputs), targets.nan_to_num()
            suns.add(sun)
            anomalies.add(targets)
            count += len(sun)
            gram, cross = gram + self._products(sun, sun), cross + self._products(sun, targets)
            total = total + (targets.square_() * self.area).sum(dim=(0, 2, 3))
        # Sums about each cell's mean, which is known only now.
        self.mean = suns.mean.float()
        gram -= count * self._products(self.mean[None], self.mean[None])
        cross -= count * self._products(self.mean[None], anomalies.mean.float()[None])
        gains = torch.linalg.pinv(gram, rtol=1e-6, hermitian=True) @ cross
        telling = (gains * cross).sum(dim=0) > _LEAST_SHARE_EXPLAINED * total
        self.gains = (gains * telling).T.float()

    def _products(self, first: Tensor, second: Tensor) -> Tensor:
        """Between each two channels of (n, c, y, x), summed over the samples and the area."""
        return ((first * self.area).flatten(2) @ second.flatten(2).mT).double().sum(dim=0)

    def _detail(self, inputs: Inputs) -> Tensor:
        channels = self.clock.channels(inputs.samples, inputs.indices, self.geometry.fine)
        sun = torch.from_numpy(channels[:, [0, -1] if self.clock.daily else [0]])
        return sun - self.geometry.bicubic(block_mean(sun, self.geometry.factor))
