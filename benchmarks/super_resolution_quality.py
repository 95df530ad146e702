"""The default model's errors, and the paper's models given the same time. Needs FIELDSIFT_DATA.

    python -m benchmarks.super_resolution_quality same-time  # every model on two archives, 9 min
    python -m benchmarks.super_resolution_quality others     # the default on two more, 2 min
    python -m benchmarks.super_resolution_quality short      # training on a few days, 2 min
    python -m benchmarks.super_resolution_quality clouds     # equal steps on cloud cover, 3 min
    python -m benchmarks.super_resolution_quality repeat     # 2x twice against 4x, 1 min

Runs on one thread and counts its CPU time, which is the wall time of an idle core.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import xarray as xr

from benchmarks.harness import real_data
from fieldsift.archive import Split, SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.parameters import RunOptions
from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.league import geometric_mean, score
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.models import cautious
from fieldsift.upscaling.options import COORDINATE_NETWORKS, SuperResolutionOptions
from fieldsift.upscaling.pairing import pair_by_coarsening, pair_sources
from fieldsift.upscaling.upscaler import Upscaler

CONVOLUTIONAL = ("srcnn", "residual-srcnn", "unet", "srgan")
CLOUD_STEPS = 500  # The paper takes 2,000, on a grid with 28 times the cells.
SPIN_UP, LATER_SAMPLES = 60, 32  # Six-hourly samples.
TRIAL_STEPS = (2, 14)
# An equal share of the time for each test sample would leave a coordinate network ten steps.
SHARE_FOR_ONE_SAMPLE = 1 / 4


def folder(name: str) -> Path:
    if (path := real_data(name)) is None:
        raise SystemExit(f"FIELDSIFT_DATA must name a folder that holds {name}.")
    return path


def lesson_on(fine: Any, coarse: Any = None, variables: str | None = None, **chosen: Any) -> Lesson:
    archive, options = open_archive(fine, variables=variables), SuperResolutionOptions(**chosen)
    if coarse is None:
        split = split_samples(archive)
        pairs = pair_by_coarsening(archive, split, compute_statistics(archive, split), options)
    else:
        pairs = pair_sources(open_archive(coarse), archive, SplitOptions(), options)
    return Lesson(pairs, options, RunOptions(effort="standard"))


def with_steps(lesson: Lesson, steps: int, **recipe: Any) -> Lesson:
    return replace(lesson, options=SuperResolutionOptions(recipe={"steps": steps} | recipe))


def one_sample(lesson: Lesson) -> np.ndarray:
    test = lesson.pairs.split.test
    return test[[len(test) // 2]]


def spend(name: str, lesson: Lesson) -> tuple[Upscaler, float, dict[str, Any]]:
    """Train, and score on one sample: for a coordinate network, that is where the time goes."""
    started = time.process_time()
    upscaler = Upscaler.train(name, lesson)
    single, _ = score(upscaler, lesson.pairs, one_sample(lesson))
    return upscaler, time.process_time() - started, single


def show(name: str, lesson: Lesson, note: str = "") -> float:
    upscaler, seconds, single = spend(name, lesson)
    row = single
    if name not in COORDINATE_NETWORKS:
        row, _ = score(upscaler, lesson.pairs, lesson.pairs.split.test)
    ratios = " ".join(f"{key} {each['ratio']:.3f}" for key, each in row["scores"].items())
    psnr, ssim = (
        np.mean([each[key] for each in single["scores"].values()]) for key in ("psnr", "ssim")
    )
    print(
        f"{name:15} {seconds:5.0f} s {note:12} {row['samples']:3} samples: {row['ratio']:.3f} "
        f"({ratios}); one sample: {single['ratio']:.3f}, PSNR {psnr:.2f}, SSIM {ssim:.3f}",
        flush=True,
    )
    return seconds


def others() -> None:
    forecasts = folder("meteonet-forecast")
    cases: dict[str, tuple[Any, ...]] = {
        "era5-global-2p5": (folder("era5-global-2p5"),),
        "ARPEGE to AROME": (forecasts / "arome*.grib", forecasts / "arpege_[12P]*.grib"),
    }
    for title, sources in cases.items():
        print(f"\n{title}")
        lesson = lesson_on(*sources)
        for name in ("bicubic + bias", "default"):
            show(name, lesson)


def short() -> None:
    """Train on some days of each archive's training split, and score on the end of that split."""
    for title in ("era5-global-2p5", "gcm-t31"):
        whole = open_archive(folder(title))
        archive = whole.take(split_samples(whole).train[SPIN_UP:])
        later = np.arange(len(archive))[-LATER_SAMPLES:]
        for days in (2, 4, 8, 15, 29):
            count = 4 * days + 1
            split = Split(np.arange(count), count + np.arange(round(count * 15 / 70)), later)
            options = SuperResolutionOptions(recipe={"steps": 100})
            pairs = pair_by_coarsening(archive, split, compute_statistics(archive, split), options)
            lesson = Lesson(pairs, options, RunOptions())
            print(f"{title}, {days} days:", end="")
            for name in ("bicubic + bias", "default", "cautious"):
                with patch.object(cautious, "FEWEST_DAYS", 0):  # The full model, however short.
                    row, _ = score(Upscaler.train(name, lesson), pairs, later)
                worst = max(each["ratio"] for each in row["scores"].values())
                print(f" {name} {row['ratio']:.2f} (worst {worst:.2f});", end="")
            print(flush=True)
    print("\nera5-western-usa, on its own test split")
    lesson = with_steps(lesson_on(folder("era5-western-usa")), 400)
    with patch.object(cautious, "FEWEST_DAYS", 0):
        for name in ("bicubic + bias", "default", "cautious"):
            show(name, lesson)


