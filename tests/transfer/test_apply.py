import numpy as np
import pytest
import xarray as xr

from fieldsift.archive import ReadOptions, empty_steps, write_netcdf
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.transfer import novelty
from fieldsift.transfer.apply import reconstruct, reduce
from fieldsift.transfer.training import train_and_test
from tests.builders import build_dataset
from tests.transfer.planted import KEEP, LAND, planted_dataset, quick, task_for, trained

pytestmark = pytest.mark.filterwarnings("error::fieldsift.errors.FieldsiftWarning")


@pytest.fixture
def model():
    return trained()[1]


@pytest.fixture
def kept():
    return planted_dataset()[list(KEEP)]


def test_reduce_keeps_the_values_of_the_kept_variables_and_nothing_else(model, kept):
    xr.testing.assert_equal(reduce(model, planted_dataset()), kept)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_reduce_keeps_cell_bounds(calendar, model, kept, tmp_path):
    edges = xr.date_range("2001-01-01", periods=81, freq="6h", calendar=calendar).values
    kept = kept.isel(lat=slice(None, None, -1)).assign_coords(
        time=("time", edges[:-1], {"bounds": "time_bnds"}),
        time_bnds=(("time", "bnds"), np.column_stack([edges[:-1], edges[1:]])),
    )
    kept.coords["lat_bnds"] = kept["lat"] + xr.DataArray([7.5, -7.5], dims="bnds")
    kept["lat"].attrs["bounds"] = "lat_bnds"
    for number, part in enumerate([slice(30), slice(30, None)]):
        units = {"time": {"units": f"hours since 200{number}-01-01"}}
        kept.isel(time=part).to_netcdf(tmp_path / f"part{number}.nc", encoding=units)
    write_netcdf(reduce(model, tmp_path / "part*.nc"), tmp_path / "kept.nc")
    written = xr.load_dataset(tmp_path / "kept.nc", decode_coords="all")
    xr.testing.assert_equal(written, kept)
    assert written["time"].encoding["bounds"] == "time_bnds"


def test_estimates_are_lazy_marked_and_missing_over_land(model, kept):
    rebuilt = reconstruct(model, kept)
    assert set(rebuilt.data_vars) == {"noise", "sst", "tp"}
    assert rebuilt["sst"].chunks
    attrs = rebuilt["sst"].attrs
    assert (attrs["units"], attrs["estimated_from"]) == ("K", "a b")
    assert attrs["test_mae"] == model.record["test"]["sst"]["mae"]
    assert "no error bound" in attrs["comment"]
    assert (rebuilt["sst"].isnull() == LAND).all()
    assert rebuilt["tp"].min() >= 0


def test_estimates_come_back_in_the_layout_of_the_input(model, kept):
    def rearranged(dataset):
        shifted = dataset.assign_coords(lon=(dataset["lon"] + 180) % 360 - 180).sortby("lon")
        flipped = shifted.isel(lat=slice(None, None, -1)).transpose("time", "lon", "lat")
        return flipped.rename(time="valid_time", lat="latitude")

    xr.testing.assert_equal(
        reconstruct(model, rearranged(kept)), rearranged(reconstruct(model, kept))
    )


def test_one_step_gives_what_it_gives_among_many(model, kept):
    alone = reconstruct(model, kept.isel(time=[5]))
    xr.testing.assert_allclose(alone, reconstruct(model, kept).isel(time=[5]), atol=1e-4)


def test_a_gap_in_a_kept_variable_does_not_spread(model, kept):
    kept["a"][:, 8, 8] = np.nan
    assert reconstruct(model, kept)["tp"].notnull().all()


@pytest.mark.parametrize("function", [reduce, reconstruct])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda d: d.drop_vars("b"), r"no variable b.*\nThe model needs a, b"),
        (lambda d: d.assign(a=d["a"].assign_attrs(units="hPa")), "'hPa', not 'Pa'"),
        (lambda d: d.isel(lat=slice(1, None)), "not on the model's grid"),
        (lambda d: d.assign_coords(time=np.arange(80)), "date and time"),
    ],
)
def test_files_unlike_those_of_training_are_refused(function, spoil, reason, model, kept):
    with pytest.raises(FieldsiftError, match=reason):
        function(model, spoil(kept))


def test_a_value_far_outside_the_training_range_warns_at_once(model, kept):
    kept["b"][70, 3, 3] = 50
    with pytest.warns(FieldsiftWarning, match="b reaches 50"):
        reconstruct(model, kept)


def test_in_a_long_archive_it_warns_when_that_step_is_computed(model, kept, monkeypatch):
    monkeypatch.setattr(novelty, "_CELLS_CHECKED_AT_ONCE", 1)
    kept["b"][0, 3, 3] = -50
    rebuilt = reconstruct(model, kept)
    with pytest.warns(FieldsiftWarning, match="b reaches -50"):
        rebuilt.load()


def test_a_season_that_training_never_saw_warns(model):
    with pytest.warns(FieldsiftWarning, match="months that training did not have: 7"):
        reconstruct(model, planted_dataset(start="2001-07-01"))


def test_reduce_names_what_could_never_be_rebuilt(model):
    dataset = planted_dataset()
    with pytest.warns(FieldsiftWarning, match="neither keeps nor rebuilds ozone"):
        reduce(model, dataset.assign(ozone=dataset["a"] * 2))


