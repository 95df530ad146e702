import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from fieldsift.archive import (
    ReadOptions,
    Variable,
    compute_statistics,
    open_archive,
    split_samples,
    write_netcdf,
)
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


@pytest.fixture(scope="module")
def ensemble():
    return build_dataset(["t", "z"], steps=3, members=4, levels=(850, 500), leads=(6, 12))


def test_levels_are_variables_and_members_and_leads_samples_by_default(ensemble):
    archive = open_archive(ensemble)
    assert (archive.names, len(archive)) == (("t500", "t850", "z500", "z850"), 24)
    assert len([note for note in archive.notes if "s_as)" in note]) == 3
    index = archive.samples.find("2001-01-01T18 lead 12h member 2")
    expected = ensemble.z.isel(time=1, step=1, member=2).sel(level=500)
    assert_array_equal(archive.read([index], ["z500"])[0, 0], expected)


@pytest.mark.parametrize("levels_as", ["samples", "variables"])
@pytest.mark.parametrize("members_as", ["samples", "variables"])
@pytest.mark.parametrize("leads_as", ["samples", "variables"])
def test_results_go_back_into_the_original_axes(ensemble, levels_as, members_as, leads_as):
    stored = ensemble.transpose("time", "level", "member", "lon", "lat", "step")
    options = ReadOptions(levels_as=levels_as, members_as=members_as, leads_as=leads_as)
    archive = open_archive(stored, options)
    assert len(archive) * len(archive.names) == 2 * 3 * 4 * 2 * 2
    xr.testing.assert_equal(archive.to_dataset().drop_vars("valid_time", errors="ignore"), stored)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, ["t850"]),
        ({}, ["t850", "z500"]),
        ({"levels": 500}, ["z"]),
        ({"levels_as": "samples"}, ["t"]),
        ({"members_as": "variables"}, ["t500_m1", "z850_m3"]),
        ({"members_as": "variables"}, ["t500_m1"]),
        ({"leads_as": "variables", "levels": 850}, ["t_12h"]),
    ],
)
def test_a_reduced_file_reopens_under_the_same_names(ensemble, tmp_path, options, kept):
    archive = open_archive(ensemble, ReadOptions(**options))
    write_netcdf(archive.to_dataset(kept), tmp_path / "kept.nc")
    for again in (archive.options.for_new_files(), None):
        reduced = open_archive(tmp_path / "kept.nc", again, variables=kept, varying=kept)
        assert_array_equal(reduced.read(ALL, kept), archive.read(ALL, kept))
        assert not any(archive.variables[n].conflict(reduced.variables[n]) for n in kept)


def test_rebuilt_levels_are_stacked_even_if_the_input_lacks_them(ensemble):
    whole = open_archive(ensemble)
    saved = {name: Variable.from_dict(whole.variables[name].to_dict()) for name in ("z500", "z850")}
    reduced = open_archive(ensemble[["t"]].sel(level=850), variables=["t850"])
    result = reduced.derive(lambda i: whole.read(i, list(saved)), saved, attrs={"z500": {"a": 1}})
    assert_array_equal(result.z.transpose(*ensemble.z.dims), ensemble.z)
    assert list(result.level) == [850, 500]


def test_axes_can_be_sliced(ensemble):
    archive = open_archive(ensemble, ReadOptions(levels=500, members="1 3", leads=12))
    assert archive.names == ("t", "z")
    expected = ensemble.isel(level=[1], member=[1, 3], step=[1])
    xr.testing.assert_equal(archive.to_dataset().drop_vars("valid_time"), expected)
    with pytest.raises(FieldsiftError, match=r"no level 700\. It has: 850 500"):
        open_archive(ensemble, ReadOptions(levels=700))


def test_a_model_of_one_level_is_not_given_another(ensemble):
    trained = open_archive(ensemble, ReadOptions(levels=850)).variables["t"]
    other = open_archive(ensemble.sel(level=500), varying=["t"]).variables["t"]
    assert trained.conflict(other) == "t is at level 500, not level 850"
    assert "several levels" in trained.conflict(
        open_archive(ensemble, varying=["t"]).variables["t"]
    )


