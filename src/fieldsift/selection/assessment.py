"""What the answer costs on the test split, which nothing before this has read."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import xarray as xr

from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.fitting.estimating import NetworkEstimator
from fieldsift.metrics import Tally, skill
from fieldsift.progress import track
from fieldsift.selection.goal import Subset, subset
from fieldsift.selection.judge import Judge
from fieldsift.selection.workbench import Workbench


def assess(judge: Judge, keep: Sequence[str]) -> xr.Dataset:
    """Per dropped `variable`: errors in physical units, skill, and one example's maps."""
    bench, archive = judge.bench, judge.bench.archive
    keep, drop = subset(keep), judge.goal.dropped(keep)
    if not drop:
        return xr.Dataset()
    network = NetworkEstimator(judge.rebuilder(keep), bench.encoding, keep, drop)
    indices = bounded(archive, bench.split.test, 4 * bench.budget.validation_cells)
    network_tallies, climatology_tallies = (
        [Tally(archive.grid.area_weights, is_angle=archive.variables[n].is_angle) for n in drop]
        for _ in range(2)
    )
    for block in track(blocks(archive, indices), "testing the answer"):
        truth = archive.read(block, drop)
        raw = network(archive.read(block, keep), archive.samples, block, bench.engine)
        estimate = _as_written(raw, bench, drop)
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


def _as_written(estimate: np.ndarray, bench: Workbench, drop: Subset) -> np.ndarray:
    """As `reconstruct` would give it: within limits, and only in the cells that training saw."""
    limits = np.array([bench.archive.variables[name].limits for name in drop], np.float32)
    low, high = limits.T[..., None, None]
    return np.where(bench.encoding.statistics.valid(drop), estimate.clip(low, high), np.nan)
