"""What `propagate` found: the result's distribution, and how the estimates settled."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import checks
from ..analysis.reliability.result import RowReliability
from ..datatypes import Array
from ..errors import InputError
from ..montecarlo import Propagation
from ..notes import Option
from ..wording import percent
from .canvas import (
    BLUE,
    GREY,
    INK,
    RUST,
    amount,
    axes,
    figure_of,
    finish,
    panels,
    thresholds,
    titled,
)

_DRAWS_SHOWN = 2**18
_FEWEST_DRAWS, _FEWEST_TO_CONVERGE = 64, 1000
_MOST_ROWS = 2000


def _row(result: Propagation, row: int | None) -> int:
    count = int(np.prod(result.shape))
    if (row is None and count != 1) or not 0 <= (row or 0) < count:
        cause, remedy = "The result has {count:,} rows.", "Choose one with {row}, counting from 0."
        raise InputError("which_row", cause, remedy, count=count, row=Option("row"))
    estimates = [result.mean, *map(result.quantile, result.levels)]
    if np.isnan([_at(estimate, row or 0) for estimate in estimates]).all():
        why = np.reshape(result.notes, -1)[row or 0]
        raise InputError("nothing_to_plot", "There is nothing to plot: {why}.", why=why)
    return row or 0


def _at(values: float | Array | None, row: int) -> float:
    flat = np.asarray(values, float).reshape(-1)
    return float(flat[row if len(flat) > 1 else 0])


def _limits(result: Propagation, row: int) -> tuple[float | None, float | None]:
    below, above = (None if each is None else _at(each, row) for each in (result.below, result.above))
    return below, above


def distribution(
    result: Propagation, fractile: float | None = None, row: int | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the result's distribution with its mean, a `fractile` (by default the outermost) and its thresholds.

    The histogram is drawn afresh from the same seed, so the result need not have kept its samples.
    """
    row, output = _row(result, row), result.model.output
    level = _level(result, fractile)
    again = result.resample(row, _DRAWS_SHOWN, level, keep=True)
    samples = np.reshape(np.asarray(again.samples), -1)
    marked = _at(result.quantile(level), row) if level in result.levels else again.values.quantiles[0, 0]
    below, above = _limits(result, row)
    edges = _edges(samples, below, above)
    width = edges[1] - edges[0]
    density = np.histogram(samples, edges)[0] / (len(samples) * width)

    ax = axes(ax)
    ax.stairs(density, edges, fill=True, color=BLUE, alpha=0.3, linewidth=0)
    ax.stairs(density, edges, color=BLUE)
    if np.isfinite(mean := _at(result.mean, row)):
        ax.axvline(mean, ymax=0.8, color=INK, linewidth=1, label=f"mean {amount(mean, output)}")
    label = f"{percent(level)} fractile {amount(marked, output)}"
    ax.axvline(marked, ymax=0.8, color=INK, linestyle="--", linewidth=1, label=label)
    if (below, above) != (None, None):
        chance, middles = _at(result.probability, row), edges[1:] - width / 2
        share = percent(chance) if chance else f"under {percent(_at(result.probability_bound, row))}"
        fails = (middles < (-np.inf if below is None else below)) | (
            middles > (np.inf if above is None else above)
        )
        ax.stairs(density * fails, edges, fill=True, color=RUST, alpha=0.75)
        labels = [f"{share} {thresholds(below, above, output)}", None]
        for end, text in zip((end for end in (below, above) if end is not None), labels, strict=False):
            ax.axvline(end, ymax=0.8, color=RUST, label=text)
    ax.set(yticks=[], ylim=(0, 1.3 * density.max()))
    return finish(ax, titled(output), "probability density", grid="x", legend="upper right")


def _edges(samples: Array, below: float | None, above: float | None) -> Array:
    """Span all but the far tails with about 80 bars, which end at the thresholds."""
    low, lower, upper, high = np.nanquantile(samples, [0.0002, 0.05, 0.95, 0.9998])
    if upper > lower:
        low, high = max(low, lower - 2 * (upper - lower)), min(high, upper + 2 * (upper - lower))
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    width = (high - low) / 80
    ends = [end for end in (below, above) if end is not None and low < end < high]
    origin = ends[0] if ends else low
    if ends[1:] and (gap := ends[1] - ends[0]) > width:
        width = gap / round(gap / width)
    edges: Array = origin + width * np.arange(np.floor((low - origin) / width), (high - origin) / width + 1)
    return edges


