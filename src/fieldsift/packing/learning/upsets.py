"""Made-up cells that teach a network to recover from a run of bad predictions.

Large surprises widen the scale that the next prediction is made in, and so its error. A network
that has never met that state can stay in it for the rest of a chunk, at many times the size.
"""

import numpy as np

from fieldsift.packing.codec import kernel
from fieldsift.packing.codec.context import ONE, TAPS
from fieldsift.packing.codec.series import LARGEST

# As `gather_taps` and `scale_inputs` lay them out.
_SURPRISE_TAPS = slice(22, 30)
_SCALE_CUE, _RELIEF_CUE = TAPS + 2, TAPS + 7
_SURPRISE_CUES = TAPS + np.array([3, 4, 5, 6, 8, 9, 10])
_DOUBLING = 128  # in a cue of size


def upset(
    inputs: np.ndarray, facts: np.ndarray, rows: np.ndarray, random: np.random.Generator
) -> None:
    """Give these recorded cells surprises of 2 to 128 times their scale, in place."""
    doublings = random.uniform(1, 7, rows.size)
    facts[rows, kernel.SCALE] = np.minimum(facts[rows, kernel.SCALE] * 2**doublings, LARGEST)
    changed = inputs[rows].astype(np.float32)
    changed[:, :TAPS] /= 2 ** doublings[:, None]
    shared, apart = (random.normal(0, 0.8 * ONE, (rows.size, count)) for count in (1, 8))
    changed[:, _SURPRISE_TAPS] = shared + apart
    changed[:, _SCALE_CUE] += _DOUBLING * doublings
    changed[:, _RELIEF_CUE] -= _DOUBLING * doublings
    changed[:, _SURPRISE_CUES] = _DOUBLING * random.normal(
        -0.5, 1, (rows.size, _SURPRISE_CUES.size)
    )
    inputs[rows] = changed
