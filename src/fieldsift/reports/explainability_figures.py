"""The figures of the explainability page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.colors import FuncNorm
from matplotlib.figure import Figure

from fieldsift.archive import Grid
from fieldsift.relevance.deletion import COUNTS, Deletion
from fieldsift.relevance.feeding import Feeding
from fieldsift.relevance.places import Place
from fieldsift.reports.maps import Kind, Panel, Window, map_figure, plane
from fieldsift.reports.outline import Outline
from fieldsift.reports.style import BASELINE, COLOURS, WIDTH, subplots

MOST_COLUMNS = 5
MOST_TARGETS = 6
_STRONGEST = 3
_SHOWN_SHARE = 0.98
_SMALLEST_MARGIN = 5


@dataclass(frozen=True)
class Closeups:
    """Draws relevance maps around a place, a row for each set and a column for each source."""

    grid: Grid
    outline: Outline | None
    sources: Sequence[str]
    units: str

    def __call__(
        self, place: Place, rows: Mapping[str, np.ndarray], kind: Kind = "diverging"
    ) -> Figure:
        """`rows` hold (sources, y, x) under their captions. All share one colour scale."""
        sizes = sum(abs(maps) for maps in rows.values())
        assert isinstance(sizes, np.ndarray)
        shown = np.sort(np.argsort(-sizes.sum(axis=(1, 2)), kind="stable")[:MOST_COLUMNS])
        width = self.grid.shape[1]
        shift = width // 2 - place.centre[1] if self.grid.periodic else 0
        columns = (place.columns + shift) % width
        mark = (place.centre[0], place.centre[1] + shift) if place.is_point else None
        weight = np.roll(sizes.sum(axis=0), shift, axis=1)
        window = _extent(weight.sum(axis=1), place.rows), _extent(weight.sum(axis=0), columns)
        reach = max(float(abs(maps).max()) for maps in rows.values()) or 1.0
        limits = (-reach if kind == "diverging" else 0.0, reach)
        panels = [
            [
                Panel(
                    np.roll(maps[i], shift, axis=1),
                    self.sources[i],
                    self.units,
                    kind,
                    limits,
                    window,
                    mark,
                )
                for i in shown
            ]
            for maps in rows.values()
        ]
        grid, outline = _turned(self.grid, shift), self.outline
        if outline is not None:
            outline = replace(outline, grid=grid, values=np.roll(outline.values, shift, axis=1))
        figure = map_figure(grid, panels, outline)
        for caption, axes in zip(rows, figure.axes[:: len(shown)], strict=True):
            axes.set_ylabel(caption)
        for axes in figure.axes:
            axes.locator_params("x", nbins=2)
            _stretch_colours(axes.collections[0], limits)
            if not place.is_point:
                _draw_border(axes, grid, window, place.rows, columns)
        return figure


def feeding_maps(feeding: Feeding, units: Mapping[str, str], outline: Outline | None) -> Figure:
    """For each rebuilt variable, the maps of its strongest sources."""
    fed = [i for i, row in enumerate(feeding.table) if row.any()][:MOST_TARGETS]
    rows = [
        [
            Panel(
                feeding.maps[i, j],
                f"{feeding.sources[j]} \N{RIGHTWARDS ARROW} {feeding.targets[i]}",
                units[feeding.targets[i]],
                "magnitude",
            )
            for j in np.argsort(-feeding.table[i])[:_STRONGEST]
        ]
        for i in fed
    ]
    return map_figure(feeding.grid, rows, outline)


def deletion_figure(deletion: Deletion, label: str) -> Figure:
    figure, ((axes,),) = subplots(height=3.0, width=0.6 * WIDTH)
    for (order, curve), colour in zip(
        deletion.curves.items(), (*COLOURS[:3], BASELINE), strict=True
    ):
        axes.plot(COUNTS, curve, "o-", color=colour, markersize=4, label=order)
    axes.set(xscale="log", xlabel="input cells removed", ylabel=label, ylim=(0, None))
    axes.set_xticks(COUNTS, map(str, COUNTS))
    axes.minorticks_off()
    axes.grid(axis="y")
    axes.legend()
    return figure


def _stretch_colours(mesh: Any, limits: tuple[float, float]) -> None:
    """On a linear scale, the one or two strongest cells would leave all others white."""
    root, square = lambda x: np.sign(x) * np.sqrt(abs(x)), lambda x: x * abs(x)
    mesh.set_norm(FuncNorm((root, square), *limits))
    if mesh.colorbar:
        rounded = np.array([float(f"{share * limits[1]:.1g}") for share in (0.1, 0.65)])
        ticks = [tick for tick in (*-rounded, 0, *rounded) if tick >= limits[0]]
        mesh.colorbar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])


def _draw_border(
    axes: Any, grid: Grid, window: Window, rows: np.ndarray, columns: np.ndarray
) -> None:
    inside = np.zeros(grid.shape)
    inside[rows, columns] = 1
    if not inside.all():
        lines = (part[window] for part in (*plane(grid)[:2], inside))
        axes.contour(*lines, [0.5], colors="black", linewidths=1.2)


def _extent(weights: np.ndarray, cells: np.ndarray) -> slice:
    """The place's `cells` on one axis, with the margin that holds nearly all the relevance."""
    positions = np.arange(len(weights))
    beyond = np.maximum(np.maximum(cells.min() - positions, positions - cells.max()), 0)
    within = np.cumsum(np.bincount(beyond, weights))
    margin = max(int(np.searchsorted(within, _SHOWN_SHARE * within[-1])), _SMALLEST_MARGIN)
    return slice(max(0, cells.min() - margin), cells.max() + margin + 1)


def _turned(grid: Grid, shift: int) -> Grid:
    """The same circle from another first column, so that a map can straddle the old seam."""
    if not shift:
        return grid
    positions = None if grid.positions is None else np.roll(grid.positions, shift, axis=2)
    return replace(grid, x=np.unwrap(np.roll(grid.x, shift), period=360), positions=positions)
