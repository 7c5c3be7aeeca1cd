"""Excel workbooks. A cell reads as it is shown, with every digit of its number."""

import io
import zipfile
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl

from ..errors import TableError
from ..notes import Option
from .cells import STRUCK
from .columns import Kind
from .evidence import best
from .layout import HEAD_ROWS, Layout, find_layout, refuse_stacked_blocks
from .number_formats import changes_numbers, shown, shows_dates
from .sheets import ALL_ROWS, StoredSheet, Xls, Xlsx
from .table import EXCLUSIONS, FAULT, ROW, Table

MAX_CELLS = 50_000_000
MAX_UNPACKED = 2_000_000_000
#: The serial days of 1904-01-01, of 1970-01-01 and of 10000-01-01.
_DAY_1904, _DAY_1970, _DAY_10000 = 1462, 25569, 2958466


def _date_texts(days: pl.Series, is_1904: bool) -> pl.Series:
    """Write serial days as dates, times of day or both. Excel has a 29 February 1900, which is day 60."""
    serial = days + _DAY_1904 if is_1904 else days + (days < 60).cast(pl.Float64)
    serial = serial.set(~((days >= 0) & (serial < _DAY_10000)), None)
    moments = ((serial - _DAY_1970) * 86_400_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    texts = moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return texts.str.slice(11).zip_with(days < 1, texts.str.strip_suffix(" 00:00:00"))


def _as_shown(sheet: StoredSheet) -> pl.DataFrame:
    """Return each filled cell's text and kind, and whether it is struck out."""
    cells = sheet.cells
    texts, numbers, codes = cells["text"], cells["number"], cells["format"].drop_nulls().unique()

    def numbers_in(test: Callable[[str], bool]) -> pl.Series:
        return (
            cells["format"].is_in([*filter(test, codes)]) & numbers.is_not_null() & texts.is_null()
        ).arg_true()

    if len(places := numbers_in(shows_dates)):
        texts = texts.scatter(places, _date_texts(numbers[places], sheet.is_1904))
        numbers = numbers.scatter(places.filter(texts[places].is_not_null()), None)
    if len(places := numbers_in(changes_numbers)):
        pairs = zip(numbers[places], cells["format"][places], strict=True)
        texts = texts.scatter(places, [*starmap(shown, pairs)])
    kind = pl.when("is_formula").then(Kind.FORMULA).otherwise(Kind.NUMBER)
    return cells.select(
        "is_struck",
        text=texts.fill_null(numbers.cast(pl.String).str.strip_suffix(".0")).replace("", None),
        kind=pl.when(numbers.is_not_null()).then(kind).otherwise(Kind.TEXT).cast(pl.UInt8),
    )


class _Sheet:
    def __init__(self, name: str, stored: StoredSheet) -> None:
        rows, columns = (stored.cells[axis].to_numpy() for axis in ("row", "column"))
        height, right = int(rows.max(initial=0)) + 1, int(columns.max(initial=0)) + 1
        if height * right > MAX_CELLS:
            cause = "Sheet {name!r} spans over {limit:,} cells. Clear its stray cells, or save it as CSV."
            raise TableError("sheet_too_large", cause, name=name, limit=MAX_CELLS)
        self.stored, cells = stored, _as_shown(stored)
        #: The filled cells, and then an empty one.
        self.cells = cells.vstack(pl.DataFrame([(False, None, Kind.TEXT)], cells.schema, orient="row"))
        self.left = int(columns.min(initial=right - 1))
        #: Which of them stands in each column and row.
        self.grid = np.full((right - self.left, height), len(rows), np.uint32)
        self.grid[columns - self.left, rows] = np.arange(len(rows))

    def layout(self, wanted: Set[str], header_row: int | None) -> Layout | None:
        grid = self.grid[:, : HEAD_ROWS + (header_row or 0)].T
        texts = self.cells["text"][grid.ravel()].fill_null("")
        return find_layout(texts.to_numpy().reshape(grid.shape).tolist(), wanted, header_row)

    def exclusions(self) -> pl.Series:
        """Say which rows are hidden, or struck out in their first cell, in their name or in most cells."""
        struck, rows = self.cells["is_struck"].to_numpy()[self.grid], np.arange(self.grid.shape[1])
        filled = self.cells["text"].is_not_null().to_numpy()[self.grid]
        is_name = self.cells["kind"].to_numpy()[self.grid[:2]] == Kind.TEXT
        is_struck = struck[filled.argmax(0), rows] | (struck[:2] & is_name).any(0)
        is_struck |= 2 * struck.sum(0) > filled.sum(0)
        is_hidden = np.isin(rows, self.stored.hidden_rows) & filled.any(0)
        reasons = pl.Series(FAULT, [None, EXCLUSIONS["hidden"], EXCLUSIONS["struck"]])
        return reasons.gather(np.select([is_hidden, is_struck], [1, 2]))

    def table(self, name: str, layout: Layout, include_excluded: bool) -> Table:
        """Return the rows below the header, a merged cell's value standing in each of its rows."""
        texts, faults = self.cells["text"], self.exclusions()[layout.start :]
        for place, first, last in self.stored.merged:
            if layout.start <= first < self.grid.shape[1] and 0 <= place - self.left < len(self.grid):
                self.grid[place - self.left, first : last + 1] = self.grid[place - self.left, first]
        if not include_excluded:
            texts = texts.set(self.cells["is_struck"], STRUCK)
        rows = {FAULT: faults.clear(len(faults)) if include_excluded else faults}
        for column, places in zip(layout.columns, self.grid[:, layout.start :], strict=True):
            column.kinds = f"k{column.index}"
            rows |= {column.cells: texts[places], column.kinds: self.cells["kind"][places]}
        batches = [pl.DataFrame(rows).with_row_index(ROW, layout.start + 1)]
        table = Table.laid_out(name, layout, batches.__iter__)
        if include_excluded and faults.count():
            cause = "{count:,} hidden or struck-out row{count:plural}: taken like the others."
            table.remark("excluded_taken", cause, count=faults.count())
        return table


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (TableError, MemoryError, ImportError):
        raise
    except Exception as error:  # the parsers meet damaged bytes with errors of every kind
        cause = "{name} is not a workbook, or is damaged or locked ({error})."
        cure, reason = "Save it again as xlsx, without a password.", str(error).partition("\n")[0]
        raise TableError("damaged", cause, cure, name=name, error=reason) from None


def _open_book(path: Path, name: str) -> Xlsx | Xls:
    if not (content := path.read_bytes()).startswith(b"PK"):
        return Xls(path)
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
        cause = "{name} unpacks to over {limit:,} bytes. Save the table as CSV."
        raise TableError("workbook_too_large", cause, name=name, limit=MAX_UNPACKED)
    if "xl/workbook.xml" not in archive.namelist():
        cause = "{name} is not an xlsx or xls workbook, so its formats cannot be read. Save it as xlsx."
        raise TableError("other_workbook", cause, name=name)
    return Xlsx(archive)


def _sheet_called(sheet: str, sheets: list[str], name: str) -> str:
    known = {str(number): each for number, each in enumerate(sheets, 1)}
    known |= {each.strip().casefold(): each for each in sheets}
    if not (chosen := known.get(str(sheet).strip().casefold())):
        cause = "{name} has no sheet {sheet!r}. Its sheets are {sheets:quoted}."
        raise TableError("no_such_sheet", cause, name=name, sheet=sheet, sheets=sheets)
    return chosen


def _no_table(name: str, sheets: list[str]) -> TableError:
    cause = "{name} has no table with a header row on sheet{count:plural} {sheets:quoted}."
    return TableError("no_header", cause, name=name, sheets=sheets, count=len(sheets))


def _likeliest(layouts: dict[str, Layout | None], name: str, wanted: Set[str]) -> str:
    """Return the one sheet whose first rows are most like the table that is wanted."""
    scores = {sheet: (each.score[0], each.score[1] > 0) for sheet, each in layouts.items() if each}
    if not (sheets := best(scores)):
        raise _no_table(name, list(layouts))
    if len(sheets) > 1:
        cause = "{name} has several sheets that could be meant: {sheets:quoted}."
        cure = "Give {sheet} to choose one that has one row a test."
        option = Option("sheet", sheets[0] if scores[sheets[0]][0] or not wanted else ...)
        raise TableError("several_sheets", cause, cure, name=name, sheets=sheets, sheet=option)
    return sheets[0]


def open_workbook(
    path: Path, name: str, wanted: Set[str], header_row: int | None, sheet: str | None, include_excluded: bool
) -> Table:
    with _parsing(name):
        book = _open_book(path, name)

    def read(title: str, height: int = ALL_ROWS) -> _Sheet:
        with _parsing(name):
            return _Sheet(title, book.sheet(title, height))

    visible = [title for title, is_visible in book.sheets.items() if is_visible]
    if sheet is not None:
        title = _sheet_called(sheet, list(book.sheets), name)
    elif len(visible) == 1:
        title = visible[0]
    else:
        heads = {
            each: read(each, HEAD_ROWS + (header_row or 0)).layout(wanted, header_row) for each in visible
        }
        title = _likeliest(heads, name, wanted)
    chosen = read(title)
    if not (layout := chosen.layout(wanted, header_row)):
        raise _no_table(name, [title])
    refuse_stacked_blocks(layout, f"Sheet {title!r} of {name}")
    table = chosen.table(name, layout, include_excluded)
    if len(book.sheets) > 1:
        table.remark("sheet", "Sheet {sheet!r} was read.", sheet=title)
    return table
