"""Run a codec for real: real bytes, really decoded. A peer gets a process of its own to crash."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard

from fieldsift.errors import FieldsiftError
from fieldsift.packing.comparison.peers import LOSSLESS, PEERS

_PATIENCE_SECONDS, _PATIENCE_PER_VALUE = 120, 1e-4


class Outcome(NamedTuple):
    """Of one codec on (variables, steps, rows, columns)."""

    sizes: np.ndarray  # bytes; for each variable where the codec treats them apart
    restored: np.ndarray
    encode_seconds: float  # of processor time, for the chosen settings alone
    decode_seconds: float


class PeerError(Exception):
    """A peer crashed, stalled, is not installed, or could not hold the bound."""


def run_peer(name: str, values: np.ndarray, bounds: np.ndarray) -> list[Outcome]:
    """An outcome for each row of `bounds`, which has a column for each variable."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "task.npz"), values=values, bounds=bounds)
        patience = _PATIENCE_SECONDS + _PATIENCE_PER_VALUE * values.size * len(bounds)
        try:
            # -P keeps the user's working folder off the import path.
            command = [sys.executable, "-P", "-m", __name__, name, folder]
            process = subprocess.run(command, capture_output=True, text=True, timeout=patience)
        except subprocess.TimeoutExpired:
            raise PeerError(f"it did not finish in {patience:.0f} s") from None
        if process.returncode < 0:
            raise PeerError(f"it crashed with signal {-process.returncode}")
        if process.returncode:
            raise PeerError(process.stderr.strip().rpartition("\n")[2] or "it gave no reason")
        outcomes = []
        for row in range(len(bounds)):
            with np.load(Path(folder, f"{row}.npz")) as saved:
                outcomes.append(Outcome(saved["sizes"], saved["restored"], *saved["seconds"]))
        return outcomes


def run_ours(values: np.ndarray, bounds: Sequence[float]) -> Outcome:
    """The whole `.fsz` file counts, and so does the time to fit its model and check it."""
    import xarray as xr

    from fieldsift.packing.api import pack, unpack

    fields = {f"v{number}": (("time", "y", "x"), field) for number, field in enumerate(values)}
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "trial.fsz"), time.process_time()
        size = pack(xr.Dataset(fields), path, dict(zip(fields, bounds, strict=True))).packed_bytes
        packed = time.process_time()
        restored = unpack(path)[list(fields)].to_dataarray().to_numpy()
    return Outcome(np.array([size]), restored, packed - started, time.process_time() - packed)


def best_attempt(name: str, values: np.ndarray, bound: float) -> Outcome:
    """The peer's smallest result that holds the bound, on one variable."""
    gaps = ~np.isfinite(values) if name != LOSSLESS else np.zeros(values.shape, bool)
    mask_bytes = len(zstandard.compress(np.packbits(gaps).tobytes(), 19)) if gaps.any() else 0
    filled, peer, best = _fill_gaps(values, gaps), PEERS[name], None
    for attempt in peer.attempts(filled, bound):
        started = time.process_time()
        streams = attempt.encode()
        encoded, size = time.process_time(), mask_bytes + sum(map(len, streams))
        if best is None or size < best.sizes:
            restored = attempt.decode(streams).reshape(values.shape)
            seconds = encoded - started, time.process_time() - encoded
            if not peer.bounded or np.abs(restored.astype(np.float64) - filled).max() <= bound:
                best = Outcome(np.array(size), np.where(gaps, values, restored), *seconds)
    if best is None:
        raise FieldsiftError(f"none of its settings held a bound of {bound:.3g}")
    return best


def _fill_gaps(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Most peers break on NaN. The nearest value is about the cheapest stand-in for them."""
    if gaps.all() or not gaps.any():
        return np.where(gaps, 0, values)
    from scipy.ndimage import distance_transform_edt

    far_in_time = (max(values.shape), 1, 1)
    nearest = distance_transform_edt(gaps, far_in_time, return_distances=False, return_indices=True)
    return values[tuple(nearest)]


def attempt_all(name: str, values: np.ndarray, bounds: Sequence[float]) -> Outcome:
    outcomes = [best_attempt(name, *pair) for pair in zip(values, bounds, strict=True)]
    sizes, restored, encoding, decoding = zip(*outcomes, strict=True)
    return Outcome(np.array(sizes), np.array(restored), sum(encoding), sum(decoding))


def _serve(name: str, folder: Path) -> None:
    with np.load(folder / "task.npz") as task:
        values, bounds = task["values"], task["bounds"]
    for number, row in enumerate(bounds.tolist()):
        sizes, restored, *seconds = attempt_all(name, values, row)
        np.savez(folder / f"{number}.npz", sizes=sizes, restored=restored, seconds=seconds)


if __name__ == "__main__":
    try:
        _serve(sys.argv[1], Path(sys.argv[2]))
    except FieldsiftError as error:
        sys.exit(str(error))
