"""Selectors turn an estimated field into the one number that is explained."""

import torch
from torch import Tensor, nn

from fieldsift.archive import Variable
from fieldsift.metrics import difference


def physical(channels: Tensor, variable: Variable) -> Tensor:
    """(n, channels, y, x) to (n, y, x): a direction from its sine and cosine, else the one channel
    within the quantity's limits."""
    if variable.is_angle:
        return torch.atan2(channels[:, 0], channels[:, 1]).rad2deg() % 360
    return channels[:, 0].clamp(*variable.limits)


class Selector(nn.Module):
    """The weighted sum over cells of the estimate, or of its distance from `truth` if given.

    `offset` is the part of the estimate that does not come through the input. The tensors are
    attributes because captum would pass relevance on to any argument.
    """

    def __init__(
        self, variable: Variable, offset: Tensor, weights: Tensor, truth: Tensor | None
    ) -> None:
        super().__init__()
        self.variable, self.offset, self.weights, self.truth = variable, offset, weights, truth

    def forward(self, channels: Tensor) -> Tensor:
        values = physical(channels + self.offset, self.variable)
        if self.truth is not None:
            values = difference(values, self.truth, self.variable.is_angle).abs()
        return (values * self.weights).sum(dim=(1, 2))[:, None]
