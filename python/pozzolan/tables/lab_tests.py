"""A lab's file, read in one call, as a table for any function that takes one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace

from .. import checks
from ..catalogue import models
from ..datatypes import Array
from ..errors import PozzolanWarning, TableError, warn
from ..model import Model, require_model
from ..model.stage import Quantity
from ..notes import Note, Option
from .choices import Choices, find_column
from .measured import as_they_stand, column_quantities, gather, labelled, measured_quantity
from .opening import open_table
from .selection import Selection, fill_blanks, select
from .sources import FromColumns, FromLabels, Source
from .table import Table


def _texts(option: str, given: object) -> dict[str, str]:
    return {name: checks.text(Option(option), x) for name, x in checks.by_name(Option(option), given).items()}


def _usual_sources(table: Table, choices: Choices) -> dict[str, Source]:
    """Find those of the catalogue's usual quantities that the table plainly has."""
    w_c, age, ash = models["mortar_nlr"].quantities.values()
    strengths = (replace(models[name].output, range=None) for name in ("mortar_nlr", "soil_gep"))
    sources: dict[str, Source] = {}
    for quantity in (w_c, age, replace(ash, unit="%"), *strengths):
        if (name := quantity.name) in sources or name in choices.at:
            continue
        try:
            source = select(table, [quantity], choices.about([quantity])).sources[name]
        except TableError:
            # What is in doubt stays as it stands, and is refused only when a model asks for it.
            if name in choices.columns:
                raise
        else:
            if isinstance(source, FromColumns) and name == "strength" and not source.unit:
                source.quantity = replace(quantity, unit="")
            if source.columns and not source.is_derived:
                sources[name] = source
    return sources


class Tests:
    """The tests in a lab's file: a table of numpy columns, in which an empty cell is NaN or None.

    A model that is given this table finds its own inputs in it, in its own units.

    Attributes
    ----------
    columns : list of str
        The columns' names. `tests[name]` is one column, and `dict(tests)` all of them.
    units : dict
        Each column's unit, or "" where the file states none.
    headers : dict
        Each column's header in the file.
    rows : array of int
        Each test's row in the file, from 1.
    findings : list of Note
        How the file was read. `account` is the same in words.
    """

    __test__ = False  # for pytest, which would collect a class of this name

    def __init__(self, table: Table, choices: Choices, found: Mapping[str, Source]) -> None:
        """Read the user's own quantities, and then the other columns, beside those `found`."""
        own = [Quantity(name, choices.units.get(name, "")) for name in choices.columns if name not in found]
        named = {**found, **select(table, own, choices.about(own)).sources}
        plain = [each.columns for each in named.values() if isinstance(each, FromColumns | FromLabels)]
        renamed = {columns[0] for columns in plain if len(columns) == 1}
        numeric, others = column_quantities(table, [*named, *choices.at])
        numeric = {x: replace(each, unit=choices.units.get(each.name, x.unit)) for x, each in numeric.items()}
        texts = {name: column for column, name in others.items() if column not in renamed}
        sources = named | as_they_stand(table, {x: numeric[x] for x in numeric if x not in renamed}).sources
        checks.require_known(Option("units"), choices.units, sources)
        fill_blanks(table, sources, choices.blank)

        columns, self.rows, self.left_out = gather(selection := Selection(table, sources), choices.at, texts)
        firsts = texts | {name: each.columns[0] for name, each in sources.items() if each.columns}
        order = [
            *sorted(firsts, key=lambda name: firsts[name].index),
            *(x for x in columns if x not in firsts),
        ]
        self._table, self._choices, self._sources = table, choices, sources
        self._columns = {name: columns[name] for name in order}
        headed = [name for name in order if name in texts or isinstance(sources.get(name), FromColumns)]
        self.headers = {name: firsts[name].heading for name in headed}
        self.findings: list[Note] = selection.findings + self.left_out

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def units(self) -> dict[str, str]:
        return {name: each.quantity.unit or each.unit for name, each in self._sources.items()}

    def keys(self) -> list[str]:
        return self.columns

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        units = self.units
        names = (f"{name} ({units[name]})" if units.get(name) else name for name in self)
        return f"<{len(self.rows):,} tests from {self._table.name}: {', '.join(names)}>"

    @property
    def account(self) -> list[str]:
        return list(map(str, self.findings))

    def matched(
        self, quantities: Iterable[Quantity], target: str | None = None, output: Quantity | None = None
    ) -> "Tests":
        """Return these tests with each of a model's `quantities` under its name and in its unit.

        `target` names the measured column, which is given in the unit of the model's `output`.
        """
        wanted, choices, units = list(quantities), self._choices, self.units
        if target is not None:
            wanted.append(replace(output or Quantity(target), name=target))
            if isinstance(source := self._sources.get(target), FromColumns):
                places = ",".join(column.place for column in source.columns)
                choices = replace(choices, columns={target: places, **choices.columns})
            elif find_column(self._table, target):
                choices = replace(choices, columns={target: target, **choices.columns})
        # A column that is read already will do for a quantity in the same unit, or in none.
        wanted = [x for x in wanted if x.name not in self or x.unit not in ("", units.get(x.name))]
        if not (wanted := [each for each in wanted if each.name not in choices.at]):
            return self
        selection = select(self._table, wanted, choices.about(wanted), target=target)
        self.findings += [note for note in selection.findings if note not in self.findings]
        # Under its usual name too, the target would pass for an input.
        measured = selection.sources[target].columns if target in selection.sources else None
        twins = [name for name, each in self._sources.items() if each.columns == measured]
        tests = copy(self)
        tests._columns = {name: self[name] for name in self if name not in twins} | gather(selection)[0]
        tests._sources = self._sources | selection.sources
        return tests

    def label(self, model: Model, target: str) -> Model:
        """Give a model that was learnt from these tests their units and headers."""
        return labelled(model, self._sources, target)


