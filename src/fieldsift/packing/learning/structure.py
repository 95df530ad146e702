"""What the data says of its own shape: wrap-around, cycles, and which series explain which."""

from collections.abc import Sequence

import numpy as np

from fieldsift.packing.codec.context import PARENTS
from fieldsift.packing.codec.series import Series

_PERIODS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 24)
_MEMORIES = (1, 3, 10)
_CYCLE_CELLS = 256
_PARENT_CELLS = 30_000
_WORTHWHILE_NATS = 0.002  # per cell


def wraps_around(series: Series) -> bool:
    """Whether the first and last columns are about as alike as neighbouring ones."""
    if series.values.shape[2] < 8:
        return False
    columns = series.values[:, :, [-2, -1, 0, 1]].astype(np.float64)
    before, across, after = np.abs(np.diff(columns)).mean(axis=(0, 1))
    return bool(across < 0.75 * (before + after))


def repeats_along_rows(series: Series) -> bool:
    """Whether nearly every cell equals the one before it, as in a zonal mean."""
    both = ~(series.skipped[:, :, 1:] | series.skipped[:, :, :-1])
    same = both & (series.values[:, :, 1:] == series.values[:, :, :-1])
    return bool(np.count_nonzero(same) > 0.95 * np.count_nonzero(both))


def find_cycle(series: Series) -> tuple[int, int]:
    """The period and memory whose running mean best adds to the last two steps and the mean."""
    planes = series.values.reshape(len(series.values), -1)
    if len(planes) < 4 or planes.shape[1] < 2:
        return 1, _MEMORIES[1]
    cells = np.random.default_rng(0).integers(1, planes.shape[1], _CYCLE_CELLS)
    slopes = (planes[:, cells] - planes[:, cells - 1]).astype(np.float64)
    mean = _running_mean(slopes, 1, 48, np.zeros_like(slopes))
    known = [slopes[1:-1], slopes[:-2], mean[2:]]

    def misfit(cycle: tuple[int, int]) -> float:
        seasonal = _running_mean(slopes, *cycle, mean)
        design = np.stack([*known, seasonal[2:], seasonal[1:-1]], axis=-1).reshape(-1, 5)
        target = slopes[2:].ravel()
        fitted = design @ np.linalg.lstsq(design.T @ design, design.T @ target)[0]
        return float(np.log(np.abs(target - fitted) + 16).mean())

    periods = [period for period in _PERIODS if 2 * period <= len(planes)]
    return min(((period, memory) for period in periods for memory in _MEMORIES), key=misfit)


def _running_mean(values: np.ndarray, period: int, memory: int, start: np.ndarray) -> np.ndarray:
    """At each step, the mean of earlier steps in the same phase."""
    means = start.copy()
    for step in range(period, len(values)):
        last = step - period
        means[step] = means[last] + (values[last] - means[last]) / min(step // period, memory)
    return means


def choose_parents(bundle: Sequence[Series]) -> dict[int, tuple[int, ...]]:
    """The series in the order of coding, each with the earlier ones that explain it best."""
    gains = _pairwise_gains(bundle)
    order: list[int] = []
    waiting = list(range(len(bundle)))
    while waiting:
        # Code last whichever gains most from the others, net of what it would give them.
        among = gains[np.ix_(waiting, waiting)]
        order.insert(0, waiting.pop(int(np.argmax(among.sum(axis=1) - among.sum(axis=0)))))
    return {
        child: tuple(
            parent
            for parent in sorted(order[:position], key=lambda p: -gains[child, p])[:PARENTS]
            if gains[child, parent] > _WORTHWHILE_NATS
        )
        for position, child in enumerate(order)
    }


def _pairwise_gains(bundle: Sequence[Series]) -> np.ndarray:
    """[child, parent]: nats per cell that the parent saves, in the value and in its spread."""
    gains = np.zeros((len(bundle), len(bundle)))
    shape = bundle[0].values.shape
    if len(bundle) == 1 or min(shape[1:]) < 3:
        return gains
    random = np.random.default_rng(0)
    count = min(_PARENT_CELLS, bundle[0].values.size)
    step = random.integers(min(1, shape[0] - 1), shape[0], count)
    row, column = (random.integers(1, length - 1, count) for length in shape[1:])
    around = [(row + down, column + right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    patches, sizes, weights, residuals, designs = [], [], [], [], []
    for series in bundle:
        cells = np.stack([series.values[t, y, x] for t in (step, step - 1) for y, x in around], 1)
        # The coder sees values only to within the bound.
        patch = (cells + random.uniform(-24, 24, cells.shape)).reshape(count, 2, 9)
        patch[:, 1] *= shape[0] > 1
        patch = (patch - patch[:, :, [1, 3]].mean(axis=2, keepdims=True)).reshape(count, 18)
        own = patch[:, [0, 1, 2, *range(9, 18)]]
        weight = 1 / (np.abs(own[:, :3]).mean(axis=1) + 32)
        residual = _unexplained(own * weight[:, None], patch[:, 4] * weight)
        patches.append(patch)
        weights.append(weight)
        designs.append(own)
        residuals.append(residual)
        sizes.append(np.log(np.abs(residual / weight) + 16))
    for child, (own, weight, residual) in enumerate(zip(designs, weights, residuals, strict=True)):
        spread = _unexplained(np.stack([np.log(weight), np.ones(count)], 1), sizes[child])
        for parent in set(range(len(bundle))) - {child}:
            left = _unexplained(np.hstack([own, patches[parent]]) * weight[:, None], residual)
            cues = np.stack([sizes[parent], np.log(weights[parent]), np.ones(count)], 1)
            ratio = (left @ left) / (residual @ residual)
            ratio *= np.mean(_unexplained(cues, spread) ** 2) / np.mean(spread**2)
            gains[child, parent] = -0.5 * np.log(ratio + 1e-6) - 60 / count
    return gains


def _unexplained(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    gram = design.T @ design
    return target - design @ np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), design.T @ target)
