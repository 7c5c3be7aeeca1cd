"""A formula's graph in the engine's own operations.

Every choice that affects rounding is made here, from one root alone. So a value has the same bits whatever
is later built around it, and whether it runs fused, interpreted or hoisted out of a loop.

A constant's value is used only through `derive` and `decide`; see recording.py.
"""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import TypeAlias, cast

from .graph import COMPARISONS, CONDITIONS, Node, apply, constant, symbol, walk, where
from .instructions import KERNELS
from .ops import OPERATIONS, Sign
from .powers import Product, exponential, power
from .recording import decide, derive
from .tape import assemble

NAN = constant(math.nan)
#: The base and the exponent of a power, with None for one that varies.
_Kind: TypeAlias = tuple[Node | None, ...]


def lower(root: Node, parameters: Mapping[str, float] | None = None, exact: bool = False) -> Node:
    """Lower `root`, with `parameters` as constants. Inputs that are NaN are left to `with_nan_from`.

    `exact` tells that the result's last bit matters to what will be built on it.
    """
    return _Lowering(walk([root]), parameters or {}, exact).value(root)


def lower_together(roots: Sequence[Node], parameters: Mapping[str, float] | None = None) -> list[Node]:
    """Lower graphs that share most of their nodes, such as slopes. Their last bits may depend on each other."""
    return list(map(_Lowering(walk(roots), parameters or {}, exact=False).value, roots))


class _Lowering:
    def __init__(self, order: list[Node], parameters: Mapping[str, float], exact: bool) -> None:
        self.parameters = parameters
        self.as_written = _delicate(order, exact)
        self.values: dict[Node, Node] = {}
        self.products: dict[Node, Product] = {}
        self.known: dict[Node, Node | None] = {}  # where a condition is defined, if not everywhere
        powers = [node for node in order if node.op == "pow"]
        self.varying = _varying(order, parameters) if len(powers) > 1 else set()
        self.kinds = {self.kind(node) for node in powers if node in self.varying}
        self.held: dict[_Kind, list[Node]] = {}  # the constant powers that each kind must match
        # A power that is needed on its own is cheaper to multiply by than to merge with others.
        needed = {arg for node in order if node.op not in ("mul", "div") for arg in node.args}
        for node in sorted(order, key=self.varying.__contains__):  # the constants first
            lowered = self.rewrite(node)
            if not isinstance(lowered, Product):
                self.values[node] = lowered
            elif node in needed:
                self.values[node] = lowered.node()
            else:
                self.products[node] = lowered

    def value(self, node: Node) -> Node:
        if node not in self.values:
            self.values[node] = self.products[node].node()
        return self.values[node]

    def rewrite(self, node: Node) -> Node | Product:
        op = node.op
        if not node.args:
            return constant(self.parameters[str(node.value)]) if node.value in self.parameters else node
        may_merge = op in ("mul", "div") and node not in self.as_written
        if may_merge and any(arg in self.products for arg in node.args):
            left, right = (self.products.get(arg) or Product(self.value(arg)) for arg in node.args)
            if product := left.combined(op, right):
                return product
        args = [self.value(arg) for arg in node.args]
        if op in OPERATIONS and all(arg.op == "const" for arg in args):
            if op == "pow":
                return self.constant_power(node, *args)
            if folded := _fold(op, args):
                return folded
        if op == "pow":
            return self.varying_power(node, *args)
        if op in ("min", "max"):
            a, b = sorted(args, key=_is_never_nan)
            return _only_where(_defined([b]), apply("at_most" if op == "min" else "at_least", a, b), b)
        if op == "where":
            return _only_where(self.known.get(node.args[0]), where(*args))
        if op in COMPARISONS:
            self.known[node] = _defined([arg for arg in args if arg.op != "symbol"])
        elif op in ("and", "or", "not"):
            first, last = self.known.get(node.args[0]), self.known.get(node.args[-1])
            if op != "not" and last:
                last |= ~args[0] if op == "and" else args[0]  # it is never asked for
            self.known[node] = first & last if first and last and first is not last else first or last
        elif node not in self.as_written:
            if op in ("add", "sub"):
                beside_a_constant = any(arg.op == "const" for arg in args)  # age/28 - 1 must be 0 at 28
                return _fused(op, *(args if beside_a_constant else map(_without_division, args)))
            if op == "mul":
                args = [_without_division(arg) for arg in args]
            elif op == "div":
                args[0] = _without_division(args[0])
        return apply(op, *args)

    def constant_power(self, node: Node, base: Node, exponent: Node) -> Node:
        """Fold 7**2.5 to the bits that the formula's 7**x, x**y and x**2.5 have there.

        Each of these kinds rounds in its own way. The most accurate one that occurs gives the bits, and
        `varying_power` holds the others to them.
        """
        kinds: dict[_Kind, Callable[[Node, Node], Node | Product]] = {
            (node.args[0], None): exponential,
            (None, None): partial(apply, "pow"),
            (None, node.args[1]): power,
        }
        first, *others = [kind for kind in kinds if kind in self.kinds] or [(None, node.args[1])]
        for kind in others:
            self.held.setdefault(kind, []).append(node)
        return constant(engine_value(_as_node(kinds[first](base, exponent))))

    def varying_power(self, node: Node, base: Node, exponent: Node) -> Node | Product:
        lowered = power(base, exponent)
        for folded in self.held.get(self.kind(node), ()):
            pairs = zip((base, exponent), map(self.value, folded.args), strict=True)
            is_there = reduce(Node.__and__, [apply("eq", a, b) for a, b in pairs if a is not b])
            lowered = where(is_there, self.value(folded), _as_node(lowered))
        return lowered

    def kind(self, node: Node) -> _Kind:
        return tuple(None if arg in self.varying else arg for arg in node.args)


