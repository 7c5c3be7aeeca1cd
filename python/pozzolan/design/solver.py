"""Solving a design problem: search on few draws, correct on many, and confirm on fresh ones."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array
from ..errors import InfeasibleError
from ..notes import Note
from .demands import Demand
from .evolution import EvolutionStrategy
from .margins import FINE, MEDIUM, ROUGH, USUAL, Effort
from .population import Population
from .problem import DesignProblem
from .results import Optimum
from .siblings import siblings

#: A demand counts as met if it is this many standard errors clear.
_CLEARANCE = 4
_MOST_ROUNDS, _MOST_CONTENDERS, _MOST_CONFIRMATIONS = 12, 4, 4
#: The share to which the objective is found: before the bias of the search is known, and after.
_FIRST_PRECISION, _LAST_PRECISION = 1e-2, 1e-4
#: A demand whose margin is under this share of its threshold may be what holds a mix back.
_NEAR = 0.01
#: One whose margin is surely over this share cannot decide, so it is not measured finely.
_FAR = 0.05
#: Of a survey, the points that are kept in each cell, and those that are checked against a hull in full.
_MOST_IN_A_CELL, _MOST_EXAMINED = 16, 512


class Goal(NamedTuple):
    """What one search looks for. With `strongest`, the least margin of those demands takes the objective's place."""

    demands: Sequence[Demand]
    strongest: Sequence[Demand] = ()


class Finalist(NamedTuple):
    """A mix that was measured on many draws. Its own margin is the one that it surely has."""

    mix: Population
    #: For each demand: the margin, its standard error, and the effort that they took.
    margins: Array
    errors: Array
    efforts: list[Effort]


