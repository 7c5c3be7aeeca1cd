"""Inputs that are more than numbers: categories, and those that may be left out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..checks import is_series
from ..errors import InputError
from ..notes import nearest
from .arrays import gather, in_order, matched
from .deferred import is_deferred
from .labelled import is_labelled
from .stage import Quantity

_READABLE = "builtins", "numpy", "pandas", "polars", "pyarrow", "xarray"


def bind_inputs(
    quantities: Mapping[str, Quantity], args: Sequence[object], keywords: Mapping[str, object]
) -> dict[str, Any]:
    """Match a call's arguments to `quantities`, with labels as their numbers and absent inputs as 0."""
    names = tuple(quantities)
    if len(args) == 1 and type(args[0]) is not dict:
        args = [matched(args[0], (each for name, each in quantities.items() if name not in keywords))]
    given, columns = gather(names, args, keywords)
    if len(given) < len(names):
        given |= absent_inputs(quantities.values(), given)
    for name, value in given.items():
        if quantities[name].categories:
            given[name] = encoded(quantities[name], value)
    return in_order(names, given, columns)


def absent_inputs(quantities: Iterable[Quantity], given: Mapping[str, object]) -> dict[str, float]:
    """Return a 0 for each input that is not given, if the material that it describes is 0 in every row."""
    return {
        each.name: 0.0
        for each in quantities
        if each.name not in given and each.describes in given and _is_zero(given[each.describes])
    }


def _is_at_hand(value: object) -> bool:
    """Whether numpy can read it now. It cannot read a distribution, a symbol or a tensor that records slopes."""
    return type(value).__module__.partition(".")[0] in _READABLE and not is_deferred(value)


def _is_zero(value: object) -> bool:
    if not _is_at_hand(value):
        return False
    try:
        amounts = np.asarray(value, float)
    except (TypeError, ValueError):  # a formula
        return False
    return not np.any(np.abs(amounts) > 0)


def encoded(quantity: Quantity, values: Any) -> Any:
    """Replace a category's labels by the numbers that the formula sees. Numbers stay as they are."""
    if not quantity.categories or not _is_at_hand(values) or np.asarray(values).dtype.kind in "fiu":
        return values
    cells, known = np.asarray(values, object), dict(quantity.categories)
    labels = dict.fromkeys(cell for cell in cells.flat if isinstance(cell, str | bool))
    numbers = {label: _number(quantity.name, known, label) for label in labels}
    if not numbers:
        return values
    result = np.array([numbers.get(cell, cell) for cell in cells.flat]).reshape(cells.shape)
    if is_labelled(values):
        return values.copy(data=result)
    return type(values)(result, values.index) if is_series(values) else result[()]


def _number(name: str, known: Mapping[str, float], cell: str | bool) -> float:
    label = str(cell).strip()
    if label in known or not label:
        return known.get(label, np.nan)
    lowered = {each.lower(): number for each, number in known.items()}
    if len(lowered) == len(known) and label.lower() in lowered:
        return lowered[label.lower()]
    cause, remedy = "{label!r} is not a category of {name!r}.", "Its categories are {known:quoted}."
    near = nearest(label, known)
    raise InputError(
        "unknown_category", cause, remedy, label=label, name=name, known=list(known), nearest=near
    )
