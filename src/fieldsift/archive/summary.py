"""One row for each variable, from a bounded, evenly spread sample of the archive."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from fieldsift.archive.archive import Archive
from fieldsift.progress import track

READ_BYTES = 2**28
_FEWEST_SAMPLES = 8


@dataclass
class Census:
    """`extremes` holds the two lowest and the two highest distinct finite values, in order."""

    cells: int = 0
    missing: int = 0
    infinite: int = 0
    empty_maps: int = 0
    extremes: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    # A few hundred values of each block tell a few wild cells from a whole field in other units.
    typical: list[float] = field(default_factory=list)

    def add(self, maps: np.ndarray) -> None:
        finite = np.isfinite(maps)
        values = maps.ravel() if finite.all() else maps[finite]
        missing = int(np.isnan(maps).sum()) if values.size < maps.size else 0
        self.cells += maps.size
        self.missing += missing
        self.infinite += maps.size - values.size - missing
        if values.size:
            low, high = values.min(), values.max()
            second = np.where(values > low, values, high).min()
            penultimate = np.where(values < high, values, low).max()
            merged = np.unique([*self.extremes, low, second, penultimate, high])
            self.extremes = np.unique([*merged[:2], *merged[-2:]])
            self.typical += values[np.linspace(0, values.size - 1, 256).astype(int)].tolist()

    @property
    def minimum(self) -> float | None:
        return float(self.extremes[0]) if len(self.extremes) else None

    @property
    def maximum(self) -> float | None:
        return float(self.extremes[-1]) if len(self.extremes) else None

    @property
    def missing_share(self) -> float:
        return self.missing / self.cells if self.cells else 1.0


@dataclass(frozen=True)
class Summary:
    """A census of each varying and static field. Samples with an empty map are only counted."""

    archive: Archive
    fields: dict[str, Census]
    samples_read: int
    samples_empty: int


def summarize(archive: Archive) -> Summary:
    """Count the values of a bounded, evenly spread sample."""
    count = max(_FEWEST_SAMPLES, READ_BYTES // archive.sample_bytes)
    indices = archive.spread(np.arange(len(archive)), count)
    fields = {name: Census() for name in (*archive.names, *archive.static_names)}
    for block in track(list(archive.blocks(indices)), "Checking"):
        values, empty = archive.read(block), archive.empty(block)
        for column, name in enumerate(archive.names):
            fields[name].add(values[~empty.any(axis=1), column])
            fields[name].empty_maps += int(empty[:, column].sum())
    for name, values in zip(archive.static_names, archive.static, strict=True):
        fields[name].add(values[None])
    return Summary(archive, fields, len(indices), int(archive.empty(indices).any(axis=1).sum()))
