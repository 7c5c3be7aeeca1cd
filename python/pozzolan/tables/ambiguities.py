"""Columns that have the right name but may hold something else. Each is refused, with what settles it."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import TableError
from ..model.stage import Quantity
from ..notes import Note, Option
from .choices import Cure, choosing, offering
from .columns import Column
from .evidence import keys_of_all, unit_of
from .masses import Recipe, derive
from .sources import FromColumns, Source
from .table import Table
from .units import PERCENT, dimension, factor, is_mass, unit_named
from .vocabulary import keys_of, words

_INGREDIENTS = keys_of("cement", "binder", "water", "sand", "soil", "dry soil", "fine aggregate", "slag")
_COLUMNS = Option("columns")


def from_masses(table: Table, quantity: Quantity, own: Column | None) -> Note:
    if not (derivation := derive(table, quantity, own)):
        return Note("give_formula", "For masses, give a formula of columns in {how}.", how=_COLUMNS)
    formula = Option("columns", {quantity.name: derivation.formula})
    return Note("give_formula", "For masses, give {formula} if that formula is right.", formula=formula)


def _in_unit(quantity: Quantity, unit: str) -> Cure:
    return Option("units", {quantity.name: "%" if "%" in unit else unit}), "that is its unit"


def check_shared(sources: Iterable[Source]) -> None:
    """Refuse a column that was found for two quantities."""
    owners: dict[Column, str] = {}
    for source in (source for source in sources if isinstance(source, FromColumns)):
        for column in source.columns:
            if (other := owners.setdefault(column, name := source.quantity.name)) != name:
                cause = "Column {column} could be {other} or {name}. Say which is where, in {how}."
                raise TableError("shared_column", cause, column=column, other=other, name=name, how=_COLUMNS)


def check_age(table: Table, measured: Source, ages: Source) -> None:
    """Refuse a column like "28-day strength" beside a column with other ages."""
    column, size = measured.columns[0], factor(ages.quantity.unit, "days") or 1
    if column.age and ages.columns and ((ages.read(table.head) * size).round(0) != column.age).any():
        fixed = Option("at", {ages.quantity.name: column.age / size}), "the header is right"
        take = choosing(table, measured.quantity, column, is_target=True), "those ages are"
        cause = "Column {column} is at {column.age} days, but {ages} has other ages. {cures}"
        raise TableError("other_age", cause, column=column, ages=str(ages), cures=offering(fixed, take))


def check_unit(table: Table, source: Source) -> None:
    """Refuse a unit that is not the quantity's, or that is not known."""
    quantity, column = source.quantity, source.columns[0]
    cure = Note("convert", "Give another column, or a formula of columns, in {how}.", how=_COLUMNS)
    if factor(source.unit, quantity.unit) is None:
        if is_mass(source.unit) and "%" in quantity.unit:
            cure = from_masses(table, quantity, column)
        cause = "Column {column} is in {unit}, but {of.name} is in {of.unit}. {cure}"
        raise TableError("other_unit", cause, column=column, unit=source.unit, of=quantity, cure=cure)
    known = keys_of_all([quantity])
    strange = [unit for unit in column.strange_units if not keys_of(unit) & known and unit != quantity.unit]
    if column.subscript and not column.keys & known:
        strange.append(column.subscript)
    if strange and not source.unit and quantity.unit not in ("", "ratio"):
        units = [unit for unit in (strange[0], quantity.unit) if factor(unit, quantity.unit)]
        but = "or that may be a subscript" if len(units) > 1 else "which is not a known unit"
        cause = "Column {column} may be in {unit!r}, {but}. {cures[0]} {cures[1]}"
        cures = [offering(*(_in_unit(quantity, unit) for unit in units)), cure]
        raise TableError("unknown_unit", cause, column=column, unit=strange[0], but=but, cures=cures)


