"""The selection page."""

from collections.abc import Iterator, Sequence
from typing import Any

import xarray as xr

from fieldsift.archive import Archive, Split, Statistics
from fieldsift.reports.maps import comparison_panels, map_figure
from fieldsift.reports.outline import find_outline
from fieldsift.reports.page import Block, Callout, Command, Figure, Heading, Page, Table, Text
from fieldsift.reports.quality import quality_blocks
from fieldsift.reports.style import BASELINE, COLOURS, subplots
from fieldsift.reports.v2v import v2v_blocks

Selection = dict[str, Any]

_MOST_SUBSETS = 15
_MOST_MAPS = 8
_LEAST_SKILL = 0.02
_LOSSES = {
    "l1": "mean absolute error of the dropped variables, in standard deviations",
    "skill": "mean absolute error of the dropped variables, as a share of climatology's",
    "tolerance": "largest mean absolute error of a dropped variable, as a share of its tolerance",
}


def selection_page(
    selection: Selection,
    assessment: xr.Dataset,
    archive: Archive,
    split: Split,
    statistics: Statistics,
    quality: Any,
) -> Page:
    blocks: list[Block] = [Callout(warning, "warning") for warning in split.warnings]
    if selection["drop"]:
        blocks += _doubts(selection, assessment)
        blocks += _costs(assessment, archive, split, statistics)
        blocks += _ranking(selection, split)
    if selection["strategy"] == "v2v":
        blocks += v2v_blocks(selection["evidence"])
    blocks += _rounds(selection["evidence"].get("rounds", []))
    blocks += _curve(selection)
    if selection["drop"]:
        blocks += _maps(assessment, archive)
        blocks += [
            Heading("Next"),
            Text("With the same parameters, train the final model, which is more accurate:"),
            Command("kedro run --pipeline=training"),
        ]
    blocks += [Heading("Quality checks"), *quality_blocks(quality)]
    return Page("Selection", _answer(selection), blocks)


def _answer(selection: Selection) -> str:
    keep, drop = _listed(selection["keep"]), _listed(selection["drop"])
    if not drop:
        return f"Keep everything ({keep}): no variable can be rebuilt well enough to drop it."
    smallest = ", the smallest set found within the tolerance" * bool(selection["tolerance"])
    return f"Keep {keep}{smallest}; rebuild {drop} from what is kept."


def _doubts(selection: Selection, assessment: xr.Dataset) -> Iterator[Block]:
    if rivals := selection["too_close"]:
        more = f", and {len(rivals) - 3} more" if len(rivals) > 3 else ""
        named = "; ".join(" ".join(rival) for rival in rivals[:3])
        yield Callout(
            f"The leaders are too close to tell apart. About as good: {named}{more}. "
            "Choose by what you need exactly, with selection.pin.",
            "warning",
        )
    if useless := assessment["variable"][~(assessment["skill"] > _LEAST_SKILL)].values.tolist():
        yield Callout(
            f"For {_listed(useless)}, the network is no better than climatology on the test "
            "split: expect its typical state, and none of its weather.",
            "warning",
        )


def _costs(
    assessment: xr.Dataset, archive: Archive, split: Split, statistics: Statistics
) -> Iterator[Block]:
    table = assessment[["mae", "rmse", "worst", "climatology_mae", "skill"]].to_dataframe()
    weighting = "area-weighted" if archive.grid.area_weighted else "not area-weighted"
    yield Heading("What dropping costs")
    yield Table(
        ["variable", "units", "MAE", "RMSE", "worst error", "climatology's MAE", "skill"],
        [[name, archive.variables[name].units, *row] for name, *row in table.itertuples()],
        f"Errors on {assessment.attrs['samples']:,} of {len(split.test):,} test samples, "
        f"{weighting}. Skill is the share of climatology's error that the network removes. "
        f"Climatology is per cell, {statistics.climatology_kind}. Rebuilt values are estimates "
        "with no error bound.",
        in_terminal=True,
    )


def _ranking(selection: Selection, split: Split) -> Iterator[Block]:
    subsets, everything = selection["subsets"], selection["keep"] + selection["drop"]
    best = subsets[0]["loss"]
    weighting = "area-weighted" if selection["area_weighted"] else "not area-weighted"
    yield Heading("Ranked subsets")
    yield Text(
        f"The {selection['strategy']} search trained {selection['networks_trained']} networks. "
        f"The loss is the {_LOSSES[selection['metric']]}, on {len(split.validation):,} "
        f"validation samples or an even spread of them, {weighting}."
    )
    yield Table(
        ["keep", "drop", "loss", "above the best", "scored by"],
        [
            [
                " ".join(entry["keep"]),
                " ".join(sorted(set(everything) - set(entry["keep"]))),
                entry["loss"],
                f"{entry['loss'] / best - 1:.1%}" if best else None,
                "its own network" if entry["confirmed"] else "the masked network, rescaled",
            ]
            for entry in subsets[:_MOST_SUBSETS]
        ],
        f"The best {min(len(subsets), _MOST_SUBSETS)} of the {len(subsets)} scored subsets of "
        "this size; selection.json has them all.",
        highlight=[0],
    )


def _rounds(rounds: list[dict[str, Any]]) -> Iterator[Block]:
    if rounds:
        yield Table(
            ["round", "networks", "outputs each", "variable fixed"],
            [
                [number, len(each["losses"]), len(each["losses"][0]["drop"]), each["fixed"]]
                for number, each in enumerate(rounds, start=1)
            ],
            "Each round fixes the variable that was hardest to rebuild.",
        )


def _curve(selection: Selection) -> Iterator[Block]:
    curve = selection["curve"]
    if len(curve) < 2:
        return
    figure, ((axes,),) = subplots(height=3)
    sizes, losses = [len(entry["keep"]) for entry in curve], [entry["loss"] for entry in curve]
    axes.plot(sizes, losses, "o-", color=COLOURS[0], label="best subset found")
    answer = len(selection["keep"]), selection["subsets"][0]["loss"]
    axes.plot(*answer, "o", color=COLOURS[1], markersize=11, label="the answer")
    if tolerance := selection["tolerance"]:
        threshold = 1 if isinstance(tolerance, dict) else tolerance
        axes.axhline(threshold, color=BASELINE, linestyle="--", label="tolerance")
    axes.set(xlabel="variables kept", ylabel="validation loss", xticks=sizes, ylim=(0, None))
    axes.grid(axis="y")
    axes.legend()
    yield Heading("Error against the number kept")
    yield Figure(figure, f"The loss is the {_LOSSES[selection['metric']]}.")
    yield Table(
        ["kept", "best subset found", "loss"],
        [[len(entry["keep"]), " ".join(entry["keep"]), entry["loss"]] for entry in curve],
        highlight=[sizes.index(answer[0])],
    )


def _maps(assessment: xr.Dataset, archive: Archive) -> Iterator[Block]:
    shown = assessment.isel(variable=slice(_MOST_MAPS))
    examples = zip(*(shown[each].values for each in ("variable", "truth", "estimate")), strict=True)
    rows = [comparison_panels(archive.variables[name], *maps) for name, *maps in examples]
    outline = find_outline(archive)
    part = f" The first {_MOST_MAPS} variables." * (assessment.sizes["variable"] > _MOST_MAPS)
    yield Heading("Truth and reconstruction")
    yield Figure(
        map_figure(archive.grid, rows, outline),
        f"Test sample {assessment.attrs['example']}.{part} {outline.caption if outline else ''}",
    )


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
