"""An archive that is too large to be searched for empty steps gives what a small one does."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from fieldsift.archive import compute_statistics, open_archive, split_samples
from fieldsift.archive.inspection import inspect
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr("fieldsift.archive.empty_steps._SEARCHED_BYTES", 0)


def with_empty_a(steps):
    return build_dataset(gaps={"a": np.isin(np.arange(40), steps)[:, None, None]})


def test_an_empty_step_is_missing_in_every_field_but_is_still_written():
    truth = with_empty_a([7])
    truth.b[7] = 1000
    archive = open_archive(truth)
    assert_array_equal(np.isnan(archive.read([6, 7], ["b"])).mean(axis=(1, 2, 3)), [0, 1])
    statistics = compute_statistics(archive, split_samples(archive))
    assert_allclose(statistics.deviation("b"), truth.b[:28].drop_isel(time=7).std(), rtol=1e-5)
    xr.testing.assert_equal(archive.to_dataset(), truth)


def test_it_is_counted_and_is_no_missing_cell():
    truth = with_empty_a([7, 20])
    found = inspect(truth)
    assert found["notes"][0].startswith("In 2 of the 40 samples read")
    assert [variable["missing"] for variable in found["variables"].values()] == [0, 0, 0]
    (warning,) = check_quality(summarize(open_archive(truth)))["warnings"]
    assert warning.startswith("a is missing everywhere in 2 of the samples read")


@pytest.mark.parametrize("steps", [range(30), range(33, 40)])
def test_a_field_that_begins_late_or_ends_early_cuts_the_samples(steps):
    truth = with_empty_a(steps)
    assert_array_equal(open_archive(truth).samples.valid_time, truth.time.drop_isel(time=steps))


def test_an_accumulation_that_lacks_lead_0_starts_no_search():
    truth = build_dataset(leads=(0, 6, 12), gaps={"a": np.arange(3)[:, None, None] == 0})
    assert len(open_archive(truth)) == 40 * 3 - 1


def test_a_hole_over_a_whole_part_of_the_split_is_named():
    with pytest.raises(FieldsiftError, match=r"validation split \(2001-01-08.* values of a are"):
        split_samples(open_archive(with_empty_a(range(27, 35))))


def test_means_with_different_stamps_that_were_merged_into_one_file_are_matched():
    truth = build_dataset(["t2m", "tp"], steps=24, frequency="MS")
    late = truth.tp.assign_coords(time=truth.time + np.timedelta64(6, "h"))
    archive = open_archive(xr.merge([truth.t2m, late], join="outer"))
    assert_array_equal(archive.read(slice(None)), truth.to_dataarray().transpose("time", ...))
