"""Check a packed file: alone, or value by value against its originals."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldsift.errors import FieldsiftError
from fieldsift.packing import lossless
from fieldsift.packing.chunks import Job
from fieldsift.packing.codec.model import Model
from fieldsift.packing.inputs import Part, read_chunk
from fieldsift.packing.layout import exact_blocks, shape_of
from fieldsift.packing.manifest import PartEntry
from fieldsift.packing.reader import THREADS, PackedFile, decode_job
from fieldsift.packing.records import DamageError
from fieldsift.progress import track
from fieldsift.workers import map_jobs

_MOST_LISTED = 20


@dataclass(frozen=True)
class Verdict:
    """Of a file that passed."""

    files: int
    files_compared: int
    values_compared: int
    errors: tuple[float, ...]  # the largest in each series, among the files compared


def check(packed: PackedFile, parts: list[Part]) -> Verdict:
    """Raise an error that lists every fault, unless there is none."""
    manifest = packed.manifest
    originals = _match(packed, parts)
    faults = list(_broken_records(packed))
    for number, entry in enumerate(manifest.parts):
        differences = list(_compare_descriptions(entry, originals.get(number)))
        if differences:
            del originals[number]
        faults += [*differences, *_compare_exact(packed, entry, originals.get(number))]

    def tasks() -> Iterator[tuple[Model, Job, str]]:
        for record in packed.layout.records:
            try:
                model, job, label = packed.job(record)
            except DamageError as error:
                faults.append(str(error))
                continue
            blocks = read_chunk(originals, packed.layout, job.chunk)
            yield model, job._replace(originals=blocks), label

    errors = np.zeros(len(manifest.series))
    checked = map_jobs(_check_chunk, None, tasks(), THREADS)
    for bundle, largest, found in track(checked, "Checking", len(packed.layout.records)):
        series = manifest.bundles[bundle].series
        errors[series] = np.maximum(errors[series], largest)
        faults += found
    if faults := list(dict.fromkeys(faults)):
        more = [f"... and {len(faults) - _MOST_LISTED} more."] * (len(faults) > _MOST_LISTED)
        lines = [f"{packed.path} fails its check:", *faults[:_MOST_LISTED], *more]
        raise DamageError("\n  ".join(lines).replace(f"In {packed.path}, ", ""))
    compared = [manifest.parts[number] for number in originals]
    return Verdict(
        len({entry.file for entry in manifest.parts}),
        len({entry.file for entry in compared}),
        sum(math.prod(variable.shape) for entry in compared for variable in entry.variables),
        tuple(errors.tolist()),
    )


def _match(packed: PackedFile, parts: list[Part]) -> dict[int, Part]:
    """Pair each given file with a packed one by the longest shared ending of their paths."""
    stored: dict[str, list[int]] = {}
    for number, entry in enumerate(packed.manifest.parts):
        stored.setdefault(entry.file, []).append(number)
    given: dict[str, list[Part]] = {}
    for part in parts:
        given.setdefault(part.file, []).append(part)
    pairs: dict[int, Part] = {}
    for name, group in given.items():
        origin = group[0].origin
        path = "/".join(filter(None, (origin.location, origin.member))) if origin else name
        pieces = path.replace("\\", "/").split("/")
        endings = [*("/".join(pieces[start:]) for start in range(len(pieces))), name]
        if len(stored) == len(given) == 1:
            endings += stored  # A lone original may have been renamed.
        if (match := next((ending for ending in endings if ending in stored), None)) is None:
            raise FieldsiftError(f"{origin or name} is not among the files in {packed.path}.")
        if stored[match][0] in pairs:
            raise FieldsiftError(f"Two of the given files are called {match}; only one was packed.")
        if len(stored[match]) != len(group):
            raise FieldsiftError(f"{origin or name} has other groups or fields than were packed.")
        pairs.update(zip(stored[match], group, strict=True))
    return pairs


def _broken_records(packed: PackedFile) -> Iterator[str]:
    records = packed.records
    for gap in records.gaps:
        yield f"bytes {gap.start:,} to {gap.stop - 1:,} are damaged."
    for number, copies in records.places.items():
        if len(copies) > 1 and None in map(records.read_copy, copies):
            yield f"a copy of {packed.layout.describe(number)} is damaged."


def _compare_descriptions(entry: PartEntry, part: Part | None) -> Iterator[str]:
    if part is None:
        return
    if _differ(part.dataset.attrs, entry.attrs):
        yield f"the attributes of {entry.file} differ."
    stored = {variable.name: variable for variable in entry.variables}
    for name in sorted(set(stored) ^ set(map(str, part.dataset.variables))):
        yield f"{name} is in only one of {entry.file} and its packed form."
    for name in (name for name in stored if name in part.dataset.variables):
        ours, theirs = stored[name], part.dataset.variables[name]
        form = theirs.dims, theirs.shape, lossless.type_name(theirs.dtype)
        if (ours.dims, ours.shape, ours.dtype) != form:
            yield f"the axes or type of {name} in {entry.file} differ."
        if _differ(theirs.attrs, ours.attrs):
            yield f"the attributes of {name} in {entry.file} differ."


def _differ(attrs: Mapping[Any, Any], stored: Mapping[str, Any]) -> bool:
    """As text, since an attribute of NaN does not equal itself."""
    ours, theirs = (
        json.dumps(a, sort_keys=True) for a in (lossless.encode_attributes(attrs), stored)
    )
    return ours != theirs


def _compare_exact(packed: PackedFile, entry: PartEntry, part: Part | None) -> Iterator[str]:
    for variable in entry.variables:
        for blob, index in exact_blocks(variable):
            try:
                stored = lossless.to_bytes(packed.block(blob, variable.dtype, shape_of(index)))
            except DamageError as error:
                yield str(error)
                continue
            if part and lossless.to_bytes(part.read(variable.name, index)) != stored:
                yield f"{variable.name} in {entry.file} differs, and should be exact."
    if part:
        part.release()


def _check_chunk(_: None, task: tuple[Model, Job, str]) -> tuple[int, list[float], list[str]]:
    _model, job, label = task
    largest, faults = [0.0] * len(job.slots), []
    try:
        blocks = decode_job(None, task)
    except DamageError as error:
        return job.chunk.bundle, largest, [str(error)]
    for number, slot in enumerate(job.slots):
        for (_steps, storage), original, restored in zip(
            slot.runs, job.originals[number], blocks[number], strict=True
        ):
            if original.size:
                broken, worst = storage.compare(original, restored, slot.series.bound)
                largest[number] = max(largest[number], worst)
                if count := np.count_nonzero(broken):
                    faults.append(
                        f"{label}: {count:,} values of {slot.series.label} differ from the "
                        f"original by more than the bound of {slot.series.bound:.4g} allows."
                    )
    return job.chunk.bundle, largest, faults
