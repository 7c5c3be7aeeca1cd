"""A table's column, and its cells in a batch of rows."""

import math
from enum import IntEnum

import polars as pl

from .cells import STRUCK, UNCALCULATED, are_missing, parse_dates, parse_numbers
from .headings import Heading
from .units import factor

TEXT = (pl.String, pl.Categorical, pl.Enum)


class Kind(IntEnum):
    """What a workbook stores a cell as."""

    TEXT = 0
    NUMBER = 1
    FORMULA = 2


class Column(Heading):
    def __init__(self, index: int, title: str, group: str = "") -> None:
        super().__init__(title, group)
        self.index = index
        #: Its title on one line, and how a user names it by its position.
        self.heading, self.place = " ".join(title.split()), f"@{index + 1}"
        #: The names in a batch of its cells and, if it is a workbook's, of their kinds.
        self.cells, self.kinds = f"c{index}", ""
        #: Whether its first cells are mostly numbers or dates, and whether a quantity is read from it.
        self.has_values = self.is_read = False
        #: What `notation.survey` learns: its decimal mark, and the units that are typed in its cells.
        self.decimal, self.cell_units = "", set[str]()
        #: Its largest number, if it has only plain ones, and otherwise infinity.
        self.largest = math.inf
        #: The number that an empty cell or a dash stands for, if the user has said so.
        self.blank: float | None = None

    def __str__(self) -> str:
        return repr(self.heading) if self.heading else self.place

    def text(self, batch: pl.DataFrame) -> pl.Series:
        cells = batch[self.cells]
        if has_no_spelling(cells):
            return pl.Series([None if x is None else str(x) for x in cells.to_list()], dtype=pl.String)
        return cells.cast(pl.String)

    def typed_in(self, batch: pl.DataFrame) -> pl.Series:
        """Return the cells that are stored as text, whose spelling is somebody's choice."""
        if batch[self.cells].dtype not in TEXT:
            return pl.Series(dtype=pl.String)
        text = self.text(batch)
        return (text.filter(batch[self.kinds] == Kind.TEXT) if self.kinds else text).drop_nulls()

    def numbers(self, batch: pl.DataFrame, unit: str = "", scale: float = 1) -> pl.Series:
        """Return the finite numbers, or null. A cell that states a unit comes in `unit`, any other times `scale`."""
        cells = batch[self.cells]
        if cells.dtype == pl.Duration:
            values = cells.dt.total_microseconds() / 6e7 * (factor("minutes", unit or "days") or math.nan)
        elif cells.dtype.is_numeric():
            values = cells.cast(pl.Float64) * scale if scale != 1 else cells.cast(pl.Float64)
        else:
            # The first number of an excluded test stands behind its "#".
            text, prefix = self.text(batch), "# " if self.has_values and not self.index else ""
            values = parse_numbers(text, self.decimal or ".", unit, scale, prefix)
            if self.decimal == "," and self.kinds:
                stored = parse_numbers(text, ".", unit, scale)
                values = values.zip_with(batch[self.kinds] == Kind.TEXT, stored)
        if not cells.dtype.is_integer() and not math.isfinite(values.sum()):
            values = values.set(~values.is_finite(), None)
        if self.blank is None:
            return values
        return values.set(self.text(batch).str.contains(r"^[\s\-–—]*$").fill_null(True), self.blank * scale)

    def dates(self, batch: pl.DataFrame, order: str) -> pl.Series:
        """Return the dates with their times, or null. `order` settles 01/02/2024."""
        if (cells := batch[self.cells]).dtype in (pl.Date, pl.Datetime):
            return cells.cast(pl.Datetime("us"))
        return parse_dates(self.text(batch), order)

    def is_numeric(self, rows: pl.DataFrame) -> bool:
        """Tell whether numbers outnumber the other things in it, marks like "n/a" aside."""
        numbers = self.numbers(rows)
        if not numbers.has_nulls() or not (numbers.count() or self.kinds):
            return numbers.count() > 0
        others = self.text(rows).filter(numbers.is_null())
        return numbers.count() + (others == UNCALCULATED).sum() > (~are_missing(others)).sum()

    def why_unread(self, batch: pl.DataFrame, expected: str) -> pl.Series:
        """Say of each cell that it is missing, or is not the `expected` kind of thing."""
        text = self.text(batch).fill_null("")
        distinct = text.unique()
        others = distinct.filter(~are_missing(distinct))
        reasons = {cell: f"is {cell.strip()[:60]!r}, not {expected}" for cell in others}
        reasons[UNCALCULATED] = "is a formula that was never calculated: recalculate and save the workbook"
        reasons[STRUCK] = "is struck out"
        return f"{self} " + text.replace_strict(reasons, default="has no value", return_dtype=pl.String)


def has_no_spelling(cells: pl.Series) -> bool:
    """Tell whether polars cannot write these cells as text."""
    others = (*TEXT, pl.Boolean, pl.Date, pl.Datetime, pl.Time, pl.Null)
    return not cells.dtype.is_numeric() and cells.dtype not in others
