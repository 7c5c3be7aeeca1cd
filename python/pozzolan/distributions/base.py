"""What every distribution has: parameters that may be arrays, truncation, and a graph from a draw."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product, starmap
from typing import Any, ClassVar, LiteralString, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..checks import Subject, as_real, refusal
from ..datatypes import Array, Floats, Value
from ..errors import PozzolanError
from ..formula.graph import Node, apply, replace, symbol, where
from ..formula.lowering import NAN, lower, with_nan_from
from ..model.arrays import broadcast_shape, frame_library, shared_index
from ..model.labelled import is_labelled
from ..model.program import compile_program
from .draw import Draw
from .numerics import REACH
from .row_tables import Arguments, tables_by_row

#: A parameter: a number, an array with one a row, or a distribution.
Parameter: TypeAlias = "ArrayLike | Distribution"
MOST_RANDOM_PARAMETERS = 4
#: A truncation must keep more probability than this, which is near the smallest float.
LEAST_KEPT = 1e-290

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


def in_doubles(value: Value) -> Value:
    """For numpy's arithmetic, in which whole numbers would overflow and float32 would lose digits."""
    return value if isinstance(value, float) else np.asarray(value, float)


def observations(name: str, given: object, must_vary: bool = False) -> Floats:
    """Read a list of measured values."""
    data = np.asarray(as_value(name, np.asarray(given) if is_labelled(given) else given), float)
    if data.ndim != 1 or not data.size or not np.isfinite(data).all():
        raise refusal(
            "bad_values", name, "a list of finite numbers, at least one", given, "Drop the missing ones."
        )
    if must_vary and data[0] == data[-1] and np.ptp(data) == 0:
        raise refusal("bad_values", name, "at least 2 different values", given)
    return data


class ParameterValue:
    """Gives a distribution's parameter as an attribute of the same name."""

    def __set_name__(self, owner: type[Distribution], name: str) -> None:
        self.place = owner.names.index(name)

    def __get__(self, distribution: Distribution | None, owner: object = None) -> Value:
        return cast(Value, self) if distribution is None else in_doubles(distribution.values[self.place])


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
    def form(self) -> Hashable:
        """Equal for distributions that have the same graph. Every call looks it up, so it is kept small."""
        if self.variant is None and not self.is_truncated and not self.parents:
            return cast(Hashable, type(self))
        return type(self), self.variant, self.is_truncated, *self.parents

    def with_values(self, values: Iterable[Value]) -> Self:
        """Return the distribution with other `values`, such as one row's. They are not checked."""
        other = copy.copy(self)
        other.values, other.index = tuple(values), None
        other.rows_shape = np.broadcast_shapes(
            *[each.shape for each in other.values if isinstance(each, np.ndarray)]
        )
        return other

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
        under, over = self.split(low, *parameters)[0], self.split(high, *parameters)[1]
        kept = self.probability_between(low, high, parameters)
        kept = where(kept > LEAST_KEPT, kept, NAN)
        return self.inverse(
            Draw.from_probabilities(under + draw.below * kept, over + draw.above * kept), *parameters
        )

    def probability_between(self, low: Node, high: Node, parameters: Sequence[Node]) -> Node:
        """From whichever tail keeps its digits."""
        (under, from_low), (to_high, over) = self.split(low, *parameters), self.split(high, *parameters)
        return where(under < 0.5, to_high - under, from_low - over)

    def support(self) -> tuple[Value, Value]:
        """The least and the greatest value, before any truncation."""
        return -math.inf, math.inf

    def table_arguments(self) -> list[Value]:
        """The values that a tabulated distribution's table depends on."""
        raise NotImplementedError

    def table(self, /, *arguments: float) -> Array:
        raise NotImplementedError

    def tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        """A table for each of `arguments`. A distribution defines either this or `table`."""
        return starmap(self.table, arguments)

    def far_tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]:
        """The tables continued far into the tails, if those are slower than a normal's; see far_tables.py."""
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
        fixed = self.with_values(values)
        fixed.parents = {}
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
        """The values at probabilities, or at normal scores."""
        return self._run(_at_score if from_score else _at_level, given)

    def _run(self, graph: Callable[[Self, Node, list[Node]], Node], given: Value) -> Value:
        """Compute a graph of `given` and of the parameters."""
        if (key := (self.form, graph)) not in _programs:
            names = [f"<{k}>" for k in range(1 + len(self.values))]
            x, *parameters = symbols = list(map(symbol, names))
            _programs[key] = compile_program(
                [with_nan_from(lower(graph(self, x, parameters)), names)], symbols
            )
        program, columns = _programs[key], [as_value("level", given), *self.values]
        shape = self._shape_with(given)
        if self.is_tabulated:
            result = self._run_by_table(program, columns, shape)
        else:
            result = np.empty(shape or 1)
            _core.evaluate(program, columns, [result])
        return result if shape else result.item()

    def _run_by_table(self, program: _core.Program, columns: list[Value], shape: tuple[int, ...]) -> Array:
        """The axes along which the table changes go first, so that each table's points lie together."""
        own = np.broadcast_shapes((1,) * len(shape), *map(np.shape, self.table_arguments()))
        order = sorted(range(len(shape)), key=lambda axis: own[axis] == 1)
        count, points = math.prod(own), math.prod(size for axis, size in enumerate(shape) if own[axis] == 1)

        def lined(value: Value, full: tuple[int, ...], *lines: int) -> Value:
            if isinstance(value, float):
                return value
            return np.broadcast_to(value, full).transpose(order).reshape(lines)

        columns, result = [lined(each, shape, count, points) for each in columns], np.empty((count, points))
        for tables, rows in tables_by_row([self], lambda value: lined(value, own, count), count):
            values, part = [each if isinstance(each, float) else each[rows] for each in columns], result[rows]
            _core.evaluate(program, values, [part], tables=tables)
            result[rows] = part
        return result.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _at_level(distribution: Distribution, level: Node, parameters: list[Node]) -> Node:
    return distribution.node(parameters, Draw.from_probabilities(level, 1 - level), 0)


def _at_score(distribution: Distribution, score: Node, parameters: list[Node]) -> Node:
    return distribution.node(parameters, Draw.from_score(score), 0)


def held(x: Node, low: Node | float, high: Node | float) -> Node:
    return apply("at_most", apply("at_least", x, low), high)
