"""`fieldsift pack`, `unpack` and `verify`."""

from pathlib import Path

import click

from fieldsift.commands import options

_PACKED_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_packed = click.argument("packed", metavar="IN.fsz", type=_PACKED_FILE)


@click.command()
@options.sources
@options.output
@click.option(
    "--error",
    multiple=True,
    metavar="[NAME=]BOUND",
    help="The largest error: t2m=0.05 in its units, 5% of each field's standard deviation at each "
    "level, or 0. May be repeated. A variable that is given none is stored exactly.",
)
@click.option(
    "--model",
    type=_PACKED_FILE,
    help="Reuse this .fsz file's model and, without --error, its bounds.",
)
@click.option("--dry-run", is_flag=True, help="Estimate size and time, and write nothing.")
@options.overwrite
@options.scheduler
def pack(
    sources: tuple[str, ...],
    output: Path,
    error: tuple[str, ...],
    model: Path | None,
    dry_run: bool,
    overwrite: bool,
) -> None:
    """Compress files within a guaranteed error."""
    from fieldsift.packing import api
    from fieldsift.reports.page import Page, Table
    from fieldsift.reports.rendering import to_text

    done = api.pack(sources, output, error, model=model, overwrite=overwrite, dry_run=dry_run)
    sizes = f"{_bytes(done.input_bytes)} to {_bytes(done.packed_bytes)} ({done.ratio:.1f}:1)"
    outcome = (
        f"Would pack about {sizes} in about {done.seconds:.0f} s. Nothing was written."
        if dry_run
        else f"Packed {sizes} in {done.seconds:.0f} s. Every value of {output} was read back."
    )
    columns = ["field", "bound", "units", "why", "largest error"][: 4 if dry_run else 5]
    rows = [
        [f.label, f.bound or "exact", f.units, f.reason, f.largest_error][: len(columns)]
        for f in done.fields
    ]
    tables = [Table(columns, rows, in_terminal=True)] if rows else []
    click.echo(to_text(Page("pack", " ".join([outcome, *done.notes]), tables)))


@click.command()
@_packed
@options.output
@click.option("--variables", multiple=True, metavar="NAMES", help='Only these, such as "t2m tp".')
@click.option("--start", metavar="DATE", help="The first time, such as 2001-03.")
@click.option("--stop", metavar="DATE", help="The last time, included.")
@options.overwrite
@options.scheduler
def unpack(
    packed: Path,
    output: Path,
    variables: tuple[str, ...],
    start: str | None,
    stop: str | None,
    overwrite: bool,
) -> None:
    """Restore a packed file, as OUT.nc or as its original files in a folder."""
    from fieldsift.packing import api

    names = " ".join(variables).replace(",", " ")
    written = api.unpack(
        packed, output, variables=names, start=start, stop=stop, overwrite=overwrite
    )
    click.echo(f"Wrote {output}" + (f": {len(written)} files." if len(written) > 1 else "."))


@click.command()
@_packed
@click.argument("sources", metavar="[PATH...]", nargs=-1)
@options.scheduler
def verify(packed: Path, sources: tuple[str, ...]) -> None:
    """Check a packed file, alone or against its originals."""
    from fieldsift.packing import api

    verdict = api.verify(packed, sources or None)
    click.echo(f"{packed} is whole: every chunk decodes to the values that were packed.")
    if sources:
        click.echo(
            f"Compared with {verdict.files_compared} of its {verdict.files} original files: all "
            f"{verdict.values_compared:,} values are within their bounds, and the attributes agree."
        )


def _bytes(count: int) -> str:
    scale, unit = next(
        (pair for pair in ((1e9, "GB"), (1e6, "MB")) if count >= pair[0]), (1e3, "kB")
    )
    return f"{count / scale:.1f} {unit}"