def same_time() -> None:
    for title in ("era5-peru-monthly", "gcm-t31"):
        print(f"\n{title}")
        lesson = lesson_on(folder(title))
        spend("srcnn", with_steps(lesson, 1))  # Pays for imports.
        show("bicubic + bias", lesson)
        seconds = show("default", lesson)
        for name in (*CONVOLUTIONAL, *COORDINATE_NETWORKS):
            budget = seconds * (SHARE_FOR_ONE_SAMPLE if name in COORDINATE_NETWORKS else 1)
            spend(name, with_steps(lesson, 1))  # The first step sets up its kernels.
            few, more = (spend(name, with_steps(lesson, n, validations=1))[1] for n in TRIAL_STEPS)
            steps = round(budget * (TRIAL_STEPS[1] - TRIAL_STEPS[0]) / (more - few))
            show(name, with_steps(lesson, steps, validations=2), f"{steps} steps")


def clouds() -> None:
    """Cloud cover alone, as in the paper, with the same number of steps for every model."""
    lesson = lesson_on(folder("gcm-t31"), variables="clt", recipe={"steps": CLOUD_STEPS})
    for name in ("bicubic", "default", *CONVOLUTIONAL, *COORDINATE_NETWORKS):
        show(name, lesson)


def repeat() -> None:
    """Train from 4x coarser to 2x coarser, then go on to the fine grid that training never saw."""
    fine = open_archive(folder("era5-peru-monthly")).to_dataset().load()
    fine = fine.isel(latitude=slice(88), longitude=slice(80))
    middle, coarse = (fine.coarsen(latitude=n, longitude=n).mean(keep_attrs=True) for n in (2, 4))
    lesson = lesson_on(middle, factor=2, recipe={"steps": 400})
    truth, coarse = (each.isel(time=lesson.pairs.split.test) for each in (fine, coarse))
    weights = np.cos(np.radians(truth.latitude))

    def errors(name: str, taught: Lesson, times: int) -> np.ndarray:
        result = upscale(Upscaler.train(name, taught).to_checkpoint(), coarse, repeat=times)
        squares: xr.Dataset = (result.reindex_like(truth, "nearest", 1e-3) - truth) ** 2
        return np.sqrt(squares.weighted(weights).mean().to_array().values)

    bicubic = errors("bicubic", lesson_on(fine), 1)
    for name in ("bicubic", "srcnn", "default"):
        print(f"{name:8} twice: {geometric_mean(errors(name, lesson, 2) / bicubic):.3f}")


if __name__ == "__main__":
    studies = {
        "same-time": same_time,
        "others": others,
        "short": short,
        "clouds": clouds,
        "repeat": repeat,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    torch.set_num_threads(1)
    studies[parser.parse_args().study]()
