"""Write a planned archive, record by record, so that an interrupted one can be taken up again."""

import os
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from fieldsift.atomic import refuse_existing
from fieldsift.errors import FieldsiftError
from fieldsift.packing.checking import Verdict, check
from fieldsift.packing.codec.model import Model
from fieldsift.packing.encoder import Encoder
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.records import HEADER_BYTES, SIGNATURE, DamageError, Records, frame
from fieldsift.progress import track

_SPARE_SHARE = 0.005  # the most that second copies of records may add


def write_archive(encoder: Encoder, output: Path, overwrite: bool) -> Verdict:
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
                _append_missing(encoder, file, partial)
                os.fsync(file.fileno())
            verdict = check(PackedFile(partial), encoder.parts)
            refuse_existing(output, overwrite)
            partial.replace(output)
    except DamageError as error:
        partial.unlink()
        message = f"{output} was not written. Did the input change meanwhile? {error}"
        raise FieldsiftError(message) from error
    finally:
        lock.unlink(missing_ok=True)
    return verdict


def _append_missing(encoder: Encoder, file: BinaryIO, partial: Path) -> None:
    manifest, contents = encoder.manifest, encoder.manifest.to_bytes()
    done = _keep_whole_records(file, partial, contents, manifest.record_count)

    def append(record: int, payload: bytes) -> None:
        file.write(frame(record, payload))
        file.flush()

    if not done:
        file.write(SIGNATURE)
        append(0, contents)
    blobs = [blob for blob in range(manifest.blobs) if manifest.blob_record(blob) >= done]
    for blob, payload in zip(blobs, encoder.blobs(blobs), strict=True):
        append(manifest.blob_record(blob), payload)
    bundles = [n for n in range(len(manifest.bundles)) if manifest.model_record(n) >= done]
    for bundle, model in zip(bundles, encoder.models(bundles), strict=True):
        append(manifest.model_record(bundle), model.to_bytes())
    written = Records.find(partial)
    models = {
        n: Model.from_bytes(written.read(manifest.model_record(n)) or b"", len(bundle.series))
        for n, bundle in enumerate(manifest.bundles)
    }
    chunks = encoder.layout.records
    records = range(max(done, chunks.start), chunks.stop)
    coded = track(encoder.chunks(models, records), "Packing", len(records))
    for record, payload in zip(records, coded, strict=True):
        append(record, payload)

    # All chunks depend on the manifest, the coordinates and the models: copy what is cheap.
    room = _SPARE_SHARE * partial.stat().st_size
    lengths = {n: written.places[n][0].length for n in range(chunks.start)}
    for record in sorted(lengths, key=lambda record: record and lengths[record]):
        if lengths[record] + HEADER_BYTES <= room:
            room -= lengths[record] + HEADER_BYTES
            append(record, written.read(record) or b"")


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
