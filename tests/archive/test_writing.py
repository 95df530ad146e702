import resource

import netCDF4
import numpy as np
import pytest
import xarray as xr

from fieldsift.archive import (
    Variable,
    compute_statistics,
    open_archive,
    split_samples,
    write_netcdf,
)
from fieldsift.errors import FieldsiftError
from fieldsift.workers import connect
from tests.builders import build_dataset


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("fieldsift.archive.layout.BLOCK_BYTES", 6000)
    monkeypatch.setattr("fieldsift.archive.writing._SLAB_BYTES", 20_000)
    monkeypatch.setattr("fieldsift.archive.writing._CHUNK_VALUES", 3 * 8 * 16)


def test_each_sample_is_computed_once_and_a_few_at_a_time(small_blocks, tmp_path):
    truth = build_dataset(["t"], steps=10, members=3, levels=(850, 500), units={"t": "K"})
    archive, calls = open_archive(truth), []

    def compute(indices):
        calls.append(indices)
        return archive.read(indices, ["t500", "t850", "t850"])

    result = archive.derive(compute, {**archive.variables, "copy": Variable("copy")})
    assert not calls
    write_netcdf(result, tmp_path / "out.nc")
    assert sorted(np.concatenate(calls)) == list(range(30))
    assert max(map(len, calls)) == 3
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "out.nc").t, truth.t)
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert file["t"].filters()["zlib"]
        assert "_FillValue" not in file["lat"].ncattrs()


def test_a_cluster_gives_the_same_file_and_statistics(small_blocks, scheduler, save, tmp_path):
    truth = build_dataset()
    archive = open_archive(save(truth))
    split = split_samples(archive)
    with connect(scheduler):
        write_netcdf(archive.to_dataset(), tmp_path / "out.nc")
        statistics = compute_statistics(archive, split)
    xr.testing.assert_identical(statistics.dataset, compute_statistics(archive, split).dataset)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out.nc"), truth)


def test_a_failure_leaves_the_earlier_file_whole(small_blocks, tmp_path):
    truth = build_dataset()
    archive, path = open_archive(truth), tmp_path / "out.nc"
    write_netcdf(truth, path)

    def fail_late(indices):
        if indices.max() > 30:
            raise OSError(28, "No space left on device")
        return archive.read(indices) + 1

    with pytest.raises(FieldsiftError, match=r"Cannot write .*out\.nc: No space left"):
        write_netcdf(archive.derive(fail_late, archive.variables), path)
    assert list(tmp_path.iterdir()) == [path]
    xr.testing.assert_equal(xr.load_dataset(path), truth)


def test_packing_in_the_encoding_is_not_inherited(tmp_path):
    truth = build_dataset(static=["orog"]).chunk(time=7)
    truth.a.encoding = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 262.0}
    write_netcdf(truth, tmp_path / "out.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out.nc"), truth)
    assert truth.a.encoding["scale_factor"] == 0.5


@pytest.mark.parametrize("shift", [0, 1000])
def test_unchanged_fields_keep_a_packing_that_all_their_files_share(tmp_path, shift):
    packing = {"dtype": "int16", "scale_factor": 0.001, "add_offset": 280.0, "_FillValue": -32767}
    fields = 280 + build_dataset(("t",), levels=(850, 500), gaps={"t": np.eye(8, 16, dtype=bool)})
    fields.to_netcdf(tmp_path / "in.nc", encoding={"t": packing})
    lazy = open_archive(tmp_path / "in.nc").to_dataset()
    if shift:
        lazy["t"] = lazy["t"].copy(data=lazy["t"].data + shift)  # This keeps the encoding.
    write_netcdf(lazy, tmp_path / "out.nc")
    original, written = (xr.load_dataset(tmp_path / name)["t"] for name in ("in.nc", "out.nc"))
    assert written.encoding["dtype"] == ("float32" if shift else "int16")
    np.testing.assert_allclose(written, original + shift, rtol=0, atol=1e-4 if shift else 0)


@pytest.mark.parametrize(
    ("name", "dtype", "scale", "fill", "written_as"),
    [
        ("in.zarr", "int16", 1e-3, "_FillValue", "int16"),
        ("in.nc", "int16", 1e-3, "missing_value", "int16"),
        ("in.nc", "int32", 1e-7, "_FillValue", "float64"),
    ],
)
def test_other_packings_come_back_unchanged(tmp_path, name, dtype, scale, fill, written_as):
    fields = 280 + build_dataset(("t",), gaps={"t": np.eye(8, 16, dtype=bool)}).astype(float) / 3
    fields.t.encoding = {"dtype": dtype, "scale_factor": scale, "add_offset": 280.0, fill: -32767}
    path, options = tmp_path / name, {"consolidated": False} if name == "in.zarr" else {}
    (fields.to_zarr if options else fields.to_netcdf)(path, **options)
    write_netcdf(open_archive(path).to_dataset(), tmp_path / "out.nc")
    written = xr.load_dataset(tmp_path / "out.nc").t
    assert written.encoding["dtype"] == written_as
    np.testing.assert_array_equal(written, xr.load_dataset(path, **options).t)


@pytest.mark.parametrize("room", [20_000, 45_000])
def test_a_full_disk_is_named_and_leaves_nothing(small_blocks, tmp_path, room):
    lazy, limits = build_dataset().chunk(time=7), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(FieldsiftError, match=r"Cannot write .*out\.nc: File too large"):
            write_netcdf(lazy, tmp_path / "out.nc")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(4))
def test_blocks_and_chunks_need_not_line_up(small_blocks, tmp_path, seed):
    random = np.random.default_rng(seed)
    truth = build_dataset(["a"], steps=11, levels=(1, 2, 3, 4), static=["orog"])
    truth["count"] = (100 * truth.a.isel(level=0, drop=True)).astype("int16").T
    lazy = truth.chunk({dim: int(random.integers(3, 1 + n)) for dim, n in truth.sizes.items()})
    write_netcdf(lazy, tmp_path / "out.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "out.nc"), truth)
