"""Where a quantity's values come from: a column, replicate columns, two dates, or a formula of columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

import polars as pl

from ..errors import TableError
from ..model import Model
from ..model.stage import Quantity
from ..notes import Option
from .cells import DATE_ORDERS
from .columns import Column, Kind
from .evidence import is_strength
from .table import ROW, Table
from .units import dimension, factor

#: What stands in a formula for the @ of "@3".
PLACE = "_column_"


@dataclass
class Source(ABC):
    quantity: Quantity
    columns: list[Column]
    _: KW_ONLY
    #: The unit of the cells that do not state their own.
    unit: str = ""
    #: Whether it is our own formula of a batch's masses, and not the user's.
    is_derived: bool = False

    @abstractmethod
    def __str__(self) -> str:
        """Say where the values come from."""

    def prepare(self, table: Table) -> None:  # noqa: B027
        """Settle whatever depends on the whole table, once its columns have been surveyed."""

    @abstractmethod
    def read(self, batch: pl.DataFrame) -> pl.Series:
        """Return the values in the quantity's unit, or null."""

    def why(self, batch: pl.DataFrame) -> pl.Series:
        """Say why each row of `batch`, all of which read as null, has no value."""
        unit = self.quantity.unit or self.unit
        expected = "a number" if dimension(unit) in ("", "share") else f"an amount in {unit}"
        expected = "a measured strength" if is_strength(self.quantity) else expected
        return self.columns[0].why_unread(batch, expected)


class FromColumns(Source):
    """One column, or the mean of replicate specimens side by side."""

    def __str__(self) -> str:
        names = ", ".join(map(str, self.columns))
        text = f"the mean of columns {names}" if len(self.columns) > 1 else f"column {names}"
        if factor(self.unit, self.quantity.unit) != 1:
            return f"{text}, converted from {self.unit} to {self.quantity.unit}"
        is_stated = self.unit or any(column.cell_units for column in self.columns)
        is_assumed = not is_stated and dimension(self.quantity.unit) in ("time", "pressure")
        return f"{text}, read as {self.quantity.unit}" if is_assumed else text

    def prepare(self, table: Table) -> None:
        units = [] if self.unit else sorted({unit for column in self.columns for unit in column.cell_units})
        if len(units) > 1 and not self.quantity.unit:
            cause = "Column {column} mixes units ({units:list}). Name the one to read it in, as {unit} does."
            unit = Option("units", {self.quantity.name: units[0]})
            raise TableError("mixed_units", cause, column=self.columns[0], units=units, unit=unit)
        # Among cells like "5000 psi", a bare 5200 is in psi too.
        is_shared = len(units) == 1 and (dimension(units[0]) == "pressure" or not self.quantity.unit)
        if is_shared and factor(units[0], self.quantity.unit):
            self.unit = units[0]

    def read(self, batch: pl.DataFrame) -> pl.Series:
        specimens, unit = [], self.quantity.unit or self.unit
        for column in self.columns:
            own = column.unit if self.columns[1:] else ""
            values = column.numbers(batch, unit, factor(own or self.unit, unit) or 1)
            if is_strength(self.quantity):
                # Sheets mark an untested specimen with -1, or with the 0 that a formula gives for no load.
                is_untested = values <= 0 if self.columns[1:] else values < 0
                if column.kinds:
                    is_untested |= (values == 0) & (batch[column.kinds] == Kind.FORMULA)
                values = values.set(is_untested, None)
            elif dimension(self.unit) == "density":
                values = values.set(values < 0, None)
            specimens.append(values.alias(column.cells))
        return pl.DataFrame(specimens).mean_horizontal() if specimens[1:] else specimens[0]


