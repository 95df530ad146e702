"""Explain the trained model, and write down what was found."""

from typing import Any

from fieldsift.archive import Archive, Split
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import RunOptions
from fieldsift.relevance.options import ExplainabilityOptions
from fieldsift.relevance.places import Place
from fieldsift.reports.page import Page


def check_question(archive: Archive, options: ExplainabilityOptions) -> dict[str, Any]:
    """Refuse an absent variable, place or time now, and not after the training."""
    if options.variable not in (None, *archive.names):
        raise FieldsiftError(
            f"explainability.variable is {options.variable}, but the varying fields are "
            f"{', '.join(archive.names)}."
        )
    Place.asked(archive.grid, options)
    if options.time is not None:
        archive.samples.find(options.time)
    return options.model_dump(mode="json", exclude_unset=True)


def study_relevance(
    checkpoint: Any,
    rival_checkpoint: Any,
    archive: Archive,
    split: Split,
    question: dict[str, Any],
    run: RunOptions,
) -> Any:
    """All the explanations, as a `Study`."""
    from fieldsift.fitting.engine import Engine
    from fieldsift.relevance.study import study
    from fieldsift.transfer.model import TransferModel

    model = TransferModel.load(checkpoint)
    rival = TransferModel.load(rival_checkpoint) if rival_checkpoint else None
    options = ExplainabilityOptions(**question)
    return study(model, rival, archive, split, options, Engine.choose(run.device), run.seed)


def export_relevance(study: Any, archive: Archive) -> tuple[Any, Any, Any]:
    """The answer to the question, its mean over time, and the field-to-field relevance."""
    from fieldsift.relevance import export

    subject, question, case = study.subject, study.question, study.cases[0]
    timed, timeless = (export.Layout.of(archive, index) for index in (case.pick.index, None))
    return (
        export.explanation_dataset(timed, subject, question, case.pick, case.explanation),
        export.average_dataset(
            timeless, subject, question, case.pick.place, study.average, magnitude=True
        ),
        export.feeding_dataset(archive, subject, study.feeding),
    )


def report_relevance(study: Any, archive: Archive) -> Page:
    """The explainability page."""
    from fieldsift.reports.explainability import explainability_page

    return explainability_page(study, archive)
