"""Each row's probability of failure: by the default estimator, and by a search where that is not enough."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...datatypes import Array
from ...errors import OutsideWarning, SamplingWarning, UndefinedError, warn
from ...model.outside import Outside
from ...montecarlo.diagnostics import diagnose, report
from ...montecarlo.graph import USABLE
from ...montecarlo.joint import JointProblem
from ...montecarlo.joint.failure import any_failure
from ...montecarlo.joint.job import named
from ...montecarlo.joint.shared_pass import shared_pass
from ...montecarlo.problem import Problem
from ...montecarlo.result import Propagation
from ...montecarlo.results import Results
from ...montecarlo.run import complete, simulate
from ...montecarlo.sampling import Sampling
from ...notes import Option
from ..case import Case, require_numbers, seed_of_turn
from .estimator import Estimate, Estimator
from .subset import count_switches, undefined_error
from .unseen import LEFT_OUT, unseen_probability

ADAPTIVE = "adaptive sampling"
#: A row that needs more draws of the default estimator than this is quicker to search.
_MOST_DRAWS = 2**17
#: The default estimator looks for regions of failure down to about this probability.
_RESOLVED = 1e-8
#: A switch may hide a region of about this probability from any row that is not plainly smooth, which its few
#: draws show. So a row that is safer than this is searched too.
_RARE, _FIRST_PASS = 1e-4, 128
#: Under this probability the default estimator gives a fixed bound as its error. So this many runs are compared.
_WITHOUT_ERROR, _RUNS = 1e-9, 8


class Settings(NamedTuple):
    rtol: float
    most_draws: int | None
    seed: int
    policy: Outside
    threads: int


class Probabilities:
    """The estimates for all the rows of `problem`.

    One of several results is given its `name`, and what their `shared` first pass found of it.

    Attributes
    ----------
    run : Propagation
        The default estimator's run, with the searches' probabilities written into it.
    searched : dict
        The estimate of each row that was searched, by its flat number.
    parts : dict
        For several results, the estimates of each one that has a threshold.
    """

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        show: Callable[[float], object] | None,
        name: str = "",
        shared: Results[Array] | None = None,
    ) -> None:
        problem.own_arrays()  # notes and design points are found when they are first read
        self.problem, self.settings = problem, settings
        self.searched: dict[int, Estimate] = {}
        self.parts: dict[str, Probabilities] = {}
        sampling = Sampling.checked("sobol", settings.seed, None, (), settings.rtol)
        sampling = sampling._replace(draws=min(settings.most_draws or _MOST_DRAWS, _MOST_DRAWS))
        if isinstance(problem, JointProblem):
            self.results = self._of_several(problem, sampling)
        else:
            self.results = self._of_one(sampling, show, name, shared)
        self.results.converged[:] = 1  # only a search can miss `rtol`
        if problem.distributions and len(rows := self._unresolved()):
            if not self.parts:
                rows = self._settle_by_bounds(rows, sampling)
            self._search(rows, show)
        self.run: Propagation[Array] = Propagation(problem, sampling, self.results)

    def case(self, row: int) -> Case:
        return Case(self.problem, self.settings.seed, self.settings.threads, row)

    def estimate(self, row: int) -> Estimate:
        if row in self.searched:
            return self.searched[row]
        probability, error = self.results.values.probability[row], self.results.errors.probability[row]
        rarer, draws = min(probability, 1 - probability), int(self.results.draws[row])
        return Estimate(float(rarer), float(error), draws, ADAPTIVE, bool(probability > 0.5))

    def _of_one(
        self,
        sampling: Sampling,
        show: Callable[[float], object] | None,
        name: str,
        results: Results[Array] | None,
    ) -> Results[Array]:
        problem, settings = self.problem, self.settings
        if results is None:
            results = simulate(problem, sampling, threads=settings.threads, moments=0.0, progress=show)
        elif not results.is_complete:
            complete(problem, sampling, results, 0.0, settings.threads)
        require_numbers(problem, results)
        findings = diagnose(problem, sampling, results, settings.policy, moments=False)
        findings = [each for each in findings if each.note.code != "not_converged"]
        report(named(name, findings) if name else findings)
        return results

    def _of_several(self, problem: JointProblem, sampling: Sampling) -> Results[Array]:
        threads = self.settings.threads
        shared, known = shared_pass(problem, sampling, lambda _: 0.0, threads)
        for name in problem.demands:
            part = self.parts[name] = Probabilities(
                problem.parts[name], self.settings, None, name, shared.get(name)
            )
            if known and name in known.names:  # a search may have found more than the first pass did
                known.value[list(part.searched)] = math.nan
        marginals = {name: part.results for name, part in self.parts.items()}
        results: Results[Array] = Results(np.max([each.table for each in marginals.values()], axis=0), 0)
        results.shares[0] = np.min([each.shares[0] for each in marginals.values()], axis=0)
        value, error = np.full((2, problem.rows), math.nan)
        if known and known.names == problem.demands:
            value, error = np.maximum(known.value, results.values.probability), known.error
        if len(rows := np.flatnonzero(np.isnan(value))):
            value[rows], error[rows] = any_failure(problem, marginals, rows, sampling, threads, known)
        results.values.probability[:], results.errors.probability[:] = value, error
        return results

    def _unresolved(self) -> Array:
        problem, results = self.problem, self.results
        probability, error = results.values.probability, results.errors.probability
        rarer = np.minimum(probability, 1 - probability)
        # The search names the cause of undefined draws.
        is_doubtful = np.fmax(error, results.undefined) > self.settings.rtol * rarer
        if not self.parts:  # of several results, each has been searched for what it might hide
            is_rough = results.draws > _FIRST_PASS
            # If a model's error is all that is random, the first pass has integrated it, however far out.
            is_exact = len(problem.distributions) == len(problem.errors) == 1
            is_doubtful |= (rarer < _RESOLVED) & (is_rough | (not is_exact))
            if count_switches(problem):
                is_doubtful |= (rarer < _RARE) & is_rough
        return np.flatnonzero(is_doubtful & (results.status == USABLE))

    def _settle_by_bounds(self, rows: Array, sampling: Sampling) -> Array:
        """Keep the estimates to which unseen regions could add too little to matter. Return the other rows."""
        results, rtol = self.results, self.settings.rtol
        value, error = results.values.probability[rows], results.errors.probability[rows]
        at_switches = np.where(results.draws[rows] > _FIRST_PASS, _RARE, LEFT_OUT)
        bound = unseen_probability(self.problem, rows, at_switches)
        is_settled = (value < 0.5) & (2 * bound < rtol * value) & (results.undefined[rows] == 0)
        if (is_tiny := is_settled & (value < _WITHOUT_ERROR)).any():
            others = [sampling._replace(seed=seed_of_turn(sampling.seed, k)) for k in range(1, _RUNS)]
            run = partial(
                simulate, self.problem, threads=self.settings.threads, rows=rows[is_tiny], moments=0.0
            )
            runs = np.column_stack([value[is_tiny], *(run(each).values.probability for each in others)])
            # The runs may share a bias, so their mean is given the error of one.
            value[is_tiny], error[is_tiny] = runs.mean(axis=1), runs.std(axis=1, ddof=1)
        error += bound / 2  # two standard errors then reach the bound
        is_settled &= error <= rtol * value
        results.values.probability[rows[is_settled]] = value[is_settled]
        results.errors.probability[rows[is_settled]] = error[is_settled]
        return np.asarray(rows[~is_settled])

    def _search(self, rows: Array, show: Callable[[float], object] | None) -> None:
        results, rtol, undefined = self.results, self.settings.rtol, []
        for done, row in enumerate(rows.tolist()):
            case = self.case(row)
            try:
                found = Estimator(
                    case, rtol, self.settings.most_draws, show if len(rows) == 1 else None
                ).estimate()
                if found.undefined > rtol * found.probability:
                    raise undefined_error(case, found.undefined)
            except UndefinedError as error:
                if not self.problem.shape or self.settings.policy.raises:
                    raise
                undefined.append((row, error.note))
                results.values.table[:, row] = results.errors.table[:, row] = math.nan
                continue
            self.searched[row] = found
            results.values.probability[row] = 1 - found.probability if found.complement else found.probability
            results.errors.probability[row], results.draws[row] = found.stderr, found.draws
            results.converged[row] = not found.stderr > rtol * found.probability > 0
            if show:
                show((done + 1) / len(rows))
        if undefined:
            cause = "In {count:,} row{count:plural} some draws have no value, so the result is NaN. Row {row}: {why}"
            row, why = undefined[0]
            warn(OutsideWarning("undefined_draws", cause, count=len(undefined), row=row, why=why))
        self._warn_of_misses()

    def _warn_of_misses(self) -> None:
        if thin := [each for each in self.searched.values() if each.is_thin]:
            cause = "The threshold can be crossed, but in so thin a region that no draw hit it."
            bound = 2 * max(each.stderr for each in thin)
            warn(SamplingWarning("thin_region", cause, "Its probability is under {bound:.1g}.", bound=bound))
        if missed := [each for row, each in self.searched.items() if not self.results.converged[row]]:
            worst = max(missed, key=lambda each: each.stderr / each.probability)
            warn(
                SamplingWarning(
                    "not_converged",
                    "After {draws:,} draws a standard error is {reached:.2g} of its probability, "
                    "so {rtol} was not met.",
                    "Allow more with {n}.",
                    draws=worst.draws,
                    reached=worst.stderr / worst.probability,
                    rtol=Option("rtol", self.settings.rtol),
                    n=Option("n", 10 * worst.draws),
                )
            )
