"""`suggest`: the next trial mixes, by their expected improvement under constraints (Gardner and others, 2014)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from .. import checks
from ..datatypes import Array, Tabular
from ..errors import InfeasibleError, InputError
from ..notes import Note, Option
from ..presentation import TabularResult, tabulate
from ..wording import beside
from .candidates import Candidates, wanted_quantities
from .demands import Demand
from .margins import ROUGH, USUAL
from .problem import DesignProblem, Models, ProblemOptions
from .tested import tested_columns, were_tested

MOST_TRIALS = 100
#: A space is surveyed with this many mixes, and then with as many around the trials, at each of these radii.
_POOL, _RADII = 2048, (0.15, 0.07, 0.03)
#: Two trials this far apart, in spans, are taken to teach much the same.
_ALIKE = 0.15
#: A mix that is this likely to meet the demands needs no trial, and sets the objective to beat.
_SURE = 0.95
#: A trial needs no more significant digits than this.
_DIGITS = 3


@dataclass(frozen=True, repr=False, eq=False)
class Suggestions(TabularResult):
    """Trial mixes, the most promising first. Each array has a value for each trial."""

    #: The chosen quantities; or with candidates, all their columns.
    choice: dict[str, list[Any]]
    #: Their row numbers among the candidates, from 0; or None.
    rows: tuple[int, ...] | None
    minimize: str
    objective: Array
    #: What each trial is expected to take off the objective, given the tested mixes and the trials before it.
    saving: Array
    #: The demands on a trial's tests and, by result, the model's prediction and the probability of meeting them.
    demands: tuple[Demand, ...]
    prediction: dict[str, Array]
    probability: dict[str, Array]
    #: The product of those probabilities, by which trials are chosen; and the objective and that of all on offer.
    chance: Array
    offered: tuple[Array, Array]
    findings: tuple[Note, ...]

    def __len__(self) -> int:
        return len(self.objective)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.findings))

    def to_table(self) -> dict[str, list[Any]]:
        """A row for each trial."""
        figures = {"objective": self.objective, "saving": self.saving}
        for name in self.prediction:
            figures |= {
                f"{name}_prediction": self.prediction[name],
                f"{name}_probability": self.probability[name],
            }
        return beside(self.choice, {name: column.tolist() for name, column in figures.items()})

    def to_dict(self) -> dict[str, object]:
        return {"trials": self.to_table(), "rows": self.rows, "notes": list(self.notes)}

    def __repr__(self) -> str:
        title = f"Trial mixes for {'; '.join(dict.fromkeys(each.condition for each in self.demands))}"
        lines = tabulate(self.to_table()).splitlines()
        return "\n  ".join([title, *lines, *(f"note: {note}" for note in self.notes)])


class Pool(NamedTuple):
    """Mixes that are allowed, with their objective and their chance of meeting every demand."""

    points: Array
    objective: Array
    chance: Array
    #: Their places among the points that they were taken from.
    rows: Array

    def joined(self, other: "Pool") -> "Pool":
        return Pool(*map(np.concatenate, zip(self, other, strict=True)))


def suggest(
    model: Models,
    minimize: str,
    choose: Mapping[str, object] | None = None,
    inputs: Mapping[str, object] | None = None,
    *,
    candidates: Tabular | None = None,
    count: int = 5,
    at_least: float | Mapping[str, float] | None = None,
    at_most: float | Mapping[str, float] | None = None,
    confidence: float | Mapping[str, float] | None = None,
    beta: float | Mapping[str, float] | None = None,
    to_beat: float | None = None,
    **options: Unpack[ProblemOptions],
) -> Suggestions:
    """Choose the next trial mixes for a problem of `optimize`: those that promise most, spread apart.

    A trial promises much if it is cheaper than the tested mixes that meet the demands, and has a fair chance of
    meeting them too. Trials may lie beyond the tests, where a learnt model's error is wider.

    Parameters
    ----------
    model, minimize, choose, inputs, at_least, at_most
        As for `optimize`.
    candidates : table, optional
        In place of `choose`: a row for each mix on offer. Those that the model was trained on are left out.
    count : int
        How many trials to suggest.
    confidence, beta : optional
        By default, a trial's own tests must meet the demands. With these, they must do so with the reserve that
        a mix needs for that confidence, where the model knows it best.
    to_beat : float, optional
        The objective of the best mix so far. By default it is judged from the model's tested mixes.
    **options
        The other options of `optimize`, such as `step`, `subject_to` and `densities`.
    """
    count = checks.whole(Option("count"), count, 1, MOST_TRIALS)
    if (choose is None) == (candidates is None):
        cause = "Trials come from either {choose} or {candidates}."
        raise InputError(
            "choose_or_candidates",
            cause,
            "Give one.",
            choose=Option("choose"),
            candidates=Option("candidates"),
        )
    table = None
    if candidates is not None:
        for name in {"step", "densities", "air"}.intersection(key for key, each in options.items() if each):
            cause = "{option} shapes a space of mixes, but the candidates are taken as they are."
            raise InputError("fixed_candidates", cause, "Leave it out.", option=Option(name))
        table = Candidates(candidates, wanted_quantities(model, minimize, inputs, options.get("subject_to")))
    problem = DesignProblem(
        model, minimize, table.ranges() if table else choose, inputs, explores=True, **options
    )
    limits = problem.thresholds("at_least", at_least), problem.thresholds("at_most", at_most)
    planner = _Planner(problem, problem.demands(*limits, confidence, beta), table)
    if confidence is not None or beta is not None:
        planner.keep_reserve()
    return planner.plan(count, None if to_beat is None else checks.finite(Option("to_beat"), to_beat))


class _Planner:
    def __init__(self, problem: DesignProblem, demands: Sequence[Demand], table: Candidates | None) -> None:
        self.problem, self.space, self.demands, self.table = problem, problem.space, demands, table
        self.random = np.random.default_rng(problem.estimator.seed)
        if table:
            self.offered = self.space.points(table.columns)
            problem.constraints.accept_unavoidable(self.offered[np.isfinite(self.offered).all(axis=1)])
        else:
            self.offered = problem.survey(_POOL, self.random, _DIGITS)
        self.tested = self._tested_points()

    def keep_reserve(self) -> None:
        """Tighten each demand, so that a trial which meets it would do so with the confidence asked for."""
        points = np.vstack([self.tested, self.offered])
        if (is_allowed := self._allowed(points)).any():
            planned = self.problem.constraints.planned(points[is_allowed])
            self.demands = [self._with_reserve(demand, planned) for demand in self.demands]

    def _with_reserve(self, demand: Demand, planned: Mapping[str, Array]) -> Demand:
        """The reserve is the least that a mix needs, among the quarter of `planned` that comes nearest a limit."""
        medians = self.problem.estimator.quantile(demand, planned, 0.5)

        def tightened(limit: float, level: float) -> float:
            if not np.isfinite(limit):
                return limit
            fractiles = self.problem.estimator.quantile(demand, planned, level)
            near = np.argsort(np.abs(fractiles - limit))[: 1 + len(fractiles) // 4]
            reserves = medians[near] - fractiles[near]
            if limit > 0 and (fractiles[near] > 0).all():  # scatter mostly grows with the result
                reserves *= limit / fractiles[near]
            return float(limit + reserves[np.argsort(np.abs(reserves))[0]])

        low = tightened(demand.at_least, 1 - demand.confidence)
        high = tightened(demand.at_most, demand.confidence)
        if low > high:
            cause = "Every mix scatters too much for {demand}."
            raise InfeasibleError(
                "no_room", cause, "Widen the limits, or ask for less confidence.", demand=demand.wording(True)
            )
        return demand._replace(at_least=low, at_most=high)

    def plan(self, count: int, to_beat: float | None) -> Suggestions:
        pool, tested = self._pool(self.offered), self._pool(self.tested, may_repeat=True)
        if not len(pool.points):
            raise InfeasibleError(self._nothing_left())
        if to_beat is not None:
            tested = Pool(tested.points[:0], np.array([to_beat]), np.ones(1), tested.rows[:0])
        for radius in () if self.table else _RADII:
            centres = pool.points[self._pick(pool, tested, count)[0]]
            steps = self.random.normal(size=(_POOL // len(centres), *centres.shape))
            near = centres + steps * np.where(self.space.listed, 0.4, radius * self.space.span)
            near = self.space.snap(near.reshape(-1, centres.shape[1]), _DIGITS)
            pool = pool.joined(self._pool(self.problem.constraints.project(near)))
        return self._report(pool, *self._pick(pool, tested, count), count)

    def _tested_points(self) -> Array:
        """Return the tested mixes whose chosen quantities are known, from a model or from the mixes on offer."""
        recorded = [tested_columns(model) for model in self.problem.models]
        known = [
            self.space.points(each)
            for each in recorded
            if each.keys() >= set(self.space.names) and len(set(map(len, each.values()))) == 1
        ]
        points = np.vstack([self.offered, *known])
        points = points[np.isfinite(points).all(axis=1)]
        return np.asarray(np.unique(points[self._were_tested(points)], axis=0))

    def _were_tested(self, points: Array) -> Array:
        return were_tested(self.problem.models, self.problem.constraints.planned(points))

    def _allowed(self, points: Array) -> Array:
        constraints, is_known = self.problem.constraints, np.isfinite(points).all(axis=1)
        violations = constraints.violations(constraints.planned(np.nan_to_num(points)))
        return np.asarray(is_known & ~violations.any(axis=0))

    def _pool(self, points: Array, may_repeat: bool = False) -> Pool:
        """Rate those of the points that are allowed and, unless they `may_repeat` a test, new."""
        rows = np.flatnonzero(self._allowed(points))
        if not may_repeat:
            rows = rows[~self._were_tested(points[rows])]
        planned = self.problem.constraints.planned(points[rows])
        chances = 1 - self.problem.estimator.risks(self.demands, planned, ROUGH)
        objective = np.broadcast_to(self.problem.constraints.objective(planned), len(rows))
        return Pool(points[rows], objective, np.nan_to_num(np.prod(chances, axis=0)), rows)

    def _pick(self, pool: Pool, tested: Pool, count: int) -> tuple[list[int], Array]:
        """Take the trial with the greatest expected saving, again and again. Return their places and savings.

        Each trial counts as a test for the next. Those near it lose weight (González and others, 2016).
        """
        dearest = pool.objective.max() + 0.01 * np.ptp(pool.objective) + 1e-300
        ceiling = pool.objective.min(where=pool.chance >= _SURE, initial=dearest)
        ceiling = max(ceiling, np.nextafter(pool.objective.min(), np.inf))
        costs, chances = tested.objective, tested.chance
        weights, savings = np.ones(len(pool.points)), []
        picks: list[int] = []
        while len(picks) < count and weights.any():
            saving = pool.chance * expected_saving(pool.objective, costs, chances, ceiling)
            # Where nothing is to be saved, the likeliest mix comes next, and then the one farthest from the others.
            pick = int(np.lexsort((weights, weights * pool.chance, weights * saving))[-1])
            picks.append(pick)
            savings.append(saving[pick])
            costs, chances = np.append(costs, pool.objective[pick]), np.append(chances, pool.chance[pick])
            distances = self.space.distance(pool.points, pool.points[pick], zero_is_far=False)
            weights *= -np.expm1(-((distances / _ALIKE) ** 2))
        return picks, np.array(savings)

    def _report(self, pool: Pool, picks: list[int], savings: Array, count: int) -> Suggestions:
        problem, planned = self.problem, self.problem.constraints.planned(pool.points[picks])
        rows = self.table.rows[pool.rows[picks]] if self.table else None
        if self.table and rows is not None:
            choice = dict(self.table.take(rows))
        else:
            trials = [
                problem.labelled({name: planned[name][k].item() for name in self.space.names})
                for k in range(len(picks))
            ]
            choice = {name: [trial[name] for trial in trials] for name in self.space.names}
        prediction: dict[str, Array] = {}
        probability: dict[str, Array] = {}
        chances = 1 - problem.estimator.risks(self.demands, planned, USUAL)
        for demand, chance in zip(self.demands, chances, strict=True):  # of a list of models, the harshest
            value = np.broadcast_to(demand.model(planned, outside="extrapolate"), len(picks))
            is_harsher = ~(chance >= probability.get(demand.name, np.inf))
            probability[demand.name] = np.where(is_harsher, chance, probability.get(demand.name, chance))
            prediction[demand.name] = np.where(is_harsher, value, prediction.get(demand.name, value))
        return Suggestions(
            choice=choice,
            rows=None if rows is None else tuple(rows.tolist()),
            minimize=problem.minimize,
            objective=pool.objective[picks],
            saving=savings,
            demands=tuple(self.demands),
            prediction=prediction,
            probability=probability,
            chance=pool.chance[picks],
            offered=(pool.objective, pool.chance),
            findings=tuple(self._findings(planned, len(picks), count)),
        )

    def _findings(self, planned: Mapping[str, Array], found: int, count: int) -> Iterator[Note]:
        if found < count:
            yield Note(
                "few_trials",
                "only {count} new mix{es} on offer",
                count=found,
                es=" is" if found == 1 else "es are",
            )
        if self.table and (left := self.table.height - np.count_nonzero(self._allowed(self.offered))):
            cause = "{count:,} of the {height:,} candidates are incomplete or not allowed"
            yield Note("candidates_left_out", cause, count=left, height=self.table.height)
        trials: dict[Note, dict[int, None]] = {}
        for model in self.problem.stated_models:
            check = model.check(planned)
            for k, code in enumerate(np.broadcast_to(check.codes, found).tolist()):
                for finding in check.findings(code):
                    trials.setdefault(finding.note, {})[k + 1] = None
        for note, numbers in trials.items():
            cause = "in trial{count:plural} {trials:list}, {note}"
            yield Note("in_trials", cause, count=len(numbers), trials=sorted(numbers), note=note)

    def _nothing_left(self) -> Note:
        if self._allowed(self.offered).any():
            return Note("all_tested", "Every mix on offer has been tested.", "Offer more.")
        known = self.offered[np.isfinite(self.offered).all(axis=1)]
        violations = self.problem.constraints.violations(self.problem.constraints.planned(known))
        return self.problem.constraints.nothing_allowed(known[violations.sum(axis=0).argmin()])


def expected_saving(objectives: Array, costs: Array, chances: Array, ceiling: float) -> Array:
    """Return how far each objective is expected to lie under the cheapest of some mixes that meets the demands.

    Those mixes have `costs`, and meet the demands independently, with `chances`. If none does, `ceiling` counts.
    """
    order = np.argsort(costs)
    levels = np.minimum([min(objectives.min(), costs.min(initial=ceiling)), *costs[order], ceiling], ceiling)
    # From each level to the next, this is the probability that no mix that cheap meets the demands.
    none_yet = np.cumprod([1, *(1 - chances[order])])
    savings = np.append(np.cumsum((none_yet * np.diff(levels))[::-1])[::-1], 0)
    return np.asarray(np.interp(objectives, levels, savings))
