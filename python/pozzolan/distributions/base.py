"""What every distribution has: parameters that may be arrays, truncation, and a graph from a draw."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, LiteralString, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..checks import Subject, as_real, refusal
from ..datatypes import Array, Floats, Value
from ..errors import PozzolanError
from ..formula.graph import Node, apply, replace, symbol, where
from ..formula.lowering import NAN, lower
from ..model.arrays import broadcast_shape, frame_library, shared_index
from ..model.labelled import is_labelled
from ..model.program import compile_program
from .draw import Draw
from .numerics import REACH

#: A parameter: a number, an array with one a row, or a distribution.
Parameter: TypeAlias = "ArrayLike | Distribution"
MOST_RANDOM_PARAMETERS = 4

_programs: dict[Hashable, _core.Program] = {}


def as_value(name: Subject, given: object) -> Value:
    """Return a float or an array of reals, with NaN for what is masked."""
    if type(given) is float:
        return given
    if is_labelled(given) and np.ndim(cast(Array, given)):
        wanted, remedy = (
            "a plain array, since a simulation pairs rows by position",
            "Pass .values, after xr.broadcast.",
        )
        raise refusal("mixed_libraries", name, wanted, given, remedy)
    if isinstance(given, np.ndarray) and hasattr(given, "mask"):
        given = np.where(given.mask, np.nan, as_real(name, given))
    value = as_real(name, given)
    # numpy's own arithmetic on these, as in high - low, would wrap round or overflow.
    is_narrow = isinstance(value, np.ndarray) and (value.itemsize < 4 or value.dtype.kind == "u")
    return np.asarray(value, float) if is_narrow else value


def observations(name: str, given: object, least: int = 1) -> Floats:
    """Read a list of measured values, of which at least `least` differ."""
    data = np.asarray(as_value(name, np.asarray(given) if is_labelled(given) else given), float)
    if data.ndim != 1 or not data.size or not np.isfinite(data).all():
        raise refusal(
            "bad_values", name, "a list of finite numbers, at least one", given, "Drop the missing ones."
        )
    if least > 1 and len(np.unique(data)) < least:
        raise refusal("bad_values", name, "at least {least} different values", given, least=least)
    return data


def distinct_rows(columns: Sequence[Value], count: int) -> Iterator[tuple[list[float], slice | Array]]:
    """Yield each combination of values that the `count` rows have, and which rows have it."""
    if all(isinstance(column, float) for column in columns):
        yield [float(column) for column in columns], slice(None)
        return
    bits = np.stack([np.broadcast_to(column, count) for column in columns], axis=1, dtype=float).view(
        np.int64
    )
    combinations, group, sizes = np.unique(bits, axis=0, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(group.reshape(-1), kind="stable"), np.cumsum(sizes)[:-1])
    yield from zip(combinations.view(float).tolist(), members, strict=False)


class Distribution:
    """The distribution of an uncertain input. Parameters that are arrays give each row its own.

    A parameter may itself be a distribution. Each draw then takes a new value of it.
    """

    #: The parameters, in the order of `values`. A truncated distribution's values end with its two bounds.
    names: tuple[str, ...] = ()
    #: Values for the parameters that only shift and scale it, and so do not affect a correlation.
    standard: ClassVar[dict[str, float]] = {}
    #: Whatever else, besides the class, decides its graph.
    variant: Hashable = None
    is_tabulated = False
    is_truncated = False
    is_discrete = False
    #: Whether its table may have a tail that falls only as a power.
    may_be_heavy = False
    #: From a draw and nodes for the parameters, to the graph of a value.
    inverse: Callable[..., Node]
    #: From a value and nodes for the parameters, to the probabilities below and above it.
    split: Callable[..., tuple[Node, Node]]
    #: The parameters that are random. `values` holds their medians.
    parents: Mapping[str, Distribution] = {}
    #: The shape that its parameters broadcast to.
    rows_shape: tuple[int, ...] = ()
    #: The index of the pandas Series that its parameters came from.
    index: Any = None
    #: The library of the data frame that its parameters came from, if any.
    library = ""

    def __init__(self, *given: Any) -> None:
        self.values: tuple[Value, ...] = given
        for value in given:
            if type(value) is not float or value in (math.inf, -math.inf):
                self._read_parameters(dict(zip(self.names, given, strict=True)))
                break
        self._check(*self.values)
        if self.parents:
            self._check_extremes()

    def __getattr__(self, name: str) -> Value:
        if name not in vars(self).get("names", type(self).names):
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}")
        return self.values[self.names.index(name)]

    def __repr__(self) -> str:
        shown = [
            f"{value:g}" if isinstance(value, float) else f"<array {value.shape}>" for value in self.values
        ]
        arguments = [
            f"{name}={self.parents.get(name, text)}" for name, text in zip(self.names, shown, strict=False)
        ]
        call = self._call_text(arguments)
        return f"{call}.truncate({', '.join(shown[-2:])})" if self.is_truncated else call

    def truncate(self, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Self:
        """Keep only the part from `low` to `high`; None leaves an end open. The parameters stay as they were."""
        ends = {
            "the low end": -math.inf if low is None else low,
            "the high end": math.inf if high is None else high,
        }
        cut = copy.copy(self)
        cut._read(dict(zip(self.names, self.values, strict=False)) | ends)
        *own, low, high = cut.values
        if self.is_truncated:
            low, high = (
                as_value("low", np.maximum(low, self.values[-2])),
                as_value("high", np.minimum(high, self.values[-1])),
            )
            cut._read(dict(zip([*self.names, *ends], [*own, low, high], strict=True)))
        cut.is_truncated, cut.index = True, self.index if cut.index is None else cut.index
        cut._check_truncation()
        if not cut.rows_shape and not any(map(math.isnan, cut.values)):
            is_lost = math.isnan(cut._evaluate(0.5, from_score=False))
            cut.refuse(is_lost, "the truncation leaves a probability too small to hold")
        if cut.parents:
            cut.refuse(cut.is_tabulated, "a random parameter cannot be combined with a truncation")
            cut._check_extremes()
        return cut

    def quantile(self, level: ArrayLike) -> Value:
        """Return the value that has probability `level` below it."""
        level = as_value("level", level)
        if np.any((level < 0) | (level > 1)):
            raise refusal("not_a_share", "level", "from 0 to 1", level, "For 5 %, pass 0.05.")
        return self._quantile(level)

    def at_score(self, score: Array) -> Array:
        """Return the value that has the same probability below it as a standard normal `score`."""
        return np.asarray(self._evaluate(score, from_score=True))

    @property
    def form(self) -> tuple[object, ...]:
        """Equal for distributions that have the same graph."""
        return type(self), self.variant, self.is_truncated, *self.parents

    def with_values(self, values: Sequence[float]) -> Self:
        """Return one row's distribution."""
        row = copy.copy(self)
        row.values, row.rows_shape, row.index = tuple(values), (), None
        return row

    def graphs(
        self, name: str, parameters: Sequence[Node], draw: Draw, table: int, earlier: Mapping[str, Node]
    ) -> dict[str, Node]:
        """Return the lowered graph of each entry that the dimension `name` gives; see `dimensions`.

        `earlier` holds those of the dimensions before it, among which are its random parameters.
        """
        value = lower(self.node(parameters, draw, table))
        random = {parameters[self.names.index(own)]: earlier[f"{name}.{own}"] for own in self.parents}
        return {name: replace([value], random)[0]}

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        """The graph of a value, given nodes for `values`, and the number of its table if it has one."""
        if not self.is_truncated:
            return self.inverse(draw, *parameters)
        *own, low, high = parameters
        return held(self.inverse_between(draw, low, high, own), low, high)

    def inverse_between(self, draw: Draw, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        (under, from_low), (to_high, over) = self.split(low, *parameters), self.split(high, *parameters)
        kept = where(under < 0.5, to_high - under, from_low - over)
        kept = where(kept > 1e-290, kept, NAN)
        return self.inverse(
            Draw.from_probabilities(under + draw.below * kept, over + draw.above * kept), *parameters
        )

    def support(self) -> tuple[Value, Value]:
        """The least and the greatest value, before any truncation."""
        return -math.inf, math.inf

    def table_arguments(self) -> list[Value]:
        """The values that a tabulated distribution's table depends on."""
        raise NotImplementedError

    def table(self, /, *arguments: float) -> Array:
        raise NotImplementedError

    def far_table(self, /, *arguments: float) -> Array:
        """The table continued far into the tails, if they are slower than a normal's; see `continued_table`."""
        raise NotImplementedError

    def _check(self, /, *values: Any) -> None:
        """Refuse parameters that are not allowed."""

    def _check_truncation(self) -> None:
        (low, high), (least, greatest) = self.values[-2:], self.support()
        only_touches = ((low == greatest) | (high == least)) & (least != greatest)
        empty = (low >= high) | (low > greatest) | (high < least) | only_touches
        self.refuse(empty, "the truncation leaves nothing; move its ends to overlap the distribution")

    def _check_extremes(self) -> None:
        """Refuse random parameters that can be drawn at a value that is not allowed."""
        for corner in product((-REACH, REACH), repeat=self._random_count()):
            extreme = self._given(map(np.asarray, corner))
            try:
                extreme._check(*extreme.values[: len(self.names)])
                if self.is_truncated:
                    extreme._check_truncation()
            except PozzolanError as error:
                cause = "{distribution} can draw parameters that are not allowed. {fault}"
                remedy = "Truncate the random parameter, or make it a LogNormal."
                raise PozzolanError(
                    "bad_distribution", cause, remedy, distribution=str(self), fault=error.note
                ) from None

    def _random_count(self) -> int:
        return sum(1 + parent._random_count() for parent in self.parents.values())

    def _given(self, scores: Iterator[Array]) -> Self:
        """Return the distribution once its random parameters are drawn, each at the next of `scores`."""
        values = list(self.values)
        for name, parent in self.parents.items():
            values[self.names.index(name)] = as_value(name, parent._given(scores).at_score(next(scores)))
        fixed = copy.copy(self)
        fixed.values, fixed.parents = tuple(values), {}
        fixed.rows_shape = np.broadcast_shapes(*map(np.shape, values))
        return fixed

    def _quantile(self, level: Value) -> Value:
        return self._evaluate(level, from_score=False)

    def _shape_with(self, x: Value) -> tuple[int, ...]:
        if not self.rows_shape:
            return np.shape(x)
        return broadcast_shape(
            {"the parameters": np.broadcast_to(0, self.rows_shape), "the argument": np.asarray(x)}
        )

    def _call_text(self, arguments: list[str]) -> str:
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _read_parameters(self, given: dict[str, Any]) -> None:
        for name, each in given.items():
            if isinstance(each, Distribution):
                self.parents = {**self.parents, name: each}
                given[name] = each._evaluate(0.5, from_score=False)
            elif hasattr(type(each), "rvs") or hasattr(type(each), "iccdf"):
                raise refusal(
                    "bad_distribution", name, "numbers, or one of Pozzolan's own distributions", each
                )
        self._read(given)
        for name, value in zip(self.names, self.values, strict=True):
            is_infinite = math.isinf(value) if isinstance(value, float) else np.isinf(value)
            self.refuse(is_infinite, "{name} must be finite", name=name)
        for name in self.parents:
            is_shape = self.is_tabulated and name not in self.standard
            self.refuse(is_shape, "{name} cannot be random, as it sets the shape", name=name)
            fault = "at most {limit} parameters can be random"
            self.refuse(self._random_count() > MOST_RANDOM_PARAMETERS, fault, limit=MOST_RANDOM_PARAMETERS)

    def _read(self, given: dict[str, Any]) -> None:
        values = {name: as_value(name, value) for name, value in given.items()}
        self.values = tuple(values.values())
        if arrays := {name: value for name, value in values.items() if isinstance(value, np.ndarray)}:
            self.rows_shape, self.index = broadcast_shape(arrays), shared_index(given)
            self.library = self.library or frame_library(given.values())

    def refuse(self, wrong: ArrayLike, fault: LiteralString, **values: object) -> None:
        """Raise if any row is `wrong`, and show the first that is."""
        if wrong is False or not np.any(wrong):
            return
        row = int(np.argmax(np.broadcast_to(wrong, self.rows_shape)))
        culprit = self.with_values(
            [float(np.broadcast_to(value, self.rows_shape).flat[row]) for value in self.values]
        )
        place = "In {distribution}, row {row}, " if self.rows_shape else "In {distribution}, "
        raise PozzolanError(
            "bad_distribution", place + fault + ".", distribution=str(culprit), row=row, **values
        )

    def _evaluate(self, given: Value, from_score: bool) -> Value:
        key = self.form, from_score
        if key not in _programs:
            x, *parameters = symbols = [symbol(f"<{k}>") for k in range(1 + len(self.values))]
            draw = Draw.from_score(x) if from_score else Draw.from_probabilities(x, 1 - x)
            _programs[key] = compile_program([lower(self.node(parameters, draw, 0))], symbols)
        shape = self._shape_with(given)
        result = np.empty(math.prod(shape))

        def flat(value: Value) -> Value:
            return value if isinstance(value, float) else np.broadcast_to(value, shape).reshape(-1)

        columns = [flat(value) for value in (as_value("level", given), *self.values)]
        arguments = [flat(value) for value in self.table_arguments()] if self.is_tabulated else []
        for combination, rows in distinct_rows(arguments, result.size):
            part, tables = result[rows], [self.table(*combination)] if self.is_tabulated else []
            values = [column if isinstance(column, float) else column[rows] for column in columns]
            _core.evaluate(_programs[key], values, [part], tables=tables)
            result[rows] = part
        return result.reshape(shape) if shape else result.item()


def held(x: Node, low: Node | float, high: Node | float) -> Node:
    return apply("at_most", apply("at_least", x, low), high)
