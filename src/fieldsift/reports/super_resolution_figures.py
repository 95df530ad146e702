"""Maps with zooms, and spectra, for the `super-resolution` page."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter

from fieldsift.archive import Grid
from fieldsift.metrics import difference
from fieldsift.reports.maps import Kind, Panel, Window, colour_limits, map_figure
from fieldsift.reports.outline import Outline
from fieldsift.reports.style import BASELINE, COLOURS, subplots, with_units

_ACROSS = 4
_LARGEST_ZOOM = 80


def maps_figure(
    league: dict[str, Any], field: xr.Dataset, coarse: Grid, fine: Grid, outline: Outline | None
) -> Figure:
    """Coarse, model and truth; then a zoom on the truth and every model; then their errors."""
    name, model = str(field["field"].item()), league["model"]
    variable, truth = league["variables"][name], field["truth"].values
    label = with_units(name, variable["units"])
    kind: Kind = "angle" if variable["is_angle"] else "sequential"
    estimates = dict(zip(map(str, field["model"].values), field["estimate"].values, strict=True))
    errors = {key: difference(each, truth, variable["is_angle"]) for key, each in estimates.items()}
    zoom = _worst_window(errors["bicubic"])
    whole = [Panel(field["coarse"].values, "coarse", label, kind, grid=coarse)]
    whole += [Panel(estimates[key], key, label, kind) for key in ("bicubic", model)]
    limits = colour_limits([truth[zoom]], kind)
    shown = dict(list(estimates.items())[: _ACROSS - 1]) | {"truth": truth} | estimates
    zooms = [Panel(each, key, label, kind, limits, zoom) for key, each in shown.items()]
    misses = [
        Panel(errors[key], f"{key} \N{MINUS SIGN} truth", label, "diverging", window=zoom)
        for key in list(estimates)[: _ACROSS - 1]
    ]
    added = difference(estimates[model], estimates["bicubic"], variable["is_angle"])
    misses.append(Panel(added, f"{model} \N{MINUS SIGN} bicubic", label, "diverging", window=zoom))
    rows = [zooms[start : start + _ACROSS] for start in range(0, len(zooms), _ACROSS)]
    return map_figure(fine, [[*whole, Panel(truth, "truth", label, kind)], *rows, misses], outline)


def spectra_figure(league: dict[str, Any], exhibits: xr.Dataset, coarse_limit: float) -> Figure:
    """`coarse_limit` is the wavenumber of the shortest wave that the coarse grid holds."""
    names = [str(name) for name in exhibits["field"].values]
    across = min(3, len(names))
    down = math.ceil(len(names) / across)
    figure, axes = subplots(down, across, height=2.3 * down + 0.7)
    waves = exhibits["wavenumber"].values
    for name, panel in zip(names, axes.flat, strict=False):
        field, colours = exhibits.sel(field=name), cycle(COLOURS[:6] + COLOURS[7:])
        truth = field["true_power"].values
        panel.plot(waves, truth, color="black", lw=2, label="truth")
        for position, model in enumerate(map(str, exhibits["model"].values)):
            baseline = model.startswith("bicubic")
            style = {"color": BASELINE if baseline else next(colours), "lw": 1.2}
            dashed = model == "bicubic" or position > 8
            panel.plot(
                waves, field["power"][position], "--" if dashed else "-", label=model, **style
            )
        panel.axvline(coarse_limit, color=BASELINE, ls=":", lw=1)
        units = league["variables"][name]["units"]
        power = f"power [({units})²]" if units not in ("", "1") else "power"
        panel.set(title=name, xlabel="waves across the grid", ylabel=power, xscale="log")
        if truth.min() > 0:
            panel.set(
                yscale="log", ylim=(max(truth.min() / 100, truth.max() / 1e8), 3 * truth.max())
            )
    for unused in axes.flat[len(names) :]:
        unused.remove()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _worst_window(error: np.ndarray) -> Window:
    """A square of about a third of the grid's length, with the most squared error."""
    side = min(max(max(error.shape) // 3, 8), _LARGEST_ZOOM, *error.shape)
    local = uniform_filter(np.nan_to_num(error).astype(np.float64) ** 2, side, mode="constant")
    centre = np.unravel_index(local.argmax(), local.shape)
    top, left = np.clip(np.array(centre) - side // 2, 0, np.array(error.shape) - side)
    return slice(top, top + side), slice(left, left + side)
