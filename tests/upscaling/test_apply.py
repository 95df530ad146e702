from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from fieldsift.archive import open_archive
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset
from tests.upscaling.tasks import as_forecasts, as_graphcast, block_means, lesson_on, train, weather

FINE = weather()
COARSE = block_means(FINE).drop_vars("orog")
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def model():
    return train(FINE).to_checkpoint()


@pytest.fixture(scope="module")
def forecast_model():
    return train(FINE, as_forecasts(COARSE, (1, 2), 50), lead=60).to_checkpoint()


def test_the_command_writes_the_fine_grid(model, fieldsift_command, tmp_path):
    paths = {name: tmp_path / name for name in ("model.pt", "coarse.nc", "fine.nc")}
    model.save(paths["model.pt"])
    COARSE.to_netcdf(paths["coarse.nc"])
    arguments = ("upscale", paths["model.pt"], paths["coarse.nc"], "-o")
    assert fieldsift_command(*arguments, paths["fine.nc"]).exit_code == 0
    written = xr.load_dataset(paths["fine.nc"])
    xr.testing.assert_allclose(written, upscale(model, COARSE))
    xr.testing.assert_equal(written.coords.to_dataset(), FINE.coords.to_dataset())
    assert (written.t.units, written.lat.units) == ("K", "degrees_north")
    assert written.attrs["Conventions"].startswith("CF")
    assert "add --overwrite" in fieldsift_command(*arguments, paths["fine.nc"]).output
    assert fieldsift_command(*arguments, paths["fine.nc"], "--overwrite").exit_code == 0
    assert fieldsift_command(*arguments, paths["coarse.nc"], "--overwrite").exit_code == 1
    xr.testing.assert_equal(xr.load_dataset(paths["coarse.nc"]), COARSE)


def relabelled(dataset):
    """North first, longitudes from -180, and longitude before latitude."""
    dataset = dataset.assign_coords(lon=(dataset.lon + 180) % 360 - 180).sortby("lon")
    return dataset.isel(lat=slice(None, None, -1)).transpose(..., "lon", "lat")


def test_the_result_follows_the_inputs_layout(model):
    xr.testing.assert_allclose(
        upscale(model, relabelled(COARSE)), relabelled(upscale(model, COARSE))
    )


@pytest.mark.parametrize(
    "fine",
    [
        relabelled(weather(steps=12, shape=(19, 36))),
        relabelled(weather(steps=12, shape=(16, 30))),
        relabelled(weather(steps=12, shape=(13, 18), region=(40, 52, -8, 9))),
    ],
)
def test_it_takes_what_xarray_coarsens_from_the_training_files(fine):
    coarse = block_means(fine)
    result = upscale(train(fine).to_checkpoint(), coarse)
    np.testing.assert_allclose(result.lat, fine.lat[: result.sizes["lat"]])
    np.testing.assert_allclose(result.lon, fine.lon[: result.sizes["lon"]], atol=1e-9)
    np.testing.assert_allclose(block_means(result).t, coarse.t, rtol=1e-6)


@pytest.mark.parametrize("region", ["-30 70 -70 70", "-30 70 110 -110"])
def test_a_regional_model_cuts_its_box_out_of_a_global_file(region):
    result = upscale(train(FINE, region=region).to_checkpoint(), COARSE).t
    assert result.shape == (60, 12, 12)
    truth = FINE.t.sel(lat=result.lat, lon=result.lon % 360)
    assert np.std(result.values - truth.values) < 0.4 * truth.std()


def test_one_forecast_keeps_its_axes_and_warns_of_other_leads(forecast_model):
    forecast = as_forecasts(COARSE, (1, 2, 4), 1)
    with pytest.warns(FieldsiftWarning, match="leads of 60 h, but not on 30, 120 h"):
        result = upscale(forecast_model, forecast)
    assert result.t.dims == ("time", "prediction_timedelta", "lat", "lon")
    np.testing.assert_array_equal(result.prediction_timedelta, forecast.prediction_timedelta)
    assert np.std(result.t[0, 2].values - FINE.t[4].values) < 0.3 * FINE.t.std()


