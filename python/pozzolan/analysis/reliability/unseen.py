"""A bound on what regions that no draw has met could add to a probability of failure.

It holds for a result that ends in its one model error, which is integrated. Over a box of the inputs' scores,
interval arithmetic bounds the result, and so the chance that the error makes it fail there. Within a shell between
two boxes, a region adds at most that chance times its own probability. This takes microseconds, and spares a search.
"""

from __future__ import annotations

import numpy as np

from ...datatypes import Array
from ...distributions.draw import Draw
from ...distributions.empirical import PairedRows
from ...formula import analysis
from ...formula.graph import Node, apply, as_node, replace, walk, where
from ...formula.lowering import NAN, all_of
from ...formula.signs import never_negative
from ...montecarlo.graph import Graphs, graphs_of
from ...montecarlo.intervals import Interval, bounds
from ...montecarlo.plan import SLAB_ROWS, evaluator
from ...montecarlo.problem import Problem

#: The boxes reach this far from the medians, in normal scores. Beyond the last, anything may fail.
_RADII = np.array([3.0, 4, 5, 6, 7, 8, 9, 10, 12, 14])
#: Where the formula has no switch, the default estimator leaves out less than this probability.
LEFT_OUT = 1e-7


def unseen_probability(problem: Problem, rows: Array, at_switches: Array) -> Array:
    """Bound what unseen regions could add in each of `rows`, or give infinity.

    In a box that holds a switch of the formula, their probability is up to `at_switches`.
    """
    found = np.full(len(rows), np.inf)
    can_bound, dof = problem.cached(unseen_probability, lambda: _survey(problem))
    if not can_bound:
        return found
    evaluate, dimensions = evaluator(problem, _failing_scores, _failing_scores), len(problem.distributions)
    outside = 2 * (dimensions - 1) * _tail(_RADII, None)
    for slab in problem.slabs(SLAB_ROWS // len(_RADII), rows):
        *scores, is_smooth = evaluate(slab, [_RADII[None]] * dimensions)
        chances = _tail(np.array(scores), dof).sum(axis=0)
        unseen = np.where(is_smooth == 1, LEFT_OUT, at_switches[slab.places, None])
        shells = np.minimum(unseen, np.append(1, outside[:-1]))
        found[slab.places] = (shells * chances).sum(axis=1) + outside[-1]
    return found


def _tail(scores: Array, dof: float | None) -> Array:
    """Bound the probability beyond each score: by Mills's ratio, unless it is Student's. A NaN gives 1."""
    if dof is not None:
        from scipy.special import stdtr

        return np.asarray(np.fmin(stdtr(dof, -scores), 1))
    held = np.minimum(np.fmax(scores, 0.3), 37)
    return np.asarray(np.minimum(np.exp(-0.5 * held * held) / (np.sqrt(2 * np.pi) * held), 1))


def _survey(problem: Problem) -> tuple[bool, float | None]:
    """Tell whether the problem can be bounded, and give the degrees of freedom of its error."""
    error = graphs_of(problem).of_scores().last_error
    # Each input must rise with its own score alone, and no guard may move the result.
    is_monotone = not any(
        each.parents or isinstance(each, PairedRows) for each in problem.distributions.values()
    )
    has_poles = any(stage.poles for stage in problem.model.stages)
    if error is None or len(problem.errors) > 1 or has_poles or not is_monotone:
        return False, None
    return True, error.dof


def _failing_scores(graphs: Graphs) -> list[Node]:
    """For each threshold, the least score at which the error crosses it, in the box that the variables reach to.

    It is NaN unless the result has a value throughout that box. A last output is 1 if the box holds no switch.
    """
    outcome, root = graphs.of_scores(), graphs.as_written()
    error = outcome.last_error
    assert error is not None and outcome.exact in walk([error.centre])
    lows, highs = (graphs.entries([Draw.from_score(side * z) for z in graphs.variables]) for side in (-1, 1))
    touching = never_negative(nodes := walk([root]))
    edges = [edge for node in nodes for edge in analysis.edges(node) if edge not in touching]
    switches = analysis.switches([root])
    within = bounds([root, *edges, *switches], {name: Interval(lows[name], highs[name]) for name in lows})
    low, high = (replace([error.centre], {outcome.exact: as_node(end)})[0] for end in within[root])
    tests = [low > (0 if error.lognormal else -np.inf), high < np.inf]
    is_known = all_of([*tests, *(as_node(within[edge].low) >= 0 for edge in edges)])
    gaps = [(low, graphs.below), (graphs.above, high)]
    scores = [
        where(is_known, (apply("log", a / b) if error.lognormal else a - b) / error.scale, NAN)
        for a, b in gaps
        if a is not None and b is not None
    ]
    is_clear = [as_node(within[each].magnitude().low) > 0 for each in switches]
    return [*scores, where(all_of(is_clear), 1, 0) if switches else as_node(1)]
