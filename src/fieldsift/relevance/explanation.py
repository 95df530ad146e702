"""Explaining many places and times, in batches and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fieldsift.progress import track
from fieldsift.relevance.options import Method
from fieldsift.relevance.places import Place
from fieldsift.relevance.probes import Probe, batch_size, probe, stack
from fieldsift.relevance.propagation import integrate, propagate
from fieldsift.relevance.subject import Scene, Subject

_PROBES_GATHERED = 64


@dataclass(frozen=True)
class Explanation:
    """`maps` (sources, y, x) and `absorbed` add up to `explained`, all in the variable's units.

    `absorbed` is what biases, the base and the free context took.
    """

    maps: np.ndarray
    explained: float
    absorbed: float

    @property
    def residual(self) -> float:
        """Rounding with LRP; with integrated gradients, the error of the quadrature."""
        return self.explained - self.absorbed - float(self.maps.sum())


class Share(NamedTuple):
    """One probe's part of an explanation, with `maps` on its window."""

    maps: Tensor
    explained: float
    absorbed: float


def explain_cases(
    subject: Subject, cases: Iterable[tuple[Scene, Place]], method: Method = "lrp"
) -> Iterator[Explanation]:
    """In order, one for each case: of the deviation if its scene has a truth, else of the value."""
    for group in _gather(probe(subject, scene, place) for scene, place in cases):
        shares = iter(attribute(subject, [each for case in group for each in case], method))
        for probes in group:
            maps = torch.zeros(len(subject.sources), *subject.model.grid.shape, dtype=torch.float64)
            explained = absorbed = 0.0
            for each in probes:
                share = next(shares)
                each.window.add_to(maps, share.maps)
                explained, absorbed = explained + share.explained, absorbed + share.absorbed
            yield Explanation(maps.numpy(), explained, absorbed)


def attribute(subject: Subject, probes: Sequence[Probe], method: Method = "lrp") -> list[Share]:
    alike = defaultdict(list)
    for position, each in enumerate(probes):
        alike[each.window.shape].append(position)
    shares: dict[int, Share] = {}
    for positions in alike.values():
        # Integration fills its batches with the steps of one path.
        size = batch_size(subject, probes[positions[0]].window) if method == "lrp" else 1
        for start in track(range(0, len(positions), size), "Relevance"):
            batch = positions[start : start + size]
            results = _attribute_batch(subject, [probes[i] for i in batch], method)
            shares.update(zip(batch, results, strict=True))
    return [shares[position] for position in range(len(probes))]


def _attribute_batch(subject: Subject, probes: Sequence[Probe], method: Method) -> list[Share]:
    function, inputs = stack(subject, probes)
    named = len(subject.owners)
    with subject.engine.exact(), torch.enable_grad():
        if method == "lrp":
            result = propagate(function, inputs)
        else:
            baseline = inputs.clone()
            baseline[:, :named] = 0
            result = integrate(function, inputs, baseline, batch_size(subject, probes[0].window))
    relevance, explained, offsets = (part.detach().cpu().double() for part in result)
    maps = relevance.new_zeros(len(probes), len(subject.sources), *relevance.shape[2:])
    maps.index_add_(1, subject.owners, relevance[:, :named])
    absorbed = offsets + relevance[:, named:].sum(dim=(1, 2, 3))
    return list(map(Share, maps, explained.tolist(), absorbed.tolist()))


def _gather(cases: Iterable[list[Probe]]) -> Iterator[list[list[Probe]]]:
    group: list[list[Probe]] = []
    for probes in cases:
        group.append(probes)
        if sum(map(len, group)) >= _PROBES_GATHERED:
            yield group
            group = []
    yield group
