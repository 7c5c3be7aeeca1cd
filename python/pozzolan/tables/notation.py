"""How a column spells its numbers: their decimal mark, and the units in its cells."""

import math
from collections.abc import Iterable
from typing import cast

import polars as pl

from ..errors import TableError
from ..notes import Option
from .cells import UNCALCULATED, Number, read_number
from .columns import TEXT, Column
from .table import ROW, Table


def _spellings(cells: pl.Series) -> dict[str, Number]:
    """Read the first of each set of cells that differ only in their later digits."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    distinct = distinct.filter(distinct.str.replace_all(r"\B\d", "1").is_first_distinct())
    return {text: number for text in distinct if (number := read_number(text))}


def _marks(numbers: Iterable[Number]) -> set[str]:
    return {number.mark for number in numbers} & {".", ","}


def first_marks(table: Table) -> set[str]:
    """Return the decimal marks that a table's first rows prove."""
    return _marks(_spellings(pl.concat(column.typed_in(table.head) for column in table.columns)).values())


def _refuse_uncalculated(rows: pl.DataFrame, column: Column) -> None:
    """Refuse a column that is half formulas with no result. Among typed values, such a row just gets a note."""
    stale = rows[ROW].filter(rows[column.cells] == UNCALCULATED)
    if stale.len() and 2 * stale.len() >= rows[column.cells].count():
        cause = "Column {column} has formulas that were never calculated, first in row {row}."
        cure = "Open it, recalculate all (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice) and save it."
        raise TableError("uncalculated", cause, cure, column=column, row=stale[0])


def _decimal(table: Table, column: Column, typed: dict[str, Number], marks: set[str]) -> str:
    """Return the decimal mark that a column's `typed` numbers prove, or else the one of the table's `marks`."""
    for proven in (_marks(typed.values()), marks):
        if len(proven) == 1:
            return min(proven)
    unsure = [text for text, number in typed.items() if number.mark == "?"]
    may_group = table.separator == ";" or column.kinds or (marks and table.separator != ",")
    if not unsure or not (may_group or any("," in text for text in typed)):
        return "."
    text = max(unsure, key=lambda text: "," in text)
    row = next(row for batch in table.tests() for row in batch[ROW].filter(column.text(batch) == text))
    cause = "{text!r} in row {row}, column {column}, could have a decimal mark or a thousands mark."
    cure = "The table does not show which, so give {marks[0]} or {marks[1]} for its decimal mark."
    options = [Option("decimal", mark) for mark in ".,"]
    raise TableError(
        "ambiguous_number", cause, cure, text=text.strip(), row=row, column=column, marks=options
    )


def survey(table: Table, columns: Iterable[Column]) -> None:
    """Learn the notation of `columns` from all of their rows, so that a late cell counts like an early one."""
    texts = [each for each in columns if not each.decimal and table.head[each.cells].dtype in TEXT]
    if not (typed := {column: dict[str, Number]() for column in texts}):
        return
    largest = dict.fromkeys(typed, 0.0)
    for batch in table.tests():
        plain = batch[[column.cells for column in typed]].cast(pl.String).cast(pl.Float64, strict=False)
        for column, values in zip(typed, plain, strict=True):
            largest[column] = max(largest[column], cast("float | None", values.max()) or 0)
            if values.null_count() > batch[column.cells].null_count():
                _refuse_uncalculated(batch, column)
                rows = pl.DataFrame([batch[name] for name in (column.cells, column.kinds) if name])
                rows = rows.filter(values.is_null())
                spelt = _spellings(column.text(rows))
                column.cell_units |= {number.unit for number in spelt.values()} - {""}
                typed[column] |= _spellings(column.typed_in(rows)) if column.kinds else spelt
                largest[column] = math.inf if spelt else largest[column]

    # Plain numbers like 1.234, which are most, can only mislead in a table that may have decimal commas.
    marks = first_marks(table)
    has_commas = "," in marks or any("," in text for spelt in typed.values() for text in spelt)
    if not table.decimal and (has_commas or table.separator == ";" or table.columns[0].kinds):
        for batch in table.tests():
            for column in typed:
                cells = column.typed_in(batch)
                typed[column] |= _spellings(cells.filter(cells.str.contains(".", literal=True)))
    marks |= _marks(number for spelt in typed.values() for number in spelt.values())
    for column, spelt in typed.items():
        column.decimal = table.decimal or _decimal(table, column, spelt, marks)
        column.largest = largest[column] if column.decimal == "." else math.inf
