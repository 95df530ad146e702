"""Wiring of the ingestion pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.archive.inspection import describe
from fieldsift.archive.quality import check_quality
from fieldsift.pipelines.ingestion import nodes


def create_pipeline() -> Pipeline:
    """The catalog opens `archive` lazily; these nodes only look at it."""
    return Pipeline(
        [
            Node(check_quality, "archive", "quality", name="check_quality"),
            Node(describe, "archive", "description", name="describe_archive"),
            Node(
                nodes.report_ingestion,
                ["archive", "description", "quality"],
                "ingestion_page",
                name="report_ingestion",
            ),
        ]
    )
