"""How far the relevance maps can be trusted: `python -m benchmarks.relevance_quality`."""

from pathlib import Path

import numpy as np

from benchmarks.harness import real_data
from fieldsift.archive import SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.relevance.averaging import agreement, average
from fieldsift.relevance.deletion import ORDERS, deletion_curve
from fieldsift.relevance.explanation import explain_cases
from fieldsift.relevance.options import Question
from fieldsift.relevance.picking import pick
from fieldsift.relevance.subject import Subject
from fieldsift.running.bundled import SAMPLE
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_transfer

STEPS, POINTS = 1000, 64
COLUMNS = (
    "variable",
    "network's share",
    "most positive",
    "largest",
    "nearest",
    "foretold",
    "LRP and IG",
    "two samples",
    "two means",
    "total's error",
    "estimate's error",
)


def report(title: str, source: Path, keep: tuple[str, ...]) -> None:
    """One row for each rebuilt variable, from the test split."""
    archive = open_archive(source)
    split = split_samples(archive, SplitOptions())
    options, statistics = (
        TrainingOptions(recipe={"steps": STEPS}),
        compute_statistics(archive, split),
    )
    model = train_transfer(
        Task(archive, split, statistics, RunOptions(device="cpu")), keep, options
    )
    print(f"\n{title}, from {', '.join(keep)}; {len(split.test)} test samples\n")
    print(_line(COLUMNS), _line(["---", *["--:"] * (len(COLUMNS) - 1)]), sep="\n")
    for name in model.drop:
        subject, times = Subject(model, name), archive.spread(split.test, 8)
        deletion = deletion_curve(subject, archive, times, POINTS, seed=0)
        if deletion is None:
            print(_line([name, "climatology alone", *[""] * (len(COLUMNS) - 2)]))
            continue
        typical = pick(subject, archive, split.test, Question())[-1]
        index, place = np.array([typical.index]), typical.place
        (scene,) = subject.scenes(archive, index, with_truth=False)
        (lrp,), (integrated,) = (
            explain_cases(subject, [(scene, place)], method)
            for method in ("lrp", "integrated-gradients")
        )
        mean = average(subject, archive, split.test, place, Question())
        estimate = float(subject.estimate(archive, index)[0][place.centre])
        cells = [
            name,
            f"{subject.shares['network']:.0%}",
            *(f"{deletion.advantage(order):.1f}x" for order in ORDERS[:-1]),
            f"{deletion.foresight:.2f}",
            f"{agreement(lrp.maps, integrated.maps):.2f}",
            f"{mean.single_agreement:.2f}",
            f"{mean.mean_agreement:.2f}",
            f"{abs(lrp.residual) / abs(lrp.maps).sum():.0e}",
            f"{abs(lrp.explained - estimate) / statistics.deviation(name):.0e}",
        ]
        print(_line(cells), flush=True)


def _line(cells: list[str] | tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    report("The simulated sample", SAMPLE, ("clt", "ps", "rlut", "uas"))
    if peru := real_data("era5-peru-monthly"):
        report("ERA5 monthly means over Peru", peru, ("u10", "v10"))
