"""The fitted model of one series of planes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fieldsift.packing.codec.context import CUES, INPUTS, TAPS
from fieldsift.packing.codec.exact import LANES, interleave
from fieldsift.packing.codec.kernel import LOG_SCALE, OUTPUTS
from fieldsift.packing.codec.scan import ROWS

BIN = 63  # whole numbers in a bin as wide as twice the bound
FILTERS = 7


def layer_shapes(first: int, second: int) -> list[tuple[int, int]]:
    return [(INPUTS, first), (CUES + first, second), (CUES + first + second, OUTPUTS)]


@dataclass(frozen=True, eq=False)
class Predictor:
    widths: tuple[int, ...] = (BIN,)  # odd bin widths by level, finest first
    periodic: bool = False
    period: int = 1  # steps in the daily or yearly cycle
    memory: int = 4  # cycles that its running mean remembers
    parents: tuple[int, ...] = ()  # earlier series of the same chunk
    gain: int = 0  # 2**32 over the series' deviation
    filters: np.ndarray = field(default_factory=lambda: np.zeros((FILTERS, TAPS), np.int16))
    layers: tuple[np.ndarray, ...] = tuple(np.zeros(s, np.int16) for s in layer_shapes(0, 0))

    @property
    def on_lattice(self) -> bool:
        """A raster scan keeps its bins fixed; the others centre a bin on each prediction."""
        return len(self.widths) == 1

    def describe_passes(self, passes: np.ndarray) -> np.ndarray:
        """Add each pass's bin width and filter. Levels from the third up share their filters."""
        kind, level = passes[:, 1], passes[:, 2]
        filters = np.where(kind == ROWS, 0, kind + 2 * np.minimum(level, 2))
        return np.column_stack([passes, np.array(self.widths)[level], filters])

    @cached_property
    def hidden(self) -> tuple[int, int]:
        """The widths of the hidden layers, padded to whole blocks."""
        first, second = (-(-layer.shape[1] // LANES) * LANES for layer in self.layers[:2])
        return first, second

    @cached_property
    def weights(self) -> np.ndarray:
        first, second = self.hidden
        used = CUES + self.layers[0].shape[1]
        padded = [np.zeros(shape) for shape in layer_shapes(first, second)[:2]]
        padded.append(np.zeros((CUES + first + second, LANES)))
        output = self.layers[2]
        output = np.insert(output, [used] * (CUES + first - used), 0, axis=0)
        for target, layer in zip(padded, (*self.layers[:2], output), strict=True):
            target[: layer.shape[0], : layer.shape[1]] = layer
        return interleave(padded)


def _plain() -> Predictor:
    filters = np.zeros((FILTERS, TAPS), np.int16)
    filters[0, :3] = 3072, 3072, -2048  # left, above, and the corner between them
    layers = tuple(np.zeros(shape, np.int16) for shape in layer_shapes(0, 0))
    layers[2][0, LOG_SCALE : LOG_SCALE + 2] = -8192, -4096
    return Predictor(filters=filters, layers=layers)


# For series too small to fit, and for chunks that their fitted predictor does not suit.
PLAIN = _plain()
