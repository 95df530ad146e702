"""What `pack` tells its user."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from fieldsift.archive.sources import Source, list_sources
from fieldsift.packing.bounds import EVERY_FIELD, Bound
from fieldsift.packing.checking import Verdict
from fieldsift.packing.inputs import Part
from fieldsift.packing.plan import Plan


class FieldSummary(NamedTuple):
    label: str
    units: str
    bound: float  # in those units; zero if the field is exact
    reason: str
    largest_error: float | None  # measured by decoding; None in a dry run


@dataclass(frozen=True)
class PackSummary:
    fields: tuple[FieldSummary, ...]
    input_bytes: int  # on disk, or for a dataset in memory
    packed_bytes: int
    seconds: float
    is_estimate: bool
    notes: tuple[str, ...]

    @property
    def ratio(self) -> float:
        return self.input_bytes / self.packed_bytes


def summarize(
    plan: Plan,
    parts: list[Part],
    bounds: Mapping[str, Bound],
    size: int,
    seconds: float,
    verdict: Verdict | None,
) -> PackSummary:
    fields = []
    for track in plan.tracks:
        error = None
        if verdict:
            error = 0.0 if track.series is None else verdict.errors[track.series]
        fields.append(FieldSummary(track.label, track.units, track.bound, track.reason, error))
    notes = [
        f"{name} is not a gridded float field, so it is stored exactly."
        for name in sorted(set(bounds) - {EVERY_FIELD} - {track.name for track in plan.tracks})
    ]
    if any(part.format == "grib" for part in parts):
        notes.append("GRIB returns as NetCDF: the fields and their main keys, not the messages.")
    sizes = {p.file: p.origin.size if p.origin else p.dataset.nbytes for p in parts}
    return PackSummary(tuple(fields), sum(sizes.values()), size, seconds, not verdict, tuple(notes))


def passed_over(source: Source, parts: list[Part]) -> Iterator[str]:
    """Name what lies in the given folders and zips but is not data, before anyone deletes them."""
    origins = [part.origin for part in parts if part.origin and not part.origin.is_remote]
    packed = {(Path(origin.location), origin.member) for origin in origins}
    locations = {location for location, _ in packed}
    folders = [Path(e).expanduser().absolute() for e in list_sources(source) if isinstance(e, str)]
    left = []
    while folders:
        if (folder := folders.pop()).is_dir() and folder not in locations:
            children = [child for child in folder.iterdir() if child not in locations]
            folders += children
            left += [str(child) for child in children if not child.is_dir()]
    for location in {location for location, member in packed if member}:
        with ZipFile(location) as bundle:
            names = [name for name in bundle.namelist() if not name.endswith("/")]
        left += [f"{location} ({name})" for name in names if (location, name) not in packed]
    if left := sorted(name for name in left if not name.endswith((".fsz.partial", ".fsz.lock"))):
        more = f" and {len(left) - 5} more" if len(left) > 5 else ""
        yield f"Not packed, being hidden or not NetCDF, Zarr or GRIB: {', '.join(left[:5])}{more}."
