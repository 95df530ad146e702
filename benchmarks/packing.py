"""Speed of `pack` and `unpack` on gcm-t31 at a 5% bound, and memory against an archive's length.

The memory study at full size is `python -m benchmarks.packing 1 10` (gigabytes; about 20 minutes).
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.harness import Row, header, line, measure, measure_command, real_data
from fieldsift.packing.comparison.peers import STRONGEST
from fieldsift.packing.comparison.trials import run_peer
from tests.builders import build_dataset

_STEPS_PER_FILE = 96


def run(folder: Path) -> Iterator[Row]:
    """Commands are timed whole, start-up included; the kernels are compiled beforehand."""
    warm = folder / "warm.nc"
    build_dataset(steps=2).to_netcdf(warm)
    measure_command("compile", "pack", warm, "-o", folder / "warm.fsz", "--error", "5%")
    if source := real_data("gcm-t31"):
        yield from _speeds(source, folder)


def _speeds(source: Path, folder: Path) -> Iterator[Row]:
    files = sorted(source.glob("gcm_*.nc"))
    original = xr.concat([xr.load_dataset(file) for file in files], "time")
    values = original.to_dataarray().to_numpy()

    def rated(row: Row) -> Row:
        return row.noting(f"{values.nbytes / 1e6 / (row.seconds or np.inf):.1f} MB/s of float32")

    packed, again = folder / "gcm.fsz", folder / "again.fsz"
    arguments = ("pack", source, "--error", "5%", "-o")
    yield rated(measure_command("pack gcm-t31, fitting and checking", *arguments, packed))
    yield rated(measure_command("pack gcm-t31, reused model", *arguments, again, "--model", packed))
    whole = measure_command("unpack gcm-t31", "unpack", packed, "-o", folder / "gcm.nc")
    yield rated(whole)
    yield rated(measure_command("verify gcm-t31 against its originals", "verify", packed, source))
    step = measure("read one step of gcm-t31", lambda: xr.open_dataset(packed).isel(time=9).load())
    yield step.against(whole)
    part = values[:, :120]
    for name in STRONGEST:
        (outcome,) = run_peer(name, part, 0.05 * part.std(axis=(1, 2, 3))[None])
        encode, decode = (part.nbytes / 1e6 / seconds for seconds in outcome[2:])
        yield Row(f"{name}, one core", note=f"encodes {encode:.0f} MB/s, decodes {decode:.0f} MB/s")


def memory(folder: Path, gigabytes: Sequence[float]) -> Iterator[Row]:
    """On generated 128x256 fields. Every file holds the same values under later times."""
    names = ("a", "b", "c", "d", "e", "f")
    block = build_dataset(names, steps=_STEPS_PER_FILE, shape=(128, 256), smoothness=4)
    span = _STEPS_PER_FILE * np.timedelta64(6, "h")
    files: list[Path] = []
    for size in sorted(gigabytes):
        while len(files) * block.nbytes < size * 1e9:
            later = block.assign_coords(time=block.time + len(files) * span)
            files.append(folder / f"part{len(files):04}.nc")
            later.to_netcdf(files[-1])
        name = f"pack {len(files) * block.nbytes / 1e9:.1f} GB, generated"
        yield measure_command(name, "pack", *files, "-o", folder / f"{size}.fsz", "--error", "5%")


if __name__ == "__main__":
    print(header())
    with tempfile.TemporaryDirectory() as scratch:
        for result in memory(Path(scratch), [float(size) for size in sys.argv[1:]]):
            print(line("packing", result), flush=True)
