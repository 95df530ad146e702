"""The experiments on subset ranking of Farokhmanesh et al. (2023), section 5, as plain data."""

import random
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import rankdata, spearmanr

from fieldsift.fitting.task import Task
from fieldsift.selection.goal import Subset, subset
from fieldsift.selection.judge import Judge
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.strategies import Iterative
from fieldsift.selection.workbench import Workbench

_ENSEMBLES = 2000


def workbench(task: Task, options: SelectionOptions) -> Workbench:
    """Selection's networks and recipe, without the user's goal: the studies compare all subsets."""
    unconstrained = options.model_copy(update={"keep": None, "tolerance": None, "pin": ()})
    return Workbench.of(task, unconstrained)


def rank_stability(bench: Workbench, seeds: int, scratch: Path) -> dict[str, Any]:
    """Fig. 5: each variable is predicted from all others, once per seed."""
    names = bench.goal.names
    losses = []
    for seed in range(bench.run.seed, bench.run.seed + seeds):
        judge = Judge(bench, scratch, seed)
        subsets = [bench.goal.dropped([name]) for name in names]
        judge.score(subsets)
        losses.append([judge.scores[keep].loss for keep in subsets])
    agreement = [spearmanr(*pair).statistic for pair in combinations(losses, 2)]
    return {
        "names": names,
        "steps": bench.recipe.steps,
        "losses": losses,
        "rank_shares": rank_shares(np.array(losses)).tolist(),
        "rank_correlation": float(np.mean(agreement)),
    }


def rank_shares(losses: np.ndarray) -> np.ndarray:
    """From (seeds, variables), how often each variable takes each rank, lowest loss first.

    As in the paper, every ensemble draws one of the seeds for each variable.
    """
    seeds, variables = losses.shape
    drawn = np.random.default_rng(0).integers(seeds, size=(_ENSEMBLES, variables))
    ranks = rankdata(np.take_along_axis(losses, drawn, axis=0), method="ordinal", axis=1) - 1
    return (ranks[..., None] == np.arange(variables)).mean(axis=0)


def early_ranking(bench: Workbench, size: int, most: int, scratch: Path) -> dict[str, Any]:
    """The iterative search's rounds and pick, and the loss of every subset, best first."""
    judge = Judge(bench, scratch)
    search = Iterative(judge)
    [pick] = search.propose(size)
    scores = judge.score(_some_subsets(bench, pick, most))
    return {
        "steps": bench.recipe.steps,
        "rounds": search.evidence["rounds"],
        "pick": pick,
        "possible": bench.goal.count(size),
        "subsets": [{"keep": score.keep, "loss": score.loss} for score in scores],
    }


def converged_ranking(
    bench: Workbench, early: dict[str, Any], convergence: int, scratch: Path
) -> dict[str, Any]:
    """Fig. 6: the subsets of `early`, in its order, trained `convergence` times as long."""
    steps = convergence * bench.recipe.steps
    recipe = bench.recipe.model_copy(update={"steps": steps})
    judge = Judge(
        replace(bench, options=bench.options.model_copy(update={"recipe": recipe})), scratch
    )
    subsets = [subset(entry["keep"]) for entry in early["subsets"]]
    judge.score(subsets)
    losses = [judge.scores[keep].loss for keep in subsets]
    early_losses = [entry["loss"] for entry in early["subsets"]]
    return {
        "steps": steps,
        "losses": losses,
        "rank_correlation": float(spearmanr(early_losses, losses).statistic),
        "pick_excess": judge.scores[subset(early["pick"])].loss / min(losses) - 1,
    }


def _some_subsets(bench: Workbench, pick: Subset, most: int) -> list[Subset]:
    """All subsets of the pick's size or, if they are too many, the pick and a random draw."""
    draw, drawn = random.Random(bench.run.seed), {pick}
    while len(drawn) < min(most, bench.goal.count(len(pick))):
        drawn.add(subset(draw.sample(bench.goal.names, len(pick))))
    return sorted(drawn)
