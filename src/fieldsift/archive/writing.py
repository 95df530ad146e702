"""Writing a lazy dataset to NetCDF, a slab at a time."""

from __future__ import annotations

import itertools
import math
import os
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from fieldsift.atomic import atomic_path
from fieldsift.errors import FieldsiftError
from fieldsift.progress import track

EXACT_PACKING = "exact_packing"
"""In a variable's encoding: for the dask array of this name, the integers that it came from."""

_SLAB_BYTES = 32 * 2**20
_CLUSTER_SLAB_BYTES = 256 * 2**20  # enough blocks at once to occupy several workers
_CHUNK_VALUES = 2**18
_CHUNK_CACHE_BYTES = 4 * 2**20
_KEPT_ENCODING = ("calendar", "grid_mapping")


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike) -> None:
    """Compressed, whole or not at all, and packed only where that is known to be exact."""
    dataset = dataset.assign(
        {name: _packed(field.variable) for name, field in dataset.items()}
    ).copy()
    dataset.attrs = {**dataset.attrs, "Conventions": "CF-1.11"}
    for name, variable in dataset.variables.items():
        variable.encoding = {
            k: variable.encoding[k] for k in _KEPT_ENCODING if k in variable.encoding
        }
        if name in dataset.coords:
            variable.encoding["_FillValue"] = None
        elif variable.dtype.kind in "fiu" and variable.ndim and variable.size:
            chunks = _chunk_shape(variable.shape)
            variable.encoding |= {
                "zlib": True,
                "complevel": 1,
                "shuffle": True,
                "chunksizes": chunks,
            }
    streamed = [
        str(name) for name, v in dataset.data_vars.items() if v.chunks and v.dtype.kind in "fiu"
    ]
    for name, variable in dataset.variables.items():
        if name not in streamed:
            variable.load()
    try:
        with atomic_path(Path(path)) as partial:
            if streamed:
                # xarray lays out the file, and leaves the lazy variables unwritten.
                with xr.backends.NetCDF4DataStore.open(partial, mode="w") as store:
                    dataset.dump_to_store(store, writer=xr.backends.common.ArrayWriter())
                _fill(partial, dataset[streamed].unify_chunks())
            else:
                dataset.to_netcdf(partial, engine="netcdf4")
    except (OSError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "NetCDF" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or str(error)
        cause += "; is the disk full?" * ("HDF error" in cause)
        raise FieldsiftError(f"Cannot write {path}: {cause}") from error


def _packed(variable: xr.Variable) -> xr.Variable:
    """Any operation gives a dask array of another name, whose values may no longer fit."""
    packing = variable.chunks and variable.encoding.get(EXACT_PACKING, {}).get(variable.data.name)
    if not packing:
        return variable
    variable = variable.copy(deep=False)
    variable.encoding = variable.encoding | packing
    return xr.conventions.encode_cf_variable(variable)


def _fill(path: Path, dataset: xr.Dataset) -> None:
    """Compute wherever dask is set to, but write only from here: HDF5 allows one writer."""
    import dask

    scheduler = dask.config.get("scheduler", "synchronous")
    most = _SLAB_BYTES if scheduler == "synchronous" else _CLUSTER_SLAB_BYTES
    with NETCDF4_PYTHON_LOCK:
        handle = netCDF4.Dataset(path, "a")
        handle.set_auto_maskandscale(False)
        for name in dataset.data_vars:  # By default each may hold tens of megabytes back.
            handle[str(name)].set_var_chunk_cache(_CHUNK_CACHE_BYTES)
    try:
        for slab in track(_slabs(dataset, most), "Writing"):
            parts = {}
            for name, variable in dataset.data_vars.items():
                key = tuple(slab.get(dim, slice(None)) for dim in variable.dims)
                if not any(part.start for dim, part in slab.items() if dim not in variable.dims):
                    parts[str(name)] = key, variable.data[key]
            arrays = dask.compute(*(array for _, array in parts.values()), scheduler=scheduler)
            with NETCDF4_PYTHON_LOCK:
                for (name, (key, _)), values in zip(parts.items(), arrays, strict=True):
                    handle[name][key] = values
            del arrays, values
    finally:
        with NETCDF4_PYTHON_LOCK:
            handle.close()


def _slabs(dataset: xr.Dataset, most: int) -> list[dict[object, slice]]:
    """Whole dask blocks, up to `most` bytes, cut first along axes that all fields share."""
    largest = max(dataset.data_vars.values(), key=lambda variable: variable.size)
    shared = [d for d in largest.dims if all(d in v.dims for v in dataset.data_vars.values())]
    chunked = [dim for dim in largest.dims if len(dataset.chunksizes[dim]) > 1]
    size, cuts = float(dataset.nbytes), {}
    for dim in sorted(chunked, key=lambda dim: dim not in shared):
        blocks = dataset.chunksizes[dim]
        together = max(1, int(len(blocks) * most // max(size, 1)))
        edges = np.cumsum([0, *blocks])[[*range(0, len(blocks), together), len(blocks)]]
        cuts[dim] = [slice(int(a), int(b)) for a, b in itertools.pairwise(edges)]
        size /= len(cuts[dim])
    return [dict(zip(cuts, slab, strict=True)) for slab in itertools.product(*cuts.values())]


def _chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """About a megabyte of the last axes, and never less than the last two."""
    chunks = list(shape)
    for axis in range(len(shape) - 2):
        chunks[axis] = min(shape[axis], max(1, _CHUNK_VALUES // math.prod(shape[axis + 1 :])))
    return tuple(chunks)
