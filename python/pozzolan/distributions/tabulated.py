"""The distributions that have no inverse in closed form, and so are read from tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..checks import finite, refusal
from ..datatypes import Array, Value
from ..formula.graph import Node, apply
from ..notes import Option
from .base import LEAST_KEPT, Parameter, ParameterValue, held, in_doubles, observations
from .draw import Draw
from .far_tables import far_tables
from .figures import WithFigures
from .fitting import ByMoments, positive_observations, scipy_stats
from .inverse_tables import Inverse
from .row_tables import Arguments, TableCache
from .smooth_tables import continuous_tables

#: Fewer exact quantiles than this, or fewer of numpy's draws, take less time than making a table.
_FEW_QUANTILES, _FEW_DRAWS = 128, 4096
#: A table is not checked where less probability than this is left.
_FAR_LEVEL = 1e-9
_tables, _far_tables = TableCache(), TableCache()


class Standard(NamedTuple):
    """A standard variable from 0 to `end`, by functions of its shapes and then of a probability or a value."""

    from_below: Callable[..., Array]
    from_above: Callable[..., Array]
    below: Callable[..., Array]
    above: Callable[..., Array]
    log_density: Callable[..., Array]
    #: A method of numpy's generator, which takes the shapes and a size.
    draw: Callable[..., Array]
    end: float

    def inverse(self, *arguments: Value) -> Inverse:
        """`arguments` are the shapes, and the two ends of a truncation."""
        *shapes, low, high = arguments
        low, high = np.maximum(low, 0.0), np.minimum(high, self.end)
        under, over = self.below(*shapes, low), self.above(*shapes, high)
        kept = self.between(shapes, low, high)
        kept = np.where(kept > LEAST_KEPT, kept, np.nan)
        return Inverse(self.from_below, self.from_above, low, high, tuple(shapes), under, kept, over)

    def between(self, shapes: Sequence[Value], low: Value, high: Value) -> Array:
        """The probability from `low` to `high`, from whichever tail keeps its digits."""
        under = self.below(*shapes, low)
        from_below = self.below(*shapes, high) - under
        if np.all(under < 0.5):
            return np.asarray(from_below)
        return np.where(under < 0.5, from_below, self.above(*shapes, low) - self.above(*shapes, high))


class Tabulated(WithFigures):
    """A standard variable, read from a table of its inverse, and then shifted and scaled."""

    is_tabulated = True
    #: Sorts the parameters, as values or as nodes, into the shapes, the shift and the scale.
    placement: Callable[..., tuple[Any, Any, Any]]

    @staticmethod
    def standard_variable() -> Standard:
        raise NotImplementedError

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        _, shift, scale = self.placement(*parameters[: len(self.names)])
        value: Node = shift + scale * apply("interpolate", draw.score, table)
        return held(value, *parameters[-2:]) if self.is_truncated else value

    def table_arguments(self) -> list[Value]:
        shapes, shift, scale = self._placed()
        ends = self.values[-2:] if self.is_truncated else ()
        return [*shapes, *([(in_doubles(end) - shift) / scale for end in ends] or [-math.inf, math.inf])]

    def tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        return _tables.tables(self.standard_variable(), arguments, self._build)

    def far_tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        return _far_tables.tables(self.standard_variable(), arguments, self._build_far)

    def _build(self, arguments: list[Arguments]) -> Iterable[Array]:
        return continuous_tables(self.standard_variable().inverse(*np.transpose(arguments)), len(arguments))

    def _build_far(self, arguments: list[Arguments]) -> Array:
        variable = self.standard_variable()
        inverse = variable.inverse(*np.transpose(arguments))
        log_density = partial(variable.log_density, *inverse.shapes)
        return far_tables(self.tables(arguments), False, log_density, inverse.low, inverse.high)

    def _placed(self) -> tuple[list[Value], Value, Value]:
        return self.placement(*map(in_doubles, self.values[: len(self.names)]))

    def _inverse(self) -> Inverse:
        return self.standard_variable().inverse(*self.table_arguments())

    def _evaluate(self, given: Value, from_score: bool) -> Value:
        if self._points_a_table(self._shape_with(given)) >= _FEW_QUANTILES:
            return super()._evaluate(given, from_score)
        return self._exactly(given, from_score)

    def _quantile(self, level: Value) -> Value:
        if not self.parents and np.any((level < _FAR_LEVEL) | (level > 1 - _FAR_LEVEL)):
            return self._exactly(level, from_score=False)
        return super()._quantile(level)

    def _exactly(self, given: Value, from_score: bool) -> Value:
        (_, shift, scale), inverse, given = self._placed(), self._inverse(), np.asarray(given, float)
        values = shift + scale * (inverse.at_scores(given) if from_score else inverse.at(given, 1 - given))
        return self._for_rows(
            np.clip(values, self.values[-2], self.values[-1]) if self.is_truncated else values
        )

    def _drawn(self, generator: np.random.Generator, shape: tuple[int, ...]) -> Value:
        if self.is_truncated and self._points_a_table(shape) < _FEW_QUANTILES:
            return self._exactly(generator.random(shape), from_score=False)
        if self.is_truncated or self._points_a_table(shape) >= _FEW_DRAWS:
            return super()._drawn(generator, shape)
        shapes, shift, scale = self._placed()
        return shift + scale * self.standard_variable().draw(generator, *shapes, shape)

    def _points_a_table(self, shape: tuple[int, ...]) -> float:
        return math.prod(shape) / max(np.broadcast(*self.table_arguments()).size, 1)

    def _cdf(self, x: Value) -> Value:
        (shapes, shift, scale), inverse = self._placed(), self._inverse()
        standard = np.clip((x - shift) / scale, inverse.low, inverse.high)
        return self.standard_variable().between(shapes, inverse.low, standard) / inverse.kept

    def _pdf(self, x: Value) -> Value:
        (shapes, shift, scale), inverse = self._placed(), self._inverse()
        standard = (x - shift) / scale
        density = np.exp(self.standard_variable().log_density(*shapes, standard)) / (scale * inverse.kept)
        return np.where((standard < inverse.low) | (standard > inverse.high) | np.isinf(standard), 0, density)


class Gamma(Tabulated, ByMoments):
    """A gamma distribution, of mean shape * scale. Give `shape` and `scale`, or `mean` and `std`."""

    names = ("shape", "scale")
    shape, scale = ParameterValue(), ParameterValue()
    standard: ClassVar = {"scale": 1.0}

    def __init__(
        self,
        shape: ArrayLike | None = None,
        scale: Parameter | None = None,
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> None:
        self._declare(shape, scale, mean, std)

    @classmethod
    def fit(cls, data: ArrayLike) -> Self:
        """Fit by maximum likelihood."""
        shape, _, scale = scipy_stats().gamma.fit(positive_observations(data), floc=0)
        return cls(shape, scale)

    def _from_moments(self, mean: Value, std: Value) -> tuple[Value, Value]:
        return (mean / std) ** 2, std**2 / mean

    def _check(self, shape: Value, scale: Value) -> None:
        self.refuse((shape <= 0) | (scale <= 0), "the shape and the scale must be above 0")

    def _plain_moments(self) -> tuple[Value, Value]:
        return self.shape * self.scale, np.sqrt(self.shape) * self.scale

    def placement(self, shape: Any, scale: Any) -> tuple[Any, Any, Any]:
        return [shape], 0.0, scale

    def support(self) -> tuple[Value, Value]:
        return 0.0, math.inf

    @staticmethod
    @cache
    def standard_variable() -> Standard:
        from scipy import special

        def log_density(shape: Value, x: Value) -> Array:
            return np.asarray(special.xlogy(shape - 1, x) - x - special.gammaln(shape))

        functions = special.gammaincinv, special.gammainccinv, special.gammainc, special.gammaincc
        return Standard(*functions, log_density, np.random.Generator.standard_gamma, math.inf)


class Beta(Tabulated):
    """A beta distribution with shapes `a` and `b`, stretched from `low` to `high`."""

    names = ("a", "b", "low", "high")
    a, b, low, high = (ParameterValue() for _ in names)
    standard: ClassVar = {"low": 0.0, "high": 1.0}

    def __init__(self, a: ArrayLike, b: ArrayLike, low: Parameter = 0.0, high: Parameter = 1.0) -> None:
        super().__init__(a, b, low, high)

    @classmethod
    def fit(cls, data: ArrayLike, low: float = 0.0, high: float = 1.0) -> Self:
        """Fit the shapes by maximum likelihood, between the ends given."""
        values = observations("data", data, must_vary=True)
        if not finite(Option("low"), low) < values.min() < values.max() < finite(Option("high"), high):
            raise refusal("bad_values", "data", "between {low:g} and {high:g}", data, low=low, high=high)
        a, b, _, _ = scipy_stats().beta.fit(values, floc=low, fscale=high - low)
        return cls(a, b, low, high)

    def _plain_moments(self) -> tuple[Value, Value]:
        span, total = self.high - self.low, self.a + self.b
        return self.low + span * self.a / total, span / total * np.sqrt(self.a * self.b / (total + 1))

    def _check(self, a: Value, b: Value, low: Value, high: Value) -> None:
        self.refuse((a <= 0) | (b <= 0), "a and b must be above 0")
        self.refuse(low >= high, "low must be below high")

    def placement(self, a: Any, b: Any, low: Any, high: Any) -> tuple[Any, Any, Any]:
        return [a, b], low, high - low

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high

    @staticmethod
    @cache
    def standard_variable() -> Standard:
        from scipy import special

        def log_density(a: Value, b: Value, x: Value) -> Array:
            return np.asarray(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))

        functions = special.betaincinv, special.betainccinv, special.betainc, special.betaincc
        return Standard(*functions, log_density, np.random.Generator.beta, 1.0)
