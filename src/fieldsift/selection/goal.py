"""What the user asked for, checked against the archive."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from fieldsift.errors import FieldsiftError
from fieldsift.selection.options import SelectionOptions

Subset = tuple[str, ...]
"""The kept variables, sorted."""


def subset(names: Iterable[str]) -> Subset:
    return tuple(sorted(set(names)))


@dataclass(frozen=True)
class Goal:
    """Try `sizes` in order, and stop at the first whose best loss is within `threshold`."""

    names: Subset
    pinned: Subset
    sizes: range
    threshold: float = math.inf
    tolerances: Mapping[str, float] | None = None

    @classmethod
    def of(cls, names: Sequence[str], options: SelectionOptions) -> "Goal":
        names, tolerance = subset(names), options.tolerance
        if len(names) < 2:
            raise FieldsiftError(
                f"Selection needs at least two varying fields; the input has {_listed(names)}."
            )
        _require_known("selection.pin", options.pin, names)
        pinned = subset(options.pin)
        if isinstance(tolerance, dict):
            _require_known("selection.tolerance", tolerance, names)
            pinned = subset([*pinned, *(set(names) - set(tolerance))])
        if pinned == names:
            raise FieldsiftError("Every variable must stay, so there is nothing to select.")
        sizes = range(max(1, len(pinned)), len(names))
        if isinstance(tolerance, dict):
            return cls(names, pinned, sizes, 1.0, tolerance)
        if tolerance is not None:
            return cls(names, pinned, sizes, tolerance)
        keep = options.keep or max(len(names) // 2, len(pinned))
        if keep not in sizes:
            because = f", of which {len(pinned)} are pinned" if pinned else ""
            raise FieldsiftError(
                f"selection.keep={keep} is impossible with {len(names)} variables "
                f"({_listed(names)}){because}. Choose from {sizes[0]} to {sizes[-1]}."
            )
        return cls(names, pinned, range(keep, keep + 1))

    @property
    def free(self) -> Subset:
        return self.dropped(self.pinned)

    def dropped(self, kept: Iterable[str]) -> Subset:
        return subset(set(self.names) - set(kept))

    def count(self, size: int) -> int:
        return math.comb(len(self.free), size - len(self.pinned))

    def subsets(self, size: int) -> Iterator[Subset]:
        for chosen in combinations(self.free, size - len(self.pinned)):
            yield subset(self.pinned + chosen)


def _require_known(parameter: str, given: Iterable[str], names: Subset) -> None:
    if unknown := subset(set(given) - set(names)):
        raise FieldsiftError(
            f"{parameter} names {_listed(unknown)}, but the varying fields are {_listed(names)}."
        )


def _listed(names: Subset) -> str:
    return ", ".join(names) or "none"
