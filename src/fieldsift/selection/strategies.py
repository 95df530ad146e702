"""The interface of a search strategy, and the three of Farokhmanesh et al. (2023), section 4a."""

import math
from abc import ABC, abstractmethod
from itertools import combinations
from typing import Any

from fieldsift.selection.goal import Subset, subset
from fieldsift.selection.judge import Judge, require_affordable
from fieldsift.selection.scoring import Score


class Strategy(ABC):
    """Proposes subsets. Whatever it proposes is then scored by the judge."""

    own_networks = 0
    """Networks that it trained without the judge."""

    def __init__(self, judge: Judge) -> None:
        self.judge, self.goal = judge, judge.goal
        self.evidence: dict[str, Any] = {}

    @abstractmethod
    def propose(self, size: int) -> list[Subset]:
        """The finalists that keep `size` variables, or none if that size is hopeless."""

    def estimates(self) -> list[Score]:
        """Scores of further subsets, of any size, that got no dedicated network."""
        return []


class Exhaustive(Strategy):
    def propose(self, size: int) -> list[Subset]:
        require_affordable(len(self.judge.scores) + self.goal.count(size), "exhaustive")
        return [score.keep for score in self.judge.score(self.goal.subsets(size))]


class LeaveOneOut(Strategy):
    """Keep the variables hardest to predict from all others. Near twins hide each other."""

    def propose(self, size: int) -> list[Subset]:
        scores = self.judge.score(self.goal.dropped([name]) for name in self.goal.free)
        hardest_first = [name for score in reversed(scores) for name in score.errors]
        return [subset([*self.goal.pinned, *hardest_first][:size])]


class Iterative(Strategy):
    """Each round fixes the free variable whose networks have the largest summed loss."""

    def propose(self, size: int) -> list[Subset]:
        total = len(self.goal.names)
        # The paper never keeps more than half, so it has no need of this cap.
        outputs = {
            fixed: min(fixed + 1, total - size) for fixed in range(len(self.goal.pinned), size)
        }
        require_affordable(sum(math.comb(total - n, k) for n, k in outputs.items()), "iterative")
        fixed = self.goal.pinned
        self.evidence["rounds"] = []
        for count in outputs.values():
            free = self.goal.dropped(fixed)
            scores = self.judge.score(map(self.goal.dropped, combinations(free, count)))
            summed = {name: sum(s.loss for s in scores if name not in s.keep) for name in free}
            hardest = max(free, key=summed.__getitem__)
            fixed = subset([*fixed, hardest])
            losses = [{"drop": list(score.errors), "loss": score.loss} for score in scores]
            self.evidence["rounds"].append({"fixed": hardest, "losses": losses})
        return [fixed]
