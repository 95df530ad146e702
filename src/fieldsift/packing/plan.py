"""Read the input once, and decide how every variable will be stored."""

import base64
import hashlib
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fieldsift.errors import FieldsiftError
from fieldsift.packing import lossless
from fieldsift.packing.bounds import EVERY_FIELD, Bound, Survey, resolve
from fieldsift.packing.codec.predictor import BIN
from fieldsift.packing.fields import Axes, find_fields, level_labels
from fieldsift.packing.inputs import Part
from fieldsift.packing.layout import Run, block_indices, storage_of
from fieldsift.packing.manifest import (
    BundleEntry,
    Exact,
    Gridded,
    Manifest,
    PartEntry,
    SeriesEntry,
    VariableEntry,
)
from fieldsift.progress import track

CHUNK_VALUES = 4_000_000
_CHUNK_STEPS = (12, 128)
_TILE_CELLS, _TILE_COLUMNS, _FEWEST_TILE_ROWS = 1 << 19, 2048, 64
_BUNDLE_SERIES = 12
_BLOCK_BYTES = 1 << 22
_INLINE_BYTES = 64


@dataclass
class Track:
    """A series while it is being planned."""

    name: str
    label: str
    units: str
    plane: tuple[int, ...]
    survey: Survey = field(default_factory=Survey)
    steps: int = 0
    bound: float = 0.0
    reason: str = ""
    series: int | None = None  # its number, if it is coded
    coded_steps: int = 0


@dataclass
class Plan:
    manifest: Manifest
    tracks: list[Track]  # every gridded float field at every level, exact ones too
    blobs: list[tuple[Part, str, tuple[slice, ...]]]  # where to read each


def make_plan(
    parts: list[Part], bounds: Mapping[str, Bound], inherited: Mapping[tuple[str, str], float]
) -> Plan:
    """`inherited` gives bounds by label and units to series that `bounds` does not name."""
    names = {str(name) for part in parts for name in part.dataset.variables}
    if unknown := sorted(set(bounds) - names - {EVERY_FIELD}):
        fields = sorted({name for part in parts for name in find_fields(part.dataset)})
        raise FieldsiftError(
            f"The input has no variable {unknown[0]}. Its fields are: {', '.join(fields)}."
        )
    tracks: dict[Any, Track] = {}
    found = [_survey_part(part, tracks) for part in track(parts, "Reading")]
    longest: Counter[tuple[int, ...]] = Counter()
    for item in tracks.values():
        longest[item.plane] = max(longest[item.plane], item.steps)
    for item in tracks.values():
        static = not item.survey.changes and longest[item.plane] > 1
        item.bound, item.reason = resolve(bounds, item.name, item.survey, static)
        if not bounds and (bound := inherited.get((item.label, item.units))):
            item.bound, item.reason = bound, "as in the model's file"

    builder = _Builder()
    entries = [builder.add_part(part, fields) for part, fields in zip(parts, found, strict=True)]
    series = [_series_entry(item) for item in builder.coded]
    checksums = repr([item.survey.checksum for item in tracks.values()] + list(builder.numbers))
    manifest = Manifest(
        parts=entries,
        series=series,
        bundles=list(_bundles([item.plane for item in builder.coded], series)),
        blobs=len(builder.blobs),
        digest=hashlib.sha256(checksums.encode()).hexdigest()[:16],
    )
    return Plan(manifest, list(tracks.values()), builder.blobs)


def _describe(part: Part, name: str, content: Exact | Gridded) -> VariableEntry:
    variable = part.dataset.variables[name]
    return VariableEntry(
        name=name,
        dims=tuple(map(str, variable.dims)),
        shape=variable.shape,
        dtype=lossless.type_name(variable.dtype),
        attrs=lossless.encode_attributes(variable.attrs),
        is_coordinate=name in part.dataset.coords and variable.dims != (name,),
        content=content,
    )


def _gridded(axes: Axes, series: list[int], first_steps: list[int]) -> Gridded:
    return Gridded(
        plane_axes=axes.plane, level_axes=axes.levels, series=series, first_steps=first_steps
    )


