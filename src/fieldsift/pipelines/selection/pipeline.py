"""Wiring of the selection pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.selection.nodes import report_selection, search_subsets


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                search_subsets,
                ["archive", "split", "statistics", "params:selection", "run_options", "scratch"],
                ["selection", "selection_assessment"],
                name="search_subsets",
            ),
            Node(
                report_selection,
                ["selection", "selection_assessment", "archive", "split", "statistics", "quality"],
                "selection_page",
                name="report_selection",
            ),
        ]
    )
