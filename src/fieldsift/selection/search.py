"""Finding good subsets without listing them all, when scoring one is cheap."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Mapping

from fieldsift.progress import track
from fieldsift.selection.goal import Goal, Subset, subset
from fieldsift.selection.scoring import Score

Screen = Callable[[Subset], Score]
"""Asked about one subset many times, so it should remember its answers."""

_MOST_LISTED = 300
_BEAM_WIDTH = 3
_SHORTLIST = 8


def grow(goal: Goal, screen: Screen) -> dict[int, list[Subset]]:
    """Beam search: the leaders of every size, each a smaller leader plus one variable."""
    beam = [goal.pinned]
    leaders = {len(goal.pinned): beam} if goal.pinned else {}
    gains = dict.fromkeys(goal.free, math.inf)
    for size in track(range(len(goal.pinned) + 1, len(goal.names)), "screening subsets"):
        larger = set()
        for kept in reversed(beam):  # The leader comes last, so that its gains are remembered.
            before = screen(kept)
            for name in _promising(before, gains):
                after = screen(subset([*kept, name]))
                gains[name] = sum(before.errors.values()) - sum(after.errors.values())
                larger.add(after.keep)
        beam = leaders[size] = _best(larger, screen, _BEAM_WIDTH)
    return leaders


def refine(goal: Goal, starts: list[Subset], screen: Screen, count: int) -> list[Subset]:
    """The best `count` subsets of the starts' size: from all if they are few, else by swaps."""
    size = len(starts[0])
    if goal.count(size) <= _MOST_LISTED:
        return _best(goal.subsets(size), screen, count)
    seen = set(starts)
    for _ in track(itertools.count(), "swapping variables"):
        leader = _best(seen, screen, 1)
        seen |= _swaps(goal, leader[0], screen)
        if _best(seen, screen, 1) == leader:
            break
    return _best(seen, screen, count)


def _promising(kept: Score, gains: dict[str, float]) -> set[str]:
    """The variables to try adding: the untried, the worst rebuilt, and those that helped most."""
    untried = {name for name in kept.errors if gains[name] == math.inf}
    hardest = _largest(kept.errors, _SHORTLIST)
    helpful = _largest(
        {name: gains[name] for name in kept.errors if name not in hardest}, _SHORTLIST
    )
    return untried.union(hardest, helpful)


def _swaps(goal: Goal, kept: Subset, screen: Screen) -> set[Subset]:
    """Every exchange of one variable or, if those are many, the likely ones.

    The variables missed least may give way to any other, and the rest to those that miss them most.
    """
    errors = screen(kept).errors
    smaller = [subset(set(kept) - {name}) for name in kept if name not in goal.pinned]
    few = len(smaller) * len(errors) <= _MOST_LISTED
    open_to_all = smaller if few else _best(smaller, screen, _BEAM_WIDTH)
    swaps = set()
    for rest in smaller:
        heirs = list(errors)
        if rest not in open_to_all:
            harm = {name: screen(rest).errors[name] - errors[name] for name in errors}
            heirs = _largest(harm, _BEAM_WIDTH)
        swaps |= {subset([*rest, name]) for name in heirs}
    return swaps


def _largest(values: Mapping[str, float], count: int) -> list[str]:
    return heapq.nlargest(count, values, key=values.__getitem__)


def _best(subsets: Iterable[Subset], screen: Screen, count: int) -> list[Subset]:
    return sorted(sorted(subsets), key=lambda keep: screen(keep).loss)[:count]
