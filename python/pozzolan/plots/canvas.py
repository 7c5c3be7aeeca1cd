"""The figures that every plot draws on. They stand apart from pyplot, and change none of its settings."""

import io
import math
import re
from typing import Literal, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.stage import Quantity

# People with any colour vision can tell these apart.
BLUE, RUST, GREEN, AMBER, PLUM, SKY = SERIES = (
    "#1f5f8b",
    "#c8501e",
    "#1b8a6b",
    "#d99a1c",
    "#9c5b96",
    "#6db1d9",
)
INK, GREY, MIST = "#22272b", "#6b747c", "#e4e7ea"
MARKERS = "osD^vP"

#: What an axis shows: a model's input or result, or just its label.
Label: TypeAlias = Quantity | str
Grid: TypeAlias = Literal["both", "x", "y"] | None
Corner: TypeAlias = Literal["best", "upper left", "upper right", "lower right"] | None


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def panels(
    count: int, width: float, height: float, across: int = 3, sharex: bool = False, sharey: bool = False
) -> list[Axes]:
    """Lay out `count` axes of about this size in inches, in rows as full as they can be."""
    rows = math.ceil(count / across)
    across = math.ceil(count / rows)
    figure = Plot(figsize=(width * across, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, across, squeeze=False, sharex=sharex, sharey=sharey).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    return ax or panels(1, width, height)[0]


def figure_of(ax: Axes) -> Figure:
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure


def finish(ax: Axes, x: str, y: str, grid: Grid = "both", legend: Corner = "best") -> Figure:
    """Label the axes, and give them the common look."""
    ax.set_xlabel(x, color=INK)
    ax.set_ylabel(y, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=MIST, linewidth=0.7)
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(loc=legend, fontsize=9, edgecolor="none", framealpha=0.85)
    return figure_of(ax)


def plain(text: object) -> str:
    """Keep the user's text from being read as mathematics."""
    return str(text).replace("$", r"\$")


def unit(label: Label) -> str:
    return "" if isinstance(label, str) or label.unit == "ratio" else plain(label.unit)


def titled(label: Label, before: str = "") -> str:
    """Word an axis label, such as "measured strength (MPa)"."""
    name = label if isinstance(label, str) else label.name
    return f"{before} {plain(name)}".strip() + (unit(label) and f" ({unit(label)})")


def amount(value: float, label: Label, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g} {unit(label)}".strip()


def thresholds(below: float | None, above: float | None, label: Label) -> str:
    """Word the likes of "below 80 mm or above 180 mm"."""
    ends = {"below": below, "above": above}
    return " or ".join(f"{side} {amount(end, label, 6)}" for side, end in ends.items() if end is not None)


def rounded(formula: str) -> str:
    """Cut a formula's numbers to five digits, for reading."""
    return re.sub(r"(?<![\w.])\d+\.\d+(?:e[-+]\d+)?", lambda number: f"{float(number[0]):.5g}", formula)
