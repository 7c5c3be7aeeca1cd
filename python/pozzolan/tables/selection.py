"""Taking a model's quantities from a table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from .. import catalogue, checks
from ..datatypes import Floats, Mask
from ..errors import InputError, TableError
from ..model import Model
from ..model.stage import Quantity
from ..notes import Note, Option
from . import ambiguities, matching
from .cells import DATE_ORDERS
from .choices import Choices, chosen_source, find_column, require_column
from .columns import Column
from .evidence import is_age, is_dose, keys_of_all, weigh
from .notation import survey
from .sources import FromColumns, FromDates, FromFormula, FromLabels, Source
from .table import FAULT, Table
from .units import factor

Values = dict[str, Floats]
_REFUSALS_LISTED = 8


@dataclass(frozen=True)
class Selection:
    """Where each quantity stands in a table."""

    table: Table
    sources: dict[str, Source]

    @property
    def columns(self) -> set[Column]:
        """The columns that are read."""
        return {column for source in self.sources.values() for column in source.columns}

    @property
    def findings(self) -> list[Note]:
        """Say which column was taken for each quantity."""
        taken = {name: str(source) for name, source in self.sources.items()}
        notes = (Note("source", "{name}: {source}", name=name, source=text) for name, text in taken.items())
        return [*self.table.remarks, *notes]

    @property
    def account(self) -> list[str]:
        return list(map(str, self.findings))

    def read(self, batch: pl.DataFrame) -> tuple[Values, pl.Series | None]:
        """Return a batch's values, NaN where there is none, and then why, if any row needs a reason."""
        faults = batch[FAULT] if batch[FAULT].count() else None
        columns = {name: source.read(batch) for name, source in self.sources.items()}
        values, reasons = {}, []
        for name, source in self.sources.items():
            column = columns[name]
            if column.has_nulls() and source.quantity.describes in columns:
                column = column.set(column.is_null() & columns[source.quantity.describes].eq_missing(0), 0)
            if column.has_nulls():
                unread, blank = column.is_null(), pl.Series(name, dtype=pl.String).clear(batch.height)
                reasons.append(blank.scatter(unread.arg_true(), source.why(batch.filter(unread))))
            values[name] = (column if faults is None else column.set(faults.is_not_null(), None)).to_numpy()
        if not reasons:
            return values, faults
        joined = pl.concat_str(pl.all(), separator="; ", ignore_nulls=True).replace("", None)
        return values, batch[FAULT].fill_null(pl.DataFrame(reasons).select(joined).to_series())

    def share_unit(self, name: str, scatter: str) -> None:
        """Read an input's `scatter` in the unit of the input's own column, unless it states one."""
        parent, own = self.sources.get(name), self.sources.get(scatter)
        if isinstance(parent, FromColumns) and isinstance(own, FromColumns):
            own.unit = own.unit or parent.unit

    def cautions(self, values: Values) -> dict[str, Mask]:
        """Mark each dose below 1 %, which may be a fraction that strayed among percentages."""
        doses = {name: values[name] for name, source in self.sources.items() if is_dose(source.quantity)}
        return {f"{name} is under 1%: is it a fraction?": (x < 1) & (x > 0) for name, x in doses.items()}

    def load(self) -> tuple[pl.DataFrame, Values, pl.Series | None]:
        """Return the whole table, its values and their reasons."""
        rows = self.table.whole()
        return rows, *self.read(rows)


def scatter_of(quantity: Quantity) -> Quantity:
    """Return the quantity of a column like `w_c_std`, which gives each row its own sd."""
    names = (quantity.name, *quantity.aliases)
    aliases = tuple(f"{name} {word}" for name in names for word in ("std", "sd", "stdev"))
    # "3%" beside a ratio could be a share of it or 0.03, so it is not converted.
    unit = "%" if "%" in quantity.unit else "plain numbers" if quantity.unit == "ratio" else quantity.unit
    return Quantity(f"{quantity.name}_std", unit, aliases=aliases)


def _nominal_sources(table: Table, model: Model) -> dict[str, Source]:
    """Find the text columns behind the 0-or-1 inputs that Weka calls the likes of "binder=ash,slag"."""
    sources: dict[str, Source] = {}
    aliases = (alias for quantity in model.quantities.values() for alias in quantity.aliases)
    for header in {alias.partition("=")[0] for alias in aliases if "=" in alias}:
        if column := find_column(table, header):
            from ..formats import indicators

            texts = (column.text(batch).drop_nulls().unique() for batch in table.batches())
            labels = sorted({label.strip() for text in texts for label in text})
            for name, values in indicators(model, {header: labels}).items():
                numbers = dict(zip(labels, values.tolist(), strict=True))
                sources[name] = FromLabels(model.quantities[name], [column], numbers)
    return sources


def _source(table: Table, quantity: Quantity, choices: Choices, is_target: bool) -> Source | None:
    unit, text = choices.units.get(quantity.name), choices.columns.get(quantity.name)
    if text is None:
        source = matching.find(table, quantity, bool(unit), is_target)
    else:
        source = chosen_source(table, quantity, text)
    if isinstance(source, FromColumns) and quantity.categories:
        return FromLabels(quantity, source.columns, dict(quantity.categories))
    if isinstance(source, FromColumns):
        source.unit = unit or matching.stated_unit(table, quantity, source.columns)
        ambiguities.check_unit(table, source)
    elif source and unit and factor(unit, quantity.unit) != 1:
        cause = "{units} converts a column, not a formula or dates. Make {of.name} come out in {of.unit}."
        raise TableError("unit_of_formula", cause, units=Option("units"), of=quantity)
    elif isinstance(source, FromDates):
        source.order = choices.dates or ""
    return source


