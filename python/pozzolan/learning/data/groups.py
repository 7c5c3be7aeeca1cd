"""Rows that belong together, told by codes from 0 up."""

from collections.abc import Iterable

import numpy as np

from ...datatypes import Array, Floats, Indices, Mask

_LARGEST_CODE = np.iinfo(np.intp).max


def mix_codes(columns: Iterable[Array]) -> Indices:
    """Number the distinct rows of one or more `columns` from 0."""
    codes: Indices = np.zeros(1, np.intp)
    count = 1
    for values in columns:
        levels = _levels(values)
        if len(levels) == len(values):
            return np.arange(len(values))
        if count * len(levels) > _LARGEST_CODE:
            codes, count = _ranks(codes, _levels(codes)), len(values)
        codes, count = codes * len(levels) + _ranks(values, levels), count * len(levels)
    return renumbered(codes) if count < 4 * len(codes) + 1000 else _ranks(codes, _levels(codes))


def _levels(values: Array) -> Array:
    """As `np.unique`, which takes several times as long on short columns and on integers."""
    ordered = np.sort(values)
    return ordered[_starts_run(ordered)]


def _starts_run(values: Array) -> Mask:
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return is_new


def _ranks(values: Array, levels: Array) -> Indices:
    return levels.searchsorted(values) if len(levels) < 1000 else np.unique(values, return_inverse=True)[1]


def representatives(codes: Indices) -> Indices:
    """Pick the last row of each code."""
    rows = np.zeros(codes.max() + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def renumbered(codes: Indices) -> Indices:
    """Number the codes that occur from 0."""
    return (np.cumsum(np.bincount(codes) > 0, dtype=np.intp) - 1)[codes]


def codes_by_appearance(values: Array) -> Indices:
    """Number the distinct `values` from 0, in the order in which they first appear."""
    # The tests of a mix mostly stand together, so only the first of each run is sorted.
    starts = np.flatnonzero(_starts_run(values))
    codes = mix_codes([values[starts]])
    if codes.max() + 1 < len(codes):
        firsts = len(codes) - 1 - representatives(codes[::-1])
        codes = renumbered(firsts)[codes]
    else:
        codes = np.arange(len(codes))
    return codes.repeat(np.diff(starts, append=len(values)))


def group_sums(columns: Floats, groups: Indices) -> Floats:
    """Add up the rows of each group."""
    return np.array([np.bincount(groups, values) for values in columns.T], dtype=np.float64).T


def sampler(seed: int = 0) -> np.random.Generator:
    """Return a generator for picking rows. Its stream is its own, since a simulated table may come from `seed`."""
    return np.random.default_rng([seed, 0x706F7A7A])
