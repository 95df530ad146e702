import numpy as np
import pytest
import torch
import xarray as xr

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.checkpoint import Checkpoint

STATISTICS = xr.Dataset(
    {"mean": (("name", "x"), [[1.0, np.nan], [3.0, 4.0]], {"units": "K"}), "count": 7},
    coords={"name": ["t", "u"]},
    attrs={"coverage": np.float32(0.5)},
)
MODEL = Checkpoint("transfer", {"keep": ["t"]}, {"w": torch.arange(50.0)}, {"s": STATISTICS})


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "model.pt")
    return tmp_path / "model.pt"


def test_everything_comes_back(path):
    loaded = Checkpoint.of(path, "transfer")
    assert loaded.description == {"keep": ["t"]}
    assert torch.equal(loaded.weights["w"], torch.arange(50.0))
    xr.testing.assert_identical(loaded.datasets["s"], STATISTICS)


def test_one_changed_weight_is_noticed(path):
    data = path.read_bytes()
    path.write_bytes(data.replace(np.float32(49).tobytes(), np.float32(48).tobytes()))
    with pytest.raises(FieldsiftError, match="damaged"):
        Checkpoint.load(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:900]),
        lambda path: path.write_text("hello"),
        lambda path: torch.save({"weight": torch.ones(2)}, path),
        lambda path: torch.save(torch.nn.Linear(1, 1), path),
    ],
)
def test_damaged_and_foreign_files_are_refused(path, spoil):
    spoil(path)
    with pytest.raises(FieldsiftError, match="not a fieldsift checkpoint"):
        Checkpoint.load(path)


def test_other_refusals_name_their_cause(path):
    with pytest.raises(FieldsiftError, match="needs kind 'upscaler'"):
        Checkpoint.of(path, "upscaler")
    with pytest.raises(FieldsiftError, match="no checkpoint at"):
        Checkpoint.load(path.with_name("absent.pt"))
    torch.save(torch.load(path) | {"version": 99}, path)
    with pytest.raises(FieldsiftError, match="format version 99"):
        Checkpoint.load(path)