def test_levels_and_members_in_files_of_their_own_are_gathered(save):
    truth = build_dataset(["ta"], steps=3, members=2, levels=(85000, 50000))
    truth.level.attrs["units"] = "Pa"
    paths = [
        save(truth.isel(level=level).isel(member=n, drop=True).assign_attrs(variant_label=f"r{n}"))
        for level in (0, 1)
        for n in (0, 1)
    ]
    archive = open_archive(paths)
    assert archive.names == ("ta500", "ta850")
    assert list(archive.samples.member[:2]) == ["r0", "r1"]
    assert_array_equal(archive.to_dataset().ta.transpose(*truth.ta.dims), truth.ta)


def test_a_field_without_the_axis_is_shared_by_its_samples():
    truth = build_dataset(["t"], steps=3, members=2)
    truth["sun"] = truth.t.isel(member=0, drop=True) + 1
    assert_array_equal(open_archive(truth).read(ALL, ["sun"])[:, 0], truth.sun.values.repeat(2, 0))


def test_a_convective_ensemble_has_levels_as_samples_and_is_split_by_member():
    below_ground = (np.arange(10) < 2)[:, None, None] & (np.arange(16) < 3)
    names = list("abcdefghi")
    truth = build_dataset(
        names, steps=2, members=10, levels=range(1000, 0, -100), gaps={"c": below_ground}
    )
    truth["a"] = truth.a + truth.level
    archive = open_archive(truth)
    assert (archive.names, len(archive)) == (tuple(names), 10 * 2 * 8)
    assert "Levels with gaps are left out: 900 1000." in archive.notes
    split = split_samples(archive)
    assert set(archive.samples.member[split.test]) == {8, 9}
    statistics = compute_statistics(archive, split)
    usual = statistics.climatology(archive.samples, split.test, ["a"]).mean(axis=(1, 2, 3))
    assert statistics.climatology_kind == "by level"
    assert np.allclose(usual, archive.samples.level[split.test], atol=1)
    assert len(open_archive(truth, ReadOptions(keep_levels_with_gaps=True))) == 200


def test_period_and_stride_choose_steps():
    truth = build_dataset(steps=100, frequency="D")
    archive = open_archive(truth, ReadOptions(period="2001-02/2001-03-10", stride=3))
    expected = truth.sel(time=slice("2001-02", "2001-03-10", 3))
    xr.testing.assert_equal(archive.to_dataset(), expected)
    assert len(open_archive(truth, ReadOptions(period="2001-04/"))) == 10
    assert len(open_archive(truth, ReadOptions(period=2001))) == 100
    with pytest.raises(
        FieldsiftError, match=r"no step in the period 2002/2002\. It runs from 2001"
    ):
        open_archive(truth, ReadOptions(period=2002))
    with pytest.raises(FieldsiftError, match="'2001-13' is not a date"):
        open_archive(truth, ReadOptions(period="2001-13"))


@pytest.mark.parametrize("west", [0, -180])
@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("-50 30", [315, 337.5, 0, 22.5]),
        ("310 30", [315, 337.5, 0, 22.5]),
        ("150 -150", [157.5, 180, 202.5]),
    ],
)
def test_a_region_may_cross_greenwich_or_the_date_line(save, west, edges, expected):
    truth = build_dataset(static=["orog"])
    stored = truth.assign_coords(lon=(truth.lon - west) % 360 + west).sortby("lon")
    archive = open_archive(save(stored), ReadOptions(latitude="0 60", longitude=edges))
    box = truth.sel(lat=slice(0, 60), lon=expected)
    assert not archive.grid.periodic
    assert np.all(np.diff(archive.grid.x) == 22.5)
    assert_array_equal(archive.read(ALL, ["a"])[:, 0], box.a)
    assert_array_equal(archive.static[0], box.orog)
    result = archive.to_dataset()
    xr.testing.assert_equal(result.a, stored.a.sel(lat=result.lat, lon=result.lon))


def test_a_region_outside_the_files_is_refused():
    with pytest.raises(FieldsiftError, match="it covers latitude 40 to 47"):
        open_archive(build_dataset(region=(40, 47, 0, 15)), ReadOptions(latitude="0 10"))
