"""Store the predictors' weights, most of which are small multiples of a power of two."""

from collections.abc import Sequence

import numpy as np

from fieldsift.packing.codec import binary
from fieldsift.packing.codec.binary import CERTAIN, code_bit
from fieldsift.packing.codec.compiling import entry_point, helper

_CONTEXTS, _DECISIONS = 12, 20
_SHIFTS = _CONTEXTS - 1
_EMPTY_ROW = 15


def write_weights(matrices: Sequence[np.ndarray]) -> bytes:
    coder, counts = binary.start_writing(), _fresh_counts()
    written = []
    for matrix in matrices:
        buffer = np.empty(200 * (matrix.size + len(matrix)), np.uint8)
        common = np.bitwise_or.reduce(matrix.astype(np.int64), axis=1, initial=1 << _EMPTY_ROW)
        shifts = np.bitwise_count((common & -common) - 1).astype(np.int64)
        _code_matrix(matrix.astype(np.int64, order="C"), shifts, counts, coder, buffer)
        written.append(binary.drain(coder, buffer))
    return b"".join([*written, binary.last_byte(coder)])


def read_weights(stream: bytes, shapes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    (coder, buffer), counts = binary.start_reading(stream), _fresh_counts()
    matrices = [np.zeros(shape, np.int64) for shape in shapes]
    for matrix in matrices:
        _code_matrix(matrix, np.zeros(len(matrix), np.int64), counts, coder, buffer)
    return [matrix.astype(np.int16) for matrix in matrices]


def _fresh_counts() -> np.ndarray:
    return np.ones((_CONTEXTS + 1, _DECISIONS, 2), np.int64)


@helper
def _code_number(number: int, counts: np.ndarray, coder: np.ndarray, buffer: np.ndarray) -> int:
    """The length of its size in unary, with adaptive odds; then the lower bits and the sign."""
    size, length = abs(number), 0
    while length < 16:
        seen = counts[length]
        chance = 1 + seen[1] * (CERTAIN - 2) // (seen[0] + seen[1])
        longer = code_bit(coder, buffer, chance, size >> length > 0)
        seen[np.int64(longer)] += 2
        if not longer:
            break
        length += 1
    if length == 0:
        return 0
    signed, result = 2 * size + (number < 0), 1
    for place in range(length - 1, -1, -1):
        result = 2 * result + code_bit(coder, buffer, CERTAIN // 2, signed >> place & 1 == 1)
    return -(result >> 1) if result & 1 else result >> 1


@entry_point
def _code_matrix(
    matrix: np.ndarray,
    shifts: np.ndarray,
    counts: np.ndarray,
    coder: np.ndarray,
    buffer: np.ndarray,
) -> None:
    if matrix.size == 0:
        return
    shift, recent = _EMPTY_ROW, 0
    for row in range(len(matrix)):
        odds = counts[_SHIFTS + (shift == _EMPTY_ROW)]
        shift = shift + _code_number(shifts[row] - shift, odds, coder, buffer) & 15
        if shift == _EMPTY_ROW:
            continue
        for column in range(matrix.shape[1]):
            context = 0
            while context < _SHIFTS - 1 and recent >> context > 7:
                context += 1
            number = _code_number(matrix[row, column] >> shift, counts[context], coder, buffer)
            matrix[row, column] = number << shift
            recent += 16 * abs(number) - (recent + 3 >> 2)
