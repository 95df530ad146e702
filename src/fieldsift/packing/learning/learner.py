"""A predictor that learns in rounds: it codes a window, then trains on the cells as it met them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec.predictor import Predictor
from fieldsift.packing.codec.series import Coded, Trace, code_series
from fieldsift.packing.codec.weights import write_weights
from fieldsift.packing.learning.cells import Cells, Example
from fieldsift.packing.learning.filters import fit_filters
from fieldsift.packing.learning.network import Shape, Trainer, starting_layers

_FEWEST_STEPS = 4  # in a round
_LARGE_BATCHES_ABOVE = 100_000  # cells recorded in a round
_FINENESSES = (1, 4, 32, 512)


class Sized(NamedTuple):
    """A predictor, and the bytes that a whole series is expected to take with it."""

    predictor: Predictor
    stream_bytes: float

    @property
    def weight_bytes(self) -> int:
        return len(write_weights([self.predictor.filters, *self.predictor.layers]))

    @property
    def all_bytes(self) -> float:
        return self.stream_bytes + self.weight_bytes


class Learner:
    def __init__(
        self,
        predictor: Predictor,
        shape: Shape,
        cells: Cells,
        lessons: float,
        shares: Sequence[float],
    ) -> None:
        """It will train on `lessons` cells, repeats included, in rounds of these `shares`."""
        self.predictor, self._shape, self._cells = predictor, shape, cells
        self._batch = 1024 if cells.per_round > _LARGE_BATCHES_ABOVE else 512
        steps = _FEWEST_STEPS + np.int64(lessons / self._batch / sum(shares) * np.array(shares))
        self._rates = np.split(np.linspace(1, 0, steps.sum()), np.cumsum(steps)[:-1])
        self._trainer: Trainer | None = None
        self._latest: tuple[Example, Sized] | None = None

    def code(self, example: Example) -> Trace:
        """The first half of a round."""
        coded = self._cells.refresh(example, self.predictor)
        if example.series.coded_cells:
            self._latest = example, self._sized(self.predictor, example, coded)
        return coded.trace

    def learn(self) -> None:
        """The second half."""
        rates = self._rates.pop(0)
        if not len(self._cells):
            return
        if self._trainer is None:
            layers = starting_layers(self._shape, self._cells)
            self.predictor = replace(self.predictor, layers=layers)
            self._trainer = Trainer(layers, self._cells, self.predictor.on_lattice)
        filters = fit_filters(self.predictor, self._cells, for_storage=not self._rates)
        self._trainer.train(filters, rates, self._batch)
        self.predictor = replace(self.predictor, filters=filters, layers=self._trainer.layers())

    def try_out(self, predictor: Predictor, example: Example) -> Sized:
        coded = code_series(example.series, predictor, example.parents)
        return self._sized(predictor, example, coded)

    def finish(self) -> Predictor:
        """The predictor to store: the one that takes the fewest bytes, its own included."""
        best = min(self._finalists(), key=lambda sized: sized.all_bytes, default=None)
        return best.predictor if best else self.predictor

    def _finalists(self) -> Iterator[Sized]:
        """Curvature misjudges a network that is nearly always right, so real sizes decide."""
        if self._latest is None or self._trainer is None:
            return
        example, earlier = self._latest
        yield earlier  # The last round, like any, may have upset the feedback.
        yield (unrounded := self.try_out(self.predictor, example))
        for fineness in _FINENESSES:
            layers = self._trainer.layers(fineness)
            yield (rounded := self.try_out(replace(self.predictor, layers=layers), example))
            if rounded.stream_bytes < unrounded.stream_bytes + rounded.weight_bytes / 2:
                return

    def _sized(self, predictor: Predictor, example: Example, coded: Coded) -> Sized:
        return Sized(predictor, len(coded.stream) * self._cells.total / example.series.coded_cells)
