"""Excel workbooks. A cell reads as it is shown, with every digit of its number."""

import io
import zipfile
from collections.abc import Set
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from ..errors import TableError
from ..notes import Option
from .cells import STRUCK
from .columns import Kind
from .evidence import best
from .formatting import Formatting, Xls, Xlsx
from .layout import HEAD_ROWS, Layout, Row, find_layout, refuse_stacked_blocks
from .number_formats import changes_numbers, shown
from .table import EXCLUSIONS, FAULT, ROW, Table

MAX_CELLS = 50_000_000
MAX_UNPACKED = 2_000_000_000
_NO_TIME_OR_NO_DAY = r"^1899-12-31 (\d\d:\d\d:\d\d)$|^(\d{4}-\d\d-\d\d) 00:00:00$"


def _as_shown(cells: pl.DataFrame, sheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    """Return each filled cell's text and kind, and whether it is struck out. fastexcel gives texts and dates."""
    left = min((each.absolute_index for each in sheet.available_columns()), default=0)
    texts = pl.concat([*sheet.to_polars(), pl.Series([None], dtype=pl.String)], rechunk=True)
    row, column, number = pl.col("row"), pl.col("column") - left, pl.col("number")
    is_inside = column.is_between(0, sheet.width - 1) & (row < sheet.height)
    place = pl.when(is_inside).then(column * sheet.height + row)
    cells = cells.with_columns(plain=pl.lit(texts).gather(place))
    codes = [code for code in cells["format"].drop_nulls().unique() if changes_numbers(code)]
    if len(places := (cells["format"].is_in(codes) & cells["text"].is_null()).arg_true()):
        pairs = cells[places].select("number", "format").iter_rows()
        texts = pl.Series([None if x is None else shown(x, code) for x, code in pairs], dtype=pl.String)
        cells = cells.with_columns(cells["text"].scatter(places, texts))
    is_date = pl.col("plain").str.contains(r"\d[-:]").fill_null(False) & pl.col("text").is_null()
    date = pl.when(is_date).then(pl.col("plain").str.replace(_NO_TIME_OR_NO_DAY, "$1$2"))
    kind = pl.when("is_formula").then(Kind.FORMULA).otherwise(Kind.NUMBER)
    return cells.select(
        "is_struck",
        text=pl.coalesce("text", date, number.cast(pl.String).str.strip_suffix(".0"), "plain"),
        kind=pl.when(number.is_not_null() & ~is_date).then(kind).otherwise(Kind.TEXT).cast(pl.UInt8),
    )


class _Sheet:
    def __init__(self, reader: fastexcel.ExcelReader, name: str, formatting: Formatting) -> None:
        rows, columns = (formatting.cells[axis].to_numpy() for axis in ("row", "column"))
        height, right = int(rows.max(initial=0)) + 1, int(columns.max(initial=0)) + 1
        if height * right > MAX_CELLS:
            cause = "Sheet {name!r} spans over {limit:,} cells. Clear its stray cells, or save it as CSV."
            raise TableError("sheet_too_large", cause, name=name, limit=MAX_CELLS)
        sheet = reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        self.name, self.formatting, self.is_visible = name, formatting, sheet.visible == "visible"
        cells = _as_shown(formatting.cells, sheet)
        #: The filled cells, and then an empty one.
        self.cells = cells.vstack(pl.DataFrame([(False, None, Kind.TEXT)], cells.schema, orient="row"))
        self.left = int(columns.min(initial=right - 1))
        #: Which of them stands in each column and row.
        self.grid = np.full((right - self.left, height), len(rows), np.uint32)
        self.grid[columns - self.left, rows] = np.arange(len(rows))

    def head(self, count: int) -> list[Row]:
        grid = self.grid[:, :count].T
        return [*self.cells["text"][grid.ravel()].fill_null("").to_numpy().reshape(grid.shape).tolist()]

    def exclusions(self) -> pl.Series:
        """Say which rows are hidden, or struck out in their first cell, in their name or in most cells."""
        struck, rows = self.cells["is_struck"].to_numpy()[self.grid], np.arange(self.grid.shape[1])
        filled = self.cells["text"].is_not_null().to_numpy()[self.grid]
        is_name = self.cells["kind"].to_numpy()[self.grid[:2]] == Kind.TEXT
        is_struck = struck[filled.argmax(0), rows] | (struck[:2] & is_name).any(0)
        is_struck |= 2 * struck.sum(0) > filled.sum(0)
        is_hidden = np.isin(rows, self.formatting.hidden_rows) & filled.any(0)
        reasons = pl.Series(FAULT, [None, EXCLUSIONS["hidden"], EXCLUSIONS["struck"]])
        return reasons.gather(np.select([is_hidden, is_struck], [1, 2]))

    def table(self, name: str, layout: Layout, include_excluded: bool) -> Table:
        """Return the rows below the header, a merged cell's value standing in each of its rows."""
        texts, faults = self.cells["text"], self.exclusions()[layout.start :]
        for place, first, last in self.formatting.merged:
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


def _read_sheets(path: Path, name: str, sheet: str | None) -> tuple[list[_Sheet], int]:
    """Return the chosen sheet or else the visible ones, and how many the workbook has."""
    content = path.read_bytes()
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive and sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
        cause = "{name} unpacks to over {limit:,} bytes. Save the table as CSV."
        raise TableError("workbook_too_large", cause, name=name, limit=MAX_UNPACKED)
    if archive and "xl/workbook.xml" not in archive.namelist():
        cause = "{name} is not an xlsx or xls workbook, so its formats cannot be read. Save it as xlsx."
        raise TableError("other_workbook", cause, name=name)
    book, reader = Xlsx(archive) if archive else Xls(path), fastexcel.read_excel(content)
    names = reader.sheet_names
    if sheet is None:
        sheets = [_Sheet(reader, each, book.sheet(each)) for each in names]
        return [each for each in sheets if each.is_visible], len(names)
    known = {str(number): each for number, each in enumerate(names, 1)}
    known |= {each.strip().casefold(): each for each in names}
    if not (chosen := known.get(str(sheet).strip().casefold())):
        cause = "{name} has no sheet {sheet!r}. Its sheets are {sheets:quoted}."
        raise TableError("no_such_sheet", cause, name=name, sheet=sheet, sheets=names)
    return [_Sheet(reader, chosen, book.sheet(chosen))], len(names)


def open_workbook(
    path: Path, name: str, wanted: Set[str], header_row: int | None, sheet: str | None, include_excluded: bool
) -> Table:
    try:
        sheets, count = _read_sheets(path, name, sheet)
    except (TableError, MemoryError, ImportError, pl.exceptions.PolarsError):
        raise
    except Exception as error:  # the parsers meet damaged bytes with errors of every kind
        cause = "{name} is not a workbook, or is damaged or locked ({error})."
        cure, reason = "Save it again as xlsx, without a password.", str(error).partition("\n")[0]
        raise TableError("damaged", cause, cure, name=name, error=reason) from None
    heads = {each: each.head(HEAD_ROWS + (header_row or 0)) for each in sheets}
    layouts = {each: found for each in sheets if (found := find_layout(heads[each], wanted, header_row))}
    likeliest = best({each: (layout.score[0], layout.score[1] > 0) for each, layout in layouts.items()})
    names = [each.name for each in likeliest or sheets]
    if not likeliest:
        cause = "{name} has no table with a header row on sheet{count:plural} {sheets:quoted}."
        raise TableError("no_header", cause, name=name, sheets=names, count=len(names))
    layout = layouts[likeliest[0]]
    if len(likeliest) > 1:
        cause = "{name} has several sheets that could be meant: {sheets:quoted}."
        cure = "Give {sheet} to choose one that has one row a test."
        option = Option("sheet", names[0] if layout.score[0] or not wanted else ...)
        raise TableError("several_sheets", cause, cure, name=name, sheets=names, sheet=option)
    refuse_stacked_blocks(layout, f"Sheet {names[0]!r} of {name}")
    table = likeliest[0].table(name, layout, include_excluded)
    if count > 1:
        table.remark("sheet", "Sheet {sheet!r} was read.", sheet=names[0])
    return table
