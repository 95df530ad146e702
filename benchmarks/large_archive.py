"""Time and memory on generated archives of 1 GB and 10 GB, and a folder of 2,000 files.

The fields are simulated: smooth noise on 128x256 cells, one file of it repeated under later
dates. `python -m benchmarks.large_archive 0.1` runs at a tenth of the sizes. To pack all of
both, run `python -m benchmarks.packing 1 10`.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from benchmarks.harness import Row, header, line, measure_command, measure_python
from tests.builders import build_dataset

GIGABYTES = (1, 10)
FILES = 2000
STEPS_PER_FILE = 64
# Reconstructing 10 GB would take many minutes. It opens all of an archive and works through this
# share of it, so the larger one still gives it ten times the data.
SHARE = 0.1

_RECONSTRUCT = """
import sys, warnings, fieldsift
from fieldsift.archive import write_netcdf
warnings.simplefilter("ignore")  # The model saw one file, and so one month.
model, source, target, share = sys.argv[1:]
rebuilt = fieldsift.reconstruct(model, source)
write_netcdf(rebuilt.isel(time=slice(round(rebuilt.sizes["time"] * float(share)))), target)
"""
# Packing reads all of an archive, fits its model, and is stopped at this much output.
PACKED_BYTES_PER_FILE = 75_000
_PACK = """
import os, pathlib, sys, threading, time, fieldsift
source, target, enough = sys.argv[1], pathlib.Path(sys.argv[2]), int(sys.argv[3])
def stop():
    while sum(file.stat().st_size for file in target.parent.glob(".*.fsz.partial")) < enough:
        time.sleep(0.2)
    os._exit(0)
threading.Thread(target=stop, daemon=True).start()
fieldsift.pack(source, target, "5%")
"""
_OPEN_MFDATASET = "import sys, xarray; xarray.open_mfdataset(sys.argv[1:])"


def run(folder: Path, scale: float = 1) -> Iterator[Row]:
    yield from _many_files(folder / "many", round(FILES * scale))
    fields = _weather(STEPS_PER_FILE, (128, 256))
    model, smaller = folder / "model/06_models/transfer.pt", {}
    for gigabytes in (scale * size for size in GIGABYTES):
        archive, output = folder / "archive", folder / "output"
        files = _repeat(fields, archive, max(1, round(gigabytes * 1e9 / fields.nbytes)))
        if not model.exists():
            brief = "training.keep=a b c,training.recipe.steps=20,training.climatology=false"
            where = f"input={files[0]},output={folder / 'model'},training.fallback=false"
            measure_command("", "run", "--pipeline=training", "--params", f"{where},{brief}")
        for job, row in _jobs(archive, model, output):
            row = Row(f"{job}, {gigabytes:g} GB", row.seconds, row.peak_bytes, note=row.note)
            yield _compared(row, smaller.setdefault(job, row))
        shutil.rmtree(archive)
        shutil.rmtree(output)


def _jobs(archive: Path, model: Path, output: Path) -> Iterator[tuple[str, Row]]:
    where = f"input={archive},output={output},effort=quick"
    yield "selection", measure_command("", "run", "--pipeline=selection", "--params", where)
    rebuilt = measure_python("", "-c", _RECONSTRUCT, model, archive, output / "out.nc", SHARE)
    yield "reconstruct", rebuilt.noting(f"only the first {SHARE:.0%} is written")
    enough = PACKED_BYTES_PER_FILE * len(list(archive.iterdir()))
    packed = measure_python("", "-c", _PACK, archive, output / "out.fsz", enough)
    yield "pack", packed.noting(f"stopped at {enough / 1e6:.1f} MB of output")


def _compared(row: Row, smaller: Row) -> Row:
    if row is smaller:
        return row
    time, memory = row.seconds / smaller.seconds, row.peak_bytes / smaller.peak_bytes
    growth = f"ten times the data: {time:.2f}x the time, {memory:.2f}x the memory"
    return row.noting("; ".join(filter(None, [row.note, growth])))


def _many_files(folder: Path, count: int) -> Iterator[Row]:
    files = _repeat(_weather(4, (32, 64)), folder, count)
    xarray = measure_python("xarray.open_mfdataset", "-c", _OPEN_MFDATASET, *files)
    yield xarray.noting(f"{count:,} files")
    opening = "import sys, fieldsift.archive; fieldsift.archive.open_archive(sys.argv[1])"
    yield measure_python(f"open {count:,} files", "-c", opening, folder).against(xarray)
    yield measure_command(f"inspect {count:,} files", "inspect", folder).noting("reads values too")
    shutil.rmtree(folder)


def _weather(steps: int, shape: tuple[int, int]) -> xr.Dataset:
    derived = {
        "d": lambda f: f.a + f.b,
        "e": lambda f: np.maximum(f.b * f.c, 0),
        "f": lambda f: f.c.roll(lon=1) - f.a,
    }
    return build_dataset(steps=steps, shape=shape, derived=derived, smoothness=4)


def _repeat(fields: xr.Dataset, folder: Path, count: int) -> list[Path]:
    """`count` files that continue one another in time."""
    folder.mkdir(parents=True)
    files = [folder / f"{number:05}.nc" for number in range(count)]
    fields.to_netcdf(files[0], encoding={"time": {"units": "hours since 2001-01-01"}})
    for number, path in enumerate(files[1:], start=1):
        shutil.copy(files[0], path)
        with netCDF4.Dataset(path, "a") as file:
            file["time"][:] += number * 6 * fields.sizes["time"]
    return files


if __name__ == "__main__":
    print(header())
    with tempfile.TemporaryDirectory() as scratch:
        for result in run(Path(scratch), *map(float, sys.argv[1:])):
            print(line("large_archive", result), flush=True)
