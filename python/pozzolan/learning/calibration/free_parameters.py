"""Which parameters of a formula may move without changing its kind: read from its graph."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ...formula import Node, analysis, walk
from ...formula.ops import OPERATIONS, Sign

Names = frozenset[str]
_NONE: Names = frozenset()
_FAMILY = {Sign.SUM: "sum", Sign.DIFFERENCE: "sum", Sign.OPPOSITE: "sum", Sign.PRODUCT: "product"}


class _Sign(NamedTuple):
    """What holds for a node so long as the parameters in `kept` keep their signs."""

    #: 1 for never negative, -1 for never positive, 0 for either.
    sign: int
    kept: Names
    #: The parameters that move the places where the node is zero.
    zeros: Names


class Restrictions(NamedTuple):
    #: The parameters that must not move, each with the reason.
    held: dict[str, str]
    #: The parameters that may move, but not through zero.
    signed: set[str]


@lru_cache(maxsize=8)  # cross-validation calibrates one model again and again
def restrictions(root: Node, values: tuple[tuple[str, float], ...], not_negative: Names) -> Restrictions:
    """Find which parameters would move a split, a pole or the zero of a root. `not_negative` names inputs."""
    parameters = dict(values)
    order = walk([root])
    places = {node: (analysis.poles(node), [*analysis.edges(node), *analysis.cusps(node)]) for node in order}
    roots = [root, *(each for poles, edges in places.values() for each in (*poles, *edges))]
    under = _names_under(roots, parameters)
    signs: dict[Node, _Sign] = {}
    for node in walk(roots):
        if node.value in parameters:
            value = parameters[str(node.value)]
            signs[node] = (
                _Sign(1 if value > 0 else -1, under[node], _NONE) if value else _Sign(0, _NONE, under[node])
            )
        elif node.op == "symbol":
            signs[node] = _Sign(int(node.value in not_negative), _NONE, _NONE)
        else:
            signs[node] = _sign(node, [signs[arg] for arg in node.args], under[node])

    found = Restrictions({}, set())
    for node, (poles, edges) in places.items():
        if analysis.jumps(node):
            found.held.update(dict.fromkeys(under[node], "it places a split"))
        if node.op == "pow" and (poles or edges):
            exponent = signs[node.args[1]]
            found.signed.update(exponent.kept)
            poles = poles if exponent.sign <= 0 else ()
        for place in (*poles, *edges):
            found.signed.update(signs[place].kept)
            # An edge does no harm if it is never crossed.
            if place in poles or signs[place].sign <= 0:
                reason = "it places a pole, or the edge or kink of a root or logarithm"
                found.held.update(dict.fromkeys(signs[place].zeros, reason))
    return found


def unidentifiable(
    root: Node, parameters: Collection[str], inputs: Collection[str], constant: Collection[str]
) -> dict[str, str]:
    """Find the parameters that only say how `constant` inputs act, each with the reason.

    A parameter speaks for the inputs of the smallest product, sum or other operation that joins it to any.
    """
    under = _names_under([root], inputs)
    context: defaultdict[Node, Names] = defaultdict(frozenset, {root: under[root]})
    order = walk([root])
    for node in reversed(order):
        for arg in node.args:
            joined = not under[arg] or (_family(arg) and _family(arg) == _family(node))
            context[arg] |= context[node] if joined else under[arg]
    return {
        str(node.value): f"{' and '.join(sorted(context[node]))} did not vary"
        for node in order
        if node.value in parameters and context[node] and context[node] <= set(constant)
    }


def _family(node: Node) -> str | None:
    return _FAMILY.get(OPERATIONS[node.op].sign) if node.args else None


def _names_under(roots: list[Node], names: Collection[str]) -> dict[Node, Names]:
    under: dict[Node, Names] = {}
    for node in walk(roots):
        own = frozenset([str(node.value)]) if node.value in names else _NONE
        under[node] = own.union(*(under[arg] for arg in node.args))
    return under


def _sign(node: Node, args: list[_Sign], parameters: Names) -> _Sign:
    if node.number is not None:
        return _Sign(1 if node.number >= 0 else -1, _NONE, _NONE)
    a, b = args[-2:] if len(args) > 1 else args * 2
    kept, zeros = a.kept | b.kept, a.zeros | b.zeros
    match rule := OPERATIONS[node.op].sign:
        case Sign.POSITIVE:
            return _Sign(1, _NONE, _NONE)
        case Sign.OPPOSITE:
            return a._replace(sign=-a.sign)
        case Sign.SAME:
            return a
        case Sign.NOT_NEGATIVE:
            return _Sign(1, _NONE, parameters)
        case Sign.MAGNITUDE:
            return a._replace(sign=1)
        case Sign.POWER:
            power = node.args[1].number
            return a if power is not None and power % 2 == 1 else a._replace(sign=1)
        case Sign.PRODUCT:
            return _Sign(a.sign * b.sign, kept, zeros)
        case Sign.SUM | Sign.DIFFERENCE if a.sign and a.sign == (b.sign if rule is Sign.SUM else -b.sign):
            return _Sign(a.sign, kept, zeros if a.zeros and b.zeros else _NONE)
        case Sign.LARGER if any(arg.number is not None and arg.number >= 0 for arg in node.args):
            return _Sign(1, _NONE, _NONE if any(arg.number for arg in node.args) else parameters)
        case Sign.CHOICE | Sign.LARGER if a.sign and a.sign == b.sign:
            return _Sign(a.sign, kept, zeros)
    return _Sign(0, _NONE, parameters)
