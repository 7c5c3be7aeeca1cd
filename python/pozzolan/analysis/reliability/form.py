"""FORM's design point: of the points where an event happens, that nearest the origin of the normal scores.

The search is over directions, for the shortest way to the event. That distance is continuous even where the
result jumps or is flat, and needs no slope of the model.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...datatypes import Array
from ...formula.graph import Node
from ...montecarlo.graph import Graphs
from ...montecarlo.joint import JointGraphs, JointProblem
from ...montecarlo.model_error import NAME
from ...montecarlo.problem import Problem
from ..case import error_of, factors
from .importance import clusters
from .limit_state import LimitState

_STARTS, _MOST_ITERATIONS, _NUDGE = 6, 100, 1e-6
#: Where a ray is first tried, in units of the expected distance: closely about that, for narrow regions.
_SCAN = np.unique([*np.linspace(0, 2, 25), *(1 + np.outer([-1, 1], 4.0 ** -np.arange(2, 13)).ravel())])
_SECTIONS, _ZOOMS = np.linspace(0, 1, 17), 11
_AT_THE_ORIGIN = 1e-12
_STEP_SIZES = 2.0 ** np.arange(3, -22, -1)


class DesignPoint(NamedTuple):
    #: Each input there, with model error as a factor on the result.
    values: dict[str, float]
    distance: float
    #: Each random input's share of the squared distance.
    importance: dict[str, float]


def design_point(event: LimitState, points: Array) -> DesignPoint:
    """Search from `points`, which lie in the event. The origin must not."""
    groups = clusters(points)
    nearest = [group[:, np.square(group).sum(axis=0).argmin()] for group in groups]
    starts = np.array([*nearest, *(group.mean(axis=1) for group in groups)]).T
    lengths = np.linalg.norm(starts, axis=0)
    distances = _distances(event, starts / lengths, lengths)
    # A group's mean is usually the better start, but it need not lie in the event.
    chosen = np.arange(len(groups)) + len(groups) * (distances[len(groups) :] <= distances[: len(groups)])
    chosen = chosen[np.argsort(distances[chosen])[:_STARTS]]
    found = [_shorten(event, starts[:, k] / lengths[k], distances[k]) for k in chosen]
    distance, direction = min(found, key=lambda each: each[0])

    case = event.case
    figures = case.advance(case.stream(_description), distance * direction[:, None])[:, 0]
    names = _names(case.problem)
    # For correlated inputs, Der Kiureghian's measure: the direction's part in each input's own score.
    parts = direction.copy()
    parts[case.linked] = np.linalg.lstsq(case.mixing.T, direction[case.linked])[0]
    importance = {
        name: float(parts[own] @ parts[own] / (parts @ parts)) for name, own in case.factors.items()
    }
    return DesignPoint(dict(zip(names, figures.tolist(), strict=True)), float(distance), importance)


def _names(problem: Problem) -> list[str]:
    """The models' inputs, then the random entries that only feed formulas, then model error."""
    models = problem.models.values() if isinstance(problem, JointProblem) else [problem.model]
    return list(dict.fromkeys([*(name for model in models for name in model.inputs), *factors(problem)]))


def _description(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    """Each input's value, and each result's model error as a factor on it."""
    outcome = graphs.of_scores()
    values = {**outcome.entries, NAME: outcome.value / outcome.exact}
    if isinstance(graphs, JointGraphs):
        outcomes = graphs.outcomes_of_scores(graphs.variables)
        values |= {error_of(name): own.value / own.exact for name, own in outcomes.items()}
    return [values[name] for name in _names(graphs.problem)], graphs.variables


def _distances(event: LimitState, directions: Array, expected: Array | float) -> Array:
    """How far each unit direction goes before it meets the event; infinity if it is not seen to."""
    rays = np.arange(directions.shape[1])
    radii = np.broadcast_to(expected, len(rays))[:, None] * _SCAN
    for zoom in range(_ZOOMS + 1):
        inside = event.margins(directions[:, :, None] * radii) <= 0
        if zoom == 0:
            meets = inside.any(axis=1)
        inside[:, 0], inside[:, -1] = False, True
        first = inside.argmax(axis=1)
        short, far = radii[rays, first - 1], radii[rays, first]
        radii = short[:, None] + (far - short)[:, None] * _SECTIONS
    return np.where(meets, far * (far > _AT_THE_ORIGIN), np.inf)


def _shorten(event: LimitState, direction: Array, distance: float) -> tuple[float, Array]:
    """Minimise the log of the distance by BFGS, trying all step sizes at once."""
    identity = np.eye(len(direction))
    inverse, step, slope = identity, None, None
    for _ in range(_MOST_ITERATIONS if distance else 0):
        nudged = _unit(direction[:, None] + _NUDGE * np.hstack([identity, -identity]))
        reached = _distances(event, nudged, distance)
        ahead, behind = np.log(np.where(np.isfinite(reached), reached / distance, 1)).reshape(2, -1)
        slope, previous = (ahead - behind) / (2 * _NUDGE), slope
        if step is not None and (curvature := step @ (slope - previous)) > 1e-20:
            update = identity - np.outer(step, slope - previous) / curvature
            inverse = update @ inverse @ update.T + np.outer(step, step) / curvature
        trials = _unit(direction[:, None] - np.outer(inverse @ slope, _STEP_SIZES))
        reached = _distances(event, trials, distance)
        if reached.min() < distance * (1 - 1e-12):
            best = trials[:, reached.argmin()]
            step, direction, distance = best - direction, best, reached.min()
            if not distance:
                break
        elif inverse is identity:
            break
        else:
            inverse, step = identity, None
    return distance, direction


def _unit(directions: Array) -> Array:
    unit: Array = directions / np.linalg.norm(directions, axis=0)
    return unit
