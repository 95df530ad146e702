"""Free context: inputs that cost nothing to store, since a place and a time determine them."""

from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Grid, Samples

_OBLIQUITY = np.radians(23.44)
_MARCH_EQUINOX = 79 / 365.25


def standardize_static(static: np.ndarray) -> np.ndarray:
    """Each (y, x) field with zero mean and unit deviation, and zero where it is missing."""
    fields = np.ma.masked_invalid(static.astype(np.float64))
    anomalies = fields - fields.mean(axis=(1, 2), keepdims=True)
    return (anomalies / anomalies.std(axis=(1, 2), keepdims=True)).filled(0).astype(np.float32)


def position(grid: Grid) -> np.ndarray:
    """(k, y, x) channels in [-1, 1] that are continuous across the date line."""
    rows, columns = grid.shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    if not grid.periodic:
        return np.stack([y, x]).astype(np.float32)
    angle = np.broadcast_to(2 * np.pi * np.arange(columns) / columns, y.shape)
    return np.stack([y, np.sin(angle), np.cos(angle)]).astype(np.float32)


def hours_matter(samples: Samples) -> bool:
    """Weekly and monthly means are stamped at odd hours, which say nothing about the Sun."""
    return (samples.step_hours or 0) < 24 * 7


@dataclass(frozen=True)
class Clock:
    """Which cycles the training samples went through, and so which a network can learn.

    Training covered `season_length` of the year around `mid_season`. A `held` clock's date goes at
    most half that length beyond the season's ends.
    """

    dated: bool = False
    daily: bool = False
    yearly: bool = False
    mid_season: float = 0.5
    season_length: float = 1.0
    held: bool = False

    @classmethod
    def of(cls, samples: Samples, training: np.ndarray, covers_year: bool) -> "Clock":
        if samples.year_phase is None or samples.day_phase is None:
            return cls()
        daily = np.ptp(samples.day_phase[training]) > 0 and hours_matter(samples)
        if covers_year:
            return cls(True, bool(daily), yearly=True)
        return cls(True, bool(daily), False, *_season(samples.year_phase[training]))

    def channels(self, samples: Samples, indices: np.ndarray, grid: Grid) -> np.ndarray:
        """(n, k, y, x): season, local time of day and the Sun's height, as far as they apply."""
        parts = []
        if self.dated:
            assert samples.year_phase is not None
            assert samples.day_phase is not None
            year_phase = self._date(samples.year_phase[indices])
            parts = self._parts(year_phase, samples.day_phase[indices], grid)
        channels = np.empty((len(indices), len(parts), *grid.shape), np.float32)
        for channel, part in enumerate(parts):
            channels[:, channel] = part
        return channels

    def channel_count(self, grid: Grid) -> int:
        no_times = np.empty(0)
        return len(self._parts(no_times, no_times, grid)) if self.dated else 0

    def _date(self, year_phase: np.ndarray) -> np.ndarray:
        if not self.held:
            return year_phase
        away = (year_phase - self.mid_season + 0.5) % 1 - 0.5
        return year_phase + (away.clip(-self.season_length, self.season_length) - away)

    def _parts(self, year_phase: np.ndarray, day_phase: np.ndarray, grid: Grid) -> list[np.ndarray]:
        year, day = (
            (2 * np.pi * phase[:, None, None]).astype(np.float32)
            for phase in (year_phase, day_phase)
        )
        parts = [np.sin(year), np.cos(year)] if self.yearly else []
        if grid.latitude is None or grid.longitude is None:
            return parts + ([np.sin(day), np.cos(day)] if self.daily else [])
        latitude = np.radians(grid.latitude, dtype=np.float32)
        declination = np.arcsin(np.sin(_OBLIQUITY) * np.sin(year - 2 * np.pi * _MARCH_EQUINOX))
        steady = np.sin(latitude) * np.sin(declination, dtype=np.float32)
        swing = np.cos(latitude) * np.cos(declination, dtype=np.float32)
        # The cosine of the zenith angle is steady + swing * cos(hour angle).
        sunset = np.arccos(np.clip(-steady / np.maximum(swing, 1e-6), -1, 1))
        parts.append(2 * (sunset * steady + swing * np.sin(sunset)) - 1.5)
        if self.daily:
            hour_angle = day + np.radians(grid.longitude, dtype=np.float32) - np.pi
            height = np.maximum(steady + swing * np.cos(hour_angle), 0)
            parts += [np.sin(hour_angle), np.cos(hour_angle), 3 * height - 0.75]
        return parts


def _season(year_phases: np.ndarray) -> tuple[float, float]:
    """The middle and the length of the shortest stretch of the year that holds these dates."""
    dates = np.unique(year_phases)
    gaps = np.diff(dates, append=dates[0] + 1)
    last, length = dates[gaps.argmax()], 1 - gaps.max()
    return float((last - length / 2) % 1), float(length)