@dataclass
class FromDates(Source):
    """An age, from the dates of casting and of testing."""

    order: str = ""

    def __str__(self) -> str:
        return f"the time from column {self.columns[0]} to column {self.columns[1]}"

    def prepare(self, table: Table) -> None:
        proven, example = {self.order} - {""}, None
        for batch in () if self.order else table.tests():
            for column in self.columns:
                firsts = batch[[ROW, column.cells]].unique(column.cells, keep="first", maintain_order=True)
                dates = {order: column.dates(firsts, order) for order in DATE_ORDERS}
                one, other = dates.values()
                only_one_way = one.is_null() != other.is_null()
                proven |= {order for order in dates if dates[order].filter(only_one_way).count()}
                if not example and (differing := firsts.filter(one != other)).height:
                    example = f"{differing[column.cells][0]!r} in row {differing[ROW][0]}, column {column}"
        if len(proven) > 1 or (example and not proven):
            cause = "The table does not settle whether its dates have the day or the month first."
            cure = "Give {orders[0]} or {orders[1]} to say which."
            orders = [Option("dates", order) for order in DATE_ORDERS]
            raise TableError("ambiguous_dates", cause, "See {example}.", cure, example=example, orders=orders)
        self.order = min(proven, default="day-first")

    def read(self, batch: pl.DataFrame) -> pl.Series:
        cast, tested = (column.dates(batch, self.order) for column in self.columns)
        return (tested - cast).dt.total_seconds() / 86400 * (factor("days", self.quantity.unit) or 1)

    def why(self, batch: pl.DataFrame) -> pl.Series:
        cast, tested = (column.why_unread(batch, "a date") for column in self.columns)
        return cast.zip_with(self.columns[0].dates(batch, self.order).is_null(), tested)


class FromFormula(Source):
    """A formula of columns, whose numbers are taken as they stand in the sheet."""

    def __init__(self, quantity: Quantity, formula: str, columns: Mapping[str, Column]) -> None:
        super().__init__(quantity, list(columns.values()))
        self.text, self.model = formula.replace(PLACE, "@"), Model(formula, inputs=list(columns))
        self.terms = [FromColumns(Quantity(name), [each], unit=each.unit) for name, each in columns.items()]

    def __str__(self) -> str:
        origin = "derived from the masses in" if self.is_derived else "of"
        return f"{self.text}, {origin} {', '.join(map(str, self.columns))}"

    def prepare(self, table: Table) -> None:
        for term in self.terms:
            term.prepare(table)

    def read(self, batch: pl.DataFrame) -> pl.Series:
        terms = [term.read(batch).to_numpy() for term in self.terms]
        values = pl.Series(self.model(*terms, outside="extrapolate"))
        return values.set(~values.is_finite(), None)

    def why(self, batch: pl.DataFrame) -> pl.Series:
        reasons = pl.repeat(f"{self.quantity.name} = {self.text} has no value", batch.height, eager=True)
        for term in reversed(self.terms):
            reasons = term.why(batch).zip_with(term.read(batch).is_null(), reasons)
        return reasons


@dataclass
class FromLabels(Source):
    """A number for each label in a column of text, as a category or a nominal attribute takes."""

    numbers: Mapping[str, float]

    def __str__(self) -> str:
        return f"the labels in column {self.columns[0]}"

    def read(self, batch: pl.DataFrame) -> pl.Series:
        labels = self.columns[0].text(batch).str.strip_chars()
        numbers: Mapping[str, float] = {label.lower(): number for label, number in self.numbers.items()}
        if len(numbers) == len(self.numbers):
            labels = labels.str.to_lowercase()
        else:  # some labels differ only in their case
            numbers = self.numbers
        return labels.replace_strict(numbers, default=None, return_dtype=pl.Float64).fill_nan(None)

    def why(self, batch: pl.DataFrame) -> pl.Series:
        return self.columns[0].why_unread(batch, "a known label")


@dataclass
class Constant(Source):
    """One value for all rows, which the sheet states outside its columns."""

    value: float
    origin: str

    def __str__(self) -> str:
        return f"{self.value:g} for all rows, from {self.origin}"

    def read(self, batch: pl.DataFrame) -> pl.Series:
        return pl.repeat(self.value, batch.height, dtype=pl.Float64, eager=True)
