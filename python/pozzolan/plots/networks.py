"""A network, drawn as its units and weights."""

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..errors import InputError
from ..formats.exporters.writer import graphs
from ..formula import Node, to_text
from ..learning.training.indicators import is_indicator
from ..model import Model
from ..model.shapes import Network, read_network
from .canvas import AMBER, BLUE, GREY, INK, MIST, RUST, axes, figure_of, plain, titled


def network_of(model: Model) -> Network | None:
    return read_network(graphs(model).result)


def network(model: Model, ax: Axes | None = None) -> Figure:
    """Draw a network's inputs, units and result. A line's width is the size of its weight within its layer."""
    found = network_of(model)
    if found is None:
        raise InputError("wrong_plot", "The model is not a network.", "Draw it with expression_tree.")
    columns: list[list[Node]] = [list(found.inputs), *map(list, found.layers)]
    tallest = max(map(len, columns))
    ax = axes(ax, 2.6 + 1.9 * len(found.layers), min(1.3 + 0.4 * tallest, 12))
    places = {
        node: (across, (down + 0.5) / len(column))
        for across, column in enumerate(columns)
        for down, node in enumerate(column)
    }
    for layer in found.layers:
        links = [
            (source, unit, weight) for unit, weights in layer.items() for source, weight in weights.items()
        ]
        largest = max(abs(weight) for _, _, weight in links) or 1
        lines = LineCollection(
            [(places[source], places[unit]) for source, unit, _ in links],
            colors=[
                (BLUE if weight > 0 else RUST, 0.25 + 0.65 * abs(weight) / largest) for _, _, weight in links
            ],
            linewidths=[0.2 + 3.5 * abs(weight) / largest for _, _, weight in links],
        )
        ax.add_collection(lines)
    size = min(220, 60_000 / tallest**2)
    for column, colour in zip(columns, [AMBER, *(MIST for _ in columns[2:]), INK], strict=True):
        x, y = zip(*(places[node] for node in column), strict=True)
        ax.scatter(x, y, size, colour, edgecolors=GREY, linewidths=0.6, zorder=3, clip_on=False)
    indicators = {to_text(node): name for node, name in graphs(model).names.items() if is_indicator(node)}
    labels = {node: (plain(indicators.get(text, text)), -12, "right") for node, text in found.inputs.items()}
    labels[columns[-1][0]] = titled(model.output), 12, "left"
    for node, (text, offset, side) in labels.items():
        ax.annotate(text, places[node], (offset, 0), textcoords="offset points", ha=side, va="center", size=9)
    ax.plot([], [], color=BLUE, label="positive weight")
    ax.plot([], [], color=RUST, label="negative weight")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=9)
    ax.set(xlim=(-0.02, len(found.layers) + 0.02), ylim=(1, 0))
    ax.set_axis_off()
    return figure_of(ax)
