import numpy as np
import pytest
import torch
import xarray as xr

from fieldsift.fitting import feed
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.upscaling import setting
from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset
from tests.upscaling.tasks import block_means, lesson_on, ratios, train, weather


@pytest.fixture(scope="module")
def lesson():
    return lesson_on(weather(), steps=10)


@pytest.fixture(scope="module")
def upscaler(lesson):
    return Upscaler.train("default", lesson)


def test_it_beats_both_baselines(upscaler, lesson):
    own, cheap = ratios(upscaler, lesson), ratios(Upscaler.train("bicubic + bias", lesson), lesson)
    assert cheap["t"] < 0.6  # The terrain's imprint is a fixed bias.
    assert all(own[name] < min(1, cheap[name]) for name in own)


@pytest.mark.parametrize("frequency", ["7D", "1h"], ids=["long", "short"])
@pytest.mark.parametrize("seed", range(3))
def test_it_never_validates_worse_than_a_baseline(seed, frequency):
    """Unrelated sources, where there is nothing to learn and much to overfit."""
    fine, noise = (
        build_dataset(steps=14, frequency=frequency, seed=each) for each in (seed, seed + 9)
    )
    lesson = lesson_on(fine, block_means(fine + noise, 2), steps=5)
    own, cheap = (
        ratios(Upscaler.train(name, lesson), lesson, "validation")
        for name in ("default", "bicubic + bias")
    )
    assert all(own[name] <= min(1, cheap[name]) + 1e-6 for name in own)


def test_block_means_and_limits_hold_on_new_weather(upscaler):
    coarse = block_means(weather(steps=5, seed=3))[["t", "tcc", "tp"]]
    coarse["tp"] *= 50  # A record must survive.
    fine = upscale(upscaler.to_checkpoint(), coarse).load()
    xr.testing.assert_allclose(block_means(fine), coarse, rtol=1e-5, atol=1e-7)
    assert (fine.tp.min(), fine.tcc.min(), fine.tcc.max()) == (0, 0, 1)


def test_the_network_learns_what_is_not_linear():
    """Stripes whose strength is the size of the block's mean, of either sign."""
    level = build_dataset(["a"], steps=60, shape=(4, 8), smoothness=0).a.values
    fine = build_dataset(["a"], steps=60, frequency="1D", shape=(8, 16))
    blocks = level.repeat(2, axis=1).repeat(2, axis=2)
    fine["a"].values = blocks + 2 * abs(blocks) * np.tile([1, -1], 8)
    errors = []
    for steps in (1, 120):
        lesson = lesson_on(fine, factor=2, steps=steps, recipe={"learning_rate": 0.02})
        errors.append(ratios(Upscaler.train("default", lesson), lesson)["a"])
    assert errors[1] < 0.6 * errors[0]


def test_sunlight_carries_into_an_unseen_season():
    fine = build_dataset(["a"], steps=120, frequency="1D", shape=(24, 16))
    tilt = np.radians(-23.44) * np.cos(2 * np.pi * (fine.time.dt.dayofyear + 10) / 365.25)
    lat = np.radians(fine.lat)
    sunset = np.arccos((-np.tan(lat) * np.tan(tilt)).clip(-1, 1))
    daily = sunset * np.sin(lat) * np.sin(tilt) + np.cos(lat) * np.cos(tilt) * np.sin(sunset)
    fine["rsdt"] = (433 * daily).broadcast_like(fine.a).drop_attrs(deep=False)
    lesson = lesson_on(fine)
    assert ratios(Upscaler.train("default", lesson), lesson)["rsdt"] < 0.4
    assert ratios(Upscaler.train("bicubic + bias", lesson), lesson)["rsdt"] > 0.8


def test_a_drift_within_one_season_is_not_carried_into_another():
    """Stripes that strengthen through January and February, as the Sun happens to."""
    fine = build_dataset(["a"], steps=240, shape=(8, 16))
    fine["a"] += np.linspace(0, 1, 240)[:, None, None] * np.tile([1, -1], 8)
    checkpoint, coarse = train(fine).to_checkpoint(), block_means(fine.isel(time=[0, 1]))
    summer = coarse.assign_coords(time=coarse.time + np.timedelta64(180, "D"))
    np.testing.assert_allclose(
        upscale(checkpoint, summer).a, upscale(checkpoint, coarse).a, atol=1e-5
    )


