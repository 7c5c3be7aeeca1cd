"""Telling a row of means or extremes from a mix that is merely called Mean or Max."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import SupportsFloat

import numpy as np
import polars as pl

from ..datatypes import Array
from .cells import parse_numbers

#: Only so many of a table's first rows are looked at, and so many of their labels.
ROWS_JUDGED, _LABELS_JUDGED = 100_000, 100

_SD = partial(np.std, ddof=1)
_STATISTICS: dict[str, Sequence[Callable[[Array], SupportsFloat]]] = {
    "means?|averages?|avg|mittel|promedio|moyenne": [np.mean],
    "median": [np.median],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
    "std|sd": [_SD, np.std],
    "cov": [lambda x: _SD(x) / x.mean(), lambda x: 100 * _SD(x) / x.mean()],
}
_NEVER_NAMES = r"(?:grand |sub-?)?totals?|sum|summe|mittelwerte?|std?\.? ?dev|standard deviation"
#: What a summary row starts with.
LABEL = rf"(?i)^\s*(?:{'|'.join([_NEVER_NAMES, *_STATISTICS])})(?: values?)?[.:\s]*$"


def namesakes(cells: pl.DataFrame, labels: pl.Series, rows: pl.Series, decimal: str) -> dict[int, bool]:
    """Tell, by number, of rows that start with a statistic's name whether they are tests all the same.

    `cells` holds the text of the rows that are not blank, and `labels` the first cell of each.
    """
    numbers = np.column_stack([parse_numbers(column, decimal).to_numpy() for column in cells])
    is_test, positions = ~labels.str.contains(LABEL).to_numpy(), rows.to_numpy()
    verdicts, labels = {}, labels.str.strip_chars().str.to_lowercase()
    filled = np.isfinite(numbers).sum(axis=1)
    for at in np.flatnonzero(~is_test)[:_LABELS_JUDGED].tolist():
        label = labels[at]
        named = [each for words, each in _STATISTICS.items() if re.fullmatch(words, label)]
        # A mix called Max would agree with the largest of its own tests.
        others = is_test & (labels != label).to_numpy()
        usual = filled[others].sum() / max(others.sum(), 1)
        rounding = np.array([_rounding(cell or "") for cell in cells.row(at)])
        is_test[at] = verdicts[int(positions[at])] = bool(
            named
            and 2 * filled[at] > usual
            and not any(
                _agrees(numbers[at], rounding, numbers[run], statistic)
                for run in _runs(others, positions, at)
                for statistic in named[0]
            )
        )
    return verdicts


def _rounding(cell: str) -> float:
    decimals = re.search(r"[.,](\d+)", cell)
    return 0.5 * 0.1 ** len(decimals[1] if decimals else "")


def _runs(is_test: Array, positions: Array, at: int) -> Iterator[Array]:
    """Yield the tests that row `at` may sum up: all, those above it, and those since a summary or a gap."""
    above = np.flatnonzero(is_test[:at])
    yield np.flatnonzero(is_test)
    yield above
    for steps in np.diff(above), np.diff(positions[above]):
        yield above[np.flatnonzero(steps > 1).max(initial=-1) + 1 :]


@np.errstate(all="ignore")
def _agrees(row: Array, rounding: Array, tests: Array, statistic: Callable[[Array], SupportsFloat]) -> bool:
    """Tell whether three quarters of a row's numbers are the statistic of their columns of `tests`."""
    matches, is_compared = [], False
    for value, slack, column in zip(row, rounding, tests.T, strict=True):
        column = column[np.isfinite(column)]
        if np.isfinite(value) and len(column) > 1:
            is_compared = True
            # What the tests all share, such as their age, a summary may repeat; so it shows nothing.
            if (column != value).any():
                matches.append(abs(float(statistic(column)) - value) <= slack + 0.01 * np.ptp(column))
    return is_compared and 4 * sum(matches) >= 3 * len(matches)
