"""Training the chosen models and scoring them on the test samples."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.fitting.checkpoint import Checkpoint
from fieldsift.fitting.engine import effort_of
from fieldsift.metrics import Tally, power_spectrum
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models.cautious import FEWEST_DAYS, is_short
from fieldsift.upscaling.options import COORDINATE_NETWORKS
from fieldsift.upscaling.pairs import Pairs
from fieldsift.upscaling.upscaler import Upscaler
from fieldsift.workers import map_jobs

_SCORED_VALUES, _FEWEST_SCORED = 2**27, 16
_MOST_EXHIBITS = 12


@dataclass(frozen=True)
class Entry:
    """One model's row in the table, its maps of one sample, and its spectra."""

    row: dict[str, Any]
    maps: np.ndarray
    spectra: np.ndarray
    checkpoint: Checkpoint | None


def hold_league(lesson: Lesson) -> tuple[Checkpoint, dict[str, Any], xr.Dataset]:
    """The checkpoint of the model asked for, whatever its rank; the table; the exhibits."""
    pairs, options = lesson.pairs, lesson.options
    entries = list(map_jobs(_enter, lesson, options.entrants))
    checkpoint = next(entry.checkpoint for entry in entries if entry.checkpoint)
    setting, shown = pairs.setting, _shown(lesson)
    league = {
        "model": options.model,
        "entries": [entry.row for entry in entries],
        "variables": {
            each.name: {"units": each.units, "is_angle": each.is_angle}
            for each in setting.variables
        },
        "coarsened": pairs.coarse is None,
        "area_weighted": setting.geometry.fine.area_weighted,
        "effort": effort_of(lesson.run),
        "loss": options.loss,
        "split": pairs.split.describe(),
        "test_samples": len(pairs.split.test),
        "shown": pairs.source.samples.label(shown[0]),
        "notes": list(pairs.notes),
        "warnings": [*pairs.split.warnings, *_caution(lesson)],
    }
    return checkpoint, league, _exhibits(pairs, shown, entries)


def score(
    upscaler: Upscaler, pairs: Pairs, indices: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """A row of scores, each beside bicubic's on the same samples; and the model's mean spectra."""
    setting, periodic = pairs.setting, pairs.setting.geometry.fine.periodic
    weights = setting.geometry.fine.area_weights
    tallies = [
        Tally(weights, is_angle=variable.is_angle, data_range=180 if variable.is_angle else extent)
        for variable, extent in zip(setting.variables, pairs.ranges, strict=True)
    ]
    baselines = [Tally(weights, is_angle=variable.is_angle) for variable in setting.variables]
    seconds, spectra = 0.0, np.zeros(())
    for block in (indices[part] for part in setting.blocks(len(indices))):
        coarse, truth = pairs.read(block)
        started = time.perf_counter()
        fields = upscaler.predict(coarse, pairs.fine.samples, block)
        seconds += time.perf_counter() - started
        inputs = setting.inputs(coarse, pairs.fine.samples, block)
        bicubic = setting.physical(inputs.smooth, inputs)
        for position, (tally, baseline) in enumerate(zip(tallies, baselines, strict=True)):
            tally.add(fields[:, position], truth[:, position])
            baseline.add(bicubic[:, position], truth[:, position])
        power = [_spectra(each, periodic) for each in (fields, truth)]
        spectra = spectra + np.array(power) * len(block) / len(indices)
    scores = {}
    for name, tally, baseline in zip(setting.names, tallies, baselines, strict=True):
        own, reference = tally.scores(), baseline.scores()
        scores[name] = {score: getattr(own, score) for score in ("rmse", "mae", "psnr", "ssim")}
        scores[name]["ratio"] = own.rmse / (reference.rmse or np.nan)
        scores[name]["mae_ratio"] = own.mae / (reference.mae or np.nan)
    row = {
        "name": upscaler.name,
        "samples": len(indices),
        "ratio": geometric_mean([each["ratio"] for each in scores.values()]),
        "mae_ratio": geometric_mean([each["mae_ratio"] for each in scores.values()]),
        "apply_seconds": seconds / len(indices),
        "scores": scores,
    }
    return row, spectra


def geometric_mean(ratios: Sequence[float]) -> float:
    """Without the NaNs, which stand for variables that bicubic already gets exactly."""
    known = [ratio for ratio in ratios if np.isfinite(ratio)]
    return float(np.prod(np.power(known, 1 / len(known)))) if known else np.nan


def _enter(lesson: Lesson, name: str) -> Entry:
    pairs = lesson.pairs
    _ = lesson.loss  # Fetching a perceptual network is no part of any model's time.
    started = time.perf_counter()
    upscaler = Upscaler.train(name, lesson)
    fit_seconds = time.perf_counter() - started
    count = max(_FEWEST_SCORED, _SCORED_VALUES // pairs.values_per_sample)
    if name in COORDINATE_NETWORKS:
        count = lesson.options.coordinate_samples
    shown = _shown(lesson)
    maps = upscaler.predict(pairs.read(shown)[0], pairs.fine.samples, shown)[0, :_MOST_EXHIBITS]
    # After the maps, so that the timed passes are not the first.
    row, spectra = score(upscaler, pairs, pairs.fine.spread(pairs.split.test, count))
    checkpoint = upscaler.to_checkpoint() if name == lesson.options.model else None
    row |= {"name": name, "fit_seconds": fit_seconds, "choices": upscaler.model.choices}
    return Entry(row, maps, spectra[:, :_MOST_EXHIBITS], checkpoint)


def _caution(lesson: Lesson) -> list[str]:
    if not is_short(lesson.pairs):
        return []
    warning = (
        f"Training spans under {FEWEST_DAYS} days, so the test samples share its weather and "
        "flatter every trained model."
    )
    if "default" in lesson.options.entrants:
        warning += (
            " The default model is therefore the cautious one: a filter and a shrunk bias, with "
            "no network. A longer archive would give more detail."
        )
    return [warning]


def _shown(lesson: Lesson) -> np.ndarray:
    test = lesson.pairs.split.test
    return test[[len(test) // 2]]


def _spectra(fields: np.ndarray, periodic: bool) -> list[np.ndarray]:
    return [power_spectrum(field, periodic) for field in fields.swapaxes(0, 1)]


def _exhibits(pairs: Pairs, shown: np.ndarray, entries: list[Entry]) -> xr.Dataset:
    coarse, truth = (fields[0, :_MOST_EXHIBITS] for fields in pairs.read(shown))
    spectra = np.stack([entry.spectra for entry in entries]).astype(np.float32)
    return xr.Dataset(
        {
            "coarse": (("field", "coarse_y", "coarse_x"), coarse),
            "truth": (("field", "y", "x"), truth),
            "estimate": (("model", "field", "y", "x"), np.stack([each.maps for each in entries])),
            "power": (("model", "field", "wavenumber"), spectra[:, 0]),
            "true_power": (("field", "wavenumber"), spectra[0, 1]),
        },
        coords={
            "field": list(pairs.setting.names[:_MOST_EXHIBITS]),
            "model": [entry.row["name"] for entry in entries],
            "wavenumber": np.arange(1, spectra.shape[-1] + 1),
        },
    )
