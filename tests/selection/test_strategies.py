import os
import signal

import numpy as np
import pytest

from fieldsift.errors import FieldsiftError
from fieldsift.selection import judge as judge_module
from fieldsift.selection.assessment import assess
from fieldsift.selection.choose import choose
from fieldsift.workers import connect
from tests.builders import build_dataset

# Rectified fields follow from their sources, but not the other way round.
PLANTED = build_dataset(
    ("b", "d"),
    steps=60,
    derived={
        "a": lambda f: f["b"].clip(min=0),
        "c": lambda f: f["d"].clip(max=0),
        "e": lambda f: (f["b"] + f["d"]).clip(min=0),
    },
)
# Any twin predicts the others, so leaving one out at a time makes all three look dispensable.
TWINS = build_dataset(
    ("lone1", "lone2", "twin1", "noise"),
    steps=60,
    derived={
        "twin2": lambda f: f["twin1"] + 0.05 * f["noise"],
        "twin3": lambda f: f["twin1"] - 0.05 * f["noise"].roll(lon=5),
    },
).drop_vars("noise")


@pytest.mark.parametrize("strategy", ["masked", "exhaustive"])
def test_the_planted_sources_are_found(judge_for, strategy):
    answer = choose(judge_for(PLANTED, steps=130, strategy=strategy, free_context=False))
    assert (answer["keep"], answer["drop"]) == (["b", "d"], ["a", "c", "e"])
    losses = [entry["loss"] for entry in answer["subsets"]]
    assert len(losses) == 10
    assert losses == sorted(losses)
    assert answer["too_close"] == []
    assert answer["networks_trained"] in {"masked": (3, 4, 5), "exhaustive": (10,)}[strategy]


@pytest.mark.parametrize(
    ("strategy", "twins"),
    [("masked", 1), ("exhaustive", 1), ("leave-one-out", 0)],
)
def test_near_twins_defeat_only_leave_one_out(judge_for, strategy, twins):
    answer = choose(judge_for(TWINS, steps=40, keep=2, strategy=strategy))
    assert sum(name.startswith("twin") for name in answer["keep"]) == twins
    if strategy == "exhaustive":
        assert answer["too_close"]


@pytest.mark.parametrize(("total", "keep", "networks"), [(6, 3, 20), (9, 4, 87), (4, 3, 4)])
def test_iterative_trains_as_many_networks_as_the_paper(judge_for, total, keep, networks):
    dataset = build_dataset(tuple("abcdefghi"[:total]), steps=12, shape=(2, 4))
    answer = choose(judge_for(dataset, steps=1, keep=keep, strategy="iterative"))
    assert answer["networks_trained"] == networks
    assert len(answer["keep"]) == len(answer["subsets"][0]["keep"]) == keep


def test_thirty_variables_are_searched_and_not_listed(judge_for):
    copies = {f"{s}{i}": lambda f, s=s, i=i: f[s] * (i + 1) for s in "xyz" for i in range(10)}
    dataset = build_dataset(tuple("xyz"), shape=(3, 4), smoothness=0, derived=copies)
    answer = choose(
        judge_for(dataset[list(copies)], steps=90, keep=3, confirm=1, free_context=False)
    )
    assert sorted(name[0] for name in answer["keep"]) == ["x", "y", "z"]
    assert len(answer["subsets"]) < 400  # of 4,060
    assert [len(entry["keep"]) for entry in answer["curve"]] == list(range(1, 30))


def test_the_way_a_globe_is_stored_changes_nothing(judge_for):
    expected = choose(judge_for(PLANTED, steps=5))
    flipped = PLANTED.isel(lat=slice(None, None, -1))
    for stored in (flipped, PLANTED.transpose("time", "lon", "lat")):
        assert choose(judge_for(stored, steps=5)) == expected


def test_nothing_from_the_test_split_reaches_the_choice(judge_for):
    judge = judge_for(PLANTED, steps=5)
    poisoned = PLANTED.copy(deep=True)
    for field in poisoned.data_vars.values():
        field.values[judge.bench.split.test] *= 100
    other = judge_for(poisoned, steps=5)
    answer = choose(judge)
    assert choose(other) == answer
    assert (assess(other, answer["keep"]).mae > 10 * assess(judge, answer["keep"]).mae).all()


@pytest.mark.parametrize("strategy", ["masked", "exhaustive", "iterative", "leave-one-out"])
def test_pinned_variables_stay(judge_for, strategy):
    answer = choose(judge_for(PLANTED, steps=2, pin="e", strategy=strategy))
    assert all("e" in entry["keep"] for entry in answer["subsets"] + answer["curve"])
    assert len(answer["keep"]) == 2


