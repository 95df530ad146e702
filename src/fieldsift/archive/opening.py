"""`open_archive`: from files to pieces, to tracks, to samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.archive import consistency, probing
from fieldsift.archive.archive import Archive, Contents
from fieldsift.archive.choosing import NOT_ASKED, choose_tracks, is_invariant
from fieldsift.archive.clock import Clock
from fieldsift.archive.joining import join_tracks
from fieldsift.archive.layout import layout_of
from fieldsift.archive.maps import Maps
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.pieces import gather_pieces
from fieldsift.archive.sources import Source, SourceFile, expand_source
from fieldsift.archive.tracks import EXTRA_AXES, Track, text_of
from fieldsift.errors import FieldsiftError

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
    entries = expand_source(source, options.anonymous)
    files = tuple(entry for entry in entries if isinstance(entry, SourceFile))
    if len(files) < len(entries):
        return _Opening(entries, options, asked, tuple(varying)).run()
    return _open_once(files, options, asked, tuple(varying))


@lru_cache(maxsize=4)
def _open_once(*arguments: Any) -> Archive:
    """Files carry their stamps, so a changed one is never answered from here."""
    return _Opening(*arguments).run()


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
        fields, fixed = choose_tracks(
            self.maps, self.options, self.asked, self.varying, self.skipped
        )
        grid = consistency.common_grid([*fields, *fixed])
        consistency.check_size(grid, len(fields))
        self.maps = Maps(self.maps.pieces, grid.shape, self.options.missing)
        self.clock = consistency.common_clock(fields)
        fields, static = self._sort_by_behaviour(self._within_period(fields), fixed)
        contents, empty = self._line_up(self._without_gapped_levels(fields))
        variables = {track.name: track.variable for track in (*fields, *static)}
        self.notes += _remarks(fields, contents.table)
        static_maps = np.array(list(static.values()), np.float32).reshape(-1, *grid.shape)
        return Archive(
            names=tuple(contents.addresses),
            static_names=tuple(track.name for track in static),
            variables=variables,
            static=static_maps,
            grid=grid,
            notes=tuple(self.notes),
            skipped={name: why for name, why in self.skipped.items() if name not in variables},
            compromises=self.joined.compromises,
            contents=contents,
            rows=np.flatnonzero(~empty),
            left_out=np.flatnonzero(empty),
        )

    def _within_period(self, tracks: list[Track]) -> list[Track]:
        if (period := self.options.period) is None:
            return tracks
        if self.clock is None:
            raise FieldsiftError("A period was asked for, but the input has no dates.")
        kept = []
        for track in tracks:
            if "valid" in track.table:
                ticks = track.table["valid"].to_numpy()
                inside = self.clock.within(ticks, period)
                if not inside.any() and is_invariant(track.pieces[0]):
                    inside[:2] = True  # Terrain that is dated otherwise still holds.
                elif not inside.any():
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
        fields, static, repeated = [], {}, {}
        for original in sorted([*candidates, *fixed], key=lambda track: track.name):
            consistency.check_units(original)
            track, repeated[original.name] = consistency.merge_repeats(
                original, self.maps, self.clock
            )
            forced = track.name in self.varying
            behaviour, first = probing.behaviour(track, self.maps)
            one_step = len(track.table) == 1 and not is_invariant(track.pieces[0])
            if behaviour == "empty":
                self.skipped[track.name] = "all its values are missing"
                if forced or track.name in self.asked:
                    raise FieldsiftError(f"All values of {track.name} are missing.")
            elif original in fixed and behaviour == "varying":
                self.skipped[track.name] = NOT_ASKED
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
        self.joined = join_tracks(tracks, self.clock)
        table, found, leader = self.joined.samples, self.joined.found, self.joined.leader
        steps = next((k for k in ("time", "lead") if k in table and table[k].nunique() > 1), None)
        kept = np.ones(len(table), bool)
        if steps:
            kept = np.unique(table[steps], return_inverse=True)[1] % self.options.stride == 0
        addresses = {
            track.name: rows[["address", "spare"]].to_numpy()[kept].T
            for track, rows in zip(tracks, found, strict=True)
        }
        dtypes = {t.name: np.result_type(*{piece.dtype for piece in t.pieces}) for t in tracks}
        layout = layout_of(leader, tracks, self.clock)
        table = table[kept].reset_index(drop=True)
        return Contents(self.entries, self.options, self.maps, layout, table, addresses, dtypes)

    def _line_up(self, tracks: list[Track]) -> tuple[Contents, np.ndarray]:
        """The contents, and which of their rows lack some field altogether."""
        contents = self._contents(tracks)
        lacking = self._empty_maps(contents)
        if lacking.any(axis=1).all():
            # Fields with different stamps were merged into one file, each empty at the other's.
            holes = [
                own[0, gone]
                for own, gone in zip(contents.addresses.values(), lacking.T, strict=True)
            ]
            contents = self._contents(
                [
                    replace(track, table=track.table[~track.table["address"].isin(gone)])
                    for track, gone in zip(tracks, holes, strict=True)
                ]
            )
            lacking = self._empty_maps(contents)
        self.notes += self.joined.notes(self.clock)
        empty = lacking.sum(axis=1) > 0
        if empty.any():
            culprits = ", ".join(np.array(list(contents.addresses))[lacking.any(axis=0)])
            self.notes.append(
                f"{empty.sum()} of {len(empty)} samples are left out, because all values are "
                f"missing there in {culprits}."
            )
        return contents, empty

    def _empty_maps(self, contents: Contents) -> np.ndarray:
        shape = (len(contents.table), len(contents.addresses))
        large = 4 * math.prod((*shape, *self.maps.shape)) > _SEARCHED_BYTES
        far = any(isinstance(entry, SourceFile) and entry.is_remote for entry in self.entries)
        if large or far or len(self.entries) > _SEARCHED_FILES:
            return np.zeros(shape, bool)
        values = contents.read(np.arange(shape[0]), list(contents.addresses))
        return np.isnan(values).all(axis=(2, 3))


def _remarks(tracks: list[Track], table: pd.DataFrame) -> Iterator[str]:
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
