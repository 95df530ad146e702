"""A model's errors in physical units, beside those of its baselines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, Split
from fieldsift.fitting.blocks import TEST_CELLS, blocks, bounded
from fieldsift.fitting.engine import Engine
from fieldsift.metrics import Tally, power_spectrum
from fieldsift.progress import track
from fieldsift.transfer.mixing import ESTIMATORS, Estimator, mix, only
from fieldsift.transfer.model import TransferModel

METHODS = ("model", *ESTIMATORS)
TAIL_SHARE = 0.01
_TAIL_CELLS = 2**20


def compare(
    model: TransferModel, archive: Archive, indices: np.ndarray, engine: Engine
) -> Iterator[tuple[str, dict[Estimator, np.ndarray], np.ndarray]]:
    """Block by block, each dropped variable's name, its estimators' values and the truth."""
    for block in track(blocks(archive, indices), "scoring"):
        kept, truth = (archive.read(block, names) for names in (model.keep, model.drop))
        parts = model.parts(kept, archive.samples, block, engine)
        for i, name in enumerate(model.drop):
            yield name, {each: values[:, i] for each, values in parts.items()}, truth[:, i]


def evaluate(model: TransferModel, archive: Archive, split: Split, engine: Engine) -> xr.Dataset:
    """Scores, error maps and spectra on the test split, by `variable` and `estimator`."""
    indices, grid = bounded(archive, split.test, TEST_CELLS), archive.grid
    statistics, pairs = model.encoding.statistics, list(product(model.drop, METHODS))
    ranges = {name: float(np.ptp(statistics.range(name))) for name in model.drop}
    tails = _tails(model, archive, split)
    tallies = {
        (name, method): Tally(grid.area_weights, is_angle=True)
        if model.variables[name].is_angle
        else Tally(grid.area_weights, data_range=ranges[name], tails=tails[name])
        for name, method in pairs
    }
    power: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(grid.shape[1] // 2))
    for name, parts, truth in compare(model, archive, indices, engine):
        shares = {"model": model.shares[name]} | {each: only(each) for each in ESTIMATORS}
        estimates = {each: mix(parts, shares[each], model.variables[name]) for each in METHODS}
        for method, estimate in estimates.items():
            tallies[name, method].add(estimate, truth)
        present = np.isfinite(truth + estimates["model"])
        for method, fields in {**estimates, "truth": truth}.items():
            spectrum = power_spectrum(np.where(present, fields, np.nan), grid.periodic)
            power[name, method] += spectrum * len(truth) / len(indices)

    def table(values: list, *dims: str) -> tuple[tuple[str, ...], np.ndarray]:
        shape = (len(model.drop), len(METHODS), *np.shape(values[0]))
        return ("variable", "estimator", *dims), np.reshape(values, shape)

    scores = [asdict(tallies[pair].scores()) for pair in pairs]
    return xr.Dataset(
        {
            **{metric: table([each[metric] for each in scores]) for metric in scores[0]},
            "deviation": ("variable", [statistics.deviation(name) for name in model.drop]),
            "data_range": ("variable", list(ranges.values())),
            "mae_map": table([tallies[pair].mae_map().astype("f4") for pair in pairs], "y", "x"),
            "power": table([power[pair] for pair in pairs], "wavenumber"),
            "true_power": (("variable", "wavenumber"), [power[n, "truth"] for n in model.drop]),
        },
        {
            "variable": list(model.drop),
            "estimator": list(METHODS),
            "wavenumber": 1 + np.arange(grid.shape[1] // 2),
        },
        {"samples": len(indices), "samples_in_split": len(split.test)},
    )


def with_test_scores(model: TransferModel, evaluation: xr.Dataset) -> TransferModel:
    """The model, carrying the test errors of the estimates that it gives."""
    errors = evaluation[["mae", "rmse", "bias", "worst"]].sel(estimator="model", drop=True)
    tested = {
        "test": errors.to_dataframe().to_dict("index"),
        "test_samples": int(evaluation.attrs["samples"]),
    }
    return replace(model, record={**model.record, **tested})


def standardized_mae(evaluation: xr.Dataset) -> dict[str, float]:
    """For each method, the mean over the dropped variables of MAE / standard deviation."""
    return (evaluation["mae"] / evaluation["deviation"]).mean("variable").to_series().to_dict()


def _tails(model: TransferModel, archive: Archive, split: Split) -> dict[str, tuple[float, float]]:
    """The values beyond which a training value counts as extreme."""
    indices = bounded(archive, split.train, _TAIL_CELLS)
    return {
        name: tuple(np.nanquantile(archive.read(indices, [name]), [TAIL_SHARE, 1 - TAIL_SHARE]))
        for name in model.drop
    }
