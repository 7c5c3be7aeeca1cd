"""Large tables: some tests set the kernel and carry it, and all tests set the weights.

This is the fully independent training conditional (Snelson and Ghahramani, 2006). Its time is linear in the tests.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular

from ...datatypes import Floats, Indices
from ..data.groups import mix_codes, representatives, sampler
from .features import BLOCK, Points
from .regression import Mean

#: The limits of the exact process: its tests, its distinct ages, and its mixes times six more than its features.
MOST_TESTS, MOST_AGES, MOST_TERMS = 1200, 24, 7500


def inducing_points(points: Points, seed: int) -> Points:
    """Return `points` itself if it is within the limits, and else batches picked at random."""
    ages = np.unique(points.log_ages)
    if len(ages) > MOST_AGES:
        step = np.ptp(ages) / (MOST_AGES - 1)
        points = points._replace(log_ages=ages[0] + step * np.round((points.log_ages - ages[0]) / step))
    batches = mix_codes([points.groups, *points.features.T])
    most_mixes = MOST_TERMS // (points.features.shape[1] + 6)
    if len(batches) <= MOST_TESTS and batches.max() < most_mixes:
        return points
    rng = sampler(seed)
    turns, sizes = rng.permutation(batches.max() + 1)[batches], np.bincount(batches)[batches]
    # Of a batch with very many tests, a sample will do.
    sampled = rng.random(len(batches)) * sizes < max(8, MOST_TESTS / (batches.max() + 1))
    rows = np.flatnonzero(sampled & (turns < most_mixes))
    return points.take(np.sort(rows[np.argsort(turns[rows], kind="stable")[:MOST_TESTS]]))


def weighted_by_all(mean: Mean, points: Points, folds: Indices) -> tuple[Mean, Floats]:
    """Return `mean` with weights from all `points`, and each point's prediction without its fold."""
    kernel, settings = mean.kernel, mean.kernel.settings
    places = [*mean.centres.features.T, mean.centres.log_ages]
    centres = mean.centres.take(np.sort(representatives(mix_codes(places))))
    count = len(centres.y)
    root = cholesky(
        kernel.signal(centres, centres) + 1e-8 * kernel.signal_variance * np.eye(count), lower=True
    )

    def blocks() -> Iterator[tuple[int, Indices, Floats]]:
        """Yield rows of one fold with their design matrix, whose weights have a standard normal prior."""
        for fold in range(folds.max() + 1):
            members = np.flatnonzero(folds == fold)
            for rows in np.array_split(members, -(-len(members) // BLOCK)):
                some = points.take(rows)
                whitened = solve_triangular(
                    root, kernel.signal(some, centres).T, lower=True, check_finite=False
                )
                yield fold, rows, np.hstack([whitened.T, some.basis * kernel.basis_sds])

    trend = mean.trend(points.inputs, mean.trend_point)[0]
    sizes, width = np.bincount(points.groups)[points.groups], count + points.basis.shape[1]
    grams, moments = np.zeros((folds.max() + 1, width, width)), np.zeros((folds.max() + 1, width))
    for fold, rows, design in blocks():
        # What the centres cannot carry is, like the batch's effect, much the same for all tests of a mix.
        shared = (
            np.maximum(kernel.signal_variance - (design[:, :count] ** 2).sum(axis=1), 0) + settings.batch**2
        )
        sds = np.sqrt(settings.noise**2 + sizes[rows] * shared)
        design /= sds[:, None]
        grams[fold] += design.T @ design
        moments[fold] += (points.y - trend)[rows] / sds @ design

    gram, moment = grams.sum(axis=0) + np.eye(width), moments.sum(axis=0)
    without = [
        solve(gram - one, moment - other, assume_a="pos") for one, other in zip(grams, moments, strict=True)
    ]
    held_out = trend.copy()
    for fold, rows, design in blocks():
        held_out[rows] += design @ without[fold]
    weights = solve(gram, moment, assume_a="pos")
    at_centres = solve_triangular(root, weights[:count], lower=True, trans="T")
    return mean._replace(
        centres=centres, weights=at_centres, basis_weights=weights[count:] * kernel.basis_sds
    ), held_out
