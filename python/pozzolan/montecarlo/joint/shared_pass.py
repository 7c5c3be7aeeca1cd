"""Several results in one run, on one graph: plain Monte Carlo, or the default estimator's first pass."""

from collections.abc import Callable, Container, Sequence
from itertools import product
from typing import NamedTuple

from ...datatypes import Array, Value
from ...distributions.draw import Draw
from ...formula.graph import Node, as_node
from ..cluster import Client
from ..graph import Graphs, Outcome, drawn_nodes
from ..integrand import Integrand, compile_integrand
from ..linear import as_normal
from ..plan import Plan, Target, outputs_of, plan_of
from ..results import Results
from ..run import complete, simulate, tabulate
from ..sampling import Sampling
from .failure import KnownFailure
from .graph import JointGraphs, joint_graphs
from .problem import JointProblem

#: A larger formula, such as a Gaussian process, has so many switches that one is nearly always near.
_LARGEST_GRAPH = 2000


class SharedPass(NamedTuple):
    """What one run found of some or all of the results. A row that it leaves is not converged in `marginals`."""

    marginals: dict[str, Results[Array]]
    failure: KnownFailure | None


class _Sharing(NamedTuple):
    """The results that share a plan, and the demands among them for which it finds the chance that any fails."""

    plan: Plan | Integrand | None
    names: Sequence[str] = ()
    demands: Sequence[str] = ()


def simulate_each(
    problem: JointProblem, sampling: Sampling, *, threads: int = 0, moments: Value = 2.0
) -> dict[str, Results[Array]]:
    """`simulate` for each result, without the chance that any fails."""
    shared = shared_pass(problem, sampling, lambda _: moments, threads, joins_demands=False).marginals
    found = {}
    for name in problem.models:
        if name not in shared:
            found[name] = simulate(problem.parts[name], sampling, threads=threads, moments=moments)
            continue
        found[name] = shared[name]
        if sampling.adaptive and not shared[name].is_complete:
            complete(problem.parts[name], sampling, shared[name], moments, threads)
    return found


def shared_pass(
    problem: JointProblem,
    sampling: Sampling,
    moments: Callable[[str], Value],
    threads: int,
    keep: bool = False,
    progress: Callable[[float], object] | None = None,
    client: Client | None = None,
    joins_demands: bool = True,
) -> SharedPass:
    """`moments` tells how many of a result's mean and sd are wanted."""
    if not sampling.adaptive:
        plan, names, demands = _plain_sharing(problem, sampling.draws, joins_demands)
    elif sampling.wrt:
        return SharedPass({}, None)
    else:
        key = _first_pass_sharing, joins_demands
        plan, names, demands = problem.cached(key, lambda: _first_pass_sharing(problem, joins_demands))
    if plan is None:
        return SharedPass({}, None)
    settings = list(map(moments, names)) if sampling.adaptive else []
    table, samples = tabulate(problem, plan, sampling, settings, threads, None, keep, progress, client)
    failure = KnownFailure(demands, table[-2], table[-1]) if demands else None
    levels, width = len(sampling.levels), (len(table) - 2 * bool(demands)) // len(names)
    marginals: dict[str, Results[Array]] = {
        name: Results(table[k * width : (k + 1) * width], levels, None if samples is None else samples[k])
        for k, name in enumerate(names)
    }
    return SharedPass(marginals, failure)


def _plain_sharing(problem: JointProblem, draws: int, joins_demands: bool) -> _Sharing:
    """The draws in which any result fails are counted, unless the safe side asks for a sum of chances."""
    is_counted = joins_demands and len(problem.demands) > 1 and len(problem.summands) == 1

    def targets() -> list[Target]:
        graphs = joint_graphs(problem)
        outcomes = graphs.outcomes_of_uniforms()
        found = [Target(graphs.members[name], outputs_of(outcome)) for name, outcome in outcomes.items()]
        if is_counted:
            margin = graphs.least_margin({name: outcome.value for name, outcome in outcomes.items()})
            found.append(Target(graphs, [margin], only_probability=True))
        return found

    plan = plan_of(problem, draws, (_plain_sharing, is_counted), targets)
    return _Sharing(plan, list(problem.models), problem.demands if is_counted else ())


def _first_pass_sharing(problem: JointProblem, joins_demands: bool) -> _Sharing:
    """The pass takes the results that end in an error which it can integrate, and those that are exactly normal.

    An earlier stage's error is drawn, and turns the points its own way. So only results with the same earlier
    errors can share them, and the largest such group is taken.
    """
    graphs = joint_graphs(problem)
    # No result's own figures depend on how its error goes with the others'.
    draws = Graphs.correlate(graphs, [Draw.from_score(score) for score in graphs.variables])
    outcomes, normal = graphs.outcomes(draws), {}
    groups: dict[tuple[str, ...], dict[str, Outcome]] = {(): {}}
    for name, outcome in outcomes.items():
        if _is_rough(outcome):
            continue
        if outcome.last_error:
            groups.setdefault(tuple(problem.layout.names[name].values())[:-1], {})[name] = outcome
        elif found := as_normal(outcome, graphs.variables):
            normal[name] = found
    earlier = max(groups, key=lambda each: len(groups[each]))
    if len(shared := groups[earlier] | normal) < 2:
        return _Sharing(None)
    names, constants = list(shared), [name for name, outcome in normal.items() if outcome.is_constant]
    demands, pairs = (
        _joined_demands(graphs, groups[earlier], constants, earlier) if joins_demands else ([], {})
    )
    integrand = compile_integrand(
        [graphs.members[name] for name in names],
        list(shared.values()),
        list(map(names.index, demands)),
        {(names.index(first), names.index(second)): each for (first, second), each in pairs.items()},
    )
    return _Sharing(integrand, names, demands)


def _is_rough(outcome: Outcome) -> bool:
    """Whether a result would seldom pass. Its switches would then keep the others from passing too."""
    drawn = drawn_nodes([outcome.value])
    return len(drawn) > _LARGEST_GRAPH or any(node.op == "look_up" for node in drawn)


def _joined_demands(
    graphs: JointGraphs, with_errors: Container[str], constants: Container[str], earlier: Sequence[str]
) -> tuple[list[str], dict[tuple[str, str], Node]]:
    """Choose the demands whose errors, at each point, are independent or go together only in pairs.

    Return them, and for each pair the correlation of the scores that make them fail.
    """
    problem = graphs.problem

    def side(name: str) -> int:
        return (graphs.members[name].below is not None) - (graphs.members[name].above is not None)

    last_errors: dict[str, str] = {}
    pairs: dict[tuple[str, str], Node] = {}
    for name in filter(with_errors.__contains__, problem.summands[0]):
        *_, error = problem.layout.names[name].values()
        if any(a != b and graphs.correlation(a, b) != 0 for a, b in product(earlier, [*earlier, error])):
            continue
        if related := [other for other, own in last_errors.items() if graphs.correlation(own, error) != 0]:
            other, signs = related[0], side(related[0]) * side(name)
            if len(related) > 1 or not signs or any(other in pair for pair in pairs):
                continue
            pairs[other, name] = as_node(graphs.correlation(last_errors[other], error) * signs)
        last_errors[name] = error
    demands = [name for name in problem.summands[0] if name in last_errors or name in constants]
    return (demands, pairs) if len(demands) > 1 else ([], {})
