"""How well a column answers to a quantity. Every choice of a column rests on this one weighing."""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from enum import IntEnum
from typing import NamedTuple, TypeVar

from ..model.stage import Quantity
from .cells import read_number
from .columns import Column
from .headings import Heading
from .table import Table
from .units import PERCENT, dimension, factor, is_mass, unit_named
from .vocabulary import keys_of, names_strength, phrase, reworded

T = TypeVar("T")

#: What else these initials often stand for, and how a column of that would be worded.
RIVALS = {
    "fa": ("fine aggregate", r"(\w+ )?sand|fine agg\w*"),
    "t": ("temperature", r"(\w+ )?temp(erature)?"),
    "r": ("rice husk ash", r"rice husk ash|rha"),
    "c": ("cohesion", "cohesion"),
    "cs": ("copper slag", "copper slag"),
}
_COARSE = re.compile(r"\bca\b|coarse|gravel")
_ASH_SHARE = keys_of("FA/B", "FA/binder", "fly ash/binder", "FA/(C+FA)", "fly ash/(cement+fly ash)")
_WATER_RATIO = keys_of("W/(C+FA)", "water/(cement+fly ash)", "w/binder", "water/powder", "water/cem")


class Name(IntEnum):
    """How plainly a header names a quantity."""

    NONE = 0
    #: An alias of one or two letters, which stands for much else.
    INITIALS = 1
    #: A usual name with words that change nothing, like "Testing age".
    REWORDED = 2
    USUAL = 3


class Evidence(NamedTuple):
    """What speaks for a column, the weightiest first, so that the greater of two is the better."""

    #: It has the quantity's own name, or no header is exactly that name.
    is_not_outnamed: bool
    #: A name of one letter is in the same case.
    has_same_case: bool
    has_fitting_unit: bool
    #: Its name is plain, or something else bears its initials out.
    is_sure: bool
    name: Name
    has_numbers: bool


def best(scores: Mapping[T, tuple[float, ...]]) -> list[T]:
    """Return those that share the highest score."""
    highest = max(scores.values(), default=None)
    return [each for each in scores if scores[each] == highest]


def keys_of_all(quantities: Iterable[Quantity]) -> set[str]:
    return {key for quantity in quantities for key in keys_of(quantity.name, *quantity.aliases)}


def is_age(quantity: Quantity) -> bool:
    return bool(keys_of_all([quantity]) & keys_of("age", "curing time", "time"))


def is_strength(quantity: Quantity) -> bool:
    """Tell whether `quantity` is what a specimen is crushed for, which is never negative."""
    is_named = any(map(names_strength, (quantity.name, *quantity.aliases)))
    return is_named or (dimension(quantity.unit) == "pressure" and quantity.floor == 0)


def is_water_to_binder(quantity: Quantity) -> bool:
    return quantity.unit in ("", "ratio") and bool(keys_of_all([quantity]) & keys_of("w/c", "w/b"))


def is_dose(quantity: Quantity) -> bool:
    """Tell whether `quantity` is a binder's per cent, which sheets also give as a fraction or a mass."""
    is_binder = quantity.unit.startswith("% of") or "flyash" in keys_of(quantity.name)
    exceeds_one = not quantity.range or quantity.range[1] > 1
    return unit_named(quantity.unit) == PERCENT and is_binder and exceeds_one


def is_ash_share(quantity: Quantity) -> bool:
    """Tell whether `quantity` is the fly ash's per cent of the binder."""
    of_binder = "cement" in quantity.unit or "binder" in quantity.unit
    return is_dose(quantity) and of_binder and "flyash" in keys_of_all([quantity])


def has_numbers(table: Table, column: Column) -> bool:
    return column.numbers(table.head).count() > 0


def typical(table: Table, column: Column) -> float | None:
    median: float | None = column.numbers(table.head).to_frame().median().item()
    return median


def unit_of(table: Table, column: Column) -> str:
    """Return the unit in a column's header or in all of its first cells, or a mass in its group's header."""
    if column.unit:
        return column.unit
    numbers = filter(None, map(read_number, column.text(table.head).drop_nulls()))
    units = (number.unit for number in numbers if number.value)
    if (first := next(units, "")) and all(unit == first for unit in units):
        return first
    return column.group.unit if is_mass(column.group.unit) else ""


