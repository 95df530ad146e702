"""Turn a plan's input into the payloads of its records, or estimate what that will take."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fieldsift.packing import lossless
from fieldsift.packing.chunks import Job, encode_chunk, to_numbers
from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.series import Series
from fieldsift.packing.inputs import Part, read_chunk
from fieldsift.packing.layout import Layout, shape_of
from fieldsift.packing.learning.fit import fit_model
from fieldsift.packing.learning.windows import GOLDEN
from fieldsift.packing.manifest import Manifest
from fieldsift.packing.plan import Plan
from fieldsift.packing.reader import THREADS, PackedFile
from fieldsift.packing.records import HEADER_BYTES
from fieldsift.progress import track
from fieldsift.workers import map_jobs

_SAMPLE_VALUES = 14_000_000
_SAMPLE_CHUNKS = 4
_SAMPLED_BLOBS = 8
_BRIEF_EFFORT, _FULL_OVER_BRIEF_SECONDS = 0.25, 2


class Encoder:
    def __init__(self, plan: Plan, parts: list[Part], donor: PackedFile | None) -> None:
        """`donor` lends its models to the bundles that have the same fields and grid."""
        self.plan, self.parts, self.manifest = plan, parts, plan.manifest
        self.layout = Layout(plan.manifest)
        known = {} if donor is None else _bundles_by_labels(donor.manifest)
        self.reused = {
            bundle: donor.model(known[labels])
            for labels, bundle in _bundles_by_labels(self.manifest).items()
            if donor and labels in known
        }

    def blobs(self, numbers: Sequence[int]) -> Iterator[bytes]:
        def blocks() -> Iterator[np.ndarray]:
            for part, name, index in track([self.plan.blobs[n] for n in numbers], "Copying"):
                block = part.read(name, index)
                part.release()
                yield block

        return map_jobs(_encode_block, None, blocks(), THREADS)

    def models(self, bundles: Sequence[int], effort: float = 1.0) -> Iterator[Model]:
        samples = (self._sample(bundle) for bundle in bundles if bundle not in self.reused)
        fitted = map_jobs(_fit, effort, samples)
        return (self.reused.get(bundle) or next(fitted) for bundle in bundles)

    def chunks(self, models: Mapping[int, Model], records: Iterable[int]) -> Iterator[bytes]:
        return map_jobs(encode_chunk, models, map(self._job, records), THREADS)

    def estimate(self) -> tuple[int, float]:
        """Bytes and seconds still to come, from a few blobs, a brief fit and a few chunks."""
        size, seconds = (
            len(self.manifest.to_bytes()) + HEADER_BYTES * self.manifest.record_count,
            0.0,
        )
        lengths = [
            math.prod(shape_of(index)) * part.dataset[name].dtype.itemsize
            for part, name, index in self.plan.blobs
        ]
        blobs = _spread(range(len(lengths)), _SAMPLED_BLOBS)
        scale = sum(lengths) / max(1, sum(lengths[blob] for blob in blobs))
        start = time.perf_counter()
        size += round(scale * sum(map(len, self.blobs(blobs))))
        seconds += scale * (time.perf_counter() - start)
        for number, bundle in enumerate(self.manifest.bundles):
            start = time.perf_counter()
            (model,) = self.models([number], _BRIEF_EFFORT)
            seconds += _FULL_OVER_BRIEF_SECONDS * (time.perf_counter() - start)
            records = _spread(self.layout.records_of(number), THREADS)
            cells = sum(math.prod(self.layout.chunk(record).shape) for record in records)
            scale = math.prod(bundle.shape) / cells
            start = time.perf_counter()
            size += round(scale * sum(map(len, self.chunks({number: model}, records))))
            size += len(model.to_bytes())
            seconds += 2 * scale * (time.perf_counter() - start)  # once to write, once to check
        return size, seconds

    def _job(self, record: int) -> Job:
        chunk = self.layout.chunk(record)
        originals = read_chunk(dict(enumerate(self.parts)), self.layout, chunk)
        return Job(chunk, self.layout.slots(chunk), originals)

    def _sample(self, number: int) -> tuple[list[list[Series]], int]:
        """The first steps of a few chunks of a bundle, and the cells in each whole series."""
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
        return chunks, math.prod(bundle.shape)


def _fit(effort: float, sample: tuple[list[list[Series]], int]) -> Model:
    return fit_model(*sample, THREADS, effort)


def _encode_block(_: None, block: np.ndarray) -> bytes:
    return lossless.encode_block(block)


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
    return [int(s[int((0.5 + GOLDEN * n) % 1 * len(s))]) for n, s in enumerate(stretches)]
