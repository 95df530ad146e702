"""Every field of a GRIB file, as lazy datasets in cfgrib's names, from one pass over it.

`cfgrib.open_datasets` indexes the file again for each parameter, and keeps only one of the
fields that ecCodes has no name for.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from fieldsift.archive.sources import SourceFile
from fieldsift.errors import import_extra

# Messages that agree on these keys form one hypercube.
_IDENTITY = (
    *("paramId", "typeOfLevel", "stepType", "gridType", "numberOfPoints", "dataType", "edition"),
    *("indicatorOfParameter:int", "indicatorOfTypeOfLevel:int", "typeOfFirstFixedSurface:int"),
    *("discipline:int", "parameterCategory:int", "parameterNumber:int", "md5GridSection"),
    *("stepUnits", "uvRelativeToGrid"),
)
_ABSENT = -1


class _Messages(BackendArray):
    """A hypercube as a table of where each map starts in the file."""

    def __init__(self, file: SourceFile, places: np.ndarray, map_shape: tuple[int, ...]) -> None:
        self.file = file
        self.places = places  # (..., 2): byte offset, and field within a multi-field message
        self.shape = (*places.shape[:-1], *map_shape)
        self.dtype = np.dtype("float32")

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        cfgrib = import_extra("cfgrib", "grib")
        rank = self.places.ndim - 1
        places, map_shape = self.places[key[:rank]], self.shape[rank:]
        maps = np.full((*places.shape[:-1], *map_shape), np.nan, self.dtype)
        with self.file.local_path().open("rb") as stream:
            for index in np.ndindex(places.shape[:-1]):
                offset, field = places[index].tolist()
                if offset != _ABSENT:
                    place = (offset, field) if field else offset
                    message = cfgrib.messages.Message.from_file(stream, offset=place)
                    message["missingValue"] = missing = cfgrib.messages.MISSING_VAUE_INDICATOR
                    values = cfgrib.dataset.get_values_in_order(message, map_shape)
                    maps[index] = np.where(values == missing, np.nan, values).reshape(map_shape)
        return maps[(..., *key[rank:])]


def open_grib(file: SourceFile) -> list[xr.Dataset]:
    """One dataset, not yet CF-decoded, for each parameter, level type and kind of step.

    A field's `encoding["present"]` says which of its maps have a message.
    """
    cfgrib = import_extra("cfgrib", "grib")
    keys = sorted({*cfgrib.dataset.compute_index_keys(), *_IDENTITY})
    stream = cfgrib.messages.FileStream(str(file.local_path()), errors="raise")
    index = cfgrib.messages.FileIndex.from_fieldset(stream, keys, cfgrib.COMPUTED_KEYS)
    columns = [keys.index(key) for key in _IDENTITY]
    hypercubes = defaultdict(list)
    for entry in index.field_ids_index:
        hypercubes[tuple(entry[0][column] for column in columns)].append(entry)
    datasets = []
    for identity, entries in hypercubes.items():
        part = type(index)(
            fieldset=stream,
            index_keys=keys,
            field_ids_index=entries,
            computed_keys=index.computed_keys,
        )
        built = cfgrib.dataset.open_from_index(part, errors="raise")
        datasets.append(_to_xarray(file, built, dict(zip(_IDENTITY, identity, strict=True))))
    return datasets


def _to_xarray(file: SourceFile, built: Any, identity: dict[str, Any]) -> xr.Dataset:
    variables = {}
    for name, variable in built.variables.items():
        if isinstance(variable.data, np.ndarray | np.generic):
            variables[name] = xr.Variable(variable.dimensions, variable.data, variable.attributes)
            continue
        shape, rank = variable.data.shape, len(variable.data.shape) - variable.data.geo_ndim
        places = np.full((*shape[:rank], 2), _ABSENT)
        for index, (place, *_) in variable.data.field_id_index.items():
            places[index] = place if isinstance(place, tuple) else (place, 0)
        variables[_code(identity) if name == "unknown" else name] = xr.Variable(
            variable.dimensions,
            indexing.LazilyIndexedArray(_Messages(file, places, shape[rank:])),
            variable.attributes,
            {"present": places[..., 0] != _ABSENT},
        )
    # cfgrib's history holds the time of opening, which would make equal inputs differ.
    attrs = {key: value for key, value in built.attributes.items() if key != "history"}
    if identity["typeOfLevel"] == "unknown":
        key = "indicatorOfTypeOfLevel" if identity["edition"] == 1 else "typeOfFirstFixedSurface"
        attrs["GRIB_levelCode"] = identity[f"{key}:int"]
    return xr.Dataset(variables, attrs=attrs)


def _code(identity: dict[str, Any]) -> str:
    """Name a parameter that ecCodes does not know by its numbers, as CDO does."""
    if identity["edition"] == 1:
        return f"var{identity['indicatorOfParameter:int']}"
    parts = ("discipline", "parameterCategory", "parameterNumber")
    return "param" + "_".join(str(identity[f"{part}:int"]) for part in parts)
