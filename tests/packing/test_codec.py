import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldsift.packing.codec import exact
from fieldsift.packing.codec.context import TAPS
from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.predictor import FILTERS, Predictor, layer_shapes
from fieldsift.packing.codec.scan import AHEAD, WINDOW, plan_scan
from fieldsift.packing.codec.series import LARGEST, Series, code_series

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
shapes = st.tuples(st.integers(1, 5), st.integers(1, 13), st.integers(1, 13))
scans = st.sampled_from([(63,), (63, 63, 63), (63, 51, 41, 33, 27, 3, 1)])


def random_predictor(random, size, **settings):
    def draw(shape):
        return random.integers(-size, size + 1, shape).astype(np.int16)

    hidden = random.integers(0, 20, 2)
    layers = tuple(draw(shape) for shape in layer_shapes(*hidden))
    return Predictor(filters=draw((FILTERS, TAPS)), layers=layers, gain=2**26, **settings)


def whole_series(values, skipped=None, pinned=False):
    skipped = np.zeros(values.shape, bool) if skipped is None else skipped
    place = (0, 0, *values.shape[1:])
    return Series(values, skipped, int(values.min()), int(values.max()), pinned, place)


@quick
@given(shapes, scans, st.sampled_from([0, 100, 32767]), st.integers(0, 28), st.booleans())
def test_any_weights_keep_the_bound_and_read_back(shape, widths, size, bits, pinned):
    random = np.random.default_rng([*shape, size, bits])
    values = random.integers(-(2**bits) + 1, 2**bits, shape).astype(np.int32)
    values = np.maximum(values, 0) if pinned else values
    series = whole_series(values, random.random(shape) < 0.2, pinned)
    predictor = random_predictor(random, size, widths=widths, periodic=pinned, period=2)
    parent = code_series(whole_series(values[::-1]), Predictor(), []).trace

    written = code_series(series, predictor, [parent])
    blank = replace(series, values=np.zeros_like(values))
    read = code_series(blank, predictor, [parent], written.stream)

    coded = ~series.skipped
    np.testing.assert_array_equal(read.values[coded], written.values[coded])
    assert np.abs(read.values - values)[coded].max(initial=0) <= 31
    if pinned:
        assert (read.values[coded & (values == series.lowest)] == series.lowest).all()


@quick
@given(scans, st.binary(max_size=200))
def test_any_bytes_decode_to_values_in_range(widths, stream):
    series = replace(whole_series(np.zeros((2, 7, 9), np.int32)), lowest=-5, highest=LARGEST - 1)
    predictor = random_predictor(np.random.default_rng(len(stream)), 32767, widths=widths)
    values = code_series(series, predictor, [], stream).values
    assert -5 <= values.min() <= values.max() < LARGEST


@quick
@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 6), st.booleans())
def test_a_scan_meets_each_cell_once_and_looks_only_back(rows, columns, levels, periodic):
    windows = plan_scan(rows, columns, levels, periodic).windows
    assert sorted(windows[:, 0]) == list(range(rows * columns))
    rank = np.append(np.argsort(windows[:, 0]), -1)
    behind = [slot for slot in range(1, WINDOW) if slot not in AHEAD]
    assert (rank[windows[:, behind]] < np.arange(len(windows))[:, None]).all()


def test_tables_follow_their_functions():
    for z in (-19, -3.3, 0, 0.01, 7):
        expected = 1 / (1 + math.exp(-z))
        assert exact.logistic(round(z * 8192)) / exact.WHOLE == pytest.approx(expected, abs=3e-5)
    assert [exact.log2(value) for value in (1, 2, 3, 1024)] == [0, 128, 192, 1280]
    assert exact.SHARPNESS[9 * 32] == int(4096 / math.e)


def test_a_model_returns_from_its_bytes():
    random = np.random.default_rng(0)
    first = random_predictor(random, 32767, widths=(63, 9), period=12)
    second = random_predictor(random, 3, parents=(1,), periodic=True)
    second = replace(second, filters=second.filters * 64)
    read = Model.from_bytes(Model({1: first, 0: second}).to_bytes(), 2)

    assert read.order == [1, 0]
    assert (read[1].widths, read[1].period, read[0].parents) == ((63, 9), 12, (1,))
    for ours, theirs in ((first, read[1]), (second, read[0])):
        np.testing.assert_array_equal(ours.filters, theirs.filters)
        np.testing.assert_array_equal(ours.weights, theirs.weights)


@pytest.mark.parametrize("fault", [{"parents": (0,)}, {"widths": (0,)}, {"period": 0}])
def test_a_model_that_could_not_run_is_refused(fault):
    with pytest.raises(ValueError, match="impossible"):
        Model.from_bytes(Model({0: Predictor(**fault)}).to_bytes(), 1)