def fill_blanks(table: Table, sources: Mapping[str, Source], blank: Mapping[str, float]) -> None:
    """Give columns the user's number for an empty cell. A mass goes by the name of the input that it is for."""
    for name, value in blank.items():
        number, source = checks.finite(Option("blank"), value), sources.get(name)
        quantity = source.quantity if source else catalogue.models["mortar_nlr"].quantities.get(name)
        like = [x for x in weigh(table, quantity) if not source or x in source.columns] if quantity else []
        own = source.columns if isinstance(source, FromColumns) else like
        for column in own or [require_column(table, name)]:
            if column.blank not in (None, number):
                cause = "{blank} gives two values for column {column}. Keep one."
                raise InputError("set_twice", cause, blank=Option("blank"), column=column)
            column.blank = number


def _checked(choices: Choices, names: Mapping[str, Quantity], target: str | None) -> Choices:
    """Refuse a name that is unknown or has two settings. Return `choices` with the target among its columns."""
    if choices.dates is not None:
        checks.choice(Option("dates"), choices.dates, DATE_ORDERS)
    measured = {target: choices.target} if target and choices.target else {}
    settings = {"at": choices.at, "target": measured, "columns": choices.columns, "units": choices.units}
    for one, other in (("target", "columns"), ("at", "columns"), ("at", "units")):
        checks.require_known(Option(other), settings[other], names)
        if twice := settings[one].keys() & settings[other].keys():
            cause = "{name} is in both {one} and {other}. Keep one."
            raise InputError("set_twice", cause, name=min(twice), one=Option(one), other=Option(other))
    return replace(choices, columns={**choices.columns, **measured})


def _check_values(table: Table, source: Source, taken: set[Column], is_target: bool) -> None:
    if is_target:
        ambiguities.check_strength(table, source)
    if is_dose(source.quantity):
        if not source.is_derived:
            ambiguities.check_dose(table, source, taken)
        if (column := source.columns[0]).blank is None and column.text(table.head).has_nulls():
            cause = "Column {column} has empty cells. Give {blank} if they mean none."
            table.remark("blank_dose", cause, column=column, blank=Option("blank", {source.quantity.name: 0}))


@contextmanager
def _noting(refusals: list[Note]) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        refusals.append(error.note)


def select(
    table: Table,
    quantities: Sequence[Quantity],
    choices: Choices | None = None,
    *,
    optional: Sequence[Quantity] = (),
    target: str | None = None,
    models: Sequence[Model] = (),
    in_memory: bool = False,
) -> Selection:
    """Find `quantities`, and those of `optional` that are there. One `TableError` tells every ambiguity.

    The whole table is surveyed first, so reading it afterwards refuses nothing. `target` names the one
    of them that was measured. `models` give the meaning of text labels, if they take any. `in_memory` keeps
    the rows from the start, which saves reading them again for `load`.
    """
    every = {each.name: each for each in (*quantities, *optional)}
    choices = _checked(choices or Choices(), every, target)
    nominal = {name: each for model in models for name, each in _nominal_sources(table, model).items()}
    sources, refusals, missing = dict[str, Source](), list[Note](), []
    for name, quantity in every.items():
        with _noting(refusals):
            if name in choices.at:
                for column in table.named(keys_of_all([quantity])):
                    cause = "Column {column} is not used, as {name} is set for all rows."
                    table.remark("column_unused", cause, column=column, name=name)
            elif name in nominal and name not in choices.columns:
                sources[name] = nominal[name]
            elif source := _source(table, quantity, choices, name == target):
                sources[name] = source
            elif quantity in quantities:
                missing.append(quantity)
    sources |= {each.name: x for each in missing if (x := matching.implied(table, each, sources, choices))}
    taken = {column for each in sources.values() if isinstance(each, FromColumns) for column in each.columns}
    if missing := [quantity for quantity in missing if quantity.name not in sources]:
        refusals.append(matching.no_column(table, missing, taken, target))

    with _noting(refusals):
        ambiguities.check_shared(source for name, source in sources.items() if name not in choices.columns)
        for column in (column for source in sources.values() for column in source.columns):
            column.is_read = True
        if in_memory:
            table.whole()
        numeric = (each for each in sources.values() if isinstance(each, FromColumns | FromFormula))
        survey(table, (column for source in numeric for column in source.columns))
        fill_blanks(table, sources, choices.blank)
        for source in sources.values():
            source.prepare(table)
        for name, source in sources.items():
            if source.columns and name not in choices.units:
                with _noting(refusals):
                    _check_values(table, source, taken, name == target)
            if is_age(source.quantity) and target in sources and target not in choices.columns:
                ambiguities.check_age(table, sources[target], source)
    if notes := [*dict.fromkeys(refusals)][:_REFUSALS_LISTED]:
        raise TableError(reduce(lambda a, b: Note("several", "{first}\n{second}", first=a, second=b), notes))
    return Selection(table, {name: sources[name] for name in every if name in sources})
