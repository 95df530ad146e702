"""Sections of the training page for the studies of Farokhmanesh et al. (2023)."""

from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive
from fieldsift.reports.maps import comparison_panels, map_figure
from fieldsift.reports.outline import find_outline
from fieldsift.reports.page import Block, Figure, Heading, Table, Text, format_value
from fieldsift.reports.style import BASELINE, COLOURS, subplots, with_units
from fieldsift.reports.training import MOST_DRAWN

_MOST_LABELLED_BARS = 40


def stability_section(study: dict[str, Any]) -> list[Block]:
    order = np.argsort(np.median(study["losses"], axis=0))
    names, count = np.take(study["names"], order), len(order)
    figure, [[boxes, ranks]] = subplots(1, 2, height=3.4)
    boxes.boxplot(np.take(study["losses"], order, axis=1), tick_labels=names)
    boxes.set(xlabel="variable left out", ylabel="validation loss")
    image = ranks.imshow(np.take(study["rank_shares"], order, axis=0), vmin=0, vmax=1, cmap="Blues")
    ranks.set_xticks(range(count), range(1, count + 1))
    ranks.set_yticks(range(count), names)
    ranks.set_xlabel("rank, from the lowest loss")
    figure.colorbar(image, label="share of ensembles")
    return [
        Heading("Is the ranking stable over seeds?"),
        Text(
            f"Each variable was predicted from all others with {len(study['losses'])} seeds, for "
            f"{study['steps']:,} steps. The mean rank correlation between two seeds is "
            f"{format_value(study['rank_correlation'])}."
        ),
        Figure(figure, "An ensemble draws one seed for each variable (the paper's Fig. 5)."),
    ]


def ranking_section(early: dict[str, Any], converged: dict[str, Any]) -> list[Block]:
    subsets = [" ".join(entry["keep"]) for entry in early["subsets"]]
    pick = " ".join(early["pick"])
    figure, [[plot]] = subplots(height=4.2)
    places = np.arange(len(subsets))
    losses = [entry["loss"] for entry in early["subsets"]]
    plot.bar(places - 0.2, losses, 0.4, label=f"{early['steps']:,} steps")
    plot.bar(places + 0.2, converged["losses"], 0.4, label=f"{converged['steps']:,} steps")
    _label_bars(plot, [f"★ {each}" if each == pick else each for each in subsets], "kept")
    plot.legend()
    return [
        Heading("Does an early ranking hold?"),
        Text(
            f"Over {len(subsets)} of the {early['possible']:,} subsets, the rank correlation "
            f"between early and late losses is {format_value(converged['rank_correlation'])}. The "
            f"iterative search keeps {pick}, whose late loss is {converged['pick_excess']:.1%} "
            "above the best."
        ),
        Figure(
            _rounds(early["rounds"]),
            "The iterative search. Coloured bars are the networks that predict the variable which "
            "that round fixed as an input (the paper's Fig. 6).",
        ),
        Figure(figure, "Subsets in their early order. The star marks the iterative search's pick."),
    ]


def extremes_section(study: xr.Dataset, archive: Archive) -> list[Block]:
    blocks: list[Block] = [Heading("The best subset against the worst")]
    outline = find_outline(archive)
    for rank in ("best", "worst"):
        fields = study.isel(field=study["rank"].values == rank)
        rows = [
            comparison_panels(
                archive.variables[field["name"].item()],
                field["truth"].values,
                field["estimate"].values,
                f"SSIM {field['ssim'].item():.2f}, PSNR {field['psnr'].item():.1f} dB",
            )
            for field in (fields.isel(field=i) for i in range(fields.sizes["field"])[:MOST_DRAWN])
        ]
        caption = (
            f"The {rank} subset keeps {study.attrs[rank]}. Its network's mean test error is "
            f"{fields['standardized_mae'].mean().item():.3f} standard deviations. The maps show "
            f"{study.attrs['sample']}, with the difference on the right; SSIM and PSNR are for the "
            "test split (the paper's Figs. 7 and 8)."
        )
        blocks.append(Figure(map_figure(archive.grid, rows, outline), caption))
    return blocks


def variants_section(title: str, variants: dict[str, Any], archive: Archive) -> list[Block]:
    """Two networks that differ in one choice."""
    names = list(next(iter(variants.values()))["mae"])
    labels = [with_units(name, archive.variables[name].units) for name in names]
    rows = [
        [label, each["parameters"], each["standardized_mae"], *(each["mae"][n] for n in names)]
        for label, each in variants.items()
    ]
    figure, [[plot]] = subplots(height=2.8)
    for (label, each), colour in zip(variants.items(), COLOURS, strict=False):
        shares = [each["mae"][name] / each["deviation"][name] for name in names]
        offset = 0.2 if plot.containers else -0.2
        plot.bar(np.arange(len(names)) + offset, shares, 0.4, color=colour, label=label)
    plot.set_xticks(range(len(names)), names)
    plot.set_ylabel("test MAE / standard deviation")
    plot.legend()
    return [
        Heading(title),
        Table(
            ["network", "parameters", "mean standardized MAE", *labels],
            rows,
            "Test MAE of the networks alone, with the same subset, seed and budget.",
        ),
        Figure(figure, "Lower is better. Another seed can move each bar by a few percent."),
    ]


def _rounds(rounds: list[dict[str, Any]]) -> Any:
    figure, axes = subplots(len(rounds), height=2.4 * len(rounds))
    for number, (each, plot) in enumerate(zip(rounds, axes.flat, strict=True), start=1):
        networks = each["losses"]
        colours = [COLOURS[0] if each["fixed"] in one["drop"] else BASELINE for one in networks]
        plot.bar(range(len(networks)), [one["loss"] for one in networks], color=colours)
        _label_bars(plot, [" ".join(one["drop"]) for one in networks], "predicted")
        plot.set_title(f"Round {number} fixes {each['fixed']}")
    return figure


def _label_bars(plot: Any, labels: list[str], role: str) -> None:
    shown = labels if len(labels) <= _MOST_LABELLED_BARS else []
    plot.set_xticks(range(len(shown)), shown, rotation=45, ha="right", rotation_mode="anchor")
    plot.set(xlabel=f"variables {role}", ylabel="validation loss")
