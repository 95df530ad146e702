"""Which fields the user asked for, and which of the others may be static."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from fieldsift.archive import quantities
from fieldsift.archive.maps import Maps
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.pieces import Piece
from fieldsift.archive.tracks import Track, build_tracks, group_quantities
from fieldsift.errors import FieldsiftError

NOT_ASKED = "it is not among the asked variables"


def choose_tracks(
    maps: Maps,
    options: ReadOptions,
    asked: Sequence[str],
    varying: Collection[str],
    skipped: dict[str, str],
) -> tuple[list[Track], list[Track]]:
    """The fields that may vary, and those that can only be static. The rest join `skipped`.

    No value is read, so a variable that was not asked for costs nothing.
    """
    tracks = _relevant_tracks(maps, options, asked, varying, skipped)
    names = {track.name for track in tracks}
    families = {track.variable.origin for track in tracks} - names
    for name in asked:
        if name not in names and name not in families:
            raise _unknown(name, names, skipped)
    long = any(_steps(track) > 1 or track.count("member") > 1 for track in tracks)
    timed = any(_steps(track) for track in tracks)
    fields, fixed = [], []
    for track in tracks:
        wanted = not asked or track.name in asked or track.variable.origin in families & set(asked)
        single = _steps(track) <= 1 and track.count("member") <= 1
        invariant = is_invariant(track.pieces[0])
        timeless = single and (long or invariant or (timed and not _steps(track)))
        if track.name in varying or (wanted and not timeless):
            fields.append(track)
        elif timeless or invariant:
            fixed.append(track)
        else:
            skipped[track.name] = NOT_ASKED
    if not fields:  # A file of masks or terrain is one sample.
        fields = [track for track in fixed if not asked or track.name in asked] or fixed
    return fields, [track for track in fixed if track not in fields]


def is_invariant(piece: Piece) -> bool:
    """By its name, terrain or a mask. ERA5 calls its orography `z`."""
    level = piece.frame.axes.get("level")
    surface = piece.name == "z" and (level is None or level.kind == "surface")
    return surface or quantities.is_invariant(piece.name, piece.header.attrs)


def _relevant_tracks(
    maps: Maps,
    options: ReadOptions,
    asked: Sequence[str],
    varying: Collection[str],
    skipped: dict[str, str],
) -> list[Track]:
    groups = group_quantities(maps.pieces)
    suffixed = set(asked) - set(groups)
    for name in list(groups) if asked else ():
        named = name in asked or any(re.match(rf"{re.escape(name)}[\d_-]", s) for s in suffixed)
        senses = ([maps.pieces[number] for number in group] for group in groups[name])
        if not named and not any(is_invariant(p[0]) or len(_end_times(p)) < 2 for p in senses):
            del groups[name]
            skipped[name] = NOT_ASKED
    tracks, sliced_away = build_tracks(maps, groups, options, varying)
    skipped |= sliced_away
    missing = {*asked, *varying} - {track.name for track in tracks}
    return sorted((_renamed(track, missing) for track in tracks), key=lambda track: track.name)


def _renamed(track: Track, wanted: set[str]) -> Track:
    if (name := next((alias for alias in track.aliases if alias in wanted), None)) is None:
        return track
    origin = track.variable.origin or track.name
    return replace(track, variable=replace(track.variable, name=name, origin=origin))


def _unknown(name: str, names: set[str], skipped: dict[str, str]) -> FieldsiftError:
    if skipped.get(name, NOT_ASKED) != NOT_ASKED:
        return FieldsiftError(f"The variable {name} cannot be used: {skipped[name]}.")
    known = sorted(names | {other for other, why in skipped.items() if why == NOT_ASKED})
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    listing = " ".join(known[:60]) + " ..." * (len(known) > 60)
    return FieldsiftError(f"The input has no variable {name}.{hint} It has: {listing}")


def _steps(track: Track) -> int:
    return max(track.count("valid"), track.count("lead"))


def _end_times(pieces: Sequence[Piece]) -> set[float]:
    """Enough of the valid times to tell whether there are several."""
    columns = (piece.frame.columns for piece in pieces)
    return {tick for own in columns if "valid" in own for tick in own["valid"][[0, -1]]}
