"""Read the input once, and decide how every variable will be stored."""

import base64
import hashlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fieldsift.digest import digest
from fieldsift.errors import FieldsiftError
from fieldsift.packing import lossless
from fieldsift.packing.bounds import EVERY_FIELD, Bound, Survey, resolve
from fieldsift.packing.bundling import form_bundles
from fieldsift.packing.codec.predictor import BIN
from fieldsift.packing.fields import Axes, find_fields, level_labels
from fieldsift.packing.inputs import Part
from fieldsift.packing.layout import Run, block_indices, storage_of
from fieldsift.packing.manifest import (
    Exact,
    Gridded,
    Manifest,
    PartEntry,
    SeriesEntry,
    VariableEntry,
)
from fieldsift.progress import track

_SURVEYED_VALUES = 4_000_000  # at a time
_BLOCK_BYTES = 1 << 22
_INLINE_BYTES = 64


@dataclass
class Draft:
    """A series while it is being planned."""

    name: str
    label: str
    units: str
    plane: tuple[int, ...]
    survey: Survey = field(default_factory=Survey)
    steps: int = 0
    has_step_axis: bool = False
    bound: float = 0.0
    reason: str = ""
    series: int | None = None  # its number, if it is coded
    coded_steps: int = 0


@dataclass
class Plan:
    manifest: Manifest
    drafts: list[Draft]  # every gridded float field at every level, exact ones too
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
    drafts: dict[Any, Draft] = {}
    found = [_survey_part(part, drafts) for part in track(parts, "Reading")]
    # One step cannot show that a field is static, but its want of a time axis beside others can.
    in_time = {draft.plane for draft in drafts.values() if draft.steps > 1}
    timed = {draft.plane for draft in drafts.values() if draft.has_step_axis}
    for draft in drafts.values():
        could_change = draft.plane in (in_time if draft.has_step_axis else in_time | timed)
        static = could_change and not draft.survey.changes
        draft.bound, draft.reason = resolve(bounds, draft.name, draft.survey, static)
        if not bounds and (bound := inherited.get((draft.label, draft.units))):
            draft.bound, draft.reason = bound, "as in the model's file"

    builder = _Builder()
    entries = [builder.add_part(part, fields) for part, fields in zip(parts, found, strict=True)]
    series = [_series_entry(draft) for draft in builder.coded]
    manifest = Manifest(
        parts=entries,
        series=series,
        bundles=list(form_bundles([draft.plane for draft in builder.coded], series)),
        blobs=len(builder.blobs),
        digest=digest(*(draft.survey.checksum for draft in drafts.values()), *builder.numbers)[:16],
    )
    return Plan(manifest, list(drafts.values()), builder.blobs)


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


def _survey_part(part: Part, drafts: dict[Any, Draft]) -> dict[str, tuple[Axes, list[Draft]]]:
    found = {}
    for name, axes in find_fields(part.dataset).items():
        labels = level_labels(part.dataset, name, axes)
        variable = _describe(part, name, _gridded(axes, [0] * len(labels), [0] * len(labels)))
        plane, units = variable.lengths(axes.plane), str(variable.attrs.get("units", ""))
        planes = range(math.prod(variable.lengths(variable.step_axes)))
        levels = []
        for label in labels:
            label = f"{part.group}/{label}".lstrip("/")
            draft = drafts.setdefault((label, units, plane), Draft(name, label, units, plane))
            draft.steps += len(planes)
            draft.has_step_axis |= bool(variable.step_axes)
            draft.survey.start_run(storage_of(variable), len(planes))
            levels.append(draft)
        stride = max(1, _SURVEYED_VALUES // math.prod(plane))
        for start, (level, draft) in itertools.product(planes[::stride], enumerate(levels)):
            run = Run(0, variable, level, planes[start : start + stride], 0)
            draft.survey.add(part.read_run(run, slice(None), slice(None)))
        found[name] = axes, levels
    part.release()
    return found


class _Builder:
    def __init__(self) -> None:
        self.coded: list[Draft] = []
        self.numbers: dict[bytes, int] = {}
        self.blobs: list[tuple[Part, str, tuple[slice, ...]]] = []

    def add_part(self, part: Part, fields: Mapping[str, tuple[Axes, list[Draft]]]) -> PartEntry:
        variables = []
        for name in map(str, part.dataset.variables):
            axes, levels = fields.get(name, (None, []))
            if axes and any(draft.bound for draft in levels):
                variables.append(_describe(part, name, self._add_series(part, name, axes, levels)))
            else:
                repeats = axes if not any(draft.survey.changes for draft in levels) else None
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

    def _add_series(self, part: Part, name: str, axes: Axes, levels: list[Draft]) -> Gridded:
        planes = part.dataset.variables[name].size // (len(levels) * math.prod(levels[0].plane))
        series, first_steps = [], []
        for draft in levels:
            if draft.series is None:
                draft.series = len(self.coded)
                self.coded.append(draft)
            series.append(draft.series)
            first_steps.append(draft.coded_steps)
            draft.coded_steps += planes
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


def _series_entry(draft: Draft) -> SeriesEntry:
    unit, origin = 0.0, 0
    if draft.bound:
        reach = min(s.reach(draft.bound, draft.survey.largest) for s in draft.survey.storages)
        unit = min(reach, 1e300) / (BIN / 2) * (1 - 1e-7)
    if unit:
        origin = round(np.clip(draft.survey.mean / unit, -(2.0**61), 2.0**61))
    return SeriesEntry(
        label=draft.label,
        units=draft.units,
        bound=draft.bound,
        unit=unit,
        origin=origin,
        steps=draft.coded_steps,
    )
