"""One row for each variable, from a bounded, evenly spread sample of the archive."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from fieldsift.archive.archive import Archive
from fieldsift.progress import track

READ_BYTES = 2**28
_FEWEST_SAMPLES = 8


@dataclass
class Tally:
    """`extremes` holds the two lowest and the two highest distinct finite values, in order."""

    cells: int = 0
    missing: int = 0
    infinite: int = 0
    maps: int = 0
    empty_maps: int = 0
    extremes: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    # A few hundred values of each block tell a few wild cells from a whole field in other units.
    typical: list[float] = field(default_factory=list)

    def add(self, maps: np.ndarray) -> None:
        finite = np.isfinite(maps)
        values = maps.ravel() if finite.all() else maps[finite]
        missing = np.isnan(maps).sum(axis=(1, 2)) if values.size < maps.size else np.zeros(1, int)
        self.cells += maps.size
        self.missing += int(missing.sum())
        self.infinite += maps.size - values.size - int(missing.sum())
        self.maps += len(maps)
        self.empty_maps += int((missing == maps[0].size).sum())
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


def tally_variables(archive: Archive) -> tuple[dict[str, Tally], int]:
    """A tally of each varying and static field, and the number of samples behind them."""
    count = max(_FEWEST_SAMPLES, READ_BYTES // archive.sample_bytes)
    indices = archive.spread(np.arange(len(archive)), count)
    tallies = {name: Tally() for name in (*archive.names, *archive.static_names)}
    for block in track(list(archive.blocks(indices)), "Checking"):
        for name, maps in zip(archive.names, archive.read(block).swapaxes(0, 1), strict=True):
            tallies[name].add(np.ascontiguousarray(maps))
    for name, values in zip(archive.static_names, archive.static, strict=True):
        tallies[name].add(values[None])
    return tallies, len(indices)
