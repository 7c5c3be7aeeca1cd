"""How far a mix is from those that were tested."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from .axes import Axis, linear_formula

#: The tested mixes are covered by balls of one radius, about this many of them at most.
MOST_CENTRES = 32


class Region:
    """Balls about tested mixes, chosen by farthest-point sampling (Gonzalez, 1985), and the span of tested ages."""

    def __init__(self, axes: Sequence[Axis], age: Axis | None, rows: int) -> None:
        self._axes, self._age = [axis for axis in axes if not axis.is_category], age
        points = np.array([axis.values for axis in self._axes] or [np.zeros(rows)]).T
        first = int(np.einsum("ij,ij->i", points, points).argmin())
        centres, gaps, nearest, owners = _core.fitting.cover(points, first, MOST_CENTRES)
        self._centres = points[centres]
        # A centre's gap is its distance from the nearest other mix, if there is one.
        gaps = np.sqrt(gaps) if len(centres) > 1 else np.zeros(1)
        #: It covers every test, and a new mix that lies as most tested ones do among the others.
        self.radius = float(max(np.sqrt(nearest.max()), np.sort(gaps)[3 * len(gaps) // 4]))
        #: How far each test would lie outside the region, had its mix not been tested.
        self.held_out_excess = np.maximum(gaps - self.radius, 0)[owners] * (nearest == 0)

    def formula(self, prefix: str) -> tuple[list[str], str]:
        """Return lines, and an expression for the square of the distance outside the region."""
        lines, squares = [], []
        if self._axes:
            names = [f"{prefix}u{place}" for place in range(1, len(self._axes) + 1)]
            lines = [f"{name} = {axis.formula}" for name, axis in zip(names, self._axes, strict=True)]
            distance = " + ".join(f"({name} - {{}})**2" for name in names)
            distances = ", ".join([distance] * len(self._centres)).format(
                *self._centres.round(3).ravel().tolist()
            )
            distances = distances.replace("- -", "+ ")
            least = distances if len(self._centres) == 1 else f"min({distances})"
            squares.append(f"max(sqrt({least} + 1e-09) - {self.radius:.4g}, 0)**2")
        if self._age:
            squares.append(f"{beyond(self._age.formula, self._age)}**2")
        return lines, " + ".join(squares)


def beyond(formula: str, axis: Axis) -> str:
    """Write how far `formula` lies outside the tested span of `axis`."""
    above = linear_formula([(1, formula), (-axis.values.max(), "")], 5)
    return f"max({above}, {axis.values.min():.5g} - {formula}, 0)"
