"""Reading a table of measured tests into the columns that `pozzolan.learning` takes."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..catalogue import models
from ..datatypes import Array
from ..errors import InputError, TableError
from ..model import Model
from ..model.stage import Quantity
from ..notes import Note, Option
from .cells import STRUCK
from .choices import Choices, find_column, require_column
from .columns import Column
from .default_inputs import default_inputs
from .evidence import has_numbers, is_age, is_strength, naming
from .headings import Heading
from .matching import from_dates
from .selection import Selection, fill_blanks, select
from .sources import FromColumns, Source
from .table import EXCLUSIONS, FAULT, ROW, Table, only_tests
from .units import dimension
from .writing import unique

#: Opens the table, given the quantities that help to find its sheet and its header.
Opener = Callable[[Sequence[Quantity]], AbstractContextManager[Table]]
Columns = dict[str, Array]
_GROUP = "group column"
_ROWS_LISTED = 5


def labelled(model: Model, sources: Mapping[str, Source], target: str) -> Model:
    """Give a learnt model the table's units and headers, where it has none, to read the next table by."""

    def label(quantity: Quantity, source: Source | None) -> Quantity:
        if quantity.unit or not source:
            return quantity
        headers = [*quantity.aliases, *source.quantity.aliases]
        if isinstance(source, FromColumns) and len(source.columns) == 1:
            headers.append(source.columns[0].name.strip())
        aliases = tuple(filter(None, dict.fromkeys(headers)))
        return replace(quantity, unit=source.quantity.unit or source.unit, aliases=aliases)

    *earlier, last = model.stages
    inputs = tuple(label(quantity, sources.get(quantity.name)) for quantity in last.inputs)
    output = label(last.output, sources.get(target))
    return Model.from_stages([*earlier, replace(last, inputs=inputs, output=output)])


class Measured(NamedTuple):
    """The complete rows of a table, and the notes on how they were read."""

    #: The inputs and the target, and then the columns of labels, as text.
    columns: Columns
    #: Each test's row in the file, from 1.
    rows: Array
    findings: list[Note]
    inputs: list[str]
    #: Those of the inputs that are labels.
    categories: list[str]
    target: Quantity
    group: str | None
    selection: Selection

    def label(self, model: Model) -> Model:
        return labelled(model, self.selection.sources, self.target.name)


def measured_quantity(output: Quantity, inputs: Container[str], header: str | None) -> Quantity:
    """Return what was measured. A model that does not say is taken to give a compressive strength."""
    if output.name != "result" and output.name not in inputs:
        return output
    aliases = (*models["mortar_nlr"].output.aliases, *models["soil_gep"].output.aliases)
    strength = Quantity("strength", output.unit, aliases=aliases)
    if "strength" not in inputs and (header is None or naming(Heading(header), strength)):
        return strength
    if header is None:
        raise InputError("no_target", "Say which column was measured, with {how}.", how=Option("target"))
    name = Heading(header).symbol
    return Quantity(name if name.isidentifier() and name not in inputs else "measured", output.unit)


def column_quantities(
    table: Table, taken: Sequence[str] = ()
) -> tuple[dict[Column, Quantity], dict[Column, str]]:
    """Name every column as a formula could. Return those that are mostly numbers, and then the others."""
    rows, symbols = table.whole(), [re.sub(r"^(?=\d)", "x", column.symbol) for column in table.columns]
    names = dict(zip(table.columns, unique(symbols, taken), strict=True))
    numeric = {column: name for column, name in names.items() if column.is_numeric(rows)}
    quantities = {
        x: Quantity(name, x.unit, aliases=(x.heading,) if x.keys else ()) for x, name in numeric.items()
    }
    return quantities, {column: name for column, name in names.items() if column not in numeric}


def as_they_stand(table: Table, numeric: Mapping[Column, Quantity]) -> Selection:
    places = {quantity.name: column.place for column, quantity in numeric.items()}
    as_stated = {quantity.name: quantity.unit for quantity in numeric.values() if quantity.unit}
    return select(table, list(numeric.values()), Choices(places, as_stated))


