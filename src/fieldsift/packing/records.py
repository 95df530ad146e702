"""The frame of a `.fsz` file: a signature, then numbered records that each check themselves."""

import mmap
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fieldsift.errors import FieldsiftError

VERSION = 1
_MAGIC = b"\x89FSZ\r\n"
SIGNATURE = _MAGIC + bytes([VERSION, 255 - VERSION])
_MARKER = b"\xf5REC"
_HEADER = struct.Struct("<4sIII")  # marker, number, length, payload checksum
HEADER_BYTES = _HEADER.size + 4  # with the checksum of the header itself


class DamageError(FieldsiftError):
    """A part of a packed file cannot be trusted."""


class Record(NamedTuple):
    start: int
    length: int
    checksum: int


def frame(number: int, payload: bytes) -> bytes:
    header = _HEADER.pack(_MARKER, number, len(payload), zlib.crc32(payload))
    return header + struct.pack("<I", zlib.crc32(header)) + payload


@dataclass
class Records:
    """Where a file's records lie. A number may have a spare copy."""

    path: Path
    size: int
    places: dict[int, list[Record]] = field(default_factory=dict)
    gaps: list[range] = field(default_factory=list)  # bytes that belong to no record

    @classmethod
    def find(cls, path: Path) -> "Records":
        """Hop from header to header; after a broken one, search for the next that is whole."""
        records = cls(path, path.stat().st_size)
        with path.open("rb", buffering=0) as file:
            signature = file.read(len(SIGNATURE))
            version = signature[len(_MAGIC) :]
            if signature.startswith(_MAGIC) and sum(version) == 255 and version[0] > VERSION:
                raise FieldsiftError(
                    f"{path} has format version {version[0]}, and this fieldsift reads up to "
                    f"{VERSION}. Upgrade fieldsift."
                )
            position = len(SIGNATURE)
            if signature != SIGNATURE:
                records.gaps.append(range(position))
            while position < records.size:
                file.seek(position)
                following = records._note(position, file.read(HEADER_BYTES))
                if following is None:
                    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                        following = content.find(_MARKER, position + 1)
                    following = records.size if following < 0 else following
                    joined = records.gaps and records.gaps[-1].stop == position
                    start = records.gaps.pop().start if joined else position
                    records.gaps.append(range(start, following))
                position = following
        if signature != SIGNATURE and not records.places:
            raise FieldsiftError(f"{path} is not a file that `fieldsift pack` wrote.")
        return records

    def read(self, number: int) -> bytes | None:
        """The payload, or None if no copy of it is whole."""
        copies = (self.read_copy(record) for record in self.places.get(number, ()))
        return next((payload for payload in copies if payload is not None), None)

    def read_copy(self, record: Record) -> bytes | None:
        with self.path.open("rb") as file:
            file.seek(record.start)
            payload = file.read(record.length)
        whole = len(payload) == record.length and zlib.crc32(payload) == record.checksum
        return payload if whole else None

    def _note(self, position: int, header: bytes) -> int | None:
        if len(header) < HEADER_BYTES or header[-4:] != struct.pack("<I", zlib.crc32(header[:-4])):
            return None
        marker, number, length, checksum = _HEADER.unpack_from(header)
        end = position + HEADER_BYTES + length
        if marker != _MARKER or end > self.size:
            return None
        self.places.setdefault(number, []).append(Record(end - length, length, checksum))
        return end
