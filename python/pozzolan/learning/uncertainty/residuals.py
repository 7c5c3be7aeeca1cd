"""The variance function of the residuals: a constant sd below a crossover, and a constant CoV above it."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from ...datatypes import Floats, Indices
from ...model.stage import ModelError
from ..data.groups import group_sums, sampler
from ..statistics import rms
from .student import t_quantile

LEAST_DOF = 3.0
#: So many residuals place a crossover well enough.
MOST_RESIDUALS = 50_000
_CROSSOVER_STEPS = np.linspace(1, 0, 9)


def relative_sd(predicted: Floats, crossover: float) -> Floats:
    """The sd at each prediction, as a multiple of the sd below the crossover."""
    return np.maximum(np.abs(predicted) / crossover, 1.0)


def mean_crossover(residuals: Floats, predicted: Floats) -> float:
    """Average the crossovers that the residuals allow. Beyond the data, scatter grows with the result."""
    crossovers, likelihood = _crossover_likelihoods(residuals, predicted)
    weights = np.exp(likelihood - likelihood.max())
    return float(np.exp(weights @ np.log(crossovers) / weights.sum()))


def significant_crossover(residuals: Floats, predicted: Floats) -> float:
    """The best crossover, or infinity unless the residuals clearly grow with the result."""
    crossovers, likelihood = _crossover_likelihoods(residuals, predicted)
    return float(crossovers[likelihood.argmax()]) if likelihood.max() > likelihood[-1] + 2 else np.inf


def residual_error(observed: Floats, predicted: Floats) -> ModelError:
    """The error that held-out tests show."""
    residuals = observed - predicted
    crossover = significant_crossover(residuals, predicted)
    sd = rms(residuals / relative_sd(predicted, crossover))
    return model_error(sd, crossover, len(observed), additive=observed.min() <= 0)


def model_error(
    sd: float,
    crossover: float,
    dof: float,
    additive: bool,
    parameters: Sequence[str] = (),
    covariance: Floats | None = None,
) -> ModelError:
    """Record an error. With too few degrees of freedom for a variance, keep its 90% interval instead."""
    stretch = t_quantile(max(dof, 1), 0.95) / t_quantile(LEAST_DOF, 0.95) if dof < LEAST_DOF else 1.0
    matrix = [] if covariance is None else ((covariance + covariance.T) / 2 * stretch**2).tolist()
    return ModelError(
        rmse=float(sd * stretch),
        cov=float(sd * stretch / crossover),
        dof=float(max(dof, LEAST_DOF)),
        additive=bool(additive),
        parameters=tuple(parameters),
        covariance=tuple(map(tuple, matrix)),
    )


def sandwich_covariance(
    basis: Floats, sds: Floats, groups: Indices, within: float, between: float
) -> tuple[Floats, Floats]:
    """The covariance of `(errors * sds) @ basis`: the parts from the variances within and between groups."""
    factor = _core.fitting.triangular_factor(basis, weights=sds)
    sums = group_sums(basis * sds[:, None], groups) if between else basis[:0]
    return within * (factor.T @ factor), between * (sums.T @ sums)


def _crossover_likelihoods(residuals: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    """Return crossovers from the least prediction to the largest, and the log likelihood of each."""
    if len(residuals) > MOST_RESIDUALS:
        some = sampler().integers(len(residuals), size=MOST_RESIDUALS)
        residuals, predicted = residuals[some], predicted[some]
    size = np.abs(predicted)
    top = size.max() or 1.0
    crossovers = top * max(size.min() / top, 0.01) ** _CROSSOVER_STEPS
    if rms(residuals) <= 1e-9 * top:  # rounding has no shape worth learning
        return crossovers, np.zeros(len(crossovers))
    return crossovers, _core.fitting.crossover_likelihoods(residuals, predicted, crossovers)
