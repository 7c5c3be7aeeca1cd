"""Finding a quantity that the user has not placed. The strongest evidence wins, and weak evidence is a doubt."""

import re
from collections.abc import Mapping, Sequence

from ..errors import TableError
from ..model.stage import Quantity
from ..notes import Note, Option
from . import evidence
from .ambiguities import from_masses, mass_beside
from .cells import read_number
from .choices import Choices, Cure, choosing, from_formula, listed, offering
from .columns import Column
from .evidence import RIVALS, Name, has_numbers, is_age, is_dose, is_strength, typical, unit_of
from .headings import Heading
from .masses import derive, used
from .sources import Constant, FromColumns, FromDates, Source
from .table import Table
from .units import factor, is_mass

_SPECIMENS = ("specimen", "sample", "cube", "cylinder", "prism", "test", "result", "rep", "replicate", "s")
_CAST = r"cast(ing|ed)?|made|mix(ed|ing|(?=date))|mou?lded|poured?|herstell(ung)?s?"
_TESTED = r"test(ed|ing)?|crush(ed|ing)?|break|broken|pruf(ung)?s?"
_A_DATE = r"^\d{5}|\d\W+\w+\W+\d|[A-Za-z]{3}\W+\d+\W+\d"
#: A likely column is looked for among so many, for so many quantities.
_COLUMNS_OFFERED, _OFFERS = 200, 40


def _replicates(table: Table, quantity: Quantity) -> list[Column]:
    """Find columns like "Cube 1", "Cube 2" and "Cube 3". "Strength 1", "… 7" and "… 28" are ages."""
    keys = evidence.keys_of_all([quantity]) if is_strength(quantity) else set()
    joined = {a + b for key in keys for word in _SPECIMENS for a, b in ((key, word), (word, key))}
    # "Cube 1" says nothing of what was measured, so it stands only for the strength that a test gives.
    bare = _SPECIMENS if re.fullmatch("((flexural|splitting)_)?strength", quantity.name) else ()
    for stem in (stem for stem in (*sorted(keys | joined), *bare) if table.named({f"{stem}1", f"{stem}a"})):
        numbered = re.compile(rf"{stem}(\d+|[a-i])").fullmatch
        marks = {column: key[len(stem) :] for column in table.columns for key in column.keys if numbered(key)}
        is_series = "".join(sorted(marks.values())) in ("123456789"[: len(marks)], "abcdefghi"[: len(marks)])
        if len(marks) > 1 and is_series and all(factor(each.unit, quantity.unit or "MPa") for each in marks):
            return list(marks)
    return []


def _under_one_header(table: Table, column: Column) -> list[Column]:
    """Return `column` and the replicates that share its header, as under a merged cell."""
    replicates, usual = [column], typical(table, column) or 0
    titles = {"", column.title.strip(), column.group.title.strip()}
    for other in table.columns[table.columns.index(column) + 1 :]:
        is_shared = {other.title.strip(), other.group.title.strip()} <= titles
        if not is_shared or not abs((typical(table, other) or 0) - usual) < 0.2 * usual:
            break
        replicates.append(other)
    return replicates


def stated_unit(table: Table, quantity: Quantity, columns: Sequence[Column]) -> str:
    """Return the unit in a column's header, in its group's or, for a mean, in its replicates'."""
    shared = columns[0].group.unit
    fits = quantity.unit and (factor(shared, quantity.unit) or (is_mass(shared) and "%" in quantity.unit))
    units = (column.unit for column in (*columns, *_replicates(table, quantity)))
    return next(filter(None, units), shared if fits else "")


def from_dates(table: Table, quantity: Quantity) -> FromDates | None:
    """Return the time from casting to testing, if `quantity` is an age and there are such dates."""
    dates, head = [], table.head
    for event in (_CAST, _TESTED) if is_age(quantity) else ():
        name = re.compile(f"(date(of)?)?({event})(date|on|datum)?")
        named = (column for column in table.columns if any(map(name.fullmatch, column.keys)))
        dates.append([x for x in named if head.is_empty() or x.text(head).str.contains(_A_DATE).any()])
    if not dates or not all(dates):
        return None
    if len(columns := dates[0] + dates[1]) > 2:
        cause = "{name} could be counted between any of {columns}. Choose two, as {choice} does."
        choice = choosing(table, quantity, dates[0][0], dates[1][0])
        raise TableError("several_dates", cause, name=quantity.name, columns=listed(columns), choice=choice)
    return FromDates(quantity, columns)


def _from_above(table: Table, quantity: Quantity) -> Constant | None:
    """Return a quantity that a report form states once, as "Age: | 28 | d"."""
    found: dict[float, str] = {}
    for row in table.preamble if len(quantity.name) > 1 else ():
        cells = [part for cell in row for part in cell.split(":") if part.strip()]
        for label, value, after in zip(cells, cells[1:], [*cells[2:], ""], strict=False):
            number = read_number(f"{value} {after}") or read_number(value)
            if number and number.mark != "?" and evidence.naming(Heading(label), quantity) > Name.INITIALS:
                unit = number.unit or Heading(label).unit
                if (unit or "%" not in quantity.unit) and (size := factor(unit, quantity.unit)):
                    found.setdefault(number.value * size, f"{label.strip()!r} above the header")
    return Constant(quantity, [], *found.popitem()) if len(found) == 1 else None


