import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from fieldsift.archive import (
    Statistics,
    compute_statistics,
    moments,
    open_archive,
    split_samples,
    write_netcdf,
)
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

ALL = slice(None)


def learn(dataset):
    archive = open_archive(dataset)
    split = split_samples(archive)
    return archive, split, compute_statistics(archive, split)


@pytest.fixture(scope="module")
def weather():
    derived = {"ps": lambda f: 1e5 + f.a / 8 + f.lat / 90, "wdir": lambda f: (90 * f.a) % 360}
    return build_dataset(["a"], derived=derived, units={"wdir": "degrees"})


def test_streamed_moments_equal_numpys(weather, monkeypatch):
    monkeypatch.setattr("fieldsift.archive.contents.BLOCK_BYTES", 5000)
    _, split, statistics = learn(weather)
    values = weather.ps.values[split.train].astype(float)
    assert statistics.range("ps") == (values.min(), values.max())
    for scaling, axis in (("global", None), ("per-cell", 0)):
        mean, deviation = statistics.moments(["ps"], scaling)
        assert_allclose(mean[0], values.mean(axis), rtol=1e-7)
        assert_allclose(deviation[0], values.std(axis), rtol=1e-6)


@pytest.mark.parametrize("scaling", ["global", "per-cell"])
def test_saved_statistics_encode_and_invert(weather, scaling, tmp_path):
    archive, split, statistics = learn(weather)
    names = ["wdir", "ps", "a"]
    write_netcdf(statistics.select(names).without_climatology().dataset, tmp_path / "saved.nc")
    saved, values = Statistics(xr.load_dataset(tmp_path / "saved.nc")), archive.read(ALL, names)
    encoded = saved.encode(values, names, scaling)
    assert_allclose(encoded[split.train, 2:].std(axis=(0, 2, 3)), 1, atol=0.01)
    assert_allclose(encoded[:, 0], np.sqrt(2) * np.sin(np.radians(values[:, 0])), atol=1e-6)
    assert_allclose(statistics.decode(encoded, names, scaling), values, rtol=2e-7, atol=1e-4)


def test_nothing_outside_the_training_split_reaches_a_statistic(weather):
    _, split, statistics = learn(weather)
    spoiled = weather.where(weather.time <= weather.time[split.train[-1]], 1e9)
    xr.testing.assert_identical(learn(spoiled)[2].dataset, statistics.dataset)


@pytest.mark.parametrize(
    ("steps", "frequency", "kind", "covers_year"),
    [
        (1100, "12h", "by month and hour", True),
        (60, "MS", "by month", True),
        (480, "6h", "by hour", False),
        (24, "MS", "plain mean", True),
        (24, "1h", "plain mean", False),
        (46, "D", "plain mean", False),  # Training ends on 1 February.
    ],
)
def test_climatology_is_as_fine_as_training_allows(steps, frequency, kind, covers_year):
    truth = build_dataset(["a"], steps=steps, frequency=frequency, shape=(2, 4))
    archive, split, statistics = learn(truth)
    assert (statistics.climatology_kind, statistics.covers_year) == (kind, covers_year)
    train, last = truth.a[split.train], truth.time[-1]
    for part in ("month", "hour"):
        if part in kind:
            train = train[getattr(train.time.dt, part) == getattr(last.dt, part)]
    usual = statistics.climatology(archive.samples, [steps - 1], ["a"])
    assert_allclose(usual[0, 0], train.mean("time"), atol=1e-5)


def test_an_unseen_hour_gets_the_plain_mean(weather):
    _, split, statistics = learn(weather)
    later = open_archive(build_dataset(start="2005-01-01T03")).samples
    usual = statistics.climatology(later, [0], ["a"])
    assert_allclose(usual[0, 0], weather.a[split.train].mean("time"), atol=1e-5)


def test_reading_and_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(moments, "READ_BYTES", 200 * 32)
    monkeypatch.setattr(moments, "CLIMATOLOGY_BYTES", 5 * 32)
    statistics = learn(build_dataset(["a"], steps=4000, shape=(2, 4)))[2]
    assert (statistics.coverage, statistics.climatology_kind) == (200 / 2800, "by hour")


def test_a_variable_that_training_never_sees_is_named():
    truth = build_dataset()
    truth.b[:30] = np.inf
    with pytest.raises(FieldsiftError, match="b has no values in the training split"):
        learn(truth)
