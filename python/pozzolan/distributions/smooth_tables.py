"""Tables of many smooth distributions at once, from 49 to 193 exact quantiles each.

Stretched away from its ends, a smooth distribution's value is nearly a polynomial in the normal score. So high-order
interpolation gives the many values that the cubics need, and high differences tell its error. Arrays here have a line
for each score and a column for each distribution. Nothing mixes columns, so a table is the same in any batch.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from ..datatypes import Array, Floats, Mask
from .inverse_tables import (
    CHECKED,
    PROBABILITY_ERROR,
    REACH,
    SCORE_ERROR,
    Inverse,
    laid_out,
    refined_tables,
)

#: The intervals between exact values, and the cells of a table, in the order in which they are tried.
_INTERVALS, _CELLS = (48, 96, 192), (128, 256, 512, 1024)
#: Each value is interpolated from this many exact ones.
_STENCIL = 12
#: The largest error of that, for each unit of the difference of the same order, with a margin of 5.
_INTERPOLATION_ERROR = 5 * math.prod((k + 0.5) ** 2 for k in range(_STENCIL // 2)) / math.factorial(_STENCIL)
#: The same for a cubic through the thirds of a cell, and the fourth difference from cell to cell.
_CUBIC_ERROR = 1 / 1944


def continuous_tables(distributions: Inverse, count: int) -> Iterator[Array]:
    """Yield the table of each of a line of `count` distributions."""
    smooth = _smooth_tables(distributions, count)
    others = np.array([place for place in range(count) if place not in smooth], int)
    refined = refined_tables(distributions.take(others), len(others))
    for place in range(count):
        yield smooth[place] if place in smooth else next(refined)


def _smooth_tables(distributions: Inverse, count: int) -> dict[int, Array]:
    """The tables of those distributions that prove smooth, by their places."""
    tables: dict[int, Array] = {}
    places = np.arange(count)
    values = np.empty((0, len(places)))
    with np.errstate(all="ignore"):
        for intervals in _INTERVALS:
            inverse, scores = distributions.take(places), _scores(intervals)
            new = scores[1::2] if len(values) else scores
            exact = np.broadcast_to(inverse.at_scores(new[:, None]), (len(new), len(places)))
            values = np.insert(values, np.arange(1, len(values)), exact, axis=0) if len(values) else exact
            low, high = (
                np.broadcast_to(end, len(places)).astype(float) for end in (inverse.low, inverse.high)
            )
            for column, table in _tables_from(values, low, high):
                tables[int(places[column])] = table
            left = [column for column, place in enumerate(places.tolist()) if place not in tables]
            if not left:
                break
            places, values = places[left], values[:, left]
    return tables


def _tables_from(values: Floats, low: Floats, high: Floats) -> Iterator[tuple[int, Array]]:
    stretched = _stretched(values, low, high)
    is_smooth = np.isfinite(stretched).all(axis=0) & _is_close(stretched, _STENCIL, _INTERPOLATION_ERROR)
    columns = np.flatnonzero(is_smooth)
    for cells in _CELLS:
        if not len(columns):
            return
        ends = low[columns], high[columns]
        thirds = _unstretched(_interpolated(stretched[:, columns], 3 * cells), *ends)
        fits = _is_close(thirds[::3], 4, _CUBIC_ERROR)
        tables = laid_out(thirds[:, fits].T, low[columns[fits]], high[columns[fits]])
        yield from zip(columns[fits].tolist(), tables, strict=True)
        columns = columns[~fits]


def _stretched(values: Floats, low: Floats, high: Floats) -> Floats:
    """The log of the distance from the low end, less that from the high end. An endless one is left out."""
    from_low = np.log(np.maximum(values - low, np.abs(np.spacing(low))))
    from_high = np.log(np.maximum(high - values, np.abs(np.spacing(high))))
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    stretched = np.where(has_low, from_low, 0) - np.where(has_high, from_high, 0)
    return np.where(has_low | has_high, stretched, values)


def _unstretched(stretched: Floats, low: Floats, high: Floats) -> Floats:
    values, has_low, has_high = stretched.copy(), np.isfinite(low), np.isfinite(high)
    if (only := has_low & ~has_high).any():
        values[:, only] = low[only] + np.exp(stretched[:, only])
    if (only := has_high & ~has_low).any():
        values[:, only] = high[only] - np.exp(-stretched[:, only])
    if (both := has_low & has_high).any():
        log_odds = stretched[:, both]
        from_nearer = (high - low)[both] / (1 + np.exp(np.abs(log_odds)))
        values[:, both] = np.where(log_odds < 0, low[both] + from_nearer, high[both] - from_nearer)
    return values


def _is_close(values: Floats, order: int, error: float) -> Mask:
    """Whether a polynomial through `order` neighbours keeps within half of the stated errors."""
    middles, allowed = _allowances(len(values) - 1)
    misses = error * np.abs(np.diff(values, order, axis=0)[middles - order // 2])
    rises = (values[middles + 1] - values[middles - 1]) / 2
    return np.asarray((misses < allowed * rises).all(axis=0))


@cache
def _allowances(intervals: int) -> tuple[Array, Floats]:
    """The places of the scores that are checked, and the error allowed at each, as a share of an interval."""
    scores = _scores(intervals)
    middles = np.flatnonzero(np.abs(scores) < CHECKED + 1e-9)
    density = np.exp(-0.5 * scores[middles, None] ** 2) / math.sqrt(math.tau)
    return middles, 0.5 * np.minimum(SCORE_ERROR, PROBABILITY_ERROR / density) * intervals / (2 * REACH)


def _interpolated(values: Floats, intervals: int) -> Floats:
    """The values on a finer grid, each held between its two exact neighbours."""
    firsts, weights = _lagrange(len(values) - 1, intervals)
    starts, ends = values[:-1, None], values[1:, None]
    rises = weights[0] * (values[firsts, None] - starts)
    for k in range(1, _STENCIL):
        rises += weights[k] * (values[firsts + k, None] - starts)
    return np.vstack([np.clip(starts + rises, starts, ends).reshape(intervals, -1), values[-1]])


@cache
def _lagrange(coarse: int, fine: int) -> tuple[Array, Floats]:
    """The first point of each coarse interval's stencil; and the weights, (stencil, intervals, fine points, 1)."""
    places = np.arange(fine).reshape(coarse, -1) * coarse / fine
    firsts = np.clip(np.arange(coarse) + 1 - _STENCIL // 2, 0, coarse + 1 - _STENCIL)
    weights = np.ones((_STENCIL, *places.shape, 1))
    for k in range(_STENCIL):
        others = np.delete(np.arange(_STENCIL), k)[:, None, None]
        weights[k, ..., 0] = np.prod((places - firsts[:, None] - others) / (k - others), axis=0)
    return firsts, weights


def _scores(intervals: int) -> Floats:
    return np.linspace(-REACH, REACH, intervals + 1)
