"""From files to pieces, reading only headers and coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import xarray as xr

from fieldsift.archive.clock import Clock
from fieldsift.archive.cubes import Cube, open_cubes
from fieldsift.archive.formats import reading
from fieldsift.archive.frames import Axis, Frame, find_frames
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.pieces import Piece
from fieldsift.archive.placement import Placement, place
from fieldsift.archive.sources import SourceFile
from fieldsift.errors import FieldsiftError
from fieldsift.progress import track

Surveyed = tuple[Cube, dict[str, Frame], dict[str, str]]


def gather_pieces(
    entries: Sequence[SourceFile | xr.Dataset], options: ReadOptions
) -> tuple[list[Piece], dict[str, str]]:
    """The pieces, and the reason for each variable that is not one."""
    pieces = []
    skipped: dict[str, str] = {}
    placements: dict[object, Placement] = {}
    for number, entry in enumerate(track(entries, "Opening files")):
        for cube, frames, unused in (
            _survey(entry) if isinstance(entry, xr.Dataset) else _survey_once(entry)
        ):
            skipped |= unused | dict.fromkeys(cube.nested, "only the root group is read")
            for name, frame in frames.items():
                if (signature := frame.plane.signature) not in placements:
                    placements[signature] = _place(cube, frame, options)
                if options.start and "lead" in frame.axes and "time" not in frame.axes:
                    frame = _started(frame, options.start, number, len(entries))
                pieces.append(Piece(cube, name, frame, placements[signature]))
    if not pieces:
        raise _nothing_usable(cube, skipped)
    return pieces, skipped


def _nothing_usable(cube: Cube, skipped: dict[str, str]) -> FieldsiftError:
    if cube.nested:
        return FieldsiftError(
            f"{cube.label} has its variables in groups, such as {cube.nested[0]}, and only the "
            "root group is read. Flatten a NetCDF file with `ncks -G : IN OUT`. In a Zarr store, "
            "name the group's folder."
        )
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in list(skipped.items())[:5])
    return FieldsiftError(
        f"{cube.label} holds no usable field.{reasons}\n"
        "A field needs axes of latitude and longitude, or y and x. Regrid unstructured "
        "cells first, as with `cdo remapcon,r360x180 IN OUT`."
    )


def _survey(entry: SourceFile | xr.Dataset) -> list[Surveyed]:
    with reading(entry if isinstance(entry, SourceFile) else "the dataset"):
        return [(cube, *find_frames(cube, read)) for cube, read in open_cubes(entry)]


# A file's stamp is part of the key, so a changed file is surveyed afresh.
_survey_once = lru_cache(maxsize=2**15)(_survey)


def _place(cube: Cube, frame: Frame, options: ReadOptions) -> Placement:
    try:
        return place(frame.plane, options)
    except FieldsiftError as fault:
        raise FieldsiftError(f"Cannot use {cube.label}: {fault}.") from None


def _started(frame: Frame, starts: Sequence[str], file_number: int, files: int) -> Frame:
    """Give a forecast that has only leads the start that the user stated."""
    axes, clock = dict(frame.axes), Clock("proleptic_gregorian")
    ticks = np.array([clock.span(start)[0] for start in starts])
    batch = frame.sizes.get("batch", 1)
    if len(ticks) == files and batch == 1:
        ticks = ticks[[file_number]]
    elif len(ticks) not in (1, batch):
        raise FieldsiftError(
            f"start has {len(ticks)} dates for {files} file(s) with a batch of {batch}. "
            "Give one date, or one for each."
        )
    dim = "batch" if "batch" in frame.sizes and len(ticks) == batch else None
    if dim and "member" in axes and axes["member"].dim == dim:
        del axes["member"]
    axes["time"] = Axis("datetime", dim, ticks, ticks, kind="start")
    return replace(frame, axes=axes, clock=clock, time_is_start=True)
