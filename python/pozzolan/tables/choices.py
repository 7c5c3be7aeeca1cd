"""What the user says of a table, and what they can be told to say."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import FormulaError, TableError
from ..formula import Formula
from ..model.stage import Quantity
from ..notes import Note, Option, nearest
from .columns import Column
from .evidence import best
from .sources import PLACE, FromColumns, FromDates, FromFormula, Source
from .table import Table
from .vocabulary import words

_COLUMNS_LISTED = 40
#: An option, and when to give it.
Cure = tuple[Option, str]


@dataclass(frozen=True)
class Choices:
    """What the user settles, by the name of the quantity."""

    #: A header, "@3" for the third column, "a, b, c" for replicates, "cast..tested" for dates, or a formula.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: The unit that the table has.
    units: Mapping[str, str] = field(default_factory=dict)
    #: "day-first" or "month-first".
    dates: str | None = None
    #: One value for all rows, so that no column is looked for.
    at: Mapping[str, object] = field(default_factory=dict)
    #: Where the measured result stands, written as in `columns`.
    target: str | None = None
    #: The number that an empty cell or a dash stands for, by the name of the quantity or of the column.
    blank: Mapping[str, float] = field(default_factory=dict)

    def about(self, quantities: Collection[Quantity]) -> "Choices":
        """Keep only the columns and units of `quantities`."""
        names = {each.name for each in quantities}
        columns, units = ({x: each[x] for x in each if x in names} for each in (self.columns, self.units))
        return replace(self, columns=columns, units=units, blank={})


def listed(columns: Sequence[Column]) -> str:
    return ", ".join(map(str, columns[:_COLUMNS_LISTED])) + (", …" if len(columns) > _COLUMNS_LISTED else "")


def called(table: Table, name: str) -> list[Column]:
    """Return the columns that the user may mean by `name`: a header, loosely spelt, or "@3" for the third."""
    name = name.strip()
    key = name if re.fullmatch(r"@\d+", name) else "".join(words(name))
    closeness = {}
    for each in table.named({name, key}):
        spellings = (each.place, each.title.strip(), "".join(words(each.title)), "".join(words(each.name)))
        closeness[each] = (*map(str.__eq__, spellings, (name, name, key, key)), key in each.keys)
    return best({column: fits for column, fits in closeness.items() if any(fits)})


def find_column(table: Table, name: str) -> Column | None:
    if len(found := called(table, name)) > 1:
        cause = "{name!r} could be any of the columns {columns}. Give its whole header, or its place: {places:list}."
        places = [column.place for column in found]
        raise TableError("ambiguous_header", cause, name=name, columns=listed(found), places=places)
    return found[0] if found else None


def require_column(table: Table, name: str) -> Column:
    if column := find_column(table, name):
        return column
    cause, cure = "{file} has no column {name!r}.", "Its columns are {columns}."
    near, columns = nearest(name, [column.title for column in table.columns]), listed(table.columns)
    raise TableError("no_such_column", cause, cure, file=table.name, name=name, nearest=near, columns=columns)


def from_formula(table: Table, quantity: Quantity, text: str) -> FromFormula | None:
    """Read a formula of columns. "water/cement" is one if there are such columns, and else may be a header."""
    try:
        formula = Formula(re.sub(r"@(\d+)", rf"{PLACE}\1", text))
    except FormulaError:
        if not find_column(table, text) and re.search(r"[*+/^]", text):
            raise
        return None
    names = {name: name.replace(PLACE, "@") for name in formula.names}
    is_known = all(find_column(table, name) for name in names.values())
    if formula.root.op == "symbol" or (not is_known and find_column(table, text)):
        return None
    if not names:
        cause = "{text!r} names no column. Give {constant} for one value in all rows."
        raise TableError("constant_column", cause, text=text, constant=Option("at", {quantity.name: text}))
    return FromFormula(quantity, formula.text, {name: require_column(table, names[name]) for name in names})


def chosen_source(table: Table, quantity: Quantity, text: str) -> Source:
    """Read the user's own account of where a quantity stands."""
    if not any(text.strip() in (each.place, each.title.strip()) for each in called(table, text)):
        if ".." in text:
            return FromDates(quantity, [require_column(table, name) for name in text.split("..", 1)])
        if "," in text and all(columns := [find_column(table, name) for name in text.split(",")]):
            return FromColumns(quantity, list(filter(None, columns)))
        if formula := from_formula(table, quantity, text):
            return formula
    return FromColumns(quantity, [require_column(table, text)])


def choosing(table: Table, quantity: Quantity, *columns: Column, is_target: bool = False) -> Option:
    """Return the option that takes a column, or the time between two, for `quantity`."""

    def header(column: Column) -> str:
        is_typable = re.fullmatch(r"""(?![-@])[^'"\s]+( [^'"\s]+)*""", column.title.strip())
        return column.heading if is_typable and called(table, column.heading) == [column] else column.place

    text = "..".join(map(header, columns))
    return Option("target", text) if is_target else Option("columns", {quantity.name: text})


def offering(*cures: Cure) -> Note | None:
    """Word the options that would settle a doubt."""
    notes = [Note("cure", "{option} if {when}", option=option, when=when) for option, when in cures]
    return Note("cures", "Give {cures}.", cures=notes) if notes else None
