"""`fieldsift reduce` and `fieldsift reconstruct`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldsift.commands import options
from fieldsift.commands.outputs import check_output

if TYPE_CHECKING:
    from fieldsift.transfer.model import TransferModel


@click.command()
@options.model
@options.sources
@options.output
@options.overwrite
def reduce(model: Path, sources: tuple[str, ...], output: Path, overwrite: bool) -> None:
    """Write only the variables that MODEL keeps."""
    from fieldsift.archive import write_netcdf
    from fieldsift.archive.sources import SourceFile, expand_source
    from fieldsift.transfer import apply
    from fieldsift.transfer.model import TransferModel

    check_output(output, sources, model, overwrite)
    loaded = TransferModel.load(model)
    write_netcdf(apply.reduce(loaded, list(sources)), output)
    files = expand_source(list(sources), loaded.reading.anonymous)
    before = sum(file.size for file in files if isinstance(file, SourceFile))
    after = output.stat().st_size + model.stat().st_size
    summary = f"Wrote {', '.join(loaded.keep)} to {output}. Keep {model} to rebuild the rest."
    if before:  # A remote store may not tell its size.
        summary += f" The two take {after / before:.0%} of the input's {before / 1e6:,.1f} MB."
    _report(loaded, summary)


@click.command()
@options.model
@options.sources
@options.output
@options.overwrite
@options.device
@options.scheduler
def reconstruct(
    model: Path, sources: tuple[str, ...], output: Path, overwrite: bool, device: str
) -> None:
    """Estimate the variables that MODEL drops, from files that hold the kept ones."""
    from fieldsift.archive import write_netcdf
    from fieldsift.transfer import apply
    from fieldsift.transfer.model import TransferModel

    check_output(output, sources, model, overwrite)
    loaded = TransferModel.load(model)
    write_netcdf(apply.reconstruct(loaded, list(sources), device), output)
    _report(loaded, f"Wrote estimates of {', '.join(loaded.drop)} to {output}.")


def _report(model: "TransferModel", summary: str) -> None:
    from fieldsift.reports.page import Page
    from fieldsift.reports.rendering import to_text
    from fieldsift.reports.training_errors import expected_errors

    click.echo(to_text(Page("Done", summary, expected_errors(model))))
