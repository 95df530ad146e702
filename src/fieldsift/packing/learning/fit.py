"""Fit the model of a bundle to a few of its chunks, on a budget that follows the bundle's size."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from threadpoolctl import threadpool_limits

from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.predictor import PLAIN, Predictor
from fieldsift.packing.codec.series import Series, Trace, code_series
from fieldsift.packing.learning.cells import Cells, Example
from fieldsift.packing.learning.learner import Learner, Sized
from fieldsift.packing.learning.network import OWN_TAPS, Shape
from fieldsift.packing.learning.structure import choose_parents
from fieldsift.packing.learning.trials import rough_predictor
from fieldsift.packing.learning.windows import cut_windows
from fieldsift.progress import track

_FEWEST_CELLS = 200
# The network that a series can afford to store, by the bytes that the series is expected to take.
_SHAPES = (
    (600_000, Shape(48, 32)),
    (80_000, Shape(32, 32)),
    (40_000, Shape(32, 16)),
    (15_000, Shape(16, 8)),
    (4_000, Shape(8, 4)),
    (1_500, Shape(4, 0, OWN_TAPS)),
    (0, Shape(0, 0)),
)
# Each round's window, against a usual one. Early predictors are soon improved on, and the last ones
# must be shown not to drift over many steps.
_ROUNDS = (0.25, 0.25, 0.5, 0.5, 1, 1, 1, 1, 1, 1, 2)
_WINDOW_CELLS_PER_ROOT, _MOST_WINDOW_CELLS, _MOST_RECORDED_CELLS = 160, 1_000_000, 170_000
# A lesson is one cell in one step of training. A series with few bytes to save gets few.
_LESSONS_PER_CUBE_ROOT, _LESSONS_PER_BYTE, _MOST_LESSONS = 10_000, 170, 3_600_000


def fit_model(
    chunks: Sequence[Sequence[Series]], values: int, threads: int, effort: float = 1.0
) -> Model:
    """`chunks` is a sample of a bundle whose series have `values` cells each."""
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        fit = _Fit(chunks, values, effort)
        fitted = track(pool.map(fit.fit_series, fit.parents), "Fitting", len(fit.parents))
        return Model(dict(zip(fit.parents, fitted, strict=True)))


class _Fit:
    """All series go through the same windows, one in each round.

    A series waits only until its parents have coded the window, so they can learn side by side.
    """

    def __init__(self, chunks: Sequence[Sequence[Series]], values: int, effort: float) -> None:
        self._chunks, self._effort = chunks, effort
        self._sampled_share = sum(chunk[0].values.size for chunk in chunks) / values
        self.parents = choose_parents(max(chunks, key=lambda c: sum(s.coded_cells > 0 for s in c)))
        usual = effort * min(_WINDOW_CELLS_PER_ROOT * values**0.5, _MOST_WINDOW_CELLS)
        self._windows = cut_windows(chunks, [int(share * usual) for share in _ROUNDS])
        self._recorded = min(self._windows[_ROUNDS.index(1)][0].values.size, _MOST_RECORDED_CELLS)
        self._traces: list[list[Future[Trace]]] = [[Future() for _ in _ROUNDS] for _ in chunks[0]]

    def fit_series(self, number: int) -> Predictor:
        """To be started for each series in the order of `parents`."""
        samples = [chunk[number] for chunk in self._chunks]
        total = int(sum(series.coded_cells for series in samples) / self._sampled_share)
        try:
            if total < _FEWEST_CELLS:
                for window, trace in zip(self._windows, self._traces[number], strict=True):
                    trace.set_result(code_series(window[number], PLAIN, []).trace)
                return PLAIN
            learner = self._start(rough_predictor(samples, total), self.parents[number], total)
            for turn, window in enumerate(self._windows):
                parents = [self._traces[parent][turn].result() for parent in self.parents[number]]
                self._traces[number][turn].set_result(
                    learner.code(Example(window[number], parents))
                )
                learner.learn()
            return learner.finish()
        finally:
            for trace in self._traces[number]:
                trace.cancel()  # After an error, its children must not wait for ever.

    def _start(self, rough: Sized, parents: tuple[int, ...], total: int) -> Learner:
        size = rough.stream_bytes
        lessons = min(_LESSONS_PER_CUBE_ROOT * total ** (1 / 3), _LESSONS_PER_BYTE * size)
        return Learner(
            replace(rough.predictor, parents=parents),
            next(shape for least, shape in _SHAPES if size >= least),
            Cells(self._recorded, total),
            self._effort * min(lessons, _MOST_LESSONS),
            [min(share, 1) for share in _ROUNDS],
        )
