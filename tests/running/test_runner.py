"""The runner on a toy project: text -> words (in memory) -> count -> verdict."""

import errno
from pathlib import Path

import pytest
from kedro.io import DataCatalog, DatasetError, MemoryDataset
from kedro.pipeline import Node, Pipeline

from fieldsift.datasets import JSONDataset, ScratchDataset
from fieldsift.pipelines.wiring import optional, stage_tag, unless, when, with_upstream
from fieldsift.running.runner import SkippingRunner

CALLS = []


def split(text):
    CALLS.append("split")
    return text.split()


def count(words, shortest, scratch):
    CALLS.append("count")
    attempts = scratch / "attempts"
    attempts.write_text(attempts.read_text() + "|" if attempts.exists() else "|")
    if "crash" in words and attempts.read_text() == "|":
        raise KeyboardInterrupt
    return sum(len(word) >= shortest for word in words)


def judge(counted, told):
    CALLS.append("judge")
    return {"counted": counted, "told": told}


def compare(counted):
    CALLS.append("compare")
    return {"counted": counted}


def study(text):
    CALLS.append("study")
    return len(text)


def report(studied):
    return {"studied": studied}


def staged(stage, function, inputs, output, *tags):
    return Node(function, inputs, output, name=function.__name__, tags=[stage_tag(stage), *tags])


EVERYTHING = Pipeline(
    [
        staged("counting", split, "text", "words"),
        staged("counting", count, ["words", "params:shortest", "scratch"], "count"),
        staged("judging", judge, ["count", "params:told"], "verdict", unless("count", "told")),
        staged("comparing", compare, "count", "comparison", optional("count")),
        staged("studying", study, "text", "study", when("told")),
        staged("studying", report, "study", "report"),
    ]
)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.file("text").save("a bb ccc")

    def file(self, name):
        return JSONDataset(str(self.folder / f"{name}.json"))

    def run(self, *stages, force=False, shortest=2, told=None):
        catalog = DataCatalog(
            {name: self.file(name) for name in {"text", *EVERYTHING.all_outputs()} - {"words"}}
            | {"scratch": ScratchDataset(str(self.folder / "scratch"))}
            | {"params:shortest": MemoryDataset(shortest), "params:told": MemoryDataset(told)}
        )
        CALLS.clear()
        runner = SkippingRunner(EVERYTHING, list(stages), self.folder, force)
        runner.run(with_upstream(EVERYTHING, stages), catalog)
        return list(CALLS)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def done(project):
    assert project.run("judging") == ["split", "count", "judge"]
    return project


def test_a_repeated_run_does_nothing(done):
    assert done.run("judging") == []
    assert done.file("verdict").load()["counted"] == 2


def test_force_runs_each_node_once(done):
    assert done.run("judging", force=True) == ["split", "count", "judge"]


def test_a_changed_parameter_reaches_the_end(done):
    assert done.run("judging", shortest=3) == ["split", "count", "judge"]
    assert done.file("verdict").load()["counted"] == 1


def test_a_changed_input_of_the_same_size_reaches_the_end(done):
    done.file("text").save("aa b c d")
    done.run("judging")
    assert done.file("verdict").load()["counted"] == 1


def test_an_unchanged_result_spares_what_follows(done):
    done.file("text").save("xx yy")
    assert done.run("judging") == ["split", "count"]


def test_a_run_of_the_first_half_leaves_the_second_half_stale(done):
    done.run("counting", shortest=1)
    assert done.run("judging", shortest=1) == ["judge"]
    assert done.file("verdict").load()["counted"] == 3


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("7\n")])
def test_a_lost_or_altered_output_is_made_again(done, damage):
    damage(done.file("count").path)
    assert done.run("judging") == ["split", "count"]
    assert done.file("count").load() == 2


def test_a_damaged_stamp_is_not_trusted(done):
    (done.folder / "stamps" / "count.json").write_text('{"rec')
    assert "count" in done.run("judging")


def test_a_parameter_can_stand_in_for_a_whole_pipeline(project):
    assert project.run("judging", told=5) == ["judge"]
    assert project.file("verdict").load() == {"counted": None, "told": 5}
    assert project.run("judging", "counting", told=5) == ["split", "count"]


def test_an_optional_input_is_used_only_while_it_is_current(project):
    def seen(**parameters):
        assert "count" not in project.run("comparing", **parameters)
        return project.file("comparison").load()["counted"]

    assert seen() is None
    project.run("counting")
    assert seen() == 2
    assert seen(shortest=3) is None
    assert project.run("comparing", "counting", shortest=3) == ["split", "count", "compare"]
    assert seen(shortest=3) == 1


def test_a_node_that_is_turned_off_neither_runs_nor_lends_its_old_result(project):
    assert project.run("studying", told=True) == ["study"]
    assert project.file("report").load() == {"studied": 8}
    assert project.run("studying") == []
    assert project.file("report").load() == {"studied": None}


def test_scratch_survives_an_interruption_but_only_for_the_same_work(project):
    project.file("text").save("crash now")
    for shortest in (2, 4):
        with pytest.raises(KeyboardInterrupt):
            project.run("counting", shortest=shortest)
    with pytest.raises(KeyboardInterrupt):
        project.run("counting", force=True)
    project.run("counting")
    assert project.file("count").load() == 2
    assert len(list((project.folder / "scratch").iterdir())) == 1


def test_a_full_disk_leaves_the_old_output_whole_and_stale(done, monkeypatch):
    def fill_the_disk(self, data, path):
        path.write_text("[1, ")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(JSONDataset, "write", fill_the_disk)
        with pytest.raises(DatasetError, match="No space left"):
            done.run("judging", shortest=3)
    assert done.file("count").load() == 2
    assert not list(done.folder.glob(".*partial*"))
    assert done.run("judging", shortest=3) == ["split", "count", "judge"]
