"""Putting canonical results back into the user's own axes, lazily."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.archive.clock import HOUR, Clock, to_durations
from fieldsift.archive.frames import Axis
from fieldsift.archive.grid import Grid
from fieldsift.archive.placement import Placement
from fieldsift.archive.stacking import restack
from fieldsift.archive.tracks import Track
from fieldsift.archive.variable import Variable, describing_attrs

Compute = Callable[[np.ndarray], np.ndarray]
BLOCK_BYTES = 32 * 2**20
NO_SAMPLE = -1
_NONE = (np.empty(0), np.empty(0))  # the values and labels of an axis that no file has


@dataclass(frozen=True, eq=False)
class Layout:
    """`axes` holds, for each role, the files' axis with all its values in their first order."""

    placement: Placement
    axes: Mapping[str, Axis]
    order: tuple[str, ...]
    clock: Clock | None
    time_is_start: bool
    attrs: Mapping[str, Any]

    def arrange(
        self,
        table: pd.DataFrame,
        indices: np.ndarray,
        compute: Compute,
        outputs: Mapping[str, Variable],
        grid: Grid | None,
        inputs: int,
        dtypes: Sequence[np.dtype],
    ) -> xr.Dataset:
        """`table` labels the places to fill, and `indices` has the sample for each, if any."""
        import dask.array as da

        rows, columns, coordinates = self.placement.restore(grid)
        dims, slots = self._slots(table, indices, coordinates)
        shape = (len(outputs), len(rows), len(columns))
        dtype = np.result_type(*dtypes)
        values = max(math.prod(shape), inputs * math.prod(self.placement.grid.shape))
        chunks = _chunks(slots.shape, max(1, BLOCK_BYTES // (values * dtype.itemsize)))
        blocks = da.from_array(slots, chunks=chunks, name=False)
        stacked = blocks.map_blocks(
            _Block(compute, rows, columns, shape, dtype),
            new_axis=[slots.ndim + axis for axis in range(3)],
            chunks=(*blocks.chunks, *shape),
            meta=np.empty((0,) * (slots.ndim + 3), dtype),
        )
        plane = self.placement.plane
        fields = {
            name: xr.Variable((*dims, *plane.dims), stacked[..., i, :, :].astype(dtypes[i]))
            for i, name in enumerate(outputs)
        }
        restored, rank = {}, {dim: place for place, dim in enumerate(self.order)}
        for name, (variable, array) in restack(fields, outputs, coordinates).items():
            ordered = sorted(array.dims, key=lambda dim: rank.get(str(dim), -1))
            restored[name] = array = array.transpose(*ordered)
            array.attrs = dict(variable.attrs)
            if plane.mapping:
                array.encoding["grid_mapping"] = plane.mapping.name
        return xr.Dataset(restored, coordinates, dict(self.attrs))

    def _slots(
        self, table: pd.DataFrame, indices: np.ndarray, coordinates: dict[str, xr.Variable]
    ) -> tuple[list[str], np.ndarray]:
        """The sample at each point of the user's axes, whose coordinates are added."""
        axes = {role: axis for role, axis in self.axes.items() if role in table}
        if {"time", "lead"} <= axes.keys() and not axes["lead"].dim and _moves_with_time(table):
            table, axes["time"] = table.assign(time=table["valid"]), Axis("time", "time", *_NONE)
            del axes["lead"]
        dims, codes, shape, placed = [], [], [], {}
        for role, axis in axes.items():
            values, labels = _used(role, axis, table[role])
            dim = axis.dim or (axis.name if len(values) > 1 else None)
            if not dim and axis.kind == "global":  # It stays among the global attributes.
                continue
            placed[role] = xr.Variable(dim or (), values if dim else values[0])
            coordinates[axis.name] = self._coordinate(role, axis, placed[role], labels)
            if dim:
                dims.append(dim)
                codes.append(pd.Index(values).get_indexer(table[role]))
                shape.append(len(values))
        if self.time_is_start and self.clock and self.clock.calendar and "lead" in placed:
            valid = placed["time"] + np.round(placed["lead"] * HOUR)
            name = "datetime" if axes["time"].kind == "start" else "valid_time"
            coordinates[name] = self._coordinate(
                "time", Axis(name, None, *_NONE), valid, valid.data
            )
        slots = np.full(shape, NO_SAMPLE)
        slots[tuple(codes)] = indices if codes else indices[0]
        return dims, slots

    def _coordinate(
        self, role: str, axis: Axis, placed: xr.Variable, labels: np.ndarray
    ) -> xr.Variable:
        attrs, encoding = dict(axis.attrs), {}
        if role == "time" and self.clock and self.clock.calendar:
            labels, encoding = self.clock.dates(placed.values), {"calendar": self.clock.calendar}
            attrs.pop("units", None)
        elif role == "lead":
            labels = to_durations(placed.values * HOUR)
            attrs.pop("units", None)
        return xr.Variable(placed.dims, np.reshape(labels, placed.shape), attrs, encoding)


def layout_of(leader: Track, tracks: Sequence[Track], clock: Clock | None) -> Layout:
    axes = {}
    for role in ("time", "lead", "member", "level"):
        if holder := next((track for track in (leader, *tracks) if role in track.table), None):
            parts = [piece.frame.axes[role] for piece in holder.pieces if role in piece.frame.axes]
            values = np.concatenate([part.values for part in parts])
            labels = np.concatenate([p.values if role == "time" else p.labels for p in parts])
            firsts = np.sort(np.unique(values, return_index=True)[1])
            template = next((part for part in parts if part.dim), parts[0])
            axes[role] = replace(template, values=values[firsts], labels=labels[firsts])
    first = leader.pieces[0]
    order = max((track.pieces[0].header.dims for track in (leader, *tracks)), key=len)
    attrs = describing_attrs(first.cube.attrs)
    return Layout(first.placement, axes, order, clock, first.frame.time_is_start, attrs)


@dataclass(frozen=True, eq=False)
class _Block:
    compute: Compute
    rows: np.ndarray
    columns: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, slots: np.ndarray) -> np.ndarray:
        block = np.full((slots.size, *self.shape), np.nan, self.dtype)
        places = np.flatnonzero(slots != NO_SAMPLE)
        if len(places):
            places = places[np.argsort(slots.ravel()[places])]
            values = np.asarray(self.compute(slots.ravel()[places]))
            for axis, order in ((2, self.rows), (3, self.columns)):
                if not np.array_equal(order, np.arange(values.shape[axis])):
                    values = values.take(order, axis)
            block[places] = values
        return block.reshape(*slots.shape, *self.shape)

    def __dask_tokenize__(self) -> str:
        """Dask would otherwise pickle the model and the archive to hash them."""
        return uuid.uuid4().hex


def _moves_with_time(table: pd.DataFrame) -> bool:
    """Files of one step each, from several forecasts, make one series and not a square."""
    pairs = table[["time", "lead", "valid"]].drop_duplicates()
    return pairs["valid"].is_unique and min(pairs["time"].nunique(), pairs["lead"].nunique()) > 1


def _used(role: str, axis: Axis, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The values of an axis that occur in `column`, in the files' order, and their labels."""
    if not len(axis.values):
        return np.unique(column), np.unique(column)
    used = np.flatnonzero(np.isin(axis.values, column.unique()))
    if role in ("time", "lead") and not np.all(np.diff(axis.values) < 0):
        used = used[np.argsort(axis.values[used])]
    return axis.values[used], axis.labels[used]


def _chunks(shape: tuple[int, ...], most: int) -> tuple[int, ...]:
    chunks = []
    for size in reversed(shape):
        chunks.append(min(size, most))
        most = max(1, most // size)
    return tuple(reversed(chunks))
