"""Wiring of the ingestion pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.ingestion import nodes


def create_pipeline() -> Pipeline:
    """The catalog opens `archive` lazily; these nodes only look at it."""
    return Pipeline([Node(nodes.check_quality, "archive", "quality", name="check_quality")])
