"""The maximum a posteriori fit of a calibration, with a random effect for each mix.

Each coordinate has a standard normal prior. Residuals are normal too, and those of one group share a part
of their variance. For a linearised equation the coordinates integrate out exactly, which leaves a posterior
of the residual sd and that share, summed on a grid. Fit and posterior alternate until they agree.

The fit gives less weight to tests that share more. It is not generalised least squares: where the equation's
form is somewhat wrong, that would fit the shape within each mix at the cost of the mixes' levels.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Floats, Indices, Mask
from ..data.groups import group_sums
from ..statistics import rms
from ..uncertainty.residuals import relative_sd, sandwich_covariance, significant_crossover
from .least_squares import ValuesAndSlopes, levenberg_marquardt

#: Variance between groups over variance within them.
RATIOS = np.geomspace(0.02, 2000, 31)
#: The residual sd is equally likely at every scale between these shares of the result, and less so beyond.
USUAL_COV = (0.01, 0.3)
_JEFFREYS = np.log(RATIOS) / 2 - np.log1p(RATIOS)
_GRID = np.linspace(0, 1, 40)


class ResidualVariance(NamedTuple):
    sd: float
    #: The part of the variance that a group's tests have in common.
    share: float
    dof: float


class Posterior(NamedTuple):
    point: Floats
    predicted: Floats
    covariance: Floats
    noise: ResidualVariance
    #: Each test's sd as a multiple of `noise.sd`.
    spread: Floats
    #: What each residual was multiplied by, beside the coordinates themselves, in the sum of squares.
    weights: Floats
    #: The slopes of the weighted residuals, in coordinates in which the Hessian is the identity.
    basis: Floats


def fit_posterior(
    equation: ValuesAndSlopes,
    y: Floats,
    groups: Indices,
    moving: Mask,
    counts: Indices,
    least_sd: float = 0.0,
) -> Posterior:
    """Fit `equation`, which gives predictions and slopes. What is not `moving` stays 0, and uncertain.

    Each of `y` is the mean of `counts` specimens. They set its weight against the others, but add no certainty.
    """

    @lru_cache(maxsize=1)  # a round starts where the last one ended
    def evaluated(*point: float) -> tuple[Floats, Floats]:
        return equation(np.array(point))

    def factor_at(weights: Floats, point: Floats) -> Floats:
        predicted, slopes = evaluated(*point.tolist())
        factor = _core.fitting.triangular_factor(slopes, predicted - y, weights)
        factor *= counted
        return factor

    point, counted, sizes = np.zeros(len(moving)), np.append(moving, 1.0), np.bincount(groups)
    precisions = np.sqrt(counts / counts.mean())
    predicted, slopes = evaluated(*point.tolist())
    for _ in range(12):
        residuals = y - predicted
        spread = relative_sd(predicted, significant_crossover(residuals, predicted))
        reduced = _reduced(slopes, residuals, spread, groups, sizes)
        # The linearised equation's response is measured from the prior's centre.
        reduced.rows[:, -1] += reduced.rows[:, :-1] @ point
        reduced.rows[:] *= counted
        noise = _residual_variance(reduced, len(y), rms(y / spread), least_sd / rms(spread))
        weights = precisions / (spread * (noise.sd * np.sqrt(1 + (sizes - 1) * noise.share))[groups])
        point = levenberg_marquardt(partial(factor_at, weights), point, 100, 1e-4, has_prior=True).point
        before, (predicted, slopes) = predicted, evaluated(*point.tolist())
        if rms((predicted - before) / spread) < 0.03 * noise.sd:
            break

    factor = _core.fitting.triangular_factor(slopes, weights=weights)
    _, singular, right = np.linalg.svd(factor * moving)
    whitening = right.T / np.hypot(singular, 1) * moving[:, None]
    basis = (whitening.T @ slopes.T).T
    basis *= weights[:, None]
    # To first order, the point misses the truth by the noise, and by the shrinkage.
    within, between = sandwich_covariance(
        basis, noise.sd * spread * weights, groups, 1 - noise.share, noise.share
    )
    missed = np.eye(len(point)) - whitening @ (factor @ whitening).T @ factor
    covariance = whitening @ (within + between) @ whitening.T + missed @ missed.T
    return Posterior(point, predicted, covariance, noise, spread, weights, basis)


class _Reduced(NamedTuple):
    """A few rows of slopes and then the response, which stand for all the tests."""

    rows: Floats
    ratios: Floats
    #: For each ratio, the weights that make the rows' errors independent, with the variance of one test.
    weights: Floats
    #: Each ratio's log prior, with the log determinant of its weighting.
    log_density: Floats


def _reduced(slopes: Floats, residuals: Floats, spread: Floats, groups: Indices, sizes: Indices) -> _Reduced:
    """Reduce the tests to a factor within the groups, and one between the groups of each size."""
    factor, width = _core.fitting.triangular_factor, slopes.shape[1] + 1
    if not 1 < len(sizes) < len(groups):
        return _Reduced(factor(slopes, residuals, 1 / spread), np.zeros(1), np.ones((1, width)), np.zeros(1))
    columns = np.vstack([slopes.T, residuals]) / spread
    sums = group_sums(columns.T, groups)
    columns -= (sums.T / sizes).take(groups, axis=1)
    counts = np.bincount(sizes)
    kinds = np.flatnonzero(counts)
    rows = np.vstack([factor(columns.T), *(factor(sums[sizes == size]) for size in kinds)])
    shared = RATIOS[:, None] * kinds
    variances = np.column_stack([np.ones(len(RATIOS)), kinds * (1 + shared)])
    weights = np.sqrt((1 + RATIOS[:, None]) / variances).repeat(width, axis=1)
    log_determinant = np.log1p(shared) @ counts[kinds] - len(groups) * np.log1p(RATIOS)
    return _Reduced(rows, RATIOS, weights, _JEFFREYS - log_determinant / 2)


def _deviance(squares: Floats, variance: Floats) -> Floats:
    """Return log det C + b'C⁻¹b, where C = AA' + variance I, from the bidiagonal form of [b A] (Eldén, 1977).

    C is then tridiagonal. It is eliminated from its last row up, in a way that subtracts nothing.
    """
    pivots, remainder = [], variance
    for above, diagonal in zip(squares[-2::-2], squares[:0:-2], strict=True):
        pivots.append(diagonal + remainder)
        remainder = variance + above * (remainder / pivots[-1])
    deviance: Floats = np.log([*pivots, remainder]).sum(axis=0) + squares[0] / remainder
    return deviance


def _residual_variance(reduced: _Reduced, rows: int, size: float, least_sd: float) -> ResidualVariance:
    """Sum the posterior over ratios and sds, for so many `rows` of results that are about `size`."""
    squares = _core.fitting.bidiagonals(reduced.rows, reduced.weights).T[..., None]
    low, high = math.log(max(1e-7 * size, least_sd)), math.log(max(3 * size, 2 * least_sd))
    for _ in range(4):  # each pass narrows the grid to where the posterior lies, until that fills half of it
        log_sd = low + (high - low) * _GRID
        variance = np.exp(2 * log_sd)
        unusual = (1 + (USUAL_COV[0] * size) ** 2 / variance) * (1 + variance / (USUAL_COV[1] * size) ** 2)
        log_density = reduced.log_density[:, None] - _deviance(squares, variance) / 2
        log_density -= (rows - reduced.rows.shape[1]) * log_sd + np.log(unusual)
        weight = np.exp(log_density - log_density.max())
        alive = np.flatnonzero(weight.max(axis=0) > 1e-6)
        if 2 * len(alive) >= len(log_sd):
            break
        low, high = log_sd[max(alive[0] - 1, 0)], log_sd[min(alive[-1] + 1, len(log_sd) - 1)]

    # Student's t has a variance that is scaled inverse chi-square: match its log's mean and variance.
    weight /= weight.sum()
    of_sd, shares = weight.sum(axis=0), reduced.ratios / (1 + reduced.ratios)
    centre = float(of_sd @ log_sd)
    log_variance = max(float(of_sd @ (log_sd - centre) ** 2), 0.5 / rows)
    dof = (1 + math.sqrt(1 + 8 * log_variance)) / (4 * log_variance)
    sd = math.exp(centre - 1 / (2 * dof) - 1 / (6 * dof**2))
    return ResidualVariance(sd, float(weight.sum(axis=1) @ shares), dof)
