"""Small probabilities of a pooled result, by importance sampling.

That any row passes a threshold is sampled from a mixture with a part for each row, centred on that row's design
point. That all rows pass it is sampled with each row at its conditional mean. A total may get far by a little
from every row, or by much from one row with a heavy tail, so its mixture has both. Where the formula is rough, slopes
do not show every region, so some draws are spread wide instead, and some are left plain.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Mask, Value
from .design_points import FARTHEST, ITERATIONS, Bounds, design_points, inner, linearise
from .failure import allowed_error
from .pool import Pool, Tilt, Watch, more_draws, row_chances
from .pooled_mixture import Mixture
from .pooled_problem import Event, PooledProblem
from .pooled_resampling import resampled_probability
from .sample_figures import replicate_averages
from .sums import Estimate, standard_error

_FIRST_DRAWS, _ADAPTATIONS = 4096, 3
_MOST_WITHOUT_A_HIT = 2**16
#: A total that would need more tilted draws than this is resampled, if its rows are rough.
_MOST_FOR_A_TOTAL = 2**18
#: The share of plain draws, for the regions that the shared scores reach alone; and that of a total's scouts.
_PLAIN, _SCOUTS = 0.25, 0.5


def tail_probability(
    pool: Pool,
    event: Event,
    own: Estimate | None,
    means: Floats,
    counts: Callable[[Floats], Mask],
    is_rough: bool,
    most: int,
) -> tuple[float, float]:
    """Return the probability, and its error, of the draws in `event` whose values (results, draws) `counts` picks.

    `own` is each row's probability of the event, or None for a total, and `means` its mean. If no draw reaches
    the event, the error is infinite.
    """
    problem = pool.problem
    if own is None:
        centre, tilt = _total(problem, event, means)
    elif event.needs_one_row(problem.across):
        centre, tilt = _any(problem, event, own.value)
    else:
        centre, tilt = _all(problem, event)
    # Where nothing gave a direction, the draws are plain ones, and only more of them can find the event.
    is_plain = not any(each is not None and each.any() for each in (centre, tilt.together, tilt.single))
    watch, mixture = tilt.watch or Watch(event, event.threshold), Mixture(centre[None], is_rough)
    tilt = (_defensive(problem, tilt) if is_rough else tilt)._replace(watch=watch)
    may_resample = is_rough and problem.is_total and len(problem.distributions) > problem.shared
    draws, adaptations = _FIRST_DRAWS, _ADAPTATIONS if problem.shared else 0
    while True:
        sample = _Sample.drawn(pool, event, mixture, tilt, counts, draws)
        whole = float(sample.weights.mean())
        if whole > 0 and adaptations:
            mixture, adaptations = mixture.adapted(sample.scores, sample.weights), adaptations - 1
            continue
        value, error = _mean_and_error(sample.counted, sample.weights) if whole > 0 else (0.0, math.inf)
        excess = error / float(allowed_error(np.asarray(whole), pool.sampling.tolerance))
        is_roughly_known = error < 0.2 * whole
        if excess <= 1 and is_roughly_known:
            break
        if problem.shared and whole > 0:
            before, mixture = len(mixture.centres), mixture.adapted(sample.scores, sample.weights)
            if len(mixture.centres) > before:
                continue
            if before == 1 and draws >= _MOST_WITHOUT_A_HIT:  # the scouts have found no other region
                mixture, tilt = mixture._replace(has_scouts=False), tilt._replace(plain=0.0)
        is_slow = draws >= most or not is_roughly_known or draws * excess**2 > _MOST_FOR_A_TOTAL
        if may_resample and is_slow and draws >= min(_MOST_WITHOUT_A_HIT, most):
            rival = error * math.sqrt(draws) / whole if whole > 0 else math.inf
            rest, doubt = resampled_probability(pool, event, watch, mixture, counts, rival, most)
            if math.isfinite(doubt):
                alone, own_doubt = sample.by_one_row()
                return rest + alone, math.hypot(doubt, own_doubt)
            may_resample = False
        if draws >= (most if whole > 0 or is_plain else min(_MOST_WITHOUT_A_HIT, most)):
            break
        draws = min(more_draws(draws, min(excess, 4)) if whole > 0 else 4 * draws, most)
    if own is not None and tilt.single is not None and whole > 0 and (scale := sample.shortage(own)) > 1:
        return value * scale, math.hypot(error * scale, value * (scale - 1) / 4)
    return value, error


class _Sample(NamedTuple):
    """For each draw: its shared scores, its weight if it is in the event, and the same if it is also picked."""

    scores: Floats
    weights: Floats
    counted: Floats
    #: How many of its rows the Watch counted.
    rows_beyond: Floats

    @staticmethod
    def drawn(
        pool: Pool, event: Event, mixture: Mixture, tilt: Tilt, counts: Callable[[Floats], Mask], draws: int
    ) -> "_Sample":
        scores = mixture.draw(pool.sampling, draws)
        values, ratios, rows_beyond = pool.draw_tilted(scores, tilt)
        with np.errstate(divide="ignore"):
            weights = 1 / (ratios * mixture.ratios(scores).sum(axis=0))
        weights = np.where(event.holds(values[list(pool.problem.models).index(event.name)]), weights, 0)
        return _Sample(scores, weights, np.where(counts(values), weights, 0), rows_beyond)

    def by_one_row(self) -> tuple[float, float]:
        """The part that resampling leaves out, where one row takes the total there. That may be very rare."""
        weights = np.where(self.rows_beyond > 0, self.counted, 0)
        return _mean_and_error(weights, weights) if weights.any() else (0.0, 0.0)

    def shortage(self, own: Estimate) -> float:
        """The expected number of rows in the event is known. Return it over that seen, if a region was missed."""
        expected, seen = own.value.sum(), replicate_averages(self.weights * self.rows_beyond)
        is_missed = seen.mean() + 3 * (standard_error(seen) + own.error.sum()) < expected < 1
        return float(expected / seen.mean()) if is_missed else 1.0


def _mean_and_error(counted: Floats, weights: Floats) -> tuple[float, float]:
    """The error includes what one more draw of the usual weight would add."""
    one_draw = np.square(weights).sum() / (len(weights) * weights.sum())
    return float(counted.mean()), float(np.hypot(standard_error(replicate_averages(counted)), one_draw))


def _defensive(problem: PooledProblem, tilt: Tilt) -> Tilt:
    """Add scouts to the draws that pick one row, and plain draws if anything is shared."""
    if len(problem.distributions) == problem.shared:
        return tilt
    chances, plain = tilt.chances, _PLAIN if problem.shared else 0.0
    if problem.is_total and tilt.single is None:
        chances = np.full(problem.rows, _SCOUTS / problem.rows)
    return tilt._replace(chances=chances * (1 - plain), plain=plain, has_scouts=bool(chances.any()))


def _split(problem: PooledProblem, points: Floats) -> tuple[Floats, Floats]:
    return points[: problem.shared], points[problem.shared :]


def _total(problem: PooledProblem, event: Event, means: Floats) -> tuple[Floats, Tilt]:
    from scipy.special import ndtr

    rows, k = np.arange(problem.rows), list(problem.models).index(event.name)
    target = event.threshold * (problem.rows if problem.across == "mean" else 1)
    points = np.zeros((len(problem.distributions), problem.rows))
    shared, own = _split(problem, points)
    medians = linearise(problem, rows, points)[0][k]
    means = means if np.isfinite(means).all() else medians
    # Many rows add up to their means, whatever the point that they scatter about.
    skew = np.nansum(means - medians)
    for _ in range(ITERATIONS):
        values, slopes = (each[k] for each in linearise(problem, rows, points))
        common, single = _split(problem, slopes)
        common = common.sum(axis=1, keepdims=True)
        length = np.sqrt(np.square(common).sum() + np.square(single).sum())
        if not length > 0:
            break
        distance = np.clip(
            (target - skew - np.nansum(values) + (slopes * points).sum()) / length, -FARTHEST, FARTHEST
        )
        shared[:], own[:] = common * (distance / length), single * (distance / length)
    # One row takes the total there by itself at these values, with the others at their means or their medians.
    by_means, by_medians = (target - (np.nansum(each) - each) for each in (means, medians))
    watch = Watch(event, (np.fmin if event.is_below else np.fmax)(by_means, by_medians))
    _, jumps = _split(problem, _row_points(problem, event, by_means))
    distances = np.sqrt(inner(jumps, jumps))
    if not len(jumps) or distances.min() > FARTHEST - 0.01:
        return shared[:, 0], Tilt(own, None, np.zeros(problem.rows), watch=watch)
    return shared[:, 0], Tilt(own, jumps, row_chances(ndtr(-distances)) / 2, watch=watch)


def _row_points(problem: PooledProblem, event: Event, threshold: Value) -> Floats:
    end = np.full(problem.rows, threshold)
    bounds = Bounds(None, end) if event.is_below else Bounds(end, None)
    return design_points(problem, np.arange(problem.rows), {event.name: bounds})


def _any(problem: PooledProblem, event: Event, own: Floats) -> tuple[Floats, Tilt]:
    shared, single = _split(problem, _row_points(problem, event, event.threshold))
    return np.average(shared, axis=1, weights=own + 1e-300), Tilt(None, single, row_chances(own))


def _all(problem: PooledProblem, event: Event) -> tuple[Floats, Tilt]:
    """With each row's margin made linear, find the likeliest shared scores at which every row is in the event."""
    from scipy.optimize import minimize
    from scipy.special import log_ndtr

    points, sign = _row_points(problem, event, event.threshold), -1 if event.is_below else 1
    k = list(problem.models).index(event.name)
    values, slopes = (each[k] for each in linearise(problem, np.arange(problem.rows), points))
    margins = sign * (values - inner(slopes, points) - event.threshold)
    common, single = _split(problem, sign * slopes)
    spreads = np.sqrt(inner(single, single) + 1e-4 * inner(common, common)) + 1e-100

    def scores(shared: Floats) -> Floats:
        linear: Floats = margins + (shared[:, None] * common).sum(axis=0)
        return np.clip(linear / spreads, -1e6, 1e6)

    def cost(shared: Floats) -> float:
        return float(shared @ shared / 2 - log_ndtr(scores(shared)).sum())

    shared = minimize(cost, np.zeros(problem.shared)).x if problem.shared else np.zeros(0)
    z = np.maximum(scores(shared), -FARTHEST)
    conditional_means = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
    return shared, Tilt(single * (conditional_means / spreads), None, np.zeros(problem.rows))
