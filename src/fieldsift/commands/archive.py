"""`fieldsift inspect`."""

import json
from typing import Any

import click

from fieldsift.commands import options


@click.command()
@options.sources
@click.option("--json", "as_json", is_flag=True, help="Print the description as JSON.")
@click.option("--variables", metavar="NAMES", help="Only these, separated by spaces or commas.")
@click.option(
    "--read",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="A parameter of the `read` block, such as period=2001/2005 or levels_as=samples.",
)
def inspect(
    sources: tuple[str, ...], as_json: bool, variables: str | None, settings: tuple[str, ...]
) -> None:
    """Show what fieldsift understands of files, folders, globs or URLs."""
    from fieldsift.archive import ReadOptions, inspection

    read = ReadOptions.checked(dict(setting.partition("=")[::2] for setting in settings))
    description = inspection.inspect(sources, read, variables)
    click.echo(json.dumps(description, indent=2) if as_json else _as_text(description))


def _interval(hours: float) -> str:
    if 28 <= hours / 24 <= 31:
        return "month"
    return "year" if 360 <= hours / 24 <= 366 else f"{hours:g} h"


def _as_text(description: dict[str, Any]) -> str:
    from fieldsift.reports.page import Page, Table
    from fieldsift.reports.rendering import to_text

    count, grid, time = description["samples"], description["grid"], description["time"]
    lines = [
        f"{count:,} sample(s) in {description['files']:,} file(s), on {grid['description']}"
        + (", closed in longitude." if grid["periodic"] else ".")
    ]
    if time:
        step = f", every {_interval(time['step_hours'])}" if time["step_hours"] else ""
        lines.append(
            f"Time: {time['first']} to {time['last']}{step} ({time['calendar'] or 'no'} calendar)."
        )
    if description["static"]:
        lines.append(f"Static: {' '.join(description['static'])}.")
    lines += [f"Skipped {name}: {reason}." for name, reason in description["skipped"].items()]
    lines += description["notes"]
    if description["samples_read"] < count:
        lines.append(f"Ranges are from {description['samples_read']:,} evenly spread samples.")
    rows = [
        [
            name,
            about["units"],
            about["min"],
            about["max"],
            f"{about['missing']:.1%}",
            about["long_name"],
        ]
        for name, about in description["variables"].items()
    ]
    table = Table(["variable", "units", "min", "max", "missing", ""], rows, in_terminal=True)
    return to_text(Page("Archive", "\n".join(lines), [table])).rstrip()
