"""Small super-resolution tasks with planted structure."""

import xarray as xr

from fieldsift.archive import SplitOptions, compute_statistics, open_archive, split_samples
from fieldsift.parameters import RunOptions
from fieldsift.upscaling.league import score
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.pairing import pair_by_coarsening, pair_sources
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset


def weather(**changes):
    """`t` has a fixed imprint of the terrain; rain is often zero, and cloud often 0 or 1."""
    settings = {
        "names": ("a", "b"),
        "steps": 60,
        "frequency": "30h",  # Long enough for the full default model.
        "shape": (16, 32),
        "static": ("orog",),
        "derived": {
            "t": lambda f: 280 + 3 * f["a"] - 6 * f["orog"],
            "tp": lambda f: f["b"].clip(min=0) * 1e-3,
            "tcc": lambda f: (0.5 + f["a"] + f["b"]).clip(0, 1),
        },
        "units": {"t": "K", "tp": "m", "tcc": "1"},
    }
    return build_dataset(**settings | changes).drop_vars(["a", "b"])


def block_means(dataset, factor=4):
    return dataset.coarsen(lat=factor, lon=factor, boundary="trim").mean(keep_attrs=True)


def lesson_on(fine, coarse=None, *, steps=2, seed=0, recipe=None, **options):
    recipe = {"steps": steps, "validations": 1, "tuned": False} | (recipe or {})
    source = {} if coarse is None else {"coarse": "given"}
    options = SuperResolutionOptions(recipe=recipe, **{"width": 8} | source | options)
    archive = open_archive(fine)
    if coarse is None:
        split = split_samples(archive)
        pairs = pair_by_coarsening(archive, split, compute_statistics(archive, split), options)
    else:
        coarse = open_archive(coarse, options.coarse_read)
        pairs = pair_sources(coarse, archive, SplitOptions(), options)
    return Lesson(pairs, options, RunOptions(effort="quick", seed=seed, device="cpu"))


def train(fine, coarse=None, model="default", **options):
    return Upscaler.train(model, lesson_on(fine, coarse, **options))


def ratios(upscaler, lesson, part="test"):
    """Each variable's RMSE as a share of bicubic's."""
    row, _ = score(upscaler, lesson.pairs, getattr(lesson.pairs.split, part))
    return {name: scores["ratio"] for name, scores in row["scores"].items()}


def as_forecasts(series, leads, starts):
    """WeatherBench 2's layout: a perfect forecast of `series` from each of its first steps."""
    step = series.time.values[1] - series.time.values[0]
    runs = [
        series.isel(time=slice(lead, lead + starts)).assign_coords(time=series.time[:starts])
        for lead in leads
    ]
    axis = xr.DataArray([lead * step for lead in leads], dims="prediction_timedelta")
    return xr.concat(runs, axis).transpose("time", ...)


def as_graphcast(forecasts):
    """GraphCast's own layout: `batch` counts the starts, and `time` is the lead."""
    dated = forecasts.assign_coords(datetime=forecasts.time + forecasts.prediction_timedelta)
    return dated.drop_vars("time").rename(time="batch").rename(prediction_timedelta="time")
