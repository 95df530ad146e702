"""Reading the maps of one piece, so that each chunk of its file is decompressed once."""

from __future__ import annotations

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache

import numpy as np

from fieldsift.archive.cubes import Read
from fieldsift.archive.pieces import Piece

CACHE_BYTES = 256 * 2**20
READ_BYTES = 64 * 2**20


class OpenedOnUse:
    """A file whose blocks are all in the cache is never opened."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.reader: Read | None = None

    def read(self, piece: Piece, key: dict[str, slice]) -> np.ndarray:
        self.reader = self.reader or self.stack.enter_context(piece.cube.opened())
        dims = piece.header.dims
        values = self.reader(piece.name, tuple(key[dim] for dim in dims))
        return np.moveaxis(values, [dims.index(dim) for dim in piece.frame.plane.dims], [-2, -1])


class _BlockCache:
    """The blocks read last. A chunk of many steps is then decompressed once, not once a step."""

    def __init__(self) -> None:
        self.blocks: OrderedDict[object, np.ndarray] = OrderedDict()
        self.bytes = 0
        self.lock = threading.Lock()

    def take(self, key: object) -> np.ndarray | None:
        with self.lock:
            if key in self.blocks:
                self.blocks.move_to_end(key)
            return self.blocks.get(key)

    def keep(self, key: object, block: np.ndarray) -> None:
        with self.lock:
            self.bytes += 0 if key in self.blocks else block.nbytes
            self.blocks[key] = block
            while self.bytes > CACHE_BYTES:
                self.bytes -= self.blocks.popitem(last=False)[1].nbytes


_CACHE = _BlockCache()


def read_piece(
    piece: Piece, offsets: np.ndarray, file: OpenedOnUse
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield positions in `offsets`, with their maps."""
    indices, corners = piece.locate(offsets)
    if math.prod(piece.block) == 1:
        for chosen in _neighbours(indices, max(1, READ_BYTES // piece.map_bytes)):
            yield chosen, _read_maps(piece, indices[chosen], file)
        return
    for corner, chosen in group_positions(corners):
        if math.prod(piece.block) * piece.map_bytes > CACHE_BYTES // 2:
            yield chosen, _read_maps(piece, indices[chosen], file)
            continue
        first = np.array(np.unravel_index(corner, piece.stack))
        shape = np.minimum(piece.block, piece.stack - first)
        key = (piece.cube.token, piece.name, piece.placement.window, corner)
        if (block := _CACHE.take(key)) is None:
            block = _read_maps(piece, first + np.indices(shape).reshape(len(shape), -1).T, file)
            _CACHE.keep(key, block)
        yield chosen, block[np.ravel_multi_index(tuple((indices[chosen] - first).T), shape)]


def _neighbours(indices: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Split maps into runs that one slice can fetch."""
    if len(indices) <= most and np.prod(np.ptp(indices, axis=0) + 1) <= len(indices):
        yield np.arange(len(indices))  # as with thousands of small files, where sorting is felt
        return
    along = int(np.ptp(indices, axis=0).argmax())
    others = np.delete(indices, along, axis=1)
    order = np.lexsort((indices[:, along], *others.T))
    breaks = (np.diff(indices[order, along]) > 1) | np.diff(others[order], axis=0).any(axis=1)
    for run in np.split(order, np.flatnonzero(breaks) + 1):
        yield from (run[start : start + most] for start in range(0, len(run), most))


def _read_maps(piece: Piece, indices: np.ndarray, file: OpenedOnUse) -> np.ndarray:
    """Read the box around these maps, in tiles if it is large, and keep only them."""
    first, last = indices.min(axis=0), indices.max(axis=0)
    box = {dim: slice(first[i], last[i] + 1) for i, dim in enumerate(piece.frame.stack)}
    picks = np.ravel_multi_index(tuple((indices - first).T), last - first + 1)
    depth = int(np.prod(last - first + 1))
    kept = slice(None) if np.array_equal(picks, np.arange(depth)) else picks
    (y, x), placement = piece.frame.plane.dims, piece.placement
    cells = READ_BYTES // (depth * piece.dtype.itemsize)
    width = max(1, cells // piece.chunks[y] // piece.chunks[x]) * piece.chunks[x]
    height = (
        max(1, cells // min(width, len(placement.columns)) // piece.chunks[y]) * piece.chunks[y]
    )
    maps = np.empty((len(indices), *placement.grid.shape), piece.dtype)
    for rows, row_runs in _tiles(placement.window[0], height):
        for columns, column_runs in _tiles(placement.window[1], width):
            values = file.read(piece, box | {y: rows, x: columns})
            values = values.reshape(depth, *values.shape[-2:])[kept]
            for (to_y, from_y), (to_x, from_x) in itertools.product(row_runs, column_runs):
                maps[:, to_y, to_x] = values[:, from_y, from_x]
    return maps


@lru_cache(maxsize=64)
def _tiles(window: bytes, size: int) -> list[tuple[slice, list[tuple[slice, slice]]]]:
    """Slices of the file's axis to read, each with (canonical, within-slice) runs to copy."""
    stored, tiles = np.frombuffer(window, np.intp), []
    order = np.argsort(stored)
    apart = (np.diff(stored[order]) > 1) | (np.diff(stored[order] // size) > 0)
    for tile in np.split(order, np.flatnonzero(apart) + 1):
        start, runs = int(stored[tile[0]]), []
        for run in np.split(tile, np.flatnonzero(abs(np.diff(tile)) > 1) + 1):
            low = int(stored[run[0]]) - start
            source = slice(low, low + len(run))
            if run[0] > run[-1]:
                source = slice(low + len(run) - 1, low - 1 if low else None, -1)
            runs.append((slice(run.min(), run.max() + 1), source))
        tiles.append((slice(start, start + len(tile)), runs))
    return tiles


def group_positions(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct label, with the positions that have it."""
    order = np.argsort(labels, kind="stable")
    for where in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(where):
            yield int(labels[where[0]]), where
