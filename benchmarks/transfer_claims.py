"""The claims of Farokhmanesh et al. (2023), measured with short trainings.

    python -m benchmarks.transfer_claims            # all, about 12 minutes on one core
    python -m benchmarks.transfer_claims stability  # one of them

Needs FIELDSIFT_DATA.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.selection_quality import CASES, Case
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.selection.judge import Judge
from fieldsift.selection.strategies import Iterative
from fieldsift.selection.studies import early_ranking, rank_stability
from fieldsift.selection.v2v import V2V
from fieldsift.selection.workbench import Workbench
from fieldsift.transfer.evaluation import standardized_mae
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_and_test

RUN = RunOptions(effort="quick")
EARLY_STEPS, VARIANT_STEPS = 150, 300
SMALL_CASES = [case for case in CASES if case.total == 6]


def early_bench(case: Case) -> Workbench:
    return case.bench(RUN, recipe={"steps": EARLY_STEPS, "validations": 1})


def standing(case: Case, keep: tuple[str, ...]) -> str:
    """Where a pick lies in the kept table of the exhaustive search."""
    truth, pick = case.table(), " ".join(keep)
    place, excess = truth.index.get_loc(pick) + 1, truth[pick] / truth.iloc[0] - 1
    return f"keeps {pick}: rank {place} of {len(truth)}, {excess:.1%} above the best"


def stability(case: Case, scratch: Path) -> Iterator[str]:
    study = rank_stability(early_bench(case), 5, scratch)
    usual = np.max(study["rank_shares"], axis=1)
    yield (
        f"rank correlation between seeds {study['rank_correlation']:.2f}; a variable takes its "
        f"usual rank in {usual.mean():.0%} of ensembles, the least stable in {usual.min():.0%}"
    )


def ranking(case: Case, scratch: Path) -> Iterator[str]:
    """The late losses are those of the kept table."""
    subsets = early_ranking(early_bench(case), case.keep, 20, scratch / "early")["subsets"]
    early = pd.Series({" ".join(entry["keep"]): entry["loss"] for entry in subsets})
    yield (
        f"rank correlation of early and late {early.corr(case.table(), method='spearman'):.2f}; "
        f"the early best {standing(case, subsets[0]['keep'])}"
    )


def iterative(case: Case, scratch: Path) -> Iterator[str]:
    [pick] = Iterative(Judge(early_bench(case), scratch / "early")).propose(case.keep)
    yield standing(case, pick)


def variants(case: Case, scratch: Path) -> Iterator[str]:
    """In the paper's plain form: a climatology would do much of what per-cell scaling does."""
    bench, keep = early_bench(case), case.table().index[0].split()
    plain = {
        "free_context": False,
        "climatology": False,
        "recipe": {"steps": VARIANT_STEPS, "validations": 3},
    }
    changes = {
        "ResNet, global": {},
        "ResNet, per-cell": {"scaling": "per-cell"},
        "UNet, global": {"network": {"architecture": "unet"}},
    }
    for label, change in changes.items():
        errors = []
        for seed in (0, 1):
            run = RUN.model_copy(update={"seed": seed})
            task = Task(bench.archive, bench.split, bench.encoding.statistics, run)
            _, evaluation = train_and_test(task, (keep, TrainingOptions(**plain, **change)))
            errors.append(f"{standardized_mae(evaluation)['network']:.4f}")
        yield f"{label}, keeping {' '.join(keep)}: test MAE {' and '.join(errors)}"


def v2v(case: Case, scratch: Path) -> Iterator[str]:
    strategy = V2V(Judge(early_bench(case), scratch))
    [pick], found = strategy.propose(case.keep), strategy.evidence
    closest = np.array(found["distances"])[np.triu_indices(case.total, 1)].min()
    yield f"groups {found['groups']}, closest pair {closest:.2f}; forced, {standing(case, pick)}"


CLAIMS = {claim.__name__: claim for claim in (stability, ranking, iterative, variants, v2v)}

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for name in sys.argv[1:] or CLAIMS:
            for each in CASES if name == "iterative" else SMALL_CASES:
                for finding in CLAIMS[name](each, Path(folder, each.name)):
                    print(f"| {name} | {each.name} | {finding} |", flush=True)
