import numpy as np
import pytest
import xarray as xr

from fieldsift.archive import ReadOptions, empty_steps, write_netcdf
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.transfer import doubts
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
    monkeypatch.setattr(doubts, "_CELLS_CHECKED_AT_ONCE", 1)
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
