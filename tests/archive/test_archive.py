import json
import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fieldsift
from fieldsift.archive import (
    ReadOptions,
    Variable,
    chunks,
    compute_statistics,
    cubes,
    open_archive,
    split_samples,
)
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


@pytest.fixture(scope="module")
def weather():
    return build_dataset(["a", "b"], derived={"c": lambda f: f.a + f.b / 3}, static=["orog"])


@pytest.fixture
def forms(weather, save, tmp_path):
    weather.chunk(time=7).to_zarr(tmp_path / "weather.zarr", consolidated=False)
    centred = weather.assign_coords(lon=(weather.lon + 180) % 360 - 180).sortby("lon")
    return {
        "NetCDF4": save(weather),
        "NetCDF3": save(weather, format="NETCDF3_CLASSIC"),
        "Zarr": tmp_path / "weather.zarr",
        "by variable": [save(weather[name]) for name in ("orog", "c", "b", "a")],
        "reversed": save(weather.sortby(["time", "lat", "lon"], ascending=False)),
        "transposed": save(centred.transpose("lon", "time", "lat")),
        "renamed": save(weather.rename(time="when", lat="north", lon="east")),
        "dask": weather.chunk(time=9),
    }


def test_every_form_gives_the_same_canonical_archive_and_statistics(weather, forms):
    expected = open_archive(weather)
    statistics = compute_statistics(expected, split_samples(expected)).dataset
    for archive in map(open_archive, forms.values()):
        assert_array_equal(archive.read(ALL), np.stack([weather[name] for name in "abc"], axis=1))
        assert_array_equal(archive.static[0], weather.orog)
        assert_array_equal(archive.samples.valid_time, weather.time)
        assert archive.grid.to_dict() == expected.grid.to_dict()
        assert compute_statistics(archive, split_samples(archive)).dataset.identical(statistics)


def test_a_packed_archive_reads_as_its_files_did(forms, tmp_path):
    fieldsift.pack(forms["by variable"], tmp_path / "weather.fsz", error="1%")
    packed, original = open_archive(tmp_path / "weather.fsz"), open_archive(forms["NetCDF4"])
    assert (packed.names, packed.static_names) == (original.names, original.static_names)
    assert_allclose(packed.read([30, 2]), original.read([30, 2]), atol=0.011)


def test_forms_give_the_same_selection(forms):
    tiny = {"network": {"width": 4, "blocks": 1}, "recipe": {"steps": 4}, "confirm": 1}
    first, *others = (
        fieldsift.select(forms[form], keep=2, **tiny) for form in ("Zarr", "reversed", "transposed")
    )
    assert [other["subsets"] for other in others] == [first["subsets"]] * 2


