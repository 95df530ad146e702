"""Finding, on opening, the steps at which some field is missing everywhere.

That takes reading them, so a large archive is not always searched. `Archive.read` blanks the ones
that are left, which keeps them out of statistics, losses and scores just the same.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fieldsift.archive.contents import Contents
from fieldsift.archive.tracks import Track

_SEARCHED_BYTES = 2**27
_SEARCHED_FILES = 500


def find_empty_maps(
    tracks: Sequence[Track], line_up: Callable[[Sequence[Track]], Contents], remote: bool
) -> tuple[Contents, np.ndarray]:
    """The tracks lined up, and which (row, field) were found to be empty."""
    contents = line_up(tracks)
    empty = _search(contents, remote)
    if not empty.any(axis=1).all():
        return contents, empty
    # Fields with different stamps were merged into one file, each empty at the other's.
    filled = []
    for track, holes in zip(tracks, empty.T, strict=True):
        gone = track.table["address"].isin(contents.addresses[track.name][0, holes])
        filled.append(replace(track, table=track.table[~gone]))
    contents = line_up(filled)
    return contents, _search(contents, remote)


def _search(contents: Contents, remote: bool) -> np.ndarray:
    rows, names = np.arange(len(contents.table)), np.array(list(contents.addresses))
    size = 4 * len(rows) * len(names) * math.prod(contents.maps.shape)
    files = len({piece.cube for piece in contents.maps.pieces})
    if size <= _SEARCHED_BYTES and files <= _SEARCHED_FILES and not remote:
        return contents.empty(rows, names.tolist())
    # A field that begins late or ends early would leave a whole part of the split empty.
    empty = np.zeros((len(rows), len(names)), bool)
    ticks = contents.table["valid"].to_numpy() if "valid" in contents.table else rows
    # The last row of a valid time has the longest lead; an accumulation often lacks lead 0.
    steps = np.flatnonzero(np.diff(ticks, append=np.inf))
    ends = steps[:2], steps[-2:]
    empty[np.r_[ends]] = contents.empty(np.r_[ends], names.tolist())
    for end in ends:
        if empty[end].any(axis=1).all():
            suspects = empty[end].any(axis=0)
            empty[:, suspects] = contents.empty(rows, names[suspects].tolist())
    return empty
