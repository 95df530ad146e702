"""A page is a title, an answer and a list of blocks. All of its text is plain text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal


@dataclass(frozen=True)
class Heading:
    """Starts a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Callout:
    """A paragraph that stands out. Warnings are repeated in the terminal."""

    text: str
    kind: Literal["note", "warning"] = "note"


@dataclass(frozen=True)
class Command:
    """Something to type."""

    text: str


@dataclass(frozen=True)
class Link:
    """A paragraph under a link to a neighbouring page."""

    title: str
    filename: str
    text: str


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or None. `highlight` holds the positions of rows to stress."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    highlight: Sequence[int] = ()
    in_terminal: bool = False

    @property
    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [[format_value(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so are aligned to the right."""
        return [
            any(isinstance(row[i], Real) and not isinstance(row[i], bool) for row in self.rows)
            for i in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Figure:
    """A matplotlib figure, and what to see in it."""

    figure: Any
    caption: str


Block = Heading | Text | Callout | Command | Link | Table | Figure


@dataclass(frozen=True)
class Page:
    """`summary` is the answer in a sentence or two; the index and the terminal show it too."""

    title: str
    summary: str
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Abstract:
    """What is read back from a saved page. `text` is its short form for the terminal."""

    title: str
    summary: str
    text: str


def format_value(value: Any) -> str:
    """Numbers to three significant digits (whole ones in full), and a dash for no value."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, Real):
        number = float(value)
        if 99.95 <= abs(number) < 1e9:
            return f"{number:,.0f}"
        return f"{number:#.3g}" if number else "0"
    return str(value)
