"""What a distribution tells of itself: its moments, its probabilities and samples."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..checks import whole
from ..datatypes import Array, Floats, Value
from ..formula.graph import Node, apply
from ..notes import Option
from .base import Distribution, as_value, in_doubles
from .draw import Draw
from .numerics import bisect, expectation


class WithFigures(Distribution):
    """The figures of a distribution, with random parameters averaged out."""

    #: Whether its density has no kink, and its quantiles are not read from a table.
    has_smooth_inverse = False

    @property
    def mean(self) -> Value:
        """The mean, after any truncation."""
        return self._for_rows(self._moments()[0])

    @property
    def std(self) -> Value:
        """The standard deviation, after any truncation."""
        return self._for_rows(self._moments()[1])

    def cdf(self, x: ArrayLike) -> Value:
        """Return the probability of a value of at most `x`."""
        return self._marginal(type(self)._cdf, in_doubles(as_value("x", x)))

    def pdf(self, x: ArrayLike) -> Value:
        """Return the density at `x`; for a discrete distribution, the probability of `x`."""
        return self._marginal(type(self)._pdf, in_doubles(as_value("x", x)))

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Floats:
        """Return `n` independent values, along the first axis. Without a seed, each call gives new ones."""
        generator, shape = np.random.default_rng(seed), (whole(Option("n"), n), *self.rows_shape)
        scores = generator.standard_normal((self._random_count(), *shape))
        fixed = self._given(iter(scores)) if self.parents else self
        return np.asarray(fixed._drawn(generator, shape))

    def _drawn(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self._run(_at_uniform, generator.random(shape))

    def _quantile(self, level: Value) -> Value:
        if not self.parents:
            return super()._quantile(level)
        # Cantelli's inequality brackets a quantile.
        (mean, std), inside = self._moments(), np.clip(level, 1e-15, 1 - 1e-15)
        low, high = mean - std * np.sqrt(1 / inside), mean + std * np.sqrt(1 / (1 - inside))
        return self._for_rows(bisect(lambda x: self.cdf(x) < inside, low, high, 48))

    def _marginal(self, function: Callable[[Self, Value], Value], x: Value) -> Value:
        """Average a function of the distribution and `x` over the random parameters, if there are any."""
        shape = self._shape_with(x)
        with np.errstate(all="ignore"):
            if not self.parents:
                return self._for_rows(function(self, x))
            average = expectation(lambda z: function(self._given(iter(z)), x), self._random_count(), shape)
        return self._for_rows(average)

    def _moments(self) -> tuple[Value, Value]:
        if not (self.is_truncated or self.parents):
            return self._plain_moments()
        dimensions = self._random_count() + self.is_truncated

        def moments_at(scores: Array) -> tuple[Value, Value]:
            """The mean and the sd that remain once these scores are drawn."""
            fixed = self._given(iter(scores))
            return (fixed.at_score(scores[-1]), 0.0) if self.is_truncated else fixed._plain_moments()

        def square(scores: Array) -> Value:
            own_mean, own_std = moments_at(scores)
            return (own_mean - mean) ** 2 + own_std**2  # the law of total variance

        grid = dimensions, self.rows_shape, self.has_smooth_inverse and not self.parents
        mean = expectation(lambda scores: moments_at(scores)[0], *grid)
        return mean, np.sqrt(expectation(square, *grid))

    def _plain_moments(self) -> tuple[Value, Value]:
        """The mean and the sd, with no truncation and at the parameters' medians."""
        raise NotImplementedError

    def _cdf(self, x: Value) -> Value:
        raise NotImplementedError

    def _pdf(self, x: Value) -> Value:
        raise NotImplementedError

    def _for_rows(self, value: Value) -> Value:
        """Return a float for one case, or a new array with a value for each row. A missing parameter gives NaN."""
        if shape := self._shape_with(value):
            value = np.array(np.broadcast_to(value, shape), float)
        for parameter in self.values:
            if not isinstance(parameter, float) or math.isnan(parameter):
                value = np.where(np.isnan(parameter), np.nan, value)
        return value if shape else float(value)


def _at_uniform(distribution: Distribution, uniform: Node, parameters: list[Node]) -> Node:
    return distribution.node(parameters, Draw.from_uniform(apply("at_least", uniform, 2.0**-53)), 0)
