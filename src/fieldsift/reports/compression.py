"""The compression-comparison page."""

from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive
from fieldsift.packing.comparison.models import PACKED_TRANSFER, TRANSFER, UPSCALING
from fieldsift.packing.comparison.peers import LOSSLESS, STRONGEST, WAVELET
from fieldsift.packing.comparison.study import OURS
from fieldsift.reports.maps import Panel, map_figure
from fieldsift.reports.outline import find_outline
from fieldsift.reports.page import Block, Callout, Command, Figure, Heading, Page, Table, Text
from fieldsift.reports.style import BASELINE, COLOURS, subplots

Results = dict[str, Any]
Point = dict[str, Any]

_MARKERS = {WAVELET: "D", TRANSFER: "^", PACKED_TRANSFER: "v", UPSCALING: "s"}
_SMALL_PART = 500_000  # values


def compression_page(results: Results, maps: xr.Dataset, archive: Archive) -> Page:
    """`results` is a study's dictionary; `maps` holds the truth and each method's error."""
    bound = results["middle_bound"]
    shown = sorted((p for p in results["points"] if p["bound"] in (None, bound)), key=_bits)
    blocks: list[Block] = [
        Command(f"fieldsift pack PATH... -o archive.fsz --error {bound:g}%"),
        *(Callout(f"{name} failed: {why}", "warning") for name, why in results["failures"].items()),
        Text(_scope(results, archive)),
        Heading("Size against error"),
        Figure(
            _curves(results["points"]),
            "Lower left is better. Errors are in percent of each variable's standard deviation: "
            "the largest over all variables, and the mean of their RMSEs. Lone markers are methods "
            "that promise no bound.",
        ),
        _overview(shown, results),
        Heading("Where the errors lie"),
        _error_maps(shown, results, maps, archive),
        _by_variable(shown, results, archive),
        Heading("How it was measured"),
        Text(
            "Sizes are real bytes, and errors come from decoding them. For each variable, each "
            "other codec gets the smallest of its settings and layouts that holds the bound; where "
            "it cannot take missing cells, they are filled and a mask is counted. fieldsift's size "
            "is its whole file, model included, and its speed includes fitting and checking. A "
            "model is charged its kept or coarse fields as lossless NetCDF, and this part's "
            "share of its checkpoint. The wavelet codec is SPERR at a fixed rate."
        ),
    ]
    return Page("Compression comparison", _advice(shown, bound), blocks)


def _bits(point: Point) -> float:
    return point["bits"]


def _advice(shown: list[Point], bound: float) -> str:
    best, *others = (point for point in shown if point["bound"] is not None)
    advice = (
        f"Use {best['method']}: with no error above {bound:g}% of a standard deviation, it makes "
        f"these fields {32 / best['bits']:.0f} times smaller than float32"
    )
    if others:
        rival = others[0]
        advice += (
            f", and {rival['bits'] / best['bits']:.2f} times smaller than {rival['method']} does"
        )
    for point in (point for point in shown if point["method"] == TRANSFER):
        advice += (
            f"; dropping variables takes {point['bits'] / best['bits']:.1f} times that room and "
            f"errs by up to {100 * point['worst']:.0f}%"
        )
    return f"{advice}."


def _scope(results: Results, archive: Archive) -> str:
    first, last = results["period"]
    weighting = "area-weighted" if archive.grid.area_weighted else "not area-weighted"
    text = (
        f"Compared on {results['samples']:,} of the archive's {results['archive_samples']:,} "
        f"samples ({results['values']:,} values), from the test split: {first} to {last}. "
        f"RMSE and SSIM are {weighting}."
    )
    if results["values"] < _SMALL_PART:
        text += " On so small a part, headers and models weigh more than they would in an archive."
    return text


