"""A table's columns: their spread, and how they go together."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..datatypes import Floats, Tabular
from ..learning.description import Description, describe
from ..model.stage import Quantity
from .canvas import BLUE, GREEN, INK, RUST, axes, figure_of, finish, panels, plain, titled

#: With fewer distinct values, a column is a setting that was chosen, and a fitted distribution says nothing.
_FEWEST_TO_FIT = 12


def _described(table: Tabular | Description) -> Description:
    return table if isinstance(table, Description) else describe(table)


def histograms(
    table: Tabular | Description, units: Mapping[str, str] | None = None, fits: bool = True
) -> Figure:
    """Draw a histogram of each column of a table, or of its `describe`.

    With `fits`, a positive column gets its likeliest Weibull and smallest-extreme-value distributions too.
    """
    data = _described(table)
    grid = panels(len(data.values), 2.9, 2.4, across=4)
    for ax, (name, values) in zip(grid, data.values.items(), strict=True):
        bins = int(np.clip(np.sqrt(len(values)), 8, 30))
        _, edges, _ = ax.hist(values, bins, color=BLUE, alpha=0.7, edgecolor="white", linewidth=0.5)
        if fits and name in data.weibull and len(np.unique(values)) >= _FEWEST_TO_FIT:
            x, area = np.linspace(values.min(), values.max(), 200), len(values) * (edges[1] - edges[0])
            shape, scale = data.weibull[name]
            weibull = _smallest_extreme(np.log(x), np.log(scale), 1 / shape) / x
            gumbel = _smallest_extreme(x, *data.gumbel[name])
            ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
            ax.plot(x, area * weibull, color=RUST, label="Weibull")
            ax.plot(x, area * gumbel, "--", color=GREEN, label="smallest extreme value")
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        finish(ax, titled(Quantity(name, (units or {}).get(name, ""))), "rows", grid="y", legend=None)
    figure = figure_of(grid[0])
    if curves := {str(line.get_label()): line for ax in grid for line in ax.lines}:
        figure.legend(curves.values(), curves, loc="outside upper right", ncols=2, frameon=False, fontsize=9)
    return figure


def _smallest_extreme(x: Floats, location: float, scale: float) -> Floats:
    z = (x - location) / scale
    return np.asarray(np.exp(z - np.exp(z)) / scale)


def correlation(table: Tabular | Description, ax: Axes | None = None) -> Figure:
    """Draw Pearson's correlation between the columns of a table, or of its `describe`."""
    data = _described(table)
    names = [plain(name) for name in data.names]
    side = min(0.5 * len(names), 14) + 2.4
    ax = axes(ax, side + 1, side)
    image = ax.imshow(data.correlation, cmap="RdBu", vmin=-1, vmax=1)
    for (row, column), r in np.ndenumerate(data.correlation) if len(names) <= 28 else ():
        text = "–" if np.isnan(r) else f"{r:z.2f}".replace("-", "−")
        colour = "white" if abs(r) > 0.6 else INK
        ax.text(column, row, text, ha="center", va="center", size=8, color=colour, in_layout=False)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(length=0, labelsize=9)
    ax.spines[:].set_visible(False)
    figure_of(ax).colorbar(image, ax=ax, shrink=0.7, label="Pearson's r", ticks=[-1, -0.5, 0, 0.5, 1])
    return figure_of(ax)
