"""Forecasts of batches, and what held-out tests say of a model."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..datatypes import Floats
from ..errors import InputError
from ..learning.forecasting import Forecast
from ..learning.validation.comparison import Comparison
from ..learning.validation.cross_validation import Validation
from ..model.stage import Quantity
from ..wording import assignments
from .canvas import BLUE, GREY, INK, RUST, SERIES, axes, finish, plain, titled

#: More batches than this are numbered, not named.
_MOST_NAMED = 40


def batches(result: Forecast, ax: Axes | None = None) -> Figure:
    """Plot each batch's forecast and its 90% interval, beside what the model expected of its mix."""
    count = len(result.groups)
    ax, places = axes(ax, height=1.6 + 0.25 * min(count, _MOST_NAMED)), np.arange(1, count + 1)
    ax.hlines(
        places, result.quantile(0.05), result.quantile(0.95), color=BLUE, alpha=0.5, label="90% interval"
    )
    ax.plot(result.mean, places, "o", color=BLUE, markersize=5, label="forecast")
    ax.plot(result.expected, places, "|", color=GREY, markersize=9, label="without the early results")
    thresholds = [each for each in (result.below, result.above) if each is not None]
    for threshold, label in zip(thresholds, ("threshold", None), strict=False):
        ax.axvline(threshold, color=RUST, linewidth=1, label=label)
    if count <= _MOST_NAMED:
        ax.set_yticks(places, list(map(plain, result.groups)))
    ax.set_ylim(count + 0.7, 0.3)
    return finish(ax, f"{titled(result.output)} at {plain(assignments(result.at))}", "batch", grid="x")


def coverage(result: Comparison | Validation, ax: Axes | None = None) -> Figure:
    """Plot the share of tests under each stated fractile. An honest error follows the diagonal."""
    named: Mapping[str, Floats] = (
        result.ranks if isinstance(result, Comparison) else {"held out": result.ranks}
    )
    known = {name: np.sort(ranks) for name, ranks in named.items() if not np.isnan(ranks).any()}
    if not known:
        raise InputError("nothing_to_plot", "There is no coverage to plot, since no model states an error.")
    ax, stated = axes(ax, 4.8, 4.6), np.linspace(0, 1, 401)
    ax.plot([0, 100], [0, 100], color=INK, linewidth=1, label="honest")
    for (name, ranks), colour in zip(known.items(), cycle(SERIES)):
        ax.plot(
            100 * stated, 100 * np.searchsorted(ranks, stated) / len(ranks), color=colour, label=plain(name)
        )
    ax.set(xlim=(0, 100), ylim=(0, 100), aspect="equal")
    return finish(ax, "stated fractile (%)", "tests under it (%)", legend="upper left")


def ranking(result: Comparison, ax: Axes | None = None) -> Figure:
    """Plot each model's RMSE as a bar, the best at the top. Of `drop_one`, the input that matters most is."""
    names = list(result)[::-1] if "all" in result else list(result)
    ax, errors = axes(ax, height=1.2 + 0.3 * len(names)), [result[name]["rmse"] for name in names]
    colours = [GREY if name == "all" else BLUE for name in names]
    bars = ax.barh(range(len(names)), errors, 0.6, color=colours)
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize=9, bbox={"color": "white", "pad": 0.5})
    if "all" in result:
        ax.axvline(result["all"]["rmse"], color=INK, linestyle="--", linewidth=0.9)
    ax.set_yticks(range(len(names)), list(map(plain, names)))
    ax.invert_yaxis()
    ax.margins(x=0.1)
    return finish(ax, titled(Quantity(result.target, result.unit), "RMSE of"), "", grid="x")
