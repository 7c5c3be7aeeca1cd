"""By how much mixes meet a demand, from the same distribution that `propagate` gives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array, Value
from ..errors import UndefinedError
from ..formula import walk
from ..formula.analysis import jumps
from ..model import Model, cached, chain_of
from ..model.arrays import thread_count
from ..model.outside import Outside
from ..montecarlo import Propagation
from ..montecarlo.diagnostics import diagnose, report
from ..montecarlo.problem import Problem
from ..montecarlo.results import Results
from ..montecarlo.run import simulate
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


#: For a search, the estimator's first round; then its usual accuracy; and last, for the mixes that may win.
ROUGH, USUAL, FINE = Effort(0, 1), Effort(0, 2**20), Effort(3e-5, 2**16)
#: A formula with more operations than this is costly.
_MANY_NODES = 400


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

    def margin(
        self, demand: Demand, planned: Mapping[str, Array], minds_cliffs: bool, effort: Effort
    ) -> tuple[Array, Array]:
        """Return how far each mix's fractiles lie within the demand's limits, and the standard error of that.

        The margin is -inf where some draw has no result.
        """
        count = self._count(planned)
        margin, error = np.full(count, np.inf), np.zeros(count)
        if not count:
            return margin, error
        levels = _levels(demand)
        is_band = demand.has_lower and demand.has_upper
        results = self._run(self._problem(demand, planned, is_band, effort), levels, effort)
        fractiles = dict(zip(levels, results.values.quantiles, strict=True))
        fall: Value = 0.0
        rise: Value = 0.0
        if minds_cliffs and (names := self._exposed(demand.model)):
            fall, rise = (each.max(axis=0) for each in jumps_nearby(demand.model, planned, names))
        if demand.has_lower:
            margin = np.minimum(margin, fractiles[1 - demand.confidence] - fall - demand.at_least)
        if demand.has_upper:
            margin = np.minimum(margin, demand.at_most - rise - fractiles[demand.confidence])
        error += results.errors.quantiles.max(axis=0)
        if is_band:
            # Each tail may be within the risk allowed, and their sum beyond it.
            allowed, width = 1 - demand.confidence, demand.at_most - demand.at_least
            spare = width * (1 - np.minimum(results.values.probability / allowed, 2))
            error = np.where(spare < margin, width * results.errors.probability / allowed, error)
            margin = np.where(spare < 0, spare + np.minimum(margin, 0), np.minimum(margin, spare))
        return np.fmax(margin, -np.inf), np.fmax(error, 0)

    def risk(self, demand: Demand, planned: Mapping[str, Array], effort: Effort) -> Array:
        """Return each mix's probability of missing the demand."""
        if not (count := self._count(planned)):
            return np.empty(0)
        results = self._run(self._problem(demand, planned, True, effort), (), effort)
        return np.broadcast_to(results.values.probability, count)

    def verdict(self, demand: Demand, mix: Mapping[str, float], batch: int, effort: Effort) -> Verdict:
        """Rate one mix. Each `batch` has draws of its own."""
        problem, levels = self._problem(demand, mix, True, effort), _levels(demand)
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
        results = self._run(self._problem(demand, planned, False, ROUGH), (level,), ROUGH)
        return np.broadcast_to(results.values.quantiles[0], self._count(planned))

    def cliffs(self, demand: Demand, planned: Mapping[str, Array]) -> list[str]:
        """Name the inputs in which some of the mixes are by a jump towards a limit of the demand."""
        if not (names := self._exposed(demand.model)):
            return []
        falls, rises = (each.any(axis=1) for each in jumps_nearby(demand.model, planned, names))
        return [names[k] for k in np.flatnonzero((falls & demand.has_lower) | (rises & demand.has_upper))]

    def refuse_undefined(self, demand: Demand, choice: Mapping[str, Value]) -> None:
        """Raise the error, with its cause and cure, of a mix for which some draws have no result."""
        problem = self._problem(demand, choice, False, FINE)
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

    def _problem(
        self, demand: Demand, planned: Mapping[str, Value], with_limits: bool, effort: Effort
    ) -> Problem:
        values = {name: planned[name] for name in self.mixes.varied}
        # Without limits, infinite ones stand in. The problem then has the same form, and is compiled only once.
        low, high = (demand.at_least, demand.at_most) if with_limits else (-np.inf, np.inf)
        below, above = low if demand.has_lower else None, high if demand.has_upper else None
        model, numbers = template(demand.model, self.mixes.names)
        if effort is ROUGH and _is_costly_and_smooth(model):
            inputs = {name: planned[name] for name in demand.model.inputs} | dict(numbers)
            # A planned mix is valid, so only an earlier stage's error could call for a guard.
            error, guarded = self.options["model_error"], len(model.stages) > 1
            return Problem(model, inputs, None, error, guarded, below, above)
        return self.mixes.problem(demand.model, self.models, values, below=below, above=above, **self.options)

    def _run(self, problem: Problem, levels: tuple[float, ...], effort: Effort) -> Results[Array]:
        sampling = effort.sampling(self.seed, levels)
        return simulate(problem, sampling, threads=self.threads, moments=0.0)


def _is_costly_and_smooth(model: Model) -> bool:
    """Tell whether a search should leave out the inputs' scatter, and allow for it as it does for other bias.

    That is much quicker for a Gaussian process or a network, and little worse if the model has an error of its own.
    """

    def find() -> bool:
        nodes = walk([equation.root for equation in chain_of(model).equations])
        has_error = any(stage.error for stage in model.stages)
        return has_error and len(nodes) > _MANY_NODES and not any(map(jumps, nodes))

    return cached(model, _is_costly_and_smooth, find)


def _levels(demand: Demand) -> tuple[float, ...]:
    """The probabilities of the fractiles that must lie within the demand's limits, in rising order."""
    sides = (1 - demand.confidence, demand.has_lower), (demand.confidence, demand.has_upper)
    return tuple(sorted({level for level, is_asked in sides if is_asked}))
