"""Unpack to one file or to the original files, decoding each chunk once."""

import math
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from fieldsift.atomic import atomic_path
from fieldsift.errors import FieldsiftError
from fieldsift.packing import targets
from fieldsift.packing.arrays import open_part
from fieldsift.packing.layout import exact_blocks, plane_index, shape_of
from fieldsift.packing.lossless import decode_attributes
from fieldsift.packing.manifest import Exact, Gridded, VariableEntry
from fieldsift.packing.mosaic import Mosaic
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.selecting import Choice
from fieldsift.progress import track

_SMALL_VALUES = 1 << 20
_ZARR_FORMATS = {"zarr2": 2, "zarr": 3}


class _Destination(NamedTuple):
    """Where one stored variable goes."""

    path: Path
    group: str
    name: str
    positions: list[np.ndarray]  # along each axis there; -1 is left out
    decode: bool  # from stored numbers to physical values
    part: int
    entry: VariableEntry


def restore_as_one(packed: PackedFile, mosaic: Mosaic, output: Path) -> None:
    with atomic_path(output) as partial:
        _fill(packed, list(_lay_out_mosaic(mosaic, partial)))


def restore_as_files(
    packed: PackedFile, choice: Choice, folder: Path, overwrite: bool
) -> list[Path]:
    files: dict[str, list[int]] = defaultdict(list)
    for number, part in enumerate(packed.manifest.parts):
        files[part.file + (".nc" if part.format == "grib" else "")].append(number)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial.", dir=folder) as staging:
        destinations: list[_Destination] = []
        for name, parts in files.items():
            path = Path(staging, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            destinations += _lay_out_file(packed, parts, choice, path)
        written = [name for name in files if Path(staging, name).exists()]
        if not written:
            raise FieldsiftError(f"No file in {packed.path} has those variables in that period.")
        for target in (folder / name for name in written):
            if target.exists() and not overwrite:
                raise FieldsiftError(f"{target} exists. Choose another folder, or add --overwrite.")
            if packed.path.resolve().is_relative_to(target.resolve()):
                raise FieldsiftError(f"Restoring {target} would destroy {packed.path}.")
        _fill(packed, destinations)
        for name in written:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (folder / name).is_dir() and Path(staging, name).is_dir():
                shutil.rmtree(folder / name)
            Path(staging, name).replace(folder / name)
    return [folder / name for name in written]


def _is_streamed(entry: VariableEntry, variable: xr.Variable) -> bool:
    """Whether its values are filled in piece by piece, once the file is laid out."""
    piecewise = variable.size > _SMALL_VALUES or isinstance(entry.content, Gridded)
    return piecewise and variable.dtype.kind in "iuf"


def _lay_out_mosaic(mosaic: Mosaic, path: Path) -> Iterator[_Destination]:
    dataset, later = mosaic.to_dataset(), set()
    for name, joined in mosaic.variables.items():
        variable = dataset.variables[name]
        if variable.dtype.kind == "f":
            variable.attrs["_FillValue"] = np.nan
        if _is_streamed(joined.pieces[0].entry, variable):
            later.add(name)
            for piece in joined.pieces:
                yield _Destination(path, "/", name, piece.positions, True, piece.part, piece.entry)
    targets.lay_out_netcdf(path, "/", dataset, later, ())


def _lay_out_file(
    packed: PackedFile, parts: Sequence[int], choice: Choice, path: Path
) -> Iterator[_Destination]:
    if packed.manifest.parts[parts[0]].format == "grib":
        mosaic = Mosaic(packed, parts, {})
        if choice.narrow(mosaic):
            yield from _lay_out_mosaic(mosaic, path)
        return
    for number in parts:
        part, dataset = packed.manifest.parts[number], open_part(packed, number)
        if (narrowed := choice.narrow_stored(dataset)) is None:
            continue
        dataset, positions = narrowed
        later = {
            entry.name: entry
            for entry in part.variables
            if entry.name in dataset.data_vars and _is_streamed(entry, dataset[entry.name].variable)
        }
        if part.format in _ZARR_FORMATS:
            targets.lay_out_zarr(path, part.group, dataset, later, _ZARR_FORMATS[part.format])
        else:
            targets.lay_out_netcdf(path, part.group, dataset, later, part.unlimited)
        for name, entry in later.items():
            along = [positions[dim] for dim in entry.dims]
            yield _Destination(path, part.group, name, along, False, number, entry)


def _fill(packed: PackedFile, destinations: list[_Destination]) -> None:
    by_variable = {(d.part, d.entry.name): d for d in destinations}
    records = sorted({record for d in destinations for record in _needed_records(packed, d)})
    packed.require(records)
    for destination in destinations:
        entry = destination.entry
        if isinstance(entry.content, Exact):
            with targets.open_for_filling(*destination[:3]) as target:
                for blob, index in exact_blocks(entry):
                    if (placed := _place(destination, index)) is not None:
                        block = packed.block(blob, entry.dtype, shape_of(index))
                        _assign(target, _decoded(destination, block), *placed)
    for chunk, blocks in track(packed.decode(records), "Unpacking", len(records)):
        for pair in zip(packed.layout.runs(chunk), blocks, strict=True):
            for run, block in zip(*pair, strict=True):
                if found := by_variable.get((run.part, run.variable.name)):
                    indices = run.indices(chunk.rows, chunk.columns)
                    with targets.open_for_filling(*found[:3]) as target:
                        for index, plane in zip(indices, _decoded(found, block), strict=True):
                            if (placed := _place(found, index)) is not None:
                                _assign(target, plane, *placed)


def _needed_records(packed: PackedFile, destination: _Destination) -> Iterator[int]:
    entry = destination.entry
    if isinstance(content := entry.content, Gridded):
        for level in range(len(content.series)):
            for plane in range(math.prod(entry.lengths(entry.step_axes))):
                index = plane_index(entry, level, plane, slice(1), slice(1))
                if _place(destination, index) is not None:
                    yield from packed.layout.locate(content, level, plane)


def _place(destination: _Destination, index: tuple[Any, ...]) -> tuple[list[Any], list[Any]] | None:
    """Where the block at `index` goes and which of its rows do; None if none does."""
    added = len(destination.positions) - len(index)
    where, rows = [], []
    for positions, entry in zip(destination.positions, (*[0] * added, *index), strict=True):
        going = positions[entry]
        if going.max() < 0:
            return None
        if going.ndim:
            rows.append(going >= 0)
            going = going[rows[-1]]
            consecutive = (np.diff(going) == 1).all()
            where.append(slice(int(going[0]), int(going[-1]) + 1) if consecutive else going)
        else:
            where.append(int(going))
    return where, rows


def _assign(target: Any, block: np.ndarray, where: list[Any], rows: list[np.ndarray]) -> None:
    whole = all(kept.all() for kept in rows)
    getattr(target, "oindex", target)[tuple(where)] = block if whole else block[np.ix_(*rows)]


def _decoded(destination: _Destination, block: np.ndarray) -> np.ndarray:
    if not destination.decode:
        return block
    stored = xr.Variable(range(block.ndim), block, decode_attributes(destination.entry.attrs))
    return xr.conventions.decode_cf_variable("", stored, decode_timedelta=False).to_numpy()
