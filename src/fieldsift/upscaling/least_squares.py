"""Many ridge regressions at once, from sums of products, with the penalty chosen on held data."""

from dataclasses import dataclass

import torch
from torch import Tensor

_PENALTIES = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_SOLVED_AT_ONCE = 2048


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
        shares = (weights / weights.sum())[:, None, None]
        gram, cross = ((shares * each).sum(0, keepdim=True) for each in (self.gram, self.cross))
        return Sums(gram, cross, self.count)

    def less(self, weights: Tensor) -> "Sums":
        """The sums for what these weights leave unexplained."""
        return Sums(self.gram, self.cross - self.gram @ weights, self.count)

    def means(self, groups: slice, features: int) -> tuple[Tensor, Tensor]:
        gram, cross = self.gram[groups, :features, :features], self.cross[groups, :features]
        return gram.double() / max(self.count, 1), cross.double() / max(self.count, 1)


def best_weights(seen: Sums, held: Sums, area: Tensor, leading: int) -> Tensor:
    """The weights with the least error on `held`; zeros if none beat predicting zero.

    The candidates are each penalty, with the `leading` features alone or with all. One serves all
    groups, whose errors are weighted by `area`.
    """
    groups, features, _ = seen.cross.shape
    parts = [slice(start, start + _SOLVED_AT_ONCE) for start in range(0, groups, _SOLVED_AT_ONCE)]
    changes = {
        (count, penalty): float(change)
        for count in {min(leading, features), features}
        for penalty, change in zip(
            _PENALTIES,
            torch.stack([_changes(seen, held, area, part, count) for part in parts]).sum(dim=0),
            strict=True,
        )
    }
    count, penalty = min(changes, key=changes.__getitem__)
    weights = torch.zeros_like(seen.cross)
    if changes[count, penalty] < 0:
        for part in parts:
            gram, cross = seen.means(part, count)
            gram.diagonal(dim1=1, dim2=2).add_(penalty)
            weights[part, :count] = torch.linalg.solve(gram, cross).float()
    return weights


def _changes(seen: Sums, held: Sums, area: Tensor, part: slice, features: int) -> Tensor:
    """For each penalty, the change in squared error on `held`: W'(X'X)W - 2 W'(X'Y)."""
    gram, cross = seen.means(part, features)
    held_gram, held_cross = held.means(part, features)
    # In the eigenvectors' basis a penalty only rescales each row of the weights.
    variances, basis = torch.linalg.eigh(gram)
    cross = basis.mT @ cross
    quadratic = (basis.mT @ held_gram @ basis) * (cross @ cross.mT)
    linear = ((basis.mT @ held_cross) * cross).sum(dim=2, keepdim=True)
    scales = 1 / (variances[..., None] + torch.tensor(_PENALTIES))
    return area[part].double() @ (scales * (quadratic @ scales - 2 * linear)).sum(dim=1)
