"""A table's statistics, as the papers describe their data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..caching import cached_property
from ..datatypes import Floats
from ..errors import InputError
from ..presentation import TabularResult, tabulate
from ..wording import listed
from .data.columns import as_names, column_names, columns_of, numbers, numeric_columns, require_same_length
from .statistics import ratio


@dataclass(frozen=True, repr=False, eq=False)
class Description(TabularResult):
    """Indexed by a column's name, it gives that column's statistics."""

    statistics: dict[str, dict[str, float]]
    #: The columns as they stand, with NaN for each empty cell.
    cells: dict[str, Floats]
    #: The columns that hold no numbers.
    skipped: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.statistics)

    @cached_property
    def values(self) -> dict[str, Floats]:
        """Each column's numbers, without its empty cells."""
        return {name: cells[~np.isnan(cells)] for name, cells in self.cells.items()}

    @cached_property
    def correlation(self) -> Floats:
        """Pearson's r between the columns in `names`, each pair on the rows that have both."""
        return _correlation(np.array(list(self.cells.values())))

    @cached_property
    def weibull(self) -> dict[str, tuple[float, float]]:
        """Maximum-likelihood (shape, scale), for the columns that vary and are positive."""
        positive = {name: x for name, x in self.values.items() if 0 < self[name]["min"] < self[name]["max"]}
        logs = {name: _smallest_extreme(np.log(x)) for name, x in positive.items()}
        return {
            name: (1 / scale, float(np.exp(location))) for name, (location, scale) in logs.items() if scale
        }

    @cached_property
    def gumbel(self) -> dict[str, tuple[float, float]]:
        """Maximum-likelihood (location, scale) of the smallest extreme value, for the columns that vary."""
        return {name: _smallest_extreme(x) for name, x in self.values.items() if self[name]["range"]}

    def __getitem__(self, name: str) -> dict[str, float]:
        return self.statistics[name]

    def to_table(self) -> dict[str, list[object]]:
        rows = list(self.statistics.values())
        return {"column": list(self.names), **{key: [row[key] for row in rows] for key in rows[0]}}

    def __repr__(self) -> str:
        return tabulate(self.to_table()) + (
            f"\nNo numbers in {listed(self.skipped)}." if self.skipped else ""
        )


def describe(table: object, columns: Sequence[str] | None = None) -> Description:
    """Describe each column of numbers, or those named in `columns`.

    The statistics are count, missing, min, max, range, mean, median, sd, variance, skewness and kurtosis.
    The last four are the sample estimates that Excel and pandas give; the kurtosis of a normal is 0.
    """
    present = column_names(table) if columns is None else as_names(columns)
    chosen = numeric_columns(table, present) if columns is None else columns_of(table, present)
    given = {name: numbers(values, name) for name, values in chosen.items()}
    require_same_length(given)
    copies, sums = _core.fitting.described(list(given.values()))
    if (empty := [name for name, each in zip(given, sums, strict=True) if not each.count]) or not given:
        cause = "There are no numbers to describe in the columns ({names:quoted})."
        raise InputError("no_numbers", cause, "Choose columns that hold some.", names=empty or present)
    return Description(
        {name: _statistics(each, len(copies[0])) for name, each in zip(given, sums, strict=True)},
        dict(zip(given, copies, strict=True)),
        tuple(name for name in present if name not in given),
    )


def _statistics(sums: _core.fitting.Statistics, rows: int) -> dict[str, float]:
    n, span = sums.count, sums.high - sums.low
    spread = ratio(sums.second, n - 1)
    tails = n * (n + 1) / max(n - 1, 1) * ratio(sums.fourth, spread**2) - 3 * (n - 1) ** 2
    return {
        "count": n,
        "missing": rows - n,
        "min": sums.low,
        "max": sums.high,
        "range": span,
        "mean": sums.mean,
        "median": sums.median,
        "sd": spread**0.5 * span,
        "variance": spread * span * span,
        "skewness": ratio(n * sums.third, (n - 1) * (n - 2) * spread**1.5),
        "kurtosis": ratio(tails, (n - 2) * (n - 3)),
    }


def _correlation(columns: Floats) -> Floats:
    filled = (~np.isnan(columns)).astype(np.float64)
    z = np.nan_to_num(columns - np.nanmedian(columns, axis=1, keepdims=True))
    pairs, sums, squares = np.maximum(filled @ filled.T, 1), z @ filled.T, z**2 @ filled.T
    spread = squares - sums**2 / pairs
    sd = np.sqrt(np.where(spread > 1e-12 * squares, spread, np.nan))
    r: Floats = (z @ z.T - sums * sums.T / pairs) / (sd * sd.T)
    return r.clip(-1, 1)


def _smallest_extreme(x: Floats) -> tuple[float, float]:
    """The likeliest (location, scale) of a Gumbel minimum. The log of a Weibull variable is one."""
    from scipy.optimize import brentq

    top = float(x.max())
    span = float(np.mean(top - x))
    if not span:
        return top, 0.0
    z = (x - top) / span

    def score(scale: float) -> float:
        weights = np.exp(z / scale)
        return float(weights @ z / weights.sum() + 1 - scale)

    scale = brentq(score, 1e-9, 1.0, xtol=1e-13)
    return top + span * scale * float(np.log(np.exp(z / scale).mean())), span * scale
