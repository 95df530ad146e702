"""Relevance maps from any transfer checkpoint."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.fitting.engine import Engine
from fieldsift.relevance import feeding
from fieldsift.relevance.averaging import average
from fieldsift.relevance.explanation import explain_cases
from fieldsift.relevance.export import (
    Layout,
    average_dataset,
    explanation_dataset,
    feeding_dataset,
)
from fieldsift.relevance.options import Method, Question, Selection, time_as_text
from fieldsift.relevance.picking import ASKED, Pick, pick
from fieldsift.relevance.places import Place
from fieldsift.relevance.study import doubt, explain_pick, samples_for
from fieldsift.relevance.subject import Subject
from fieldsift.transfer.apply import open_kept
from fieldsift.transfer.mixing import Estimator
from fieldsift.transfer.model import ModelLike, TransferModel


def explain(
    model: ModelLike,
    source: Any,
    variable: str | None = None,
    *,
    latitude: float | None = None,
    longitude: float | None = None,
    region: Sequence[float] | None = None,
    time: Any = None,
    selector: Selection = "value",
    method: Method = "lrp",
    estimator: Estimator | None = None,
    device: str = "auto",
) -> xr.Dataset:
    """A map for each input of how much it gave to `variable`, at one place and time.

    The maps are in the variable's units. With the attribute `absorbed` they add up to the
    attribute `explained`: the value that `reconstruct` gives, or its absolute deviation from the
    truth. `region` is (south, north, west, east). A place or a time that is left out is set to
    that of the largest error in an even spread of the samples. For that, and for a deviation,
    `source` must hold the variable too.
    """
    question = _question(
        variable=variable,
        estimator=estimator,
        latitude=latitude,
        longitude=longitude,
        region=region,
        time=time,
        selector=selector,
        method=method,
    )
    subject = _subject(model, question, device)
    archive = open_kept(subject.model, source)
    timed = question.time is not None or len(archive) == 1
    if selector == "deviation" or not (timed and Place.asked(archive.grid, question)):
        archive = _with_truth(subject, source)
    chosen = pick(subject, archive, samples_for(archive, np.arange(len(archive))), question)[0]
    explanation = explain_pick(subject, archive, chosen, question)
    if reason := doubt(subject, explanation):
        warnings.warn(reason, FieldsiftWarning, stacklevel=2)
    layout = Layout.of(archive, chosen.index)
    return explanation_dataset(layout, subject, question, chosen, explanation)


def explain_points(
    model: ModelLike,
    source: Any,
    variable: str,
    points: Iterable[tuple[float, float]],
    *,
    time: Any,
    selector: Selection = "value",
    method: Method = "lrp",
    estimator: Estimator | None = None,
    device: str = "auto",
) -> Iterator[xr.Dataset]:
    """What `explain` gives for each (latitude, longitude) in turn, computed in batches."""
    question = _question(
        variable=variable, estimator=estimator, time=time, selector=selector, method=method
    )
    subject = _subject(model, question, device)
    archive = _open(subject, source, selector)
    index, grid = archive.samples.find(time_as_text(time)), archive.grid
    places = [Place.cell(grid, *grid.locate(*point)) for point in points]
    (scene,) = subject.scenes(archive, np.array([index]), with_truth=selector == "deviation")
    layout = Layout.of(archive, index)
    explanations = explain_cases(subject, ((scene, place) for place in places), method)
    return (
        explanation_dataset(layout, subject, question, Pick(index, place, ASKED), explanation)
        for place, explanation in zip(places, explanations, strict=True)
    )


def explain_mean(
    model: ModelLike,
    source: Any,
    variable: str,
    *,
    latitude: float | None = None,
    longitude: float | None = None,
    region: Sequence[float] | None = None,
    times: Any = None,
    magnitude: bool = True,
    selector: Selection = "value",
    method: Method = "lrp",
    estimator: Estimator | None = None,
    device: str = "auto",
) -> xr.Dataset:
    """The mean absolute relevance over `times`, or over all of `source`.

    Without `magnitude` the mean is signed. It then adds up to the mean of the explained number,
    but an input's departures from its base, being of both signs, largely cancel.
    """
    question = _question(
        variable=variable,
        estimator=estimator,
        latitude=latitude,
        longitude=longitude,
        region=region,
        selector=selector,
        method=method,
    )
    subject = _subject(model, question, device)
    archive = _open(subject, source, selector)
    place = Place.asked(archive.grid, question)
    if place is None:
        raise FieldsiftError("Give a latitude and a longitude, or a region.")
    mean = average(subject, archive, _indices(archive, times), place, question)
    return average_dataset(Layout.of(archive, None), subject, question, place, mean, magnitude)


def field_to_field(
    model: ModelLike, source: Any, *, times: Any = None, device: str = "auto"
) -> xr.Dataset:
    """How much each input feeds each rebuilt variable, over `times` or over all of `source`.

    `share` is the table, and `relevance_to_<name>` shows where.
    """
    model, engine = TransferModel.load(model), Engine.choose(device)
    archive = open_kept(model, source)
    subjects = [Subject(model, name, engine=engine) for name in model.drop]
    result = feeding.field_to_field(subjects, archive, _indices(archive, times))
    return feeding_dataset(archive, subjects[0], result)


def _question(**arguments: Any) -> Question:
    return Question.checked(arguments)


def _subject(model: ModelLike, question: Question, device: str) -> Subject:
    return Subject.asked(TransferModel.load(model), question, Engine.choose(device))


def _open(subject: Subject, source: Any, selector: Selection) -> Archive:
    archive = open_kept(subject.model, source)
    return _with_truth(subject, source) if selector == "deviation" else archive


def _with_truth(subject: Subject, source: Any) -> Archive:
    """Call this once the kept variables are known to open, so that a failure is the truth's."""
    try:
        return open_kept(subject.model, source, also=(subject.name,))
    except FieldsiftError as error:
        raise FieldsiftError(
            f"{error}\nThe true {subject.name} is needed for a deviation, and to find the "
            "largest error. Without it, explain the value at a place and a time that you give."
        ) from error


def _indices(archive: Archive, times: Any) -> np.ndarray:
    if times is None:
        return np.arange(len(archive))
    listed = times if isinstance(times, list | tuple) else np.atleast_1d(times)
    indices = [archive.samples.find(time_as_text(each)) for each in listed]
    if not indices:
        raise FieldsiftError("`times` is empty. Leave it out to use every sample.")
    return np.sort(indices)
