"""Slopes in an input that lies or ends on a border of its formula, such as a dose of 0 under a root.

Near such a border the slope goes as a power of the distance, which the formula and the distribution show. So the
slopes are found at two small distances, and carried to the border by Richardson's extrapolation. If the power is
negative, any slope that differs between the two is infinite.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..datatypes import Array, Floats
from ..distributions.numerics import normal_score
from ..formula.graph import Node, symbol
from .graph import USABLE, Graphs
from .plan import SLAB_ROWS, evaluator
from .problem import Problem
from .results import Figures, Results
from .run import simulate
from .sampling import Sampling
from .slopes import LONGEST_STEP, SHORTEST_STEP, STEP_IN_SDS, STEPS_OFF_A_BORDER, Shift

#: Each distance is this many times the next.
_RATIO = 4
#: The formula is read at these distances, as shares of the input's size.
_DISTANCES = 1e-5 / _RATIO ** np.arange(4.0)
#: A distribution starts this many of its sds from the border, and its tail is read at these probabilities.
_DISTANCE_IN_SDS, _TAIL_LEVELS = 0.01, (1e-3, 1e-3 / _RATIO)
#: A change under this share of a number may be rounding.
_ROUNDING = 1e-12


def mend_slopes(problem: Problem, sampling: Sampling, results: Results[Array]) -> None:
    """Replace the slopes of the rows in which an input of `wrt` lies on a border."""
    usable = np.flatnonzero(results.status == USABLE)
    for name, (slopes, errors) in zip(sampling.wrt, results.slopes, strict=True):
        sides, sizes, sds = _read(problem, _side_and_sizes, name, 3, usable)
        if not sides.any():
            continue
        rows, sizes, sds = usable[sides != 0], sizes[sides != 0], sds[sides != 0]
        default = Sampling.checked("sobol", sampling.seed, None, sampling.levels, wrt=name)
        alone = sampling._replace(wrt=(name,)) if sampling.adaptive else default
        exists = ~np.isnan(results.values.table[:, rows])
        moments = exists[:2].sum(axis=0, dtype=float)
        with np.errstate(all="ignore"):
            # As elsewhere, the distance should move the result by a small part of its standard deviation.
            wanted = STEP_IN_SDS * (results.values.std / np.hypot(slopes.mean, slopes.std))[rows]
            distances = np.fmax(np.fmin(wanted, LONGEST_STEP * sizes), _RATIO * SHORTEST_STEP * sizes)
            distances = np.where(sds > 0, _DISTANCE_IN_SDS * sds, distances)
            growth = _growth(_read(problem, _ladder, name, len(_DISTANCES), rows))
            if sds.any():
                thinning = _thinning(_read(problem, _tail, name, len(_TAIL_LEVELS), rows))
                growth = np.where(sds > 0, np.fmax(growth * thinning, 1 / _RATIO), growth)
            found = _at_the_border(problem, alone, rows, distances / STEPS_OFF_A_BORDER, growth, moments)
        slopes.table[:, rows], errors.table[:, rows] = (np.where(exists, each, np.nan) for each in found)


def _at_the_border(
    problem: Problem, sampling: Sampling, rows: Array, steps: Floats, growth: Floats, moments: Floats
) -> tuple[Floats, Floats]:
    """Return the slopes of every figure and their errors, (figures, rows)."""
    far, near = (
        simulate(problem, sampling, rows=rows, moments=moments, steps=[-each])
        for each in (steps, steps / _RATIO)
    )
    [(far_slopes, far_errors)], [(slopes, errors)] = far.slopes, near.slopes
    change, noise = slopes.table - far_slopes.table, np.hypot(errors.table, far_errors.table)
    is_real = (np.abs(change) > 3 * noise) & (np.abs(change) * steps > _ROUNDING * _sizes(near.values))
    is_infinite = is_real & (growth >= 1)
    weight = np.where(growth < 1, growth / (1 - growth), 0)
    return (
        np.where(is_infinite, np.copysign(np.inf, change), slopes.table + weight * change),
        np.where(is_infinite, 0, np.hypot((1 + weight) * errors.table, weight * far_errors.table)),
    )


def _sizes(values: Figures[Array]) -> Floats:
    """What each figure's rounding errors are a share of."""
    sizes = Figures(np.abs(values.table) + np.abs(values.mean) + values.std)
    sizes.probability[:] = values.probability
    return sizes.table


def _growth(values: Floats) -> Floats:
    """From the result at `_DISTANCES`, by what factor the change in its slope grows from one to the next."""
    slopes = np.diff(values, axis=0) / np.diff(_DISTANCES)[:, None]
    outer, inner = np.diff(slopes, axis=0)
    is_real = np.abs(inner) * _DISTANCES[-1] > _ROUNDING * np.abs(values[0])
    # A smooth slope changes in proportion to the distance. A logarithm's changes evenly, but for rounding.
    return np.where(is_real, np.fmax(np.round(inner / outer, 4), 1 / _RATIO), 1 / _RATIO)


def _thinning(gaps: Floats) -> Floats:
    """From a tail's `gaps` to its end, the share of the probability within one distance that lies within the next."""
    outer, inner = gaps
    return np.asarray(_RATIO ** -(np.log(_RATIO) / np.log(outer / inner)))


def _shift(graphs: Graphs, name: str) -> Shift:
    graphs.shifts[name] = symbol("<shift>")
    return Shift(graphs, graphs.of_scores(), name)


def _side_and_sizes(name: str, graphs: Graphs) -> list[Node]:
    shift = _shift(graphs, name)
    return [shift.side(SHORTEST_STEP * shift.size), shift.size, shift.std]


def _ladder(name: str, graphs: Graphs) -> list[Node]:
    shift = _shift(graphs, name)
    unit = shift.side(SHORTEST_STEP * shift.size) * shift.size
    return [shift.near_the_border(distance * unit, shift.outcome.exact) for distance in _DISTANCES.tolist()]


def _tail(name: str, graphs: Graphs) -> list[Node]:
    shift = _shift(graphs, name)
    return [shift.from_the_border(-normal_score(level)) for level in _TAIL_LEVELS]


def _read(
    problem: Problem, outputs: Callable[[str, Graphs], list[Node]], name: str, count: int, rows: Array
) -> Floats:
    evaluate, found = (
        evaluator(problem, (outputs, name), partial(outputs, name)),
        np.empty((count, len(rows))),
    )
    for slab in problem.slabs(SLAB_ROWS, rows):
        found[:, slab.places] = evaluate(slab, [0.0] * len(problem.distributions))
    return found
