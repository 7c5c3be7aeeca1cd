"""The distributions whose inverses have a closed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..checks import choice, refusal
from ..datatypes import Value
from ..formula.graph import Node, apply, where
from ..notes import Option
from .base import Parameter, as_value, observations
from .draw import Draw
from .figures import WithFigures
from .fitting import ByMoments, positive_observations, scipy_stats
from .numerics import bisect


class Normal(WithFigures):
    """A normal distribution. A `std` of 0 is a constant."""

    names = ("mean", "std")
    standard: ClassVar = {"mean": 0.0, "std": 1.0}

    def __init__(self, mean: Parameter, std: Parameter) -> None:
        super().__init__(mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Take the mean and the sample standard deviation of `data`."""
        values = observations("data", data, least=2)
        return cls(values.mean(), values.std(ddof=1))

    def _check(self, mean: Value, std: Value) -> None:
        self.refuse(std < 0, "the std is negative; give a standard deviation of 0 or more")

    def _plain_moments(self) -> tuple[Value, Value]:
        return self.values[0], self.values[1]

    def frozen(self, mean: Value, std: Value) -> Any:
        return scipy_stats().norm(mean, std)

    def inverse(self, draw: Draw, mean: Node, std: Node) -> Node:
        return mean + std * draw.score

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        return _normal_between(draw, low, high, *parameters)

    def support(self) -> tuple[Value, Value]:
        mean, std = self.values[:2]
        return np.where(std == 0, mean, -np.inf), np.where(std == 0, mean, np.inf)


def _normal_between(draw: Draw, low: Node, high: Node, mean: Node, std: Node) -> Node:
    start, end = where(std > 0, (low - mean) / std, -1), where(std > 0, (high - mean) / std, 1)
    return mean + std * draw.score_between(start, end)


