"""The `super-resolution` page: does the model beat interpolation, and where?"""

from pathlib import Path
from shlex import quote
from typing import Any

import xarray as xr

from fieldsift.archive import Grid
from fieldsift.reports.outline import Outline
from fieldsift.reports.page import Block, Callout, Command, Figure, Heading, Page, Table, Text
from fieldsift.reports.page import format_value as number
from fieldsift.reports.style import with_units
from fieldsift.reports.super_resolution_figures import maps_figure, spectra_figure

League = dict[str, Any]
_MAPPED_VARIABLES = 4


def build_page(
    league: League,
    exhibits: xr.Dataset,
    coarse: Grid,
    fine: Grid,
    outline: Outline | None,
    checkpoint: Path,
) -> Page:
    entries = sorted(league["entries"], key=_ratio)
    pairing = "Block means of the input" if league["coarsened"] else "The coarse source's fields"
    weighting = "area-weighted" if league["area_weighted"] else "not area-weighted"
    blocks: list[Block] = [
        *(Callout(text, "warning") for text in [*league["warnings"], *_losses_to_bicubic(league)]),
        *(Callout(text, "note" if league["coarsened"] else "warning") for text in league["notes"]),
        Text(
            f"{pairing}, on {coarse}, are taken to {fine}. {league['split'].rstrip('.')}. Scores "
            f"come from test samples alone, and are {weighting}. Effort: {league['effort']}; "
            f"loss: {league['loss']}."
        ),
        Heading("League table"),
        _league_table(league, entries),
        Heading("By variable"),
        _variable_table(league),
        _score_table(league, entries),
        Heading("Maps"),
        *_maps(league, exhibits, coarse, fine, outline),
        Heading("Spectra"),
        Figure(
            spectra_figure(league, exhibits, len(coarse.x) / 2),
            "Power along x. Right of the dotted line are waves too short for the coarse grid. A "
            "model that minimizes error leaves out the detail it cannot place, so it lies below "
            "the truth there.",
        ),
        Heading("Apply it"),
        Command(f"fieldsift upscale {quote(str(checkpoint))} COARSE.nc -o FINE.nc"),
    ]
    return Page("Super-resolution", _summary(league), blocks)


def _ratio(entry: dict[str, Any]) -> float:
    return float("inf") if entry["ratio"] is None else entry["ratio"]


def _entry(league: League, name: str) -> dict[str, Any]:
    return next(entry for entry in league["entries"] if entry["name"] == name)


def _summary(league: League) -> str:
    own, cheap = (_entry(league, name)["ratio"] for name in (league["model"], "bicubic + bias"))
    count = len(league["variables"])
    over = f"geometric mean of {count} variables" if count > 1 else next(iter(league["variables"]))
    return (
        f"The {league['model']} model's RMSE is {number(own)} of bicubic interpolation's ({over}). "
        f"Adding each cell's mean error to bicubic gives {number(cheap)}."
    )


def _losses_to_bicubic(league: League) -> list[str]:
    scores = _entry(league, league["model"])["scores"]
    worse = [name for name, each in scores.items() if (each["ratio"] or 0) > 1.005]
    return [f"On the test samples, bicubic does better for {', '.join(worse)}."] if worse else []


def _mean(entry: dict[str, Any], score: str) -> float | None:
    values = [each[score] for each in entry["scores"].values() if each[score] is not None]
    return sum(values) / len(values) if values else None


def _league_table(league: League, entries: list[dict[str, Any]]) -> Table:
    rows = [
        [
            entry["name"],
            entry["ratio"],
            entry["mae_ratio"],
            _mean(entry, "psnr"),
            _mean(entry, "ssim"),
            entry["fit_seconds"],
            1000 * entry["apply_seconds"],
            entry["samples"],
        ]
        for entry in entries
    ]
    caption = (
        "Errors are geometric means over variables, as shares of bicubic's on the same samples. "
        "PSNR and SSIM are plain means, relative to each variable's range in training. "
        "The time to apply is for one sample."
    )
    if len({entry["samples"] for entry in entries}) > 1:
        caption += " A coordinate network is fitted anew to each sample, so it is scored on few."
    columns = ["model", "RMSE / bicubic", "MAE / bicubic", "PSNR [dB]", "SSIM", "fit [s]"]
    own = [row[0] for row in rows].index(league["model"])
    return Table([*columns, "apply [ms]", "samples"], rows, caption, [own], in_terminal=True)


def _variable_table(league: League) -> Table:
    compared = [entry for entry in league["entries"] if entry["name"] != "bicubic"]
    columns = ["variable", *(entry["name"] for entry in compared)]
    rows = [
        [name, *(entry["scores"][name]["ratio"] for entry in compared)]
        for name in league["variables"]
    ]
    if choices := _entry(league, league["model"])["choices"]:
        columns += ["validation chose", "block means kept"]
        rows = [[*row, *choice] for row, choice in zip(rows, choices, strict=True)]
    return Table(columns, rows, "RMSE as a share of bicubic's.")


def _score_table(league: League, entries: list[dict[str, Any]]) -> Table:
    rows = [
        [
            with_units(name, variable["units"]),
            entry["name"],
            *(entry["scores"][name][score] for score in ("rmse", "mae", "psnr", "ssim")),
        ]
        for name, variable in league["variables"].items()
        for entry in entries
    ]
    own = [position for position, row in enumerate(rows) if row[1] == league["model"]]
    columns = ["variable", "model", "RMSE", "MAE", "PSNR [dB]", "SSIM"]
    return Table(columns, rows, "Errors in physical units.", own)


def _maps(
    league: League, exhibits: xr.Dataset, coarse: Grid, fine: Grid, outline: Outline | None
) -> list[Block]:
    """The variables with the most and the least gain, so that the page does not flatter."""
    scores = _entry(league, league["model"])["scores"]
    names = sorted(map(str, exhibits["field"].values), key=lambda name: scores[name]["ratio"] or 1)
    blocks: list[Block] = []
    if len(names) > _MAPPED_VARIABLES:
        names = names[: _MAPPED_VARIABLES // 2] + names[-_MAPPED_VARIABLES // 2 :]
        blocks.append(Text("These are the variables that gain the most, and the least."))
    for name in names:
        caption = f"{name} at {league['shown']}, whole and zoomed in where bicubic errs most. " + (
            outline.caption if outline else ""
        )
        figure = maps_figure(league, exhibits.sel(field=name), coarse, fine, outline)
        blocks.append(Figure(figure, caption))
    return blocks
