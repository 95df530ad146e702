import json
from pathlib import Path

import pytest
import yaml

from fieldsift.errors import FieldsiftError
from fieldsift.pipeline_registry import register_pipelines
from fieldsift.pipelines.training import nodes, studies
from fieldsift.reports.page import Callout, Figure, Heading, Table
from fieldsift.running.configuration import parameter_model
from fieldsift.selection.options import SelectionOptions
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.options import StudyOptions
from tests.builders import build_dataset
from tests.transfer.planted import quick, task_for, trained

SELECTION = SelectionOptions(
    network={"width": 8, "blocks": 1},
    recipe={"steps": 30, "validations": 1, "tuned": False},
    free_context=False,
)


def as_saved(result):
    return json.loads(json.dumps(result))


@pytest.fixture(scope="module")
def task():
    """`a` and `twin` give each other, and nothing gives `lone`."""
    return task_for(build_dataset(("a", "lone"), derived={"twin": lambda f: 2 * f["a"]}))


@pytest.fixture(scope="module")
def given(task, tmp_path_factory):
    """The first arguments of every node that trains."""
    gathered = nodes.gather_task(task.archive, task.split, task.statistics, task.run)
    return lambda: (gathered, tmp_path_factory.mktemp("scratch"))


@pytest.fixture(scope="module")
def results(given):
    """Every node's result, in the order that the page takes them."""
    model = nodes.train_model(*given(), ["a", "lone"], quick(30))
    early = as_saved(studies.rank_early(*given(), SELECTION, ["a", "lone"], 20))
    rival, architectures = studies.study_architecture(*given(), *model, quick(30))
    return {
        "model": model,
        "rival": rival,
        "stability": as_saved(studies.study_stability(*given(), SELECTION, 2)),
        "early": early,
        "converged": as_saved(studies.rank_converged(*given(), SELECTION, early, 2)),
        "extremes": studies.study_extremes(*given(), early, quick(30)),
        "architectures": as_saved(architectures),
        "scalings": as_saved(studies.study_scaling(*given(), *model, quick(30))),
    }


def test_the_subset_is_the_users_or_else_selections():
    assert nodes.choose_subset(None, ("b", "a")) == ["b", "a"]
    assert nodes.choose_subset({"keep": ["c"], "drop": ["a"]}, None) == ["c"]
    with pytest.raises(FieldsiftError, match="nothing to rebuild"):
        nodes.choose_subset({"keep": ["a", "c"], "drop": []}, None)


def test_the_checkpoint_carries_the_evaluations_error(results):
    checkpoint, evaluation = results["model"]
    error = TransferModel.load(checkpoint).record["test"]["twin"]["mae"]
    assert error == evaluation["mae"].loc["twin", "model"] < 0.05


def test_the_unpredictable_variable_ranks_last_with_every_seed(results):
    study = results["stability"]
    assert study["rank_shares"][study["names"].index("lone")] == [0, 0, 1]
    assert study["losses"][0] != study["losses"][1]


def test_the_worst_subset_is_the_worst_early_and_late(results):
    early, late = results["early"], results["converged"]
    assert early["rounds"][0]["fixed"] == "lone"
    assert early["subsets"][-1]["keep"] == ["a", "twin"]
    assert late["steps"] == 60
    assert late["losses"][-1] == max(late["losses"])
    assert late["losses"][0] < early["subsets"][0]["loss"]


def test_the_best_subset_rebuilds_better_than_the_worst(results):
    best, worst = (results["extremes"].isel(field=i) for i in range(2))
    assert worst["name"] == "lone"
    assert best["psnr"] > worst["psnr"] + 3


def test_variants_differ_in_one_choice(results):
    model, rival = map(TransferModel.load, (results["model"][0], results["rival"]))
    assert rival.design == model.design.model_copy(update={"architecture": "unet"})
    assert results["architectures"]["UNet"]["parameters"] == rival.parameter_count
    scalings = results["scalings"]
    assert scalings["global"] == results["architectures"]["ResNet"]
    assert scalings["per-cell"]["mae"] != scalings["global"]["mae"]


def test_the_page_has_a_section_with_a_figure_for_each_study(task, results):
    _, _, *each = results.values()
    asked = StudyOptions(
        stability=True, ranking=True, extremes=True, architecture=True, scaling=True
    )
    page = nodes.report_training(task.archive, task.split, *results["model"], "data", asked, *each)
    assert [block.text for block in page.blocks if isinstance(block, Heading)][-5:] == [
        "Is the ranking stable over seeds?",
        "Does an early ranking hold?",
        "The best subset against the worst",
        "One architecture against another",
        "Global against per-cell scaling",
    ]
    assert sum(isinstance(block, Figure) for block in page.blocks) == 4 + 7


def test_the_page_gives_the_worst_error_and_says_where_the_network_lost():
    task, model, evaluation = trained()
    page = nodes.report_training(task.archive, task.split, model, evaluation, "out", StudyOptions())
    warnings = " ".join(block.text for block in page.blocks if isinstance(block, Callout))
    assert "no error bound" in warnings
    assert "For sst, the network validates worse than linear regression" in warnings
    assert "For tp" not in warnings
    table = next(block for block in page.blocks if isinstance(block, Table))
    assert table.rows[-1][-1] == evaluation["worst"].loc["tp", "model"]


def test_the_paper_environment_trains_the_published_network(tmp_path):
    published = yaml.safe_load(
        (Path(__file__).parents[2] / "conf/paper/parameters.yml").read_text()
    )
    options = parameter_model(register_pipelines()["__default__"])(**published).training
    dataset = build_dataset("abcdef", static=("orog",), steps=16)
    short = options.recipe.model_copy(update={"epochs": 1})
    task = task_for(dataset)
    arguments = (task, tmp_path, ["a", "b", "c"])
    checkpoint, _ = nodes.train_model(*arguments, options.model_copy(update={"recipe": short}))
    model = TransferModel.load(checkpoint)
    assert model.input_names == ("a", "b", "c", "orog")
    assert model.parameter_count == 226_563
    assert options.at_effort("quick", 1100).recipe.steps == 7000
