import json
import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from kedro.io import DatasetError

from fieldsift import datasets
from fieldsift.archive import Split
from fieldsift.reports.page import Page
from tests.builders import build_dataset


def test_json_is_strict_and_takes_numpy(tmp_path):
    dataset = datasets.JSONDataset(str(tmp_path / "a.json"))
    dataset.save({"é": np.array([1.5, np.nan]), "count": np.int64(3), "psnr": math.inf})
    assert dataset.load() == {"é": [1.5, None], "count": 3, "psnr": None}
    assert json.loads(dataset.preview()) == dataset.load()
    with pytest.raises(DatasetError, match="object cannot be written"):
        dataset.save({"bad": object()})
    assert dataset.load()["count"] == 3


def test_json_can_hold_an_object(tmp_path):
    dataset = datasets.JSONDataset(str(tmp_path / "a.json"), holds="fieldsift.archive.Split")
    dataset.save(Split(np.arange(3), np.array([3]), np.array([4, 6])))
    assert dataset.load().test.tolist() == [4, 6]


def test_csv_keeps_every_digit_and_odd_names(tmp_path):
    table = pd.DataFrame({"variable": ["NA", "null"], "error": [0.1 + 0.2, np.nan]})
    dataset = datasets.CSVDataset(str(tmp_path / "a.csv"))
    dataset.save(table)
    pd.testing.assert_frame_equal(dataset.load(), table, check_exact=True)
    assert dataset.preview()["columns"] == ["variable", "error"]


def test_netcdf_round_trip(tmp_path):
    fields = build_dataset(steps=2)
    dataset = datasets.NetCDFDataset(str(tmp_path / "a.nc"))
    dataset.save(fields)
    xr.testing.assert_equal(dataset.load(), fields)
    assert json.loads(dataset.preview())["data_vars"]["a"]["shape"] == [2, 8, 16]


def test_a_page_gives_back_its_answer(tmp_path):
    dataset = datasets.PageDataset(str(tmp_path / "a.html"))
    dataset.save(Page("Selection", 'Keep "tas" & pr.'))
    assert dataset.load().text == 'Selection: Keep "tas" & pr.'
    dataset.save(Page("t_2m_max", ""))
    assert dataset.preview().startswith("<h1>t&#95;2m&#95;max</h1>")


def test_an_archive_with_no_source_is_none():
    dataset = datasets.ArchiveDataset(None)
    assert dataset.load() is None
    assert dataset.version() == datasets.ArchiveDataset(None).version()


def test_an_archive_changes_version_with_its_files_and_options(tmp_path):
    def version(**arguments):
        return repr(datasets.ArchiveDataset(str(tmp_path / "*.nc"), **arguments).version())

    build_dataset(["a"]).to_netcdf(tmp_path / "a.nc")
    versions = [version(), version(variables=["a"]), version(options={"stride": 2})]
    assert version() == versions[0]
    build_dataset(["b"]).to_netcdf(tmp_path / "b.nc")
    assert len({*versions, version()}) == 4


@pytest.mark.parametrize("kind", [datasets.ArchiveDataset, datasets.ScratchDataset])
def test_inputs_cannot_be_saved_to(kind, tmp_path):
    with pytest.raises(DatasetError, match="never"):
        kind(str(tmp_path)).save("data")
