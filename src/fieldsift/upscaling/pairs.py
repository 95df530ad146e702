"""Coarse and fine fields of the same moments, read as they are needed."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from fieldsift.archive import (
    Archive,
    Split,
    SplitOptions,
    Statistics,
    compute_statistics,
    split_samples,
)
from fieldsift.archive.clock import DAY
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.context import Clock
from fieldsift.upscaling.geometry import Geometry, Window
from fieldsift.upscaling.matching import match_samples, match_variables
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.setting import Inputs, Setting

_BLOCK_VALUES, _BLOCK_CELLS = 2**24, 2**19
_CHECKED_VALUES = 2**23
_FEWEST_DAYS = 3
_LARGEST_SIZE_RATIO = 3.0
_MEAN_TOLERANCE = 0.05  # Of the variation within blocks. It allows for area weights and packing.


@dataclass(frozen=True)
class Example:
    """`fine` is physical. `truth` is the same as channels on the padded grid, NaN where missing."""

    inputs: Inputs
    fine: np.ndarray
    truth: Tensor

    @property
    def detail(self) -> Tensor:
        """What interpolation misses."""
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

    def blocks(self, indices: np.ndarray) -> list[np.ndarray]:
        """The indices in runs that are small enough to read at once."""
        cells = math.prod(self.setting.geometry.blocks)
        size = max(1, min(_BLOCK_VALUES // self.values_per_sample, _BLOCK_CELLS // cells))
        return np.array_split(indices, math.ceil(len(indices) / size))

    def read(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coarse and the fine fields, physical."""
        setting, geometry = self.setting, self.setting.geometry
        fine = Window.of_part(geometry.fine, self.fine.grid).cut(
            self.fine.read(indices, setting.names)
        )
        if self.coarse is None:
            return setting.coarsen(fine), fine
        coarse = self.coarse.read(indices, [source.name for source in setting.sources])
        return Window.of_part(geometry.coarse, self.coarse.grid).cut(coarse), fine

    def example(self, indices: np.ndarray) -> Example:
        coarse, fine = self.read(indices)
        inputs = self.setting.inputs(coarse, self.fine.samples, indices)
        if self.coarse is not None and (missing := np.isnan(coarse)).any():
            fine = np.where(self.setting.geometry.nearest(missing), np.nan, fine)
        return Example(inputs, fine, self.setting.encode(self.setting.geometry.pad(fine, np.nan)))


def pair_by_coarsening(
    archive: Archive, split: Split, statistics: Statistics, options: SuperResolutionOptions
) -> Pairs:
    """Each fine sample with its own block means."""
    grid, factor = archive.grid, options.factor
    geometry = Geometry.by_coarsening(grid, factor, options.region, _first_cells(archive, factor))
    rows, columns = (size % factor for size in grid.shape)
    trimmed = (
        f"{grid.shape[0]}x{grid.shape[1]} is no multiple of {factor}, so the last {rows} row(s) "
        f"and {columns} column(s) are trimmed."
    )
    notes = (trimmed,) if (rows or columns) and options.region is None else ()
    return _assemble(archive, None, split, statistics, geometry, archive.names, notes)


def pair_sources(
    coarse: Archive, fine: Archive, splitting: SplitOptions, options: SuperResolutionOptions
) -> Pairs:
    """Samples of two archives that share a valid time. Only those are split."""
    sources = match_variables(coarse, fine, options.rename)
    geometry = Geometry.between(coarse.grid, fine.grid, options.region)
    matches = match_samples(coarse.samples, fine.samples, options.lead)
    notes = list(matches.notes)
    if absent := [name for name in fine.names if name not in sources]:
        notes.append(f"Not in the coarse source, and so left out: {', '.join(absent)}.")
    if geometry.fine.shape != fine.grid.shape and options.region is None:
        notes.append(f"The coarse source covers only {geometry.fine}, of {fine.grid}.")
    coarse, fine = coarse.take(matches.coarse), fine.select(tuple(sources)).take(matches.fine)
    split = split_samples(fine, splitting)
    names = tuple(sources[name] for name in fine.names)
    statistics = compute_statistics(fine, split)
    return _compare_values(
        _assemble(fine, coarse, split, statistics, geometry, names, tuple(notes))
    )


