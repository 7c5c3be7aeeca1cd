"""Tables of inverse distribution functions, laid out for `interpolate` and `look_up` in cpp/simd."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array
from ..errors import SamplingWarning, warn

#: A table spans these normal scores, and is checked within the second.
_REACH, _CHECKED = 8, 6
_FIRST_CELLS, _MOST_CELLS = 128, 2**16
#: A value's probability is right to the first of these, and its normal score to the second.
_PROBABILITY_ERROR, _SCORE_ERROR = 1e-9, 1e-4
# A cubic's coefficients, and its values midway, from its values at the thirds of a cell.
_COEFFICIENTS = np.linalg.inv(np.vander(np.arange(4) / 3, increasing=True))
_MIDWAY = np.vander(np.array([1, 3, 5]) / 6, 4, increasing=True)
#: A continued table spans this score, with this many cells to each unit.
_FAR_REACH, _FAR_CELLS = 128, 8
#: Its density is asked for where the logarithm of the distance has changed by these steps.
_FAR_STEPS = np.append(0, np.geomspace(0.02, 690, 95))

Density = Callable[[Array], Array]


class Inverse(NamedTuple):
    """A distribution, by its inverse from either tail, and if it is to be truncated by its two probabilities."""

    from_below: Callable[[Any], Any]
    from_above: Callable[[Any], Any]
    low: float
    high: float
    below: Callable[[Any], Any] | None = None
    above: Callable[[Any], Any] | None = None

    @staticmethod
    def of(
        functions: Sequence[Callable[..., Any]], shapes: Sequence[float], low: float, high: float
    ) -> "Inverse":
        from_below, from_above, below, above = (partial(function, *shapes) for function in functions)
        return Inverse(from_below, from_above, low, high, below, above)

    def at(self, below: Array, above: Array) -> Array:
        values, lower = np.empty(below.shape), below < above
        with np.errstate(all="ignore"):
            values[lower], values[~lower] = self.from_below(below[lower]), self.from_above(above[~lower])
        return values

    def between(self, low: float, high: float) -> "Inverse":
        if low <= self.low and high >= self.high:
            return self
        assert self.below and self.above
        low, high = max(low, self.low), min(high, self.high)
        under, over = self.below(low), self.above(high)
        kept = self.below(high) - under if under < 0.5 else self.above(low) - over
        kept = kept if kept > 1e-290 else np.nan
        return Inverse(
            lambda p: self.at(under + p * kept, over + (1 - p) * kept),
            lambda p: self.at(under + (1 - p) * kept, over + p * kept),
            low,
            high,
        )


def continuous_table(distribution: Inverse) -> Array:
    """Fit cubics to the value at each normal score, halving the cells until they meet the stated errors."""
    from scipy.special import ndtr

    cells = _FIRST_CELLS
    scores = np.linspace(-_REACH, _REACH, 3 * cells + 1)
    values = distribution.at(ndtr(scores), ndtr(-scores))
    finite = np.isfinite(values)
    if not finite[np.abs(scores) < 4].all():
        return np.array([0, 1, 1, -np.inf, np.inf, *[np.nan] * 4])
    values = np.interp(scores, scores[finite], values[finite])
    rough = np.ones(cells, bool)
    while rough.any() and cells < _MOST_CELLS:
        scores = (np.arange(1, 6 * cells, 2) * (_REACH / 3 / cells) - _REACH).reshape(cells, 3)
        cubics = _cubics(values)
        midway = cubics @ _MIDWAY.T
        exact = distribution.at(ndtr(scores[rough]), ndtr(-scores[rough]))
        exact = np.where(np.isfinite(exact), exact, midway[rough])
        # Errors, as distances in score. Halving the cells will cut them by 16, or by 8 at a kink.
        rounding = 1e-15 * np.abs(exact).max(axis=1) + 1e-300
        miss = np.maximum(np.abs(exact - midway[rough]).max(axis=1) - 8 * rounding, 0)
        miss /= (np.abs(np.diff(values[::3])[rough]) + rounding) * cells / (2 * _REACH)
        density = np.exp(-0.5 * scores[rough, 1] ** 2) / np.sqrt(2 * np.pi)
        midway[rough] = exact
        rough[rough] = (np.abs(scores[rough, 1]) < _CHECKED) & (
            (miss > 4 * _SCORE_ERROR) | (miss * density > 4 * _PROBABILITY_ERROR)
        )
        values = np.insert(values, np.arange(1, len(values)), midway.reshape(-1))
        rough, cells = rough.repeat(2), 2 * cells
    if rough.any() and (worst := (miss * density).max()) > 1e-5:
        cause = "A distribution has gaps or jumps: a draw's probability may be off by {error:.0e}."
        warn(SamplingWarning("rough_distribution", cause, error=float(worst)))
    header = [-_REACH, cells / (2 * _REACH), cells, distribution.low, distribution.high]
    return np.concatenate([header, _cubics(values).reshape(-1)])


def _cubics(values: Array) -> Array:
    start = values[:-1:3]
    rises = np.stack([values[k::3][: len(start)] - start for k in range(4)], axis=1)
    cubics: Array = rises @ _COEFFICIENTS.T
    cubics[:, 0] = start
    return cubics


def continued_table(table: Array, is_discrete: bool, log_density: Density, low: float, high: float) -> Array:
    """Return a rough table of straight pieces that reaches 128 sd, for a distribution from `low` to `high`.

    It has the values of `table` within 6 sd. An endless tail is NaN past where its density underflows.
    """
    from scipy.special import ndtr

    scores = np.arange(_FAR_REACH * _FAR_CELLS + 1) / _FAR_CELLS
    near, far = np.split(scores, [_CHECKED * _FAR_CELLS + 1])
    sides = []
    for sign, end in ((-1, low), (1, high)):
        if is_discrete:
            cumulative, listed = table[int(table[0]) + 2 :].reshape(-1, 2).T
            values = listed[np.searchsorted(cumulative, ndtr(sign * near))]
        else:
            values = table[5::4][np.rint((sign * near - table[0]) * table[1]).astype(int)]
        with np.errstate(all="ignore"):
            sides.append(np.append(values, _far_tail(log_density, values[0], values[-1], end, far)))
    values = np.append(sides[0][:0:-1], sides[1])
    cubics = np.zeros((len(values) - 1, 4))
    cubics[:, 0], cubics[:, 1] = values[:-1], np.diff(values)
    if not np.isfinite(low):
        cubics[0] = np.nan
    if not np.isfinite(high):
        cubics[-1] = np.nan
    return np.concatenate([[-_FAR_REACH, _FAR_CELLS, len(cubics), low, high], cubics.reshape(-1)])


def _far_tail(log_density: Density, median: float, last: float, end: float, scores: Array) -> Array:
    """Continue a tail from its `last` value. There, the probability left is about the density times the distance."""
    is_bounded = np.isfinite(end)
    anchor = end if is_bounded else median
    if last == anchor:
        return np.full(len(scores), last)
    side, logs = (
        np.sign(last - anchor),
        np.log(abs(last - anchor)) + (-_FAR_STEPS if is_bounded else _FAR_STEPS),
    )
    depths = -logs - log_density(anchor + side * np.exp(logs))
    depths = np.maximum.accumulate(depths - depths[0] + _CHECKED**2 / 2)
    known = np.isfinite(depths)
    if not known.any():
        return np.full(len(scores), end if is_bounded else np.nan)
    beyond = -np.inf if is_bounded else np.nan
    found = np.interp(np.log(scores**2 / 2), np.log(depths[known]), logs[known], right=beyond)
    return np.asarray(anchor + side * np.exp(found))


def discrete_table(values: Array, cumulative: Array) -> Array:
    cumulative = np.append(cumulative[:-1], 1.0)
    guides = 1 << min(max((4 * len(values)).bit_length(), 8), 20)
    first_pair = guides + 2
    starts = first_pair + 2 * np.searchsorted(cumulative, np.arange(guides + 1) / guides)
    return np.concatenate([[guides], starts, np.stack([cumulative, values], axis=1).reshape(-1)])
