"""The distributions whose inverses have a closed form."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..checks import choice, refusal
from ..datatypes import Array, Value
from ..formula.graph import Node, apply, where
from ..notes import Option
from .base import Parameter, ParameterValue, as_value, held, observations
from .draw import Draw, NormalPart
from .figures import WithFigures
from .fitting import ByMoments, positive_observations, scipy_stats
from .numerics import bisect

_ZETA_OF_3 = 1.2020569031595942


class ClosedForm(WithFigures):
    """A distribution whose probabilities and density are graphs too."""

    has_smooth_inverse = True
    #: From a value and nodes for the parameters, to the density there.
    density: Callable[..., Node]

    def share_between(self, x: Node, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        """The probability from `low` to `x`, over that from `low` to `high`."""
        return self.probability_between(low, x, parameters) / self.probability_between(low, high, parameters)

    def density_between(self, x: Node, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        return self.density(x, *parameters) / self.probability_between(low, high, parameters)

    def _cdf(self, x: Value) -> Value:
        shares, (least, greatest) = self._run(ClosedForm._cdf_graph, x), self.support()
        if np.any(is_constant := least == greatest):
            return np.where(is_constant, np.heaviside(x - least, 1), shares)
        return shares

    def _pdf(self, x: Value) -> Value:
        density, (least, greatest) = self._run(ClosedForm._pdf_graph, x), self.support()
        if np.any(is_constant := least == greatest):
            return np.where(is_constant, np.where(x == least, np.inf, np.where(np.isnan(x), x, 0)), density)
        return density

    def _quantile(self, level: Value) -> Value:
        values, (least, greatest) = super()._quantile(level), self.support()
        if not self.parents and np.any(is_constant := least == greatest):
            return self._for_rows(np.where(is_constant & ~np.isnan(level), least, values))
        return values

    def _cdf_graph(self, x: Node, parameters: list[Node]) -> Node:
        if not self.is_truncated:
            return self.split(x, *parameters)[0]
        *own, low, high = parameters
        return where(x <= low, 0, where(x >= high, 1, held(self.share_between(x, low, high, own), 0, 1)))

    def _pdf_graph(self, x: Node, parameters: list[Node]) -> Node:
        if not self.is_truncated:
            return self.density(x, *parameters)
        *own, low, high = parameters
        return where(x < low, 0, where(x > high, 0, self.density_between(x, low, high, own)))


class _OfNormalScore(ClosedForm):
    """A rising function of a normal score, by its `mean` and `std`. A truncation may lie far out in its tail."""

    #: From a value and nodes for the parameters, to its score, and the score's rise for each unit of the value.
    score: Callable[..., tuple[Node, Node]]

    def split(self, x: Node, mean: Node, std: Node) -> tuple[Node, Node]:
        score, _ = self.score(x, mean, std)
        return apply("normal_cdf", score), apply("normal_cdf", -score)

    def density(self, x: Node, mean: Node, std: Node) -> Node:
        score, rise = self.score(x, mean, std)
        return apply("exp", -0.5 * score * score) * (rise / math.sqrt(math.tau))

    def share_between(self, x: Node, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        score, start, end = (self.score(each, *parameters)[0] for each in (x, low, high))
        return NormalPart.between(start, end).share_below(score)

    def density_between(self, x: Node, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        (score, rise), (start, _), (end, _) = (self.score(each, *parameters) for each in (x, low, high))
        return NormalPart.between(start, end).density(score) * rise

    def _plain_moments(self) -> tuple[Value, Value]:
        return self.values[0], self.values[1]


class Normal(_OfNormalScore):
    """A normal distribution. A `std` of 0 is a constant."""

    names = ("mean", "std")
    standard: ClassVar = {"mean": 0.0, "std": 1.0}

    def __init__(self, mean: Parameter, std: Parameter) -> None:
        super().__init__(mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Take the mean and the sample standard deviation of `data`."""
        values = observations("data", data, must_vary=True)
        return cls(*_mean_and_std(values))

    def _check(self, mean: Value, std: Value) -> None:
        self.refuse(std < 0, "the std is negative; give a standard deviation of 0 or more")

    def score(self, x: Node, mean: Node, std: Node) -> tuple[Node, Node]:
        return (x - mean) / std, 1 / std

    def inverse(self, draw: Draw, mean: Node, std: Node) -> Node:
        return mean + std * draw.score

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        return _normal_between(draw, low, high, *parameters)

    def support(self) -> tuple[Value, Value]:
        mean, std = self.values[:2]
        return np.where(std == 0, mean, -np.inf), np.where(std == 0, mean, np.inf)


