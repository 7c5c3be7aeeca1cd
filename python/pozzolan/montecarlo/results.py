"""What a run in the core found, by name.

The table is laid out by `fields` in cpp/sampling/simulation.hpp and cpp/estimator/estimator.hpp. Each name is a
view that is made when it is asked for, since a call for one case takes only microseconds.
"""

from __future__ import annotations

from typing import Generic, Protocol, TypeVar

import numpy as np

from ..datatypes import Array

#: An array with a number for each row, or the float of a single row.
Field = TypeVar("Field", Array, float)
Line = TypeVar("Line", covariant=True)
_STATES, _MOMENTS_AND_PROBABILITY = 3, 3


class Lines(Protocol[Line]):
    """A table, read by the number of a line."""

    def __getitem__(self, number: int, /) -> Line: ...


class Figures(Generic[Field]):
    """One kind of number, such as the standard error, for each statistic. `table` holds them all."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self._lines: Lines[Field] = table

    @property
    def mean(self) -> Field:
        return self._lines[0]

    @property
    def std(self) -> Field:
        return self._lines[1]

    @property
    def probability(self) -> Field:
        return self._lines[2]

    @property
    def quantiles(self) -> Array:
        return self.table[_MOMENTS_AND_PROBABILITY:]


class Results(Generic[Field]):
    """A table with a column for each row of the problem, and the samples if they were kept."""

    def __init__(self, table: Array, levels: int, samples: Array | None = None, slopes: int = 0) -> None:
        self.table, self.levels, self.samples = table, levels, samples
        self._lines: Lines[Field] = table
        width = 2 * (_MOMENTS_AND_PROBABILITY + levels)
        self._first_share, self._first_slope = _STATES + width, len(table) - slopes * width
        #: For each input of `wrt`, the slopes of the figures and their standard errors.
        self.slopes: list[tuple[Figures[Field], Figures[Field]]] = []
        for start in range(self._first_slope, len(table), width):
            self.slopes.append(
                (Figures(table[start : start + width : 2]), Figures(table[start + 1 : start + width : 2]))
            )

    @staticmethod
    def fields(levels: int, conditions: int, slopes: int) -> int:
        return _STATES + 2 * (_MOMENTS_AND_PROBABILITY + levels) * (1 + slopes) + conditions

    @property
    def status(self) -> Field:
        """Whether the row was simulated; see graph.py."""
        return self._lines[0]

    @property
    def draws(self) -> Field:
        return self._lines[1]

    @property
    def converged(self) -> Field:
        """1 if the row met its tolerance."""
        return self._lines[2]

    @property
    def is_complete(self) -> bool:
        """Whether every row has converged."""
        return bool(np.count_nonzero(self.converged) == self.table.shape[1])

    @property
    def values(self) -> Figures[Field]:
        return Figures(self.table[_STATES : self._first_share : 2])

    @property
    def errors(self) -> Figures[Field]:
        return Figures(self.table[_STATES + 1 : self._first_share : 2])

    @property
    def shares(self) -> Array:
        """For each condition that followed the result among the outputs, the share of draws in which it held."""
        return self.table[self._first_share : self._first_slope]

    @property
    def undefined(self) -> Array:
        """The share of draws that had no value. Only the default estimator gives it, as its second condition."""
        return np.asarray(self.shares[1]) if len(self.shares) > 1 else np.zeros(self.table.shape[1])

    def first_row(self) -> Results[float]:
        """Return a copy in plain floats, without slopes. Floats are much quicker to test than arrays."""
        return Results(self.table[: self._first_slope, 0].tolist(), self.levels)
