"""Making a fine field agree with the coarse one and with its quantity's limits."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive import Variable
from fieldsift.upscaling.resampling import block_mean


def conserve(
    fine: np.ndarray, coarse: np.ndarray, variables: Sequence[Variable], chosen: Sequence[bool]
) -> np.ndarray:
    """Give the chosen variables of `fine` the block means in `coarse`, in place."""
    for position in np.flatnonzero(chosen).tolist():
        field, means = (torch.from_numpy(each[:, position, None]) for each in (fine, coarse))
        field.copy_(match_means(field, means, variables[position].limits))
    return fine


def match_means(fine: Tensor, coarse: Tensor, limits: tuple[float, float]) -> Tensor:
    """Adjust (n, 1, Y, X) so that each block's mean is its coarse cell, within the limits.

    A block is shifted, clipped, and then shrunk towards a limit to take back what clipping added
    (the additive and multiplicative constraints of Harder et al. 2023). Gaps stay gaps.
    """
    factor = fine.shape[-1] // coarse.shape[-1]

    def by_block(values: Tensor) -> Tensor:
        return values.repeat_interleave(factor, dim=-1).unsqueeze(-2)

    def means(bands: Tensor) -> Tensor:
        return block_mean(bands.flatten(-3, -2), factor)

    low, high = limits
    coarse = coarse.clamp(low, high)
    bands = fine.unflatten(-2, (-1, factor))  # (n, 1, y, factor, X)
    bands = bands + by_block(coarse - means(bands))
    if math.isfinite(low) or math.isfinite(high):
        mean = means(bands.clamp_(low, high))
        anchor = torch.where(mean > coarse, low, high)
        share = ((coarse - anchor) / (mean - anchor)).nan_to_num(nan=1.0)
        offset = (anchor * (1 - share)).nan_to_num(nan=0.0)
        bands = bands.mul_(by_block(share)).add_(by_block(offset)).clamp_(low, high)
    return bands.flatten(-3, -2)
