"""The `explainability` pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.explainability.nodes import (
    check_question,
    export_relevance,
    report_relevance,
    study_relevance,
)


def create_pipeline() -> Pipeline:
    """One study, and the files and the page that show it."""
    return Pipeline(
        [
            Node(
                check_question,
                ["archive", "params:explainability"],
                "relevance_question",
                name="check_question",
            ),
            Node(
                study_relevance,
                [
                    "transfer_model",
                    "rival_model",
                    "archive",
                    "split",
                    "relevance_question",
                    "run_options",
                ],
                "relevance_study",
                name="study_relevance",
            ),
            Node(
                export_relevance,
                ["relevance_study", "archive"],
                ["relevance", "mean_relevance", "field_to_field_relevance"],
                name="export_relevance",
            ),
            Node(
                report_relevance,
                ["relevance_study", "archive"],
                "explainability_page",
                name="report_relevance",
            ),
        ]
    )
