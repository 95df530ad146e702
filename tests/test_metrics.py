from dataclasses import astuple

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from fieldsift.metrics import Tally, difference, power_spectrum, skill


def test_weighted_scores_by_hand():
    tally = Tally(np.array([[1.0, 3.0, 5.0]]), tails=(0, 15))
    tally.add(np.array([[[12.0, 19.0, 0.0]]]), np.array([[[10.0, 20.0, np.nan]]]))
    scores = tally.scores()
    assert (scores.mae, scores.bias, scores.worst, scores.tail_mae) == (1.25, -0.25, 2, 1)
    assert scores.rmse == pytest.approx(np.sqrt(7 / 4))
    np.testing.assert_array_equal(tally.mae_map(), [[2, 1, np.nan]])


def test_image_scores_match_scikit_image():
    truth, noise = np.random.default_rng(0).random((2, 20, 30))
    estimate = truth + 0.2 * noise
    tally = Tally(np.ones((20, 30)), data_range=1)
    tally.add(estimate[None], truth[None])
    scores = tally.scores()
    assert scores.ssim == pytest.approx(structural_similarity(truth, estimate, data_range=1))
    assert scores.psnr == pytest.approx(peak_signal_noise_ratio(truth, estimate, data_range=1))


@pytest.mark.parametrize("seed", range(4))
def test_blocks_add_up_to_the_whole(seed):
    random = np.random.default_rng(seed)
    truth, estimate = random.normal(size=(2, 6, 12, 12))
    truth[random.random(truth.shape) < 0.01] = np.nan
    weights = random.random((12, 12))
    whole, parts = (Tally(weights, data_range=6, tails=(-1, 1)) for _ in range(2))
    whole.add(estimate, truth)
    parts.add(estimate[: seed + 1], truth[: seed + 1])
    parts.add(estimate[seed + 1 :], truth[seed + 1 :])
    assert astuple(parts.scores()) == pytest.approx(astuple(whole.scores()))


def test_directions_differ_the_short_way_round():
    assert difference(np.array([5.0, 350]), np.array([355.0, 10]), True).tolist() == [10, -20]


def test_skill():
    assert [skill(1, 4), skill(8, 4), skill(0, 0)] == [0.75, -1, 0]


def test_a_planted_wave_holds_all_the_power():
    wave = 7 + 2 * np.sin(3 * 2 * np.pi * np.arange(16) / 16)
    power = power_spectrum(np.tile(wave, (2, 4, 1)), periodic=True)
    np.testing.assert_allclose(power, [0, 0, 2, 0, 0, 0, 0, 0], atol=1e-12)
