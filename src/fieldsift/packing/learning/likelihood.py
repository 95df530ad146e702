"""The gradient of the cost of coding recorded cells: the kernel's last stage, in floats."""

from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec.exact import LOG_SCALE_RANGE
from fieldsift.packing.codec.kernel import LOG_SCALE, OFFSET, SHARE, SHIFT

_FAR = 25.0


class Targets(NamedTuple):
    """Each in units of the local scale, and relative to the linear prediction."""

    value: np.ndarray
    width: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray


def cost_gradient(
    outputs: np.ndarray, targets: Targets, pinned: bool, on_lattice: bool
) -> np.ndarray:
    """The gradient of each cell's nats with respect to the (OUTPUTS, cells) `outputs`."""
    value, width, floor, ceiling = targets
    half = width / 2
    shift = outputs[SHIFT]
    centre = np.minimum(np.maximum(shift, floor), ceiling)
    if on_lattice:
        centre = floor
    elif pinned:
        centre = np.where(centre - floor < half, floor, centre)
    if pinned:
        value, floor = np.where(value <= floor, floor - 0.99 * half, value), floor - 0.99 * half
    lower = centre + np.rint((value - centre) / width) * width - half
    no_lower, no_upper = lower <= floor, lower + width >= ceiling

    log_scale = np.clip(outputs[LOG_SCALE : LOG_SCALE + 2], *LOG_SCALE_RANGE)
    sharpness = np.exp(-log_scale)
    span = width * sharpness
    a = (lower - shift - outputs[OFFSET : OFFSET + 2]) * sharpness
    b = np.where(no_upper, _FAR, np.clip(a + span, -_FAR, _FAR))
    a = np.where(no_lower, -_FAR, np.clip(a, -_FAR, _FAR))
    span = np.where(no_lower | no_upper, _FAR, np.minimum(span, _FAR))

    # The bin's mass, sigmoid(b) - sigmoid(a), as a product that keeps its precision in the tails.
    exp_a, exp_b, exp_span = np.exp(a), np.exp(b), np.expm1(span)
    over_a, over_b = 1 / (1 + exp_a), 1 / (1 + exp_b)
    under_a = exp_a * over_a
    mass = exp_b * over_b * over_a * (exp_span / (1 + exp_span))
    share = 1 / (1 + np.exp(-np.clip(outputs[SHARE], -12, 12)))
    mass[0] *= share
    mass[1] *= 1 - share
    blame = mass / (mass[0] + mass[1])

    gradient = np.empty_like(outputs)
    pull = blame * np.clip(sharpness * (over_b - under_a), -30, 30)
    gradient[OFFSET : OFFSET + 2] = pull
    gradient[SHIFT] = pull[0] + pull[1]
    stretch = blame * (b * over_b - a * under_a + span / exp_span)
    gradient[LOG_SCALE : LOG_SCALE + 2] = np.maximum(stretch, -10)
    gradient[SHARE] = share - blame[0]
    return gradient


def error_gradient(outputs: np.ndarray, targets: Targets) -> np.ndarray:
    """That of the prediction's Huber loss."""
    expected = np.minimum(np.maximum(outputs[SHIFT], targets.floor), targets.ceiling)
    return np.clip(expected - targets.value, -1, 1)
