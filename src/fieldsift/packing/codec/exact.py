"""Logarithm, logistic curve and matrix product in whole numbers, the same on every machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic

from fieldsift.packing.codec.compiling import helper

ACTIVATION_BITS = 8
WEIGHT_BITS = 12
LANES = 16  # outputs per block of a matrix
INPUT_MULTIPLE = 8
WHOLE = 1 << 30  # a probability of one
TABLE_STEPS = 32  # table entries per unit of the exponent
LOGISTIC_REACH = 20
LOG_SCALE_RANGE = (-8, 6)
_CACHE_LINE = 64  # bytes


def _exponentials(first: int, last: int, bits: int) -> list[int]:
    """`exp(-k / 32) * 2**bits` for k from `first` to `last`, as powers of a fraction."""
    numerator, denominator = 12097, 12481  # the (2, 2) Pade approximant, good to 1e-10
    return [
        (numerator**k << bits) // denominator**k
        if k >= 0
        else (denominator**-k << bits) // numerator**-k
        for k in range(first, last + 1)
    ]


_ENTRIES = LOGISTIC_REACH * TABLE_STEPS
LOGISTIC = np.array(
    [(WHOLE << 40) // ((1 << 40) + e) for e in _exponentials(-_ENTRIES, _ENTRIES + 1, 40)], np.int32
)
SHARPNESS = np.array(
    _exponentials(LOG_SCALE_RANGE[0] * TABLE_STEPS, LOG_SCALE_RANGE[1] * TABLE_STEPS, 12), np.int32
)


@helper
def clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


@helper
def logistic(argument: int) -> int:
    """`WHOLE / (1 + exp(-argument / 8192))`."""
    shifted = clamp(argument, -_ENTRIES << 8, _ENTRIES << 8) + (_ENTRIES << 8)
    below = LOGISTIC[np.uint64(shifted >> 8)]
    above = LOGISTIC[np.uint64((shifted >> 8) + 1)]
    return below + ((above - below) * (shifted & 255) >> 8)


@helper
def log2(value: int) -> int:
    """128 times the logarithm of a positive number, linear between powers of two."""
    power = 63 - leading_zeros(np.int64(value))  # type: ignore[call-arg]
    return (power - 1 << 7) + (value << 7 >> power)


def interleave(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Lay (inputs, outputs) matrices out for `apply_block`: (block, input pair, lane, 2)."""
    blocks = [m.reshape(len(m) // 2, 2, m.shape[1] // LANES, LANES) for m in matrices]
    flat = np.concatenate([block.transpose(2, 0, 3, 1).ravel() for block in blocks])
    # A vector that straddles two cache lines takes twice as long to load.
    room = np.empty(flat.size + _CACHE_LINE, np.int16)
    aligned = room[-room.ctypes.data % _CACHE_LINE // room.itemsize :][: flat.size]
    aligned[:] = flat
    return aligned


def _apply_block(
    _: Any, weights: Any, offset: Any, activations: Any, start: Any, stop: Any, at: Any, sums: Any
) -> Any:
    """Set 16 int32 `sums` to the int16 `activations[start:stop]` times a block of weights.

    Sums wrap around at 2**32. Scaled down and rectified, they also become `activations[at:]`.
    Written as portable vector code, in the shape that LLVM turns into the processor's
    multiply-and-add of pairs. Numba's own loops are several times slower here.
    """
    short, word, index = ir.IntType(16), ir.IntType(32), ir.IntType(64)
    narrow, wide = ir.VectorType(short, 2 * LANES), ir.VectorType(word, 2 * LANES)
    total, units = ir.VectorType(word, LANES), ir.VectorType(short, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, offset, _, start, stop, at, _ = arguments

        def address(argument: int, position: Any, kind: Any) -> Any:
            array = context.make_array(signature.args[argument])
            data = array(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [position]), kind.as_pointer())

        def pick(vector: Any, lanes: Any) -> Any:
            mask = ir.Constant(ir.VectorType(word, len(lanes)), list(lanes))
            return builder.shuffle_vector(vector, vector, mask)

        partials = [cgutils.alloca_once_value(builder, total(None)) for _ in range(4)]
        rounds = builder.udiv(builder.sub(stop, start), index(INPUT_MULTIPLE))
        with cgutils.for_range(builder, rounds) as loop:
            for pair, partial in enumerate(partials):
                row = builder.add(builder.mul(loop.index, index(INPUT_MULTIPLE)), index(2 * pair))
                place = builder.add(offset, builder.mul(row, index(LANES)))
                block = builder.load(address(0, place, narrow), align=2)
                place = builder.add(start, row)
                two = builder.load(address(2, place, ir.VectorType(word, 1)), align=2)
                spread = builder.bitcast(pick(two, [0] * LANES), narrow)
                products = builder.mul(builder.sext(block, wide), builder.sext(spread, wide))
                even, odd = (pick(products, range(first, 2 * LANES, 2)) for first in (0, 1))
                builder.store(builder.add(builder.load(partial), builder.add(even, odd)), partial)
        a, b, c, d = (builder.load(partial) for partial in partials)
        result = builder.add(builder.add(a, b), builder.add(c, d))
        builder.store(result, address(6, index(0), total), align=4)

        result = builder.ashr(result, total([WEIGHT_BITS] * LANES))
        for beyond, limit in (("<", total(None)), (">", total([32767] * LANES))):
            result = builder.select(builder.icmp_signed(beyond, result, limit), limit, result)
        builder.store(builder.trunc(result, units), address(2, at, units), align=2)

    number = types.int64
    return types.void(weights, number, activations, number, number, number, sums), generate


apply_block: Any = intrinsic(_apply_block)
