"""What `pack` tells its user."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from fieldsift.archive.sources import Source, list_sources
from fieldsift.packing.bounds import EVERY_FIELD, WHOLE_NUMBERS, Bound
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
    for draft in plan.drafts:
        error = None
        if verdict:
            error = 0.0 if draft.series is None else verdict.errors[draft.series]
        fields.append(FieldSummary(draft.label, draft.units, draft.bound, draft.reason, error))
    notes = [
        f"{name} is not a gridded float field, so it is stored exactly."
        for name in sorted(set(bounds) - {EVERY_FIELD} - {draft.name for draft in plan.drafts})
    ]
    if whole := [draft for draft in plan.drafts if draft.reason == WHOLE_NUMBERS]:
        example = f"--error {whole[0].name}={whole[0].survey.deviation / 100:.2g}"
        notes.append(f"Whole numbers stay exact unless given a bound by name, as in {example}.")
    if any(part.format == "grib" for part in parts):
        notes.append("GRIB returns as NetCDF: the fields and their main keys, not the messages.")
    sizes = {p.file: p.origin.size if p.origin else p.dataset.nbytes for p in parts}
    return PackSummary(tuple(fields), sum(sizes.values()), size, seconds, tuple(notes))


def passed_over(source: Source, parts: list[Part]) -> Iterator[str]:
    """Name what lies in the given folders and zips but is not data, before anyone deletes them."""
    origins = [part.origin for part in parts if part.origin and not part.origin.is_remote]
    packed = {(Path(origin.location), origin.member) for origin in origins}
    locations = {location for location, _ in packed}
    left = []
    for entry in (entry for entry in list_sources(source) if isinstance(entry, str)):
        if (top := Path(entry).expanduser().absolute()) not in locations:
            for folder, inner, files in os.walk(top):
                inner[:] = [name for name in inner if Path(folder, name) not in locations]
                left += [str(path) for path in {Path(folder, name) for name in files} - locations]
    for location in {location for location, member in packed if member}:
        with ZipFile(location) as bundle:
            names = [name for name in bundle.namelist() if not name.endswith("/")]
        left += [f"{location} ({name})" for name in names if (location, name) not in packed]
    if left := sorted(name for name in left if not name.endswith((".fsz.partial", ".fsz.lock"))):
        more = f" and {len(left) - 5} more" if len(left) > 5 else ""
        yield f"Not packed, being hidden or not NetCDF, Zarr or GRIB: {', '.join(left[:5])}{more}."
