"""Reading maps by address, one chunk of the files at a time.

Every 2-D map in the archive has an address: its rank when all pieces are laid end to end.
"""

from __future__ import annotations

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fieldsift.archive.cubes import Cube, Header, Read
from fieldsift.archive.frames import Frame
from fieldsift.archive.placement import Placement

NOWHERE = -1
CACHE_BYTES = 256 * 2**20
READ_BYTES = 64 * 2**20
_STEPS_IN_FLOAT32 = 2**21  # with room for the rounding of unpacking and packing


@dataclass(frozen=True, eq=False)
class Piece:
    """One variable of one file."""

    cube: Cube
    name: str
    frame: Frame
    placement: Placement

    @property
    def header(self) -> Header:
        return self.cube.headers[self.name]

    @cached_property
    def stack(self) -> tuple[int, ...]:
        return tuple(self.frame.stack.values()) or (1,)

    @cached_property
    def chunks(self) -> dict[str, int]:
        """Unchunked values lie in C order, so the axes that follow y or x come all together."""
        header, sizes = self.header, self.frame.sizes
        outer = min(header.dims.index(dim) for dim in self.frame.plane.dims)
        chunks = header.chunks or (*[1] * (outer + 1), *header.shape[outer + 1 :])
        return {dim: min(size, sizes[dim]) for dim, size in zip(sizes, chunks, strict=True)}

    @cached_property
    def block(self) -> tuple[int, ...]:
        """How many maps along each stacked dimension are stored together."""
        return tuple(self.chunks[dim] for dim in self.frame.stack) or (1,)

    @property
    def map_bytes(self) -> int:
        return math.prod(self.placement.grid.shape) * self.dtype.itemsize

    @cached_property
    def dtype(self) -> np.dtype:
        """float32, unless that would lose something that the file holds."""
        stored = self.header.dtype
        exact = stored.itemsize < 4 or stored == "float32" or "scale_factor" in self.header.attrs
        return np.dtype("float32" if exact else "float64")

    @property
    def packing(self) -> tuple[tuple[str, Any], ...]:
        """How it is stored as integers, if its float32 values lead back to those very integers."""
        stored, attrs = self.header.dtype, self.header.attrs
        if stored.kind not in "iu" or "_FillValue" not in attrs or "_Unsigned" in attrs:
            return ()
        keys = [key for key in ("scale_factor", "add_offset", "_FillValue") if key in attrs]
        packing = {key: np.ravel(attrs[key])[0] for key in keys}
        offset, step = float(packing.get("add_offset", 0)), float(packing.get("scale_factor", 1))
        resolved = step and abs(offset / step) + np.iinfo(stored).max < _STEPS_IN_FLOAT32
        return (("dtype", stored.name), *packing.items()) if resolved else ()

    def locate(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each map, its index along the stacked dimensions, and its block's first offset."""
        indices = np.stack(np.unravel_index(offsets, self.stack), axis=1)
        corners = indices - indices % self.block
        return indices, np.ravel_multi_index(tuple(corners.T), self.stack)


class Maps:
    """`shape` is that of the pieces that will be read; others may be on another grid."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        shape: tuple[int, int] = (0, 0),
        missing: Sequence[float] = (),
    ) -> None:
        self.pieces, self.shape, self.missing = pieces, shape, missing
        self.starts = np.cumsum([0, *(math.prod(piece.stack) for piece in pieces)])

    def piece_at(self, address: int) -> Piece:
        return self.pieces[int(np.searchsorted(self.starts, address, side="right")) - 1]

    def blocks(self, addresses: np.ndarray) -> np.ndarray:
        """A number for each map, shared by those that are stored together."""
        numbers = np.empty_like(addresses)
        for piece, start, where in self._by_piece(addresses):
            numbers[where] = start + piece.locate(addresses[where] - start)[1]
        return numbers

    def shared_packing(self, addresses: np.ndarray) -> dict[str, Any]:
        """The packing of these maps, if they all have the same one."""
        packings = {piece.packing for piece, _, _ in self._by_piece(addresses)}
        return dict(packings.pop()) if len(packings) == 1 else {}

    def read(self, addresses: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        """Canonical maps, shaped (*addresses.shape, y, x); NaN for `NOWHERE`."""
        flat = addresses.ravel()
        shape = self.shape
        maps = np.empty((len(flat), *shape), dtype)
        maps[flat == NOWHERE] = np.nan
        for _, wanted in itertools.groupby(self._by_piece(flat), key=lambda item: item[0].cube):
            with ExitStack() as stack:
                file = _OpenedOnUse(stack)
                for piece, start, where in wanted:
                    for chosen, values in _read_piece(piece, flat[where] - start, file):
                        maps[where[chosen]] = values
        for value in self.missing:
            maps[maps.astype(np.float32, copy=False) == np.float32(value)] = np.nan
        return maps.reshape(*addresses.shape, *shape)

    def read_filled(
        self, addresses: np.ndarray, spares: np.ndarray, dtype: Any = np.float32
    ) -> np.ndarray:
        """As `read`, with gaps filled from the maps at `spares`, where there are any."""
        maps = self.read(addresses, dtype)
        if (backed := spares != NOWHERE).any():
            backed &= np.isnan(maps).any(axis=(-2, -1))
            if backed.any():
                gapped = maps[backed]
                maps[backed] = np.where(np.isnan(gapped), self.read(spares[backed], dtype), gapped)
        return maps

    def _by_piece(self, addresses: np.ndarray) -> Iterator[tuple[Piece, int, np.ndarray]]:
        for number, where in _groups(np.searchsorted(self.starts, addresses, side="right") - 1):
            if number != NOWHERE:
                yield self.pieces[number], self.starts[number], where


class _OpenedOnUse:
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


def _read_piece(
    piece: Piece, offsets: np.ndarray, file: _OpenedOnUse
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield positions in `offsets`, with their maps."""
    indices, corners = piece.locate(offsets)
    if math.prod(piece.block) == 1:
        for chosen in _neighbours(indices, max(1, READ_BYTES // piece.map_bytes)):
            yield chosen, _read_maps(piece, indices[chosen], file)
        return
    for corner, chosen in _groups(corners):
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
    if len(indices) == 1:  # as with thousands of small files, where the sorting would be felt
        yield np.zeros(1, int)
        return
    along = int(np.ptp(indices, axis=0).argmax())
    others = np.delete(indices, along, axis=1)
    order = np.lexsort((indices[:, along], *others.T))
    breaks = (np.diff(indices[order, along]) > 1) | np.diff(others[order], axis=0).any(axis=1)
    for run in np.split(order, np.flatnonzero(breaks) + 1):
        yield from (run[start : start + most] for start in range(0, len(run), most))


def _read_maps(piece: Piece, indices: np.ndarray, file: _OpenedOnUse) -> np.ndarray:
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


def _groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(labels, kind="stable")
    for where in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(where):
            yield int(labels[where[0]]), where
