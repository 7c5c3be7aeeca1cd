"""The part of a pooled result's mean and variance that lies in jumps too rare for its plain draws.

The plain draws are held within a few standard deviations. What lies beyond is found by importance sampling, in
which the shared scores, or those of one row, are spread wide.
"""

from typing import NamedTuple

import numpy as np

from ...datatypes import Array, Floats
from ..results import Results
from .design_points import Bounds, design_points
from .pool import Pool, Tilt, more_draws, row_chances
from .pooled_mixture import Mixture
from .pooled_problem import PooledProblem
from .sample_figures import replicate_averages, shortfall, summarise
from .sums import Estimate, standard_error

_FIRST_DRAWS, _ADAPTATIONS = 8192, 2
#: The plain draws are held this many times as far out as their 1% and 99% quantiles, which is 5 sd of a normal.
_BULK = 2.15
#: The far part's errors may take this share of what is allowed.
SHARE_OF_ERROR = 0.7
#: The share of the draws that change one row.
_ONE_ROW = 0.75


class FarMoments(NamedTuple):
    """What the first two moments about `centre` gain when the result is not held from `low` to `high`."""

    centre: float
    low: float
    high: float
    gains: Estimate
    #: The ratio of the errors that it brings to those that are allowed.
    shortfall: float

    def held(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)

    def add_to(self, results: Results[Array]) -> None:
        """Amend the mean and the sd of draws that were `held`."""
        values, errors, (gains, doubts) = results.values, results.errors, self.gains
        offset = values.mean[0] - self.centre
        std = np.sqrt(max(values.std[0] ** 2 + offset**2 + gains[1] - (offset + gains[0]) ** 2, 0))
        values.mean[0], errors.mean[0] = values.mean[0] + gains[0], np.hypot(errors.mean[0], doubts[0])
        errors.std[0] = np.hypot(values.std[0] * errors.std[0], doubts[1] / 2) / std if std else 0
        values.std[0] = std


def far_moments(pool: Pool, name: str, plain: Floats, rows: Results[Array], most: int) -> FarMoments:
    """`plain` holds some draws of the pooled result, and `rows` the results of each row alone."""
    problem, sampler = pool.problem, _Sampler(pool, name, plain, bool(np.isfinite(rows.values.std).all()))
    has_own = len(problem.distributions) > problem.shared
    # A row that jumps has more variance than the others, or at least took the estimator more draws.
    chances = (row_chances(np.nan_to_num(rows.values.std) ** 2) + row_chances(rows.draws)) / 2
    tilt = Tilt(None, None, chances * (_ONE_ROW if has_own else 0), has_scouts=has_own)
    mixture, draws = Mixture(np.zeros((1, problem.shared)), has_scouts=True), min(_FIRST_DRAWS, most)
    found = sampler.draw(mixture, tilt, draws)
    for _ in range(_ADAPTATIONS if problem.shared else 0):
        if not found.is_accurate:
            mixture = mixture.adapted(found.scores, found.squares)
            found = sampler.draw(mixture, tilt, draws)
    if has_own and not found.is_accurate:
        aimed = tilt._replace(single=_towards_the_jump(problem, name, found, rows.values.mean))
        if (trial := sampler.draw(mixture, aimed, draws)).far.shortfall < found.far.shortfall:
            tilt, found = aimed, trial
    while not found.is_accurate and draws < most:
        draws = min(more_draws(draws, min(found.far.shortfall / SHARE_OF_ERROR, 2)), most)
        mixture = mixture.adapted(found.scores, found.squares) if problem.shared else mixture
        found = sampler.draw(mixture, tilt, draws)
    return found.far


class _Round(NamedTuple):
    far: FarMoments
    #: For each draw: its shared scores, its distance from the centre, and what it adds to the second moment.
    scores: Floats
    deviations: Floats
    squares: Floats

    @property
    def is_accurate(self) -> bool:
        return self.far.shortfall <= SHARE_OF_ERROR


class _Sampler:
    def __init__(self, pool: Pool, name: str, plain: Floats, has_variance: bool) -> None:
        self.pool, self.place, self.has_variance = pool, list(pool.problem.models).index(name), has_variance
        low, centre, high = np.quantile(plain, [0.01, 0.5, 0.99]).tolist()
        ends = centre + _BULK * (low - centre), centre + _BULK * (high - centre)
        self.blank = FarMoments(centre, *ends, Estimate(np.zeros(2), np.zeros(2)), 0.0)
        self.bulk = self.blank.held(plain)

    def draw(self, mixture: Mixture, tilt: Tilt, count: int) -> _Round:
        scores = mixture.draw(self.pool.sampling, count)
        values, ratios, _ = self.pool.draw_tilted(scores, tilt)
        whole = values[self.place] - self.blank.centre
        held = self.blank.held(values[self.place]) - self.blank.centre
        with np.errstate(all="ignore"):
            terms = np.array([whole - held, whole**2 - held**2]) / (
                ratios * mixture.ratios(scores).sum(axis=0)
            )
        # Scouts go where no plain draw would, and the formula may have no value there.
        terms[:, ~np.isfinite(terms).all(axis=0)] = 0
        replicates = np.array(list(map(replicate_averages, terms)))
        far = self.blank._replace(gains=Estimate(replicates.mean(axis=1), standard_error(replicates)))

        results = summarise(self.bulk, self.bulk, (), keep=False)
        results.errors.table[:] = 0
        far.add_to(results)
        if not self.has_variance:
            results.errors.std[0] = 0
        return _Round(far._replace(shortfall=shortfall(results, self.pool.sampling)), scores, whole, terms[1])


def _towards_the_jump(problem: PooledProblem, name: str, found: _Round, means: Floats) -> Floats:
    """Return each row's own likeliest scores at which it takes the result halfway to where the variance lies."""
    halfway = found.deviations[found.squares.argmax()] / 2
    if problem.is_total:
        ends = means + halfway * (problem.rows if problem.across == "mean" else 1)
    else:
        ends = np.full(problem.rows, found.far.centre + halfway)
    bounds = Bounds(None, ends) if halfway < 0 else Bounds(ends, None)
    return design_points(problem, np.arange(problem.rows), {name: bounds})[problem.shared :]
