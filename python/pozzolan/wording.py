"""Names and numbers, as messages and printed results give them."""

import math
from collections.abc import Container, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


def assignments(values: Mapping[str, float], digits: int = 6) -> str:
    """Write the likes of "w_c = 0.45, age = 28"."""
    return ", ".join(f"{name} = {value:.{digits}g}" for name, value in values.items())


def legible(number: float, digits: int = 4) -> str:
    """Round to significant digits, but keep a whole part whole: 12346 reads better than 1.235e+04."""
    return f"{number:.0f}" if 10 ** (digits - 1) <= abs(number) < 1e9 else f"{number:z.{digits}g}"


def percent(share: float, digits: int = 3) -> str:
    """Round to significant digits, but never a share under 1 to 100%."""
    nines = -math.floor(math.log10(1 - share)) if 0 < share < 1 - 1e-12 else 0
    return f"{100 * share:.{max(digits, nines + 1)}g}%"


def beside(table: Mapping[str, T], more: Mapping[str, T]) -> dict[str, T]:
    """Put `more` columns after those of `table`, whose names are the user's, and rename those that clash."""
    joined = dict(table)
    for name, column in more.items():
        joined[unused(name, joined)] = column
    return joined


def unused(name: str, taken: Container[str]) -> str:
    """Lengthen `name` until it is not taken."""
    while name in taken:
        name += "_"
    return name
