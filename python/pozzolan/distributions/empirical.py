"""Distributions that are measured values: one column of them, or several whose rows stay together."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..caching import cached_property
from ..checks import refusal
from ..datatypes import Array, Floats, Tabular, Value
from ..errors import InputError
from ..formula.graph import Node, apply
from ..formula.lowering import lower
from ..model.arrays import column_names
from .base import Distribution, observations
from .draw import MEDIAN, Draw
from .figures import WithFigures
from .inverse_tables import discrete_table
from .row_tables import distinct_rows


class Empirical(WithFigures):
    """One of `values`, each as likely as the next."""

    is_tabulated = is_discrete = True

    def __init__(self, values: ArrayLike) -> None:
        super().__init__()
        self.data = np.sort(observations("values", values))

    @staticmethod
    def paired(table: Tabular) -> dict[str, Empirical]:
        """Return a distribution for each column, such that a draw takes all its values from one row.

        Examples
        --------
        >>> soil = Empirical.paired({"clay": [30, 45, 38], "sand": [40, 22, 31]})
        >>> inputs = {**soil, "age": 28}
        """
        names = column_names(table)
        if not names:
            raise refusal("not_a_table", "table", "a dict of columns or a data frame", table)
        columns = {name: observations(str(name), table[name]) for name in names}
        if len({len(column) for column in columns.values()}) > 1:
            lengths = [f"{name} has {len(column)}" for name, column in columns.items()]
            raise InputError(
                "shapes_differ", "The columns must be equally long, but {lengths:list}.", lengths=lengths
            )
        order = _along_main_axis(np.array(list(columns.values())))
        source = object()
        return {name: PairedColumn(column[order], source) for name, column in columns.items()}

    def truncate(self, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Self:
        cut = super().truncate(low, high)
        first, end = cut._kept()
        cut.refuse((first >= end) & ~np.isnan(cut.values[0]), "the truncation leaves none of the values")
        return cut

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        return apply("look_up", draw.below, table)

    def table_arguments(self) -> list[Value]:
        return list(self.values)

    def table(self, *ends: float) -> Array:
        kept = self.data[slice(*self.with_values(ends)._kept())] if ends else self.data
        return self._whole_table if len(kept) in (0, len(self.data)) else _equally_likely(kept)

    @cached_property
    def _whole_table(self) -> Array:
        return _equally_likely(self.data)

    def _kept(self) -> tuple[Any, Any]:
        """The place of the first value that the truncation keeps, and that after the last."""
        low, high = self.values or (-math.inf, math.inf)
        return np.searchsorted(self.data, low), np.searchsorted(self.data, high, "right")

    def _moments(self) -> tuple[Value, Value]:
        ends = np.broadcast_arrays(*self._kept())
        moments = np.full((2, ends[0].size), np.nan)
        for (first, end), rows in distinct_rows([each.reshape(-1) for each in ends], ends[0].size):
            if len(kept := self.data[int(first) : int(end)]):
                moments[0, rows], moments[1, rows] = kept.mean(), kept.std()
        return moments[0].reshape(ends[0].shape), moments[1].reshape(ends[0].shape)

    def _cdf(self, x: Value) -> Value:
        first, end = self._kept()
        share = np.clip((np.searchsorted(self.data, x, "right") - first) / (end - first), 0, 1)
        return np.where(np.isnan(x), np.nan, share)

    def _pdf(self, x: Value) -> Value:
        return self._cdf(x) - self._cdf(np.nextafter(x, -np.inf))

    def _call_text(self, arguments: list[str]) -> str:
        return f"Empirical(<{len(self.data):,} values from {self.data[0]:g} to {self.data[-1]:g}>)"


class PairedColumn(Empirical):
    """A column from `Empirical.paired`. Those with the same `source` are drawn together, as `PairedRows`."""

    def __init__(self, column: Floats, source: object) -> None:
        super().__init__(column)
        self.column, self.source = column, source

    def truncate(self, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Self:
        cause = "A paired column cannot be truncated, since that would part its rows."
        raise InputError("bad_distribution", cause, "Drop those rows from the table first.")


class PairedRows(Distribution):
    """One random row, which gives several inputs their values. Its own value is the row's place, from 0 to 1."""

    is_tabulated = is_discrete = True

    def __init__(self, columns: Mapping[str, PairedColumn]) -> None:
        self.names = self.variant = tuple(columns)
        self.values = tuple(float(each.data[(len(each.data) - 1) // 2]) for each in columns.values())
        # The table holds the columns end to end, after a block that gives the middle of each row's cell in them.
        height = len(next(iter(columns.values())).column)
        middles = (np.arange(height) + 0.5) / (height * (len(columns) + 1))
        self._table = _equally_likely(np.concatenate([middles, *(each.column for each in columns.values())]))

    def node(self, parameters: Sequence[Node], draw: Draw, table: int) -> Node:
        return draw.below

    def graphs(
        self, name: str, parameters: Sequence[Node], draw: Draw, table: int, earlier: Mapping[str, Node]
    ) -> dict[str, Node]:
        if draw is MEDIAN:  # each column's own median, which no one row need have
            return {name: draw.below, **dict(zip(self.names, parameters, strict=True))}
        place, count = apply("at_most", lower(draw.below), 1 - 1e-12), len(self.names)
        row = apply("look_up", place * (1 / (count + 1)), table)
        return {name: place} | {
            column: apply("look_up", row + (k + 1) / (count + 1), table)
            for k, column in enumerate(self.names)
        }

    def table_arguments(self) -> list[Value]:
        return []

    def table(self, *arguments: float) -> Array:
        return self._table


def _along_main_axis(columns: Floats) -> Array:
    """Order the rows by their first principal component, so that near draws give like rows."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    scaled = centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
    axis = np.linalg.eigh(scaled @ scaled.T)[1][:, -1]
    return np.argsort(axis * np.sign(axis[np.abs(axis).argmax()]) @ scaled, kind="stable")


def _equally_likely(values: Array) -> Array:
    return discrete_table(values, np.arange(1, len(values) + 1) / len(values))
