"""The columns that a model adds to a batch of rows: its figures, and a note on each row."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from ..datatypes import Array, Floats, Indices, Mask, Value
from .table import NOTE

#: So many rows show whether a batch repeats its mixes. In fewer, that is not worth a search.
ROWS_SAMPLED = 2048


class Computed(NamedTuple):
    """A batch's figures by title, a code for each row's note (0 for none), and the words for a code."""

    figures: Mapping[str, Value]
    codes: Array
    explain: Callable[[int], str]

    def at(self, places: Indices) -> "Computed":
        """Return the results of the rows at `places`."""
        figures = {title: np.take(x, places) if np.ndim(x) else x for title, x in self.figures.items()}
        return Computed(figures, self.codes[places], self.explain)


def distinct_rows(values: Mapping[str, Floats]) -> tuple[Indices, Indices] | None:
    """Return where each set of inputs first stands, and which of those each row has. None if few rows repeat.

    A plant's records hold the same few mixes again and again, and a row's result depends on that row alone.
    """
    rows = pl.DataFrame({f"input {at}": column for at, column in enumerate(values.values())})
    if rows.height < ROWS_SAMPLED or rows.head(ROWS_SAMPLED).n_unique() > 0.75 * ROWS_SAMPLED:
        return None
    first = rows.with_row_index("row").select(pl.col("row").first().over(rows.columns)).to_series().to_numpy()
    is_first = first == np.arange(rows.height)
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[first]


def _notes(
    computed: Computed, height: int, cautions: Mapping[str, Mask], dtype: type[pl.DataType]
) -> pl.Series:
    """Put each row's code and cautions in words, once for each combination that occurs."""
    codes = np.broadcast_to(computed.codes, height)
    rows = np.flatnonzero(reduce(np.logical_or, cautions.values(), codes != 0))
    keys = codes[rows]
    for marked in cautions.values():
        keys = keys * 2 + marked[rows]
    distinct = pl.Series(keys).unique().sort().to_numpy()
    texts: list[str | None] = [None]
    for key in distinct.tolist():
        chosen = [text for bit, text in enumerate(reversed([*cautions])) if key >> bit & 1]
        texts.append("; ".join(filter(None, [computed.explain(key >> len(cautions)), *chosen])) or None)
    places = np.zeros(height, np.uint32)
    places[rows] = np.searchsorted(distinct, keys) + 1
    return pl.Series(NOTE, texts, dtype)[places]


def _nullable(title: str, values: Array) -> pl.Series:
    column = pl.Series(title, values)
    return column if math.isfinite(column.sum()) else column.set(~column.is_finite(), None)


def result_columns(
    computed: Computed,
    titles: Sequence[str],
    height: int,
    reasons: pl.Series | None,
    cautions: Mapping[str, Mask],
    note_type: type[pl.DataType],
) -> list[pl.Series]:
    """Return the figures `titles` and the notes. A row that could not be read has only its reason."""
    columns = [_nullable(title, np.broadcast_to(computed.figures[title], height)) for title in titles]
    notes = _notes(computed, height, cautions, note_type)
    if reasons is None:
        return [*columns, notes]
    is_unread = reasons.is_not_null()
    notes = reasons.cast(note_type).zip_with(is_unread, notes).alias(NOTE)
    return [*(column.set(is_unread, None) for column in columns), notes]
