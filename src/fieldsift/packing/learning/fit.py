"""Fit the model of a bundle to a few of its chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec.context import TAPS
from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.predictor import BIN, PLAIN, Predictor
from fieldsift.packing.codec.series import Series, Trace, code_series
from fieldsift.packing.codec.weights import write_weights
from fieldsift.packing.learning.cells import Cells, Example
from fieldsift.packing.learning.filters import fit_filters
from fieldsift.packing.learning.network import Shape, Trainer, starting_layers
from fieldsift.packing.learning.structure import choose_parents, find_cycle, wraps_around
from fieldsift.progress import track
from fieldsift.workers import map_jobs

# Scans to try, from rough fields to smooth ones. Finer bins on the coarse levels cost bits there,
# and pay when they leave the many cells between with nothing to correct.
_SCANS = (
    (BIN,),
    (BIN, BIN, BIN),
    (BIN, 51, 41, 33, 27),
    (BIN, 55, 47, 41, 35, 31, 27),
)
_RASTER_ABOVE_BITS = 2.5
_TRIAL_CELLS = 130_000
_FEWEST_CELLS = 200
_OWN_TAPS = 35
# The network that a series can afford to store, by the bytes that the series is expected to take.
_SHAPES = (
    (100_000, Shape(48, 16, TAPS)),
    (40_000, Shape(32, 16, TAPS)),
    (15_000, Shape(16, 8, TAPS)),
    (4_000, Shape(8, 4, TAPS)),
    (1_500, Shape(4, 0, _OWN_TAPS)),
    (0, Shape(0, 0, 0)),
)
_POOL_CELLS = 300_000
_REFRESHED_SHARE = 0.4
_ROUNDS = 9
_MOST_STEPS = 3600
_FINENESSES = (0.25, 1, 4, 32, 512)


class _Stage(NamedTuple):
    """Rounds of recording cells and training on them."""

    predictor: Predictor
    examples: Sequence[Example]
    total: int  # coded cells in the whole series
    shape: Shape | None  # to start a new network
    rates: np.ndarray  # (rounds, steps) shares of the learning rate
    pool: int = _POOL_CELLS
    is_last: bool = False  # whether to round the weights for storage


def fit_model(
    chunks: Sequence[Sequence[Series]], values: int, threads: int, effort: float = 1.0
) -> Model:
    """`chunks` is a sample of a bundle whose series have `values` cells each."""
    sampled = sum(chunk[0].values.size for chunk in chunks)
    by_series = list(zip(*chunks, strict=True))
    totals = [sum(int((~s.skipped).sum()) for s in row) * values // sampled for row in by_series]
    fitted = [number for number, total in enumerate(totals) if total >= _FEWEST_CELLS]
    trials = map_jobs(_try_scans, None, [(by_series[n], totals[n]) for n in fitted], threads)
    tried = dict(zip(fitted, track(trials, "Choosing scans", len(fitted)), strict=True))
    fullest = max(chunks, key=lambda chunk: sum(not s.skipped.all() for s in chunk))
    parents = choose_parents(fullest)
    model = Model({number: tried[number][0] if number in tried else PLAIN for number in parents})

    # Parents change as they learn, so their traces are made again part of the way through.
    for first, last in ((0, _ROUNDS // 3), (_ROUNDS // 3, _ROUNDS)):
        needed = {parent for chosen in parents.values() for parent in chosen}
        traces = list(map_jobs(_trace, (model, needed), chunks, threads))
        stages = {}
        for number in fitted:
            predictor = replace(model[number], parents=parents[number])
            examples = [
                Example(chunk[number], [trace[parent] for parent in predictor.parents])
                for chunk, trace in zip(chunks, traces, strict=True)
                if not chunk[number].skipped.all()
            ]
            total, size = totals[number], tried[number][1]
            shape = None if first else next(shape for least, shape in _SHAPES if size >= least)
            rates = _schedule(total, size, effort)[first:last]
            stages[number] = _Stage(predictor, examples, total, shape, rates, is_last=first > 0)
        trained = track(map_jobs(_train, None, stages.values(), threads), "Fitting", len(stages))
        model = Model(model.predictors | dict(zip(stages, trained, strict=True)))
    return model


def _schedule(cells: int, size: float, effort: float) -> np.ndarray:
    """A series with few cells, or few bytes to save, gets few steps."""
    steps = 4 + int(effort * min(5 * cells**0.5, size / 3, _MOST_STEPS) / _ROUNDS)
    return np.linspace(1, 0, _ROUNDS * steps).reshape(_ROUNDS, steps)


def _trace(shared: tuple[Model, set[int]], chunk: Sequence[Series]) -> dict[int, Trace]:
    model, needed = shared
    traces: dict[int, Trace] = {}
    for number in (number for number in model.order if number in needed):
        parents = [traces[parent] for parent in model[number].parents]
        traces[number] = code_series(chunk[number], model[number], parents).trace
    return traces


def _try_scans(_: None, job: tuple[Sequence[Series], int]) -> tuple[Predictor, float]:
    """A rough predictor with the best scan, and the bytes that the series would take with it."""
    samples, total = job
    series = max(samples, key=lambda series: np.count_nonzero(~series.skipped))
    numbers = series.values[~series.skipped].astype(np.float64)
    gain = int(2**32 / max(np.sqrt(np.mean(numbers**2)), BIN))
    period, memory = find_cycle(series)
    start = Predictor(periodic=wraps_around(series), period=period, memory=memory, gain=gain)
    example = Example(_crop(series))
    coded = np.count_nonzero(~example.series.skipped)
    rates = np.linspace(1, 0, 120).reshape(3, -1)
    best = start, np.inf
    for widths in _SCANS:
        stage = _Stage(
            replace(start, widths=widths), [example], total, Shape(4, 0, 0), rates, 40_000
        )
        predictor = _train(None, stage)
        size = _stream_bytes(predictor, example, total) + len(write_weights([predictor.filters]))
        if size > 1.1 * best[1]:
            break
        best = min(best, (predictor, size), key=lambda tried: tried[1])
        if size * 8 / total > _RASTER_ABOVE_BITS and coded > 20_000:
            break
    return best


def _crop(series: Series) -> Series:
    """A part that is quick to code, around the cells that are coded at all."""
    steps, rows, columns = series.values.shape
    steps = min(steps, max(_TRIAL_CELLS // (rows * columns), 6))
    height = min(rows, max(_TRIAL_CELLS // (steps * columns), 64))
    coded = ~series.skipped
    first = min(int(coded.any(axis=(1, 2)).argmax()), len(coded) - steps)
    counts = np.convolve(coded[first : first + steps].sum(axis=(0, 2)), np.ones(height), "valid")
    fullest = np.flatnonzero(counts == counts.max())
    top = int(fullest[fullest.size // 3])
    part = np.s_[first : first + steps, top : top + height]
    return replace(series, values=series.values[part], skipped=series.skipped[part])


def _train(_: None, stage: _Stage) -> Predictor:
    predictor, examples = stage.predictor, stage.examples
    cells = Cells(min(stage.pool, 2 * stage.total), stage.total)
    batch = 1024 if stage.total > 500_000 and stage.pool == _POOL_CELLS else 512
    trainer, finalists = None, []
    for number, rates in enumerate(stage.rates):
        cells.refresh(examples[number % len(examples)], predictor, _REFRESHED_SHARE)
        if trainer is None:
            if stage.shape is not None:
                predictor = replace(predictor, layers=starting_layers(stage.shape, cells))
            trainer = Trainer(predictor.layers, cells, predictor.on_lattice)
        filters = fit_filters(predictor, cells)
        trainer.train(filters, rates, batch)
        predictor = replace(predictor, filters=filters, layers=trainer.layers())
        if stage.is_last and number == len(stage.rates) - 2:
            finalists.append(_weigh(replace(predictor, layers=trainer.layers(1)), stage))
    if trainer is None or not stage.is_last:
        return predictor
    finalists += _roundings(predictor, trainer, stage)
    return min(finalists, key=lambda finalist: finalist[1])[0]


def _roundings(
    predictor: Predictor, trainer: Trainer, stage: _Stage
) -> Iterator[tuple[Predictor, float]]:
    """Curvature misjudges a network that is nearly always right, so real sizes decide."""
    unrounded = _stream_bytes(predictor, stage.examples[0], stage.total)
    for fineness in _FINENESSES:
        rounded, size = _weigh(replace(predictor, layers=trainer.layers(fineness)), stage)
        yield rounded, size
        weights = _weight_bytes(rounded)
        if fineness >= 1 and size - weights < unrounded + weights / 2:
            return
    yield predictor, unrounded + _weight_bytes(predictor)


def _weigh(predictor: Predictor, stage: _Stage) -> tuple[Predictor, float]:
    size = _stream_bytes(predictor, stage.examples[0], stage.total)
    return predictor, size + _weight_bytes(predictor)


def _stream_bytes(predictor: Predictor, example: Example, total: int) -> float:
    stream = code_series(example.series, predictor, example.parents).stream
    return len(stream) * total / np.count_nonzero(~example.series.skipped)


def _weight_bytes(predictor: Predictor) -> int:
    return len(write_weights([predictor.filters, *predictor.layers]))
