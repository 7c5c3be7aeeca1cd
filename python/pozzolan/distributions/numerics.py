"""Quadrature, root finding and truncation, as the distributions' own figures need them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..datatypes import Array, Floats, Value

#: Quadrature spans the normal scores from minus this to plus this, which leaves out 10⁻¹⁵.
REACH = 8.0
#: The points on each axis of the grid, for one to five dimensions.
_POINTS = (4096, 128, 40, 16, 16)
#: So few do for a smooth function of one score, since the rule's error then falls exponentially.
_SMOOTH_POINTS = 128


@cache
def _normal_grid(dimensions: int, count: int) -> tuple[Floats, Floats]:
    """Return the trapezoidal rule for independent normal scores: a row for each dimension, and the weights."""
    axes = np.meshgrid(*[np.linspace(-REACH, REACH, count)] * dimensions)
    scores = np.reshape(axes, (dimensions, -1))
    weights = np.exp(-0.5 * np.sum(scores**2, axis=0))
    return scores, weights / weights.sum()


def expectation(
    function: Callable[[Array], Value], dimensions: int, shape: tuple[int, ...], is_smooth: bool = False
) -> Array:
    """Average a function of normal scores whose value has `shape`. It gets many points, on a leading axis."""
    count = _SMOOTH_POINTS if is_smooth and dimensions == 1 else _POINTS[dimensions - 1]
    scores, weights = _normal_grid(dimensions, count)
    total, step = np.zeros(shape), max(1, 2**20 // max(1, math.prod(shape)))
    for start in range(0, len(weights), step):
        points = scores[:, start : start + step].reshape(dimensions, -1, *[1] * len(shape))
        values = np.broadcast_to(function(points), (points.shape[1], *shape))
        total += np.tensordot(weights[start : start + step], values, 1)
    return total


def bisect(is_below: Callable[[Array], Any], low: Value, high: Value, steps: int = 60) -> Array:
    """Find where `is_below` turns false between `low` and `high`, for each element."""
    for _ in range(steps):
        middle = np.asarray((low + high) / 2)
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)


def normal_score(below: float) -> float:
    """The standard normal quantile, to rounding. The `statistics` module has one too, but takes 2 ms to import."""
    tail = min(below, 1 - below)
    score = math.sqrt(-2 * math.log(2 * tail))
    for _ in range(6):  # Newton's method on the log of the tail, which converges from above
        beyond = math.erfc(score / math.sqrt(2)) / 2
        if beyond > 0:
            score += math.log(beyond / tail) * math.exp(math.log(beyond) + score**2 / 2) * math.sqrt(math.tau)
    return abs(score) if below >= 0.5 else -score