@pytest.mark.parametrize("seed", range(12))
def test_any_chunking_order_region_and_budget_reads_the_same_values(save, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(chunks, "CACHE_BYTES", int(random.choice([1, 20_000, 10**8])))
    monkeypatch.setattr(chunks, "READ_BYTES", int(random.choice([600, 10**8])))
    truth = build_dataset(["a"], steps=9, members=3, seed=seed)
    stored = truth.roll(lon=random.integers(16), roll_coords=True)
    stored = stored.isel({dim: slice(None, None, random.choice([1, -1])) for dim in truth.dims})
    stored = stored.transpose(*random.permutation(list(truth.dims)).tolist())
    stored_as = {"chunksizes": random.integers(1, np.add(stored.a.shape, 1))} if seed % 3 else {}
    region = ReadOptions(latitude="-40 90", longitude="-70 100")
    archive = open_archive(save(stored, encoding={"a": stored_as}), region)
    expected = truth.a.transpose("time", ...).values.reshape(27, 8, 16)[:, 2:, np.arange(-3, 5)]
    for indices in random.integers(27, size=(2, 11)):
        assert_array_equal(archive.read(indices)[:, 0], expected[indices])


@pytest.fixture
def reads(monkeypatch):
    """The slices of `a` that are read from NetCDF files."""
    log, read = [], cubes._read_netcdf

    def logged(handle, headers, name, key):
        if name == "a":
            log.append(key[0])
        return read(handle, headers, name, key)

    monkeypatch.setattr(cubes, "_read_netcdf", logged)
    monkeypatch.setattr("fieldsift.archive.empty_steps._SEARCHED_BYTES", 0)
    return log


def test_a_chunk_is_read_once_however_its_steps_are_asked_for(save, weather, reads):
    archive = open_archive(save(weather, encoding={"a": {"chunksizes": (10, 8, 16)}}))
    for index in (31, 12, 39, 3, 17, 30):
        archive.read([index])
    assert reads == [slice(0, 10), slice(30, 40), slice(10, 20)]


def test_a_spread_is_even_seeded_and_blind_to_no_hour():
    archive = open_archive(build_dataset(["a"], steps=400))
    chosen = archive.spread(np.arange(400), 50)
    assert_array_equal(chosen // 8, np.arange(50))
    assert set(archive.samples.hour[chosen]) == {0, 6, 12, 18}
    assert_array_equal(chosen, archive.spread(np.arange(400), 50))
    assert not np.array_equal(chosen, archive.spread(np.arange(400), 50, seed=1))
    assert list(archive.spread([3, 5], 50)) == [3, 5]


def test_a_spread_of_a_large_archive_touches_few_chunks(monkeypatch):
    monkeypatch.setattr("fieldsift.archive.archive.CACHE_BYTES", 0)
    archive = open_archive(build_dataset(["a"], steps=5000, shape=(2, 4)).chunk(time=50))
    chosen = archive.spread(np.arange(5000), 200)
    assert (len(set(chosen)), len(set(chosen // 50))) == (200, 24)
    assert set(chosen // 500) == set(range(10))


def test_take_and_select_narrow_an_archive_that_still_pickles(save, weather):
    archive = open_archive(save(weather)).take([4, 5, 9]).select(["c", "a"])
    archive = pickle.loads(pickle.dumps(archive))
    assert (archive.names, set(archive.variables)) == (("a", "c"), {"a", "c", "orog"})
    assert archive.samples.label(2) == "2001-01-03T06:00"
    xr.testing.assert_equal(archive.to_dataset(), weather[["a", "c"]].isel(time=[4, 5, 9]))
    with pytest.raises(FieldsiftError, match="b is not a varying field"):
        archive.read([0], ["b"])
    with pytest.raises(FieldsiftError, match="No sample fits '2005'"):
        archive.samples.find("2005")


def test_asking_for_variables_keeps_the_static_fields(weather):
    repeated = weather.assign(z=weather.orog.broadcast_like(weather.a))
    archive = open_archive(repeated, variables="a")
    assert (archive.names, archive.static_names) == (("a",), ("orog", "z"))
    assert set(archive.skipped) == {"b", "c"}


def test_double_precision_survives_where_values_are_passed_on(weather):
    precise = weather[["a"]].astype(float) + 1e-12
    xr.testing.assert_equal(open_archive(precise).to_dataset(), precise)


def test_a_changed_file_is_never_answered_from_memory(save, weather):
    path = save(weather, "same.nc")
    before = open_archive(path)
    assert open_archive(path).fingerprint == before.fingerprint != before.take([0]).fingerprint
    save(weather + 1, "same.nc")
    assert open_archive(path).fingerprint != before.fingerprint
    assert_array_equal(open_archive(path).read([0])[0, 0], weather.a[0] + 1)
    with pytest.raises(FieldsiftError, match="changed while it was in use"):
        before.read([0])
    assert open_archive(weather).fingerprint != open_archive(weather + 1).fingerprint


@pytest.mark.parametrize("region", [None, (40, 47, -7, 8)])
@pytest.mark.parametrize("west", [0, -180])
def test_results_on_another_grid_follow_the_users_habits(region, west):
    truth = build_dataset(["a"], steps=3, region=region)

    def habitual(dataset):
        relabelled = dataset.assign_coords(lon=(dataset.lon - west) % 360 + west).sortby("lon")
        return relabelled.sortby("lat", ascending=False).transpose("time", "lon", "lat")

    archive = open_archive(habitual(truth))

    def block_means(indices):
        return archive.read(indices).reshape(-1, 1, 4, 2, 8, 2).mean(axis=(3, 5))

    result = archive.derive(block_means, {"a": Variable("a")}, archive.grid.coarsen(2))
    xr.testing.assert_allclose(result, habitual(truth.coarsen(lat=2, lon=2).mean()), atol=1e-6)


def test_sample_times_give_phases_worked_by_hand():
    samples = open_archive(build_dataset(steps=3, start="2004-07-02", frequency="9h")).samples
    assert_allclose(samples.year_phase, (183 + np.array([0, 9, 18]) / 24) / 366)
    assert_allclose(samples.day_phase, [0, 0.375, 0.75])
    assert (samples.step_hours, list(samples.month)) == (9, [7, 7, 7])


@pytest.mark.parametrize(
    ("names", "shape", "message"),
    [(1, (3000, 6000), "the limit is 8,388,608 cells"), (70, (721, 1440), "the limit .* is 64")],
)
def test_too_large_an_archive_is_refused_before_anything_is_read(names, shape, message):
    axes = {"lat": np.linspace(-90, 90, shape[0]), "lon": np.linspace(0, 359.9, shape[1])}
    field = (("time", "lat", "lon"), np.broadcast_to(np.float32(0), (1000, *shape)))
    with pytest.raises(FieldsiftError, match=message):
        open_archive(xr.Dataset({f"v{n}": field for n in range(names)}, axes))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"<html>Log in", "is not a NetCDF"), (b"PK\x03\x04", "zip that is cut")],
)
def test_a_failed_download_in_a_folder_is_named(save, weather, tmp_path, content, message):
    save(weather)
    (tmp_path / "notes.txt").write_text("Converted from GRIB files")
    assert len(open_archive(tmp_path)) == 40
    (tmp_path / "failed.nc").write_bytes(content)
    with pytest.raises(FieldsiftError, match=rf"failed\.nc .*{message}"):
        open_archive(tmp_path)


def test_variables_and_options_survive_json(weather):
    archive = open_archive(build_dataset(levels=(850, 500)), ReadOptions(period=2001, levels=500))
    variable = archive.variables["a"]
    assert Variable.from_dict(json.loads(json.dumps(variable.to_dict()))) == variable
    assert ReadOptions(**json.loads(archive.options.model_dump_json())) == archive.options
    assert archive.options.for_new_files() == ReadOptions(levels=500)
