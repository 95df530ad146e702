"""Time in any calendar, as ticks: seconds since that calendar's 1970-01-01."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

import cftime
import numpy as np
import pandas as pd

from fieldsift.errors import FieldsiftError

HOUR = 3600
DAY = 24 * HOUR
_EPOCH = "seconds since 1970-01-01"
_SECONDS = {
    **dict.fromkeys(("days", "day", "d"), DAY),
    **dict.fromkeys(("hours", "hour", "hrs", "hr", "h"), HOUR),
    **dict.fromkeys(("minutes", "minute", "mins", "min"), 60),
    **dict.fromkeys(("seconds", "second", "secs", "sec", "s"), 1),
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "nanoseconds": 1e-9,
}
_SYNONYMS = {"gregorian": "standard", "365_day": "noleap", "366_day": "all_leap", "360": "360_day"}
_REAL_CALENDARS = ("standard", "proleptic_gregorian")
_NANOSECOND_REACH = 9.2e9  # datetime64[ns] covers 1678 to 2262
_CFTIME_REACH = 9.2e12  # Beyond it lie NaT and unwritten records.
_DATE = re.compile(
    r"(\d{1,4})(?:-(\d\d?)(?:-(\d\d?)(?:[T _](\d\d?)(?::(\d\d)(?::(\d\d))?)?)?)?)?Z?"
)


@dataclass(frozen=True)
class Clock:
    """With no calendar, ticks are the plain numbers of the file's time axis."""

    calendar: str | None

    def agrees_with(self, other: Clock) -> bool:
        return self == other or {self.calendar, other.calendar} <= set(_REAL_CALENDARS)

    def dates(self, ticks: np.ndarray) -> np.ndarray:
        """As xarray would decode them: datetime64 where that can hold them, else cftime."""
        if self.calendar is None:
            return ticks
        if self.calendar in _REAL_CALENDARS and np.all(np.abs(ticks) < _NANOSECOND_REACH):
            return ticks.astype("int64").astype("datetime64[s]").astype("datetime64[ns]")
        return np.asarray(cftime.num2date(ticks.astype("int64"), _EPOCH, self.calendar))

    def label(self, tick: float) -> str:
        if self.calendar is None:
            return f"{tick:.10g}"
        return cftime.num2date(int(tick), _EPOCH, self.calendar).isoformat()[:16]

    def seasons(self, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Months counted from January of year 0, and the fraction of the year that has passed."""
        ends = cftime.num2date([int(ticks.min()), int(ticks.max())], _EPOCH, str(self.calendar))
        years = range(ends[0].year, ends[1].year + 2)
        starts = np.array([self._tick(year, month, 1) for year in years for month in range(1, 13)])
        months = np.searchsorted(starts, ticks, side="right") - 1
        new_year, next_year = starts[months // 12 * 12], starts[months // 12 * 12 + 12]
        return months + 12 * years[0], (ticks - new_year) / (next_year - new_year)

    def span(self, text: str) -> tuple[float, float]:
        """The first and the last tick of a year, month, day, hour or minute."""
        try:
            if self.calendar is None:
                return float(text), float(text)
            if not (match := _DATE.fullmatch(text.strip())):
                raise ValueError(text)
            parts = [int(part) for part in match.groups() if part is not None]
            year, month, *rest = [*parts, 1, 1][: max(3, len(parts))]
            first = self._tick(year, month, *rest)
        except ValueError:
            form = f"a date like 2001-03-15T06 in the {self.calendar} calendar"
            raise FieldsiftError(
                f"{text!r} is not {form if self.calendar else 'a number, as the times are'}."
            ) from None
        if len(parts) > 2:
            return first, first + (DAY, HOUR, 60, 1)[len(parts) - 3] - 1
        following = 12 * year + month - 1 + (12 if len(parts) == 1 else 1)
        return first, self._tick(following // 12, following % 12 + 1, 1) - 1

    def within(self, ticks: np.ndarray, period: tuple[str, str]) -> np.ndarray:
        first = self.span(period[0])[0] if period[0] else -np.inf
        last = self.span(period[1])[1] if period[1] else np.inf
        return (ticks >= first) & (ticks <= last)

    def _tick(self, *parts: int) -> float:
        year, month, day, hour, minute, second = (*parts, 0, 0, 0)[:6]
        date = cftime.datetime(year, month, day, hour, minute, second, calendar=self.calendar)
        return (date - cftime.datetime(1970, 1, 1, calendar=self.calendar)) / timedelta(seconds=1)


def to_ticks(values: np.ndarray, attrs: Mapping[str, Any]) -> tuple[np.ndarray, Clock]:
    """Read a time coordinate, whether encoded as numbers, decoded, or spelt out as WRF does."""
    if values.dtype.kind == "O" and isinstance(values.flat[0], cftime.datetime):
        calendar = values.flat[0].calendar
        return np.round(cftime.date2num(values, _EPOCH, calendar)).astype(float), Clock(calendar)
    if values.dtype.kind in "SUO" and not np.char.isdigit(values.astype(str)).all():
        values = np.char.replace(values.astype(str), "_", "T").astype("datetime64[s]")
    if values.dtype.kind == "M":
        ticks = (values.astype("datetime64[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return np.round(ticks), Clock(attrs.get("calendar", "proleptic_gregorian"))
    calendar = str(attrs.get("calendar", "standard")).lower()
    calendar = _SYNONYMS.get(calendar, calendar)
    unit, _, origin = str(attrs.get("units", "")).partition(" since ")
    unit, numbers = unit.strip().lower(), values.astype(float)
    if not origin and (days := _spelt_days(numbers)) is not None:
        return to_ticks(days, {})
    if origin and (zero := _origin_tick(origin, calendar)) is not None:
        if unit in ("months", "month"):
            return _months_to_ticks(numbers, origin, calendar), Clock(calendar)
        if unit in _SECONDS:
            return _counted_ticks(values, zero, _SECONDS[unit]), Clock(calendar)
    return numbers, Clock(None)


def is_duration(dtype: np.dtype, attrs: Mapping[str, Any]) -> bool:
    return dtype.kind == "m" or str(attrs.get("units", "")).lower() in _SECONDS


def to_hours(values: np.ndarray, attrs: Mapping[str, Any]) -> np.ndarray:
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "h")
    seconds = _SECONDS.get(str(attrs.get("units", "")).lower(), HOUR)
    return np.round(values.astype(float) * seconds) / HOUR


def to_durations(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds).astype("int64").astype("timedelta64[s]").astype("timedelta64[ns]")


@lru_cache(maxsize=4096)
def _origin_tick(origin: str, calendar: str) -> float | None:
    """None if there is no such date, as with the year 0 that climatologies count from."""
    try:
        date = cftime.num2date(0, f"seconds since {origin}", calendar)
    except ValueError:
        return None
    return float(cftime.date2num(date, _EPOCH, calendar))


def _counted_ticks(counts: np.ndarray, zero: float, seconds: float) -> np.ndarray:
    ticks = np.round(zero + counts.astype(float) * seconds)
    if counts.dtype == "float32":  # In float32 days since 1850, 02:00 is stored as 01:58.
        hours = np.round(ticks / HOUR) * HOUR
        ticks = np.where(abs(ticks - hours) <= abs(np.spacing(counts)) * seconds / 2, hours, ticks)
    return np.where(abs(ticks) < _CFTIME_REACH, ticks, np.nan)


def _months_to_ticks(months: np.ndarray, origin: str, calendar: str) -> np.ndarray:
    """Writers of "months since" mean calendar months, with .5 for the middle of one."""
    date = cftime.num2date(0, f"seconds since {origin}", calendar)
    whole, fraction = np.divmod(months + 12 * date.year + date.month - 1, 1)
    starts = [Clock(calendar)._tick(int(n) // 12, int(n) % 12 + 1, 1) for n in whole.flat]
    days = date.day - 1 + 30 * fraction
    return np.round(np.reshape(starts, months.shape) + days * DAY + date.hour * HOUR)


def _spelt_days(numbers: np.ndarray) -> np.ndarray | None:
    """19910131.5 is a date, as CDO and some CDS downloads write them."""
    if not np.all((numbers > 1800_00_00) & (numbers < 2200_00_00)):
        return None
    days = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
    return None if days.hasnans else (days + pd.to_timedelta(numbers % 1, "D")).to_numpy()
