"""The error bounds that a user asks for, and the statistics that turn them into numbers."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from fieldsift.errors import FieldsiftError
from fieldsift.packing.storage import Storage, undeclared_fills

Errors: TypeAlias = str | float | Sequence[str | float] | Mapping[str, str | float]

EVERY_FIELD = "*"
WHOLE_NUMBERS = "whole numbers"
_FRACTIONS_VANISH = 2**23  # above this, every float32 is a whole number


class Bound(NamedTuple):
    amount: float
    relative: bool  # to the standard deviation


def parse_bounds(errors: Errors) -> dict[str, Bound]:
    """From `"5%"`, `0.05`, `"t2m=0.05"`, a list of those, or a mapping from names to bounds."""
    if isinstance(errors, Mapping):
        pairs = [(name, str(amount)) for name, amount in errors.items()]
    else:
        entries = errors if isinstance(errors, list | tuple) else [errors]
        pairs = [str(entry).rpartition("=")[::2] for entry in entries]
    bounds = {}
    for name, text in pairs:
        try:
            amount = float(text.strip().removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise FieldsiftError(
                f"{text!r} is not an error bound. Write t2m=0.05 for a variable's own units, "
                "5% for a share of the standard deviation, or 0 for no loss."
            )
        name, relative = name.strip() or EVERY_FIELD, "%" in text
        if name in bounds:
            raise FieldsiftError(f"There are two error bounds for {name}. Give one.")
        bounds[name] = Bound(amount / 100 if relative else amount, relative)
    return bounds


@dataclass
class Survey:
    """What one pass over a series finds."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    largest: float = 0.0
    whole: bool = True  # by nature, as classes and counts are, and not by the way it is stored
    changes: bool = False
    checksum: int = 0
    storages: list[Storage] = field(default_factory=list)
    _last_plane: int | None = None

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.count) if self.count else 0.0

    def start_run(self, storage: Storage, planes: int) -> None:
        # Each file may scale the same orography differently; a longer run speaks for itself.
        if planes > 1 and storage.scaling:
            self._last_plane = None
        self.storages.append(storage)

    def add(self, planes: np.ndarray) -> None:
        for plane in planes:
            checksum = zlib.crc32(plane.tobytes())
            self.changes |= self._last_plane not in (None, checksum)
            self._last_plane = checksum
            self.checksum = zlib.crc32(checksum.to_bytes(4), self.checksum)
        storage = self.storages[-1]
        values = storage.to_values(planes)
        # A fill value would inflate the deviation, and with it a relative bound.
        values = values[np.isfinite(values) & ~undeclared_fills(values)]
        if not values.size:
            return
        self.largest = max(self.largest, float(np.abs(values).max()))
        telling = self.largest < _FRACTIONS_VANISH and not storage.has_whole_steps
        self.whole = self.whole and telling and bool((values % 1 == 0).all())
        mean, total = float(values.mean()), self.count + values.size
        between = (mean - self.mean) ** 2 * self.count * values.size / total
        self.squares += float(np.square(values - mean).sum()) + between
        self.mean += (mean - self.mean) * (values.size / total)
        self.count = total


def resolve(
    bounds: Mapping[str, Bound], name: str, survey: Survey, static: bool
) -> tuple[float, str]:
    """The bound in physical units, and why it is what it is."""
    bound = bounds.get(name, bounds.get(EVERY_FIELD))
    if bound is None:
        return 0.0, "no bound given"
    if bound.amount == 0:
        return 0.0, "as asked"
    if bound.relative or name not in bounds:
        if static:
            return 0.0, "static"
        if survey.whole and survey.count:
            return 0.0, WHOLE_NUMBERS
    if not bound.relative:
        return bound.amount, "as asked"
    if survey.deviation <= 1e-15 * survey.largest:
        return 0.0, "constant"
    share = f"{100 * bound.amount:g}% of the deviation"
    return bound.amount * survey.deviation, share
