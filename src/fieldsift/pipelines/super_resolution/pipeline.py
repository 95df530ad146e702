"""Wiring."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.super_resolution.nodes import (
    pair_fields,
    report_super_resolution,
    train_upscalers,
)


def create_pipeline() -> Pipeline:
    options = "params:super_resolution"
    return Pipeline(
        [
            Node(
                pair_fields,
                ["archive", "coarse_archive", "split", "statistics", "params:split", options],
                "pairs",
                name="pair_fields",
            ),
            Node(
                train_upscalers,
                ["pairs", options, "run_options", "scratch"],
                ["upscaler", "upscaling_league", "upscaling_exhibits"],
                name="train_upscalers",
            ),
            Node(
                report_super_resolution,
                ["upscaling_league", "upscaling_exhibits", "upscaler", "archive", "params:output"],
                "super_resolution_page",
                name="report_super_resolution",
            ),
        ]
    )
