"""Rough tables that go on far past the usual ones, from which the existence of moments is judged."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from ..datatypes import Array, Floats, Value
from .inverse_tables import CHECKED, HEADER, blank_tables

#: Tails are followed to this score, beyond which lies a probability of 10⁻⁸⁹.
FAR_SCORE = 20
#: A far table spans this score, with this many cells to each unit.
_REACH, _CELLS = FAR_SCORE + 1, 8

#: From values, with a column for each distribution, to their log densities. A constant may be left out.
Density: TypeAlias = Callable[[Array], Array]


def far_tables(
    tables: Iterable[Array], is_discrete: bool, log_density: Density, low: Value, high: Value
) -> Array:
    """Continue each table past 20 sd by straight pieces, for distributions from `low` to `high`.

    Each has the values of its table within 6 sd. An endless tail is NaN past where its density underflows.
    """
    scores = np.arange(-CHECKED * _CELLS, CHECKED * _CELLS + 1) / _CELLS
    near = np.array([_values_at(scores, table, is_discrete) for table in tables])
    low, high, medians = np.broadcast_arrays(low, high, near[:, len(scores) // 2])
    with np.errstate(all="ignore"):
        lower = _far_tails(log_density, medians, near[:, 0], low)
        upper = _far_tails(log_density, medians, near[:, -1], high)
        values = np.hstack([lower[:, ::-1], near, upper])
        far = blank_tables((len(near),), _REACH, 2 * _REACH * _CELLS, low, high)
        far[:, HEADER::4], far[:, HEADER + 1 :: 4] = values[:, :-1], np.diff(values)
    far[~np.isfinite(low), HEADER : HEADER + 4] = far[~np.isfinite(high), -4:] = np.nan
    return far


def _values_at(scores: Floats, table: Array, is_discrete: bool) -> Array:
    from scipy.special import ndtr

    if is_discrete:
        cumulative, listed = table[int(table[0]) + 2 :].reshape(-1, 2).T
        return np.asarray(listed[np.searchsorted(cumulative, ndtr(scores))])
    if len(table) == HEADER + 4:  # the one cell of a distribution that has no values
        return np.full_like(scores, np.nan)
    return np.asarray(table[HEADER::4][np.rint((scores - table[0]) * table[1]).astype(int)])


def _far_tails(log_density: Density, median: Array, last: Array, end: Array) -> Array:
    """Continue tails from their `last` values. There, the probability left is about density times distance."""
    is_bounded = np.isfinite(end)
    anchor = np.where(is_bounded, end, median)
    side = np.sign(last - anchor)
    steps = np.append(0, np.geomspace(0.02, 690, 95))[:, None]  # as far as floats reach
    logs = np.log(np.abs(last - anchor)) + np.where(is_bounded, -steps, steps)
    depths = -logs - log_density(anchor + side * np.exp(logs))
    depths = np.log(np.maximum.accumulate(depths - depths[0] + CHECKED**2 / 2))
    wanted = np.log((np.arange(CHECKED * _CELLS + 1, _REACH * _CELLS + 1) / _CELLS) ** 2 / 2)
    beyond = np.where(is_bounded | (side == 0), -np.inf, np.nan)
    found = np.repeat(beyond[:, None], len(wanted), axis=1)
    for row, known in enumerate(np.isfinite(depths).T):
        if known.any():
            found[row] = np.interp(wanted, depths[known, row], logs[known, row], right=beyond[row])
    return np.asarray(anchor[:, None] + side[:, None] * np.exp(found))
