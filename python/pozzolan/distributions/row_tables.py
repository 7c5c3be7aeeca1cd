"""Rows that differ in a distribution's shape each need a table of their own. Those are made many at a time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeAlias

import numpy as np

from ..datatypes import Array, Value

#: The values that one table depends on.
Arguments: TypeAlias = tuple[float, ...]
#: Tables by their kind and their arguments.
TableCache: TypeAlias = dict[tuple[Hashable, Arguments], Array]
#: So many tables are made at once. A cache that has so many is emptied before it takes more.
_BATCH, _MOST_KEPT = 128, 64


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


def kept_tables(
    cache: TableCache,
    kind: Hashable,
    arguments: Sequence[Arguments],
    build: Callable[[list[Arguments]], Iterable[Array]],
) -> list[Array]:
    """Return the table for each of `arguments`. Those that `cache` lacks are built together, and kept."""
    found = {each: table for each in arguments if (table := cache.get((kind, each))) is not None}
    if missing := [each for each in dict.fromkeys(arguments) if each not in found]:
        found.update(zip(missing, build(missing), strict=True))
        if len(cache) >= _MOST_KEPT:
            cache.clear()
        cache.update({(kind, each): found[each] for each in missing})
    return [found[each] for each in arguments]