class Solver:
    def __init__(self, problem: DesignProblem) -> None:
        self.problem, self.space = problem, problem.space
        self.constraints, self.estimator = problem.constraints, problem.estimator
        random = np.random.default_rng(self.estimator.seed)
        self.strategy = EvolutionStrategy(self.space, random, self._verify)
        self.survey = self._thinned(problem.survey(1024 * min(len(self.space.names), 4), random))
        #: Looking for cliffs is slow, so the search starts to do so only once it has come to one.
        self._minds_cliffs = False

    def solve(self, demands: Sequence[Demand]) -> Optimum[Any]:
        """Return the cheapest mix that meets the demands, or raise with the nearest."""
        for batch in range(1, _MOST_CONFIRMATIONS + 1):
            best = self._best(Goal(demands), _CLEARANCE * batch)
            optimum = self._report(best, demands, batch)
            if not best.mix.passes:
                break
            if optimum.is_met:
                return optimum
        raise InfeasibleError(optimum.shortfall(self._conflict(demands)))

    def reach(self, swept: Sequence[Demand], others: Sequence[Demand], is_strongest: bool) -> Optimum[Any]:
        """Return the cheapest or the strongest mix that meets `others`, rated at what it reaches for `swept`.

        The demands of `swept` are those of one result, with one threshold.
        """
        best = self._best(Goal(others, swept if is_strongest else ()), 2 * _CLEARANCE).mix
        if not best.passes:
            self.solve(others)
        margins, errors = self._margins(best.points[None], swept, FINE)
        spare = float((margins - 2 * _CLEARANCE * errors).min())
        rated = [
            each._replace(at_least=each.at_least + spare, at_most=each.at_most - spare) for each in swept
        ]
        demands = self.problem.in_order([*rated, *others])
        margins, errors, efforts = self._measure(best.points[None], demands, _CLEARANCE)
        return self._report(Finalist(best, margins[0], errors[0], efforts), demands, 1)

    def _thinned(self, survey: Array) -> Array:
        """Keep a few points in each cell, the allowed ones first. The limits are quick to test, but not the demands."""
        if self.space.is_small:
            return survey
        planned, cells = self.constraints.planned(survey), self.space.cells(survey)
        violations = self.constraints.violations(planned).sum(axis=0)
        if self.constraints.regions:
            self.constraints.examine(survey[violations == 0][:_MOST_EXAMINED])
            valid = {name: column[violations == 0] for name, column in planned.items()}
            violations[violations == 0] = self.constraints.untested(valid) * 1e-9
        order = np.lexsort((violations, cells))
        places = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        return np.asarray(survey[order[places < _MOST_IN_A_CELL]])

    def _conflict(self, demands: Sequence[Demand]) -> list[str]:
        """Name results whose demands cannot all be met, although any fewer can: a deletion filter (Chinneck)."""
        names = list(dict.fromkeys(each.name for each in demands))
        for name in names.copy():
            rest = [each for each in demands if each.name in names and each.name != name]
            if rest and not self._best(Goal(rest), _CLEARANCE, first_will_do=True).mix.passes:
                names.remove(name)
        return names

    def _best(self, goal: Goal, clearance: float, first_will_do: bool = False) -> Finalist:
        """Search, and return the best mix.

        The search takes few draws, which bias the margins of neighbouring mixes alike. So each round measures
        that bias at its leaders, on many draws, and the next takes it off as an offset for each island.
        """
        scales = np.array([each.scale for each in goal.demands])
        offsets = np.zeros((1, len(scales)))
        survey = self._assess(goal, offsets, self.survey[None], np.zeros(1, int), None, is_survey=True)[0]
        islands = self.strategy.islands_from(survey)
        offsets = offsets.repeat(len(islands), axis=0)
        finalists: list[Finalist] = []
        for attempt in range(_MOST_ROUNDS):
            assess = partial(self._assess, goal, offsets)
            precision, radius = (_LAST_PRECISION, 1e-3) if attempt else (_FIRST_PRECISION, 0)
            if attempt:  # the offsets have changed
                islands = assess(islands.points, np.arange(len(islands)), None)
            islands, numbers = self.strategy.evolve(islands, assess, precision, radius)
            first, *others = islands[:, 0].ranking()[:_MOST_CONTENDERS]
            order = [first, *(k for k in others if islands.violation[k, 0] == 0)]
            leaders, offsets = islands[order, 0], offsets[numbers[order]]
            if leaders.violation[0] and not attempt:
                islands = islands[order]
                continue
            if leaders.violation[0]:
                raise InfeasibleError(self.constraints.nothing_allowed(leaders.points[0]))
            if not self._minds_cliffs and self._cliffs(leaders.points, [*goal.demands, *goal.strongest]):
                self._minds_cliffs = True
                return self._best(goal, clearance, first_will_do)

            margins, errors, efforts = self._measure(leaders.points, goal.demands, clearance)
            for k in np.flatnonzero(margins[0] == -np.inf).tolist():
                self.estimator.refuse_undefined(goal.demands[k], self.space.values(leaders.points[0]))
            surely = margins - clearance * errors
            sure = Population(leaders.table.copy())
            sure.margin[...] = (surely / scales).min(axis=1, initial=np.inf)
            finalists += [Finalist(sure[k], margins[k], errors[k], efforts) for k in range(len(sure))]
            best = finalists[int(Population(np.array([each.mix.table for each in finalists])).ranking()[0])]
            if first_will_do and best.mix.passes:
                break

            is_defined = sure.margin > -np.inf
            rough, noise = self._margins(leaders.points[is_defined], goal.demands, ROUGH)
            leaders, sure, offsets = leaders[is_defined], sure[is_defined], offsets[is_defined]
            bias = rough - surely[is_defined]
            # The bias changes a little from mix to mix, so the next round aims beyond it.
            slack = np.maximum(2 * errors[is_defined] + 0.1 * noise, 2e-5 * scales) * 1.5**attempt
            slack[bias == 0] = 0
            is_too_strict = (offsets > bias + 2 * slack) & (rough - offsets < _NEAR * scales)
            is_misled = is_too_strict.any(axis=1) | (leaders.passes & ~sure.passes)
            is_promising = (leaders.objective <= best.mix.objective) | ~best.mix.passes
            again = (is_misled & is_promising) | (attempt == 0)
            if not again.any():
                break
            islands, offsets = islands[order][is_defined][again], (bias + slack)[again]
        return best

    def _assess(
        self,
        goal: Goal,
        offsets: Array,
        points: Array,
        islands: Array,
        bars: Population | None,
        is_survey: bool = False,
    ) -> Population:
        """Assess a row of points for each of `islands`, the cheap tests first.

        A mix that cannot beat its island's bar is left unfinished, with a margin of -inf.
        """
        constraints, shape = self.constraints, points.shape[:-1]
        flat = points.reshape(-1, points.shape[-1])
        mixes = Population.at(flat if is_survey else constraints.project(flat))
        shaped, planned = Population(mixes.table.reshape(*shape, -1)), constraints.planned(mixes.points)
        mixes.violation[...] = constraints.violations(planned).sum(axis=0)
        mixes.objective[...] = -np.inf if goal.strongest else constraints.objective(planned)
        is_open = mixes.violation == 0

        def hopeful() -> tuple[Array, dict[str, Array]]:
            if bars is not None:
                is_open[~shaped.rivals(bars).reshape(-1)] = False
            rows = np.flatnonzero(is_open & (mixes.violation == 0))
            return rows, {name: column[rows] for name, column in planned.items()}

        if constraints.regions:
            # Any mix outside only the hulls is nearer to being allowed than one outside the other limits.
            mixes.violation[~is_open] += 1
            rows, part = hopeful()
            mixes.violation[rows] = constraints.untested(part)
        for group in self.estimator.groups(goal.demands):
            (rows, part), demands = hopeful(), [goal.demands[k] for k in group]
            margins = self._rough_margins(demands, part) - offsets[:, group][islands[rows // shape[1]]]
            least = (margins / [each.scale for each in demands]).min(axis=1)
            mixes.margin[rows] = np.minimum(mixes.margin[rows], least)
        if goal.strongest:
            rows, part = hopeful()
            mixes.objective[rows] = -self._rough_margins(goal.strongest, part).min(axis=1)
        mixes.margin[~is_open | (mixes.violation > 0)] = -np.inf
        return shaped

    def _verify(self, mixes: Population, count: int) -> bool:
        """Check the first `count` mixes of each island against the hulls. Tell whether that changed `mixes`."""
        first = mixes[:, :count]
        if not self.constraints.examine(first.points[first.violation == 0]):
            return False
        is_valid = mixes.violation < 1
        mixes.violation[is_valid] = self.constraints.untested(
            self.constraints.planned(mixes.points[is_valid])
        )
        mixes.margin[mixes.violation > 0] = -np.inf
        return True

    def _rough_margins(self, demands: Sequence[Demand], planned: Mapping[str, Array]) -> Array:
        return self.estimator.margins(demands, planned, self._minds_cliffs, ROUGH)[0]

    def _margins(self, points: Array, demands: Sequence[Demand], effort: Effort) -> tuple[Array, Array]:
        return self.estimator.margins(demands, self.constraints.planned(points), self._minds_cliffs, effort)

    def _measure(
        self, points: Array, demands: Sequence[Demand], clearance: float
    ) -> tuple[Array, Array, list[Effort]]:
        """Return the margins, their standard errors, and for each demand the effort that the first mix called for."""
        if len(demands) < 2:
            return *self._margins(points, demands, FINE), [FINE] * len(demands)
        margins, errors = self._margins(points, demands, MEDIUM)
        is_far = margins[0] - clearance * errors[0] > [_FAR * each.scale for each in demands]
        for k in np.flatnonzero(~is_far).tolist():
            margins[:, [k]], errors[:, [k]] = self._margins(points, [demands[k]], FINE)
        return margins, errors, [MEDIUM if each else FINE for each in is_far]

    def _report(self, best: Finalist, demands: Sequence[Demand], batch: int) -> Optimum[Any]:
        """Rate a mix on the draws of `batch`, which the search has not seen."""
        problem, estimator = self.problem, self.estimator
        planned = self.constraints.planned(best.mix.points[None])
        mix = {name: float(column[0]) for name, column in planned.items()}
        choice = {name: mix[name] for name in self.space.names}
        others = [
            demand._replace(model=model)
            for demand in {each.name: each for each in demands}.values()
            for model in siblings(problem.results[demand.name])
        ]
        return Optimum(
            choice=problem.labelled(choice),
            objective=float(np.ravel(self.constraints.objective(planned))[0]),
            minimize=problem.minimize,
            obstacles=tuple(dict.fromkeys(self._obstacles(best, demands))),
            mix=problem.labelled(mix),
            inputs=problem.batched(choice),
            options=estimator.options,
            verdicts=tuple(
                estimator.verdict(each, mix, batch, effort)
                for each, effort in zip(demands, best.efforts, strict=True)
            ),
            sibling_verdicts=tuple(estimator.verdict(each, mix, batch, USUAL) for each in others),
            is_named=problem.is_named,
        )

    def _obstacles(self, finalist: Finalist, demands: Sequence[Demand]) -> Iterator[Note]:
        """Name what a small step from the best mix would break. If that leaves draws with no result, raise."""
        space, constraints, best = self.space, self.constraints, finalist.mix
        points = np.vstack([best.points, constraints.project(space.neighbours(best.points))])
        constraints.examine(points)
        near = self._assess(Goal(()), np.zeros(0), points[None], np.zeros(1, int), None)[0]
        # A step in a list is not small, so it tells of a limit only if it would save something.
        is_far = ((near.points != best.points) & space.listed).any(axis=1)
        near = near[~is_far | (near.objective < near.objective[0])]
        allowed = near.points[near.violation == 0]
        rough = self._margins(allowed, demands, ROUGH)[0]
        is_cheaper = near.objective[near.violation == 0] < near.objective[0]
        for row, k in np.argwhere((rough == -np.inf) & is_cheaper[:, None]):
            self.estimator.refuse_undefined(demands[k], space.values(allowed[row]))
        for k, demand in enumerate(demands):
            spare, loss = finalist.margins[k], rough[0, k] - rough[:, k].min()
            if spare >= 0 and spare < loss + 4 * _CLEARANCE * finalist.errors[k]:
                yield Note("demand", "{condition}", condition=demand.condition)
        for end in space.ends_reached(best.points):
            yield Note("limit", "{limit}", limit=end)
        if len(allowed) < len(near):
            yield from constraints.broken(near.points[near.violation > 0])
        if self._minds_cliffs:
            yield from (
                Note("cliffs", "a cliff in {name}", name=name) for name in self._cliffs(allowed, demands)
            )

    def _cliffs(self, points: Array, demands: Sequence[Demand]) -> list[str]:
        planned = self.constraints.planned(points)
        return [name for demand in demands for name in self.estimator.cliffs(demand, planned)]
