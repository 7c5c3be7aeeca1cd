from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]
#: A matrix over the batches, and one over the ages.
_Pair: TypeAlias = tuple[_Floats, _Floats]

def triangular_factor(
    columns: _Floats, last: _Floats | None = None, weights: _Floats | None = None
) -> _Floats:
    """Return a square matrix whose columns have the inner products of `columns` and then `last`.

    Each row is first multiplied by its weight. The answer is finite only if all the rows are.
    """

def bidiagonals(columns: _Floats, weights: _Floats, /) -> _Floats:
    """Reduce [b A] to upper bidiagonal form under each row of `weights`, where `columns` is [A b].

    Each row of the answer has the squares of the form's entries, row after row. The first is that of b's norm.
    """

def levenberg_marquardt(
    problem: Callable[[_Floats], _Floats],
    start: _Floats,
    max_steps: int,
    tolerance: float,
    has_prior: bool,
    /,
) -> tuple[_Floats, _Floats, int, bool]:
    """Return the point, its factor, the steps taken and whether it converged. See least_squares.hpp."""

def cover(points: _Floats, first: int, most: int, /) -> tuple[_Indices, _Floats, _Floats, _Indices]:
    """Return the centres, their gaps, and each point's distance and owner. See farthest.hpp."""

def farthest_along(points: _Floats, radii: _Floats, directions: _Floats, /) -> _Indices:
    """Find the farthest point along each unit direction. The points come in order of falling radius."""

def crossover_likelihoods(residuals: _Floats, predicted: _Floats, crossovers: _Floats, /) -> _Floats:
    """Return the log likelihood of normal residuals whose sd is constant up to each crossover, and then grows."""

class Agreement:
    """See sums.hpp."""

    observed_mean: float
    predicted_mean: float
    error_mean: float
    absolute_error_mean: float
    observed_squares: float
    predicted_squares: float
    error_squares: float
    products: float

def agreement(observed: _Floats, predicted: _Floats, /) -> Agreement: ...

class Statistics:
    """See statistics.hpp."""

    count: int
    low: float
    high: float
    mean: float
    median: float
    second: float
    third: float
    fourth: float

def described(columns: list[_Floats], /) -> tuple[list[_Floats], list[Statistics]]:
    """Return a copy of each column, and its statistics. On long columns, the copy takes the longer."""

def expanded(batches: _Indices, ages: _Indices, terms: _Pair, factors: _Pair, line: _Floats, /) -> _Floats:
    """Return the matrix of the tests that have these `batches` and `ages`. See covariance.hpp."""

def contracted(batches: _Indices, ages: _Indices, matrix: _Floats, factors: _Pair, /) -> list[_Floats]:
    """Return the plain sums by batches and by ages, and then the weighted ones. See covariance.hpp."""
