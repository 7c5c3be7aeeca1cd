"""A model's structure: its splits, or its whole expression."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..errors import InputError
from ..formats.exporters.writer import graphs, tidy_signs
from ..formula import Node, constant, symbol, to_text
from ..formula.graph import replace
from ..learning.training.indicators import is_indicator
from ..model import Model
from .canvas import AMBER, BLUE, GREY, INK, MIST, axes, figure_of, plain, rounded, titled

#: The most boxes in a picture. What lies deeper is drawn as "…".
MOST_BOXES = 160
_SIGNS = {"add": "+", "sub": "+", "mul": "×", "div": "/", "neg": "−", "pow": "power", "where": "if"}
_SIGNS |= {"lt": "<", "le": "≤", "eq": "=", "ne": "≠", "log": "ln"}
# In inches, for 9-point monospaced text.
_LETTER, _LINE, _GAP = 0.0752, 0.15, 0.14


@dataclass
class _Box:
    node: Node
    edge: str = ""
    text: str = ""
    colour: str = MIST
    children: list["_Box"] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0

    @property
    def right(self) -> float:
        return self.x + _LETTER * max(map(len, self.text.split("\n"))) + 0.08


def _short(node: Node) -> str:
    text = rounded(to_text(node)).replace("\n", "; ").replace("<=", "≤")
    return textwrap.shorten(text, 400, placeholder=" …")


def _negated(node: Node) -> Node:
    return -node if node.number is None else constant(-node.number)


def _first_split(node: Node) -> Node:
    """Look through any constants that wrap a tree, as calibration's scale and offset do."""
    while node.op != "where" and len(varying := [arg for arg in node.args if arg.number is None]) == 1:
        node = varying[0]
    return node


def _drawn_graph(model: Model) -> tuple[Node, dict[Node, str]]:
    """Return the model's graph, and the names of its parts. A label's indicator stands under its name."""
    result, _, names = graphs(model)
    indicators = {node: symbol(name) for node, name in names.items() if is_indicator(node)}
    roots = replace([result, *names], indicators)
    tidy = tidy_signs(roots)
    return tidy[roots[0]], {tidy[node]: name for node, name in zip(roots[1:], names.values(), strict=True)}


def is_tree(model: Model) -> bool:
    return _first_split(_drawn_graph(model)[0]).op == "where"


def model_tree(model: Model, ax: Axes | None = None) -> Figure:
    """Draw the splits of a model tree, such as an M5P, with the equation at each leaf."""
    if not is_tree(model):
        raise InputError("wrong_plot", "The model is not a tree of splits.", "Draw it with expression_tree.")
    result, names = _drawn_graph(model)
    start = _first_split(result)
    (wrap,) = replace([result], {start: symbol("leaf")})
    after = f" = {_short(wrap)}" if wrap.args else ""
    on_labels = {node <= 0.5: f"not {name}" for node, name in names.items() if node is symbol(name)}
    labels = {node: f"{name} = " for node, name in names.items() if node is not result}

    def fill(box: _Box) -> None:
        if box.node.op == "where":
            test = box.node.args[0]
            box.text, box.colour = on_labels.get(test) or _short(test), BLUE
            box.children = [_Box(box.node.args[1], "yes"), _Box(box.node.args[2], "no")]
        else:
            equation = re.sub(" ([-+]) ", " \\1\N{NO-BREAK SPACE}", _short(box.node))
            box.text = textwrap.fill(labels.get(box.node, "") + equation, 64, subsequent_indent="  ")

    return _draw(_Box(start), fill, titled(model.output) + after, ax)


def expression_tree(model: Model, ax: Axes | None = None) -> Figure:
    """Draw a model's formula as a tree, with each operation's operands in order from the top."""

    def fill(box: _Box) -> None:
        node, operands = box.node, list(box.node.args)
        if node.op in ("add", "sub", "mul"):  # a run of terms or factors hangs from one box
            run, operands = ("mul",) if node.op == "mul" else ("add", "sub"), []
            while node.op in run:
                operands.append(_negated(node.args[1]) if node.op == "sub" else node.args[1])
                node = node.args[0]
            operands = [node, *reversed(operands)]
        box.text = _SIGNS.get(box.node.op, box.node.op) if operands else _short(node)
        box.colour = BLUE if operands else AMBER if node.op == "symbol" else MIST
        box.children = [_Box(operand) for operand in operands]

    return _draw(_Box(_drawn_graph(model)[0]), fill, titled(model.output), ax)


def _draw(root: _Box, fill: Callable[[_Box], None], title: str, ax: Axes | None) -> Figure:
    """Grow the tree breadth first and draw it from left to right, where long names have room."""
    boxes = [root]
    for box in boxes:
        fill(box)
        if box.children and len(boxes) + len(box.children) > MOST_BOXES:
            box.text, box.children = f"{box.text} …", []
        for child in box.children:
            child.x = box.right + (0.6 if child.edge else 0.3)
        boxes += box.children

    height, pending = 0.0, [root]
    while pending:
        box = pending.pop()
        pending += reversed(box.children)
        if not box.children:
            room = _LINE * (box.text.count("\n") + 1) + _GAP * (1.6 if box.edge else 0.7)
            box.y, height = height + room / 2, height + room
    for box in reversed(boxes):
        if box.children:
            box.y = (box.children[0].y + box.children[-1].y) / 2

    width = max(box.right for box in boxes) + 0.2
    ax = axes(ax, max(width, 2) + 0.1, height + 0.5)
    branches = []
    for box in boxes:
        fill_colour = (box.colour, 0.35 if box.colour == AMBER else 1)
        frame = {"boxstyle": "round,pad=0.25", "color": fill_colour, "lw": 0}
        colour = "white" if box.colour == BLUE else INK
        ax.text(
            box.x, box.y, plain(box.text), va="center", size=9, family="monospace", color=colour, bbox=frame
        )
        for child in box.children:
            fork = box.right + 0.1
            branches.append([(box.x, box.y), (fork, box.y), (fork, child.y), (child.x - 0.04, child.y)])
            if child.edge:
                ax.text(fork + 0.07, child.y - 0.03, child.edge, size=8, color=GREY, in_layout=False)
    ax.add_collection(LineCollection(branches, colors=GREY, linewidths=0.8))
    ax.set(xlim=(-0.1, max(width, 2) - 0.1), ylim=(height, 0))
    ax.set_title(title, loc="left", size=10, color=INK)
    ax.set_axis_off()
    return figure_of(ax)
