"""Which variables are gridded float fields, and what their axes are for."""

import re
from typing import Any, NamedTuple

import xarray as xr

from fieldsift.archive.roles import role_of
from fieldsift.packing.storage import Storage

STEP_ROLES = ("time", "lead", "member", "version")
_HORIZONTAL_ROLES = ("latitude", "longitude", "y", "x")
_REFERENCES = (
    *("coordinates", "bounds", "climatology"),
    *("grid_mapping", "formula_terms", "cell_measures"),
)
_CORNERS = re.compile(r"bnds|bounds|vertices|vertex|corner|^nv\d*$", re.IGNORECASE)


class Axes(NamedTuple):
    plane: tuple[int, int]
    levels: tuple[int, ...]


def role(dataset: xr.Dataset, name: Any) -> str | None:
    header: Any = dataset.variables.get(name)
    return role_of(name, header)


def referenced(*owners: xr.Dataset | xr.Variable) -> set[str]:
    """The names that their attributes point to, such as bounds and map projections."""
    texts = (str(owner.attrs.get(key, "")) for owner in owners for key in _REFERENCES)
    return {word for text in texts for word in text.split()}


def find_fields(dataset: xr.Dataset) -> dict[str, Axes]:
    """An axis of unknown purpose counts as a level, which can only tighten a relative bound."""
    describing = referenced(dataset, *dataset.variables.values())
    roles = {dim: role(dataset, dim) for dim in dataset.dims}
    fields = {}
    for name in map(str, dataset.data_vars):
        variable = dataset.variables[name]
        if (
            name in describing
            or role(dataset, name) in ("latitude", "longitude")
            or not variable.size
            or len(set(variable.dims)) < variable.ndim
            or any(_CORNERS.search(str(dim)) for dim in variable.dims)
            or not Storage.of(variable.dtype, variable.attrs).holds_floats
        ):
            continue
        kinds = [roles[dim] for dim in variable.dims]
        plane = [axis for axis, kind in enumerate(kinds) if kind in _HORIZONTAL_ROLES][-2:]
        unknown = [axis for axis, kind in enumerate(kinds) if kind is None]
        plane = sorted([*unknown, *plane][-2:])
        if len(plane) == 2:
            others = (axis for axis in range(len(kinds)) if axis not in plane)
            levels = tuple(axis for axis in others if kinds[axis] not in STEP_ROLES)
            fields[name] = Axes((plane[0], plane[1]), levels)
    return fields


def level_labels(dataset: xr.Dataset, name: str, axes: Axes) -> list[str]:
    """A label for each level, such as `t level=850`, that is the same in every file."""
    variable = dataset.variables[name]
    label = name
    kind = dataset.attrs.get("GRIB_levelCode", variable.attrs.get("GRIB_typeOfLevel", "surface"))
    if kind != "surface" and not axes.levels:
        label += f" {kind}"
    if (kind := variable.attrs.get("GRIB_stepType", "instant")) != "instant":
        label = label.replace(name, f"{name} {kind}", 1)
    for other, scalar in dataset.variables.items():
        if not scalar.ndim and role(dataset, other) == "level":
            label = f"{label.removesuffix(f' {other}')} {other}={_text(scalar.to_numpy()[()])}"
    labels = [label]
    for dim in (variable.dims[axis] for axis in axes.levels):
        values = dataset[dim].to_numpy()
        labels = [f"{label} {dim}={_text(value)}" for label in labels for value in values]
    return labels


def _text(value: Any) -> str:
    return str(value).removesuffix(".0")
