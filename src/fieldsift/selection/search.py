"""Finding good subsets without listing them all, when scoring one is cheap."""

from collections.abc import Callable, Iterable

from fieldsift.selection.goal import Goal, Subset, subset

Loss = Callable[[Subset], float]

_MOST_LISTED = 300
_BEAM_WIDTH = 3


def grow(goal: Goal, loss: Loss) -> dict[int, list[Subset]]:
    """Beam search: the leaders of every size, each a smaller leader plus one variable."""
    beam = [goal.pinned]
    leaders = {len(goal.pinned): beam} if goal.pinned else {}
    for size in range(len(goal.pinned) + 1, len(goal.names)):
        larger = {subset([*kept, name]) for kept in beam for name in goal.dropped(kept)}
        beam = leaders[size] = _best(larger, loss, _BEAM_WIDTH)
    return leaders


def refine(goal: Goal, starts: list[Subset], loss: Loss, count: int) -> list[Subset]:
    """The best `count` subsets of the starts' size: from all if they are few, else by swaps."""
    size = len(starts[0])
    if goal.count(size) <= _MOST_LISTED:
        return _best(goal.subsets(size), loss, count)
    seen, leader = set(starts), None
    while leader != (best := _best(seen, loss, 1)[0]):
        leader = best
        seen |= {
            subset({*leader, added} - {removed})
            for removed in set(leader) - set(goal.pinned)
            for added in goal.dropped(leader)
        }
    return _best(seen, loss, count)


def _best(subsets: Iterable[Subset], loss: Loss, count: int) -> list[Subset]:
    return sorted(sorted(subsets), key=loss)[:count]
