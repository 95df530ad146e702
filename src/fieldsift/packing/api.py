"""Pack, unpack and verify, on files or on xarray datasets."""

import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from fieldsift.archive.sources import Source
from fieldsift.atomic import refuse_existing
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.packing.bounds import Errors, parse_bounds
from fieldsift.packing.checking import Verdict, check
from fieldsift.packing.encoder import Encoder
from fieldsift.packing.inputs import Part, open_parts
from fieldsift.packing.mosaic import Mosaic
from fieldsift.packing.plan import make_plan
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.restoring import restore_as_files, restore_as_one
from fieldsift.packing.selecting import Choice
from fieldsift.packing.summary import PackSummary, passed_over, summarize
from fieldsift.packing.writer import write_archive

Location = str | os.PathLike[str]

_NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")


def pack(
    source: Source | xr.DataArray,
    output: Location,
    error: Errors = (),
    *,
    model: Location | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
) -> PackSummary:
    """Compress `source` into the `.fsz` file `output`, and check every value of the result.

    `error` is a bound for all fields (`"5%"` of each one's standard deviation at each level), or a
    mapping such as `{"t2m": 0.05, "*": "1%"}`. A variable that is given none is stored exactly.
    `model` is an earlier `.fsz` file whose fitted model is reused, and whose bounds apply if
    `error` is not given. `dry_run` estimates size and time, and writes nothing.
    """
    started = time.perf_counter()
    output, bounds = Path(output).expanduser(), parse_bounds(error)
    if not bounds and model is None:
        raise FieldsiftError(
            "There is no default error bound. Give --error t2m=0.05, --error 5% or --error 0."
        )
    if output.suffix != ".fsz" or output.is_dir():
        raise FieldsiftError(f"The output must be a file whose name ends in .fsz, not {output}.")
    refuse_existing(output, overwrite or dry_run)
    donor = None if model is None else PackedFile(Path(model))
    inherited = {(s.label, s.units): s.bound for s in donor.manifest.series} if donor else {}
    source = _as_source(source)
    with open_parts(source) as parts:
        _refuse_own_input(output, parts)
        for message in passed_over(source, parts):
            warnings.warn(message, FieldsiftWarning, stacklevel=2)
        plan = make_plan(parts, bounds, inherited)
        encoder = Encoder(plan, parts, donor)
        if donor and len(encoder.reused) < len(plan.manifest.bundles):
            message = f"{model} holds other fields or another grid, so a new model is fitted."
            warnings.warn(message, FieldsiftWarning, stacklevel=2)
        if dry_run:
            reading = time.perf_counter() - started
            size, seconds = encoder.estimate()
            return summarize(plan, parts, bounds, size, reading + seconds, None)
        verdict = write_archive(encoder, output, overwrite)
        seconds = time.perf_counter() - started
        return summarize(plan, parts, bounds, output.stat().st_size, seconds, verdict)


def unpack(
    packed: Location,
    output: Location | None = None,
    *,
    variables: str | Sequence[str] = (),
    start: str | None = None,
    stop: str | None = None,
    overwrite: bool = False,
) -> Any:
    """Restore all of a packed file, or the given variables from `start` to `stop`, both included.

    With no `output`, returns one lazy dataset. Otherwise writes one NetCDF file if `output` ends in
    `.nc`, or else the original set of files into that folder, and returns the paths.
    """
    file = PackedFile(Path(packed))
    names = tuple(variables.split() if isinstance(variables, str) else variables)
    known = {entry.name for part in file.manifest.parts for entry in part.variables}
    if unknown := sorted(set(names) - known):
        raise FieldsiftError(
            f"{packed} has no variable {unknown[0]}. It has: {', '.join(sorted(known))}."
        )
    choice = Choice(names, start, stop)
    target = None if output is None else Path(output).expanduser()
    if target is not None and target.suffix.lower() not in _NETCDF_SUFFIXES:
        if target.is_file():
            raise FieldsiftError(f"{target} is a file. Name a folder, or a file that ends in .nc.")
        return restore_as_files(file, choice, target, overwrite)
    if target is not None:
        refuse_existing(target, overwrite)
        if target.exists() and target.samefile(file.path):
            raise FieldsiftError(f"{target} is the packed file itself. Choose another output.")
    mosaic = Mosaic(file, choice.parts_of(file.manifest), {})
    if not choice.narrow(mosaic):
        raise FieldsiftError(f"{packed} has nothing from {start or '...'} to {stop or '...'}.")
    if target is None:
        return mosaic.to_dataset()
    restore_as_one(file, mosaic, target)
    return [target]


def verify(packed: Location, source: Source | xr.DataArray | None = None) -> Verdict:
    """Decode all of a packed file and, if `source` is given, compare it with those originals.

    Raises `FieldsiftError`, naming each fault, unless the file passes.
    """
    file = PackedFile(Path(packed))
    if source is None:
        return check(file, [])
    with open_parts(_as_source(source)) as parts:
        return check(file, parts)


def _as_source(source: Source | xr.DataArray) -> Source:
    if isinstance(source, xr.DataArray):
        return source.to_dataset(name=source.name or "field")
    return source


def _refuse_own_input(output: Path, parts: list[Part]) -> None:
    for part in parts:
        location = part.origin.location if part.origin else part.dataset.encoding.get("source")
        if location and output.resolve().is_relative_to(Path(location).resolve()):
            raise FieldsiftError(f"{output} would be written over or into the input {location}.")
