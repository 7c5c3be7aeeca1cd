"""Quantiles of a pooled result that lie too far out for its plain draws.

Each is a root of the tail's probability, which importance sampling gives. The secant method finds it, on the scale of
normal scores, where a tail is nearly straight.
"""

import math
from statistics import NormalDist

import numpy as np

from ... import _core
from ...datatypes import Array, Floats, Mask
from ..results import Results
from .pool import Pool
from .pooled_problem import Event
from .pooled_tails import tail_probability
from .sums import Estimate

#: A quantile is far if its level is this near to 0 or 1.
FAR_LEVEL = 0.005
#: The search starts from the plain draws' quantiles at these levels.
_STARTS = 0.05, 0.005
_MOST_STEPS = 12
#: Once a probability is within this factor of the level, its threshold is near enough to correct along the slope.
_NEAR = 1.3
_NORMAL = NormalDist()


def far_quantile(
    pool: Pool, name: str, level: float, plain: Floats, rows: Results[Array], is_rough: bool, most: int
) -> tuple[float, float] | None:
    """Return the quantile and its error; or None if the tail is not continuous, or the search fails."""
    is_below, rare = level < 0.5, min(level, 1 - level)
    ordered = np.sort(plain) if is_below else -np.sort(-plain)
    if not np.diff(ordered[: int(_STARTS[0] * len(plain)) + 1]).all():
        return None
    #: Thresholds, with the normal scores of their probabilities.
    points = [(float(ordered[int(each * len(plain))]), _NORMAL.inv_cdf(each)) for each in _STARTS]
    target, tolerance, spread = (
        _NORMAL.inv_cdf(rare),
        0.05,
        float(np.subtract(*np.quantile(plain, [0.84, 0.16]))) / 2,
    )
    slope = (points[1][0] - points[0][0]) / (points[1][1] - points[0][1])
    threshold = points[1][0] + slope * max(target - points[1][1], -1)
    for _ in range(_MOST_STEPS):
        event = Event(name, is_below, threshold)
        value, error = _probability(pool, event, rows, tolerance, is_rough, most)
        if not 0 < value < 0.5:  # past the end of the distribution
            threshold = (threshold + points[-1][0]) / 2
            continue
        score = _NORMAL.inv_cdf(value)
        # Over a short distance, the slope would be mostly noise.
        if others := [each for each in points if abs(each[1] - score) > 0.15]:
            other, its_score = min(others, key=lambda each: abs(each[1] - score))
            slope = (threshold - other) / (score - its_score)
        points.append((threshold, score))
        correction = slope * max(target - score, -1)
        threshold += correction
        if not rare / _NEAR < value < rare * _NEAR:
            continue
        noise = abs(slope) * error / _NORMAL.pdf(score)
        allowed = float(_core.joint.location_tolerance(np.asarray(threshold), spread))
        if pool.sampling.tolerance:
            allowed = min(allowed, pool.sampling.tolerance * max(abs(threshold), 0.1 * spread))
        # The slope is that of a chord, and may be a third off.
        if (doubt := math.hypot(noise, correction / 3)) <= allowed or error > 1.5 * tolerance * value:
            return threshold, doubt
        tolerance = min(tolerance, 0.8 * allowed / noise * error / value)
    return None


def _probability(
    pool: Pool, event: Event, rows: Results[Array], tolerance: float, is_rough: bool, most: int
) -> tuple[float, float]:
    from scipy.special import ndtr

    own, means = None, rows.values.mean
    if not pool.problem.is_total:
        # A row's own probability only sets its share of the draws, so a rough one will do.
        with np.errstate(all="ignore"):
            scores = (event.threshold - means) / rows.values.std * (1 if event.is_below else -1)
        own = Estimate(np.nan_to_num(ndtr(scores), nan=0.5), np.full(len(means), np.inf))
    finer = pool._replace(sampling=pool.sampling._replace(tolerance=tolerance))
    return tail_probability(finer, event, own, means, _all_draws, is_rough, most)


def _all_draws(values: Floats) -> Mask:
    return np.ones(values.shape[1], bool)
