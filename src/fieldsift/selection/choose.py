"""Running a strategy until the goal is met, and stating the answer."""

from itertools import groupby
from typing import Any

from fieldsift.selection.judge import Judge
from fieldsift.selection.masked import Masked
from fieldsift.selection.scoring import Score, ranked
from fieldsift.selection.strategies import Exhaustive, Iterative, LeaveOneOut, Strategy
from fieldsift.selection.v2v import V2V

STRATEGIES: dict[str, type[Strategy]] = {
    "masked": Masked,
    "iterative": Iterative,
    "exhaustive": Exhaustive,
    "leave-one-out": LeaveOneOut,
    "v2v": V2V,
}


def choose(judge: Judge) -> dict[str, Any]:
    """The contents of selection.json."""
    goal, options = judge.goal, judge.bench.options
    strategy = STRATEGIES[options.strategy](judge)
    best, networks = _smallest_that_meets_the_goal(strategy)
    others = ranked([*judge.scores.values(), *strategy.estimates()])
    scores = [best, *(score for score in others if score.keep != best.keep)]
    peers = [score for score in scores if len(score.keep) == len(best.keep)]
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
        "curve": [_entry(score) for score in _best_of_each_size(scores)],
        "evidence": strategy.evidence,
    }


def _smallest_that_meets_the_goal(strategy: Strategy) -> tuple[Score, int]:
    """The answer, and how many networks the search trained. It may be to keep everything."""
    judge, goal = strategy.judge, strategy.goal
    for size in goal.sizes:
        finalists = strategy.propose(size)
        networks = strategy.own_networks + len(judge.scores)
        if not finalists:
            continue
        kept = len(judge.score(finalists)[0].keep)
        # A round of the search may have met a better subset of this size than it ended on.
        best = ranked(score for score in judge.scores.values() if len(score.keep) == kept)[0]
        if best.loss <= goal.threshold:
            return best, networks
    return Score(goal.names, 0.0, {}), networks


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
