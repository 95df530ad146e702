"""Reading maps by address: a map's rank when all pieces are laid end to end."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from fieldsift.archive.chunks import OpenedOnUse, group_positions, read_piece
from fieldsift.archive.pieces import Piece

NOWHERE = -1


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
        maps = np.empty((len(flat), *self.shape), dtype)
        maps[flat == NOWHERE] = np.nan
        for _, wanted in itertools.groupby(self._by_piece(flat), key=lambda item: item[0].cube):
            with ExitStack() as stack:
                file = OpenedOnUse(stack)
                for piece, start, where in wanted:
                    for chosen, values in read_piece(piece, flat[where] - start, file):
                        maps[where[chosen]] = values
        for value in self.missing:
            maps[maps.astype(np.float32, copy=False) == np.float32(value)] = np.nan
        return maps.reshape(*addresses.shape, *self.shape)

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
        numbers = np.searchsorted(self.starts, addresses, side="right") - 1
        for number, where in group_positions(numbers):
            if number != NOWHERE:
                yield self.pieces[number], self.starts[number], where
