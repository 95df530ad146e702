"""A file as headers and a way to read slices, light enough for thousands of files."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from fieldsift.archive import remote
from fieldsift.archive.formats import check_classic_length, open_groups, reading
from fieldsift.archive.sources import SourceFile
from fieldsift.errors import FieldsiftError

Read = Callable[[str, Any], np.ndarray]
_FILLS = ("_FillValue", "missing_value")
_SCALING = ("scale_factor", "add_offset")
_UNDECODED = {"decode_times": False, "decode_timedelta": False, "mask_and_scale": False}
_LINKS = ("coordinates", "grid_mapping", "bounds", "calendar", "scale_factor")


@dataclass(frozen=True, eq=False)
class Header:
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: Mapping[str, Any]
    chunks: tuple[int, ...] | None = None
    present: np.ndarray | None = None  # GRIB: which maps have a message


@dataclass(eq=False)
class Cube:
    """One dataset of one file. `opened()` gives a function that reads unpacked slices.

    `nested` has the paths of the variables in subgroups, which are not read.
    """

    label: str
    headers: dict[str, Header]
    attrs: Mapping[str, Any]
    opened: Callable[[], AbstractContextManager[Read]]
    nested: Sequence[str] = ()
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def sizes(self) -> dict[str, int]:
        pairs = (zip(header.dims, header.shape, strict=True) for header in self.headers.values())
        return {dim: size for pair in pairs for dim, size in pair}


def open_cubes(entry: SourceFile | xr.Dataset) -> Iterator[tuple[Cube, Read]]:
    """Each `Read` works until the next cube is asked for."""
    if isinstance(entry, xr.Dataset):
        yield _from_dataset(entry, None)
    elif entry.format in ("netcdf3", "netcdf4") and not entry.is_streamed:
        # Building an xarray dataset would be most of the cost of opening a file.
        with reading(entry), _netcdf_handle(entry) as handle:
            with NETCDF4_PYTHON_LOCK:
                if entry.format == "netcdf3":
                    check_classic_length(entry, handle)
                headers = {name: _netcdf_header(item) for name, item in handle.variables.items()}
                attrs, nested = handle.__dict__, list(_nested_variables(handle))
            opened = partial(_open_netcdf, entry, headers, _modified(entry))
            cube = Cube(str(entry), headers, attrs, opened, nested)
            yield cube, partial(_read_netcdf, handle, headers)
    else:
        groups = open_groups(entry, **_UNDECODED)
        nested = sorted(f"{path}/{name}" for path, group in groups if path != "/" for name in group)
        for path, dataset in groups:
            if path == "/":
                yield _from_dataset(dataset, entry, nested)


def _nested_variables(parent: netCDF4.Dataset) -> Iterator[str]:
    for group in parent.groups.values():
        for name, variable in group.variables.items():
            if name not in variable.dimensions:
                yield f"{group.path}/{name}"
        yield from _nested_variables(group)


@contextmanager
def _netcdf_handle(file: SourceFile) -> Iterator[netCDF4.Dataset]:
    """No handle outlives a read: each would hold a chunk cache and lock out the file's writer."""
    path = file.local_path()
    with NETCDF4_PYTHON_LOCK:
        handle = netCDF4.Dataset(path)
    try:
        yield handle
    finally:
        with NETCDF4_PYTHON_LOCK:
            handle.close()


@contextmanager
def _open_netcdf(
    file: SourceFile, headers: dict[str, Header], modified: int | None
) -> Iterator[Read]:
    with reading(file), _netcdf_handle(file) as handle:
        if _modified(file) != modified:
            raise FieldsiftError(f"{file} changed while it was in use. Run again.")
        yield partial(_read_netcdf, handle, headers)


def _modified(file: SourceFile) -> int | None:
    return None if file.is_remote else Path(file.location).stat().st_mtime_ns