def _as_node(lowered: Node | Product) -> Node:
    return lowered.node() if isinstance(lowered, Product) else lowered


def _varying(order: list[Node], parameters: Collection[str]) -> set[Node]:
    varying: set[Node] = set()
    for node in order:
        if (node.op == "symbol" and node.value not in parameters) or not varying.isdisjoint(node.args):
            varying.add(node)
    return varying


def delicate(root: Node, exact: bool = False) -> set[Node]:
    """Find the nodes that must round as written, so that `sqrt(a*a - b*b)` is 0 where a is b."""
    return _delicate(walk([root]), exact)


def _delicate(order: list[Node], exact: bool) -> set[Node]:
    found = {order[-1]} if exact else set()
    for node in reversed(order):
        if node.op not in OPERATIONS:
            continue
        operation = OPERATIONS[node.op]
        is_arithmetic = node.op == "pow" or not (operation.kernel and operation.kernel.is_call)
        if node in found and is_arithmetic:
            found.update(node.args)
        elif operation.delicate and not (node.op == "pow" and node.args[1].number in (2, 3, 4)):
            found.update(node.args[index] for index in operation.delicate)
    return found


def _fold(op: str, constants: list[Node]) -> Node | None:
    """Compute an operation on constants, to the bits that it would have on inputs."""
    operation = OPERATIONS[op]
    if operation.exact:
        with suppress(ArithmeticError, ValueError):  # the engine will give the infinity or NaN
            return constant(derive(operation.exact, *[cast(float, each.number) for each in constants]))
    elif op in CONDITIONS or operation.sign in (Sign.CHOICE, Sign.LARGER):
        return None
    return constant(engine_value(apply(op, *constants)))


def engine_value(lowered: Node) -> float:
    from .. import _core  # the build runs this compiler before the core exists

    assembled = assemble([lowered], [])
    tape = _core.Tape(*assembled, fuse=False)
    return derive(lambda *constants: tape.constant_value(constants), *assembled.constants)


def _without_division(node: Node) -> Node:
    divisor = node.args[1].number if node.op == "div" else None
    if divisor is None or not decide(_has_reciprocal, divisor):
        return node
    return node.args[0] * derive(operator.truediv, 1.0, divisor)


def _has_reciprocal(x: float) -> bool:
    return 1e-300 < abs(x) < 1e300


def _fused(op: str, a: Node, b: Node) -> Node:
    left, right = _factors(a), _factors(b)
    if op == "sub" and left and right:
        return a - b  # equal products must cancel
    if right:
        return apply("fma" if op == "add" else "fnma", *right, a)
    return apply("fma" if op == "add" else "fms", *left, b) if left else apply(op, a, b)


def _factors(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "mul" else node.args * 2 if node.op == "square" else ()


def _is_never_nan(node: Node) -> bool:
    return node.number is not None and not decide(math.isnan, node.number)


def _defined(nodes: list[Node]) -> Node | None:
    doubtful = [node for node in nodes if not _is_never_nan(node)]
    pairs = [
        apply("ordered", doubtful[i], doubtful[min(i + 1, len(doubtful) - 1)])
        for i in range(0, len(doubtful), 2)
    ]
    return reduce(Node.__and__, pairs) if pairs else None


def _only_where(condition: Node | None, value: Node, otherwise: Node = NAN) -> Node:
    return where(condition, value, otherwise) if condition else value


def with_nan_from(value: Node, inputs: Collection[str]) -> Node:
    """Make a lowered `value` NaN wherever an input is, testing only those that might not get through."""
    if not inputs:
        return value
    bit = {symbol(name): 1 << index for index, name in enumerate(inputs)}
    reaches: dict[Node, int] = {}
    for node in walk([value]):
        if node.op == "where":
            reaches[node] = reaches[node.args[1]] & reaches[node.args[2]]
        else:
            carried = [reaches[arg] for k, arg in enumerate(node.args) if k not in KERNELS[node.op].drops_nan]
            reaches[node] = reduce(operator.or_, carried, bit.get(node, 0))
    return _only_where(_defined([node for node in bit if not bit[node] & reaches[value]]), value)


def all_of(conditions: Iterable[Node]) -> Node:
    """Join lowered conditions in a chain of one instruction each, or one for both ends of a range."""
    links: list[Node] = []
    for part in walk(conditions, lambda node: node.args if node.op == "and" else ()):
        if links and links[-1].op == part.op == "le":
            (low, x), (same, high) = links[-1].args, part.args
            if x is same and low.op == high.op == "const":
                links[-1] = apply("within", x, low, high)
                continue
        if part.op != "and":
            links.append(part)
    chain, *rest = links
    for link in rest:
        fusable = link.op in ("lt", "le", "within")
        chain = apply(f"and_{link.op}", chain, *link.args) if fusable else chain & link
    return chain