def _survey_part(part: Part, tracks: dict[Any, Track]) -> dict[str, tuple[Axes, list[Track]]]:
    found = {}
    for name, axes in find_fields(part.dataset).items():
        labels = level_labels(part.dataset, name, axes)
        variable = _describe(part, name, _gridded(axes, [0] * len(labels), [0] * len(labels)))
        plane, units = variable.lengths(axes.plane), str(variable.attrs.get("units", ""))
        planes = range(math.prod(variable.lengths(variable.step_axes)))
        levels = []
        for label in labels:
            label = f"{part.group}/{label}".lstrip("/")
            levels.append(
                tracks.setdefault((label, units, plane), Track(name, label, units, plane))
            )
            levels[-1].steps += len(planes)
            levels[-1].survey.start_run(storage_of(variable), len(planes))
        stride = max(1, CHUNK_VALUES // math.prod(plane))
        for start, (level, item) in itertools.product(planes[::stride], enumerate(levels)):
            run = Run(0, variable, level, planes[start : start + stride], 0)
            item.survey.add(part.read_run(run, slice(None), slice(None)))
        found[name] = axes, levels
    part.release()
    return found


class _Builder:
    def __init__(self) -> None:
        self.coded: list[Track] = []
        self.numbers: dict[bytes, int] = {}
        self.blobs: list[tuple[Part, str, tuple[slice, ...]]] = []

    def add_part(self, part: Part, fields: Mapping[str, tuple[Axes, list[Track]]]) -> PartEntry:
        variables = []
        for name in map(str, part.dataset.variables):
            axes, levels = fields.get(name, (None, []))
            if axes and any(item.bound for item in levels):
                variables.append(_describe(part, name, self._add_series(part, name, axes, levels)))
            else:
                repeats = axes if not any(item.survey.changes for item in levels) else None
                variables.append(_describe(part, name, self._add_blobs(part, name, repeats)))
        part.release()
        return PartEntry(
            file=part.file,
            format=part.format,
            group=part.group,
            attrs=lossless.encode_attributes(part.dataset.attrs),
            unlimited=tuple(sorted(part.dataset.encoding.get("unlimited_dims", ()))),
            variables=variables,
        )

    def _add_series(self, part: Part, name: str, axes: Axes, levels: list[Track]) -> Gridded:
        planes = part.dataset.variables[name].size // (len(levels) * math.prod(levels[0].plane))
        series, first_steps = [], []
        for item in levels:
            if item.series is None:
                item.series = len(self.coded)
                self.coded.append(item)
            series.append(item.series)
            first_steps.append(item.coded_steps)
            item.coded_steps += planes
        return _gridded(axes, series, first_steps)

    def _add_blobs(self, part: Part, name: str, repeats: Axes | None) -> Exact:
        """Equal blocks are stored once, so a field that repeats itself is cut into its planes."""
        variable = part.dataset.variables[name]
        block: list[int] = []
        room = _BLOCK_BYTES // max(variable.dtype.itemsize, 1)
        for axis, length in reversed(list(enumerate(variable.shape))):
            single = repeats is not None and axis not in repeats.plane
            block.insert(0, 1 if single else max(1, min(length, room)))
            room //= block[0]
        blobs: list[int | str] = []
        for index in block_indices(variable.shape, tuple(block)):
            values = part.read(name, index)
            content = lossless.to_bytes(values)
            if len(content) <= _INLINE_BYTES:
                blobs.append(base64.b64encode(content).decode())
                continue
            key = hashlib.sha256(content).digest() + lossless.type_name(values.dtype).encode()
            blobs.append(self.numbers.setdefault(key, len(self.numbers)))
            if len(self.numbers) > len(self.blobs):
                self.blobs.append((part, name, index))
        return Exact(block=tuple(block), blobs=blobs)


def _series_entry(item: Track) -> SeriesEntry:
    unit, origin = 0.0, 0
    if item.bound:
        reach = min(s.reach(item.bound, item.survey.largest) for s in item.survey.storages)
        unit = min(reach, 1e300) / (BIN / 2) * (1 - 1e-7)
    if unit:
        origin = round(np.clip(item.survey.mean / unit, -(2.0**61), 2.0**61))
    return SeriesEntry(
        label=item.label,
        units=item.units,
        bound=item.bound,
        unit=unit,
        origin=origin,
        steps=item.coded_steps,
    )


def _bundles(planes: list[tuple[int, ...]], series: list[SeriesEntry]) -> Iterator[BundleEntry]:
    """Series share a bundle when they have one grid and nearly one length."""
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for number in sorted(range(len(series)), key=lambda n: (-series[n].steps, series[n].label)):
        steps, plane = series[number].steps, planes[number]
        near = (shape for shape in groups if shape[1:] == plane and 0.9 * shape[0] <= steps)
        groups[next(near, (steps, *plane))].append(number)
    for (steps, rows, columns), members in groups.items():
        for bundle in np.array_split(sorted(members), math.ceil(len(members) / _BUNDLE_SERIES)):
            yield BundleEntry(
                series=bundle.tolist(),
                shape=(steps, rows, columns),
                chunk=_chunk_shape(steps, rows, columns, len(bundle)),
            )


def _chunk_shape(steps: int, rows: int, columns: int, series: int) -> tuple[int, int, int]:
    """Each chunk starts with no past, so long ones predict best; tiles are cut to allow that."""

    def even(length: int, most: float, count: Callable[[int], int] = int) -> int:
        return math.ceil(length / count(math.ceil(length / max(1, int(most)))))

    width = even(columns, _TILE_COLUMNS)
    length = np.clip(CHUNK_VALUES / (series * rows * width), *_CHUNK_STEPS)
    # An even number of chunks keeps two cores busy to the end.
    length = even(steps, length, lambda count: count + (count % 2) * (count > 1))
    height = max(CHUNK_VALUES / (series * length * width), _FEWEST_TILE_ROWS)
    return length, even(rows, min(height, _TILE_CELLS / width)), width
