"""One place at many times. What recurs stays in the mean, and the day's weather cancels."""

from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Archive
from fieldsift.errors import FieldsiftError
from fieldsift.progress import track
from fieldsift.relevance.explanation import Explanation, explain_cases
from fieldsift.relevance.options import Question
from fieldsift.relevance.places import Place
from fieldsift.relevance.probes import present
from fieldsift.relevance.subject import Subject


@dataclass(frozen=True)
class Average:
    """`signed` still adds up, but an input's ups and downs cancel in it. Not so in `magnitude`.

    The two agreements are correlations between magnitudes: of successive samples, on average,
    and of the means over the odd and over the even samples.
    """

    signed: Explanation
    magnitude: np.ndarray
    count: int
    single_agreement: float
    mean_agreement: float


def average(
    subject: Subject, archive: Archive, indices: np.ndarray, place: Place, question: Question
) -> Average:
    """Samples in which the place is missing are left out."""
    scenes = subject.scenes(archive, indices, with_truth=question.selector == "deviation")
    cases = (
        (scene, place)
        for scene in track(scenes, "Averaging relevance", len(indices))
        if present(subject, scene, place).any()
    )
    signed: np.ndarray = np.zeros((len(subject.sources), *archive.grid.shape))
    halves, previous = np.zeros((2, *signed.shape)), np.zeros_like(signed)
    totals, agreements = [], []
    for count, each in enumerate(explain_cases(subject, cases, question.method)):
        magnitude = abs(each.maps)
        signed += each.maps
        halves[count % 2] += magnitude
        totals.append((each.explained, each.absorbed))
        agreements.append(agreement(magnitude, previous))
        previous = magnitude
    if not totals:
        raise FieldsiftError(f"{subject.name} is missing at {place.label} at all those times.")
    count, defined = len(totals), [each for each in agreements if np.isfinite(each)]
    return Average(
        Explanation(signed / count, *np.mean(totals, axis=0).tolist()),
        halves.sum(axis=0) / count,
        count,
        float(np.mean(defined)) if defined else np.nan,
        agreement(*halves),
    )


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two sets of maps, over the cells where either is not zero."""
    seen = (first != 0) | (second != 0)
    pair = np.stack([first[seen], second[seen]])
    if not seen.any() or not np.ptp(pair, axis=1).all():
        return np.nan
    return float(np.corrcoef(pair)[0, 1])
