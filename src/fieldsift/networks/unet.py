"""The UNet of Farokhmanesh et al. (2023), Fig. 4."""

from torch import Tensor, nn

from fieldsift.networks.layers import Concatenate, GridNetwork, activation, normalization


class UNetBody(nn.Module):
    """Each level halves the grid and doubles the channels; skips are concatenated."""

    def __init__(
        self, inputs: int, outputs: int, width: int, levels: int, batch_norm: bool, dropout: float
    ) -> None:
        super().__init__()

        def unit(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
            return nn.Sequential(
                layer,
                *normalization(layer.out_channels, batch_norm),
                *([nn.Dropout2d(dropout)] if dropout else []),
                activation(),
            )

        widths = [width * 2**level for level in range(levels)]
        self.stem = unit(nn.Conv2d(inputs, width, 3, padding=1))
        self.contracting = nn.ModuleList(
            nn.Sequential(
                unit(nn.Conv2d(fine, 2 * fine, 3, stride=2, padding=1)),
                unit(nn.Conv2d(2 * fine, 2 * fine, 3, padding=1)),
            )
            for fine in widths
        )
        self.expanding = nn.ModuleList(
            nn.Sequential(
                # Only the deepest block has no skip joined to its input.
                unit(nn.Conv2d((2 if fine == widths[-1] else 4) * fine, 2 * fine, 3, padding=1)),
                unit(nn.ConvTranspose2d(2 * fine, fine, 2, stride=2)),
            )
            for fine in reversed(widths)
        )
        self.joins = nn.ModuleList(Concatenate() for _ in widths)
        self.head = nn.Conv2d(2 * width, outputs, 3, padding=1)

    def forward(self, fields: Tensor) -> Tensor:
        features, skips = self.stem(fields), []
        for block in self.contracting:
            skips.append(features)
            features = block(features)
        for block, join in zip(self.expanding, self.joins, strict=True):
            features = join(block(features), skips.pop())
        return self.head(features)


class UNet(GridNetwork):
    """Works on any grid: sizes that do not halve evenly are padded, then cropped."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        period: int | None,
        *,
        width: int = 64,
        levels: int = 3,
        batch_norm: bool = True,
        dropout: float = 0.1,
    ) -> None:
        stride = 2**levels
        body = UNetBody(inputs, outputs, width, levels, batch_norm, dropout)
        # Per unit of stride: 3 cells going down, 2 coming up, 1 for a cell's place in its block.
        super().__init__(body, reach=6 * (stride - 1) + 2, period=period, stride=stride)
