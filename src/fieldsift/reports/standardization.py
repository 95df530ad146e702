"""The standardization page: the split, the scaling and the climatology."""

import numpy as np

from fieldsift.archive import Archive, Split, Statistics
from fieldsift.archive.split import PARTS
from fieldsift.reports.maps import Panel, gallery
from fieldsift.reports.page import Block, Callout, Heading, Page, Table, Text

_PURPOSES = {
    "train": "statistics and network weights",
    "validation": "every choice between alternatives",
    "test": "the reported scores, and nothing else",
}


def standardization_page(archive: Archive, split: Split, statistics: Statistics) -> Page:
    """Everything on it comes from the training split."""
    blocks: list[Block] = [Callout(warning, "warning") for warning in split.warnings]
    parts = [
        [part, len(getattr(split, part)), split.spans.get(part), _PURPOSES[part]] for part in PARTS
    ]
    scales = [
        [
            name,
            archive.variables[name].units,
            float(mean),
            statistics.deviation(name),
            *statistics.range(name),
        ]
        for name, mean in zip(statistics.names, statistics.dataset["mean"].values, strict=True)
    ]
    means = np.where(statistics.valid(statistics.names), statistics.dataset["cell_mean"], np.nan)
    panels = [
        Panel.of(archive.variables[name], mean)
        for name, mean in zip(statistics.names, means, strict=True)
    ]
    blocks += [
        Heading("Split"),
        Text(
            "Neighbouring samples look alike, so each part is one unbroken stretch. A random "
            "split would test the networks on weather that they had all but seen."
        ),
        Table(["part", "samples", "covers", "used for"], parts),
        Heading("Scaling"),
        Text(
            "Networks see each field less its mean and divided by its deviation, so that kelvins "
            f"and pascals weigh alike. {statistics.coverage:.0%} of the training samples were read."
        ),
        Table(
            ["variable", "units", "mean", "standard deviation", "minimum", "maximum"],
            scales,
            "Over the training split; not weighted by area.",
        ),
        Heading("Climatology"),
        Text(
            "Climatology is the guess that needs no data: what each cell usually holds in the "
            f"training split ({statistics.climatology_kind}). A network has to beat it."
        ),
        gallery(archive, panels, "The mean of each cell over the training split."),
    ]
    return Page("Standardization", split.describe(), blocks)
