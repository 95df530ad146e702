"""From what a user points at (files, folders, globs, zips, URLs) to a list of files."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal, TypeAlias

import xarray as xr

from fieldsift.archive import remote
from fieldsift.atomic import atomic_path
from fieldsift.digest import digest
from fieldsift.errors import FieldsiftError

Format = Literal["netcdf3", "netcdf4", "grib", "zarr", "fsz", "zip"]
Entry: TypeAlias = str | os.PathLike | xr.Dataset | xr.DataArray
Source: TypeAlias = Entry | Sequence[Entry]

_SUFFIXES = {".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".grib", ".grib1", ".grib2", ".grb", ".grb2"}
_ZARR_MARKERS = ("zarr.json", ".zmetadata", ".zgroup")
_HEAD_BYTES = 256


@dataclass(frozen=True)
class SourceFile:
    """One file, Zarr store or member of a zip. `stamp` changes when its content does."""

    location: str
    format: Format
    stamp: str
    size: int
    member: str | None = None
    anonymous: bool = False
    seekable: bool = True

    def __str__(self) -> str:
        return f"{self.location} ({self.member})" if self.member else self.location

    @property
    def name(self) -> str:
        return PurePosixPath(self.member or self.location.partition("?")[0]).name

    @property
    def is_remote(self) -> bool:
        return remote.is_url(self.location)

    @property
    def is_streamed(self) -> bool:
        """Whether parts are fetched as they are needed. Other remote files are downloaded whole."""
        by_range = self.format == "netcdf4" and self.seekable and self.member is None
        return self.is_remote and (by_range or self.format == "zarr")

    def local_path(self) -> Path:
        """A path that C libraries can open: zip members and URLs get a copy for this process."""
        if not self.is_remote and self.member is None:
            return Path(self.location)
        copy = Path(_scratch().name) / digest(self.location, self.member, self.stamp)
        if not copy.exists():
            with atomic_path(copy) as partial:
                self._copy_to(partial)
        return copy

    def _copy_to(self, target: Path) -> None:
        if self.member is None:
            remote.download(self.location, target, self.anonymous)
            return
        with (
            zipfile.ZipFile(replace(self, member=None).local_path()) as bundle,
            bundle.open(self.member) as packed,
            target.open("wb") as unpacked,
        ):
            shutil.copyfileobj(packed, unpacked)


def list_sources(source: Source) -> list[str | xr.Dataset]:
    """The entries of a source, as text or as datasets."""
    entries = [source] if isinstance(source, Entry | xr.DataTree) else list(source)
    if odd := [type(entry).__name__ for entry in entries if not isinstance(entry, Entry)]:
        raise FieldsiftError(f"An input is a path, a URL, a Dataset or a DataArray, not {odd[0]}.")
    if not entries:
        raise FieldsiftError("No input was given. Name a file, a folder, a glob or a URL.")
    named = (
        entry.to_dataset(name=entry.name or "field") if isinstance(entry, xr.DataArray) else entry
        for entry in entries
    )
    return [entry if isinstance(entry, xr.Dataset) else os.fspath(entry) for entry in named]


def expand_source(source: Source, anonymous: bool = False) -> list[SourceFile | xr.Dataset]:
    """Every file that `source` names, once each. Datasets pass through."""
    found: dict[object, SourceFile | xr.Dataset] = {}
    for entry in list_sources(source):
        if isinstance(entry, xr.Dataset):
            found[id(entry)] = entry
            continue
        files = _find_remote(entry, anonymous) if remote.is_url(entry) else _find_local(entry)
        members = [member for file in files for member in _unzip(file)]
        if not members:
            raise FieldsiftError(f"No NetCDF, Zarr, GRIB or .fsz file matches {entry}.")
        found |= {member: member for member in members}
    return list(found.values())


def _find_local(pattern: str) -> Iterator[SourceFile]:
    if not pattern.strip():
        raise FieldsiftError("The input is empty. Name a file, a folder, a glob or a URL.")
    path = Path(pattern.removeprefix("file://")).expanduser()
    try:
        if path.exists():
            yield from _walk(path.absolute(), named=True)
        elif glob.has_magic(pattern):
            for match in sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
                yield from _walk(Path(match).absolute(), named=False)
        else:
            raise FieldsiftError(f"{pattern} does not exist.")
    except OSError as error:
        raise FieldsiftError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _walk(path: Path, named: bool) -> Iterator[SourceFile]:
    if not path.is_dir():
        if not (path.is_file() or named or path.suffix in _SUFFIXES):
            return  # a broken link, a pipe or a socket
        status = path.stat()
        with path.open("rb") as file:
            kind = _recognise(str(path), file.read(_HEAD_BYTES), named)
        if kind:
            stamp = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
            yield SourceFile(str(path), kind, stamp, status.st_size)
    elif any((path / marker).exists() for marker in _ZARR_MARKERS):
        parts = [(str(part), part.stat()) for part in sorted(path.rglob("*")) if part.is_file()]
        stamp = digest([(name, status.st_size, status.st_mtime_ns) for name, status in parts])
        yield SourceFile(str(path), "zarr", stamp, sum(status.st_size for _, status in parts))
    else:
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _walk(child, named=False)


def _find_remote(url: str, anonymous: bool) -> Iterator[SourceFile]:
    for location in remote.match(url, anonymous):
        is_file = PurePosixPath(location).suffix in _SUFFIXES
        metadata = None if is_file else remote.read_first(location, _ZARR_MARKERS, anonymous)
        if metadata is not None:
            yield SourceFile(location, "zarr", digest(metadata), 0, anonymous=anonymous)
        elif not is_file and (children := remote.list_folder(location, anonymous)):
            for child in children:
                if PurePosixPath(child).suffix in {*_SUFFIXES, ".zarr", ".fsz", ".zip", ""}:
                    yield from _find_remote(child, anonymous)
        else:
            details, head = remote.describe(location, _HEAD_BYTES, anonymous)
            if kind := _recognise(location, head, named=location == url):
                stamp, size = digest(sorted(details.items())), details["size"] or 0
                seekable = len(head) <= _HEAD_BYTES
                yield SourceFile(location, kind, stamp, size, None, anonymous, seekable)


def _unzip(file: SourceFile) -> Iterator[SourceFile]:
    if file.format != "zip":
        yield file
        return
    try:
        with zipfile.ZipFile(file.local_path()) as bundle:
            if any(name.endswith(_ZARR_MARKERS) for name in bundle.namelist()):
                raise FieldsiftError(f"{file} holds a Zarr store. Unzip it first.")
            for entry in sorted(bundle.infolist(), key=lambda entry: entry.filename):
                if entry.is_dir() or PurePosixPath(entry.filename).name.startswith("."):
                    continue
                with bundle.open(entry) as member:
                    kind = _recognise(entry.filename, member.read(_HEAD_BYTES), named=False)
                if kind and kind != "zip":
                    yield replace(file, format=kind, member=entry.filename, size=entry.file_size)
    except zipfile.BadZipFile as error:
        raise FieldsiftError(f"{file} is a zip that is cut short or damaged.") from error


def _recognise(location: str, head: bytes, named: bool) -> Format | None:
    """Go by content, since downloads are often misnamed. Other files in a folder are passed by."""
    suffix = PurePosixPath(location).suffix.lower()
    expected = named or suffix in _SUFFIXES
    if suffix == ".fsz":
        return "fsz"
    if head.startswith(b"\x89HDF"):
        return "netcdf4"
    if head[:4] in (b"CDF\x01", b"CDF\x02", b"CDF\x05"):
        return "netcdf3"
    if head.startswith(b"PK\x03\x04") and (expected or suffix == ".zip"):
        return "zip"
    # A bulletin header may come first; the edition number tells a message from the mere word.
    if b"GRIB" in head and head.partition(b"GRIB")[2][3:4] in (b"\x01", b"\x02"):
        return "grib"
    if suffix in (".gz", ".bz2") and (
        named or PurePosixPath(location[: -len(suffix)]).suffix in _SUFFIXES
    ):
        raise FieldsiftError(f"{location} is compressed as a whole. Decompress it first.")
    if expected:
        fault = "is not a NetCDF, Zarr, GRIB or .fsz file" if head else "is empty"
        raise FieldsiftError(f"{location} {fault}. If it is a download, fetch it again.")
    return None


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="fieldsift-")
