"""Writing rows as CSV, JSON, xlsx or Parquet. A file appears whole or not at all."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Semaphore
from typing import IO, TYPE_CHECKING

import polars as pl

from ..errors import TableError
from ..files import is_device, replacing
from .cells import first_kind, read_date
from .columns import TEXT
from .escaping import FORMULA, HARMLESS, escaped
from .layout import MAX_COLUMNS
from .table import NOTE, batch_rows

if TYPE_CHECKING:
    from xlsxwriter import Workbook

_BATCHES_AHEAD = 2
_ARROW_SCHEMA = "ARROW:schema"
_ISO_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d( ([01]\d|2[0-3]):[0-5]\d:[0-5]\d)?", re.ASCII)
XLSX_ROWS, XLSX_CHARACTERS = 1_048_575, 32_767


def unique(titles: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Name every column, and each differently from the others and from the names that are `taken`."""
    names = dict.fromkeys(taken)
    for place, title in enumerate(titles, 1):
        name = title or f"column_{place}"
        while name in names:
            name += f"_{place}"
        names[name] = None
    return list(names)[len(set(taken)) :]


def _escaped(cells: pl.Series) -> pl.Series:
    if cells.dtype not in TEXT or first_kind(text := cells.cast(pl.String)):
        return cells
    if not (is_formula := text.str.contains(FORMULA).fill_null(False)).any():
        return cells
    return text.zip_with(~is_formula | text.str.contains(HARMLESS), "'" + text)


def _write_behind(write: Callable[[pl.DataFrame, bool], None], batches: Iterable[pl.DataFrame]) -> bool:
    """Write each batch on another thread while this one makes the next. `write` is told which is the first.

    Return whether there was any.
    """
    with ThreadPoolExecutor(1) as pool:
        writing = None
        for batch in batches:
            if writing:
                writing.result()
            writing = pool.submit(write, batch, writing is None)
        if writing:
            writing.result()
    return writing is not None


def write_csv(
    titles: Sequence[str], batches: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ","
) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(map(escaped, titles))

    def write(batch: pl.DataFrame, is_first: bool) -> None:
        text = io.BytesIO()  # polars would tell a broken pipe or a full disk only in words
        if is_first:  # only now, so that an early refusal leaves no header
            text.write(header.getvalue().encode())
        pl.DataFrame([*map(_escaped, batch)]).write_csv(text, include_header=False, separator=separator)
        file.write(text.getbuffer())

    _write_behind(write, batches)


