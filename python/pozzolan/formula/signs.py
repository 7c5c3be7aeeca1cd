"""The parts of a formula that cannot be negative, whatever their inputs. Under a root, these make no edge."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from .analysis import weighted_terms
from .graph import Node
from .lowering import lower
from .ops import OPERATIONS, Sign

#: A longer sum is not searched for squares to complete.
_MOST_TERMS = 500


def never_negative(nodes: Sequence[Node]) -> set[Node]:
    """Find them among the `nodes` of a walk."""
    radicands = {node.args[0] for node in nodes if node.op == "sqrt"}
    squared = {node.args[0] for node in nodes if is_square(node)}
    found: set[Node] = set()
    for node in nodes:
        if _is_never_negative(node, found) or (node in radicands and _is_squared_distance(node, squared)):
            found.add(node)
    return found


def _is_never_negative(node: Node, known: Collection[Node]) -> bool:
    if not node.args:
        return node.number is not None and node.number >= 0
    if node.op == "pow" and (power := lower(node.args[1]).number) is not None and power % 2 == 0:
        return True
    if node.op == "mul" and node.args[0] is node.args[1]:
        return True
    sign = OPERATIONS[node.op].sign
    if sign in (Sign.SUM, Sign.PRODUCT):
        return all(arg in known for arg in node.args)
    return sign in (Sign.POSITIVE, Sign.NOT_NEGATIVE, Sign.MAGNITUDE)


def is_square(node: Node) -> bool:
    return node.op == "pow" and node.args[1].number == 2


def _is_squared_distance(total: Node, squared: Collection[Node]) -> bool:
    """Whether a sum is squares multiplied out, plus something positive, as a Gaussian process writes its distances."""
    terms = list(islice(weighted_terms(total, squared), _MOST_TERMS + 1))
    least = 0.0
    squares, slopes = defaultdict[Node, float](float), defaultdict[Node, float](float)
    for node, weight in terms:
        if node.number is not None:
            least += weight * node.number
        elif is_square(node):
            squares[node.args[0]] += weight
        else:
            slopes[node] += weight
    if len(terms) > _MOST_TERMS or not all(squares[base] > 0 for base in (*squares, *slopes)):
        return False
    return least > sum(slope * slope / (4 * squares[base]) for base, slope in slopes.items())
