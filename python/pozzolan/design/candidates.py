"""A table of mixes on offer, in place of a space to choose from."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import checks
from ..datatypes import Array
from ..errors import InputError
from ..formula import Formula
from ..model import Quantity, encoded
from ..model.arrays import column_names, matched
from ..notes import Option
from .categories import is_category
from .problem import as_texts, quantities_of, read_results


def wanted_quantities(
    model: object, minimize: str, inputs: object, subject_to: str | Iterable[str] | None
) -> list[Quantity]:
    """List what the models and the formulas need, and `inputs` does not give."""
    results, given = read_results(model), checks.by_name(Option("inputs"), inputs)
    quantities = dict(quantities_of(results))
    formulas = [
        entry
        for name, entry in given.items()
        if isinstance(entry, str) and not is_category(quantities.get(name))
    ]
    for text in (checks.text(Option("minimize"), minimize), *as_texts("subject_to", subject_to), *formulas):
        for name in Formula(text, [*quantities, *given]).names:
            quantities.setdefault(name, Quantity(name))
    return [each for name, each in quantities.items() if name not in given and name not in results]


class Candidates:
    """The columns of `table` that are among `wanted`, as numbers, in its complete rows.

    Attributes
    ----------
    columns : dict
    rows : array
        The numbers of the complete rows, from 0.
    height : int
        The number of all rows.
    """

    def __init__(self, table: Any, wanted: list[Quantity]) -> None:
        table = matched(table, wanted)
        names = column_names(table)
        if names is None:
            raise checks.refusal(
                "not_a_table", Option("candidates"), "a data frame or a dict of columns", table
            )
        self._cells = {name: np.asarray(table[name]) for name in names}
        if len(shapes := {column.shape for column in self._cells.values()}) != 1 or len(min(shapes)) != 1:
            raise InputError(
                "ragged", "The columns of {option} must be of one length.", option=Option("candidates")
            )
        columns = {
            each.name: np.asarray(checks.as_real(each.name, encoded(each, table[each.name])), float)
            for each in wanted
            if each.name in self._cells
        }
        if not columns:
            cause = "The candidates have no column for any of {names:list}."
            raise InputError(
                "no_columns", cause, "Check their headers.", names=[each.name for each in wanted]
            )
        is_complete = np.asarray(np.isfinite(list(columns.values())).all(axis=0))
        if not is_complete.any():
            raise InputError(
                "no_candidates", "No candidate has a value for each of {names:list}.", names=list(columns)
            )
        self.height, self.rows = len(is_complete), np.flatnonzero(is_complete)
        self.columns = {name: column[self.rows] for name, column in columns.items()}

    def ranges(self) -> dict[str, object]:
        return {name: (float(column.min()), float(column.max())) for name, column in self.columns.items()}

    def take(self, rows: Array) -> Mapping[str, list[Any]]:
        """Return some rows of the whole table."""
        return {str(name): column[rows].tolist() for name, column in self._cells.items()}