def test_a_loss_threshold_gives_the_smallest_set_that_meets_it(judge_for):
    met = choose(judge_for(PLANTED, steps=170, tolerance=0.25, free_context=False, confirm=3))
    assert met["keep"] == ["b", "d"]
    impossible = choose(judge_for(PLANTED, steps=2, tolerance=1e-6))
    assert (len(impossible["keep"]), impossible["drop"]) == (5, [])


@pytest.mark.parametrize("scaling", ["global", "per-cell"])
def test_tolerances_are_in_each_variables_own_units(judge_for, scaling):
    # Guessing the mean of a unit normal errs by 0.8; of a uniform direction, by 90 degrees.
    dataset = build_dataset(
        ("a", "b", "c", "u", "v"),
        steps=120,
        derived={
            "b": lambda f: 1e5 + 100 * f["b"],
            "wdir": lambda f: np.degrees(np.arctan2(f["u"], f["v"])) % 360,
        },
        attrs={"wdir": {"standard_name": "wind_from_direction", "units": "degree"}},
    ).drop_vars(["u", "v"])
    tolerance = {"b": 100, "c": 0.5, "wdir": 180}
    answer = choose(judge_for(dataset, steps=10, tolerance=tolerance, scaling=scaling))
    assert answer["keep"] == ["a", "c"]
    assert answer["subsets"][0]["errors"] == pytest.approx({"b": 0.8, "wdir": 0.5}, abs=0.08)


def test_skill_is_not_flattered_by_a_field_that_is_mostly_terrain(judge_for):
    # Keeping `weather` rebuilds nothing. Keeping `slope` rebuilds its small anomalies elsewhere.
    dataset = build_dataset(
        ("weather", "small"),
        static=("orog",),
        derived={
            "slope": lambda f: f["orog"] + 0.1 * f["small"],
            "slope2": lambda f: -f["orog"] + 0.1 * f["small"],
        },
    ).drop_vars("small")
    by = {m: choose(judge_for(dataset, keep=1, metric=m))["keep"] for m in ("l1", "skill")}
    assert by["l1"] == ["weather"]
    assert by["skill"][0].startswith("slope")


def test_a_field_that_place_and_time_determine_is_not_kept_for_nothing(judge_for):
    def sun(f):
        return np.cos(np.radians(15 * f["time"].dt.hour + f["lon"])) + 0 * f["lat"]

    dataset = build_dataset(("a",), steps=80, frequency="5h", derived={"sun": sun})
    errors = {
        free: judge_for(dataset, free_context=free).score([("a",)])[0].loss
        for free in (True, False)
    }
    assert errors[True] < 0.2 < 0.7 < errors[False]


def test_gaps_stay_out_of_the_losses(judge_for):
    land = PLANTED["lon"] < 100
    holed = PLANTED.assign(a=PLANTED["a"].where(~land))
    judge = judge_for(holed, steps=170, free_context=False, confirm=3)
    assert choose(judge)["keep"] == ["b", "d"]
    assessment = assess(judge, ["b", "d"])
    assert (assessment["skill"] > 0.5).all()
    assert assessment["estimate"].isnull().mean(["y", "x"]).values.tolist() == [5 / 16, 0, 0]


def test_an_interrupted_search_trains_only_what_is_left(judge_for, tmp_path, monkeypatch):
    expected = choose(judge_for(PLANTED, steps=2, strategy="exhaustive"))
    train, trained = judge_module.train_dedicated, []

    def dying(bench, job):
        trained.append(job.keep)
        if len(trained) == 7:
            raise KeyboardInterrupt
        return train(bench, job)

    monkeypatch.setattr(judge_module, "train_dedicated", dying)
    with pytest.raises(KeyboardInterrupt):
        choose(judge_for(PLANTED, steps=2, strategy="exhaustive", scratch=tmp_path))
    assert choose(judge_for(PLANTED, steps=2, strategy="exhaustive", scratch=tmp_path)) == expected
    assert len(trained) == 11


def test_a_cluster_gives_the_same_answer_though_a_worker_is_killed(
    judge_for, scheduler, tmp_path, monkeypatch
):
    expected = choose(judge_for(PLANTED, steps=3, strategy="exhaustive"))
    killed = tmp_path / "killed"

    def dying_once(bench, job):
        result = judge_module.train_dedicated(bench, job)  # The worker's module is not patched.
        if job.keep == ("b", "c") and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    monkeypatch.setattr(judge_module, "train_dedicated", dying_once)
    with connect(scheduler):
        assert choose(judge_for(PLANTED, steps=3, strategy="exhaustive")) == expected
    assert killed.exists()


@pytest.mark.parametrize("strategy", ["exhaustive", "iterative"])
def test_a_search_of_millions_of_networks_is_refused(judge_for, strategy):
    dataset = build_dataset([f"v{i}" for i in range(30)], shape=(2, 4))
    with pytest.raises(FieldsiftError, match="limit is 5,000"):
        choose(judge_for(dataset, strategy=strategy))
