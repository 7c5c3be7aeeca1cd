"""Standardised inputs, each both as numbers and as a formula."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Range
from ..data.dataset import Dataset
from ..statistics import rms, rounded


class Axis(NamedTuple):
    """It is (`term` - `centre`) / `scale`."""

    #: The input that it comes from. A category has an axis for each of its labels.
    name: str
    #: A formula of the inputs, and a function that computes it.
    term: str
    compute: Callable[[Dataset], Floats]
    #: Its value at each test that it was made from.
    values: Floats
    centre: float = 0.0
    scale: float = 1.0
    is_category: bool = False

    @property
    def formula(self) -> str:
        if self.is_category:
            return self.term
        return f"({linear_formula([(1, self.term), (-self.centre, '')], 17)})/{self.scale}"

    def at(self, tests: Dataset) -> Floats:
        return (self.compute(tests) - self.centre) / self.scale


def standardised(
    data: Dataset, name: str, term: str, compute: Callable[[Dataset], Floats], scale: float
) -> Axis:
    values, scale = compute(data), rounded(scale, 4)
    # The centre keeps enough digits for an input that varies by little.
    centre = round(float(values.sum()) / len(values), 3 - math.floor(math.log10(scale)))
    return Axis(name, term, compute, (values - centre) / scale, centre, scale)


def mix_axes(data: Dataset, ranges: Mapping[str, Range | None] | None = None) -> list[Axis]:
    """Return the inputs that vary, but the age, in sds. Given `ranges`, an sd is at least a quarter of its range."""
    axes = []
    for name, values in data.columns.items():
        if name == data.age or name in data.constant:
            continue
        if name in data.categories:
            axes += [_label_axis(data, name, code) for code in np.unique(values).tolist()]
        else:
            low, high = (ranges or {}).get(name) or (0, 0)
            least = (high - low) / 4 if math.isfinite(high - low) else 0
            axes.append(_input_axis(data, name, max(rms(values - data.spans[name].mean), least)))
    return axes


def _input_axis(data: Dataset, name: str, scale: float) -> Axis:
    return standardised(data, name, name, lambda tests: tests.columns[name], scale)


def _label_axis(data: Dataset, name: str, code: float) -> Axis:
    def has_label(tests: Dataset) -> Floats:
        return np.where(tests.columns[name] == code, 1.0, 0.0)

    return Axis(name, f"({name} == {code})", has_label, has_label(data), is_category=True)


def age_axis(data: Dataset) -> Axis | None:
    """Return the logarithm of the age, centred, if the age varies."""
    if (age := data.varying_age) is None:
        return None
    ages = data.columns[age]
    shift = 0.0 if data.spans[age].low > 0 else float(ages[ages > 0].min()) / 2
    term = f"log({age} + {shift})" if shift else f"log({age})"
    return standardised(data, age, term, lambda tests: np.log(tests.columns[age] + shift), 1)


def linear_formula(terms: Iterable[tuple[float, str]], digits: int = 8) -> str:
    """Write a sum of weights times factors, in which "" stands for 1."""
    text = ""
    for weight, factor in terms:
        if weight:
            size = repr(rounded(abs(weight), digits)).removesuffix(".0")
            product = factor if factor and size == "1" else f"{size}*{factor}".removesuffix("*")
            text += f" - {product}" if weight < 0 else f" + {product}"
    return f"-{text[3:]}" if text.startswith(" - ") else text[3:] or "0"
