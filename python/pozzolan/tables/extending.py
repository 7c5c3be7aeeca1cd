"""A table's own rows, unchanged, with computed columns after them."""

from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from .columns import Column, Kind, has_no_spelling
from .notation import first_marks
from .selection import Selection
from .table import Table


def extended_titles(table: Table, added: Sequence[str]) -> list[str]:
    """Return the table's titles, then `added`, whose names stay: a column of the same name is renamed."""
    titles = [column.title for column in table.columns]
    for place, title in enumerate(titles):
        while titles[place] in added or (titles[place] != title and titles.count(titles[place]) > 1):
            titles[place] += "_input"
            cause = "The table's own column {old!r} comes out as {new!r}."
            table.remark("column_renamed", cause, old=title, new=titles[place])
    return [*titles, *added]


def _as_numbers(batch: pl.DataFrame, column: Column, mark: str) -> pl.Series:
    """Return the number that a cell can be stored as with nothing lost, so not for "007" or "1E5"."""
    text = batch[column.cells]
    if column.kinds:
        is_text = batch[column.kinds] == Kind.TEXT
        return text.str.strip_suffix("%").cast(pl.Float64, strict=False).set(is_text, None)
    is_plain = text.str.contains(rf"^-?(?:(?:0|[1-9]\d{{0,14}})|(?:0|[1-9]\d*)[{mark}]\d+(?:e-?\d+)?)$")
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).set(~is_plain, None)


def _column_types(table: Table, numeric: Set[Column], mark: str) -> dict[Column, pl.DataType]:
    """Return the columns that are numbers throughout, and their types.

    Unless it is known to be `numeric`, a column with both 1.9 and 1.10 is taken for labels.
    """
    decimals: dict[Column, set[int]] = {column: set() for column in table.columns}
    padded: set[Column] = set()
    types: dict[Column, pl.DataType] = dict.fromkeys(table.columns, pl.Int64())
    for batch in table.batches():
        for column in list(types):
            text, numbers = batch[column.cells], _as_numbers(batch, column, mark)
            if numbers.null_count() > text.null_count() or text.str.ends_with("%").any():
                del types[column]
            elif text.str.contains("[.,e]").any():
                types[column] = pl.Float64()
                fractions = text.str.extract(r"[.,](\d+)$").drop_nulls()
                decimals[column].update(fractions.str.len_bytes().unique())
                if fractions.str.contains(r"\d0$").any():
                    padded.add(column)
    labels = {column for column in padded - numeric if len(decimals[column]) > 1}
    return {column: dtype for column, dtype in types.items() if column not in labels}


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
    numeric = {column for source in selection.sources.values() for column in source.columns}
    is_retyped = suffix not in (".csv", ".tsv") and not table.is_typed
    mark = table.decimal or ("," if is_retyped and first_marks(table) == {","} else ".")
    types = _column_types(table, numeric, mark) if is_retyped and suffix != ".xlsx" else {}

    def own(batch: pl.DataFrame, column: Column) -> pl.Series:
        cells = batch[column.cells]
        if column in types:
            return _as_numbers(batch, column, mark).cast(types[column])
        if is_retyped and suffix == ".xlsx":
            return pl.DataFrame({"text": cells, "number": _as_numbers(batch, column, mark)}).to_struct()
        is_held = suffix == ".parquet" or (suffix == ".json" and "Binary" not in str(cells.dtype))
        return column.text(batch) if has_no_spelling(cells) and not is_held else cells

    for batch in _read_ahead(table.batches()):
        cells = [own(batch, column).alias(column.cells) for column in table.columns]
        yield pl.DataFrame([*cells, *compute(batch)])
