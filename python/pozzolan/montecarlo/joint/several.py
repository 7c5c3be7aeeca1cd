"""`propagate` for a dict of models."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

import numpy as np

from ... import checks
from ...datatypes import Array
from ...notes import Note, Option
from ..diagnostics import Finding
from ..graph import OUTSIDE, USABLE
from ..plan import value_only
from ..result import Propagation
from ..results import Results
from ..run import simulate
from ..sampling import Sampling
from .correlation import correlation
from .failure import LEEWAY, allowed_error, any_failure
from .job import Job, named, rough_probability
from .problem import JointProblem
from .result import Failure, JointPropagation
from .shared_pass import shared_pass
from .sums import Estimate


def propagate_several(problem: JointProblem, job: Job) -> tuple[JointPropagation, list[Finding]]:
    """Plain Monte Carlo gives all the results the very same draws, and so does the default estimator's first pass.

    What that pass leaves, the estimator takes for each result alone.
    """
    sampling, findings = job.sampling, []
    if sampling.wrt:
        checks.require_known(Option("wrt"), sampling.wrt, (*problem.derived.plain, *problem.derived.formulas))
    problem.own_arrays()  # the correlations are found when they are first asked for
    marginals: dict[str, Results[Array]] = {}
    results: dict[str, Propagation] = {}
    steps = 1 + len(problem.parts)
    shared = shared_pass(problem, job.step(0, steps))
    for done, (name, part) in enumerate(problem.parts.items(), 1):
        own = part if sampling.adaptive else problem.member(name)
        step = job.step(done, steps)
        if sampling.wrt:
            used = problem.derived.sources(part.model.inputs)
            wrt = tuple(each for each in sampling.wrt if each in used)
            step = step._replace(sampling=sampling._replace(wrt=wrt))
        marginals[name], found = step.run(own, shared and shared.marginals[name])
        results[name] = Propagation(own, step.sampling, marginals[name])
        findings += named(name, found)
    failure = None
    if problem.demands and (sampling.adaptive or len(problem.summands) > 1):
        failure = _estimated_failure(problem, marginals, shared and shared.failure, job)
        if len(rows := (~failure.converged).nonzero()[0]):
            findings.append(rough_probability(problem, rows, failure.error[rows]))
    elif problem.demands:
        failure = _counted_failure(problem, marginals, job)
    correlate = partial(correlation, problem, marginals, sampling, job.threads)
    return JointPropagation(results, failure, correlate, assumptions(problem)), findings


def _estimated_failure(
    problem: JointProblem, marginals: Mapping[str, Results[Array]], found: Estimate | None, job: Job
) -> Failure:
    """`found` is NaN in the rows that are still to do."""
    sampling = job.sampling
    value, error = np.full((2, problem.rows), np.nan) if found is None else found
    converged = np.ones(problem.rows, bool)
    if len(rows := np.isnan(value).nonzero()[0]):
        value[rows], error[rows] = any_failure(problem, marginals, rows, sampling, job.threads)
        is_rough = error[rows] > LEEWAY * allowed_error(value[rows], sampling.tolerance)
        converged[rows] = ~(is_rough & sampling.adaptive)
    for name in problem.demands:  # a result's own run may have found more than the first pass did
        np.maximum(value, marginals[name].values.probability, out=value)
    return Failure(value, error, converged)


def _counted_failure(problem: JointProblem, marginals: Mapping[str, Results[Array]], job: Job) -> Failure:
    """The share of the results' own draws in which any fails."""
    sampling = job.sampling
    if sampling.tolerance:  # each result stopped at a number of draws of its own
        value, error = np.empty((2, problem.rows))
        draws = int(max(each.draws.max(initial=1) for each in marginals.values()))
        rows = np.arange(problem.rows)
    else:
        value, error = _lone_failure([marginals[name] for name in problem.demands])
        draws, rows = sampling.draws, np.isnan(value).nonzero()[0]
    if len(rows):
        plain = Sampling(sampling.method, sampling.seed, draws)
        chosen = None if len(rows) == problem.rows else rows
        counted = simulate(problem, plain, value_only, threads=job.threads, rows=chosen, client=job.client)
        value[rows], error[rows] = counted.values.probability, counted.errors.probability
        if len(filled := rows[counted.status == OUTSIDE]):
            value[filled], error[filled] = any_failure(problem, marginals, filled, sampling, job.threads)
    return Failure(value, error, np.ones(problem.rows, bool))


def _lone_failure(demands: Sequence[Results[Array]]) -> Estimate:
    """Where no more than one result ever fails, its figures are those of all. The other rows are NaN."""
    largest: Results[Array] = Results(reduce(np.maximum, [each.table for each in demands]), demands[0].levels)
    probability = largest.values.probability
    is_lone = probability == reduce(np.add, [each.values.probability for each in demands])
    is_lone &= largest.status == USABLE
    return Estimate(np.where(is_lone, probability, np.nan), largest.errors.probability.copy())


def assumptions(problem: JointProblem) -> list[Note]:
    """Tell where the safe side stands in for a correlation that nothing gives."""
    if len(groups := problem.error_groups) < 2:
        return []
    text = (
        "nothing is known of how the model errors of {results:quoted} go together, so the safe side is taken"
    )
    return [Note("unknown_error_correlation", text, results=[name for group in groups for name in group])]
