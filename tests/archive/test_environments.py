"""The shipped environments, run on small stores that are laid out as the public ones are."""

import json

import numpy as np
import pytest

from tests.builders import build_dataset

LONG_NAMES = {
    "t2m": "2m_temperature",
    "tcc": "total_cloud_cover",
    "u10": "10m_u_component_of_wind",
    "v10": "10m_v_component_of_wind",
    "tp": "total_precipitation_6hr",
    "tisr": "toa_incident_solar_radiation",
}


@pytest.fixture
def run(fieldsift_command, tmp_path):
    def call(environment, pipeline, parameters):
        parameters = f"output={tmp_path / 'out'},{parameters}"
        result = fieldsift_command(
            "run", f"--env={environment}", f"--pipeline={pipeline}", "--params", parameters
        )
        assert result.exit_code == 0, result.output
        return {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("out/0*/*.json")}

    return call


def weatherbench2(start, steps, frequency, shape=(8, 16)):
    weather = {"start": start, "steps": steps, "frequency": frequency, "shape": shape}
    store = build_dataset(LONG_NAMES.values(), static=["geopotential_at_surface"], **weather)
    store["temperature"] = build_dataset(["t"], levels=(500, 850), **weather).t
    return store.rename(lat="latitude", lon="longitude").drop_attrs()


def test_weatherbench_1_files(run, save, tmp_path):
    truth = build_dataset(LONG_NAMES, start="2015", steps=48, frequency="MS", static=["orography"])
    for name, long_name in LONG_NAMES.items():
        for year, part in truth[name].groupby("time.year"):
            save(part, f"5.625deg/{long_name}/{long_name}_{year}_5.625deg.nc")
    constants = truth[["orography"]].assign(lat2d=truth.lat + 0 * truth.lon)
    save(constants, "5.625deg/constants/constants_5.625deg.nc")
    results = run("weatherbench1", "standardization", f"input={tmp_path / '5.625deg'}")
    assert set(results["description"]["variables"]) == set(LONG_NAMES)
    assert results["description"]["static"] == ["orography"]
    assert (results["split"]["validation"], results["split"]["test"]) == ([[12, 24]], [[24, 48]])


def test_weatherbench_2_over_http_with_a_dropped_connection(run, web, tmp_path):
    store = weatherbench2("1959", 64, "YS").transpose("time", "level", "longitude", "latitude")
    store.chunk(time=10).to_zarr(tmp_path / "era5.zarr", zarr_format=2)
    web.drops = ["/era5.zarr/2m_temperature/4.0.0"]
    results = run("weatherbench2", "standardization", f"input={web.url}/era5.zarr")
    description, used = results["description"], store.sel(time=slice("1979", "2021"))
    assert (description["samples"], description["grid"]["shape"]) == (43, [8, 16])
    assert description["static"] == ["geopotential_at_surface"]
    assert description["variables"]["2m_temperature"]["max"] == used["2m_temperature"].max()
    fetched = [path.split("/")[2:] for path, _ in web.served if path.endswith(".0.0")]
    assert not web.drops
    assert {name for name, _ in fetched} == set(LONG_NAMES.values())
    assert min(chunk for _, chunk in fetched) == "2.0.0"


def test_graphcast_to_era5(run, tmp_path):
    era5 = weatherbench2("2019-11-16", 150, "3D", (8, 16)).sortby("latitude", ascending=False)
    era5["2m_temperature"] += 280
    era5.chunk(time=50).to_zarr(tmp_path / "era5.zarr", zarr_format=2)
    leads = np.array([12, 24, 36], "timedelta64[h]").astype("timedelta64[ns]")
    forecast = era5[["2m_temperature"]].rename(latitude="lat", longitude="lon").sortby("lat") + 5
    forecast = forecast.assign_coords(time=forecast.time - leads[1])
    forecast = forecast.expand_dims(prediction_timedelta=leads, axis=1)
    forecast.chunk(time=50).to_zarr(tmp_path / "graphcast.zarr", zarr_format=2)
    stores = f"input={tmp_path / 'era5.zarr'},super_resolution.coarse={tmp_path / 'graphcast.zarr'}"
    run("graphcast", "super-resolution", f"{stores},super_resolution.recipe.steps=2")

    import fieldsift

    sharpened = fieldsift.upscale(tmp_path / "out/06_models/upscaler.pt", forecast.isel(time=[-5]))
    result = sharpened["2m_temperature"].isel(time=0, prediction_timedelta=1)
    assert np.allclose(result, era5["2m_temperature"][-5, ::-1], atol=0.2)
