import json

import numpy as np
import pytest
import torch

from fieldsift.archive import SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.pipelines.super_resolution.nodes import (
    pair_fields,
    report_super_resolution,
    train_upscalers,
)
from fieldsift.reports.page import Callout, Figure, Table
from fieldsift.reports.rendering import to_html
from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.workers import connect
from tests.upscaling.tasks import as_forecasts, block_means, lesson_on, weather

FINE = weather()[["t", "orog"]]


def trained(lesson, folder):
    return train_upscalers(lesson.pairs, lesson.options, lesson.run, folder)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    lesson = lesson_on(FINE, compare="srcnn siren", coordinate_samples=1)
    return trained(lesson, tmp_path_factory.mktemp("scratch"))


def test_pairs_come_from_the_coarse_source_if_there_is_one():
    archive, coarse = open_archive(FINE), open_archive(block_means(FINE, 2).isel(time=slice(20)))
    split = split_samples(archive)
    rest = (split, compute_statistics(archive, split), SplitOptions(), SuperResolutionOptions())
    own, other = pair_fields(archive, None, *rest), pair_fields(archive, coarse, *rest)
    assert (own.setting.geometry.factor, len(own.split.train)) == (4, 42)
    assert (other.setting.geometry.factor, len(other.split.train)) == (2, 14)


def test_the_league_scores_the_saved_model_on_the_test_split(outputs):
    checkpoint, league, _ = outputs
    entries = {entry["name"]: entry for entry in league["entries"]}
    assert list(entries) == ["bicubic", "bicubic + bias", "default", "srcnn", "siren"]
    assert [entry["samples"] for entry in entries.values()] == [9, 9, 9, 9, 1]
    test = FINE.isel(time=slice(51, None))
    squares = (upscale(checkpoint, block_means(test)).t - test.t) ** 2
    rmse = float(squares.weighted(np.cos(np.radians(test.lat))).mean()) ** 0.5
    assert entries["default"]["scores"]["t"]["rmse"] == pytest.approx(rmse, rel=1e-4)
    assert entries["default"]["ratio"] == pytest.approx(
        rmse / entries["bicubic"]["scores"]["t"]["rmse"], rel=1e-4
    )


def test_the_page_ranks_the_models_and_shows_them(outputs):
    checkpoint, league, exhibits = outputs
    page = report_super_resolution(league, exhibits, checkpoint, open_archive(FINE), "my run")
    table = next(block for block in page.blocks if isinstance(block, Table))
    assert [row[0] for row in table.rows[:3]] == ["default", "bicubic + bias", "bicubic"]
    assert f"RMSE is {table.cells[0][1]} of bicubic" in page.summary
    maps, spectra = (block.figure for block in page.blocks if isinstance(block, Figure))
    assert {"coarse", "truth", "srcnn", "siren"} <= {axes.get_title() for axes in maps.axes}
    assert len(spectra.axes[0].lines) == 1 + 5 + 1
    assert to_html(page).count("<img") == 2
    assert "upscale 'my run/06_models/upscaler.pt' " in page.blocks[-1].text


def test_the_page_warns_when_bicubic_wins(tmp_path):
    checkpoint, league, exhibits = trained(lesson_on(FINE, model="unet"), tmp_path)
    assert checkpoint.description["model"] == "unet"
    page = report_super_resolution(league, exhibits, checkpoint, open_archive(FINE), "my run")
    assert Callout("On the test samples, bicubic does better for t.", "warning") in page.blocks


def test_the_page_says_when_the_archive_is_too_short_for_the_full_model(tmp_path):
    fine = weather(frequency="1h")[["t"]]
    checkpoint, league, _ = trained(lesson_on(fine), tmp_path)
    assert (checkpoint.description["model"], league["entries"][2]["name"]) == (
        "cautious",
        "default",
    )
    assert "is therefore the cautious one" in league["warnings"][-1]


def test_a_cluster_gives_the_same_model_and_fields(outputs, scheduler, tmp_path):
    coarse = block_means(FINE)
    with connect(scheduler):
        checkpoint, _, _ = trained(lesson_on(FINE), tmp_path)
        fields = upscale(checkpoint, coarse).t.values
    for name, weight in outputs[0].weights.items():
        torch.testing.assert_close(checkpoint.weights[name], weight)
    np.testing.assert_allclose(fields, upscale(outputs[0], coarse).t, rtol=1e-6)


def test_a_forecast_archive_through_the_command_line(fieldsift_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FINE.to_netcdf("truth.nc")
    as_forecasts(block_means(FINE[["t"]]), (1, 2), 50).to_netcdf("forecasts.nc")
    settings = "coarse=forecasts.nc", "lead=60", "recipe.steps=2"
    parameters = ",".join(["input=truth.nc", *(f"super_resolution.{each}" for each in settings)])
    result = fieldsift_command("run", "--pipeline=super-resolution", "--params", parameters)
    assert result.exit_code == 0
    page = (tmp_path / "data/08_reporting/super-resolution.html").read_text()
    assert "10 of 60 fine samples have no partner" in page
    league = json.loads(
        (tmp_path / "data/07_model_output/super_resolution_scores.json").read_text()
    )
    assert league["entries"][2]["ratio"] < 0.5
    assert (tmp_path / "data/06_models/upscaler.pt").exists()
