"""Examples to learn from: cells as the coder met them under the current predictor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec import kernel
from fieldsift.packing.codec.context import INPUTS, LIMIT, LINEAR_CUE, ONE, TAPS
from fieldsift.packing.codec.predictor import Predictor
from fieldsift.packing.codec.series import Coded, Recording, Series, Trace, code_series
from fieldsift.packing.learning.likelihood import Targets
from fieldsift.packing.learning.rounding import UNIT
from fieldsift.packing.learning.upsets import upset

BLOCK = 1024  # rows that stay in the processor's cache as floats
_REFRESHED_SHARE = 0.45
_UPSET_SHARE = 0.005


class Example(NamedTuple):
    """One series in one window, with the traces of its parents there."""

    series: Series
    parents: Sequence[Trace] = ()


class Cells:
    """A pool in random order, standing for the `total` coded cells of a whole series."""

    def __init__(self, per_round: int, total: int) -> None:
        size = int(per_round / _REFRESHED_SHARE)
        self._room = np.empty((size, INPUTS), np.int16), np.empty((size, kernel.FACTS), np.int32)
        self.inputs, self.facts = (array[:0] for array in self._room)
        self.per_round, self.total = per_round, total
        self.pinned = False
        self._drawn = 0
        self._random = np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self.inputs)

    def refresh(self, example: Example, predictor: Predictor) -> Coded:
        """Code the example and record some of its cells. In a full pool they replace others.

        A predictor shapes the very context that it is fitted to. Keeping cells from its earlier
        selves damps that feedback, which otherwise swings from round to round.
        """
        series = example.series
        coded = np.flatnonzero(~series.skipped)
        count = min(coded.size, self.per_round)
        old = len(self)
        self.inputs, self.facts = (array[: old + count] for array in self._room)
        shuffled = self._random.permutation(len(self))
        rows, others = shuffled[:count], shuffled[count:]
        empty = others[others >= old]  # New rows that were not chosen take the displaced cells.
        moved = rows[rows < old][: empty.size]
        self.inputs[empty], self.facts[empty] = self.inputs[moved], self.facts[moved]
        slots = np.full(series.values.size, -1, np.int32)
        slots[self._random.choice(coded, count, replace=False)] = rows
        recording = Recording(slots.reshape(len(series.values), -1), self.inputs, self.facts)
        self.pinned |= series.pinned
        result = code_series(series, predictor, example.parents, recording=recording)
        upset(self.inputs, self.facts, rows[: int(_UPSET_SHARE * count)], self._random)
        return result

    def draw(self, count: int, filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs of the next cells, as they are under `filters`, and the rows of `Targets`."""
        count = min(count, len(self))
        self._drawn = (self._drawn + count) % (len(self) - count + 1)
        inputs, facts = (array[self._drawn :][:count] for array in (self.inputs, self.facts))
        linear = np.empty(count, np.float32)
        weights = filters.T.astype(np.float32) / (UNIT * ONE)
        for start in range(0, count, BLOCK):
            rows = slice(start, start + BLOCK)
            every = inputs[rows, :TAPS].astype(np.float32) @ weights
            linear[rows] = np.take_along_axis(every, facts[rows, kernel.FILTER, None], 1)[:, 0]
        inputs[:, LINEAR_CUE] = np.clip(linear * ONE, -LIMIT, LIMIT)
        value, width, floor, ceiling = (
            facts[:, fact].astype(np.float32) / facts[:, kernel.SCALE].astype(np.float32)
            for fact in (kernel.TARGET, kernel.WIDTH, kernel.FLOOR, kernel.CEILING)
        )
        return inputs, np.stack(Targets(value - linear, width, floor - linear, ceiling - linear))
