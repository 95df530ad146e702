"""All seven pipelines on one tiny archive whose names and attributes are full of markup."""

import json
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
import torch
from nbclient import NotebookClient
from playwright.sync_api import sync_playwright

from fieldsift.commands.run import parse_parameters
from fieldsift.fitting.checkpoint import Checkpoint
from tests.builders import build_dataset
from tests.tiny import TINY

ROOT = Path(__file__).parents[1]
PAGES = [
    "ingestion",
    "standardization",
    "selection",
    "training",
    "explainability",
    "super-resolution",
    "compression-comparison",
]
NAME = "x<u>$\\oops$&amp;"
MARKUP = '<img src="http://127.0.0.1:9/x" onerror="alert(1)"> $\\oops{$ {{7*7}}'
BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)


@pytest.fixture(scope="module")
def parameters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("end_to_end")
    names = ["a", "b", NAME]
    build_dataset(
        names[:2],
        shape=(16, 32),
        derived={NAME: lambda fields: fields["a"] + fields["b"]},
        static=["lsm"],
        attrs={name: {"long_name": MARKUP, "units": "<s>$\\oops$"} for name in names},
    ).to_netcdf(folder / "weather.nc")
    return f"{TINY},input={folder / 'weather.nc'},output={folder / 'results'}"


@pytest.fixture(scope="module")
def output(parameters, fieldsift_command):
    result = fieldsift_command("run", "--params", parameters)
    assert result.exit_code == 0, result.output
    return Path(parse_parameters((parameters,))["output"])


def written(output):
    files = (path for path in output.glob("0*/*") if path.name != "index.html")
    return {path.name: path.stat().st_mtime_ns for path in files}


def test_every_promised_file_is_written_once(output, parameters, fieldsift_command):
    before = written(output)
    promised = {"selection.json", "transfer.pt", "upscaler.pt", "relevance.nc"}
    assert set(before) >= {*promised, *(f"{page}.html" for page in PAGES)}
    assert fieldsift_command("run", "--params", parameters).exit_code == 0
    refused = fieldsift_command("run", "--params", f"{parameters},selection.keep=3")
    assert "selection.keep=3 is impossible" in refused.stderr
    assert written(output) == before


def test_a_named_subset_is_trained_without_a_selection(parameters, fieldsift_command, tmp_path):
    named = f"{parameters},training.keep=a b,output={tmp_path}"
    assert fieldsift_command("run", "--pipeline=training", "--params", named).exit_code == 0
    assert "transfer.pt" in written(tmp_path)
    assert "selection.json" not in written(tmp_path)


def test_a_cluster_gives_the_same_answers(
    output, parameters, fieldsift_command, scheduler, tmp_path
):
    result = fieldsift_command(
        *("run", "--to-outputs=selection,upscaler", "--scheduler", scheduler),
        *("--params", f"{parameters},output={tmp_path}"),
    )
    assert result.exit_code == 0, result.output
    here, there = (
        (
            json.loads((root / "08_reporting/selection.json").read_text()),
            Checkpoint.load(root / "06_models/upscaler.pt").weights,
        )
        for root in (output, tmp_path)
    )
    assert there[0] == here[0]
    torch.testing.assert_close(there[1], here[1], rtol=0, atol=0)


@pytest.mark.skipif(BROWSER is None, reason="no Chromium or Chrome on PATH")
def test_pages_load_offline_fit_a_phone_and_show_markup_as_text(output):
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        tab = browser.new_context(offline=True, viewport={"width": 375, "height": 700}).new_page()
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", problems.append)
        tab.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))
        tab.goto((output / "08_reporting/index.html").as_uri())
        links = tab.eval_on_selector_all("main a", "links => links.map(link => link.href)")
        assert [Path(link).stem for link in links] == PAGES
        for link in links:
            tab.goto(link)
            assert NAME in tab.inner_text("main"), link
            assert tab.locator("u, s, script, [onerror]").count() == 0, link
            widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert min(widths) > 0, link
            assert tab.evaluate("document.documentElement.scrollWidth") <= 375, link
    assert problems == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path, output, parameters, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(path, as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    # A copy, whose stamps hold, so that the notebook trains nothing again and spoils nothing.
    copy = shutil.copytree(output, tmp_path / "results")
    cell.source = f"parameters = {parse_parameters((f'{parameters},output={copy}',))}"
    cell.source += "\nimport matplotlib; matplotlib.rc('text', parse_math=False)"
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    assert notebook.cells[-1].outputs
