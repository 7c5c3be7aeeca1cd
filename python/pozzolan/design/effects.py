"""Shapley effects: each input's gain in explained variance, averaged over the orders of learning the inputs.

Take two draws, x and y. Give y one input of x after another, and move the inputs that it has yet to take by
their regression on that one, which keeps y a draw from the distribution given those taken. Half the mean
square of f(x) − f(y) is then the variance still unexplained, and each input is credited with the fall that it
brings. So the effects add up to exactly 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from ..formula.graph import Node
from ..model import Model
from ..model.arrays import Array
from ..progress import Progress
from ..uncertainty.draw import Draw
from ..uncertainty.outcome import Graphs
from .shares import Shares, VarianceJudge, checked_draws
from .study import REPLICATES, Study, more_variables

#: Normal scores in each of x and y: at a time, so that they stay in cache; and in all, unless `n` is given.
_SCORES_AT_ONCE, _MOST_SCORES = 2**18, 2**24


class Shapley(Shares):
    """Shapley effects by input, with their standard errors in `stderr.effects`."""

    _KINDS: ClassVar = {"effects": "effect"}
    _TITLE = "Shapley effects"

    #: Each input's share of the variance. They add up to 1.
    effects: dict[str, float]


def shapley(
    model: Model,
    inputs: Any,
    n: int | None = None,
    *,
    seed: int = 0,
    correlation: Any = None,
    model_error: Any = True,
    outside: str | float = "nan",
    threads: int | None = None,
    progress: Progress = None,
) -> Shapley:
    """Share the result's variance out among the random inputs, which may be correlated.

    Parameters
    ----------
    model : Model
    inputs : dict
        One case, as `propagate` takes it. Each entry with a distribution gets an effect, as does model error.
    n : int, optional
        The least number of draws, each of which evaluates the model once an input and once more. By default
        sampling goes on until every standard error is under 0.001, or for about a second.
    seed, correlation, model_error, outside, threads, progress
        As for `propagate`.

    Examples
    --------
    >>> import pozzolan as pz
    >>> inputs = {"x": pz.Normal(0, 1), "y": pz.Normal(0, 1)}
    >>> round(pz.shapley(pz.Model("x + 0*y"), inputs, correlation={("x", "y"): 0.6}).effects["y"], 2)
    0.18
    """
    draws = checked_draws(n)
    study = Study(model, inputs, seed, correlation, model_error, outside, threads, VarianceJudge, True)
    return Shapley(study, _rounds, draws, progress)


def _two_draws(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    both = graphs.variables, more_variables(graphs)
    draws = [draw for each in both for draw in graphs.correlate(list(map(Draw.from_uniform, each)))]
    return [draw.score for draw in draws], [*both[0], *both[1]]


def _value(graphs: Graphs, scale: Node) -> tuple[list[Node], list[Node]]:
    return [graphs.outcome(list(map(Draw.from_score, graphs.variables))).value * scale], graphs.variables


def _places(generator: np.random.Generator, count: int) -> Array:
    """Each input's place in some orders: (inputs, orders, replicates).

    A replicate's orders are one shuffle, turned round a place at a time, and the reverses of those.
    """
    shuffles = generator.permuted(np.tile(np.arange(count)[:, None], REPLICATES), axis=0)
    turned = (shuffles[:, None] + np.arange(count)[:, None]) % count
    return np.concatenate([turned, count - 1 - turned], axis=1)


def _rounds(study: Study, n: int | None) -> Iterator[tuple[int, int, Array, Array]]:
    count, dimensions, generator = len(study.players), study.dimensions, study.generator()
    most = n or _MOST_SCORES // dimensions
    # An order gets a power of two of each replicate's points, and so an evenly spread set.
    wanted = min(most, max(_SCORES_AT_ONCE // dimensions, 2**16)) / (2 * count * REPLICATES)
    points = 2 ** max(math.floor(math.log2(wanted)), 0)
    at_once = max(_SCORES_AT_ONCE // (dimensions * points * REPLICATES), 1)
    falls, draws = np.zeros((1, count, REPLICATES)), 0
    while draws < most:
        places = _places(generator, count)
        for first in range(0, 2 * count, at_once):
            some = places[:, first : first + at_once]
            with np.errstate(invalid="ignore"):
                falls += _falls(study, some, points, turn=1 + draws)
            draws += some[0].size * points
        yield draws, most, falls, falls[0].sum(axis=0)


def _falls(study: Study, places: Array, points: int, turn: int) -> Array:
    """Sum each input's falls in the unexplained variance, by replicate."""
    linked, (count, orders, _) = study.linked, places.shape
    scores = study.advance(study.stream(_two_draws), np.empty((0, orders * points * REPLICATES)), turn)
    # From here on a "run" is one order in one replicate.
    runs = orders * REPLICATES
    x, y = (
        scores.reshape(2, -1, orders, points, REPLICATES).swapaxes(-1, -2).reshape(2, -1, runs, points).copy()
    )
    places, when = places.reshape(count, runs), np.empty((len(x), runs), int)
    for place, dimensions in zip(places, study.players.values(), strict=True):
        when[dimensions] = place
    covariance = np.tile(study.mixing @ study.mixing.T, (runs, 1, 1))
    stream = study.stream(_value, 1 / study.pilot.std)

    def value(scores: Array) -> Array:
        return study.advance(stream, scores.reshape(len(scores), -1)).reshape(runs, points)

    target, unexplained = value(x), np.zeros((count + 1, runs))
    for step in range(count):
        gaps = target - value(y)
        unexplained[step] = np.einsum("rp,rp->r", gaps, gaps)
        which, run = np.nonzero(when[linked] == step)
        taken, column = np.array(linked, int)[which], covariance[run, :, which]
        slopes = column / covariance[run, which, which][:, None]
        y[np.ix_(linked, run)] += slopes.T[..., None] * (x[taken, run] - y[taken, run])
        covariance[run] -= slopes[:, :, None] * column[:, None, :]
        now = np.nonzero(when == step)
        y[now] = x[now]
    falls = np.take_along_axis(-np.diff(unexplained, axis=0), places, axis=0)
    by_replicate: Array = falls.reshape(count, orders, REPLICATES).sum(axis=1)
    return by_replicate
