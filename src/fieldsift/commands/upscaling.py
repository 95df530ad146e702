"""`fieldsift upscale`."""

from pathlib import Path

import click

from fieldsift.commands import options
from fieldsift.commands.outputs import check_output


@click.command()
@options.model
@options.sources
@options.output
@options.overwrite
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Apply the model this many times over, for a larger factor.",
)
@click.option(
    "--start",
    metavar="DATE",
    multiple=True,
    help="The start of a forecast whose file holds only leads; once for each forecast.",
)
@options.device
@options.scheduler
def upscale(
    model: Path,
    sources: tuple[str, ...],
    output: Path,
    overwrite: bool,
    repeat: int,
    start: tuple[str, ...],
    device: str,
) -> None:
    """Turn coarse fields into fine ones."""
    from fieldsift.archive import write_netcdf
    from fieldsift.upscaling import apply

    check_output(output, sources, model, overwrite)
    fine = apply.upscale(model, list(sources), device, repeat=repeat, start=list(start) or None)
    write_netcdf(fine, output)
    click.echo(f"Wrote {output}.")
