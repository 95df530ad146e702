"""One streamed pass over a bounded sample of the training split."""

from __future__ import annotations

import numpy as np
import pandas as pd
import xarray as xr

from fieldsift.archive.archive import Archive
from fieldsift.archive.samples import Samples
from fieldsift.archive.split import Split
from fieldsift.archive.statistics import Statistics
from fieldsift.errors import FieldsiftError
from fieldsift.progress import track
from fieldsift.workers import map_jobs

READ_BYTES = 2**30
FEWEST_SAMPLES = 96
CLIMATOLOGY_BYTES = 320 * 2**20
_LONGEST_UNSEEN_SEASON = 1 / 8
_WEEK = 7 * 24 * 3600
# The fewest time steps and weeks behind each map. A mean of k maps has 1 + 1/k times the squared
# error of the true mean, and a few days of one month are only one spell of weather.
_GROUPINGS = {("month", "hour"): (8, 3), ("month",): (3, 3), ("hour",): (3, 1), (): (1, 1)}


def compute_statistics(archive: Archive, split: Split) -> Statistics:
    """Means, deviations and climatology. No value outside `split.train` is read."""
    indices = archive.spread(split.train, max(FEWEST_SAMPLES, READ_BYTES // archive.sample_bytes))
    groups, labels = _choose_groups(archive.samples, indices, archive.sample_bytes)
    moments = [
        (_Directions if archive.variables[name].is_angle else _Moments)(
            len(labels), archive.grid.shape, len(indices)
        )
        for name in archive.names
    ]
    blocks = list(archive.blocks(np.arange(len(indices))))
    # Workers read and decompress; adding up here, in order, keeps the result the same to the bit.
    read = map_jobs(Archive.read, archive, (indices[block] for block in blocks))
    for block, fields in zip(track(blocks, "Statistics"), read, strict=True):
        for moment, values in zip(moments, fields.swapaxes(0, 1), strict=True):
            moment.add(values, groups[block])
    for name, moment in zip(archive.names, moments, strict=True):
        if not moment.counts.any():
            raise FieldsiftError(f"{name} has no values in the training split. Leave it out.")
    kept = slice(len(labels) if len(labels.columns) else 0)
    climatology = np.empty((len(labels[kept]), len(moments), *archive.grid.shape), np.float32)
    summaries = [moments.pop(0).finish(climatology[:, i]) for i in range(len(archive.names))]
    arrays = {
        key: (("variable", "y", "x")[: np.ndim(first) + 1], np.array([s[key] for s in summaries]))
        for key, first in summaries[0].items()
    }
    arrays["climatology"] = (("group", "variable", "y", "x"), climatology)
    for key, values in labels.reindex(columns=["month", "hour", "level"]).items():
        arrays[f"group_{key}"] = (("group",), values.to_numpy(float)[kept])
    attrs = {
        "variables": "\n".join(archive.names),
        "climatology_kind": f"by {' and '.join(labels)}" if len(labels.columns) else "plain mean",
        "covers_year": int(_covers_year(archive.samples, split.train)),
        "samples_read": len(indices),
        "training_samples": len(split.train),
    }
    return Statistics(xr.Dataset(arrays, attrs=attrs))


def _choose_groups(
    samples: Samples, indices: np.ndarray, sample_bytes: int
) -> tuple[np.ndarray, pd.DataFrame]:
    """The finest grouping in which training has enough of every group that the archive has.

    Returns the group of each training sample, and each group's month, hour and level.
    """
    columns = {"month": samples.month, "hour": samples.hour, "level": samples.level}
    if (samples.step_hours or 0) >= 24:
        del columns["hour"]  # Mid-month stamps fall at 00 or 12, which means nothing.
    table = pd.DataFrame({k: v for k, v in columns.items() if v is not None and np.ptp(v) > 0})
    times = (np.arange(len(samples)) if samples.ticks is None else samples.ticks)[indices]
    for grouping, fewest in _GROUPINGS.items():
        keys = [*grouping, *({"level"} & set(table))]
        if not keys or not set(keys) <= set(table):
            continue
        grouped = table.groupby(keys)
        groups = grouped.ngroup().to_numpy()[indices]
        # Members of one moment say no more of the usual weather than one of them does.
        seen = pd.DataFrame({"steps": times, "weeks": times // _WEEK}).groupby(groups).nunique()
        enough = len(seen) == grouped.ngroups and (seen.min().to_numpy() >= fewest).all()
        if enough and grouped.ngroups * sample_bytes <= CLIMATOLOGY_BYTES:
            return groups, grouped.size().index.to_frame(index=False)
    return np.zeros(len(indices), int), pd.DataFrame(index=[0])


def _covers_year(samples: Samples, train: np.ndarray) -> bool:
    if samples.year_phase is None:
        return False
    phases = np.unique(samples.year_phase[train])
    return bool(np.diff(phases, append=phases[0] + 1).max() <= _LONGEST_UNSEEN_SEASON)


class _Moments:
    """Sums of departures from each cell's first value, so that 100,000 Pa loses no digits."""

    def __init__(self, groups: int, shape: tuple[int, int], samples: int) -> None:
        self.origin = np.full(shape, np.nan, np.float32)
        self.sums = np.zeros((groups, *shape), np.float32)
        self.counts = np.zeros((groups, *shape), np.min_scalar_type(samples))
        self.total, self.squares = np.zeros(shape), np.zeros(shape)
        self.low, self.high = np.inf, -np.inf

    def add(self, values: np.ndarray, groups: np.ndarray) -> None:
        present = np.isfinite(values)
        complete = present.all()
        values = values if complete else np.where(present, values, np.nan)
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=None))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=None))
        if (unset := np.isnan(self.origin)).any():
            self.origin[unset] = np.fmax.reduce(values, axis=0)[unset]
        departures = values - self.origin
        if not complete:
            departures[~present] = 0
        self.squares += np.einsum("nyx,nyx->yx", departures, departures, dtype=np.float64)
        for group in np.unique(groups):
            chosen = groups == group
            total = departures[chosen].sum(axis=0, dtype=np.float64)
            self.total += total
            self.sums[group] += total
            self.counts[group] += present[chosen].sum(axis=0, dtype=self.counts.dtype)

    def finish(self, climatology: np.ndarray) -> dict[str, np.ndarray]:
        """Fill `climatology`. A cell that was never present gets the field's overall values."""
        counts = self.counts.sum(axis=0, dtype=int)
        valid, divisor = counts > 0, np.maximum(counts, 1)
        shift = self.total / divisor
        variances = np.maximum(self.squares / divisor - shift**2, 0)
        means = np.nan_to_num(self.origin) + shift
        mean = np.average(means, weights=counts)
        deviation = np.sqrt(np.average(variances + (means - mean) ** 2, weights=counts))
        means = np.where(valid, means, mean)
        for group, target in enumerate(climatology):
            seen = self.counts[group]
            target[:] = np.where(seen, self.origin + self.sums[group] / np.maximum(seen, 1), means)
        return {
            "mean": mean,
            "deviation": deviation,
            "minimum": np.array(self.low),
            "maximum": np.array(self.high),
            "is_angle": np.array(0, np.int8),
            "valid": valid.astype(np.int8),
            "cell_mean": means.astype(np.float32),
            "cell_deviation": np.where(valid, np.sqrt(variances), deviation).astype(np.float32),
        }


