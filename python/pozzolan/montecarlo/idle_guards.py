"""The guards and checks that no draw of a run can reach. Leaving them out changes no bit of any result.

Draws are bounded, so interval arithmetic bounds what is computed from them. intervals.py bounds formulas as they were
written, row by row. Here one range serves all the rows of a lowered graph, so that nothing need be compiled.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from ..datatypes import Value
from ..distributions.numerics import normal_score
from ..formula.graph import Node, apply, walk

#: The least and the greatest value. What may be NaN has no range, and only a constant may be infinite.
Range: TypeAlias = tuple[float, float]
#: For each idle guard or check, what it comes to.
Shortcuts: TypeAlias = frozenset[tuple[Node, Node]]

_ALWAYS, _NEVER = apply("lt", 0, 1), apply("lt", 1, 0)
#: A range is widened by this share at each step, which is more than any rounding error.
_MARGIN = 1e-8


def _product(a: Range, b: Range) -> Range:
    corners = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return _widened(min(corners), max(corners))


def _widened(low: float, high: float) -> Range:
    return low - _MARGIN * abs(low) - 1e-300, high + _MARGIN * abs(high) + 1e-300


def _sum(a: Range, b: Range) -> Range:
    return a[0] + b[0], a[1] + b[1]


def _difference(a: Range, b: Range) -> Range:
    return a[0] - b[1], a[1] - b[0]


def _size(a: Range) -> Range:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _rising(function: Callable[[float], float]) -> Callable[[Range], Range]:
    return lambda a: _widened(function(a[0]), function(a[1]))


_RANGES: Mapping[str, Callable[..., Range | None]] = {
    "add": _sum,
    "sub": _difference,
    "mul": _product,
    "fma": lambda a, b, c: _sum(_product(a, b), c),
    "fms": lambda a, b, c: _difference(_product(a, b), c),
    "fnma": lambda a, b, c: _difference(c, _product(a, b)),
    "div": lambda a, b: _product(a, (1 / b[1], 1 / b[0])) if _size(b)[0] > 1e-300 else None,
    "neg": lambda a: (-a[1], -a[0]),
    "abs": _size,
    "square": lambda a: _product(_size(a), _size(a)),
    "at_least": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "at_most": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "sqrt": _rising(math.sqrt),
    "cbrt": _rising(math.cbrt),
    "exp": _rising(math.exp),
    "normal_quantile": _rising(normal_score),
    "gumbel_quantile": _rising(lambda p: math.log(-math.log1p(-p))),
}

_TESTS = ("lt", "le", "within", "and_lt", "and_le", "and_within", "where")


class Guards:
    """Those of lowered `outputs`, which are graphs of `parameters` and of the draws `uniforms`."""

    def __init__(self, outputs: Sequence[Node], parameters: Sequence[Node], uniforms: Sequence[Node]) -> None:
        self._parameters, self._uniforms, self._drawn = parameters, uniforms, set(uniforms)
        self._constants: dict[Node, Range] = {}
        self._steps = []
        for node in walk(outputs):
            if node.number is not None and not math.isnan(node.number):
                self._constants[node] = node.number, node.number
            if not self._drawn.isdisjoint(node.args):
                self._drawn.add(node)
            if node.op in _RANGES or node.op in _TESTS:
                self._steps.append(node)

    def idle(self, parameters: Sequence[Value], draws: int) -> Shortcuts:
        """Find those that are idle in every row of a run of so many `draws`."""
        # A draw has 32 bits, and in a Latin hypercube it has them within its stratum.
        ranges = self._constants | dict.fromkeys(self._uniforms, (2.0**-33 / draws, 1 - 2.0**-53))
        for node, value in zip(self._parameters, parameters, strict=True):
            ends = (value, value) if isinstance(value, float) else (float(value.min()), float(value.max()))
            if math.isfinite(ends[1] - ends[0]):
                ranges[node] = ends
        shortcuts: dict[Node, Node] = {}
        for node in self._steps:
            if (shortcut := _shortcut(node, ranges, shortcuts)) is not None:
                shortcuts[node] = shortcut = shortcuts.get(shortcut, shortcut)
                found = ranges.get(shortcut)
            else:
                found = _range(node, ranges)
            if found and math.isfinite(found[1] - found[0]):
                ranges[node] = found
        return frozenset(each for each in shortcuts.items() if each[0] in self._drawn)


def without(outputs: Sequence[Node], shortcuts: Shortcuts) -> list[Node]:
    """Return `outputs` with their idle guards and checks left out."""
    chosen = dict(shortcuts)
    image: dict[Node, Node] = {}
    for node in walk(outputs):
        if node in chosen:
            image[node] = image.get(chosen[node], chosen[node])
        elif not image.keys().isdisjoint(node.args):
            image[node] = apply(node.op, *(image.get(arg, arg) for arg in node.args))
    return [image.get(each, each) for each in outputs]


def _range(node: Node, ranges: Mapping[Node, Range]) -> Range | None:
    if node.op not in _RANGES or not all(arg in ranges for arg in node.args):
        return None
    try:
        return _RANGES[node.op](*(ranges[arg] for arg in node.args))
    except (ValueError, OverflowError):  # outside the function's domain, or too large
        return None


def _shortcut(node: Node, ranges: Mapping[Node, Range], shortcuts: Mapping[Node, Node]) -> Node | None:
    """Return what the node always comes to, if the ranges tell."""

    def is_under(a: Node, b: Node) -> bool:
        return a in ranges and b in ranges and ranges[a][1] < ranges[b][0]

    match node.op, node.args:
        case "at_least", (x, floor) if is_under(floor, x):
            return x
        case "at_most", (x, cap) if is_under(x, cap):
            return x
        case "lt" | "le", (a, b) if is_under(a, b):
            return _ALWAYS
        case "within", (x, low, high) if is_under(low, x) and is_under(x, high):
            return _ALWAYS
        case "within", (x, low, high) if is_under(x, low) or is_under(high, x):
            return _NEVER
        case "and_lt" | "and_le", (so_far, a, b) if is_under(a, b):
            return so_far
        case "and_within", (so_far, x, low, high) if is_under(low, x) and is_under(x, high):
            return so_far
        case "where", (test, yes, no) if shortcuts.get(test) in (_ALWAYS, _NEVER):
            return yes if shortcuts[test] is _ALWAYS else no
    return None
