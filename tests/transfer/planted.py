"""An archive with known dependencies, and a small model trained on it once."""

from functools import cache

import numpy as np

from fieldsift.archive import open_archive
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_and_test
from tests.builders import build_dataset

KEEP = ("a", "b")
LAND = np.zeros((12, 16), bool)
LAND[2:4, 3:6] = True
RUN = RunOptions(device="cpu")


def planted_dataset(**changes):
    """`sst` is linear in the kept variables, `tp` is not, and `noise` is unrelated to them."""
    settings = {
        "names": ("a", "b", "noise"),
        "steps": 80,
        "shape": LAND.shape,
        "static": ("orog",),
        "derived": {
            "sst": lambda f: 280 + 2 * f["a"].roll(lon=1) - f["b"],
            "tp": lambda f: (abs(f["a"]) - 0.3).clip(min=0),
        },
        "gaps": {"sst": LAND},
        "units": {"a": "Pa", "sst": "K", "tp": "m"},
    }
    return build_dataset(**settings | changes)


def task_for(dataset, scratch=None, read=None):
    return Task.of(open_archive(dataset, read), RUN).resumable(scratch)


def quick(steps=4, network=None, recipe=None, **options):
    return TrainingOptions(
        network={"width": 8, "blocks": 1} | (network or {}),
        recipe={"steps": steps, "validations": 2, "tuned": False} | (recipe or {}),
        **{"climatology": True} | options,
    )


@cache
def trained():
    """The task, the model and its evaluation."""
    task = task_for(planted_dataset())
    options = quick(150, network={"width": 16}, recipe={"learning_rate": 2e-2}, climatology=False)
    return task, *train_and_test(task, (KEEP, options))
