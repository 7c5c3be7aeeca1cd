"""Replicate specimens. They share the equation's misfit at their mix, so a calibration fits their mean."""

import numpy as np

from ...datatypes import Floats, Indices
from ..data.dataset import Dataset
from ..data.groups import mix_codes, representatives
from ..statistics import rms
from ..uncertainty.residuals import mean_crossover, relative_sd
from .posterior import Posterior


class Replicates:
    """The mean `y` of the specimens of each mix `x`; `codes` tells which mean each test went into."""

    def __init__(self, data: Dataset) -> None:
        self.codes: Indices = np.arange(len(data))
        if data.mixes < len(data):
            codes = mix_codes([*data.x.T, data.groups])
            if codes.max() >= 2:  # fewer means would show no scatter
                self.codes = codes
        first, counts = representatives(self.codes), np.bincount(self.codes)
        self.x, self.groups = data.x.T.take(first, axis=1).T, data.groups[first]
        self.y: Floats = np.bincount(self.codes, data.y) / counts
        self.counts, self._specimens = counts, data.y
        self._within = data.y - self.y[self.codes]
        self._within_dof = len(data) - len(counts)
        #: The part of the specimens' variance that is left in a mean.
        self._left = float(np.mean(1 / counts))
        variance = self._left * (self._within @ self._within) / max(self._within_dof, 1)
        #: Means scatter at least as their specimens make them, less an allowance for how well that is known.
        self.least_sd = 0.7 * float(np.sqrt(variance))

    def scatter(self, posterior: Posterior) -> tuple[float, float, float]:
        """The sd, crossover and degrees of freedom of one new specimen of a new mix."""
        fitted = posterior.predicted[self.codes]
        crossover = mean_crossover(self._specimens - fitted, fitted)
        spread = relative_sd(posterior.predicted, crossover)
        of_means = (posterior.noise.sd * rms(posterior.spread / spread)) ** 2
        if not self._within_dof:
            return np.sqrt(of_means), crossover, posterior.noise.dof
        averaged_away = (1 - self._left) * np.sum((self._within / spread[self.codes]) ** 2) / self._within_dof
        variance = of_means + averaged_away
        dof = variance**2 / (of_means**2 / posterior.noise.dof + averaged_away**2 / self._within_dof)
        return np.sqrt(variance), crossover, dof