def read_tests(
    path: str | os.PathLike[str],
    model: Model | None = None,
    *,
    target: str | None = None,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    blank: Mapping[str, float] | None = None,
    at: Mapping[str, float] | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    include_excluded: bool = False,
) -> Tests:
    """Read a CSV, TSV, xlsx, xls or Parquet file of tests, as the command line does.

    Each column is named by its header, in lower case and without its unit. Those that are plainly `w_c`, `age`,
    `fly_ash` or `strength` take that name and the catalogue's unit. Totals, damaged rows and tests that the
    file excludes are left out, with a warning.

    Parameters
    ----------
    model
        Find this model's inputs now. Without it, they are found when a model is given the table.
    target
        The measured strength: a header, replicates like "Cube 1,Cube 2", or a formula of columns.
    columns
        Where a quantity stands, written likewise: {"w_c": "water/(cement+ash)"}.
    units
        The unit that the file has: {"strength": "psi"}.
    blank
        The number that an empty cell stands for: {"fly_ash": 0}.
    at
        One value for all rows: {"age": 28}.
    dates
        "day-first" or "month-first".
    sheet, header_row, decimal, encoding
        As for `pozzolan.tables.open_table`.
    include_excluded
        Also take the tests that are hidden, filtered out, struck out or behind a "#".
    """
    placed, stated = _texts("columns", columns), _texts("units", units)
    fixed = {name: checks.finite(name, value) for name, value in checks.by_name(Option("at"), at).items()}
    guide = models["mortar_nlr"] if model is None else require_model(model)
    header = (target or "measured") if "strength" in guide.inputs else None
    output = measured_quantity(Quantity("result") if model is None else model.output, guide.inputs, header)
    if target is not None:
        placed[output.name] = checks.text(Option("target"), target)
    choices = Choices(placed, stated, dates, fixed, blank=checks.by_name(Option("blank"), blank))
    *inputs, _ = hints = [*guide.quantities.values(), output]
    with open_table(
        path,
        hints,
        sheet=sheet,
        header_row=header_row,
        decimal=decimal,
        encoding=encoding,
        include_excluded=include_excluded,
    ) as table:
        table.whole()
        if model is None:
            found = _usual_sources(table, choices)
        else:
            own = choices.about(hints)
            found = select(table, inputs, own, optional=[output], target=output.name, models=[model]).sources
        tests = Tests(table, choices, found)
    for note in tests.left_out:
        warn(PozzolanWarning(note))
    return tests
