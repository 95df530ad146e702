"""Lets `xarray.open_dataset` open `.fsz` files. xarray imports this at every open: keep light."""

import os
from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint


class PackedBackend(BackendEntrypoint):
    description = "Open fieldsift's packed archives (.fsz) lazily"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "mask_and_scale", "decode_times"),
        *("decode_timedelta", "concat_characters", "decode_coords", "use_cftime"),
    )

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        **decoding: Any,
    ) -> xr.Dataset:
        from fieldsift.packing.mosaic import Mosaic
        from fieldsift.packing.reader import PackedFile

        packed = PackedFile(filename_or_obj)
        dataset = Mosaic(packed, range(len(packed.manifest.parts)), decoding).to_dataset()
        return dataset.drop_vars(drop_variables or [], errors="ignore")

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        **decoding: Any,
    ) -> dict[str, xr.Dataset]:
        """Each original file, group and GRIB hypercube by itself, for `xarray.open_groups`."""
        from fieldsift.packing.arrays import open_part
        from fieldsift.packing.reader import PackedFile

        packed = PackedFile(filename_or_obj)
        groups = {}
        for number, part in enumerate(packed.manifest.parts):
            inner = f"/{number}" if part.format == "grib" else part.group.rstrip("/")
            groups[f"/{part.file}{inner}"] = xr.decode_cf(
                open_part(packed, number), drop_variables=drop_variables, **decoding
            )
        return groups

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        is_path = isinstance(filename_or_obj, str | os.PathLike)
        return is_path and os.fspath(filename_or_obj).endswith(".fsz")
