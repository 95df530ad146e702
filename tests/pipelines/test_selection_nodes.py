import numpy as np
import pytest

import fieldsift
from fieldsift.archive import SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.parameters import RunOptions
from fieldsift.pipelines.selection.nodes import report_selection, search_subsets
from fieldsift.reports.page import Callout, Figure, Table
from fieldsift.selection.options import SelectionOptions
from tests.builders import build_dataset

TINY = {
    "network": {"width": 12, "blocks": 1},
    "recipe": {"steps": 60, "learning_rate": 0.03, "validations": 1},
    "free_context": False,
}
DATASET = build_dataset(
    ("a", "noise"),
    steps=100,
    frequency="1D",
    derived={"twice": lambda f: 1000 + 20 * f["a"]},
    units={"twice": "furlong"},
)


@pytest.fixture(scope="module")
def upstream():
    archive = open_archive(DATASET)
    split = split_samples(archive, SplitOptions())
    return archive, split, compute_statistics(archive, split)


def run(upstream, scratch, **options):
    results = search_subsets(*upstream, SelectionOptions(**TINY, **options), RunOptions(), scratch)
    return *results, report_selection(*results, *upstream, check_quality(summarize(upstream[0])))


def test_the_page_gives_costs_in_physical_units_and_names_what_cannot_be_rebuilt(
    upstream, tmp_path
):
    _, assessment, page = run(upstream, tmp_path, pin="a")
    assert page.summary == "Keep a; rebuild noise and twice from what is kept."
    costs = next(block for block in page.blocks if isinstance(block, Table))
    name, units, mae, _, _, climatology_mae, skill = costs.rows[1]
    assert (name, units) == ("twice", "furlong")
    split, twice = upstream[1], DATASET["twice"]
    errors = abs(twice[split.test] - twice[split.train].mean("time"))
    expected = errors.weighted(np.cos(np.radians(DATASET["lat"]))).mean()
    assert climatology_mae == pytest.approx(float(expected), rel=1e-3)
    assert skill == pytest.approx(1 - mae / climatology_mae)
    assert skill > 0.8
    np.testing.assert_array_equal(assessment["truth"].sel(variable="twice"), twice[-1])
    warnings = [block.text for block in page.blocks if isinstance(block, Callout)]
    assert any(text.startswith("For noise, the network is no better") for text in warnings)
    assert sum(isinstance(block, Figure) for block in page.blocks) == 2


def test_the_page_says_when_nothing_can_go(upstream, tmp_path):
    selection, _, page = run(upstream, tmp_path, tolerance={"noise": 0.1})
    assert selection["drop"] == []
    assert page.summary.startswith("Keep everything (a, noise and twice)")


def test_the_python_function_takes_a_dataset():
    plain = {"read": {"stride": 1}, "split": {"test_fraction": 0.2}}
    assert "noise" in fieldsift.select(DATASET, keep=2, confirm=1, **plain, **TINY)["keep"]
    with pytest.raises(fieldsift.FieldsiftError, match="Save the dataset"):
        fieldsift.run("selection", input=DATASET)
