"""What a packed file holds, and in which record. docs/formats/fsz.md describes each entry."""

import json
import math
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from fieldsift.packing import lossless

MOST_CHUNK_VALUES = 1 << 25
MOST_TILE_CELLS = 1 << 20
MOST_CHUNK_STEPS = 1 << 12
MOST_AXIS_LENGTH = 1 << 26

Finite = Annotated[float, Field(allow_inf_nan=False)]


def count_blocks(shape: tuple[int, ...], block: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-length // size) for length, size in zip(shape, block, strict=True))


def _require(condition: object, claim: str) -> None:
    if not condition:
        raise ValueError(claim)


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Exact(Entry):
    """A variable cut into blocks. Each is a blob's number, or if it is tiny, base64 text."""

    block: tuple[PositiveInt, ...]
    blobs: list[NonNegativeInt | str]


class Gridded(Entry):
    """A variable whose planes are steps of series. Axes not named here count the steps."""

    plane_axes: tuple[NonNegativeInt, NonNegativeInt]
    level_axes: tuple[NonNegativeInt, ...]
    series: list[NonNegativeInt]  # one for each level
    first_steps: list[NonNegativeInt]  # where this variable's planes start in each


class VariableEntry(Entry):
    name: str
    dims: tuple[str, ...]
    shape: tuple[Annotated[int, Field(ge=0, le=MOST_AXIS_LENGTH)], ...]
    dtype: Annotated[str, Field(pattern=r"^(text|[<|][biufcSU]\d{1,7}|<[mM]8\[\w+\])$")]
    attrs: dict[str, Any]
    is_coordinate: bool = False
    content: Exact | Gridded

    @property
    def step_axes(self) -> tuple[int, ...]:
        assert isinstance(self.content, Gridded)
        named = (*self.content.plane_axes, *self.content.level_axes)
        return tuple(axis for axis in range(len(self.shape)) if axis not in named)

    def lengths(self, axes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in axes)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(len(self.dims) == len(self.shape), f"{self.name} has unnamed axes")
        content, dtype = self.content, lossless.numpy_type(self.dtype)
        if isinstance(content, Exact):
            size = math.prod(content.block) * dtype.itemsize
            _require(size <= lossless.MOST_BYTES, f"{self.name} claims blocks of {size} bytes")
            count = math.prod(count_blocks(self.shape, content.block))
            _require(count == len(content.blobs), f"{self.name} claims {count} blocks")
        else:
            axes = sorted((*content.plane_axes, *content.level_axes, *self.step_axes))
            _require(axes == list(range(len(self.shape))), f"{self.name} names wrong axes")
            count = math.prod(self.lengths(content.level_axes))
            listed = {len(content.series), len(content.first_steps)}
            _require(listed == {count}, f"{self.name} claims {count} levels")
            _require(dtype.kind in "iuf", f"{self.name} is not numeric")
        return self


class PartEntry(Entry):
    """A file's root, one of its groups, or one hypercube of a GRIB file."""

    file: str
    format: str
    group: str = "/"
    attrs: dict[str, Any]
    unlimited: tuple[str, ...] = ()
    variables: list[VariableEntry]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for path in (PurePosixPath(self.file), PureWindowsPath(self.file)):
            inside = path.name and not path.anchor and ".." not in path.parts
            _require(inside, f"the file name {self.file!r} leads out of its folder")
        _require(".." not in self.group.split("/"), f"the group {self.group!r} leads upwards")
        return self


class SeriesEntry(Entry):
    """One variable at one level, through all files. A value is `(number + origin) * unit`."""

    label: str
    units: str
    bound: Annotated[Finite, Field(ge=0)]
    unit: Annotated[Finite, Field(ge=0)]
    origin: Annotated[int, Field(ge=-(1 << 62), le=1 << 62)]
    steps: PositiveInt


class BundleEntry(Entry):
    """Series on one grid that predict one another. They end together, at the last step."""

    series: Annotated[list[NonNegativeInt], Field(min_length=1, max_length=64)]
    shape: tuple[PositiveInt, PositiveInt, PositiveInt]  # steps, rows, columns
    chunk: tuple[PositiveInt, PositiveInt, PositiveInt]

    @property
    def counts(self) -> tuple[int, ...]:
        return count_blocks(self.shape, self.chunk)

    @model_validator(mode="after")
    def _check(self) -> Self:
        values = len(self.series) * math.prod(self.chunk)
        modest = math.prod(self.chunk[1:]) <= MOST_TILE_CELLS and self.chunk[0] <= MOST_CHUNK_STEPS
        _require(modest and values <= MOST_CHUNK_VALUES, f"a chunk claims {values} values")
        return self


class Manifest(Entry):
    """Record 0. The blobs follow, then a model for each bundle, then each bundle's chunks."""

    parts: list[PartEntry]
    series: list[SeriesEntry]
    bundles: list[BundleEntry]
    blobs: NonNegativeInt
    digest: str  # of the gridded input, so that an interrupted pack never resumes on other data

    def blob_record(self, blob: int) -> int:
        return 1 + blob

    def model_record(self, bundle: int) -> int:
        return 1 + self.blobs + bundle

    @property
    def record_count(self) -> int:
        chunks = sum(math.prod(bundle.counts) for bundle in self.bundles)
        return self.model_record(len(self.bundles)) + chunks

    def to_bytes(self) -> bytes:
        text = json.dumps(self.model_dump(exclude_defaults=True), separators=(",", ":"))
        return lossless.squeeze(text.encode())

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self:
        return cls.model_validate(json.loads(lossless.expand(payload)))

    @model_validator(mode="after")
    def _check(self) -> Self:
        bundled = sorted(number for bundle in self.bundles for number in bundle.series)
        _require(bundled == list(range(len(self.series))), "the bundles do not hold the series")
        shapes = {number: bundle.shape for bundle in self.bundles for number in bundle.series}
        filled = [0] * len(self.series)
        for variable in (variable for part in self.parts for variable in part.variables):
            content = variable.content
            if isinstance(content, Exact):
                known = all(isinstance(blob, str) or blob < self.blobs for blob in content.blobs)
                _require(known, f"{variable.name} names a blob that does not exist")
                continue
            for number, first in zip(content.series, content.first_steps, strict=True):
                plane = variable.lengths(content.plane_axes)
                fits = number in shapes and shapes[number][1:] == plane
                _require(fits and first == filled[number], f"{variable.name} misfits its series")
                filled[number] += math.prod(variable.lengths(variable.step_axes))
        for number, series in enumerate(self.series):
            whole = filled[number] == series.steps <= shapes[number][0]
            _require(whole, f"{series.label} claims {series.steps} steps")
        return self
