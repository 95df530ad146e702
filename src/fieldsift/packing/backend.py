"""Lets `xarray.open_dataset` open `.fsz` files. xarray imports this at every open: keep light."""

import os
from typing import Any

from xarray.backends import BackendEntrypoint


class PackedBackend(BackendEntrypoint):
    description = "Open fieldsift's packed archives (.fsz) lazily"
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        return isinstance(filename_or_obj, str | os.PathLike) and str(filename_or_obj).endswith(
            ".fsz"
        )
