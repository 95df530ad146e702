"""The quality checks, as blocks for any page."""

from typing import Any

from fieldsift.reports.page import Block, Callout


def quality_blocks(quality: dict[str, Any]) -> list[Block]:
    """What the checks found."""
    return [Callout(note) for note in quality["notes"]]