class _Directions(_Moments):
    """The mean of 350 and 10 degrees is 0, so directions are averaged as unit vectors."""

    def __init__(self, groups: int, shape: tuple[int, int], samples: int) -> None:
        super().__init__(groups, shape, samples)
        self.parts = _Moments(groups, shape, samples), _Moments(groups, shape, samples)

    def add(self, values: np.ndarray, groups: np.ndarray) -> None:
        super().add(values, groups)
        for part, wave in zip(self.parts, (np.sin, np.cos), strict=True):
            part.add(wave(np.radians(values)), groups)

    def finish(self, climatology: np.ndarray) -> dict[str, np.ndarray]:
        summary, cosines = super().finish(climatology), np.empty_like(climatology)
        sine, cosine = self.parts[0].finish(climatology), self.parts[1].finish(cosines)
        climatology[:] = np.degrees(np.arctan2(climatology, cosines)) % 360
        for mean, deviation in (("mean", "deviation"), ("cell_mean", "cell_deviation")):
            summary[mean] = np.degrees(np.arctan2(sine[mean], cosine[mean])) % 360
            length = np.minimum(np.hypot(sine[mean], cosine[mean]), 1)
            summary[deviation] = np.degrees(np.sqrt(2 * (1 - length)))
        return summary | {"is_angle": np.array(1, np.int8)}
