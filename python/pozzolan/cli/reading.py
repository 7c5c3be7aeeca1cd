"""The options by which a table is read, which every command that takes one shares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..notes import Note
from .arguments import name_list, numbers, pairs
from .options import Settings
from .output import say

if TYPE_CHECKING:
    from ..model import Model, Quantity
    from ..tables import Choices, Selection
    from ..tables.measured import Columns, Measured, Opener

TableName = Annotated[
    str, Argument(metavar="TABLE", help="A CSV, TSV, xlsx, xls or Parquet file, or - for standard input.")
]


IncludeExcluded = Annotated[
    bool, Option("--include-excluded", help="Take the tests that are hidden, struck out or behind a # too.")
]


@dataclass(frozen=True)
class FileLayout:
    """Where the table is in the file, and how it is spelt."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = None
    header_row: Annotated[
        int | None, Option(min=1, max=10**6, metavar="N", help="The header's row, if it is not found.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if 1,234 could be read either way.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding, like cp1250.")] = None

    def opener(self, source: str, include_excluded: bool = True) -> "Opener":
        from ..tables import open_table

        layout = {each.name: getattr(self, each.name) for each in fields(FileLayout)}
        return partial(open_table, source, include_excluded=include_excluded, **layout)


@dataclass(frozen=True)
class Layout(FileLayout):
    """That, and whether to take the tests that the file excludes."""

    include_excluded: IncludeExcluded = False

    def read_every_number(self, source: str) -> "Columns":
        from ..tables.measured import read_every_number

        columns, findings = read_every_number(self.opener(source, self.include_excluded))
        say(*findings)
        return columns


@dataclass(frozen=True)
class Reading(FileLayout):
    """The file's layout, and which column is which."""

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
    blank: Annotated[
        list[str] | None, Option(metavar="NAME=NUMBER", help="What an empty cell stands for: fly_ash=0.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="The order of dates like 01/02/2024.")
    ] = None

    def choices(self, fixed: Mapping[str, object], target: str | None = None) -> "Choices":
        from ..tables import Choices

        return Choices(pairs(self.column), pairs(self.unit), self.dates, fixed, target, numbers(self.blank))

    @contextmanager
    def selecting(
        self,
        source: str,
        quantities: Iterable["Quantity"],
        fixed: Mapping[str, object],
        optional: Sequence["Quantity"] = (),
        *,
        models: Sequence["Model"] = (),
        columns: Mapping[str, str] = {},
    ) -> Iterator["Selection"]:
        """Open a table, and find those of `quantities` that are not `fixed`. `columns` adds to --column."""
        from ..tables import select

        wanted, choices = list(quantities), self.choices(fixed)
        choices = replace(choices, columns={**choices.columns, **columns})
        with self.opener(source)(wanted) as table:
            yield select(table, wanted, choices, optional=optional, models=models)


@dataclass(frozen=True)
class Tests(Reading):
    """That, and which column was measured."""

    target: Annotated[
        str | None,
        Option(metavar="HEADER", help='The measured strength\'s column, or replicates: "Cube 1,Cube 2".'),
    ] = None
    settings: Settings = None
    include_excluded: IncludeExcluded = False

    def read(
        self, source: str, models: Sequence["Model"], group: str | None = None, with_labels: bool = True
    ) -> "Measured":
        from ..tables.measured import read_for_models

        fixed = numbers(self.settings, dict.fromkeys(name for model in models for name in model.inputs))
        opener = self.opener(source, self.include_excluded)
        tests = read_for_models(opener, self.choices(fixed, self.target), models, group, with_labels)
        say(*tests.findings)
        return tests

    def read_for_training(
        self, source: str, inputs: str | None, group: str | None, categories: str | None = None
    ) -> "Measured":
        from ..tables.measured import read_for_training

        names, nominal = name_list(inputs), name_list(categories)
        choices = self.choices(pairs(self.settings), self.target)
        tests = read_for_training(self.opener(source, self.include_excluded), choices, names, group, nominal)
        say(*tests.findings)
        return tests

    def read_mixes(self, source: str, model: "Model") -> tuple["Columns", str | None, list[Note]]:
        from ..tables.measured import read_mixes

        choices = self.choices(numbers(self.settings, model.inputs), self.target)
        return read_mixes(self.opener(source, self.include_excluded), choices, model)
