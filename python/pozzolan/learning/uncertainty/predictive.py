"""The distribution of a new test about a model's prediction, in closed form, as `propagate` draws it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...datatypes import Floats, Value
from ...model import ModelError
from .student import student_cdf


class Predictive(NamedTuple):
    """A value is `centre + scale * score` or, if `logarithmic`, the exponential of that.

    The score has Student's t distribution, which is normal if `dof` is infinite.
    """

    centre: Floats
    scale: Floats
    dof: Value
    logarithmic: bool

    @classmethod
    @np.errstate(all="ignore")
    def about(cls, mean: Floats, sd: Floats, dof: Value, additive: bool) -> "Predictive":
        if additive:
            return cls(mean, sd, dof, False)
        variance = np.log1p((sd / mean) ** 2)
        return cls(np.log(mean) - variance / 2, np.sqrt(variance), dof, True)

    @np.errstate(all="ignore")
    def scores(self, values: ArrayLike) -> Floats:
        transformed = np.log(np.maximum(values, 0)) if self.logarithmic else np.asarray(values)
        return np.asarray((transformed - self.centre) / self.scale)

    @np.errstate(over="ignore")
    def values(self, scores: ArrayLike) -> Floats:
        transformed = self.centre + self.scale * np.asarray(scores)
        return np.asarray(np.exp(transformed) if self.logarithmic else transformed)

    def share_below(self, values: ArrayLike) -> Floats:
        return student_cdf(self.dof, self.scores(values))

    def share_above(self, values: ArrayLike) -> Floats:
        return student_cdf(self.dof, -self.scores(values))

    @property
    def mean(self) -> Floats:
        """The mean as a model states it: that of a lognormal, whatever the degrees of freedom."""
        return np.exp(self.centre + self.scale**2 / 2) if self.logarithmic else self.centre

    @property
    def std(self) -> Floats:
        variance = self.scale**2 / (1 - 2 / self.dof)
        return self.mean * np.sqrt(np.expm1(variance)) if self.logarithmic else np.sqrt(variance)

    def quantile(self, share: float) -> Floats:
        from scipy.special import stdtrit

        return self.values(stdtrit(np.minimum(self.dof, 1e12), share))


def ranks(observed: Floats, predicted: Floats, sds: Floats, error: ModelError) -> Floats:
    """Return the probability of a result below each test, given the sds of `error` there."""
    distribution = Predictive.about(predicted, sds, error.dof or np.inf, error.additive)
    return completed(distribution.share_below(observed), observed, predicted)


def completed(shares: Floats, observed: Floats, predicted: Floats) -> Floats:
    """Give a rank of 0 or 1 to each test that has none. Where the model gives no interval, no test is inside one."""
    return np.where(np.isnan(shares), observed > predicted, shares)
