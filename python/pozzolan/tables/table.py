"""A table that is read batch by batch, as often as needed, in memory that does not grow with it."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import LiteralString

import polars as pl

from ..caching import cached_property
from ..notes import Note
from .columns import Column
from .layout import HEAD_ROWS, Layout, Row

#: Beside its cells, a batch has each row's number in the file, and why the row is no test, or null.
ROW, FAULT = "row", "fault"
#: The last of the columns that are added to a table.
NOTE = "note"
#: The faults of the tests that the user has excluded.
EXCLUSIONS = {"hidden": "it is hidden or filtered out", "struck": "it is struck out", "#": "it is behind a #"}
Scan = Callable[[], Iterator[pl.DataFrame]]
#: A batch of a typed file has about so many cells at most.
BATCH_CELLS = 1 << 22


@dataclass
class Table:
    """The rows of one sheet or file."""

    name: str
    columns: list[Column]
    scan: Scan
    preamble: Sequence[Row] = ()
    separator: str = ""
    #: Whether the file has types of its own, as Parquet does. If not, its cells are text.
    is_typed: bool = False
    #: The decimal mark, if the user gave it.
    decimal: str | None = None
    #: What was decided in reading it, for the user to check.
    remarks: dict[Note, None] = field(default_factory=dict)
    known_height: int | None = None

    @classmethod
    def laid_out(cls, name: str, layout: Layout, scan: Scan) -> "Table":
        table = cls(name, layout.columns, scan, layout.preamble)
        if layout.preamble:
            table.remark("header_row", "The header is in row {row}.", row=layout.header_row)
        return table

    def remark(self, code: str, /, *templates: LiteralString, **values: object) -> None:
        self.remarks[Note(code, *templates, **values)] = None

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns:
            for key in {*column.all_keys, column.place, column.title.strip()} - {""}:
                index.setdefault(key, []).append(column)
        return index

    def named(self, keys: Set[str]) -> list[Column]:
        """Return the columns that have any of `keys`, or have one as their title or place, in their order."""
        found = {column for key in keys for column in self._by_key.get(key, ())}
        return sorted(found, key=lambda column: column.index)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield the rows in order, without blank ones or notes below the data. There is always a batch."""
        height = 0
        for batch in self.scan():
            height += batch.height
            yield batch
        self.known_height = height

    def tests(self) -> Iterator[pl.DataFrame]:
        """Yield batches without the rows that are no tests, whose totals and slips are no evidence."""
        return map(only_tests, self.batches())

    def whole(self) -> pl.DataFrame:
        """Return all rows, and keep them, so that the file is no longer needed."""
        rows = pl.concat(self.batches())
        self.scan = [rows].__iter__
        return rows

    @property
    def height(self) -> int:
        return self.known_height or sum(map(len, self.batches()))

    @cached_property
    def head(self) -> pl.DataFrame:
        """The tests among the first rows, which are the same however the file is cut into batches."""
        return only_tests(first_rows(self.scan(), HEAD_ROWS))


def batch_rows(width: int) -> int:
    """Return how many rows of `width` columns make a batch, or a row group of a Parquet file."""
    return min(max(BATCH_CELLS // max(width, 1), 1 << 11), 1 << 17)


def kept(scan: Scan) -> Scan:
    """Run a scan once, and return one that repeats it from memory."""
    return list(scan()).__iter__


def only_tests(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.filter(batch[FAULT].is_null()) if batch[FAULT].count() else batch


def first_rows(batches: Iterable[pl.DataFrame], count: int) -> pl.DataFrame:
    frames = []
    for batch in batches:
        frames.append(batch.head(count))
        if sum(map(len, frames)) >= count:
            break
    return pl.concat(frames).head(count)
