"""The input exactly as its files hold it: nothing decoded, merged or left out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive.formats import open_groups, reading
from fieldsift.archive.sources import Source, SourceFile, expand_source
from fieldsift.errors import FieldsiftError, import_extra
from fieldsift.packing.layout import Chunk, Layout, Run
from fieldsift.packing.manifest import MOST_AXIS_LENGTH

RAW: dict[str, Any] = dict.fromkeys(
    ("mask_and_scale", "decode_times", "decode_timedelta", "concat_characters", "decode_coords"),
    False,
)


@dataclass(frozen=True)
class Part:
    """A file's root, one of its groups, or one hypercube of a GRIB file."""

    file: str  # relative to the folder that all the inputs share
    format: str
    group: str
    dataset: xr.Dataset
    origin: SourceFile | None = None

    def read(self, name: str, index: Any = ()) -> np.ndarray:
        with reading(self.origin or self.file):
            values = self.dataset.variables[name][index].to_numpy()
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))

    def read_run(self, run: Run, rows: slice, columns: slice) -> np.ndarray:
        """(planes, rows, columns), in as few reads as the variable's axes allow."""
        indices = list(run.indices(rows, columns))
        if not run.variable.step_axes:
            return self.read(run.variable.name, indices[0])[None]
        axis, blocks = run.variable.step_axes[-1], []
        while indices:
            first = indices[0]
            count = min(len(indices), run.variable.shape[axis] - first[axis])
            index = (*first[:axis], slice(first[axis], first[axis] + count), *first[axis + 1 :])
            position = sum(isinstance(entry, slice) for entry in first[:axis])
            blocks.append(np.moveaxis(self.read(run.variable.name, index), position, 0))
            del indices[:count]
        return np.concatenate(blocks)

    def release(self) -> None:
        """An open file keeps megabytes of cache; xarray opens it again when it is next read."""
        if self.origin and not self.origin.is_remote:
            self.dataset.close()


def read_chunk(parts: Mapping[int, Part], layout: Layout, chunk: Chunk) -> list[list[np.ndarray]]:
    """For each series and each of its runs, the stored values; none if the part is not given."""
    runs = layout.runs(chunk)
    blocks = [[np.empty(0)] * len(row) for row in runs]
    places = [(run.part, i, j) for i, row in enumerate(runs) for j, run in enumerate(row)]
    for number, members in groupby(sorted(places), key=lambda place: place[0]):
        if part := parts.get(number):
            for _, i, j in members:
                blocks[i][j] = part.read_run(runs[i][j], chunk.rows, chunk.columns)
            part.release()
    return blocks


@contextmanager
def open_parts(source: Source) -> Iterator[list[Part]]:
    entries = expand_source(source)
    names = iter(_relative_names([entry for entry in entries if isinstance(entry, SourceFile)]))
    parts: list[Part] = []
    try:
        for number, entry in enumerate(entries):
            if isinstance(entry, xr.Dataset):
                name = f"dataset{number or ''}.nc"
                parts.append(Part(name, "memory", "/", _without_objects(entry)))
                continue
            name = next(names)
            for group, dataset in _open_groups(entry):
                parts.append(Part(name, _format_of(entry), group, dataset, entry))
                parts[-1].release()
        for part in parts:
            _check_types(part)
        yield parts
    finally:
        for part in parts:
            part.release()


def _relative_names(files: Sequence[SourceFile]) -> list[str]:
    """A zip becomes a folder of its members."""
    paths = [PurePosixPath(Path(os.path.normpath(f.location.partition("?")[0]))) for f in files]
    folders = zip(*(path.parent.parts for path in paths), strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    names = [
        "/".join(
            piece.replace(":", "_").replace("\\", "_")
            for piece in (*path.parts[shared:], *PurePosixPath(file.member or "").parts)
            if piece not in ("/", "..")
        )
        for path, file in zip(paths, files, strict=True)
    ]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise FieldsiftError(f"Two inputs are both called {repeated}. Pack them separately.")
    return names


def _format_of(file: SourceFile) -> str:
    older = file.format == "zarr" and not Path(file.location, "zarr.json").exists()
    return "zarr2" if older else file.format


def _open_groups(file: SourceFile) -> list[tuple[str, xr.Dataset]]:
    if file.format == "fsz":
        raise FieldsiftError(
            f"{file} is packed already, and packing it again would add a second error to the "
            "first. Name only the original files."
        )
    groups = open_groups(file, **RAW)
    if file.format == "grib":
        _check_messages(file, [dataset for _, dataset in groups])
    return groups


def _check_messages(file: SourceFile, datasets: list[xr.Dataset]) -> None:
    variables = [variable for dataset in datasets for variable in dataset.variables.values()]
    placed = sum(int(np.sum(variable.encoding.get("present", 0))) for variable in variables)
    with file.local_path().open("rb") as stream:
        messages = import_extra("eccodes", "grib").codes_count_in_file(stream)
    if messages > placed:
        raise FieldsiftError(
            f"{file} has {messages} messages but only {placed} distinct fields, times and levels, "
            "so packing would lose some. Split it with grib_copy first."
        )


def _without_objects(dataset: xr.Dataset) -> xr.Dataset:
    """Dates in other calendars are Python objects; store them as CF numbers."""
    dataset = dataset.copy()
    for name, variable in list(dataset.variables.items()):
        if variable.dtype == object:
            plain = xr.Variable(variable.dims, variable.to_numpy(), variable.attrs)
            dataset[name] = xr.coders.CFDatetimeCoder().encode(plain)
    return dataset


def _check_types(part: Part) -> None:
    for name, variable in part.dataset.variables.items():
        declared = variable.encoding.get("dtype")
        ordinary = isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biufcmMSUOT"
        if not ordinary or "enum" in (getattr(declared, "metadata", None) or ()):
            raise FieldsiftError(
                f"{name} in {part.file} has a user-defined type ({variable.dtype}), which a packed "
                "file cannot hold. Convert it to plain numbers or text first."
            )
        if max(variable.shape, default=0) > MOST_AXIS_LENGTH:
            raise FieldsiftError(
                f"{name} in {part.file} has an axis longer than {MOST_AXIS_LENGTH:,}. Split it."
            )
        if not all(isinstance(label, str) for label in (name, *variable.dims)):
            raise FieldsiftError(f"The name and axes of {name!r} must be text. Rename them.")
