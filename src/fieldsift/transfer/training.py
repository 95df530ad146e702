"""Training the final model. Nothing from the test split shapes it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from fieldsift.digest import digest
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import Engine, effort_of
from fieldsift.fitting.feed import Feed
from fieldsift.fitting.loop import History, Learner, fit
from fieldsift.fitting.pool import Pool
from fieldsift.fitting.rebuilder import Rebuilder, anomaly_spread
from fieldsift.fitting.task import Task
from fieldsift.transfer.evaluation import compare, evaluate, with_test_scores
from fieldsift.transfer.mixing import ESTIMATORS, Shares, candidate_errors, candidates, only
from fieldsift.transfer.model import (
    TransferModel,
    baseline_encoding,
    regression_predictors,
    times_of,
)
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.regression import Example, Regression, fit_regression
from fieldsift.workers import map_jobs

_VALIDATION_CELLS = 2**19
_REGRESSION_CELLS = 2**23
_MIXING_CELLS = 2**21
_PILOT_SHARE = 0.1

Job = tuple[Sequence[str], TrainingOptions]
"""The variables to keep, and how to train."""


def train_transfer(task: Task, keep: Sequence[str], options: TrainingOptions) -> TransferModel:
    """Fit the network and the baselines, and choose among them on the validation split."""
    archive, split, run = task.archive, task.split, task.run
    keep, drop = divide(archive.names, keep)
    options = options.at_effort(effort_of(run), len(split.train))
    pilots = _try_climatology(task, keep, options) if options.climatology == "auto" else {}
    if pilots:
        options = options.model_copy(update={"climatology": pilots["with"] <= pilots["without"]})
    rebuilder, history = train_network(task, (keep, options))
    encoding = _encoding(task, options)
    model = TransferModel(
        keep,
        drop,
        archive.variables,
        archive.static_names,
        archive.options.for_new_files(),
        encoding,
        options.network,
        rebuilder,
        _fit_regression(task, baseline_encoding(encoding), keep, drop),
        dict.fromkeys(drop, only("network")),
    )
    record = {
        "seed": run.seed,
        "fingerprint": archive.fingerprint,
        "times": times_of(archive.samples.take(split.train)),
        "recipe": options.recipe.model_dump(),
        "history": asdict(history),
        "climatology_pilots": pilots,
    }
    shares, record["validation_mae"] = _best_mixes(task, model, options)
    return replace(model, shares=shares if options.fallback else model.shares, record=record)


def train_and_test(task: Task, job: Job) -> tuple[TransferModel, xr.Dataset]:
    """A model that carries its test errors, and its full evaluation."""
    model = train_transfer(task, *job)
    evaluation = evaluate(model, task.archive, task.split, Engine.choose(task.run.device))
    return with_test_scores(model, evaluation), evaluation


def divide(names: Sequence[str], keep: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The kept and the dropped names, each in the archive's order."""
    if unknown := sorted(set(keep) - set(names)):
        raise FieldsiftError(
            f"training.keep names {', '.join(unknown)}, but the varying fields are "
            f"{', '.join(names)}. Static fields are always kept."
        )
    kept = tuple(name for name in names if name in keep)
    if len(kept) in (0, len(names)):
        raise FieldsiftError(
            f"training.keep must keep at least one of {', '.join(names)}, and drop at least one."
        )
    return kept, tuple(name for name in names if name not in keep)


