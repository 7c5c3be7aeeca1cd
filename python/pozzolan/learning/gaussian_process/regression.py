"""Exact Gaussian process regression (Rasmussen and Williams, 2006), with the trend linearised about its fit."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack, solve_triangular

from ... import _core
from ...datatypes import Array, Floats
from ..calibration.least_squares import levenberg_marquardt
from .features import Features, Points
from .kernel import Kernel, prior
from .likelihood import Covariance, Layout, times
from .trends import Trend

MOST_STEPS = 10
#: The search ends when a full step would gain less log density than this.
LEAST_GAIN = 0.5
#: A setting stays within this factor, as a logarithm, of its usual value. That keeps the covariance invertible.
REACH = 5.0


class Mean(NamedTuple):
    """The posterior mean: the trend, weighted kernels at `centres`, and weighted basis functions."""

    trend: Trend
    trend_point: Floats
    kernel: Kernel
    centres: Points
    weights: Floats
    basis_weights: Floats

    def __call__(self, points: Points) -> Floats:
        kernels = [self.kernel.signal(each, self.centres) @ self.weights for each in points.blocks()]
        learnt = np.concatenate(kernels) + points.basis @ self.basis_weights
        return np.asarray(self.trend(points.inputs, self.trend_point)[0] + learnt)


class Regression:
    """The process given `points`, with the most probable settings. The search may `start` from another's."""

    def __init__(
        self,
        features: Features,
        trend: Trend,
        points: Points,
        start: Mean | None = None,
        steps: int = MOST_STEPS,
    ) -> None:
        layout, (usual, precision) = Layout(features, points), prior(features)
        logs, point = (start.kernel.logs, start.trend_point) if start else (usual, _fit_alone(trend, points))
        values, self._slopes = trend(points.inputs, point)
        covariance = Covariance(Kernel(features, logs), layout)
        for step in range(steps):
            # The trend's parameters have a standard normal prior, which is integrated out.
            inverse = _inverse(covariance.matrix, self._slopes)
            weights = times(inverse, points.y - values + self._slopes @ point)
            gradient, information = covariance.slopes(inverse, weights)
            gradient -= precision @ (logs - usual)
            change = np.linalg.solve(information + precision, gradient)
            # The average information underrates some curvatures, so full steps can swing about the optimum.
            damping = 1.0 if step < 3 else 0.7
            logs = np.clip(logs + damping * _shortened(change), usual - REACH, usual + REACH)
            point = _defined_step(trend, points, point, damping * _shortened(weights @ self._slopes - point))
            values, self._slopes = trend(points.inputs, point)
            covariance = Covariance(Kernel(features, logs), layout)
            if gradient @ change / 2 < LEAST_GAIN:
                break
        kernel = Kernel(features, logs)
        self._root = _root(covariance.matrix.T)
        weights = cho_solve((self._root, True), points.y - values, check_finite=False)
        self.mean = Mean(
            trend, point, kernel, points, weights, kernel.basis_sds**2 * (weights @ points.basis)
        )

    def variance(self, points: Points) -> Floats:
        """Return the variance of a test of a new batch at each of `points`."""
        kernel, tested = self.mean.kernel, self.mean.centres
        basis = points.basis * kernel.basis_sds
        across = kernel.signal(points, tested) + basis @ (tested.basis * kernel.basis_sds).T
        whitened, slopes = (
            solve_triangular(self._root, each, lower=True, check_finite=False)
            for each in (across.T, self._slopes)
        )
        unexplained = kernel.signal_variance + (basis**2).sum(axis=1) - (whitened**2).sum(axis=0)
        # This is what the process cannot correct of a change in the trend (their equation 2.41).
        left = self.mean.trend(points.inputs, self.mean.trend_point)[1].T - slopes.T @ whitened
        of_trend = (left * np.linalg.solve(slopes.T @ slopes + np.eye(len(left)), left)).sum(axis=0)
        return np.asarray(
            np.maximum(unexplained, 0) + of_trend + kernel.settings.batch**2 + kernel.settings.noise**2
        )


def _fit_alone(trend: Trend, points: Points) -> Floats:
    """Fit the trend by least squares under its prior, as a start."""

    def factor_at(point: Floats) -> Floats:
        values, slopes = trend(points.inputs, point)
        return _core.fitting.triangular_factor(slopes, values - points.y)

    start = np.zeros(trend.size)
    return levenberg_marquardt(factor_at, start, 30, 1e-3, has_prior=True).point if trend.size else start


def _shortened(step: Array) -> Floats:
    return np.asarray(step / np.abs(step).max(initial=1))


def _defined_step(trend: Trend, points: Points, point: Floats, step: Floats) -> Floats:
    return point + step if np.isfinite(trend(points.inputs, point + step)[0]).all() else point


def _root(matrix: Floats) -> Floats:
    """Overwrite the lower triangle with its Cholesky factor. The other is left as it is."""
    root: Floats = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)[0]
    return root


def _inverse(matrix: Floats, slopes: Floats) -> Floats:
    """Overwrite the upper triangle of `matrix` with that of the inverse of `matrix + slopes @ slopes.T`."""
    whole = blas.dsyrk(1, slopes, 1, matrix.T, lower=True, overwrite_c=True) if slopes.size else matrix.T
    inverse: Floats = lapack.dpotri(_root(whole), lower=True, overwrite_c=True)[0].T
    return inverse
