"""Shapley effects: each input's gain in explained variance, averaged over the orders of learning the inputs.

Take two draws, x and y. Give y one input of x after another, and move the inputs that it has yet to take by
their regression on that one, which keeps y a draw from the distribution given those taken. Half the mean
square of f(x) − f(y) is then the variance still unexplained, and each input is credited with the fall that it
brings. So the effects add up to exactly 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar, Unpack, overload

import numpy as np

from ...datatypes import Array, Tabular
from ...distributions.draw import Draw
from ...formula.graph import Node
from ...model import Model
from ...montecarlo.graph import Graphs
from ...progress import Progress
from ..case import REPLICATES, more_variables
from .shares import Options, Round, Shares, SharesByResult, VarianceCase, checked_draws, read_cases

#: Normal scores in each of x and y at a time, so that they stay in cache.
_SCORES_AT_ONCE = 2**18
#: Unless `n` is given, sampling stops at this many draws, or at this many draws × inputs², which is the work.
_MOST_DRAWS, _MOST_WORK = 2**22, 2**29
_ROUND_DRAWS, _MOST_TURNS = 2**16, 16


class Shapley(Shares):
    """Shapley effects by input, with their standard errors in `stderr.effects`."""

    _KINDS: ClassVar = {"effects": "effect"}
    _TITLE = "Shapley effects"

    #: Each input's share of the variance. They add up to 1.
    effects: dict[str, float]


@overload
def shapley(model: Model, inputs: Tabular, n: int | None = None, **options: Unpack[Options]) -> Shapley: ...
@overload
def shapley(
    model: Mapping[str, Model], inputs: Tabular, n: int | None = None, **options: Unpack[Options]
) -> SharesByResult[Shapley]: ...
def shapley(
    model: Model | Mapping[str, Model],
    inputs: Tabular,
    n: int | None = None,
    *,
    seed: int = 0,
    correlation: object = None,
    model_error: object = True,
    outside: str | float = "nan",
    threads: int | None = None,
    progress: Progress = None,
) -> Shapley | SharesByResult[Shapley]:
    """Share the result's variance out among the random inputs, which may be correlated.

    Parameters
    ----------
    model : Model, or dict of them
        A dict gives a dict of results.
    inputs : dict
        One case, as `propagate` takes it. Each entry with a distribution gets an effect, as does model error.
    n : int, optional
        The least number of draws, each of which evaluates the model once an input and once more. By default
        sampling goes on until every standard error is under 0.001, or up to a limit that takes a few seconds.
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
    _, cases = read_cases(model, inputs, seed, correlation, model_error, outside, threads)
    # An input shares in the effect of one that it is correlated with, so each result keeps to its own inputs.
    found: dict[str, Shapley] = {}
    for name, case in cases.items():
        found |= Shapley.sampled({name: case}, partial(_rounds, draws), draws, progress)
    return SharesByResult(found) if isinstance(model, Mapping) else found[""]


def _two_draws(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    both = graphs.variables, more_variables(graphs)
    draws = [draw for each in both for draw in graphs.correlate(list(map(Draw.from_uniform, each)))]
    return [draw.score for draw in draws], [*both[0], *both[1]]


def _value(graphs: Graphs, scale: Node) -> tuple[list[Node], list[Node]]:
    return [graphs.outcome(list(map(Draw.from_score, graphs.variables))).value * scale], graphs.variables


def _places(generator: np.random.Generator, count: int) -> Array:
    """Each input's place in some orders: (inputs, orders, replicates).

    A replicate's orders are one shuffle, turned round by even steps, and the reverses of those.
    """
    shuffles = generator.permuted(np.tile(np.arange(count)[:, None], REPLICATES), axis=0)
    turns = np.linspace(0, count, min(count, _MOST_TURNS), endpoint=False, dtype=int)
    turned = (shuffles[:, None] + turns[:, None]) % count
    return np.concatenate([turned, count - 1 - turned], axis=1)


def _rounds(n: int | None, cases: Mapping[str, VarianceCase]) -> Iterator[Round]:
    [(name, case)] = cases.items()
    count, dimensions, generator = len(case.factors), case.dimensions, case.generator()
    most, orders = n or min(_MOST_DRAWS, _MOST_WORK // dimensions**2), 2 * min(count, _MOST_TURNS)
    # An order gets a power of two of each replicate's points, and so an evenly spread set.
    points = 2 ** max(math.floor(math.log2(min(most / 4, _ROUND_DRAWS) / (orders * REPLICATES))), 0)
    at_once = max(_SCORES_AT_ONCE // (dimensions * max(points, len(case.linked) // 4) * REPLICATES), 1)
    falls, draws = np.zeros((1, count, REPLICATES)), 0
    while draws < most:
        places = _places(generator, count)
        for first in range(0, orders, at_once):
            some = places[:, first : first + at_once]
            with np.errstate(invalid="ignore"):
                falls += _falls(case, some, points, turn=1 + draws)
            draws += some[0].size * points
        yield Round(draws, most, {name: (falls, falls[0].sum(axis=0))})


def _regressions(covariance: Array, when: Array) -> Array:
    """For each run, the slope of each score (row) on each other (column), given those taken before that one."""
    order = when.T.argsort(axis=1)
    covariance = covariance + 1e-12 * np.eye(len(covariance))  # a correlation of ±1 makes it singular
    factors = np.linalg.cholesky(covariance[order[:, :, None], order[:, None, :]])
    factors /= np.diagonal(factors, axis1=1, axis2=2)[:, None].copy()
    slopes = np.empty_like(factors)
    slopes[np.arange(len(order))[:, None, None], order[:, :, None], order[:, None, :]] = factors
    return slopes


def _falls(case: VarianceCase, places: Array, points: int, turn: int) -> Array:
    """Sum each input's falls in the unexplained variance, by replicate. A run is one order in one replicate."""
    linked, (count, orders, _) = case.linked, places.shape
    runs = orders * REPLICATES
    scores = case.advance(case.stream(_two_draws), np.empty((0, runs * points)), turn)
    by_run = scores.reshape(-1, orders, points, REPLICATES).swapaxes(-1, -2)
    x, y = np.ascontiguousarray(by_run).reshape(2, -1, runs, points)
    places, when = places.reshape(count, runs), np.empty((len(x), runs), int)
    for place, dimensions in zip(places, case.factors.values(), strict=True):
        when[dimensions] = place
    slopes = _regressions(case.mixing @ case.mixing.T, when[linked])
    stream = case.stream(_value, 1 / case.pilot.std)

    def value(scores: Array) -> Array:
        return case.advance(stream, scores.reshape(len(scores), -1)).reshape(runs, points)

    target, unexplained = value(x), np.zeros((count + 1, runs))
    for step in range(count):
        gaps = target - value(y)
        unexplained[step] = np.einsum("rp,rp->r", gaps, gaps)
        which, run = np.nonzero(when[linked] == step)
        y[linked[:, None], run] += slopes[run, :, which].T[..., None] * (
            x[linked[which], run] - y[linked[which], run]
        )
        taken = np.nonzero(when == step)
        y[taken] = x[taken]
    falls = np.take_along_axis(-np.diff(unexplained, axis=0), places, axis=0)
    by_replicate: Array = falls.reshape(count, orders, REPLICATES).sum(axis=1)
    return by_replicate
