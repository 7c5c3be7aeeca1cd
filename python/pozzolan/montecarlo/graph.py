"""One graph from a problem's draws to its result: distributions, formulas, guards, model and error."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial, singledispatch
from operator import attrgetter
from typing import NamedTuple

from ..caching import cached_property
from ..distributions.closed_form import LogNormal
from ..distributions.draw import MEDIAN, Draw
from ..formula import analysis
from ..formula.graph import CONDITIONS, Node, apply, constant, substitute, symbol, walk, where
from ..formula.lowering import all_of, lower, lower_together, with_nan_from
from ..model import chain_of
from ..model.chain import Link
from ..model.equation import DEFINED, Equation
from .model_error import Scatter, Score, without_tails
from .problem import Problem
from .switches import Switch, sharp_places

#: A row's status. Only the first kind is simulated.
USABLE, MISSING, OUTSIDE = range(3)
_DIMENSION = "<dimension>"


class LastError(NamedTuple):
    """The error of the final stage, whose distribution is known once everything else is drawn.

    With E a normal score, or Student's t with `dof`, the result is `centre * exp(scale * E)`
    if `lognormal`, and else `centre + scale * E`. `scale` depends on the row alone, and may be 0.
    """

    centre: Node
    #: The centre with the Student tails of earlier stages cut.
    trimmed_centre: Node
    scale: Node
    lognormal: bool
    dof: float | None


class _Written(NamedTuple):
    """A formula as it was written."""

    root: Node
    parameters: Mapping[str, float]
    #: The divisors that a guard keeps off 0.
    held: Sequence[Node]
    #: Lowers some of its parts, and puts them in their place in the draw's graph.
    place: Callable[[list[Node]], Sequence[Node]]


class Outcome(NamedTuple):
    """Lowered graphs of one draw."""

    #: Each entry of the problem as drawn, before any guard.
    entries: Mapping[str, Node]
    #: The stages, by which validity is judged. Each has the errors of those before it, but not its own.
    links: Sequence[Link]
    value: Node
    #: The value with Student's tails cut, for the mean and the sd.
    trimmed: Node
    #: The value without model error.
    exact: Node
    last_error: LastError | None
    #: The formulas of derived and bound inputs as they were written, each with the graphs of its names.
    formulas: Sequence[tuple[Node, Mapping[str, Node]]]

    @property
    def is_constant(self) -> bool:
        """Whether no draw can move the value."""
        return not drawn_nodes([self.value])

    def inside(self) -> Node:
        """Whether the draw is valid. The limits that no draw can move come first, so they hoist as one."""
        limits = [limit for link in self.links for limit in link.limits()]
        return all_of(sorted(limits, key=drawn_nodes(limits).__contains__))

    def quantities(self, find: Callable[[list[Node]], Iterable[Node]]) -> list[Node]:
        """Lower what `find` lists in each formula as it was written, and keep what a draw can move."""
        return _moving([node for each in self._written() for node in each.place(list(find([each.root])))])

    def _written(self) -> Iterator[_Written]:
        for root, names in self.formulas:
            yield _Written(root, {}, [], partial(_in_formula, names))
        for link in self.links:
            equation = link.equation
            held = [pole for pole, _ in equation.poles]
            yield _Written(equation.root, equation.stage.parameters, held, partial(_in_stage, link))

    def switches(self) -> dict[Node, Switch]:
        """The random quantities at whose zeros the value jumps, kinks, has a pole, meets a guard, or ends."""
        guards = []
        for link in self.links:
            equation, stage = link.equation, link.equation.stage
            guards += [link.inputs[each.name] - each.floor for each in stage.inputs if each.floor is not None]
            guards += link.place([equation.lowered(abs(pole) - margin) for pole, margin in equation.poles])
            if stage.poles:
                guards += [link.result - end for end in (stage.output.floor, stage.cap) if end is not None]
        named = [*(names for _, names in self.formulas), *(link.inputs for link in self.links)]
        drawn = drawn_nodes(node for names in named for node in names.values())
        random = {name for names in named for name, node in names.items() if node in drawn}
        kinds: dict[Node, Switch] = {}
        for root, parameters, held, place in self._written():
            found = sharp_places(root, parameters, held, random)
            for node, (_, kind) in zip(place([node for node, _ in found]), found, strict=True):
                kinds[node] = max(kind, kinds.get(node, kind))
        return {node: kinds.get(node, Switch.CROSSING) for node in _moving([*kinds, *guards])}

    def jumps(self) -> list[Node]:
        """Those of the switches at which the value itself jumps."""
        jumps = self.quantities(lambda roots: [jump for node in walk(roots) for jump in analysis.jumps(node)])
        for link in self.links:  # a divisor is held on its own side of 0
            jumps += link.place([link.equation.lowered(pole) for pole, _ in link.equation.poles])
        return _moving(jumps)

    def limit_margins(self) -> list[Node]:
        """The random quantities that are below 0 where the draw is outside validity."""
        margins = []
        for link in self.links:
            limits = [limit.holds for limit in link.equation.limits if limit.holds is not DEFINED]
            margins += link.place([link.equation.lowered(analysis.distance(holds)) for holds in limits])
        return _moving(margins)


def _in_formula(names: Mapping[str, Node], parts: list[Node]) -> Sequence[Node]:
    return substitute(map(lower, parts), names)


def _in_stage(link: Link, parts: list[Node]) -> Sequence[Node]:
    return link.place(lower_together(parts, link.equation.stage.parameters))


def drawn_nodes(roots: Iterable[Node]) -> set[Node]:
    """Find the nodes under `roots` that depend on one of `Graphs.variables`."""
    drawn: set[Node] = set()
    for node in walk(roots):
        if str(node.value).startswith(_DIMENSION) or not drawn.isdisjoint(node.args):
            drawn.add(node)
    return drawn


def _moving(nodes: Sequence[Node]) -> list[Node]:
    drawn = drawn_nodes(nodes)
    return [node for node in dict.fromkeys(nodes) if node in drawn and node.op not in CONDITIONS]


class Graphs:
    """Builds the graphs of any problem of one form, over `parameters`, a symbol for each of its numbers."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.chain = chain_of(problem.model)
        self.parameters = [symbol(f"<parameter {k}>") for k in range(len(problem.parameters))]
        #: A symbol for each random dimension.
        self.variables = [symbol(f"{_DIMENSION} {k}") for k in range(len(problem.distributions))]
        #: What to add to some entries, for slopes. It must be filled before any graph is built.
        self.shifts: dict[str, Node] = {}
        #: The number of each tabulated distribution's table.
        tabulated = [name for name, each in problem.distributions.items() if each.is_tabulated]
        self.tables = {name: number for number, name in enumerate(tabulated)}
        #: The stages that have been put in place. A large formula is often asked for at the same inputs again.
        self._placed: dict[Hashable, Node] = {}

    @property
    def below(self) -> Node | None:
        return self.constant(Problem.BELOW)

    @property
    def above(self) -> Node | None:
        return self.constant(Problem.ABOVE)

    def constant(self, name: str) -> Node | None:
        place = self.problem.first_parameter.get(name)
        return None if place is None else self.parameters[place]

    def parameters_of(self, name: str) -> list[Node]:
        first = self.problem.first_parameter[name]
        return self.parameters[first : first + len(self.problem.distributions[name].values)]

    def of_uniforms(self) -> Outcome:
        """The outcome when `variables` are independent uniform draws."""
        return self.outcome(self.correlate([Draw.from_uniform(u) for u in self.variables]))

    def of_scores(self, scores: Sequence[Node] | None = None) -> Outcome:
        """The outcome of independent standard normal `scores`, which are `variables` by default."""
        scores = self.variables if scores is None else scores
        return self.outcome(self.correlate([Draw.from_score(score) for score in scores]))

    def correlate(self, draws: Sequence[Draw]) -> list[Draw]:
        """Mix independent draws, one for each of the problem's distributions, as its correlation asks."""
        independent = dict(zip(self.problem.distributions, draws, strict=True))
        weights = self.parameters[self.problem.first_parameter.get(Problem.MIXING, 0) :]
        return list(self.problem.copula.mix(independent, weights).values())

    def outcome(self, draws: Sequence[Draw]) -> Outcome:
        """The outcome of a draw for each of the problem's distributions, already correlated."""
        problem, entries = self.problem, self.entries(draws)
        links = cut_links = self._stages(entries)
        cut = dict(entries)
        for (name, distribution), draw in zip(problem.distributions.items(), draws, strict=True):
            if isinstance(distribution, Score) and distribution.has_whole_tails:
                cut[name] = lower(distribution.node([], without_tails(draw), self.tables[name]))
        if any(cut[name] is not entries[name] for name in entries):
            cut_links = self._stages(cut)
        formulas: list[tuple[Node, Mapping[str, Node]]]
        formulas = [(formula.root, entries) for formula in problem.derived.formulas.values()]
        for link in links:
            if (equation := link.equation).bindings:
                fed = (
                    {equation.takes[0]: self._with_error(links[link.position - 1], entries)}
                    if link.position
                    else {}
                )
                formulas += [(formula.root, entries | fed) for formula in equation.bindings.values()]
        return Outcome(
            entries,
            links,
            self._with_error(links[-1], entries),
            self._with_error(cut_links[-1], cut),
            self._held(self._stages(entries, with_errors=False)[-1]),
            self._last_error(links[-1], cut_links[-1]) if self.ends_in_error else None,
            formulas,
        )

    def entries(self, draws: Sequence[Draw]) -> dict[str, Node]:
        problem = self.problem
        entries = {name: self.parameters[problem.first_parameter[name]] for name in problem.constants}
        for (name, distribution), draw in zip(problem.distributions.items(), draws, strict=True):
            entries |= distribution.graphs(
                name, self.parameters_of(name), draw, self.tables.get(name, 0), entries
            )
        return problem.derived.graphs(entries, self.shifts)

    @cached_property
    def medians(self) -> dict[str, Node]:
        return self.entries([MEDIAN] * len(self.problem.distributions))

    @cached_property
    def median_links(self) -> list[Link]:
        """The guarded stages at the medians, without error. They set the size of each stage's error."""
        links = self._stages(self.medians, with_errors=False)
        return [link._replace(result=self._held(link)) for link in links]

    def as_written(self, pass_on: Callable[[Link], Node] = attrgetter("result")) -> Node:
        """The result before lowering, with its inputs held at their floors, over the names that are not formulas."""
        problem = self.problem
        inputs = {name: symbol(name) for name in problem.derived.plain}
        for name, formula in problem.derived.formulas.items():
            [inputs[name]] = substitute([formula.root], inputs)

        def compute(equation: Equation, given: Mapping[str, Node]) -> Node:
            floors = {each.name: each.floor for each in equation.stage.inputs if problem.guarded}
            held = {
                name: apply("max", given[name], floor) for name, floor in floors.items() if floor is not None
            }
            return substitute([equation.root], {**given, **held})[0]

        return pass_on(self.chain.join(compute, inputs, pass_on, free=(), lowered=False)[-1])

    def status(self) -> Node:
        """Judge a row by its numbers and at its medians. Whether it is defined is left to the draws."""
        limits = self.limits_at_medians()
        status = where(all_of(limits), USABLE, OUTSIDE) if limits else constant(USABLE)
        known = [apply("ordered", number, number) for number in self.numbers()]
        return where(all_of(known), status, MISSING) if known else status

    def numbers(self) -> list[Node]:
        """The parameters that the result needs. A row in which one is NaN is missing."""
        return self.parameters

    def limits_at_medians(self) -> list[Node]:
        return [
            holds
            for link in self.chain.links(inputs=self.medians)
            for limit, holds in zip(link.equation.limits, link.limits(), strict=True)
            if self.problem.guarded and limit.holds is not DEFINED
        ]

    def _stages(self, entries: Mapping[str, Node], with_errors: bool = True) -> list[Link]:
        # Only what is computed can be undefined: a draw never is.
        plain = {node for name, node in entries.items() if name not in self.problem.derived.formulas}

        def compute(equation: Equation, inputs: Mapping[str, Node]) -> Node:
            formula, computed = (
                equation.value,
                [name for name in equation.inputs if inputs[name] not in plain and inputs[name].args],
            )
            if (key := (equation, *computed, *inputs.values())) in self._placed:
                return self._placed[key]
            if self.problem.guarded:
                floors = {each.name: each.floor for each in equation.stage.inputs}
                inputs = {name: _between(value, floors.get(name), None) for name, value in inputs.items()}
                if equation.poles:
                    formula = equation.lowered(equation.off_the_poles())
            return self._placed.setdefault(key, substitute([with_nan_from(formula, computed)], inputs)[0])

        pass_on = (lambda link: self._with_error(link, entries)) if with_errors else self._held
        return self.chain.join(compute, entries, pass_on)

    def _held(self, link: Link) -> Node:
        """Only a stage that declares a pole has its result held between its floor and its cap."""
        stage = link.equation.stage
        if self.problem.guarded and stage.poles:
            return _between(link.result, stage.output.floor, stage.cap)
        return link.result

    def _with_error(self, link: Link, entries: Mapping[str, Node]) -> Node:
        value, name = self._held(link), self.problem.errors.get(link.position)
        if name is None:
            return value
        if isinstance(error := self.problem.distributions[name], Score):
            return self._scatters[link.position].apply(value, entries[name], error.has_whole_tails)
        return value * entries[name]

    @cached_property
    def _scatters(self) -> dict[int, Scatter]:
        return {
            position: Scatter.of_stage(self.median_links[position])
            for position, name in self.problem.errors.items()
            if isinstance(self.problem.distributions[name], Score)
        }

    @property
    def ends_in_error(self) -> bool:
        """Whether the final stage has an error that can be integrated; see `LastError`."""
        error = self.problem.distributions.get(self.problem.errors.get(len(self.chain.equations) - 1, ""))
        if isinstance(error, Score):
            return error.has_whole_tails or error.dof is None
        return type(error) is LogNormal and not error.is_truncated

    def _last_error(self, link: Link, cut_link: Link) -> LastError:
        name, values = self.problem.errors[link.position], [self._held(link), self._held(cut_link)]
        if isinstance(error := self.problem.distributions[name], Score):
            scatter, dof = self._scatters[link.position], error.dof
        else:
            mean, std = self.parameters_of(name)
            scatter, dof = Scatter.of_cov(where(std > 0, std / mean, std)), None
            values = [value * mean for value in values]
        centre, cut_centre = map(scatter.centre, values)
        return LastError(centre, cut_centre, scatter.scale, scatter.lognormal, dof)


@singledispatch
def graphs_of(problem: Problem) -> Graphs:
    """Return the builder of a problem's graphs. Each kind of problem registers its own."""
    return Graphs(problem)


def _between(value: Node, floor: float | None, cap: float | None) -> Node:
    value = value if floor is None else apply("at_least", value, floor)
    return value if cap is None else apply("at_most", value, cap)
