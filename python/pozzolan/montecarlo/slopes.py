"""Slopes of a row's figures, by central differences over the same draws.

Differences see a jump, such as a tree's split, where the slopes of the formula itself would not. Each step is
a twentieth of its input's standard deviation, over which the figures are smooth whatever the formula is.
"""

import operator
from collections.abc import Sequence
from functools import reduce

from .. import checks
from ..errors import InputError
from ..formula import analysis
from ..formula.graph import CONDITIONS, Node, apply, constant, replace, substitute, symbol, walk, where
from ..formula.lowering import lower, lower_together
from ..formula.signs import never_negative
from ..notes import Option, Python
from .graph import Graphs, Outcome, graphs_of
from .intervals import bounds
from .problem import Problem

#: Among a variant's fields, this stands for the size of its step.
STEP = symbol("<step>")
STEP_IN_SDS = 0.05
#: An input that does not scatter takes the step that it is given, up to the first share of its value. Given
#: none, it takes the second.
LONGEST_STEP, SHORTEST_STEP = 3e-3, 1e-6
STEPS_OFF_A_BORDER = 3
#: The score of a draw that stands for them all. At 0, a factor might vanish.
_ORDINARY_SCORE = 0.37
#: At this score, a distribution that has an end has reached it.
_END_SCORE = 8.0
_ZERO = constant(0)
#: The functions that are constant between their jumps.
_STEPPED = ("floor", "ceil", "round", "sign")


def check_names(problem: Problem, wrt: Sequence[str]) -> None:
    """Refuse a name that is not an input, or whose input cannot be shifted a little."""
    entries = graphs_of(problem).medians
    for name in wrt:
        if name not in entries and name in problem.model.parameters:
            cause, remedy = (
                "{name!r} is a parameter of the model.",
                "For its slope, give it among the inputs: {entry}.",
            )
            entry = Python(f"{name!r}: {problem.model.parameters[name]!r}")
            raise InputError("parameter_slope", cause, remedy, name=name, entry=entry)
    checks.require_known(
        Option("wrt"), wrt, [name for name in entries if name not in problem.errors.values()]
    )
    for name in wrt:
        quantity = problem.model.quantities.get(name)
        is_discrete = name in problem.distributions and any(
            node.op == "look_up" for node in walk([entries[name]])
        )
        if is_discrete or (quantity and quantity.categories):
            raise InputError(
                "discrete_slope",
                "{name!r} is discrete: it takes only separate values, so nothing has a slope in it.",
                "Leave it out of {wrt}, and compare two runs.",
                name=name,
                wrt=Option("wrt"),
            )


class Shift:
    """One input of `wrt`, whose symbol is among the shifts of `graphs`."""

    def __init__(self, graphs: Graphs, outcome: Outcome, name: str) -> None:
        self.symbol, self.outcome = graphs.shifts[name], outcome
        unshifted = dict.fromkeys(graphs.shifts.values(), _ZERO)
        [self._entry] = replace([outcome.entries[name]], unshifted)
        median, self.std = _median_and_std(self._entry, graphs.variables)
        self.size = where(apply("ne", median, 0), abs(median), 1)
        self._fixed = unshifted | dict.fromkeys(graphs.variables, constant(_ORDINARY_SCORE))
        self._own_scores = set(walk([self._entry])).intersection(graphs.variables)
        self._borders = [each for each in _borders(outcome) if self.symbol in walk([each])]

    def side(self, step: Node) -> Node:
        """1 if only a step up keeps the input within the formula's borders, -1 if only one down, or 0."""
        if not self._own_scores:
            return self._side_at(_END_SCORE, step)
        return self._side_at(-_END_SCORE, step) + self._side_at(_END_SCORE, step)

    def near_the_border(self, amount: Node, node: Node, score: float = _END_SCORE) -> Node:
        """Evaluate `node` with a shift of `amount`, this far out in the input's tail that lies on a border."""
        [low], [high] = self._at(-score, amount, [node]), self._at(score, amount, [node])
        return where(apply("ne", self._side_at(-_END_SCORE, SHORTEST_STEP * self.size), 0), low, high)

    def from_the_border(self, score: float) -> Node:
        """How far the input is from its end on a border, at this score in that tail."""
        return abs(self.near_the_border(_ZERO, self._entry, score) - self.near_the_border(_ZERO, self._entry))

    def _at(self, score: float, amount: Node, nodes: Sequence[Node]) -> list[Node]:
        """Put the input's `score` and a shift of `amount` in `nodes`. The other inputs take an ordinary draw."""
        own = dict.fromkeys(self._own_scores, constant(score))
        return replace(nodes, self._fixed | own | {self.symbol: amount})

    def _side_at(self, score: float, step: Node) -> Node:
        if not self._borders:
            return _ZERO
        here = self._at(score, _ZERO, self._borders)

        def crosses(amount: Node) -> Node:
            pairs = zip(here, self._at(score, amount, self._borders), strict=True)
            return where(reduce(operator.or_, [(a >= 0) & (b < 0) for a, b in pairs]), 1, 0)

        return crosses(-step) - crosses(step)


