"""Training, validation and test samples, in contiguous stretches so that nothing leaks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from fieldsift.archive.archive import Archive
from fieldsift.archive.options import Period
from fieldsift.archive.samples import Samples
from fieldsift.archive.tracks import text_of
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import Parameters

PARTS = ("train", "validation", "test")
_TRUSTED = {"train": 50, "validation": 10, "test": 10}
# With fewer steps than this, an ensemble's members make the better split.
_ENOUGH_STEPS = 20
_PROBES = 32


class SplitOptions(Parameters):
    by: Literal["auto", "time", "member"] = Field(
        default="auto",
        description="`auto` is `time`, but `member` for an ensemble of under 20 time steps.",
    )
    validation_fraction: float = Field(
        default=0.15, gt=0, lt=1, description="Share for making choices."
    )
    test_fraction: float = Field(
        default=0.15, gt=0, lt=1, description="Share for the reported scores."
    )
    train: Period | None = Field(
        default=None,
        description="Dates such as `1979/2015`. Default: all that are not otherwise used.",
    )
    validation: Period | None = Field(default=None, description="Dates, in place of the fraction.")
    test: Period | None = Field(default=None, description="Dates, in place of the fraction.")

    @model_validator(mode="after")
    def _check(self) -> SplitOptions:
        if self.validation_fraction + self.test_fraction >= 1:
            raise ValueError("validation_fraction and test_fraction leave nothing to train on")
        if (self.train or self.validation or self.test) and not (self.validation and self.test):
            raise ValueError("a split by dates needs both `validation` and `test`")
        if self.test and self.by == "member":
            raise ValueError("a split by member takes fractions, not dates")
        return self


@dataclass(frozen=True, eq=False)
class Split:
    """Indices into the archive's samples. `spans` says in words what each part covers."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    warnings: tuple[str, ...] = ()
    by: str = "time"
    spans: dict[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        parts = (
            f"{part} {len(getattr(self, part)):,} samples"
            + (f" ({self.spans[part]})" if part in self.spans else "")
            for part in PARTS
        )
        return f"Split by {self.by}: {', '.join(parts)}."

    def to_dict(self) -> dict[str, Any]:
        runs = {part: _to_runs(getattr(self, part)) for part in PARTS}
        return {**runs, "warnings": list(self.warnings), "by": self.by, "spans": self.spans}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Split:
        train, validation, test = (
            np.concatenate([np.arange(0), *(np.arange(*run) for run in saved[part])])
            for part in PARTS
        )
        return cls(train, validation, test, tuple(saved["warnings"]), saved["by"], saved["spans"])


def split_samples(archive: Archive, options: SplitOptions | None = None) -> Split:
    """Samples that share a valid time (or a member) always fall in the same part."""
    options, samples = options or SplitOptions(), archive.samples
    by, keys = _keys(samples, options)
    masks = _by_dates(samples, options) if options.test else _by_fractions(keys, by, options)
    unit = "members" if by == "member" else "time steps"
    label = (
        samples.clock.label
        if samples.clock and by == "time" and "valid" in samples.table
        else text_of
    )
    warnings, spans = [], {}
    for part, mask in zip(PARTS, masks, strict=True):
        used = np.unique(keys[mask])
        spans[part] = " to ".join(dict.fromkeys([label(used[0]), label(used[-1])]))
        count, noun = (mask.sum(), "samples") if by == "member" else (len(used), unit)
        if count < _TRUSTED[part]:
            warnings.append(f"The {part} split has only {count} {noun}: too few to trust.")
        _require_values(archive, np.flatnonzero(mask), f"The {part} split ({spans[part]})")
    train, validation, test = (np.flatnonzero(mask) for mask in masks)
    return Split(train, validation, test, tuple(warnings), by, spans)


def _require_values(archive: Archive, indices: np.ndarray, label: str) -> None:
    """A large archive may have a hole that opening did not find. One sample mostly settles it."""
    probes = archive.spread(indices, _PROBES)
    if all(archive.empty(index).any() for index in probes):
        culprits = ", ".join(np.array(archive.names)[archive.empty(probes).any(axis=0)])
        raise FieldsiftError(
            f"{label} lies where all values of {culprits} are missing. Leave that out of "
            "`variables`, or choose the dates of `split.validation` and `split.test`."
        )


def _keys(samples: Samples, options: SplitOptions) -> tuple[str, np.ndarray]:
    times = next(t for t in (samples.ticks, samples.lead, np.zeros(len(samples))) if t is not None)
    members = samples.member
    if options.by == "member" and members is None:
        raise FieldsiftError("A split by member was asked for, but the samples have no members.")
    if members is None or options.by == "time" or options.test:
        return "time", times
    steps = len(np.unique(times))
    few_steps = steps < _ENOUGH_STEPS and len(np.unique(members)) >= min(max(3, steps), 7)
    return ("member", members) if options.by == "member" or few_steps else ("time", times)


def _by_fractions(keys: np.ndarray, by: str, options: SplitOptions) -> list[np.ndarray]:
    distinct, ranks = np.unique(keys, return_inverse=True)
    total = len(distinct)
    validation = max(1, round(total * options.validation_fraction))
    test = max(1, round(total * options.test_fraction))
    if (train := total - validation - test) < 1:
        raise FieldsiftError(
            f"The archive has {total} {'member' if by == 'member' else 'time step'}(s): too few "
            "to train, validate and test on. At least 3 are needed, and hundreds are better."
        )
    return [ranks < train, (ranks >= train) & (ranks < train + validation), ranks >= total - test]


def _by_dates(samples: Samples, options: SplitOptions) -> list[np.ndarray]:
    clock, ticks = samples.clock, samples.ticks
    if clock is None or ticks is None:
        raise FieldsiftError("A split by dates was asked for, but the input has no dates.")
    periods = {part: period for part in PARTS if (period := getattr(options, part))}
    masks = {part: clock.within(ticks, period) for part, period in periods.items()}
    if (shared := np.sum(list(masks.values()), axis=0) > 1).any():
        raise FieldsiftError(f"The split's periods overlap at {clock.label(ticks[shared][0])}.")
    masks.setdefault("train", ~(masks["validation"] | masks["test"]))
    for part in PARTS:
        if not masks[part].any():
            raise FieldsiftError(
                f"The {part} period {'/'.join(periods.get(part, ('that is left',)))} holds no "
                f"samples. They run from {clock.label(ticks.min())} to {clock.label(ticks.max())}."
            )
    return [masks[part] for part in PARTS]


def _to_runs(indices: np.ndarray) -> list[list[int]]:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]
