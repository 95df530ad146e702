"""Which planes of which variables lie in which chunk."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fieldsift.packing.lossless import decode_attributes, numpy_type
from fieldsift.packing.manifest import (
    Exact,
    Gridded,
    Manifest,
    SeriesEntry,
    VariableEntry,
    count_blocks,
)
from fieldsift.packing.storage import Storage


class Run(NamedTuple):
    """Consecutive planes of one variable at one level."""

    part: int
    variable: VariableEntry
    level: int
    planes: range  # in the variable's own count
    step: int  # of the first of them, within the chunk

    def indices(self, rows: slice, columns: slice) -> Iterator[tuple[Any, ...]]:
        """Each plane's index into the variable."""
        for plane in self.planes:
            yield plane_index(self.variable, self.level, plane, rows, columns)


class Slot(NamedTuple):
    """All that coding needs to know about one series in one chunk."""

    series: SeriesEntry
    runs: list[tuple[slice, Storage]]


class Chunk(NamedTuple):
    record: int
    bundle: int
    steps: range
    rows: slice
    columns: slice
    grid: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns = self.rows, self.columns
        return len(self.steps), rows.stop - rows.start, columns.stop - columns.start


def plane_index(
    variable: VariableEntry, level: int, plane: int, rows: slice, columns: slice
) -> tuple[Any, ...]:
    content = variable.content
    assert isinstance(content, Gridded)
    index: dict[int, Any] = dict(zip(content.plane_axes, (rows, columns), strict=True))
    for axes, number in ((content.level_axes, level), (variable.step_axes, plane)):
        for axis in reversed(axes):
            number, index[axis] = divmod(number, variable.shape[axis])
    return tuple(index[axis] for axis in range(len(index)))


def block_indices(shape: tuple[int, ...], block: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    for place in np.ndindex(count_blocks(shape, block)):
        yield tuple(
            slice(at * size, min((at + 1) * size, length))
            for at, size, length in zip(place, block, shape, strict=True)
        )


def exact_blocks(variable: VariableEntry) -> Iterator[tuple[int | str, tuple[slice, ...]]]:
    """Each blob of a variable that is stored exactly, with its place there; else nothing."""
    if isinstance(content := variable.content, Exact):
        yield from zip(content.blobs, block_indices(variable.shape, content.block), strict=True)


def shape_of(index: tuple[slice, ...]) -> tuple[int, ...]:
    return tuple(along.stop - along.start for along in index)


def storage_of(variable: VariableEntry) -> Storage:
    return Storage.of(numpy_type(variable.dtype), decode_attributes(variable.attrs))


class Layout:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        counts = (math.prod(bundle.counts) for bundle in manifest.bundles)
        first = manifest.model_record(len(manifest.bundles))
        self._first_records = list(accumulate(counts, initial=first))
        self.records = range(first, self._first_records[-1])
        self._bundle_of = {
            series: number
            for number, bundle in enumerate(manifest.bundles)
            for series in bundle.series
        }
        # For each series, whole runs whose `step` counts from the start of the bundle.
        self._runs: list[list[Run]] = [[] for _ in manifest.series]
        for number, part in enumerate(manifest.parts):
            for variable in part.variables:
                if isinstance(content := variable.content, Gridded):
                    planes = range(math.prod(variable.lengths(variable.step_axes)))
                    for level, series in enumerate(content.series):
                        step = self._delay(series) + content.first_steps[level]
                        self._runs[series].append(Run(number, variable, level, planes, step))

    def chunk(self, record: int) -> Chunk:
        number = bisect_right(self._first_records, record) - 1
        bundle = self.manifest.bundles[number]
        place = np.unravel_index(record - self._first_records[number], bundle.counts)
        steps, rows, columns = (
            slice(int(at) * size, min((int(at) + 1) * size, length))
            for at, size, length in zip(place, bundle.chunk, bundle.shape, strict=True)
        )
        span = range(steps.start, steps.stop)
        return Chunk(record, number, span, rows, columns, bundle.shape[1:])

    def records_of(self, bundle: int) -> range:
        return range(*self._first_records[bundle : bundle + 2])

    def runs(self, chunk: Chunk) -> list[list[Run]]:
        """For each series of the chunk's bundle."""
        return [
            list(self._runs_within(series, chunk.steps))
            for series in self.manifest.bundles[chunk.bundle].series
        ]

    def slots(self, chunk: Chunk) -> list[Slot]:
        return [
            Slot(
                self.manifest.series[series],
                [(slice(r.step, r.step + len(r.planes)), storage_of(r.variable)) for r in runs],
            )
            for series, runs in zip(
                self.manifest.bundles[chunk.bundle].series, self.runs(chunk), strict=True
            )
        ]

    def locate(self, content: Gridded, level: int, plane: int) -> range:
        """The records of the tiles that hold a plane."""
        series = content.series[level]
        number = self._bundle_of[series]
        bundle = self.manifest.bundles[number]
        step = self._delay(series) + content.first_steps[level] + plane
        tiles = math.prod(bundle.counts[1:])
        first = self._first_records[number] + step // bundle.chunk[0] * tiles
        return range(first, first + tiles)

    def describe(self, record: int) -> str:
        """What is lost with this record, in the user's names."""
        manifest = self.manifest
        if record == 0:
            return "the table of contents"
        if record < manifest.model_record(0):
            names = {
                f"{variable.name} in {part.file}": None
                for part in manifest.parts
                for variable in part.variables
                if record - 1 in getattr(variable.content, "blobs", ())
            }
            return f"exact values of {_first_few(list(names))}"
        if record < self.records.start:
            bundle = manifest.bundles[record - manifest.model_record(0)]
            return f"the model of {_first_few([manifest.series[n].label for n in bundle.series])}"
        chunk = self.chunk(record)
        labels = [manifest.series[n].label for n in manifest.bundles[chunk.bundle].series]
        places = {
            f"{manifest.parts[run.part].file} steps {run.planes[0]}-{run.planes[-1]}": None
            for runs in self.runs(chunk)
            for run in runs
        }
        number, rows = record - self.records.start + 1, chunk.rows
        return (
            f"chunk {number} of {len(self.records)} ({_first_few(labels)}; "
            f"{_first_few(list(places))}; rows {rows.start}-{rows.stop - 1})"
        )

    def _delay(self, series: int) -> int:
        bundle = self.manifest.bundles[self._bundle_of[series]]
        return bundle.shape[0] - self.manifest.series[series].steps

    def _runs_within(self, series: int, steps: range) -> Iterator[Run]:
        runs = self._runs[series]
        first = max(bisect_right(runs, steps.start, key=lambda run: run.step) - 1, 0)
        for run in runs[first : first + len(steps) + 1]:
            planes = run.planes[max(steps.start - run.step, 0) : max(steps.stop - run.step, 0)]
            if planes:
                yield run._replace(planes=planes, step=run.step + planes.start - steps.start)


def _first_few(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
