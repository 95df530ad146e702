"""Point explanations against one plain captum call for each, on a generated 128x256 archive."""

import copy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from captum.attr import LRP
from captum.attr._utils.lrp_rules import EpsilonRule
from torch import Tensor, nn

from benchmarks.harness import Row, measure, measure_python
from fieldsift.archive import SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.relevance.api import explain_points
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_transfer
from tests.builders import build_dataset

POINTS, POINTS_TIMED = 256, 16
PAPER = {"width": 64, "batch_norm": True}
KEEP = ("a", "b", "c")


class Pixel(nn.Module):
    """One output cell as a leaf module, times the factor to physical units."""

    def __init__(self, row: int, column: int, gain: float) -> None:
        super().__init__()
        self.row, self.column, self.gain = row, column, gain

    def forward(self, output: Tensor) -> Tensor:
        return self.gain * output[:, :1, self.row, self.column]


def plain_captum(model: TransferModel, inputs: Tensor, cells: np.ndarray) -> list[np.ndarray]:
    """The fewest steps that give a right map with captum: whole grid, in the inputs' precision."""
    network = copy.deepcopy(model.rebuilder.network).to(inputs.dtype).requires_grad_(False)
    spread = model.rebuilder.spread[model.rebuilder.dropped[0]]
    gain = float(spread) * model.encoding.statistics.deviation(model.drop[0])
    maps = []
    for row, column in cells:
        function = nn.Sequential(network, Pixel(row, column, gain))
        for layer in function.modules():
            if not any(layer.children()):
                layer.rule = EpsilonRule(1e-12)
        relevance = LRP(function).attribute(inputs.clone().requires_grad_())
        maps.append(relevance[0, : len(KEEP) + 1].detach().numpy())
    return maps


def trained(shape: tuple[int, int], steps: int, network: dict) -> tuple:
    """A briefly trained model: the time of an explanation does not depend on the weights."""
    derived = {"d": lambda f: f["a"] * f["b"], "e": lambda f: f["a"] - f["c"]}
    dataset = build_dataset(names=KEEP, derived=derived, static=("orog",), steps=steps, shape=shape)
    dataset = dataset.sortby("lat")
    archive = open_archive(dataset)
    split = split_samples(archive, SplitOptions())
    recipe = {"steps": 20, "validations": 1}
    options = TrainingOptions(network=network, recipe=recipe, climatology=False, fallback=False)
    statistics = compute_statistics(archive, split)
    model = train_transfer(
        Task(archive, split, statistics, RunOptions(device="cpu")), KEEP, options
    )
    return dataset, archive, model


def run(folder: Path) -> Iterator[Row]:
    """The paper's ResNet (width 64, with BatchNorm), then the default one on a large grid."""
    dataset, archive, model = trained((128, 256), 12, PAPER)
    grid, sample, time = archive.grid, np.array([11]), dataset.time.values[11]
    cells = np.random.default_rng(0).integers(grid.shape, size=(POINTS, 2))
    cells[:2] = (0, 0), (127, 255)
    points = [(grid.y[row], grid.x[column]) for row, column in cells]
    inputs = model.inputs(archive.read(sample, KEEP), archive.samples, sample)

    def windowed() -> list[np.ndarray]:
        found = explain_points(model, dataset, "d", points, time=time, device="cpu")
        return [each.to_dataarray().values for i, each in enumerate(found) if i < POINTS_TIMED]

    ours = measure("explain_points, 256 points, 128x256", windowed, repeats=2)
    plain_captum(model, inputs, cells[:1])
    plain = measure("plain captum", lambda: plain_captum(model, inputs, cells[:POINTS_TIMED]))
    plain = plain.noting("256 points, 128x256, float32").scaled(POINTS / POINTS_TIMED)
    yield plain
    exact = plain_captum(model, inputs.to(torch.float64), cells[:2])
    single, double = (
        max(abs(a - b).max() / abs(b).max() for a, b in zip(ours.value, maps, strict=False))
        for maps in (plain.value, exact)
    )
    yield ours.against(plain).noting(
        f"maps differ by {single:.0e} of their peak, and by {double:.0e} from float64 captum"
    )
    yield from on_a_large_grid(folder)


def on_a_large_grid(folder: Path) -> Iterator[Row]:
    """Each call in a new process, so that start-up counts and the peak memory is its own."""
    dataset, _, model = trained((721, 1440), 7, {})
    model.to_checkpoint().save(folder / "model.pt")
    dataset.isel(time=[-1]).to_netcdf(folder / "fields.nc")
    calls = {
        "explain, one point": "explain(*sys.argv[1:], 'd', latitude=0, longitude=180)",
        "explain, 40 by 60 degrees": "explain(*sys.argv[1:], 'd', region=(30, 70, -20, 40))",
        "field_to_field, one sample": "field_to_field(*sys.argv[1:])",
    }
    for name, call in calls.items():
        program = f"import sys; from fieldsift.relevance import api; api.{call}"
        files = folder / "model.pt", folder / "fields.nc"
        yield measure_python(f"{name}, 721x1440", "-c", program, *files)