def write_json(titles: Sequence[str], batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    names = unique(titles)

    def write(batch: pl.DataFrame, is_first: bool) -> None:
        batch.rename(dict(zip(batch.columns, names, strict=True))).write_ndjson(text := io.BytesIO())
        file.write(b"[" if is_first else b",\n ")
        file.write(text.getvalue().replace(b"\n", b",\n ", batch.height - 1).removesuffix(b"\n"))

    file.write(b"]\n" if _write_behind(write, filter(len, batches)) else b"[]\n")


def _notes_as_text(rows: pl.DataFrame, names: Sequence[str]) -> dict[str, str] | None:
    """Return the metadata by which notes that are categories read back as text. Parquet stores both alike."""
    if rows.schema.get(NOTE) != pl.Categorical:
        return None
    sample = rows.clear().cast({NOTE: pl.String})
    sample.columns = list(names)
    sample.write_parquet(file := io.BytesIO())
    return {_ARROW_SCHEMA: pl.read_parquet_metadata(file.getvalue())[_ARROW_SCHEMA]}


def write_parquet(titles: Sequence[str], batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write on another thread while this one, which Ctrl-C reaches, makes the next batches."""
    from polars.io.plugins import register_io_source

    rest = iter(batches)
    first, names = next(rest), unique(titles)
    queue: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room = Semaphore(_BATCHES_AHEAD)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        yield first
        while (batch := queue.get()) is not None:
            room.release()
            yield batch

    named = [pl.nth(place).alias(name) for place, name in enumerate(names)]
    rows = register_io_source(source, schema=first.schema).select(named)
    with ThreadPoolExecutor(1) as pool:
        sinking = pool.submit(
            rows.sink_parquet,
            file,
            compression="snappy",
            row_group_size=batch_rows(len(names)),
            metadata=_notes_as_text(first, names),
        )
        sinking.add_done_callback(lambda _: room.release())
        try:
            for batch in rest:
                room.acquire()
                if sinking.done():
                    break
                queue.put(batch)
        finally:
            queue.put(None)
    try:
        sinking.result()
    except pl.exceptions.ComputeError as error:
        raise OSError(f"Cannot write the table: {error}") from None


def _require_room(height: int) -> None:
    if height > XLSX_ROWS:
        cause = "A workbook holds {limit:,} rows, and there are more. Write a .csv or .parquet file."
        raise TableError("too_many_rows", cause, limit=XLSX_ROWS)


class _Sheet:
    """A worksheet on which text is always text: never a formula, a link or markup."""

    def __init__(self, book: "Workbook", titles: Sequence[str]) -> None:
        if len(titles) > MAX_COLUMNS:
            cause = (
                "A workbook holds {limit:,} columns, and there are {width:,}. Write a .csv or .parquet file."
            )
            raise TableError("too_many_columns", cause, limit=MAX_COLUMNS, width=len(titles))
        self.sheet = book.add_worksheet()
        self.format = cache(lambda code: book.add_format({"num_format": code}))
        self.sheet.set_row(0, None, book.add_format({"bold": True}))
        self.sheet.freeze_panes(1, 0)
        for place, title in enumerate(titles):
            self.sheet.set_column(place, place, 60 if title == NOTE else min(max(len(title) + 2, 12), 40))
            self.write(0, place, title)

    def write(self, row: int, place: int, cell: object) -> None:
        """Write a value, or a struct of a cell's text and the number, if any, that it stands for."""
        cell, number = cell.values() if isinstance(cell, dict) else (cell, None)
        if isinstance(cell, str) and number is not None:
            # Trailing zeros and a per cent sign show as they were typed.
            places = "".join(re.findall(r"[.,](\d*)", cell)[:1])
            code = f"0.{'0' * len(places)}".rstrip(".") + ("%" if cell.endswith("%") else "")
            shown = self.format(code) if cell.endswith("%") or places.endswith("0") else None
            self.sheet.write_number(row, place, number / 100 if cell.endswith("%") else number, shown)
        elif isinstance(cell, date):
            code = "yyyy-mm-dd hh:mm:ss" if isinstance(cell, datetime) else "yyyy-mm-dd"
            self.sheet.write_datetime(row, place, cell, self.format(code))
        elif isinstance(cell, int | float) and abs(cell) < (10**15 if isinstance(cell, int) else math.inf):
            self.sheet.write(row, place, cell)
        elif isinstance(cell, Decimal) and Decimal(f"{float(cell):.15g}") == cell:
            self.sheet.write_number(row, place, float(cell))
        elif cell is not None:
            self._write_text(row, place, str(cell))

    def _write_text(self, row: int, place: int, text: str) -> None:
        if len(text) > XLSX_CHARACTERS:
            cause = "A cell in row {row} has over {limit:,} characters, too many for a workbook."
            raise TableError("long_cell", cause, "Write a .csv file.", row=row + 1, limit=XLSX_CHARACTERS)
        if _ISO_DATE.fullmatch(text) and read_date(text):
            self.write(row, place, (datetime if " " in text else date).fromisoformat(text))
        elif text.startswith("<r>"):  # xlsxwriter would copy such a string into the XML unescaped
            self.sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            self.sheet.write_string(row, place, text)


def write_xlsx(titles: Sequence[str], batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    packed = io.BytesIO()
    try:
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            Workbook(packed, {"constant_memory": True, "remove_timezone": True, "tmpdir": folder}) as book,
        ):
            sheet = _Sheet(book, titles)
            for row, cells in enumerate(chain.from_iterable(batch.iter_rows() for batch in batches), 1):
                _require_room(row)
                for place, cell in enumerate(cells):
                    sheet.write(row, place, cell)
    except XlsxFileError as error:
        raise OSError(str(error)) from None
    file.write(packed.getbuffer())


Writer = Callable[[Sequence[str], Iterable[pl.DataFrame], IO[bytes]], None]
WRITERS: dict[str, Writer] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".xlsx": write_xlsx,
    ".parquet": write_parquet,
    ".json": write_json,
}


def format_of(path: str | os.PathLike[str], height: int = 0, default: str = ".csv") -> str:
    """Return the format that `path` asks for, if it is one that can hold `height` rows. A device gets `default`."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS and is_device(path):
        return default
    if suffix not in WRITERS:
        cause = "Cannot tell what to write to {path}. End its name with one of {suffixes:list}."
        raise TableError("unknown_format", cause, path=path, suffixes=list(WRITERS))
    if suffix == ".xlsx":
        _require_room(height)
    return suffix


def write_table(
    path: str | os.PathLike[str],
    titles: Sequence[str],
    batches: Iterable[pl.DataFrame],
    suffix: str | None = None,
) -> None:
    """Write `batches`, of which there is at least one, under `titles`, in the format of `suffix` or the path's."""
    write = WRITERS[suffix or format_of(path)]
    with replacing(path) as draft, draft.open("wb") as file:
        write(titles, batches, file)
