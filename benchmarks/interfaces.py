"""Every pipeline, command and Python function, as a user calls it, on a small and a large input.

Small is the bundled sample with all defaults. Large is generated. Its trainings are cut short,
since their cost follows `effort` and not the data: what is left is the part that grows with the
archive. The baseline is the xarray that reads the same file, or writes a deflated copy of it.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import xarray as xr

import fieldsift
from benchmarks.harness import Row, measure, measure_command, measure_python
from fieldsift.commands.run import parse_parameters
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


@dataclass(frozen=True)
class Input:
    size: str
    source: Path
    output: Path
    trainings: str = ""

    @property
    def parameters(self) -> tuple[str, str]:
        return f"input={self.source},output={self.output}", self.trainings

    def model(self, name: str) -> Path:
        return self.output / "06_models" / f"{name}.pt"


def run(folder: Path) -> Iterator[Row]:
    large = folder / "large.nc"
    derived = {"d": lambda f: f["a"] + f["b"], "e": lambda f: f["b"] * f["c"]}
    build_dataset(steps=200, shape=(128, 256), derived=derived, smoothness=4).to_netcdf(large)

    python = measure_python("python -c pass", "-c", "pass", repeats=3)
    yield measure_command("fieldsift --help", "--help", repeats=3).against(python)
    yield measure_python(
        "sample: plain kedro run", "-m", "kedro", "run", f"--params=output={folder}"
    )
    for given in (
        Input("sample", SAMPLE, folder / "sample"),
        Input("131 MB", large, folder / "large", SHORT_TRAININGS),
    ):
        reading = f"import xarray; fields = xarray.load_dataset({str(given.source)!r})"
        deflate = "encoding={name: {'zlib': True, 'complevel': 1} for name in fields}"
        copying = f"{reading}; fields.to_netcdf({str(folder / 'copy.nc')!r}, {deflate})"
        read = measure_python("xarray's load", "-c", reading, repeats=2)
        copy = measure_python("xarray's deflated copy", "-c", copying, repeats=2)
        yield from (replace(row, name=f"{given.size}: {row.name}") for row in (read, copy))
        for row in chain(_pipelines(given), _commands(given), _functions(given)):
            baseline = read if "inspect" in row.name or "verify" in row.name else copy
            yield replace(row, name=f"{given.size}: {row.name}").against(baseline)


def _pipelines(given: Input) -> Iterator[Row]:
    """One after the other, so that each finds those that it builds on up to date."""
    arguments = ["run", *(f"--params={each}" for each in given.parameters)]
    for name in PIPELINES:
        yield measure_command(f"pipeline {name}", *arguments, f"--pipeline={name}")
    yield measure_command("all seven, nothing changed", *arguments)


def _commands(given: Input) -> Iterator[Row]:
    source, output = given.source, given.output
    _coarsen(xr.load_dataset(source)).to_netcdf(output / "coarse.nc")
    kept, packed = output / "kept.nc", output / "packed.fsz"
    for arguments in [
        ("inspect", source),
        ("reduce", given.model("transfer"), source, "-o", kept),
        ("reconstruct", given.model("transfer"), kept, "-o", output / "rebuilt.nc"),
        ("upscale", given.model("upscaler"), output / "coarse.nc", "-o", output / "fine.nc"),
        ("pack", source, "-o", packed, "--error", "5%"),
        ("unpack", packed, "-o", output / "unpacked.nc"),
        ("verify", packed, source),
    ]:
        yield measure_command(f"fieldsift {arguments[0]}", *arguments)


def _functions(given: Input) -> Iterator[Row]:
    """A process each, so that none's memory includes what another left."""
    for name in _calls(given, xr.load_dataset(given.source)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            yield process.submit(_measure_function, given, name).result()


def _measure_function(given: Input, name: str) -> Row:
    """On a dataset in memory, with the function imported."""
    warnings.simplefilter("ignore", fieldsift.FieldsiftWarning)
    function, call = getattr(fieldsift, name), _calls(given, xr.load_dataset(given.source))[name]

    def work() -> None:
        if isinstance(result := call(function), xr.Dataset):
            result.load()

    with redirect_stdout(None):  # `run` prints its findings, which would break up the table.
        return measure(f"{name}()", work)


def _calls(given: Input, fields: xr.Dataset) -> dict[str, Callable[[Callable], object]]:
    parameters = parse_parameters(given.parameters)
    transfer, packed = given.model("transfer"), given.output / "from_python.fsz"
    keep = json.loads((given.output / "08_reporting/selection.json").read_text())["keep"]
    coarse = _coarsen(fields)
    return {
        "run": lambda run: run(**parameters),  # Nothing has changed.
        "inspect": lambda inspect: inspect(fields),
        "select": lambda select: select(fields, **parameters.get("selection", {})),
        "reduce": lambda reduce: reduce(transfer, fields),
        "reconstruct": lambda reconstruct: reconstruct(transfer, fields[keep]),
        "explain": lambda explain: explain(transfer, fields),
        "upscale": lambda upscale: upscale(given.model("upscaler"), coarse),
        "pack": lambda pack: pack(fields, packed, "5%"),
        "unpack": lambda unpack: unpack(packed),
        "verify": lambda verify: verify(packed, fields),
    }


def _coarsen(fields: xr.Dataset) -> xr.Dataset:
    return fields.coarsen(lat=4, lon=4).mean()
