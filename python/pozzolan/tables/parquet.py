"""Parquet files. pyarrow decodes them, since polars trusts the lengths in a damaged one and aborts the process."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import TableError
from .columns import Column
from .table import FAULT, ROW, Table, batch_rows, kept

_FAILURES = (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)
_DATES, _MOST_DAYS = pl.col(pl.Date, pl.Datetime), 3_000_000


@contextmanager
def _opened(path: Path, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
            yield file
    except _FAILURES as error:
        cause, reason = "Cannot read {name}, which may be damaged: {error}", str(error).partition("\n")[0]
        raise TableError("damaged", cause, name=name, error=reason) from None


def _largest(file: pq.ParquetFile, place: int) -> float:
    """Return a column's largest number from the file's own statistics, or infinity if they do not have it."""
    groups = (file.metadata.row_group(at).column(place).statistics for at in range(file.num_row_groups))
    return max((each.max if each and each.has_min_max else math.inf for each in groups), default=0)


def open_parquet(path: Path, name: str) -> Table:
    with _opened(path, name) as file:
        height, schema = file.metadata.num_rows, file.schema_arrow
        columns = [Column(index, title) for index, title in enumerate(schema.names)]
        for column, kind in zip(columns, schema.types, strict=True):
            if len(file.schema) == len(schema) and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
                column.largest = _largest(file, column.index)

    size = batch_rows(len(columns))

    def scan() -> Iterator[pl.DataFrame]:
        done, names = 0, [column.cells for column in columns]
        with _opened(path, name) as file:
            nothing = pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)
            for batch in file.iter_batches(size, use_threads=False) if height else [nothing]:
                batch.validate(full=True)
                named = pa.schema(map(pa.Field.with_name, batch.schema, names))
                rows = pl.DataFrame(pa.RecordBatch.from_arrays(batch.columns, schema=named))
                if any((days.abs() > _MOST_DAYS).any() for days in rows.select(_DATES.dt.epoch("d"))):
                    raise ValueError("a date lies outside the calendar.")
                yield rows.with_columns(pl.lit(None, pl.String).alias(FAULT)).with_row_index(ROW, done + 1)
                done += rows.height
            if done != height:
                raise ValueError(f"it has {done:,} of its {height:,} rows.")

    return Table(name, columns, kept(scan) if height <= size else scan, is_typed=True, known_height=height)
