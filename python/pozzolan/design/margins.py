"""By how much mixes meet a demand, from the same distribution that `propagate` gives."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array, Value
from ..errors import UndefinedError
from ..formula import walk
from ..formula.analysis import jumps
from ..formula.graph import symbols
from ..model import Model, cached, chain_of
from ..model.arrays import thread_count
from ..model.equation import Equation
from ..model.outside import Outside
from ..montecarlo import Propagation
from ..montecarlo.diagnostics import diagnose, report
from ..montecarlo.joint import JointProblem
from ..montecarlo.joint.shared_pass import shared_pass
from ..montecarlo.problem import Problem
from ..montecarlo.results import Results
from ..montecarlo.run import complete, simulate
from ..montecarlo.sampling import SOBOL, Sampling
from .demands import Demand
from .discontinuities import jumps_nearby
from .mixes import MixFamily
from .results import Verdict
from .templates import template


class Effort(NamedTuple):
    """How far the default estimator goes: to a standard error of `rtol`, or to its cap on draws."""

    rtol: float
    most_draws: int

    def sampling(self, seed: int, levels: tuple[float, ...]) -> Sampling:
        return Sampling(SOBOL, seed % 2**64, self.most_draws, levels, self.rtol, adaptive=True)


#: For a search, the estimator's first round. For a mix that may win, its usual accuracy, and more where a demand
#: may decide. Last, the usual accuracy with room to reach it.
ROUGH, MEDIUM, FINE, USUAL = Effort(0, 1), Effort(0, 2**16), Effort(3e-5, 2**16), Effort(0, 2**20)
#: A formula with more operations than this is costly.
_MANY_NODES = 400


class _Question(NamedTuple):
    """A model, and the thresholds whose probability is wanted."""

    model: Model
    below: float | None
    above: float | None

    @staticmethod
    def of(demand: Demand, with_limits: bool = True) -> "_Question":
        # Without limits, infinite ones stand in. The problem then has the same form, and is compiled only once.
        low, high = (demand.at_least, demand.at_most) if with_limits else (-np.inf, np.inf)
        return _Question(demand.model, low if demand.has_lower else None, high if demand.has_upper else None)


class MarginEstimator:
    """All mixes share their draws, so that a margin is a smooth function of the mix."""

    def __init__(
        self,
        models: Sequence[Model],
        mixes: MixFamily,
        slipping: Sequence[str],
        seed: int,
        threads: int | None,
        correlation: object,
        model_error: object,
    ) -> None:
        self.models, self.mixes, self.slipping, self.threads = models, mixes, slipping, thread_count(threads)
        self.seed = Sampling.checked("sobol", seed, 1).seed
        self.options: dict[str, Any] = {"correlation": correlation, "model_error": model_error}
        self._problems: dict[Hashable, Problem] = {}
        #: It stops if the inputs scatter so widely that the shared pass leaves most mixes.
        self._is_sharing = True

    def groups(self, demands: Sequence[Demand]) -> list[list[int]]:
        """Number the demands that run on one graph: those whose models start with one formula, as at two ages.

        Others have little work in common, and are quicker in turn: a mix that fails one needs no run of the next.
        A costly formula runs alone too, since its ages share one compilation, which takes longer than a search.
        """
        groups: dict[str | int, list[int]] = {}
        for k, demand in enumerate(demands):
            is_shared = self._is_sharing and _traits(demand.model).can_share_a_graph
            groups.setdefault(demand.model.stages[0].formula if is_shared else k, []).append(k)
        return list(groups.values())

    def margins(
        self, demands: Sequence[Demand], planned: Mapping[str, Array], minds_cliffs: bool, effort: Effort
    ) -> tuple[Array, Array]:
        """Return how far the fractiles lie within the limits, and the standard error of that.

        Each has a row for each mix, and a column for each demand. A margin is -inf where a draw has no result.
        """
        margins, errors = found = np.empty((2, self._count(planned), len(demands)))
        for group in self.groups(demands) if len(margins) else ():
            own = [demands[k] for k in group]
            levels = _levels(*own)
            runs = self._run([_Question.of(each, each.is_band) for each in own], planned, levels, effort)
            for k, demand, results in zip(group, own, runs, strict=True):
                jumps = self._jumps(demand.model, planned) if minds_cliffs else (0.0, 0.0)
                found[..., k] = _margin(demand, results, levels, *jumps)
        return margins, errors

    def risks(self, demands: Sequence[Demand], planned: Mapping[str, Array], effort: Effort) -> Array:
        """Return the probability of missing each demand, with a row for each demand and a column for each mix."""
        risks = np.empty((len(demands), self._count(planned)))
        for group in self.groups(demands) if risks.size else ():
            runs = self._run([_Question.of(demands[k]) for k in group], planned, (), effort)
            for k, results in zip(group, runs, strict=True):
                risks[k] = results.values.probability
        return risks

    def verdict(self, demand: Demand, mix: Mapping[str, float], batch: int, effort: Effort) -> Verdict:
        """Rate one mix. Each `batch` has draws of its own."""
        problem, levels = self._problem(_Question.of(demand), mix), _levels(demand)
        sampling = effort.sampling(self.seed + batch, levels)
        results = simulate(problem, sampling, threads=self.threads, moments=0.0)
        result, found = Propagation(problem, sampling, results), results.first_row()
        findings = result.findings.without("no_draw_below", "no_moments", "not_converged")
        sides = [(1 - demand.confidence, demand.at_least, 1), (demand.confidence, demand.at_most, -1)]
        fractiles = dict(zip(levels, found.values.quantiles, strict=True))
        tightest = min(
            (sign * (fractiles[level] - limit), level) for level, limit, sign in sides if np.isfinite(limit)
        )
        model, numbers = template(demand.model)
        return Verdict(
            demand,
            model.check(**{name: mix[name] for name in demand.model.inputs}, **numbers).value,
            fractiles[tightest[1]],
            found.values.probability,
            found.errors.probability,
            float(result.outside_share),
            tuple(findings[findings.codes[0]]),
        )

    def quantile(self, demand: Demand, planned: Mapping[str, Array], level: float) -> Array:
        """Return a rough quantile of each mix's result."""
        [results] = self._run([_Question.of(demand, with_limits=False)], planned, (level,), ROUGH)
        return np.broadcast_to(results.values.quantiles[0], self._count(planned))

    def cliffs(self, demand: Demand, planned: Mapping[str, Array]) -> list[str]:
        """Name the inputs in which some of the mixes are by a jump towards a limit of the demand."""
        if not (names := self._exposed(demand.model)):
            return []
        falls, rises = (each.any(axis=1) for each in jumps_nearby(demand.model, planned, names))
        return [names[k] for k in np.flatnonzero((falls & demand.has_lower) | (rises & demand.has_upper))]

    def refuse_undefined(self, demand: Demand, choice: Mapping[str, Value]) -> None:
        """Raise the error, with its cause and cure, of a mix for which some draws have no result."""
        problem = self._problem(_Question.of(demand, with_limits=False), choice)
        sampling = FINE.sampling(self.seed, _levels(demand))
        results = simulate(problem, sampling, threads=self.threads, moments=0.0)
        findings = diagnose(problem, sampling, results, Outside.from_option(0), moments=False)
        report(each for each in findings if each.category is UndefinedError)

    def _count(self, planned: Mapping[str, Array]) -> int:
        return len(planned[self.mixes.varied[0]])

    def _exposed(self, model: Model) -> list[str]:
        """Name the inputs that follow from a chosen range, and have no scatter."""
        depends = self.mixes.depends
        return [
            name
            for name in model.inputs
            if depends(name, self.slipping) and not depends(name, self.mixes.random)
        ]

    def _jumps(self, model: Model, planned: Mapping[str, Array]) -> tuple[Value, Value]:
        """Return how far each mix's result can fall, and rise, if an input slips over a cliff."""
        if not (names := self._exposed(model)):
            return 0.0, 0.0
        falls, rises = jumps_nearby(model, planned, names)
        return falls.max(axis=0), rises.max(axis=0)

    def _run(
        self,
        questions: Sequence[_Question],
        planned: Mapping[str, Array],
        levels: tuple[float, ...],
        effort: Effort,
    ) -> list[Results[Array]]:
        """Several models take the estimator's first pass on one graph. Each takes alone the mixes that it leaves."""
        sampling, shared = effort.sampling(self.seed, levels), {}
        if len(questions) > 1:
            problem = self._for_mixes(questions, planned, effort)
            assert isinstance(problem, JointProblem)
            shared = shared_pass(
                problem, sampling, lambda _: 0.0, self.threads, joins_demands=False
            ).marginals
            if effort is ROUGH:
                self._is_sharing = any(each.converged.mean() > 0.5 for each in shared.values())
        found = []
        for k, question in enumerate(questions):
            results = shared.get(str(k))
            if results is None:
                alone = self._for_mixes([question], planned, effort)
                results = simulate(alone, sampling, threads=self.threads, moments=0.0)
            elif not results.is_complete:
                complete(self._for_mixes([question], planned, effort), sampling, results, 0.0, self.threads)
            found.append(results)
        return found

    def _for_mixes(
        self, questions: Sequence[_Question], planned: Mapping[str, Array], effort: Effort
    ) -> Problem:
        """A search runs the same problem again and again, so it is set up once and then only given other mixes."""
        omits_scatter = effort is ROUGH and _traits(questions[0].model).is_costly
        key = omits_scatter, *((id(each.model), each.below, each.above) for each in questions)
        # The weights of a correlation may depend on the mix.
        if key in self._problems and self.options["correlation"] is None:
            return self.mixes.moved(self._problems[key], planned)
        if len(questions) > 1:
            problem: Problem = self._joint_problem(questions, planned)
        elif omits_scatter:
            problem = self._problem_as_planned(questions[0], planned)
        else:
            problem = self._problem(questions[0], planned)
        self._problems[key] = problem
        return problem

    def _problem(self, question: _Question, planned: Mapping[str, Value]) -> Problem:
        model, below, above = question
        return self.mixes.problem(model, self.models, planned, below=below, above=above, **self.options)

    def _joint_problem(self, questions: Sequence[_Question], planned: Mapping[str, Array]) -> JointProblem:
        models = {str(k): each.model for k, each in enumerate(questions)}
        below = {str(k): each.below for k, each in enumerate(questions)}
        above = {str(k): each.above for k, each in enumerate(questions)}
        return self.mixes.joint_problem(
            models, self.models, planned, below=below, above=above, **self.options
        )

    def _problem_as_planned(self, question: _Question, planned: Mapping[str, Array]) -> Problem:
        """Leave out the inputs' scatter. The search allows for that as it does for other bias."""
        model, numbers = template(question.model, self.mixes.names)
        inputs = {name: planned[name] for name in question.model.inputs} | dict(numbers)
        # A planned mix is valid, so only an earlier stage's error could call for a guard.
        guarded = len(model.stages) > 1
        return Problem(
            model, inputs, None, self.options["model_error"], guarded, question.below, question.above
        )


