"""Small probabilities of a total of rows that are far from straight, as in a count of failures or a sum of squares.

No shift of the scores suits such rows, so their results are tilted instead (Siegmund, 1976). Groups of rows are drawn
apart. Each group's sums are resampled in proportion to exp(θ·sum), and then added up at random. Rows are independent
only if their shared scores are given, so this is done within islands of draws that have the same ones.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ...datatypes import Floats, Mask
from .failure import allowed_error
from .pool import Pool, Tilt, Watch
from .pooled_mixture import Mixture
from .pooled_problem import Event

_MOST_GROUPS, _DRAWS_A_ROUND, _ISLANDS, _LEAST_ROUNDS = 64, 2**14, 64, 8
#: θ times the largest rise of a group's sum over its mean is at most this.
_MOST_TILT = 40.0
#: Importance sampling that does badly also understates its error, by about this factor.
_DOUBT_OF_A_RIVAL = 2


def resampled_probability(
    pool: Pool,
    event: Event,
    watch: Watch,
    mixture: Mixture,
    counts: Callable[[Floats], Mask],
    rival: float,
    most: int,
) -> tuple[float, float]:
    """Return the probability, and its error, of the draws in `event` that `counts` picks and `watch` does not.

    The error is infinite if it finds nothing, or does worse than a `rival` with that relative sd for each draw.
    """
    rounds, most_rounds = [], max(most // _DRAWS_A_ROUND, _LEAST_ROUNDS)
    for estimate in _rounds(pool, event, watch, mixture, counts, most_rounds):
        rounds.append(estimate)
        if len(rounds) < _LEAST_ROUNDS:
            continue
        if not (value := float(np.mean(rounds))):
            return 0.0, math.inf
        # A few rounds show their spread only roughly, and the loop stops when it looks small.
        error = float(np.std(rounds, ddof=1) / np.sqrt(len(rounds) - _LEAST_ROUNDS / 2))
        allowed = min(float(allowed_error(np.asarray(value), pool.sampling.tolerance)), 0.2 * value)
        if error <= allowed:
            break
        if error * math.sqrt(len(rounds) * _DRAWS_A_ROUND) > _DOUBT_OF_A_RIVAL * rival * value:
            return 0.0, math.inf
    return value, error


def _rounds(
    pool: Pool, event: Event, watch: Watch, mixture: Mixture, counts: Callable[[Floats], Mask], count: int
) -> Iterator[float]:
    """Yield independent estimates."""
    problem, random = pool.problem, np.random.default_rng(pool.sampling.seed)
    k, sign = list(problem.models).index(event.name), -1 if event.is_below else 1
    islands = _ISLANDS if problem.shared else 1
    scores = mixture.draw(pool.sampling, islands * count).reshape(problem.shared, count, islands)
    groups = np.array_split(np.arange(problem.rows), min(problem.rows, _MOST_GROUPS))
    shape = len(groups), islands, _DRAWS_A_ROUND // islands
    plain, theta = Tilt(None, None, np.zeros(problem.rows), watch=watch), 0.0
    for number in range(count):
        shared = scores[:, number].repeat(shape[-1], axis=1)
        drawn = [pool.draw_tilted(shared, plain, rows, number * _DRAWS_A_ROUND) for rows in groups]
        values = np.stack([each.values for each in drawn], axis=1).reshape(-1, *shape)
        is_kept = np.stack([each.counts == 0 for each in drawn]).reshape(shape) & np.isfinite(values[k])
        sums = np.where(is_kept, sign * values[k], 0)
        theta = theta or _tilt(sums, is_kept, sign * event.threshold)
        totals, weights = _resample(values, theta * sums, is_kept, random)
        weights /= mixture.ratios(scores[:, number]).sum(axis=0)[:, None]
        yield float(np.where(event.holds(totals[k]) & counts(totals), weights.reshape(-1), 0).mean())


def _weights(exponents: Floats, is_kept: Mask) -> tuple[Floats, Floats]:
    """Return weights whose mean along the last axis is 1, and the logarithm of what it was."""
    largest = exponents.max(axis=-1, keepdims=True, where=is_kept, initial=-1e300)
    weights = np.exp(np.where(is_kept, exponents - largest, -700))
    means = weights.mean(axis=-1, keepdims=True)
    return weights / means, largest + np.log(means)


def _tilt(sums: Floats, is_kept: Mask, target: float) -> float:
    """Find the θ at which the total's mean is `target`. Return 0 if no tilt of these draws gets there."""
    from scipy.optimize import brentq

    def miss(theta: float) -> float:
        return float((_weights(theta * sums, is_kept)[0] * sums).mean(axis=(1, 2)).sum() - target)

    rises = sums - sums.mean(axis=-1, keepdims=True)
    most = _MOST_TILT / max(float(rises.max(where=is_kept, initial=0)), 1e-300)
    return float(brentq(miss, 0, most, rtol=0.02)) if miss(0) < 0 < miss(most) else 0.0


def _resample(
    values: Floats, exponents: Floats, is_kept: Mask, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw each group's `values`, (results, groups, islands, draws), anew. Return the totals and their weights."""
    weights, logs = _weights(exponents, is_kept)
    # Systematic resampling (Kitagawa, 1996) keeps the order, so it is followed by a shuffle.
    ends = np.minimum(np.floor(weights.cumsum(axis=-1) + random.random(logs.shape)), weights.shape[-1])
    ends[..., -1] = weights.shape[-1]
    copies = np.diff(ends, prepend=0).astype(int).reshape(-1)
    chosen = random.permuted(np.arange(weights.size).repeat(copies).reshape(weights.shape), axis=-1)
    totals = values.reshape(len(values), -1)[:, chosen].sum(axis=1).reshape(len(values), -1)
    return totals, np.exp((logs - exponents.reshape(-1)[chosen]).sum(axis=0))
