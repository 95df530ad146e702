"""Where and when to look, if the user does not say."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Archive
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.blocks import blocks
from fieldsift.metrics import difference
from fieldsift.progress import track
from fieldsift.relevance.options import Question
from fieldsift.relevance.places import Place
from fieldsift.relevance.subject import Subject

ASKED = "the place and time asked for"
_APART = 8  # Cells. Nearer than this, a second large error is the same weather system.
_SLIVER = 0.4  # Of the mean cell's area: beyond about 75 degrees on a global grid.


@dataclass(frozen=True)
class Pick:
    index: int
    place: Place
    reason: str


def pick(subject: Subject, archive: Archive, indices: np.ndarray, question: Question) -> list[Pick]:
    """What the question names, or the most telling of `indices` for the part it leaves open."""
    place = Place.asked(archive.grid, question)
    if question.time is not None:
        indices = np.array([archive.samples.find(question.time)])
    if place and len(indices) == 1:
        return [Pick(int(indices[0]), place, ASKED)]
    if place:
        means = np.concatenate(
            [mean_over(place, archive, e) for e in _errors(subject, archive, indices)]
        )
        worst = int(indices[np.nan_to_num(means, nan=-1).argmax()])
        return [Pick(worst, place, f"the largest error there {_searched(subject, indices)}")]
    return _telling(subject, archive, indices)


def _telling(subject: Subject, archive: Archive, indices: np.ndarray) -> list[Pick]:
    """The largest error, the largest one away from it, and a typical cell."""
    shape = archive.grid.shape
    worst, when = np.full(shape, -1.0), np.zeros(shape, int)
    total, count = np.zeros(shape), np.zeros(shape)
    errors = (field for block in _errors(subject, archive, indices) for field in block)
    for index, error in zip(indices, errors, strict=True):
        worse = error > worst
        worst[worse], when[worse] = error[worse], index
        total, count = total + np.nan_to_num(error), count + np.isfinite(error)
    if not count.any():
        raise FieldsiftError(f"{subject.name} is missing everywhere in the samples searched.")

    def largest(candidates: np.ndarray, reason: str) -> Pick:
        row, column = divmod(int(candidates.argmax()), shape[1])
        return Pick(int(when[row, column]), Place.cell(archive.grid, row, column), reason)

    searched, slivers = _searched(subject, indices), archive.grid.area_weights < _SLIVER
    if slivers.any() and (worst[~slivers] >= 0).any():
        # Errors are often largest in the narrow cells at a pole, which tell of little else.
        worst[slivers], searched = -1, f"{searched}, polar rows aside"
    picks = [largest(worst, f"the largest error {searched}")]
    elsewhere = np.where(_near(picks[0].place, archive), -1, worst)
    if elsewhere.max() >= 0:
        picks.append(largest(elsewhere, f"the largest error over {_APART} cells away from that"))
    cells = np.flatnonzero(count)
    cell = cells[
        _median(total.flat[cells] / count.flat[cells], archive.grid.area_weights.flat[cells])
    ]
    typical = Place.cell(archive.grid, *divmod(int(cell), shape[1]))
    series = np.concatenate(
        [mean_over(typical, archive, e) for e in _errors(subject, archive, indices)]
    )
    known = np.flatnonzero(np.isfinite(series))
    index = int(indices[known[_median(series[known], np.ones(len(known)))]])
    return [*picks, Pick(index, typical, "a typical cell and time, each with the median error")]


def _searched(subject: Subject, indices: np.ndarray) -> str:
    when = f"in {len(indices)} samples" if len(indices) > 1 else "at that time"
    limits = [f"{limit:g}" for limit in subject.variable.limits if np.isfinite(limit)]
    limited = limits and not subject.variable.is_angle
    return f"{when}, among estimates other than {' and '.join(limits)}" if limited else when


def _errors(subject: Subject, archive: Archive, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks (n, y, x) of absolute errors.

    An estimate held at a limit, such as no rain, has an empty map. Such cells count as missing
    unless a block has no others.
    """
    for block in track(list(blocks(archive, indices)), "Searching for telling places"):
        estimate, truth = subject.estimate(archive, block), archive.read(block, [subject.name])
        errors = abs(difference(estimate, truth[:, 0], subject.variable.is_angle))
        free = np.where(np.isin(estimate, subject.variable.limits), np.nan, errors)
        yield free if np.isfinite(free).any() else errors


def mean_over(place: Place, archive: Archive, fields: np.ndarray) -> np.ndarray:
    """The area mean of each of the (n, y, x) fields, over the cells that are present."""
    there = np.ma.masked_invalid(fields[:, place.rows, place.columns])
    weights = archive.grid.area_weights[place.rows, place.columns]
    return np.ma.filled(np.ma.average(there, axis=1, weights=weights), np.nan)


def _near(place: Place, archive: Archive) -> np.ndarray:
    rows, columns = np.indices(archive.grid.shape)
    across = abs(columns - place.centre[1])
    if archive.grid.periodic:
        across = np.minimum(across, archive.grid.shape[1] - across)
    return np.maximum(abs(rows - place.centre[0]), across) <= _APART


def _median(values: np.ndarray, weights: np.ndarray) -> int:
    """The position of the weighted median."""
    order = np.argsort(values, kind="stable")
    cumulative = np.cumsum(weights[order], dtype=np.float64)
    return int(order[np.searchsorted(cumulative, cumulative[-1] / 2)])
