"""An open `.fsz` file. Whatever it returns has passed its checksums."""

import base64
import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from dask.system import CPU_COUNT
from pydantic import ValidationError

from fieldsift.errors import FieldsiftError
from fieldsift.packing import lossless
from fieldsift.packing.chunks import Blocks, Job, decode_chunk
from fieldsift.packing.codec.model import Model
from fieldsift.packing.layout import Chunk, Layout
from fieldsift.packing.manifest import Manifest
from fieldsift.packing.records import DamageError, Records
from fieldsift.workers import map_jobs

THREADS = min(CPU_COUNT, 16)
_CACHED_VALUES = 48_000_000
_MALFORMED = (ValueError, TypeError, IndexError, OverflowError, RecursionError, struct.error)


class PackedFile:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        if not self.path.is_file():
            raise FieldsiftError(f"{path} is not a file.")
        self.records = Records.find(self.path)
        with refusing(f"The table of contents of {self.path}"):
            self.manifest = Manifest.from_bytes(self._payload(0, "the table of contents"))
            if self.manifest.record_count > self.records.size:
                raise ValueError(f"it claims {self.manifest.record_count} records")
            self.layout = Layout(self.manifest)
        bundles = self.manifest.bundles
        largest = max((len(b.series) * math.prod(b.chunk) for b in bundles), default=1)
        self.cached_chunk = lru_cache(max(2, min(_CACHED_VALUES // largest, 256)))(self._chunk)
        self.model = lru_cache(None)(self._model)
        self.block = lru_cache(8)(self._block)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.records.places[0][0].checksum)

    def payload(self, record: int) -> bytes:
        return self._payload(record, None)

    def require(self, records: Iterable[int]) -> None:
        """Fail before any work or allocation if one of these records is not there."""
        for record in records:
            if record not in self.records.places:
                self.payload(record)

    def job(self, record: int) -> tuple[Model, Job, str]:
        """All that `decode_job` needs, so that it can run far from the file."""
        chunk = self.layout.chunk(record)
        job = Job(chunk, self.layout.slots(chunk), payload=self.payload(record))
        return self.model(chunk.bundle), job, f"In {self.path}, {self.layout.describe(record)}"

    def decode(self, records: list[int]) -> Iterator[tuple[Chunk, Blocks]]:
        decoded = map_jobs(decode_job, None, map(self.job, records), THREADS)
        return zip(map(self.layout.chunk, records), decoded, strict=True)

    def _payload(self, record: int, label: str | None) -> bytes:
        payload = self.records.read(record)
        if payload is None:
            fault = "damaged" if record in self.records.places else "missing, cut short or damaged"
            raise DamageError(
                f"In {self.path}, {label or self.layout.describe(record)} is {fault}."
            )
        return payload

    def _chunk(self, record: int) -> Blocks:
        return decode_job(None, self.job(record))

    def _model(self, bundle: int) -> Model:
        with refusing(f"A model in {self.path}"):
            payload = self.payload(self.manifest.model_record(bundle))
            return Model.from_bytes(payload, len(self.manifest.bundles[bundle].series))

    def _block(self, blob: int | str, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
        with refusing(f"A block of exact values in {self.path}"):
            if isinstance(blob, str):
                return lossless.from_bytes(base64.b64decode(blob), dtype, shape)
            payload = self.payload(self.manifest.blob_record(blob))
            return lossless.decode_block(payload, dtype, shape)


def decode_job(_: None, task: tuple[Model, Job, str]) -> Blocks:
    model, job, label = task
    with refusing(label):
        return decode_chunk(model, job)


@contextmanager
def refusing(label: str) -> Iterator[None]:
    """A record can pass its checksum and still make no sense, if another program wrote it."""
    try:
        yield
    except _MALFORMED as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise DamageError(f"{label} is not valid: {cause}.") from error


@lru_cache(maxsize=2)
def _reopen(path: Path, checksum: int) -> PackedFile:
    packed = PackedFile(path)
    if packed.records.places[0][0].checksum != checksum:
        raise FieldsiftError(f"{path} was replaced while it was open.")
    return packed
