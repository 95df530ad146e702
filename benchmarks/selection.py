"""Default selection against the paper's way, with the gain split into search and engine.

The paper's way is `iterative` on the plain fp32 ResNet of width 64, each network seeing as many
cells as one of our dedicated ones. Two of its networks are timed, and scaled up.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Row, measure, real_data
from benchmarks.selection_quality import CASES, Case
from fieldsift.fitting.loop import Learner
from fieldsift.parameters import RunOptions
from fieldsift.selection.choose import choose
from fieldsift.selection.judge import Job, Judge, train_dedicated
from fieldsift.selection.workbench import Workbench

PAPER_NETWORK = {"width": 64, "batch_norm": True, "pad_each_layer": True}
PAPER_RECIPE = {"batch_size": 11, "crop": None, "optimizer": "adamw", "learning_rate": 1e-4}


def paper_bench(case: Case, ours: Workbench) -> Workbench:
    cells = ours.recipe.steps * ours.recipe.batch_size
    cells *= math.prod(min(side, ours.recipe.crop or side) for side in ours.archive.grid.shape)
    steps = round(cells / (11 * math.prod(ours.archive.grid.shape)))
    recipe = PAPER_RECIPE | {"steps": steps, "tuned": False, "validations": 1}
    return case.bench(ours.run, network=PAPER_NETWORK, recipe=recipe, free_context=False)


def train_dedicated_briefly(bench: Workbench, job: Job) -> None:
    network = bench.rebuilder(job.keep, bench.goal.dropped(job.keep), job.seed)
    bench.train(Learner(network, network.loss), bench.recipe.model_copy(update={"steps": 1}), 0)
    bench.screener.score(network, job.keep)


def iterative(name: str, bench: Workbench, keep: int, timed: int) -> Row:
    """Networks of all rounds cost the same but for a few channels of the first and last layers."""
    total = len(bench.goal.names)
    networks = sum(math.comb(total - fixed, fixed + 1) for fixed in range(keep))
    jobs = [Job(bench.goal.names[: total - 1 - index], 0) for index in range(timed)]
    # One step first: reading the data is paid once, so it must not be scaled up.
    train_dedicated_briefly(bench, jobs[0])
    row = measure(name, lambda: [train_dedicated(bench, job) for job in jobs])
    return row.noting(f"{networks} networks").scaled(networks / timed)


def run(folder: Path) -> Iterator[Row]:
    for case in CASES:
        if real_data(case.folder) is None:
            continue
        bench = case.bench(RunOptions())
        paper = iterative(f"{case.name}: paper's way", paper_bench(case, bench), case.keep, 2)
        engine = iterative(f"{case.name}: iterative, our engine", replace(bench), case.keep, 2)
        scratch = folder / case.name
        ours = measure(f"{case.name}: default", lambda b=bench, s=scratch: choose(Judge(b, s)))
        truth = case.table()
        excess = truth[" ".join(ours.value["keep"])] / truth.iloc[0] - 1
        yield paper
        yield engine.against(paper)
        yield ours.against(paper).noting(
            f"the search alone gives {engine.seconds / ours.seconds:.1f}x; "
            f"pick {excess:.1%} above the best"
        )
