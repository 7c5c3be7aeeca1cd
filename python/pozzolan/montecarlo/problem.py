"""A model with its uncertain inputs, read and checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from .. import _core, checks
from ..datatypes import Array, Value
from ..distributions.base import Distribution, as_value
from ..distributions.closed_form import scattered
from ..distributions.copula import Copula, gaussian_copula
from ..distributions.dimensions import dimensions
from ..distributions.row_tables import tables_by_row
from ..distributions.scipy_adapter import from_scipy
from ..errors import InputError
from ..model import (
    DerivedInputs,
    Model,
    Quantity,
    absent_inputs,
    cached,
    encoded,
    require_model,
    with_free_parameters,
)
from ..model.arrays import bind, broadcast_shape, column_names, frame_library, shared_index
from ..model.inputs import bind_inputs
from ..notes import Option, Python
from ..system import with_spare_memory
from .model_error import NAME, refuse_idle_factor, stage_errors

Selection: TypeAlias = slice | Array
T = TypeVar("T")
_INDEPENDENT = Copula()


class Slab(NamedTuple):
    """Some rows of a problem that share their tables. A parameter is a float, or has a value a row."""

    #: Their places among the rows that were asked for.
    places: Selection
    rows: int
    parameters: list[Value]
    tables: list[Array]


class Problem:
    """What is drawn, what is constant and what follows from the rest.

    Every number, whether a constant, a distribution's parameter or a weight of the correlation, is one of
    `parameters`. So problems with the same `form` differ in those alone, and share their compiled plans.

    If `trimmed`, the result itself has Student's tails cut, as an analysis of its variance needs.

    Attributes
    ----------
    distributions : dict
        The distribution of each random dimension, in order: model error, the model's inputs, then the rest.
    errors : dict
        For the position of each stage that has an error, the name of that dimension.
    constants : list of str
        The inputs that are numbers or arrays.
    derived : DerivedInputs
        The inputs that are formulas.
    first_parameter : dict
        Where the numbers of each distribution or constant start in `parameters`.
    copula : Copula
        Which dimensions are correlated. Its weights start at `first_parameter[MIXING]`.
    shape : tuple of int
        That of the rows; () for one case.
    """

    MIXING, BELOW, ABOVE = "<mixing>", "<below>", "<above>"
    #: The library of the data frame that the rows came from, if any.
    library = ""
    _owns_arrays = False

    def __init__(
        self,
        model: Model,
        inputs: object,
        correlation: object = None,
        model_error: object = True,
        guarded: bool = True,
        below: object = None,
        above: object = None,
        *,
        trimmed: bool = False,
    ) -> None:
        require_model(model)
        is_plain = type(inputs) is dict and cached(model, Quantity, lambda: (has_plain_inputs(model),))[0]
        given: Any = inputs if is_plain else read_inputs(model.quantities, inputs)
        derived = DerivedInputs.of(given)
        if len(given) > len(model.inputs):
            model = with_free_parameters(model, given.keys() - derived.sources(model.inputs))
        self._begin(model, derived, guarded)
        errors = stage_errors(model, model_error, trimmed)
        self.errors = errors.names
        for name, distribution in errors.distributions.items():
            self._add_distribution(name, distribution)
        self._add_inputs(model.inputs, given)
        self.below, self.above = self._add_thresholds(below, above)
        if self.errors and compares_with_zero(self.below, self.above):
            refuse_idle_factor(model, errors)
        self._finish(correlation)

    def __copy__(self) -> Self:
        """Several times quicker than the usual way, which a call for one case would feel."""
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__.copy()
        return other

    def _begin(self, model: Model, derived: DerivedInputs, guarded: bool) -> None:
        self.model, self.derived, self.guarded = model, derived, guarded
        self.distributions: dict[str, Distribution] = {}
        self.constants: list[str] = []
        self.parameters: list[Value] = []
        self.first_parameter: dict[str, int] = {}
        self._arrays: dict[str, Array] = {}
        self._series: dict[str, object] = {}

    def _add_inputs(self, needed: tuple[str, ...], given: Mapping[str, object]) -> None:
        random: dict[str, Distribution] = {}
        for name in _plain_names(needed, self.derived):
            entry = given[name]
            if name == NAME or name in self.distributions:
                cause = "The name {name!r} is taken by the model's error."
                raise InputError("name_taken", cause, "Rename that input.", name=name)
            if isinstance(entry, Distribution):
                random[name] = entry
            elif type(entry) is not float and type(entry) is not int and (adapted := from_scipy(name, entry)):
                random[name] = adapted
            else:
                self.constants.append(name)
                self._add_constant(name, entry)
        self._input_dimensions, self._given_names = dimensions(random), tuple(given)
        for name, distribution in self._input_dimensions.items():
            self._add_distribution(name, distribution)

    def _add_thresholds(self, below: object, above: object) -> tuple[Value | None, Value | None]:
        low = None if below is None else self._add_constant(self.BELOW, below, "below")
        high = None if above is None else self._add_constant(self.ABOVE, above, "above")
        require_order(low, high)
        return low, high

    def _finish(self, correlation: object) -> None:
        if (count := len(self.distributions)) > (limit := _core.sampling.MOST_DIMENSIONS):
            cause = "{count:,} inputs are random; the limit is {limit:,}."
            raise InputError("too_many_random_inputs", cause, count=count, limit=limit)
        self.shape = broadcast_shape(self._arrays) if self._arrays else ()
        self.copula = _INDEPENDENT
        if correlation is not None:
            self._correlate(correlation)
        self.index = shared_index(self._series) if self._series else None
        self.rows = math.prod(self.shape)
        self.form: Hashable = (
            self.guarded,
            tuple(self.first_parameter),
            tuple(self.distributions),
            tuple([distribution.form for distribution in self.distributions.values()]),
            tuple([(name, formula.text) for name, formula in self.derived.formulas.items()]),
            self.copula,
        )

    @property
    def correlated(self) -> tuple[str, ...]:
        return self.copula.names

    def dimensions_of(self, name: str) -> list[str]:
        """List what is drawn for an input: itself, its random parameters, or the sample that it is a column of."""
        return [
            each
            for each in self._input_dimensions
            if each.startswith(f"{name}.") or name in (each, *each.split(" & "))
        ]

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Return what `build` makes, and keep it under `key` for all problems of this form."""
        return cached(self.model, (key, self.form), build)

    def _add_distribution(self, name: str, distribution: Distribution) -> None:
        self.distributions[name], self.first_parameter[name] = distribution, len(self.parameters)
        self.parameters += distribution.values
        if distribution.rows_shape:
            self._arrays[name] = np.broadcast_to(0.0, distribution.rows_shape)
            self.library = self.library or distribution.library
            if distribution.index is not None:
                self._series[name] = distribution.index.to_series()

    def _add_constant(self, name: str, given: object, label: str = "") -> Value:
        value = float(given) if type(given) is int and abs(given) < 1e308 else as_value(label or name, given)
        self.first_parameter[name] = len(self.parameters)
        self.parameters.append(value)
        if isinstance(value, np.ndarray):
            self._arrays[label or name], self._series[label or name] = value, given
            self.library = self.library or frame_library([given])
        return value

    def _correlate(self, correlation: object) -> None:
        inputs = {name: each for name, each in self.distributions.items() if name in self._input_dimensions}
        self.copula, weights = gaussian_copula(correlation, inputs, self._given_names)
        self.first_parameter[self.MIXING] = len(self.parameters)
        self.parameters += weights
        for weight in weights:
            if isinstance(weight, np.ndarray):
                self.shape = broadcast_shape(
                    {"the inputs": np.broadcast_to(0, self.shape), "correlation": weight}
                )

    @with_spare_memory
    def own_arrays(self) -> None:
        """Copy the caller's arrays, so that the same draws can be made again after those have changed."""
        if not self.shape or self._owns_arrays:
            return
        self._owns_arrays = True
        self.parameters = [value if isinstance(value, float) else value.copy() for value in self.parameters]
        self.below, self.above = self.constant(self.BELOW), self.constant(self.ABOVE)
        self.distributions = dict(self.distributions)
        for name, distribution in self.distributions.items():
            if distribution.rows_shape:
                self.distributions[name] = own = copy(distribution)
                own.values = tuple(self.parameters[self.first_parameter[name] :][: len(distribution.values)])

    def constant(self, name: str) -> Value | None:
        """Return a constant input or a threshold, if the problem has it."""
        place = self.first_parameter.get(name)
        return None if place is None else self.parameters[place]

    def slabs(self, most_rows: int, rows: Array | None = None) -> Iterator[Slab]:
        """Go through the `rows` given by their flat numbers, or through all, at most `most_rows` at a time."""
        tabulated = [each for each in self.distributions.values() if each.is_tabulated]
        if not (self.shape or tabulated) and rows is None:
            yield Slab(slice(0, 1), 1, self.parameters, [])
            return
        total = self.rows if rows is None else len(rows)
        for start in range(0, total, most_rows):
            places = slice(start, min(start + most_rows, total))
            chosen, count = places if rows is None else rows[places], places.stop - start
            parameters = (
                [self._take(value, chosen) for value in self.parameters] if self.shape else self.parameters
            )
            if not tabulated:
                yield Slab(places, count, parameters, [])
                continue
            for tables, members in tables_by_row(tabulated, partial(self._take, rows=chosen), count):
                if isinstance(members, slice):
                    yield Slab(places, count, parameters, tables)
                else:
                    part = [value if isinstance(value, float) else value[members] for value in parameters]
                    yield Slab(start + members, len(members), part, tables)

    def _take(self, value: Value, rows: Selection) -> Value:
        if isinstance(value, float):
            return value
        whole = np.broadcast_to(value, self.shape)
        return np.ascontiguousarray(whole[rows] if whole.ndim == 1 else whole.flat[rows], dtype=float)