def _mean_and_std(values: Array) -> tuple[float, float]:
    """For a short list, this takes a third of the time of numpy's `mean` and `std`."""
    mean = float(values.sum()) / len(values)
    deviations = values - mean
    deviations *= deviations
    return mean, math.sqrt(deviations.sum() / (len(values) - 1))


def _normal_between(draw: Draw, low: Node, high: Node, mean: Node, std: Node) -> Node:
    start, end = where(std > 0, (low - mean) / std, -1), where(std > 0, (high - mean) / std, 1)
    return mean + std * draw.score_between(start, end)


class LogNormal(_OfNormalScore):
    """A lognormal distribution, by the `mean` and `std` of the variable itself, not of its logarithm."""

    names = ("mean", "std")

    def __init__(self, mean: Parameter, std: Parameter) -> None:
        super().__init__(mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Take the mean and the sample standard deviation of the logarithms of `data`."""
        centre, sigma = _mean_and_std(np.log(positive_observations(data)))
        mean = math.exp(centre + sigma**2 / 2)
        return cls(mean, mean * math.sqrt(math.expm1(sigma**2)))

    def score(self, x: Node, mean: Node, std: Node) -> tuple[Node, Node]:
        variance = _log_variance(mean, std)
        sigma, log = apply("sqrt", variance), apply("log", apply("at_least", x, 0) / mean)
        return (log + 0.5 * variance) / sigma, where(x > 0, 1 / (sigma * x), 0)

    def _check(self, mean: Value, std: Value) -> None:
        self.refuse(std < 0, "the std is negative; give a standard deviation of 0 or more")
        self.refuse(
            (mean < 0) | ((mean == 0) & (std > 0)), "the mean must be above 0: it is the variable's own"
        )

    def inverse(self, draw: Draw, mean: Node, std: Node) -> Node:
        variance = _log_variance(mean, std)
        return mean * apply("exp", apply("sqrt", variance) * draw.score + -0.5 * variance)

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        mean, std = parameters
        variance = _log_variance(mean, std)
        start, end = (apply("log", where(std > 0, apply("at_least", x, 0) / mean, 1)) for x in (low, high))
        return mean * apply(
            "exp", _normal_between(draw, start, end, -0.5 * variance, apply("sqrt", variance))
        )

    def support(self) -> tuple[Value, Value]:
        mean, std = self.values[:2]
        return np.where(std == 0, mean, 0), np.where(std == 0, mean, np.inf)


def _log_variance(mean: Node, std: Node) -> Node:
    cov = where(std > 0, std / mean, std)  # a constant may be 0
    square = cov * cov
    return where(square < 1e-4, square * (1 - square * (1 / 2 - square / 3)), apply("log", 1 + square))


class Uniform(ClosedForm):
    """Equally likely anywhere from `low` to `high`."""

    names = ("low", "high")
    low, high = ParameterValue(), ParameterValue()
    standard: ClassVar = {"low": 0.0, "high": 1.0}

    def __init__(self, low: Parameter, high: Parameter) -> None:
        super().__init__(low, high)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Reach one average gap beyond the least and the greatest of `data`, which is unbiased."""
        values = observations("data", data, must_vary=True)
        least, greatest = float(values.min()), float(values.max())
        gap = (greatest - least) / (len(values) - 1)
        return cls(least - gap, greatest + gap)

    def _check(self, low: Value, high: Value) -> None:
        self.refuse(low > high, "low is above high; swap them")

    def _plain_moments(self) -> tuple[Value, Value]:
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    def split(self, x: Node, low: Node, high: Node) -> tuple[Node, Node]:
        return held((x - low) / (high - low), 0, 1), held((high - x) / (high - low), 0, 1)

    def density(self, x: Node, low: Node, high: Node) -> Node:
        return where(x < low, 0, where(x > high, 0, 1 / (high - low)))

    def inverse(self, draw: Draw, low: Node, high: Node) -> Node:
        return low + (high - low) * draw.below

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        return self.inverse(draw, apply("max", low, parameters[0]), apply("min", high, parameters[1]))

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high


class Triangular(ClosedForm):
    """From `low` to `high`, and likeliest at `mode`."""

    names = ("low", "mode", "high")
    low, mode, high = ParameterValue(), ParameterValue(), ParameterValue()
    has_smooth_inverse = False

    def __init__(self, low: Parameter, mode: Parameter, high: Parameter) -> None:
        super().__init__(low, mode, high)

    def _plain_moments(self) -> tuple[Value, Value]:
        rise, fall = self.mode - self.low, self.high - self.mode
        return self.mode + (fall - rise) / 3, np.sqrt((rise**2 + rise * fall + fall**2) / 18)

    def density(self, x: Node, low: Node, mode: Node, high: Node) -> Node:
        height = where(x < mode, (x - low) / (mode - low), where(x > mode, (high - x) / (high - mode), 1))
        return apply("at_least", height, 0) * (2 / (high - low))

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
        return _triangle_below(x, low, mode, high), _triangle_below(-x, -high, -mode, -low)

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high


def _triangle_below(x: Node, low: Node, mode: Node, high: Node) -> Node:
    """The area is summed from the low end, so it keeps its digits even if the mode lies at that end."""
    rising = (x - low) ** 2 / (mode - low)
    falling = (mode - low) + (x - mode) * (1 + (high - x) / (high - mode))
    inside = apply("at_most", where(x <= mode, rising, falling) / (high - low), 1)
    return where(x <= low, 0, where(x >= high, 1, inside))


class Weibull(ClosedForm, ByMoments):
    """P(X > x) = exp(-(x / scale)**shape). Give `shape` and `scale`, or `mean` and `std`."""

    names = ("shape", "scale")
    shape, scale = ParameterValue(), ParameterValue()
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
        from scipy.special import gamma

        target = np.log1p((std / mean) ** 2)
        log_inverse = bisect(lambda t: _weibull_spread(np.exp(t)) < target, -20.0, 5.0)
        inverse = np.exp(np.where(np.isnan(target), np.nan, log_inverse))
        return 1 / inverse, mean / gamma(1 + inverse)

    def _check(self, shape: Value, scale: Value) -> None:
        self.refuse((shape <= 0) | (scale <= 0), "the shape and the scale must be above 0")

    def _plain_moments(self) -> tuple[Value, Value]:
        from scipy.special import gamma

        with np.errstate(over="ignore"):
            mean = self.scale * gamma(1 + 1 / self.shape)
            return mean, mean * np.sqrt(np.expm1(_weibull_spread(1 / self.shape)))

    def density(self, x: Node, shape: Node, scale: Node) -> Node:
        ratio = apply("at_least", x, 0) / scale
        above = apply("exp", -(ratio**shape))
        return where(x < 0, 0, where(above > 0, shape / scale * ratio ** (shape - 1) * above, 0))

    def inverse(self, draw: Draw, shape: Node, scale: Node) -> Node:
        return scale * apply("exp", draw.gumbel() * (1 / shape))

    def split(self, x: Node, shape: Node, scale: Node) -> tuple[Node, Node]:
        return _exponential_split((apply("at_least", x, 0) / scale) ** shape)

    def support(self) -> tuple[Value, Value]:
        return 0.0, math.inf


def _weibull_spread(t: Value) -> Array:
    """log(1 + CoV²) at a shape of 1/t. The two terms cancel where t is small, so there it is Taylor's series."""
    from scipy.special import gammaln

    series = t * t * (math.pi**2 / 6 - t * (2 * _ZETA_OF_3 - t * (3.5 * math.pi**4 / 90)))
    return np.where(t < 3e-4, series, gammaln(1 + 2 * t) - 2 * gammaln(1 + t))


def _exponential_split(x: Node) -> tuple[Node, Node]:
    return -apply("expm1", -x), apply("exp", -x)


class Gumbel(ClosedForm, ByMoments):
    """The extreme-value distribution of the "largest" or the "smallest" of many.

    Give `location`, which is its mode, and `scale`; or `mean` and `std`.
    """

    names = ("location", "scale")
    location, scale = ParameterValue(), ParameterValue()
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
        location, scale = family.fit(observations("data", data, must_vary=True))
        return cls(location, scale, kind)

    def _from_moments(self, mean: Value, std: Value) -> tuple[Value, Value]:
        scale = std * (math.sqrt(6) / math.pi)
        return mean + np.euler_gamma * (scale if self.kind == "smallest" else -scale), scale

    def _check(self, location: Value, scale: Value) -> None:
        self.refuse(scale <= 0, "the scale must be above 0")

    def _plain_moments(self) -> tuple[Value, Value]:
        offset = np.euler_gamma * (-self.scale if self.kind == "smallest" else self.scale)
        return self.location + offset, self.scale * (math.pi / math.sqrt(6))

    def density(self, x: Node, location: Node, scale: Node) -> Node:
        standard = apply("at_most", (x - location if self.kind == "smallest" else location - x) / scale, 700)
        return apply("exp", standard - apply("exp", standard)) / scale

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
