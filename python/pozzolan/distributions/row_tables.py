"""Rows that differ in a distribution's shape each need a table of their own. Those are made many at a time."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeAlias

import numpy as np

from ..datatypes import Array, Value

#: The values that one table depends on.
Arguments: TypeAlias = tuple[float, ...]
#: Makes a table for each of the arguments.
Builder: TypeAlias = Callable[[list[Arguments]], Iterable[Array]]
#: So many tables are made at once.
_BATCH = 128
#: A cache is emptied rather than pass so many bytes. A small table counts as the second number.
_MOST_KEPT, _LEAST_SIZE = 2**24, 4096


class HasTables(Protocol):
    def table_arguments(self) -> list[Value]: ...
    def tables(self, arguments: Sequence[Arguments]) -> Iterable[Array]: ...


def distinct_rows(columns: Sequence[Value], count: int) -> Iterator[tuple[Arguments, slice | Array]]:
    """Yield each combination of values that the `count` rows have, and which rows have it."""
    if all(isinstance(column, float) for column in columns):
        yield tuple(map(float, columns)), slice(None)
        return
    if not count:
        return
    table = np.stack([np.broadcast_to(column, count) for column in columns], dtype=float)
    bits = table.view(np.int64)  # so that NaN equals itself
    order = np.lexsort(bits)
    starts = np.flatnonzero(np.append(True, np.diff(bits[:, order]).any(axis=0)))
    ends = [*starts[1:].tolist(), count]
    for values, start, end in zip(table[:, order[starts]].T.tolist(), starts.tolist(), ends, strict=True):
        yield tuple(values), order[start:end]


def tables_by_row(
    distributions: Sequence[HasTables], flat: Callable[[Value], Value], count: int
) -> Iterator[tuple[list[Array], slice | Array]]:
    """Yield a table for each distribution, and which of the `count` rows share those tables.

    `flat` turns one of the tables' arguments into a float, or an array with a value for each row.
    """
    columns: list[Value] = []
    spans = []
    for distribution in distributions:
        own = distribution.table_arguments()
        spans.append(slice(len(columns), len(columns) + len(own)))
        columns += map(flat, own)
    groups = distinct_rows(columns, count)
    while batch := list(islice(groups, _BATCH)):
        tables = [
            distribution.tables([values[span] for values, _ in batch])
            for distribution, span in zip(distributions, spans, strict=True)
        ]
        for (_, rows), *own_tables in zip(batch, *tables, strict=True):
            yield own_tables, rows


class TableCache:
    """The tables made lately. Threads may share it: a race only builds a table twice, or miscounts one."""

    def __init__(self) -> None:
        self._tables: dict[tuple[Hashable, Arguments], Array] = {}
        self._size = 0

    def tables(self, kind: Hashable, arguments: Sequence[Arguments], build: Builder) -> Iterator[Array]:
        """Yield the table for each of `arguments`. One may be very large, so none is held past its last use."""
        uses = Counter(arguments)
        found = {each: table for each in uses if (table := self._tables.get((kind, each))) is not None}
        missing = [each for each in uses if each not in found]
        built = iter(build(missing) if missing else ())
        for each in arguments:
            if each not in found:
                found[each] = next(built)
                self._keep((kind, each), found[each])
            uses[each] -= 1
            yield found[each] if uses[each] else found.pop(each)

    def _keep(self, key: tuple[Hashable, Arguments], table: Array) -> None:
        size = max(table.nbytes, _LEAST_SIZE)
        if self._size + size > _MOST_KEPT:
            self._tables, self._size = {}, 0
        self._tables[key] = table
        self._size += size
