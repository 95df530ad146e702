"""`open_archive`: from files to pieces, to tracks, to samples."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.archive import consistency, probing
from fieldsift.archive.archive import Archive
from fieldsift.archive.choosing import NOT_ASKED, choose_tracks, is_invariant
from fieldsift.archive.clock import Clock
from fieldsift.archive.contents import Contents
from fieldsift.archive.empty_steps import find_empty_maps
from fieldsift.archive.maps import Maps
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.repeats import merge_repeats
from fieldsift.archive.sources import Source, SourceFile, expand_source
from fieldsift.archive.surveying import gather_pieces
from fieldsift.archive.tracks import EXTRA_AXES, Track, text_of
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import words


def open_archive(
    source: Source,
    options: ReadOptions | None = None,
    *,
    variables: str | Sequence[str] | None = None,
    varying: Collection[str] = (),
) -> Archive:
    """Open files, folders, globs, URLs or datasets as one lazy archive.

    `variables` limits the varying fields; `t` stands for all of `t850`, `t500` and so on.
    `varying` names fields that are not static, even if they never change or have one step.
    """
    options = options or ReadOptions()
    asked = tuple(words(variables) or ())
    entries = expand_source(source, options.anonymous)
    files = tuple(entry for entry in entries if isinstance(entry, SourceFile))
    if len(files) < len(entries):  # A dataset may change with nothing to show for it.
        return _open(entries, options, asked, tuple(varying))
    return _open_once(files, options, asked, tuple(varying))


def _open(
    sources: Sequence[SourceFile | xr.Dataset],
    options: ReadOptions,
    asked: tuple[str, ...],
    varying: tuple[str, ...],
) -> Archive:
    pieces, skipped = gather_pieces(sources, options)
    candidates, fixed = choose_tracks(Maps(pieces), options, asked, varying, skipped)
    grid = consistency.common_grid([*candidates, *fixed])
    consistency.check_size(grid, len(candidates))
    clock = consistency.common_clock(candidates)
    maps = Maps(pieces, grid.shape, options.missing)
    if options.period:
        candidates = _within_period(candidates, clock, options.period)

    repeats: dict[str, int] = {}
    for tracks in (candidates, fixed):
        for number, track in enumerate(tracks):
            consistency.check_units(track)
            tracks[number], repeats[track.name] = merge_repeats(track, maps, clock)
    fields, static = _sort_by_behaviour(candidates, fixed, maps, asked, varying, skipped)
    notes = []
    if most := max(repeats[track.name] for track in fields):
        notes.append(f"{most} step(s) are in the files twice, and count once.")

    chosen_levels = options.keep_levels_with_gaps or options.levels or varying
    if not chosen_levels and (gapped := probing.levels_with_gaps(fields, maps)):
        notes.append(f"Levels with gaps are left out: {' '.join(map(text_of, gapped))}.")
        fields = [_without_levels(track, gapped) for track in fields]

    line_up = partial(Contents.of, maps=maps, clock=clock, stride=options.stride)
    remote = any(isinstance(source, SourceFile) and source.is_remote for source in sources)
    contents, empty = find_empty_maps(fields, line_up, remote)
    variables = {track.name: track.variable for track in (*fields, *static)}
    return Archive(
        names=tuple(track.name for track in fields),
        static_names=tuple(track.name for track in static),
        variables=variables,
        static=np.array(list(static.values()), np.float32).reshape(-1, *grid.shape),
        grid=grid,
        notes=(*notes, *contents.notes, *_remarks(fields, contents.table, empty)),
        skipped={name: why for name, why in skipped.items() if name not in variables},
        sources=sources,
        options=options,
        contents=contents,
        rows=np.flatnonzero(~empty.any(axis=1)),
        left_out=np.flatnonzero(empty.any(axis=1)),
    )


# Files carry their stamps, so a changed one is never answered from here.
_open_once = lru_cache(maxsize=4)(_open)


def _within_period(
    tracks: list[Track], clock: Clock | None, period: tuple[str, str]
) -> list[Track]:
    if clock is None:
        raise FieldsiftError("A period was asked for, but the input has no dates.")
    kept = []
    for track in tracks:
        if "valid" in track.table:
            ticks = track.table["valid"].to_numpy()
            inside = clock.within(ticks, period)
            if not inside.any() and is_invariant(track.pieces[0]):
                inside[:2] = True  # Terrain that is dated otherwise still holds.
            elif not inside.any():
                raise FieldsiftError(
                    f"{track.name} has no step in the period {'/'.join(period)}. It runs "
                    f"from {clock.label(ticks.min())} to {clock.label(ticks.max())}."
                )
            track = replace(track, table=track.table[inside])
        kept.append(track)
    return kept


def _sort_by_behaviour(
    candidates: list[Track],
    fixed: list[Track],
    maps: Maps,
    asked: Collection[str],
    varying: Collection[str],
    skipped: dict[str, str],
) -> tuple[list[Track], dict[Track, np.ndarray]]:
    """The varying fields, and the static ones with their maps. The rest join `skipped`."""
    fields, static = [], {}
    for track in sorted([*candidates, *fixed], key=lambda track: track.name):
        behaviour, first = probing.behaviour(track, maps)
        one_step = len(track.table) == 1 and not is_invariant(track.pieces[0])
        if behaviour == "empty":
            if track.name in varying or track.name in asked:
                raise FieldsiftError(f"All values of {track.name} are missing.")
            skipped[track.name] = "all its values are missing"
        elif track in fixed and behaviour == "varying":
            skipped[track.name] = NOT_ASKED
        elif track not in fixed and (behaviour == "varying" or one_step or track.name in varying):
            fields.append(probing.characterise(track, first, maps))
        else:
            static[track] = first
    if not fields:  # A file of masks or terrain is still an archive.
        fields = [track for track in static if track in candidates]
        static = {track: first for track, first in static.items() if track not in fields}
    if not fields:
        raise FieldsiftError(f"All values of {candidates[0].name} are missing.")
    return fields, static


def _without_levels(track: Track, levels: list[float]) -> Track:
    if "level" not in track.table:
        return track
    return replace(track, table=track.table[~track.table["level"].isin(levels)])


def _remarks(tracks: list[Track], table: pd.DataFrame, empty: np.ndarray) -> Iterator[str]:
    if empty.any():
        culprits = ", ".join(tracks[column].name for column in np.flatnonzero(empty.any(axis=0)))
        yield (
            f"{empty.any(axis=1).sum()} of {len(empty)} samples are left out, because all values "
            f"are missing there in {culprits}."
        )
    for role in EXTRA_AXES:
        named = (track.variable for track in tracks if track.variable.origin)
        values = {p.value for variable in named for p in variable.positions if p.role == role}
        if role in table and (count := table[role].nunique()) > 1:
            yield f"The {count} {role}s are samples (see read.{role}s_as)."
        elif len(values) > 1:
            yield f"{role.title()}s are separate variables (see read.{role}s_as)."
    for variable in (track.variable for track in tracks):
        if variable.accumulation:
            yield f"{variable.name} is accumulated {variable.accumulation}."
        if variable.is_angle:
            yield f"{variable.name} is a direction, and is treated as an angle."
        if variable.signed:
            yield (
                f"{variable.name} passes the limits that its name implies, as an anomaly would, "
                "so results are not held to them."
            )
