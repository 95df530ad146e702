"""Lining up the tracks: a sample is a time, lead, member and level that every field has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from fieldsift.archive.clock import DAY, Clock
from fieldsift.archive.tracks import KEYS, Track, text_of
from fieldsift.errors import FieldsiftError

_MONTH = 28 * DAY


@dataclass(frozen=True)
class Compromises:
    """What lining up the fields cost.

    `matched_by` is `month` or `day` if fields with different stamps were given the leader's.
    `trimmed` names the fields that have steps which some other field lacks.
    """

    matched_by: str | None
    trimmed: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Joined:
    """The samples in order, each track's rows for them, and the track that labels them."""

    samples: pd.DataFrame
    found: list[pd.DataFrame]
    leader: Track
    compromises: Compromises

    def notes(self, clock: Clock | None) -> Iterator[str]:
        if period := self.compromises.matched_by:
            yield (
                f"Fields are stamped at different times within each {period}, so they were "
                f"matched by {period}; samples carry the stamps of {self.leader.name}."
            )
        if trimmed := self.compromises.trimmed:
            yield (
                f"Only the span that all variables share is used ({_span(self.samples, clock)}); "
                f"{', '.join(trimmed[:8])}{' and others' * (len(trimmed) > 8)} had more."
            )


def join_tracks(tracks: Sequence[Track], clock: Clock | None) -> Joined:
    keys = _telling_keys(tracks)
    # The fullest set of axes, and then the fewest leads: analyses label their own accumulations.
    leader = min(tracks, key=lambda t: (-sum(k in t.table for k in keys), t.count("lead") or 1))
    samples = _intersect(leader, tracks, keys)
    if (period := _averaging_period(tracks, clock, samples)) and clock:
        tracks = [_with_period(track, clock, period) for track in tracks]
        keys = ["period" if key == "valid" else key for key in keys]
        leader = next(track for track in tracks if track.name == leader.name)
        samples = _intersect(leader, tracks, keys)
    if not len(samples):
        spans = {_span(track.table, clock): track.name for track in tracks}
        lines = "".join(f"\n  {name}: {span}" for span, name in list(spans.items())[:6])
        raise FieldsiftError(f"The variables have no step in common. Choose `variables`.{lines}")
    samples = samples.sort_values([key for key in KEYS if key in samples], ignore_index=True)
    found = [_look_up(samples, track.table, keys) for track in tracks]
    trimmed = tuple(
        track.name
        for track, rows in zip(tracks, found, strict=True)
        if rows["address"].nunique() < len(track.table)
    )
    samples = samples.drop(columns="period", errors="ignore")
    return Joined(samples, found, leader, Compromises(period, trimmed))


def _telling_keys(tracks: Sequence[Track]) -> list[str]:
    """A lead tells samples apart only where two share a valid time, or there is no time."""
    keys = ["valid"] if any("valid" in track.table for track in tracks) else []
    for key in ("member", "level"):
        values = {v for track in tracks if key in track.table for v in track.table[key].unique()}
        if len(values) > 1:
            keys.append(key)
    for table in (track.table for track in tracks if track.count("lead") > 1):
        if "valid" not in table or table.duplicated([key for key in keys if key in table]).any():
            return [*keys, "lead"]
    return keys


def _intersect(leader: Track, tracks: Sequence[Track], keys: list[str]) -> pd.DataFrame:
    samples = leader.table.drop(columns=["address", "spare", "provisional"])
    for track in tracks:
        own = [key for key in keys if key in track.table]
        shared = [key for key in own if key in samples]
        if shared and not _same_rows(samples, track.table, own):
            samples = samples.merge(track.table[own], on=shared)
        elif own and not shared:
            samples = samples.merge(track.table[own], how="cross")
    return samples


def _look_up(samples: pd.DataFrame, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    own = [key for key in keys if key in table]
    if not own:
        return table.iloc[np.zeros(len(samples), int)]
    if _same_rows(samples, table, own):
        return table
    return samples[own].merge(table, on=own, how="left")


def _same_rows(one: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> bool:
    return all(key in one and np.array_equal(one[key], other[key]) for key in keys)


def _averaging_period(
    tracks: Sequence[Track], clock: Clock | None, samples: pd.DataFrame
) -> str | None:
    """Monthly or daily means may be stamped at different hours, as ERA5's are."""
    if clock is None or clock.calendar is None or any(t.count("valid") < 2 for t in tracks):
        return None
    ticks = [np.unique(track.table["valid"]) for track in tracks]
    spacings = np.array([np.diff(own).min() for own in ticks])
    if spacings.max() >= _MONTH > spacings.min():
        sparse, dense = (tracks[int(i)].name for i in (spacings.argmax(), spacings.argmin()))
        raise FieldsiftError(
            f"{sparse} has at most one step a month, but {dense} has more: they describe "
            "different periods. Choose `variables`."
        )
    if spacings.min() < _MONTH:
        return "day" if spacings.min() >= DAY and not len(samples) else None
    months = [clock.seasons(own)[0] for own in ticks]
    distinct = all(np.diff(own).all() for own in months)
    more = len(reduce(np.intersect1d, months)) > samples["valid"].nunique()
    return "month" if distinct and more else None


def _with_period(track: Track, clock: Clock, period: str) -> Track:
    ticks = track.table["valid"].to_numpy()
    periods = clock.seasons(ticks)[0] if period == "month" else ticks // DAY
    return replace(track, table=track.table.assign(period=periods))


def _span(table: pd.DataFrame, clock: Clock | None) -> str:
    parts = []
    for key in (key for key in KEYS if key in table):
        label = clock.label if clock and key == "valid" else text_of
        first, last = label(table[key].min()), label(table[key].max())
        if key == "valid" or first != last or key == "member":
            name = "" if key == "valid" else f"{key} "
            parts.append(name + (first if first == last else f"{first} to {last}"))
    return ", ".join(parts) or "one step"
