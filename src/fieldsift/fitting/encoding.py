"""How physical fields become a transfer network's channels, and back.

Selection and training share this, so that a subset is judged with the inputs it will later have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fieldsift.archive import Archive, Grid, Samples, Scaling, Statistics
from fieldsift.fitting.context import Clock, position, standardize_static
from fieldsift.fitting.feed import Source
from fieldsift.fitting.task import Task


@dataclass(frozen=True)
class Encoding:
    """Fields become standardized anomalies from a base: the climatology, or else zero.

    Beside them a network sees `fixed` channels (static fields, then position) and `timed` ones
    (the clock, then every variable's base). Without `free_context`, only static fields remain.
    """

    statistics: Statistics
    names: tuple[str, ...]
    grid: Grid
    static: np.ndarray
    clock: Clock
    scaling: Scaling = "global"
    free_context: bool = True
    climatology: bool = True

    @classmethod
    def of(
        cls,
        task: Task,
        *,
        scaling: Scaling = "global",
        free_context: bool = True,
        climatology: bool = True,
    ) -> "Encoding":
        archive, statistics = task.archive, task.statistics
        clock = Clock.of(archive.samples, task.split.train, statistics.covers_year)
        return cls(
            statistics,
            archive.names,
            archive.grid,
            archive.static,
            clock if free_context else Clock(),
            scaling,
            free_context,
            climatology,
        )

    @cached_property
    def fixed(self) -> np.ndarray:
        """(1, k, y, x)"""
        parts = [standardize_static(self.static)]
        return np.concatenate([*parts, position(self.grid)] if self.free_context else parts)[None]

    @property
    def context_channels(self) -> int:
        """The number of `fixed` and `timed` channels."""
        bases = len(self.channels_of(self.names)) if self.climatology else 0
        return self.fixed.shape[1] + self.clock.channel_count(self.grid) + bases

    def channels_of(self, names: Sequence[str]) -> list[int]:
        """Where these variables lie among the channels of all. An angle has two."""
        owners = [self.names[owner] for owner in self.statistics.owners(self.names)]
        return [channel for name in names for channel, owner in enumerate(owners) if owner == name]

    def base(self, samples: Samples, indices: np.ndarray) -> np.ndarray:
        """(n, channels, y, x) for all variables, standardized."""
        if not self.climatology:
            shape = (len(indices), len(self.channels_of(self.names)), *self.grid.shape)
            return np.zeros(shape, np.float32)
        return np.nan_to_num(self.encoded_climatology(samples, indices), copy=False)

    def encoded_climatology(self, samples: Samples, indices: np.ndarray) -> np.ndarray:
        climatology = self.statistics.climatology(samples, indices, self.names)
        return self.statistics.encode(climatology, self.names, self.scaling)

    def timed(self, samples: Samples, indices: np.ndarray, base: np.ndarray) -> np.ndarray:
        """(n, k, y, x)"""
        clock = self.clock.channels(samples, indices, self.grid)
        return np.concatenate([clock, base], axis=1) if self.climatology else clock

    def anomalies(self, values: np.ndarray, names: Sequence[str], base: np.ndarray) -> np.ndarray:
        """Physical (n, len(names), y, x) to channels; missing cells stay NaN."""
        encoded = self.statistics.encode(values, names, self.scaling)
        return encoded - base[:, self.channels_of(names)]

    def physical(self, anomalies: np.ndarray, names: Sequence[str], base: np.ndarray) -> np.ndarray:
        """The inverse of `anomalies`."""
        encoded = anomalies + base[:, self.channels_of(names)]
        return self.statistics.decode(encoded, names, self.scaling)

    def layers(self, archive: Archive, indices: np.ndarray) -> dict[str, np.ndarray]:
        base = self.base(archive.samples, indices)
        return {
            "anomalies": self.anomalies(archive.read(indices, self.names), self.names, base),
            "timed": self.timed(archive.samples, indices, base),
        }

    def source(self, archive: Archive, area_weighted: bool = True) -> Source:
        """Examples with the layers `anomalies`, `timed`, `fixed` and `weights`."""
        weights = self.grid.area_weights if area_weighted else np.ones(self.grid.shape)
        shared = {"fixed": self.fixed, "weights": weights[None, None].astype(np.float32)}
        return Source(archive, partial(self.layers, archive), shared, self.grid.periodic)
