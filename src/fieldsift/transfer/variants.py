"""Experiments that train the final model again with one choice changed."""

from typing import Any

import numpy as np
import xarray as xr

from fieldsift.fitting.task import Task
from fieldsift.transfer.evaluation import standardized_mae
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.options import TrainingOptions
from fieldsift.transfer.training import train_and_test
from fieldsift.workers import map_jobs


def vary(
    task: Task, model: TransferModel, options: TrainingOptions, **changes: Any
) -> tuple[TransferModel, xr.Dataset]:
    """Train as `model` was trained, but for these options."""
    same = {"network": model.design, "climatology": model.encoding.climatology}
    return train_and_test(task, (model.keep, options.model_copy(update=same | changes)))


def summarize(model: TransferModel, evaluation: xr.Dataset) -> dict[str, Any]:
    """The network's own test errors, whatever estimates the model gives."""
    return {
        "parameters": model.parameter_count,
        "standardized_mae": standardized_mae(evaluation)["network"],
        "mae": evaluation["mae"].sel(estimator="network").to_series().to_dict(),
        "deviation": evaluation["deviation"].to_series().to_dict(),
    }


def best_and_worst(task: Task, ranked: list[list[str]], options: TrainingOptions) -> xr.Dataset:
    """Figs. 7 and 8: one test sample of each `field` that the two subsets drop, and its scores."""
    archive, test = task.archive, task.split.test
    sample = test[[len(test) // 2]]
    subsets = {"best": ranked[0], "worst": ranked[-1]}
    jobs = [(keep, options.model_copy(update={"fallback": False})) for keep in subsets.values()]
    parts = []
    for rank, (model, evaluation) in zip(
        subsets, map_jobs(train_and_test, task, jobs), strict=True
    ):
        scores = evaluation.sel(estimator="network")
        maps = {
            "truth": archive.read(sample, model.drop),
            "estimate": model.rebuild(archive, sample),
        }
        columns = {
            "name": model.drop,
            "rank": [rank] * len(model.drop),
            "ssim": scores["ssim"],
            "psnr": scores["psnr"],
            "standardized_mae": scores["mae"] / scores["deviation"],
        }
        parts.append(
            xr.Dataset(
                {name: ("field", np.asarray(values)) for name, values in columns.items()}
                | {name: (("field", "y", "x"), values[0]) for name, values in maps.items()}
            )
        )
    kept = {rank: ", ".join(keep) for rank, keep in subsets.items()}
    return xr.concat(parts, "field").assign_attrs(kept, sample=archive.samples.label(sample[0]))
