"""Write a planned archive, record by record, so that an interrupted one can be taken up again."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from fieldsift.errors import FieldsiftError
from fieldsift.packing import lossless
from fieldsift.packing.checking import Verdict, check
from fieldsift.packing.chunks import Job, encode_chunk, to_numbers
from fieldsift.packing.codec.model import Model
from fieldsift.packing.inputs import Part, read_chunk
from fieldsift.packing.layout import Layout
from fieldsift.packing.learning.fit import fit_model
from fieldsift.packing.manifest import Manifest
from fieldsift.packing.plan import Plan
from fieldsift.packing.reader import THREADS, PackedFile
from fieldsift.packing.records import HEADER_BYTES, SIGNATURE, DamageError, Records, frame
from fieldsift.progress import track
from fieldsift.workers import map_jobs

_SAMPLE_VALUES = 14_000_000
_SAMPLE_CHUNKS = 4
_SPARE_SHARE = 0.005  # the most that second copies of records may add
_ESTIMATE_EFFORT = 0.15
_SAMPLED_BLOBS = 8


class Writer:
    def __init__(self, plan: Plan, parts: list[Part], donor: PackedFile | None) -> None:
        self.plan, self.parts, self.manifest = plan, parts, plan.manifest
        self.layout = Layout(plan.manifest)
        known = {} if donor is None else _bundles_by_labels(donor.manifest)
        self.reused = {
            bundle: donor.model(known[labels])
            for labels, bundle in _bundles_by_labels(self.manifest).items()
            if donor and labels in known
        }

    def write(self, output: Path, overwrite: bool) -> Verdict:
        """Nothing appears at `output` until it has been read back and compared with the input."""
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_name(f".{output.name}.partial")
        lock = partial.with_suffix(".lock")
        try:
            held = FileLock(lock).acquire(blocking=False)
        except Timeout:
            raise FieldsiftError(f"Another pack is writing {output}.") from None
        try:
            with held:
                with partial.open("ab") as file:
                    self._append_missing(file, partial)
                    os.fsync(file.fileno())
                verdict = check(PackedFile(partial), self.parts)
                refuse_existing(output, overwrite)
                partial.replace(output)
        except DamageError as error:
            partial.unlink()
            message = f"{output} was not written. Did the input change meanwhile? {error}"
            raise FieldsiftError(message) from error
        finally:
            lock.unlink(missing_ok=True)
        return verdict

    def estimate(self) -> tuple[int, float]:
        """Bytes and seconds still to come, from a brief fit and a few chunks."""
        size, seconds = float(len(self.manifest.to_bytes())), 0.0
        blobs = _spread(range(len(self.plan.blobs)), _SAMPLED_BLOBS)
        weights = [_count_bytes(*place) for place in self.plan.blobs]
        start = time.perf_counter()
        share = sum(weights) / max(1, sum(weights[blob] for blob in blobs))
        size += share * sum(len(self._encode_blob(blob)) for blob in blobs)
        seconds += share * (time.perf_counter() - start)
        for number, bundle in enumerate(self.manifest.bundles):
            start = time.perf_counter()
            model = self.reused.get(number) or self._fit(number, _ESTIMATE_EFFORT)
            # Training is about half of a full fit; the rest does not depend on the effort.
            seconds += 2 * (time.perf_counter() - start)
            start = time.perf_counter()
            jobs = [
                self._job(record) for record in _spread(self.layout.records_of(number), THREADS)
            ]
            share = math.prod(bundle.shape) / sum(math.prod(job.chunk.shape) for job in jobs)
            coded = map_jobs(encode_chunk, {number: model}, jobs, THREADS)
            size += len(model.to_bytes()) + share * sum(map(len, coded))
            seconds += 2 * share * (time.perf_counter() - start)  # once to write, once to check
        return round(size) + HEADER_BYTES * self.manifest.record_count, seconds

    def _append_missing(self, file: BinaryIO, partial: Path) -> None:
        manifest, contents = self.manifest, self.manifest.to_bytes()
        done = _keep_whole_records(file, partial, contents, manifest.record_count)

        def append(record: int, payload: bytes) -> None:
            file.write(frame(record, payload))
            file.flush()

        if not done:
            file.write(SIGNATURE)
            append(0, contents)
        blobs = [blob for blob in range(manifest.blobs) if manifest.blob_record(blob) >= done]
        for blob, payload in zip(blobs, self._encode_blobs(blobs), strict=True):
            append(manifest.blob_record(blob), payload)
        for number in range(len(manifest.bundles)):
            if (record := manifest.model_record(number)) >= done:
                append(record, (self.reused.get(number) or self._fit(number)).to_bytes())
        written = Records.find(partial)
        models = {
            number: Model.from_bytes(
                written.read(manifest.model_record(number)) or b"", len(bundle.series)
            )
            for number, bundle in enumerate(manifest.bundles)
        }
        records = range(max(done, self.layout.records.start), self.layout.records.stop)
        coded = map_jobs(encode_chunk, models, map(self._job, records), THREADS)
        for record, payload in zip(records, track(coded, "Packing", len(records)), strict=True):
            append(record, payload)

        # All chunks depend on the manifest, the coordinates and the models: copy what is cheap.
        room = _SPARE_SHARE * partial.stat().st_size
        lengths = {n: written.places[n][0].length for n in range(self.layout.records.start)}
        for record in sorted(lengths, key=lambda record: record and lengths[record]):
            if lengths[record] + HEADER_BYTES <= room:
                room -= lengths[record] + HEADER_BYTES
                append(record, written.read(record) or b"")

    def _encode_blob(self, blob: int) -> bytes:
        return next(self._encode_blobs([blob]))

    def _encode_blobs(self, blobs: list[int]) -> Iterator[bytes]:
        def blocks() -> Iterator[np.ndarray]:
            for part, name, index in track([self.plan.blobs[blob] for blob in blobs], "Copying"):
                block = part.read(name, index)
                part.release()
                yield block

        return map_jobs(_encode_block, None, blocks(), THREADS)

    def _job(self, record: int) -> Job:
        chunk = self.layout.chunk(record)
        originals = read_chunk(dict(enumerate(self.parts)), self.layout, chunk)
        return Job(chunk, self.layout.slots(chunk), originals)

    def _fit(self, number: int, effort: float = 1.0) -> Model:
        bundle = self.manifest.bundles[number]
        records = _spread(self.layout.records_of(number), _SAMPLE_CHUNKS)
        step_values = len(records) * len(bundle.series) * math.prod(bundle.chunk[1:])
        steps = max(4, _SAMPLE_VALUES // step_values)
        chunks = [
            [
                replace(s, values=s.values[:steps].copy(), skipped=s.skipped[:steps].copy())
                for s in to_numbers(self._job(record))
            ]
            for record in records
        ]
        with threadpool_limits(1):  # The series train side by side instead.
            return fit_model(chunks, math.prod(bundle.shape), THREADS, effort)


def refuse_existing(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise FieldsiftError(f"{output} exists. Choose another name, or add --overwrite.")


def _keep_whole_records(file: BinaryIO, partial: Path, contents: bytes, most: int) -> int:
    """Cut an earlier attempt back to its last whole record; to nothing if it was for other data."""
    done = end = 0
    with partial.open("rb") as earlier:
        opening = SIGNATURE + frame(0, contents)
        same = earlier.read(len(opening)) == opening
    if same:
        records = Records.find(partial)
        while done < most and (copies := records.places.get(done)):
            if records.read_copy(copies[0]) is None:
                break
            done, end = done + 1, copies[0].start + copies[0].length
    file.truncate(end)
    return done


def _bundles_by_labels(manifest: Manifest) -> Mapping[tuple[object, ...], int]:
    return {
        (*bundle.shape[1:], *(manifest.series[series].label for series in bundle.series)): number
        for number, bundle in enumerate(manifest.bundles)
    }


def _spread(items: range, count: int) -> list[int]:
    """Evenly spread; the golden ratio keeps them from all falling on one tile of the grid."""
    if len(items) <= count:
        return list(items)
    stretches = np.array_split(items, count)
    return [int(s[int((0.5 + 0.618 * n) % 1 * len(s))]) for n, s in enumerate(stretches)]


def _encode_block(_: None, block: np.ndarray) -> bytes:
    return lossless.encode_block(block)


def _count_bytes(part: Part, name: str, index: tuple[slice, ...]) -> int:
    return math.prod(s.stop - s.start for s in index) * part.dataset[name].dtype.itemsize
