"""The default model against its baselines, and against the paper's recipe given the same time.

    python -m benchmarks.transfer_quality [FOLDER...]  # about 10 minutes

Needs FIELDSIFT_DATA. It runs on one thread and counts processor time, which on an idle machine is
the wall time. The paper's recipe gets that time for its steps alone.
"""

import sys
import time
from pathlib import Path

import torch
import xarray as xr
import yaml

from benchmarks.harness import real_data
from fieldsift.archive import open_archive
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.transfer.evaluation import standardized_mae
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_and_test, train_network
from fieldsift.transfer.wording import describe_shares

PAPER = yaml.safe_load((Path(__file__).parents[1] / "conf/paper/parameters.yml").read_text())
# What default selection keeps.
KEPT = {
    "era5-peru-monthly": ("tp", "u10"),
    "cmip6-global-10deg": ("pr", "rlut", "rsut"),
    "gcm-t31": ("clt", "pr", "uas"),
}
VARIABLES = {"gcm-t31": "tas clt uas vas pr rsdt"}  # The paper's six.
_TIMED_STEPS = 4


def paper_options(steps: int, tuned: bool, validations: int) -> TrainingOptions:
    published = PAPER["training"]
    changes = {"epochs": None, "steps": steps, "tuned": tuned, "validations": validations}
    network = published["network"] | {"pad_each_layer": not tuned}
    return TrainingOptions(
        **published | {"recipe": published["recipe"] | changes, "network": network}
    )


def paper_in(
    seconds: float, task: Task, keep: tuple[str, ...], tuned: bool
) -> tuple[int, xr.DataArray]:
    """The steps that the published recipe takes in this time, and its test MAE."""
    marks = []
    for steps in (1, 1, 1 + _TIMED_STEPS):  # The first warms up; the second measures the overhead.
        train_network(task, (keep, paper_options(steps, tuned, validations=1)))
        marks.append(time.process_time())
    step = ((marks[2] - marks[1]) - (marks[1] - marks[0])) / _TIMED_STEPS
    steps = round(seconds / step)
    _, evaluation = train_and_test(task, (keep, paper_options(steps, tuned, validations=5)))
    return steps, evaluation["mae"].sel(estimator="model")


def compare(folder: str) -> None:
    archive = open_archive(real_data(folder), variables=VARIABLES.get(folder))
    task = Task.of(archive, RunOptions(device="cpu"))
    started = time.process_time()
    model, evaluation = train_and_test(task, (KEPT[folder], TrainingOptions()))
    seconds = time.process_time() - started
    means, table = standardized_mae(evaluation), evaluation["mae"].to_pandas()
    print(f"\n{folder}, keeping {' '.join(model.keep)}: {seconds:.0f} s", flush=True)
    for label, tuned in {"paper": False, "paper, tuned": True}.items():
        steps, table[label] = paper_in(seconds, task, model.keep, tuned)
        means[label] = (table[label] / evaluation["deviation"]).mean()
        print(f"{label}: {steps} steps; ours is {1 - means['model'] / means[label]:.0%} lower")
    table.loc["mean / deviation"] = means
    table["units"] = {name: model.variables[name].units for name in model.drop}
    table["mix"] = {name: describe_shares(shares) for name, shares in model.shares.items()}
    print(table.to_string(float_format="{:.4g}".format, na_rep=""))
    print(f"climatology pilots: {model.record['climatology_pilots']}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for each in sys.argv[1:] or KEPT:
        compare(each)
