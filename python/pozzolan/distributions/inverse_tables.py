"""Tables of inverse distribution functions, laid out for `interpolate` and `look_up` in cpp/simd."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..datatypes import Array, Floats, Value
from ..errors import SamplingWarning, warn

#: A table spans these normal scores, and is checked within the second.
REACH, CHECKED = 8, 6
_FIRST_CELLS, _MOST_CELLS = 128, 2**16
#: A value's probability is right to the first of these, and its normal score to the second.
PROBABILITY_ERROR, SCORE_ERROR = 1e-9, 1e-4


class Inverse(NamedTuple):
    """A distribution, or one for each value of its `shapes`, by its inverse from either tail.

    Those two functions take the shapes and then a probability.
    """

    from_below: Callable[..., Array]
    from_above: Callable[..., Array]
    low: Value
    high: Value
    shapes: tuple[Value, ...] = ()
    #: The probabilities that a truncation cuts off below, keeps, and cuts off above.
    under: Value = 0.0
    kept: Value = 1.0
    over: Value = 0.0

    def at(self, below: Value, above: Value) -> Array:
        """The values that have these probabilities below and above them."""
        below, above, *shapes = np.broadcast_arrays(
            self.under + below * self.kept, self.over + above * self.kept, *self.shapes
        )
        values, lower = np.empty(below.shape), below < above
        with np.errstate(all="ignore"):
            for side, inverse, tail in ((lower, self.from_below, below), (~lower, self.from_above, above)):
                if side.any():
                    values[side] = inverse(*[shape[side] for shape in shapes], tail[side])
        return values

    def at_scores(self, scores: Value) -> Array:
        from scipy.special import ndtr

        return self.at(ndtr(scores), ndtr(-scores))


def continuous_table(distribution: Inverse) -> Array:
    """Fit cubics to the value at each normal score, halving the cells until they meet the stated errors."""
    cells = _FIRST_CELLS
    scores = np.linspace(-REACH, REACH, 3 * cells + 1)
    values = distribution.at_scores(scores)
    finite = np.isfinite(values)
    if not finite[np.abs(scores) < 4].all():
        return np.array([0, 1, 1, -np.inf, np.inf, *[np.nan] * 4])
    values = np.interp(scores, scores[finite], values[finite])
    rough = np.ones(cells, bool)
    while rough.any() and cells < _MOST_CELLS:
        scores = (np.arange(1, 6 * cells, 2) * (REACH / 3 / cells) - REACH).reshape(cells, 3)
        midway = _cubics(values) @ np.vander([1 / 6, 3 / 6, 5 / 6], 4, increasing=True).T
        exact = distribution.at_scores(scores[rough])
        exact = np.where(np.isfinite(exact), exact, midway[rough])
        # Errors, as distances in score. Halving the cells will cut them by 16, or by 8 at a kink.
        rounding = 1e-15 * np.abs(exact).max(axis=1) + 1e-300
        miss = np.maximum(np.abs(exact - midway[rough]).max(axis=1) - 8 * rounding, 0)
        miss /= (np.abs(np.diff(values[::3])[rough]) + rounding) * cells / (2 * REACH)
        density = np.exp(-0.5 * scores[rough, 1] ** 2) / np.sqrt(2 * np.pi)
        midway[rough] = exact
        rough[rough] = (np.abs(scores[rough, 1]) < CHECKED) & (
            (miss > 4 * SCORE_ERROR) | (miss * density > 4 * PROBABILITY_ERROR)
        )
        values = np.insert(values, np.arange(1, len(values)), midway.reshape(-1))
        rough, cells = rough.repeat(2), 2 * cells
    if rough.any() and (worst := (miss * density).max()) > 1e-5:
        cause = "A distribution has gaps or jumps: a draw's probability may be off by {error:.0e}."
        warn(SamplingWarning("rough_distribution", cause, error=float(worst)))
    return laid_out(values, distribution.low, distribution.high)


def laid_out(values: Floats, low: Value, high: Value) -> Floats:
    """Return a table, or a line of them, from the values at the thirds of its cells along the last axis."""
    *lines, cells, _ = (cubics := _cubics(values)).shape
    tables = np.empty((*lines, 5 + 4 * cells))
    tables[..., :3], tables[..., 3], tables[..., 4] = (-REACH, cells / (2 * REACH), cells), low, high
    tables[..., 5:] = cubics.reshape(*lines, 4 * cells)
    return tables


def _cubics(values: Floats) -> Floats:
    """Each cell's coefficients, by Newton's forward differences."""
    start = values[..., :-1:3]
    first, second, third = (values[..., k + 1 :: 3] - values[..., k:-1:3] for k in range(3))
    bend, twist = second - first, third - 2 * second + first
    return np.stack([start, 3 * first - 1.5 * bend + twist, 4.5 * (bend - twist), 4.5 * twist], axis=-1)


def discrete_table(values: Array, cumulative: Array) -> Array:
    cumulative = np.append(cumulative[:-1], 1.0)
    guides = 1 << min(max((4 * len(values)).bit_length(), 8), 20)
    first_pair = guides + 2
    starts = first_pair + 2 * np.searchsorted(cumulative, np.arange(guides + 1) / guides)
    return np.concatenate([[guides], starts, np.stack([cumulative, values], axis=1).reshape(-1)])
