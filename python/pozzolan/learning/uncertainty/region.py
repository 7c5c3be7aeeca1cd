"""How far a mix is from those that were tested."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from ...datatypes import Floats
from ..data.dataset import Dataset
from ..statistics import rounded
from .axes import Axis, linear_formula

#: The tested mixes are covered by balls of one radius, about this many of them at most.
MOST_CENTRES = 32
#: This is added to a squared distance, so that its root has a slope at a centre.
_JITTER = 1e-9


class Region:
    """Balls about tested mixes, chosen by farthest-point sampling (Gonzalez, 1985), and the span of tested ages."""

    def __init__(self, axes: Sequence[Axis], age: Axis | None, rows: int) -> None:
        self._axes, self._age = [axis for axis in axes if not axis.is_category], age
        points = np.array([axis.values for axis in self._axes] or [np.zeros(rows)]).T
        first = int(np.einsum("ij,ij->i", points, points).argmin())
        centres, gaps, nearest, owners = _core.fitting.cover(points, first, MOST_CENTRES)
        self._centres = points[centres].round(3)
        # A centre's gap is its distance from the nearest other mix, if there is one.
        gaps = np.sqrt(gaps) if len(centres) > 1 else np.zeros(1)
        # The radius covers every test, and a new mix that lies as most tested ones do among the others.
        radius = max(np.sqrt(nearest.max()), np.sort(gaps)[3 * len(gaps) // 4])
        #: How far each test would lie outside the region, had its mix not been tested.
        self.held_out_excess = np.maximum(gaps - radius, 0)[owners] * (nearest == 0)
        self._radius = rounded(radius, 4)
        self._ages = (rounded(age.values.min(), 5), rounded(age.values.max(), 5)) if age else (0.0, 0.0)

    def squared_excess(self, tests: Dataset) -> Floats:
        """Return the square of each test's distance outside the region."""
        squares = np.zeros(len(tests))
        if self._axes:
            points, centres = np.array([axis.at(tests) for axis in self._axes]), self._centres
            least = (np.square(centres).sum(axis=1, keepdims=True) - 2 * centres @ points).min(axis=0)
            distances = np.sqrt(least + np.square(points).sum(axis=0) + _JITTER)
            squares += np.maximum(distances - self._radius, 0) ** 2
        if self._age:
            ages, (low, high) = self._age.at(tests), self._ages
            squares += np.maximum(np.maximum(ages - high, low - ages), 0) ** 2
        return squares

    def formula(self, prefix: str) -> tuple[list[str], str]:
        """Write `squared_excess`, as lines and an expression. That is "" if nothing varies."""
        lines, squares = [], []
        if self._axes:
            names = [f"{prefix}u{place}" for place in range(1, len(self._axes) + 1)]
            lines = [f"{name} = {axis.formula}" for name, axis in zip(names, self._axes, strict=True)]
            distance = " + ".join(f"({name} - {{}})**2" for name in names)
            distances = ", ".join([distance] * len(self._centres)).format(*self._centres.ravel().tolist())
            distances = distances.replace("- -", "+ ")
            least = distances if len(self._centres) == 1 else f"min({distances})"
            squares.append(f"max(sqrt({least} + {_JITTER}) - {self._radius:.4g}, 0)**2")
        if self._age:
            age, (low, high) = self._age.formula, self._ages
            squares.append(f"max({linear_formula([(1, age), (-high, '')])}, {low:.5g} - {age}, 0)**2")
        return lines, " + ".join(squares)
