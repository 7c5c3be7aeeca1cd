"""`propagate` for a dict of models."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ... import checks
from ...datatypes import Array
from ...notes import Note, Option
from ..diagnostics import Finding
from ..result import Propagation
from ..results import Results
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
    steps = 1 + len(problem.parts) if sampling.adaptive else 1
    shared = shared_pass(problem, job.step(0, steps))
    for done, (name, part) in enumerate(problem.parts.items(), 1):
        own = part if sampling.adaptive else problem.member(name)
        step = job.step(done, steps) if sampling.adaptive else job
        if sampling.wrt:
            used = problem.derived.sources(part.model.inputs)
            wrt = tuple(each for each in sampling.wrt if each in used)
            step = step._replace(sampling=sampling._replace(wrt=wrt))
        marginals[name], found = step.run(own, shared.marginals.get(name))
        results[name] = Propagation(own, step.sampling, marginals[name])
        findings += named(name, found)
    failure = None
    if problem.demands:
        failure = _failure(problem, marginals, shared.failure, job)
        if len(rows := (~failure.converged).nonzero()[0]):
            findings.append(rough_probability(problem, rows, failure.error[rows]))
    correlate = partial(correlation, problem, marginals, sampling, job.threads)
    return JointPropagation(results, failure, correlate, assumptions(problem)), findings


def _failure(
    problem: JointProblem, marginals: Mapping[str, Results[Array]], found: Estimate | None, job: Job
) -> Failure:
    """`found` is NaN in the rows that are still to do."""
    sampling = job.sampling
    if len(problem.demands) == 1:
        only = marginals[problem.demands[0]]
        return Failure(only.values.probability, only.errors.probability, np.ones(problem.rows, bool))
    value, error = np.full((2, problem.rows), np.nan) if found is None else found
    converged = np.ones(problem.rows, bool)
    if len(rows := np.isnan(value).nonzero()[0]):
        value[rows], error[rows] = any_failure(problem, marginals, rows, sampling, job.threads)
        is_rough = error[rows] > LEEWAY * allowed_error(value[rows], sampling.tolerance)
        converged[rows] = ~(is_rough & sampling.adaptive)
    for name in problem.demands:  # a result's own run may have found more than the first pass did
        np.maximum(value, marginals[name].values.probability, out=value)
    return Failure(value, error, converged)


def assumptions(problem: JointProblem) -> list[Note]:
    """Tell where the safe side stands in for a correlation that nothing gives."""
    if len(groups := problem.error_groups) < 2:
        return []
    text = (
        "nothing is known of how the model errors of {results:quoted} go together, so the safe side is taken"
    )
    return [Note("unknown_error_correlation", text, results=[name for group in groups for name in group])]
