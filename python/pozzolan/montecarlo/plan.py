"""A problem's graph, cut into tapes and run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from .. import _core
from ..datatypes import Array, Value
from ..formula import Node, walk
from ..formula.graph import CONDITIONS
from ..formula.lowering import NAN
from ..formula.tape import Tape, assemble, hoisted
from ..model.program import compile_program
from .graph import Graphs, graphs_of
from .problem import Problem, Slab
from .sampling import Sampling

#: Builds the result to summarise, and then the conditions to count. A last output that is not a condition
#: stands in for the result in the mean and the sd.
Outputs: TypeAlias = Callable[[Graphs], Sequence[Node]]
Ranges: TypeAlias = list[tuple[int, int]]

SLAB_ROWS = 2**16
#: What the rows of a batch have in common is kept for every draw, if it is no more than this many numbers.
_MOST_SHARED = 2**22


class Plan:
    """The three tapes of cpp/sampling/simulation.hpp. It pickles, so that a cluster can run it."""

    def __init__(self, row: Tape, shared: Tape | None, body: Tape, trimmed: bool = False) -> None:
        self.tapes, self.trimmed = (row, shared, body), trimmed
        self.conditions = body.outputs - 1 - trimmed
        self.shared_columns = shared.outputs if shared else 0
        self.simulation = _core.sampling.Simulation(
            _core.Tape(*row), shared and _core.Tape(*shared), _core.Tape(*body)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Plan, (*self.tapes, self.trimmed)

    @staticmethod
    def cut(graphs: Graphs, outputs: Sequence[Node], same_in_all_rows: Sequence[bool] | None) -> Plan:
        """Do once a row what needs no draw and, given `same_in_all_rows`, once a draw what needs no row."""
        per_row = hoisted(outputs, graphs.parameters)
        scalars = [graphs.status(), graphs.below or NAN, graphs.above or NAN, *per_row]
        columns, shared = graphs.variables, None
        if same_in_all_rows is not None:
            same = [each for each, flag in zip(graphs.parameters, same_in_all_rows, strict=True) if flag]
            without_draws = set(walk(per_row))
            if per_draw := [
                part for part in hoisted(outputs, [*columns, *same]) if part not in without_draws
            ]:
                columns, shared = per_draw, assemble(per_draw, columns, scalars)
        trimmed = len(outputs) > 1 and outputs[-1].op not in CONDITIONS
        return Plan(
            assemble(scalars, graphs.parameters), shared, assemble(outputs, columns, scalars), trimmed
        )

    def run(
        self,
        sampling: Sampling,
        slab: Slab,
        threads: int,
        keep: bool = False,
        progress: Callable[[float], object] | None = None,
        remote: Callable[[Array, Ranges], Iterable[Array]] | None = None,
    ) -> tuple[Array, Array | None]:
        """Return the table of the slab's Results, and its samples. `progress` takes the rows done."""
        request = _request(sampling, self.trimmed)
        return _core.sampling.summarise(
            self.simulation, request, slab.parameters, slab.tables, slab.rows, keep, threads, progress, remote
        )

    def tally(
        self, sampling: Sampling, slab: Slab, threads: int, blank: Array, ranges: Ranges
    ) -> list[Array]:
        request = _request(sampling, self.trimmed)
        return _core.sampling.tally(
            self.simulation, request, slab.parameters, slab.tables, blank, ranges, threads
        )


@lru_cache(maxsize=64)
def _request(sampling: Sampling, trimmed: bool) -> _core.sampling.Request:
    return _core.sampling.Request(sampling.design(), sampling.levels, sampling.tolerance, trimmed)


def plan_for(problem: Problem, draws: int, outputs: Outputs) -> Plan:
    """Compile, or find already compiled, the result and conditions that `outputs` builds."""

    def kept(same: tuple[bool, ...] | None) -> Plan:
        def build() -> Plan:
            graphs = graphs_of(problem)
            return Plan.cut(graphs, outputs(graphs), same)

        return problem.cached((outputs, same), build)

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
    """The result; whether the draw is valid; and, if it differs, the result for the mean and the sd."""
    outcome = graphs.of_uniforms()
    outputs = [outcome.value, outcome.inside()]
    return outputs if outcome.trimmed is outcome.value else [*outputs, outcome.trimmed]


def value_only(graphs: Graphs) -> list[Node]:
    return [graphs.of_uniforms().value]
