import pickle
import subprocess
import sys

import fsspec
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fieldsift.archive import ReadOptions, open_archive
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


@pytest.fixture
def stored(tmp_path):
    truth = build_dataset(frequency="D")
    truth.chunk(time=10, lon=8).to_zarr(tmp_path / "era.zarr", zarr_format=2)
    return truth


def test_only_the_chunks_of_the_asked_variable_period_and_region_are_fetched(web, stored):
    options = ReadOptions(period="2001-01-11/", longitude="0 90")
    archive = open_archive(f"{web.url}/era.zarr", options, variables="b")
    assert_array_equal(archive.read([3, 1, 4])[:, 0], stored.b[[13, 11, 14], :, :5])
    chunks = [path for path, _ in web.served if path.split("/")[-2] in "abc"]
    assert chunks == ["/era.zarr/b/1.0.0", "/era.zarr/b/3.0.0"]  # Opening looks at both ends.


def test_a_dropped_connection_is_tried_again(web, stored):
    archive = open_archive(f"{web.url}/era.zarr/")
    web.drops = ["/era.zarr/a/2.0.1"] * 2
    assert_array_equal(archive.read([25], ["a"])[0, 0], stored.a[25])
    assert not web.drops


def test_a_connection_that_keeps_dropping_is_an_error_and_never_missing_data(web, stored):
    archive = open_archive(f"{web.url}/era.zarr")
    web.drops = ["/era.zarr/a/2.0.1"] * 10
    with pytest.raises(FieldsiftError, match=rf"Cannot read {web.url}/era\.zarr"):
        archive.read([25])


def test_a_netcdf_file_is_read_by_ranges(web, save):
    truth = build_dataset(["a"], steps=200, shape=(64, 128))
    path = save(truth, "big.nc", encoding={"a": {"chunksizes": (1, 64, 128)}})
    archive = open_archive(f"{web.url}/big.nc")
    assert_array_equal(archive.read([150])[0, 0], truth.a[150])
    assert sum(size for _, size in web.served) < path.stat().st_size / 4
    assert_array_equal(pickle.loads(pickle.dumps(archive)).read([70])[0, 0], truth.a[70])


def test_a_run_on_a_streamed_file_ends_cleanly(web, save, tmp_path):
    save(build_dataset(), "a.nc")
    command = [sys.executable, "-m", "fieldsift", "run", "--pipeline=standardization", "--params"]
    where = f"input={web.url}/a.nc,output={tmp_path / 'out'}"
    ended = subprocess.run([*command, where], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize(("pattern", "ranges"), [("run", True), ("run/*.nc", False)])
def test_a_served_folder_of_files_is_one_archive(web, save, pattern, ranges):
    truth, web.ranges = build_dataset(), ranges
    save(truth[["a"]], "run/a.nc")
    save(truth[["b"]], "run/b.nc", format="NETCDF3_64BIT")
    values = open_archive(f"{web.url}/{pattern}").read(ALL)
    assert_array_equal(values, np.stack([truth.a, truth.b], axis=1))


def test_any_fsspec_store_can_be_read(save, tmp_path):
    truth, store = build_dataset(), fsspec.filesystem("memory")
    store.put_file(save(truth[["a"]]), f"/{tmp_path.name}/a.nc")
    truth[["b"]].to_zarr(f"memory://{tmp_path.name}/b.zarr", zarr_format=2)
    values = open_archive(f"memory://{tmp_path.name}").read(ALL)
    assert_array_equal(values, np.stack([truth.a, truth.b], axis=1))


def test_a_wrong_address_is_named(web):
    with pytest.raises(FieldsiftError, match=r"nothing\.zarr does not exist"):
        open_archive(f"{web.url}/nothing.zarr")
    with pytest.raises(FieldsiftError, match=r"memory:///?nothing\.nc does not exist"):
        open_archive("memory://nothing.nc")
    with pytest.raises(FieldsiftError, match="Cannot open nosuch://"):
        open_archive("nosuch://bucket/era.zarr")
