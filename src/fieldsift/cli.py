"""The `fieldsift` command, and the `run` that replaces Kedro's own in this project."""

import pkgutil
from importlib import import_module
from typing import Any

import click

import fieldsift.commands
from fieldsift.commands.messages import short_messages
from fieldsift.commands.run import run


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with short_messages():
            return super().invoke(ctx)


def _all_commands() -> list[click.Command]:
    modules = pkgutil.iter_modules(fieldsift.commands.__path__, "fieldsift.commands.")
    members = (value for module in modules for value in vars(import_module(module.name)).values())
    return [member for member in members if isinstance(member, click.Command)]


@click.group(cls=_Commands, commands=_all_commands())
@click.version_option(package_name="fieldsift")
def main() -> None:
    """Choose, rebuild, explain, sharpen and pack weather and climate fields."""


cli = click.Group("fieldsift", commands=[run])  # Kedro looks for this name.
