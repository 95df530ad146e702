"""Stored values to a chunk's bytes, and back.

The predictor codes most cells. The others (missing, infinite, fill values, far out of range, zeros
among signed values) are kept verbatim, and so is any cell whose restored value broke a guarantee.
"""

import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fieldsift.packing import lossless
from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.predictor import BIN, PLAIN, Predictor
from fieldsift.packing.codec.series import LARGEST, Coded, Series, Trace, code_series
from fieldsift.packing.layout import Chunk, Slot
from fieldsift.packing.storage import undeclared_fills

Blocks = list[list[np.ndarray]]  # for each series and each of its runs, (planes, rows, columns)

_HEAD = struct.Struct("<dd??II")  # `_Range`, whether plain, lengths of the two parts
_SKIPPED, _PATCHED = 1, 2


class Job(NamedTuple):
    chunk: Chunk
    slots: list[Slot]
    originals: Blocks = []  # noqa: RUF012
    payload: bytes = b""


class _Range(NamedTuple):
    low: float
    high: float
    pinned: bool


def to_numbers(job: Job) -> list[Series]:
    return [_quantize(job.chunk, *pair)[0] for pair in zip(job.slots, job.originals, strict=True)]


def encode_chunk(models: Mapping[int, Model], job: Job) -> bytes:
    model = models[job.chunk.bundle]
    traces: dict[int, Trace] = {}
    sections, checksum = [], 0
    for number in model.order:
        slot, originals = job.slots[number], job.originals[number]
        series, limits = _quantize(job.chunk, slot, originals)
        coded, plain = _code(series, model[number], traces)
        traces[number] = coded.trace
        classes = np.zeros(job.chunk.shape, np.uint8)
        kept = []
        for (steps, storage), original, restored in zip(
            slot.runs, originals, _restore(coded.values, slot, limits), strict=True
        ):
            broken = storage.compare(original, restored, slot.series.bound)[0]
            classes[steps] = np.where(series.skipped[steps], _SKIPPED, broken * _PATCHED)
            verbatim = classes[steps] > 0
            restored[verbatim] = original[verbatim]
            kept.append(original[verbatim])
            checksum = zlib.crc32(lossless.to_bytes(restored), checksum)
        extra = _write_verbatim(classes, kept)
        sections += [_HEAD.pack(*limits, plain, len(extra), len(coded.stream)), extra, coded.stream]
    return b"".join([*sections, struct.pack("<I", checksum)])


def decode_chunk(model: Model, job: Job) -> Blocks:
    """Raises ValueError or struct.error unless it gives the very bytes that the writer checked."""
    traces: dict[int, Trace] = {}
    blocks: Blocks = [[] for _ in job.slots]
    position = checksum = 0
    for number in model.order:
        low, high, pinned, plain, extra_bytes, stream_bytes = _HEAD.unpack_from(
            job.payload, position
        )
        slot, predictor = job.slots[number], PLAIN if plain else model[number]
        middle = position + _HEAD.size + extra_bytes
        position = middle + stream_bytes
        classes, kept = _read_verbatim(job.payload[middle - extra_bytes : middle], job.chunk, slot)
        skipped = np.ones(job.chunk.shape, bool)
        for steps, _ in slot.runs:
            skipped[steps] = classes[steps] == _SKIPPED
        limits = _Range(low, high, pinned)
        series = _series(np.zeros(skipped.shape, np.int32), skipped, job.chunk, slot, limits)
        parents = [traces[parent] for parent in predictor.parents]
        coded = code_series(series, predictor, parents, job.payload[middle:position])
        traces[number] = coded.trace
        blocks[number] = list(_restore(coded.values, slot, limits))
        for (steps, _), restored, verbatim in zip(slot.runs, blocks[number], kept, strict=True):
            restored[classes[steps] > 0] = verbatim
            checksum = zlib.crc32(lossless.to_bytes(restored), checksum)
    if job.payload[position:] != struct.pack("<I", checksum):
        raise ValueError("its values do not match their checksum")
    return blocks


