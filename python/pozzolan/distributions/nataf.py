"""The correlation of two normal scores that gives two inputs the correlation asked for (Nataf's transformation)."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array, Value
from ..errors import PozzolanError
from ..model.arrays import broadcast_shape
from ..notes import Python
from .base import Distribution, as_value
from .closed_form import LogNormal, Normal
from .row_tables import Arguments, distinct_rows

_TERMS = 96
_DEGREES = np.append(np.arange(1.0, _TERMS + 1), 3 * _TERMS)
#: The series is solved to this, in at most so many steps, for so many rows at a time.
_CLOSE, _MOST_STEPS, _BATCH = 1e-14, 50, 128
#: A value this near to the least or the most that can be attained is taken as that.
_AT_THE_END = 1e-9


def from_pearson(asked: Value, a: str, first: Distribution, b: str, second: Distribution) -> Value:
    _require_broadcastable(asked, a, first, b, second)
    if all(type(each) in (Normal, LogNormal) and not each.is_truncated for each in (first, second)):
        if type(first) is type(second) is Normal:
            return asked
        return _attainable(asked, a, b, *_between_lognormals(asked, _cov(first), _cov(second)))
    return _attainable(asked, a, b, *_row_by_row(asked, first, second, ranked=False))


def from_spearman(asked: Value, a: str, first: Distribution, b: str, second: Distribution) -> Value:
    """Continuous inputs have a closed form. Ties lower a rank correlation, so discrete ones are solved for."""
    _require_broadcastable(asked, a, first, b, second)
    if first.is_discrete or second.is_discrete:
        scores = _row_by_row(asked, first, second, ranked=True)
        # ±1 asks that they rise and fall together, which even tied values can.
        return _attainable(
            np.where(np.abs(asked) == 1, np.where(asked > 0, scores[2], scores[1]), asked), a, b, *scores
        )
    return _attainable(asked, a, b, 2 * np.sin(np.pi / 6 * asked), -1, 1)


def _require_broadcastable(asked: Value, a: str, first: Distribution, b: str, second: Distribution) -> None:
    shapes = {a: first.rows_shape, b: second.rows_shape, "correlation": np.shape(asked)}
    if any(shapes.values()):
        broadcast_shape({name: np.broadcast_to(0, shape) for name, shape in shapes.items()})


def _attainable(asked: Value, a: str, b: str, scores: Value, least: Value, most: Value) -> Value:
    beyond = (asked < least - _AT_THE_END) | (asked > most + _AT_THE_END)
    if np.any(beyond):
        row = np.argmax(beyond)
        asked, least, most = (np.broadcast_to(x, np.shape(beyond)).flat[row] for x in (asked, least, most))
        raise PozzolanError(
            "unattainable_correlation",
            "A correlation of {asked:g} between {a} and {b} is not attainable with their distributions.",
            "They allow only {least:.6f} to {most:.6f}. Ask for a value between those.",
            "For inputs that rise and fall together, give 1 or -1 to {ranks}.",
            asked=asked,
            a=a,
            b=b,
            least=least,
            most=most,
            ranks=Python("pz.RankCorrelation") if abs(asked) == 1 else None,
        )
    scores = np.where(asked > most - _AT_THE_END, 1, np.where(asked < least + _AT_THE_END, -1, scores))
    return as_value("correlation", scores)


def _cov(distribution: Distribution) -> Any:
    """A normal is the limit of a lognormal whose CoV vanishes."""
    mean, std = distribution.values
    cov = 0.0 if type(distribution) is Normal else np.divide(std, np.maximum(mean, 1e-300), dtype=float)
    return np.maximum(cov, 1e-30)


def _between_lognormals(pearson: Value, first: Any, second: Any) -> tuple[Any, Any, Any]:
    covs, sigmas = first * second, np.sqrt(np.log1p(first * first) * np.log1p(second * second))
    with np.errstate(all="ignore"):
        return np.log1p(pearson * covs) / sigmas, np.expm1(-sigmas) / covs, np.expm1(sigmas) / covs


def _row_by_row(
    pearson: Value, first: Distribution, second: Distribution, ranked: bool
) -> tuple[Any, Any, Any]:
    columns = [pearson, *shape_values(first), *shape_values(second)]
    shape = np.broadcast_shapes(*map(np.shape, columns))
    flat = [
        column if isinstance(column, float) else np.broadcast_to(column, shape).reshape(-1)
        for column in columns
    ]
    found, split = np.empty((math.prod(shape), 3)), 1 + len(first.values)
    groups = distinct_rows(flat, len(found))
    while batch := list(islice(groups, _BATCH)):
        firsts = _expansions(first, [values[1:split] for values, _ in batch], ranked)
        seconds = _expansions(second, [values[split:] for values, _ in batch], ranked)
        for (values, rows), x, y in zip(batch, firsts, seconds, strict=True):
            found[rows] = _solve(values[0], x, y) if x and y else (values[0], -1, 1)
    scores, least, most = (column.reshape(shape) for column in found.T)
    return scores, least, most


def shape_values(distribution: Distribution) -> list[Value]:
    """Drop what only shifts and scales, so that rows which differ in no other way share the work."""
    standard = {} if distribution.is_truncated else distribution.standard
    return [
        standard.get(name, value)
        for name, value in zip([*distribution.names, "", ""], distribution.values, strict=False)
    ]


@cache
def _quadrature() -> tuple[Array, Array, Array]:
    """Normal scores and their weights; and for the scores from 0 up, Hermite's orthonormal polynomials times those."""
    scores = np.linspace(-12, 12, 4801)
    weights = np.exp(-0.5 * scores**2)
    weights /= weights.sum()
    half = scores[len(scores) // 2 :]
    hermite = [np.ones_like(half), half]
    for degree in range(1, _TERMS):
        hermite.append((half * hermite[-1] - math.sqrt(degree) * hermite[-2]) / math.sqrt(degree + 1))
    weighted = np.array(hermite) * weights[len(scores) // 2 :]
    weighted[:, 0] /= 2  # a score of 0 is its own mirror image
    return scores, weights, weighted


class _Expansion(NamedTuple):
    """A variable of mean 0 and sd 1, by its values at the quadrature's scores and by its Hermite coefficients."""

    values: Array
    coefficients: Array


def _expansions(
    distribution: Distribution, parameters: Sequence[Arguments], ranked: bool
) -> list[_Expansion | None]:
    """Expand the distribution at each of `parameters`. A constant, or a row with a NaN, gives None."""
    distinct = list(dict.fromkeys(parameters))
    stacked = distribution.with_values(
        distinct[0] if len(distinct) == 1 else np.transpose(distinct)[..., None]
    )
    lines = np.atleast_2d(stacked.at_score(_quadrature()[0]))
    found = {
        each: _expansion(distribution.with_values(each), values, ranked)
        for each, values in zip(distinct, lines, strict=True)
    }
    return [found[each] for each in parameters]


def _expansion(distribution: Distribution, values: Array, ranked: bool) -> _Expansion | None:
    scores, weights, hermite = _quadrature()
    if ranked and not np.isnan(values).any():  # tied values share the middle of their ranks
        tie = np.unique(values, return_inverse=True)[1]
        masses = np.bincount(tie, weights)
        values = (np.cumsum(masses) - masses / 2)[tie]
    middle = len(values) // 2
    values = values - values[middle]
    values -= weights @ values
    variance = (squares := weights * values**2).sum()
    if not variance > 0:
        return None
    if squares[np.abs(scores) > 7.5].sum() > 1e-3 * variance:
        cause = "{distribution} has no usable variance, so it has no Pearson correlation."
        raise PozzolanError("no_variance", cause, "Truncate it.", distribution=str(distribution))
    values /= math.sqrt(variance)
    upper, lower, coefficients = values[middle:], values[middle::-1], np.empty(len(hermite))
    # Not by BLAS, whose threads would spin on through the sampling.
    coefficients[::2] = np.einsum("kn,n", hermite[::2], upper + lower)
    coefficients[1::2] = np.einsum("kn,n", hermite[1::2], upper - lower)
    return _Expansion(values, coefficients[1:])


def _solve(pearson: float, x: _Expansion, y: _Expansion) -> tuple[float, float, float]:
    """Return the scores' correlation, and the least and the most that Pearson's can be.

    By Mehler's formula, the Pearson value is a power series in the scores' correlation.
    """
    weighted = _quadrature()[1] * x.values
    least, most = float(weighted @ y.values[::-1]), float(weighted @ y.values)
    sign = math.copysign(1, pearson)
    series = x.coefficients * y.coefficients * sign ** np.arange(_TERMS)
    # Stepped marginals converge slowly: a last term makes the series exact at the end that it heads for.
    series = np.append(series, (most if sign > 0 else -least) - series.sum())
    slopes, asked = series * _DEGREES, abs(pearson)
    low, size, high = 0.0, asked, 1.0
    for _ in range(_MOST_STEPS):  # Newton's method, which halves the bracket instead of leaving it
        powers = size ** (_DEGREES - 1)
        miss, slope = size * float(series @ powers) - asked, float(slopes @ powers)
        if not abs(miss) > _CLOSE:
            break
        low, high = (size, high) if miss < 0 else (low, size)
        step = size - miss / slope if slope > 0 else low
        size = step if low < step < high else (low + high) / 2
    return sign * size, least, most
