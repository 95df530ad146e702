"""Small trained models, each made once."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import xarray as xr

from fieldsift.archive import (
    Archive,
    Split,
    SplitOptions,
    compute_statistics,
    open_archive,
    split_samples,
)
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.transfer.mixing import ESTIMATORS
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_transfer
from tests.builders import build_dataset

NETWORKS = {
    "resnet": {"width": 6, "blocks": 2},
    "paper resnet": {"width": 6, "blocks": 2, "batch_norm": True, "pad_each_layer": True},
    "unet": {"architecture": "unet", "width": 4, "blocks": 2, "batch_norm": True, "dropout": 0.1},
}
# Odd sizes, which no stride divides. The narrow circle is shorter than any network's view.
GRIDS = {
    "global": {"shape": (27, 54)},
    "narrow": {"shape": (6, 10)},
    "regional": {"shape": (29, 51), "region": (-14, 14, 155, 205)},
}
TIME = "2001-01-09T06:00"
NORTH, EAST = 1, 3


@dataclass(frozen=True)
class Trained:
    dataset: xr.Dataset
    archive: Archive
    split: Split
    model: TransferModel


def train(dataset, keep, network="resnet", steps=4, **options):
    archive = open_archive(dataset)
    split = split_samples(archive, SplitOptions())
    recipe = {"steps": steps, "validations": 1, "batch_size": 4, "tuned": False}
    options = {"climatology": True, "fallback": False} | options
    options = TrainingOptions(network=NETWORKS[network], recipe=recipe, **options)
    statistics = compute_statistics(archive, split)
    model = train_transfer(
        Task(archive, split, statistics, RunOptions(device="cpu")), keep, options
    )
    return Trained(dataset, archive, split, model)


@cache
def barely_trained(network, grid):
    """Conservation holds for any weights. `c` and `d` are rebuilt from `a`, `b` and `orog`."""
    derived = {"c": lambda f: 280 + 3 * f["a"] - f["b"], "d": lambda f: f["a"] * f["b"]}
    dataset = build_dataset(
        names=("a", "b"), derived=derived, static=("orog",), units={"c": "K"}, **GRIDS[grid]
    )
    scaling = "per-cell" if grid == "regional" else "global"
    return train(dataset, ("a", "b"), network, scaling=scaling, climatology=network == "resnet")


@cache
def shifted():
    """`moved` is the white noise `a` from NORTH rows up and EAST columns along. `b` is a decoy."""
    dataset = build_dataset(names=("a", "b"), static=(), steps=60, shape=(12, 24)).sortby("lat")
    random = np.random.default_rng(0)
    for name in "ab":
        dataset[name] = dataset[name].copy(data=random.normal(size=dataset[name].shape))
    dataset["moved"] = dataset["a"].roll(lat=-NORTH, lon=-EAST)
    return train(dataset, ("a", "b"), steps=400, climatology=False, free_context=False)


@cache
def awkward():
    """Rain that is often zero, a direction, and a sea temperature with land and a passing gap."""
    dataset = build_dataset(names=("a", "b"), static=(), shape=(12, 16), region=(0, 11, 10, 25))
    a, b = ((dataset[name] - dataset[name].mean()) / dataset[name].std() for name in "ab")
    dataset["tp"] = (1e-7 * (a - 0.5).clip(0)).assign_attrs(
        units="m", standard_name="lwe_thickness_of_precipitation_amount"
    )
    dataset["wdir"] = (np.degrees(np.arctan2(a, b)) % 360).assign_attrs(
        units="degrees", standard_name="wind_from_direction"
    )
    passing = (dataset.time == np.datetime64(TIME)) & (dataset.lat == 5)
    dataset["sst"] = (290 + a + b).where((dataset.lon < 22) & ~passing).assign_attrs(units="K")
    return train(dataset, ("a", "b"), steps=30)


def mixed(trained, **shares):
    """The same model, with these shares of the estimators for every variable but a direction."""
    model, shares = trained.model, dict.fromkeys(ESTIMATORS, 0.0) | shares
    plain = {name: shares for name in model.drop if not model.variables[name].is_angle}
    return replace(trained, model=replace(model, shares={**model.shares, **plain}))


def total(maps):
    return sum(float(field.sum()) for field in maps.data_vars.values())