def mass_beside(table: Table, taken: set[Column]) -> Column | None:
    """Return a column that suggests that the mixes are given by mass."""
    for column in table.named(_INGREDIENTS):
        if column not in taken and is_mass(unit_of(table, column)):
            return column
    recipe = Recipe(table)
    base = recipe.cement or recipe.total or recipe.water
    if not base or base in taken or dimension(unit_of(table, base)) == "share":
        return None
    # Binders that add up to 100 are percentages, whatever else they may be.
    totals = sum(column.numbers(table.head).fill_null(0).to_numpy() for column in recipe.binders)
    return None if np.isin(np.round(totals), (0, 99, 100, 101)).all() else base


def _count_above(table: Table, source: Source, limits: Sequence[float]) -> list[int]:
    """Count the values above each limit, among cells that state no unit."""
    counts, column = [0] * len(limits), source.columns[0]
    for batch in table.tests():
        values = source.read(batch)
        if column.cell_units and isinstance(source, FromColumns):
            values = values.filter(~column.text(batch).str.contains(r"[%\pL--eE]"))
        counts = [count + int((values > limit).sum()) for count, limit in zip(counts, limits, strict=True)]
    return counts


def check_dose(table: Table, source: Source, taken: set[Column]) -> None:
    """Refuse a dose that looks like a fraction or a mass, judged over the whole table."""
    quantity, column, is_column = source.quantity, source.columns[0], isinstance(source, FromColumns)
    if source.unit and unit_named(source.unit) != PERCENT:
        return
    is_small = is_large = False
    if not (is_column and 1 < column.largest <= 100):
        dosed, above_one, above_sixty, above_hundred = _count_above(table, source, (0, 1, 60, 100))
        if not dosed:
            return
        is_small, is_large = not above_one, bool(above_hundred) and 2 * above_sixty >= dosed
    is_bare = is_column and not source.unit
    # A header that only names the material says nothing of its measure, as "replacement" does.
    is_material = column.all_keys & keys_of_all([quantity]) and "replacement" not in words(column.title)
    mass = mass_beside(table, taken) if is_bare and (is_material or is_small) else None
    signs = {
        "never exceeds 1": is_small,
        "has no unit and goes above 100": is_bare and is_large,
        f"has no unit and stands beside masses ({mass})": mass,
    }
    if any(signs.values()):
        units = {"fraction": is_small and is_column, "%": not is_large}
        raise TableError(
            "maybe_mass" if mass or is_large else "maybe_fraction",
            "{quantity.name} is in {quantity.unit}, but {source} {sign}.",
            "{masses}" if is_column else "If it is a fraction, multiply the formula by 100.",
            "{cures}",
            quantity=quantity,
            source=str(source),
            sign=next(filter(signs.get, signs)),
            masses=from_masses(table, quantity, column) if mass or is_large else None,
            cures=offering(*(_in_unit(quantity, unit) for unit in units if units[unit])),
        )


def check_strength(table: Table, source: Source) -> None:
    """Refuse measured strengths with no unit that are of another order than the model's."""
    quantity = source.quantity
    if source.unit or not quantity.range or dimension(quantity.unit) != "pressure":
        return
    low, high = quantity.range
    # Soils in MPa would lie just under their range in kPa. Young mortar may truly lie a little under its own.
    limits = (0, low if quantity.unit == "kPa" else low / 4, 2.5 * high)
    tested, above_low, above_high = _count_above(table, source, limits)
    if 2 * (above_low - above_high) < tested:
        cause = "The {of.name} in {source} has no unit, and is far from {of.range[0]:g} to {of.range[1]:g} {of.unit}."
        cure = "{cures}" if isinstance(source, FromColumns) else "Make the formula give {of.unit}."
        cures = offering(*(_in_unit(quantity, unit) for unit in ("psi", "kPa", "MPa")))
        text = str(source).removesuffix(f", read as {quantity.unit}")
        raise TableError("strength_unit", cause, cure, of=quantity, source=text, cures=cures)
