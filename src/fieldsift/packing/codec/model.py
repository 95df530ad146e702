"""The predictors of a bundle of series, and their stored form."""

import struct
from dataclasses import dataclass

from fieldsift.packing.codec.context import PARENTS, TAPS
from fieldsift.packing.codec.predictor import BIN, FILTERS, Predictor, layer_shapes
from fieldsift.packing.codec.scan import MAX_LEVELS
from fieldsift.packing.codec.weights import read_weights, write_weights

# Number, periodic, period, memory, hidden widths, gain, then the counts of widths and of parents.
_HEAD = struct.Struct("<B?BBBBIBB")


@dataclass(frozen=True)
class Model:
    predictors: dict[int, Predictor]  # by position in the bundle, in the order of coding

    def __getitem__(self, number: int) -> Predictor:
        return self.predictors[number]

    @property
    def order(self) -> list[int]:
        return list(self.predictors)

    def to_bytes(self) -> bytes:
        heads = [
            _HEAD.pack(
                *(number, p.periodic, p.period, p.memory),
                *(p.layers[0].shape[1], p.layers[1].shape[1], p.gain),
                *(len(p.widths), len(p.parents)),
            )
            + bytes(p.widths + p.parents)
            for number, p in self.predictors.items()
        ]
        matrices = [m for p in self.predictors.values() for m in (p.filters, *p.layers)]
        return b"".join([*heads, write_weights(matrices)])

    @classmethod
    def from_bytes(cls, payload: bytes, count: int) -> "Model":
        """Raises ValueError or struct.error for anything that the kernel could not safely run."""
        settings: dict[int, tuple] = {}
        shapes, position = [], 0
        for _ in range(count):
            number, periodic, period, memory, first, second, gain, levels, parent_count = (
                _HEAD.unpack_from(payload, position)
            )
            position += _HEAD.size + levels + parent_count
            lists = tuple(payload[position - levels - parent_count : position])
            widths, parents = lists[:levels], lists[levels:]
            if not (
                number < count
                and number not in settings
                and min(period, memory) > 0
                and 0 < len(widths) <= MAX_LEVELS + 1
                and all(width % 2 and width <= BIN for width in widths)
                and len(parents) <= PARENTS
                and set(parents) <= set(settings)
            ):
                raise ValueError("its settings are impossible")
            settings[number] = (widths, periodic, period, memory, parents, gain)
            shapes += [(FILTERS, TAPS), *layer_shapes(first, second)]
        matrices = read_weights(payload[position:], shapes)
        return cls(
            {
                number: Predictor(*values, matrices[4 * n], tuple(matrices[4 * n + 1 : 4 * n + 4]))  # type: ignore[call-arg]
                for n, (number, values) in enumerate(settings.items())
            }
        )
