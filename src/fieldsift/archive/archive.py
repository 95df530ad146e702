"""The canonical form: every varying field as (sample, y, x), read on demand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from fieldsift.archive.chunks import CACHE_BYTES
from fieldsift.archive.contents import Contents
from fieldsift.archive.grid import Grid
from fieldsift.archive.joining import Compromises
from fieldsift.archive.layout import NO_SAMPLE, Compute
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.samples import Samples
from fieldsift.archive.sources import SourceFile
from fieldsift.archive.variable import Variable
from fieldsift.archive.writing import EXACT_PACKING
from fieldsift.digest import digest
from fieldsift.errors import FieldsiftError

# A subset of a chunked archive may cost this many times its own size to read ...
_READ_AMPLIFICATION = 4
# ... but it is drawn from at least this many chunks, so that it sees every season.
_FEWEST_CHUNKS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Archive:
    """Made by `open_archive`. Values are in physical units, with NaN where they are missing."""

    names: tuple[str, ...]
    static_names: tuple[str, ...]
    variables: Mapping[str, Variable]
    static: np.ndarray
    grid: Grid
    notes: tuple[str, ...]
    skipped: Mapping[str, str]
    sources: Sequence[SourceFile | xr.Dataset]
    options: ReadOptions
    contents: Contents
    rows: np.ndarray  # the row of `contents` for each sample
    left_out: np.ndarray  # the rows of `contents` that were found empty

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Archive({len(self)} samples of {', '.join(self.names)} on {self.grid})"

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.contents.table.iloc[self.rows], self.contents.layout.clock)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the files, the options, the variables or the samples."""
        from dask.base import tokenize

        sources = [
            tokenize(source) if isinstance(source, xr.Dataset) else (str(source), source.stamp)
            for source in self.sources
        ]
        chosen = self.options.model_dump(), self.names, self.static_names, self.rows.tobytes()
        return digest(sources, *chosen)

    @property
    def attrs(self) -> Mapping[str, Any]:
        """The global attributes of the first file."""
        return self.contents.layout.attrs

    @property
    def compromises(self) -> Compromises:
        return self.contents.compromises

    @property
    def flipped(self) -> tuple[bool, bool]:
        """Whether the user's y, and x, run against the canonical ones."""
        return self.contents.layout.placement.flipped

    @property
    def sample_bytes(self) -> int:
        return 4 * len(self.names) * math.prod(self.grid.shape)

    def read(self, indices: ArrayLike | slice, names: Sequence[str] | None = None) -> np.ndarray:
        """float32 (sample, variable, y, x). Each chunk of the files is read at most once.

        A sample in which any of the archive's fields is empty is missing in all of them.
        """
        values = self.contents.read(self._rows(indices), self._known(names))
        values[self.empty(indices).any(axis=1)] = np.nan
        return values

    def empty(self, indices: ArrayLike | slice) -> np.ndarray:
        """(sample, variable): whether that map is missing everywhere."""
        return self.contents.empty(self._rows(indices), self.names)

    def blocks(self, indices: ArrayLike) -> Iterator[np.ndarray]:
        """Split `indices` into runs that are small enough to read at once."""
        return self.contents.blocks(np.asarray(indices), len(self.names))

    def spread(self, indices: ArrayLike, count: int, seed: int = 0) -> np.ndarray:
        """At most `count` of `indices`, in order, one from each equal stretch of them.

        The place within each stretch is random, since a fixed stride could always hit one hour
        of the day. On a large chunked archive the samples come from a spread of its chunks.
        """
        indices, random = np.asarray(indices, int), np.random.default_rng(seed)
        if len(indices) <= count:
            return indices
        if len(indices) * self.sample_bytes > CACHE_BYTES:
            addresses = self.contents.addresses[self.names[0]][0, self.rows[indices]]
            blocks = pd.factorize(self.contents.maps.blocks(addresses))[0]
            total = blocks.max() + 1
            wanted = math.ceil(_READ_AMPLIFICATION * count * total / len(indices))
            wanted = max(wanted, min(count, _FEWEST_CHUNKS))
            if len(indices) > _READ_AMPLIFICATION * total and wanted < total:
                near = indices[np.isin(blocks, _stratified(total, wanted, random))]
                indices = near if len(near) >= count else indices
        return indices[_stratified(len(indices), count, random)]

    def take(self, indices: ArrayLike | slice) -> Archive:
        return replace(self, rows=self._rows(indices), left_out=self.left_out[:0])

    def select(self, names: Sequence[str]) -> Archive:
        """Only these varying fields, sorted; the static ones stay."""
        kept = tuple(sorted(set(self._known(names))))
        variables = {name: self.variables[name] for name in (*kept, *self.static_names)}
        return replace(self, names=kept, variables=variables)

    def derive(
        self,
        compute: Compute,
        outputs: Mapping[str, Variable],
        grid: Grid | None = None,
        attrs: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> xr.Dataset:
        """A lazy dataset in the user's own layout, filled by `compute` a block at a time.

        `compute(indices)` returns (sample, output, y, x) on `grid`, by default the archive's.
        Steps that were left out come back as NaN. `attrs` adds attributes to outputs, by name.
        """
        described = {
            name: replace(variable, attrs={**variable.attrs, **(attrs or {}).get(name, {})})
            for name, variable in outputs.items()
        }
        table = self.contents.table.iloc[np.concatenate([self.rows, self.left_out])]
        indices = np.concatenate([np.arange(len(self)), np.full(len(self.left_out), NO_SAMPLE)])
        dtypes = [np.dtype("float32")] * len(outputs)
        return self.contents.layout.arrange(
            table, indices, compute, described, grid, len(self.names), dtypes
        )

    def to_dataset(self, names: Sequence[str] | None = None) -> xr.Dataset:
        """These fields as they are, lazily, in the user's own layout."""
        names, contents = self._known(names), self.contents
        rows = np.concatenate([self.rows, self.left_out])
        dtypes = [contents.dtypes[name] for name in names]
        read = partial(contents.read, names=names, dtype=np.result_type(*dtypes))
        outputs = {name: self.variables[name] for name in names}
        dataset = contents.layout.arrange(
            contents.table.iloc[rows], rows, read, outputs, None, len(names), dtypes
        )
        for label, field in dataset.data_vars.items():
            parts = [name for name in names if label in (name, self.variables[name].origin)]
            addresses = [contents.addresses[name][:, rows].ravel() for name in parts]
            if parts and (packing := contents.maps.shared_packing(np.concatenate(addresses))):
                field.encoding[EXACT_PACKING] = {field.data.name: packing}
        return dataset

    def _rows(self, indices: ArrayLike | slice) -> np.ndarray:
        if isinstance(indices, slice):
            return self.rows[indices]
        return self.rows[np.atleast_1d(indices) if np.size(indices) else slice(0)]

    def _known(self, names: Sequence[str] | None) -> Sequence[str]:
        for name in names or ():
            if name not in self.names:
                raise FieldsiftError(
                    f"{name} is not a varying field of the archive. It has: {' '.join(self.names)}."
                )
        return self.names if names is None else tuple(names)


def _stratified(total: int, count: int, random: np.random.Generator) -> np.ndarray:
    edges = np.arange(count + 1) * total // max(count, 1)
    return random.integers(edges[:-1], edges[1:])
