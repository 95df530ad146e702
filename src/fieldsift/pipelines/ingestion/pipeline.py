"""Wiring of the ingestion pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.archive.inspection import describe
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.pipelines.ingestion import nodes


def create_pipeline() -> Pipeline:
    """The catalog opens `archive` lazily; these nodes only look at it."""
    return Pipeline(
        [
            Node(summarize, "archive", "archive_summary", name="summarize_archive"),
            Node(check_quality, "archive_summary", "quality", name="check_quality"),
            Node(describe, "archive_summary", "description", name="describe_archive"),
            Node(
                nodes.report_ingestion,
                ["archive", "description", "quality"],
                "ingestion_page",
                name="report_ingestion",
            ),
        ]
    )
