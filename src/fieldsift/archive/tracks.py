"""From pieces to tracks: for each field, a table of where its maps are.

A table has the columns `address` and `provisional`, and those of `time` (as labelled), `valid`,
`lead`, `member` and `level` that the field has.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldsift.archive.clock import HOUR
from fieldsift.archive.maps import Maps
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.pieces import Piece
from fieldsift.archive.variable import Position, Variable, describing_attrs
from fieldsift.errors import FieldsiftError

KEYS = ("valid", "lead", "member", "level")  # what tells samples apart, in their order
EXTRA_AXES = ("level", "member", "lead")
MOST_LEVEL_VARIABLES = 64
_SUFFIXES = {"level": "{}", "member": "_m{}", "lead": "_{}h"}


@dataclass(frozen=True, eq=False)
class Track:
    """`aliases` spell out the level, as the field would be named among other files."""

    variable: Variable
    table: pd.DataFrame
    pieces: Sequence[Piece]
    aliases: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.variable.name

    def count(self, column: str) -> int:
        return self.table[column].nunique() if column in self.table else 0


def group_quantities(pieces: Sequence[Piece]) -> dict[str, list[list[int]]]:
    """For each name in the files, the numbers of its pieces, a list for each thing so named."""
    by_name = defaultdict(list)
    for number, piece in enumerate(pieces):
        by_name[piece.name].append(number)
    quantities = {}
    for name, numbers in by_name.items():
        senses = [_sense(pieces[number]) for number in numbers]
        levels = {level for number in numbers for level in _values(pieces[number], "level")}
        kinds, steps = ({sense[part] for sense in senses} - {""} for part in (0, 1))
        # One file may state the 2 m or the kind of step that another leaves out.
        same_kind = len(kinds) <= 1 and len(levels) <= 1 and kinds != {"pressure"}
        groups = defaultdict(list)
        for number, (kind, step) in zip(numbers, senses, strict=True):
            groups["" if same_kind else kind, step if len(steps) > 1 else ""].append(number)
        quantities[name] = list(groups.values())
    return quantities


def build_tracks(
    maps: Maps,
    quantities: Mapping[str, list[list[int]]],
    options: ReadOptions,
    varying: Collection[str],
) -> tuple[list[Track], dict[str, str]]:
    """One track for each variable, and the reasons for those that the slices leave out."""
    wholes = [
        Track(variable, _tabulate(maps, numbers), [maps.pieces[n] for n in numbers])
        for base, groups in quantities.items()
        for variable, numbers in zip(_qualify(base, groups, maps.pieces), groups, strict=True)
    ]
    skipped: dict[str, str] = {}
    for role in EXTRA_AXES:
        # A file that was already cut to one level may no longer say which.
        already_cut = varying and all(whole.count(role) <= 1 for whole in wholes)
        if (asked := getattr(options, f"{role}s")) is not None and not already_cut:
            wholes = _slice(wholes, role, asked)
            skipped |= {
                t.name: f"it has none of the asked {role}s" for t in wholes if t.table.empty
            }
            wholes = [whole for whole in wholes if not whole.table.empty]
    as_variables = {role for role in EXTRA_AXES if _gives_variables(role, wholes, options, varying)}
    kinds = Counter(_sense(whole.pieces[0])[0] for whole in wholes if whole.count("level") > 1)
    tracks: list[Track] = []
    for whole in wholes:
        rare = kinds and _sense(whole.pieces[0])[0] != kinds.most_common(1)[0][0]
        roles = (as_variables | {"level"}) if rare else as_variables
        tracks += _split(whole, roles, quantities.keys())
    if repeated := [name for name, n in Counter(track.name for track in tracks).items() if n > 1]:
        raise FieldsiftError(f"Two different fields would be named {repeated[0]}. Rename one.")
    return tracks, skipped


def text_of(value: object) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) else str(value)


def _values(piece: Piece, role: str) -> list[float | str]:
    return piece.frame.axes[role].values.tolist() if role in piece.frame.axes else []


def _sense(piece: Piece) -> tuple[str, str]:
    level = piece.frame.axes.get("level")
    return level.kind if level else "", piece.header.attrs.get("GRIB_stepType", "")


def _qualify(name: str, groups: list[list[int]], pieces: Sequence[Piece]) -> Iterator[Variable]:
    """Tell apart things of one name. `z_levels` keeps `z` as its origin, to become `z500`."""
    senses = [_sense(pieces[group[0]]) for group in groups]
    for kind, step in senses:
        rivals = {other for other, _ in senses} - {kind}
        plain = not rivals or kind in ("", "pressure") or (kind == "surface" and "" not in rivals)
        parts = [name] if plain else [name, kind]
        if sum(other == kind for other, _ in senses) > 1 and step not in ("", "instant"):
            parts.append(step)
        own = "_".join(parts)
        yield (
            Variable(f"{own}_levels", origin=own)
            if rivals and kind == "pressure"
            else Variable(own)
        )


def _tabulate(maps: Maps, numbers: Sequence[int]) -> pd.DataFrame:
    pieces = [maps.pieces[number] for number in numbers]
    columns = defaultdict(list)
    roles = {role for piece in pieces for role in piece.frame.axes}
    for number, piece in zip(numbers, pieces, strict=True):
        size, own = math.prod(piece.stack), piece.frame.columns
        if "time" in roles and "time" not in own:
            timed = next(other for other in pieces if "time" in other.frame.axes)
            own = own | {
                key: timed.frame.columns[key][:1].repeat(size) for key in ("time", "valid")
            }
        columns["address"].append(np.arange(size) + maps.starts[number])
        columns["provisional"].append(own.get("version", np.zeros(size, bool)))
        present = piece.header.present
        columns["present"].append(np.ones(size, bool) if present is None else present.ravel())
        for role in sorted(roles - {"version"}) + ["valid"] * ("time" in roles):
            # A file that leaves out a scalar coordinate means the value that the others state.
            stated = (other.frame.columns[role] for other in pieces if role in other.frame.columns)
            columns[role].append(own[role] if role in own else next(stated)[:1].repeat(size))
    table = pd.DataFrame({key: np.concatenate(parts) for key, parts in columns.items()})
    return table[table.pop("present")]


def _slice(wholes: list[Track], role: str, asked: Sequence[float | str]) -> list[Track]:
    wanted = [text_of(value) for value in asked]
    known = {text_of(v): v for t in wholes if role in t.table for v in t.table[role].unique()}
    if unknown := [value for value in wanted if value not in known]:
        offer = f"It has: {' '.join(list(known)[:40])}." if known else f"It has no {role}s."
        raise FieldsiftError(f"The archive has no {role} {unknown[0]}. {offer}")
    values = [known[value] for value in wanted]
    return [
        replace(whole, table=whole.table[whole.table[role].isin(values)])
        if whole.count(role) > 1
        else whole
        for whole in wholes
    ]


def _gives_variables(
    role: str, wholes: list[Track], options: ReadOptions, varying: Collection[str]
) -> bool:
    if (use := getattr(options, f"{role}s_as")) != "auto":
        return use == "variables"
    # The names that a model asks for tell how the archive that trained it was read.
    having = [whole for whole in wholes if whole.count(role)]
    if role != "level":
        suffixes = {_suffix(role, v) for whole in having for v in whole.table[role].unique()}
        asked = set(varying) - {whole.name for whole in wholes}
        return any(f"{suffix}_" in f"{name}_" for name in asked for suffix in suffixes)
    stacked = [whole for whole in having if whole.count(role) > 1]
    if varying:
        return not any(whole.name in varying for whole in stacked)
    flat = [whole for whole in wholes if whole not in stacked and whole.count("valid") > 1]
    shared = len(stacked) == len(wholes) or (
        not flat and any(t.count("valid") > 1 for t in stacked)
    )
    return not shared or sum(whole.count(role) for whole in stacked) <= MOST_LEVEL_VARIABLES


def _suffix(role: str, value: object) -> str:
    return _SUFFIXES[role].format(text_of(value))


def _split(whole: Track, as_variables: set[str], taken: Collection[str]) -> Iterator[Track]:
    """A track for each level, member or lead that is a variable of its own."""
    base, has_namesake = whole.variable.origin or whole.name, whole.variable.origin is not None
    roles = [role for role in EXTRA_AXES if role in as_variables and whole.count(role)]
    roles = [role for role in roles if role == "level" or _is_axis(whole, role)]
    if "level" not in roles and whole.count("level") == 1:
        roles.insert(0, "level")
    attrs = describing_attrs(whole.pieces[0].header.attrs)
    has_level, spell_level = "level" in roles, has_namesake or whole.count("level") > 1
    ranks = {role: list(whole.table[role].unique()) for role in roles}
    # WRF has both T on level 2 and T2.
    apart = base[-1].isdigit() or any(base + text_of(v) in taken for v in ranks.get("level", ()))
    for values, table in whole.table.groupby(roles, sort=False) if roles else [((), whole.table)]:
        suffixes = [_suffix(role, value) for role, value in zip(roles, values, strict=True)]
        spellings = tuple(base + gap * has_level + "".join(suffixes) for gap in ("", "_"))
        full = spellings[apart]
        name = full if spell_level or not has_level else base + "".join(suffixes[1:])
        positions = [
            _position(whole, role, value, ranks[role].index(value))
            for role, value in zip(roles, values, strict=True)
        ]
        if "level" in whole.table and not has_level:
            positions.append(_position(whole, "level", None, 0))
            name = f"{name}_levels" if has_namesake else name
        if "lead" in roles and "time" in table:
            table = table.assign(valid=table["time"])
        variable = Variable(name, attrs, base if name != base else None, tuple(positions))
        yield Track(variable, table.drop(columns=roles), whole.pieces, spellings)


def _is_axis(whole: Track, role: str) -> bool:
    axis = whole.pieces[0].frame.axes.get(role)
    return whole.count(role) > 1 or bool(axis and axis.dim)


def _position(whole: Track, role: str, value: float | str | None, rank: int) -> Position:
    holders = (p for p in whole.pieces if role in p.frame.axes)
    axis = next(p for p in holders if value is None or value in _values(p, role)).frame.axes[role]
    if value is None:
        return Position(role, axis.name, axis.kind)
    index = axis.values.tolist().index(value)
    value, label = axis.values.tolist()[index], axis.labels.tolist()[index]
    if role == "lead":
        label = float(value) * HOUR
    scalar = not _is_axis(whole, role)
    return Position(role, axis.name, axis.kind, value, label, rank, scalar, axis.attrs)
