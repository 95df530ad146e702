"""What the answer costs on the test split, which nothing before this has read."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
import xarray as xr

from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.fitting.objective import Rebuilder
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.metrics import Tally, skill
from fieldsift.progress import track
from fieldsift.selection.goal import subset
from fieldsift.selection.judge import Judge
from fieldsift.selection.workbench import Workbench


def assess(judge: Judge, keep: Sequence[str]) -> xr.Dataset:
    """Per dropped `variable`: errors in physical units, skill, and one example's maps."""
    bench, archive = judge.bench, judge.bench.archive
    keep, drop = subset(keep), judge.goal.dropped(keep)
    if not drop:
        return xr.Dataset()
    rebuilder = judge.rebuilder(keep)
    bench.engine.place(rebuilder.network)
    indices = bounded(archive, bench.split.test, 4 * bench.budget.validation_cells)
    network_tallies, climatology_tallies = (
        [Tally(archive.grid.area_weights, is_angle=archive.variables[n].is_angle) for n in drop]
        for _ in range(2)
    )
    for block in track(blocks(archive, indices), "testing the answer"):
        truth = archive.read(block, drop)
        estimate = _rebuild(bench, rebuilder, keep, block)
        climatology = bench.encoding.statistics.climatology(archive.samples, block, drop)
        for position in range(len(drop)):
            network_tallies[position].add(estimate[:, position], truth[:, position])
            climatology_tallies[position].add(climatology[:, position], truth[:, position])
    scores = [asdict(tally.scores()) for tally in network_tallies]
    baselines = [tally.scores().mae for tally in climatology_tallies]
    columns = {name: [each[name] for each in scores] for name in ("mae", "rmse", "worst")}
    columns |= {"climatology_mae": baselines, "skill": list(map(skill, columns["mae"], baselines))}
    maps = ("variable", "y", "x")
    return xr.Dataset(
        {name: ("variable", values) for name, values in columns.items()}
        | {"truth": (maps, truth[-1]), "estimate": (maps, estimate[-1])},
        coords={"variable": list(drop)},
        attrs={"samples": len(indices), "example": archive.samples.label(indices[-1])},
    )


def _rebuild(
    bench: Workbench, rebuilder: Rebuilder, keep: Sequence[str], indices: np.ndarray
) -> np.ndarray:
    archive, encoding, drop = bench.archive, bench.encoding, bench.goal.dropped(keep)
    base = encoding.base(archive.samples, indices)
    kept = encoding.anomalies(archive.read(indices, keep), keep, base)
    layers = (kept, encoding.fixed, encoding.timed(archive.samples, indices, base))
    inputs = rebuilder.inputs(*map(torch.from_numpy, layers))
    output = apply_tiled(rebuilder.network, inputs, bench.engine)
    fields = encoding.physical(rebuilder.anomalies(output).numpy(), drop, base)
    limits = np.array([archive.variables[name].limits for name in drop], np.float32)
    low, high = limits.T[..., None, None]
    return np.where(encoding.statistics.valid(drop), fields.clip(low, high), np.nan)
