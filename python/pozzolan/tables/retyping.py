"""Turning a table's text into numbers for a format that has types, where that loses nothing."""

from collections.abc import Set

import numpy as np
import polars as pl

from .columns import Column, Kind
from .table import Table


def _is_plain(text: pl.Series, mark: str) -> pl.Series:
    """Tell the numbers that are spelt as a program would, and so not "007" or "1E5"."""
    return text.str.contains(rf"^-?(?:(?:0|[1-9]\d{{0,14}})|(?:0|[1-9]\d*)[{mark}]\d+(?:e-?\d+)?)$")


def as_numbers(text: pl.Series, mark: str, dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    return (text if mark == "." else text.str.replace(mark, ".", literal=True)).cast(dtype, strict=False)


def with_numbers(batch: pl.DataFrame, column: Column, mark: str) -> pl.Series:
    """Pair each cell's text with the number, if any, that a workbook can store it as."""
    text = batch[column.cells]
    if column.kinds:
        numbers = as_numbers(text.str.strip_suffix("%"), ".").set(batch[column.kinds] == Kind.TEXT, None)
    else:
        numbers = as_numbers(text, mark).set(~_is_plain(text, mark), None)
    return pl.DataFrame({"text": text, "number": numbers}).to_struct()


def _styles(batch: pl.DataFrame, columns: list[Column], mark: str) -> pl.DataFrame:
    """List the ways in which each column spells its cells. All are stacked, since a call is slow and a row is not."""
    distinct = [batch[column.cells].drop_nulls().unique() for column in columns]
    text = pl.concat(distinct)
    fractions = text.str.extract(r"[.,](\d+)$")
    styles = {
        "place": np.repeat(np.arange(len(columns)), [*map(len, distinct)]),
        "is_number": as_numbers(text, ".").is_not_null() if columns[0].kinds else _is_plain(text, mark),
        "is_whole": ~text.str.contains("[.,e]"),
        "decimals": fractions.str.len_bytes(),
        "is_padded": fractions.str.contains(r"\d0$"),
    }
    return pl.DataFrame(styles).unique()


def column_types(table: Table, numeric: Set[Column], mark: str) -> dict[Column, type[pl.DataType]]:
    """Return the columns that are numbers throughout, and their types.

    Unless it is known to be `numeric`, a column with both 1.9 and 1.10 is taken for labels.
    """
    types: dict[Column, type[pl.DataType]] = dict.fromkeys(table.columns, pl.Int64)
    decimals: dict[Column, set[int]] = {column: set() for column in table.columns}
    padded: set[Column] = set()
    for batch in table.batches():
        if not (columns := list(types)):
            break
        texts = {column for column in columns if column.kinds and len(column.typed_in(batch))}
        for place, is_number, is_whole, count, is_padded in _styles(batch, columns, mark).rows():
            column = columns[place]
            if not is_number:
                texts.add(column)
            if not is_whole:
                types[column] = pl.Float64
            if count:
                decimals[column].add(count)
            if is_padded:
                padded.add(column)
        types = {column: dtype for column, dtype in types.items() if column not in texts}
    labels = {column for column in padded - numeric if len(decimals[column]) > 1}
    return {column: dtype for column, dtype in types.items() if column not in labels}
