"""What every export starts from: a model as graphs over its inputs."""

from collections.abc import Sequence
from typing import NamedTuple

from ...formula import Node, constant, walk
from ...formula.graph import apply
from ...model import Model, chain_of


class Graphs(NamedTuple):
    """A model's stages as one graph over its inputs."""

    result: Node
    #: What a valid row meets, in the order in which to ask.
    limits: list[Node]
    #: The names that the formulas and the stages give to parts.
    names: dict[Node, str]


def graphs(model: Model, parameters_by_name: bool = False) -> Graphs:
    links = chain_of(model).written(free=model.parameters if parameters_by_name else ())
    limits: list[Node] = []
    names: dict[Node, str] = {}
    for link in links:
        defined = link.equation.definitions
        names.update(zip(link.place(defined.values()), defined, strict=True))
        names[link.result] = link.equation.stage.output.name
        limits += link.place(limit.holds for limit in link.equation.limits)
    return Graphs(links[-1].result, limits, names)


def tidy_signs(roots: Sequence[Node]) -> dict[Node, Node]:
    """Map each node to one of equal value in which `a + -2*x` has become `a - 2*x`."""
    image: dict[Node, Node] = {}
    negated: dict[Node, Node] = {}  # of a product that starts with a minus, the same without it
    for node in walk(roots):
        args = [image[arg] for arg in node.args]
        if node.op in ("add", "sub") and args[1] in negated:
            image[node] = apply("sub" if node.op == "add" else "add", args[0], negated[args[1]])
            continue
        tidy = image[node] = apply(node.op, *args) if args else node
        if tidy.op == "neg" or (tidy.number or 0) < 0:
            negated[tidy] = args[0] if args else constant(-(tidy.number or 0))
        elif tidy.op in ("mul", "div") and args[0] in negated:
            negated[tidy] = apply(tidy.op, negated[args[0]], args[1])
    return image
