"""Mistakes and doubts reach the terminal as a few plain lines."""

import errno
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fieldsift.errors import FieldsiftError, FieldsiftWarning

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_PARTIAL_PREFIX = re.compile(r"\.[0-9a-f]{8}\.partial\.")


@contextmanager
def short_messages() -> Iterator[None]:
    """Keep tracebacks for faults in the program, or for all errors if FIELDSIFT_DEBUG is set."""
    with warnings.catch_warnings():
        show_in_full = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if issubclass(category, FieldsiftWarning):
                click.echo(f"Warning: {message}", err=True)
            else:
                show_in_full(message, category, *place)

        warnings.showwarning = show  # type: ignore[assignment]
        try:
            yield
        except Exception as error:
            message = _mendable(error)
            if message is None or os.environ.get("FIELDSIFT_DEBUG"):
                raise
            raise click.ClickException(_PARTIAL_PREFIX.sub("", message)) from None


def _mendable(error: BaseException | None) -> str | None:
    """Kedro wraps what a dataset raises, so the cause may lie further down the chain."""
    if error is None or isinstance(error, BrokenPipeError):
        return None
    if isinstance(error, FieldsiftError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which takes a second to import.
        return "The GPU is out of memory. Free some, choose another GPU, or use the CPU."
    if isinstance(error, MemoryError):
        return "Out of memory. Try fewer variables, a smaller region or a lower effort."
    if getattr(error.__context__, "errno", None) in _NO_ROOM:
        return _mendable(error.__context__)  # torch.save fails anew as it closes its file.
    return _mendable(error.__cause__)
