"""How fast a result grows in the far tails of its inputs, long past where any draw falls.

A point R standard deviations out has a probability of about exp(-R²/2). By Laplace's method, a result that grows as
exp(αR²/2) in some direction has no moment of order 1/α or more. So the result is followed along each axis, and along
the direction in which it is largest, to 20 sd or until it overflows. What it does further out does not count.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy

import numpy as np

from ..datatypes import Array, Floats, Value
from ..distributions import Distribution, Gamma, Gumbel, LogNormal, Weibull
from ..distributions.draw import Draw
from ..distributions.far_tables import FAR_SCORE
from ..distributions.row_tables import Arguments
from ..formula.graph import Node, apply, replace
from .graph import Graphs
from .problem import Problem

#: A ray ends between this radius and `FAR_SCORE`, and its end is found in this many bisections.
_NEAREST, _BISECTIONS = 4.0, 8
#: The growth is measured from this share of a ray's length to its end.
_MARK = 0.9
#: A result that grows by a smaller factor than this along a ray may only have come near a pole.
_LEAST_GROWTH = 1e15
#: Each step of the search for the largest result tries to turn by these angles.
_ASCENTS, _TURNS = 8, np.array([0, 0.8, 0.25, 0.06])
#: A quadrature rule for the scores past the end of a usual table.
_PAST_SCORES = np.arange(8, FAR_SCORE, 0.25)
_PAST_MASSES = 0.25 * np.exp(-(_PAST_SCORES**2) / 2) / math.sqrt(math.tau)

#: From scores (dimensions, rows, points) to the result (rows, points).
Function = Callable[[Floats], Floats]


def has_slow_tail(distribution: Distribution) -> bool:
    """Whether a tail may fall more slowly than a normal one, so that an exponential could outgrow it."""
    own = distribution.own if isinstance(distribution, _Continued) else distribution
    return own.may_be_heavy or isinstance(own, LogNormal | Weibull | Gumbel | Gamma)


class _Continued(Distribution):
    """A tabulated distribution, whose table goes on far past the usual one."""

    is_tabulated = True

    def __init__(self, own: Distribution) -> None:
        self.own, self.variant, self.may_be_heavy = own, own.form, own.may_be_heavy
        self.names, self.values, self.parents = own.names, own.values, own.parents

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        smooth = {apply("look_up", draw.below, table): apply("interpolate", draw.score, table)}
        return replace([self.own.node(parameters, draw, table)], smooth)[0]

    def table_arguments(self) -> list[Value]:
        return self.own.table_arguments()

    def tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        return self.own.far_tables(arguments)


def continued(problem: Problem) -> Problem:
    """Return the problem with tables that reach its far tails."""
    far = copy(problem)
    far.distributions = {
        name: _Continued(each) if each.is_tabulated and has_slow_tail(each) else each
        for name, each in problem.distributions.items()
    }
    far.form = problem.form, continued
    return far


def far_value(graphs: Graphs) -> list[Node]:
    """The result of a `continued` problem, as a function of its scores."""
    return [graphs.of_scores().trimmed]


def base_point(function: Function, starts: Floats) -> Floats:
    """Choose among some ordinary points where the result is largest. At the medians, a factor may be 0."""
    sizes = np.nan_to_num(np.abs(function(starts[:, None, :])), posinf=0)
    return starts[:, sizes.argmax(axis=1), None]


def past_the_tables(problem: Problem, function: Function, base: Floats) -> Floats:
    """Return roughly what the mean and the variance lose because the usual tables end at 8 sd, (2, rows)."""
    losses, origin = np.zeros((2, base.shape[1])), function(base)
    for axis, distribution in zip(
        np.eye(len(base))[:, :, None, None], problem.distributions.values(), strict=True
    ):
        for side in (-1, 1) if isinstance(distribution, _Continued) else ():
            sizes = np.abs(function(_along(base, side * axis, _PAST_SCORES)) - origin)
            for power, loss in enumerate(losses, start=1):
                terms = (sizes**power - sizes[:, :1] ** power) * _PAST_MASSES
                loss += np.abs(np.nan_to_num(terms, posinf=0, neginf=0).sum(axis=1))
    return losses


def far_growth(problem: Problem, function: Function, base: Floats, starts: Floats) -> Floats:
    """Return each row's largest α. The tail of a model's error is only a convention, and is left out."""
    is_input = np.array([name not in problem.errors.values() for name in problem.distributions])
    if not is_input.any():
        return np.zeros(1)
    axes = np.eye(len(starts))[:, None, is_input]
    directions = np.concatenate([axes, -axes], axis=2)
    if is_input.sum() > 1:
        guesses = np.concatenate([directions, _unit(starts * is_input[:, None])[:, None, :]], axis=2)
        steepest = _ascent(function, base, guesses, axes)
        directions = np.concatenate([directions.repeat(base.shape[1], axis=1), steepest], axis=2)

    ends = _finite_length(function, base, directions)
    origin = function(base)
    before, last = (
        np.log(np.abs(function(_along(base, directions, radii)) - origin)) for radii in (_MARK * ends, ends)
    )
    growth = (last - before) / ((1 - _MARK**2) * ends**2 / 2)
    is_large = (last > np.log(_LEAST_GROWTH * np.abs(origin))) & np.isfinite(before)
    return np.asarray(np.where(is_large, growth, 0).max(axis=1))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(axis=0)))


def _along(base: Floats, directions: Floats, radii: Value) -> Floats:
    return np.asarray(base + directions * (radii - (base * directions).sum(axis=0)))


def _ascent(function: Function, base: Floats, guesses: Floats, axes: Floats) -> Floats:
    """From the best of some directions, climb over a sphere to where the result is largest."""

    def heights(directions: Floats) -> Floats:
        logs = np.log(np.abs(function(_along(base, directions, FAR_SCORE))))
        return np.nan_to_num(logs, nan=-np.inf)

    def best_of(directions: Floats) -> Floats:
        return np.take_along_axis(directions, heights(directions).argmax(axis=1)[None, :, None], axis=2)

    best = best_of(guesses)
    for _ in range(_ASCENTS):
        rises = heights(_unit(best + 0.01 * axes)) - heights(best)
        uphill = np.nan_to_num(_unit((axes * rises).sum(axis=2, keepdims=True)))
        best = best_of(_unit(best + _TURNS * uphill))
    return best


def _finite_length(function: Function, base: Floats, directions: Floats) -> Floats:
    """Return how far along each ray the result is finite, (rows, rays)."""
    lengths, factor = np.full((base.shape[1], directions.shape[2]), _NEAREST), FAR_SCORE / _NEAREST
    for _ in range(_BISECTIONS):
        factor = math.sqrt(factor)
        is_finite = np.isfinite(function(_along(base, directions, factor * lengths)))
        lengths = np.where(is_finite, factor * lengths, lengths)
    return lengths