def _from_masses(table: Table, quantity: Quantity, own: Column | None) -> Source | None:
    """Derive w/c, or a dose whose mass is in the column `own`, if the masses leave no doubt."""
    if not (derivation := derive(table, quantity, own)):
        return None
    if derivation.doubt:
        cause = "{name} cannot be derived from the masses, since {doubt}. {cure}"
        cure = from_masses(table, quantity, own)
        raise TableError("not_derived", cause, name=quantity.name, doubt=derivation.doubt, cure=cure)
    if source := from_formula(table, quantity, derivation.formula):
        source.is_derived = True
    return source


def _if_absent(quantity: Quantity) -> list[Cure]:
    return [(Option("at", {quantity.name: 0}), "the mixes have none")] if is_dose(quantity) else []


def find(table: Table, quantity: Quantity, has_unit: bool, is_target: bool) -> Source | None:
    """Find `quantity` in its columns, or else in what it follows from. `has_unit` if the user gave its unit."""
    weighed = evidence.weigh(table, quantity)
    columns = evidence.best(weighed)
    is_sure = bool(columns) and weighed[columns[0]].is_sure
    if not (is_sure and has_numbers(table, columns[0])):
        if replicates := _replicates(table, quantity):
            return FromColumns(quantity, replicates)
        if dates := from_dates(table, quantity):
            return dates
    if not is_sure and not is_target and (above := _from_above(table, quantity)):
        return above
    if not columns:
        return _from_masses(table, quantity, None)
    column, take = columns[0], choosing(table, quantity, columns[0], is_target=is_target)
    specimens = _under_one_header(table, column) if is_strength(quantity) else [column]
    if not set(columns) <= set(specimens):
        cause = "{name} could be any of the columns {columns}. Choose one, as {choice} does."
        raise TableError("several_columns", cause, name=quantity.name, columns=listed(columns), choice=take)
    if has_unit:
        return FromColumns(quantity, specimens)
    is_weighed = is_dose(quantity) and is_mass(unit_of(table, column))
    if is_weighed and (derived := _from_masses(table, quantity, column)):
        return derived
    if not is_sure:
        may_be_mass = is_dose(quantity) and not unit_of(table, column) and mass_beside(table, {column})
        if may_be_mass and (derivation := derive(table, quantity, column)):
            take = Option("columns", {quantity.name: derivation.formula})
        rival = next((RIVALS[key][0] for key in column.keys if key in RIVALS), "something else")
        cause = "Column {column} may be {name}, or {rival}. {cures}"
        cures = offering((take, f"it is {quantity.name}"), *_if_absent(quantity))
        raise TableError("only_initials", cause, column=column, name=quantity.name, rival=rival, cures=cures)
    return FromColumns(quantity, specimens)


def implied(
    table: Table, quantity: Quantity, sources: Mapping[str, Source], choices: Choices
) -> Source | None:
    """Give a value to a quantity with no column: an age in a strength's header, or 0 for an absent material's."""
    tagged = [source.columns[0] for source in sources.values() if source.columns and source.columns[0].age]
    tagged = tagged or [column for column in table.named({"strength", "ucs"}) if column.age]
    if is_age(quantity) and len({column.age for column in tagged}) == 1:
        age = tagged[0].age * (factor("days", quantity.unit) or 1)
        return Constant(quantity, [], age, f"the header {tagged[0]}")
    material = sources.get(quantity.describes)
    is_unused = isinstance(material, FromColumns) and not used(table, material.columns)
    is_absent = is_unused or choices.at.get(quantity.describes) == 0
    return Constant(quantity, [], 0.0, f"a {quantity.describes} of 0") if is_absent else None


def no_column(table: Table, missing: Sequence[Quantity], taken: set[Column], target: str | None) -> Note:
    """Return the refusal for quantities that no column holds, with the likeliest cure for each."""
    names = [quantity.name for quantity in missing]
    cause = "{table} has no column for {names:list}. Its columns are {columns}."
    values = {"table": table.name, "names": names, "columns": listed(table.columns)}
    wanted = {key for quantity in missing for key in evidence.plain_keys(quantity)}
    if any(Heading(cell).keys & wanted for cell in table.columns[0].text(table.head).drop_nulls()):
        cure = "It is not one row a test: the quantities run down its first column. Transpose it."
        return Note("no_column", cause, cure, **values)
    ages = list({column.age: column for column in table.columns if column.age}.values())
    free = [x for x in table.columns[:_COLUMNS_OFFERED] if x not in taken and has_numbers(table, x)]
    cures: list[Cure] = []
    for quantity in missing[:_OFFERS]:
        likeness = {column: score for column in free if (score := evidence.likeness(column, quantity))}
        if likeness:
            free.remove(column := max(likeness, key=likeness.__getitem__))
            take = choosing(table, quantity, column, is_target=quantity.name == target)
            cures.append((take, f"that is {quantity.name}"))
        elif is_age(quantity) and quantity.unit in ("", "days") and not ages:
            cures.append((Option("at", {quantity.name: 28}), "all are at 28 days"))
        else:
            cures += _if_absent(quantity)
    return Note(
        "no_column",
        cause,
        "It is not one row a test, as {ages} are at different ages. Give each test its own row, or take one age.",
        "Name a header or a formula of columns with {how:list}.",
        "{cures}",
        ages=listed(ages[:2]) if len(ages) > 1 else None,
        how=list(dict.fromkeys(Option("target" if name == target else "columns") for name in names)),
        cures=offering(*cures),
        **values,
    )
