"""A binary arithmetic coder whose one routine both writes and reads."""

import numpy as np

from fieldsift.packing.codec.compiling import helper

CERTAIN = 1 << 16
LOW, HIGH, CODE, POSITION, READING = range(5)
_REGISTER_BYTES = 6
_TOP_SHIFT = 8 * (_REGISTER_BYTES - 1)
_MASK = (1 << 8 * _REGISTER_BYTES) - 1


def start_writing() -> np.ndarray:
    return np.array([0, _MASK, 0, 0, 0], np.int64)


def start_reading(stream: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The coder's state and its buffer."""
    code = int.from_bytes(stream[:_REGISTER_BYTES].ljust(_REGISTER_BYTES, b"\0"), "big")
    state = np.array([0, _MASK, code, _REGISTER_BYTES, 1], np.int64)
    return state, np.frombuffer(stream, np.uint8).copy()


def drain(state: np.ndarray, buffer: np.ndarray) -> bytes:
    """Take the bytes written so far, which frees the buffer."""
    written = buffer[: state[POSITION]].tobytes()
    state[POSITION] = 0
    return written


def last_byte(state: np.ndarray) -> bytes:
    """The top bytes of the two ends differ, and a reader sees zeros past the end of a stream."""
    return bytes([int(state[HIGH]) >> _TOP_SHIFT])


@helper
def code_bit(state: np.ndarray, buffer: np.ndarray, chance: int, bit: bool) -> bool:
    """Write `bit`, or ignore it and read one. It is true with probability `chance / CERTAIN`."""
    low, high = state[LOW], state[HIGH]
    middle = low + ((high - low) >> 16) * chance
    if state[READING]:
        bit = state[CODE] <= middle
    if bit:
        high = middle
    else:
        low = middle + 1
    while low >> _TOP_SHIFT == high >> _TOP_SHIFT:
        position = state[POSITION]
        if state[READING]:
            following = buffer[position] if position < buffer.size else 0
            state[CODE] = (state[CODE] << 8 & _MASK) | np.int64(following)
        else:
            buffer[position] = low >> _TOP_SHIFT
        state[POSITION] = position + 1
        low = low << 8 & _MASK
        high = (high << 8 & _MASK) | 255
    state[LOW], state[HIGH] = low, high
    return bit
