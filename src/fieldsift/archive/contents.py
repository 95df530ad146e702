"""Where each field's map is for each row of the table of steps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fieldsift.archive.clock import Clock
from fieldsift.archive.joining import Compromises, join_tracks
from fieldsift.archive.layout import BLOCK_BYTES, Layout, layout_of
from fieldsift.archive.maps import Maps
from fieldsift.archive.tracks import Track
from fieldsift.progress import track as progress

_UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Contents:
    """Rows of `table` include steps that are left out of the samples."""

    maps: Maps
    layout: Layout
    table: pd.DataFrame
    addresses: Mapping[str, np.ndarray]  # (2, rows): each map's address, and its spare's
    dtypes: Mapping[str, np.dtype]
    compromises: Compromises
    notes: tuple[str, ...]

    @classmethod
    def of(cls, tracks: Sequence[Track], maps: Maps, clock: Clock | None, stride: int) -> Contents:
        joined = join_tracks(tracks, clock)
        table = joined.samples
        kept = np.ones(len(table), bool)
        if steps := [key for key in ("time", "lead") if key in table and table[key].nunique() > 1]:
            kept = np.unique(table[steps[0]], return_inverse=True)[1] % stride == 0
        addresses = {
            track.name: rows[["address", "spare"]].to_numpy()[kept].T
            for track, rows in zip(tracks, joined.found, strict=True)
        }
        return cls(
            maps,
            layout_of(joined.leader, tracks, clock),
            table[kept].reset_index(drop=True),
            addresses,
            {t.name: np.result_type(*{piece.dtype for piece in t.pieces}) for t in tracks},
            joined.compromises,
            tuple(joined.notes(clock)),
        )

    def read(self, rows: np.ndarray, names: Sequence[str], dtype: Any = np.float32) -> np.ndarray:
        """(row, name, y, x), as in the files."""
        places = np.empty((2, len(rows), len(names)), np.int64)
        for column, name in enumerate(names):
            places[:, :, column] = self.addresses[name][:, rows]
        values = self.maps.read_filled(places[0], places[1], dtype)
        # One line of a map nearly always shows that it holds something.
        empty = np.isnan(values[:, :, values.shape[2] // 2]).all(axis=-1)
        empty[empty] = np.isnan(values[empty]).all(axis=(1, 2))
        for name, found in zip(names, empty.T, strict=True):
            self._emptiness[name][rows] = found
        return values

    def empty(self, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """(row, name): whether the map is missing everywhere. None is read for this twice."""
        if unseen := [name for name in names if (self._emptiness[name][rows] == _UNKNOWN).any()]:
            for block in progress(list(self.blocks(rows, len(unseen))), "Finding empty steps"):
                self.read(block, unseen)
        return np.stack([self._emptiness[name][rows] for name in names], axis=1).astype(bool)

    def blocks(self, rows: np.ndarray, fields: int) -> Iterator[np.ndarray]:
        """`rows` in runs that are small enough to read at once."""
        size = max(1, BLOCK_BYTES // (4 * fields * math.prod(self.maps.shape)))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    @cached_property
    def _emptiness(self) -> dict[str, np.ndarray]:
        return {name: np.full(len(self.table), _UNKNOWN, np.int8) for name in self.addresses}
