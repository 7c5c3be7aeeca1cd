"""Whether a result's mean and variance exist. Draws cannot tell: they give a figure either way.

The verdict uses no draw of the run, so it is the same for every seed. Interval bounds clear most rows at once.
In the others, the result is followed towards each pole within reach, and out along each input's tails. If it
grows as the probability left to the power -α, and c inputs must all be just so to reach the place, then its
moment of order k is infinite when kα ≥ c. poles.py measures that, and tails.py does so beyond the reach of any draw.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from ..datatypes import Array, Floats, Mask
from ..distributions import LogNormal, Weibull
from ..distributions.draw import Draw
from ..distributions.far_tables import FAR_SCORE
from ..distributions.numerics import normal_score
from ..formula import analysis
from ..formula.graph import Node, apply, constant, symbol, symbols, walk, where
from ..formula.lowering import all_of, lower
from ..formula.ops import OPERATIONS, Tail
from ..model.chain import Link
from .graph import Graphs, graphs_of
from .intervals import Interval, bounds
from .model_error import Score
from .plan import SLAB_ROWS, evaluator
from .poles import REACH, growths
from .problem import Problem, Slab
from .sampling import SOBOL, Sampling
from .tails import base_point, continued, far_growth, far_value, has_slow_tail, past_the_tables

#: Within reach, a divisor is suspect if it falls to this share of its largest size.
_NEAR = 0.02
#: Likewise an exponential that grows by this factor.
_STEEP = 3000.0
#: A tail may be a power if, at `FAR_SCORE`, it strays this many times as far as at 3 sd.
_HEAVY = 100.0
#: A measured growth may fall this little short of the limit.
_ALLOWANCE = 0.97
_STARTS = 32
#: The rows that are searched at once have about this many scores at all their points.
_SEARCHED_SCORES = 2**18


class Missing(NamedTuple):
    """For each row, whether that moment does not exist."""

    mean: Mask
    variance: Mask


class Verdict(NamedTuple):
    missing: Missing | None = None
    #: Roughly how much of each row's mean and variance lies past the end of an input's table, if any does.
    unreached: Floats | None = None


_verdicts: WeakKeyDictionary[Problem, Verdict] = WeakKeyDictionary()
_ALL_EXIST = Verdict()


def verdict(problem: Problem) -> Verdict:
    if not problem.cached(verdict, lambda: (bool(_safety(graphs_of(problem))),))[0]:
        return _ALL_EXIST
    if problem not in _verdicts:
        _verdicts[problem] = _judge(problem)
    return _verdicts[problem]


def missing(problem: Problem) -> Missing | None:
    """Judge every row. Return None if they all have both moments."""
    return verdict(problem).missing


def _judge(problem: Problem) -> Verdict:
    far = continued(problem)
    screen, safe = evaluator(far, _safety, _safety), np.empty((2, problem.rows), bool)
    for slab in far.slabs(SLAB_ROWS):
        safe[:, slab.places] = screen(slab, [0.0] * len(problem.distributions)) == 1
    if safe.all():
        return _ALL_EXIST
    growth, unreached, is_suspect = np.zeros(problem.rows), np.zeros((2, problem.rows)), ~safe.all(axis=0)
    with np.errstate(all="ignore"):
        for near_pole in (False, True):
            if len(rows := np.flatnonzero(is_suspect & (safe[0] != near_pole))):
                growth[rows] = _steepest_growth(problem, rows, near_pole)
        if len(rows := np.flatnonzero(is_suspect & (growth < _ALLOWANCE))):
            far_out, unreached[:, rows] = _follow_tails(far, rows)
            growth[rows] = np.fmax(growth[rows], far_out)
    found = Missing(growth >= _ALLOWANCE, 2 * growth >= _ALLOWANCE)
    return Verdict(found if found.variance.any() else None, unreached if unreached.any() else None)


def _safety(graphs: Graphs) -> list[Node]:
    """Two numbers that are 1 if no divisor comes near 0, and if no tail is heavy. [] if that is so in any row."""
    problem, root = graphs.problem, _whole_formula(graphs)
    if not problem.distributions:
        return []
    positive = [name for name, each in problem.distributions.items() if isinstance(each, LogNormal | Weibull)]
    widest = bounds([root], dict.fromkeys(positive, Interval(0.0)))
    if _is_finite(widest[root]):
        return []
    divisors = [node for node in analysis.divisors([root]) if not _is_above(_least_size(widest, node), 0)]
    exponentials = _exponentials(root, widest)
    heavy = [name for name, each in problem.distributions.items() if each.may_be_heavy]
    if not (divisors or exponentials or heavy):
        return []

    def at(score: float) -> dict[str, Node]:
        return graphs.entries([Draw.from_score(constant(score))] * len(problem.distributions))

    low, high = at(-REACH), at(REACH)
    given = {name: Interval.around(low[name], high[name]) for name in low}
    within = bounds([*divisors, *exponentials], given)
    sizes = {node: within[node].magnitude() for node in (*divisors, *exponentials)}
    clear = [apply("lt", _NEAR * sizes[node].high, sizes[node].low) for node in divisors]
    light = [apply("lt", sizes[node].high, _STEEP * sizes[node].low) for node in exponentials]
    for side in (-1, 1) if heavy else ():
        far, near, median = at(side * FAR_SCORE), at(side * 3), graphs.medians
        light += [abs(far[name] - median[name]) <= _HEAVY * abs(near[name] - median[name]) for name in heavy]
    # However gently an exponential starts, it may outgrow a slow tail further out.
    drawn = [each for name in symbols(*exponentials) for each in problem.dimensions_of(name)]
    is_gentle = not any(has_slow_tail(problem.distributions[name]) for name in drawn)
    return [_all_hold(clear), _all_hold(light) if is_gentle else constant(0)]


def _all_hold(tests: list[Node]) -> Node:
    return where(all_of(tests), 1, 0) if tests else constant(1)


def _exponentials(root: Node, widest: Mapping[Node, Interval]) -> list[Node]:
    """List the exponentials that have no bound, or that may take a divisor towards 0."""
    nodes = walk([root])
    poles = [pole for node in nodes for pole in analysis.poles(node)]
    dividing = set(walk(pole for pole in poles if not _is_above(_least_size(widest, pole), 0)))
    return [
        node for node in filter(_is_exponential, nodes) if node in dividing or not _is_finite(widest[node])
    ]


def _whole_formula(graphs: Graphs) -> Node:
    """The result as written, with its guards. A stated error is any factor from 0.01 to 100, or any term."""
    problem = graphs.problem

    def unknown(low: float, high: float, position: int) -> Node:
        return apply("min", apply("max", symbol(f"<unknown {position}>"), low), high)

    def pass_on(link: Link) -> Node:
        stage, value = link.equation.stage, link.result
        if problem.guarded and stage.poles and stage.output.floor is not None and stage.cap is not None:
            value = unknown(stage.output.floor, stage.cap, link.position)
        if (name := problem.errors.get(link.position)) is None:
            return value
        if not isinstance(problem.distributions[name], Score):
            return value * symbol(name)
        error = unknown(0.01, 100, -1 - link.position)
        return value + symbol("<term>") if stage.error and stage.error.additive else value * error

    return graphs.as_written(pass_on)


def _least_size(known: Mapping[Node, Interval], node: Node) -> object:
    return known.get(node, Interval()).magnitude().low


def _is_above(bound: object, limit: float) -> bool:
    return isinstance(bound, float) and bound > limit


def _is_finite(interval: Interval) -> bool:
    return all(isinstance(end, float) and math.isfinite(end) for end in interval)


def _is_exponential(node: Node) -> bool:
    if node.op == "pow":
        return lower(node.args[1]).number is None
    return bool(node.args) and Tail.EXPONENTIAL in OPERATIONS[node.op].tails


def _value_and_divisors(graphs: Graphs) -> list[Node]:
    outcome = graphs.of_scores()
    return [outcome.trimmed, *outcome.quantities(analysis.divisors)]


def _steepest_growth(problem: Problem, rows: Array, near_pole: bool) -> Array:
    """Return the largest α / c of each of the numbered rows."""

    def dimensions() -> list[list[int]]:
        graphs = graphs_of(problem)
        used = [set(symbols(divisor)) for divisor in _value_and_divisors(graphs)[1:]]
        return [[k for k, each in enumerate(graphs.variables) if each.value in names] for names in used]

    evaluate = evaluator(problem, _value_and_divisors, _value_and_divisors)
    moved_by = problem.cached(_steepest_growth, dimensions) if near_pole else []
    starts, steepest = _starts(len(problem.distributions)), np.zeros(len(rows))
    for slab in _searched_slabs(problem, rows):
        for growth in growths(partial(_at, partial(evaluate, slab)), starts, moved_by):
            steepest[slab.places] = np.fmax(steepest[slab.places], growth)
    return steepest


def _follow_tails(problem: Problem, rows: Array) -> tuple[Floats, Floats]:
    """Return the α of the numbered rows of a `continued` problem, and what their moments lose past the tables."""
    evaluate, starts = evaluator(problem, far_value, far_value), _starts(len(problem.distributions))
    growth, unreached = np.zeros(len(rows)), np.zeros((2, len(rows)))

    def value_at(slab: Slab, scores: Floats) -> Floats:
        return np.asarray(evaluate(slab, list(scores))[0])

    for slab in _searched_slabs(problem, rows):
        function = partial(value_at, slab)
        base = base_point(function, starts)
        growth[slab.places] = far_growth(problem, function, base, starts)
        unreached[:, slab.places] = past_the_tables(problem, function, base)
    return growth, unreached


def _searched_slabs(problem: Problem, rows: Array) -> Iterator[Slab]:
    count = len(problem.distributions)
    return problem.slabs(max(1, _SEARCHED_SCORES // (count * (_STARTS + 2 * count))), rows)


@lru_cache(maxsize=8)
def _starts(dimensions: int) -> Array:
    """Some ordinary points, (dimensions, points), which are the same for every seed."""
    uniforms = _core.sampling.uniform_draws(Sampling(SOBOL, 0, _STARTS).design(), dimensions)
    return np.asarray(np.vectorize(normal_score)(uniforms))


def _at(evaluate: Callable[[list[Array]], Array], scores: Array) -> Array:
    return evaluate(list(scores))
