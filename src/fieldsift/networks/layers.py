"""The padding rule, and plain operations as modules.

Relevance propagation sees only leaf modules, each used once and never in place. That is why
adding, joining, padding and cropping are classes here.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def activation() -> nn.Module:
    return nn.LeakyReLU(0.01)


def normalization(channels: int, enabled: bool) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels)] if enabled else []


class Add(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second


class Concatenate(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([first, second], dim=1)


class WrapLongitude(nn.Module):
    """Continue the circle by `halo` columns on each side."""

    def __init__(self, halo: int) -> None:
        super().__init__()
        self.halo = halo

    def forward(self, fields: Tensor) -> Tensor:
        width = fields.shape[-1]
        columns = torch.arange(-self.halo, width + self.halo, device=fields.device) % width
        return fields.index_select(-1, columns)


class PadToMultiple(nn.Module):
    """Add zeros after the last row and column, so that strided layers can halve the grid."""

    def __init__(self, multiple: int) -> None:
        super().__init__()
        self.multiple = multiple

    def forward(self, fields: Tensor) -> Tensor:
        rows, columns = (-size % self.multiple for size in fields.shape[-2:])
        return functional.pad(fields, (0, columns, 0, rows))


class Crop(nn.Module):
    """Cut out `window`, which the owner sets before each call."""

    window: tuple[slice, slice] = (slice(None), slice(None))

    def forward(self, fields: Tensor) -> Tensor:
        return fields[..., self.window[0], self.window[1]]


class PadEdges(nn.Module):
    """The paper's one-cell padding: periodic on a whole circle, replicated elsewhere."""

    def __init__(self, period: int | None) -> None:
        super().__init__()
        self.period = period

    def forward(self, fields: Tensor) -> Tensor:
        if fields.shape[-1] != self.period:
            return functional.pad(fields, (1, 1, 1, 1), mode="replicate")
        wrapped = functional.pad(fields, (1, 1, 0, 0), mode="circular")
        return functional.pad(wrapped, (0, 0, 1, 1), mode="replicate")


class GridNetwork(nn.Module):
    """Runs a zero-padded convolutional `body` on a whole grid or on any window of it.

    An input that spans the circle (`period` columns) is wrapped once, by the body's reach, which
    is far cheaper than padding before every convolution. Any other input is taken as it is.

    `reach` is how many cells away an input can affect an output, `stride` the body's total
    downsampling, and `scale` the number of output cells per input cell along each axis.
    """

    def __init__(
        self, body: nn.Module, *, reach: int, period: int | None, stride: int = 1, scale: int = 1
    ) -> None:
        super().__init__()
        self.halo = reach + -reach % stride
        self.period, self.stride, self.scale = period, stride, scale
        self.periodic = period is not None
        self.wrap = WrapLongitude(self.halo)
        self.fill = PadToMultiple(stride)
        self.body = body
        self.crop = Crop()

    def forward(self, fields: Tensor) -> Tensor:
        rows, columns = fields.shape[-2:]
        west = 0
        if columns == self.period:
            fields, west = self.wrap(fields), self.halo
        if self.stride > 1:
            fields = self.fill(fields)
        output = self.body(fields)
        self.crop.window = (
            slice(rows * self.scale),
            slice(west * self.scale, (west + columns) * self.scale),
        )
        return self.crop(output)
