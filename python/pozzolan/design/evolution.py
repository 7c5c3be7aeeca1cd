"""An evolution strategy on several islands at once, so that each generation is one batch for the engine.

Each island keeps its best mixes, the elite, and draws new ones from a normal distribution fitted to them, as in
the cross-entropy method (Rubinstein, 1999). The covariance is taken about the previous centre, as in CMA-ES
(Hansen and Ostermeier, 2001), so that it stretches along a limit. No slopes are needed, so jumps do no harm.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..datatypes import Array
from .population import Population
from .space import DIGITS, SearchSpace

#: From points, the numbers of their islands and the mix that each island's must beat (or None), to mixes.
Assess: TypeAlias = Callable[[Array, Array, Population | None], Population]
#: Makes the costly tests on the first few mixes of each island, amends them, and tells whether it did.
Verify: TypeAlias = Callable[[Population, int], bool]

#: Islands start at least this far apart, in spans, and merge when their leaders come this near.
_APART, _MERGED = 0.2, 0.1
#: The survey is cut into cells, and only the best mixes of this many may start an island.
_CONTENDERS, _MOST_ISLANDS = 128, 16
#: Each step is stretched by a random factor in this range. With a narrower one, the elite can stall at a limit.
_STRETCH = 0.5, 2.2
_MOST_GENERATIONS = 200


class EvolutionStrategy:
    """Islands are the first axis of a population, and each one's elite the second, best first."""

    def __init__(self, space: SearchSpace, random: np.random.Generator, verify: Verify) -> None:
        self.space, self.random, self.verify = space, random, verify
        #: Two islands get that many offspring each. More islands share them.
        self.elite_size, self.offspring = 4 + 6 * len(space.names), 100 * len(space.names)

    def islands_from(self, survey: Population) -> Population:
        """Return an island around each good mix that has no better one near it."""
        space, points = self.space, survey.points
        ranked = points[survey.ranking()]
        best_of_cells = np.sort(np.unique(space.cells(ranked), return_index=True)[1])
        best = ranked[best_of_cells[: _CONTENDERS * (4 if space.lists else 1)]]
        has_better_near = np.tril(space.distance(best[:, None], best) <= _APART, -1).any(axis=1)
        seeds = best[~has_better_near][: _MOST_ISLANDS * (2 if space.lists else 1)]
        nearest = np.argsort(space.distance(points, seeds[:, None]), axis=1)
        return survey[nearest[:, np.arange(self.elite_size) % len(points)]]

    def evolve(
        self, islands: Population, assess: Assess, precision: float, radius: float = 0
    ) -> tuple[Population, Array]:
        """Improve islands until their objectives are level to `precision`, as a share.

        The first steps reach `radius` spans further than the islands do. Return the islands that stayed in the
        contest, and their numbers.
        """
        numbers, islands = np.arange(len(islands)), self._best(islands)
        centres = islands.points.mean(axis=1, keepdims=True)
        kept, idle = np.ones(len(islands), bool), np.zeros(len(islands), int)
        running = numbers
        for generation in range(_MOST_GENERATIONS):
            elite = islands[running]
            trials = self._sample(elite.points, centres[running], radius / 2**generation)
            centres[running] = elite.points.mean(axis=1, keepdims=True)
            better = self._best(elite.joined(assess(trials, running, elite[:, -1:])))
            islands.table[running] = better.table

            is_idle = better[:, 0].is_level_with(elite[:, 0], precision)
            idle[running] = np.where(is_idle, idle[running] + 1, 0)
            is_level = better[:, 0].is_level_with(better[:, self.elite_size // 2], precision)
            is_done = (is_level & is_idle) | (idle[running] > 2 + len(self.space.names))
            if np.count_nonzero(kept) > 1:
                kept &= ~self._dominated(islands, kept)
            running = running[kept[running] & ~is_done]
            if not len(running):
                break
        return islands[kept], numbers[kept]

    def _best(self, mixes: Population) -> Population:
        mixes = self._sorted(mixes, 3 * self.elite_size)
        while self.verify(mixes, 1 + self.elite_size // 8):
            mixes = self._sorted(mixes, 3 * self.elite_size)
        return mixes[:, : self.elite_size]

    def _sorted(self, mixes: Population, count: int) -> Population:
        rows = np.arange(len(mixes))[:, None]
        order = mixes.ranking()
        if self.space.discrete.any():
            # Copies of one mix would soon fill the elite, and end the search.
            points = mixes.points[rows, order]
            is_copy = np.zeros(order.shape, bool)
            is_copy[:, 1:] = (points[:, 1:] == points[:, :-1]).all(axis=-1)
            order = order[rows, np.argsort(is_copy, kind="stable")]
        return mixes[rows, order[:, :count]]

    def _sample(self, elite: Array, centres: Array, radius: float) -> Array:
        space, random = self.space, self.random
        count = max(min(self.offspring, 2 * self.offspring // len(elite)), self.offspring // 4)
        shape = len(elite), count, len(space.names)
        deviations = (elite - centres) / space.span
        covariance = deviations.mT @ deviations / self.elite_size
        variances = 1e-10 * np.diagonal(covariance, axis1=1, axis2=2) + 1e-40
        variances += (radius * ~space.listed) ** 2 + (0.3 * space.step / space.span) ** 2
        factor = np.linalg.cholesky(covariance + variances[:, None] * np.eye(shape[2]))
        steps = (random.standard_normal(shape[1:]) * random.uniform(*_STRETCH, (shape[1], 1))) @ factor.mT
        middle = elite[:, : self.elite_size // 2].mean(axis=1, keepdims=True)
        trials = middle + steps * space.span
        # A tenth of the steps are short ones from the leader, which may be far from the middle.
        tenth = count // 10
        trials[:, :tenth] = elite[:, :1] + 0.3 * steps[:, :tenth] * space.span

        # Most of those that pass a bound stop short of it, so that they do not all end on one face.
        chance = random.random(shape[1:])
        stopped = np.minimum(np.maximum(trials, space.low), space.high)
        short = middle + (stopped - middle) * chance
        trials = np.where((stopped != trials) & (chance > 0.3) & ~space.discrete, short, stopped)
        # Optima tend to lie at a bound or a round number, so some coordinates try those.
        end = np.where(middle - space.low < space.high - middle, space.low, space.high)
        trials = np.where((chance < 0.05) & (np.abs(middle - end) < 0.02 * space.span), end, trials)
        return space.snap(trials, np.where(chance > 0.94, 2 + (1000 * chance).astype(int) % 3, DIGITS))

    def _dominated(self, islands: Population, kept: Array) -> Array:
        """Tell which islands have met a better one, or are too far behind to catch up."""
        leaders, passing = islands[:, 0], islands.passes
        place = np.argsort(leaders.ranking())
        met = self.space.distance(leaders.points[:, None], leaders.points) < _MERGED
        merged = (met & (place[:, None] > place) & kept).any(axis=1)
        cheapest = leaders.objective.min(where=passing[:, 0], initial=np.inf)
        objectives = np.where(passing, islands.objective, 0)
        # Islands differ a little in the bias of their margins, so a close second stays.
        hope = objectives[:, 0] - 5 * np.ptp(objectives, axis=1) - 0.02 * np.abs(objectives[:, 0])
        return np.asarray(merged | (passing.all(axis=1) & (hope > cheapest)))
