"""Columns that have the right name but may hold something else. Each is refused, with what settles it."""

from collections.abc import Sequence

import polars as pl

from ..errors import TableError
from ..model.stage import Quantity
from .headings import Column, keys_of, keys_of_all, words
from .notation import Notation, read_numbers
from .sources import FromColumns, Source
from .table import Table
from .units import PERCENT, dimension, factor, is_mass, unit_named

_BINDERS = keys_of("cement", "binder", "total binder", "OPC", "Portland cement", "Zement", "cemento")
_INGREDIENTS = _BINDERS | keys_of("water", "sand", "slag", "fine aggregate", "coarse aggregate")
_COARSE = keys_of("CA", "coarse aggregate", "coarse aggregates", "coarse agg", "coarse aggr")


def is_dose(quantity: Quantity) -> bool:
    """Tell whether `quantity` is a binder's per cent, which sheets also give as a fraction or a mass."""
    is_binder = quantity.unit.startswith("% of") or "flyash" in keys_of(quantity.name)
    return (
        unit_named(quantity.unit) == PERCENT and is_binder and (not quantity.range or quantity.range[1] > 1)
    )


def _as_a_mass(quantity: Quantity, column: Column) -> str:
    name = column.symbol
    whole = f"(cement+{name})" if "soil" not in quantity.unit else "dry_soil"
    return f'For masses, give a formula of columns, like --column "{quantity.name}=100*{name}/{whole}".'


def doubt_header(table: Table, source: FromColumns, chosen: bool) -> None:
    """Refuse a unit that is not the quantity's. Unless the user has `chosen` the column, doubt "FA" too."""
    quantity, column = source.quantity, source.columns[0]
    coarse = next((other for other in table.columns if other.keys & _COARSE), None)
    if coarse and not chosen and "fa" in column.keys and is_dose(quantity):
        raise TableError(
            f"Column {column} stands beside {coarse}, so it is probably fine aggregate. If it is fly "
            f'ash, give --column "{quantity.name}={column.title.strip()}"; if the mixes have none, --set '
            f"{quantity.name}=0."
        )
    if factor(source.unit, quantity.unit) is None:
        is_weighed = is_mass(source.unit) and "%" in quantity.unit
        cure = (
            _as_a_mass(quantity, column)
            if is_weighed
            else f'Give another column or a formula, with --column "{quantity.name}=…".'
        )
        maybe = " It may also be fine aggregate." if "fa" in column.keys else ""
        raise TableError(
            f"Column {column} is in {source.unit}, but {quantity.name} is in {quantity.unit}.{maybe} {cure}"
        )
    strange = [
        unit
        for unit in column.strange_units
        if not keys_of(unit) & keys_of_all([quantity]) and unit != quantity.unit
    ]
    if strange and not source.unit and quantity.unit not in ("", "ratio"):
        raise TableError(
            f"Column {column} seems to be in {strange[0]!r}, which is not a known unit. If it is in "
            f'{quantity.unit}, give --unit "{quantity.name}={quantity.unit}"; otherwise convert it with a '
            "formula in --column."
        )


def _mass_beside(table: Table, taken: set[Column]) -> Column | None:
    """Return a column that shows the mixes to be given by mass."""
    for column in (column for column in table.columns if column not in taken):
        if column.keys & _INGREDIENTS and is_mass(column.unit):
            return column
        if column.keys & _BINDERS and not column.unit and (read_numbers(table.head, column) > 100).any():
            return column
    return None


def _count_above(table: Table, source: Source, limits: Sequence[float]) -> list[int]:
    """Count the values above each limit, among cells that state no unit."""
    counts = [0] * len(limits)
    for batch in table.tests(source.columns):
        values = source.read(batch, bare_only=True)
        counts = [count + int((values > limit).sum()) for count, limit in zip(counts, limits, strict=True)]
    return counts


def _spans_percentages(table: Table, column: Column, notation: Notation) -> bool:
    """Tell, without another reading of the file, that a column's largest number is from 1 to 100."""
    if table.typed is None or not table.head[column.cells].dtype.is_numeric():
        return 1 < notation.largest <= 100
    typed = table.typed.select(column.cells)
    # Parquet's own statistics let polars skip nearly all of the file.
    above = [typed.filter(pl.col(column.cells) > limit).head(1).collect().height for limit in (1, 100)]
    return above == [1, 0]


def doubt_dose(table: Table, source: Source, notation: Notation, taken: set[Column]) -> None:
    """Refuse a dose that looks like a fraction, a mass or fine aggregate, judged over the whole table."""
    quantity, column = source.quantity, source.columns[0]
    stated = source.unit if isinstance(source, FromColumns) else "%"
    if stated and unit_named(stated) != PERCENT:
        return
    what, settle = f"{quantity.name} is in {quantity.unit}, but {source}", f"give --unit {quantity.name}=%"
    sign = ""
    if not (isinstance(source, FromColumns) and _spans_percentages(table, column, notation)):
        dosed, above_one, above_sixty, above_hundred = _count_above(table, source, (0, 1, 60, 100))
        if not dosed:
            return
        if not above_one:
            is_column = isinstance(source, FromColumns)
            cure = f"give --unit {quantity.name}=fraction" if is_column else "multiply the formula by 100"
            raise TableError(
                f"{what} never exceeds 1. If it is a fraction, {cure}; if it is per cent, {settle}"
            )
        if above_hundred and 2 * above_sixty >= dosed:
            sign = "goes above 100"
    # A header that only names the material says nothing of its measure, as "replacement" does.
    is_material = column.keys & keys_of_all([quantity]) and "replacement" not in words(column.title)
    if not sign and is_material and (mass := _mass_beside(table, taken)):
        sign = f"stands beside masses ({mass})"
    if sign and not stated:
        maybe = ", or fine aggregate" if "fa" in column.keys else ""
        raise TableError(
            f"{what} has no unit and {sign}, so it may be a mass{maybe}. {_as_a_mass(quantity, column)} If "
            f"it is per cent, {settle}"
        )


def doubt_strength(table: Table, source: Source) -> None:
    """Refuse measured strengths with no unit that are of another order than the model's."""
    quantity, is_column = source.quantity, isinstance(source, FromColumns)
    if getattr(source, "unit", "") or not quantity.range or dimension(quantity.unit) != "pressure":
        return
    low, high = quantity.range
    # A soil's kPa start where its MPa end, but young mortar may well be a little under the least tested.
    limits = (0, low if quantity.unit == "kPa" else low / 4, 2.5 * high)
    tested, above_low, above_high = _count_above(table, source, limits)
    if 2 * (above_low - above_high) < tested:
        cure = f"Give its unit, as --unit {quantity.name}=psi (or MPa, kPa)"
        raise TableError(
            f"The {quantity.name} in {source} has no unit, and is far from the model's {low:g} to {high:g} "
            f"{quantity.unit}. {cure if is_column else f'Make the formula give {quantity.unit}'}."
        )
