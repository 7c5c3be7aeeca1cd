"""Model trees and sigmoid networks, written as formula text for the trainers and importers, and read back.

Numbers are written in full, so the text evaluates to what the records mean. Leaves and units become
lines of `name = expression`, under names that no input uses.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from ..formula import Node, to_text, walk
from ..formula.analysis import weighted_terms


@dataclass(frozen=True)
class Linear:
    """`intercept` plus each weight times its key, which is a name or a bracketed expression."""

    intercept: float
    weights: Mapping[str, float]

    def __str__(self) -> str:
        terms = [f"{float(weight)!r}*{key}" for key, weight in self.weights.items() if weight != 0]
        if self.intercept != 0 or not terms:
            terms.append(repr(float(self.intercept)))
        return signed_sum(terms)


@dataclass(frozen=True)
class Split:
    """Takes `low` where `value <= threshold`, and `high` elsewhere."""

    value: str
    threshold: float
    low: "Split | Linear"
    high: "Split | Linear"


@dataclass(frozen=True)
class Scale:
    """The map from x to `(x - middle) / half`."""

    middle: float = 0.0
    half: float = 1.0

    @classmethod
    def spanning(cls, low: float, high: float) -> "Scale":
        """Return the map of [low, high] onto [-1, 1]. A constant is only centred."""
        return cls((high + low) / 2, (high - low) / 2 or 1.0)


#: One row a unit: its bias, then its weight on each unit of the layer before.
Layer = Sequence[Sequence[float]]


def signed_sum(terms: Iterable[str]) -> str:
    """Join products with `+`, or with `-` before those that start with a minus."""
    first, *rest = terms
    return first + "".join(f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in rest)


def tree_formula(tree: Split | Linear) -> str:
    """Write a model tree, with a line for each leaf and inner split so that brackets never nest."""
    nodes = [tree]
    for node in nodes:
        if isinstance(node, Split):
            nodes += [node.low, node.high]
    used = " ".join(node.value if isinstance(node, Split) else " ".join(node.weights) for node in nodes)
    leaf, branch = unused_stem("leaf", used), unused_stem("branch", used)
    leaves, branches = count(1), count(1)

    lines: list[str] = []
    finished: list[str] = []
    pending = [(tree, False)]
    while pending:  # depth first, low side first: the order in which Weka numbers its leaves
        node, expanded = pending.pop()
        if isinstance(node, Linear):
            name, text = f"{leaf}{next(leaves)}", str(node)
        elif expanded:
            high, low = finished.pop(), finished.pop()
            name = f"{branch}{next(branches)}"
            text = f"where({node.value} <= {float(node.threshold)!r}, {low}, {high})"
        else:
            pending += [(node, True), (node.high, False), (node.low, False)]
            continue
        lines.append(f"{name} = {text}" if pending else text)
        finished.append(name)
    return "\n".join(lines)


def network_formula(
    inputs: Mapping[str, Scale], layers: Sequence[Layer], output: Scale, knee: float | None = None
) -> str:
    """Write a network of logistic layers. The last of `layers` is one linear unit, which `output` unscales.

    A key of `inputs` is a name, a call or a bracketed expression. With a `knee`, the result stays above 0:
    it passes through the squareplus function (Barron, 2021), which bends within about that distance of 0.
    """
    used = " ".join(inputs)
    scaled, hidden = unused_stem("scaled", used), unused_stem("hidden", used)
    lines, before = [], []
    for number, (key, scale) in enumerate(inputs.items(), 1):
        before.append(f"{scaled}{number}")
        lines.append(
            f"{before[-1]} = ({signed_sum([key, repr(-float(scale.middle))])}) / {float(scale.half)!r}"
        )

    def weighted(unit: Sequence[float]) -> Linear:
        return Linear(unit[0], dict(zip(before, unit[1:], strict=True)))

    units = count(1)
    *hidden_layers, (last,) = layers
    for layer in hidden_layers:
        names = [f"{hidden}{next(units)}" for _ in layer]
        # Below -45 the logistic is 0 to 19 places; holding it there keeps `exp` and its slope finite.
        lines += [
            f"{name} = 1 / (1 + exp(-max({weighted(unit)}, -45)))"
            for name, unit in zip(names, layer, strict=True)
        ]
        before = names
    result = str(Linear(output.middle, {f"({weighted(last)})": output.half}))
    if knee is not None:
        linear = unused_stem("output", used) + "1"
        lines.append(f"{linear} = {result}")
        result = f"({linear} + sqrt({linear}**2 + {knee!r}**2)) / 2"
    lines.append(result)
    return "\n".join(lines)


@dataclass(frozen=True)
class Network:
    """What `read_network` finds."""

    #: The node of each scaled input, with the text of what it scales.
    inputs: dict[Node, str]
    #: Each layer's units, with their weights on the layer before. The last layer is the one linear unit.
    layers: list[dict[Node, dict[Node, float]]]


def read_network(root: Node) -> Network | None:
    """Find the network that `network_formula` wrote, even if a calibration or a chain has wrapped it."""
    units, last = {}, None
    for node in walk([root]):
        if total := _logistic_of(node):
            units[node] = _weights(total)
        elif units and node.op in ("add", "sub") and _weights(node).keys() <= units.keys():
            last = node
    if last is None or not all(units.values()):
        return None
    layers = [{last: _weights(last)}]
    while (
        sources := dict.fromkeys(each for unit in layers[0].values() for each in unit)
    ).keys() <= units.keys():
        layers.insert(0, {source: units[source] for source in sources})
    if not layers[1:] or any(source.op != "div" for source in sources):
        return None
    # A scaled input is (key - middle) / half.
    keys = {source: (source.args[0].args or source.args)[0] for source in sources}
    return Network({source: to_text(key) for source, key in keys.items()}, layers)


def _logistic_of(node: Node) -> Node | None:
    """Return s, if the node is 1 / (1 + exp(-max(s, -45)))."""
    for op, argument in (("div", 1), ("add", 1), ("exp", 0), ("neg", 0), ("max", 0)):
        if node.op != op:
            return None
        node = node.args[argument]
    return node


def _weights(total: Node) -> dict[Node, float]:
    """Return the weight of each term of a sum, leaving out its constant."""
    weights: dict[Node, float] = {}
    for node, weight in reversed(list(weighted_terms(total))):
        if node.number is None:
            weights[node] = weights.get(node, 0.0) + weight
    return weights


def unused_stem(stem: str, text: str) -> str:
    """Lengthen `stem` until none of the names that are made from it is in `text`.

    Those are the stem and a number or, if it ends in an underscore, the stem and anything.
    """
    ending = "" if stem.endswith("_") else r"\d+\b"
    while re.search(rf"\b{stem}{ending}", text):
        stem += "_"
    return stem
