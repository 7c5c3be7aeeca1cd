"""What a trainer finds, and how a program of the core is written as a formula."""

from dataclasses import dataclass, field

import numpy as np

from ... import _core
from ...datatypes import Floats
from ...formula import Formula, Node, constant, substitute, symbol, to_text, walk
from ...formula.graph import apply, replace
from ...formula.printer import Printer, Written
from ...model import Model
from ...model.shapes import Linear, Split, unused_stem
from ..data.dataset import Dataset
from ..statistics import rounded
from .indicators import is_indicator, with_indicators

#: In an equation of more nodes than the first, a bracket of at least the second gets a line of its own.
LONGEST_LINE, SHORTEST_NAMED_BRACKET = 30, 7


@dataclass(frozen=True)
class Equation:
    formula: str
    parameters: dict[str, float] = field(default_factory=dict)
    #: The names, numbers and operations of an evolved formula, written out on one line.
    nodes: int | None = None
    #: The error on the rows that it was learnt from, as the search measured it.
    cost: float = 0.0
    #: The value at which the formula is held, if it would otherwise fall to 0 somewhere in the ranges.
    floor: float | None = None
    #: Whether it is a sum of power products that the tests favour over the shortest within the noise.
    is_preferred: bool = False
    tree: Split | Linear | None = None

    def predict(self, data: Dataset) -> Floats:
        if self.tree:  # to compile it would take several times as long as to grow it
            return tree_values(self.tree, with_indicators(data))
        model = Model(self.formula, self.parameters, inputs=data.inputs)
        predicted: Floats = model(*data.x.T, outside="extrapolate")
        return predicted

    def with_numbers(self) -> str:
        """Write the formula with its parameters' values. Only indicators keep a line of their own."""
        if not self.parameters:
            return self.formula
        formula = Formula(self.formula)
        labels = {node: symbol(name) for name, node in formula.definitions.items() if is_indicator(node)}
        (root,) = substitute(replace([formula.root], labels), self.parameters)
        return "\n".join(
            [*(f"{name.value} = {to_text(node)}" for node, name in labels.items()), to_text(root)]
        )


def tree_values(tree: Split | Linear, data: Dataset) -> Floats:
    values, columns = np.empty(len(data)), data.columns
    pending = [(tree, np.arange(len(data)))]
    while pending:
        node, rows = pending.pop()
        if isinstance(node, Split):
            is_low = columns[node.value][rows] <= node.threshold
            pending += [(node.low, rows[is_low]), (node.high, rows[~is_low])]
        else:
            values[rows] = data.x[rows] @ [node.weights.get(name, 0.0) for name in columns] + node.intercept
    return values


class _BracketNamer(Printer):
    """Writes a long equation as a short one, after lines that name its brackets: u1, u2 and so on."""

    language = "formula"

    def __init__(self, root: Node, stem: str) -> None:
        super().__init__([root])
        self.stem, self.lines = stem, list[str]()
        self.sizes: dict[Node, int] = {}
        self.inner = {arg for node in self.uses if node.op not in ("add", "sub") for arg in node.args}

    def set_aside(self, node: Node, written: Written) -> str | None:
        self.sizes[node] = 1 + sum(self.sizes.get(arg, 1) for arg in node.args)
        is_bracket = node.op in ("add", "sub") and node in self.inner
        if not is_bracket or self.sizes[node] < SHORTEST_NAMED_BRACKET:
            return None
        name, self.sizes[node] = f"{self.stem}{len(self.lines) + 1}", 1
        self.lines.append(f"{name} = {written.text}")
        return name


def _in_lines(root: Node, data: Dataset) -> str:
    printer = _BracketNamer(root, unused_stem("u", " ".join([*data.inputs, data.target])))
    result = printer.write(root).text
    return "\n".join([*printer.lines, result])


def equation_of(program: _core.training.Program, data: Dataset, named: bool) -> Equation:
    """Write a sum of unweighted terms. If `named`, its constants become the parameters b1, b2 and so on."""
    inputs, values = data.inputs, program.constants
    stem = unused_stem("b", " ".join(inputs))
    names = [f"{stem}{number}" for number, _ in enumerate(values, 1)]
    steps: list[Node] = []
    for op, a, b in program.steps:
        if op == "input":
            node = symbol(inputs[a])
        elif op == "constant":
            node = symbol(names[a]) if named else constant(values[a])
        elif op in ("square", "inverse"):
            node = steps[a] ** 2 if op == "square" else 1 / steps[a]
        elif op in ("add", "sub") and (number := steps[b].number or 0) < 0:
            node = apply("sub" if op == "add" else "add", steps[a], -number)
        else:
            node = apply(op, *[steps[a], steps[b]][: _core.training.ARITIES[op]])
        steps.append(node)
    first, *others = (steps[step] for step in program.terms)
    root, floor = sum(others, first), None
    if program.needs_floor:
        floor = rounded(data.y[data.y > 0].min() / 10, 1)
        root = apply("max", root, floor)
    sizes: dict[Node, int] = {}
    for node in walk([root]):
        sizes[node] = 1 + sum(sizes[arg] for arg in node.args)
    parameters = dict(zip(names, values, strict=True)) if named else {}
    formula = _in_lines(root, data) if named and sizes[root] > LONGEST_LINE else to_text(root)
    return Equation(formula, parameters, sizes[root], program.cost, floor, program.is_preferred)
