"""Code one plane, cell by cell. Writing and reading run the same code, so they cannot drift."""

import numpy as np

from fieldsift.packing.codec.binary import CERTAIN, READING, code_bit
from fieldsift.packing.codec.compiling import entry_point, helper
from fieldsift.packing.codec.context import (
    CUES,
    HIGHEST,
    INPUTS,
    LATTICE,
    LIMIT,
    LINEAR_CUE,
    LOWEST,
    OWN,
    PINNED,
    SURPRISE,
    TAPS,
    gather_taps,
    local_mean,
    place_inputs,
    scale_inputs,
)
from fieldsift.packing.codec.exact import (
    LANES,
    LOG_SCALE_RANGE,
    SHARPNESS,
    TABLE_STEPS,
    WEIGHT_BITS,
    WHOLE,
    apply_block,
    clamp,
    logistic,
)

# The network's outputs, in units of the local scale: a correction to the linear prediction, then
# the offsets and log-scales of two logistic distributions, and the logit of the first one's share.
SHIFT, OFFSET, LOG_SCALE, SHARE, OUTPUTS = 0, 1, 3, 5, 6
# What is recorded beside a cell's inputs, for fitting. Values are relative to the local mean.
TARGET, SCALE, WIDTH, FLOOR, CEILING, FILTER, FACTS = range(7)


@helper
def _run_network(
    weights: np.ndarray, first: int, second: int, activations: np.ndarray, sums: np.ndarray
) -> None:
    """Each hidden layer is appended to `activations`; later layers see the cues again."""
    offset = 0
    for unit in range(0, first + second + 1, LANES):
        start = 0 if unit < first else TAPS
        stop = INPUTS + (0 if unit < first else first if unit < first + second else unit)
        apply_block(weights, offset, activations, start, stop, INPUTS + unit, sums)
        offset += (stop - start) * LANES


@helper
def _chance_below(distance: int, scale: int, mixture: tuple[int, int, int, int, int]) -> int:
    """The probability that the value is less than `distance` half-units above the prediction."""
    offset_a, offset_b, sharpness_a, sharpness_b, share = mixture
    scaled = clamp((distance << 11) // scale, -WHOLE, WHOLE)
    a = logistic((scaled - offset_a) * sharpness_a >> 11)
    b = logistic((scaled - offset_b) * sharpness_b >> 11)
    return a * share + b * (WHOLE - share) >> 30


@helper
def _sharpness(log_scale: int) -> int:
    entry = (log_scale + (1 << 14) >> 15) - LOG_SCALE_RANGE[0] * TABLE_STEPS
    return SHARPNESS[clamp(entry, 0, SHARPNESS.size - 1)]


@entry_point
def code_plane(
    values: np.ndarray,
    skipped: np.ndarray,
    stack: np.ndarray,
    settings: np.ndarray,
    windows: np.ndarray,
    passes: np.ndarray,
    filters: np.ndarray,
    weights: np.ndarray,
    hidden: tuple[int, int],
    coder: np.ndarray,
    buffer: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    slots: np.ndarray,
    recorded_inputs: np.ndarray,
    recorded_facts: np.ndarray,
) -> None:
    """Replace `values` by what a reader gets: each within half its pass's width of the original.

    A row of `passes` holds its end in `windows`, kind, level, bin width and row of `filters`.
    A cell whose entry in `slots` is not negative is recorded in that row, for fitting.
    """
    taps, activations, sums = scratch
    lowest, highest, pinned = settings[LOWEST], settings[HIGHEST], settings[PINNED]
    start = 0
    for number in range(len(passes)):
        stop, kind, level = passes[number, 0], passes[number, 1], passes[number, 2]
        width, linear_filter = passes[number, 3], filters[passes[number, 4]]
        half = width >> 1
        # A zero is coded as this, since its bin is then centred at or below zero.
        floor = lowest - half * pinned
        for position in range(start, stop):
            window = windows[position]
            cell = window[0]
            base = local_mean(stack, OWN, window)
            if skipped[cell]:
                stack[OWN, cell], stack[SURPRISE, cell] = base, 0
                continue

            gather_taps(stack, window, base, taps)
            scale = scale_inputs(stack, window, width, taps, activations)
            total = np.int32(0)
            for tap in range(TAPS):
                total = np.int32(total + linear_filter[tap] * activations[tap])
            linear = np.int64(total)
            activations[LINEAR_CUE] = clamp(linear >> WEIGHT_BITS, -LIMIT, LIMIT)
            guess = clamp(base + (linear * scale >> 20), lowest, highest)
            place_inputs(stack, cell, settings, kind, level, guess, scale, activations)
            _run_network(weights, hidden[0], hidden[1], activations, sums)
            prediction = base + ((linear + sums[SHIFT]) * scale + (1 << 19) >> 20)
            mixture = (
                np.int64(sums[OFFSET] >> 8),
                np.int64(sums[OFFSET + 1] >> 8),
                _sharpness(sums[LOG_SCALE]),
                _sharpness(sums[LOG_SCALE + 1]),
                logistic(sums[SHARE] >> 7),
            )

            expected = clamp(prediction, lowest, highest)
            centre = expected
            if settings[LATTICE] or (pinned and expected - lowest <= half):
                centre = lowest + (expected - lowest + half) // width * width
            value = floor if values[cell] == lowest else np.int64(values[cell])
            if slots[cell] >= 0:
                for feature in range(TAPS + CUES):
                    recorded_inputs[slots[cell], feature] = activations[feature]
                facts = recorded_facts[slots[cell]]
                facts[TARGET], facts[SCALE], facts[WIDTH] = values[cell] - base, scale, width
                facts[FLOOR], facts[CEILING] = lowest - base, highest - base
                facts[FILTER] = passes[number, 4]

            # Narrow the possible bins to one: outwards from the centre, then by halves.
            wanted = 0 if coder[READING] else (value - centre + half) // width
            low, high = (floor - centre + half) // width, (highest - centre + half) // width
            below, above = 0, WHOLE
            while low < high:
                if low > 0:
                    split = min(2 * low - 1, low + high >> 1)
                elif high < 0:
                    split = max(2 * high, low + high >> 1)
                else:
                    split = 0 if high > 0 else -1
                edge = 2 * (centre + split * width - prediction) + width
                middle = clamp(_chance_below(edge, scale, mixture), below, above)
                chance = (middle - below + 1) * CERTAIN // (above - below + 2)
                if code_bit(coder, buffer, clamp(chance, 1, CERTAIN - 1), wanted <= split):
                    high, above = split, middle
                else:
                    low, below = split + 1, middle
            restored = centre + low * width
            values[cell] = clamp(restored, lowest, highest)

            # Later cells see the likely place within the bin, which its centre often is not.
            middle = clamp(_chance_below(2 * (restored - prediction), scale, mixture), below, above)
            lean = (above + below - 2 * middle) * width * 3 // (8 * (above - below + 1))
            estimate = clamp(restored + lean, lowest, highest)
            stack[OWN, cell], stack[SURPRISE, cell] = estimate, estimate - expected
        start = stop
