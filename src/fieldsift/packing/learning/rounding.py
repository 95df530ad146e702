"""Round weights as coarsely as pays: a stored bit has to save a bit of coded data."""

import numpy as np

from fieldsift.packing.codec.exact import WEIGHT_BITS

UNIT = 1 << WEIGHT_BITS
# A step of s costs curvature * s**2 / 24 nats of misfit and saves log(s): best at this product.
_STEP_SQUARED_TIMES_CURVATURE = 12.0
_DEAD_ZONE = 0.65  # steps; a zero is cheaper to store than its neighbours


def to_whole(weights: np.ndarray) -> np.ndarray:
    """As finely as the coder allows."""
    return np.clip(np.rint(weights * UNIT), -32767, 32767).astype(np.int16)


def round_weights(weights: np.ndarray, curvature: np.ndarray, one_step: bool = False) -> np.ndarray:
    """Round (inputs, outputs) `weights` to int16, each row to multiples of a power of two.

    An error `e` in a column costs `e @ curvature @ e / 2` nats. Rows are rounded in turn, and the
    later ones make up for each error as far as their inputs are correlated with its input.
    """
    size = len(weights)
    damped = curvature + np.diag(1e-6 * np.diag(curvature) + 4.0)
    order = np.argsort(np.diag(damped))[::-1] if not one_step else np.arange(size)[::-1]
    factor = np.linalg.cholesky(np.linalg.inv(damped[np.ix_(order, order)])).T
    ideal = np.sqrt(_STEP_SQUARED_TIMES_CURVATURE) * np.diag(factor) * UNIT
    negligible = _DEAD_ZONE * ideal
    if one_step:
        ideal = np.full(size, np.quantile(ideal, 0.3))
    steps = 2.0 ** np.clip(np.rint(np.log2(ideal)), 0, WEIGHT_BITS)
    remaining = weights[order].astype(np.float64) * UNIT
    rounded = np.zeros(weights.shape, np.int16)
    for row, step in enumerate(steps):
        most = 32767 // step
        nearest = np.minimum(np.maximum(np.rint(remaining[row] / step), -most), most) * step
        nearest *= abs(remaining[row]) >= negligible[row]
        rounded[order[row]] = nearest
        error = (remaining[row] - nearest) / factor[row, row]
        remaining[row + 1 :] -= factor[row, row + 1 :, None] * error
    return rounded
