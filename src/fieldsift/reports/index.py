"""The page that leads to all the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fieldsift.reports.page import Abstract, Block, Callout, Heading, Link, Page


@dataclass(frozen=True)
class Entry:
    """One saved page, and whether it follows from the latest run's input and parameters."""

    abstract: Abstract
    path: Path
    is_current: bool


def index_page(entries: Iterable[Entry]) -> Page:
    """Pages left by runs with other settings are kept apart, so as not to pass for current."""
    links: dict[bool, list[Block]] = {True: [], False: []}
    for entry in entries:
        link = Link(entry.abstract.title, entry.path.name, entry.abstract.summary)
        links[entry.is_current].append(link)
    blocks = links[True]
    if links[False]:
        caution = "These were made from other input, parameters or code than the latest run used."
        blocks += [Heading("From earlier runs"), Callout(caution, "warning"), *links[False]]
    return Page("Report", "One page for each step, each with its answer first.", blocks)
