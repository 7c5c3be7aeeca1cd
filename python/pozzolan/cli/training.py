"""`train` and `train-front`: new equations from measured strengths."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Option

import pozzolan as pz

from . import arguments
from .learning import Group, ModelOutput
from .options import Plot, Seed
from .output import Output, draw, say
from .reading import TableName, Tests
from .terminal import printable

if TYPE_CHECKING:
    from ..tables.measured import Measured

Learnt = TypeVar("Learnt")
Method = Literal["gp", "gep", "mep", "m5p", "ann"]
MethodName = Annotated[Method, Argument(metavar="METHOD", help="gp, gep, mep, m5p or ann.")]


def _names(help: str) -> object:
    return Option(metavar="A,B,...", help=help)


def _setting(name: str, text: str) -> object:
    if name in ("functions", "increasing", "decreasing"):
        return arguments.name_list(text)
    for read in (int, float):
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False}.get(text.lower(), text)


Inputs = Annotated[str | None, _names("A method's inputs. By default, the columns that describe the mix.")]
Categories = Annotated[str | None, _names("Columns of labels, such as the plant, to use as inputs.")]


@dataclass(frozen=True)
class Training:
    inputs: Inputs = None
    categories: Categories = None
    group: Group = None
    increasing: Annotated[str | None, _names("Inputs with which the result must never fall.")] = None
    decreasing: Annotated[str | None, _names("Inputs with which the result must never rise.")] = None
    seconds: Annotated[float | None, Option(metavar="N", help="Stop searching after this long.")] = None
    method_settings: Annotated[
        list[str] | None,
        Option("--option", metavar="NAME=VALUE", help="A setting of the method, like hidden=3 or folds=0."),
    ] = None
    seed: Seed = 0

    def read(self, source: str, tests: Tests) -> "Measured":
        return tests.read_for_training(source, self.inputs, self.group, self.categories)

    def run(self, learn: Callable[..., Learnt], method: str, data: "Measured", **given: object) -> Learnt:
        from ..learning.training.settings import DEFAULTS

        texts = arguments.pairs(self.method_settings, [*DEFAULTS.get(method, ()), "folds", "threads"])
        texts |= arguments.given(increasing=self.increasing, decreasing=self.decreasing)
        options = {name: _setting(name, text) for name, text in texts.items()}
        options |= arguments.given(seconds=self.seconds, **given)
        columns = {"inputs": data.inputs, "categories": data.categories, "group": data.group}
        return learn(
            method, data.columns, data.target.name, seed=self.seed, progress=True, **columns, **options
        )


def train(
    method: MethodName,
    source: TableName,
    preset: Annotated[Literal["paper"] | None, Option(help="Use the papers' settings.")] = None,
    trend: Annotated[str | None, Option(metavar="MODEL", help="For gp, the model to start from.")] = None,
    *,
    training: Training,
    output: ModelOutput,
    tests: Tests,
) -> None:
    """Learn a new model from your tests.

    Examples:
      pozzolan train m5p lab.csv --target strength --group mix -o tree.json
      pozzolan train gep lab.csv --decreasing w_c --seconds 1 -o equation.json
      pozzolan train ann lab.csv --option hidden=3 -o network.json
      pozzolan train gp lab.csv --trend mortar_nlr -o process.json
    """
    output.check(source, trend)
    start = arguments.load_model(trend) if trend else None
    data = training.read(source, tests)
    output.deliver(data.label(training.run(pz.train, method, data, preset=preset, trend=start)))


def train_front(
    method: Annotated[Literal["gep", "mep"], Argument(metavar="METHOD", help="gep or mep.")],
    source: TableName,
    nodes: Annotated[
        int | None,
        Option(metavar="N", help="Save the best equation of at most this size, not the chosen one."),
    ] = None,
    plot: Plot = None,
    *,
    training: Training,
    output: ModelOutput,
    tests: Tests,
) -> None:
    """List the best equation of each size, with its error on mixes held out.

    Example:
      pozzolan train-front gep lab.csv --option generations=10 --nodes 15 -o equation.json
    """
    output.check(source)
    listing = Output(as_json=output.as_json)
    listing.check(source, plot=plot)
    data = training.read(source, tests)
    front = training.run(pz.train_front, method, data).labelled(data.label)
    if listing.is_terminal:
        print(printable(repr(front)))
    else:
        listing.columns(front.to_table())
    if output.path:
        model = front.chosen if nodes is None else front.at_most(nodes)
        model.save(output.path)
        say(f"Wrote {output.path}, with the equation of {model.report['nodes']} nodes.")
    draw(front, plot)


COMMANDS = (train, train_front)