def compares_with_zero(below: Value | None, above: Value | None) -> bool:
    return (below is not None or above is not None) and _is_zero_or_none(below) and _is_zero_or_none(above)


def _is_zero_or_none(threshold: Value | None) -> bool:
    if isinstance(threshold, np.ndarray):
        return threshold.size > 0 and not threshold.any()
    return not threshold


def require_order(below: Value | None, above: Value | None) -> None:
    if below is None or above is None:
        return
    broadcast_shape({"below": np.asarray(below), "above": np.asarray(above)})
    if np.any(below > above):
        raise InputError(
            "crossed_thresholds",
            "{below} is more than {above}, so every result would count.",
            "Swap them: the probability is that of a result under the first or over the second.",
            below=Option("below"),
            above=Option("above"),
        )


def has_plain_inputs(model: Model) -> bool:
    """Whether a dict of its inputs needs no reading."""
    return not any(each.categories or each.describes for each in model.quantities.values())


def read_inputs(quantities: Mapping[str, Quantity], inputs: Any) -> Mapping[str, object]:
    """Return the entries by name, with labels as numbers. A table's column such as `w_c_std` is a scatter."""
    if isinstance(inputs, Mapping):
        categories = [each for name, each in quantities.items() if each.categories and name in inputs]
        numbers = {each.name: encoded(each, inputs[each.name]) for each in categories}
        return {**inputs, **numbers, **absent_inputs(quantities.values(), inputs)}
    if (columns := column_names(inputs)) is None:
        remedy, example = "Write it like {example}.", Python("{'w_c': pz.Normal(0.45, 0.02), 'age': 28}")
        raise checks.refusal("not_a_dict", Option("inputs"), "a dict", inputs, remedy, example=example)
    entries = bind_inputs(quantities, [inputs], {})
    for name in quantities:
        if (column := f"{name}_std") in columns and column not in quantities:
            entries[name] = scattered(entries[name], bind([column], [inputs], {})[column])
    return entries


@lru_cache(maxsize=256)
def _plain_names(needed: tuple[str, ...], derived: DerivedInputs) -> tuple[str, ...]:
    """Refuse an input that is missing, and an entry that nothing uses. List the entries that are not formulas.

    They come in the model's order and then by name, so that the order given cannot change the draws.
    """
    used, given = derived.sources(needed), (*derived.plain, *derived.formulas)
    bind(needed, (), dict.fromkeys(name for name in given if name in needed or name not in used))
    return tuple(name for name in (*needed, *sorted(used.difference(needed))) if name not in derived.formulas)