def test_there_is_no_seam_between_tiles_or_at_the_date_line(upscaler):
    network, engine = upscaler.model.corrector.network, upscaler.engine
    inputs = torch.randn(
        1, network.body[0].in_channels, 14, 8, generator=torch.Generator().manual_seed(0)
    )
    whole = apply_tiled(network, inputs, engine)
    assert whole.std() > 1e-3
    torch.testing.assert_close(apply_tiled(network, inputs, engine, tile=3), whole)
    torch.testing.assert_close(apply_tiled(network, inputs.roll(3, -1), engine), whole.roll(12, -1))


def test_errors_at_the_date_line_are_like_those_elsewhere(upscaler):
    truth = weather(steps=260).isel(time=slice(60, None))
    error = upscale(upscaler.to_checkpoint(), block_means(truth)).tcc - truth.tcc
    by_column = np.sqrt((error**2).mean(["time", "lat"])).values.reshape(8, 4)
    assert by_column[0, 0] < 1.05 * by_column[1:, 0].max()
    assert by_column[-1, -1] < 1.05 * by_column[:-1, -1].max()


def test_the_test_samples_change_nothing(upscaler, lesson):
    fine = weather()
    fine["t"][lesson.pairs.split.test] += 50 * weather(seed=1).orog
    other = train(fine, steps=10).to_checkpoint()
    same = upscaler.to_checkpoint()
    assert other.description["design"] == same.description["design"]
    assert all(torch.equal(other.weights[name], same.weights[name]) for name in same.weights)


def test_gaps_stay_where_they_are():
    land = weather().orog > 0.5
    fine = weather(gaps={"t": land})
    lesson = lesson_on(fine)
    upscaler = Upscaler.train("default", lesson)
    assert ratios(upscaler, lesson)["t"] < 0.5
    coarse = block_means(fine.isel(time=[0, 1]))
    coarse["tp"][0, 1, 2] = np.nan
    result = upscale(upscaler.to_checkpoint(), coarse).load()
    assert (result.t.isnull() == land).all()
    assert result.tp[0, 4:8, 8:12].isnull().all()
    assert (result.tp.isnull().sum(), result.tcc.isnull().sum()) == (16, 0)
    np.testing.assert_allclose(block_means(result).t, coarse.t, rtol=1e-6)


def test_a_new_gap_does_not_upset_other_variables():
    derived = {"ps": lambda f: 1000 * f["orog"] + f["a"] + f["b"], "u": lambda f: f["a"] - f["b"]}
    fine = weather(derived=derived, units={}).assign(
        v=lambda f: f.ps.roll(lon=2) - f.ps.mean("time").roll(lon=2)
    )
    checkpoint, coarse = train(fine).to_checkpoint(), block_means(fine)
    coarse["ps"][:, 1, 2] = np.nan
    assert abs(upscale(checkpoint, coarse).v - fine.v).max() < 4 * fine.v.std()


def test_a_direction_is_sharpened_the_short_way_round():
    derived = {"wdir": lambda f: (20 * f["a"]) % 360}
    lesson = lesson_on(weather(derived=derived, units={"wdir": "degree"}))
    upscaler = Upscaler.train("default", lesson)
    coarse, _ = lesson.pairs.read(lesson.pairs.split.test)
    fine = upscaler.predict(coarse, lesson.pairs.fine.samples, lesson.pairs.split.test)
    assert np.all((fine < 90) | (fine > 270))
    assert ratios(upscaler, lesson)["wdir"] < 1


def test_an_archive_too_large_to_hold_gives_the_same_model(upscaler, lesson, monkeypatch):
    monkeypatch.setattr(feed, "POOL_BYTES", 2**18)
    monkeypatch.setattr(setting, "_COARSE_CELLS_AT_ONCE", 32 * 8)
    streamed = Upscaler.train("default", lesson)
    assert ratios(streamed, lesson) == pytest.approx(ratios(upscaler, lesson), rel=0.01)