class _Traits(NamedTuple):
    """What a search can make of a smooth model that has an error of its own. Any other has neither trait."""

    #: Its rough runs are much quicker without the inputs' scatter, and little worse: a Gaussian process, say.
    is_costly: bool
    #: The estimator's first pass can take it together with others.
    can_share_a_graph: bool


def _traits(model: Model) -> _Traits:
    def find() -> _Traits:
        equations = chain_of(model).equations
        errors = [bool(stage.error) for stage in model.stages]
        is_smooth = any(errors) and not any(map(_can_jump, equations))
        is_large = len(walk([equation.root for equation in equations])) > _MANY_NODES
        return _Traits(is_smooth and is_large, is_smooth and not is_large and not any(errors[:-1]))

    return cached(model, _traits, find)


def _can_jump(equation: Equation) -> bool:
    """No scatter changes a category, so a step from one label to another does not count."""
    categories = {each.name for each in equation.stage.inputs if each.categories}
    places = [place for node in walk([equation.root]) for place in jumps(node)]
    return not categories.issuperset(symbols(*places))


def _margin(
    demand: Demand, results: Results[Array], levels: tuple[float, ...], fall: Value, rise: Value
) -> tuple[Array, Array]:
    """Return the margin of each mix, whose result may also `fall` or `rise`, and its standard error."""
    values, errors = results.values, results.errors
    margin, error = np.full(len(results.status), np.inf), np.zeros(len(results.status))
    if demand.has_lower:
        place = levels.index(1 - demand.confidence)
        margin, error = values.quantiles[place] - fall - demand.at_least, errors.quantiles[place]
    if demand.has_upper:
        place = levels.index(demand.confidence)
        margin = np.minimum(margin, demand.at_most - rise - values.quantiles[place])
        error = np.maximum(error, errors.quantiles[place])
    if demand.is_band:
        # Each tail may be within the risk allowed, and their sum beyond it.
        allowed, width = 1 - demand.confidence, demand.at_most - demand.at_least
        spare = width * (1 - np.minimum(values.probability / allowed, 2))
        error = np.where(spare < margin, width * errors.probability / allowed, error)
        margin = np.where(spare < 0, spare + np.minimum(margin, 0), np.minimum(margin, spare))
    return np.fmax(margin, -np.inf), np.fmax(error, 0)


def _levels(*demands: Demand) -> tuple[float, ...]:
    """The probabilities of the fractiles that must lie within the demands' limits, in rising order."""
    lower = {1 - each.confidence for each in demands if each.has_lower}
    return tuple(sorted(lower | {each.confidence for each in demands if each.has_upper}))
