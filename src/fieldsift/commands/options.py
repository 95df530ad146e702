"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

sources = click.argument("sources", metavar="PATH...", nargs=-1, required=True)
model = click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
output = click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="Where to write."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace output that exists.")
device = click.option("--device", default="auto", show_default=True, help="cpu, cuda, cuda:1, ...")


def scheduler(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--scheduler`, and run the command connected to it."""

    @click.option("--scheduler", metavar="ADDRESS", help="Work on this dask scheduler's workers.")
    @functools.wraps(command)
    def connected(*arguments: Any, scheduler: str | None, **options: Any) -> Any:
        from fieldsift.workers import connect

        with connect(scheduler):
            return command(*arguments, **options)

    return connected
