"""Graphs for the probability that every result lies within its bounds.

The errors in which results end are integrated one after another, by Genz's (1992) separation of variables, and the
rest is sampled. A result with no such error is within its bounds in a draw, or it is not. The draws may be shifted
and widened, and are then weighted.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from ...datatypes import Array, Floats
from ...distributions.base import held
from ...distributions.draw import Draw
from ...formula.graph import Node, Operand, apply, constant, where
from ...formula.lowering import all_of
from ..graph import LastError
from ..sampling import Sampling
from .design_points import Box
from .errors import LEAST_SD, cholesky, dot
from .graph import JointGraphs, joint_graphs
from .problem import JointProblem
from .sums import replicate_means

_FARTHEST_SCORE = 37.0
#: With less of an error left to it than this, a result's chance is nearly a step.
_LEAST_OWN_SD = 0.2

#: For each result, the leading one first, whether it has a low and a high bound.
_Shape = tuple[tuple[str, bool, bool], ...]
_Ends = tuple[Node | None, Node | None]


class _Errors(NamedTuple):
    #: The first few of the problem's errors.
    drawn: list[str]
    #: By result.
    integrated: dict[str, str]


class Proposal(NamedTuple):
    """Scores are drawn as `shifts + widths * z`, with a shift for each dimension and a width for each row."""

    shifts: Floats
    widths: Floats


def box_means(
    problem: JointProblem, rows: Array, box: Box, proposal: Proposal | None, sampling: Sampling, threads: int
) -> Floats:
    """Estimate by replicate the chance of the box, that of its first result's bounds, and the mean square of each."""
    shape = tuple([(name, low is not None, high is not None) for name, (low, high) in box.items()])
    settings = [end for bounds in box.values() for end in bounds if end is not None]
    if proposal is not None:
        settings += [proposal.widths, *proposal.shifts]
    key = box_means, shape, proposal is None
    return replicate_means(problem, key, partial(_outputs, shape), settings, rows, sampling, threads)


def is_smooth(problem: JointProblem, names: Collection[str]) -> bool:
    """Whether these results each have an error to integrate, of which the other errors leave a part free."""

    def find() -> bool:
        graphs = joint_graphs(problem)
        own_sds = [row[-1] for row in graphs.error_factor]
        has_own_parts = all(isinstance(sd, float) and sd > _LEAST_OWN_SD for sd in own_sds)
        return has_own_parts and len(set(_split_errors(graphs, names).integrated.values())) == len(names)

    return problem.cached((is_smooth, *names), find)


def _split_errors(graphs: JointGraphs, names: Collection[str]) -> _Errors:
    """Integrate each last error that is normal or Student, unless an error that must be drawn comes after it."""
    last, count = {}, 0
    for name in names:
        errors = list(graphs.problem.layout.names[name].values())
        if graphs.members[name].ends_in_error:
            last[name] = errors.pop()
        count = max([count, *(graphs.errors.index(each) + 1 for each in errors)])
    drawn = graphs.errors[:count]
    return _Errors(drawn, {name: error for name, error in last.items() if error not in drawn})


def _outputs(shape: _Shape, graphs: JointGraphs, settings: Sequence[Node]) -> list[Node]:
    """Where all the errors are integrated, the chances are smooth, and so gain much from antithetic draws."""
    given = iter(settings)
    box = {name: (next(given) if low else None, next(given) if high else None) for name, low, high in shape}
    proposal, draws = list(given), [Draw.from_uniform(u) for u in graphs.variables]
    errors = _split_errors(graphs, box)
    whole, leading = _weighted_chances(graphs, box, errors, proposal, draws)
    if len(errors.integrated) == len(box):
        opposite = _weighted_chances(graphs, box, errors, proposal, [draw.mirrored() for draw in draws])
        whole, leading = 0.5 * (whole + opposite[0]), 0.5 * (leading + opposite[1])
    return [whole, leading, whole * whole, leading * leading]


