"""`propagate` for a dict of models."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ... import checks
from ...datatypes import Array
from ...notes import Note, Option
from ..diagnostics import Finding, diagnose
from ..problem import Problem
from ..result import Propagation
from ..results import Results
from ..run import complete, estimate, finish_slopes, wanted_moments
from ..sampling import Sampling
from .correlation import correlation
from .failure import LEEWAY, KnownFailure, allowed_in_all, any_failure
from .job import Job, named, rough_probability
from .problem import JointProblem
from .result import Failure, JointPropagation
from .shared_pass import shared_pass


def propagate_several(problem: JointProblem, job: Job) -> tuple[JointPropagation, list[Finding]]:
    """Plain Monte Carlo gives all the results the very same draws, and so does the default estimator's first pass.

    What that pass leaves, the estimator takes for each result alone.
    """
    sampling, policy, threads, keep, _, client = job
    if sampling.wrt:
        checks.require_known(Option("wrt"), sampling.wrt, (*problem.derived.plain, *problem.derived.formulas))
    problem.own_arrays()  # the correlations are found when they are first asked for
    members = {name: problem.member(name) for name in problem.models}
    steps = 1 + len(members) if sampling.adaptive else 1
    marginals, known = shared_pass(
        problem,
        sampling,
        lambda name: wanted_moments(members[name]),
        threads,
        keep,
        job.step(0, steps),
        client,
    )
    results: dict[str, Propagation] = {}
    findings: list[Finding] = []
    is_settled = known is not None and known.names == problem.demands
    own: Problem
    for done, (name, own) in enumerate(members.items(), 1):
        wanted = _with_own_slopes(own, sampling) if sampling.wrt else sampling
        if name not in marginals:
            own = problem.parts[name]
            marginals[name] = estimate(own, wanted, threads, keep, job.step(done, steps), client)
        elif wanted.wrt:
            finish_slopes(own, wanted, marginals[name], threads, client)
        elif sampling.adaptive and not marginals[name].is_complete:
            part, is_settled = problem.parts[name], False
            complete(
                part, wanted, marginals[name], wanted_moments(own), threads, job.step(done, steps), client
            )
        if found := diagnose(own, wanted, marginals[name], policy):
            findings += named(name, found)
        results[name] = Propagation(own, wanted, marginals[name])
    failure = None
    if is_settled and known and not np.count_nonzero(np.isnan(known.value)):
        failure = Failure(known.value, known.error)
    elif problem.demands:
        failure = _failure(problem, marginals, known, job)
        if len(failure.rough):
            findings.append(rough_probability(problem, failure.rough, failure.error[failure.rough]))
    correlate = partial(correlation, problem, marginals, sampling, threads)
    return JointPropagation(results, failure, correlate, assumptions(problem)), findings


def _with_own_slopes(member: Problem, sampling: Sampling) -> Sampling:
    used = member.derived.sources(member.model.inputs)
    return sampling._replace(wrt=tuple(name for name in sampling.wrt if name in used))


def _failure(
    problem: JointProblem, marginals: Mapping[str, Results[Array]], known: KnownFailure | None, job: Job
) -> Failure:
    """Find the chance that any result fails, in the rows where the shared pass did not."""
    if len(problem.demands) == 1:
        only = marginals[problem.demands[0]]
        return Failure(only.values.probability, only.errors.probability)
    value, error = np.full((2, problem.rows), np.nan)
    if known and known.names == problem.demands:
        value, error = known.value, known.error
    if len(rows := np.isnan(value).nonzero()[0]):
        value[rows], error[rows] = any_failure(problem, marginals, rows, job.sampling, job.threads, known)
        is_rough = error[rows] > LEEWAY * allowed_in_all(problem, value[rows], job.sampling.tolerance)
        rows = rows[is_rough & job.sampling.adaptive]
    for name in problem.demands:  # a result's own run may have found more than the first pass did
        np.maximum(value, marginals[name].values.probability, out=value)
    return Failure(value, error, rows)


def assumptions(problem: JointProblem) -> tuple[Note, ...]:
    """Tell where the safe side stands in for a correlation that nothing gives."""

    def find() -> tuple[Note, ...]:
        if len(groups := problem.error_groups) < 2:
            return ()
        text = "nothing is known of how the model errors of {results:quoted} go together, so the safe side is taken"
        return (
            Note("unknown_error_correlation", text, results=[name for group in groups for name in group]),
        )

    return problem.cached(assumptions, find)
