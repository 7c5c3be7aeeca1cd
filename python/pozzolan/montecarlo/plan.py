"""A problem's graph, cut into tapes and run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _core
from ..datatypes import Array, Value
from ..formula import Node, walk
from ..formula.graph import CONDITIONS
from ..formula.lowering import NAN
from ..formula.tape import Tape, assemble, hoisted
from ..model.program import compile_program
from .graph import Graphs, Outcome, graphs_of
from .idle_guards import Guards, Shortcuts, without
from .problem import Problem, Slab
from .results import Results
from .sampling import Sampling, Variate, drawn_columns

#: Builds the result to summarise, and then the conditions to count. A last output that is not a condition
#: stands in for the result in the mean and the sd.
Outputs: TypeAlias = Callable[[Graphs], Sequence[Node]]
Ranges: TypeAlias = list[tuple[int, int]]
#: What is kept of some draws, packed for each result.
Tallies: TypeAlias = list[Array]

SLAB_ROWS = 2**16
#: What the rows of a batch have in common is kept for every draw, if it is no more than this many numbers.
_MOST_SHARED = 2**22
#: From this many draws in all, it pays to look for idle guards.
_LONG_RUN = 2**22


class Layout(NamedTuple):
    """See ResultLayout in cpp/sampling/simulation.hpp."""

    conditions: int
    trimmed: bool
    only_probability: bool


class Target(NamedTuple):
    """A result for a plan to summarise. `graphs` gives its status and its thresholds."""

    graphs: Graphs
    #: As `Outputs` builds them.
    outputs: Sequence[Node]
    only_probability: bool = False

    def layout(self) -> Layout:
        trimmed = len(self.outputs) > 1 and self.outputs[-1].op not in CONDITIONS
        return Layout(len(self.outputs) - 1 - trimmed, trimmed, self.only_probability)


class Plan:
    """The three tapes of cpp/sampling/simulation.hpp. It pickles, so that a cluster can run it.

    Only a plan that has `layouts` can summarise its outputs.
    """

    def __init__(
        self,
        row: Tape,
        shared: Tape | None,
        body: Tape,
        layouts: tuple[Layout, ...] = (),
        variates: Sequence[Variate] = (),
    ) -> None:
        self.tapes, self.layouts, self.variates = (row, shared, body), layouts, variates
        self.outputs = body.outputs
        self.shared_columns = shared.outputs if shared else 0
        self.simulation = _core.sampling.Simulation(
            _core.Tape(*row), shared and _core.Tape(*shared), _core.Tape(*body), variates
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, (*self.tapes, self.layouts, self.variates)

    @staticmethod
    def cut(results: Sequence[Target], same_in_all_rows: Sequence[bool] | None, idle: Shortcuts) -> Plan:
        """Do once a row what needs no draw and, given `same_in_all_rows`, once a draw what needs no row."""
        parameters, uniforms = results[0].graphs.parameters, results[0].graphs.variables
        outputs = [output for each in results for output in each.outputs]
        columns, variates = drawn_columns(outputs, uniforms)
        outputs = without(outputs, idle)
        scalars: list[Node] = []
        for graphs, _, _ in results:
            scalars += [graphs.status(), graphs.below or NAN, graphs.above or NAN]
        scalars += (per_row := hoisted(outputs, parameters))
        shared = None
        if same_in_all_rows is not None:
            same = list(compress(parameters, same_in_all_rows))
            if common := per_draw(outputs, uniforms, same, per_row):
                columns, shared = common, assemble(common, columns, scalars)
        layouts = tuple(each.layout() for each in results)
        return Plan(
            assemble(scalars, parameters), shared, assemble(outputs, columns, scalars), layouts, variates
        )

    @property
    def sampled_results(self) -> int:
        return sum(not each.only_probability for each in self.layouts)

    def fields(self, sampling: Sampling) -> int:
        """The length of the table that `run` returns."""
        return sum(
            2 if each.only_probability else Results.fields(len(sampling.levels), each.conditions, 0)
            for each in self.layouts
        )

    def run(
        self,
        sampling: Sampling,
        slab: Slab,
        threads: int,
        keep: bool = False,
        progress: Callable[[float], object] | None = None,
        remote: Callable[[Tallies, Ranges], Iterable[Tallies]] | None = None,
    ) -> tuple[Array, Array | None]:
        """Return the slab's table, and the samples of each result. `progress` takes the rows done."""
        request = _request(sampling, self.layouts)
        return _core.sampling.summarise(
            self.simulation, request, slab.parameters, slab.tables, slab.rows, keep, threads, progress, remote
        )

    def tally(
        self, sampling: Sampling, slab: Slab, threads: int, blanks: Tallies, ranges: Ranges
    ) -> list[Tallies]:
        request = _request(sampling, self.layouts)
        return _core.sampling.tally(
            self.simulation, request, slab.parameters, slab.tables, blanks, ranges, threads
        )


