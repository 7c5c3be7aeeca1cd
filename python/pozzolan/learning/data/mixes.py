"""Finding a table's age column and its mixes, from its names, its structure and its labels."""

from collections.abc import Mapping

import numpy as np

from ...datatypes import Floats, Indices
from . import roles
from .groups import mix_codes

#: So many rows show a table's structure.
MOST_ROWS = 20_000


def find_age(columns: Mapping[str, Floats], measured: Floats) -> str | None:
    """Name the input that is the age: by its name, or else as the one along which mixes gain strength."""
    named = [name for name, values in columns.items() if roles.names_age(name) and values.min() >= 0]
    if len(named) == 1:
        return named[0]
    columns = {name: values[:MOST_ROWS] for name, values in columns.items()}
    candidates = named or [name for name, values in columns.items() if _could_be_ages(name, values)]
    steps = {name: _rising_steps(columns, name, measured[:MOST_ROWS]) for name in candidates}
    best = max(steps, key=steps.__getitem__, default=None)
    return best if best is not None and (named or steps[best]) else None


def _could_be_ages(name: str, values: Floats) -> bool:
    """Test ages are positive, and either include whole weeks or span a wide ratio."""
    low, high = values.min(), values.max()
    if low <= 0 or high < 2 * low or roles.names_material(name):
        return False
    return bool(high >= 8 * low or (values % 7 == 0).any())


def _rising_steps(columns: Mapping[str, Floats], name: str, measured: Floats) -> int:
    """Count the rises from one value of `name` to the next within a mix, if they are common and the rule."""
    others = [values for other, values in columns.items() if other != name]
    mixes = mix_codes([np.zeros(len(measured)), *others])
    order = np.lexsort([columns[name], mixes])
    is_step = (np.diff(mixes[order]) == 0) & (np.diff(columns[name][order]) > 0)
    rises = int((np.diff(measured[order])[is_step] > 0).sum())
    return rises if rises >= max(0.75 * is_step.sum(), 0.1 * (mixes.max() + 1), 3) else 0


def recipe_codes(columns: Mapping[str, Floats], age: str | None) -> Indices:
    """Number the rows that differ in more than their age."""
    others = [values for name, values in columns.items() if name != age]
    return mix_codes(others) if others else np.zeros(len(columns[str(age)]), np.intp)


def find_mix_column(labels: Mapping[str, Indices], recipes: Indices, tests: Indices) -> str | None:
    """Name the column of labels that tells the mixes apart, if one does.

    `recipes` numbers the rows that differ in more than their age, and `tests` those that differ at all.
    """
    for name, codes in sorted(labels.items(), key=lambda item: not roles.names_mix(item[0], is_text=True)):
        if codes.min() < 0 or (count := np.count_nonzero(np.bincount(codes))) < 2:
            continue
        batches = _distinct(codes, recipes)
        is_finer = batches == count
        # A label for each specimen, or for each age of a mix, would part tests that belong together.
        spans_ages = _distinct(codes, tests) > batches
        has_ages = tests.max() > recipes.max()
        if is_finer and (
            spans_ages or (not has_ages and (count < len(codes) or roles.names_mix(name, is_text=True)))
        ):
            return name
        if roles.names_mix(name, is_text=True) and count >= 5 and not is_finer:
            return name
    return None


def _distinct(first: Indices, second: Indices) -> int:
    return int(np.count_nonzero(np.diff(np.sort(first * (second.max() + 1) + second)))) + 1
