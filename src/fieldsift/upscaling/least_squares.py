"""Many ridge regressions at once, from sums of products, with the penalty chosen on held data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

_PENALTIES = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_SOLVED_AT_ONCE = 128


class Choice(NamedTuple):
    """How many of the leading features to use, perhaps none, and the penalty on their weights."""

    features: int
    penalty: float


@dataclass
class Sums:
    """X'X (groups, k, k) and X'Y (groups, k, outputs), over `count` rows in each group."""

    gram: Tensor
    cross: Tensor
    count: int = 0

    @classmethod
    def empty(cls, groups: int, features: int, outputs: int) -> "Sums":
        return cls(torch.zeros(groups, features, features), torch.zeros(groups, features, outputs))

    def add(self, features: Tensor, targets: Tensor) -> None:
        self.gram.baddbmm_(features.mT, features)
        self.cross.baddbmm_(features.mT, targets)
        self.count += features.shape[1]

    def pooled(self, weights: Tensor) -> "Sums":
        """One group, the weighted mean of these."""
        shares = (weights / weights.sum())[:, None, None]
        gram, cross = ((shares * each).sum(0, keepdim=True) for each in (self.gram, self.cross))
        return Sums(gram, cross, self.count)

    def less(self, weights: Tensor) -> "Sums":
        """The sums for what these weights leave unexplained."""
        return Sums(self.gram, self.cross - self.gram @ weights, self.count)

    def solve(self, choice: Choice) -> Tensor:
        """The weights, as (groups, chosen features, outputs)."""
        ridge = choice.penalty * torch.eye(choice.features, dtype=torch.float64)
        means = self.means(choice.features)
        return torch.cat([torch.linalg.solve(gram + ridge, cross).float() for gram, cross in means])

    def means(self, features: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Both sums over the count, in double precision and so only a few groups at a time."""
        count = max(self.count, 1)
        grams = self.gram[:, :features, :features].split(_SOLVED_AT_ONCE)
        crosses = self.cross[:, :features].split(_SOLVED_AT_ONCE)
        for gram, cross in zip(grams, crosses, strict=True):
            yield gram.double() / count, cross.double() / count


def choose(seen: Sums, held: Sums, area: Tensor, leading: int) -> Choice:
    """What has the least error on `held`, over all groups weighted by their `area`.

    The candidates are no features, and each penalty with the `leading` features or with all.
    """
    features = seen.cross.shape[1]
    changes = {Choice(0, 0.0): 0.0}
    for count in sorted({min(leading, features), features}):
        parts = map(_changes, seen.means(count), held.means(count))
        totals = area.double() @ torch.cat(list(parts))
        for penalty, total in zip(_PENALTIES, totals.tolist(), strict=True):
            changes[Choice(count, penalty)] = total
    return min(changes, key=changes.__getitem__)


def best_weights(seen: Sums, held: Sums, area: Tensor, leading: int) -> Tensor:
    """Solve with what `choose` picks. Features that it leaves out get zeros."""
    choice, weights = choose(seen, held, area, leading), torch.zeros_like(seen.cross)
    weights[:, : choice.features] = seen.solve(choice)
    return weights


def _changes(seen: tuple[Tensor, Tensor], held: tuple[Tensor, Tensor]) -> Tensor:
    """(groups, penalties): the change in squared error on `held`, W'(X'X)W - 2 W'(X'Y)."""
    (gram, cross), (held_gram, held_cross) = seen, held
    # In the eigenvectors' basis a penalty only rescales each row of the weights.
    variances, basis = torch.linalg.eigh(gram)
    cross = basis.mT @ cross
    quadratic = (basis.mT @ held_gram @ basis) * (cross @ cross.mT)
    linear = ((basis.mT @ held_cross) * cross).sum(dim=2, keepdim=True)
    scales = 1 / (variances[..., None] + torch.tensor(_PENALTIES))
    return (scales * (quadratic @ scales - 2 * linear)).sum(dim=1)
