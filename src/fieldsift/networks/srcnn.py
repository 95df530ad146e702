"""The convolutional super-resolution networks of Dong et al. (2014) and Ledig et al. (2017).

Each takes one field, already interpolated to the fine grid, and returns it sharpened.
"""

from itertools import pairwise

from torch import Tensor, nn

from fieldsift.networks.layers import GridNetwork
from fieldsift.networks.resnet import ResidualBlock

_PATCH_FEATURES, _MAPPED_FEATURES = 64, 32
_SRCNN_REACH = 6


def _extraction_and_mapping() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, _PATCH_FEATURES, 9, padding=4),
        nn.ReLU(),
        nn.Conv2d(_PATCH_FEATURES, _MAPPED_FEATURES, 1),
        nn.ReLU(),
    )


def _reconstruction() -> nn.Conv2d:
    return nn.Conv2d(_MAPPED_FEATURES, 1, 5, padding=2)


class SRCNN(GridNetwork):
    """Patch extraction (9x9), non-linear mapping (1x1) and reconstruction (5x5)."""

    def __init__(self, period: int | None) -> None:
        body = nn.Sequential(_extraction_and_mapping(), _reconstruction())
        super().__init__(body, reach=_SRCNN_REACH, period=period)


class _Skipping(nn.Module):
    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.features = _extraction_and_mapping()
        self.blocks = nn.Sequential(*(ResidualBlock(_MAPPED_FEATURES) for _ in range(blocks)))
        self.reconstruction = _reconstruction()

    def forward(self, field: Tensor) -> Tensor:
        features = self.features(field)
        return field + self.reconstruction(features + self.blocks(features))


class ResidualSRCNN(GridNetwork):
    """SRCNN with residual blocks, a skip around them, and a skip from input to output."""

    def __init__(self, period: int | None, blocks: int = 2) -> None:
        super().__init__(_Skipping(blocks), reach=_SRCNN_REACH + 2 * blocks, period=period)


class Discriminator(nn.Module):
    """SRGAN's judge: one logit per field, high for a real one."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 64)) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((1, *widths)):
            layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 1))

    def forward(self, field: Tensor) -> Tensor:
        return self.layers(field).mean(dim=(1, 2, 3))
