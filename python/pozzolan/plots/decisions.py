"""Which inputs matter, and what strength costs."""

import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.reliability.result import Reliability
from ..analysis.sensitivity.shapley import Shapley
from ..analysis.sensitivity.sobol import Sensitivity
from ..design.results import Front
from ..design.suggestions import Suggestions
from ..errors import InputError
from ..wording import percent
from .canvas import (
    BLUE,
    GREY,
    INK,
    RUST,
    SKY,
    axes,
    figure_of,
    finish,
    panels,
    plain,
    thresholds,
    titled,
)

Shares = Mapping[str, float]


def sensitivity(result: Sensitivity | Shapley | Reliability, ax: Axes | None = None) -> Figure:
    """Draw Sobol indices or Shapley effects with two standard errors, or each input's part in a failure."""
    output = result.model.output
    label = f"share of the variance of {plain(output.name)}"
    series: dict[str, tuple[Shares, Shares | None]]
    if isinstance(result, Sensitivity):
        series = {
            "total": (result.total, result.stderr.total),
            "first order": (result.first, result.stderr.first),
        }
    elif isinstance(result, Shapley):
        series = {"Shapley effect": (result.effects, result.stderr.effects)}
    elif result.importance:
        series, label = {"": (result.importance, None)}, "importance at the design point, α²"
    else:
        raise InputError("nothing_to_plot", "There is no design point to draw. The result's notes say why.")

    leading, _ = next(iter(series.values()))
    names = sorted(leading, key=leading.__getitem__, reverse=True)
    height = 0.8 / len(series)
    ax = axes(ax, height=1.2 + len(names) * (0.16 + 0.14 * len(series)))
    for index, (kind, (shares, errors)) in enumerate(series.items()):
        places = np.arange(len(names)) - 0.4 + height * (index + 0.5)
        widths = [shares[name] for name in names]
        reach = [2 * errors[name] for name in names] if errors else None
        bars = ax.barh(
            places, widths, height, xerr=reach, color=(BLUE, SKY)[index], label=kind, error_kw={"lw": 0.8}
        )
        ax.bar_label(bars, [f"{width:z.2f}" for width in widths], padding=3, size=8, color=INK)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xmargin=0.12)
    if isinstance(result, Reliability):
        failure = thresholds(result.below, result.above, output) or "that any result fails"
        title = f"probability {result.probability:.2g} {failure}, β = {result.beta:.2f}"
        ax.set_title(title, loc="left", size=9, color=GREY)
    return finish(ax, label, "", grid="x", legend="lower right")


def _objective(formula: str) -> str:
    return textwrap.shorten(formula.strip().splitlines()[-1], 45, placeholder=" …")


def trials(result: Suggestions, objective: str | None = None, ax: Axes | None = None) -> Figure:
    """Draw the suggested trials among all the mixes on offer, by their objective and their chance to pass."""
    ax, (costs, chances) = axes(ax), result.offered
    ax.scatter(costs, 100 * chances, 6, GREY, alpha=0.25, linewidths=0, label="on offer", rasterized=True)
    ax.scatter(result.objective, 100 * result.chance, 130, RUST, linewidths=0, label="trials, best first")
    for number, place in enumerate(zip(result.objective, 100 * result.chance, strict=True), 1):
        ax.text(*place, str(number), ha="center", va="center_baseline", size=8, color="white")
    ax.set_ylim(-4, 104)
    return finish(ax, plain(objective or _objective(result.minimize)), "chance of meeting every demand (%)")


def front(result: Front[Any], objective: str | None = None) -> Figure:
    """Draw the least objective for each strength, and the choices that reach it.

    `objective` labels that axis, as in "CO₂ (kg/m³)". By default the label is the objective's formula.
    """
    model, demand = result.model, result.demand
    objective = objective or _objective(result[0].minimize)
    shown = [(plain(objective), result.objective)]
    shown += [(titled(model.quantities.get(name, name)), values) for name, values in result.choice.items()]
    bound = "at most" if result.side == "at_most" else ""
    grid = panels(len(shown), 3.5, 3.2, sharex=True)
    for ax, (label, values) in zip(grid, shown, strict=True):
        ax.plot(
            result.strength, values, "o-", color=BLUE if ax is grid[0] else GREY, markersize=4, linewidth=1.2
        )
        ax.tick_params(labelbottom=True)
        finish(
            ax,
            f"{titled(replace(model.output, name=demand.name), bound)}, {percent(demand.confidence)} sure",
            label,
        )
    return figure_of(grid[0])
