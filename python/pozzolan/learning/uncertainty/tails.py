"""The scale and the degrees of freedom of Student's t that held-out tests support."""

import math

import numpy as np

from ...datatypes import Floats, Indices
from .predictive import Predictive
from .student import t_quantile

#: Multiples of the residuals' root mean square, and reciprocals of the degrees of freedom. Each is equally likely.
FACTORS = np.geomspace(0.4, 1.6, 21)
HEAVINESS = np.linspace(0.005, 1 / 6, 6)
#: With this many mixes, a long low tail is half believed.
TAIL_MIXES = 30


def student_fit(
    observed: Floats, predicted: Floats, sds: Floats, groups: Indices, additive: bool
) -> tuple[float, float]:
    """Return the posterior means of a factor on `sds`, and of the degrees of freedom.

    The degrees of freedom also allow for how few mixes the scale comes from.
    """
    mixes = int(groups.max()) + 1
    usable = (sds > 0) & (additive | (predicted > 0))
    if not usable.any():
        return 1.0, mixes - 1.0
    observed, predicted, sds = observed[usable], predicted[usable], sds[usable]
    trials = Predictive.about(predicted, FACTORS[:, None] * sds, np.inf, additive)
    squares, log_scales = trials.scores(observed) ** 2, np.log(trials.scale).mean(axis=1)
    log_density = np.array([_log_t(squares, 1 / heaviness) - log_scales for heaviness in HEAVINESS])
    # The tests of a mix count as more than one and fewer than all.
    density = np.exp((log_density - log_density.max()) * np.sqrt(mixes * len(sds)))
    factor = np.exp(np.average(np.log(FACTORS), weights=density.sum(axis=0)))
    heaviness = np.average(HEAVINESS, weights=density.sum(axis=1))
    # A design rests on the low tail. If that is longer than the fit, the scale goes up to half of the way.
    scores = Predictive.about(predicted, factor * sds, np.inf, additive).scores(observed)
    shortfall = np.clip(np.quantile(scores, 0.05) / t_quantile(1 / heaviness, 0.05), 1, 2)
    factor *= shortfall ** (mixes / (mixes + TAIL_MIXES) / 2)
    return float(factor), float(1 / (heaviness + 1 / max(mixes - 1, 1)))


def _log_t(squares: Floats, dof: float) -> Floats:
    """The mean log density of Student's t along each row of squared scores, less a constant."""
    level = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(dof) / 2
    return np.asarray(level - (dof + 1) / 2 * np.log1p(squares / dof).mean(axis=1))
