"""Reading a table of measured tests into the columns that `pozzolan.learning` takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..catalogue import models
from ..errors import InputError, TableError
from ..model import Model
from ..model.stage import Quantity
from ..tables import Choices, Selection, Table, select
from ..tables.headings import Column, keys_of_all
from ..tables.matching import find_column, has_numbers, match_dates, require_column
from ..tables.notation import read_numbers, text_of
from ..tables.selection import Values, numeric_quantities
from ..tables.sources import FromColumns, is_strength
from ..tables.table import FAULT, ROW
from ..tables.units import dimension
from ..tables.writing import unique
from .arguments import numbers, pairs
from .output import say
from .reading import Layout, Tests

_GROUP = "group column"
_MOST_TOLD = 5


@dataclass(frozen=True)
class Measured:
    """The complete rows of a table."""

    columns: dict[str, Any]
    target: Quantity
    group: str | None
    selection: Selection

    def label(self, model: Model) -> Model:
        """Give a learnt model the table's units and headers, where it has none, to read the next table by."""

        def labelled(quantity: Quantity, name: str) -> Quantity:
            source = self.selection.sources.get(name)
            if quantity.unit or not source:
                return quantity
            unit, headers = source.quantity.unit, [*quantity.aliases, *source.quantity.aliases]
            if isinstance(source, FromColumns):
                unit = unit or source.unit
                headers += [source.columns[0].name.strip()] * (len(source.columns) == 1)
            return replace(quantity, unit=unit, aliases=tuple(filter(None, dict.fromkeys(headers))))

        *earlier, last = model.stages
        inputs = tuple(labelled(quantity, quantity.name) for quantity in last.inputs)
        return Model.from_stages(
            [*earlier, replace(last, inputs=inputs, output=labelled(last.output, self.target.name))]
        )


def _target(output: Quantity, inputs: Sequence[str], header: str | None) -> Quantity:
    """Return what was measured. A model that does not say is taken to give a compressive strength."""
    if output.name != "result" and output.name not in inputs:
        return output
    aliases = (*models["mortar_nlr"].output.aliases, *models["soil_gep"].output.aliases)
    strength = Quantity("strength", output.unit, aliases=aliases)
    if "strength" not in inputs and (header is None or Column(0, header).keys & keys_of_all([strength])):
        return strength
    if header is None:
        raise InputError("Say which column was measured, with --target HEADER.")
    name = Column(0, header).symbol
    return Quantity(name if name.isidentifier() and name not in inputs else "measured", output.unit)


def _are_tests(rows: pl.DataFrame) -> NDArray[np.bool_]:
    return rows[FAULT].is_null().to_numpy() if FAULT in rows else np.full(rows.height, True)


def _told(verdict: str, rows: pl.DataFrame, reasons: Iterable[str | None]) -> list[str]:
    """Count the rows that have a reason, and give the first few."""
    lines = [f"  row {row}: {reason}" for row, reason in zip(rows[ROW], reasons, strict=True) if reason]
    more = ["  …"] * (len(lines) > _MOST_TOLD)
    return [f"{verdict} {len(lines):,} of {rows.height:,} rows:", *lines[:_MOST_TOLD], *more] if lines else []


def _complete_rows(
    selection: Selection, target: Quantity, fixed: Mapping[str, float], group: str | None
) -> Measured:
    rows, values, notes = selection.load()
    reasons = [None] * rows.height if notes is None else notes.to_list()
    if is_strength(target):
        for row in np.flatnonzero(values[target.name] == 0):
            reasons[row] = reasons[row] or "a strength of 0 is not a test"
    kept = np.array([reason is None for reason in reasons], bool)
    columns: dict[str, Any] = {name: column[kept] for name, column in values.items()}
    columns |= {name: np.full(kept.sum(), value) for name, value in fixed.items()}
    if group:
        columns[_GROUP] = text_of(rows, require_column(selection.table, group)).to_numpy()[kept]

    if not kept.any():
        example = f" In row {rows[ROW][0]}, {reasons[0]}." if reasons else ""
        raise TableError(f"{selection.table.name} has no complete row of tests.{example}")
    say(*selection.account, *_told("Left out", rows, reasons))
    return Measured(columns, target, _GROUP if group else None, selection)


def read_tests(source: str, options: Tests, judged: Sequence[Model], group: str | None = None) -> Measured:
    """Read the inputs and the result of the `judged` models."""
    quantities: dict[str, Quantity] = {}
    for model in judged:
        for name, quantity in (*model.quantities.items(), ("", model.output)):
            known = quantities.setdefault(name, quantity)
            if quantity.unit and known.unit and quantity.unit != known.unit:
                raise InputError(
                    f"The models have {quantity.name} in {known.unit} and in {quantity.unit}. Judge them one "
                    "by one."
                )
            quantities[name] = known if known.unit else quantity
    output = quantities.pop("")
    if len(results := {model.output.name for model in judged} - {"result"}) > 1 and not options.target:
        raise InputError(
            f"The models give {' and '.join(sorted(results))}. Judge them one by one, or give --target."
        )
    target, fixed = _target(output, list(quantities), options.target), numbers(options.settings, quantities)
    wanted = [*quantities.values(), target]
    with options.selecting(
        source, wanted, fixed, models=judged, columns={target.name: options.target}, target=target.name
    ) as selection:
        return _complete_rows(selection, target, fixed, group)


