"""A super-resolution network that does all of its work on the coarse grid."""

import torch
from torch import Tensor, nn

from fieldsift.networks.layers import GridNetwork, activation
from fieldsift.networks.resnet import ResidualBlock


class SubpixelNetwork(GridNetwork):
    """Residual blocks, then a pixel shuffle (Shi et al. 2016). Untrained, it returns zeros."""

    def __init__(
        self, inputs: int, outputs: int, period: int | None, *, factor: int, width: int, blocks: int
    ) -> None:
        head = nn.Conv2d(width, outputs * factor**2, 1)
        for parameter in head.parameters():
            nn.init.zeros_(parameter)
        body = nn.Sequential(
            nn.Conv2d(inputs, width, 3, padding=1),
            activation(),
            *(ResidualBlock(width) for _ in range(blocks)),
            head,
            nn.PixelShuffle(factor),
        )
        super().__init__(body, reach=2 * blocks + 1, period=period, scale=factor)


class PlaceCode(nn.Module):
    """What sets each coarse cell apart: a learned vector plus a projection of its fixed fields."""

    def __init__(self, cells: int, fixed: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.zeros(cells, size))
        self.projection = nn.Conv2d(fixed, size, 1)

    def forward(self, cell_numbers: Tensor, fixed: Tensor) -> Tensor:
        """(n, 1, y, x) and (n, fixed, y, x) to (n, size, y, x)."""
        learned = nn.functional.embedding(cell_numbers[:, 0], self.embedding)
        return learned.permute(0, 3, 1, 2) + self.projection(fixed)
