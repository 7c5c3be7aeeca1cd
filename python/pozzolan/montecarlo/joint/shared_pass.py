"""The default estimator's first pass for several results at once: one graph, and the same points."""

from itertools import combinations
from typing import NamedTuple

from ...datatypes import Array
from ...formula.graph import Node, as_node
from ..integrand import Integrand, compile_integrand
from ..results import Results
from ..run import tabulate, wanted_moments
from .graph import JointGraphs, joint_graphs
from .job import Job
from .problem import JointProblem
from .sums import Estimate


class SharedPass(NamedTuple):
    """A row that the pass leaves is not converged in `marginals`, and NaN in `failure`."""

    marginals: dict[str, Results[Array]]
    failure: Estimate


def shared_pass(problem: JointProblem, job: Job) -> SharedPass | None:
    """Return None unless each result has one model error, which can be integrated."""
    sampling = job.sampling
    if not sampling.adaptive or sampling.wrt or len(problem.models) < 2:
        return None
    [integrand] = problem.cached(shared_pass, lambda: [_compile(problem)])
    if integrand is None:
        return None
    levels = len(sampling.levels)
    width = Results.fields(levels, integrand.conditions, 0)
    moments = [wanted_moments(part) for part in problem.parts.values()]
    fields = width * len(moments) + len(Estimate._fields)
    table, _ = tabulate(
        problem, integrand, sampling, moments, fields, job.threads, progress=job.progress, client=job.client
    )
    marginals: dict[str, Results[Array]] = {
        name: Results(table[k * width : (k + 1) * width], levels) for k, name in enumerate(problem.models)
    }
    return SharedPass(marginals, Estimate(table[-2], table[-1]))


def _compile(problem: JointProblem) -> Integrand | None:
    if any(len(errors) != 1 for errors in problem.layout.names.values()):
        return None
    graphs = joint_graphs(problem)
    outcomes = graphs.outcomes_of_scores(graphs.variables)
    if not all(outcome.last_error for outcome in outcomes.values()):
        return None
    return compile_integrand([*graphs.members.values()], [*outcomes.values()], _correlated_pairs(graphs))


def _correlated_pairs(graphs: JointGraphs) -> dict[tuple[int, int], Node] | None:
    """For two demands whose errors go together, by number, the correlation of the scores that make them fail.

    Return None if pairs of demands with one threshold each do not describe them all.
    """
    problem = graphs.problem
    if len(problem.summands) > 1 or not problem.demands:
        return None
    members = list(graphs.members.values())
    places = [graphs.errors.index(name) for member in members for name in member.problem.errors.values()]
    sides = [(member.below is not None) - (member.above is not None) for member in members]
    pairs: dict[tuple[int, int], Node] = {}
    for i, j in combinations(map(list(problem.models).index, problem.demands), 2):
        if (correlation := graphs.error_matrix[places[i]][places[j]]) != 0:
            if not (sides[i] and sides[j]) or any(i in pair or j in pair for pair in pairs):
                return None
            pairs[i, j] = as_node(correlation * sides[i] * sides[j])
    return pairs