def _rows_noted(verdict: str, table: Table, reasons: pl.Series | None) -> list[Note]:
    """Count the rows that have a reason and give the first few. Then count what the file itself excludes."""
    rows, notes, count = table.whole(), [], 0
    if reasons is not None and reasons.count():
        first = reasons.is_not_null().arg_true().head(_ROWS_LISTED)
        lines = "".join(f"\n  row {rows[ROW][at]}: {reasons[at]}" for at in first)
        lines += "\n  …" if reasons.count() > _ROWS_LISTED else ""
        cause, values = "{verdict} {count:,} of {total:,} rows:{lines}", {"total": len(rows), "lines": lines}
        notes.append(Note("rows_unread", cause, verdict=verdict, count=reasons.count(), **values))
        count = int(reasons.is_in([*EXCLUSIONS.values()]).sum())
    texts = [
        column.cells for column in table.columns if column.kinds
    ]  # only a workbook can strike a cell out
    cells = sum(int((column == STRUCK).sum()) for column in only_tests(rows).select(texts))
    if count or cells:
        parts = {"row": count, "struck-out cell": cells}
        what = " and ".join(f"{n:,} {thing}{'s' if n > 1 else ''}" for thing, n in parts.items() if n)
        cause = "The file excludes {what}. Give {include} to take them too."
        notes.append(Note("excluded", cause, what=what, include=Option("include_excluded", True)))
    return notes


def gather(
    selection: Selection, fixed: Mapping[str, object] = {}, texts: Mapping[str, Column] = {}, target: str = ""
) -> tuple[Columns, Array, list[Note]]:
    """Return the tests' values, `fixed` values and `texts`; their rows in the file; and notes on the other rows.

    If there is a `target` to learn, the incomplete rows are left out too.
    """
    rows, values, gaps = selection.load()
    reasons = gaps if target and gaps is not None else rows[FAULT]
    if target and is_strength(selection.sources[target].quantity):
        is_zero = (values[target] == 0).astype(np.uint32)
        reasons = reasons.fill_null(pl.Series([None, "a strength of 0 is not a test"]).gather(is_zero))
    if target and not reasons.has_nulls():
        cause, name = "{name} has no complete row of tests.", selection.table.name
        raise TableError(
            "no_tests", cause, "In row {row}, {why}.", name=name, row=rows[ROW].first(), why=reasons.first()
        )
    columns: Columns = {name: np.full(rows.height, value) for name, value in fixed.items()} | values
    columns |= {name: column.text(rows).to_numpy() for name, column in texts.items() if name not in columns}
    kept, notes = reasons.is_null().to_numpy(), _rows_noted("Left out", selection.table, reasons)
    return {name: column[kept] for name, column in columns.items()}, rows[ROW].to_numpy()[kept], notes


def _mix_labels(selection: Selection, group: str | None) -> dict[str, Column]:
    """Return the `group` column, or else the unused columns that may name the mixes."""
    if group:
        return {_GROUP: require_column(selection.table, group)}
    used, (numeric, texts) = selection.columns, column_quantities(selection.table)
    numbered = {x: each.name for x, each in numeric.items() if re.match("(mix|batch)(_|$)", each.name)}
    return {name: column for column, name in (numbered | texts).items() if column not in used}


def _measured(
    selection: Selection,
    target: Quantity,
    choices: Choices,
    labels: Mapping[str, Column],
    nominal: Mapping[str, Column],
) -> Measured:
    columns, rows, notes = gather(selection, choices.at, {**nominal, **labels}, target.name)
    inputs = [name for name in (*choices.at, *selection.sources, *nominal) if name != target.name]
    findings, group = selection.findings + notes, _GROUP if _GROUP in labels else None
    return Measured(columns, rows, findings, inputs, [*nominal], target, group, selection)


def read_for_models(
    opener: Opener, choices: Choices, judged: Sequence[Model], group: str | None, with_labels: bool = True
) -> Measured:
    """Read the inputs of the `judged` models, the measured result and, if asked, the labels of the mixes."""
    quantities: dict[str, Quantity] = {}
    for model in judged:
        for name, quantity in (*model.quantities.items(), ("", model.output)):
            known = quantities.setdefault(name, quantity)
            if quantity.unit and known.unit and quantity.unit != known.unit:
                cause = "The models have {one.name} in {one.unit} and in {other.unit}. Judge them one by one."
                raise InputError("units_differ", cause, one=known, other=quantity)
            quantities[name] = known if known.unit else quantity
    if len(results := {model.output.name for model in judged} - {"result"}) > 1 and not choices.target:
        cause = "The models give {results[0]} and {results[1]}. Judge them one by one, or give {target}."
        raise InputError("results_differ", cause, results=sorted(results), target=Option("target"))
    target = measured_quantity(quantities.pop(""), quantities, choices.target)
    wanted = [*quantities.values(), target]
    with opener(wanted) as table:
        selection = select(table, wanted, choices, target=target.name, models=judged, in_memory=True)
        return _measured(selection, target, choices, _mix_labels(selection, group) if with_labels else {}, {})