class LogNormal(WithFigures):
    """A lognormal distribution, by the `mean` and `std` of the variable itself, not of its logarithm."""

    names = ("mean", "std")

    def __init__(self, mean: Parameter, std: Parameter) -> None:
        super().__init__(mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Take the mean and the sample standard deviation of the logarithms of `data`."""
        logs = np.log(positive_observations(data))
        variance = logs.var(ddof=1)
        mean = math.exp(logs.mean() + variance / 2)
        return cls(mean, mean * math.sqrt(math.expm1(variance)))

    def _plain_moments(self) -> tuple[Value, Value]:
        return self.values[0], self.values[1]

    def frozen(self, mean: Value, std: Value) -> Any:
        variance = np.log1p(np.divide(std, mean) ** 2)
        return scipy_stats().lognorm(np.sqrt(variance), scale=mean * np.exp(-variance / 2))

    def _check(self, mean: Value, std: Value) -> None:
        self.refuse(std < 0, "the std is negative; give a standard deviation of 0 or more")
        self.refuse(
            (mean < 0) | ((mean == 0) & (std > 0)), "the mean must be above 0: it is the variable's own"
        )

    def inverse(self, draw: Draw, mean: Node, std: Node) -> Node:
        return mean * unit_lognormal(draw.score, where(std > 0, std / mean, std))

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        mean, std = parameters
        variance = _log_variance(where(std > 0, std / mean, std))
        start, end = (apply("log", where(std > 0, apply("at_least", x, 0) / mean, 1)) for x in (low, high))
        return mean * apply(
            "exp", _normal_between(draw, start, end, -0.5 * variance, apply("sqrt", variance))
        )

    def support(self) -> tuple[Value, Value]:
        mean, std = self.values[:2]
        return np.where(std == 0, mean, 0), np.where(std == 0, mean, np.inf)


def _log_variance(cov: Node) -> Node:
    square = cov * cov
    return where(square < 1e-4, square * (1 - square * (1 / 2 - square / 3)), apply("log", 1 + square))


def unit_lognormal(score: Node, cov: Node) -> Node:
    """A lognormal factor of mean 1."""
    variance = _log_variance(cov)
    return apply("exp", apply("sqrt", variance) * score + -0.5 * variance)


class Uniform(WithFigures):
    """Equally likely anywhere from `low` to `high`."""

    names = ("low", "high")
    standard: ClassVar = {"low": 0.0, "high": 1.0}

    def __init__(self, low: Parameter, high: Parameter) -> None:
        super().__init__(low, high)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Reach one average gap beyond the least and the greatest of `data`, which is unbiased."""
        values = observations("data", data, least=2)
        gap = np.ptp(values) / (len(values) - 1)
        return cls(values.min() - gap, values.max() + gap)

    def _check(self, low: Value, high: Value) -> None:
        self.refuse(low > high, "low is above high; swap them")

    def frozen(self, low: Value, high: Value) -> Any:
        return scipy_stats().uniform(low, high - low)

    def inverse(self, draw: Draw, low: Node, high: Node) -> Node:
        return low + (high - low) * draw.below

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        return self.inverse(draw, apply("max", low, parameters[0]), apply("min", high, parameters[1]))

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high


class Triangular(WithFigures):
    """From `low` to `high`, and likeliest at `mode`."""

    names = ("low", "mode", "high")

    def __init__(self, low: Parameter, mode: Parameter, high: Parameter) -> None:
        super().__init__(low, mode, high)

    def frozen(self, low: Value, mode: Value, high: Value) -> Any:
        with np.errstate(invalid="ignore"):
            return scipy_stats().triang(np.divide(mode - low, high - low), low, high - low)

    def _check(self, low: Value, mode: Value, high: Value) -> None:
        self.refuse((low > mode) | (mode > high), "the order must be low <= mode <= high")

    def inverse(self, draw: Draw, low: Node, mode: Node, high: Node) -> Node:
        span = high - low
        rising = draw.below * span < mode - low
        step = apply(
            "sqrt", where(rising, draw.below * (span * (mode - low)), draw.above * (span * (high - mode)))
        )
        return where(rising, low + step, high - step)

    def split(self, x: Node, low: Node, mode: Node, high: Node) -> tuple[Node, Node]:
        span = high - low
        below = where(x <= low, 0, (x - low) ** 2 / (span * (mode - low)))
        above = where(x >= high, 0, (high - x) ** 2 / (span * (high - mode)))
        return where(x <= mode, below, 1 - above), where(x <= mode, 1 - below, above)

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high


class Weibull(ByMoments):
    """P(X > x) = exp(-(x / scale)**shape). Give `shape` and `scale`, or `mean` and `std`."""

    names = ("shape", "scale")
    standard: ClassVar = {"scale": 1.0}

    def __init__(
        self,
        shape: Parameter | None = None,
        scale: Parameter | None = None,
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> None:
        self._declare(shape, scale, mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Fit by maximum likelihood. The logarithm of a Weibull variable is a Gumbel one."""
        location, scale = scipy_stats().gumbel_l.fit(np.log(positive_observations(data)))
        return cls(1 / scale, math.exp(location))

    def _from_moments(self, mean: Value, std: Value) -> tuple[Value, Value]:
        from scipy.special import gamma, gammaln

        target = np.log1p((std / mean) ** 2)
        log_inverse = bisect(
            lambda t: gammaln(1 + 2 * np.exp(t)) - 2 * gammaln(1 + np.exp(t)) < target, -20.0, 5.0
        )
        inverse = np.exp(np.where(np.isnan(target), np.nan, log_inverse))
        return 1 / inverse, mean / gamma(1 + inverse)

    def _check(self, shape: Value, scale: Value) -> None:
        self.refuse((shape <= 0) | (scale <= 0), "the shape and the scale must be above 0")

    def frozen(self, shape: Value, scale: Value) -> Any:
        return scipy_stats().weibull_min(shape, scale=scale)

    def inverse(self, draw: Draw, shape: Node, scale: Node) -> Node:
        return scale * apply("exp", draw.gumbel() * (1 / shape))

    def split(self, x: Node, shape: Node, scale: Node) -> tuple[Node, Node]:
        return _exponential_split((apply("at_least", x, 0) / scale) ** shape)

    def support(self) -> tuple[Value, Value]:
        return 0.0, math.inf


def _exponential_split(x: Node) -> tuple[Node, Node]:
    return -apply("expm1", -x), apply("exp", -x)


class Gumbel(ByMoments):
    """The extreme-value distribution of the "largest" or the "smallest" of many.

    Give `location`, which is its mode, and `scale`; or `mean` and `std`.
    """

    names = ("location", "scale")
    standard: ClassVar = {"location": 0.0, "scale": 1.0}

    def __init__(
        self,
        location: Parameter | None = None,
        scale: Parameter | None = None,
        kind: str = "largest",
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> None:
        self.kind = self.variant = choice(Option("kind"), kind, ("largest", "smallest"))
        self._declare(location, scale, mean, std)

    @classmethod
    def fit(cls, data: ArrayLike, kind: str = "largest") -> Self:
        """Fit by maximum likelihood."""
        family = scipy_stats().gumbel_l if kind == "smallest" else scipy_stats().gumbel_r
        location, scale = family.fit(observations("data", data, least=2))
        return cls(location, scale, kind)

    def _from_moments(self, mean: Value, std: Value) -> tuple[Value, Value]:
        scale = std * (math.sqrt(6) / math.pi)
        return mean + np.euler_gamma * (scale if self.kind == "smallest" else -scale), scale

    def _check(self, location: Value, scale: Value) -> None:
        self.refuse(scale <= 0, "the scale must be above 0")

    def frozen(self, location: Value, scale: Value) -> Any:
        return (scipy_stats().gumbel_l if self.kind == "smallest" else scipy_stats().gumbel_r)(
            location, scale
        )

    def inverse(self, draw: Draw, location: Node, scale: Node) -> Node:
        if self.kind == "smallest":
            return location + scale * draw.gumbel()
        return location - scale * draw.mirrored().gumbel()

    def split(self, x: Node, location: Node, scale: Node) -> tuple[Node, Node]:
        if self.kind == "smallest":
            return _exponential_split(apply("exp", (x - location) / scale))
        return _exponential_split(apply("exp", (location - x) / scale))[::-1]

    def _call_text(self, arguments: list[str]) -> str:
        return super()._call_text([*arguments, f"kind={self.kind!r}"])


def scattered(values: Any, scatter: object) -> Normal:
    """Return a normal about `values`. `scatter` is its sd, or a share of the value as in "3%".

    A dose of exactly 0 stays 0.
    """
    centre = as_value("the value", values)
    if isinstance(scatter, str):
        try:
            number = float(scatter.strip().removesuffix("%"))
        except ValueError:
            wanted = "an sd such as 0.02, or a share such as '3%'"
            raise refusal("bad_scatter", Option("scatter"), wanted, scatter) from None
        scatter = number / 100 * np.abs(centre) if "%" in scatter else number
    return Normal(values, as_value("the scatter", scatter) * (centre != 0))
