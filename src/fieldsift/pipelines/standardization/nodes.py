"""Nodes of the standardization pipeline."""

from typing import Any

from fieldsift.archive import Archive, Split, SplitOptions, Statistics, split_samples
from fieldsift.parameters import Effort, RunOptions
from fieldsift.reports.page import Page


def split_archive(archive: Archive, options: SplitOptions, _quality: Any) -> Split:
    """Everything that learns needs the split, so waiting for the quality checks guards it all."""
    return split_samples(archive, options)


def gather_run_options(effort: Effort | None, seed: int, device: str) -> RunOptions:
    """The top-level parameters that every node that trains reads."""
    return RunOptions(effort=effort, seed=seed, device=device)


def report_standardization(archive: Archive, split: Split, statistics: Statistics) -> Page:
    """The standardization page."""
    from fieldsift.reports.standardization import standardization_page

    return standardization_page(archive, split, statistics)
