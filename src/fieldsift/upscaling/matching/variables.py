"""Which coarse variable is which fine one, and whether the two agree."""

import re
from collections.abc import Mapping

import numpy as np

from fieldsift.archive import Archive, Variable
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


def _short_name(variable: Variable) -> str:
    origin = variable.origin or variable.name
    suffix = variable.name[len(origin) :].strip("_")  # A level, as in temperature_850.
    return _SHORT_NAMES.get(origin.lower(), origin.lower()) + suffix


def _inventory(coarse: Archive, fine: Archive) -> str:
    return f"the coarse source has {', '.join(coarse.names)}, and the input {', '.join(fine.names)}"
