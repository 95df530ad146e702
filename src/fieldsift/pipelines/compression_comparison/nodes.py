"""Compress the start of the test split in every way, and say what to use."""

from typing import Any

from fieldsift.archive import Archive, Split
from fieldsift.packing.comparison.options import ComparisonOptions
from fieldsift.reports.page import Page


def compare_codecs(archive: Archive, split: Split, options: ComparisonOptions) -> tuple[Any, Any]:
    """The scores and error maps of `fieldsift pack` and its peers."""
    study = _start_study(archive, split, options)
    study.add_codecs()
    return study.to_dict(), study.error_maps()


def compare_models(
    archive: Archive, split: Split, options: ComparisonOptions, transfer: Any, upscaler: Any
) -> tuple[Any, Any]:
    """The same for whichever trained models there are."""
    from fieldsift.packing.comparison.models import add_transfer, add_upscaling

    study = _start_study(archive, split, options)
    if transfer is not None:
        add_transfer(study, transfer)
    if upscaler is not None:
        add_upscaling(study, upscaler)
    return study.to_dict(), study.error_maps()


def report_compression(
    codecs: dict[str, Any],
    codec_errors: Any,
    models: dict[str, Any],
    model_errors: Any,
    archive: Archive,
) -> Page:
    """The compression-comparison page."""
    from fieldsift.reports.compression import compression_page

    results = codecs | {
        "points": codecs["points"] + models["points"],
        "failures": codecs["failures"] | models["failures"],
    }
    return compression_page(results, codec_errors.merge(model_errors, compat="override"), archive)


def _start_study(archive: Archive, split: Split, options: ComparisonOptions) -> Any:
    from fieldsift.packing.comparison.study import Study

    count = max(1, 4 * options.values // archive.sample_bytes)
    return Study(archive, split.test[:count], options.bounds)
