"""Exact storage: blocks of any variable, and the attributes."""

import base64
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import zstandard

from fieldsift.errors import FieldsiftError

TEXT = "text"  # stands for strings of any length, where other arrays have a numpy type
MOST_BYTES = 1 << 29  # that any one frame may claim to hold
_THOROUGH_BELOW = 1 << 17
_PLAIN, _SHUFFLED, _DIFFERENCED = range(3)


def squeeze(content: bytes) -> bytes:
    if len(content) > MOST_BYTES:
        raise FieldsiftError("The input has too many files or attributes. Pack it in parts.")
    return zstandard.compress(content, 19 if len(content) < _THOROUGH_BELOW else 5)


def expand(frame: bytes, most_bytes: int = MOST_BYTES) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= most_bytes:
            raise ValueError("a compressed part claims an impossible size")
        return zstandard.decompress(frame)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error


def type_name(dtype: np.dtype) -> str:
    return TEXT if dtype.kind in "OT" else dtype.newbyteorder("<").str


def numpy_type(name: str) -> np.dtype:
    return np.dtype(object if name == TEXT else name)


def to_bytes(block: np.ndarray) -> bytes:
    if type_name(block.dtype) == TEXT:
        return json.dumps([encode_attribute(item) for item in block.ravel().tolist()]).encode()
    return block.astype(type_name(block.dtype), copy=False).tobytes()


def encode_block(block: np.ndarray) -> bytes:
    """The smallest of three arrangements of the bytes, after its number."""
    content = to_bytes(block)
    arrangements = {_PLAIN: content}
    if block.dtype.kind in "iufmM" and block.dtype.itemsize <= 8:
        words = np.frombuffer(content, f"<u{block.dtype.itemsize}")
        steps = np.diff(words, prepend=words.dtype.type(0)).astype(words.dtype)
        for number, array in ((_SHUFFLED, words), (_DIFFERENCED, steps)):
            arrangements[number] = array.view(np.uint8).reshape(-1, words.itemsize).T.tobytes()
    return min((bytes([n]) + squeeze(content) for n, content in arrangements.items()), key=len)


def from_bytes(content: bytes, type_: str, shape: tuple[int, ...]) -> np.ndarray:
    if type_ == TEXT:
        items = [decode_attribute(item) for item in json.loads(content)]
        return np.array(items, object).reshape(shape)
    return np.frombuffer(content, type_).reshape(shape)


def decode_block(payload: bytes, type_: str, shape: tuple[int, ...]) -> np.ndarray:
    if type_ == TEXT:
        return from_bytes(expand(payload[1:]), type_, shape)
    dtype = np.dtype(type_)
    content = expand(payload[1:], math.prod(shape) * dtype.itemsize)
    if payload[0] != _PLAIN:
        content = np.frombuffer(content, np.uint8).reshape(dtype.itemsize, -1).T.tobytes()
    if payload[0] == _DIFFERENCED:
        words = np.frombuffer(content, f"<u{dtype.itemsize}")
        content = np.cumsum(words, dtype=words.dtype).astype(words.dtype).tobytes()
    return from_bytes(content, type_, shape)


def encode_attributes(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key): encode_attribute(value) for key, value in attrs.items()}


def decode_attributes(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: decode_attribute(value) for key, value in stored.items()}


def encode_attribute(value: Any) -> Any:
    """JSON's own types stand for themselves; an object says which other type it holds."""
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf":
            return {type_name(value.dtype): value.tolist()}
        if value.dtype.kind in "UOST":
            return encode_attribute(value.tolist())
    if isinstance(value, dict):
        return {"object": encode_attributes(value)}
    if isinstance(value, list | tuple):
        return [encode_attribute(item) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise FieldsiftError(f"Cannot store {value!r}, a {type(value).__name__}. Turn it into text.")


def decode_attribute(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode_attribute(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((kind, value),) = stored.items()
    if kind == "bytes":
        return base64.b64decode(value)
    if kind == "object":
        return decode_attributes(value)
    if np.dtype(kind).kind not in "biuf":
        raise ValueError(f"an attribute has the type {kind}")
    return np.array(value, kind)[()]
