"""What was understood of an archive, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fieldsift.archive.opening import open_archive
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.sources import Source
from fieldsift.archive.summary import Summary, summarize
from fieldsift.archive.tracks import EXTRA_AXES


def inspect(
    source: Source,
    options: ReadOptions | dict[str, Any] | None = None,
    variables: str | Sequence[str] | None = None,
) -> dict[str, Any]:
    """Describe files or a dataset. Ranges and missing fractions are of `samples_read` samples."""
    archive = open_archive(source, ReadOptions.checked(options or {}), variables=variables)
    return describe(summarize(archive))


def describe(summary: Summary) -> dict[str, Any]:
    """What `fieldsift inspect --json` prints."""
    archive, census, notes = summary.archive, summary.fields, list(summary.archive.notes)
    if summary.samples_empty:
        notes.append(
            f"In {summary.samples_empty:,} of the {summary.samples_read:,} samples read, all "
            "values of some variable are missing. Such samples are left out as they are met."
        )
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
        "samples_read": summary.samples_read,
        "files": len(archive.sources),
        "time": time,
        "axes": {role: count for role, count in counts.items() if count > 1},
        "grid": {"shape": list(grid.shape), "periodic": grid.periodic, "description": str(grid)},
        "variables": {
            name: {
                "units": archive.variables[name].units,
                "long_name": archive.variables[name].long_name,
                "min": census[name].minimum,
                "max": census[name].maximum,
                "missing": census[name].missing_share,
            }
            for name in archive.names
        },
        "static": list(archive.static_names),
        "skipped": dict(archive.skipped),
        "notes": notes,
    }
