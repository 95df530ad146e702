import numpy as np
import pytest
import xarray as xr

import fieldsift
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.relevance.api import explain, explain_mean, explain_points, field_to_field
from tests.relevance.models import EAST, NORTH, TIME, awkward, barely_trained, mixed, shifted, total


def strongest(field):
    return field[abs(field).argmax(...)]


def test_a_checkpoint_explains_what_reconstruct_gives_from_the_kept_variables(tmp_path):
    trained = barely_trained("resnet", "global")
    trained.model.to_checkpoint().save(tmp_path / "model.pt")
    kept = trained.dataset[["a", "b"]]
    maps = fieldsift.explain(
        tmp_path / "model.pt", kept, "c", latitude=12, longitude=-100, time=TIME
    )
    rebuilt = fieldsift.reconstruct(trained.model, kept)["c"].sel(time=TIME)
    assert maps.explained == pytest.approx(float(rebuilt.sel(lat=12, lon=260, method="nearest")))
    assert total(maps) + maps.absorbed == pytest.approx(maps.explained, rel=1e-10)
    assert list(maps) == ["a", "b", "orog"]
    assert (maps["orog"].dims, maps["orog"].units) == (("lat", "lon"), "K")
    assert maps.time == np.datetime64(TIME)


@pytest.mark.parametrize("method", ["lrp", "integrated-gradients"])
@pytest.mark.parametrize("longitude", [90, 165, 345], ids=["inside", "date line", "seam"])
def test_relevance_lands_on_the_shifted_input(longitude, method):
    trained = shifted()
    latitudes = trained.dataset.lat.values
    place = {"latitude": latitudes[5], "longitude": longitude}
    maps = explain_mean(
        trained.model, trained.dataset.isel(time=slice(-4, None)), "moved", method=method, **place
    )
    peak = strongest(maps["a"])
    assert (peak.lat, peak.lon) == (latitudes[5 + NORTH], (longitude + 15 * EAST) % 360)
    assert peak > 0.5 * total(maps)


def test_the_maps_come_back_in_the_layout_of_the_file():
    trained = barely_trained("resnet", "global")
    asked = {"latitude": 10, "longitude": 180, "time": TIME}
    turned = trained.dataset.assign_coords(lon=(trained.dataset.lon + 180) % 360 - 180)
    turned = turned.sortby("lon").sortby("lat", ascending=False).transpose("lon", "time", "lat")
    plain, maps = (explain(trained.model, each, "c", **asked) for each in (trained.dataset, turned))
    assert maps["a"].dims == ("lon", "lat")
    np.testing.assert_array_equal(maps.lat, turned.lat)
    back = maps.assign_coords(lon=maps.lon % 360).sortby(["lon", "lat"]).transpose("lat", "lon")
    np.testing.assert_allclose(back["a"], plain["a"].sortby("lat"), atol=1e-6)


def test_a_meridian_that_the_file_holds_twice_counts_once():
    trained = barely_trained("resnet", "global")
    again = trained.dataset.isel(lon=[0]).assign_coords(lon=[360.0])
    closed = xr.concat([trained.dataset, again], "lon")
    maps = explain(trained.model, closed, "c", latitude=0, longitude=0, time=TIME)
    assert total(maps) + maps.absorbed == pytest.approx(maps.explained, rel=1e-10)


@pytest.mark.parametrize("asked", [{}, {"time": TIME}, {"latitude": 4, "longitude": 170}])
def test_what_is_left_open_is_set_to_the_largest_error(asked):
    trained = barely_trained("resnet", "regional")
    errors = abs(fieldsift.reconstruct(trained.model, trained.dataset)["c"] - trained.dataset["c"])
    names = {"time": "time", "latitude": "lat", "longitude": "lon"}
    errors = errors.sel({names[key]: value for key, value in asked.items()}, method="nearest")
    maps = explain(trained.model, trained.dataset, "c", selector="deviation", **asked)
    assert maps.explained == pytest.approx(float(errors.max()), rel=1e-4)
    assert "largest error" in maps.chosen_as


def test_a_region_leaves_its_missing_cells_out():
    trained = awkward()
    maps = explain(
        trained.model,
        trained.dataset,
        "sst",
        region=(3, 7, 19, 24),
        time=TIME,
        selector="deviation",
    )
    errors = abs(fieldsift.reconstruct(trained.model, trained.dataset)["sst"] - trained.dataset.sst)
    errors = errors.sel(time=TIME).sortby("lat").sel(lat=slice(3, 7), lon=slice(19, 24))
    assert errors.isnull().any()
    expected = errors.weighted(np.cos(np.radians(errors.lat))).mean()
    assert maps.explained == pytest.approx(float(expected), rel=1e-4)


