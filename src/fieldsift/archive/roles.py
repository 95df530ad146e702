"""What a coordinate is for, from its CF attributes or, failing those, its name."""

from __future__ import annotations

import re
from typing import Literal

from fieldsift.archive.clock import is_duration
from fieldsift.archive.cubes import Header

Role = Literal["latitude", "longitude", "y", "x", "time", "lead", "member", "level", "version"]

START_NAMES = ("forecast_reference_time", "init_time", "init", "reftime", "initial_time")
_STANDARD_NAMES: dict[Role, tuple[str, ...]] = {
    "latitude": ("latitude",),
    "longitude": ("longitude",),
    "y": ("grid_latitude", "projection_y_coordinate"),
    "x": ("grid_longitude", "projection_x_coordinate"),
    "time": ("time", "forecast_reference_time"),
    "lead": ("forecast_period",),
    "member": ("realization",),
    "level": ("air_pressure", "height", "depth", "altitude", "model_level_number"),
}
_ALIASES: dict[Role, tuple[str, ...]] = {
    "latitude": ("lat", "latitude", "lats", "xlat", "xlat_m", "nav_lat", "lat2d"),
    "longitude": ("lon", "longitude", "lons", "long", "xlong", "xlong_m", "nav_lon", "lon2d"),
    "y": ("y", "j", "rlat", "south_north", "ny", "yc", "nlat", "row", "northing"),
    "x": ("x", "i", "rlon", "west_east", "nx", "xc", "nlon", "col", "column", "easting"),
    "time": (
        *("time", "valid_time", "times", "datetime", "date", "t", "time_counter", "xtime"),
        *("day", "month", "year", "sample", "record", *START_NAMES),
    ),
    "lead": ("step", "lead", "lead_time", "leadtime", "prediction_timedelta", "forecast_period"),
    "member": ("number", "member", "member_id", "realization", "ens", "ensemble", "batch"),
    "level": ("level", "lev", "plev", "levelist", "pressure_level", "height", "depth"),
    "version": ("expver",),
}
_BY_STANDARD_NAME = {name: role for role, names in _STANDARD_NAMES.items() for name in names}
_BY_ALIAS = {name: role for role, names in _ALIASES.items() for name in names}
_BY_AXIS: dict[str, Role] = {"T": "time", "Z": "level", "Y": "y", "X": "x", "E": "member"}
_HECTOPASCALS = {"hpa": 1.0, "mb": 1.0, "mbar": 1.0, "millibar": 1.0, "millibars": 1.0, "pa": 0.01}
# Not `degrees from north`, which is a wind's direction.
_BEARING = re.compile(r"degrees?[ _]?(north|n|east|e)")
_PRESSURE_NAMES = ("plev", "pressure_level", "isobaricinhpa")


def role_of(name: str, header: Header | None) -> Role | None:
    """`header` is None for a dimension that has no coordinate."""
    alias = _BY_ALIAS.get(name.lower())
    if header is None:
        return alias
    attrs, units = header.attrs, str(header.attrs.get("units", "")).lower()
    if header.dtype.kind == "m":
        return "lead"
    if header.dtype.kind == "M" or " since " in units:
        return "time"
    if role := _BY_STANDARD_NAME.get(str(attrs.get("standard_name"))):
        return role
    # GraphCast's `time` is a lead; xarray marks the durations that it writes with their dtype.
    if is_duration(header.dtype, attrs) and str(attrs.get("dtype", "")).startswith("timedelta"):
        return "lead"
    if bearing := _BEARING.fullmatch(units):
        return "latitude" if bearing[1].startswith("n") else "longitude"
    if units in _HECTOPASCALS or "positive" in attrs:
        return "level"
    return alias or _BY_AXIS.get(str(attrs.get("axis")))


def level_kind(name: str, header: Header | None) -> tuple[str, float]:
    """What the levels measure, alike across naming habits, and the factor to their usual unit."""
    attrs = header.attrs if header else {}
    units = str(attrs.get("units", "")).lower()
    if units in _HECTOPASCALS or name.lower() in _PRESSURE_NAMES:
        return "pressure", _HECTOPASCALS.get(units, 1.0)
    if attrs.get("standard_name") == "height":
        return "height", 1.0
    return name, 1.0
