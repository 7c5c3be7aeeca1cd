"""Random splits and folds that keep the specimens of one mix together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import checks
from ...datatypes import Array, Indices
from ...errors import FitError, InputError
from ...notes import Option
from .columns import column, column_names, columns_of, label_codes
from .dataset import Dataset


class Split(NamedTuple):
    """Row positions of the three sets."""

    training: Indices
    testing: Indices
    validating: Indices


def split(
    table: object, shares: Sequence[float] = (0.7, 0.15, 0.15), *, group: object = None, seed: int = 0
) -> Split:
    """Split the rows at random into a training, a testing and a validating set.

    Parameters
    ----------
    table : table or int
        A table, or its number of rows.
    shares : three floats
        They add up to 1. A set with a share above 0 is never empty.
    group : str or array-like, optional
        The column, or the labels, that tie specimens of one mix. No group is parted.
    """
    if len(shares) != 3 or not (min(shares) >= 0 and abs(sum(shares) - 1) < 1e-9):
        wanted = "three fractions that add up to 1, as in (0.7, 0.15, 0.15)"
        raise checks.refusal("bad_shares", Option("shares"), wanted, shares)
    sets = _assign(_groups(table, group), shares, seed)
    return Split(*(np.flatnonzero(sets == which) for which in range(3)))


def kfold(
    table: object, k: int | None = None, *, group: object = None, seed: int = 0
) -> list[tuple[Indices, Indices]]:
    """Return the (training, testing) row positions of `k` folds, in which each row is tested once.

    `k` is 20 by default or, with fewer groups than that, one fold a group. The rest is as in `split`.
    """
    folds = fold_numbers(_groups(table, group), k, seed)
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]


def fold_numbers(groups: Indices, k: int | None = None, seed: int = 0) -> Indices:
    """Give each row the number of its fold."""
    if k is None:
        k = min(max(int(groups.max(initial=0)) + 1, 2), 20)
    k = checks.whole(Option("k"), k, 2, max(len(groups), 2))
    return _assign(groups, [1 / k] * k, seed).astype(np.intp)


def _groups(table: object, group: object) -> Indices:
    if isinstance(table, int | np.integer):
        rows = max(int(table), 0)
    elif isinstance(table, Dataset | np.ndarray):
        rows = len(table)
    else:
        rows = max(map(len, columns_of(table, column_names(table)).values()), default=0)
    if group is None:
        return table.groups if isinstance(table, Dataset) else np.arange(rows)
    codes = label_codes(column(table, group) if isinstance(group, str) else group)
    if len(codes) != rows or (codes < 0).any():
        cause = "group needs a label for each of the {rows} rows, but has {count}."
        raise InputError("missing_labels", cause, rows=rows, count=int((codes >= 0).sum()))
    return codes


def _assign(groups: Indices, shares: Sequence[float], seed: int) -> Array:
    """Give each row a set: shuffle the groups, then cut them where the shares of the rows are nearest."""
    sizes, wanted = np.bincount(groups), np.flatnonzero(shares)
    if len(sizes) < len(wanted):
        cause, cure = "Cannot make {sets} sets out of {mixes} mixes.", "Add tests, or ask for fewer sets."
        raise FitError("few_mixes", cause, cure, sets=len(wanted), mixes=len(sizes))
    order = np.random.default_rng(checks.whole(Option("seed"), seed)).permutation(len(sizes))
    sizes = sizes[order]
    twice_middles = 2 * np.cumsum(sizes) - sizes
    cuts = twice_middles.searchsorted(
        np.ceil(2 * np.cumsum(shares)[wanted[:-1]] * len(groups)).astype(np.intp)
    )
    # Move cuts that coincide apart, so that each set gets a group.
    least = np.arange(1, len(wanted))
    cuts = least + np.maximum.accumulate(np.clip(cuts - least, 0, len(sizes) - len(wanted)))
    sets = np.empty(len(sizes), dtype=np.min_scalar_type(len(shares)))  # small, so that long tables are quick
    sets[order] = wanted.repeat(np.diff([0, *cuts.tolist(), len(sizes)]))
    return sets.take(groups)
