"""Sobol indices, by Saltelli's estimator for the first order and Jansen's for the total.

One tape holds f(A), f(B) and every f(A with one input from B), so each recomputes only what its input moves.
It holds them for all the results, which so share their draws and whatever they have in common.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Unpack, overload

import numpy as np

from ...datatypes import Array, Tabular
from ...distributions.draw import MEDIAN, Draw
from ...errors import PozzolanError
from ...formula.graph import Node, replace
from ...model import Model
from ...montecarlo.graph import Graphs
from ...montecarlo.joint import JointGraphs
from ...montecarlo.model_error import NAME
from ...montecarlo.problem import Problem
from ...notes import Function
from ...progress import Progress
from ..case import REPLICATES, Case, more_variables
from .shares import (
    MOST_INPUTS,
    Options,
    Round,
    Shares,
    SharesByResult,
    VarianceCase,
    checked_draws,
    read_cases,
)

_FIRST_DRAWS, _MOST_DRAWS = 2**14, 2**23
#: A long run stops this often, to report its progress.
_LONGEST_ROUND = 2**21
#: From this many draws on, it pays to compile a tape without the results that are done.
_WORTH_COMPILING = 2**17


class Sensitivity(Shares):
    """Sobol indices by input, with their standard errors in `stderr.first` and `stderr.total`."""

    _KINDS: ClassVar = {"first": "first", "total": "total"}
    _TITLE = "Sobol indices"

    #: The share of the variance that each input causes alone.
    first: dict[str, float]
    #: The share that it has any part in.
    total: dict[str, float]


@overload
def sensitivity(
    model: Model, inputs: Tabular, n: int | None = None, **options: Unpack[Options]
) -> Sensitivity: ...
@overload
def sensitivity(
    model: Mapping[str, Model], inputs: Tabular, n: int | None = None, **options: Unpack[Options]
) -> SharesByResult[Sensitivity]: ...
def sensitivity(
    model: Model | Mapping[str, Model],
    inputs: Tabular,
    n: int | None = None,
    *,
    seed: int = 0,
    correlation: object = None,
    model_error: object = True,
    outside: str | float = "nan",
    threads: int | None = None,
    progress: Progress = None,
) -> Sensitivity | SharesByResult[Sensitivity]:
    """Find how much of the result's variance each random input causes, alone and with others.

    Parameters
    ----------
    model : Model, or dict of them
        A dict gives a dict of results.
    inputs : dict
        One case, as `propagate` takes it. Each entry with a distribution gets indices, as does model error.
    n : int, optional
        Draws, each of which evaluates the model twice and once more an input. By default they double from
        16,384 until every standard error is under 0.001.
    correlation : dict, optional
        Refused unless all are 0: correlated inputs need `shapley`.
    seed, model_error, outside, threads, progress
        As for `propagate`.

    Examples
    --------
    >>> import pozzolan as pz
    >>> s = pz.sensitivity(pz.Model("x + 2*y"), {"x": pz.Normal(0, 1), "y": pz.Normal(0, 1)})
    >>> round(s.first["y"], 2)
    0.8
    """
    draws = checked_draws(n)
    problem, cases = read_cases(model, inputs, seed, correlation, model_error, outside, threads)
    for case in cases.values():
        if np.tril(case.mixing, -1).any():
            raise PozzolanError(
                "correlated_inputs",
                "Sobol indices need independent inputs, and {names:list} are correlated.",
                "Use {shapley}, with the same arguments.",
                names=case.problem.correlated,
                shapley=Function("shapley"),
            )
    found: dict[str, Sensitivity] = {}
    for whole, group in _groups(problem, cases):
        found |= Sensitivity.sampled(group, partial(_rounds, whole, draws), draws, progress)
    return SharesByResult(found) if isinstance(model, Mapping) else found[""]


def _groups(problem: Problem, cases: dict[str, VarianceCase]) -> list[tuple[Case, dict[str, VarianceCase]]]:
    """Return the results that run together, each time with the case whose dimensions they are drawn in.

    They run apart if they have too many inputs together, or take different columns of one paired sample.
    """
    drawn = {NAME, *problem.distributions}
    fit_together = len(drawn) <= MOST_INPUTS and all(drawn >= each.factors.keys() for each in cases.values())
    if len(cases) > 1 and fit_together:
        first = next(iter(cases.values()))
        return [(Case(problem, first.seed, first.threads), cases)]
    return [(case, {name: case}) for name, case in cases.items()]


@dataclass(frozen=True)
class _Terms:
    """The recipe for the terms to sum. They are centred and scaled, so that a huge mean costs no digits."""

    #: Each result's name, and the names of its factors.
    results: tuple[tuple[str, tuple[str, ...]], ...]

    def __call__(self, graphs: Graphs, *centres_and_scales: Node) -> tuple[list[Node], list[Node]]:
        own = {
            name: graphs.members[name] if isinstance(graphs, JointGraphs) else graphs
            for name, _ in self.results
        }
        uniforms = dict(zip(graphs.problem.distributions, graphs.variables, strict=True))
        others = dict(zip(graphs.variables, more_variables(graphs), strict=True))
        # No result's indices depend on a correlation. So the errors of all take the same first dimensions,
        # which Sobol points spread best.
        for_errors = graphs.variables[: max(len(each.problem.errors) for each in own.values())]
        inputs = {factor for _, factors in self.results for factor in factors} - {NAME}
        for_inputs = {name: u for name, u in uniforms.items() if name in inputs}
        ours = [*for_errors, *for_inputs.values()]
        terms: list[Node] = []
        for k, (result, factors) in enumerate(self.results):
            centre, scale = centres_and_scales[2 * k : 2 * k + 2]
            drawn = for_inputs | dict(zip(own[result].problem.errors.values(), for_errors, strict=False))
            draws = [Draw.from_uniform(drawn[name]) if name in drawn else MEDIAN for name in uniforms]
            value = own[result].outcome(draws).value
            swaps = [ours, *(for_errors if each == NAME else [for_inputs[each]] for each in factors)]
            b, *moved = (replace([value], {u: others[u] for u in each})[0] for each in swaps)
            a, b = (value - centre) * scale, (b - centre) * scale
            changes = [(each - value) * scale for each in moved]
            terms += [a, b, *changes, *(b * change for change in changes)]
        return terms, [*ours, *(others[u] for u in ours)]


def _rounds(whole: Case, n: int | None, pending: Mapping[str, VarianceCase]) -> Iterator[Round]:
    most, draws, cases = n or _MOST_DRAWS, 0, dict(pending)
    totals = {name: np.zeros((2, 2 + 2 * len(case.factors), REPLICATES)) for name, case in cases.items()}
    while draws < most:
        if draws >= _WORTH_COMPILING:
            cases = dict(pending)
        recipe = _Terms(tuple((name, tuple(case.factors)) for name, case in cases.items()))
        settings = [each for case in cases.values() for each in (case.pilot.mean, 1 / case.pilot.std)]
        end = min(most, draws + _LONGEST_ROUND if n else max(2 * draws, _FIRST_DRAWS))
        sums, draws = whole.sums(whole.stream(recipe, *settings, is_drawn=True), draws, end), end
        for name in cases:
            width = totals[name].shape[1]
            totals[name] += sums[:, :width]
            sums = sums[:, width:]
        yield Round(draws, most, {name: _shares_and_variance(totals[name], draws) for name in pending})


def _shares_and_variance(totals: Array, draws: int) -> tuple[Array, Array]:
    (sums, squares), count = totals, totals.shape[1] // 2 - 1
    with np.errstate(invalid="ignore"):
        middle = (sums[0] + sums[1]) / 2
        variance = (squares[0] + squares[1]) / 2 - middle * (middle.sum() / draws)
    return np.stack([sums[2 + count :], squares[2 : 2 + count] / 2]), variance
