"""Which variables and samples of a separate coarse source go with which fine ones."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Archive, Samples, Variable
from fieldsift.archive.quantities import normal_units
from fieldsift.errors import FieldsiftError

# GraphCast and WeatherBench 2 use the long names, ERA5's own files the short ones.
_SHORT_NAMES = {
    "2m_temperature": "t2m",
    "2m_dewpoint_temperature": "d2m",
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "mean_sea_level_pressure": "msl",
    "prmsl": "msl",
    "surface_pressure": "sp",
    "total_cloud_cover": "tcc",
    "total_precipitation": "tp",
    "total_precipitation_6hr": "tp",
    "total_precipitation_12hr": "tp",
    "total_precipitation_24hr": "tp",
    "geopotential": "z",
    "temperature": "t",
    "specific_humidity": "q",
    "u_component_of_wind": "u",
    "v_component_of_wind": "v",
    "vertical_velocity": "w",
}
_HOURS = re.compile(r"(\d+)[ _-]?(?:hr|hours?|hourly)\b", re.IGNORECASE)
_AMOUNT_UNITS = ("m", "mm", "kg m-2", "j m-2")
_LARGEST_SIZE_RATIO = 3.0
_LISTED = 3


@dataclass(frozen=True)
class Matches:
    """Sample `coarse[i]` goes with sample `fine[i]`. `notes` tell what was left out."""

    coarse: np.ndarray
    fine: np.ndarray
    notes: tuple[str, ...]


def match_variables(coarse: Archive, fine: Archive, rename: Mapping[str, str]) -> dict[str, str]:
    """For each fine variable that the coarse source has too, its name there."""
    for source, target in rename.items():
        if source not in coarse.names or target not in fine.names:
            raise FieldsiftError(
                f"super_resolution.rename maps {source} to {target}, "
                f"but {_inventory(coarse, fine)}."
            )
    free = [name for name in coarse.names if name not in rename]
    found = {name: name for name in fine.names if name in free}
    for name in sorted(set(fine.names) - set(found)):
        key = _short_name(fine.variables[name])
        twins = [other for other in free if _short_name(coarse.variables[other]) == key]
        if len(twins) == 1 and twins[0] not in found.values():
            found[name] = twins[0]
    found |= {target: source for source, target in rename.items()}
    if not found:
        raise FieldsiftError(
            f"No variable is in both sources: {_inventory(coarse, fine)}. Say which are the same, "
            f"as in super_resolution.rename.{coarse.names[0]}={fine.names[0]}."
        )
    for name, source in found.items():
        both = fine.variables[name], coarse.variables[source]
        if reason := disagreement(*both) or _other_accumulation(*both):
            raise FieldsiftError(
                f"The coarse source does not match the input: {reason}. Convert one of them, or "
                "leave it out of `variables`."
            )
    return dict(sorted(found.items()))


def disagreement(expected: Variable, given: Variable) -> str | None:
    """Why one cannot stand in for the other, as far as their descriptions tell."""
    hours = _stated_hours(expected), _stated_hours(given)
    if all(hours) and hours[0] != hours[1]:
        return f"{given.name} is accumulated over {hours[1]} h, not {hours[0]} h"
    return expected.conflict(given)


def check_sizes(variable: Variable, source: Variable, fine: np.ndarray, coarse: np.ndarray) -> None:
    """Where units or an accumulation period go unsaid, only the values can show a mismatch."""
    is_amount = variable.limits[0] == 0 and normal_units(variable.units) in _AMOUNT_UNITS
    accumulated = is_amount or variable.accumulation or source.accumulation
    periods_known = _stated_hours(variable) and _stated_hours(source)
    if variable.units and source.units and (periods_known or not accumulated):
        return
    sizes = [float(np.nanmean(np.abs(values))) for values in (coarse, fine)]
    if max(sizes) > _LARGEST_SIZE_RATIO * min(sizes):
        raise FieldsiftError(
            f"{source.name} averages {sizes[0]:.3g} in the coarse source and {variable.name} "
            f"{sizes[1]:.3g} in the input, so their units or accumulation periods differ. Convert "
            "one of them. If they do agree, state the units in both, and any period in the "
            "long_name: `6 hour precipitation`."
        )


def _other_accumulation(expected: Variable, given: Variable) -> str | None:
    if expected.accumulation and given.accumulation not in (None, expected.accumulation):
        return f"{given.name} is accumulated {given.accumulation}, not {expected.accumulation}"
    return None


def _stated_hours(variable: Variable) -> int | None:
    """The period in a name such as total_precipitation_6hr, a long name, or the cell methods."""
    methods = str(variable.attrs.get("cell_methods", ""))
    texts = [variable.origin or variable.name, variable.long_name, methods * ("sum" in methods)]
    found = _HOURS.search(" ".join(texts))
    return int(found[1]) if found else None


def match_samples(coarse: Samples, fine: Samples, leads: Sequence[float] | None) -> Matches:
    """Pair by valid time, and by member and level where both sides have them."""
    for side, samples in (("The coarse source", coarse), ("The input", fine)):
        if samples.ticks is None:
            raise FieldsiftError(
                f"{side} has no dates to pair by. If its time axis holds only leads, as "
                "GraphCast's does, give the start: "
                "super_resolution.coarse_read.start=2022-01-01T00."
            )
    if coarse.clock and fine.clock and not coarse.clock.agrees_with(fine.clock):
        raise FieldsiftError(
            f"The coarse source's calendar is {coarse.clock.calendar}, and the input's "
            f"{fine.clock.calendar}. Convert one, as with xarray's convert_calendar."
        )
    wanted = _at_leads(coarse, leads)
    coarse_keys, fine_keys = _keys(coarse, fine), _keys(fine, coarse)
    by_key = defaultdict(list)
    for index, key in enumerate(fine_keys):
        by_key[key].append(index)
    paired = np.array([index for index in wanted if coarse_keys[index] in by_key], int)
    if not len(paired):
        raise FieldsiftError(
            f"No valid time is in both sources: the coarse one runs {_span(coarse, wanted)}, and "
            f"the input {_span(fine, np.arange(len(fine_keys)))}. Check the periods, "
            "super_resolution.lead and super_resolution.coarse_read.start."
        )
    partners = np.array([_partner(coarse, i, fine, by_key[coarse_keys[i]]) for i in paired])
    order = np.argsort(partners, kind="stable")
    notes = (
        *_unpaired("coarse", coarse, wanted, paired),
        *_unpaired("fine", fine, np.arange(len(fine_keys)), partners),
    )
    return Matches(paired[order], partners[order], notes)


def list_hours(hours: Sequence[float] | np.ndarray) -> str:
    """As in `6, 12, 18, ..., 240 h`."""
    words = [f"{hour:g}" for hour in hours]
    return ", ".join(words if len(words) <= 6 else [*words[:_LISTED], "...", words[-1]]) + " h"


def _short_name(variable: Variable) -> str:
    origin = variable.origin or variable.name
    return _SHORT_NAMES.get(origin.lower(), origin.lower()) + variable.name[len(origin) :].strip(
        "_"
    )


def _inventory(coarse: Archive, fine: Archive) -> str:
    return f"the coarse source has {', '.join(coarse.names)}, and the input {', '.join(fine.names)}"


def _at_leads(samples: Samples, leads: Sequence[float] | None) -> np.ndarray:
    if not leads:
        return np.arange(len(samples))
    held = np.unique([] if samples.lead is None else samples.lead)
    if absent := sorted(set(leads) - set(held.tolist())):
        raise FieldsiftError(
            f"super_resolution.lead asks for {list_hours(absent)}, but the coarse source has "
            f"{list_hours(held) if len(held) else 'no leads'}."
        )
    return np.flatnonzero(np.isin(samples.lead, leads))  # type: ignore[arg-type]


def _keys(samples: Samples, other: Samples) -> list[tuple[object, ...]]:
    columns = [samples.ticks]
    if samples.level is not None and other.level is not None:
        columns.append(samples.level)
    # Every member of an ensemble goes with a truth that has none.
    if all(each.member is not None and len(set(each.member)) > 1 for each in (samples, other)):
        columns.append(samples.member)
    return list(zip(*(np.asarray(column).tolist() for column in columns), strict=True))


def _partner(coarse: Samples, index: int, fine: Samples, candidates: list[int]) -> int:
    """Among fine forecasts for one time: that of the same lead, or else the freshest."""
    if fine.lead is None or len(candidates) == 1:
        return candidates[0]
    leads = fine.lead[candidates]
    if coarse.lead is not None and coarse.lead[index] in leads:
        return candidates[np.argmax(leads == coarse.lead[index])]
    return candidates[leads.argmin()]


def _span(samples: Samples, indices: np.ndarray) -> str:
    assert samples.ticks is not None
    first, last = indices[np.argsort(samples.ticks[indices], kind="stable")[[0, -1]]]
    return f"from {samples.label(first)} to {samples.label(last)}"


def _unpaired(side: str, samples: Samples, offered: np.ndarray, used: np.ndarray) -> list[str]:
    left = np.setdiff1d(offered, used)
    if not len(left):
        return []
    examples = "; ".join(samples.label(index) for index in left[:_LISTED])
    return [
        f"{len(left):,} of {len(offered):,} {side} samples have no partner and are left out: "
        f"{examples}{'; ...' if len(left) > _LISTED else '.'}"
    ]