def read_mixes(source: str, options: Tests, model: Model) -> tuple[dict[str, Any], str | None, list[str]]:
    """Read every mix, tested or not. Return the columns, the measured one's name, and how they were read."""
    fixed = numbers(options.settings, model.inputs)
    unnamed = model.output.name == "result" and "strength" in model.inputs and not options.target
    targets = [] if unnamed else [_target(model.output, model.inputs, options.target)]
    target = targets[0].name if targets else None
    choice = {target: options.target} if target else {}
    with options.selecting(
        source, model.quantities.values(), fixed, targets, models=[model], columns=choice, target=target
    ) as selection:
        rows, values, reasons = selection.load()
        columns: dict[str, Any] = values | {
            name: np.full(rows.height, value) for name, value in fixed.items()
        }
        first = selection.table.columns[0]
        if not has_numbers(selection.table, first):
            columns = {first.title or "label": text_of(rows, first).fill_null("").to_numpy()} | columns
        notes = selection.account + ([] if reasons is None else _told("There are gaps in", rows, reasons))
        mixes = {name: column[_are_tests(rows)] for name, column in columns.items()}
        return mixes, target if target in values else None, notes


def _is_age(quantity: Quantity) -> bool:
    return dimension(quantity.unit) == "time" or quantity.name == "age"


def _candidates(
    table: Table, numeric: Mapping[Column, Quantity], results: Sequence[Column], groups: Sequence[Column]
) -> list[Quantity]:
    """Return the columns that may be inputs: not the rows' numbers, other results, nor the mostly empty."""
    tests = table.whole()
    tests = tests.filter(read_numbers(tests, results[0]).is_not_null())
    age = Quantity("age", "days")
    dates = match_dates(table, age, [])
    quantities = []
    for column, quantity in numeric.items():
        if column in (*results, *groups, *dates):
            continue
        steps = read_numbers(table.head, column).diff().drop_nulls()
        counts = len(steps) > 8 and (steps == 1).all() and not _is_age(quantity)
        if 2 * read_numbers(tests, column).count() < tests.height:
            table.remark(f"Column {column} is mostly empty. To take it as an input, list it in --inputs.")
        elif counts or is_strength(quantity) or dimension(quantity.unit) == "pressure":
            table.remark(f"Column {column} is not taken as an input. To take it, list it in --inputs.")
        else:
            quantities.append(quantity)
    has_age = any(map(_is_age, quantities))
    return [*quantities, age] if dates and not has_age else quantities


def read_training_tests(source: str, options: Tests, inputs: str | None, group: str | None) -> Measured:
    """Read the named inputs, or whichever columns of numbers may be inputs, and the result."""
    names = [name.strip() for name in inputs.split(",")] if inputs else []
    target, chosen = _target(Quantity("result"), names, options.target), pairs(options.column)
    if options.settings:
        raise InputError(
            "Nothing can be learnt about an input that is the same in all rows. Leave out --set."
        )
    with options.open(source, [target, *map(Quantity, names)]) as table:
        numeric, measured = numeric_quantities(table), {target.name: options.target} if options.target else {}
        if names:
            found = {name: None if name in chosen else find_column(table, name) for name in names}
            quantities = [
                numeric[column] if column in numeric else Quantity(name) for name, column in found.items()
            ]
        else:
            results = (
                select(table, [target], Choices(measured), target=target.name).sources[target.name].columns
            )
            candidates = _candidates(table, numeric, results, [require_column(table, group)] if group else [])
            quantities = [*(each for each in candidates if each.name not in chosen), *map(Quantity, chosen)]
        places = _places({column: each for column, each in numeric.items() if each in quantities})
        selection = options.select(
            table, [*quantities, target], columns=places | measured, target=target.name
        )
        return _complete_rows(selection, target, {}, group)


def _places(quantities: Mapping[Column, Quantity]) -> dict[str, str]:
    return {quantity.name: f"@{column.index + 1}" for column, quantity in quantities.items()}


def read_every_number(source: str, layout: Layout) -> Values:
    """Read each column of numbers as it stands, by its header."""
    with layout.open(source) as table:
        numeric = numeric_quantities(table)
        as_stated = {quantity.name: quantity.unit for quantity in numeric.values() if quantity.unit}
        rows, values, _ = select(table, list(numeric.values()), Choices(_places(numeric), as_stated)).load()
        say(*table.remarks, *(_told("Left out", rows, rows[FAULT]) if FAULT in rows else ()))
        titles, tests = unique([column.heading for column in numeric]), _are_tests(rows)
        return {title: column[tests] for title, column in zip(titles, values.values(), strict=True)}
