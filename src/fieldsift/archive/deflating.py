"""Filling the compressed variables of a NetCDF 4 file that is already laid out.

HDF5 deflates with zlib, on one thread. libdeflate makes the same format twice as fast and on
several threads, so whole chunks are handed to HDF5 ready-made.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np

Part = tuple[str, tuple[slice, ...], np.ndarray]  # a variable's name, where to write, and what

_CHUNK_CACHE_BYTES = 2**20  # for each variable
_MOST_THREADS = 8


def fill(path: Path, parts: Iterable[Part]) -> None:
    """The variables must have the shuffle and deflate filters, and no others."""
    with (
        _PatientFile(path, "r+") as stream,
        h5py.File(stream, "r+", rdcc_nbytes=_CHUNK_CACHE_BYTES) as file,
        ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads,
    ):
        targets: dict[str, h5py.Dataset] = {}  # Closing one would flush its unfinished chunks.
        for name, key, values in parts:
            _store(targets.setdefault(name, file[name]), key, values, threads)
            if stream.failure:
                break


def _store(
    target: h5py.Dataset, key: tuple[slice, ...], values: np.ndarray, threads: Executor
) -> None:
    whole = {}
    for place in target.iter_chunks(key):
        pairs = zip(place, key, strict=True)
        piece = values[tuple(slice(p.start - k.start, p.stop - k.start) for p, k in pairs)]
        if piece.shape == target.chunks:
            whole[tuple(axis.start for axis in place)] = np.asarray(piece, target.dtype)
        else:
            target[place] = piece
    for corner, deflated in zip(whole, threads.map(_deflate, whole.values()), strict=True):
        target.id.write_direct_chunk(corner, deflated)


def _deflate(chunk: np.ndarray) -> bytes | bytearray:
    shuffled = chunk.ravel().view(np.uint8).reshape(-1, chunk.itemsize).T.tobytes()
    return imagecodecs.deflate_encode(shuffled, level=1)


class _PatientFile(io.FileIO):
    """Raises a failed write only on leaving: HDF5 crashes if it meets a full disk as it closes."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0

    def __exit__(self, *exception: Any) -> None:
        self.close()
        if self.failure:
            raise self.failure