def _listed(selection: Selection, choices: Choices) -> tuple[Columns, list[Note]]:
    """Return every mix, with NaN for its gaps, and before them the first column if it names the mixes."""
    (rows, _, gaps), first = selection.load(), selection.table.columns[0]
    names = {first.title or "label": first.text(only_tests(rows)).fill_null("").to_numpy()}
    columns = ({} if has_numbers(selection.table, first) else names) | gather(selection, choices.at)[0]
    return columns, selection.findings + _rows_noted("There are gaps in", selection.table, gaps)


def read_listed(
    opener: Opener, choices: Choices, inputs: Sequence[Quantity], optional: Sequence[Quantity] = ()
) -> tuple[Columns, list[Note]]:
    with opener(inputs) as table:
        return _listed(select(table, inputs, choices, optional=optional, in_memory=True), choices)


def read_mixes(opener: Opener, choices: Choices, model: Model) -> tuple[Columns, str | None, list[Note]]:
    """Read a model's mixes, tested or not. Return the columns, the measured one's name, and how they were read."""
    unnamed = model.output.name == "result" and "strength" in model.inputs and not choices.target
    targets = [] if unnamed else [measured_quantity(model.output, model.inputs, choices.target)]
    target, inputs = targets[0].name if targets else None, list(model.quantities.values())
    with opener(inputs) as table:
        selection = select(
            table, inputs, choices, optional=targets, target=target, models=[model], in_memory=True
        )
        columns, notes = _listed(selection, choices)
    return columns, target if target in columns else None, notes


def _default_inputs(
    table: Table, numeric: Mapping[Column, Quantity], target: Quantity, choices: Choices
) -> list[Quantity]:
    """Choose among the columns of numbers. An age may also be the time between two dates."""
    measured = select(table, [target], choices.about([target]), target=target.name)
    dates, placed = from_dates(table, age := Quantity("age", "days")), choices.columns
    spoken_for = {*measured.sources[target.name].columns, *(dates.columns if dates else ())}
    others = {x: numeric[x] for x in numeric if x not in spoken_for and numeric[x].name not in placed}
    selection = as_they_stand(table, others)
    fill_blanks(table, selection.sources, {x: choices.blank[x] for x in choices.blank if x not in placed})
    headers = {each.name: column.heading for column, each in others.items()}
    names, notes = default_inputs(selection.load()[1], measured.load()[1][target.name], headers)
    table.remarks |= dict.fromkeys(notes)
    inputs = [selection.sources[name].quantity for name in names]
    has_age = "age" in placed or any(is_age(each) or dimension(each.unit) == "time" for each in inputs)
    return [*inputs, age] if dates and not has_age else inputs


def read_for_training(
    opener: Opener, choices: Choices, names: Sequence[str], group: str | None, categories: Sequence[str] = ()
) -> Measured:
    """Read the named inputs, or else the default ones, and the result. `categories` are inputs too, as text."""
    if choices.at:
        cause = "Nothing can be learnt about an input that is the same in all rows. Leave out {at}."
        raise InputError("constant_input", cause, at=Option("at"))
    target, chosen = measured_quantity(Quantity("result"), names, choices.target), choices.columns
    with opener([target, *map(Quantity, names)]) as table:
        numeric, texts = column_quantities(table)
        labels = dict.fromkeys(require_column(table, name) for name in categories)
        nominal = {texts.get(column) or numeric.pop(column).name: column for column in labels}
        if names:
            found = {name: None if name in chosen else find_column(table, name) for name in names}
            found = {name: column for name, column in found.items() if column not in labels}
            inputs = [
                numeric[column] if column in numeric else Quantity(name) for name, column in found.items()
            ]
        else:
            if group:
                numeric.pop(require_column(table, group), None)
            inputs = _default_inputs(table, numeric, target, choices)
            inputs += [Quantity(name) for name in chosen if name != target.name]
        taken = set(inputs)
        places = {each.name: column.place for column, each in numeric.items() if each in taken}
        choices = replace(choices, columns={**chosen, **places})
        selection = select(table, [*inputs, target], choices, target=target.name)
        return _measured(selection, target, choices, _mix_labels(selection, group), nominal)


def read_every_number(opener: Opener) -> tuple[Columns, list[Note]]:
    """Read each column of numbers as it stands, by its header."""
    with opener([]) as table:
        numeric, texts = column_quantities(table)
        columns, _, notes = gather(as_they_stand(table, numeric))
        if texts:
            table.remark("not_numeric", "There are few numbers or none in {columns:list}.", columns=[*texts])
        titles = unique([column.heading or column.place for column in numeric])
        return dict(zip(titles, columns.values(), strict=True)), [*table.remarks, *notes]
