"""Tables of inverse distribution functions, laid out for `interpolate` and `look_up` in cpp/simd."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ..datatypes import Array, Floats, Mask, Value
from ..errors import SamplingWarning, warn

#: A table spans these normal scores, and is checked within the second.
REACH, CHECKED = 8, 6
_FIRST_CELLS, _MOST_CELLS = 128, 2**16
#: So many numbers stand before a table's cubics; see `blank_tables`.
HEADER = 5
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

    def take(self, places: Array) -> "Inverse":
        """Of a line of distributions, return those at `places`."""

        def taken(value: Value) -> Value:
            return np.asarray(value)[places] if np.ndim(value) else value

        return Inverse(
            self.from_below,
            self.from_above,
            taken(self.low),
            taken(self.high),
            tuple(map(taken, self.shapes)),
            taken(self.under),
            taken(self.kept),
            taken(self.over),
        )


class _Cells(NamedTuple):
    """Cells of one width, from the tables of several distributions and in their order."""

    #: How many such cells a whole table has.
    per_table: int
    #: For each cell, which distribution it is of, and its place in that one's table.
    owners: Array
    places: Array
    #: For each cell, the values at its ends and thirds, and the cubic through them.
    values: Floats
    cubics: Floats

    @staticmethod
    def through(per_table: int, owners: Array, places: Array, values: Floats) -> "_Cells":
        return _Cells(per_table, owners, places, values, _cubics(values)[:, 0])

    def only(self, chosen: Mask | slice) -> "_Cells":
        return _Cells(self.per_table, *(each[chosen] for each in self[1:]))


def continuous_table(distribution: Inverse) -> Array:
    """Return the table of one distribution."""
    return next(refined_tables(distribution, 1))


def refined_tables(distributions: Inverse, count: int) -> Iterator[Array]:
    """Fit cubics to the value at each normal score, halving each cell until it meets the stated errors.

    The `count` distributions are refined together. A kink makes a table large, so each is laid out when it is needed.
    """
    rough, finished = _first_cells(distributions, count), []
    while len(rough.owners):
        halves, is_rough, errors = _halved(rough, distributions)
        if halves.per_table == _MOST_CELLS:
            if (worst := errors[is_rough].max(initial=0)) > 1e-5:
                cause = "A distribution has gaps or jumps: a draw's probability may be off by {error:.0e}."
                warn(SamplingWarning("rough_distribution", cause, error=float(worst)))
            is_rough[:] = False
        finished.append(halves.only(~is_rough.repeat(2)))
        rough = halves.only(is_rough.repeat(2))
    lows, highs = np.broadcast_to(distributions.low, count), np.broadcast_to(distributions.high, count)
    for owner in range(count):
        own = [cells.only(slice(*cells.owners.searchsorted([owner, owner + 1]))) for cells in finished]
        yield _joined([cells for cells in own if len(cells.owners)], lows[owner], highs[owner])


def _first_cells(distributions: Inverse, count: int) -> _Cells:
    """A distribution that lacks an ordinary value gets no cells."""
    scores = np.linspace(-REACH, REACH, 3 * _FIRST_CELLS + 1)
    values = np.broadcast_to(distributions.at_scores(scores[:, None]).T, (count, len(scores))).copy()
    finite = np.isfinite(values)
    owners = np.flatnonzero(finite[:, np.abs(scores) < 4].all(axis=1))
    for row in owners[~finite[owners].all(axis=1)]:
        values[row] = np.interp(scores, scores[finite[row]], values[row, finite[row]])
    places = np.arange(_FIRST_CELLS)
    thirds = values[owners][:, 3 * places[:, None] + np.arange(4)].reshape(-1, 4)
    return _Cells.through(_FIRST_CELLS, owners.repeat(_FIRST_CELLS), np.tile(places, len(owners)), thirds)


def _halved(cells: _Cells, distributions: Inverse) -> tuple[_Cells, Mask, Floats]:
    """Return the halves of the cells; and for each cell, whether its halves need halving, and its error."""
    width, shares = 2 * REACH / cells.per_table, np.array([[1 / 6], [3 / 6], [5 / 6]])
    scores = (cells.places + shares) * width - REACH
    start, slope, bend, twist = cells.cubics.T
    midway = start + shares * (slope + shares * (bend + shares * twist))
    exact = distributions.take(cells.owners).at_scores(scores)
    exact = np.where(np.isfinite(exact), exact, midway)

    # Errors, as distances in score. Halving the cells will cut them by 16, or by 8 at a kink.
    rounding = 1e-15 * np.abs(exact).max(axis=0) + 1e-300
    in_score = np.maximum(np.abs(exact - midway).max(axis=0) - 8 * rounding, 0)
    in_score *= width / (np.abs(cells.values[:, 3] - start) + rounding)
    in_probability = in_score * np.exp(-0.5 * scores[1] ** 2) / np.sqrt(2 * np.pi)
    is_off = (in_score > 4 * SCORE_ERROR) | (in_probability > 4 * PROBABILITY_ERROR)

    sixths = np.empty((len(start), 7))
    sixths[:, ::2], sixths[:, 1::2] = cells.values, exact.T
    places = (2 * cells.places[:, None] + [0, 1]).reshape(-1)
    thirds = sixths[:, [0, 1, 2, 3, 3, 4, 5, 6]].reshape(-1, 4)
    halves = _Cells.through(2 * cells.per_table, cells.owners.repeat(2), places, thirds)
    return halves, is_off & (np.abs(scores[1]) < CHECKED), in_probability


def _joined(parts: list[_Cells], low: float, high: float) -> Floats:
    """Return one distribution's table. All its cells are cut to the width of the narrowest, which come last."""
    if not parts:
        return np.append(blank_tables((), REACH, 1, -np.inf, np.inf)[:HEADER], [np.nan] * 4)
    finest = parts[-1].per_table
    table = blank_tables((), REACH, finest, low, high)
    for cells in parts:
        # Not by BLAS, whose threads would spin on through the sampling.
        pieces = np.einsum("ck,kn->cn", cells.cubics, _cutting(finest // cells.per_table))
        table[HEADER:].reshape(cells.per_table, -1)[cells.places] = pieces
    return table


@cache
def _cutting(pieces: int) -> Floats:
    """The matrix from a cubic's coefficients to those of its equal pieces, by the binomial theorem."""
    matrix, starts = np.zeros((4, pieces, 4)), np.arange(pieces) / pieces
    for power in range(4):
        for k in range(power + 1):
            matrix[power, :, k] = math.comb(power, k) * starts ** (power - k) / pieces**k
    return matrix.reshape(4, -1)


def blank_tables(lines: tuple[int, ...], reach: int, cells: int, low: Value, high: Value) -> Floats:
    """Return tables that span the scores within `reach`, for values from `low` to `high`, with no cubics yet."""
    tables = np.zeros((*lines, HEADER + 4 * cells))
    tables[..., :3], tables[..., 3], tables[..., 4] = (-reach, cells / (2 * reach), cells), low, high
    return tables


def laid_out(values: Floats, low: Floats, high: Floats) -> Floats:
    """Return a table for each line of values at the thirds of its cells."""
    lines, cells, _ = (cubics := _cubics(values)).shape
    tables = blank_tables((lines,), REACH, cells, low, high)
    tables[:, HEADER:] = cubics.reshape(lines, 4 * cells)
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
