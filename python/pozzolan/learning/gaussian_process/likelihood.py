"""The covariance matrix of the tests, and the slopes of their marginal likelihood in its settings.

Most terms are a small matrix over batches, one over ages, or the product of two, and are handled in that form.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from ... import _core
from ...datatypes import Floats
from .features import ADDITIVE, LINEAR, QUADRATIC, Features, Points
from .kernel import Kernel, matern


class Layout:
    """What stays the same about a set of tests while the settings change."""

    def __init__(self, features: Features, points: Points) -> None:
        is_first = np.append(
            True, (np.diff(points.groups) != 0) | np.diff(points.features, axis=0).any(axis=1)
        )
        self.batches, self.mixes = np.cumsum(is_first) - 1, points.features[is_first]
        ages, self.ages = np.unique(points.log_ages, return_inverse=True)
        self.lags = np.abs(ages[:, None] - ages)
        #: The pairs of tests that are of one group, and their distances in log age.
        self.pairs = np.nonzero(points.groups[:, None] == points.groups)
        self.pair_lags = np.abs(points.log_ages[self.pairs[0]] - points.log_ages[self.pairs[1]])
        #: The line in log age is the only basis function that differs within a batch. It is 0 if there is none.
        is_line = np.array(features.basis_formulas) == features.age_name
        self.line = points.basis[:, is_line].sum(axis=1)
        #: The covariance of the batches that each other kind of basis function gives, with weights of sd 1.
        self.grams = np.empty((3, len(self.mixes), len(self.mixes)))
        of_batches = points.basis[is_first]
        for kind, gram in zip((LINEAR, QUADRATIC, ADDITIVE), self.grams, strict=True):
            basis = of_batches[:, (features.kinds == kind) & ~is_line]
            np.matmul(basis, basis.T, out=gram)


class Term(NamedTuple):
    """For a part D of the covariance K: the product of D and the weights, and the trace of D over K."""

    product: Floats
    trace: float

    def plus(self, other: "Term") -> "Term":
        return Term(self.product + other.product, self.trace + other.trace)


class Covariance:
    def __init__(self, kernel: Kernel, layout: Layout) -> None:
        self._kernel, self._layout = kernel, layout
        settings = kernel.settings
        distances = kernel.distances(layout.mixes, layout.mixes)
        self._decay = np.exp(-distances)
        self._mixes = (1 + distances) * self._decay
        self._ages = matern(kernel.age_rate * layout.lags)
        self._of_pairs = settings.batch**2 * np.exp(-layout.pair_lags / settings.batch_length)
        self._age_factors = settings.mix**2 + settings.mix_by_age**2 * self._ages

        of_batches = np.tensordot(kernel.kind_sds[LINEAR:] ** 2, layout.grams, 1)
        terms = of_batches, kernel.kind_sds[0] ** 2 + settings.age**2 * self._ages
        factors, line = (self._mixes, self._age_factors), settings.linear * layout.line
        #: The covariance, without the uncertainty of the trend's parameters.
        self.matrix = _core.fitting.expanded(layout.batches, layout.ages, terms, factors, line)
        self.matrix[layout.pairs] += self._of_pairs
        self.matrix[np.diag_indices_from(self.matrix)] += settings.noise**2

    def slopes(self, inverse: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of the log likelihood, and its average information (Gilmour et al., 1995).

        `inverse` is that of the whole covariance, and only its upper triangle is read. `weights` is its product
        with the residuals. Each setting has a `Term`, for the slope of the covariance in that setting.
        """
        layout, kernel, settings = self._layout, self._kernel, self._kernel.settings
        halves = _core.fitting.contracted(
            layout.batches, layout.ages, inverse, (self._mixes, self._age_factors)
        )
        # The inverse and the weights are summed by batch and by age: plainly, and times the other factor.
        by_batches, by_ages, by_aged_batches, by_mixed_ages = (half + half.T for half in halves)
        cells = np.zeros((len(layout.mixes), len(layout.lags)))
        np.add.at(cells, (layout.batches, layout.ages), weights)
        mixed_cells = self._mixes @ cells
        first, second = layout.pairs
        at_pairs = inverse[np.minimum(first, second), np.maximum(first, second)]

        def over_batches(matrix: Floats, factor: float) -> Term:
            product = factor * (matrix @ cells.sum(axis=1))
            return Term(product[layout.batches], factor * float(np.vdot(matrix, by_batches)))

        def over_ages(matrix: Floats) -> Term:
            return Term((matrix @ cells.sum(axis=0))[layout.ages], float(np.vdot(matrix, by_ages)))

        def times_mixes(matrix: Floats) -> Term:
            product = (mixed_cells @ matrix)[layout.batches, layout.ages]
            return Term(product, float(np.vdot(matrix, by_mixed_ages)))

        def over_pairs(values: Floats) -> Term:
            return Term(
                np.asarray(np.bincount(first, values * weights[second]), float), float(values @ at_pairs)
            )

        linear, quadratic, additive = map(over_batches, layout.grams, 2 * kernel.kind_sds[LINEAR:] ** 2)
        line = np.sqrt(2) * settings.linear * layout.line
        lags = kernel.age_rate * layout.lags
        stretch = lags**2 * np.exp(-lags)
        terms = [
            times_mixes(np.full_like(lags, 2 * settings.mix**2)),
            times_mixes(2 * settings.mix_by_age**2 * self._ages),
            over_ages(2 * settings.age**2 * self._ages),
            over_pairs(2 * self._of_pairs),
            Term(2 * settings.noise**2 * weights, 2 * settings.noise**2 * float(np.trace(inverse))),
            linear.plus(Term(line * (line @ weights), float(line @ times(inverse, line)))),
            quadratic,
            additive,
            times_mixes(settings.mix_by_age**2 * stretch).plus(over_ages(settings.age**2 * stretch)),
            over_pairs(self._of_pairs * layout.pair_lags / settings.batch_length),
            *self._length_terms(by_aged_batches, cells),
        ]
        products, traces = (np.array(each) for each in zip(*terms, strict=True))
        information = products @ blas.dsymm(0.5, inverse.T, products.T, lower=True)
        return (products @ weights - traces) / 2, information

    def _length_terms(self, by_aged_batches: Floats, cells: Floats) -> Iterator[Term]:
        """A feature's slope is a weighted (a - b)², which a² - 2ab + b² turns into products of matrices."""
        layout, kernel = self._layout, self._kernel
        scaled = layout.mixes * kernel.rates
        own = scaled[layout.batches]
        of_weights = self._decay[layout.batches]
        of_weights *= (self._age_factors @ cells.T)[layout.ages]
        products = own * (own * of_weights.sum(axis=1)[:, None] - 2 * (of_weights @ scaled))
        products += of_weights @ scaled**2
        of_inverse = self._decay * by_aged_batches
        traces = 2 * (of_inverse.sum(axis=1) @ scaled**2 - (scaled * (of_inverse @ scaled)).sum(axis=0))
        for owner in range(len(kernel.lengths)):
            is_own = kernel.features.owners == owner
            yield Term(products[:, is_own].sum(axis=1), float(traces[is_own].sum()))


def times(upper: Floats, vector: Floats) -> Floats:
    """Multiply a symmetric matrix, of which only the upper triangle is read, by `vector`."""
    product: Floats = blas.dsymv(1, upper.T, vector, lower=True)
    return product
