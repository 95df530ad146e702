"""Running a strategy until the goal is met, and stating the answer."""

from itertools import groupby
from typing import Any

from fieldsift.errors import FieldsiftError
from fieldsift.selection.judge import Judge
from fieldsift.selection.masked import Masked
from fieldsift.selection.scoring import Score, ranked
from fieldsift.selection.strategies import Exhaustive, Iterative, LeaveOneOut, Strategy

STRATEGIES: dict[str, type[Strategy]] = {
    "masked": Masked,
    "iterative": Iterative,
    "exhaustive": Exhaustive,
    "leave-one-out": LeaveOneOut,
}


def choose(judge: Judge) -> dict[str, Any]:
    """The contents of selection.json."""
    goal, options = judge.goal, judge.bench.options
    strategy = STRATEGIES[options.strategy](judge)
    for size in goal.sizes:
        finalists = strategy.propose(size)
        networks = strategy.own_networks + len(judge.scores)
        if finalists and (best := judge.score(finalists)[0]).loss <= goal.threshold:
            break
    else:
        closest = ranked(judge.scores.values())[0]
        raise FieldsiftError(
            f"No variable can be dropped within selection.tolerance: the closest, dropping "
            f"{', '.join(closest.errors)}, is {closest.loss / goal.threshold:.2f} times too "
            "inexact. Keep them all, loosen the tolerance, or raise effort."
        )
    scores = ranked([*judge.scores.values(), *strategy.estimates()])
    peers = [score for score in scores if len(score.keep) == len(best.keep)]
    best = next(score for score in peers if score.confirmed)
    peers = [best, *(score for score in peers if score is not best)]
    return {
        "keep": list(best.keep),
        "drop": list(goal.dropped(best.keep)),
        "pinned": list(goal.pinned),
        "strategy": options.strategy,
        "metric": "tolerance" if goal.tolerances else options.metric,
        "tolerance": options.tolerance,
        "area_weighted": options.area_weighted and judge.bench.archive.grid.area_weighted,
        "networks_trained": networks,
        "too_close": [list(rival.keep) for rival in peers[1:] if rival.ties_with(best)],
        "subsets": [_entry(score) for score in peers],
        "curve": [_entry(score) for score in _best_of_each_size([best, *scores])],
        "evidence": strategy.evidence,
    }


def _best_of_each_size(scores: list[Score]) -> list[Score]:
    by_size = sorted(scores, key=lambda score: len(score.keep))  # Stable, so the best stay first.
    return [next(group) for _, group in groupby(by_size, key=lambda score: len(score.keep))]


def _entry(score: Score) -> dict[str, Any]:
    return {
        "keep": list(score.keep),
        "loss": score.loss,
        "errors": dict(score.errors),
        "confirmed": score.confirmed,
    }
