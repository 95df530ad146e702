"""What only the values can tell, learnt from a bounded number of maps."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from fieldsift.archive.chunks import READ_BYTES
from fieldsift.archive.maps import Maps
from fieldsift.archive.tracks import Track

Behaviour = Literal["varying", "unchanging", "empty"]

# Terrain shows itself at once. A flat or empty field, such as summer snow, may only be waiting.
_PATTERNED_PROBES = 64
_FLAT_PROBES = 4096
_FLAT_PROBE_BYTES = 2**29
_ACCUMULATED = re.compile(r"accum|time: sum")
_OFTEN_ACCUMULATED = re.compile(r"\btp\b|precipitation")


def _read_rows(table: pd.DataFrame, maps: Maps) -> np.ndarray:
    return maps.read_filled(table["address"].to_numpy(), table["spare"].to_numpy())


def behaviour(track: Track, maps: Maps) -> tuple[Behaviour, np.ndarray]:
    """Whether the field changes, with the first of its maps that holds anything."""
    table, size = track.table, track.pieces[0].map_bytes
    first = _read_rows(table[:1], maps)[0]
    flat = np.isnan(first).all() or np.nanmin(first) == np.nanmax(first)
    count = min(_FLAT_PROBES, max(_PATTERNED_PROBES, _FLAT_PROBE_BYTES // size))
    spread = np.linspace(0, len(table) - 1, count if flat else _PATTERNED_PROBES).astype(int)
    rest, batch = np.unique(spread)[1:], max(1, READ_BYTES // size // 4)
    # The neighbour is in the same chunk, and nearly always settles it.
    batches = [np.arange(len(table))[1:2], *np.split(rest, range(batch, len(rest), batch))]
    step = max(piece.step for piece in track.pieces)
    for rows in batches:
        for values in _read_rows(table.iloc[rows], maps):
            if np.isnan(first).all():
                first = values
            elif not np.isnan(values).all() and not np.allclose(
                values, first, rtol=2e-7 if step else 0, atol=1.01 * step, equal_nan=True
            ):
                return "varying", first
    return "empty" if np.isnan(first).all() else "unchanging", first


def characterise(track: Track, first: np.ndarray, maps: Maps) -> Track:
    """Note accumulation, and lift limits that the field plainly does not keep to."""
    variable, values = track.variable, first[np.isfinite(first)]
    low, high = variable.limits
    slack = 0.05 * (high - low if np.isfinite(high) else np.abs(values).max(initial=0))
    signed = bool(values.size and np.mean((values < low - slack) | (values > high + slack)) > 0.01)
    accumulation = _accumulation(track, maps)
    return replace(track, variable=replace(variable, signed=signed, accumulation=accumulation))


def levels_with_gaps(tracks: list[Track], maps: Maps) -> list[float]:
    """Levels at which some field lacks cells that it has at its most complete level."""
    levels = set()
    for track in tracks:
        if "level" in track.table:
            firsts = track.table.drop_duplicates("level")
            missing = np.array(
                [np.isnan(_read_rows(firsts[i : i + 1], maps)).sum() for i in range(len(firsts))]
            )
            levels |= set(firsts["level"][missing > missing.min()])
    return sorted(levels)


def _accumulation(track: Track, maps: Maps) -> str | None:
    variable, table = track.variable, track.table
    keys = ("GRIB_stepType", "cell_methods", "long_name", "description")
    text = " ".join([variable.name, *(str(variable.attrs.get(key, "")) for key in keys)]).lower()
    stated = _ACCUMULATED.search(text)
    if not stated and not _OFTEN_ACCUMULATED.search(text):
        return None
    fixed = [key for key in ("member", "level") if key in table]
    fixed += ["time"] if track.count("lead") > 1 and "time" in table else []
    run = table[(table[fixed] == table[fixed].iloc[0]).all(axis=1)]
    # Leads far apart, so that growth stands out from the noise of lossy packing.
    run = run[:: max(1, len(run) // 4) if track.count("lead") > 1 else 1][:5]
    growth = np.nan_to_num(np.diff(_read_rows(run, maps), axis=0))
    if len(run) > 2 and growth.sum() > 0.9 * np.abs(growth).sum():
        return "since the start of the forecast"
    return "over a period that ends at each step" if stated else None
