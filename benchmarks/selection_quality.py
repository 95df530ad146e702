"""How good default selection's pick is, judged by exhaustive search with two seeds.

    python -m benchmarks.selection_quality            # picks against the kept tables, 3 minutes
    python -m benchmarks.selection_quality --retrain  # the tables too: 332 networks

Needs FIELDSIFT_DATA.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import real_data
from fieldsift.archive import open_archive
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.selection.choose import choose
from fieldsift.selection.judge import Judge
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.workbench import Workbench

TABLES = Path(__file__).parent / "tables"
JUDGING_SEEDS = (101, 102)


@dataclass(frozen=True)
class Case:
    folder: str
    keep: int
    total: int
    variables: tuple[str, ...] | None = None

    @property
    def name(self) -> str:
        return f"{self.folder}-{self.keep}-of-{self.total}"

    def bench(self, run: RunOptions, source: object = None, **options: object) -> Workbench:
        archive = open_archive(source or real_data(self.folder), variables=self.variables)
        return Workbench.of(Task.of(archive, run), SelectionOptions(keep=self.keep, **options))

    def table(self) -> pd.Series:
        """Each subset's loss, as the mean of the two seeds, best first."""
        table = pd.read_csv(TABLES / f"{self.name}.csv", index_col="keep")
        return table.mean(axis="columns").sort_values()


CASES = (
    Case("cmip6-global-10deg", 3, 6),
    Case("gcm-t31", 3, 6, ("tas", "clt", "uas", "vas", "pr", "rsdt")),
    Case("gcm-t31", 4, 9),
)


def exhaustive_losses(bench: Workbench) -> pd.DataFrame:
    """A row for each subset, and a column for each seed."""
    columns = {}
    with TemporaryDirectory() as scratch:
        for seed in JUDGING_SEEDS:
            subsets = bench.goal.subsets(bench.goal.sizes[0])
            scores = Judge(bench, Path(scratch), seed).score(subsets)
            columns[f"seed {seed}"] = {" ".join(score.keep): score.loss for score in scores}
    return pd.DataFrame(columns)


def retrain(case: Case) -> None:
    losses = exhaustive_losses(case.bench(RunOptions(effort="quick")))
    losses.round(5).to_csv(TABLES / f"{case.name}.csv", index_label="keep")


def compare(case: Case, seed: int) -> str:
    truth = case.table()
    with TemporaryDirectory() as scratch:
        answer = choose(Judge(case.bench(RunOptions(effort="quick", seed=seed)), Path(scratch)))
    losses = pd.Series({" ".join(entry["keep"]): entry["loss"] for entry in answer["subsets"]})
    pick = losses.index[0]
    return (
        f"| {case.name} | {seed} | {pick} | {truth.index.get_loc(pick) + 1} of {len(truth)} "
        f"| {truth[pick] / truth.iloc[0] - 1:.1%} | {losses.corr(truth, method='spearman'):.2f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--retrain", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1])
    arguments = parser.parse_args()
    print("| case | seed | pick | its true rank | above the best | rank correlation |")
    print("|---|--:|---|--:|--:|--:|")
    for each in CASES:
        if arguments.retrain:
            retrain(each)
        for search_seed in arguments.seeds:
            print(compare(each, search_seed), flush=True)
