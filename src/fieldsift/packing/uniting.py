"""Unite the times, leads, members and levels of several datasets."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.packing.fields import STEP_ROLES, role

_UNITED_ROLES = (*STEP_ROLES, "level")


class UnitedAxes:
    def __init__(self, datasets: Mapping[int, xr.Dataset]) -> None:
        self.datasets = datasets
        self.sizes: dict[str, int] = {}
        self.indexes: dict[str, xr.Variable] = {}
        self.places = self._unite_axes()

    def _unite_axes(self) -> dict[tuple[int, str], np.ndarray]:
        """Each part's positions along each axis that is united."""
        found: dict[str, dict[int, xr.Variable | None]] = defaultdict(dict)
        for number, dataset in self.datasets.items():
            for name in map(str, (*dataset.dims, *dataset.coords)):
                coordinate = dataset.variables.get(name)
                scalar = coordinate is not None and not coordinate.ndim
                if (scalar or name in dataset.dims) and role(dataset, name) in _UNITED_ROLES:
                    usable = scalar or name in dataset.indexes
                    found[name][number] = coordinate if usable else None
        places: dict[tuple[int, str], np.ndarray] = {}
        for name, owners in found.items():
            kind = role(self.datasets[next(iter(owners))], name)
            scalars = [n for n in owners if name not in self.datasets[n].dims]
            if scalars and not self._scalars_form_axis(name, scalars, owners):
                owners = {n: c for n, c in owners.items() if n not in scalars}
            labelled = {n: c for n, c in owners.items() if c is not None}
            if labelled and len(labelled) == len(owners):
                places |= self._unite_labels(name, labelled)
            elif kind == "time" and owners and not labelled:
                places |= self._join_ends(name, list(owners))
        return places

    def _scalars_form_axis(self, name: str, scalars: list[int], owners: Mapping[int, Any]) -> bool:
        """They do if one field comes at several values of it: one file for each time, say."""
        if name == "valid_time" and all("step" in self.datasets[n].coords for n in scalars):
            return False  # GRIB derives it from the start and the lead.
        values = defaultdict(set)
        for number, coordinate in owners.items():
            for key, variable in self.datasets[number].data_vars.items():
                if variable.ndim >= 2 and coordinate is not None:
                    values[key].add(str(coordinate.to_numpy()))
        return any(len(seen) > 1 for seen in values.values())

    def _unite_labels(
        self, name: str, owners: Mapping[int, xr.Variable]
    ) -> dict[tuple[int, str], np.ndarray]:
        first = next(iter(owners.values()))
        labels = [pd.Index(np.atleast_1d(variable.to_numpy())) for variable in owners.values()]
        forms = {_form(variable) for variable in owners.values()}
        if len(forms) > 1 or not all(index.is_unique for index in labels):
            return {}
        encoding = {k: v for k, v in first.encoding.items() if k in ("units", "calendar")}
        united = labels[0].append(labels[1:]).unique()
        if len(united) > len(labels[0]):
            united = united.sort_values()
        self.sizes[name] = len(united)
        self.indexes[name] = xr.Variable(name, united.to_numpy(), first.attrs, encoding)
        return {(n, name): united.get_indexer(i) for n, i in zip(owners, labels, strict=True)}

    def _join_ends(self, name: str, owners: list[int]) -> dict[tuple[int, str], np.ndarray]:
        """With no labels to go by, files that hold the same variables follow one another."""
        ends: dict[frozenset[Hashable], int] = defaultdict(int)
        places = {}
        for number in owners:
            dataset = self.datasets[number]
            key = frozenset(dataset.data_vars)
            places[number, name] = ends[key] + np.arange(dataset.sizes[name])
            ends[key] += dataset.sizes[name]
        self.sizes[name] = max(ends.values())
        return places


def _form(labels: xr.Variable) -> tuple[object, ...]:
    """Labels compare only within one kind, one unit and, for dates, one calendar."""
    item = type(labels.to_numpy().flat[0]) if labels.dtype == object and labels.size else None
    return labels.dtype.kind.replace("i", "f"), str(labels.attrs.get("units")), item
