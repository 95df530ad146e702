"""Nodes of the ingestion pipeline."""

from typing import Any

from fieldsift.archive import Archive


def check_quality(archive: Archive) -> dict[str, Any]:
    """What the reader noticed."""
    return {"notes": list(archive.notes)}
