import pytest
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner

from fieldsift.archive import SplitOptions, open_archive
from fieldsift.parameters import RunOptions
from fieldsift.pipelines.standardization.pipeline import create_pipeline
from fieldsift.reports.page import Callout, Table
from tests.builders import build_dataset


def test_statistics_come_from_the_training_split_alone():
    fields = build_dataset(["a"], steps=20)
    training = fields["a"].values[:14].copy()
    fields["a"][14:] += 1000
    inputs = {
        "archive": open_archive(fields),
        "quality": {},
        "params:split": SplitOptions(),
        "params:effort": "thorough",
        "params:seed": 7,
        "params:device": "cpu",
    }
    catalog = DataCatalog({k: MemoryDataset(v, copy_mode="assign") for k, v in inputs.items()})
    results = SequentialRunner().run(create_pipeline(), catalog)

    assert results["run_options"].load() == RunOptions(effort="thorough", seed=7, device="cpu")
    blocks = results["standardization_page"].load().blocks
    parts, scales = (block for block in blocks if isinstance(block, Table))
    assert [row[:2] for row in parts.rows] == [["train", 14], ["validation", 3], ["test", 3]]
    expected = [training.mean(), training.std(), training.min(), training.max()]
    assert scales.rows[0][2:] == pytest.approx(expected, abs=1e-5)
    assert Callout("The test split has only 3 time steps: too few to trust.", "warning") in blocks
