"""What length buys: the errors of a front of equations."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..learning.training.front import EquationFront
from .canvas import BLUE, GREY, RUST, amount, axes, finish, titled


def equation_front(result: EquationFront, ax: Axes | None = None) -> Figure:
    """Draw each equation's RMSE against its size, and mark the one that `train` returns."""
    table, ax, output = result.to_table(), axes(ax), result.chosen.output
    nodes, chosen = table["nodes"], table["chosen"].index(True)
    errors = table.get("held_out_rmse", table["training_rmse"])
    ax.plot(nodes, table["training_rmse"], "o-", color=GREY, markersize=3, linewidth=1, label="as fitted")
    if "held_out_rmse" in table:
        ax.plot(nodes, errors, "o-", color=BLUE, markersize=4, label="with mixes held out")
    label = f"chosen: {nodes[chosen]} nodes, {amount(errors[chosen], output)}"
    ax.plot(
        nodes[chosen], errors[chosen], "o", color=RUST, fillstyle="none", markersize=11, mew=1.5, label=label
    )
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return finish(ax, "size (names, numbers and operations)", titled(output, "RMSE of"), legend="upper right")
