"""Water to binder, and the fly ash's share of the binder, from a batch's masses."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ..catalogue import models
from ..model.stage import Quantity
from .cells import UNCALCULATED
from .choices import called
from .columns import Column
from .evidence import is_ash_share, is_water_to_binder, unit_of, weigh
from .table import Table
from .units import AMOUNTS, PERCENT, dimension, factor, is_mass, unit_named
from .vocabulary import BINDER, NO_BINDER, phrase

_INGREDIENTS = [
    Quantity("water", "% of batch", aliases=("W", "mixing water", "mix water", "tap water")),
    Quantity("cement", "% of batch", aliases=("C", "PC")),
    replace(models["mortar_nlr"].quantities["fly_ash"], range=(0, 100)),
    Quantity("binder", "% of batch"),
]


def used(table: Table, columns: Sequence[Column]) -> list[Column]:
    """Return those of `columns` that have, or may have, a number other than 0 anywhere in the table."""
    idle, batches = set(columns), chain([table.head], table.tests())
    while idle and (batch := next(batches, None)) is not None:
        idle -= {x for x in idle if (x.numbers(batch) != 0).any() or UNCALCULATED in x.text(batch)}
    return [column for column in columns if column not in idle]


class Recipe:
    """The columns of a batch's masses."""

    def __init__(self, table: Table) -> None:
        #: Masses that may be of a binder, or whose header is only initials.
        self.unknown: list[Column] = []
        placed: set[Column] = set()
        found: list[Column | None] = []
        for quantity in _INGREDIENTS:
            weighed = {x: each for x, each in weigh(table, quantity).items() if each.has_numbers or x.unit}
            ranks = {column: (each.is_sure, is_mass(column.unit), each) for column, each in weighed.items()}
            chosen = max(ranks, key=ranks.__getitem__, default=None)
            found.append(chosen)
            placed |= {column for column in weighed if column == chosen or not is_mass(column.unit)}
            if chosen and not weighed[chosen].is_sure:
                self.unknown.append(chosen)
        self.water, self.cement, self.ash, self.total = found
        others = [x for x in table.columns if x not in placed and dimension(x.unit) in ("", *AMOUNTS)]
        others = [each for each in others if not NO_BINDER.search(phrase(each.name))]
        #: Other binders that are used, such as slag. "SF/B" is one, and "W/cement" is not.
        self.additions = used(table, [x for x in others if BINDER.search(phrase(x.name.split("/")[0]))])
        masses = [each for each in others if each not in self.additions and is_mass(unit_of(table, each))]
        self.unknown += used(table, masses)
        self.binders = [column for column in (self.cement, self.ash, *self.additions) if column]


class Derivation(NamedTuple):
    formula: str
    #: Why the formula may be wrong, or "" if the table leaves no doubt.
    doubt: str


def _term(table: Table, column: Column, like: Column | None = None) -> str:
    """Spell a column for a formula, in the unit of the column `like`."""
    is_plain = re.fullmatch(r"[a-z]\w*", column.symbol, re.ASCII) and column.symbol not in ("e", "pi")
    name = column.symbol if is_plain and called(table, column.symbol) == [column] else column.place
    size = factor(unit_of(table, column), unit_of(table, like or column))
    return name if size in (1, None) else f"{size:.9g}*{name}"


def derive(table: Table, quantity: Quantity, own: Column | None = None) -> Derivation | None:
    """Return the formula of masses for w/c, or for a dose whose mass is in the column `own`, if there is one."""
    if own and "soil" in quantity.unit:
        for soil in used(table, table.named({"soil", "drysoil"})):
            formula = f"100*{_term(table, own)}/({_term(table, soil, own)})"
            return Derivation(formula, f"{soil} may not be dry")
        return None
    if not own and not is_water_to_binder(quantity):
        return None
    recipe = Recipe(table)
    part, base = own or recipe.water, recipe.total or recipe.cement
    shares = [column for column in recipe.binders if unit_named(unit_of(table, column)) == PERCENT]
    if not part or not base or base in (part, *shares):
        return None
    weighed = [column for column in dict.fromkeys([*recipe.binders, own]) if column and column not in shares]
    terms = [_term(table, column, part) for column in ([recipe.total] if recipe.total else weighed)]
    binder = terms[0] if len(terms) == 1 and "*" not in terms[0] else f"({'+'.join(terms)})"
    formula = f"{'100*' if own else ''}{_term(table, part)}/{binder}"
    if shares and not recipe.total:
        formula += f"*(1-{'-'.join(f'{_term(table, column)}/100' for column in shares)})"

    units = {unit_of(table, column) for column in (part, base, *weighed)}
    doubts = {
        "the masses state no unit": units == {""},
        f"the binder also has {', '.join(map(str, recipe.additions))}": recipe.additions,
        "the masses do not state one unit": len(units) > 1 or not is_mass(min(units)) or shares,
        f"it is not plain what {', '.join(map(str, recipe.unknown))} holds": recipe.unknown,
        f"{recipe.total} may be the cement alone": not recipe.cement and recipe.ash,
        f"{quantity.name} may be a share of something else": own and not is_ash_share(quantity),
    }
    return Derivation(formula, next((doubt for doubt, applies in doubts.items() if applies), ""))
