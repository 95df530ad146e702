"""The variables of a packed file as lazy arrays, which decode only what is asked for."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from fieldsift.packing.lossless import decode_attributes, numpy_type
from fieldsift.packing.manifest import Exact, Gridded, VariableEntry, count_blocks
from fieldsift.packing.reader import THREADS, PackedFile, refusing


class LazyArray(BackendArray):
    """Reduces every kind of indexing to one array of positions for each axis."""

    shape: tuple[int, ...]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._index)

    def _index(self, key: tuple[Any, ...]) -> np.ndarray:
        wanted = [
            np.arange(*entry.indices(length)) if isinstance(entry, slice) else np.asarray(entry)
            for entry, length in zip(key, self.shape, strict=True)
        ]
        values = self.read([np.atleast_1d(positions) for positions in wanted])
        return values.reshape([positions.size for positions in wanted if positions.ndim])

    def read(self, wanted: list[np.ndarray]) -> np.ndarray:
        raise NotImplementedError


class _StoredArray(LazyArray):
    def __init__(self, packed: PackedFile, part: int, number: int) -> None:
        self.packed, self.part, self.number = packed, part, number
        self.shape, self.dtype = self.variable.shape, numpy_type(self.variable.dtype)

    @property
    def variable(self) -> VariableEntry:
        return self.packed.manifest.parts[self.part].variables[self.number]

    def __deepcopy__(self, memo: Any) -> "_StoredArray":
        return self

    def read(self, wanted: list[np.ndarray]) -> np.ndarray:
        content = self.variable.content
        if isinstance(content, Exact):
            return self._read_blocks(content, wanted)
        return self._read_planes(content, wanted)

    def _read_blocks(self, content: Exact, wanted: list[np.ndarray]) -> np.ndarray:
        values = np.empty([positions.size for positions in wanted], self.dtype)
        counts = count_blocks(self.shape, content.block)
        homes = [positions // size for positions, size in zip(wanted, content.block, strict=True)]
        touched = [np.unique(home) for home in homes]
        for place in np.ndindex(*map(len, touched)):
            number, shape, targets, sources = 0, [], [], []
            for axis, size in enumerate(content.block):
                at = int(touched[axis][place[axis]])
                number = number * counts[axis] + at
                shape.append(min(size, self.shape[axis] - at * size))
                targets.append(np.flatnonzero(homes[axis] == at))
                sources.append(wanted[axis][targets[-1]] - at * size)
            block = self.packed.block(content.blobs[number], self.variable.dtype, tuple(shape))
            values[crossing(targets)] = block[crossing(sources)]
        return values

    def _read_planes(self, content: Gridded, wanted: list[np.ndarray]) -> np.ndarray:
        variable, layout = self.variable, self.packed.layout
        rows, columns = (wanted[axis] for axis in content.plane_axes)
        levels, planes = (
            _flatten(wanted, axes, self.shape) for axes in (content.level_axes, variable.step_axes)
        )
        requests = defaultdict(list)
        for i, level in enumerate(levels):
            for j, plane in enumerate(planes):
                for record in layout.locate(content, level, plane):
                    requests[record].append((i, j, level, plane))
        tiles = {}
        for chunk in map(layout.chunk, requests):
            y = np.flatnonzero((rows >= chunk.rows.start) & (rows < chunk.rows.stop))
            x = np.flatnonzero((columns >= chunk.columns.start) & (columns < chunk.columns.stop))
            if y.size and x.size:
                tiles[chunk.record] = chunk, y, x
        self.packed.require(tiles)
        values = np.empty((len(levels), len(planes), rows.size, columns.size), self.dtype)

        def fill(record: int) -> None:
            chunk, y, x = tiles[record]
            source = _outer(rows[y] - chunk.rows.start, columns[x] - chunk.columns.start)
            target = _outer(y, x)
            blocks = {
                run.level: (run.planes.start, block)
                for pair in zip(layout.runs(chunk), self.packed.cached_chunk(record), strict=True)
                for run, block in zip(*pair, strict=True)
                if run.variable is variable
            }
            for i, j, level, plane in requests[record]:
                first, block = blocks[level]
                values[i, j][target] = block[plane - first][source]

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(fill, tiles))
        order = (*content.level_axes, *variable.step_axes, *content.plane_axes)
        return values.reshape([wanted[axis].size for axis in order]).transpose(np.argsort(order))


def crossing(positions: list[np.ndarray]) -> Any:
    """An index for every combination of these positions, which keeps a scalar an array."""
    return (*np.ix_(*positions), ...)


def _flatten(wanted: list[np.ndarray], axes: tuple[int, ...], shape: tuple[int, ...]) -> list[int]:
    numbers = np.zeros(1, np.int64)
    for axis in axes:
        numbers = np.add.outer(numbers * shape[axis], wanted[axis]).ravel()
    return numbers.tolist()


def _outer(*positions: np.ndarray) -> tuple[Any, ...]:
    """Slices where they will do, since they copy several times faster."""
    if all((np.diff(along) == 1).all() for along in positions):
        return tuple(slice(along[0], along[-1] + 1) for along in positions)
    return np.ix_(*positions)


def open_part(packed: PackedFile, number: int) -> xr.Dataset:
    """One original file, group or hypercube, with nothing decoded."""
    part = packed.manifest.parts[number]
    with refusing(f"The description of {part.file} in {packed.path}"):
        variables = {
            entry.name: xr.Variable(
                entry.dims,
                indexing.LazilyIndexedArray(_StoredArray(packed, number, position)),
                decode_attributes(entry.attrs),
                {"preferred_chunks": _preferred_chunks(packed, entry)},
            )
            for position, entry in enumerate(part.variables)
        }
        dataset = xr.Dataset(variables, attrs=decode_attributes(part.attrs))
    return dataset.set_coords([entry.name for entry in part.variables if entry.is_coordinate])


def _preferred_chunks(packed: PackedFile, variable: VariableEntry) -> dict[str, int]:
    sizes = [max(length, 1) for length in variable.shape]
    if isinstance(content := variable.content, Exact):
        sizes = list(content.block)
    else:
        room = len(packed.layout.chunk(packed.layout.locate(content, 0, 0)[0]).steps)
        for axis in reversed(variable.step_axes):
            sizes[axis] = max(1, min(sizes[axis], room))
            room //= sizes[axis]
    return dict(zip(variable.dims, sizes, strict=True))