def _code(series: Series, predictor: Predictor, traces: Mapping[int, Trace]) -> tuple[Coded, bool]:
    """A confident predictor can fail badly on weather unlike its own; then the plain one serves."""
    fitted = code_series(series, predictor, [traces[parent] for parent in predictor.parents])
    slopes = np.abs(np.diff(series.values[::4], axis=2)).astype(np.float32) / BIN
    rough_bits = 1 + np.log2(1 + 2 * slopes).sum() / max(slopes.size, 1)
    if 8 * len(fitted.stream) > rough_bits * np.count_nonzero(~series.skipped):
        plain = code_series(series, PLAIN, [])
        if len(plain.stream) < len(fitted.stream):
            return plain, True
    return fitted, False


def _quantize(chunk: Chunk, slot: Slot, originals: list[np.ndarray]) -> tuple[Series, _Range]:
    values = np.full(chunk.shape, np.nan)
    for (steps, storage), original in zip(slot.runs, originals, strict=True):
        values[steps] = storage.to_values(original)
    unit = slot.series.unit
    with np.errstate(all="ignore"):
        numbers = np.rint(values / unit) - slot.series.origin
    coded = (np.abs(numbers) < LARGEST) & ~undeclared_fills(values)
    low = np.min(values, where=coded, initial=np.inf)
    zeros = coded & (values == 0)
    # Rain often dips a hair below zero. Raising those cells spares a map of the zeros.
    pinned = bool(zeros.any() and low >= -(BIN // 2) * unit)
    if not pinned:
        coded &= ~zeros
    high = np.max(values, where=coded, initial=-np.inf)
    limits = _Range(0.0 if pinned else low, high, pinned) if coded.any() else _Range(0, 0, False)
    return _series(np.where(coded, numbers, 0), ~coded, chunk, slot, limits), limits


def _series(
    numbers: np.ndarray, skipped: np.ndarray, chunk: Chunk, slot: Slot, limits: _Range
) -> Series:
    lowest = highest = 0
    if not skipped.all():
        ends = [end / slot.series.unit if slot.series.unit else math.nan for end in limits[:2]]
        lowest, highest = np.rint(ends) - slot.series.origin
        if not -LARGEST < lowest <= highest < LARGEST:
            raise ValueError("its range of values is impossible")
    place = (chunk.rows.start, chunk.columns.start, chunk.grid[0], chunk.grid[1])
    numbers = np.clip(numbers, lowest, highest).astype(np.int32)
    return Series(numbers, skipped, int(lowest), int(highest), limits.pinned, place)


def _restore(numbers: np.ndarray, slot: Slot, limits: _Range) -> Iterator[np.ndarray]:
    for steps, storage in slot.runs:
        with np.errstate(over="ignore"):
            values = (numbers[steps] + np.float64(slot.series.origin)) * slot.series.unit
        values[values < limits.low] = limits.low
        values[values > limits.high] = limits.high
        yield storage.from_values(values)


def _write_verbatim(classes: np.ndarray, kept: list[np.ndarray]) -> bytes:
    """Two bit planes for the classes, then the values of each run; nothing if there are none."""
    if not classes.any():
        return b""
    flags = np.packbits(np.stack([classes == _SKIPPED, classes == _PATCHED]))
    parts = [lossless.squeeze(flags.tobytes()), *map(lossless.encode_block, kept)]
    return struct.pack(f"<{len(parts)}I", *map(len, parts)) + b"".join(parts)


def _read_verbatim(extra: bytes, chunk: Chunk, slot: Slot) -> tuple[np.ndarray, list[np.ndarray]]:
    if not extra:
        return np.zeros(chunk.shape, np.uint8), [np.empty(0, s.dtype) for _, s in slot.runs]
    lengths = struct.unpack_from(f"<{len(slot.runs) + 1}I", extra)
    ends = np.cumsum([4 * len(lengths), *lengths])
    parts = [extra[end - length : end] for end, length in zip(ends[1:], lengths, strict=True)]
    bits = 2 * math.prod(chunk.shape)
    flags = np.unpackbits(np.frombuffer(lossless.expand(parts[0], -(-bits // 8)), np.uint8))
    skipped, patched = flags[:bits].reshape(2, *chunk.shape)
    classes = skipped * np.uint8(_SKIPPED) + patched * np.uint8(_PATCHED)
    return classes, [
        lossless.decode_block(
            part, lossless.type_name(storage.dtype), (int(np.count_nonzero(classes[steps])),)
        )
        for part, (steps, storage) in zip(parts[1:], slot.runs, strict=True)
    ]
