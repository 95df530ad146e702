"""`version_1.fsz` is `pack(weather(), ..., BOUNDS)` from the first release. Never rewrite it."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr
from numpy._core._multiarray_umath import __cpu_dispatch__

from fieldsift.packing.api import pack, unpack, verify

KEPT = Path(__file__).with_name("version_1.fsz")
DIGEST = "1b864a27de21bfd4"
BOUNDS = {"smooth": 0.5, "rough": 0.05, "rain": 0.02, "scaled": 0.3}


def weather():
    t, y, x = np.ogrid[:16, :24, :40]
    wave = np.sin(x * np.pi / 20 + t / 5) * np.cos(y / 7) + 0.3 * np.sin(t * np.pi / 2 + y / 3)
    speckle = (t * 7919 + y * y * 104729 + x * x * x * 1299709) % 101 / 101
    dims = ("time", "lat", "lon")
    scaling = {"scale_factor": 0.01, "add_offset": 270.0, "_FillValue": np.int16(-32767)}
    return xr.Dataset(
        {
            "smooth": (dims, (280 + 10 * wave).astype("f4"), {"units": "K"}),
            "rough": (dims, np.where((x < 3) & (y < 5), np.nan, wave + speckle + 0.001)),
            "rain": (dims, np.maximum(wave + speckle - 0.777, 0).astype("f4")),
            "scaled": (dims, np.rint(900 * wave + 0.123).astype("i2"), scaling),
            "mask": (dims[1:], (x * y % 3).astype("i1")[0]),
            "label": ("time", np.array([f"step {n}" for n in range(16)], object)),
        },
        {"time": np.arange("2001-01-01", "2001-01-17", dtype="M8[D]"), "lat": np.arange(24.0)},
        {"title": "Generated", "levels": np.array([1, 2], "i4")},
    )


def digest(path):
    dataset = unpack(path)
    content = b"".join(dataset[name].to_numpy().tobytes() for name in BOUNDS)
    return hashlib.sha256(content).hexdigest()[:16]


def test_the_first_version_opens_whole_and_bit_for_bit():
    assert digest(KEPT) == DIGEST
    restored, original = unpack(KEPT), xr.decode_cf(weather())
    xr.testing.assert_identical(restored.drop_vars(BOUNDS), original.drop_vars(BOUNDS))
    for name, bound in BOUNDS.items():
        xr.testing.assert_allclose(restored[name], original[name], rtol=0, atol=bound + 1e-9)
    assert verify(KEPT).files == 1


def test_the_narrowest_instructions_and_one_thread_decode_the_same_bits(tmp_path):
    fresh = tmp_path / "fresh.fsz"
    pack(weather(), fresh, model=KEPT)
    script = (
        "import sys; from fieldsift.packing import arrays; arrays.THREADS = 1;"
        "from tests.packing.test_version_1 import digest; print(*map(digest, sys.argv[1:]))"
    )
    narrow = {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, KEPT, fresh],
        cwd=Path(__file__).parents[2],
        env=os.environ | narrow,
        text=True,
    )
    assert printed.split() == [DIGEST, digest(fresh)]
