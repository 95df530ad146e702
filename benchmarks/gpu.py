"""Every figure that needs a GPU: training speed, selection, and agreement with the CPU.

    python -m benchmarks.gpu

Default selection, compilation included, is set against the paper's way at 128x256. The
fields are the simulated gcm-t31 set under FIELDSIFT_DATA, interpolated to that grid. The paper's
way trains each network for 2,000 steps of 11 fields; two are timed, and scaled up. The pick is
judged by dedicated networks for every subset, as the mean of two seeds.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from benchmarks import training_speed
from benchmarks.harness import Row, header, line, measure, real_data
from benchmarks.selection import PAPER_NETWORK, PAPER_RECIPE, iterative
from benchmarks.selection_quality import CASES, Case, exhaustive_losses
from fieldsift.archive import open_archive
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.selection.choose import choose
from fieldsift.selection.judge import Judge
from fieldsift.transfer.apply import reconstruct
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_transfer


def on_the_papers_grid(case: Case, samples: int) -> xr.Dataset:
    archive = open_archive(real_data(case.folder), variables=case.variables)
    fields = archive.to_dataset(archive.names).isel(time=slice(samples)).load()
    closed = xr.concat([fields, fields.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")
    latitudes = np.linspace(float(fields.lat.min()), float(fields.lat.max()), 128)
    return closed.interp(lat=latitudes, lon=np.arange(256) * 360 / 256).astype(np.float32)


def compare(case: Case, folder: Path, arguments: argparse.Namespace) -> Iterator[Row]:
    fields, run = on_the_papers_grid(case, arguments.samples), RunOptions(device=arguments.device)
    recipe = PAPER_RECIPE | {"steps": arguments.steps or 2000, "tuned": False, "validations": 1}
    plain = case.bench(run, fields, network=PAPER_NETWORK, recipe=recipe, free_context=False)
    paper = iterative(f"{case.name}: paper's way", plain, case.keep, timed=2)
    bench = case.bench(run, fields, recipe={"steps": arguments.steps} if arguments.steps else {})
    ours = measure(f"{case.name}: default", lambda: choose(Judge(bench, folder)))
    truth = exhaustive_losses(bench).mean(axis="columns")
    excess = truth[" ".join(ours.value["keep"])] / truth.min() - 1
    yield paper
    yield ours.against(paper).noting(f"pick {excess:.1%} above the best")


def agreement(case: Case, arguments: argparse.Namespace) -> Iterator[Row]:
    """The default transfer network, trained on the device and applied on both."""
    fields = on_the_papers_grid(case, arguments.samples)
    task = Task.of(open_archive(fields), RunOptions(device=arguments.device))
    recipe = {"steps": arguments.steps} if arguments.steps else {}
    options = TrainingOptions(recipe=recipe, fallback=False)
    keep = task.archive.names[: case.keep]
    training = measure("default training", lambda: train_transfer(task, keep, options))
    model, last = training.value, fields.isel(time=slice(-32, None))
    here, there = (
        measure(f"reconstruct on {device}", lambda d=device: reconstruct(model, last, d).load())
        for device in ("cpu", arguments.device)
    )
    gaps = abs(there.value - here.value).max()
    largest = max(float(gaps[name]) / task.statistics.deviation(name) for name in model.drop)
    yield training
    yield here
    yield there.against(here).noting(f"differs by at most {largest:.1e} standard deviations")


def everything(arguments: argparse.Namespace) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from training_speed.run(Path(scratch))
        for case in CASES[1:]:
            yield from compare(case, Path(scratch, case.name), arguments)
    yield from agreement(CASES[1], arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, help="for a trial: every network takes this many")
    parser.add_argument("--samples", type=int, default=480)
    chosen = parser.parse_args()
    print(header())
    for row in everything(chosen):
        print(line("gpu", row), flush=True)
