from dataclasses import replace

import numpy as np
import pytest

from fieldsift.archive import open_archive
from fieldsift.fitting.context import Clock, position, standardize_static
from tests.builders import build_dataset


def test_the_sun_stands_where_the_almanac_says():
    dataset = build_dataset(steps=4, shape=(180, 360), start="2001-06-21")
    archive, indices = open_archive(dataset), np.arange(4)
    clock = Clock.of(archive.samples, indices, covers_year=False)
    daily_mean, _, _, height = clock.channels(archive.samples, indices, archive.grid)[1]
    overhead = np.unravel_index(height.argmax(), height.shape)
    assert archive.grid.latitude[overhead] == pytest.approx(23.4, abs=0.6)
    assert archive.grid.longitude[overhead] == 90  # Noon there at 06 UTC.
    assert np.ptp(daily_mean[:23]) < 1e-6  # The polar night.
    assert daily_mean[-1, 0] == daily_mean.max()


def test_one_hour_a_day_shows_no_daily_cycle():
    archive = open_archive(build_dataset(frequency="1D"))
    assert not Clock.of(archive.samples, np.arange(30), False).daily


def test_a_held_clock_stops_half_a_season_beyond_a_winter():
    archive = open_archive(build_dataset(steps=200, frequency="1D", start="2001-12-12"))
    free = Clock.of(archive.samples, np.arange(41), False)
    held, running = (
        clock.channels(archive.samples, np.arange(200), archive.grid)
        for clock in (replace(free, held=True), free)
    )
    np.testing.assert_allclose(held, running[np.minimum(np.arange(200), 60)], atol=1e-5)


def test_position_has_no_jump_at_the_date_line():
    channels = position(open_archive(build_dataset()).grid)
    steps = np.linalg.norm(channels - np.roll(channels, 1, axis=-1), axis=0)
    np.testing.assert_allclose(steps, 2 * np.sin(np.pi / 16), rtol=1e-5)


def test_constant_and_missing_static_cells_become_zero():
    static = np.array([[[5.0, 5, 5]], [[1, np.nan, 3]]])
    assert standardize_static(static).tolist() == [[[0, 0, 0]], [[-1, 0, 1]]]
