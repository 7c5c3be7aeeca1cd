"""Standardised inputs, each both as numbers and as a formula."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Range
from ..data.dataset import Dataset
from ..statistics import rms


class Axis(NamedTuple):
    #: The input that it comes from. A category has an axis for each of its labels.
    name: str
    formula: str
    #: Its value at each test.
    values: Floats
    is_category: bool = False


def standardised(name: str, formula: str, values: Floats, scale: float) -> Axis:
    # The centre keeps enough digits for an input that varies by little.
    scale = float(f"{scale:.4g}")
    centre = round(float(values.sum()) / len(values), 3 - math.floor(math.log10(scale)))
    return Axis(
        name, f"({linear_formula([(1, formula), (-centre, '')], 17)})/{scale}", (values - centre) / scale
    )


def mix_axes(data: Dataset, ranges: Mapping[str, Range | None] | None = None) -> list[Axis]:
    """Return the inputs that vary, but the age, in sds. Given `ranges`, an sd is at least a quarter of its range."""
    axes = []
    for name, values in data.columns.items():
        if name == data.age or name in data.constant:
            continue
        if name in data.categories:
            axes += [
                Axis(name, f"({name} == {code})", 1.0 * (values == code), True) for code in np.unique(values)
            ]
        else:
            low, high = (ranges or {}).get(name) or (0, 0)
            least = (high - low) / 4 if math.isfinite(high - low) else 0
            axes.append(standardised(name, name, values, max(rms(values - data.spans[name].mean), least)))
    return axes


def age_axis(data: Dataset) -> Axis | None:
    """Return the logarithm of the age, centred, if the age varies."""
    if data.age is None or data.age in data.constant:
        return None
    ages = data.columns[data.age]
    shift = 0.0 if ages.all() else float(ages[ages > 0].min()) / 2
    formula = f"log({data.age} + {shift})" if shift else f"log({data.age})"
    return standardised(data.age, formula, np.log(ages + shift), 1)


def linear_formula(terms: Iterable[tuple[float, str]], digits: int = 8) -> str:
    """Write a sum of weights times factors, in which "" stands for 1."""
    text = ""
    for weight, factor in terms:
        if weight:
            size = repr(float(f"{abs(weight):.{digits}g}")).removesuffix(".0")
            product = factor if factor and size == "1" else f"{size}*{factor}".removesuffix("*")
            text += f" - {product}" if weight < 0 else f" + {product}"
    return f"-{text[3:]}" if text.startswith(" - ") else text[3:] or "0"
