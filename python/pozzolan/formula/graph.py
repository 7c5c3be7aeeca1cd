"""Expressions as a graph in which equal subterms are one node."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from threading import RLock
from typing import TypeAlias
from weakref import WeakValueDictionary

from .recording import Traced

Operand: TypeAlias = "Node | float"

COMPARISONS = frozenset({"lt", "le", "eq", "ne"})
CONDITIONS = COMPARISONS | {"and", "or", "not", "ordered", "within", "and_lt", "and_le", "and_within"}


def _operator(op: str, reflected: bool = False) -> Callable[[Node, Operand], Node]:
    return lambda self, other: apply(op, other, self) if reflected else apply(op, self, other)


class Node:
    """An operation on `args`; or the leaf "const" or "symbol", whose `value` is its number or its name.

    Nodes are immutable and interned, so `is` compares whole expressions. Operators build new nodes.
    """

    __slots__ = ("__weakref__", "args", "op", "value")

    def __init__(self, op: str, args: tuple[Node, ...], value: float | str | None) -> None:
        self.op = op
        self.args = args
        self.value = value

    @property
    def number(self) -> float | None:
        """The value of a constant; None for any other node."""
        return self.value if isinstance(self.value, float) else None

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", reflected=True)
    __le__, __ge__ = _operator("le"), _operator("le", reflected=True)
    __and__, __or__ = _operator("and"), _operator("or")

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __abs__(self) -> Node:
        return apply("abs", self)

    def __invert__(self) -> Node:
        return apply("not", self)

    def __repr__(self) -> str:
        return f"<{self.op} {self.value}>" if self.value is not None else f"<{self.op} of {len(self.args)}>"

    def __reduce__(self) -> tuple[object, ...]:
        """A copy must be interned too. It is sent as a list, which no depth of graph overflows."""
        place = {node: index for index, node in enumerate(walk([self]))}
        return _rebuilt, ([(node.op, [place[arg] for arg in node.args], node.value) for node in place],)


def _rebuilt(steps: list[tuple[str, list[int], float | str | None]]) -> Node:
    nodes: list[Node] = []
    for op, places, value in steps:
        if value is None:
            nodes.append(apply(op, *[nodes[place] for place in places]))
        else:
            nodes.append(symbol(value) if isinstance(value, str) else constant(value))
    return nodes[-1]


_nodes: WeakValueDictionary[object, Node] = WeakValueDictionary()
_lock = RLock()
if sys.platform != "win32":
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _intern(key: object, op: str, args: tuple[Node, ...], value: float | str | None) -> Node:
    node = _nodes.get(key)
    if node is None:
        with _lock:
            node = _nodes.setdefault(key, Node(op, args, value))
    return node


def constant(value: float) -> Node:
    if isinstance(value, Traced):  # it may equal another constant now, and differ from it later
        return _intern(id(value), "const", (), value)
    value = float(value)
    return _intern(("const", value.hex()), "const", (), value)  # hex tells -0.0 from 0.0


def symbol(name: str) -> Node:
    return _intern(name, "symbol", (), name)


def apply(op: str, *operands: Operand) -> Node:
    args = tuple([x if isinstance(x, Node) else constant(x) for x in operands])
    return _intern((op, args), op, args, None)


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return apply("where", condition, chosen, otherwise)


def as_node(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else constant(operand)


def as_number(node: Node) -> Node:
    return where(node, 1, 0) if node.op in CONDITIONS else node


def as_condition(node: Node) -> Node:
    return node if node.op in CONDITIONS else apply("ne", node, 0)


def walk(
    roots: Iterable[Node], arguments: Callable[[Node], Iterable[Node]] = lambda node: node.args
) -> list[Node]:
    """List every node under `roots` once, arguments first. No depth of graph overflows the stack."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                if not node.args:
                    order.append(node)
                    continue
                path.append(node)
                pending.append(iter(arguments(node)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def symbols(*roots: Node) -> list[str]:
    """Name the symbols that `roots` depend on."""
    return [node.value for node in walk(roots) if isinstance(node.value, str)]


def substitute(roots: Iterable[Node], values: Mapping[str, Operand]) -> list[Node]:
    """Put `values` in place of the symbols that they name, all at once."""
    return replace(roots, {symbol(name): as_node(value) for name, value in values.items()})


def replace(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    roots = list(roots)
    image = {old: new for old, new in replacements.items() if old is not new}
    is_untouched = image.keys().isdisjoint
    for node in walk(roots) if image else ():
        if not is_untouched(node.args) and node not in image:
            args = tuple(map(image.get, node.args, node.args))
            image[node] = _intern((node.op, args), node.op, args, None)
    return [image.get(root, root) for root in roots]