def _level(result: Propagation, fractile: float | None) -> float:
    is_upper = result.below is None and result.above is not None
    usual = max(result.levels, default=0.95) if is_upper else min(result.levels, default=0.05)
    level = usual if fractile is None else fractile
    return checks.share(Option("fractile"), level, 0.05)


def convergence(result: Propagation, fractile: float | None = None, row: int | None = None) -> Figure:
    """Draw the mean, a fractile and the probability against the number of draws, with two standard errors.

    The draws are those of plain Monte Carlo. The dashed line is the result's own figure.
    """
    row, output, level = _row(result, row), result.model.output, _level(result, fractile)
    total = int(_at(result.n, row))
    if total < _FEWEST_TO_CONVERGE:  # the default estimator needs far fewer draws than plain Monte Carlo
        total = _DRAWS_SHOWN // 4
    halved = (total >> times for times in range(40, 0, -1))
    counts = [*(count for count in halved if count >= _FEWEST_DRAWS), total]
    runs = [result.resample(row, count, level) for count in counts]
    shown = {"mean": titled(output, "mean")} if np.isfinite(_at(result.mean, row)) else {}
    shown["quantiles"] = titled(output, f"{percent(level)} fractile of")
    if result.probability is not None:
        shown["probability"] = f"probability {thresholds(*_limits(result, row), output)}"
    own = {"mean": result.mean, "probability": result.probability}
    own["quantiles"] = result.quantile(level) if level in result.levels else runs[-1].values.quantiles[0, 0]
    grid = panels(len(shown), 3.6, 3.2)
    for ax, (field, label) in zip(grid, shown.items(), strict=True):
        estimate = np.ravel([getattr(run.values, field) for run in runs])
        reach = 2 * np.ravel([getattr(run.errors, field) for run in runs])
        band = estimate - reach, estimate + reach
        ax.fill_between(counts, *band, color=BLUE, alpha=0.2, linewidth=0, label="±2 standard errors")
        ax.plot(counts, estimate, "o-", color=BLUE, markersize=3)
        ax.axhline(_at(own[field], row), color=GREY, linewidth=0.8, linestyle="--")
        ax.set_xscale("log")
        ax.ticklabel_format(axis="y", useOffset=False)
        finish(ax, "draws", label, legend="best" if ax is grid[0] else None)
    return figure_of(grid[0])


def intervals(result: Propagation, ax: Axes | None = None) -> Figure:
    """Draw each row of a batch as its mean and the span of its quantiles, in order of the mean."""
    mean, output = np.reshape(result.mean, -1), result.model.output
    order = np.argsort(mean)[: np.count_nonzero(np.isfinite(mean))]
    if not len(order):
        raise InputError("nothing_to_plot", "No row has a mean to plot. The result's notes say why.")
    ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_ROWS).round().astype(int))
    rows, ax = order[ranks], axes(ax)
    if len(result.levels) > 1:
        first, *_, last = result.levels
        low, high = (np.reshape(result.quantile(level), -1)[rows] for level in (first, last))
        label = f"{percent(first)} to {percent(last)}"
        width = np.clip(200 / len(rows), 0.3, 5)
        ax.vlines(ranks + 1, low, high, color=BLUE, alpha=0.35, linewidth=width, label=label)
    ax.plot(ranks + 1, mean[rows], "o", color=BLUE, markersize=np.clip(200 / len(rows), 1, 4), label="mean")
    ends = [end for end in (result.below, result.above) if end is not None]
    for end, text in zip(ends, ["threshold", None], strict=False):
        steps = np.broadcast_to(end, result.shape).reshape(-1)[rows]
        ax.step(ranks + 1, steps, where="mid", color=RUST, linewidth=1.2, label=text)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label = "rows, in order of their mean"
    if len(order) < len(mean):
        label += f" ({len(mean) - len(order):,} have none)"
    return finish(ax, label, titled(output), grid="y", legend="upper left")


def probabilities(result: RowReliability, ax: Axes | None = None) -> Figure:
    """Draw each row's probability of failure with two standard errors. A triangle is an upper bound."""
    chance, reach, ax = np.ravel(result.probability), 2 * np.ravel(result.stderr), axes(ax)
    rows, found = np.arange(1, len(chance) + 1), chance > 0
    size = np.clip(200 / len(rows), 1, 4)
    ax.errorbar(rows[found], chance[found], reach[found], fmt="o", color=BLUE, markersize=size, linewidth=0.8)
    if (bounded := (chance == 0) & (reach > 0)).any():
        ax.plot(rows[bounded], reach[bounded], "v", color=GREY, markersize=size, label="at most")
    if found.any() or bounded.any():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(ax, "row, counting from 1", "probability of failure", grid="y")
