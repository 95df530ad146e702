"""Train a predictor's small network. It is written out by hand: torch would take longer to load."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec.context import CUES, INPUTS, ONE, PARENT_TAPS, PARENTS, TAPS
from fieldsift.packing.codec.kernel import LOG_SCALE, SHIFT
from fieldsift.packing.codec.predictor import layer_shapes
from fieldsift.packing.learning.cells import Cells
from fieldsift.packing.learning.likelihood import Targets, cost_gradient, error_gradient
from fieldsift.packing.learning.optimizer import Soap
from fieldsift.packing.learning.rounding import UNIT, round_weights, to_whole

Layers = tuple[np.ndarray, ...]

_RATE = 0.01
_PRIOR_PRECISION = 100.0
_MEASURED_CELLS = 8192
# With bins centred on the prediction, a cell's cost hardly depends on it while it is near enough.
# Later cells inherit its error all the same, so that is penalized too.
_ERROR_WEIGHT = {False: 2.0, True: 0.3}  # by whether bins are on a lattice


# The taps that the network sees, as `gather_taps` lays them out. The filter sees the far ones too,
# but here they would cost more in time and in stored weights than they save.
OWN_TAPS = range(35)
_PAST_TAPS = np.r_[35:48, 56, 65:74, 86:91, 107]
_PARENT_TAPS = 116 + PARENT_TAPS * np.arange(PARENTS)[:, None] + np.r_[:6, 10:15, 23]
NEAR_TAPS = (*OWN_TAPS, *_PAST_TAPS, *_PARENT_TAPS.flat)


class Shape(NamedTuple):
    first: int
    second: int
    taps: Sequence[int] = NEAR_TAPS


def starting_layers(shape: Shape, cells: Cells) -> Layers:
    """A network that as yet predicts from the local scale alone."""
    random = np.random.default_rng(0)
    layers = [random.normal(0, 0.5 / np.sqrt(s[0]), s) for s in layer_shapes(*shape[:2])]
    layers[0] /= _typical_sizes(cells)[:, None]
    layers[0][:TAPS] *= 0.3 * np.reshape(cells.inputs[:, :TAPS].any(axis=0), (-1, 1))
    layers[0][np.setdiff1d(np.arange(TAPS), shape.taps)] = 0
    layers[2][:] = 0
    layers[2][0, LOG_SCALE : LOG_SCALE + 2] = -1.3, -0.5
    return tuple(map(to_whole, layers))


def forward(layers: list[np.ndarray], inputs: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """What each layer saw, and the (OUTPUTS, cells) outputs."""
    first = np.concatenate([inputs[:, -CUES:], np.maximum(inputs @ layers[0], 0)], axis=1)
    second = np.concatenate([first, np.maximum(first @ layers[1], 0)], axis=1)
    return [inputs, first, second], layers[2].T @ second.T


class Trainer:
    def __init__(self, layers: Layers, cells: Cells, on_lattice: bool) -> None:
        self._cells, self._on_lattice = cells, on_lattice
        self._used = np.flatnonzero(layers[0].any(axis=1) | (np.arange(INPUTS) >= TAPS))
        self._sizes = _typical_sizes(cells)[self._used]
        self._layers = [layer.astype(np.float32) / UNIT for layer in layers]
        self._layers[0] = self._layers[0][self._used] * self._sizes[:, None]
        self._optimizers = {n: Soap(layer) for n, layer in enumerate(self._layers) if layer.size}

    def train(self, filters: np.ndarray, rates: np.ndarray, batch: int) -> None:
        """A step for each of `rates`, which are shares of the full learning rate."""
        self._inputs, self._targets = self._cells.draw(len(rates) * batch, filters)
        batch = min(batch, len(self._inputs))
        decay = _PRIOR_PRECISION / self._cells.total
        for step, rate in enumerate(rates.tolist()):
            start = step * batch % (len(self._inputs) - batch + 1)
            rows = slice(start, start + batch)
            seen, gradients = self._differentiate(rows, _ERROR_WEIGHT[self._on_lattice])
            for n, optimizer in self._optimizers.items():
                gradient = seen[n].T @ gradients[n] / batch + decay * self._layers[n]
                optimizer.step(gradient, _RATE * rate * min(1, (optimizer.steps + 1) / 10))

    def layers(self, fineness: float | None = None) -> Layers:
        """As exact as int16 allows; or rounded for storage, more finely for a greater number."""
        layers = [self._layers[0] / self._sizes[:, None], *self._layers[1:]]
        whole = list(map(to_whole, layers))
        if fineness:
            error_weight = _ERROR_WEIGHT[self._on_lattice] / 2  # nearer its true price in nats
            seen, gradients = self._differentiate(slice(_MEASURED_CELLS), error_weight)
            seen[0] = seen[0] * self._sizes
            for n in self._optimizers:
                sensitivity = np.sqrt(np.mean(gradients[n] ** 2, axis=1, keepdims=True))
                design = (seen[n] * sensitivity).astype(np.float64)
                curvature = design.T @ design * (self._cells.total / len(design))
                whole[n] = round_weights(layers[n], fineness * curvature)
        first = np.zeros((INPUTS, whole[0].shape[1]), np.int16)
        first[self._used] = whole[0]
        return first, *whole[1:]

    def _differentiate(
        self, rows: slice, error_weight: float
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What each layer saw, and the gradient with respect to its sums."""
        inputs = self._inputs[rows].take(self._used, axis=1)
        seen, outputs = forward(self._layers, inputs * (1 / (ONE * self._sizes)))
        targets = Targets(*self._targets[:, rows])
        last = cost_gradient(outputs, targets, self._cells.pinned, self._on_lattice)
        last[SHIFT] += error_weight * error_gradient(outputs, targets)
        _, middle, output = self._layers
        split = seen[1].shape[1]
        second = (last.T @ output[split:].T) * (seen[2][:, split:] > 0)
        first = last.T @ output[CUES:split].T + second @ middle[CUES:].T
        return seen, [first * (seen[1][:, CUES:] > 0), second, last.T]


def _typical_sizes(cells: Cells) -> np.ndarray:
    inputs = cells.inputs[:2048] / np.float32(ONE)
    sizes = np.maximum(np.sqrt(np.mean(inputs**2, axis=0)), 0.5)
    sizes[TAPS:] = 1
    return sizes
