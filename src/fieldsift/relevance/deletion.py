"""The deletion curve: if the maps are faithful, the cells that they rank first matter most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive import Archive
from fieldsift.metrics import difference
from fieldsift.progress import track
from fieldsift.relevance.averaging import agreement
from fieldsift.relevance.explanation import attribute
from fieldsift.relevance.places import Place
from fieldsift.relevance.probes import Probe, batch_size, probe, stack
from fieldsift.relevance.subject import Subject

COUNTS = (1, 2, 4, 8, 16, 32, 64, 128)
ORDERS = ("most positive", "largest of either sign", "nearest", "random")


@dataclass(frozen=True)
class Deletion:
    """How far the estimate fell, and the relevance removed, as (cases, ORDERS, COUNTS)."""

    falls: np.ndarray
    relevance: np.ndarray

    @property
    def curves(self) -> dict[str, np.ndarray]:
        return dict(zip(ORDERS, abs(self.falls).mean(axis=0), strict=True))

    @property
    def foresight(self) -> float:
        """The correlation between what the maps foretold and what happened."""
        return agreement(self.falls, self.relevance)

    def advantage(self, order: str, over: str = "random") -> float:
        """The ratio of the areas under two curves."""
        return float(self.curves[order].sum() / self.curves[over].sum())


def deletion_curve(
    subject: Subject, archive: Archive, indices: np.ndarray, cases: int, seed: int
) -> Deletion | None:
    """At random points, set input cells to their base and see how far the estimate moves.

    Every order draws only on cells that can move it: random cells from the whole grid would
    be no contest. At most half of them go, since all orders end alike. None if no point has
    any such cell.
    """
    subject, random = replace(subject, dtype=torch.float32), np.random.default_rng(seed)
    falls, foretold = [], []
    for each in track(_probes(subject, archive, indices, cases, random), "Deleting cells", cases):
        relevance = attribute(subject, [each])[0].maps.numpy()
        if relevance.any():
            removed = _removals(each, relevance, random)
            falls.append(_falls(subject, each, torch.from_numpy(removed)))
            foretold.append((removed * relevance).sum(axis=(2, 3, 4)))
    return Deletion(np.stack(falls), np.stack(foretold)) if falls else None


def _probes(
    subject: Subject, archive: Archive, indices: np.ndarray, cases: int, random: np.random.Generator
) -> Iterator[Probe]:
    grid = archive.grid
    areas = (grid.area_weights * subject.valid).ravel().astype(np.float64)
    cells = random.choice(areas.size, cases, p=areas / areas.sum())
    scenes = subject.scenes(archive, indices, with_truth=False)
    for scene, chosen in zip(scenes, np.array_split(cells, len(indices)), strict=True):
        for cell in chosen:
            yield from probe(subject, scene, Place.cell(grid, *divmod(cell, grid.shape[1])))


def _removals(each: Probe, relevance: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Masks (ORDERS, COUNTS, sources, rows, columns) of the cells to remove."""
    shuffled = random.permutation(np.flatnonzero(relevance))
    _, rows, columns = np.unravel_index(shuffled, relevance.shape)
    row, column = each.weights.nonzero()[0].tolist()
    across = abs(columns - column % relevance.shape[2])
    if each.window.width > relevance.shape[2]:
        across = np.minimum(across, relevance.shape[2] - across)
    values = relevance.flat[shuffled]
    keys = -values, -abs(values), np.hypot(rows - row, across), np.arange(len(shuffled))
    ranks = np.full((len(ORDERS), relevance.size), np.inf)
    for rank, key in zip(ranks, keys, strict=True):
        rank[shuffled[np.argsort(key, kind="stable")]] = np.arange(len(shuffled))
    counts = np.minimum(COUNTS, math.ceil(len(shuffled) / 2))
    return (ranks[:, None] < counts[:, None]).reshape(len(ORDERS), len(COUNTS), *relevance.shape)


def _falls(subject: Subject, each: Probe, removed: Tensor) -> np.ndarray:
    removed = removed.flatten(0, 1)
    function, whole = stack(subject, [each])
    thinned = whole.repeat(len(removed), 1, 1, 1)
    thinned[:, : len(subject.owners)] *= ~removed[:, subject.owners].to(whole.device)
    with subject.engine.exact():
        after = torch.cat([function(x) for x in thinned.split(batch_size(subject, each.window))])
        falls = difference(function(whole), after, subject.variable.is_angle)
    return falls.reshape(len(ORDERS), len(COUNTS)).cpu().numpy()
