"""The training page: test errors beside the baselines', maps, loss curves and spectra."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, Split
from fieldsift.metrics import skill
from fieldsift.reports.maps import Panel, comparison_panels, map_figure
from fieldsift.reports.outline import find_outline
from fieldsift.reports.page import (
    Block,
    Callout,
    Command,
    Figure,
    Heading,
    Page,
    Table,
    Text,
    format_value,
)
from fieldsift.reports.style import BASELINE, COLOURS, subplots, with_units
from fieldsift.reports.training_errors import expected_errors
from fieldsift.transfer.evaluation import METHODS, TAIL_SHARE, standardized_mae
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.wording import METHOD_NAMES, architecture_name, describe_shares

MOST_DRAWN = 6
_DRAWN = {"model": COLOURS[0], "regression": COLOURS[1], "climatology": BASELINE}
_METRICS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "bias": "bias",
    "tail_mae": "MAE in tails",
    "worst": "worst",
    "ssim": "SSIM",
    "psnr": "PSNR [dB]",
}


def training_page(
    model: TransferModel,
    evaluation: xr.Dataset,
    archive: Archive,
    split: Split,
    checkpoint: Path,
    studies: Sequence[Block] = (),
) -> Page:
    mae = standardized_mae(evaluation)
    summary = (
        f"The model rebuilds {', '.join(model.drop)} from {', '.join(model.keep)} with a mean test "
        f"error of {mae['model']:.3f} standard deviations, against {mae['regression']:.3f} for "
        f"linear regression and {mae['climatology']:.3f} for climatology."
    )
    blocks = [
        *expected_errors(model),
        *(
            Callout(warning, "warning")
            for warning in (*split.warnings, *_doubts(model, evaluation))
        ),
        Text("Store only the kept variables, and estimate the others when you need them:"),
        Command(
            f"fieldsift reduce {quote(str(checkpoint))} YOUR_FILES -o kept.nc\n"
            f"fieldsift reconstruct {quote(str(checkpoint))} kept.nc -o estimates.nc"
        ),
        Heading("Test errors beside the baselines"),
        _score_table(model, evaluation),
        Heading("Where the errors are"),
        *_maps(model, evaluation, archive, int(split.test[len(split.test) // 2])),
        Heading("Which scales are rebuilt"),
        Figure(
            _spectra(model, evaluation),
            "Mean power along the grid's rows in the test split. An estimate that lies under the "
            "truth is too smooth at that scale.",
        ),
        Heading("How training went"),
        Text(_describe_training(model)),
        Figure(
            _loss_curves(model.record["history"]),
            "L1 on standardized fields. The weights at the marked step were kept.",
        ),
        *studies,
    ]
    return Page("Training", summary, blocks)


def _doubts(model: TransferModel, evaluation: xr.Dataset) -> list[str]:
    doubts = []
    for name, validation in model.record["validation_mae"].items():
        best, test = min(validation, key=validation.get), evaluation["mae"].loc[name]
        if best != "network":
            doubts.append(
                f"For {name}, the network validates worse than {METHOD_NAMES[best]} (MAE "
                f"{validation['network']:.3g} against {validation[best]:.3g}). It is estimated by "
                f"{describe_shares(model.shares[name])}."
            )
        if test.loc["model"] >= test.loc["climatology"]:
            doubts.append(
                f"On the test split, the estimate of {name} is no better than climatology."
            )
    return doubts


def _score_table(model: TransferModel, evaluation: xr.Dataset) -> Table:
    rows = []
    for name in model.drop:
        scores = evaluation[list(_METRICS)].sel(variable=name)
        baseline = float(scores["mae"].sel(estimator="climatology"))
        for method in METHODS:
            values = [float(score) for score in scores.sel(estimator=method).values()]
            rows.append(
                [name if method == "model" else "", method, skill(values[0], baseline), *values]
            )
    given = range(0, len(rows), len(METHODS))
    ranges = [
        f"{name} {format_value(span)} {model.variables[name].units}".strip()
        for name, span in evaluation["data_range"].to_series().items()
    ]
    weighted = "weighted" if model.grid.area_weighted else "not weighted"
    caption = (
        f"On {evaluation.attrs['samples']} of the {evaluation.attrs['samples_in_split']} test "
        f"samples, in each variable's units and {weighted} by area. "
        f"The model is what reconstruct gives. Skill is 1 minus "
        f"MAE over that of climatology ({model.encoding.statistics.climatology_kind}). The "
        "regression has coefficients for each cell. Tails are where the truth is in the lowest or "
        f"highest {TAIL_SHARE:.0%} of training values. SSIM and PSNR take the training split's "
        f"maximum minus minimum as the data range: {', '.join(ranges)}."
    )
    return Table(["variable", "method", "skill", *_METRICS.values()], rows, caption, given)


def _maps(
    model: TransferModel, evaluation: xr.Dataset, archive: Archive, sample: int
) -> list[Block]:
    shown, indices = model.drop[:MOST_DRAWN], np.array([sample])
    [truths], [estimates] = archive.read(indices, shown), model.rebuild(archive, indices)
    examples = [
        comparison_panels(model.variables[name], truth, estimate)
        for name, truth, estimate in zip(shown, truths, estimates, strict=False)
    ]
    errors = [
        [
            Panel(
                evaluation["mae_map"].sel(variable=name, estimator=by).values,
                f"{name}: {METHOD_NAMES[by]}",
                model.variables[name].units,
                "magnitude",
            )
            for by in _DRAWN
        ]
        for name in shown
    ]
    outline = find_outline(archive)
    notes = [outline.caption] if outline else []
    notes += [f"The first {MOST_DRAWN} variables are drawn."] if shown != model.drop else []
    captions = (
        f"The middle sample of the test split, {archive.samples.label(sample)}.",
        "Each cell's mean absolute error over the test split.",
    )
    return [
        Figure(map_figure(archive.grid, rows, outline), " ".join([caption, *notes]))
        for rows, caption in zip((examples, errors), captions, strict=True)
    ]


def _spectra(model: TransferModel, evaluation: xr.Dataset) -> Any:
    shown = model.drop[:MOST_DRAWN]
    rows = 1 + (len(shown) > 4)
    figure, axes = subplots(rows, -(-len(shown) // rows), height=0.3 + 2.6 * rows)
    for name, plot in zip(shown, axes.flat, strict=False):
        power = evaluation[["power", "true_power"]].sel(variable=name)
        power = power.where(power > 0)
        plot.loglog(power["wavenumber"], power["true_power"], color="black", lw=2.2, label="truth")
        for by, colour in _DRAWN.items():
            estimate = power["power"].sel(estimator=by)
            plot.loglog(power["wavenumber"], estimate, color=colour, label=METHOD_NAMES[by])
        units = model.variables[name].units
        label = with_units("power", f"({units})²" if units not in ("", "1") else None)
        plot.set(title=name, xlabel="waves across the grid", ylabel=label)
    for unused in axes.flat[len(shown) :]:
        unused.remove()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _loss_curves(history: dict[str, list[float]]) -> Any:
    figure, [[plot]] = subplots(height=2.8)
    for split in ("training", "validation"):
        plot.plot(history["steps"], history[split], label=split)
    best = int(np.argmin(history["validation"]))
    plot.plot(history["steps"][best], history["validation"][best], "o", color=COLOURS[1])
    plot.set(xlabel="step", ylabel="loss")
    plot.legend()
    return figure


def _describe_training(model: TransferModel) -> str:
    recipe, taken = model.record["recipe"], model.record["history"]["steps"][-1]
    network = architecture_name(model.design.architecture)
    sentences = [
        f"A {network} with {model.parameter_count:,} parameters took {taken:,} steps of "
        f"{recipe['batch_size']} examples.",
        *(["It stopped early, as validation no longer improved."] * (taken < recipe["steps"])),
        "It predicts departures from climatology."
        if model.encoding.climatology
        else "It predicts the fields themselves, with no climatology.",
    ]
    if pilots := model.record["climatology_pilots"]:
        sentences.append(
            f"Short trials validated at {pilots['with']:.3f} with climatology and "
            f"{pilots['without']:.3f} without."
        )
    return " ".join(sentences)