def _weighted_chances(
    graphs: JointGraphs,
    box: dict[str, _Ends],
    errors: _Errors,
    proposal: Sequence[Node],
    draws: Sequence[Draw],
) -> tuple[Node, Node]:
    drawn, integrated = errors
    moved, exponent = dict(zip(graphs.problem.distributions, draws, strict=True)), constant(0)
    for name, shift in zip(graphs.problem.distributions, proposal[1:], strict=False):
        if name not in integrated.values():
            width, plain = proposal[0], moved[name].score
            moved[name] = Draw.from_score(score := apply("fma", width, plain, shift))
            exponent += apply("fma", 0.5 * (plain - score), plain + score, apply("log", width))
    outcomes = graphs.outcomes(graphs.correlate(list(moved.values())))
    chances = {name: where(_is_within(outcomes[name].value, ends), 1, 0) for name, ends in box.items()}
    order = [*drawn, *integrated.values()]
    factor = cholesky([[graphs.correlation(a, b) for b in order] for a in order])[len(drawn) :]
    scores: list[Operand] = [moved[name].score for name in drawn]
    for (name, dimension), (*weights, sd) in zip(integrated.items(), factor, strict=True):
        error, mean = outcomes[name].last_error, dot(weights, scores)
        assert error is not None
        chances[name], score = _conditional_chance(graphs, error, box[name], mean, sd, moved[dimension])
        scores.append(score)
    first, *others = chances.values()
    leading = first * apply("exp", exponent) if proposal else first
    return math.prod(others, start=leading), leading


def _is_within(value: Node, ends: _Ends) -> Node:
    low, high = ends
    return all_of([a <= b for a, b in ((low, value), (value, high)) if a is not None and b is not None])


def _conditional_chance(
    graphs: JointGraphs, error: LastError, bounds: _Ends, mean: Operand, sd: Operand, draw: Draw
) -> tuple[Node, Node]:
    """Return a result's chance of being within its bounds, and a draw of its error's own score within them.

    `mean` and `sd` are those of the error's normal score, given the errors before it.
    """
    precision = 1 / apply("at_least", sd, LEAST_SD)
    ends = [(_score_at(graphs, error, end) - mean) * precision for end in bounds if end is not None]
    # The score lies from `start` to `end` once it is multiplied by `sign`. That puts a small chance in the
    # lower tail, where it keeps its digits.
    if len(ends) == 2:
        sign = where(ends[0] + ends[1] > 0, -1, 1)
        start, end = (
            _normal_cdf(apply(op, sign * ends[0], sign * ends[1])) for op in ("at_most", "at_least")
        )
    else:
        rising = 1 if bounds[0] is None else -1
        sign = where(error.centre < 0, -rising, rising) if error.lognormal else constant(rising)
        start, end = constant(0), _normal_cdf(sign * ends[0])
    share = held(apply("fma", draw.below, end - start, start), 1e-280, 1 - 2.0**-53)
    return end - start, sign * Draw.from_probabilities(share, 1 - share).score


def _normal_cdf(score: Node) -> Node:
    return Draw.from_score(held(score, -_FARTHEST_SCORE, _FARTHEST_SCORE)).below


def _score_at(graphs: JointGraphs, error: LastError, value: Node) -> Node:
    """The normal score of the error at which the result is `value`. It is far below 0 if no factor gives that."""
    if error.lognormal:
        positive, negative, centre = (
            apply("log", apply("at_least", size, 1e-300)) for size in (value, -value, abs(error.centre))
        )
        logs = where(value > 0, positive, -1e300), where(value < 0, negative, -1e300)
        gap = where(error.centre < 0, logs[1], logs[0]) - centre
    else:
        gap = value - error.centre
    t = held(gap * (1 / apply("at_least", error.scale, 1e-300)), -1e150, 1e150)
    return t if error.dof is None else graphs.normal_score(t, error.dof)
