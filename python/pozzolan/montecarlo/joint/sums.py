"""Any graphs of a problem, summed over the draws for each row."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Array, Floats, Value
from ...formula.graph import Node, symbol
from ...formula.lowering import NAN
from ...formula.tape import assemble, hoisted
from ..plan import Plan, per_draw
from ..problem import Problem, Slab
from ..sampling import Sampling
from .graph import JointGraphs, joint_graphs
from .problem import JointProblem

REPLICATES = _core.sampling.REPLICATES
#: What the rows have in common is kept for each draw, if there are no more draws than this.
_MOST_SHARED_DRAWS = 2**14
#: One call of the core takes at most these draws, and these draws over all its rows.
_MOST_DRAWS, _MOST_WORK = 2**22, 2**27
_ROWS_AT_ONCE = 4096

#: From a problem's graphs and a symbol for each setting, to the outputs.
Recipe = Callable[[JointGraphs, Sequence[Node]], Sequence[Node]]


class Estimate(NamedTuple):
    value: Floats
    error: Floats


def in_chunks(rows: Array, problem: Problem) -> Iterator[Array]:
    """Split row numbers, so that the sums and slopes of a chunk take a few megabytes."""
    size = max(1, min(_ROWS_AT_ONCE, 2**19 // (1 + len(problem.distributions)) ** 2))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def at_rows(problem: Problem, value: Value, rows: Array) -> Floats:
    if isinstance(value, float):
        return np.full(len(rows), value)
    return np.asarray(np.broadcast_to(value, problem.shape or 1).flat[rows], float)


def table_of(slab: Slab, settings: Sequence[Array]) -> Floats:
    """Return a slab's parameters and then its settings, with a column for each row."""
    table = np.empty((len(slab.parameters) + len(settings), slab.rows))
    for line, value in zip(table, [*slab.parameters, *(each[slab.places] for each in settings)], strict=True):
        line[:] = value
    return table


def setting_symbols(count: int) -> list[Node]:
    return [symbol(f"<setting {k}>") for k in range(count)]


def replicate_means(
    problem: JointProblem,
    key: Hashable,
    recipe: Recipe,
    settings: Sequence[Array],
    rows: Array,
    sampling: Sampling,
    threads: int,
) -> Floats:
    """Return (outputs, rows, replicates), whose mean along the last axis is each output's mean over the draws.

    Each setting has a value for each of the numbered `rows`.
    """
    shares_draws = len(rows) > 1 and sampling.draws <= _MOST_SHARED_DRAWS
    same = tuple([isinstance(value, float) for value in problem.parameters]) if shares_draws else None

    def build() -> Plan:
        graphs, symbols = joint_graphs(problem), setting_symbols(len(settings))
        outputs, numbers = recipe(graphs, symbols), [*graphs.parameters, *symbols]
        scalars = hoisted(outputs, numbers) or [NAN]
        fixed = [each for each, flag in zip(graphs.parameters, same or (), strict=False) if flag]
        common = per_draw(outputs, graphs.variables, fixed, scalars) if same else []
        shared = assemble(common, graphs.variables, scalars) if common else None
        return Plan(
            assemble(scalars, numbers), shared, assemble(outputs, common or graphs.variables, scalars)
        )

    plan = problem.cached((key, same), build)
    totals = np.empty((len(rows), plan.outputs, REPLICATES))
    for slab in problem.slabs(_MOST_WORK // min(sampling.draws, _MOST_DRAWS), rows):
        sums = _replicate_sums(plan, slab, settings, sampling, threads)
        if slab.rows == len(rows):
            totals = sums
        else:
            totals[slab.places] = sums
    if sampling.draws != REPLICATES:
        totals *= REPLICATES / sampling.draws
    return totals.swapaxes(0, 1)


def _replicate_sums(
    plan: Plan, slab: Slab, settings: Sequence[Array], sampling: Sampling, threads: int
) -> Floats:
    """Return (rows, outputs, replicates). The usual few draws come from the core without a copy."""
    table, parts = table_of(slab, settings), []
    for first in range(0, sampling.draws, _MOST_DRAWS):
        design = sampling._replace(draws=min(first + _MOST_DRAWS, sampling.draws)).design()
        sums = _core.joint.sum_rows(plan.simulation, table, slab.tables, design, first, threads)
        parts.append(sums[:, 0] if sums.shape[1] == 1 else sums.sum(axis=1))
    return sum(parts[1:], parts[0])


def standard_error(replicates: Floats) -> Floats:
    deviations = replicates - replicates.mean(axis=-1, keepdims=True)
    return np.asarray(np.sqrt(np.square(deviations).sum(axis=-1) / (REPLICATES * (REPLICATES - 1))))