def test_an_undated_graphcast_forecast_is_given_its_start(forecast_model, recwarn):
    dated = as_graphcast(as_forecasts(COARSE, (2,), 1))
    with pytest.raises(FieldsiftError, match="--start"):
        upscale(forecast_model, dated.drop_vars("datetime"))
    result = upscale(forecast_model, dated.drop_vars("datetime"), start="2001-01-01T00")
    assert result.t.dims == ("batch", "time", "lat", "lon")
    np.testing.assert_array_equal(result.t, upscale(forecast_model, dated).t)
    assert not [each for each in recwarn if each.category is FieldsiftWarning]


def test_repeating_beats_interpolating_the_rest_of_the_way():
    truth = build_dataset(["a"], steps=40, frequency="2D", shape=(32, 64), smoothness=2.5)
    middle, coarse = block_means(truth, 2), block_means(truth, 4).isel(time=slice(34, None))
    errors = {}
    for name in ("default", "bicubic"):
        result = upscale(train(middle, model=name, factor=2).to_checkpoint(), coarse, repeat=2)
        np.testing.assert_allclose(result.lon, truth.lon, atol=1e-9)
        errors[name] = float((result.a - truth.a).std())
        if name == "default":
            xr.testing.assert_allclose(block_means(result), coarse, atol=1e-5)
    assert errors["default"] < 0.8 * errors["bicubic"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (FINE, {}, "That is the fine grid; give means over 4x4"),
        (block_means(FINE, 2), {}, "takes a 4x8 grid .* has a 8x16 grid"),
        (COARSE.assign_coords(lon=COARSE.lon + 9), {}, "Regrid it"),
        (COARSE.drop_vars("tp"), {}, "no variable tp"),
        (COARSE.assign(t=COARSE.t.assign_attrs(units="degC")), {}, "degC"),
        (COARSE, {"repeat": 0}, "1 or more"),
        (COARSE, {"repeat": 10**9}, "limit"),
    ],
)
def test_wrong_input_is_refused(model, source, options, message):
    with pytest.raises(FieldsiftError, match=message):
        upscale(model, source, **options)


def test_the_fine_cells_of_an_archive_can_be_found_and_coarsened(model):
    upscaler, archive = Upscaler.load(model), open_archive(FINE)
    coarse = upscaler.coarsen(upscaler.window(archive.grid).cut(archive.read([7])))
    np.testing.assert_allclose(
        coarse[0], COARSE[list(upscaler.names)].isel(time=7).to_array(), rtol=1e-6
    )


def test_new_files_are_read_as_those_of_training_were():
    """A fill value that only the training's options declare is no temperature."""
    lesson = lesson_on(FINE, COARSE, coarse_read={"missing": -9999})
    coarse = COARSE.copy(deep=True)
    coarse["t"][0, 1, 2] = -9999
    result = upscale(Upscaler.train("bicubic", lesson).to_checkpoint(), coarse).t[0]
    assert result[4:8, 8:12].isnull().all()
    assert result.min() > 200


def test_another_kind_of_model_is_refused(model):
    with pytest.raises(FieldsiftError, match="kind 'transfer'"):
        upscale(replace(model, kind="transfer"), COARSE)


def test_a_correction_between_sources_is_not_repeated(forecast_model):
    with pytest.raises(FieldsiftError, match="must not be done twice"):
        upscale(forecast_model, COARSE, repeat=2)


@pytest.mark.parametrize("name", ["default", "cautious"])
def test_a_version_1_checkpoint_gives_what_it_gave(name):
    case = xr.load_dataset(HERE / "upscaler_version_1.nc")
    result = upscale(HERE / f"upscaler_version_1_{name}.pt", block_means(case[["a"]], 2))
    np.testing.assert_allclose(result.a, case[name], atol=1e-4)
