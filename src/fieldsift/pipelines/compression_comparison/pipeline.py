"""The `compression-comparison` pipeline."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.compression_comparison.nodes import (
    compare_codecs,
    compare_models,
    report_compression,
)
from fieldsift.pipelines.wiring import optional, unless


def create_pipeline() -> Pipeline:
    """The codecs are compared apart from the models, so that retraining does not repeat them."""
    part = ["archive", "split", "params:compression_comparison"]
    return Pipeline(
        [
            Node(compare_codecs, part, ["codec_scores", "codec_errors"], name="compare_codecs"),
            Node(
                compare_models,
                [*part, "transfer_model", "upscaler"],
                ["model_scores", "model_errors"],
                name="compare_models",
                tags=[
                    unless("transfer_model", "compression_comparison.codecs_only"),
                    optional("upscaler"),
                ],
            ),
            Node(
                report_compression,
                ["codec_scores", "codec_errors", "model_scores", "model_errors", "archive"],
                "compression_comparison_page",
                name="report_compression",
            ),
        ]
    )
