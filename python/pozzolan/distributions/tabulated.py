"""The distributions that have no inverse in closed form, and so are read from tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..checks import finite, refusal
from ..datatypes import Array, Value
from ..formula.graph import Node, apply
from ..notes import Option
from .base import Parameter, held, observations
from .draw import Draw
from .figures import WithFigures
from .fitting import ByMoments, positive_observations, scipy_stats
from .inverse_tables import Inverse, continued_table, continuous_table


class Tabulated(WithFigures):
    """A standard variable, read from a table of its inverse, and then shifted and scaled."""

    is_tabulated = True
    #: Sorts the parameters, as values or as nodes, into the shapes, the shift and the scale.
    placement: Callable[..., tuple[Any, Any, Any]]

    @staticmethod
    def standard_inverse(*shapes: float) -> Inverse:
        raise NotImplementedError

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        _, shift, scale = self.placement(*parameters[: len(self.names)])
        value: Node = shift + scale * apply("interpolate", draw.score, table)
        return held(value, *parameters[-2:]) if self.is_truncated else value

    def table_arguments(self) -> list[Value]:
        shapes, shift, scale = self.placement(*self.values[: len(self.names)])
        ends = self.values[-2:] if self.is_truncated else ()
        return [*shapes, *([(end - shift) / scale for end in ends] or [-math.inf, math.inf])]

    def table(self, *arguments: float) -> Array:
        return _standard_table(self.standard_inverse, *arguments)


@lru_cache(maxsize=64)
def _standard_table(distribution: Callable[..., Inverse], *arguments: float) -> Array:
    *shapes, low, high = arguments
    return continuous_table(distribution(*shapes).between(low, high))


class Gamma(Tabulated, ByMoments):
    """A gamma distribution, of mean shape * scale. Give `shape` and `scale`, or `mean` and `std`."""

    names = ("shape", "scale")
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

    def frozen(self, shape: Value, scale: Value) -> Any:
        return scipy_stats().gamma(shape, scale=scale)

    def placement(self, shape: Any, scale: Any) -> tuple[Any, Any, Any]:
        return [shape], 0.0, scale

    def support(self) -> tuple[Value, Value]:
        return 0.0, math.inf

    def far_table(self, *arguments: float) -> Array:
        shape, low, high = arguments
        table = self.table(*arguments)
        return continued_table(table, False, lambda x: (shape - 1) * np.log(x) - x, max(low, 0), high)

    @staticmethod
    def standard_inverse(*shapes: float) -> Inverse:
        from scipy import special

        functions = special.gammaincinv, special.gammainccinv, special.gammainc, special.gammaincc
        return Inverse.of(functions, shapes, 0, math.inf)


class Beta(Tabulated):
    """A beta distribution with shapes `a` and `b`, stretched from `low` to `high`."""

    names = ("a", "b", "low", "high")
    standard: ClassVar = {"low": 0.0, "high": 1.0}

    def __init__(self, a: ArrayLike, b: ArrayLike, low: Parameter = 0.0, high: Parameter = 1.0) -> None:
        super().__init__(a, b, low, high)

    @classmethod
    def fit(cls, data: ArrayLike, low: float = 0.0, high: float = 1.0) -> Self:
        """Fit the shapes by maximum likelihood, between the ends given."""
        values = observations("data", data, least=2)
        if not finite(Option("low"), low) < values.min() < values.max() < finite(Option("high"), high):
            raise refusal("bad_values", "data", "between {low:g} and {high:g}", data, low=low, high=high)
        a, b, _, _ = scipy_stats().beta.fit(values, floc=low, fscale=high - low)
        return cls(a, b, low, high)

    def frozen(self, a: Value, b: Value, low: Value, high: Value) -> Any:
        return scipy_stats().beta(a, b, low, high - low)

    def _check(self, a: Value, b: Value, low: Value, high: Value) -> None:
        self.refuse((a <= 0) | (b <= 0), "a and b must be above 0")
        self.refuse(low >= high, "low must be below high")

    def placement(self, a: Any, b: Any, low: Any, high: Any) -> tuple[Any, Any, Any]:
        return [a, b], low, high - low

    def support(self) -> tuple[Value, Value]:
        return self.low, self.high

    @staticmethod
    def standard_inverse(*shapes: float) -> Inverse:
        from scipy import special

        return Inverse.of(
            (special.betaincinv, special.betainccinv, special.betainc, special.betaincc), shapes, 0, 1
        )
