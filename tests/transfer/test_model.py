from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.checkpoint import Checkpoint
from fieldsift.fitting.engine import CPU
from fieldsift.fitting.rebuilder import build_network
from fieldsift.fitting.recipe import Design
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.transfer.apply import reconstruct
from fieldsift.transfer.model import TransferModel
from tests.transfer.planted import KEEP, planted_dataset, trained


def test_a_saved_model_gives_the_same_estimates(tmp_path):
    task, model, _ = trained()
    model.to_checkpoint().save(tmp_path / "model.pt")
    loaded = TransferModel.load(tmp_path / "model.pt")
    np.testing.assert_array_equal(
        *(m.rebuild(task.archive, task.split.test) for m in (model, loaded))
    )
    assert loaded.record["test"] == model.record["test"]


def test_a_checkpoint_of_version_1_still_gives_its_test_error():
    model = TransferModel.load(Path(__file__).with_name("transfer-v1.pt"))
    test = planted_dataset().isel(time=slice(-12, None))
    errors = abs(reconstruct(model, test[list(KEEP)], "cpu") - test)
    maes = errors.weighted(np.cos(np.radians(test["lat"]))).mean()
    for name, scores in model.record["test"].items():
        assert maes[name].values == pytest.approx(scores["mae"], rel=1e-2)


def test_a_model_of_another_kind_is_refused(tmp_path):
    other = Checkpoint("upscaler", {}, {})
    other.save(tmp_path / "upscaler.pt")
    for model in (other, tmp_path / "upscaler.pt"):
        with pytest.raises(FieldsiftError, match="kind 'upscaler'"):
            TransferModel.load(model)


def test_input_channels_are_named():
    task, model, _ = trained()
    indices = np.arange(2)
    inputs = model.inputs(task.archive.read(indices, KEEP), task.archive.samples, indices)
    assert model.input_names == ("a", "b", "orog", *[None] * (inputs.shape[1] - 3))
    np.testing.assert_allclose(inputs[:, 1], planted_dataset()["b"][:2], atol=0.1)


def test_tiles_leave_no_seams():
    task, model, _ = trained()
    indices = task.split.test[:2]
    arguments = (task.archive.read(indices, KEEP), task.archive.samples, indices)
    whole, tiled = (model.estimate(*arguments, by="network", tile=tile) for tile in (64, 5))
    np.testing.assert_allclose(tiled, whole, atol=1e-4)


def test_limits_are_the_quantitys_and_not_those_seen_in_training():
    task, model, _ = trained()
    indices = task.split.test
    kept = 10 * task.archive.read(indices, KEEP)
    unlimited = replace(model, variables={**model.variables, "tp": model.variables["noise"]})
    rain, raw = (
        each.estimate(kept, task.archive.samples, indices, by="regression")[:, -1]
        for each in (model, unlimited)
    )
    assert raw.min() < 0
    np.testing.assert_array_equal(rain, raw.clip(min=0))
    sst = model.estimate(kept, task.archive.samples, indices)[:, 1]
    assert np.nanmax(sst) > model.encoding.statistics.range("sst")[1] + 20


@pytest.mark.parametrize("architecture", ["resnet", "unet"])
@pytest.mark.parametrize("shape", [(89, 81), (352, 250), (721, 1440)])
def test_both_networks_run_on_awkward_grids(architecture, shape):
    period = 1440 if shape[1] == 1440 else None
    network = build_network(Design(architecture=architecture, width=2), 2, 1, period).eval()
    fields = torch.randn(1, 2, *shape, generator=torch.Generator().manual_seed(0))
    tiled, whole = (apply_tiled(network, fields, CPU, tile) for tile in (shape[1] // 2, 2000))
    assert tiled.shape == (1, 1, *shape)
    torch.testing.assert_close(tiled, whole)
