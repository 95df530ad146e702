"""Great Expectations checks on a table with one row for each variable."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldsift.archive import quantities
from fieldsift.archive.archive import Archive
from fieldsift.archive.summary import Census, Summary
from fieldsift.archive.variable import USUAL_FILLS
from fieldsift.errors import FieldsiftError

_HUGE = 1e10
_LONG_GAP = 1.5  # in typical steps; months differ in length by less


@dataclass(frozen=True)
class _Check:
    """`column` is expected to be at most `most`. `finding` is filled in from the failing row."""

    title: str
    column: str
    finding: str
    stops: bool = False
    most: float = 0


_CHECKS = (
    _Check(
        "No infinite values",
        "infinite",
        "{name} has {infinite:,} infinite values. To treat them as missing, set "
        "read.missing to `inf -inf`.",
        stops=True,
    ),
    _Check(
        "No undeclared fill values",
        "has_fill",
        "{name} holds {fill}, which looks like a fill value that the file does not declare. "
        "To treat it as missing, set read.missing to {fill}.",
        stops=True,
    ),
    _Check(
        "No impossible values among possible ones",
        "partly_impossible",
        "{name} runs from {minimum:g} to {maximum:g} {units}, but only {low:g} to {high:g} is "
        "possible. Look for a file in other units, name a fill value in read.missing, or leave "
        "it out of `variables`.",
        stops=True,
    ),
    _Check(
        "Values suit the stated units",
        "wholly_impossible",
        "{name} runs from {minimum:g} to {maximum:g}, which does not suit its units, {units}. "
        "Errors will be in the units that the values really have.",
    ),
    _Check(
        "Values keep within their inherent limits",
        "overshoot",
        "{name} runs from {minimum:g} to {maximum:g} {units}, past the limits of the quantity.",
        most=0.01,
    ),
    _Check("No constant fields", "constant", "{name} is {minimum:g} everywhere, and says nothing."),
    _Check(
        "No missing cells",
        "missing",
        "{missing:.2%} of {name} is missing, and stays out of statistics, losses and scores.",
    ),
    _Check(
        "No empty steps among the samples",
        "empty_maps",
        "{name} is missing everywhere in {empty_maps} of the samples read. Such samples stay out "
        "of statistics, losses and scores.",
    ),
    _Check("No gaps in time", "time_gaps", "Time has {time_gaps} gap(s), the first after {gap}."),
)


def check_quality(summary: Summary) -> dict[str, Any]:
    """Raise on what would spoil a result; report the rest as warnings."""
    archive = summary.archive
    gaps = _time_gaps(archive)
    rows = [_measure(archive, name, census) | gaps for name, census in summary.fields.items()]
    findings = {
        check: list(dict.fromkeys(check.finding.format(**rows[row]) for row in failing))
        for check, failing in zip(_CHECKS, _validate(pd.DataFrame(rows), _CHECKS), strict=True)
    }
    if faults := [line for check in _CHECKS if check.stops for line in findings[check]]:
        more = [f"... and {len(faults) - 5} more."] * (len(faults) > 5)
        raise FieldsiftError("\n  ".join(["The quality checks failed:", *faults[:5], *more]))
    return {
        "samples": len(archive),
        "samples_read": summary.samples_read,
        "checks": [
            {"check": check.title, "status": "warning" if lines else "passed", "findings": lines}
            for check, lines in findings.items()
        ],
        "warnings": [line for lines in findings.values() for line in lines],
    }


def _measure(archive: Archive, name: str, census: Census) -> dict[str, Any]:
    variable, fill = archive.variables[name], _suspected_fill(census.extremes)
    minimum, maximum = census.minimum or 0, census.maximum or 0
    low, high = quantities.plausible_range(variable.origin or name, variable.attrs)
    impossible = (minimum < low or maximum > high) and fill is None and not variable.signed
    partly = impossible and np.mean([low <= value <= high for value in census.typical]) > 0.1
    beyond = max(variable.limits[0] - minimum, maximum - variable.limits[1], 0)
    return {
        "name": name,
        "units": variable.units,
        "minimum": minimum,
        "maximum": maximum,
        "low": low,
        "high": high,
        # In as many digits as it takes for read.missing to match it.
        "fill": fill and str(np.float32(fill)).removesuffix(".0"),
        "has_fill": int(fill is not None),
        "infinite": census.infinite,
        "partly_impossible": int(partly),
        "wholly_impossible": int(impossible and not partly),
        "overshoot": beyond / (maximum - minimum or 1),
        "constant": int(len(census.extremes) == 1),
        "missing": census.missing_share,
        "empty_maps": census.empty_maps,
    }


def _suspected_fill(extremes: np.ndarray) -> float | None:
    """An extreme that is a usual fill value or huge, and stands far from all other values."""
    for value, *others in (extremes.tolist(), extremes[::-1].tolist()) if len(extremes) > 1 else ():
        others = [other for other in others if abs(other) not in USUAL_FILLS] or others
        usual = abs(value) in USUAL_FILLS and abs(value - others[0]) > np.ptp(others)
        if usual or abs(value) > max(_HUGE, 1e6 * abs(others[0])):
            return value
    return None


def _time_gaps(archive: Archive) -> dict[str, Any]:
    samples = archive.samples
    if samples.clock is None or samples.ticks is None or len(ticks := np.unique(samples.ticks)) < 3:
        return {"time_gaps": 0}
    before = ticks[:-1][np.diff(ticks) > _LONG_GAP * np.median(np.diff(ticks))]
    return {"time_gaps": len(before), "gap": samples.clock.label(before[0]) if len(before) else ""}


def _validate(table: pd.DataFrame, checks: Sequence[_Check]) -> list[list[int]]:
    """The rows that fail each check."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("archive").add_dataframe_asset("variables")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    # A range expectation passes on NaN, so each has a not-null one beside it.
    expectations = [
        expectation
        for check in checks
        for expectation in (
            gx.expectations.ExpectColumnValuesToBeBetween(
                column=check.column, max_value=check.most
            ),
            gx.expectations.ExpectColumnValuesToNotBeNull(column=check.column),
        )
    ]
    suite = gx.ExpectationSuite("quality", expectations=expectations)
    failing: dict[str, set[int]] = {check.column: set() for check in checks}
    for result in batch.validate(suite, result_format="COMPLETE").results:
        column = result["expectation_config"].kwargs["column"]
        failing[column] |= set(result.result["unexpected_index_list"])
    return [sorted(failing[check.column]) for check in checks]
