"""Everything that the explainability page shows, for one trained model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from fieldsift.archive import Archive, Split
from fieldsift.fitting.blocks import bounded
from fieldsift.fitting.engine import Engine
from fieldsift.relevance.averaging import Average, average
from fieldsift.relevance.deletion import Deletion, deletion_curve
from fieldsift.relevance.explanation import Explanation, explain_cases
from fieldsift.relevance.feeding import Feeding, field_to_field
from fieldsift.relevance.options import SAMPLES, ExplainabilityOptions, Method, Question
from fieldsift.relevance.picking import Pick, mean_over, pick
from fieldsift.relevance.probes import present
from fieldsift.relevance.subject import Subject
from fieldsift.transfer.model import TransferModel

_SEARCHED_CELLS = 2**22
_FEEDING_CELLS = 2**20
_DELETION_CELLS = 2**15
_DELETION_SAMPLES = 8
_SUCCESSIVE = 3


@dataclass(frozen=True)
class Case:
    """An explanation, with the estimate and the truth at its place."""

    pick: Pick
    explanation: Explanation
    estimate: float
    truth: float


@dataclass(frozen=True)
class Study:
    """`cases[0]` answers the question; all that follows is about its place.

    `opinions` explain it by each method, `networks` by each architecture if there are two, and
    `successive` at the samples around it.
    """

    subject: Subject
    question: Question
    cases: Sequence[Case]
    opinions: dict[Method, Explanation]
    networks: dict[str, Explanation]
    successive: dict[int, Explanation]
    average: Average
    feeding: Feeding
    deletion: Deletion | None


def study(
    model: TransferModel,
    rival: TransferModel | None,
    archive: Archive,
    split: Split,
    options: ExplainabilityOptions,
    engine: Engine,
    seed: int,
) -> Study:
    """Whatever is searched or averaged comes from the test split."""
    subject = Subject.asked(model, options, engine)

    def samples(cells: int) -> np.ndarray:
        if "samples" in options.model_fields_set:
            return archive.spread(split.test, options.samples)
        return samples_for(archive, split.test, cells)

    picks = pick(subject, archive, samples(_SEARCHED_CELLS), options)
    cases = [_case(subject, archive, each, options) for each in picks]
    first = picks[0]
    other: Method = "lrp" if options.method != "lrp" else "integrated-gradients"
    again = options.model_copy(update={"method": other})
    # In single precision, since it is only drawn.
    second = explain_pick(replace(subject, dtype=torch.float32), archive, first, again)
    networks: dict[str, Explanation] = {
        each.design.architecture: explain_pick(
            Subject(each, subject.name, "network", engine), archive, first, options
        )
        for each in ([model, rival] if rival else [])
    }
    subjects = [Subject(model, name, options.estimator, engine) for name in model.drop]
    window = math.prod(min(2 * subject.network.halo + 1, side) for side in archive.grid.shape)
    return Study(
        subject,
        options,
        cases,
        {options.method: cases[0].explanation, other: second},
        networks,
        _successive(subject, archive, first, options),
        average(subject, archive, samples(_SEARCHED_CELLS * 4), first.place, options),
        field_to_field(subjects, archive, samples(_FEEDING_CELLS // len(subject.sources))),
        deletion_curve(
            subject,
            archive,
            archive.spread(samples(_SEARCHED_CELLS), _DELETION_SAMPLES),
            cases=min(options.samples, max(_DELETION_SAMPLES, _DELETION_CELLS // window)),
            seed=seed,
        ),
    )


def samples_for(archive: Archive, indices: np.ndarray, cells: int = _SEARCHED_CELLS) -> np.ndarray:
    """An even spread of `indices` with about this many cells at most."""
    return archive.spread(bounded(archive, indices, cells, fewest=2), SAMPLES)


def explain_pick(subject: Subject, archive: Archive, chosen: Pick, asked: Question) -> Explanation:
    (scene,) = subject.scenes(archive, np.array([chosen.index]), asked.selector == "deviation")
    return next(explain_cases(subject, [(scene, chosen.place)], asked.method))


def doubt(subject: Subject, explanation: Explanation) -> str | None:
    """Why the maps are empty, if they are."""
    if explanation.maps.any():
        return None
    if subject.shares["climatology"] == 1:
        return f"{subject.name} is rebuilt by climatology, which looks at no input."
    return (
        f"No input has any relevance here: the estimate of {subject.name} is held at a limit "
        "of the quantity, or the inputs nearby are missing."
    )


def _case(subject: Subject, archive: Archive, chosen: Pick, question: Question) -> Case:
    index = np.array([chosen.index])
    explanation = explain_pick(subject, archive, chosen, question)
    fields = np.concatenate(
        [subject.estimate(archive, index), archive.read(index, [subject.name])[0]]
    )
    if subject.variable.is_angle:
        east, north = (
            mean_over(chosen.place, archive, f(np.radians(fields))) for f in (np.sin, np.cos)
        )
        means = np.degrees(np.arctan2(east, north)) % 360
    else:
        means = mean_over(chosen.place, archive, fields)
    return Case(chosen, explanation, *means.tolist())


def _successive(
    subject: Subject, archive: Archive, first: Pick, question: Question
) -> dict[int, Explanation]:
    start = max(0, min(first.index, len(archive) - _SUCCESSIVE))
    indices = np.arange(len(archive))[start : start + _SUCCESSIVE]
    scenes = subject.scenes(archive, indices, question.selector == "deviation")
    return {
        int(index): next(explain_cases(subject, [(scene, first.place)], question.method))
        for index, scene in zip(indices, scenes, strict=True)
        if present(subject, scene, first.place).any()
    }
