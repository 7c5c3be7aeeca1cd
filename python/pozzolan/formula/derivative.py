"""Exact slopes, as graphs.

Slopes are carried forward, one for each name that a node depends on. Unlike an adjoint, such a slope never
meets the NaN of a branch not taken, nor another input's infinite slope.
"""

import math
from collections.abc import Callable, Sequence

from .graph import CONDITIONS, Node, apply, constant, walk, where

ZERO, ONE = constant(0), constant(1)

# The slope of y = f(x), from x and y.
_UNARY: dict[str, Callable[[Node, Node], Node]] = {
    "abs": lambda x, y: where(x < 0, -1, where(x > 0, 1, 0)),
    "sqrt": lambda x, y: 0.5 / y,
    "cbrt": lambda x, y: (1 / 3) / (y * y),
    "exp": lambda x, y: y,
    "log": lambda x, y: 1 / x,
    "log10": lambda x, y: math.log10(math.e) / x,
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tan": lambda x, y: 1 + y * y,
    "atan": lambda x, y: 1 / (1 + x * x),
    "tanh": lambda x, y: 4 * (tail := apply("exp", -2 * abs(x))) / (1 + tail) ** 2,  # 1 - y² would cancel
}


def derivatives(root: Node, names: Sequence[str]) -> list[Node]:
    """Return the slope of `root` in each of `names`."""
    wanted = set(names)
    slopes: dict[Node, dict[str, Node]] = {}
    for node in walk([root]):
        if node.value in wanted:
            slopes[node] = {str(node.value): ONE}
        elif node.op in CONDITIONS:
            slopes[node] = {}
        else:
            given = [slopes[arg] for arg in node.args]
            moving = dict.fromkeys(name for each in given for name in each)
            slopes[node] = {name: _slope(node, *[each.get(name, ZERO) for each in given]) for name in moving}
    return [slopes[root].get(name, ZERO) for name in names]


def _slope(node: Node, *slopes: Node) -> Node:
    a, b, da, db = node.args[0], node.args[-1], slopes[0], slopes[-1]
    match node.op:
        case "add":
            return _plus(da, db)
        case "sub":
            return _minus(da, db)
        case "neg":
            return -da
        case "mul":
            return _plus(_times(da, b), _times(a, db))
        case "div":
            return _times(_minus(da, _times(node, db)), 1 / b)
        case "pow":
            return _plus(_base_slope(a, b, da), _steep(where(_is_zero(node), 0, node * apply("log", a)), db))
        case "where":
            return where(a, slopes[1], db)
        case "min":
            return where(a <= b, da, db)
        case "max":
            return where(a >= b, da, db)
        case "sqrt" | "cbrt":
            return _steep(_UNARY[node.op](a, node), da)
        case _:
            return _times(_UNARY[node.op](a, node), da)


def _base_slope(base: Node, exponent: Node, slope: Node) -> Node:
    power = exponent.number
    if power is None:
        return _steep(where(_is_zero(exponent), 0, exponent * base ** (exponent - 1)), slope)
    if power == 0:
        return ZERO
    return (_times if power >= 1 else _steep)(exponent * base ** (power - 1), slope)


def _steep(factor: Node, slope: Node) -> Node:
    """Chain a factor that may be infinite or undefined: an argument that does not move still gives no slope."""
    return _times(factor, slope) if slope.op == "const" else where(_is_zero(slope), 0, factor * slope)


def _is_zero(node: Node) -> Node:
    return apply("eq", node, 0)


def _plus(a: Node, b: Node) -> Node:
    return b if a is ZERO else a if b is ZERO else a + b


def _minus(a: Node, b: Node) -> Node:
    return a if b is ZERO else -b if a is ZERO else a - b


def _times(a: Node, b: Node) -> Node:
    return ZERO if ZERO in (a, b) else b if a is ONE else a if b is ONE else a * b
