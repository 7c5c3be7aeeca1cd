"""Exact slopes, as graphs.

Slopes are carried forward, one for each name that a node depends on. Unlike an adjoint, such a slope never
meets the NaN of a branch not taken, nor another input's infinite slope. Only within a run of sums and products
is the chain rule taken in reverse, so that the gradient of a long product costs a few times its value.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from .graph import CONDITIONS, Node, apply, as_node, constant, symbol, walk, where
from .ops import OPERATIONS, Tail

ZERO, ONE, MINUS_ONE = constant(0), constant(1), constant(-1)
_RUNS = frozenset({"add", "sub", "neg", "mul", "div"})
#: The causes of an infinity are the bits of a mask. Each pole takes one of the bits after these.
_EXPONENTIAL, _LOGARITHM, _FIRST_POLE = 1, 2, 4


class _Slope(NamedTuple):
    value: Node
    #: The poles that the name moves. An infinity that one of these makes would not last.
    poles: int = 0


_NONE = _Slope(ZERO)


def derivatives(
    root: Node, names: Sequence[str], parameters: Mapping[str, float] | None = None
) -> list[Node]:
    """Return the slope of `root` in each of `names`. Knowing the `parameters` spares tests for poles they rule out."""
    slopes = _Differentiation(root, set(names), parameters or {}).slopes.get(root, {})
    return [slopes.get(name, _NONE).value for name in names]


class _Differentiation:
    def __init__(self, root: Node, names: set[str], parameters: Mapping[str, float]) -> None:
        self.known = {symbol(name): constant(value) for name, value in parameters.items() if value}
        order = walk([root], lambda node: () if node.op in CONDITIONS else node.args)
        uses = Counter(arg for node in order for arg in node.args)
        runs = (node.args[:1] if node.op == "div" else node.args for node in order if node.op in _RUNS)
        #: The nodes inside a run, which need no slopes of their own.
        self.inner = {arg for args in runs for arg in args if arg.op in _RUNS and uses[arg] == 1}
        self.slopes: dict[Node, dict[str, _Slope]] = {}
        self.moving: set[Node] = set()
        #: What can make each node infinite while the inputs are finite, and the bit of each pole.
        self.causes: dict[Node, int] = defaultdict(int)
        self.bits: dict[Node, int] = {}
        for node in order:
            if node.value in names:
                self.moving.add(node)
                self.slopes[node] = {str(node.value): _Slope(ONE)}
            elif node.args and node.op not in CONDITIONS:
                self.causes[node] = self.causes_of(node)
                if not self.moving.isdisjoint(node.args):
                    self.moving.add(node)
                    if node not in self.inner:
                        self.slopes[node] = self.differentiate(node)

    def causes_of(self, node: Node) -> int:
        operation, causes = OPERATIONS[node.op], 0
        for arg, tail in zip(node.args, operation.tails, strict=True):
            causes |= self.causes[arg] | self.poles_in(node, arg)
            if self.varies(arg) and tail in (Tail.EXPONENTIAL, Tail.LOGARITHM):
                causes |= _EXPONENTIAL if tail is Tail.EXPONENTIAL else _LOGARITHM
        return causes

    def varies(self, node: Node) -> bool:
        return node.number is None and node not in self.known

    def poles_in(self, node: Node, arg: Node) -> int:
        """The poles of `node` that `arg` moves."""
        poles = (
            OPERATIONS[node.op].poles(*[self.known.get(x, x) for x in node.args]) if self.varies(arg) else ()
        )
        moved = [pole for pole in poles if pole is arg or len(node.args) == 1]
        return sum(self.bits.setdefault(pole, _FIRST_POLE << len(self.bits)) for pole in moved)

    def differentiate(self, node: Node) -> dict[str, _Slope]:
        partials = _partials(node)
        slopes: dict[str, _Slope] = {}
        if partials[-1].op in CONDITIONS:
            chosen, otherwise = (self.slopes.get(arg, {}) for arg in node.args[-2:])
            for name in chosen | otherwise:
                a, b = chosen.get(name, _NONE), otherwise.get(name, _NONE)
                slopes[name] = _Slope(where(partials[-2], a.value, b.value), a.poles | b.poles)
            return slopes
        pending = [(node, ONE, partials)]
        for part, weight, partials in pending:
            for index, (arg, partial) in enumerate(zip(part.args, partials, strict=True)):
                if arg not in self.moving:
                    continue
                if arg in self.inner:
                    pending.append((arg, _times(weight, partial), _partials(arg)))
                    continue
                for name, term in self.terms(part, index, weight, partial):
                    total = slopes.get(name, _NONE)
                    slopes[name] = _Slope(_plus(total.value, term.value), total.poles | term.poles)
        return slopes

    def terms(self, node: Node, index: int, weight: Node, partial: Node) -> Iterator[tuple[str, _Slope]]:
        """Yield each name's slope through one argument of `node`, times `weight`."""
        operation, arg = OPERATIONS[node.op], node.args[index]
        tail, is_steep = operation.tails[index], bool(operation.cusps(*node.args))
        causes = 0 if tail in (Tail.POWER, Tail.LOGARITHM) else self.causes[arg]
        # An exponential reaches its limit faster than any pole can move, unless a logarithm undoes it.
        outruns_poles = tail in (Tail.EXPONENTIAL, Tail.SIGMOID) and not causes & _LOGARITHM
        # The slope in a divisor may underflow on its own, so its two halves are applied in turn.
        is_divisor = node.op == "div" and index == 1
        factors = [partial.args[0], _times(weight, 1 / arg)] if is_divisor else [_times(weight, partial)]
        own_poles = self.poles_in(node, arg)
        for name, slope in self.slopes[arg].items():
            term, poles = reduce(_times, factors, slope.value), 0 if outruns_poles else slope.poles
            if is_steep and slope.value.op != "const":  # an argument that does not move gives no slope
                term = where(apply("eq", slope.value, 0), 0, term)
            if causes & ~poles & ~_LOGARITHM:
                term = where(self.is_at_limit(node, arg, poles), 0, term)
            yield name, _Slope(term, poles | own_poles)

    def is_at_limit(self, node: Node, arg: Node, poles: int) -> Node:
        """The condition that an infinite `arg`, which none of `poles` makes, leaves `node` finite."""
        at_limit = apply("eq", abs(arg), math.inf) & (abs(node) < math.inf)
        at_poles = [apply("eq", pole, 0) for pole, bit in self.bits.items() if bit & poles] if poles else []
        return at_limit & ~reduce(or_, at_poles) if at_poles else at_limit


def _partials(node: Node) -> list[Node]:
    return [as_node(each) for each in OPERATIONS[node.op].partials(node, *node.args)]


def _plus(a: Node, b: Node) -> Node:
    if ZERO in (a, b):
        return b if a is ZERO else a
    if a.op == "neg":
        return -(a.args[0] + b.args[0]) if b.op == "neg" else b - a.args[0]
    return a - b.args[0] if b.op == "neg" else a + b


def _times(a: Node, b: Node) -> Node:
    """Signs move to the front of a product, where they cancel or a sum takes them in."""
    if ZERO in (a, b):
        return ZERO
    (is_a_negated, a), (is_b_negated, b) = _without_sign(a), _without_sign(b)
    product = b if a is ONE else a if b is ONE else a * b
    return product if is_a_negated == is_b_negated else MINUS_ONE if product is ONE else -product


def _without_sign(node: Node) -> tuple[bool, Node]:
    if node is MINUS_ONE:
        return True, ONE
    return (True, node.args[0]) if node.op == "neg" else (False, node)
