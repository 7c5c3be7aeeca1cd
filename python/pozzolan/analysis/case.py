"""What sensitivity and reliability start from: one row of a problem, and a way to run graphs on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import _core
from ..caching import cached_property
from ..datatypes import Array, Value
from ..errors import InputError
from ..formula.graph import Node, symbol
from ..formula.lowering import NAN
from ..formula.tape import assemble, hoisted
from ..montecarlo.graph import MISSING, Graphs, graphs_of
from ..montecarlo.joint import JointProblem
from ..montecarlo.model_error import NAME
from ..montecarlo.plan import Plan
from ..montecarlo.problem import Problem
from ..montecarlo.results import Results
from ..montecarlo.sampling import SOBOL, drawn_columns

REPLICATES = _core.sampling.REPLICATES

#: From a problem's graphs and a symbol for each setting, to the outputs and the columns that they come from.
Recipe: TypeAlias = Callable[..., tuple[Sequence[Node], Sequence[Node]]]


class Stream(NamedTuple):
    """A compiled graph with its numbers; see cpp/sampling/driver.hpp."""

    simulation: _core.sampling.Simulation
    parameters: list[Value]
    tables: list[Array]


class Case:
    """One row of a problem, given by its flat number.

    Attributes
    ----------
    factors : dict
        The dimensions of each random input. The errors of all the stages of a result count as one input.
    """

    def __init__(self, problem: Problem, seed: int, threads: int, row: int = 0) -> None:
        self.problem, self.seed, self.threads = problem, seed, threads
        self.dimensions = len(problem.distributions)
        slab = next(problem.slabs(1, np.array([row])))
        self.parameters, self._tables = [float(np.ravel(each)[0]) for each in slab.parameters], slab.tables

    def threshold(self, key: str) -> float | None:
        """Return the row's `Problem.BELOW` or `Problem.ABOVE`."""
        place = self.problem.first_parameter.get(key)
        return None if place is None else self.parameters[place]

    @cached_property
    def factors(self) -> dict[str, list[int]]:
        return factors(self.problem)

    @cached_property
    def linked(self) -> Array:
        """The correlated dimensions."""
        return np.flatnonzero([name in self.problem.correlated for name in self.problem.distributions])

    @cached_property
    def mixing(self) -> Array:
        """The lower triangle that makes the `linked` normal scores from independent ones."""
        first = self.problem.first_parameter.get(Problem.MIXING, 0)
        return self.problem.copula.factor(self.parameters[first:])

    def stream(self, recipe: Recipe, *settings: float, is_drawn: bool = False) -> Stream:
        """If all the recipe's columns are drawn, as for `sums`, the sampler may also find their quantiles."""

        def build() -> Plan:
            graphs = graphs_of(self.problem)
            symbols = [symbol(f"<setting {k}>") for k in range(len(settings))]
            outputs, columns = recipe(graphs, *symbols)
            columns, variates = drawn_columns(outputs, columns) if is_drawn else (columns, [])
            numbers = [*graphs.parameters, *symbols]
            scalars = hoisted(outputs, numbers) or [NAN]
            return Plan(
                assemble(scalars, numbers), None, assemble(outputs, columns, scalars), variates=variates
            )

        plan = self.problem.cached((recipe, is_drawn), build)
        return Stream(plan.simulation, [*self.parameters, *settings], self._tables)

    def sums(self, stream: Stream, first: int, end: int) -> Array:
        """Sum each output, and then its square, by replicate: (2, outputs, replicates)."""
        return _core.sampling.sum_draws(
            *stream, _core.sampling.Design(SOBOL, self.seed, end), first, self.threads
        )

    def advance(
        self, stream: Stream, points: Array, turn: int = 0, steps: int = 1, method: int = SOBOL
    ) -> Array:
        """Run `points`, a column to a row, with uniforms for the other columns. Each `turn` has its own."""
        seed = seed_of_turn(self.seed, turn)
        return _core.sampling.advance(
            *stream, _core.sampling.Design(method, seed, 1), self.threads, points, steps
        )

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def seed_of_turn(seed: int, turn: int) -> int:
    """Return a further seed, far from those that a user would try next."""
    return (seed + turn * 0x9E3779B97F4A7C15) % 2**64


def factors(problem: Problem) -> dict[str, list[int]]:
    errors = dict.fromkeys(problem.errors.values(), NAME)
    if isinstance(problem, JointProblem):
        errors = {name: error_of(source.result) for name, source in problem.layout.sources.items()}
    found: dict[str, list[int]] = {}
    for k, name in sorted(enumerate(problem.distributions), key=lambda each: each[1] in errors):
        found.setdefault(errors.get(name, name), []).append(k)
    return found


def error_of(result: str) -> str:
    """Name the model error of one of several results. One that they share goes by the first."""
    return f"{result}.{NAME}"


def require_numbers(problem: Problem, results: Results[Array]) -> None:
    """Refuse one case that has a NaN. In a batch, such a row only gets NaN."""
    if not problem.shape and results.status[0] == MISSING:
        first = np.isnan(np.array(problem.parameters)).argmax()
        name = [name for name, start in problem.first_parameter.items() if start <= first][-1].strip("<>")
        raise InputError(
            "nan_input", "{name!r} is NaN, or has a NaN parameter.", "Give it a value.", name=name
        )


def more_variables(graphs: Graphs) -> list[Node]:
    """A second symbol for each random dimension."""
    return [symbol(f"<other dimension {k}>") for k in range(len(graphs.variables))]
