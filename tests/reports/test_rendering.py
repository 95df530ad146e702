import math
from pathlib import Path

import numpy as np
import pytest

from fieldsift.reports.index import Entry, index_page
from fieldsift.reports.page import (
    Abstract,
    Callout,
    Command,
    Figure,
    Heading,
    Link,
    Page,
    Table,
    Text,
    format_value,
)
from fieldsift.reports.rendering import read_abstract, to_html, to_png, to_text
from fieldsift.reports.style import subplots, with_units

MARKUP = '"><script>alert(1)</script> {{ 7 * 7 }} $\\broken{$'


def test_markup_stays_text_in_every_block():
    figure, axes = subplots(height=1, width=2)
    axes[0, 0].bar([MARKUP], [1], label=MARKUP)
    axes[0, 0].set_title(MARKUP)
    figure.set_layout_engine("none")
    blocks = [kind(MARKUP) for kind in (Heading, Text, Callout, Command)]
    blocks += [Link(MARKUP, MARKUP, MARKUP), Table([MARKUP], [[MARKUP]], MARKUP)]
    document = to_html(Page(MARKUP, MARKUP, [*blocks, Figure(figure, MARKUP)]))
    assert "<script" not in document
    assert document.partition("<body>")[2].count("&lt;/script&gt; {{ 7 * 7 }}") == 13
    assert read_abstract(document).summary == MARKUP


def test_the_terminal_gets_the_answer_the_warnings_and_the_chosen_tables():
    page = Page(
        "Selection",
        "Keep \x1b[31mtas.",
        [
            Callout("Aside."),
            Callout("Few samples.", "warning"),
            Table(["name", "error"], [["tas", 0.5], ["rlut", 12.345]], in_terminal=True),
            Table(["hidden"], [["too"]]),
        ],
    )
    assert to_text(page).splitlines() == [
        "Selection: Keep ?[31mtas.",
        "Warning: Few samples.",
        "",
        "  name  error",
        "  tas   0.500",
        "  rlut   12.3",
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234567, "1,234,567"),
        (101325.4, "101,325"),
        (99.96, "100"),
        (np.float32(0.25), "0.250"),
        (-1.234e-6, "-1.23e-06"),
        (0.0, "0"),
        (math.inf, "inf"),
        (math.nan, "\N{EN DASH}"),
        (None, "\N{EN DASH}"),
        (True, "yes"),
    ],
)
def test_numbers_are_written_for_reading(value, text):
    assert format_value(value) == text


def test_logarithmic_axes_get_plain_labels():
    figure, axes = subplots()
    axes[0, 0].loglog([1, 1000], [0.25, 0.45])
    assert to_png(figure).startswith(b"\x89PNG")
    assert {"10", "100"} <= {label.get_text() for label in axes[0, 0].get_xticklabels()}
    assert "0.3" in {label.get_text() for label in axes[0, 0].get_yticklabels(minor=True)}


def test_a_pure_number_gets_no_units():
    assert [with_units("a", units) for units in ("K", "1", None)] == ["a [K]", "a", "a"]


def test_the_index_sets_stale_pages_apart():
    entries = [
        Entry(Abstract(title, "An answer.", ""), Path(f"{title}.html"), is_current)
        for title, is_current in [("old", False), ("new", True)]
    ]
    blocks = index_page(entries).blocks
    assert [type(block) for block in blocks] == [Link, Heading, Callout, Link]
    assert (blocks[0].filename, blocks[-1].filename) == ("new.html", "old.html")
