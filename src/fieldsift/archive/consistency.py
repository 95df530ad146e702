"""Refusing files that do not belong together, and archives past the limits."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fieldsift.archive.clock import Clock
from fieldsift.archive.grid import Grid
from fieldsift.archive.pieces import Piece
from fieldsift.archive.quantities import normal_units
from fieldsift.archive.tracks import Track
from fieldsift.errors import FieldsiftError

MOST_CELLS = 2**23
MOST_VARIABLES = 512
MOST_VALUES_PER_SAMPLE = 2**26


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
