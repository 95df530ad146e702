"""Nodes that train and test the final model."""

from pathlib import Path
from typing import Any

from fieldsift.archive import Archive, Split, Statistics
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.reports.page import Command, Heading, Page, Text
from fieldsift.transfer.options import StudyOptions, TrainingOptions


def choose_subset(selection: dict[str, Any] | None, named: tuple[str, ...] | None) -> list[str]:
    """The variables that the user named, or else those that selection chose."""
    if selection is None:
        return list(named or ())
    if not selection["drop"]:
        raise FieldsiftError(
            "Selection keeps every variable, so there is nothing to rebuild. "
            "Loosen selection.tolerance, or name a subset with training.keep."
        )
    return selection["keep"]


def gather_task(archive: Archive, split: Split, statistics: Statistics, run: RunOptions) -> Task:
    """What the model's training and every study start from."""
    return Task(archive, split, statistics, run)


def train_model(
    task: Task, scratch: Path, subset: list[str], options: TrainingOptions
) -> tuple[Any, Any]:
    """The checkpoint, which carries its test errors, and the full evaluation."""
    from fieldsift.transfer.training import train_and_test

    model, evaluation = train_and_test(task.resumable(scratch), (subset, options))
    return model.to_checkpoint(), evaluation


def report_training(
    archive: Archive,
    split: Split,
    checkpoint: Any,
    evaluation: Any,
    output: str,
    asked: StudyOptions,
    stability: dict[str, Any] | None = None,
    early: dict[str, Any] | None = None,
    converged: dict[str, Any] | None = None,
    extremes: Any = None,
    architectures: dict[str, Any] | None = None,
    scalings: dict[str, Any] | None = None,
) -> Page:
    """The training page, with a section for each study that ran."""
    from fieldsift.reports import training_studies as studies
    from fieldsift.reports.training import training_page
    from fieldsift.transfer.model import TransferModel

    variants = {
        "One architecture against another": architectures,
        "Global against per-cell scaling": scalings,
    }
    sections = [
        *(studies.stability_section(stability) if stability else []),
        *(studies.ranking_section(early, converged) if early and converged else []),
        *(studies.extremes_section(extremes, archive) if extremes else []),
    ]
    for title, pair in variants.items():
        sections += studies.variants_section(title, pair, archive) if pair else []
    if off := [name for name, value in asked if value is False]:
        switches = "\n".join(f"studies.{name}=true" for name in off)
        sections += [
            Heading("More studies"),
            Text(
                "To rerun the paper's other experiments on this data, add any of these to --params:"
            ),
            Command(switches),
        ]
    path = Path(output, "06_models", "transfer.pt")
    return training_page(TransferModel.load(checkpoint), evaluation, archive, split, path, sections)
