import numpy as np
import pytest
import torch

from fieldsift.errors import FieldsiftError
from fieldsift.fitting import loop
from fieldsift.transfer.mixing import only
from fieldsift.transfer.training import divide, train_and_test
from tests.builders import build_dataset
from tests.transfer.planted import KEEP, planted_dataset, quick, task_for, trained


def same_weights(first, second):
    pairs = zip(first.rebuilder.parameters(), second.rebuilder.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_each_variable_gets_the_estimator_that_suits_it():
    _, model, evaluation = trained()
    mae = evaluation["mae"]
    assert model.shares["tp"]["network"] >= 0.8
    assert model.shares["sst"]["regression"] >= 0.8
    assert mae.loc["tp", "model"] < 0.5 * mae.loc["tp", "regression"]
    assert mae.loc["sst", "model"] < 0.1 * mae.loc["sst", "climatology"]


def test_without_fallback_even_an_untrained_network_gives_the_estimate():
    model, evaluation = train_and_test(trained()[0], (KEEP, quick(1, fallback=False)))
    assert model.shares["sst"] == only("network")
    assert evaluation["mae"].loc["sst", "model"] == evaluation["mae"].loc["sst", "network"]


def test_the_test_split_shapes_nothing():
    dataset = planted_dataset()
    task = task_for(dataset)
    altered = dataset.copy(deep=True)
    for name in task.archive.names:
        altered[name][task.split.test] *= 1.5
    job = (KEEP, quick(climatology="auto"))
    (first, _), (second, _) = (train_and_test(each, job) for each in (task, task_for(altered)))
    assert same_weights(first, second)
    assert torch.equal(first.regression.coefficients, second.regression.coefficients)
    assert first.shares == second.shares
    assert first.record["test"] != second.record["test"]


@pytest.mark.parametrize("pattern", [0, 10])
def test_climatology_is_the_base_only_where_it_validates_better(pattern):
    rough = np.random.default_rng(0).normal(size=(8, 16))
    # With no fixed pattern, a climatology of a few samples an hour is only noise.
    dataset = build_dataset(("a", "b"), steps=20, derived={"c": lambda f: f["b"] + pattern * rough})
    model, _ = train_and_test(
        task_for(dataset), (["a", "b"] if pattern else ["a"], quick(10, climatology="auto"))
    )
    assert model.encoding.climatology == bool(pattern)


def test_a_killed_training_resumes_and_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    dataset, job = planted_dataset(), (KEEP, quick(12, recipe={"validations": 4}))
    unbroken, _ = train_and_test(task_for(dataset), job)
    taken, step = [], loop._Run._step

    def step_until_killed(run, number, batch):
        taken.append(number)
        if len(taken) == 8:
            raise KeyboardInterrupt
        return step(run, number, batch)

    monkeypatch.setattr(loop._Run, "_step", step_until_killed)
    with pytest.raises(KeyboardInterrupt):
        train_and_test(task_for(dataset, tmp_path), job)
    resumed, _ = train_and_test(task_for(dataset, tmp_path), job)
    assert taken[8:] == [6, 7, 8, 9, 10, 11]
    assert same_weights(resumed, unbroken)

    train_and_test(task_for(dataset, tmp_path), (["a", "noise"], job[1]))
    assert taken[14:] == list(range(12))


def test_directions_are_estimated_across_north():
    dataset = build_dataset(
        ("a",),
        derived={"wdir": lambda f: (20 * f["a"]) % 360},
        attrs={"wdir": {"standard_name": "wind_from_direction", "units": "degree"}},
    )
    model, evaluation = train_and_test(task_for(dataset), (["a"], quick()))
    assert model.output_names == ("wdir", "wdir")
    assert max(model.shares["wdir"].values()) == 1
    assert evaluation["mae"].loc["wdir", "model"] < 5


@pytest.mark.parametrize(
    ("keep", "message"), [(["a", "z"], "names z"), ([], "at least one"), (["a", "b"], "drop")]
)
def test_impossible_subsets_are_refused(keep, message):
    with pytest.raises(FieldsiftError, match=message):
        divide(("a", "b"), keep)
