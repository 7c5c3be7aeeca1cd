"""A result that is linear in normal inputs, such as a cost, is itself exactly normal."""

from collections import defaultdict
from collections.abc import Sequence

from ..formula.graph import Node, Operand, apply, constant, replace, walk
from .graph import LastError, Outcome, drawn_nodes


def as_normal(outcome: Outcome, scores: Sequence[Node]) -> Outcome | None:
    """Return the outcome as a fixed centre plus a normal error, or None if it is not linear in the `scores`."""
    drawn = drawn_nodes([outcome.value])
    slopes = defaultdict(lambda: constant(0), {outcome.value: constant(1)})
    for node in reversed(walk([outcome.value])):  # the chain rule, in reverse
        if node in drawn and node.args:
            if not (partials := _partials(node)):
                return None
            for operand, partial in zip(node.args, partials, strict=True):
                slopes[operand] += slopes[node] * partial
    gradient = [slopes[score] for score in scores if score in drawn]
    if drawn_nodes(gradient):
        return None
    [centre] = replace([outcome.value], dict.fromkeys(scores, constant(0)))
    std = apply("sqrt", sum((slope * slope for slope in gradient), constant(0)))
    return outcome._replace(last_error=LastError(centre, centre, std, lognormal=False, dof=None))


def _partials(node: Node) -> list[Operand]:
    """The slopes of a lowered sum, product or quotient in its operands. Any other operation gives none."""
    match node.op, node.args:
        case "add", _:
            return [1, 1]
        case "sub", _:
            return [1, -1]
        case "neg", _:
            return [-1]
        case "mul", (a, b):
            return [b, a]
        case "div", (_, b):
            return [1 / b, -node / b]
        case "fma", (a, b, _):
            return [b, a, 1]
        case "fms", (a, b, _):
            return [b, a, -1]
        case "fnma", (a, b, _):
            return [-b, -a, 1]
    return []
