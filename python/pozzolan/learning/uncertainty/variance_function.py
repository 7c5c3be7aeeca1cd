"""Where among the tests the residuals are larger: a log-linear model of their variance (Harvey, 1976)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Indices
from ..data.dataset import Dataset
from ..statistics import rms, rounded
from .axes import Axis, linear_formula

#: Fewer mixes cannot show where the scatter differs.
LEAST_MIXES = 20
#: The prior sd of each slope of the log sd, for one sd of its input.
SLOPE_SD = 0.15
#: A squared score counts as this much at most, so that one wild test does not set a slope.
LARGEST_SQUARE = 16.0


class VarianceFunction(NamedTuple):
    """A factor on the sd, whose logarithm is linear in the `axes`. Beyond the tests, it stays as they showed it."""

    axes: Sequence[Axis]
    intercept: float
    slopes: Sequence[float]
    #: The limits of the logarithm.
    low: float
    high: float

    def at(self, tests: Dataset) -> Floats:
        log_sds = self.intercept + np.dot(self.slopes, [axis.at(tests) for axis in self.axes])
        return np.asarray(np.exp(log_sds.clip(self.low, self.high)))

    @property
    def formula(self) -> str:
        terms = [(self.intercept, ""), *zip(self.slopes, (axis.formula for axis in self.axes), strict=True)]
        return f"exp(clip({linear_formula(terms)}, {self.low:.4g}, {self.high:.4g}))"


def variance_function(axes: Sequence[Axis], scores: Floats, groups: Indices) -> VarianceFunction | None:
    """Fit a factor with a mean square of 1, if the evidence, in Laplace's approximation, is for some slope."""
    if not axes or groups.max() + 1 < LEAST_MIXES or not scores.any():
        return None
    squares = np.minimum((scores / rms(scores)) ** 2, LARGEST_SQUARE)
    squares *= len(squares) / squares.sum()
    # Tests of one mix tell much the same, and long tails tell less than normal ones would.
    dispersion = max(np.sum(np.bincount(groups, squares - 1) ** 2) / (2 * len(scores)), 1.0)
    design = np.array([np.ones(len(scores)), *(axis.values for axis in axes)]).T
    prior = np.array([1e-6, *(1 / (SLOPE_SD * (3 if axis.is_category else 1)) ** 2 for axis in axes)])
    information = design.T @ design * (2 / dispersion) + np.diag(prior)
    inverse, slopes = np.linalg.inv(information), np.zeros(len(prior))
    for _ in range(20):  # Fisher scoring
        step = inverse @ (
            (squares * np.exp(design @ (-2 * slopes)) - 1) @ design / dispersion - prior * slopes
        )
        slopes += step / max(1, 2 * np.abs(design @ step).max())
        if np.abs(step).max() < 1e-3:
            break
    log_sd = design @ slopes
    gain = np.sum(0.5 - log_sd - squares * np.exp(-2 * log_sd) / 2) / dispersion - prior @ slopes**2 / 2
    occam = (np.linalg.slogdet(information[1:, 1:])[1] - np.log(prior[1:]).sum()) / 2
    if gain <= occam:
        return None
    shift = np.log(np.mean(np.exp(2 * log_sd))) / 2
    low, high = (rounded(each, 4) for each in np.quantile(log_sd - shift, [0.02, 0.98]))
    return VarianceFunction(
        axes, rounded(slopes[0] - shift, 4), [rounded(x, 4) for x in slopes[1:]], low, high
    )
