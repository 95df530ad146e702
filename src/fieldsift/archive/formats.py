"""Opening one file of any format as lazy xarray datasets, with nothing rearranged."""

from __future__ import annotations

import atexit
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from fieldsift.archive import remote
from fieldsift.archive.grib import open_grib
from fieldsift.archive.sources import SourceFile
from fieldsift.errors import FieldsiftError, import_extra

_REMOTE_BLOCK_BYTES = 2**18


def open_groups(file: SourceFile, **decoding: Any) -> list[tuple[str, xr.Dataset]]:
    """The file's datasets, each with its group's path. The caller closes them.

    Each hypercube of a GRIB file, and each part of a packed one, counts as a root group, `/`.
    `decoding` takes the switches of `xarray.decode_cf`, such as `mask_and_scale=False`.
    """
    with reading(file):
        if file.is_streamed:
            return remote.with_retries(file.location, lambda: _open(file, decoding))
        return _open(file, decoding)


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Name the file when a format's library fails on it; each raises errors of its own."""
    try:
        yield
    except (FieldsiftError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError | PermissionError) and error.strerror:
            raise FieldsiftError(f"Cannot read {file}: {error.strerror}.") from error
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or repr(error)
        raise FieldsiftError(
            f"Cannot read {file}: it may be cut short or damaged ({cause})."
        ) from error


def _open(file: SourceFile, decoding: dict[str, Any]) -> list[tuple[str, xr.Dataset]]:
    if file.format == "grib":
        return [("/", xr.decode_cf(dataset, **decoding)) for dataset in open_grib(file)]
    options: dict[str, Any] = {"cache": False, **decoding}
    if file.format == "fsz":
        parts = xr.open_groups(file.local_path(), engine="fieldsift", **options)
        return [("/", part) for part in parts.values()]
    if file.format == "zarr":
        groups = xr.open_groups(
            file.location,
            engine="zarr",
            # Consolidated metadata spares a remote store a listing, which HTTP may not offer.
            consolidated=None if file.is_remote else False,
            storage_options=remote.storage_options(file.location, file.anonymous) or None,
            **options,
        )
    elif file.is_streamed:
        import_extra("h5netcdf", "remote")
        store = remote.filesystem(file.location, file.anonymous)
        stream = store.open(file.location, block_size=_REMOTE_BLOCK_BYTES, cache_type="blockcache")
        groups = xr.open_groups(stream, engine="h5netcdf", **options)
    else:
        if file.format == "netcdf3":
            with netCDF4.Dataset(file.local_path()) as handle:
                check_classic_length(file, handle)
        groups = xr.open_groups(file.local_path(), engine="netcdf4", **options)
    return sorted(groups.items())


@atexit.register
def _close_streams() -> None:
    """HDF5 would close them only after Python has ended, and crash as it calls back into it."""
    if h5py := sys.modules.get("h5py"):
        for file in map(h5py.File, h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)):
            if file and file.driver == "fileobj" and file.mode == "r":
                file.close()


def check_classic_length(file: SourceFile, handle: netCDF4.Dataset) -> None:
    """The netCDF library reads zeros, with no error, past the end of a truncated NetCDF3 file."""

    def padded(length: int) -> int:
        return 4 * math.ceil(length / 4)

    def attribute_bytes(owner: Any) -> int:
        values = {name: owner.getncattr(name) for name in owner.ncattrs()}
        return 8 + sum(
            12 + padded(len(name)) + padded(len(v) if isinstance(v, str) else np.asarray(v).nbytes)
            for name, v in values.items()
        )

    least = 24 + attribute_bytes(handle) + sum(8 + padded(len(d)) for d in handle.dimensions)
    for name, variable in handle.variables.items():
        least += 20 + padded(len(name)) + 4 * variable.ndim + attribute_bytes(variable)
        least += math.prod(variable.shape) * variable.dtype.itemsize
        least += 0 if handle.data_model == "NETCDF3_CLASSIC" else 4
    if (size := file.local_path().stat().st_size) < least:
        raise FieldsiftError(
            f"{file} is cut short: it has {size:,} bytes and its header promises {least:,}. "
            "Copy or download it again."
        )
