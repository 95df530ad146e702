"""Applying a trained model to new coarse fields."""

import math
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, ReadOptions, open_archive
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.fitting.checkpoint import Checkpoint
from fieldsift.upscaling.geometry import subdivide
from fieldsift.upscaling.matching.samples import list_hours
from fieldsift.upscaling.matching.variables import disagreement
from fieldsift.upscaling.upscaler import Upscaler
from fieldsift.upscaling.windows import Window

MOST_CELLS = 2**27
"""In one repeated field, which is held whole while it is made."""

# A network holds state while it runs, and torch already spreads one pass over the cores.
_ONE_PASS_AT_A_TIME = threading.Lock()


def upscale(
    model: Checkpoint | str | Path,
    source: Any,
    device: str = "auto",
    *,
    repeat: int = 1,
    start: str | list[str] | None = None,
) -> xr.Dataset:
    """Turn coarse fields into fine ones, lazily, keeping the source's names and axes.

    `source` is an xarray Dataset, or files, folders, globs or URLs. `repeat` applies the model
    that many times over. `start` dates a forecast whose files hold only leads.
    """
    upscaler = Upscaler.load(model, device)
    _check_repeat(upscaler, repeat)
    names = [variable.name for variable in upscaler.setting.sources]
    # The model finds its own cells, so only the box that training read is left out.
    particular = {"start": start, "latitude": None, "longitude": None}
    options = ReadOptions.model_validate(upscaler.history["reading"] | particular)
    archive = open_archive(source, options, variables=names, varying=names)
    _check_fields(upscaler, archive)
    grid, factor = upscaler.geometry.fine, upscaler.geometry.factor
    for _ in range(repeat - 1):
        grid = subdivide(grid, factor)
    note = f"Estimated from coarse fields by fieldsift's {upscaler.name} super-resolution model."
    return archive.derive(
        _Upscaling(upscaler, archive, _find_cells(upscaler, archive), repeat),
        {name: archive.variables[name] for name in names},
        grid,
        attrs={name: {"comment": note} for name in names},
    )


@dataclass(frozen=True, eq=False)
class _Upscaling:
    upscaler: Upscaler
    archive: Archive
    window: Window
    repeat: int

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        names = [variable.name for variable in self.upscaler.setting.sources]
        coarse = self.window.cut(self.archive.read(indices, names))
        with _ONE_PASS_AT_A_TIME:
            return self.upscaler.predict(coarse, self.archive.samples, indices, self.repeat)


def _check_repeat(upscaler: Upscaler, repeat: int) -> None:
    if repeat < 1:
        raise FieldsiftError(f"repeat={repeat} must be 1 or more.")
    if repeat > 1 and not upscaler.coarsened:
        raise FieldsiftError(
            "This model corrects one source towards another, which must not be done twice. For a "
            "larger factor, train a second model by coarsening finer data, and apply it next."
        )
    geometry = upscaler.geometry
    cells = math.prod(geometry.fine.shape) * geometry.factor ** (2 * min(repeat - 1, 16))
    if repeat > 1 and cells > MOST_CELLS:
        raise FieldsiftError(
            f"repeat={repeat} would pass the limit of {MOST_CELLS:,} cells in a field. "
            "Repeat fewer times, or train on a region."
        )


def _find_cells(upscaler: Upscaler, archive: Archive) -> Window:
    geometry = upscaler.geometry
    if window := Window.find(geometry.coarse, archive.grid):
        return window
    remedy = "Regrid it, or train with it as super_resolution.coarse."
    if upscaler.coarsened and Window.find(geometry.fine, archive.grid):
        remedy = (
            f"That is the fine grid; give means over {geometry.factor}x{geometry.factor} cells."
        )
    raise FieldsiftError(
        f"The model takes {geometry.coarse}, but the input has {archive.grid}. {remedy}"
    )


def _check_fields(upscaler: Upscaler, archive: Archive) -> None:
    for expected in upscaler.setting.sources:
        if reason := disagreement(expected, archive.variables[expected.name]):
            raise FieldsiftError(f"The input is not what the model was trained on: {reason}.")
    samples = archive.samples
    if upscaler.model.needs_dates and samples.year_phase is None:
        raise FieldsiftError(
            "The model uses the date and hour, but the input has none. Give a forecast's start "
            "with --start, as in --start 2022-01-01T00, or add a time coordinate."
        )
    trained = upscaler.history["leads"]
    unseen = np.setdiff1d([] if samples.lead is None else samples.lead, trained or [0])
    if len(unseen):
        known = f"leads of {list_hours(trained)}" if trained else "fields without a lead"
        warnings.warn(
            f"The model was trained on {known}, but not on {list_hours(unseen)}. Its errors "
            "there may be larger than its page says.",
            FieldsiftWarning,
            stacklevel=3,
        )