@lru_cache(maxsize=64)
def _request(sampling: Sampling, layouts: tuple[Layout, ...]) -> _core.sampling.Request:
    results = [_core.sampling.ResultLayout(*each) for each in layouts]
    return _core.sampling.Request(sampling.design(), sampling.levels, sampling.tolerance, results)


def per_draw(
    outputs: Sequence[Node], draws: Sequence[Node], same: Sequence[Node], per_row: Sequence[Node]
) -> list[Node]:
    """Find the largest parts of `outputs` that need some of `draws`, and no number but those in `same`."""
    without_draws = set(walk(per_row))
    return [part for part in hoisted(outputs, [*draws, *same]) if part not in without_draws]


def plan_for(problem: Problem, draws: int, outputs: Outputs) -> Plan:
    """Compile, or find already compiled, the result and conditions that `outputs` builds."""
    return plan_of(problem, draws, outputs, lambda: [Target(graphs := graphs_of(problem), outputs(graphs))])


def plan_of(problem: Problem, draws: int, key: Hashable, results: Callable[[], Sequence[Target]]) -> Plan:
    """The same for any number of `results`, which `key` names for reuse."""

    def guards() -> Guards:
        targets = results()
        graphs, outputs = targets[0].graphs, [output for each in targets for output in each.outputs]
        return Guards(outputs, graphs.parameters, graphs.variables)

    idle: Shortcuts = frozenset()
    if problem.rows * draws >= _LONG_RUN:
        results = cache(results)
        idle = problem.cached((key, Guards), guards).idle(problem.parameters, draws)

    def kept(same: tuple[bool, ...] | None) -> Plan:
        return problem.cached((key, same, idle), lambda: Plan.cut(results(), same, idle))

    if problem.rows > 1:
        plan = kept(tuple(isinstance(value, float) for value in problem.parameters))
        if plan.shared_columns * draws <= _MOST_SHARED:
            return plan
    return kept(None)


def evaluator(problem: Problem, key: Hashable, outputs: Outputs) -> Callable[[Slab, Sequence[Value]], Array]:
    """Compile `outputs` into a function of a slab and a value for each of `Graphs.variables`.

    Those values are floats, or arrays whose first axis is the slab's rows (or has any length, for one case).
    The function returns an array with one more axis in front, for the outputs. `key` names them for reuse.
    """
    same = tuple(isinstance(value, float) for value in problem.parameters)

    def build() -> _core.Program:
        graphs = graphs_of(problem)
        constant = [False] * len(graphs.variables) + list(same)
        return compile_program(outputs(graphs), [*graphs.variables, *graphs.parameters], constant)

    program = problem.cached((key, same), build)

    def evaluate(slab: Slab, variables: Sequence[Value]) -> Array:
        shapes = [np.shape(each) for each in variables]
        trailing = (1,) * (max(map(len, shapes), default=0) - 1)
        parameters = [
            each if isinstance(each, float) else each.reshape(-1, *trailing) for each in slab.parameters
        ]
        results = np.empty((program.body.outputs, *np.broadcast_shapes((slab.rows, *trailing), *shapes)))
        _core.evaluate(program, [*variables, *parameters], list(results), tables=slab.tables)
        return results

    return evaluate


def result_outputs(graphs: Graphs) -> list[Node]:
    return outputs_of(graphs.of_uniforms())


def outputs_of(outcome: Outcome) -> list[Node]:
    """The result; whether the draw is valid; and, if it differs, the result for the mean and the sd."""
    outputs = [outcome.value, outcome.inside()]
    return outputs if outcome.trimmed is outcome.value else [*outputs, outcome.trimmed]
