"""Several results in one run, on one graph: plain Monte Carlo, or the default estimator's first pass."""

from itertools import combinations
from typing import NamedTuple

from ...datatypes import Array, Value
from ...formula.graph import Node, as_node
from ..integrand import Integrand, compile_integrand
from ..plan import Plan, Target, outputs_of, plan_of
from ..results import Results
from ..run import tabulate, wanted_moments
from .graph import JointGraphs, joint_graphs
from .job import Job
from .problem import JointProblem
from .sums import Estimate


class SharedPass(NamedTuple):
    """A row that the pass leaves is not converged in `marginals`, and NaN in `failure`."""

    marginals: dict[str, Results[Array]]
    failure: Estimate | None


def shared_pass(problem: JointProblem, job: Job) -> SharedPass:
    """The default estimator gives nothing unless each result has one model error, which can be integrated."""
    sampling = job.sampling
    plan: Plan | Integrand | None = None
    moments: list[Value] = []
    if not sampling.adaptive:
        plan = plan_of(problem, sampling.draws, shared_pass, lambda: _targets(problem))
    elif len(problem.models) > 1 and not sampling.wrt:
        [plan] = problem.cached(shared_pass, lambda: [_compile(problem)])
        moments = [wanted_moments(part) for part in problem.parts.values()]
    if plan is None:
        return SharedPass({}, None)
    table, samples = tabulate(
        problem, plan, sampling, moments, job.threads, None, job.keep, job.progress, job.client
    )
    failure = None
    if sampling.adaptive or _is_counted(problem):
        table, failure = table[:-2], Estimate(table[-2], table[-1])
    levels, width = len(sampling.levels), len(table) // len(problem.models)
    marginals: dict[str, Results[Array]] = {
        name: Results(table[k * width : (k + 1) * width], levels, None if samples is None else samples[k])
        for k, name in enumerate(problem.models)
    }
    return SharedPass(marginals, failure)


def _is_counted(problem: JointProblem) -> bool:
    """Whether the chance that any result fails is the share of such draws, and is not one result's own."""
    return len(problem.demands) > 1 and len(problem.summands) == 1


def _targets(problem: JointProblem) -> list[Target]:
    graphs = joint_graphs(problem)
    outcomes = graphs.outcomes_of_uniforms()
    targets = [Target(graphs.members[name], outputs_of(outcome)) for name, outcome in outcomes.items()]
    if _is_counted(problem):
        margin = graphs.least_margin({name: outcome.value for name, outcome in outcomes.items()})
        targets.append(Target(graphs, [margin], only_probability=True))
    return targets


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
