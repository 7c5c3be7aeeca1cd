"""How fast a result grows towards its poles, and out along each input's tails. moments.py judges by that."""

from collections.abc import Callable, Iterator

import numpy as np

from ..datatypes import Array
from ..distributions.numerics import normal_score

#: A pole counts if it lies within this many standard deviations: a chance of 2e-8.
REACH = 5.5
#: The growth is measured at these distances from a pole, and at these scores in a tail.
_DISTANCES = 10.0 ** -np.arange(5, 10)
_TAIL_SCORES = -np.array([normal_score(p) for p in _DISTANCES])
_GRID, _ZOOMS, _EDGE, _STEP = np.linspace(-1, 1, 17), 15, 8.0, 1e-4
#: A divisor of up to this many inputs is searched in all of them at once. A shorter move than the second is noise.
_MOST_TOGETHER, _ARRIVED = 8, 1e-6
#: A direction runs along a pole if the slopes beside it have less than this share in that direction.
_FLAT = 1e-3

#: From scores (dimensions, rows, points) to the result and its divisors (outputs, rows, points).
_Function = Callable[[Array], Array]


def growths(function: _Function, starts: Array, moved_by: list[list[int]]) -> Iterator[Array]:
    """Yield α / c for each place where the result might be unbounded."""
    axes = np.eye(len(starts))[:, :, None, None]
    sizes = np.nan_to_num(np.abs(function(starts[:, None, :])), nan=np.inf)
    largest = starts[:, np.where(np.isfinite(sizes[0]), sizes[0], 0).argmax(axis=1), None]
    for axis in axes:
        for side in (-1, 1):
            yield _power(function(largest * (1 - axis) + side * _TAIL_SCORES * axis)[0])
    origin = np.zeros_like(largest)
    for output, dimensions in enumerate(moved_by, start=1):
        start = starts[:, sizes[output].argmin(axis=1), None]
        # Inputs that the divisor does not use stay away from their medians, where a numerator may be 0.
        centre = start * (1 - axes[dimensions].sum(axis=0))
        slopes = origin.copy()
        for k in dimensions:
            slopes[k] = np.diff(function(centre + axes[k] * [-_STEP, _STEP])[output], axis=1)
        steepest = slopes / np.linalg.norm(slopes, axis=0)
        pole = _nearest_pole(function, output, centre, steepest, REACH)
        yield _growth_at(function, pole, steepest, dimensions)
        together = start
        for count, k in enumerate(dimensions, start=1):
            together = _nearest_pole(function, output, together, axes[k])
            yield _growth_at(function, together, axes[k], dimensions) / count
            if count > 1:
                yield _growth_at(
                    function, _nearest_pole(function, output, start, axes[k]), axes[k], dimensions
                )
        if 1 < len(dimensions) <= _MOST_TOGETHER:
            pole = _least_divisor(function, output, start, list(axes[dimensions]))
            across, rank = _normals(function, output, pole + _STEP * starts[:, None, :], dimensions)
            yield _growth_at(function, pole, across, dimensions) / rank


def _least_divisor(function: _Function, output: int, point: Array, directions: list[Array]) -> Array:
    """Find where a divisor is least, by Powell's (1964) conjugate directions.

    One that only touches 0, as a sum of squares does, has no zero on any line that misses that place.
    """
    for _ in range(len(directions) + 2):  # two more rounds than a quadratic takes, for the last digits
        before = point
        for direction in directions:
            point = _nearest_pole(function, output, point, direction)
        length = np.linalg.norm(point - before, axis=0)
        gained = np.where(length > _ARRIVED, (point - before) / length, directions[0])
        directions = [*directions, gained]  # without the axes, they could lose a dimension
        point = _nearest_pole(function, output, point, gained)
    return point


def _normals(function: _Function, output: int, around: Array, dimensions: list[int]) -> tuple[Array, Array]:
    """Return a direction that leaves a pole, and how many such there are: the rank of the slopes `around` it."""
    slopes = np.zeros_like(around)
    for k in dimensions:
        nudge = 1e-3 * _STEP * np.eye(len(around))[k, :, None, None]
        slopes[k] = function(around + nudge)[output] - function(around - nudge)[output]
    slopes = np.nan_to_num(slopes / np.linalg.norm(slopes, axis=0), posinf=0, neginf=0)
    rank = np.linalg.matrix_rank(slopes[dimensions].transpose(1, 0, 2), rtol=_FLAT)
    return slopes[..., :1], np.maximum(rank, 1)


def _nearest_pole(
    function: _Function, output: int, point: Array, direction: Array, end: float = _EDGE
) -> Array:
    """Move along `direction`, no further than the score `end`, to where a divisor is least."""
    base = point - direction * (point * direction).sum(axis=0)
    place, span = np.zeros(point.shape[1:]), end
    for _ in range(_ZOOMS):
        grid = np.clip(place + span * _GRID, -end, end)
        least = np.nan_to_num(np.abs(function(base + direction * grid)[output]), nan=np.inf).argmin(axis=1)
        place, span = np.take_along_axis(grid, least[:, None], axis=1), span / 8
    nearest: Array = base + direction * place
    return nearest


def _growth_at(function: _Function, point: Array, direction: Array, dimensions: list[int]) -> Array:
    """The power α on the steeper side of a pole, which may lie at the end of an input's range."""
    place = (point * direction).sum(axis=0)
    at_end = np.abs(point) > _EDGE - 1
    in_reach = np.linalg.norm(np.where(at_end, 0, point)[dimensions], axis=0)[:, 0] <= REACH + 1e-9
    in_tail = np.abs(place) > _EDGE - 1
    in_reach &= in_tail[:, 0] | ~at_end[:, :, 0].any(axis=0)
    steps = [np.where(in_tail, np.sign(place) * _TAIL_SCORES - place, side * _DISTANCES) for side in (-1, 1)]
    return np.where(
        in_reach, np.maximum(*[_power(function(point + direction * step)[0]) for step in steps]), 0
    )


def _power(values: Array) -> Array:
    """The power α of values at tenfold steps of probability; 0 where it is neither steady nor rising."""
    rises = np.diff(values, axis=1)
    powers = np.log10(rises[:, 1:] / rises[:, :-1])
    lasts = (np.ptp(powers, axis=1) < 0.05 * powers[:, -1]) | (np.diff(powers) > 0).all(axis=1)
    return np.where(lasts, powers[:, -1], 0)
