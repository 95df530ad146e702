"""Finding, in one file, the fields and the axes that each lies on."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldsift.archive.clock import HOUR, Clock, is_duration, to_hours, to_ticks
from fieldsift.archive.cubes import Cube, Header, Read
from fieldsift.archive.placement import Plane
from fieldsift.archive.planes import find_plane
from fieldsift.archive.roles import START_NAMES, Role, level_kind, role_of
from fieldsift.archive.variable import describing_attrs
from fieldsift.errors import FieldsiftError

_LINKING_ATTRS = ("coordinates", "bounds", "climatology", "grid_mapping")
_SERIES = 20


@dataclass(frozen=True, eq=False)
class Axis:
    """A coordinate other than y and x. `dim` is None when it is a scalar.

    `values` are ticks, hours, member labels, or levels with pressures in hPa; `labels` are as
    stored.
    """

    name: str
    dim: str | None
    values: np.ndarray
    labels: np.ndarray
    attrs: Mapping[str, Any] = field(default_factory=dict)
    kind: str = ""


@dataclass(frozen=True, eq=False)
class Frame:
    """What the fields of one file that have the same dimensions share."""

    sizes: Mapping[str, int]
    plane: Plane
    axes: Mapping[str, Axis]
    clock: Clock | None
    time_is_start: bool

    @property
    def stack(self) -> dict[str, int]:
        """The dimensions along which maps are stacked."""
        return {dim: size for dim, size in self.sizes.items() if dim not in self.plane.dims}

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """For each map, in stored order, its value on each axis, and its valid time."""
        stack, columns = self.stack, {}
        for role, axis in self.axes.items():
            shape = [size if dim == axis.dim else 1 for dim, size in stack.items()]
            columns[role] = np.broadcast_to(axis.values.reshape(shape), [*stack.values()]).ravel()
        if "time" in columns:
            ahead = self.time_is_start and self.clock != Clock(None)
            columns["valid"] = columns["time"] + (np.round(columns["lead"] * HOUR) if ahead else 0)
        return columns


class _UnusableError(Exception):
    """Why a variable is not a field."""


def find_frames(cube: Cube, read: Read) -> tuple[dict[str, Frame], dict[str, str]]:
    """The frame of each field, and the reason for each variable that is left out."""
    return _Survey(cube, read).run()


class _Survey:
    def __init__(self, cube: Cube, read: Read) -> None:
        self.cube, self.read, self.headers = cube, read, cube.headers
        self.sizes = cube.sizes
        linked = {
            name
            for header in cube.headers.values()
            for key in _LINKING_ATTRS
            for name in str(header.attrs.get(key, "")).split()
        }
        self.roles = {name: role_of(name, header) for name, header in cube.headers.items()}
        self.helpers = {
            name
            for name, header in cube.headers.items()
            if name in linked
            or name in self.sizes
            or name.endswith(("_bnds", "_bounds"))
            or self.roles[name] in ("latitude", "longitude")
            or (len(header.dims) < 2 and self.roles[name] in ("time", "lead", "version"))
        }

    def run(self) -> tuple[dict[str, Frame], dict[str, str]]:
        frames, skipped, plane = {}, {}, find_plane(self.cube, self.read, self.roles)
        known: dict[object, Frame] = {}
        for name, header in self.headers.items():
            if name in self.helpers:
                continue
            key = (header.dims, str(header.attrs.get("coordinates")))
            try:
                if header.dtype.kind not in "fiub":
                    raise _UnusableError("it does not hold numbers")
                if key not in known:
                    known[key] = self._frame(header, plane)
                frames[name] = known[key]
            except _UnusableError as reason:
                skipped[name] = str(reason)
        return frames, skipped

    def _coordinate_of(self, dim: str, role: Role) -> str | None:
        """The 1-D coordinate along `dim` that has this role; its namesake first."""
        along = [name for name in self.helpers if self.headers[name].dims == (dim,)]
        along.sort(key=lambda name: (name != dim, name != "Times", name))
        return next((name for name in along if self.roles[name] == role), None)

    def _frame(self, header: Header, plane: Plane | None) -> Frame:
        if any(dim.endswith("_stag") for dim in header.dims):
            raise _UnusableError(f"it lies on a staggered grid ({', '.join(header.dims)})")
        if plane is None or not set(plane.dims) <= set(header.dims):
            grid = f"the ({', '.join(plane.dims)}) grid" if plane else "a grid of y and x"
            raise _UnusableError(f"it is not on {grid}: its axes are ({', '.join(header.dims)})")
        if not math.prod(header.shape):
            raise _UnusableError("it holds no values")
        found = self._dimension_roles([dim for dim in header.dims if dim not in plane.dims])
        for name in self._scalars(header):
            # cfgrib gives most level types no attribute to tell them by.
            is_level = name == header.attrs.get("GRIB_typeOfLevel")
            if scalar_role := "level" if is_level else self.roles[name]:
                found.setdefault(scalar_role, (name, None))
        time_dim = found["time"][1] if "time" in found else None
        if time_dim and (version := self._coordinate_of(time_dim, "version")):
            found.setdefault("version", (version, time_dim))
        axes, clock = {}, None
        for role in found.keys() & {"time", "lead", "member", "level", "version"}:
            axes[role], role_clock = self._axis(role, *found[role])
            clock = clock or role_clock
        if "member" not in axes and (label := self.cube.attrs.get("variant_label")):
            labels = np.array([label])  # CMIP names the member in a global attribute.
            axes["member"] = Axis("member", None, labels, labels, kind="global")
        if "level" in axes and (code := self.cube.attrs.get("GRIB_levelCode")):
            axes["level"] = replace(axes["level"], kind=f"type{code}")
        sizes = dict(zip(header.dims, header.shape, strict=True))
        return Frame(sizes, plane, axes, clock, _time_is_start(axes))

    def _dimension_roles(self, dims: list[str]) -> dict[str, tuple[str, str | None]]:
        """The coordinate and dimension of each role. An axis of no known role counts as levels."""
        found: dict[str, tuple[str, str | None]] = {}
        for dim in sorted(dims, key=lambda dim: self.sizes[dim] == 1):
            header = self.headers.get(dim)
            role, name = role_of(dim, header), dim
            if role == "time" and header and "batch" in dims:
                role = "lead" if is_duration(header.dtype, header.attrs) else role
            if dim == "batch" and "datetime" in self.headers:
                role, name = "time", "datetime"
            elif header is None and (dates := self._coordinate_of(dim, "time")):
                role, name = "time", dates
            elif role is None and header and is_duration(header.dtype, header.attrs):
                role = "lead"
            elif role is None and header is None and self._is_series(dim, dims):
                role = "time"
            if role not in ("time", "lead", "member", "version"):
                role = "level"
            if role not in found:
                found[role] = (name, dim)
            elif self.sizes[dim] > 1:
                raise _UnusableError(f"both {found[role][1]} and {dim} look like its {role} axis")
        return found

    def _is_series(self, dim: str, dims: list[str]) -> bool:
        """A long, unlabelled axis that is the only one, in a file without time, numbers samples."""
        return dims == [dim] and self.sizes[dim] >= _SERIES and "time" not in self.roles.values()

    def _scalars(self, header: Header) -> list[str]:
        listed = str(header.attrs.get("coordinates", "")).split()
        names = [*listed, *sorted(n for n in self.helpers if self.roles[n] in ("time", "lead"))]
        names = [name for name in names if name in self.headers and not self.headers[name].dims]
        return sorted(names, key=lambda name: name not in ("time", "step"))

    def _axis(self, role: str, name: str, dim: str | None) -> tuple[Axis, Clock | None]:
        header = self.headers.get(name)
        labels = np.atleast_1d(self.read(name, ...)) if header else np.arange(self.sizes[name])
        attrs, values, clock, kind = header.attrs if header else {}, labels, None, ""
        if role == "time":
            values, clock = to_ticks(labels, attrs)
            if header and len(header.dims) == 2:  # GraphCast's datetime(batch, time)
                lead = header.dims[1]
                first = to_hours(self.read(lead, ...), self.headers[lead].attrs)[0]
                values, kind = values[:, 0] - HOUR * first, "start"
            if np.isnan(values).any():
                raise FieldsiftError(f"{self.cube.label} has missing values in {name}.")
        elif role == "lead":
            values = to_hours(labels, attrs)
        elif role == "level":
            kind, factor = level_kind(name, header)
            numeric = labels.dtype.kind in "fiu"
            values = _tidy(labels) * factor if numeric else np.arange(len(labels), dtype=float)
            values = np.round(values, 9)
        elif role == "version":
            values = np.array([str(label).lstrip("0") not in ("1", "1.0") for label in labels])
        elif labels.dtype.kind in "SO":
            values = labels = labels.astype(str)
        return Axis(name, dim, values, labels, describing_attrs(attrs), kind), clock


def _tidy(levels: np.ndarray) -> np.ndarray:
    """To six figures, so that float32 and float64 copies of a level agree."""
    return np.array([float(f"{level:.6g}") for level in levels])


def _time_is_start(axes: Mapping[str, Axis]) -> bool:
    if "time" not in axes or "lead" not in axes:
        return False
    time, lead = axes["time"], axes["lead"]
    standard_name = time.attrs.get("standard_name")
    if time.kind == "start" or time.name in START_NAMES or standard_name in START_NAMES:
        return True
    if time.name == "valid_time":
        return False
    return bool(lead.dim) or standard_name != "time" or lead.name == "prediction_timedelta"
