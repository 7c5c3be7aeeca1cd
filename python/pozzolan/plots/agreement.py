"""Predictions against tests."""

from collections.abc import Mapping
from itertools import cycle
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from ..datatypes import Floats
from ..errors import InputError
from ..learning.data.columns import numbers, require_same_length
from .canvas import GREY, INK, MARKERS, MIST, SERIES, Label, axes, finish, plain, titled

#: One model's predictions, or several models' by name.
Predictions: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
_CROWD = 2000


def _paired(observed: ArrayLike, predicted: Predictions) -> tuple[Floats, dict[str, Floats]]:
    """Keep the rows that have a test and every prediction."""
    named = predicted if isinstance(predicted, Mapping) else {"predicted": predicted}
    tests = numbers(observed, "observed")
    series = {plain(name): numbers(values, str(name)) for name, values in named.items()}
    require_same_length({"observed values": tests, **series})
    kept = np.isfinite([tests, *series.values()]).all(axis=0)
    if not (series and kept.any()):
        raise InputError("nothing_to_plot", "No row has both a measured and a predicted value to plot.")
    return tests[kept], {name: values[kept] for name, values in series.items()}


def _scatter(ax: Axes, points: Mapping[str, tuple[Floats, Floats]], named: bool) -> None:
    for (name, (x, y)), colour, marker in zip(points.items(), cycle(SERIES), cycle(MARKERS)):
        crowded = len(x) > _CROWD
        size, alpha = (4, 0.3) if crowded else (10, 0.55) if len(x) > _CROWD / 10 else (24, 0.75)
        dots = ax.scatter(x, y, size, colour, marker=marker, alpha=alpha, linewidths=0, zorder=3)
        dots.set(label=name if named else None, rasterized=crowded)


def parity(
    observed: ArrayLike,
    predicted: Predictions,
    quantity: Label = "",
    error: float = 0.2,
    ax: Axes | None = None,
) -> Figure:
    """Plot predicted against measured values, with the line of equality and lines `error` to either side."""
    tests, series = _paired(observed, predicted)
    ax = axes(ax, 4.8, 4.6)
    low, high = np.min([tests, *series.values()]), np.max([tests, *series.values()])
    margin = 0.06 * (high - low or abs(high) or 1)
    ends = np.array([0 if 0 <= low < high / 2 else low - margin, high + margin])
    ax.plot(ends, ends, color=INK, linewidth=1, label="equal")
    for sign, label in ((1, f"±{100 * error:g}%"), (-1, None)):
        ax.plot(ends, ends * (1 + sign * error), "--", color=GREY, linewidth=0.9, label=label)
    _scatter(ax, {name: (tests, values) for name, values in series.items()}, isinstance(predicted, Mapping))
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    return finish(ax, titled(quantity, "measured"), titled(quantity, "predicted"), legend="upper left")


def residuals(
    observed: ArrayLike, predicted: Predictions, quantity: Label = "", ax: Axes | None = None
) -> Figure:
    """Plot each error against its prediction. A slope or a fan shows what one RMSE hides."""
    tests, series = _paired(observed, predicted)
    ax = axes(ax)
    ax.axhline(0, color=INK, linewidth=1)
    errors = {name: (values, values - tests) for name, values in series.items()}
    _scatter(ax, errors, isinstance(predicted, Mapping))
    reach = 1.15 * max(np.abs(values - tests).max() for values in series.values()) or 1
    ax.set_ylim(-reach, reach)
    return finish(ax, titled(quantity, "predicted"), titled(quantity, "predicted − measured"))


def boxes(
    observed: ArrayLike, predicted: Predictions, quantity: Label = "", ax: Axes | None = None
) -> Figure:
    """Set the spread of the measured values beside that of the predictions. Diamonds mark the means."""
    tests, series = _paired(observed, predicted)
    ax = axes(ax, max(4.8, 1.3 * len(series) + 2))
    drawn = ax.boxplot(
        [tests, *series.values()],
        tick_labels=["measured", *series],
        widths=0.5,
        patch_artist=True,
        showmeans=True,
        medianprops={"color": INK},
        meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": INK, "markersize": 5},
        flierprops={"markersize": 3, "markeredgecolor": GREY},
    )
    measured: Patch = drawn["boxes"][0]
    measured.set_facecolor(MIST)
    for box, colour in zip(drawn["boxes"][1:], cycle(SERIES)):
        box.set_facecolor((colour, 0.6))
    return finish(ax, "", titled(quantity), grid="y")
