"""Applying the default model against applying SRCNN, and both ends on a quarter-degree globe.

Time does not depend on the weights, so the networks that are only timed are barely trained. The
default model is timed with its network on, whatever validation would choose. The generated
samples lie far enough apart that it is never the cautious one.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

from benchmarks.harness import Row, measure, measure_command
from benchmarks.super_resolution_quality import lesson_on
from fieldsift.running.bundled import SAMPLE
from fieldsift.upscaling.upscaler import Upscaler

GLOBE = (721, 1440)


def generated_globe(steps: int, step: str) -> xr.Dataset:
    """Two variables of smooth noise that drift round the globe over a fixed imprint."""
    random = np.random.default_rng(0)
    imprint, *patterns = (
        gaussian_filter(random.standard_normal(GLOBE, np.float32), 2, mode="wrap") for _ in range(3)
    )
    fields = {
        name: (
            ("time", "lat", "lon"),
            np.stack([imprint + np.roll(pattern, 37 * step, axis=1) for step in range(steps)]),
        )
        for name, pattern in zip("ab", patterns, strict=True)
    }
    coordinates = {
        "time": xr.date_range("2001", periods=steps, freq=step),
        "lat": np.linspace(90, -90, GLOBE[0]),
        "lon": np.arange(GLOBE[1]) / 4,
    }
    return xr.Dataset(fields, coordinates)


def apply_both(case: str, source: object, samples: int, variables: str | None = None) -> list[Row]:
    lesson = lesson_on(source, variables=variables, recipe={"steps": 1})
    pairs, indices, rows = lesson.pairs, np.arange(samples), []
    coarse, _ = pairs.read(indices)
    for name in ("srcnn", "default"):
        upscaler = Upscaler.train(name, lesson)
        upscaler.model.design["mixes"] = ["regression + network"] * len(upscaler.names)
        rows.append(
            measure(
                f"{case}: apply {name}",
                lambda model=upscaler: model.predict(coarse, pairs.fine.samples, indices).shape,
                repeats=2,
            ).noting(f"{samples} samples")
        )
    return [rows[0], rows[1].against(rows[0])]


def run(folder: Path) -> Iterator[Row]:
    yield from apply_both("sample, 8 variables", SAMPLE, 96)
    yield from apply_both("sample, tas alone", SAMPLE, 240, "tas")
    yield from apply_both("721x1440, 2 variables", generated_globe(4, "750h"), 2)
    fine = generated_globe(40, "30h")
    fine.to_netcdf(folder / "fine.nc")
    coarse = fine.coarsen(lat=4, lon=4, boundary="trim").mean()
    del fine
    parameters = f"input={folder / 'fine.nc'},output={folder}"
    yield measure_command(
        "721x1440, 2 variables: the pipeline",
        *("run", "--pipeline=super-resolution", "--params", parameters),
    ).noting("40 generated samples")
    for steps in (20, 80):
        times = xr.date_range("2002", periods=steps, freq="6h")
        series = coarse.isel(time=np.arange(steps) % 40).assign_coords(time=times)
        series.to_netcdf(folder / "coarse.nc")
        yield measure_command(
            f"upscale to 720x1440, {steps} samples",
            *("upscale", folder / "06_models/upscaler.pt", folder / "coarse.nc"),
            *("-o", folder / "upscaled.nc", "--overwrite"),
        ).noting(f"{steps * 2 * 720 * 1440 * 4 / 1e6:.0f} MB of fields")
