"""What the predictor sees of a cell's surroundings in space, in time and in other variables."""

import numpy as np

from fieldsift.packing.codec.compiling import helper
from fieldsift.packing.codec.exact import ACTIVATION_BITS, clamp, log2
from fieldsift.packing.codec.scan import CENTRES, EDGES, WINDOW

PARENTS = 3

# The planes of the stack. A "surprise" is a cell's estimate after coding minus its prediction.
OWN, LAST, BEFORE_LAST, MEAN, CYCLE, LAST_CYCLE = range(6)
PARENT_NOW, PARENT_LAST, PARENT_NEXT = (6 + PARENTS * k for k in range(3))
SURPRISE, LAST_SURPRISE, USUAL_SURPRISE, PARENT_SURPRISE = (6 + 3 * PARENTS + k for k in range(4))
PLANES = PARENT_SURPRISE + PARENTS

TAPS = 200  # signed differences, in units of the local scale
PARENT_TAPS = 28  # for each parent; they come last
CUES = 32  # sizes, levels and places
INPUTS = TAPS + CUES
ONE = 1 << ACTIVATION_BITS
LIMIT = 32 * ONE
BIAS_CUE, LINEAR_CUE = TAPS, TAPS + 1

# A plane's settings: its range, whether zeros sit at the low end, whether bins are fixed, its step,
# its place on the grid, and the gains that standardize the series and each of its parents.
LOWEST, HIGHEST, PINNED, LATTICE, STEP = range(5)
COLUMNS, TOP, LEFT, GRID_ROWS, GRID_COLUMNS, GAIN = range(5, 11)


@helper
def local_mean(stack: np.ndarray, plane: int, window: np.ndarray) -> int:
    total = 2
    for slot in range(1, 5):
        total += stack[plane, window[slot]]
    return total >> 2


@helper
def _size(stack: np.ndarray, plane: int, window: np.ndarray, first: int, stop: int) -> int:
    total = 0
    for slot in range(first, stop):
        total += abs(stack[plane, window[slot]])
    return total


@helper
def _take(
    stack: np.ndarray, plane: int, window: np.ndarray, count: int, taps: np.ndarray, at: int
) -> None:
    base = local_mean(stack, plane, window)
    for slot in range(count):
        taps[np.uint64(at + slot)] = stack[plane, window[slot]] - base


@helper
def gather_taps(stack: np.ndarray, window: np.ndarray, base: int, taps: np.ndarray) -> None:
    for slot in range(8):
        taps[slot] = stack[OWN, window[1 + slot]] - base
        taps[22 + slot] = stack[SURPRISE, window[1 + slot]]
    for slot in range(13, WINDOW):
        taps[slot - 5] = stack[OWN, window[slot]] - base
    for plane in range(LAST, PARENT_NOW):
        taps[29 + plane] = local_mean(stack, plane, window) - base
    _take(stack, LAST, window, 21, taps, 35)
    _take(stack, BEFORE_LAST, window, 9, taps, 56)
    _take(stack, MEAN, window, 21, taps, 65)
    _take(stack, CYCLE, window, 21, taps, 86)
    _take(stack, LAST_CYCLE, window, 9, taps, 107)
    for parent in range(PARENTS):
        at = 116 + PARENT_TAPS * parent
        taps[at] = stack[PARENT_SURPRISE + parent, window[0]]
        _take(stack, PARENT_NOW + parent, window, 13, taps, at + 1)
        _take(stack, PARENT_LAST + parent, window, 9, taps, at + 14)
        _take(stack, PARENT_NEXT + parent, window, 5, taps, at + 23)


@helper
def scale_inputs(
    stack: np.ndarray, window: np.ndarray, width: int, taps: np.ndarray, inputs: np.ndarray
) -> int:
    """Fill in the taps and the cues of size, and return the local scale that they are in."""
    cell = window[0]
    near = _size(stack, SURPRISE, window, 1, 5)
    beside = _size(stack, SURPRISE, window, 5, 9)
    usual = np.int64(stack[USUAL_SURPRISE, cell])
    relief = 0
    for slot in range(8):
        relief += abs(taps[slot])
    scale = (3 * near + 2 * beside + 8 * usual + (relief >> 1) + 8 * width >> 5) + 1
    inverse = (ONE << 24) // scale
    for tap in range(TAPS):
        inputs[tap] = clamp(taps[tap] * inverse + (1 << 23) >> 24, -LIMIT, LIMIT)

    unit = log2(scale)
    cues = inputs[TAPS:]
    cues[0] = ONE
    cues[2] = unit - log2(width)
    cues[3] = log2(near + 8) - unit - 256
    cues[4] = log2(beside + 8) - unit - 256
    cues[5] = log2(_size(stack, SURPRISE, window, 13, WINDOW) + 16) - unit - 512
    cues[6] = log2(usual + 1) - unit
    cues[7] = log2(relief + 16) - unit - 384
    cues[8] = log2(_size(stack, LAST_SURPRISE, window, 0, 1) + 4) - unit
    cues[9] = log2(_size(stack, LAST_SURPRISE, window, 1, 13) + 16) - unit - 384
    cues[10] = log2(_size(stack, USUAL_SURPRISE, window, 1, 9) + 8) - unit - 384
    for parent in range(PARENTS):
        cues[11 + parent] = log2(_size(stack, PARENT_SURPRISE + parent, window, 0, 1) + 8) - 384
        cues[14 + parent] = log2(_size(stack, PARENT_SURPRISE + parent, window, 1, 13) + 64) - 768
    return scale


@helper
def place_inputs(
    stack: np.ndarray,
    cell: int,
    settings: np.ndarray,
    kind: int,
    level: int,
    guess: int,
    scale: int,
    inputs: np.ndarray,
) -> None:
    """Fill in the cues that say where the cell lies: in value, on the grid and in the scan."""
    cues = inputs[TAPS:]
    unit = log2(scale)
    cues[17] = clamp(guess * settings[GAIN] >> 24, -LIMIT, LIMIT)
    for parent in range(PARENTS):
        value = stack[PARENT_NOW + parent, cell] * settings[GAIN + 1 + parent]
        cues[18 + parent] = clamp(value >> 24, -LIMIT, LIMIT)
    cues[21] = max(0, 384 + unit - log2(max(guess - settings[LOWEST], 0) + scale))
    cues[22] = max(0, 384 + unit - log2(max(settings[HIGHEST] - guess, 0) + scale))
    row = np.int64(cell) // settings[COLUMNS]
    column = np.int64(cell) - row * settings[COLUMNS]
    y = (2 * (settings[TOP] + row) + 1) * 2 * ONE // settings[GRID_ROWS] - 2 * ONE
    cues[23] = y
    cues[24] = abs(y) - ONE
    cues[25] = (2 * (settings[LEFT] + column) + 1) * 2 * ONE // settings[GRID_COLUMNS] - 2 * ONE
    cues[26] = ONE * (kind == CENTRES)
    cues[27] = ONE * (kind == EDGES)
    cues[28] = ONE * level >> 1
    cues[29] = 2 * ONE // (1 + settings[STEP])
    cues[30] = ONE * (row == 0)
    cues[31] = ONE * (column == 0 or column == settings[COLUMNS] - 1)
