"""The look that all figures share."""

from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
BASELINE = "#7A7A7A"
WIDTH = 9.6

_STYLE: dict[Any, Any] = {
    "figure.dpi": 110,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E3E8EE",
    "legend.frameon": False,
    "text.parse_math": False,  # A $ in a variable's name or units is text.
}


def subplots(
    rows: int = 1, columns: int = 1, height: float = 3.2, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """A figure of this size in inches, and its (rows, columns) array of axes."""
    mpl.rcParams.update(_STYLE)
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def with_units(name: str, units: str | None) -> str:
    """An axis label."""
    return f"{name} [{units}]" if units and units != "1" else name


def label_log_axes(figure: Figure) -> None:
    """Matplotlib labels logarithmic axes in math markup, which this style turns off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            low, high = sorted(axis.get_view_interval())
            axis.set_minor_formatter(partial(_minor_label, high / low))


def _minor_label(span: float, value: float, _position: int) -> str:
    is_round = f"{value:e}"[:3] in ("2.0", "5.0")
    return f"{value:g}" if span < 6 or (span < 50 and is_round) else ""
