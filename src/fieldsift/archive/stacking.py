"""Fields that were split from one variable, such as `t850` and `t500`, put together again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive.clock import to_durations
from fieldsift.archive.variable import Position, Variable


def restack(
    fields: dict[str, xr.Variable],
    outputs: Mapping[str, Variable],
    coordinates: dict[str, xr.Variable],
) -> dict[str, tuple[Variable, xr.Variable]]:
    """Stack `t850` and `t500` back into `t`, adding the coordinates of such axes."""
    places = _restorable_positions(outputs, set(coordinates))
    labels: dict[str, dict[Any, Position]] = defaultdict(dict)
    for place in sorted((p for own in places.values() for p in own), key=lambda p: p.rank):
        labels[place.axis].setdefault(place.label, place)
    for axis, known in labels.items():
        first, values = next(iter(known.values())), np.array(list(known))
        attrs = {k: v for k, v in first.attrs.items() if k != "units" or first.role != "lead"}
        coordinate = xr.Variable(
            axis, to_durations(values) if first.role == "lead" else values, attrs
        )
        scalar = len(known) == 1 and first.is_scalar
        coordinates[axis] = coordinate[0] if scalar else coordinate
    families: dict[str, dict[tuple[Any, ...], str]] = defaultdict(dict)
    for name, own in places.items():
        family = (outputs[name].origin or name) if own else name
        families[family][tuple(place.label for place in own)] = name

    def stack(members: dict[tuple[Any, ...], str], at: tuple[Any, ...]) -> xr.Variable:
        some = next(iter(members.values()))
        if len(at) == len(places[some]):
            return fields[members[at]] if at in members else xr.full_like(fields[some], np.nan)
        axis = places[some][len(at)].axis
        parts = [stack(members, (*at, label)) for label in labels[axis]]
        return xr.Variable.concat(parts, axis) if coordinates[axis].ndim else parts[0]

    return {
        family: (outputs[next(iter(members.values()))], stack(members, ()))
        for family, members in families.items()
    }


def _restorable_positions(
    outputs: Mapping[str, Variable], taken: set[str]
) -> dict[str, list[Position]]:
    """Keep a field's positions only if the result would be read back under the same names."""
    places = {
        name: [p for p in variable.positions if p.value is not None and p.axis not in taken]
        for name, variable in outputs.items()
    }
    for name, variable in outputs.items():
        renamed = name != variable.name
        if variable.origin and (renamed or variable.origin in outputs):
            places[name] = []
    stated = defaultdict(list)
    for own in places.values():
        for place in own:
            stated[place.axis].append(place)
    for name, own in places.items():
        if outputs[name].origin is None:
            # Its only level goes unsaid unless the axis holds no other; a scalar labels them all.
            places[name] = [
                place
                for place in own
                if all(other.label == place.label for other in stated[place.axis])
                and (not place.is_scalar or len(stated[place.axis]) == len(outputs))
            ]
    return places
