"""`kedro run`, with short errors and a `--params` that takes what people type."""

import contextlib
import json
import re
from typing import Any

import click

from fieldsift.commands.messages import short_messages
from fieldsift.running.api import load_project

_BETWEEN_PARAMETERS = re.compile(r",(?=\s*[\w.]+\s*=)")
_CONSTANTS = {"True": True, "False": False, "None": None}


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def run(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Run pipelines, skipping what is up to date."""
    load_project()
    from kedro.framework.cli.project import run as kedro_run

    options = [
        click.Option(
            ["--params", "typed"], multiple=True, help="key=value pairs, separated by commas."
        ),
        click.Option(["--force"], is_flag=True, help="Run even what is up to date."),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Work on a dask cluster."),
        *(option for option in kedro_run.params if option.name != "params"),
    ]
    command = click.Command("run", callback=_run, params=options, help=run.help)
    with short_messages(), command.make_context("run", list(arguments), context.parent) as inner:
        command.invoke(inner)


def parse_parameters(texts: tuple[str, ...]) -> dict[str, Any]:
    """Unlike in Kedro, the option may be repeated, and lists, globs and `12:30` survive."""
    parsed: dict[str, Any] = {}
    for pair in (pair for text in texts if text for pair in _BETWEEN_PARAMETERS.split(text)):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise click.UsageError(f"--params takes key=value, but got {pair!r}.")
        *blocks, name = key.split(".")
        place = parsed
        for block in blocks:
            if not isinstance(place := place.setdefault(block, {}), dict):
                raise click.UsageError(f"--params sets both {block} and {key}.")
        place[name] = _value(value)
    return parsed


def _value(text: str) -> Any:
    import yaml

    with contextlib.suppress(ValueError):
        return json.loads(text)
    if text.startswith(("[", "{", "'")):
        with contextlib.suppress(yaml.YAMLError):
            return _leaves(yaml.load(text, yaml.BaseLoader), text.startswith("'"))
    return _CONSTANTS.get(text, text)


def _leaves(value: Any, quoted: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _leaves(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_leaves(item) for item in value]
    return value if quoted else _value(value)


def _run(typed: tuple[str, ...], force: bool, scheduler: str | None, **options: Any) -> None:
    from kedro.framework.cli.project import run as kedro_run

    saved = (click.get_current_context().default_map or {}).get("params", "")  # From --config.
    if isinstance(saved, dict):
        saved = ",".join(f"{key}={json.dumps(value)}" for key, value in saved.items())
    given = parse_parameters((saved, *typed))
    given |= {name: value for name, value in [("force", force), ("scheduler", scheduler)] if value}
    if options["pipeline"]:
        options |= {"pipelines": [*options["pipelines"], options["pipeline"]], "pipeline": None}
    assert kedro_run.callback is not None
    kedro_run.callback(params=given, **options)
