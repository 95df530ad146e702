"""Code the planes of one variable in time order, each in the light of those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldsift.packing.codec import binary
from fieldsift.packing.codec import context as c
from fieldsift.packing.codec.exact import LANES
from fieldsift.packing.codec.kernel import FACTS, code_plane
from fieldsift.packing.codec.predictor import Predictor
from fieldsift.packing.codec.scan import plan_scan

LARGEST = 1 << 28  # whole numbers stay below this size, so that no difference overflows
_MEAN_MEMORY, _SURPRISE_MEMORY = 48, 16
_MOST_BYTES_PER_CELL = 400


@dataclass(frozen=True)
class Series:
    """Whole numbers on a tile of a grid. A reader knows everything but `values`."""

    values: np.ndarray  # int32 (steps, rows, columns)
    skipped: np.ndarray  # cells that are not coded
    lowest: int
    highest: int
    pinned: bool  # whether cells at `lowest` must return exactly
    place: tuple[int, int, int, int]  # the tile's top and left; the grid's rows and columns

    @property
    def coded_cells(self) -> int:
        return self.skipped.size - int(np.count_nonzero(self.skipped))


class Trace(NamedTuple):
    """What a coded series tells those that have it as a parent."""

    estimates: np.ndarray  # (steps, cells)
    surprises: np.ndarray
    gain: int


class Recording(NamedTuple):
    slots: np.ndarray  # (steps, cells): each cell's row in the arrays below, or -1
    inputs: np.ndarray
    facts: np.ndarray


class Coded(NamedTuple):
    stream: bytes
    values: np.ndarray  # as a reader gets them
    trace: Trace


def code_series(
    series: Series,
    predictor: Predictor,
    parents: Sequence[Trace],
    stream: bytes | None = None,
    recording: Recording | None = None,
) -> Coded:
    """Read `stream` if there is one; otherwise write one."""
    steps, rows, columns = series.values.shape
    cells = rows * columns
    periodic = predictor.periodic and columns == series.place[3]
    scan = plan_scan(rows, columns, len(predictor.widths) - 1, periodic)
    passes = predictor.describe_passes(scan.passes)
    gains = [predictor.gain, *(parent.gain for parent in parents), *[0] * c.PARENTS]
    limits = [series.lowest, series.highest, series.pinned, predictor.on_lattice]
    settings = np.array([*limits, 0, columns, *series.place, *gains], np.int64)
    scratch = (
        np.zeros(c.TAPS, np.int32),
        np.zeros(c.INPUTS + sum(predictor.hidden) + LANES, np.int16),
        np.zeros(LANES, np.int32),
    )
    recording = recording or Recording(
        np.full((1, cells), -1, np.int32),
        np.empty((0, c.INPUTS), np.int16),
        np.empty((0, FACTS), np.int32),
    )
    if stream is None:
        coder, buffer = binary.start_writing(), np.empty(cells * _MOST_BYTES_PER_CELL, np.uint8)
    else:
        coder, buffer = binary.start_reading(stream)

    values = series.values.reshape(steps, cells).astype(np.int32, order="C")
    skipped = series.skipped.reshape(steps, cells).astype(bool, order="C")
    trace = Trace(np.empty_like(values), np.empty_like(values), predictor.gain)
    written = []
    for step, stack in enumerate(_stacks(predictor, parents, trace)):
        settings[c.STEP] = step
        code_plane(
            *(values[step], skipped[step], stack, settings, scan.windows, passes),
            *(predictor.filters, predictor.weights, predictor.hidden, coder, buffer, scratch),
            *(recording.slots[step % len(recording.slots)], recording.inputs, recording.facts),
        )
        if stream is None:
            written.append(binary.drain(coder, buffer))
    if stream is None:
        stream = b"".join([*written, binary.last_byte(coder)])
    return Coded(stream, values.reshape(series.values.shape), trace)


def _stacks(predictor: Predictor, parents: Sequence[Trace], trace: Trace) -> Iterator[np.ndarray]:
    """Yield each step's context; once the step is coded, note it in `trace` and the means."""
    steps, cells = trace.estimates.shape
    padded = np.zeros((c.PLANES, cells + 1), np.int32)  # the spare cell stands for "no cell"
    stack = padded[:, :cells]
    period = predictor.period
    cycle = np.zeros((min(period, steps), cells), np.int32)
    for step in range(steps):
        for number, parent in enumerate(parents):
            stack[c.PARENT_NOW + number] = parent.estimates[step]
            stack[c.PARENT_LAST + number] = parent.estimates[step - 1] if step else 0
            stack[c.PARENT_NEXT + number] = parent.estimates[min(step + 1, steps - 1)]
            stack[c.PARENT_SURPRISE + number] = parent.surprises[step]
        stack[c.LAST_CYCLE] = stack[c.CYCLE] if step > 1 else stack[c.MEAN]
        stack[c.CYCLE] = cycle[step % period] if step >= period else stack[c.MEAN]
        yield padded
        own = trace.estimates[step] = stack[c.OWN]
        surprise = trace.surprises[step] = stack[c.LAST_SURPRISE] = stack[c.SURPRISE]
        stack[c.BEFORE_LAST] = stack[c.LAST] if step else own
        stack[c.LAST] = own
        _blend(stack[c.MEAN], own, min(step + 1, _MEAN_MEMORY))
        _blend(cycle[step % period], own, min(step // period + 1, predictor.memory))
        # The first step has no past to lean on, so its surprises are soon forgotten.
        _blend(stack[c.USUAL_SURPRISE], abs(surprise), min(max(step, 1), _SURPRISE_MEMORY))


def _blend(mean: np.ndarray, latest: np.ndarray, count: int) -> None:
    mean += (latest - mean + count // 2) // count