def _curves(points: list[Point]) -> Any:
    figure, axes = subplots(1, 3, height=4.0, sharex=True)
    measures = {
        "largest error [%]": lambda point: 100 * (point["worst"] or np.nan),
        "RMSE [%]": lambda point: 100 * (point["rmse"] or np.nan),
        "1 \N{MINUS SIGN} SSIM": lambda point: 1 - (point["ssim"] or np.nan),
    }
    methods = list(dict.fromkeys(point["method"] for point in points))
    for plot, (label, measure) in zip(axes[0], measures.items(), strict=True):
        for number, method in enumerate(methods):
            own = [point for point in points if point["method"] == method]
            if method == LOSSLESS:
                plot.axvline(own[0]["bits"], color=BASELINE, linestyle=":", label=method)
                continue
            style: dict[str, Any] = {
                "color": COLOURS[number % len(COLOURS)],
                "marker": "o",
                "ms": 3,
            }
            if method in _MARKERS:
                style = {"color": "#333333", "marker": _MARKERS[method], "ls": "", "mfc": "none"}
            width = 2.4 if method == OURS else 1.1
            plot.plot(
                list(map(_bits, own)), list(map(measure, own)), label=method, lw=width, **style
            )
        plot.set(xscale="log", xlabel="bits per value", ylabel=label)
        if any(measure(point) > 0 for point in points):
            plot.set_yscale("log", nonpositive="mask")
        plot.grid(True)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _overview(shown: list[Point], results: Results) -> Table:
    def percent(share: float | None) -> float | None:
        return share and 100 * share

    columns = ["method", "bits per value", "ratio", "largest error [%]", "RMSE [%]", "SSIM"]
    rows = [
        [
            *(p["method"], p["bits"], 32 / p["bits"], percent(p["worst"]), percent(p["rmse"])),
            *(p["ssim"] and f"{p['ssim']:.4f}", p["encode_speed"], p["decode_speed"]),
        ]
        for p in shown
    ]
    caption = (
        f"At a bound of {results['middle_bound']:g}%. Speeds are MB of float32 per core-second."
    )
    strongest = [point["sizes"] for point in shown if point["method"] in STRONGEST]
    if len(strongest) == len(STRONGEST):
        bits = 8 * np.min(strongest, axis=0).sum() / results["values"]
        caption += f" The best of {', '.join(STRONGEST)} for each variable takes {bits:.3g} bits."
    ours = [row for row, point in enumerate(shown) if point["method"] == OURS]
    return Table([*columns, "encode", "decode"], rows, caption, ours, in_terminal=True)


def _error_maps(shown: list[Point], results: Results, maps: xr.Dataset, archive: Archive) -> Figure:
    """Of the variable that transfer rebuilds with the median error, and so a typical one."""
    deviations = results["deviations"]
    errors: Results = next((p["variables"] for p in shown if p["method"] == TRANSFER), {})
    dropped = {name: e["rmse"] / deviations[name] for name, e in errors.items() if e["rmse"]}
    ranked = sorted(dropped, key=dropped.__getitem__) or archive.names[:1]
    name = ranked[len(ranked) // 2]
    variable, field = archive.variables[name], maps.isel(field=archive.names.index(name))
    panels = [Panel.of(variable, field["truth"].to_numpy(), f"{name}, original")]
    for point in (p for p in shown if p["method"] not in (LOSSLESS, PACKED_TRANSFER)):
        error = field[point["method"]].to_numpy()
        limit = float(np.nanmax(np.abs(error), initial=0)) or 1.0
        if point["bound"] is not None:
            limit = deviations[name] * point["bound"] / 100
        panels.append(
            Panel(error, point["method"], variable.units or "", "diverging", (-limit, limit))
        )
    columns = 2 if len(panels) in (4, 10) else 3
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    caption = f"Restored minus original {name} at {results['period'][1]}. Mind the colour scales."
    return Figure(map_figure(archive.grid, rows, find_outline(archive)), caption)


def _by_variable(shown: list[Point], results: Results, archive: Archive) -> Table:
    chosen = [p for p in shown if p["method"] in (OURS, *STRONGEST, TRANSFER, UPSCALING)]
    rows = [
        [
            *(name, archive.variables[name].units, deviation * results["middle_bound"] / 100),
            *(point["variables"][name]["rmse"] for point in chosen),
        ]
        for name, deviation in results["deviations"].items()
    ]
    columns = ["variable", "units", "bound", *(point["method"] for point in chosen)]
    return Table(columns, rows, "The bound and each method's RMSE, in physical units.")
