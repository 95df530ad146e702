import numpy as np
import pytest
import torch

from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.models import cautious
from fieldsift.upscaling.models.cautious import is_short, lasting_share
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset
from tests.upscaling.tasks import block_means, lesson_on, ratios, weather


def one_day(seed):
    """Hourly fields in which one weather pattern slowly gives way to another."""
    patterns = build_dataset(["a"], steps=2, shape=(32, 64), seed=seed).a.values
    day = build_dataset(["a"], steps=24, frequency="1h", shape=(32, 64))
    turn = np.linspace(0, 0.8 * np.pi, 24)[:, None, None]
    day["a"].values = (np.cos(turn) * patterns[0] + np.sin(turn) * patterns[1]).astype("float32")
    return day


def test_one_days_weather_is_not_carried_to_another_day(monkeypatch):
    lesson, other = lesson_on(one_day(0)), one_day(1)

    def error(name):
        checkpoint = Upscaler.train(name, lesson).to_checkpoint()
        return float((upscale(checkpoint, block_means(other)).a - other.a).std())

    bicubic = error("bicubic")
    assert error("default") < bicubic
    monkeypatch.setattr(cautious, "FEWEST_DAYS", 0)
    assert error("default") > 1.2 * bicubic  # Which is why the full model is not used here.


def test_terrain_and_an_offset_between_sources_are_still_learned():
    fine = weather(steps=24, frequency="1h")[["t"]]
    lesson = lesson_on(fine, block_means(fine) + 5)
    own, cheap = (Upscaler.train(name, lesson) for name in ("default", "bicubic + bias"))
    assert own.name == "cautious"
    assert ratios(own, lesson)["t"] < 1.01 * ratios(cheap, lesson)["t"] < 0.3


@pytest.mark.parametrize(("late", "share"), [([2, 0], 1), ([1, 0], 0.8), ([0, 2], 0), ([-2, 0], 0)])
def test_the_share_of_a_bias_that_lasts(late, share):
    maps = (torch.tensor([[each]], dtype=torch.float32) for each in ([2, 0], late))
    assert lasting_share(*maps, torch.ones(1, 1, 2)).item() == pytest.approx(share)


@pytest.mark.parametrize(
    ("fields", "short"),
    [
        (weather(steps=40, frequency="1D"), True),  # 28 training samples span 27 days.
        (weather(steps=42, frequency="1D"), False),
        (weather(steps=6, frequency="MS"), False),
        (weather(steps=40, frequency="1D").drop_vars("time"), True),
        (weather(steps=170).drop_vars("time"), False),
        (weather(steps=1, leads=range(170)).isel(time=0, drop=True), True),
    ],
)
def test_an_archive_is_short_by_the_days_that_training_spans(fields, short):
    assert is_short(lesson_on(fields).pairs) == short
