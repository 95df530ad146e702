"""The ingestion page: what was understood of the files."""

from typing import Any

from fieldsift.archive import Archive
from fieldsift.reports.maps import Panel, gallery
from fieldsift.reports.page import Block, Callout, Heading, Page, Table, Text
from fieldsift.reports.quality import quality_blocks


def ingestion_page(archive: Archive, description: dict[str, Any], quality: dict[str, Any]) -> Page:
    """Shows one sample, so that a flipped or shifted grid is seen at a glance."""
    variables = [
        [name, row["long_name"], row["units"], row["min"], row["max"], 100 * row["missing"]]
        for name, row in description["variables"].items()
    ]
    coverage = f"From {description['samples_read']:,} of {description['samples']:,} samples."
    fields = [*archive.read([0])[0], *archive.static]
    panels = [
        Panel.of(archive.variables[name], values)
        for name, values in zip((*archive.names, *archive.static_names), fields, strict=True)
    ]
    origin = [key for key in ("title", "source") if archive.attrs.get(key)]
    blocks: list[Block] = [
        *(Text(f"The data's {key}: {archive.attrs[key]}") for key in origin),
        *map(Callout, description["notes"]),
        Heading("Variables"),
        Table(
            ["variable", "meaning", "units", "minimum", "maximum", "missing [%]"],
            variables,
            coverage,
            in_terminal=True,
        ),
    ]
    if archive.static_names:
        static = ", ".join(archive.static_names)
        blocks.append(Text(f"Fields that never change, and so cost next to nothing: {static}."))
    if archive.skipped:
        blocks.append(Table(["left out", "why"], list(archive.skipped.items())))
    blocks += [
        gallery(archive, panels, f"The first sample, {archive.samples.label(0)}."),
        Heading("Quality checks"),
        *quality_blocks(quality),
    ]
    return Page("Ingestion", _summary(description), blocks)


def _summary(description: dict[str, Any]) -> str:
    time, grid = description["time"], description["grid"]
    counts = {"sample": description["samples"], "variable": len(description["variables"])}
    sentence = " of ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
    if time:
        sentence += f" from {time['first']} to {time['last']},"
    sentence += f" on {grid['description']}{' that circles the globe' * grid['periodic']}."
    if axes := [f"{size} {axis}s" for axis, size in description["axes"].items()]:
        sentence += f" The samples span {' and '.join(axes)}."
    return sentence
