"""Coarse and fine fields of the same moments, read as they are needed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fieldsift.archive import Archive, Grid, Split, Variable
from fieldsift.progress import track
from fieldsift.upscaling.setting import Inputs, Setting
from fieldsift.upscaling.windows import Window


@dataclass(frozen=True)
class Example:
    """`fine` is physical. `truth` is the same as channels on the padded grid, NaN where missing."""

    inputs: Inputs
    fine: np.ndarray
    truth: Tensor

    @property
    def detail(self) -> Tensor:
        """What interpolation misses, as a new tensor."""
        return self.truth - self.inputs.smooth


@dataclass(frozen=True, eq=False)
class Pairs:
    """Sample i of `coarse` goes with sample i of `fine`. With no `coarse`, `fine` is coarsened."""

    fine: Archive
    coarse: Archive | None
    split: Split
    setting: Setting
    ranges: tuple[float, ...]
    notes: tuple[str, ...]

    @property
    def source(self) -> Archive:
        """The archive that the model's inputs come from."""
        return self.fine if self.coarse is None else self.coarse

    @property
    def values_per_sample(self) -> int:
        return len(self.setting.owners) * math.prod(self.setting.geometry.fine.shape)

    def read(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coarse and the fine fields, physical."""
        setting = self.setting
        fine = _read_part(self.fine, indices, setting.variables, setting.geometry.fine)
        if self.coarse is None:
            return setting.coarsen(fine), fine
        return _read_part(self.coarse, indices, setting.sources, setting.geometry.coarse), fine

    def example(self, indices: np.ndarray) -> Example:
        coarse, fine = self.read(indices)
        inputs = self.setting.inputs(coarse, self.fine.samples, indices)
        if self.coarse is not None and (missing := np.isnan(coarse)).any():
            fine = np.where(self.setting.geometry.nearest(missing), np.nan, fine)
        return Example(inputs, fine, self.setting.encode(self.setting.geometry.pad(fine, np.nan)))


@dataclass(frozen=True, eq=False)
class Examples:
    """Some samples, to go through a block at a time. Each pass reads them again."""

    pairs: Pairs
    indices: np.ndarray

    def __iter__(self) -> Iterator[Example]:
        for part in track(self.pairs.setting.blocks(len(self.indices)), "Reading"):
            yield self.pairs.example(self.indices[part])


def _read_part(
    archive: Archive, indices: np.ndarray, variables: tuple[Variable, ...], part: Grid
) -> np.ndarray:
    """A few samples at a time, since the part may be a small region of a large grid."""
    window, names = Window.of_part(part, archive.grid), [variable.name for variable in variables]
    return np.concatenate([window.cut(archive.read(run, names)) for run in archive.blocks(indices)])
