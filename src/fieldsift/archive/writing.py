"""Writing a lazy dataset to NetCDF, a slab at a time."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from fieldsift.atomic import atomic_path
from fieldsift.errors import FieldsiftError
from fieldsift.progress import track

EXACT_PACKING = "exact_packing"
"""In a variable's encoding: for the dask array of this name, the integers that it came from."""

_SLAB_BYTES = 32 * 2**20
_CLUSTER_SLAB_BYTES = 256 * 2**20  # enough blocks at once to occupy several workers
_CHUNK_VALUES = 2**16
_COMPRESSION = {"zlib": True, "complevel": 1, "shuffle": True}
_KEPT_ENCODING = ("calendar", "grid_mapping")


def write_netcdf(dataset: xr.Dataset, path: str | os.PathLike) -> None:
    """Compressed, whole or not at all, and packed only where that is known to be exact."""
    dataset = _with_encodings(dataset)
    lazy = [name for name, field in dataset.items() if field.chunks and "zlib" in field.encoding]
    for name, variable in dataset.variables.items():
        if name not in lazy:
            variable.load()
    try:
        with atomic_path(Path(path)) as partial:
            # xarray lays out the file, and leaves the lazy variables unwritten.
            with xr.backends.NetCDF4DataStore.open(partial, mode="w") as store:
                dataset.dump_to_store(store, writer=xr.backends.common.ArrayWriter())
            if lazy:
                from fieldsift.archive.deflating import fill

                fill(partial, _computed(dataset[lazy].unify_chunks()))
    except (OSError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "NetCDF" not in str(error):
            raise
        cause = getattr(error, "strerror", None) or str(error)
        cause += "; is the disk full?" * ("HDF error" in cause)
        raise FieldsiftError(f"Cannot write {path}: {cause}") from error


def _with_encodings(dataset: xr.Dataset) -> xr.Dataset:
    """A copy that has forgotten how its source was stored, and says how it is to be."""
    dataset = dataset.assign({name: _packed(field.variable) for name, field in dataset.items()})
    dataset = dataset.assign_attrs(Conventions="CF-1.11").copy()
    for name, variable in dataset.variables.items():
        encoding = {k: v for k, v in variable.encoding.items() if k in _KEPT_ENCODING}
        if name in dataset.coords:
            encoding["_FillValue"] = None
            if "bounds" in variable.attrs and variable.dtype.kind in "MO":
                encoding["units"] = "seconds since 1970-01-01"  # CF wants the same for both.
        elif variable.dtype.kind in "fiu" and variable.ndim and variable.size:
            encoding |= {**_COMPRESSION, "chunksizes": _chunk_shape(variable.shape)}
        variable.encoding = encoding
    return dataset


def _packed(variable: xr.Variable) -> xr.Variable:
    """Any operation gives a dask array of another name, whose values may no longer fit."""
    packing = variable.chunks and variable.encoding.get(EXACT_PACKING, {}).get(variable.data.name)
    if not packing:
        return variable
    variable = variable.copy(deep=False)
    variable.encoding = variable.encoding | packing
    return xr.conventions.encode_cf_variable(variable)


def _computed(dataset: xr.Dataset) -> Iterator[tuple[str, tuple[slice, ...], np.ndarray]]:
    """Compute wherever dask is set to, but bring the values here: HDF5 allows one writer."""
    import dask

    scheduler = dask.config.get("scheduler", "synchronous")
    most = _SLAB_BYTES if scheduler == "synchronous" else _CLUSTER_SLAB_BYTES
    for slab in track(_slabs(dataset, most), "Writing"):
        keys = {
            str(name): tuple(slab.get(dim, slice(0, size)) for dim, size in field.sizes.items())
            for name, field in dataset.items()
            # A field that lacks an axis is written along with that axis's first slab.
            if not any(part.start for dim, part in slab.items() if dim not in field.dims)
        }
        lazy = (dataset[name].data[key] for name, key in keys.items())
        yield from zip(keys, keys.values(), dask.compute(*lazy, scheduler=scheduler), strict=True)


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
    """Whole maps, several together if they are small. An inner axis is cut into equal parts."""
    chunks = list(shape)
    for axis, size in enumerate(shape[:-2]):
        most = min(size, max(1, _CHUNK_VALUES // math.prod(shape[axis + 1 :])))
        chunks[axis] = max(n for n in range(1, most + 1) if axis == 0 or size % n == 0)
    return tuple(chunks)