def test_many_points_give_what_each_gives_alone():
    trained = barely_trained("unet", "regional")
    points = np.random.default_rng(0).uniform((-14, 155), (14, 205), (70, 2))
    together = list(explain_points(trained.model, trained.dataset, "d", points, time=TIME))
    for i in (0, 63, 69):
        place = dict(zip(("latitude", "longitude"), points[i], strict=True))
        alone = explain(trained.model, trained.dataset, "d", time=TIME, **place)
        xr.testing.assert_allclose(together[i], alone, atol=1e-12)


def test_the_mean_is_that_of_the_single_times_that_have_a_truth():
    trained = awkward()
    asked = {"latitude": 5, "longitude": 14, "selector": "deviation"}
    times = trained.dataset.time.values[[3, 20]]
    singles = [explain(trained.model, trained.dataset, "sst", time=t, **asked) for t in times]
    signed, sizes = (
        explain_mean(
            trained.model, trained.dataset, "sst", times=[*times, TIME], magnitude=m, **asked
        )
        for m in (False, True)
    )
    np.testing.assert_allclose(signed["a"], np.mean([s["a"] for s in singles], axis=0), atol=1e-12)
    np.testing.assert_allclose(sizes["b"], np.mean([abs(s["b"]) for s in singles], axis=0))
    assert total(signed) + signed.absorbed == pytest.approx(signed.explained)
    assert signed.samples_averaged == 2
    assert "time" not in signed.coords


def test_the_table_finds_the_feeding_input():
    trained = shifted()
    found = field_to_field(trained.model, trained.dataset)
    assert found.share.sel(rebuilt="moved", input="a") > 0.8
    assert found["relevance_to_moved"].dims == ("input", "lat", "lon")


def test_integrated_gradients_add_up_in_the_file_and_state_their_error():
    trained = barely_trained("resnet", "narrow")
    maps = explain(trained.model, trained.dataset, "d", method="integrated-gradients")
    assert total(maps) + maps.absorbed == pytest.approx(maps.explained, rel=1e-10)
    assert abs(maps.integration_error) < 0.01 * total(abs(maps))


def test_empty_maps_come_with_their_reason():
    trained = mixed(awkward(), climatology=1.0)
    with pytest.warns(FieldsiftWarning, match="rebuilt by climatology"):
        maps = explain(trained.model, trained.dataset, "sst")
    assert (maps.estimated_by, maps.absorbed) == ("climatology", pytest.approx(maps.explained))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"latitude": 40}, "Latitude 40, longitude 14 lies outside a 12x16 grid"),
        ({"longitude": 24}, "sst is missing at 5°N 24°E in all the training data"),
        ({"selector": "deviation"}, "sst is missing at 5°N 14°E at 2001-01-09"),
        ({"time": "1999-01-01"}, "1999-01-01"),
        ({"variable": "a"}, "does not rebuild a. It rebuilds sst, tp, wdir from a, b"),
        ({"longitude": None}, "both latitude and longitude"),
        ({"latitude": float("nan")}, "latitude=nan: Input should be a finite number"),
        ({"region": (0, 5, 10, 20)}, "but not both"),
        ({"selector": "error"}, "selector=.*: Input should be 'value' or 'deviation'"),
    ],
)
def test_a_bad_point_is_refused(asked, message):
    trained = awkward()
    good = {"variable": "sst", "latitude": 5, "longitude": 14, "time": TIME}
    with pytest.raises(FieldsiftError, match=message):
        explain(trained.model, trained.dataset, **good | asked)


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ((50, 60, 10, 20), "holds the centre of no cell"),
        ((5, 0, 10, 20), "south comes first"),
        ((0, 5, 10), "four numbers"),
        ((0, 5, 10, 20), "wdir is a direction"),
    ],
)
def test_a_bad_region_is_refused(region, message):
    with pytest.raises(FieldsiftError, match=message):
        explain(awkward().model, awkward().dataset, "wdir", region=region, time=TIME)


def test_a_deviation_needs_the_truth():
    with pytest.raises(FieldsiftError, match="The true sst is needed"):
        explain(awkward().model, awkward().dataset[["a", "b"]], "sst", selector="deviation")
