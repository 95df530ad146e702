"""`open_archive`: from files to pieces, to tracks, to samples."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.archive import consistency, probing, quantities
from fieldsift.archive.archive import Archive, Contents
from fieldsift.archive.clock import Clock
from fieldsift.archive.frames import Axis
from fieldsift.archive.joining import join_tracks
from fieldsift.archive.layout import Layout
from fieldsift.archive.maps import Maps, Piece
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.pieces import gather_pieces
from fieldsift.archive.sources import Source, SourceFile, expand_source
from fieldsift.archive.tracks import EXTRA_AXES, Track, build_tracks, group_quantities, text_of
from fieldsift.archive.variable import describing_attrs
from fieldsift.errors import FieldsiftError

_NOT_ASKED = "it is not among the asked variables"
# Finding the empty steps means reading everything, so only a small archive is searched.
_SEARCHED_BYTES = 2**27
_SEARCHED_FILES = 500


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
    asked = tuple(variables.split() if isinstance(variables, str) else variables or ())
    entries = tuple(expand_source(source, options.anonymous))
    in_memory = any(isinstance(entry, xr.Dataset) for entry in entries)
    return (_open if in_memory else _open_once)(entries, options, asked, tuple(varying))


def _open(
    entries: Sequence[SourceFile | xr.Dataset],
    options: ReadOptions,
    asked: tuple[str, ...],
    varying: tuple[str, ...],
) -> Archive:
    return _Opening(entries, options, asked, varying).run()


_open_once = lru_cache(maxsize=4)(_open)


class _Opening:
    def __init__(
        self,
        entries: Sequence[SourceFile | xr.Dataset],
        options: ReadOptions,
        asked: tuple[str, ...],
        varying: tuple[str, ...],
    ) -> None:
        self.entries, self.options, self.asked, self.varying = entries, options, asked, varying
        pieces, self.skipped = gather_pieces(entries, options)
        self.maps = Maps(pieces)
        self.notes: list[str] = []
        self.clock: Clock | None = None

    def run(self) -> Archive:
        fields, fixed = self._choose(self._tracks())
        grid = consistency.common_grid([*fields, *fixed])
        consistency.check_size(grid, len(fields))
        self.maps = Maps(self.maps.pieces, grid.shape, self.options.missing)
        self.clock = consistency.common_clock(fields)
        fields, static = self._sort_by_behaviour(self._within_period(fields), fixed)
        contents = self._contents(self._without_gapped_levels(fields))
        names = tuple(contents.addresses)
        empty = self._empty_steps(contents, 4 * len(names) * int(np.prod(grid.shape)))
        variables = {track.name: track.variable for track in (*fields, *static)}
        self._note_roles(fields, contents.table)
        static_maps = np.array(list(static.values()), np.float32).reshape(-1, *grid.shape)
        return Archive(
            names=names,
            static_names=tuple(track.name for track in static),
            variables=variables,
            static=static_maps,
            grid=grid,
            notes=tuple(self.notes),
            skipped={name: why for name, why in self.skipped.items() if name not in variables},
            contents=contents,
            rows=np.flatnonzero(~empty),
            left_out=np.flatnonzero(empty),
        )

    def _tracks(self) -> list[Track]:
        pieces, groups = self.maps.pieces, group_quantities(self.maps.pieces)
        for name in list(groups) if self.asked else ():
            named = any(re.match(rf"{re.escape(name)}($|[\d_-])", asked) for asked in self.asked)
            if not named and not any(_may_be_static([pieces[n] for n in g]) for g in groups[name]):
                del groups[name]
                self.skipped[name] = _NOT_ASKED
        tracks, sliced_away = build_tracks(self.maps, groups, self.options, self.varying)
        self.skipped |= sliced_away
        taken, wanted = {track.name for track in tracks}, {*self.asked, *self.varying}
        return sorted((_renamed(t, wanted - taken) for t in tracks), key=lambda track: track.name)

    def _choose(self, tracks: list[Track]) -> tuple[list[Track], list[Track]]:
        """The asked fields, which may vary, and the others that may be static."""
        names = {track.name for track in tracks}
        origins = {track.variable.origin for track in tracks} - names
        for name in self.asked:
            if name not in names and name not in origins:
                self._refuse_name(name, names)
        several_steps = any(_steps(track) > 1 for track in tracks) or any(
            len(piece.frame.axes["time"].values) > 1
            for piece in self.maps.pieces
            if "time" in piece.frame.axes
        )
        timed = any(_steps(track) for track in tracks)
        fields, fixed = [], []
        for track in tracks:
            by_origin = track.variable.origin in origins and track.variable.origin in self.asked
            asked = not self.asked or track.name in self.asked or by_origin
            single = len(track.table) == 1 or _steps(track) <= 1 >= track.count("member")
            invariant = _is_invariant(track.pieces[0])
            timeless = single and (several_steps or invariant or (timed and not _steps(track)))
            if track.name in self.varying or (asked and not timeless):
                fields.append(track)
            elif timeless or invariant:
                fixed.append(track)
            else:
                self.skipped[track.name] = _NOT_ASKED
        if not fields:  # A file of masks or terrain is one sample.
            fields = [track for track in fixed if not self.asked or track.name in self.asked]
            fixed = [track for track in fixed if track not in fields]
        return fields, fixed

    def _refuse_name(self, name: str, names: set[str]) -> None:
        if self.skipped.get(name, _NOT_ASKED) != _NOT_ASKED:
            raise FieldsiftError(f"The variable {name} cannot be used: {self.skipped[name]}.")
        known = sorted(names | {key for key, why in self.skipped.items() if why == _NOT_ASKED})
        close = difflib.get_close_matches(name, known, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        listing = " ".join(known[:60]) + " ..." * (len(known) > 60)
        raise FieldsiftError(f"The input has no variable {name}.{hint} It has: {listing}")

    def _within_period(self, tracks: list[Track]) -> list[Track]:
        if (period := self.options.period) is None:
            return tracks
        if self.clock is None:
            raise FieldsiftError("A period was asked for, but the input has no dates.")
        kept = []
        for track in tracks:
            if "valid" in track.table:
                ticks = track.table["valid"].to_numpy()
                if not (inside := self.clock.within(ticks, period)).any():
                    raise FieldsiftError(
                        f"{track.name} has no step in the period {'/'.join(period)}. It runs "
                        f"from {self.clock.label(ticks.min())} to {self.clock.label(ticks.max())}."
                    )
                track = replace(track, table=track.table[inside])
            kept.append(track)
        return kept

    def _sort_by_behaviour(
        self, candidates: list[Track], fixed: list[Track]
    ) -> tuple[list[Track], dict[Track, np.ndarray]]:
        fields, static, repeated = [], {}, Counter[str]()
        for original in sorted([*candidates, *fixed], key=lambda track: track.name):
            consistency.check_units(original)
            track, repeated[original.name] = consistency.merge_repeats(
                original, self.maps, self.clock
            )
            forced = track.name in self.varying
            behaviour, first = probing.behaviour(track, self.maps)
            one_step = len(track.table) == 1 and not _is_invariant(track.pieces[0])
            if behaviour == "empty":
                self.skipped[track.name] = "all its values are missing"
                if forced or track.name in self.asked:
                    self._refuse_name(track.name, set())
            elif original in fixed and behaviour == "varying":
                self.skipped[track.name] = _NOT_ASKED
            elif original in fixed or (behaviour == "unchanging" and not forced and not one_step):
                static[track] = first
            else:
                fields.append(probing.characterise(track, first, self.maps))
        if not fields:
            names = {track.name for track in candidates}
            fields = [track for track in static if track.name in names]
            static = {track: first for track, first in static.items() if track not in fields}
        if not fields:
            raise FieldsiftError(f"All values of {candidates[0].name} are missing.")
        if most := max(repeated[track.name] for track in fields):
            self.notes.append(f"{most} step(s) are in the files twice, and count once.")
        return fields, static

    def _without_gapped_levels(self, tracks: list[Track]) -> list[Track]:
        if self.options.keep_levels_with_gaps or self.options.levels or self.varying:
            return tracks
        if gapped := probing.levels_with_gaps(tracks, self.maps):
            self.notes.append(f"Levels with gaps are left out: {' '.join(map(text_of, gapped))}.")
        return [
            replace(track, table=track.table[~track.table["level"].isin(gapped)])
            if gapped and "level" in track.table
            else track
            for track in tracks
        ]

    def _contents(self, tracks: list[Track]) -> Contents:
        table, found, leader = join_tracks(tracks, self.clock, self.notes)
        steps = next((k for k in ("time", "lead") if k in table and table[k].nunique() > 1), None)
        kept = np.ones(len(table), bool)
        if steps:
            kept = np.unique(table[steps], return_inverse=True)[1] % self.options.stride == 0
        addresses = {
            track.name: rows[["address", "spare"]].to_numpy()[kept].T
            for track, rows in zip(tracks, found, strict=True)
        }
        dtypes = {t.name: np.result_type(*{piece.dtype for piece in t.pieces}) for t in tracks}
        layout = _layout(leader, tracks, self.clock)
        table = table[kept].reset_index(drop=True)
        return Contents(self.entries, self.options, self.maps, layout, table, addresses, dtypes)

    def _empty_steps(self, contents: Contents, sample_bytes: int) -> np.ndarray:
        rows = np.arange(len(contents.table))
        empty = np.zeros(len(rows), bool)
        if len(rows) * sample_bytes > _SEARCHED_BYTES or len(self.entries) > _SEARCHED_FILES:
            return empty
        if any(isinstance(entry, SourceFile) and entry.is_remote for entry in self.entries):
            return empty
        names = list(contents.addresses)
        lacking = np.isnan(contents.read(rows, names)).all(axis=(2, 3))
        empty, culprits = lacking.any(axis=1), ", ".join(np.array(names)[lacking.any(axis=0)])
        if empty.all():
            raise FieldsiftError(
                f"At every step one of {culprits} is missing everywhere. Choose `variables`."
            )
        if empty.any():
            self.notes.append(
                f"{empty.sum()} of {len(rows)} samples are left out, because all values are "
                f"missing there in {culprits}."
            )
        return empty

    def _note_roles(self, tracks: list[Track], table: pd.DataFrame) -> None:
        for role in EXTRA_AXES:
            values = {p.value for t in tracks for p in t.variable.positions if p.role == role}
            if role in table and (count := table[role].nunique()) > 1:
                self.notes.append(f"The {count} {role}s are samples (see `{role}s_as`).")
            elif len(values) > 1 and any(track.variable.origin for track in tracks):
                self.notes.append(f"{role.title()}s are separate variables (see `{role}s_as`).")
        for variable in (track.variable for track in tracks):
            if variable.accumulation:
                self.notes.append(f"{variable.name} is accumulated {variable.accumulation}.")
            if variable.is_angle:
                self.notes.append(f"{variable.name} is a direction, and is treated as an angle.")
            if variable.signed:
                self.notes.append(
                    f"{variable.name} passes the limits that its name implies, as an anomaly "
                    "would, so results are not held to them."
                )


def _steps(track: Track) -> int:
    return max(track.count("valid"), track.count("lead"))


def _renamed(track: Track, wanted: set[str]) -> Track:
    if (name := next((alias for alias in track.aliases if alias in wanted), None)) is None:
        return track
    origin = track.variable.origin or track.name
    return replace(track, variable=replace(track.variable, name=name, origin=origin))


def _is_invariant(piece: Piece) -> bool:
    level = piece.frame.axes.get("level")
    surface = piece.name == "z" and (level is None or level.kind == "surface")
    return surface or quantities.is_invariant(piece.name, piece.header.attrs)


def _may_be_static(pieces: Sequence[Piece]) -> bool:
    times = (piece.frame.axes["time"].values[:2] for piece in pieces if "time" in piece.frame.axes)
    return _is_invariant(pieces[0]) or len({tick for pair in times for tick in pair}) < 2


def _layout(leader: Track, tracks: Sequence[Track], clock: Clock | None) -> Layout:
    axes = {}
    for role in ("time", *EXTRA_AXES[::-1]):
        if holder := next((track for track in (leader, *tracks) if role in track.table), None):
            parts = [piece.frame.axes[role] for piece in holder.pieces if role in piece.frame.axes]
            values = np.concatenate([part.values for part in parts])
            labels = np.concatenate([p.values if role == "time" else p.labels for p in parts])
            firsts = np.sort(np.unique(values, return_index=True)[1])
            template: Axis = next((part for part in parts if part.dim), parts[0])
            axes[role] = replace(template, values=values[firsts], labels=labels[firsts])
    first = leader.pieces[0]
    order = max((track.pieces[0].header.dims for track in (leader, *tracks)), key=len)
    attrs = describing_attrs(first.cube.attrs)
    return Layout(first.placement, axes, order, clock, first.frame.time_is_start, attrs)
