"""Files that are laid out first and then filled in any order, so that no variable is held whole."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr


def lay_out_netcdf(
    path: Path, group: str, dataset: xr.Dataset, later: Collection[str], unlimited: Collection[str]
) -> None:
    """Write a dataset's variables as they stand, but for the values of those named `later`."""
    variables, attrs = xr.conventions.encode_dataset_coordinates(dataset)
    with netCDF4.Dataset(path, "a" if path.exists() else "w", auto_complex=True) as root:
        target: Any = root.createGroup(group) if group != "/" else root
        target.setncatts(_plain(attrs))
        for dim, size in dataset.sizes.items():
            target.createDimension(dim, None if dim in unlimited else size)
        for name, variable in variables.items():
            variable = _storable(variable)
            attrs = _plain(variable.attrs)
            text = variable.dtype.kind in "OUT" or (
                variable.dtype.kind == "S" and variable.dtype != "S1"
            )
            created = target.createVariable(
                name,
                str if text else variable.dtype,
                variable.dims,
                fill_value=attrs.pop("_FillValue", None),
            )
            created.setncatts(attrs)
            created.set_auto_maskandscale(False)
            created.set_auto_chartostring(False)
            if name not in later and variable.size:
                values = variable.to_numpy()
                values = values.astype(str).astype(object) if text else values
                created[tuple(map(slice, variable.shape)) or ...] = values


def lay_out_zarr(
    path: Path, group: str, dataset: xr.Dataset, later: Collection[str], version: int
) -> None:
    import dask.array

    dataset = dataset.copy()
    for name, variable in list(dataset.variables.items()):
        fill = variable.attrs.pop("_FillValue", None)
        if name in later:
            chunks = [variable.encoding["preferred_chunks"][dim] for dim in variable.dims]
            variable.data = dask.array.empty(variable.shape, dtype=variable.dtype, chunks=chunks)
            variable.encoding = {"chunks": [*[1] * (variable.ndim - 2), *variable.shape[-2:]]}
        variable.encoding["_FillValue"] = fill
    dataset.to_zarr(
        path, group=group, mode="a", compute=False, consolidated=False, zarr_format=version
    )


@contextmanager
def open_for_filling(path: Path, group: str, name: str) -> Iterator[Any]:
    """An array that takes stored values, untouched, by indexing."""
    location = f"{group}/{name}".lstrip("/")
    if path.is_dir():
        import zarr

        yield zarr.open_array(path, path=location, mode="r+")
        return
    with netCDF4.Dataset(path, "a", auto_complex=True) as root:
        root[location].set_auto_maskandscale(False)
        yield root[location]


def _storable(variable: xr.Variable) -> xr.Variable:
    """NetCDF has no dates, durations, booleans or 16-bit floats."""
    if variable.dtype == np.float16:
        return variable.astype(np.float32)
    if variable.dtype.kind not in "bmMO":
        return variable
    encoding = {k: v for k, v in variable.encoding.items() if k in ("units", "calendar")}
    if "units" in encoding and not encoding["units"].startswith(("nano", "micro")):
        encoding["dtype"] = np.dtype(np.float64)  # The times need not be whole in those units.
    loaded = xr.Variable(variable.dims, variable.to_numpy(), variable.attrs, encoding)
    return xr.conventions.encode_cf_variable(loaded)


def _plain(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Zarr and Python allow attributes that NetCDF can hold only as JSON text."""

    def fits(value: Any) -> bool:
        if isinstance(value, list):
            return len({type(item) for item in value}) == 1 and type(value[0]) in (str, int, float)
        return np.asarray(value).dtype.kind in "iufSU" and np.ndim(value) <= 1

    return {
        key: value if fits(value) else json.dumps(value, default=lambda item: item.tolist())
        for key, value in attrs.items()
    }
