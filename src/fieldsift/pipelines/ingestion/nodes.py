"""Nodes of the ingestion pipeline."""

from typing import Any

from fieldsift.archive import Archive
from fieldsift.reports.page import Page


def report_ingestion(
    archive: Archive, description: dict[str, Any], quality: dict[str, Any]
) -> Page:
    """The ingestion page."""
    from fieldsift.reports.ingestion import ingestion_page

    return ingestion_page(archive, description, quality)
