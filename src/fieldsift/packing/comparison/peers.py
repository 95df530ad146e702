"""The codecs to beat, from their own libraries, each with every setting that might be its best.

Each takes finite float32 (steps, rows, columns) and a bound, and yields an `Attempt` per setting.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import zstandard

from fieldsift.errors import import_extra

WAVELET_RATIO = 12
_JPEG_XL_EFFORT = 7


class Attempt(NamedTuple):
    encode: Callable[[], list[bytes]]
    decode: Callable[[list[bytes]], np.ndarray]


def _layouts(
    values: np.ndarray,
    encode: Callable[[np.ndarray], Any],
    decode: Callable[[bytes, tuple[int, ...]], np.ndarray],
    whole: bool = True,
) -> Iterator[Attempt]:
    """A stream for each field, and one for the whole block."""
    yield Attempt(
        lambda: [bytes(encode(field)) for field in values],
        lambda streams: np.stack([decode(stream, values.shape[1:]) for stream in streams]),
    )
    if whole and len(values) > 1:
        yield Attempt(
            lambda: [bytes(encode(values))],
            lambda streams: decode(streams[0], values.shape),
        )


def sz3(values: np.ndarray, bound: float) -> Iterator[Attempt]:
    pysz = import_extra("pysz", "codecs")

    def encode(block: np.ndarray, algorithm: str) -> bytes:
        config = pysz.szConfig()
        config.errorBoundMode, config.absErrorBound = pysz.szErrorBoundMode.ABS, bound
        config.cmprAlgo = getattr(pysz.szAlgorithm, algorithm)
        return pysz.sz.compress(block.copy(), config)[0].tobytes()

    def decode(stream: bytes, shape: tuple[int, ...]) -> np.ndarray:
        return pysz.sz.decompress(np.frombuffer(stream, np.uint8).copy(), np.float32, shape)[0]

    for algorithm in ("INTERP_LORENZO", "INTERP", "LORENZO_REG"):
        yield from _layouts(values, partial(encode, algorithm=algorithm), decode)


def sperr(values: np.ndarray, bound: float) -> Iterator[Attempt]:
    encode = partial(imagecodecs.sperr_encode, level=_less_rounding(bound, values), numthreads=1)
    yield from _layouts(values, partial(encode, mode="pwe"), _decode_sperr)


def wavelet(values: np.ndarray, _bound: float) -> Iterator[Attempt]:
    """CDF 9/7 wavelets at a fixed rate, a field at a time."""
    encode = partial(imagecodecs.sperr_encode, level=32 / WAVELET_RATIO, mode="bpp", numthreads=1)
    yield from _layouts(values, encode, _decode_sperr, whole=False)


def _decode_sperr(stream: bytes, _shape: tuple[int, ...]) -> np.ndarray:
    return imagecodecs.sperr_decode(stream)


def _less_rounding(bound: float, values: np.ndarray) -> float:
    """For a codec that holds its bound in float64, before the result is rounded to float32."""
    return max(bound - float(np.spacing(np.abs(values).max())), bound / 2)


def zfp(values: np.ndarray, bound: float) -> Iterator[Attempt]:
    """Its errors stay well under its tolerance, so looser ones are tried too."""
    for factor in (1, 2, 4, 8, 16):
        tolerance: Any = factor * bound  # The library's annotation allows only whole numbers.
        encode = partial(imagecodecs.zfp_encode, level=tolerance, mode="a")
        yield from _layouts(values, encode, lambda s, _: imagecodecs.zfp_decode(s))


def jpeg_xl(values: np.ndarray, bound: float) -> Iterator[Attempt]:
    """Round to steps of twice the bound, then code the fields as one tall lossless image."""
    step = 2 * _less_rounding(bound, values)
    origin = float(values.min())

    def encode(differenced: bool) -> list[bytes]:
        numbers = np.rint((values.astype(np.float64) - origin) / step).astype(np.int64)
        if differenced:
            numbers = np.diff(numbers, axis=0, prepend=0)
        image = (numbers - numbers.min()).reshape(-1, values.shape[2])
        image = image.astype(np.uint8 if image.max() < 256 else np.uint16)
        stream = imagecodecs.jpegxl_encode(
            image, lossless=True, effort=_JPEG_XL_EFFORT, numthreads=1
        )
        return [numbers.min().tobytes(), bytes(stream)]

    def decode(differenced: bool, streams: list[bytes]) -> np.ndarray:
        image = imagecodecs.jpegxl_decode(streams[1], numthreads=1).reshape(values.shape)
        numbers = image + np.frombuffer(streams[0], np.int64)
        return ((numbers.cumsum(axis=0) if differenced else numbers) * step + origin).astype("f4")

    for differenced in (False, True)[: len(values)]:
        yield Attempt(partial(encode, differenced), partial(decode, differenced))


def bit_round(values: np.ndarray, bound: float) -> Iterator[Attempt]:
    """The fewest mantissa bits that hold the bound, with and without shuffling the bytes."""
    from numcodecs import BitRound, Shuffle

    def rounded(bits: int) -> np.ndarray:
        return np.asarray(BitRound(bits).encode(values.copy())).view(np.float32)

    bits = next(
        n for n in range(24) if np.abs(rounded(n).reshape(values.shape) - values).max() <= bound
    )

    def encode(shuffle: Any) -> list[bytes]:
        return [zstandard.compress(bytes(shuffle.encode(rounded(bits))), 15)]

    def decode(shuffle: Any, streams: list[bytes]) -> np.ndarray:
        content = shuffle.decode(zstandard.decompress(streams[0]))
        return np.frombuffer(content, np.float32).reshape(values.shape)

    for size in (1, 4):
        yield Attempt(partial(encode, Shuffle(size)), partial(decode, Shuffle(size)))


def netcdf(values: np.ndarray, _bound: float) -> Iterator[Attempt]:
    """In a real file, since HDF5's index takes room too."""
    import netCDF4

    def encode(shuffle: bool) -> list[bytes]:
        with tempfile.TemporaryDirectory() as folder:
            with netCDF4.Dataset(Path(folder, "field.nc"), "w") as file:
                dims = list(map(file.createDimension, "tyx", values.shape))
                field = file.createVariable("v", "f4", dims, "zlib", complevel=6, shuffle=shuffle)
                field[:] = values
            return [Path(folder, "field.nc").read_bytes()]

    def decode(streams: list[bytes]) -> np.ndarray:
        with netCDF4.Dataset("field.nc", memory=streams[0]) as file:
            return np.asarray(file["v"][:])

    for shuffle in (False, True):
        yield Attempt(partial(encode, shuffle), decode)


class Peer(NamedTuple):
    attempts: Callable[[np.ndarray, float], Iterator[Attempt]]
    bounded: bool = True


STRONGEST = ("SZ3", "SPERR", "rounding + JPEG XL")
LOSSLESS, WAVELET = "lossless NetCDF", f"wavelet at {WAVELET_RATIO}:1"
PEERS = {
    "SZ3": Peer(sz3),
    "SPERR": Peer(sperr),
    "rounding + JPEG XL": Peer(jpeg_xl),
    "ZFP": Peer(zfp),
    "BitRound + zstd": Peer(bit_round),
    WAVELET: Peer(wavelet, bounded=False),
    LOSSLESS: Peer(netcdf, bounded=False),
}
