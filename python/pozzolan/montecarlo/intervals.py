"""Interval arithmetic (Moore, 1966): bounds on a formula, from bounds on its symbols.

A bound is a float where it is known at once, and else a lowered graph. A NaN means that nothing is known.
"""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from ..formula.graph import Node, Operand, apply, substitute, symbol, walk
from ..formula.lowering import lower
from ..formula.ops import OPERATIONS, Sign, Tail


class Interval(NamedTuple):
    low: Operand = -math.inf
    high: Operand = math.inf

    @staticmethod
    def around(*values: Operand) -> "Interval":
        return Interval(_extreme("min", values), _extreme("max", values))

    def is_never_negative(self) -> bool:
        return isinstance(self.low, float) and self.low >= 0

    def magnitude(self) -> "Interval":
        return Interval(_extreme("max", [self.low, -self.high, 0.0]), _extreme("max", [-self.low, self.high]))


def bounds(roots: Iterable[Node], symbols: Mapping[str, Interval]) -> dict[Node, Interval]:
    """Bound every node under `roots`, which are not lowered."""
    found: dict[Node, Interval] = {}
    for node in walk(roots):
        if node.args:
            found[node] = _bound(node, [found[arg] for arg in node.args])
        elif node.number is None:
            found[node] = symbols.get(str(node.value), Interval())
        else:
            found[node] = Interval(node.number, node.number)
    return found


def _bound(node: Node, args: list[Interval]) -> Interval:
    op, a, b = node.op, args[0], args[-1]
    record = OPERATIONS[op]
    if op == "add":
        return Interval(a.low + b.low, a.high + b.high)
    if op == "sub":
        return Interval(a.low - b.high, a.high - b.low)
    if op == "neg":
        return Interval(-a.high, -a.low)
    if op == "mul":
        return _power(a, Interval(2.0, 2.0)) if node.args[0] is node.args[1] else _product(a, b)
    if op == "div":
        return _product(a, _reciprocal(b))
    if op == "pow":
        return _power(a, b)
    if op in ("min", "max"):
        return Interval(_extreme(op, [a.low, b.low]), _extreme(op, [a.high, b.high]))
    if op == "where":
        return Interval(_extreme("min", [args[1].low, b.low]), _extreme("max", [args[1].high, b.high]))
    if record.sign is Sign.MAGNITUDE:
        return Interval(*[_call(op, end) for end in a.magnitude()])
    if op == "exp" or record.sign is Sign.SAME or record.tails in ((Tail.LOGARITHM,), (Tail.SIGMOID,)):
        return Interval(_call(op, a.low), _call(op, a.high))  # these all rise
    return Interval(0.0) if record.sign in (Sign.POSITIVE, Sign.NOT_NEGATIVE) else Interval()


def _product(a: Interval, b: Interval) -> Interval:
    return Interval.around(*[0.0 if x == 0 or y == 0 else x * y for x in a for y in b])


def _reciprocal(a: Interval) -> Interval:
    low, high = a
    if isinstance(low, Node) or isinstance(high, Node):
        keeps_sign = apply("lt", 0, low) | apply("lt", high, 0)
        ends = apply("div", 1, high), apply("div", 1, low)
        return Interval(
            apply("where", keeps_sign, ends[0], -math.inf), apply("where", keeps_sign, ends[1], math.inf)
        )
    if low == 0 < high:
        return Interval(1 / high)
    return Interval(1 / high, 1 / low) if low > 0 or high < 0 else Interval()


def _power(base: Interval, exponent: Interval) -> Interval:
    power = exponent.low
    if isinstance(power, Node) or power != exponent.high:
        logarithm = Interval(*[_call("log", end) for end in base])
        return Interval(*[_call("exp", end) for end in _product(logarithm, exponent)])
    base = base if power % 2 == 1 else base.magnitude()
    rising = Interval(*[_call("pow", end, abs(power)) for end in base])
    return _reciprocal(rising) if power < 0 else rising


def _extreme(op: str, values: Iterable[Operand]) -> Operand:
    def pair(a: Operand, b: Operand) -> Operand:
        if isinstance(a, Node) or isinstance(b, Node):
            return _call(op, a, b)
        if math.isnan(a) or math.isnan(b):
            return math.nan
        return min(a, b) if op == "min" else max(a, b)

    return reduce(pair, values)


def _call(op: str, *args: Operand) -> Operand:
    graphs = {f"<{k}>": arg for k, arg in enumerate(args) if isinstance(arg, Node)}
    operands = [symbol(f"<{k}>") if isinstance(arg, Node) else arg for k, arg in enumerate(args)]
    [result] = substitute([lower(apply(op, *operands))], graphs)
    return result if result.number is None else result.number
