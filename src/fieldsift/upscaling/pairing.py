"""The two ways to get pairs: coarsening an archive, or matching a coarse source with it."""

from dataclasses import replace

import numpy as np

from fieldsift.archive import (
    Archive,
    Split,
    SplitOptions,
    Statistics,
    compute_statistics,
    split_samples,
)
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.context import Clock
from fieldsift.upscaling.geometry import Geometry
from fieldsift.upscaling.matching.samples import match_samples
from fieldsift.upscaling.matching.variables import check_sizes, match_variables
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.pairs import Pairs
from fieldsift.upscaling.setting import Setting
from fieldsift.upscaling.windows import Window

_CHECKED_VALUES = 2**23
_MEAN_TOLERANCE = 0.05  # Of the variation within blocks. It allows for area weights and packing.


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
    pairs = _assemble(fine, coarse, split, statistics, geometry, names, tuple(notes))
    return _compare_values(pairs)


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
    # Global scaling needs none of the maps, which would only swell the checkpoint.
    chosen = statistics.select(fine.names).without_climatology().dataset
    setting = Setting(
        geometry,
        variables,
        tuple((fine if coarse is None else coarse).variables[name] for name in source_names),
        Statistics(chosen.drop_dims(chosen["valid"].dims[1:])),
        window.cut(fine.static),
        window.cut(statistics.valid(fine.names)),
        Clock.of(fine.samples, split.train, statistics.covers_year),
        tuple(geometry.nested and not variable.is_angle for variable in variables),
    )
    if empty := np.array(fine.names)[~setting.valid.any(axis=(1, 2))].tolist():
        raise FieldsiftError(
            f"{', '.join(empty)} has no training values on {geometry.fine}. Leave it out of "
            "`variables`, or choose another region."
        )
    ranges = tuple(float(np.ptp(statistics.range(name))) for name in fine.names)
    return Pairs(fine, coarse, split, setting, ranges, notes)


def _compare_values(pairs: Pairs) -> Pairs:
    """Check on training samples what descriptions cannot tell: sizes, and whether means match."""
    setting = pairs.setting
    count = max(2, _CHECKED_VALUES // pairs.values_per_sample)
    coarse, fine = pairs.read(pairs.fine.spread(pairs.split.train, count))
    for position, variable in enumerate(setting.variables):
        check_sizes(variable, setting.sources[position], fine[:, position], coarse[:, position])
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
