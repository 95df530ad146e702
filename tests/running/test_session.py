"""Runs as a user starts them, as far as standardization."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
import xarray as xr
from filelock import FileLock
from kedro.framework.session import KedroSession

import fieldsift
from tests.builders import build_dataset

ROOT = Path(__file__).parents[2]


class Workspace:
    def __init__(self, folder, command, caplog):
        self.folder, self.command, self.caplog = folder, command, caplog
        self.input, self.output = folder / "weather.nc", folder / "results"
        self.arguments = [
            *("run", "--pipeline=standardization"),
            *("--params", f"input={self.input},output={self.output}"),
        ]
        build_dataset().to_netcdf(self.input)

    def run(self, *arguments):
        self.caplog.clear()
        return self.command(*self.arguments, *arguments)

    def nodes_run(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.output
        logged = [record.getMessage().partition(": ") for record in self.caplog.records]
        return {node for stage, _, node in logged if stage in ("ingestion", "standardization")}

    def results(self):
        return {path: path.read_bytes() for path in self.output.glob("0*/*")}

    def means(self):
        return xr.load_dataset(self.output / "05_model_input/statistics.nc")["mean"].values


@pytest.fixture
def workspace(tmp_path, fieldsift_command, caplog):
    logging.getLogger("fieldsift").addHandler(caplog.handler)
    yield Workspace(tmp_path, fieldsift_command, caplog)
    logging.getLogger("fieldsift").removeHandler(caplog.handler)


@pytest.fixture
def done(workspace):
    assert "compute statistics" in workspace.nodes_run()
    return workspace


def test_only_what_has_changed_runs_again(done):
    assert done.nodes_run() == set()
    assert "up to date" in done.caplog.text
    assert "Standardization: Split by time: train 28 samples" in done.caplog.text
    assert done.nodes_run("--params", "split.test_fraction=0.25") == {
        "split archive",
        "compute statistics",
        "report standardization",
    }
    assert json.loads((done.output / "05_model_input/split.json").read_text())["test"] == [[30, 40]]
    assert "check quality" in done.nodes_run("--force")


def test_a_rewritten_input_is_never_answered_from_old_results(done):
    before = done.means()
    (build_dataset() + 5).to_netcdf(done.input)
    done.nodes_run()
    assert done.means() == pytest.approx(before + 5, abs=1e-4)


def test_results_inside_the_input_folder_are_not_input(workspace):
    whole_folder = ("--params", f"input={workspace.folder}")
    assert workspace.nodes_run(*whole_folder)
    assert workspace.nodes_run(*whole_folder) == set()


@pytest.mark.parametrize("stops_early", ["--to-outputs=ingestion_page", "--params=split.by=member"])
def test_the_index_marks_pages_that_a_later_run_left_behind(done, stops_early):
    index = done.output / "08_reporting/index.html"
    assert "earlier runs" not in index.read_text()
    done.run(stops_early, "--params", "variables=a b")
    current, earlier = index.read_text().partition("<body>")[2].split("From earlier runs")
    assert "ingestion.html" in current
    assert "standardization.html" in earlier


def test_mistakes_end_in_a_few_lines_and_touch_nothing(done):
    (done.folder / "cut.nc").write_bytes(done.input.read_bytes()[:9000])
    before = done.results()
    for argument, cause in {
        f"--params=input={done.folder}/*.grib": "*.grib",
        f"--params=input={done.folder}/cut.nc": "cut.nc",
        "--params=variables=a t2m": "no variable t2m",
        "--params=selection.tolerance=1.5K": "Parameter selection.tolerance='1.5K'",
        "--params=training.network={architecture: unet, blocks: 8}": "at most 5",
        "--params=training.recipe.epochs=Infinity": "finite",
        "--params=sede=1": "Did you mean seed?",
        "--params=split.test_fracton=0.1": "Did you mean split.test_fraction?",
        "--params=test_fraction=0.1": "Did you mean split.test_fraction?",
        "--params=effort=huge": "effort='huge'",
        "--params=split.test=2020": "needs both",
        "--params=output=s3://bucket": "local folder",
        f"--params=output={done.input}/below": "weather.nc",
        "--params=input=${": "cannot be read",
        "--pipeline=selektion": "no pipeline selektion",
        "--nodes=nothing": "nothing",
        "--env=nowhere": "no environment nowhere",
        "--runner=ThreadRunner": "--scheduler",
    }.items():
        result = done.run(argument)
        assert result.exit_code == 1, argument
        assert cause in result.stderr
        assert len(result.stderr.splitlines()) <= 3
    assert done.results() == before


@pytest.mark.parametrize(
    ("name", "text", "option"),
    [
        ("parameters.yml", "variables: [a, b]", "--env={folder}"),
        ("run.yml", "run: {params: {variables: [a, b]}}", "--config={folder}/run.yml"),
    ],
)
def test_parameters_can_be_kept_in_a_file_of_ones_own(workspace, name, text, option):
    (workspace.folder / name).write_text(text)
    workspace.nodes_run(option.format(folder=workspace.folder))
    assert len(workspace.means()) == 2


def test_a_run_leaves_the_callers_figure_style_alone(done):
    with matplotlib.rc_context({"text.parse_math": True}):
        fieldsift.run("standardization", input=done.input, output=done.output, force=True)
        assert matplotlib.rcParams["text.parse_math"]


def test_python_gets_the_catalog_and_kedros_own_session_is_refused(done):
    paths = {"input": done.input, "output": done.output}
    assert len(fieldsift.run("standardization", **paths).load("split").train) == 28
    with (
        KedroSession.create(runtime_params=paths) as session,
        pytest.raises(fieldsift.FieldsiftError, match=r"fieldsift\.run"),
    ):
        session.run()


def test_a_cluster_gives_the_same_results_and_spoils_no_stamp(done, scheduler):
    before = done.means()
    assert done.nodes_run("--scheduler", scheduler) == set()
    assert done.nodes_run("--scheduler", scheduler, "--force")
    assert done.means().tolist() == before.tolist()


def test_kedro_run_waits_its_turn_then_clears_what_a_kill_left(done):
    litter = done.output / "05_model_input/.0a1b2c3d.partial.statistics.nc"
    litter.write_text("half")
    command = [sys.executable, "-m", "kedro", *done.arguments]
    with FileLock(done.output / ".fieldsift/lock"):
        second = subprocess.Popen(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        assert "Another run is writing" in second.stdout.readline()
        assert litter.exists()
    printed, complaints = second.communicate()
    assert (second.returncode, complaints) == (0, "")
    assert "up to date" in printed
    assert not litter.exists()
