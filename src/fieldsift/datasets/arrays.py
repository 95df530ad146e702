"""NetCDF files."""

import json
from pathlib import Path
from typing import Any

import xarray as xr
from kedro.utils import load_obj
from kedro_datasets._typing import JSONPreview

from fieldsift.archive import write_netcdf
from fieldsift.datasets.files import FileDataset


class NetCDFDataset(FileDataset):
    """An `xarray.Dataset`, or, given `holds`, a class that wraps one as its `dataset`."""

    def __init__(
        self, filepath: str, holds: str | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        super().__init__(filepath, metadata)
        self._holds = holds

    def load(self) -> Any:
        """Read whole, so that no handle stays open on a file that a later run replaces."""
        dataset = xr.load_dataset(self.path, engine="netcdf4")
        return load_obj(self._holds)(dataset) if self._holds else dataset

    def write(self, data: Any, path: Path) -> None:
        """Write the dataset."""
        write_netcdf(data.dataset if self._holds else data, path)

    def preview(self) -> JSONPreview:
        """For Kedro-Viz: the variables and attributes, without the values."""
        with xr.open_dataset(self.path, engine="netcdf4") as dataset:
            return JSONPreview(json.dumps(dataset.to_dict(data=False), default=str))
