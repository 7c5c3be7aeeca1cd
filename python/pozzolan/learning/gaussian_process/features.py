"""What the process sees of a test: standardised features, and basis functions of them."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Indices, Mask
from ...errors import FitError
from ..calibration.parametric import bare_model
from ..data.dataset import Dataset
from ..data.roles import Binder
from ..uncertainty.axes import Axis, age_axis, linear_formula, mix_axes, standardised

#: The kinds of basis function. The weights of one kind share a prior sd.
CONSTANT, LINEAR, QUADRATIC, ADDITIVE = range(4)
#: The formula grows with the features, and has a limit of its own.
MOST_FEATURES = 60
#: Products of two features are used up to this many features.
MOST_MULTIPLIED = 20
#: The additive part is a sum of Gaussian bumps: their least spacing in sds, and their number in all.
BUMP_SPACING, MOST_BUMPS = 0.12, 480
#: A matrix against the centres is made for this many tests at a time.
BLOCK = 2000


class Points(NamedTuple):
    """Tests, in an order that keeps each batch together."""

    #: The model's inputs, for the trend.
    inputs: Floats
    features: Floats
    log_ages: Floats
    basis: Floats
    groups: Indices
    #: The result, on the scale of the process.
    y: Floats

    def take(self, rows: Indices | Mask | slice) -> "Points":
        return Points._make(np.asarray(field)[rows] for field in self)

    def blocks(self) -> Iterator["Points"]:
        return (self.take(slice(start, start + BLOCK)) for start in range(0, len(self.y), BLOCK))


class Features:
    """Formulas call the features `names`, and the log age `age_name`; `lines` defines them."""

    def __init__(self, data: Dataset, binder: Binder | None, prefix: str) -> None:
        self.prefix, self.axes, self.age = prefix, _axes(data, binder), age_axis(data)
        if len(self.axes) > MOST_FEATURES:
            cause = "The inputs and the labels of the categories make {count} features; the limit is {limit}."
            raise FitError("many_features", cause, "Choose fewer.", count=len(self.axes), limit=MOST_FEATURES)
        self.names = [f"{prefix}u{place}" for place in range(1, len(self.axes) + 1)]
        self.age_name = f"{prefix}age"
        named = [*zip(self.names, self.axes, strict=True), *([(self.age_name, self.age)] if self.age else [])]
        self.named: dict[str, Axis] = dict(named)
        self.lines = [f"{name} = {axis.formula}" for name, axis in named]
        #: The axes of one category share a length scale. `owners` gives each axis's place in `lengths`.
        self.lengths = list(dict.fromkeys(axis.name for axis in self.axes))
        self.owners = np.array([self.lengths.index(axis.name) for axis in self.axes], dtype=np.intp)
        kinds, sizes, self.basis_formulas, _ = zip(
            *self._basis(np.zeros((0, len(self.axes))), np.zeros(0)), strict=True
        )
        self.kinds, self.basis_sizes = np.array(kinds), np.array(sizes)

    def points(self, data: Dataset, y: Floats) -> Points:
        features = np.array([axis.at(data) for axis in self.axes]).reshape(-1, len(data)).T
        log_ages = self.age.at(data) if self.age else np.zeros(len(data))
        return Points(data.x, features, log_ages, self.basis(features, log_ages), data.groups, y)

    def basis(self, features: Floats, log_ages: Floats) -> Floats:
        return np.array([size * values for _, size, _, values in self._basis(features, log_ages)]).T

    def _basis(self, features: Floats, log_ages: Floats) -> Iterator[tuple[int, float, str, Floats]]:
        """Yield each function's kind, its size within that kind, its formula and its values."""
        columns = dict(zip(self.names, features.T, strict=True)) | {self.age_name: log_ages}
        yield CONSTANT, 1.0, "", np.ones(len(features))
        for name in self.named:
            yield LINEAR, 1.0, name, columns[name]
        numeric = [name for name in self.names if not self.named[name].is_category]
        # Squashed features keep the products bounded away from the tests.
        squashed = {f"tanh({name}/2)": np.tanh(columns[name] / 2) for name in numeric}
        for first, second in combinations_with_replacement(
            squashed if len(numeric) <= MOST_MULTIPLIED else (), 2
        ):
            size = 4 / len(numeric) * (1 if first == second else np.sqrt(2))
            yield QUADRATIC, size, f"{first}*{second}", squashed[first] * squashed[second]
        for name in numeric:
            tested = self.named[name].values
            spacing = round(max(BUMP_SPACING, float(np.ptp(tested)) * len(numeric) / MOST_BUMPS), 2)
            for knot in np.unique(np.round(tested / spacing)).tolist():
                formula = f"exp(-({linear_formula([(1, f'{name}/{spacing}'), (-knot, '')])})**2)"
                yield (
                    ADDITIVE,
                    0.9 / np.sqrt(len(numeric)),
                    formula,
                    np.exp(-((columns[name] / spacing - knot) ** 2)),
                )


def _axes(data: Dataset, binder: Binder | None) -> list[Axis]:
    """Where there is a binder, take each addition as its share of it, and the water/binder ratio as a logarithm."""
    axes = mix_axes(data)
    if binder is None:
        return axes
    derived = {name: share for name, (share, _) in binder.additions.items()}
    derived[binder.ratio if binder.ratio in data.inputs else "water/binder"] = f"log({binder.ratio})"
    axes = [axis for axis in axes if axis.name not in derived]
    for name, formula in derived.items():
        compute = partial(_computed, formula)
        if np.ptp(values := compute(data)) > 1e-9:
            axes.append(standardised(data, name, formula, compute, values.std()))
    return axes


def _computed(formula: str, tests: Dataset) -> Floats:
    return np.asarray(bare_model(formula, tests.inputs)(*tests.x.T, outside="extrapolate"))
