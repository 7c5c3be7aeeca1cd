"""Materials that a mix may do without, and whose properties are inputs of their own, as an ash's chemistry is.

An equation may count those properties in full at any dose. A search would then add a trace of the material for their
sake. So it is offered either none, with its properties at 0, or a real dose.
"""

import math
from collections.abc import Collection, Mapping
from numbers import Real

from ..model import Quantity
from .space import SearchSpace

#: A real dose is at least this share of the material's range.
LEAST_DOSE = 0.1


def optional_materials(
    quantities: Mapping[str, Quantity], space: SearchSpace, given: Mapping[str, object]
) -> list[str]:
    """Name the described materials whose dose is chosen from 0 upwards, or is a formula."""
    least = {name: values[0] for name, values in space.values(space.low[None]).items()}
    described = dict.fromkeys(each.describes for each in quantities.values() if each.describes)
    return [name for name in described if least.get(name) == 0 or isinstance(given.get(name), str)]


def properties_if_present(
    quantities: Mapping[str, Quantity], materials: Collection[str], given: Mapping[str, object]
) -> dict[str, str]:
    """For each property of the `materials` that is given as a number, return a formula that is 0 without it."""
    return {
        name: f"where({quantities[name].describes} > 0, {float(value)!r}, 0)"
        for name, value in given.items()
        if name in quantities
        and quantities[name].describes in materials
        and isinstance(value, Real)
        and math.isfinite(value)
    }
