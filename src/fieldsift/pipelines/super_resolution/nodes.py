"""From an archive to a model that sharpens it, and the page that judges the model."""

from pathlib import Path
from typing import Any

from fieldsift.archive import Archive, Grid, Split, SplitOptions, Statistics
from fieldsift.parameters import RunOptions
from fieldsift.reports.page import Page
from fieldsift.upscaling.options import SuperResolutionOptions


def pair_fields(
    archive: Archive,
    coarse_archive: Archive | None,
    split: Split,
    statistics: Statistics,
    splitting: SplitOptions,
    options: SuperResolutionOptions,
) -> Any:
    """Pair the archive with the coarse source if there is one, and else with its block means."""
    from fieldsift.upscaling.pairing import pair_by_coarsening, pair_sources

    if coarse_archive is None:
        return pair_by_coarsening(archive, split, statistics, options)
    return pair_sources(coarse_archive, archive, splitting, options)


def train_upscalers(
    pairs: Any, options: SuperResolutionOptions, run_options: RunOptions, scratch: Path
) -> tuple[Any, dict[str, Any], Any]:
    """The chosen model's checkpoint, the league table, and maps and spectra for the page."""
    from fieldsift.upscaling.league import hold_league
    from fieldsift.upscaling.lesson import Lesson

    return hold_league(Lesson(pairs, options, run_options, scratch))


def report_super_resolution(
    league: dict[str, Any], exhibits: Any, upscaler: Any, archive: Archive, output: str
) -> Page:
    """The page."""
    from fieldsift.reports.outline import find_outline
    from fieldsift.reports.super_resolution import build_page

    grids = upscaler.description["grids"]
    coarse, fine = Grid.from_dict(grids["coarse"]), Grid.from_dict(grids["fine"])
    path = Path(output, "06_models", "upscaler.pt")
    return build_page(league, exhibits, coarse, fine, find_outline(archive), path)