def _borders(outcome: Outcome) -> list[Node]:
    """The quantities at whose zeros an input meets its floor, a formula ends, or a slope is infinite."""

    def find(root: Node) -> list[Node]:
        # What is never negative, as a Gaussian process's many distances are, only touches 0.
        touching = never_negative(nodes := walk([root]))
        found = [
            each
            for node in nodes
            for each in (*analysis.edges(node), *analysis.cusps(node))
            if each not in touching
        ]
        known = bounds(found, {})
        return [each for each in dict.fromkeys(found) if not known[each].is_never_negative()]

    borders = [each for root, names in outcome.formulas for each in substitute(map(lower, find(root)), names)]
    for link in outcome.links:
        stage = link.equation.stage
        borders += link.place(lower_together(find(link.equation.root), stage.parameters))
        borders += [link.inputs[each.name] - each.floor for each in stage.inputs if each.floor is not None]
    return borders


def variants(graphs: Graphs, outcome: Outcome, fields: Sequence[Node], steps: Sequence[Node]) -> list[Node]:
    """List `fields` with no shift, and then with each input shifted up and down. `steps` are the given steps.

    A constant on a border is shifted to one side only. If a step is given as negative, all the variants move
    `STEPS_OFF_A_BORDER` of them away from the border, so that the difference is central again.
    """
    if not graphs.shifts:
        return [_ZERO if field is STEP else field for field in fields]
    unshifted = dict.fromkeys([STEP, *graphs.shifts.values()], _ZERO)
    # A condition or a step function that no draw can move keeps its answer, so that a step never straddles a split.
    conditions = [node for node in walk(fields) if node.op in CONDITIONS or node.op in _STEPPED]
    frozen = unshifted | dict(zip(conditions, replace(conditions, unshifted), strict=True))
    centres, listed = {}, []
    for name, given in zip(graphs.shifts, steps, strict=True):
        shift = Shift(graphs, outcome, name)
        longest, shortest = LONGEST_STEP * shift.size, SHORTEST_STEP * shift.size
        of_constant = where(given > 0, apply("at_most", given, longest), shortest)
        step = where(given < 0, -given, where(shift.std > 0, STEP_IN_SDS * shift.std, of_constant))
        off_the_border = STEPS_OFF_A_BORDER * step * shift.side(shortest)
        centres[shift.symbol] = where(given < 0, off_the_border, 0)
        middle = where(given < 0, off_the_border, where(shift.std > 0, 0, step * shift.side(step)))
        for moved in (middle + step, middle - step):
            listed += replace(fields, frozen | {shift.symbol: moved, STEP: step})
    return replace(fields, frozen | centres) + listed


def _median_and_std(entry: Node, scores: Sequence[Node]) -> tuple[Node, Node]:
    """The standard deviation is that of the entry's chords from −1 to 1 in each score."""
    nodes = set(walk([entry]))
    origin = {score: _ZERO for score in scores if score in nodes}

    def at(changes: dict[Node, Node]) -> Node:
        return replace([entry], origin | changes)[0]

    squares = [apply("square", at({score: constant(1)}) - at({score: constant(-1)})) for score in origin]
    return at({}), 0.5 * apply("sqrt", reduce(operator.add, squares, _ZERO))
