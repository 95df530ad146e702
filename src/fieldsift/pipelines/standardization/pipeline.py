"""Wiring of the standardization pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.archive import compute_statistics
from fieldsift.pipelines.standardization import nodes


def create_pipeline() -> Pipeline:
    """The archive is never copied: fields are scaled with these statistics as they are read."""
    return Pipeline(
        [
            Node(
                nodes.split_archive,
                ["archive", "params:split", "quality"],
                "split",
                name="split_archive",
            ),
            Node(compute_statistics, ["archive", "split"], "statistics", name="compute_statistics"),
            Node(
                nodes.gather_run_options,
                ["params:effort", "params:seed", "params:device"],
                "run_options",
                name="gather_run_options",
            ),
            Node(
                nodes.report_standardization,
                ["archive", "split", "statistics"],
                "standardization_page",
                name="report_standardization",
            ),
        ]
    )
