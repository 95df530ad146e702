import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from fieldsift.packing.codec.series import Series, code_series
from fieldsift.packing.learning.fit import fit_model
from fieldsift.packing.learning.likelihood import Targets, cost_gradient
from fieldsift.packing.learning.structure import choose_parents, find_cycle, wraps_around

SHAPE = (12, 24, 32)


def as_series(values):
    values = np.rint(values).astype(np.int32)
    place = (0, 0, *values.shape[1:])
    return Series(values, np.zeros(values.shape, bool), values.min(), values.max(), False, place)


def noise(seed, shape=SHAPE):
    return np.random.default_rng(seed).normal(0, 500, shape)


def test_noise_costs_its_entropy_and_a_copy_next_to_nothing():
    bundle = [as_series(noise(0)), as_series(-noise(0) / 4)]
    model = fit_model([bundle], bundle[0].values.size, threads=1)
    first, second = model.order
    parent = code_series(bundle[first], model[first], [])
    child = code_series(bundle[second], model[second], [parent.trace])

    entropy = np.log2(500 / 63 * np.sqrt(2 * np.pi * np.e))
    bits = 8 * (len(parent.stream) + len(child.stream)) / bundle[0].values.size
    assert entropy - 0.1 < bits < entropy + 1.3  # apart, they would take twice the entropy less 2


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
