"""When each sample is valid, and which lead, member and level it is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fieldsift.archive.clock import DAY, HOUR, Clock
from fieldsift.archive.tracks import text_of
from fieldsift.errors import FieldsiftError


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays with one value for each sample, or None where the files do not say."""

    table: pd.DataFrame
    clock: Clock | None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def ticks(self) -> np.ndarray | None:
        """Valid time as seconds since 1970 in the archive's calendar, or as its plain numbers."""
        return self._column("valid")

    @cached_property
    def valid_time(self) -> np.ndarray | None:
        """datetime64, cftime dates or plain numbers, as xarray would give them."""
        return None if self.clock is None or self.ticks is None else self.clock.dates(self.ticks)

    @property
    def year_phase(self) -> np.ndarray | None:
        return None if self._seasons is None else self._seasons[1]

    @cached_property
    def month(self) -> np.ndarray | None:
        return None if self._seasons is None else self._seasons[0] % 12 + 1

    @cached_property
    def day_phase(self) -> np.ndarray | None:
        return None if self._dated is None else self._dated % DAY / DAY

    @cached_property
    def hour(self) -> np.ndarray | None:
        return None if self._dated is None else (self._dated % DAY // HOUR).astype(int)

    @property
    def lead(self) -> np.ndarray | None:
        """In hours."""
        return self._column("lead")

    @property
    def member(self) -> np.ndarray | None:
        return self._column("member")

    @property
    def level(self) -> np.ndarray | None:
        return self._column("level")

    @cached_property
    def step_hours(self) -> float | None:
        hours = self.lead if self._dated is None else self._dated / HOUR
        gaps = np.diff(np.unique(hours)) if hours is not None else ()
        return float(np.median(gaps)) if len(gaps) else None

    def take(self, indices: np.ndarray) -> Samples:
        return Samples(self.table.iloc[indices], self.clock)

    def label(self, index: int) -> str:
        """Such as `2001-03-15T06:00 member 3`; it names only what differs among the samples."""
        parts = []
        if self.clock and self.ticks is not None:
            parts.append(self.clock.label(self.ticks[index]))
        for key in self._differing:
            parts.append(f"{key} {text_of(self.table[key].iloc[index])}{'h' * (key == 'lead')}")
        return " ".join(parts) or "the only sample"

    def find(self, text: str) -> int:
        """The first sample that fits a label, or a part of one such as `2001-03`."""
        pattern = r"\b(lead|member|level) +(\S+)"
        fits = np.ones(len(self), bool)
        for key, value in re.findall(pattern, str(text)):
            wanted = value.removesuffix("h") if key == "lead" else value
            fits &= (self.table[key].map(text_of) == wanted) if key in self.table else False
        if date := re.sub(pattern, "", str(text)).strip():
            if self.clock and self.ticks is not None:
                fits &= self.clock.within(self.ticks, (date, date))
            elif date != self.label(0):
                fits[:] = False
        if not fits.any():
            raise FieldsiftError(
                f"No sample fits {text!r}. They run from {self.label(0)} to {self.label(-1)}."
            )
        return int(np.argmax(fits))

    def _column(self, key: str) -> np.ndarray | None:
        return self.table[key].to_numpy() if key in self.table else None

    @property
    def _dated(self) -> np.ndarray | None:
        return self.ticks if self.clock and self.clock.calendar else None

    @cached_property
    def _seasons(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.clock is None or self._dated is None or not len(self):
            return None
        return self.clock.seasons(self._dated)

    @cached_property
    def _differing(self) -> list[str]:
        keys = ("lead", "member", "level")
        return [key for key in keys if key in self.table and self.table[key].nunique() > 1]
