"""Reading a table of measured tests into the columns that `pozzolan.learning` takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pozzolan.catalogue import models
from pozzolan.cli.arguments import numbers, pairs
from pozzolan.cli.output import say
from pozzolan.cli.reading import Layout, Tests
from pozzolan.errors import InputError, TableError
from pozzolan.model import Model
from pozzolan.model.stage import Quantity
from pozzolan.tables import Choices, Selection, Table, select
from pozzolan.tables.matching import find_column, has_numbers, match_dates, require_column
from pozzolan.tables.notation import read_numbers, text_of
from pozzolan.tables.selection import Values, numeric_quantities
from pozzolan.tables.sources import FromColumns, is_strength
from pozzolan.tables.table import FAULT, ROW
from pozzolan.tables.units import dimension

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
            if not isinstance(source, FromColumns):
                return replace(quantity, unit=source.quantity.unit)
            headers = (*quantity.aliases, *source.quantity.aliases, source.columns[0].name.strip())
            return replace(
                quantity, unit=source.quantity.unit or source.unit, aliases=tuple(dict.fromkeys(headers))
            )

        *earlier, last = model.stages
        inputs = tuple(labelled(quantity, quantity.name) for quantity in last.inputs)
        return Model.from_stages(
            [*earlier, replace(last, inputs=inputs, output=labelled(last.output, self.target.name))]
        )


def _target(output: Quantity, inputs: Sequence[str], header: str | None) -> Quantity:
    """Return what was measured. A model that does not say is taken to give a compressive strength."""
    if output.name != "result" and output.name not in inputs:
        return output
    if header is None and "strength" in inputs:
        raise InputError("Say which column was measured, with --target HEADER.")
    if header is not None:
        return replace(
            output,
            name="strength" if "strength" in header.lower() and "strength" not in inputs else "measured",
        )
    return Quantity(
        "strength",
        output.unit,
        aliases=(*models["mortar_nlr"].output.aliases, *models["soil_gep"].output.aliases),
    )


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
        first = selection.table.columns[0]
        labels = (
            {}
            if has_numbers(selection.table, first) or first.title in model.inputs
            else {first.title or "label": text_of(rows, first).fill_null("").to_numpy()}
        )
        columns = labels | values | {name: np.full(rows.height, value) for name, value in fixed.items()}
        notes = selection.account + ([] if reasons is None else _told("There are gaps in", rows, reasons))
        return (
            {name: column[_are_tests(rows)] for name, column in columns.items()},
            target if target in values else None,
            notes,
        )


def _candidates(table: Table, taken: set[Any]) -> list[Quantity]:
    """Return the columns that may be inputs: not the rows' numbers, nor the specimens' other results."""
    age = Quantity("age", "days")
    dates = match_dates(table, age, [])
    quantities = []
    for column, quantity in numeric_quantities(table).items():
        counts = table.head.height > 9 and (read_numbers(table.head, column).diff().drop_nulls() == 1).all()
        if column in taken or column in dates:
            continue
        if counts or is_strength(quantity) or dimension(quantity.unit) == "pressure":
            table.remark(f"Column {column} is not taken as an input. To take it, list it in --inputs.")
        else:
            quantities.append(quantity)
    return quantities + [age] * bool(
        dates and not any(dimension(each.unit) == "time" or each.name == "age" for each in quantities)
    )


def read_training_tests(source: str, options: Tests, inputs: str | None, group: str | None) -> Measured:
    """Read the named inputs, or whichever columns of numbers may be inputs, and the result."""
    names = [name.strip() for name in inputs.split(",")] if inputs else []
    target, chosen = _target(Quantity("result"), names, options.target), pairs(options.column)
    if options.settings:
        raise InputError(
            "Nothing can be learnt about an input that is the same in all rows. Leave out --set."
        )
    with options.open(source, [target, *map(Quantity, names)]) as table:
        numeric = numeric_quantities(table)
        if names:
            found = {name: None if name in chosen else find_column(table, name) for name in names}
            quantities = [
                numeric.get(column, Quantity(name)) if column else Quantity(name)
                for name, column in found.items()
            ]
        else:
            measured = select(
                table,
                [target],
                Choices({target.name: options.target} if options.target else {}),
                target=target.name,
            )
            taken = {*measured.sources[target.name].columns, require_column(table, group) if group else None}
            quantities = [each for each in _candidates(table, taken) if each.name not in chosen] + [
                *map(Quantity, chosen)
            ]
        places = {
            quantity.name: f"@{column.index + 1}"
            for column, quantity in numeric.items()
            if quantity in quantities
        }
        selection = options.select(
            table, [*quantities, target], columns=places | {target.name: options.target}, target=target.name
        )
        return _complete_rows(selection, target, {}, group)


def read_every_number(source: str, layout: Layout) -> Values:
    """Read each column of numbers as it stands, by its header."""
    with layout.open(source) as table:
        numeric = numeric_quantities(table)
        places = {quantity.name: f"@{column.index + 1}" for column, quantity in numeric.items()}
        as_stated = {quantity.name: quantity.unit for quantity in numeric.values() if quantity.unit}
        rows, values, _ = select(table, list(numeric.values()), Choices(places, as_stated)).load()
        say(*table.remarks, *(_told("Left out", rows, rows[FAULT]) if FAULT in rows else ()))
        tests = _are_tests(rows)
        titles = [column.title for column in numeric]
        return {
            " ".join(column.title.split()) if titles.count(column.title) == 1 else quantity.name: values[
                quantity.name
            ][tests]
            for column, quantity in numeric.items()
        }
