"""Nodes of the selection pipeline."""

from pathlib import Path
from typing import Any

import xarray as xr

from fieldsift.archive import Archive, Split, Statistics
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.reports.page import Page
from fieldsift.selection.options import SelectionOptions


def search_subsets(
    archive: Archive,
    split: Split,
    statistics: Statistics,
    options: SelectionOptions,
    run: RunOptions,
    scratch: Path,
) -> tuple[dict[str, Any], xr.Dataset]:
    """The answer, chosen on validation, and its errors on the test split."""
    from fieldsift.selection.assessment import assess
    from fieldsift.selection.choose import choose
    from fieldsift.selection.judge import Judge
    from fieldsift.selection.workbench import Workbench

    judge = Judge(Workbench.of(Task(archive, split, statistics, run), options), scratch)
    selection = choose(judge)
    return selection, assess(judge, selection["keep"])


def report_selection(
    selection: dict[str, Any],
    assessment: xr.Dataset,
    archive: Archive,
    split: Split,
    statistics: Statistics,
    quality: dict[str, Any],
) -> Page:
    from fieldsift.reports.selection import selection_page

    return selection_page(selection, assessment, archive, split, statistics, quality)
