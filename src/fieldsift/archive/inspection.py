"""What was understood of an archive, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fieldsift.archive.archive import Archive
from fieldsift.archive.opening import open_archive
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.sources import Source
from fieldsift.archive.summary import tally_variables
from fieldsift.archive.tracks import EXTRA_AXES


def inspect(
    source: Source, options: ReadOptions | None = None, variables: str | Sequence[str] | None = None
) -> dict[str, Any]:
    """Describe files or a dataset. Ranges and missing fractions are of `samples_read` samples."""
    return describe(open_archive(source, options, variables=variables))


def describe(archive: Archive) -> dict[str, Any]:
    tallies, samples_read = tally_variables(archive)
    samples, grid, time = archive.samples, archive.grid, None
    if samples.clock and samples.ticks is not None:
        time = {
            "first": samples.clock.label(samples.ticks.min()),
            "last": samples.clock.label(samples.ticks.max()),
            "step_hours": samples.step_hours,
            "calendar": samples.clock.calendar,
        }
    counts = {role: samples.table[role].nunique() for role in EXTRA_AXES if role in samples.table}
    return {
        "samples": len(archive),
        "samples_read": samples_read,
        "files": len(archive.contents.sources),
        "time": time,
        "axes": {role: count for role, count in counts.items() if count > 1},
        "grid": {"shape": list(grid.shape), "periodic": grid.periodic, "description": str(grid)},
        "variables": {
            name: {
                "units": archive.variables[name].units,
                "long_name": archive.variables[name].long_name,
                "min": tallies[name].minimum,
                "max": tallies[name].maximum,
                "missing": tallies[name].missing / tallies[name].cells,
            }
            for name in archive.names
        },
        "static": list(archive.static_names),
        "skipped": dict(archive.skipped),
        "notes": list(archive.notes),
    }
