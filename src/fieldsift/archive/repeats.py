"""Counting once a map that is in the files twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldsift.archive.chunks import READ_BYTES
from fieldsift.archive.clock import Clock
from fieldsift.archive.maps import NOWHERE, Maps
from fieldsift.archive.pieces import Piece
from fieldsift.archive.tracks import KEYS, Track
from fieldsift.errors import FieldsiftError


def merge_repeats(track: Track, maps: Maps, clock: Clock | None) -> tuple[Track, int]:
    """Keep one map for each sample; return the track, and how many exact repeats it had.

    Final data (ERA5's expver 1) come first, and provisional data become the `spare` address that
    fills their gaps. Any other repeat must be empty or hold the same values.
    """
    keys = [key for key in KEYS if key in track.table]
    table = track.table.sort_values([*keys, "provisional", "address"], ignore_index=True)
    again = np.flatnonzero(table.duplicated([*keys, "provisional"]))
    addresses = table["address"].to_numpy().copy()
    firsts = np.setdiff1d(np.arange(len(table)), again)
    originals = firsts[np.searchsorted(firsts, again) - 1]
    batch = max(1, READ_BYTES // (2 * track.pieces[0].map_bytes))
    for start in range(0, len(again), batch):
        pairs = np.stack([originals, again], axis=1)[start : start + batch]
        read_from = addresses[pairs]
        for (first, row), pair, values in zip(pairs, read_from, maps.read(read_from), strict=True):
            pieces = [maps.piece_at(address) for address in pair]
            if np.isnan(values[0]).all():
                addresses[first] = pair[0 if np.isnan(values[1]).all() else 1]
            elif not np.isnan(values[1]).all() and not _agree(values, pieces):
                raise _clash(track.name, table.iloc[row], pieces, clock)
    table = table.assign(address=addresses).iloc[firsts]
    spare = table.duplicated(keys).to_numpy() if keys else np.arange(len(table)) > 0
    spares = np.where(np.roll(spare, -1), np.roll(table["address"], -1), NOWHERE)
    return replace(track, table=table.assign(spare=spares)[~spare]), len(again)


def _agree(values: np.ndarray, pieces: Sequence[Piece]) -> bool:
    """To within what packing each file by its own scale can do."""
    step = sum(piece.step for piece in pieces)
    return np.allclose(values[0], values[1], rtol=1e-6, atol=0.51 * step, equal_nan=True)


def _clash(
    name: str, row: pd.Series, pieces: Sequence[Piece], clock: Clock | None
) -> FieldsiftError:
    when = f" at {clock.label(row['valid'])}" if clock and "valid" in row else ""
    one, other = (piece.cube.label for piece in pieces)
    where = f"twice in {one}" if one == other else f"in both {one} and {other}"
    remedy = "Leave one out." if when else "If they are steps, give them a time coordinate."
    return FieldsiftError(f"{name}{when} is {where}, with different values. {remedy}")