def _netcdf_header(variable: netCDF4.Variable) -> Header:
    dims, shape, chunking = variable.dimensions, variable.shape, variable.chunking()
    dtype = variable.dtype if isinstance(variable.dtype, np.dtype) else np.dtype(object)
    if dtype == "S1":
        dims, shape = dims[:-1], shape[:-1]
    chunks = tuple(chunking) if isinstance(chunking, list) else None
    return Header(dims, shape, dtype, _with_numbers(variable.__dict__), chunks)


def _read_netcdf(
    handle: netCDF4.Dataset, headers: dict[str, Header], name: str, key: Any
) -> np.ndarray:
    header = headers[name]
    with NETCDF4_PYTHON_LOCK:
        variable = handle.variables[name]
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        if header.chunks and header.dtype.kind in "fiu":
            variable.set_var_chunk_cache(0)  # Whole chunks are read, and cached further up.
        values = np.asarray(variable[key])
    if header.dtype == "S1":
        return np.asarray(netCDF4.chartostring(np.atleast_1d(values)))
    return _unpack(values, header.attrs)


def _with_numbers(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes that were added by hand may give a fill value or a scale as text."""
    spelt = [key for key in (*_FILLS, *_SCALING) if isinstance(attrs.get(key), str)]
    return {**attrs, **{key: pd.to_numeric(attrs[key], errors="coerce") for key in spelt}}


def _unpack(stored: np.ndarray, attrs: Mapping[str, Any]) -> np.ndarray:
    """As xarray's decoder does it. That one imports dask, which takes as long as `inspect`."""
    if stored.dtype.kind not in "fiu":
        return stored
    declared = (attrs[key] for key in _FILLS if key in attrs)
    fills = [fill for each in declared for fill in np.ravel(each) if not np.isnan(fill)]
    scaling = {key: np.ravel(attrs[key])[0] for key in _SCALING if key in attrs}
    values = stored
    if stored.dtype.kind == "i" and str(attrs.get("_Unsigned")).lower() == "true":
        values = stored.astype(f"u{stored.itemsize}")
    if not fills and not scaling:
        return values
    values = values.astype(np.result_type(values, np.float32, *scaling.values()))
    if scaling:
        values *= scaling.get("scale_factor", 1)
        values += scaling.get("add_offset", 0)
    for fill in fills:
        # A float32 field may declare 1e20 as a float64, which none of its values equals.
        values[stored == (stored.dtype.type(fill) if stored.dtype.kind == "f" else fill)] = np.nan
    return values


def _from_dataset(
    dataset: xr.Dataset, file: SourceFile | None, nested: Sequence[str] = ()
) -> tuple[Cube, Read]:
    coordinates = " ".join(map(str, dataset.coords))
    headers = {}
    for name, variable in dataset.variables.items():
        links = {key: variable.encoding[key] for key in _LINKS if variable.encoding.get(key)}
        attrs = links | _with_numbers(variable.attrs)
        if name in dataset.data_vars:
            attrs["coordinates"] = f"{attrs.get('coordinates', '')} {coordinates}"
        preferred = variable.encoding.get("preferred_chunks", {})
        sizes = {dim: max(chunk) for dim, chunk in variable.chunksizes.items()} or preferred
        chunks = tuple(int(np.max(sizes.get(dim, 1))) for dim in variable.dims) if sizes else None
        present = variable.encoding.get("present") if file else None
        dims = tuple(map(str, variable.dims))
        headers[str(name)] = Header(dims, variable.shape, variable.dtype, attrs, chunks, present)
    label = str(file or dataset.encoding.get("source", "the dataset"))
    read = partial(_read_dataset, dataset, label)
    opened: Any = partial(nullcontext, read)  # Unlike a lambda, this pickles.
    return Cube(label, headers, dataset.attrs, opened, nested), read


def _read_dataset(dataset: xr.Dataset, label: str, name: str, key: Any) -> np.ndarray:
    variable = dataset.variables[name]

    def load() -> np.ndarray:
        part = variable[key]
        # This may itself run inside a dask task.
        return part.data.compute(scheduler="synchronous") if part.chunks else part.values

    with reading(label):
        values = remote.with_retries(label, load) if remote.is_url(label) else load()
    return _unpack(np.asarray(values), _with_numbers(variable.attrs))
