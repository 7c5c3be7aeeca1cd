"""The options by which a table is read, which every command that takes one shares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ..errors import InputError
from ..model.stage import Quantity
from .arguments import pairs
from .options import Settings

if TYPE_CHECKING:
    from ..model import Model
    from ..tables import Selection, Table
    from ..tables.sources import Source

TableName = Annotated[
    str, Argument(metavar="TABLE", help="A CSV, TSV, xlsx, xls or Parquet file, or - for standard input.")
]


def _nominal_sources(table: "Table", models: Sequence["Model"]) -> dict[str, "Source"]:
    """Find the text columns behind the 0-or-1 inputs that Weka calls the likes of "binder=ash,slag"."""
    from ..tables.matching import find_column
    from ..tables.notation import text_of
    from ..tables.sources import FromLabels

    sources: dict[str, Source] = {}
    for model in models:
        aliases = (alias for quantity in model.quantities.values() for alias in quantity.aliases)
        for header in {alias.partition("=")[0] for alias in aliases if "=" in alias}:
            if column := find_column(table, header):
                from ..formats import indicators

                texts = (text_of(batch, column).drop_nulls().unique() for batch in table.batches([column]))
                labels = sorted({label for text in texts for label in text})
                for name, values in indicators(model, {header: labels}).items():
                    numbers = dict(zip(labels, values.tolist(), strict=True))
                    sources[name] = FromLabels(model.quantities[name], [column], numbers)
    return sources


@dataclass(frozen=True)
class Layout:
    """Where the table is in the file, and how it is spelt."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = None
    header_row: Annotated[
        int | None, Option(min=1, max=10**6, metavar="N", help="The header's row, if it is not found.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if 1,234 could be read either way.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, like cp1250.")] = (
        None
    )

    def open(self, source: str, wanted: Sequence[Quantity] = ()) -> "AbstractContextManager[Table]":
        from ..tables import open_table

        return open_table(
            source,
            wanted,
            sheet=self.sheet,
            header_row=self.header_row,
            decimal=self.decimal,
            encoding=self.encoding,
        )


@dataclass(frozen=True)
class Reading(Layout):
    """That, and which column is which."""

    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=HEADER",
            help='An input\'s column, or a formula of columns: "w_c=water/(cement+ash)".',
        ),
    ] = None
    unit: Annotated[
        list[str] | None,
        Option(metavar="NAME=UNIT", help="The unit that the table has: strength=psi, fly_ash=fraction."),
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="The order of dates like 01/02/2024.")
    ] = None

    def select(
        self,
        table: "Table",
        quantities: Sequence[Quantity],
        optional: Sequence[Quantity] = (),
        columns: Mapping[str, str | None] | None = None,
        target: str | None = None,
        models: Sequence["Model"] = (),
    ) -> "Selection":
        """Find `quantities` in `table`. `columns` adds to the user's --column."""
        from ..tables import Choices, select

        names = [quantity.name for quantity in (*quantities, *optional)]
        chosen = pairs(self.column, names) | {name: text for name, text in (columns or {}).items() if text}
        return select(
            table,
            quantities,
            Choices(chosen, pairs(self.unit, names), self.dates, _nominal_sources(table, models)),
            optional=optional,
            target=target,
        )

    @contextmanager
    def selecting(
        self,
        source: str,
        quantities: Iterable[Quantity],
        fixed: Mapping[str, object],
        optional: Sequence[Quantity] = (),
        **options: Any,
    ) -> Iterator["Selection"]:
        """Open a table, and find those of `quantities` that are not `fixed` for all rows."""
        from ..tables.headings import keys_of_all

        if twice := [name for name in pairs(self.column) if name in fixed]:
            raise InputError(f"{twice[0]} has both --set and --column. Keep one.")
        quantities = list(quantities)
        with self.open(source, quantities) as table:
            for quantity in (quantity for quantity in quantities if quantity.name in fixed):
                for column in (column for column in table.columns if column.keys & keys_of_all([quantity])):
                    table.remark(f"Column {column} is not used, as {quantity.name} is set for all rows.")
            yield self.select(
                table,
                [quantity for quantity in quantities if quantity.name not in fixed],
                optional,
                **options,
            )


@dataclass(frozen=True)
class Tests(Reading):
    """That, and which column was measured."""

    target: Annotated[
        str | None,
        Option(metavar="HEADER", help='The measured strength\'s column, or replicates: "Cube 1,Cube 2".'),
    ] = None
    settings: Settings = None
