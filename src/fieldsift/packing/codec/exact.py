"""Logarithm, logistic curve and matrix product in whole numbers, the same on every machine."""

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


def interleave(matrix: np.ndarray) -> np.ndarray:
    """Lay an (inputs, outputs) matrix out for `multiply_block`: (block, input pair, lane, 2)."""
    inputs, outputs = matrix.shape
    blocks = matrix.astype(np.int16).reshape(inputs // 2, 2, outputs // LANES, LANES)
    return blocks.transpose(2, 0, 3, 1).ravel()


def _multiply_block(
    _: Any, weights: Any, offset: Any, inputs: Any, first: Any, count: Any, sums: Any
) -> Any:
    """Set 16 int32 `sums` to `count` int16 inputs times a block of weights, modulo 2**32.

    Written as portable vector code, in the shape that LLVM turns into the processor's
    multiply-and-add of pairs. Numba's own loops are several times slower here.
    """
    short, word, index = ir.IntType(16), ir.IntType(32), ir.IntType(64)
    narrow, wide = ir.VectorType(short, 2 * LANES), ir.VectorType(word, 2 * LANES)
    total = ir.VectorType(word, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, position: Any, kind: Any) -> Any:
            array = context.make_array(signature.args[argument])
            start = array(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(start, [position]), kind.as_pointer())

        def pick(vector: Any, lanes: Any) -> Any:
            mask = ir.Constant(ir.VectorType(word, len(lanes)), list(lanes))
            return builder.shuffle_vector(vector, vector, mask)

        partials = [cgutils.alloca_once_value(builder, total(None)) for _ in range(4)]
        with cgutils.for_range(builder, builder.udiv(arguments[4], index(INPUT_MULTIPLE))) as loop:
            for pair, partial in enumerate(partials):
                row = builder.add(builder.mul(loop.index, index(INPUT_MULTIPLE)), index(2 * pair))
                at = builder.add(arguments[1], builder.mul(row, index(LANES)))
                block = builder.load(address(0, at, narrow), align=2)
                at = builder.add(arguments[3], row)
                two = builder.load(address(2, at, ir.VectorType(word, 1)), align=2)
                spread = builder.bitcast(pick(two, [0] * LANES), narrow)
                products = builder.mul(builder.sext(block, wide), builder.sext(spread, wide))
                even, odd = (pick(products, range(start, 2 * LANES, 2)) for start in (0, 1))
                builder.store(builder.add(builder.load(partial), builder.add(even, odd)), partial)
        a, b, c, d = (builder.load(partial) for partial in partials)
        result = builder.add(builder.add(a, b), builder.add(c, d))
        builder.store(result, address(5, index(0), total), align=4)

    return types.void(weights, types.int64, inputs, types.int64, types.int64, sums), generate


multiply_block: Any = intrinsic(_multiply_block)