@pytest.mark.parametrize("change", [lambda d: d["orog"] + 1, lambda d: d["orog"] + d["a"]])
def test_reduce_names_a_field_that_is_no_longer_the_static_one_of_training(change, model):
    dataset = planted_dataset()
    with pytest.warns(FieldsiftWarning, match="neither keeps nor rebuilds orog"):
        reduce(model, dataset.assign(orog=change(dataset)))


def test_reduce_names_dropped_variables_that_outlast_the_kept_ones(model, kept):
    dataset, early = planted_dataset(), {"time": slice(60)}
    with pytest.warns(FieldsiftWarning, match="^tp cannot be rebuilt at the steps"):
        reduce(model, [dataset.drop_vars("tp").isel(early), dataset[["tp"]]])
    reduce(model, [dataset.drop_vars("tp"), dataset[["tp"]].isel(early)])  # Nothing is lost.


def test_monthly_fields_for_a_model_of_six_hourly_ones_warn(model, kept):
    januaries = xr.date_range("2001-01-01", periods=80, freq="YS")
    with pytest.warns(FieldsiftWarning, match="steps are 8760 hours apart"):
        reconstruct(model, kept.assign_coords(time=januaries))


def test_a_level_that_training_never_saw_warns():
    dataset = build_dataset(("t", "z"), levels=(850, 500, 250))
    task = task_for(dataset.sel(level=[850, 500]), read=ReadOptions(levels_as="samples"))
    model, _ = train_and_test(task, (["t"], quick(1)))
    with pytest.warns(FieldsiftWarning, match="levels that training did not have: 250"):
        reconstruct(model, dataset.isel(time=slice(4)))


def test_a_few_days_of_warming_are_not_carried_on_through_the_year():
    def days(start):
        fields = build_dataset(("a",), steps=80, start=start)
        return fields.assign(t=fields["a"] / 100 + xr.DataArray(np.arange(80) / 80, dims="time"))

    model, _ = train_and_test(task_for(days("2001-02-01")), (["a"], quick(1)))
    assert model.shares["t"]["regression"] > 0.5
    with pytest.warns(FieldsiftWarning):
        assert abs(reconstruct(model, days("2001-06-01"))["t"].values).max() < 2


def test_a_regional_model_reads_its_region_from_whole_files():
    dataset = planted_dataset()
    task = task_for(dataset, read=ReadOptions(latitude="0 90", period="2001-01-01/2001-01-15"))
    model, _ = train_and_test(task, (KEEP, quick(1)))
    with pytest.warns(FieldsiftWarning, match="Only the part"):
        reduced = reduce(model, dataset)
    assert dict(reconstruct(model, reduced).sizes) == {"time": 80, "lat": 6, "lon": 16}


def test_levels_of_one_field_make_the_round_trip_through_a_file(tmp_path):
    dataset = build_dataset(("t",), levels=(850, 500, 250))
    dataset["t"].loc[{"level": 250}] = 2 * dataset["t"].sel(level=850)
    model, _ = train_and_test(task_for(dataset), (["t850"], quick(1)))
    write_netcdf(reduce(model, dataset), tmp_path / "kept.nc")
    rebuilt = reconstruct(model, tmp_path / "kept.nc")["t"]
    assert rebuilt["level"].values.tolist() == [500, 250]
    assert abs(rebuilt - dataset["t"]).sel(level=250).mean() < 0.1
    for name in ("t500", "t250"):
        assert rebuilt.attrs[f"test_worst_{name}"] == model.record["test"][name]["worst"]


def test_reduce_names_levels_that_the_model_does_not_know():
    dataset = build_dataset(("t", "z"), levels=(850, 500, 250))
    known = dataset.sel(level=[850, 500])
    model, _ = train_and_test(task_for(known), (["t500", "t850"], quick(1)))
    reduce(model, known.isel(time=slice(4)))
    reduce(model, [known[["t"]], known[["z"]].sel(level=[850])])
    with pytest.warns(FieldsiftWarning, match="rebuilds t250, z250"):
        reduce(model, dataset.isel(time=slice(4)))


@pytest.mark.parametrize("searched_bytes", [0, 2**27])
def test_a_step_that_one_kept_variable_lacks_is_kept_but_not_estimated(
    searched_bytes, model, kept, monkeypatch
):
    monkeypatch.setattr(empty_steps, "_SEARCHED_BYTES", searched_bytes)
    reduced = reduce(model, [kept[["a"]], kept[["b"]].isel(time=slice(2, None))])
    xr.testing.assert_equal(reduced["a"], kept["a"])
    missing = reconstruct(model, reduced)["tp"].isnull().all(["lat", "lon"])
    assert np.flatnonzero(missing).tolist() == [0, 1]


def test_reduce_refuses_rather_than_lose_steps(model, kept):
    months = kept.assign_coords(time=xr.date_range("2001-01-01", periods=80, freq="MS"))
    later = months[["b"]].assign_coords(time=months["time"] + np.timedelta64(6, "h"))
    with pytest.warns(FieldsiftWarning), pytest.raises(FieldsiftError, match="would lose some"):
        reduce(model, [months[["a"]], later.isel(time=slice(2, None))])
