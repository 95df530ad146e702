"""Trained models as ways of compressing: what they leave to be stored, weights included."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fieldsift.packing.comparison.peers import LOSSLESS
from fieldsift.packing.comparison.study import Study
from fieldsift.packing.comparison.trials import Outcome, best_attempt, run_ours

TRANSFER = "variable transfer"
PACKED_TRANSFER = "transfer, kept fields packed"
UPSCALING = "coarsening + super-resolution"


def add_transfer(study: Study, checkpoint: Any) -> None:
    from fieldsift.transfer.model import TransferModel

    model, names = TransferModel.load(checkpoint), study.archive.names
    kept, dropped = ([names.index(name) for name in group] for group in (model.keep, model.drop))
    weights = _share_of_weights(study, checkpoint)

    def rebuilt(size: int, stored: np.ndarray) -> Outcome:
        restored = study.values.copy()
        restored[kept] = stored
        estimate = model.estimate(stored.swapaxes(0, 1), study.archive.samples, study.indices)
        restored[dropped] = estimate.swapaxes(0, 1)
        return Outcome(np.array([size + weights]), restored, 0, 0)

    study.add(TRANSFER, rebuilt(_lossless_bytes(study.values[kept]), study.values[kept]))
    bounds = study.deviations[kept] * study.middle_bound / 100
    packed = run_ours(study.values[kept], bounds.tolist())
    study.add(PACKED_TRANSFER, rebuilt(int(packed.sizes.sum()), packed.restored))


def add_upscaling(study: Study, checkpoint: Any) -> None:
    """Variables and edge cells that the model does not cover are stored exactly."""
    from fieldsift.upscaling.upscaler import Upscaler

    model = Upscaler.load(checkpoint)
    if not model.coarsened:
        study.failures[UPSCALING] = "the upscaler reads a separate coarse source"
        return
    covered = [study.archive.names.index(name) for name in model.names]
    window = model.window(study.archive.grid)
    coarse = model.coarsen(window.cut(study.values[covered].swapaxes(0, 1)))
    fine = model.predict(coarse, study.archive.samples, study.indices)
    cells = np.ix_(np.array(covered), np.arange(len(study.indices)), window.rows, window.columns)
    restored, rest = study.values.copy(), study.values.copy()
    restored[cells], rest[cells] = fine.swapaxes(0, 1), 0
    size = _lossless_bytes(coarse.swapaxes(0, 1)) + _share_of_weights(study, checkpoint)
    size += _lossless_bytes(rest[rest.any(axis=(1, 2, 3))])
    study.add(UPSCALING, Outcome(np.array([size]), restored, 0, 0))


def _lossless_bytes(values: np.ndarray) -> int:
    return sum(int(best_attempt(LOSSLESS, field, 0).sizes) for field in values)


def _share_of_weights(study: Study, checkpoint: Any) -> int:
    """One checkpoint serves the whole archive, so the compared part bears only its share."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.save(Path(folder, "model.pt"))
        size = Path(folder, "model.pt").stat().st_size
    return round(size * len(study.indices) / len(study.archive))
