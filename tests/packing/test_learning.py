from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from fieldsift.packing.codec import kernel
from fieldsift.packing.codec.context import ONE, TAPS
from fieldsift.packing.codec.predictor import PLAIN
from fieldsift.packing.codec.series import Series, code_series
from fieldsift.packing.learning import fit
from fieldsift.packing.learning.cells import Cells, Example
from fieldsift.packing.learning.fit import fit_model
from fieldsift.packing.learning.learner import Sized
from fieldsift.packing.learning.likelihood import Targets, cost_gradient
from fieldsift.packing.learning.structure import choose_parents, find_cycle, wraps_around
from fieldsift.packing.learning.trials import rough_predictor
from fieldsift.packing.learning.upsets import upset
from fieldsift.packing.learning.windows import cut_windows

SHAPE = (12, 24, 32)


def as_series(values):
    values = np.rint(values).astype(np.int32)
    place = (0, 0, *values.shape[1:])
    return Series(values, np.zeros(values.shape, bool), values.min(), values.max(), False, place)


def noise(seed, shape=SHAPE):
    return np.random.default_rng(seed).normal(0, 500, shape)


def test_noise_costs_its_entropy_and_a_copy_next_to_nothing():
    bundle = [as_series(noise(0)), as_series(-noise(0) / 4)]
    model = fit_model([bundle], bundle[0].values.size, threads=2)
    first, second = model.order
    parent = code_series(bundle[first], model[first], [])
    child = code_series(bundle[second], model[second], [parent.trace])

    entropy = np.log2(500 / 63 * np.sqrt(2 * np.pi * np.e))
    bits = 8 * (len(parent.stream) + len(child.stream)) / bundle[0].values.size
    assert entropy - 0.1 < bits < entropy + 1.3  # apart, they would take twice the entropy less 2


def test_a_parent_that_fails_does_not_leave_its_child_waiting(monkeypatch):
    bundle = [as_series(noise(0)), as_series(-noise(0) / 4)]
    parent, _ = choose_parents(bundle)

    def fail_for_the_parent(samples, total):
        if samples[0] is bundle[parent]:
            raise MemoryError
        return Sized(PLAIN, 0)

    monkeypatch.setattr(fit, "rough_predictor", fail_for_the_parent)
    with pytest.raises(MemoryError):
        fit_model([bundle], bundle[0].values.size, threads=2)


def test_the_scan_suits_the_field():
    smooth = gaussian_filter(noise(0, (8, 48, 64)), (0, 5, 5), mode="wrap") * 10
    fields = (smooth, noise(1), np.repeat(smooth[:, :, :1], 64, axis=2))
    scans = [rough_predictor([as_series(f)], f.size).predictor.widths for f in fields]
    assert [len(widths) > 2 for widths in scans] == [True, False, False]


def test_upset_cells_are_what_the_coder_would_see_among_large_surprises():
    cells = Cells(500, 500)
    cells.refresh(Example(as_series(noise(0))), PLAIN)
    before = cells.inputs.copy(), cells.facts[:, kernel.SCALE].copy()
    upset(cells.inputs, cells.facts, np.arange(500), np.random.default_rng(0))

    scale, width = cells.facts[:, kernel.SCALE], cells.facts[:, kernel.WIDTH]
    growth = (scale / before[1])[:, None]
    assert growth.min() > 1.9
    np.testing.assert_allclose(cells.inputs[:, :22], before[0][:, :22] / growth, rtol=0.02, atol=1)
    np.testing.assert_allclose(cells.inputs[:, TAPS + 2] / 128, np.log2(scale / width), atol=0.15)
    assert 0.5 < np.abs(cells.inputs[:, 22:30]).mean() / ONE < 2


def test_windows_cover_a_chunk_and_know_their_place():
    shape = (16, 96, 300)
    chunk = as_series(np.arange(np.prod(shape)).reshape(shape))
    seen = np.zeros(shape, bool)
    for (window,) in cut_windows([[chunk]], [1] * 13):
        assert window.values.shape == (8, 48, 256)
        assert window.place == (*np.unravel_index(window.values.min(), shape)[1:], 96, 300)
        seen.flat[window.values] = True
    assert seen.all()


def test_a_series_that_no_window_meets_is_still_coded(monkeypatch):
    series = as_series(noise(0))
    series.skipped[:8] = True
    early = replace(series, values=series.values[:8], skipped=series.skipped[:8])
    monkeypatch.setattr(fit, "cut_windows", lambda _, sizes: [[early]] * len(sizes))
    model = fit_model([[series]], series.values.size, threads=1)
    assert 8 * len(code_series(series, model[0], []).stream) < 6 * series.coded_cells


def test_the_gradient_is_that_of_the_bins_cost():
    random = np.random.default_rng(0)
    outputs, value = random.normal(0, 0.5, (6, 50)), random.normal(0, 2, 50)
    ones = np.ones(50)

    def cost(outputs):
        means, scales = outputs[0] + outputs[1:3], np.exp(outputs[3:5])
        upper, lower = (expit((np.rint(value) + side - means) / scales) for side in (0.5, -0.5))
        return -np.log(np.sum((upper - lower) * expit([outputs[5], -outputs[5]]), axis=0))

    nudges = 1e-6 * np.eye(6)[:, :, None]
    expected = [(cost(outputs + nudge) - cost(outputs - nudge)) / 2e-6 for nudge in nudges]
    gradient = cost_gradient(outputs, Targets(value, ones, -99 * ones, 99 * ones), False, True)
    np.testing.assert_allclose(gradient, expected, atol=1e-4)


def test_planted_structure_is_found():
    seasons = np.tile(noise(1, (6, 8, 16)), (6, 1, 1)) + noise(2, (36, 8, 16)) / 5
    assert find_cycle(as_series(seasons))[0] == 6

    globe = gaussian_filter(noise(3), (0, 3, 3), mode="wrap") * 20
    assert wraps_around(as_series(globe))
    assert not wraps_around(as_series(globe[:, :, :20]))

    parents = choose_parents([as_series(v) for v in (noise(4), noise(5), noise(4) + noise(6) / 9)])
    assert {(child, *chosen) for child, chosen in parents.items() if chosen} in ({(0, 2)}, {(2, 0)})
