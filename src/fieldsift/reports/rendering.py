"""A page as HTML, and as a few lines for the terminal."""

import base64
import html
import io
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fieldsift.reports.page import Abstract, Callout, Page, Table

_TEMPLATE = Path(__file__).with_name("page.html")
_ABSTRACT = re.compile(r'<meta name="abstract" content="([^"]*)">')
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def to_html(page: Page) -> str:
    """One file, with its figures inside it and no script."""
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["png"] = lambda figure: base64.b64encode(to_png(figure)).decode()
    abstract = json.dumps(asdict(Abstract(page.title, page.summary, to_text(page))))
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    return template.render(page=page, abstract=abstract)


def read_abstract(document: str) -> Abstract:
    """What `to_html` left in the page's head."""
    match = _ABSTRACT.search(document)
    if match is None:
        return Abstract("Unreadable page", "This file was altered after it was written.", "")
    return Abstract(**json.loads(html.unescape(match[1])))


def to_text(page: Page) -> str:
    """The answer, the warnings, and the tables that ask to be shown in the terminal."""
    lines = [f"{page.title}: {page.summary}"]
    for block in page.blocks:
        if isinstance(block, Callout) and block.kind == "warning":
            lines.append(f"Warning: {block.text}")
        elif isinstance(block, Table) and block.in_terminal:
            lines += ["", *_aligned(block), ""]
    # A name in a user's file must not be able to steer the terminal.
    return _CONTROL_CHARACTERS.sub("?", "\n".join(lines))


def to_png(figure: Any) -> bytes:
    """Draw a matplotlib figure."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image, ImageOps

    from fieldsift.reports.style import label_log_axes

    label_log_axes(figure)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba().tobytes())
    picture = picture.convert("RGB")
    # Maps keep their shape, and so leave margins. `bbox_inches="tight"` would draw twice.
    picture = ImageOps.expand(picture.crop(ImageOps.invert(picture).getbbox()), 4, "white")
    buffer = io.BytesIO()
    picture.save(buffer, "png", compress_level=4)
    return buffer.getvalue()


def _aligned(table: Table) -> list[str]:
    rows = [list(table.columns), *table.cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if numeric else "<" for numeric in table.numeric]
    layout = "".join(f"  {{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return [layout.format(*row).rstrip() for row in rows]
