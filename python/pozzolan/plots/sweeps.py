"""A result along one input or over two, with the places where it is not valid shaded."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..datatypes import Array
from ..design.categories import is_category, label_of
from ..design.replacement import Replacement
from ..design.sweeps import Sweep
from ..errors import InputError
from ..wording import legible, percent
from .canvas import (
    AMBER,
    BLUE,
    GREY,
    INK,
    RUST,
    SERIES,
    amount,
    axes,
    figure_of,
    finish,
    plain,
    titled,
)

#: A sweep over two inputs is drawn as curves if one of them has no more values than this.
MOST_CURVES = len(SERIES)
_NOT_VALID, _DOUBTFUL = (GREY, 0.3), (AMBER, 0.25)


def _label(result: Sweep, name: str) -> str:
    return titled(result.model.quantities.get(name, name))


def _say_held(ax: Axes, held: Mapping[str, float | str]) -> None:
    listed = ", ".join(f"{name}={x if isinstance(x, str) else legible(x)}" for name, x in held.items())
    ax.set_title(plain(textwrap.fill(listed and f"at {listed}", 85)), loc="left", size=9, color=GREY)


def _edges(x: Array) -> Array:
    """Give each point the stretch that is nearer to it than to its neighbours."""
    return np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])


def _shade(ax: Axes, x: Array, chosen: Array, colour: tuple[str, float], label: str) -> None:
    ends = _edges(x)[np.flatnonzero(np.diff(chosen, prepend=False, append=False))]
    for index, (start, stop) in enumerate(ends.reshape(-1, 2)):
        ax.axvspan(start, stop, color=colour, linewidth=0, label=None if index else label)


def curve(result: Sweep, ax: Axes | None = None) -> Figure:
    """Draw a sweep over one input, with its band if it has one."""
    if len(result.names) != 1:
        raise InputError("wrong_plot", "This sweep is over two inputs.", "Draw it with contours.")
    ((name, x),) = result.axes.items()
    order, ax = np.argsort(x), axes(ax)
    x = x[order]
    if is_category(quantity := result.model.quantities.get(name)):
        labels = [plain(label_of(quantity, each)) for each in x]
        ax.set_xticks(x, labels)
        if len(x) * max(map(len, labels)) > 10 * ax.bbox.width / ax.figure.dpi:  # ten letters an inch
            ax.set_xticks(x, labels, rotation=45, ha="right", rotation_mode="anchor")
    style = "o" if is_category(quantity) else "o-" if len(x) < 15 else "-"
    ax.plot(x, result.value[order], style, color=BLUE, markersize=4)
    if result.band and result.low is not None and result.high is not None:
        label = f"{percent(result.band)} of results"
        if is_category(quantity):
            ax.vlines(x, result.low[order], result.high[order], color=(BLUE, 0.3), linewidth=6, label=label)
        else:
            ax.fill_between(
                x, result.low[order], result.high[order], color=(BLUE, 0.18), linewidth=0, label=label
            )
    _shade(ax, x, ~result.valid[order], _NOT_VALID, "not valid")
    _shade(ax, x, result.cautioned[order], _DOUBTFUL, "doubtful")
    ax.set_xmargin(0.6 / len(x) if is_category(quantity) else 0.02 if len(x) < 15 else 0)
    _say_held(ax, result.at)
    return finish(ax, _label(result, name), titled(result.model.output))


def curves(result: Sweep, ax: Axes | None = None) -> Figure:
    """Draw a sweep over two inputs as a curve for each value of the one that has fewer.

    A curve is dotted where it is doubtful, and stops where it is not valid.
    """
    if len(result.names) != 2:
        raise InputError("wrong_plot", "This sweep is over one input.", "Draw it with curve.")
    listed = int(result.value.shape[1] <= result.value.shape[0])
    name, across = result.names[listed], result.names[1 - listed]
    order, ax, quantity = np.argsort(result.axes[across]), axes(ax), result.model.quantities.get(name, name)
    x = result.axes[across][order]

    def along(values: Array, index: int) -> Array:
        return np.asarray(np.take(values, index, axis=listed)[order])

    def worded(index: int) -> str:
        label = label_of(result.model.quantities.get(name), result.axes[name][index])
        return plain(label) if isinstance(label, str) else amount(label, quantity, 4)

    # One curve stands for all the values that give it, or the last would hide the others.
    drawn = [
        each
        for each in (result.value, result.valid, result.cautioned, result.low, result.high)
        if each is not None
    ]
    alike = defaultdict(list)
    for index in range(len(result.axes[name])):
        alike[b"".join(along(each, index).tobytes() for each in drawn)].append(index)
    for indices, colour in zip(alike.values(), cycle(SERIES)):
        index, text = indices[0], f"{plain(name)} = {', '.join(map(worded, indices))}"
        y = np.where(along(result.valid, index), along(result.value, index), np.nan)
        doubtful = along(result.cautioned, index)
        if doubtful.any():
            ax.plot(x, y, ":", color=colour)
        ax.plot(
            x,
            np.where(doubtful, np.nan, y),
            "o-" if len(x) < 15 else "-",
            color=colour,
            markersize=4,
            label=text,
        )
        if result.low is not None and result.high is not None:
            ax.fill_between(
                x, along(result.low, index), along(result.high, index), color=(colour, 0.12), linewidth=0
            )
    if result.cautioned.any():
        ax.plot([], [], ":", color=GREY, label="doubtful")
    if result.band:
        ax.fill([], [], color=(GREY, 0.2), linewidth=0, label=f"{percent(result.band)} of results")
    _say_held(ax, result.at)
    return finish(ax, _label(result, across), titled(result.model.output))


def contours(result: Sweep, ax: Axes | None = None) -> Figure:
    """Draw a sweep over two inputs, the first across and the second up."""
    if len(result.names) != 2 or min(result.value.shape) < 2:
        raise InputError("wrong_plot", "Contours need two inputs, with two or more values of each.")
    (across, x), (up, y) = result.axes.items()
    order = np.ix_(np.argsort(x), np.argsort(y))
    x, y, value = np.sort(x), np.sort(y), np.ma.masked_invalid(result.value[order].T)
    ax = axes(ax, 6.4, 4.8)
    if value.count():
        # A spike beside a pole would otherwise take up the whole scale.
        low, high = np.quantile(
            result.value[result.valid] if result.valid.any() else value.compressed(), [0.002, 0.998]
        )
        levels = np.asarray(MaxNLocator(10).tick_values(low, high))
        under, over = value.min() < levels[0], value.max() > levels[-1]
        extend = "both" if under and over else "min" if under else "max" if over else "neither"
        filled = ax.contourf(x, y, value, levels, cmap="Blues", extend=extend)
        ax.contour(x, y, value, levels, colors=INK, linewidths=0.3)
        figure_of(ax).colorbar(filled, ax=ax, ticks=levels, label=titled(result.model.output))
    ax.set_facecolor(_NOT_VALID)  # contours stop short of a point that has no value
    regions = {"not valid": (~result.valid, (GREY, 0.4)), "doubtful": (result.cautioned, (AMBER, 0.35))}
    for label, (chosen, colour) in regions.items():
        if chosen.any():
            cells = np.ma.masked_equal(chosen[order].T, False)
            ax.pcolormesh(
                _edges(x), _edges(y), cells, cmap=ListedColormap([colour]), rasterized=True, zorder=3
            )
            ax.fill([], [], color=colour, linewidth=0, label=label)
    _say_held(ax, result.at)
    return finish(ax, _label(result, across), _label(result, up), grid=None, legend="upper right")


def replacement(result: Replacement, ax: Axes | None = None) -> Figure:
    """Draw strength as ash replaces cement, with the tangents at both ends and the ratio where they cross."""
    ax, output = axes(ax), result.model.output
    ax.plot(result.ratios, result.curve, color=BLUE)
    _shade(ax, result.ratios, np.isnan(result.curve), _NOT_VALID, "not valid")
    ax.set(xlim=(0, 1), ylim=ax.get_ylim())
    for end, (strength, slope) in enumerate(result.tangents):
        if np.isfinite([strength, slope]).all():
            label = None if end else "tangents"
            ax.axline((end, strength), slope=slope, color=GREY, linestyle="--", linewidth=0.9, label=label)
    if np.isfinite(result.ratio):
        kept = f"r* = {result.ratio:.2f}: {amount(result.strength, output)}, {percent(result.kept)} kept"
        ax.plot(result.ratio, result.strength, "o", color=RUST, label=kept)
    _say_held(ax, {"binder": result.binder})
    return finish(ax, "r, the ash's share of the binder", titled(output))