def _assemble(
    fine: Archive,
    coarse: Archive | None,
    split: Split,
    statistics: Statistics,
    geometry: Geometry,
    source_names: tuple[str, ...],
    notes: tuple[str, ...],
) -> Pairs:
    window = Window.of_part(geometry.fine, fine.grid)
    variables = tuple(fine.variables[name] for name in fine.names)
    chosen = statistics.select(fine.names).without_climatology().dataset
    setting = Setting(
        geometry,
        variables,
        tuple((fine if coarse is None else coarse).variables[name] for name in source_names),
        Statistics(chosen.drop_dims(chosen["valid"].dims[1:])),
        window.cut(fine.static),
        window.cut(statistics.valid(fine.names)),
        _clock(fine, split, statistics),
        tuple(geometry.nested and not variable.is_angle for variable in variables),
    )
    if empty := [
        name for name, valid in zip(fine.names, setting.valid, strict=True) if not valid.any()
    ]:
        raise FieldsiftError(
            f"{', '.join(empty)} has no training values on {geometry.fine}. Leave it out of "
            "`variables`, or choose another region."
        )
    ranges = tuple(float(np.ptp(statistics.range(name))) for name in fine.names)
    return Pairs(fine, coarse, split, setting, ranges, notes)


def _clock(fine: Archive, split: Split, statistics: Statistics) -> Clock:
    """Within a day or two the hour is only a trend, and a model would extrapolate it."""
    ticks = fine.samples.ticks
    if ticks is None or np.ptp(ticks[split.train]) < _FEWEST_DAYS * DAY:
        return Clock()
    return Clock.of(fine.samples, split.train, statistics.covers_year)


def _compare_values(pairs: Pairs) -> Pairs:
    """Check on training samples what descriptions cannot tell: sizes, and whether means match."""
    setting = pairs.setting
    count = max(2, _CHECKED_VALUES // pairs.values_per_sample)
    coarse, fine = pairs.read(pairs.fine.spread(pairs.split.train, count))
    for position, (variable, source) in enumerate(
        zip(setting.variables, setting.sources, strict=True)
    ):
        if (
            variable.units
            and source.units
            and not (variable.accumulation or source.accumulation or variable.limits[0] == 0)
        ):
            continue
        sizes = [float(np.nanmean(np.abs(each[:, position]))) for each in (coarse, fine)]
        if max(sizes) > _LARGEST_SIZE_RATIO * min(sizes):
            raise FieldsiftError(
                f"{source.name} averages {sizes[0]:.3g} in the coarse source and {variable.name} "
                f"{sizes[1]:.3g} in the input, so their units or accumulation periods differ. "
                "Convert one of them, or leave it out of `variables`."
            )
    if not setting.geometry.nested:
        return pairs
    means = setting.coarsen(fine)
    mismatch, within = (
        np.sqrt(np.nanmean(np.square(each, dtype=np.float64), axis=(0, 2, 3)))
        for each in (means - coarse, fine - setting.geometry.nearest(means))
    )
    conserved = np.array(setting.conserved) & (mismatch <= _MEAN_TOLERANCE * within)
    return replace(pairs, setting=replace(setting, conserved=tuple(conserved.tolist())))


def _first_cells(archive: Archive, factor: int) -> tuple[int, int]:
    """Where blocks begin so as to be those of xarray's `coarsen` on the user's own files."""
    rows, columns, _ = archive.contents.layout.placement.restore(None)
    row, column = (
        size % factor if np.median(np.diff(order, append=order[-1])) < 0 else 0
        for order, size in zip((rows, columns), archive.grid.shape, strict=True)
    )
    if archive.grid.periodic and columns[1] == (columns[0] + 1) % archive.grid.shape[1]:
        column = int(columns[0] if archive.grid.shape[1] % factor else columns[0] % factor)
    return row, column
