"""scipy.stats distributions, frozen or new-style, as ours. Nothing here imports scipy.stats unless given one."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from ..checks import refusal
from ..datatypes import Array, Value
from ..errors import InputError, PozzolanError
from ..formula.graph import Node, apply
from ..notes import Python
from .base import Distribution
from .closed_form import LogNormal, Normal, Triangular, Uniform, Weibull
from .draw import Draw
from .far_tables import far_tables
from .figures import WithFigures
from .inverse_tables import Inverse, continuous_table, discrete_table
from .row_tables import Arguments, Builder, TableCache
from .scipy_inverses import INVERSES
from .smooth_tables import continuous_tables
from .tabulated import Beta, Gamma

_MOST_VALUES = 10**7
#: A discrete distribution is cut where this much probability is left.
_NEGLIGIBLE = 1e-15
#: Its values are first sought this far on either side of the median.
_FIRST_REACH = 64
#: This far above the median, a long tail is grouped into cells of this relative width.
_EXACT_REACH, _CELL = 2**18, 1e-4

# Those that we have too, from scipy's shapes, loc and scale. None leaves it to scipy's functions.
_OURS: dict[str, Callable[..., Distribution | None]] = {
    "norm": Normal,
    "uniform": lambda loc, scale: Uniform(loc, loc + scale),
    "truncnorm": lambda a, b, loc, scale: Normal(loc, scale).truncate(loc + a * scale, loc + b * scale),
    "triang": lambda c, loc, scale: Triangular(loc, loc + c * scale, loc + scale),
    "beta": lambda a, b, loc, scale: Beta(a, b, loc, loc + scale),
    "gamma": lambda a, loc, scale: None if np.any(loc) else Gamma(a, scale),
    "expon": lambda loc, scale: None if np.any(loc) else Weibull(1.0, scale),
    "weibull_min": lambda c, loc, scale: None if np.any(loc) else Weibull(c, scale),
    "lognorm": lambda s, loc, scale: (
        None if np.any(loc) else LogNormal(mean := scale * np.exp(s * s / 2), mean * np.sqrt(np.expm1(s * s)))
    ),
}
#: The tables of each family, and its far tables.
_tables: WeakKeyDictionary[Any, TableCache] = WeakKeyDictionary()
_far_tables: WeakKeyDictionary[Any, TableCache] = WeakKeyDictionary()


def from_scipy(name: str, given: Any) -> Distribution | None:
    """Return None if `given` is no scipy distribution."""
    stats = sys.modules.get("scipy.stats")
    if stats is None:
        return None
    families = stats.rv_continuous, stats.rv_discrete
    if isinstance(given, families):
        if given.numargs:
            cause, call = "The distribution of {name!r} lacks its shapes.", f"{given.name}({given.shapes})"
            raise InputError("bad_distribution", cause, "Call it: {call}.", name=name, call=Python(call))
        return _frozen(name, given, (), {})
    if isinstance(getattr(given, "dist", None), families):
        return _frozen(name, given.dist, given.args, given.kwds)
    if not hasattr(given, "iccdf"):
        return None
    if type(given).__name__ in ("Normal", "StandardNormal"):
        return Normal(given.mean(), given.standard_deviation())
    if type(given).__name__ == "Uniform":
        return Uniform(*given.support())
    if np.ndim(given.support()[0]):
        cause = "{name!r} is a new-style distribution with array parameters."
        raise InputError("bad_distribution", cause, "Use the frozen kind.", name=name)
    if math.isnan(given.support()[0]):
        cause = "The distribution of {name!r} has parameters that scipy rejects: {given}."
        raise InputError("bad_distribution", cause, name=name, given=str(given))
    is_discrete = any(base.__name__ == "DiscreteDistribution" for base in type(given).__mro__)
    return _Scipy(given, {"loc": 0.0, "scale": 1.0}, is_discrete)


def _frozen(name: str, family: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Distribution:
    stats = sys.modules["scipy.stats"]
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0, **dict(zip(names, args, strict=False)), **keywords}
    if family.name == "poisson_binom":  # its one shape is a list, not a value a row
        chances = np.asarray(given["p"], float)
        if chances.ndim != 1 or np.isnan(family.support(chances)[0]):
            raise refusal(
                "bad_distribution", name, "a poisson_binom of one list of probabilities", given["p"]
            )
        counts = np.arange(len(chances) + 1)
        listed = stats.rv_discrete(name="poisson_binom", values=(counts, family.pmf(counts, chances)))
        return _Scipy(listed, {"loc": given["loc"], "scale": 1.0}, is_discrete=True)
    stock: Any = getattr(stats, str(family.name), None)
    is_stock = type(stock) is type(family) and (stock.a, stock.b) == (family.a, family.b)
    distribution = (_Untabulated if is_stock and family.name in INVERSES else _Scipy)(
        stock if is_stock else family,
        {each: given[each] for each in names},
        isinstance(family, stats.rv_discrete),
    )
    *shapes, _, scale = distribution.values
    distribution.refuse(scale <= 0, "the scale must be above 0 (input {name!r})", name=name)
    if shapes:
        known = ~np.isnan(np.broadcast_arrays(*shapes)).any(axis=0)
        distribution.refuse(
            np.isnan(family.support(*shapes)[0]) & known,
            "scipy rejects the shapes (input {name!r})",
            name=name,
        )
    ours = _OURS[family.name](*distribution.values) if is_stock and family.name in _OURS else None
    if ours:
        ours.index, ours.library = distribution.index, distribution.library
    return ours or distribution


class _Scipy(WithFigures):
    is_tabulated = True
    standard: ClassVar = {"loc": 0.0, "scale": 1.0}

    def __init__(self, family: Any, parameters: dict[str, Any], is_discrete: bool) -> None:
        self.family, self.names, self.variant = family, tuple(parameters), (is_discrete, len(parameters))
        self.is_discrete, self.may_be_heavy = is_discrete, not hasattr(family, "xk")
        self._read(parameters)  # a shape may be infinite

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        standard = (
            apply("look_up", draw.below, table)
            if self.is_discrete
            else apply("interpolate", draw.score, table)
        )
        return parameters[-2] + parameters[-1] * standard

    def table_arguments(self) -> list[Value]:
        return list(self.values[:-2])

    def tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        return self._kept(_tables, arguments, self._discrete if self.is_discrete else self._continuous)

    def far_tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        return self._kept(_far_tables, arguments, self._continued)

    def _kept(
        self, caches: WeakKeyDictionary[Any, TableCache], arguments: Sequence[Arguments], build: Builder
    ) -> Iterable[Array]:
        # A new-style distribution can be changed in place, which its text then shows.
        text = repr(self.family) if hasattr(self.family, "iccdf") else ""
        return caches.setdefault(self.family, TableCache()).tables(text, arguments, build)

    def _plain_moments(self) -> tuple[Value, Value]:
        """A moment that does not exist is infinite or NaN."""
        if hasattr(self.family, "iccdf"):
            return self.family.mean(), self.family.standard_deviation()
        shapes = self.values[:-1] if self.is_discrete else self.values  # a discrete one has no scale
        return self.family.mean(*shapes), self.family.std(*shapes)

    def _inverse(self, *shapes: Value) -> Inverse:
        family = self.family
        if hasattr(family, "iccdf"):
            return Inverse(family.icdf, family.iccdf, *family.support())
        low, high = family.support(*shapes)
        return Inverse(_shapes_first(family.ppf), _shapes_first(family.isf), low, high, shapes)

    def _continuous(self, arguments: list[Arguments]) -> Iterable[Array]:
        from scipy.stats import rv_continuous

        if getattr(type(self.family), "_ppf", None) is rv_continuous._ppf:
            return (continuous_table(self._inverse_from_density(shapes)) for shapes in arguments)
        return continuous_tables(self._inverse(*np.transpose(arguments)), len(arguments))

    def _inverse_from_density(self, shapes: Arguments) -> Inverse:
        """Where scipy would find a root for every point, PINV works from the density, if that is bounded."""
        from scipy.stats import sampling

        inverse = self._inverse(*shapes)
        if math.isnan(inverse.low):
            return inverse
        frozen = self.family(*shapes)
        with (
            suppress(sampling.UNURANError, RuntimeWarning),
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="error", category=RuntimeWarning),
        ):
            pinv = sampling.NumericalInversePolynomial(
                frozen, center=frozen.median(), domain=frozen.support(), u_resolution=1e-13
            )
            return Inverse(pinv.ppf, lambda p: pinv.ppf(1 - p), inverse.low, inverse.high)
        return inverse

    def _continued(self, arguments: list[Arguments]) -> Array:
        inverse = self._inverse(*np.transpose(arguments))
        log_density = partial(self._log_density, np.array(arguments))
        return far_tables(self.tables(arguments), self.is_discrete, log_density, inverse.low, inverse.high)

    def _log_density(self, arguments: Array, x: Array) -> Array:
        # Few of scipy's densities were written to be asked so far out.
        with warnings.catch_warnings(action="ignore"), suppress(ArithmeticError):
            if self.is_discrete:
                return np.asarray(self.family.logpmf(np.floor(x), *arguments.T))
            return np.asarray(self.family.logpdf(x, *arguments.T))
        if len(arguments) == 1:
            return np.full_like(x, np.nan)
        return np.hstack([self._log_density(arguments[[k]], x[:, [k]]) for k in range(len(arguments))])

    def _discrete(self, arguments: list[Arguments]) -> Iterator[Array]:
        """scipy is asked for all the rows' first masses at once. Few rows need more."""
        if hasattr(self.family, "xk"):
            yield discrete_table(self.family.xk, np.cumsum(self.family.pk))
            return
        inverse = self._inverse(*np.transpose(arguments))
        medians = inverse.from_below(*inverse.shapes, np.full(len(arguments), 0.5))
        lows, highs, medians = np.broadcast_arrays(inverse.low, inverse.high, medians)
        values = medians + np.arange(-_FIRST_REACH, _FIRST_REACH + 1.0)[:, None]
        with np.errstate(invalid="ignore"):  # an infinite parameter is refused below
            masses = self.family.pmf(values, *inverse.shapes)
        is_within = (values >= lows) & (values <= highs)
        for row, (shapes, own) in enumerate(zip(arguments, is_within.T, strict=True)):
            if math.isnan(lows[row]):
                yield discrete_table(np.array([np.nan]), np.ones(1))
            else:
                yield self._widened(shapes, lows[row], highs[row], values[own, row], masses[own, row])

    def _widened(self, shapes: Arguments, low: float, high: float, values: Array, masses: Array) -> Array:
        """Take in more whole numbers from `low` to `high`, until those that are left out are negligible."""
        mass, reach = self.family.pmf, _FIRST_REACH
        while len(values):  # there are none if scipy finds no median
            open_ends = masses[[0, -1]][[values[0] > low, values[-1] < high]]
            if open_ends.sum() * reach < _NEGLIGIBLE and masses.sum() > 0.999:
                return discrete_table(values, np.cumsum(masses) / masses.sum())
            if reach >= _EXACT_REACH and masses.sum() > 0.999 and values[0] == low:
                far, widths = _thinned(values[-1] + 1, high)
                # Summed from the far end, or the smallest masses would be lost to rounding.
                from_here = np.cumsum(np.append(masses, mass(far, *shapes) * widths)[::-1])[::-1]
                if abs(from_here[0] - 1) < 1e-9:
                    return discrete_table(np.append(values, far), 1 - np.append(from_here[1:], 0))
            if len(values) >= _MOST_VALUES:
                if masses.sum() > 1 - 1e-9:
                    return discrete_table(values, np.cumsum(masses) / masses.sum())
                break
            step = min(3 * reach, _MOST_VALUES - reach)
            values = np.arange(max(values[0] - step, low), min(values[-1] + step, high) + 1)
            with np.errstate(invalid="ignore"):
                masses, reach = mass(values, *shapes), reach + step
        cause = "{given} spreads over more than {limit:,} whole numbers, the limit for a discrete one."
        remedy = "Use a continuous distribution."
        raise PozzolanError("too_many_values", cause, remedy, given=str(self), limit=_MOST_VALUES)

    def _call_text(self, arguments: list[str]) -> str:
        return (
            f"{self.family.name}({', '.join(arguments)})"
            if hasattr(self.family, "name")
            else str(self.family)
        )


class _Untabulated(_Scipy):
    """A family of `INVERSES`."""

    is_tabulated = False

    @property
    def form(self) -> Hashable:
        return _Untabulated, self.family.name

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        *shapes, location, scale = parameters
        return location + scale * INVERSES[self.family.name](draw, *shapes)


def _shapes_first(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *arguments: function(arguments[-1], *arguments[:-1])


def _thinned(first: float, last: float) -> tuple[Array, Array]:
    """Cut the whole numbers from `first` to `last` into cells. Return each one's middle and its width."""
    span = min(last, 2.0**52) + 1 - first
    ends = np.geomspace(_EXACT_REACH, _EXACT_REACH + span, int(math.log1p(span / _EXACT_REACH) / _CELL) + 2)
    edges = first + np.round(ends - _EXACT_REACH)
    return np.floor((edges[:-1] + edges[1:] - 1) / 2), np.diff(edges)
