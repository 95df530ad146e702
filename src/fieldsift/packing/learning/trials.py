"""Two brief trials that choose a series' scan, and foretell its size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldsift.packing.codec.predictor import BIN, Predictor
from fieldsift.packing.codec.series import Series
from fieldsift.packing.codec.weights import write_weights
from fieldsift.packing.learning.cells import Cells, Example
from fieldsift.packing.learning.learner import Learner, Sized
from fieldsift.packing.learning.network import Shape
from fieldsift.packing.learning.structure import find_cycle, repeats_along_rows, wraps_around
from fieldsift.packing.learning.windows import fullest_window

_RASTER, _THREE_LEVELS = (BIN,), (BIN, BIN, BIN)
# The smoother a field, the smaller its share: its size in three levels over that in a raster.
# Finer bins on coarse levels cost bits there, and leave the many cells between nothing to correct.
_RASTER_ABOVE_SHARE = 1.02
_SCANS_ABOVE_SHARE = (
    (0.9, (BIN, BIN)),
    (0.8, _THREE_LEVELS),
    (0.7, (BIN, 59, 51, 43, 35)),
    (-np.inf, (BIN, 55, 47, 41, 35, 31, 27)),
)
_DEEPER_BELOW_BITS = 0.6
_RASTER_ABOVE_BITS = 2.5
_WINDOW_CELLS = (25_000, 25_000, 100_000)
_RECORDED_CELLS = 10_000
_LESSONS = 40_000


def rough_predictor(samples: Sequence[Series], total: int) -> Sized:
    """For a series of `total` coded cells, of which these are parts."""
    series = max(samples, key=lambda series: series.coded_cells)
    numbers = series.values[~series.skipped].astype(np.float64)
    gain = int(2**32 / max(np.sqrt(np.mean(numbers**2)), BIN))
    period, memory = find_cycle(series)
    start = Predictor(periodic=wraps_around(series), period=period, memory=memory, gain=gain)
    examples = [Example(fullest_window(series, cells)) for cells in _WINDOW_CELLS]

    raster = _try(replace(start, widths=_RASTER), examples, total)
    # Fixed bins repeat a value for free, but a brief trial does not learn to count on that.
    if 8 * raster.stream_bytes > _RASTER_ABOVE_BITS * total or repeats_along_rows(series):
        return raster
    layered = _try(replace(start, widths=_THREE_LEVELS), examples, total)
    share = _comparable_bytes(layered) / _comparable_bytes(raster)
    if share > _RASTER_ABOVE_SHARE:
        return raster
    if 8 * layered.stream_bytes < _DEEPER_BELOW_BITS * total:
        share -= 0.1  # Most cells then need no correction, so coarse levels matter more.
    widths = next(widths for least, widths in _SCANS_ABOVE_SHARE if share > least)
    return layered._replace(predictor=replace(layered.predictor, widths=widths))


def _try(start: Predictor, examples: Sequence[Example], total: int) -> Sized:
    cells = Cells(min(total, _RECORDED_CELLS), total)
    learner = Learner(start, Shape(4, 0, taps=()), cells, _LESSONS, [1] * len(examples))
    for example in examples:
        learner.code(example)
        learner.learn()
    return learner.try_out(learner.predictor, examples[-1])


def _comparable_bytes(trial: Sized) -> float:
    """Levels need more filters. The network is left out, as it has not been rounded."""
    return trial.stream_bytes + len(write_weights([trial.predictor.filters]))
