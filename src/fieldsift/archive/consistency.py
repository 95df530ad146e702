"""Refusing files that do not belong together, and counting repeated maps once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldsift.archive.clock import Clock
from fieldsift.archive.grid import Grid
from fieldsift.archive.maps import NOWHERE, READ_BYTES, Maps, Piece
from fieldsift.archive.quantities import normal_units
from fieldsift.archive.tracks import Track
from fieldsift.errors import FieldsiftError

MOST_CELLS = 2**23
MOST_VARIABLES = 512
MOST_VALUES_PER_SAMPLE = 2**26
KEYS = ("valid", "lead", "member", "level")


def common_grid(tracks: Sequence[Track]) -> Grid:
    pieces: dict[object, Piece] = {}
    for piece in (piece for track in tracks for piece in track.pieces):
        pieces.setdefault(piece.placement, piece)
    first, *others = pieces.values()
    for other in others:
        if difference := first.placement.grid.difference(other.placement.grid):
            raise FieldsiftError(
                f"{first.cube.label} and {other.cube.label} are on different grids: "
                f"{difference}. Leave one out, or regrid it."
            )
    return first.placement.grid


def common_clock(tracks: Sequence[Track]) -> Clock | None:
    clocks = {piece.frame.clock: piece for track in tracks for piece in track.pieces}
    timed = [(clock, piece.cube.label) for clock, piece in clocks.items() if clock]
    for clock, label in timed[1:]:
        if not clock.agrees_with(timed[0][0]):
            raise FieldsiftError(
                f"{timed[0][1]} and {label} count time differently: calendar "
                f"{timed[0][0].calendar or 'none'} against {clock.calendar or 'none'}."
            )
    return timed[0][0] if timed else None


def check_units(track: Track) -> None:
    stated = {str(piece.header.attrs.get("units", "")): piece for piece in track.pieces}
    kinds = {normal_units(units): (units, piece.cube.label) for units, piece in stated.items()}
    kinds.pop("", None)
    if len(kinds) > 1:
        (units, label), (other_units, other_label), *_ = kinds.values()
        raise FieldsiftError(
            f"{track.name} is in {units!r} in {label} but in {other_units!r} in {other_label}. "
            "Convert one of them."
        )


def check_size(grid: Grid, variables: int) -> None:
    cells = math.prod(grid.shape)
    if cells > MOST_CELLS:
        raise FieldsiftError(
            f"The archive is on {grid}, and the limit is {MOST_CELLS:,} cells. "
            "Choose a region with `latitude` and `longitude`."
        )
    if variables > (most := min(MOST_VARIABLES, MOST_VALUES_PER_SAMPLE // cells)):
        raise FieldsiftError(
            f"The archive has {variables} variables, and the limit on {grid} is {most}. Choose "
            "`variables`, `levels` or a region, or set `levels_as` to `samples`."
        )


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
    step = sum(abs(float(np.max(piece.header.attrs.get("scale_factor", 0)))) for piece in pieces)
    return np.allclose(values[0], values[1], rtol=1e-6, atol=0.51 * step, equal_nan=True)


def _clash(
    name: str, row: pd.Series, pieces: Sequence[Piece], clock: Clock | None
) -> FieldsiftError:
    when = f" at {clock.label(row['valid'])}" if clock and "valid" in row else ""
    one, other = (piece.cube.label for piece in pieces)
    where = f"twice in {one}" if one == other else f"in both {one} and {other}"
    return FieldsiftError(f"{name}{when} is {where}, with different values. Leave one out.")
