"""Many packed files as one dataset, with nothing dropped and nothing read.

Times, leads, members and levels are united, and a variable is NaN where no file has it. Other
things that share a name but differ, such as two grids or two heights, are told apart by a suffix.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from fieldsift.errors import FieldsiftError
from fieldsift.packing.arrays import open_part
from fieldsift.packing.fields import role
from fieldsift.packing.manifest import Exact, Gridded, VariableEntry
from fieldsift.packing.pieces import Joined, JoinedArray, Piece
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.uniting import UnitedAxes

_KEPT_ENCODING = ("units", "calendar", "coordinates", "preferred_chunks")


class Mosaic:
    def __init__(
        self, packed: PackedFile, parts: Sequence[int], decoding: Mapping[str, Any]
    ) -> None:
        self.packed, self.decoding = packed, decoding
        self.datasets = {
            number: xr.decode_cf(open_part(packed, number), **decoding) for number in parts
        }
        axes = UnitedAxes(self.datasets)
        self.sizes, self.indexes, self._places = axes.sizes, axes.indexes, axes.places
        self._united = set(axes.sizes)
        self.variables: dict[str, Joined] = {}
        self._taken: dict[str, np.ndarray] = {}
        self._names: dict[tuple[int, str], str] = {}
        self._grids: dict[str, list[tuple[Hashable, str]]] = defaultdict(list)
        for number in parts:
            self._add_part(number)
        self._taken.clear()

    def to_dataset(self) -> xr.Dataset:
        variables = {name: self._assemble(joined) for name, joined in self.variables.items()}
        attrs = {k: v for d in reversed(self.datasets.values()) for k, v in d.attrs.items()}
        dataset = xr.Dataset(self.indexes | variables, attrs=attrs)
        return dataset.set_coords([name for name, v in self.variables.items() if v.is_coordinate])

    def keep_rows(self, dim: str, rows: np.ndarray) -> None:
        moved = np.full(self.sizes[dim] + 1, -1)
        moved[rows] = np.arange(rows.size)
        self.sizes[dim] = rows.size
        if dim in self.indexes:
            self.indexes[dim] = self.indexes[dim][rows]
        for joined in self.variables.values():
            for axis in (axis for axis, name in enumerate(joined.dims) if name == dim):
                for piece in joined.pieces:
                    piece.positions[axis] = moved[piece.positions[axis]]

    def _assemble(self, joined: Joined) -> xr.Variable:
        first = joined.pieces[0]
        array = JoinedArray(joined.pieces, tuple(self.sizes[dim] for dim in joined.dims))
        encoding = {k: v for k, v in first.variable.encoding.items() if k in _KEPT_ENCODING}
        if "coordinates" in encoding:
            named = (self._names.get((first.part, n)) for n in encoding["coordinates"].split())
            encoding["coordinates"] = " ".join(n for n in named if n in self.variables) or None
        encoding["preferred_chunks"] = {
            dim: size
            for dim, size in encoding.get("preferred_chunks", {}).items()
            if dim in joined.dims
        }
        lazy = indexing.LazilyIndexedArray(array)
        return xr.Variable(joined.dims, lazy, first.variable.attrs, encoding)

    def _add_part(self, number: int) -> None:
        dataset, part = self.datasets[number], self.packed.manifest.parts[number]
        entries = {entry.name: entry for entry in part.variables}
        axes = {
            str(dim): self._place_axis(number, str(dim), entries.get(str(dim)))
            for dim in dataset.dims
        }
        promoted = [n for n in entries if (number, n) in self._places and n not in dataset.dims]
        axes |= {name: (name, self._places[number, name]) for name in promoted}
        for name, entry in entries.items():
            variable, is_coordinate = dataset.variables[name], name in dataset.coords
            if name in promoted or name in dataset.indexes:
                continue
            follows = not is_coordinate or role(dataset, name) == "time"
            leading = [
                p for p in promoted if not is_coordinate or role(dataset, p) in ("time", "lead")
            ]
            placed = [axes[str(dim)] for dim in (*(leading if follows else ()), *variable.dims)]
            piece = Piece(number, entry, variable, [positions for _, positions in placed])
            dims = tuple(dim for dim, _ in placed)
            prefix = "".join(f"{group}_" for group in part.group.split("/") if group)
            self._names[number, name] = self._add_piece(prefix + name, dims, is_coordinate, piece)

    def _place_axis(
        self, number: int, dim: str, entry: VariableEntry | None
    ) -> tuple[str, np.ndarray]:
        if (number, dim) in self._places:
            return dim, self._places[number, dim]
        dataset = self.datasets[number]
        size, labels = dataset.sizes[dim], dataset.indexes.get(dim)
        identity = size, None if labels is None else tuple(labels)
        name = next((name for known, name in self._grids[dim] if known == identity), None)
        if name is None:
            name = next(
                n for n in _suffixed(dim) if n not in self.sizes and n not in self.variables
            )
            self._grids[dim].append((identity, name))
            self.sizes[name] = size
            if labels is not None:
                index = dataset.variables[dim]
                self.indexes[name] = xr.Variable(
                    name, index.to_numpy(), index.attrs, index.encoding
                )
        return name, np.arange(size)

    def _add_piece(
        self, wanted: str, dims: tuple[str, ...], is_coordinate: bool, piece: Piece
    ) -> str:
        united = [axis for axis, dim in enumerate(dims) if dim in self._united]
        cells = np.ix_(*(piece.positions[axis] for axis in united))
        for name in (name for name in _suffixed(wanted) if name not in self.sizes):
            if name not in self.variables:
                self.variables[name] = Joined(dims, is_coordinate)
                self._taken[name] = np.zeros([self.sizes[dims[axis]] for axis in united], bool)
            joined = self.variables[name]
            if joined.dims != dims or not all(_alike(piece, other) for other in joined.pieces[:1]):
                continue
            overlap = self._taken[name][cells]
            if overlap.any() and not self._repeats(piece, joined, united, overlap):
                parts = self.packed.manifest.parts
                is_field = isinstance(piece.entry.content, Gridded) or (united and len(dims) > 2)
                if not is_field or parts[piece.part].file == parts[joined.pieces[0].part].file:
                    continue
                raise FieldsiftError(
                    f"{wanted} in {parts[piece.part].file} overlaps another "
                    f"file of {self.packed.path} with different values, so they do not form one "
                    "dataset. Unpack to a folder instead."
                )
            self._taken[name][cells] = True
            if not (joined.pieces and overlap.all()):
                joined.pieces.append(piece)
            return name
        raise AssertionError("there is always another suffix")

    def _repeats(
        self, piece: Piece, joined: Joined, united: list[int], overlap: np.ndarray
    ) -> bool:
        """Whether a piece only says again, to within the bounds, what earlier ones have said."""
        content, first = piece.entry.content, joined.pieces[0]
        same_place = all(map(np.array_equal, piece.positions, first.positions))
        if same_place and repr(piece.entry) == repr(first.entry) and isinstance(content, Exact):
            return True
        series = self.packed.manifest.series
        bound = 0 if isinstance(content, Exact) else max(series[n].bound for n in content.series)
        shape = tuple(self.sizes[dim] for dim in joined.dims)
        earlier, later = JoinedArray(joined.pieces, shape), JoinedArray([piece], shape)
        for place in np.argwhere(overlap):
            wanted = list(piece.positions)
            for axis, at in zip(united, place, strict=True):
                wanted[axis] = wanted[axis][at : at + 1]
            old, new = earlier.read(wanted), later.read(wanted)
            if old.dtype.kind in "biuf":
                if not np.allclose(old, new, rtol=0, atol=2 * bound, equal_nan=True):
                    return False
            elif not np.array_equal(old, new):
                return False
        return True


def _alike(piece: Piece, other: Piece) -> bool:
    """Whether two pieces can be parts of one variable."""
    ours, theirs = piece.variable, other.variable
    numeric = {ours.dtype.kind, theirs.dtype.kind} <= set("iuf")
    meaning = ("units", "scale_factor", "add_offset", "GRIB_typeOfLevel", "GRIB_stepType")
    return (numeric or ours.dtype.kind == theirs.dtype.kind) and all(
        str(ours.attrs.get(key)) == str(theirs.attrs.get(key)) for key in meaning
    )


def _suffixed(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(1))
