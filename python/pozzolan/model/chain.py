"""Stages joined end to end, and the graphs that each of a model's services runs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple

from ..errors import PozzolanError
from ..formula import Node, analysis, constant, substitute, symbol
from ..formula.derivative import derivatives
from ..formula.graph import apply, where
from ..formula.lowering import NAN, all_of, lower_together
from .equation import DEFINED, RESULT, Equation
from .stage import Quantity, Stage

MAX_STAGES = 100
#: The size of a margin whose limit is infinitely far, or cannot be measured.
FAR = 1e6


class Link(NamedTuple):
    """A stage in its place: graphs for its inputs and its result, over the inputs of the chain."""

    equation: Equation
    inputs: Mapping[str, Node]
    result: Node
    #: The stage's position in the chain, from 0.
    position: int = 0

    def place(self, graphs: Iterable[Node]) -> list[Node]:
        """Rewrite graphs of the equation over the inputs of the chain."""
        return substitute(graphs, {**self.inputs, str(RESULT.value): self.result})

    def limits(self) -> list[Node]:
        return self.place(self.equation.lowered_limits)

    def cautions(self) -> list[Node]:
        return self.place([self.equation.lowered(condition) for condition, _ in self.equation.cautions])


def _unchanged(link: Link) -> Node:
    return link.result


class Chain:
    """After the first, each stage's first input is the result before it. Other inputs are shared by name."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        if not 1 <= len(stages) <= MAX_STAGES:
            cause = "A model must have 1 to {limit} stages; got {count:,}."
            raise PozzolanError("stage_count", cause, limit=MAX_STAGES, count=len(stages))
        if not all(stage.takes for stage in stages[1:]):
            raise PozzolanError("stage_without_inputs", "A stage with no inputs cannot follow another.")
        self.equations = [Equation(stage) for stage in stages]
        for later, earlier in pairwise(reversed(self.equations)):
            earlier.exact = later.needs_exact_input()
        self.quantities: dict[str, Quantity] = {}
        for index, stage in enumerate(stages):
            for quantity in stage.takes[index > 0 :]:
                if self.quantities.setdefault(quantity.name, quantity) == Quantity(quantity.name):
                    self.quantities[quantity.name] = quantity  # a later stage may know more of it
        self.symbols = [symbol(name) for name in self.quantities]
        #: Each parameter's stage and name there. A name that is already taken gets its stage's number.
        self.parameters: dict[str, tuple[int, str]] = {}
        for index, stage in enumerate(stages):
            for name in stage.parameters:
                unique = name
                while unique in self.parameters or unique in self.quantities:
                    unique += f"_{index + 1}"
                self.parameters[unique] = index, name

    def with_parameters(self, values: Mapping[str, float]) -> "Chain":
        """Return a copy with other values for some parameters, without parsing again."""
        chain = copy(self)
        chain.equations = []
        for position, equation in enumerate(self.equations):
            own = {
                self.parameters[name][1]: x
                for name, x in values.items()
                if self.parameters[name][0] == position
            }
            chain.equations.append(equation.with_parameters(own))
        return chain

    def join(
        self,
        compute: Callable[[Equation, Mapping[str, Node]], Node],
        inputs: Mapping[str, Node] | None = None,
        pass_on: Callable[[Link], Node] = _unchanged,
        free: Collection[str] | None = None,
        lowered: bool = True,
    ) -> list[Link]:
        """Put each stage in its place. This is the only loop that feeds one stage to the next.

        `compute` gives a stage's result from the graphs of its inputs, and `pass_on` what the next stage
        receives. `inputs` are the chain's own, and symbols by default. Given `free`, a link's inputs also
        hold its parameters: those in `free` as symbols, and the rest as constants. `lowered` tells whether
        the graphs are lowered, so that the formulas of bound inputs can match them.
        """
        links: list[Link] = []
        for position, equation in enumerate(self.equations):
            taken = {equation.takes[0]: pass_on(links[-1])} if links else {}
            taken |= {name: inputs[name] if inputs else symbol(name) for name in equation.takes[len(taken) :]}
            given = equation.arguments(taken, lowered)
            if free is not None:
                given |= self._parameter_graphs(position, free)
            links.append(Link(equation, given, compute(equation, given), position))
        return links

    def links(self, guarded: bool = False, inputs: Mapping[str, Node] | None = None) -> list[Link]:
        """Join the lowered stages, as a call runs them."""
        return self.join(lambda equation, given: substitute([equation.result(guarded)], given)[0], inputs)

    def written(self, free: Collection[str] = (), pass_on: Callable[[Link], Node] = _unchanged) -> list[Link]:
        """Join the stages as they were written, with every parameter but those in `free` as a constant."""
        return self.join(
            lambda equation, given: substitute([equation.root], given)[0], None, pass_on, free, lowered=False
        )

    def _parameter_graphs(self, position: int, free: Collection[str]) -> dict[str, Node]:
        values = self.equations[position].stage.parameters
        own_names = {name: own for name, (at, own) in self.parameters.items() if at == position}
        return {
            own: symbol(name) if name in free else constant(values[own]) for name, own in own_names.items()
        }

    def result(self, guarded: bool) -> Node:
        """The lowered result. If `guarded`, it is NaN outside validity."""
        links = self.links(guarded)
        if not guarded:
            return links[-1].result
        result = links[-1].result
        if [limit.holds for link in links for limit in link.equation.limits] == [DEFINED]:
            return apply("fma", result, 0, result)  # one instruction that changes only an infinity, to NaN
        return where(all_of([limit for link in links for limit in link.limits()]), result, NAN)

    def root(self, free: Collection[str] = ()) -> Node:
        """The whole formula, not lowered, with every parameter but those in `free` as a constant."""
        return self.written(free)[-1].result

    def values(self) -> dict[str, float]:
        return {name: self.equations[at].stage.parameters[own] for name, (at, own) in self.parameters.items()}

    def error_sd(self) -> Node:
        """The lowered sd of the error of the last stage that states one, or NaN if none does."""
        for link in reversed(self.links()):
            if link.equation.stage.error:
                return link.place([link.equation.lowered(link.equation.error_sd)])[0]
        return NAN

    def result_and_error_sd(self, guarded: bool) -> list[Node]:
        result = self.result(guarded)
        return [result, where(apply("ordered", result, result), self.error_sd(), NAN)]

    def result_and_slopes(self, guarded: bool, names: Sequence[str]) -> list[Node]:
        result, values = self.result(guarded), self.values()
        defined = apply("ordered", result, result)
        slopes = derivatives(self.root(free=set(names)), names, values)
        return [result, *(where(defined, slope, NAN) for slope in lower_together(slopes, values))]

    def margins(self) -> list[Node]:
        """One finite number a limit, which is 0 or more exactly where the limit holds."""
        margins = []
        for link in self.links():
            limits = link.equation.limits
            distances = link.place(
                [link.equation.lowered(analysis.distance(each.holds) * (1 / each.scale)) for each in limits]
            )
            for limit, holds, distance in zip(limits, link.limits(), distances, strict=True):
                inside = where(distance >= 0, apply("at_most", distance, FAR), 0)
                outside = where(distance >= -FAR, apply("at_most", distance, -1e-300), -FAR)
                margins.append(
                    where(holds, 1, -1) if limit.holds is DEFINED else where(holds, inside, outside)
                )
        return margins
