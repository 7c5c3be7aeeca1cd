"""What the operation records tell about a graph that is not lowered: its poles, jumps, edges and growth."""

from collections.abc import Container, Iterable, Iterator, Sequence

from .graph import CONDITIONS, Node, apply, walk
from .lowering import lower
from .ops import OPERATIONS, Sign, Tail


def edges(node: Node) -> Sequence[Node]:
    """List the quantities that must not be negative for `node` to have a value."""
    return OPERATIONS[node.op].edges(*_arguments(node)) if node.args else ()


def poles(node: Node) -> Sequence[Node]:
    """List the quantities at whose zeros `node` is infinite. A logarithm has one."""
    return OPERATIONS[node.op].poles(*_arguments(node)) if node.args else ()


def jumps(node: Node) -> Sequence[Node]:
    """List the quantities at whose zeros `node` jumps or, if it is a comparison, changes."""
    return OPERATIONS[node.op].jumps(*node.args) if node.args else ()


def kinks(node: Node) -> Sequence[Node]:
    """List the quantities at whose zeros the slope of `node` jumps."""
    return OPERATIONS[node.op].kinks(*node.args) if node.args else ()


def cusps(node: Node) -> Sequence[Node]:
    """List the quantities at whose zeros the slope of `node` is infinite, though its value may be finite."""
    return OPERATIONS[node.op].cusps(*_arguments(node)) if node.args else ()


def _arguments(node: Node) -> Sequence[Node]:
    """An exponent such as 1/3 decides what a power does, so it is given as a number."""
    if node.op == "pow" and (exponent := lower(node.args[1])).number is not None:
        return node.args[0], exponent
    return node.args


def _exponents(node: Node) -> list[Node]:
    """List the arguments in which `node` can grow exponentially."""
    pairs = zip(_arguments(node), OPERATIONS[node.op].tails if node.args else (), strict=True)
    return [arg for arg, tail in pairs if tail is Tail.EXPONENTIAL and arg.number is None]


def divisors(roots: Iterable[Node]) -> list[Node]:
    """List the factors at whose zeros the formulas grow as a negative power."""
    operations = [node for node in walk(roots) if node.args]
    found = [
        pole for node in operations if Tail.LOGARITHM not in OPERATIONS[node.op].tails for pole in poles(node)
    ]
    factors = [node for node in walk(found, _factors) if not _factors(node) and node.number is None]
    return [node for node in factors if not node.args or OPERATIONS[node.op].sign is not Sign.POSITIVE]


def _factors(node: Node) -> Sequence[Node]:
    """List the arguments whose zeros are all the zeros of `node`, if there are such."""
    if node.op == "mul":
        return node.args
    keeping_zeros = Sign.SAME, Sign.OPPOSITE, Sign.MAGNITUDE, Sign.PRODUCT, Sign.POWER
    return node.args[:1] if node.args and OPERATIONS[node.op].sign in keeping_zeros else ()


def switches(roots: Iterable[Node]) -> list[Node]:
    """List the quantities at whose zeros the formulas jump, kink or have a pole, or an exponential peaks."""
    found = (
        each for node in walk(roots) for find in (jumps, kinks, poles, _exponents) for each in find(node)
    )
    return list(dict.fromkeys(found))


def risky_parts(roots: Iterable[Node]) -> list[Node]:
    """List the operations that can be undefined or infinite while their arguments are finite."""
    return [
        node for node in walk(roots) if edges(node) or poles(node) or _exponents(node) or node.op == "pow"
    ]


def weighted_terms(total: Node, whole: Container[Node] = ()) -> Iterator[tuple[Node, float]]:
    """Go through a sum's terms from the last, each with the number that multiplies it. `whole` nodes stay one term."""
    pending = [(total, 1.0)]
    while pending:
        node, weight = pending.pop()
        if node.op in ("add", "sub") and node not in whole:
            pending += [(node.args[0], weight), (node.args[1], weight if node.op == "add" else -weight)]
        elif node.op == "mul" and node not in whole and (factor := node.args[0].number) is not None:
            pending.append((node.args[1], weight * factor))
        else:
            yield node, weight


def conjuncts(condition: Node) -> list[Node]:
    """Split a condition into the parts that must all hold."""
    parts = walk([condition], lambda node: node.args if node.op == "and" else ())
    return [part for part in parts if part.op != "and"]


def distance(condition: Node) -> Node:
    """How far a condition is from changing: positive where it holds, and negative where it does not."""
    found: dict[Node, Node] = {}
    for node in walk([condition], lambda node: [arg for arg in node.args if arg.op in CONDITIONS]):
        first, last = node.args[0], node.args[-1]
        if node.op in ("and", "or"):
            found[node] = apply("min" if node.op == "and" else "max", found[first], found[last])
        elif node.op == "not":
            found[node] = -found[first]
        else:
            gap = last - first
            found[node] = {"lt": gap, "le": gap, "eq": -abs(gap), "ne": abs(gap)}[node.op]
    return found[condition]
