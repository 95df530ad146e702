"""Mistakes that a user can mend, told without a traceback."""

from importlib import import_module
from types import ModuleType


class FieldsiftError(Exception):
    """The message names the offending value and the remedy."""


class FieldsiftWarning(UserWarning):
    """The result was produced, but there is a reason to doubt it."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise FieldsiftError(
            f"This needs {error.name}, which is not installed. "
            f'Run: pip install "fieldsift[{extra}]"'
        ) from error