def train_network(task: Task, job: Job) -> tuple[Rebuilder, History]:
    """The weights that validated best, on the CPU."""
    keep, options = job
    keep, drop = divide(task.archive.names, keep)
    recipe, encoding = options.recipe, _encoding(task, options)
    engine = Engine.choose(task.run.device, recipe.tuned)
    source = encoding.source(task.archive, options.area_weighted)
    held_out = source.pool(task.split.validation, engine.device, cells=_VALIDATION_CELLS)
    feed = Feed(source, task.split.train, recipe, engine.device)
    spread = anomaly_spread(feed.pool_at(0)).cpu()
    if not encoding.climatology:
        spread = torch.ones_like(spread)  # Standardized fields as they are, as in the paper.
    rebuilder = Rebuilder.of(options.network, encoding, keep, drop, spread, seed=task.run.seed)
    history = fit(
        [Learner(rebuilder, rebuilder.loss)],
        feed,
        recipe,
        engine,
        seed=task.run.seed,
        validate=lambda: _loss_on(held_out, rebuilder, engine),
        progress_file=_progress_file(task, job),
    )
    return rebuilder.cpu(), history


def _encoding(task: Task, options: TrainingOptions) -> Encoding:
    return Encoding.of(
        task,
        scaling=options.scaling,
        free_context=options.free_context,
        climatology=options.climatology is True,
    )


def _progress_file(task: Task, job: Job) -> Path | None:
    """Named for all that shapes the training, so that no other resumes from it."""
    key = digest(task.archive.fingerprint, task.split.to_dict(), task.run, job)
    return task.scratch / f"{key}.pt" if task.scratch else None


def _loss_on(pool: Pool, rebuilder: Rebuilder, engine: Engine) -> float:
    with torch.no_grad(), engine.autocast():
        sums = torch.cat([torch.stack(rebuilder.error_sums(b)) for b in pool.batches()], dim=1)
    errors, weights = sums.sum(dim=1)
    return float((errors / weights.clamp_min(1e-6)).mean())


def _try_climatology(task: Task, keep: Sequence[str], options: TrainingOptions) -> dict[str, float]:
    """Validation losses of two short trainings, with climatology as the base and without."""
    steps = max(1, round(_PILOT_SHARE * options.recipe.steps))
    recipe = options.recipe.model_copy(update={"steps": steps, "validations": 2})
    pilots = [
        (keep, options.model_copy(update={"recipe": recipe, "climatology": used}))
        for used in (True, False)
    ]
    losses = [min(history.validation) for _, history in map_jobs(train_network, task, pilots)]
    return dict(zip(("with", "without"), losses, strict=True))


def _best_mixes(
    task: Task, model: TransferModel, options: TrainingOptions
) -> tuple[dict[str, Shares], dict[str, dict[str, float]]]:
    """Each variable's best shares, and the validation MAE of each estimator alone."""
    archive, engine = task.archive, Engine.choose(task.run.device, options.recipe.tuned)
    indices = bounded(archive, task.split.validation, _MIXING_CELLS)
    sums = dict.fromkeys(model.drop, np.zeros(1))
    for name, parts, truth in compare(model, archive, indices, engine):
        errors = candidate_errors(parts, truth, model.variables[name], archive.grid.area_weights)
        sums[name] = sums[name] + errors
    maes = {name: errors[:-1] / max(errors[-1], 1e-12) for name, errors in sums.items()}
    shares = {name: candidates(model.variables[name])[mae.argmin()] for name, mae in maes.items()}
    return shares, {n: dict(zip(ESTIMATORS, mae.tolist(), strict=False)) for n, mae in maes.items()}


def _fit_regression(
    task: Task, encoding: Encoding, keep: Sequence[str], drop: Sequence[str]
) -> Regression:
    archive = task.archive

    def examples(indices: np.ndarray) -> Iterator[Example]:
        for block in blocks(archive, bounded(archive, indices, _REGRESSION_CELLS)):
            anomalies = encoding.layers(archive, block)["anomalies"]
            kept, dropped = (anomalies[:, encoding.channels_of(each)] for each in (keep, drop))
            inputs = regression_predictors(encoding, kept, archive.samples, block)
            yield inputs, torch.from_numpy(dropped)

    weights = torch.tensor(archive.grid.area_weights, dtype=torch.float32)
    return fit_regression(examples(task.split.train), examples(task.split.validation), weights)