def plain_keys(quantity: Quantity) -> set[str]:
    """Return the keys that name `quantity` and nothing else. "W/C" and "f'c" are more than initials."""
    keys = keys_of(quantity.name, *(alias for alias in quantity.aliases if not alias.isalnum()))
    keys |= {key for key in keys_of_all([quantity]) if len(key) > 2}
    if quantity.unit and is_water_to_binder(quantity):
        return keys | _WATER_RATIO
    return keys | _ASH_SHARE if is_ash_share(quantity) else keys


def naming(heading: Heading, quantity: Quantity) -> Name:
    plain = plain_keys(quantity)
    if heading.keys & plain:
        return Name.USUAL
    if (heading.all_keys | keys_of(*heading.remarks)) & plain:
        return Name.REWORDED
    return Name.INITIALS if heading.all_keys & keys_of_all([quantity]) else Name.NONE


def _is_rival(initials: str, wording: str) -> bool:
    return initials in RIVALS and bool(re.fullmatch(RIVALS[initials][1], wording))


def _bears_out(table: Table, column: Column, quantity: Quantity, initials: str) -> bool:
    """Tell whether strong evidence shows what `initials` stand for."""
    if any(_is_rival(initials, each.wording) for each in table.columns):
        return True
    if initials == "fa" and any(_COARSE.search(each.wording) for each in table.columns):
        return False
    if unit := unit_of(table, column):
        # Any ratio can be written in per cent, so that unit says nothing for one.
        size = factor(unit, quantity.unit)
        return size == 1 or (bool(size) and (dimension(unit) != "share" or is_dose(quantity)))
    if len(initials) == 1 or initials == "cs":
        return False
    # A strength's own check says more of values in another unit.
    if (value := typical(table, column)) is None or dimension(quantity.unit) == "pressure":
        return True
    return not quantity.range or quantity.range[0] <= value <= quantity.range[1]


def weigh(table: Table, quantity: Quantity) -> dict[Column, Evidence]:
    """Return the evidence for each column that may hold `quantity`."""
    columns = table.named(plain_keys(quantity) | keys_of_all([quantity]))
    is_named_exactly = any(column.title.strip() == quantity.name for column in columns)
    weighed = {}
    for column in columns:
        name, is_sure, fits = naming(column, quantity), True, bool(factor(column.unit, quantity.unit))
        if name == Name.INITIALS:
            initials = min(column.all_keys & keys_of_all([quantity]))
            is_rival = _is_rival(initials, reworded(" ".join(column.remarks)))
            if is_rival or not (fits or (is_mass(column.unit) and is_dose(quantity))):
                continue
            is_sure = _bears_out(table, column, quantity, initials)
        weighed[column] = Evidence(
            is_not_outnamed=not is_named_exactly or bool(column.keys & keys_of(quantity.name)),
            has_same_case=len(quantity.name) > 1 or column.name.strip() == quantity.name,
            has_fitting_unit=fits and bool(column.unit or not column.strange_units),
            is_sure=is_sure,
            name=name,
            has_numbers=has_numbers(table, column),
        )
    return weighed


def likeness(column: Column, quantity: Quantity) -> float:
    """Return how much a header that does not name `quantity` is like one that does, or 0 if it is not."""
    names = keys_of_all([quantity]) | ({"replacement", "scm"} if is_ash_share(quantity) else set())
    parts, whole = phrase(re.sub(r"\d", " ", column.title)).split()[:20], column.symbol.replace("_", "")[:100]
    runs = {"".join(parts[at : at + length]) for at in range(len(parts)) for length in (1, 2, 3)}
    is_inside = any(name in runs or (len(name) > 2 and whole.startswith(name)) for name in names)
    has_its_unit = bool(column.unit) and dimension(quantity.unit) in ("time", "pressure")
    spelt = max(SequenceMatcher(None, name, whole).ratio() for name in names)
    is_like = factor(column.unit, quantity.unit) and (is_inside or has_its_unit or spelt >= 0.8)
    return spelt + is_inside + has_its_unit / 2 if is_like else 0
