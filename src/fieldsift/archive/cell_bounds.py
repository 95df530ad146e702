"""Carrying CF cell bounds, such as `time_bnds`, from the user's files to a copy of their fields."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import xarray as xr

from fieldsift.archive.archive import Archive
from fieldsift.archive.clock import to_ticks
from fieldsift.archive.cubes import Cube, Header


def with_cell_bounds(dataset: xr.Dataset, archive: Archive) -> xr.Dataset:
    """Add the bounds of each axis for which the files give every cell one pair, and only one."""
    clock, dataset = archive.samples.clock, dataset.copy()
    for axis, (name, dims, rows) in _stated_bounds(archive, dataset).items():
        is_time = dataset[axis].dtype.kind in "MO"
        labels = to_ticks(dataset[axis].values, {})[0] if is_time else dataset[axis].values
        stated = rows[np.isin(rows[:, 0], labels)]
        if np.array_equal(stated[:, 0], np.sort(labels)) and np.isfinite(stated).all():
            edges = stated[np.searchsorted(stated[:, 0], labels), 1:]
            dataset.coords[name] = dims, clock.dates(edges) if clock and is_time else edges
            dataset[axis].attrs["bounds"] = name
    return dataset


def _stated_bounds(
    archive: Archive, dataset: xr.Dataset
) -> dict[str, tuple[str, tuple[str, ...], np.ndarray]]:
    """By axis: the bounds' name, their dimensions, and sorted rows of label, lower and upper."""
    fields = {*archive.names, *map(str, dataset.data_vars)}
    cubes = dict.fromkeys(p.cube for p in archive.contents.maps.pieces if p.name in fields)
    declared, parts = {}, defaultdict(list)
    for cube in cubes:
        if found := [each for each in _bounded_axes(cube) if each[0] in dataset.indexes]:
            with cube.opened() as read:
                for axis, name, header in found:
                    declared[axis] = name, cube.headers[name].dims
                    rows = np.column_stack([read(axis, ...), read(name, ...)])
                    if dataset[axis].dtype.kind in "MO":
                        rows = to_ticks(rows.ravel(), header.attrs)[0].reshape(-1, 3)
                    parts[axis].append(rows)
    return {axis: (*declared[axis], np.unique(np.vstack(parts[axis]), axis=0)) for axis in parts}


def _bounded_axes(cube: Cube) -> Iterator[tuple[str, str, Header]]:
    for axis, header in cube.headers.items():
        bounds = cube.headers.get(name := str(header.attrs.get("bounds")))
        if bounds and header.dims == (axis,) and bounds.shape == (*header.shape, 2):
            yield axis, name, header
