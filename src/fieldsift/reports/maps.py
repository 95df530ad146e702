"""Maps: north up, with labelled axes and with contours to find one's way by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fieldsift.archive import Archive, Grid, Variable
from fieldsift.metrics import difference
from fieldsift.reports import page
from fieldsift.reports.outline import Outline, find_outline
from fieldsift.reports.style import WIDTH, subplots

Kind = Literal["sequential", "diverging", "magnitude", "angle"]
Window = tuple[slice, slice]

_COLOUR_MAPS = {
    "sequential": "viridis",
    "diverging": "RdBu_r",
    "magnitude": "magma_r",
    "angle": "twilight",
}
_MISSING = "#C8C8C8"
_CLIPPED_PERCENT = 0.5
_PIXELS_ACROSS = 480
_GALLERY_COLUMNS, _GALLERY_MAPS = 3, 12


@dataclass(frozen=True)
class Panel:
    """One map. Neighbours in a row with the same `label` and `kind` share a colour scale.

    `values` covers the whole canonical grid; `window` zooms in on rows and columns of it, and
    `mark` rings one (row, column). `grid` is for a panel that is not on the figure's grid.
    """

    values: np.ndarray
    title: str
    label: str = ""
    kind: Kind = "sequential"
    limits: tuple[float, float] | None = None
    window: Window | None = None
    mark: tuple[int, int] | None = None
    grid: Grid | None = None

    @classmethod
    def of(cls, variable: Variable, values: np.ndarray, title: str | None = None) -> "Panel":
        """A field in its own units, in the colours that suit it."""
        kind: Kind = "angle" if variable.is_angle else "sequential"
        return cls(values, title or variable.name, variable.units or "", kind)


def comparison_panels(
    variable: Variable, truth: np.ndarray, estimate: np.ndarray, note: str = ""
) -> list[Panel]:
    """A row of maps: the truth, its reconstruction and their difference."""
    error = difference(estimate, truth, variable.is_angle)
    return [
        Panel.of(variable, truth, f"{variable.name}: truth"),
        Panel.of(variable, estimate, "rebuilt"),
        Panel(error, note or "rebuilt minus truth", variable.units, "diverging"),
    ]


def gallery(archive: Archive, panels: Sequence[Panel], caption: str) -> page.Figure:
    """The first few of some unrelated maps, each on a scale of its own."""
    shown = [
        replace(panel, limits=colour_limits([panel.values], panel.kind))
        for panel in panels[:_GALLERY_MAPS]
    ]
    columns = 2 if len(shown) == 4 else _GALLERY_COLUMNS
    rows = [shown[i : i + columns] for i in range(0, len(shown), columns)]
    outline = find_outline(archive)
    if len(shown) < len(panels):
        caption += f" The first {len(shown)} of {len(panels)} are shown."
    if outline:
        caption += f" {outline.caption}"
    return page.Figure(map_figure(archive.grid, rows, outline), caption)


def map_figure(
    grid: Grid, rows: Sequence[Sequence[Panel]], outline: Outline | None = None
) -> Figure:
    """Rows of maps with their colour bars, as wide as a page."""
    columns = max(map(len, rows))
    height = sum(_height(grid, row[0], WIDTH / max(columns, 2) - 0.9) + 0.62 for row in rows)
    figure, axes = subplots(
        len(rows), columns, height + 0.15, WIDTH if columns > 1 else 0.6 * WIDTH
    )
    figure.set_layout_engine("compressed")
    for row, row_axes in zip(rows, axes, strict=True):
        for run in _sharing_a_scale(row):
            first = row[run[0]]
            shown = [_shown(row[i]) for i in run]
            limits = first.limits or colour_limits(shown, first.kind)
            for i in run:
                image = draw_map(row_axes[i], row[i].grid or grid, row[i], limits, outline)
            bar = figure.colorbar(
                image,
                cax=row_axes[run[-1]].inset_axes((1.03, 0, 0.04, 1)),
                label="" if first.label == "1" else first.label,
                extend=_extension(shown, limits),
            )
            bar.formatter.set_powerlimits((-3, 6))  # type: ignore[attr-defined]
            bar.locator = MaxNLocator(4)
            bar.ax.yaxis.set_offset_position("left")  # The exponent then clears the map's title.
        for unused in row_axes[len(row) :]:
            unused.remove()
    return figure


def draw_map(
    axes: Any,
    grid: Grid,
    panel: Panel,
    limits: tuple[float, float] | None = None,
    outline: Outline | None = None,
) -> Any:
    """Draw one map on these axes, and return the image for a colour bar."""
    x, y, geographic = plane(grid)
    window = panel.window or (slice(None), slice(None))
    shown = _shown(panel)
    low, high = limits or panel.limits or colour_limits([shown], panel.kind)
    colours = colormaps[_COLOUR_MAPS[panel.kind]].with_extremes(bad=_MISSING)
    thin = _thinning(shown.shape)
    image = axes.pcolormesh(
        x[window][thin], y[window][thin], shown[thin], cmap=colours, vmin=low, vmax=high
    )
    axes.set_aspect(_aspect(y[window], geographic))
    axes.set(xlim=axes.dataLim.intervalx, ylim=axes.dataLim.intervaly)
    if outline is not None:
        _draw_outline(axes, outline, "white" if panel.kind == "sequential" else "#333333")
    if panel.mark is not None:
        axes.plot(x[panel.mark], y[panel.mark], "o", mfc="none", mec="black", ms=9, mew=1.2)
    axes.set_title(panel.title, y=1.0)  # A fixed place spares matplotlib a search.
    _label(axes, geographic)
    return image


def colour_limits(fields: Sequence[np.ndarray], kind: Kind) -> tuple[float, float]:
    """A scale that a few outliers do not wash out; a diverging one has zero in the middle."""
    if kind == "angle":
        return 0.0, 360.0
    values = np.concatenate([np.asarray(field)[np.isfinite(field)] for field in fields])
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT])
    if low == high:
        low, high = values.min(), values.max()
    if kind == "diverging":
        reach = float(max(-low, high)) or 1.0
        return -reach, reach
    low = 0.0 if kind == "magnitude" else low
    return float(low), float(high if high > low else low + 1)


@lru_cache(maxsize=4)
def plane(grid: Grid) -> tuple[np.ndarray, np.ndarray, bool]:
    """Where each cell is drawn, and whether that is at its longitude and latitude."""
    if grid.latitude is not None and grid.longitude is not None:
        longitude = np.unwrap(np.asarray(grid.longitude, float), period=360, axis=1)
        longitude = np.unwrap(longitude, period=360, axis=0)
        # A grid around a pole has no unbroken picture in longitude and latitude.
        if np.all(np.diff(longitude, axis=1) > 0):
            return longitude, np.asarray(grid.latitude, float), True
    x, y = np.meshgrid(np.asarray(grid.x, float), np.asarray(grid.y, float))
    return x, y, False


def _draw_outline(axes: Any, outline: Outline, ink: str) -> None:
    """Only the part in view: on a large grid the whole would cost far more than the map."""
    x, y, _ = plane(outline.grid)
    (west, east), (south, north) = axes.get_xlim(), axes.get_ylim()
    seen = (x >= west) & (x <= east) & (y >= south) & (y <= north)
    if seen.any():
        rows, columns = (np.flatnonzero(seen.any(axis=axis)) for axis in (1, 0))
        window = tuple(slice(max(cells[0] - 1, 0), cells[-1] + 2) for cells in (rows, columns))
        lines = [part[window][_thinning(x[window].shape)] for part in (x, y, outline.values)]
        axes.contour(*lines, outline.levels, colors=ink, linewidths=0.5)


def _shown(panel: Panel) -> np.ndarray:
    values = np.asarray(panel.values)
    return values[panel.window] if panel.window else values


def _thinning(shape: tuple[int, ...]) -> Window:
    """Cells that are smaller than a pixel would cost time and never be seen."""
    rows, columns = (slice(None, None, max(1, size // _PIXELS_ACROSS)) for size in shape)
    return rows, columns


def _aspect(y: np.ndarray, geographic: bool) -> float:
    """Keeps shapes true at the middle latitude."""
    return 1 / max(float(np.cos(np.radians(y.mean()))), 0.3) if geographic else 1.0


def _height(grid: Grid, panel: Panel, width: float) -> float:
    x, y, geographic = plane(panel.grid or grid)
    if panel.window:
        x, y = x[panel.window], y[panel.window]
    ratio = _aspect(y, geographic) * np.ptp(y) / (np.ptp(x) or 1)
    return float(np.clip(width * ratio, 0.9, 3.4))


def _sharing_a_scale(row: Sequence[Panel]) -> list[list[int]]:
    runs: list[list[int]] = []
    scales = [(panel.label, panel.kind, panel.limits) for panel in row]
    for i, scale in enumerate(scales):
        if i == 0 or scale != scales[i - 1]:
            runs.append([])
        runs[-1].append(i)
    return runs


def _extension(fields: Sequence[np.ndarray], limits: tuple[float, float]) -> str:
    below = any(np.any(field < limits[0]) for field in fields)
    above = any(np.any(field > limits[1]) for field in fields)
    return (("neither", "max"), ("min", "both"))[below][above]


def _label(axes: Any, geographic: bool) -> None:
    axes.spines[:].set_visible(True)
    axes.tick_params(labelsize=7.5, length=2, pad=2)
    steps = [1, 2, 3, 5, 6, 9, 10] if geographic else None
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=steps))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=steps))
    if geographic:
        axes.xaxis.set_major_formatter(lambda x, _: _degrees((x + 180) % 360 - 180, "EW"))
        axes.yaxis.set_major_formatter(lambda y, _: _degrees(y, "NS"))
    else:
        axes.set(xlabel="grid x", ylabel="grid y")


def _degrees(value: float, sides: str) -> str:
    value = round(value, 4)
    return f"{abs(value):g}°{'' if value % 180 == 0 else sides[int(value < 0)]}"
