"""Fit the linear part of a predictor, one filter for each kind of pass."""

import numpy as np

from fieldsift.packing.codec import kernel
from fieldsift.packing.codec.context import LIMIT, LINEAR_CUE, ONE, PARENT_TAPS, PARENTS, TAPS
from fieldsift.packing.codec.predictor import Predictor
from fieldsift.packing.learning.cells import BLOCK, Cells
from fieldsift.packing.learning.network import forward
from fieldsift.packing.learning.rounding import UNIT, round_weights, to_whole

_MOST_CELLS = {False: 10_000, True: 32_000}  # for each filter, by whether it is to be stored
_RIDGE = 30.0
# As if the taps carried noise of this share of a bin: filters that lean on fine differences
# between the coder's own estimates do not survive their effect on those estimates.
_JITTER = 0.03


def fit_filters(predictor: Predictor, cells: Cells, for_storage: bool) -> np.ndarray:
    """One step of robust least squares on what the network leaves unexplained."""
    filters = np.zeros_like(predictor.filters)
    layers = [layer.astype(np.float32) / UNIT for layer in predictor.layers]
    taps = TAPS - PARENT_TAPS * (PARENTS - len(predictor.parents))
    for number in range(len(filters)):
        members = np.flatnonzero(cells.facts[:, kernel.FILTER] == number)
        chosen = members[: _MOST_CELLS[for_storage]]
        gram, moments = np.zeros((taps, taps)), np.zeros(taps)
        ridge = _RIDGE
        for start in range(0, chosen.size, BLOCK):
            rows = chosen[start : start + BLOCK]
            inputs = cells.inputs.take(rows, axis=0) * np.float32(1 / ONE)
            # A cell may have been recorded under an older filter.
            linear = inputs[:, :TAPS] @ (predictor.filters[number] / np.float32(UNIT))
            inputs[:, LINEAR_CUE] = np.clip(linear, -LIMIT / ONE, LIMIT / ONE)
            factor, target, width = _weigh(layers, inputs, cells.facts.take(rows, axis=0))
            design = inputs[:, :taps] * factor[:, None]
            gram += design.T @ design
            moments += target @ design
            ridge += _JITTER**2 * float(width @ width)
        used = np.flatnonzero(np.diag(gram))
        if used.size:
            gram = gram[np.ix_(used, used)] + np.diag(1e-6 * np.diag(gram)[used] + ridge)
            solution = np.linalg.solve(gram, moments[used, None])
            curvature = gram * (cells.total / len(cells)) * (members.size / chosen.size)
            if for_storage:
                filters[number, used] = round_weights(solution, curvature, one_step=True)[:, 0]
            else:
                filters[number, used] = to_whole(solution[:, 0])
    return filters


def _weigh(
    layers: list[np.ndarray], inputs: np.ndarray, facts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One over the size of error to be expected in each cell; its target and width times that."""
    outputs = forward(layers, inputs)[1]
    target = facts[:, kernel.TARGET] / facts[:, kernel.SCALE] - outputs[kernel.SHIFT]
    width = facts[:, kernel.WIDTH] / facts[:, kernel.SCALE]
    error = target - inputs[:, LINEAR_CUE]
    weight = 1 / (0.64 * (_variance(outputs) + width**2 / 12) + 0.16 * error**2)
    # A prediction below the floor is raised to it, so a dry cell hardly minds one.
    weight[(facts[:, kernel.TARGET] <= facts[:, kernel.FLOOR]) & (error > 0)] *= 0.1
    root = np.sqrt(weight).astype(np.float32)
    return root, (target * root).astype(np.float32), width * root


def _variance(outputs: np.ndarray) -> np.ndarray:
    share = 1 / (1 + np.exp(-np.clip(outputs[kernel.SHARE], -12, 12)))
    log_scale = share * outputs[kernel.LOG_SCALE] + (1 - share) * outputs[kernel.LOG_SCALE + 1]
    return np.pi**2 / 3 * np.exp(2 * np.clip(log_scale, -8, 6))
