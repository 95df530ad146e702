"""The quality checks, as blocks for any page."""

from typing import Any

from fieldsift.reports.page import Block, Callout, Table

_MOST_WARNINGS = 5


def quality_blocks(quality: dict[str, Any]) -> list[Block]:
    """The first few findings as warnings, and a table of every check."""
    rows = [
        [check["check"], check["status"], " ".join(check["findings"])]
        for check in quality["checks"]
    ]
    coverage = f"Checked on {quality['samples_read']:,} of {quality['samples']:,} samples."
    return [
        *(Callout(warning, "warning") for warning in quality["warnings"][:_MOST_WARNINGS]),
        Table(["check", "result", "findings"], rows, coverage),
    ]
