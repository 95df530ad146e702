"""Every pipeline, command and Python function, as a user calls it, on a small and a large input.

Small is the bundled sample with all defaults, so its pipelines add up to plain `kedro run`. Large
is generated. Its trainings are cut short, since their cost follows `effort` and not the data:
what is left is the part that grows with the archive.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

import fieldsift
from benchmarks.harness import Row, measure, measure_command, measure_python
from fieldsift.running.bundled import SAMPLE
from tests.builders import build_dataset

PIPELINES = (
    "ingestion",
    "standardization",
    "selection",
    "training",
    "super-resolution",
    "explainability",
    "compression-comparison",
)
SHORT_TRAININGS = (
    "selection.recipe.steps=20,training.recipe.steps=100,super_resolution.recipe.steps=20"
)


def run(folder: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore", fieldsift.FieldsiftWarning)
    large = folder / "large.nc"
    derived = {"d": lambda f: f["a"] + f["b"], "e": lambda f: f["b"] * f["c"]}
    build_dataset(steps=200, shape=(128, 256), derived=derived, smoothness=4).to_netcdf(large)

    python = measure_python("python -c pass", "-c", "pass", repeats=3)
    yield measure_command("fieldsift --help", "--help", repeats=3).against(python)
    for size, source, parameters in [("sample", SAMPLE, ""), ("131 MB", large, SHORT_TRAININGS)]:
        output = folder / size
        yield from _pipelines(size, f"input={source},output={output}", parameters)
        yield from _commands(size, source, output)
        yield from _functions(size, source, output)


def _pipelines(size: str, *parameters: str) -> Iterator[Row]:
    arguments = ["run", *(f"--params={each}" for each in parameters)]
    seconds = 0.0
    for name in PIPELINES:
        row = measure_command(f"{size}: pipeline {name}", *arguments, f"--pipeline={name}")
        seconds += row.seconds or 0
        yield row
    everything = Row(f"{size}: all seven, in seven processes", seconds)
    yield everything
    again = measure_command(f"{size}: all seven, nothing changed", *arguments)
    yield again.against(Row("the first run", seconds))


def _commands(size: str, source: Path, output: Path) -> Iterator[Row]:
    """Each beside the few lines of xarray that read, or read and write, the same file."""
    opening = f"import xarray; fields = xarray.load_dataset({str(source)!r})"
    read = measure_python("xarray's load", "-c", opening)
    deflate = "encoding={name: {'zlib': True, 'complevel': 1} for name in fields}"
    copying = f"{opening}; fields.to_netcdf({str(output / 'copy.nc')!r}, {deflate})"
    copy = measure_python("xarray's deflated copy", "-c", copying)
    _coarsen(xr.load_dataset(source)).to_netcdf(output / "coarse.nc")
    transfer, upscaler = output / "06_models/transfer.pt", output / "06_models/upscaler.pt"
    kept, packed = output / "kept.nc", output / "packed.fsz"
    for baseline, *arguments in [
        (read, "inspect", source),
        (copy, "reduce", transfer, source, "-o", kept),
        (copy, "reconstruct", transfer, kept, "-o", output / "rebuilt.nc"),
        (copy, "upscale", upscaler, output / "coarse.nc", "-o", output / "fine.nc"),
        (copy, "pack", source, "-o", packed, "--error", "5%"),
        (copy, "unpack", packed, "-o", output / "unpacked.nc"),
        (read, "verify", packed, source),
    ]:
        yield measure_command(f"{size}: fieldsift {arguments[0]}", *arguments).against(baseline)


def _functions(size: str, source: Path, output: Path) -> Iterator[Row]:
    """On a dataset in memory, with the imports done. `select` and `run` are the pipelines' code."""
    fields = xr.load_dataset(source)
    coarse = _coarsen(fields)
    kept = fields[json.loads((output / "08_reporting/selection.json").read_text())["keep"]]
    transfer, upscaler = output / "06_models/transfer.pt", output / "06_models/upscaler.pt"
    packed = output / "from_python.fsz"
    for function, *arguments in [
        (fieldsift.inspect, fields),
        (fieldsift.reduce, transfer, fields),
        (fieldsift.reconstruct, transfer, kept),
        (fieldsift.explain, transfer, fields),
        (fieldsift.upscale, upscaler, coarse),
        (fieldsift.pack, fields, packed, "5%"),
        (fieldsift.unpack, packed),
        (fieldsift.verify, packed, fields),
    ]:
        yield measure(f"{size}: {function.__name__}()", partial(_compute, function, arguments))


def _compute(function: Callable[..., Any], arguments: list[Any]) -> None:
    result = function(*arguments)
    if isinstance(result, xr.Dataset):
        result.load()


def _coarsen(fields: xr.Dataset) -> xr.Dataset:
    return fields.coarsen(lat=4, lon=4).mean()
