"""The ResNet of Farokhmanesh et al. (2023), Fig. 3."""

from collections.abc import Callable

from torch import Tensor, nn

from fieldsift.networks.layers import Add, GridNetwork, PadEdges, activation, normalization

Convolution = Callable[[int, int], nn.Module]


def zero_padded(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class ResidualBlock(nn.Module):
    def __init__(
        self, width: int, batch_norm: bool = False, convolution: Convolution = zero_padded
    ) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolution(width, width),
            *normalization(width, batch_norm),
            activation(),
            convolution(width, width),
            *normalization(width, batch_norm),
        )
        self.add = Add()
        self.activation = activation()

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.add(features, self.branch(features)))


class ResNet(GridNetwork):
    """A stem, residual blocks and a linear head. With three blocks it sees 17x17 cells."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        period: int | None,
        *,
        width: int = 64,
        blocks: int = 3,
        batch_norm: bool = True,
        pad_each_layer: bool = False,
    ) -> None:
        def edge_padded(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(PadEdges(period), nn.Conv2d(inputs, outputs, 3))

        convolution = edge_padded if pad_each_layer else zero_padded
        body = nn.Sequential(
            convolution(inputs, width),
            *normalization(width, batch_norm),
            activation(),
            *(ResidualBlock(width, batch_norm, convolution) for _ in range(blocks)),
            convolution(width, outputs),
        )
        super().__init__(body, reach=2 * blocks + 2, period=period)
        if pad_each_layer:
            self.period = None  # The layers wrap for themselves.
