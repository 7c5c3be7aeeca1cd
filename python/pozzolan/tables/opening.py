"""Opening a table of any format, which is told from its content."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from .. import checks
from ..errors import TableError
from ..model.stage import Quantity
from ..notes import Option
from .delimited import open_delimited
from .evidence import keys_of_all
from .screening import Screen
from .table import Table


def _drop_padding(table: Table) -> None:
    """Forget columns with neither a header nor a cell, such as a trailing separator makes."""
    empty = {column for column in table.columns if not column.heading}
    batches = table.scan()
    while empty and (batch := next(batches, None)) is not None:
        empty = {column for column in empty if not batch[column.cells].str.contains(r"\S").any()}
    table.columns = [column for column in table.columns if column not in empty]


@contextmanager
def _rereadable(source: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a file with the content of `source`, which may be a pipe, or "-" for standard input."""
    path = Path(source)
    if source != "-" and path.is_file():
        yield path
        return
    if source != "-" and (path.is_dir() or not path.exists()):
        raise TableError("no_file", "There is no file {path}. Check its name and folder.", path=source)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "table")
        with (
            nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy


@contextmanager
def open_table(
    source: str | os.PathLike[str],
    wanted: Iterable[Quantity] = (),
    *,
    sheet: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    include_excluded: bool = True,
) -> Iterator[Table]:
    """Open a CSV, TSV, xlsx, xls or Parquet file, or standard input for "-".

    Parameters
    ----------
    wanted
        The quantities that will be looked for, which help to find the sheet and the header.
    sheet
        A sheet's name, or its number from 1.
    header_row
        The header's row, from 1, where it is not found.
    decimal
        "." or ",", for a table that does not show whether 1,234 is more than a thousand.
    encoding
        A text file's encoding, where it is guessed wrongly.
    include_excluded
        Whether what is hidden, filtered out, struck out or behind a "#" is read like the rest.
    """
    name, keys = "standard input" if source == "-" else str(source), keys_of_all(wanted)
    if decimal is not None:
        checks.choice(Option("decimal"), decimal, (".", ","))
    if header_row is not None:
        checks.whole(Option("header_row"), header_row, 1)
    with _rereadable(source) as path:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from .workbook import open_workbook

            table = open_workbook(path, name, keys, header_row, sheet, include_excluded)
        elif sheet is not None:
            cause = "{name} is not a workbook, so it has no sheet {sheet!r}. Leave out {option}."
            raise TableError("no_sheets", cause, name=name, sheet=sheet, option=Option("sheet"))
        elif magic == b"PAR1":
            from .parquet import open_parquet

            table = open_parquet(path, name)
        else:
            table = open_delimited(path, name, keys, header_row, encoding)
        table.decimal = decimal
        if not table.is_typed:
            _drop_padding(table)
            table.scan = Screen(table, include_excluded)
        yield table
