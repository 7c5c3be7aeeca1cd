"""A table's own rows, unchanged, with computed columns after them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from ..datatypes import Array
from .columns import Column, has_no_spelling
from .notation import first_marks
from .retyping import as_numbers, column_types, with_numbers
from .selection import Selection
from .table import ROW, Table


def extended_titles(table: Table, added: Sequence[str]) -> list[str]:
    """Return the table's titles, then `added`, whose names stay: a column of the same name is renamed."""
    titles = [column.title for column in table.columns]
    for place, title in enumerate(titles):
        while titles[place] in added or (titles[place] != title and titles.count(titles[place]) > 1):
            titles[place] += "_input"
            cause = "The table's own column {old!r} comes out as {new!r}."
            table.remark("column_renamed", cause, old=title, new=titles[place])
    return [*titles, *added]


def _read_ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Read each batch on another thread while this one works on the batch before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def extended(
    selection: Selection, compute: Callable[[pl.DataFrame], Sequence[pl.Series]], suffix: str
) -> Iterator[pl.DataFrame]:
    """Yield each batch's own cells, typed as the format `suffix` can hold them, then what `compute` gives."""
    table = selection.table
    is_retyped = suffix not in (".csv", ".tsv") and not table.is_typed
    mark = table.decimal or ("," if is_retyped and first_marks(table) == {","} else ".")
    types = column_types(table, selection.columns, mark) if is_retyped and suffix != ".xlsx" else {}

    def own(batch: pl.DataFrame, column: Column) -> pl.Series:
        cells = batch[column.cells]
        if column in types:
            return as_numbers(cells, mark, types[column])
        if is_retyped and suffix == ".xlsx":
            return with_numbers(batch, column, mark)
        is_held = suffix == ".parquet" or (suffix == ".json" and "Binary" not in str(cells.dtype))
        return column.text(batch) if has_no_spelling(cells) and not is_held else cells

    for batch in _read_ahead(table.batches()):
        cells = [own(batch, column).alias(column.cells) for column in table.columns]
        yield pl.DataFrame([*cells, *compute(batch)])


def labelled_rows(
    selection: Selection, rows: Array, codes: Array, labels: Sequence[object], suffix: str
) -> Iterator[pl.DataFrame]:
    """Yield each batch with one more column, in which the file's `rows` have the `labels` that `codes` choose."""
    by_row = np.full(selection.table.whole()[ROW][-1] + 1, len(labels))
    by_row[rows] = codes
    choices = pl.Series("label", [*labels, None])
    return extended(selection, lambda batch: [choices[by_row[batch[ROW].to_numpy()]]], suffix)
