"""Each variable's estimate is the mix of network and baselines that validates best.

On a short record the network and the regression err in different ways, so that a mix beats both.
Since each alone is a candidate, no variable validates worse than a baseline.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from fieldsift.archive import Variable
from fieldsift.metrics import difference

Estimator = Literal["network", "regression", "climatology"]
ESTIMATORS: tuple[Estimator, ...] = ("network", "regression", "climatology")
Shares = Mapping[Estimator, float]

_PARTS = 10


def only(estimator: Estimator) -> Shares:
    return {each: float(each == estimator) for each in ESTIMATORS}


def candidates(variable: Variable) -> list[Shares]:
    """Each estimator alone, then every mix in tenths. Directions cannot be averaged."""
    alone = [only(estimator) for estimator in ESTIMATORS]
    counts = [(a, b, _PARTS - a - b) for a in range(_PARTS) for b in range(_PARTS + 1 - a)]
    mixes = [
        {estimator: part / _PARTS for estimator, part in zip(ESTIMATORS, parts, strict=True)}
        for parts in counts
        if max(parts) < _PARTS
    ]
    return alone if variable.is_angle else [*alone, *mixes]


def mix(
    estimates: Mapping[Estimator, np.ndarray], shares: Shares, variable: Variable
) -> np.ndarray:
    """Within the quantity's inherent limits, which are never the range seen in training."""
    total = sum(share * estimates[estimator] for estimator, share in shares.items() if share)
    return np.clip(total, *variable.limits)


def candidate_errors(
    estimates: Mapping[Estimator, np.ndarray],
    truth: np.ndarray,
    variable: Variable,
    weights: np.ndarray,
) -> np.ndarray:
    """The weighted sum of absolute errors for each of `candidates`, then that of the weights."""
    present = np.isfinite(sum(estimates.values(), truth))
    estimates = {estimator: values[present] for estimator, values in estimates.items()}
    truth, weights = (
        truth[present],
        np.broadcast_to(weights.astype(np.float32), truth.shape)[present],
    )
    errors = (
        difference(mix(estimates, shares, variable), truth, variable.is_angle)
        for shares in candidates(variable)
    )
    return np.array([*(np.abs(error) @ weights for error in errors), weights.sum()], np.float64)
