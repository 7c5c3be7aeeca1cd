"""The tested mixes that a model keeps, within whose convex hull an optimiser must stay."""

from functools import lru_cache

import numpy as np

from ... import _core
from ...datatypes import Floats, Indices
from ..data.groups import mix_codes, representatives

#: The most tested mixes that a model keeps.
MOST_TESTED = 2000
#: The corners are sought among so many of the outermost mixes.
MOST_CANDIDATES = 10 * MOST_TESTED


def tested_mixes(x: Floats) -> tuple[tuple[float, ...], ...]:
    """Return the distinct rows of `x`. If they are too many, keep only corners of their convex hull."""
    # The first rows often show that there are too many, which saves sorting them all.
    codes = mix_codes(x[: 2 * MOST_TESTED].T)
    if codes.max() < MOST_TESTED and len(codes) < len(x):
        codes = mix_codes(x.T)
    if codes.max() >= MOST_TESTED:
        x = x[_corners(x.T)]
        codes = mix_codes(x.T)
    return tuple(zip(*x[representatives(codes)].T.tolist(), strict=True))


def _corners(columns: Floats) -> Indices:
    """Find the farthest points along each axis, and along many directions once the points are whitened."""
    ends = np.concatenate([columns.argmin(axis=1), columns.argmax(axis=1)])
    centred = columns - columns.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.ptp(columns[:, ends], axis=1, keepdims=True), 1e-300)
    _, singular, axes = np.linalg.svd(_core.fitting.triangular_factor(centred.T))
    real = singular > 1e-6 * singular[0]
    whitened = (axes[real] / singular[real, None]) @ centred
    radii = np.sqrt(np.einsum("ij,ij->j", whitened, whitened))
    inner = max(len(radii) - MOST_CANDIDATES, 0)
    outer = np.flatnonzero(radii >= np.partition(radii, inner)[inner])
    outer = outer[np.argsort(-radii[outer])[:MOST_CANDIDATES]]
    directions = _directions(max(MOST_TESTED // 2 - len(ends), 0), len(whitened))
    found = _core.fitting.farthest_along(whitened.take(outer, axis=1).T, radii[outer], directions)
    return np.array(sorted({*ends.tolist(), *outer[found].tolist()}))


@lru_cache(maxsize=4)
def _directions(count: int, dimensions: int) -> Floats:
    directions = np.random.default_rng(0).normal(size=(count, dimensions))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions
