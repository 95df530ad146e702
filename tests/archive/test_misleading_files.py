"""Ordinary files that give wrong numbers, and no error, when they are read naively."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fieldsift.archive import compute_statistics, open_archive, split_samples, write_netcdf
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


def packed(offset):
    scale = {"scale_factor": 2e-4, "add_offset": offset}
    return {"t2m": {"dtype": "int16", "_FillValue": -32767, **scale}}


def test_each_file_is_unpacked_by_its_own_scale_and_output_inherits_none(save, tmp_path):
    truth = build_dataset(["t2m"], steps=4)
    truth["t2m"] = truth.t2m + xr.DataArray([275.5, 275.5, 295.5, 295.5], dims="time")
    halves = truth.isel(time=[0, 1]), truth.isel(time=[2, 3])
    paths = [save(half, encoding=packed(o)) for half, o in zip(halves, (275.0, 295.0), strict=True)]
    write_netcdf(open_archive(paths).to_dataset(), tmp_path / "out.nc")
    result = xr.load_dataset(tmp_path / "out.nc")
    assert_allclose(result.t2m, truth.t2m, atol=2e-4)
    assert "scale_factor" not in result.t2m.encoding


def test_final_data_are_preferred_to_provisional_and_never_added_to_them(save):
    truth = build_dataset(["t2m"], steps=4) + 280
    final = truth.where(truth.time <= truth.time[1])
    provisional = (truth + 1).where(truth.time >= truth.time[1])
    both = xr.concat([provisional, final], xr.DataArray([5, 1], dims="expver"))
    archive = open_archive(save(both.transpose("time", "expver", ...)))
    assert_array_equal(archive.read(ALL)[:, 0], [*truth.t2m[:2], *truth.t2m[2:] + 1])


def test_a_final_file_supersedes_an_overlapping_provisional_one(save):
    truth = build_dataset(["t2m"], steps=3)
    early = (truth + 1).assign_coords(expver=("time", ["0001", "0005", "0005"])).isel(time=[1, 2])
    final = truth.assign_coords(expver=("time", ["0001"] * 3)).isel(time=[0, 1])
    values = open_archive([save(early), save(final)]).read(ALL)[:, 0]
    assert_array_equal(values, [truth.t2m[0], truth.t2m[1], truth.t2m[2] + 1])


def test_opposite_latitude_orders_are_aligned_and_results_follow_the_input(save):
    truth = build_dataset(steps=4)
    falling = truth.sortby("lat", ascending=False)
    archive = open_archive([save(falling.isel(time=[0, 1])), save(truth.isel(time=[2, 3]))])
    assert_array_equal(archive.read(ALL, ["a"])[:, 0], truth.a)
    xr.testing.assert_equal(archive.to_dataset(), falling)


def test_longitudes_are_compared_modulo_360_and_their_labels_restored(save):
    truth = build_dataset(steps=4)
    centred = truth.assign_coords(lon=(truth.lon + 180) % 360 - 180).sortby("lon")
    archive = open_archive([save(centred.isel(time=[0, 1])), save(truth.isel(time=[2, 3]))])
    assert archive.grid.periodic
    assert_array_equal(archive.read(ALL, ["a"])[:, 0], truth.a)
    xr.testing.assert_equal(archive.to_dataset(), centred)


def test_a_box_across_greenwich_is_contiguous_and_does_not_wrap(save):
    truth = build_dataset(region=(40, 47, -7, 8))
    stored = truth.assign_coords(lon=truth.lon % 360).sortby("lon")
    archive = open_archive(save(stored))
    assert not archive.grid.periodic
    assert_array_equal(archive.grid.x, np.arange(-7, 9))
    assert_array_equal(archive.read(ALL, ["a"])[:, 0], truth.a)
    xr.testing.assert_equal(archive.to_dataset(), stored)


def test_float32_and_float64_coordinates_are_one_grid_but_a_shifted_one_is_refused(save):
    truth = build_dataset(steps=4, region=(40.1, 40.8, 0.1, 1.6))
    first, later = save(truth.isel(time=[0, 1]), "first.nc"), truth.isel(time=[2, 3])
    assert len(open_archive([first, save(later.assign_coords(lat=later.lat.astype("f4")))])) == 4
    shifted = save(later.assign_coords(lat=later.lat + 0.05), "shifted.nc")
    with pytest.raises(FieldsiftError, match=r"first\.nc and .*shifted\.nc are on different grids"):
        open_archive([first, shifted])


def test_an_identical_repeat_counts_once_and_a_differing_one_is_refused(save):
    truth = build_dataset(steps=4, frequency="1h")
    first = save(truth.isel(time=[0, 1, 2]), "first.nc")
    archive = open_archive([first, save(truth.isel(time=[2, 3]))])
    assert_array_equal(archive.read(ALL, ["b"])[:, 0], truth.b)
    with pytest.raises(FieldsiftError, match=r"a at 2001-01-01T02:00 .*first\.nc.*other\.nc"):
        open_archive([first, save(truth.isel(time=[2, 3]) + 0.01, "other.nc")])


def test_every_field_of_a_mixed_grib_is_found_and_no_index_is_left(save_grib, tmp_path):
    kinds = {
        "t2m": {"paramId": 167},
        "t850": {"paramId": 130, "typeOfLevel": "isobaricInhPa", "level": 850},
        "t_hybrid": {"paramId": 130, "typeOfLevel": "hybrid", "level": 1},
        "tp": {"paramId": 228, "stepType": "accum", "startStep": 0},
        "var250": {"centre": 7, "table2Version": 2, "indicatorOfParameter": 250},
        "var251": {"centre": 7, "table2Version": 2, "indicatorOfParameter": 251},
    }
    path = save_grib(
        {**keys, "endStep": step, "corner": 100 * number + step}
        for number, keys in enumerate(kinds.values())
        for step in (6, 12)
    )
    archive = open_archive(path)
    assert archive.names == tuple(kinds)
    assert_allclose(archive.read([1])[0, :, -1, 0], 100 * np.arange(6) + 12)
    assert list(tmp_path.iterdir()) == [path]


def test_grib_accumulations_from_earlier_starts_line_up_with_analyses(save_grib):
    analyses = [{"paramId": 167, "dataTime": 100 * hour, "corner": hour} for hour in (6, 12, 18)]
    totals = [
        {"paramId": 228, "dataTime": 100 * start, "step": step, "corner": start + step}
        for start, step in [(0, 6), (0, 12), (12, 6)]
    ]
    archive = open_archive(save_grib(totals + analyses))
    assert_allclose(archive.read(ALL)[:, :, -1, 0], [[6, 6], [12, 12], [18, 18]])
    assert archive.to_dataset().tp.dims == ("time", "latitude", "longitude")


def test_leads_that_share_a_valid_time_are_both_kept_and_never_split_apart(save):
    truth = build_dataset(steps=20, frequency="12h", leads=(0, 12, 24))
    archive = open_archive(save(truth))
    split, valid = split_samples(archive), archive.samples.valid_time
    assert len(archive) == 60
    assert valid[split.train].max() < valid[split.validation].min()
    assert valid[split.validation].max() < valid[split.test].min()
    index = archive.samples.find("2001-01-02T00 lead 12h")
    assert_array_equal(archive.read([index], ["a"])[0, 0], truth.a[1, 1])
    xr.testing.assert_equal(archive.to_dataset().drop_vars("valid_time"), truth)


@pytest.mark.parametrize("merged", [False, True])
def test_monthly_means_stamped_at_different_hours_make_complete_samples(save, merged):
    truth = build_dataset(["t2m", "tp"], steps=24, frequency="MS")
    late = truth[["tp"]].assign_coords(time=truth.time + np.timedelta64(6, "h"))
    parts = [xr.merge([truth[["t2m"]], late], join="outer")] if merged else [truth[["t2m"]], late]
    archive = open_archive([save(part) for part in parts])
    assert_array_equal(archive.read(ALL), truth.to_dataarray().transpose("time", ...))
    assert sum("matched by month" in note for note in archive.notes) == 1
    assert (archive.compromises.matched_by, archive.compromises.trimmed) == ("month", ())


def test_rain_that_is_negative_by_rounding_is_accepted_and_keeps_its_lower_limit(save):
    rain = {"tp": lambda f: np.maximum(f.a * 1e-3, -7e-18)}
    archive = open_archive(save(build_dataset(derived=rain, units={"tp": "m"})))
    assert check_quality(summarize(archive))["warnings"] == []
    assert archive.variables["tp"].limits == (0, np.inf)


def test_gaps_stay_out_of_statistics_and_out_of_other_fields(save):
    land = np.arange(16) < 5
    moving = np.random.default_rng(0).random((40, 8, 16)) < 0.2
    truth = build_dataset(gaps={"a": land, "b": moving})
    archive = open_archive(save(truth))
    split = split_samples(archive)
    statistics = compute_statistics(archive, split)
    for name in "ab":
        assert statistics.deviation(name) == pytest.approx(
            np.nanstd(truth[name][split.train]), 1e-5
        )
    encoded = statistics.encode(archive.read(ALL), archive.names, "per-cell")
    assert_array_equal(np.isnan(encoded), truth.to_dataarray().transpose("time", ...).isnull())
    assert_array_equal(statistics.valid(["a"])[0, 0], ~land)


def test_an_undeclared_fill_value_is_named(save):
    truth = build_dataset(gaps={"b": np.arange(16) < 5}).fillna(1e20)
    with pytest.raises(FieldsiftError, match=r"b holds 1e\+20"):
        check_quality(summarize(open_archive(save(truth))))


def test_an_empty_variable_is_skipped_and_an_empty_step_is_left_out_and_counted(save):
    third_step = np.arange(6)[:, None, None] == 2
    truth = build_dataset(steps=6, gaps={"a": third_step, "c": np.array(True)})
    archive = open_archive(save(truth))
    assert archive.skipped == {"c": "all its values are missing"}
    assert_array_equal(archive.read(ALL, ["b"])[:, 0], truth.b[[0, 1, 3, 4, 5]])
    assert any(note.startswith("1 of 6 samples are left out") for note in archive.notes)
    xr.testing.assert_equal(archive.to_dataset(["b"]), truth[["b"]])
    derived = archive.derive(lambda i: archive.read(i, ["b"]), {"b": archive.variables["b"]})
    xr.testing.assert_equal(derived, truth[["b"]].where(~third_step))


def test_unchanging_fields_are_static_unless_a_model_says_otherwise(save):
    constant = {"zero": lambda f: f.a * 0, "repeated": lambda f: f.a * 0 + f.hills}
    truth = build_dataset(["a"], static=["hills"], derived=constant)
    once = truth.hills.expand_dims(time=[np.datetime64("1979-01-01", "ns")]).rename("once")
    paths = [save(truth), save(once)]
    archive = open_archive(paths)
    assert (archive.names, len(archive)) == (("a",), 40)
    assert archive.static_names == ("hills", "once", "repeated", "zero")
    assert_array_equal(archive.static[:3], [truth.hills] * 3)
    forced = open_archive(paths, varying=["zero"])
    statistics = compute_statistics(forced, split_samples(forced))
    for scaling in ("global", "per-cell"):
        assert not statistics.encode(forced.read(ALL, ["zero"]), ["zero"], scaling).any()


def test_a_field_that_is_zero_but_for_one_step_is_not_static(save):
    rare = {"snow": lambda f: f.a * (f.time == f.time[277])}
    assert "snow" in open_archive(save(build_dataset(steps=400, derived=rare))).names


@pytest.mark.parametrize("shape", [(721, 8), (89, 81)])
def test_odd_shapes_come_back_from_every_network(shape):
    import torch

    from fieldsift.networks.resnet import ResNet
    from fieldsift.networks.unet import UNet

    archive = open_archive(build_dataset(steps=1, shape=shape))
    for network in (ResNet, UNet):
        with torch.no_grad():
            result = network(3, 2, shape[1], width=4)(torch.from_numpy(archive.read([0])))
        assert result.shape == (1, 2, *shape)


def test_a_repeated_meridian_counts_once_and_comes_back(save):
    truth = build_dataset()
    closed = xr.concat([truth, truth.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")
    archive = open_archive(save(closed))
    assert (archive.grid.shape, archive.grid.periodic) == ((8, 16), True)
    xr.testing.assert_equal(archive.to_dataset(), closed)


@pytest.mark.filterwarnings("ignore:variable 'a' has multiple fill values")
@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("int16", {"scale_factor": 0.013, "add_offset": 271.7, "_FillValue": np.int16(-3)}),
        ("int16", {"scale_factor": np.float32(0.013), "add_offset": np.float32(271.7)}),
        ("int8", {"scale_factor": np.float32(0.4), "_FillValue": np.int8(-1), "_Unsigned": "true"}),
        ("int32", {"_FillValue": np.int32(-3), "missing_value": np.int32([5, 7])}),
        ("float32", {"add_offset": 0.1, "missing_value": np.float32(-9)}),
    ],
)
def test_stored_numbers_are_unpacked_as_xarray_does(save, dtype, attrs):
    stored = (10 * build_dataset(["a"], steps=3)).astype(int).astype(dtype)
    path = save(stored.assign(a=stored.a.assign_attrs(attrs)))
    assert_array_equal(open_archive(path).read(ALL)[:, 0], xr.load_dataset(path).a.astype("f4"))


def test_a_fill_value_that_is_declared_in_another_precision_is_still_missing(save):
    truth = build_dataset(["a"], gaps={"a": np.arange(16) < 5})
    path = save(truth.assign(a=truth.a.fillna(1e20).assign_attrs(missing_value=1e20)))
    assert_array_equal(open_archive(path).read(ALL)[:, 0], truth.a)
