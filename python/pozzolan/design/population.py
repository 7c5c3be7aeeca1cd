"""Mixes that have been assessed, and the order among them."""

from typing import Any

import numpy as np

from ..datatypes import Array


class Population:
    """An array of mixes, ranked by feasibility rules (Deb, 2000).

    A mix is better if it violates the constraints less. Next come its shortfall from the demands, its objective
    and last its margin. The attributes are views of `table`, whose last axis holds the figures of one mix.

    Attributes
    ----------
    violation
        0 for a mix that is allowed, and more the further it is from that.
    objective
    margin
        The least of its margins over the demands, each as a share of its threshold. Below 0, it falls short.
    points
        Its coordinates in the search space.
    """

    def __init__(self, table: Array) -> None:
        self.table = table
        self.violation, self.objective, self.margin = table[..., 0], table[..., 1], table[..., 2]
        self.points = table[..., 3:]

    @staticmethod
    def at(points: Array) -> "Population":
        """Return mixes that are yet to be assessed, and so have an infinite margin."""
        mixes = Population(np.zeros((*points.shape[:-1], 3 + points.shape[-1])))
        mixes.points[...], mixes.margin[...] = points, np.inf
        return mixes

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> "Population":
        return Population(self.table[index])

    def joined(self, other: "Population") -> "Population":
        return Population(np.concatenate([self.table, other.table], axis=-2))

    @property
    def shortfall(self) -> Array:
        return np.asarray(np.maximum(-self.margin, 0))

    @property
    def passes(self) -> Array:
        return np.asarray((self.violation == 0) & (self.margin >= 0))

    def ranking(self) -> Array:
        """Order the mixes along their last axis, best first."""
        return np.lexsort((-self.margin, self.objective, self.shortfall, self.violation))

    def rivals(self, other: "Population") -> Array:
        """Tell which mixes are as good as `other` or better, their margins beyond 0 aside."""
        own, others = self.shortfall, other.shortfall
        is_as_good = (own < others) | ((own == others) & (self.objective <= other.objective))
        is_nearer = self.violation < other.violation
        return np.asarray(is_nearer | ((self.violation == other.violation) & is_as_good))

    def is_level_with(self, other: "Population", precision: float) -> Array:
        """Tell where two rows of mixes are within `precision` in the first figure that ranks them."""
        with np.errstate(invalid="ignore"):
            violation, objective, margin = np.abs(self.table[:, :3] - other.table[:, :3]).T
            is_level = np.where(
                self.margin >= 0,
                (other.margin >= 0) & (objective <= precision * np.abs(self.objective)),
                ~(margin > precision * np.minimum(self.shortfall, 1)),
            )
            return np.asarray((violation <= precision * self.violation) & is_level)
