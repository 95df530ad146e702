"""Ordinary files that a reader with fixed ideas would refuse."""

import zipfile

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fieldsift.archive import (
    ReadOptions,
    compute_statistics,
    open_archive,
    split_samples,
    write_netcdf,
)
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


def rewritten(archive, folder):
    write_netcdf(archive.to_dataset(), folder / "out.nc")
    return folder / "out.nc"


def test_new_and_old_cds_names_give_one_archive(save):
    old = build_dataset(["t"], steps=6, levels=(850, 500)).rename(lat="latitude", lon="longitude")
    old.level.attrs["units"] = "millibars"
    new = old.rename(time="valid_time", level="pressure_level")
    new = new.assign_coords(number=0, expver=("valid_time", ["0001"] * 6))
    expected = open_archive(save(old))
    mixed = [save(old.isel(time=slice(3))), save(new.isel(valid_time=slice(3, None)))]
    for archive in (open_archive(save(new)), open_archive(mixed)):
        assert (archive.names, archive.skipped) == (("t500", "t850"), {})
        assert_array_equal(archive.read(ALL), expected.read(ALL))
        assert_array_equal(archive.samples.valid_time, old.time)


def test_a_zip_named_nc_gives_both_members(save, tmp_path):
    truth = build_dataset(["t2m", "tp"])
    with zipfile.ZipFile(tmp_path / "download.nc", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.write(save(truth[["t2m"]]), "instant.nc")
        bundle.write(save(truth[["tp"]]), "../accum.nc")
        bundle.writestr("licence.txt", "Read me")
    xr.testing.assert_equal(open_archive(tmp_path / "download.nc").to_dataset(), truth)


@pytest.mark.parametrize("levels", [(500, 850), (500,)])
def test_z_as_orography_and_z_on_levels_are_told_apart(save, levels):
    aloft = build_dataset(["z"], levels=levels)
    surface = build_dataset(["a"], static=["h"], derived={"z": lambda f: f.a * 0 + f.h})
    archive = open_archive([save(surface[["z"]]), save(aloft)])
    assert (archive.names, archive.static_names) == (tuple(f"z{n}" for n in levels), ("z",))
    assert_array_equal(archive.static[0], surface.h)
    xr.testing.assert_equal(archive.to_dataset(), aloft)


@pytest.mark.parametrize(
    ("calendar", "start"),
    [("360_day", "2001-02-30"), ("noleap", "2004-02-28"), ("standard", "2300-02-28")],
)
def test_calendars_and_distant_years_are_preserved(save, tmp_path, calendar, start):
    times = xr.date_range(start, periods=40, freq="D", calendar=calendar, use_cftime=True)
    truth = build_dataset().assign_coords(time=times)
    for source in (save(truth), truth):
        archive = open_archive(source)
        assert list(archive.samples.month[:2]) == [2, 3]
        assert archive.samples.label(0) == f"{start}T00:00"
        as_cftime = xr.coders.CFDatetimeCoder(use_cftime=True)
        result = xr.load_dataset(rewritten(archive, tmp_path), decode_times=as_cftime)
        xr.testing.assert_equal(result, truth)
        assert result.time.encoding["calendar"] == calendar


def test_a_time_axis_of_plain_numbers_works(save, tmp_path):
    truth = build_dataset().assign_coords(time=1850.5 + np.arange(40))
    archive = open_archive(save(truth))
    assert archive.samples.month is None
    assert compute_statistics(archive, split_samples(archive)).climatology_kind == "plain mean"
    xr.testing.assert_equal(xr.load_dataset(rewritten(archive, tmp_path)), truth)
    assert len(open_archive(truth, ReadOptions(period="1860/1870"))) == 10


def test_months_since_are_calendar_months(save):
    months = ("time", 11.5 + np.arange(3), {"units": "months since 1960-01-01"})
    samples = open_archive(save(build_dataset(steps=3).assign_coords(time=months))).samples
    assert [samples.label(i)[:10] for i in range(3)] == ["1960-12-16", "1961-01-16", "1961-02-16"]


def test_wrf_mass_fields_work_and_staggered_ones_are_listed(save, tmp_path):
    plain = build_dataset(["T2"], steps=3, region=(30, 37, 100, 115))
    mass = ("Time", "south_north", "west_east")
    lat, lon = (np.broadcast_to(c, (3, 8, 16)) for c in xr.broadcast(plain.lat, plain.lon))
    wrf = xr.Dataset(
        {
            "Times": ("Time", [f"2008-10-26_{hour}:00:00".encode() for hour in (12, 15, 18)]),
            "T2": (mass, plain.T2.values),
            "U": ((*mass[:2], "west_east_stag"), np.ones((3, 8, 17))),
            "XLAT": (mass, lat, {"units": "degree_north"}),
            "XLONG": (mass, lon, {"units": "degree_east"}),
        }
    )
    archive = open_archive(save(wrf, "run/wrfout_d01").parent)
    assert archive.names == ("T2",)
    assert list(archive.skipped) == ["U"]
    assert "staggered" in archive.skipped["U"]
    assert list(archive.samples.hour) == [12, 15, 18]
    assert archive.grid.locate(32, 103) == (2, 3)
    assert_array_equal(open_archive(rewritten(archive, tmp_path)).read(ALL)[:, 0], plain.T2)


def test_axes_are_transposed_by_name_on_a_square_grid_and_restored(save):
    truth = build_dataset(shape=(8, 8))
    for order in [("time", "lon", "lat"), ("lon", "lat", "time")]:
        archive = open_archive(save(truth.transpose(*order)))
        assert_array_equal(archive.read(ALL, ["a"])[:, 0], truth.a)
        xr.testing.assert_equal(archive.to_dataset(), truth.transpose(*order))


@pytest.mark.parametrize("dated", [True, False])
def test_graphcasts_own_layout_gets_its_valid_times(save, tmp_path, dated):
    truth = build_dataset(steps=4, start="2022-01-01T06")
    leads = truth.time.values - np.datetime64("2022-01-01")
    own = truth.assign_coords(time=leads).expand_dims("batch")
    if dated:
        own = own.assign_coords(datetime=(("batch", "time"), [truth.time.values]))
    else:
        assert open_archive(save(own)).samples.valid_time is None
    archive = open_archive(save(own), ReadOptions(start=None if dated else "2022-01-01"))
    assert_array_equal(archive.samples.valid_time, truth.time)
    assert list(archive.samples.lead) == [6, 12, 18, 24]
    xr.testing.assert_equal(archive.to_dataset().a.variable, own.a.variable)
    again = open_archive(rewritten(archive, tmp_path))
    assert_array_equal(again.samples.valid_time, truth.time)


def test_each_graphcast_file_can_be_given_its_own_start(save):
    leads = np.array([6, 12], "timedelta64[h]").astype("timedelta64[ns]")
    runs = [build_dataset(steps=2, seed=seed).assign_coords(time=leads) for seed in (0, 1)]
    paths = [save(run.expand_dims("batch")) for run in runs]
    archive = open_archive(paths, ReadOptions(start="2022-01-01 2022-01-05"))
    assert archive.samples.label(2) == "2022-01-05T06:00 lead 6h"
    assert_array_equal(archive.to_dataset().a, [run.a for run in runs])
    with pytest.raises(FieldsiftError, match="start has 3 dates"):
        open_archive(paths, ReadOptions(start="2021 2022 2023"))


@pytest.mark.parametrize(("y", "x"), [("rlat", "rlon"), ("y", "x"), ("nj", "ni")])
def test_projected_grids_are_not_periodic_and_helpers_are_not_fields(save, tmp_path, y, x):
    truth = build_dataset(["tas"], attrs={"tas": {"grid_mapping": "crs"}}).rename(lat=y, lon=x)
    rows, columns = np.indices((8, 16))
    truth = truth.assign_coords({y: np.arange(8.0), x: 22.5 * np.arange(16)})
    truth = truth.drop_vars([y, x]) if y == "nj" else truth
    truth = truth.assign_coords(lat=((y, x), 40 + rows + columns / 9), lon=((y, x), columns - 3.0))
    truth["crs"] = ((), 0, {"grid_mapping_name": "lambert_conformal_conic"})
    truth["lat_bnds"] = ((y, x, "vertex"), np.zeros((8, 16, 4)))
    archive = open_archive(save(truth))
    assert (archive.names, archive.static_names, archive.skipped) == (("tas",), (), {})
    assert not archive.grid.periodic
    result = xr.load_dataset(rewritten(archive, tmp_path))
    xr.testing.assert_identical(result.tas, truth.tas)
    assert result.crs.attrs == truth.crs.attrs


def test_files_of_one_variable_each_merge_on_their_common_span(save, tmp_path):
    truth = build_dataset(steps=10, units={"a": "K", "b": "m s**-1"})
    save(truth[["a"]].isel(time=slice(8)), "a/all.nc")
    save(truth[["b"]].isel(time=slice(2, 5)), "b/early.nc")
    late = truth.b.isel(time=slice(5, None))
    save(late.assign_attrs(units="M/S"), "b/late.nc")
    archive = open_archive(tmp_path)
    xr.testing.assert_equal(archive.to_dataset(), truth[["a", "b"]].isel(time=slice(2, 8)))
    assert "2001-01-01T12:00 to 2001-01-02T18:00" in archive.notes[0]
    assert archive.compromises.trimmed == ("a", "b")
    save(late.assign_attrs(units="knots"), "b/late.nc")
    with pytest.raises(FieldsiftError, match=r"b is in 'm s\*\*-1' in .*early.* 'knots' in .*late"):
        open_archive(tmp_path)


def test_variables_with_no_common_step_or_calendar_are_refused(save):
    first = save(build_dataset(["a"]))
    with pytest.raises(FieldsiftError, match=r"(?s)no step in common.*b: 2002-01-01"):
        open_archive([first, save(build_dataset(["b"], start="2002"))])
    with pytest.raises(FieldsiftError, match="count time differently"):
        open_archive([first, save(build_dataset(["b"], calendar="noleap"))])


@pytest.mark.parametrize("located", [True, False])
def test_unstructured_cells_are_refused_with_a_regridding_command(save, located):
    cells = build_dataset().stack(cell=["lat", "lon"]).reset_index("cell")
    with pytest.raises(FieldsiftError, match=r"(?s)cells\.nc.*unstructured.*cdo remapcon"):
        open_archive(save(cells if located else cells.drop_vars(["lat", "lon"]), "cells.nc"))


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT", "grib"])
def test_a_truncated_file_is_named(save, save_grib, form):
    if form == "grib":
        path = save_grib({"paramId": 167, "step": step, "corner": step} for step in (0, 6))
    else:
        path = save(build_dataset(), format=form, engine="netcdf4")
    assert len(open_archive(path)) > 1
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(FieldsiftError, match=rf"{path.name}.*cut short"):
        open_archive(path)


def test_an_empty_glob_and_an_unknown_variable_are_named(save, tmp_path):
    with pytest.raises(FieldsiftError, match=r"matches .*\*\.grib"):
        open_archive(tmp_path / "*.grib")
    with pytest.raises(FieldsiftError, match=r"no variable t2M\. Did you mean t2m\?"):
        open_archive(save(build_dataset(["t2m", "tp"])), variables=["t2M"])


@pytest.mark.parametrize("step", [0, [0]])
def test_one_variable_at_one_step_is_read_but_cannot_be_split(save, step):
    truth = build_dataset(["a"], static=["orog"]).isel(time=step)
    archive = open_archive(save(truth))
    assert (archive.names, archive.static_names, len(archive)) == (("a",), ("orog",), 1)
    xr.testing.assert_equal(archive.to_dataset(), truth[["a"]])
    with pytest.raises(FieldsiftError, match="1 time step"):
        split_samples(archive)


def test_files_of_one_step_each_make_a_series(save):
    truth = build_dataset(steps=3, static=["hills"])
    archive = open_archive([save(truth.isel(time=step)) for step in (2, 0, 1)])
    assert archive.static_names == ("hills",)
    xr.testing.assert_equal(archive.to_dataset(), truth.drop_vars("hills"))


def test_running_totals_directions_and_supersaturation_are_understood(save):
    truth = build_dataset(
        steps=1,
        leads=range(1, 25),
        derived={
            "tp": lambda f: abs(f.a).cumsum("step"),
            "wdir": lambda f: (10 * f.b) % 360,
            "r": lambda f: (90 + 10 * f.c).clip(max=100.1),
        },
        units={"tp": "kg m**-2", "wdir": "Degree true", "r": "%"},
    )
    archive = open_archive(save(truth.isel(time=0)))
    assert "tp is accumulated since the start of the forecast." in archive.notes
    assert check_quality(summarize(archive))["warnings"] == []
    statistics = compute_statistics(archive, split_samples(archive))
    assert statistics.owners(["tp", "wdir"]) == (0, 1, 1)
    assert statistics.deviation("wdir") == pytest.approx(10, rel=0.1)
    assert_allclose(
        np.cos(np.radians(statistics.climatology(archive.samples, [0], ["wdir"]))), 1, atol=0.02
    )


def test_monthly_means_are_not_paired_with_daily_values():
    daily, monthly = (build_dataset([n], frequency=f) for n, f in [("a", "D"), ("b", "MS")])
    with pytest.raises(FieldsiftError, match="b has at most one step a month, but a has more"):
        open_archive([daily, monthly])


def test_daily_means_stamped_at_midnight_and_at_noon_are_matched():
    early, late = (
        build_dataset([n], frequency="D", start=f"2001-01-01T{n[1:]}") for n in ("a00", "b12")
    )
    assert_array_equal(open_archive([early, late]).read(ALL)[:, 1], late.b12)


def test_dates_spelt_as_numbers_are_dates():
    truth = build_dataset(steps=3).assign_coords(time=[19911101, 19911201, 19920101])
    assert list(open_archive(truth.rename(time="date")).samples.month) == [11, 12, 1]


def test_a_bare_array_with_numbered_axes_loses_nothing():
    values = build_dataset(["a"], steps=20, shape=(4, 400)).a.values
    numbers = {"lat": np.arange(4), "lon": np.arange(400)}
    archive = open_archive(xr.DataArray(values, numbers, ["n", "lat", "lon"]))
    assert not archive.grid.geographic
    assert_array_equal(archive.read(ALL)[:, 0], values)


@pytest.mark.parametrize("name", ["tree.nc", "tree.zarr"])
def test_variables_in_groups_are_listed_and_a_file_with_no_others_is_refused(tmp_path, name):
    truth = build_dataset()

    def save_groups(groups, path):
        tree = xr.DataTree.from_dict(groups)
        tree.to_netcdf(path) if name.endswith(".nc") else tree.to_zarr(path, consolidated=False)
        return path

    mixed = save_groups({"/": truth[["a"]], "/sea/ice": truth[["b"]]}, tmp_path / name)
    assert open_archive(mixed).skipped == {"/sea/ice/b": "only the root group is read"}
    with pytest.raises(FieldsiftError, match="has its variables in groups, such as /grid/a"):
        open_archive(save_groups({"/grid": truth}, tmp_path / f"only_{name}"))


def test_a_direction_in_degrees_from_north_is_a_field_and_no_latitude():
    archive = open_archive(build_dataset(["wdir"], units={"wdir": "degrees from north"}))
    assert archive.variables["wdir"].is_angle


def test_lists_may_be_separated_by_commas():
    levels = ReadOptions(levels="850,500")
    archive = open_archive(build_dataset(levels=(850, 700, 500)), levels, variables="a,c")
    assert archive.names == ("a500", "a850", "c500", "c850")


@pytest.mark.parametrize(
    ("values", "units", "labels"),
    [
        ([0, 6], "hrs since 2001-01-01 00:00:00 UTC", "2001-01-01T00:00 2001-01-01T06:00"),
        (
            np.float32(55152 + np.r_[1, 2] / 24),
            "days since 1850-1-1",
            "2001-01-01T01:00 2001-01-01T02:00",
        ),
        (
            np.float32([885360.25, 885360.5]),
            "hours since 1900-1-1",
            "2001-01-01T00:15 2001-01-01T00:30",
        ),
        (["20010101", "20010201"], "", "2001-01-01T00:00 2001-02-01T00:00"),
        ([0.5, 1.5], "months since 0000-01-01", "0.5 1.5"),
    ],
)
def test_times_are_read_as_their_writer_meant_them(values, units, labels):
    truth = build_dataset(steps=2).assign_coords(time=("time", values, {"units": units}))
    assert list(map(open_archive(truth).samples.label, range(2))) == labels.split()


def test_steps_that_cannot_be_placed_in_time_are_refused(save):
    truth = build_dataset(steps=3)
    with pytest.raises(FieldsiftError, match="has missing values in time"):
        open_archive(save(truth.assign_coords(time=truth.time.where([1, 1, 0]))))
    with pytest.raises(FieldsiftError, match="give them a time coordinate"):
        open_archive([truth.isel(time=step, drop=True) for step in range(3)])


def test_a_fill_value_and_a_scale_may_be_text():
    truth = build_dataset(["a"], gaps={"a": np.arange(16) < 5})
    spelt = truth.a.fillna(-9999).assign_attrs(missing_value="-9999.0", scale_factor="2")
    np.testing.assert_array_equal(open_archive(spelt).read(slice(None))[:, 0], 2 * truth.a)


def test_an_input_of_another_type_is_named():
    with pytest.raises(FieldsiftError, match="not DataTree"):
        open_archive(xr.DataTree(build_dataset()))


def test_levels_as_samples_beside_a_namesake_are_found_again_for_a_model():
    upper, surface = build_dataset(["t"], levels=(850, 500)), build_dataset(["t"], seed=1)
    assert open_archive([upper, surface], ReadOptions(levels_as="samples")).names == (
        "t",
        "t_levels",
    )
    again = open_archive([upper, surface], variables="t_levels", varying=["t_levels"])
    assert (again.names, len(again)) == (("t_levels",), 80)
