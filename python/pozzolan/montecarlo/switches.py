"""The places where a formula as written changes too sharply for a few draws to follow it."""

import math
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum

from ..formula import analysis
from ..formula.graph import COMPARISONS, Node, apply, walk, where
from ..formula.lowering import lower
from ..formula.ops import OPERATIONS, Tail
from ..formula.signs import is_square, never_negative

#: An exponential makes a peak or a step only where its exponent changes by at least this much.
_SHARP_EXPONENT = 3
#: kSharpChange in cpp/estimator/probes.cpp.
_THIN_EXPONENT = 30
#: A power this high makes a peak as an exponential does.
_HIGH_POWER = 30
_JUNCTIONS = ("and", "or", "not")


class Switch(IntEnum):
    """What a formula does where a quantity is 0, or nearest to 0. See cpp/estimator/integrand.hpp."""

    #: It jumps, kinks or ends, and is smooth on each side.
    CROSSING = 0
    #: It changes more and more sharply as the quantity comes nearer to 0.
    POLE = 1
    #: It has a peak or a step as wide as the range in which the quantity stays near its least size.
    PEAK = 2


def sharp_places(
    root: Node, parameters: Mapping[str, float], held: Collection[Node], random: Collection[str]
) -> list[tuple[Node, Switch]]:
    """List the quantities at whose zeros a formula jumps, kinks, ends, has a pole, or peaks sharply.

    A quantity is 1 in a row whose constants choose another branch. `random` names the symbols that a draw moves.
    A guard keeps the `held` divisors off 0, which turns their poles into jumps.
    """
    nodes = walk([root])
    moving: set[Node] = set()
    for node in nodes:
        if node.value in random or not moving.isdisjoint(node.args):
            moving.add(node)
    reached, touching = _conditions_to_reach(root, nodes, moving), never_negative(nodes)
    joined = {arg for node in nodes if node.op in _JUNCTIONS for arg in node.args}
    found = []
    for node in filter(moving.__contains__, nodes):
        places = _places(_with_known_exponent(node, parameters), held, moving, touching)
        if node.op in _JUNCTIONS and node not in joined and _can_enclose(node, moving):
            places.append((analysis.distance(node), Switch.CROSSING))
        condition = reached[node]
        found += [(each if condition is None else where(condition, each, 1), kind) for each, kind in places]
    return list(dict.fromkeys(found))


def _with_known_exponent(node: Node, parameters: Mapping[str, float]) -> Node:
    """The value of an exponent decides whether a power has a pole."""
    if node.op == "pow" and (exponent := lower(node.args[1], parameters)).number is not None:
        return apply("pow", node.args[0], exponent)
    return node


def _places(
    node: Node, held: Collection[Node], moving: Collection[Node], touching: Collection[Node]
) -> list[tuple[Node, Switch]]:
    # What is never negative only touches 0, where it neither kinks nor ends.
    bends = [each for each in (*analysis.kinks(node), *analysis.edges(node)) if each not in touching]
    return [
        *(
            (each, Switch.POLE if node.op in ("eq", "ne") else Switch.CROSSING)
            for each in analysis.jumps(node)
        ),
        *((each, Switch.CROSSING if each in held else Switch.POLE) for each in analysis.poles(node)),
        *((each, Switch.CROSSING) for each in bends),
        *((_to_peak(each), Switch.PEAK) for each in _exponents(node, moving)),
    ]


def _to_peak(exponent: Node) -> Node:
    """A bell exp(-t**2) is judged by t, since its exponent changes fastest far from the peak, where nothing happens.

    One that lies at the medians is as near and as sharp by either measure.
    """
    if exponent.op == "neg" and is_square(square := exponent.args[0]):
        return math.sqrt(_THIN_EXPONENT) * (abs(square.args[0]) + math.sqrt(_SHARP_EXPONENT))
    return abs(exponent) + _SHARP_EXPONENT


def _exponents(node: Node, moving: Collection[Node]) -> list[Node]:
    """List the random quantities in which `node` changes only, or fastest, within a few units of 0."""
    if node.op == "pow" and abs(power := node.args[1].number or 0) >= _HIGH_POWER:
        return [power * apply("log", abs(node.args[0]))]
    tails = OPERATIONS[node.op].tails if node.args else ()
    return [
        arg
        for arg, tail in zip(node.args, tails, strict=True)
        if arg in moving and (tail in (Tail.EXPONENTIAL, Tail.SIGMOID) or node.op == "atan")
    ]


def _can_enclose(condition: Node, moving: Collection[Node]) -> bool:
    """Three comparisons or more can enclose a small region, though no two of them lie close together."""
    parts = walk([condition], lambda node: node.args if node.op in _JUNCTIONS else ())
    comparisons = [part for part in parts if part.op not in _JUNCTIONS]
    return len(comparisons) >= 3 and all(part.op in COMPARISONS and part in moving for part in comparisons)


def _conditions_to_reach(
    root: Node, nodes: Sequence[Node], moving: Collection[Node]
) -> dict[Node, Node | None]:
    """For each node, the condition on a row's constants under which its value is used; None if it always is."""
    reached: dict[Node, Node | None] = {root: None}
    for node in reversed(nodes):
        own = reached[node]
        paths: list[Node | None] = [own] * len(node.args)
        if node.op == "where" and (choice := node.args[0]) not in moving:
            paths[1:] = [branch if own is None else own & branch for branch in (choice, ~choice)]
        for arg, path in zip(node.args, paths, strict=True):
            before = reached.setdefault(arg, path)
            if before is not path:
                reached[arg] = None if before is None or path is None else before | path
    return reached
