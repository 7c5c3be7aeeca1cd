"""A problem's graph as the default estimator takes it. See cpp/estimator/integrand.hpp."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from .. import _core
from ..datatypes import Array
from ..formula.graph import Node, constant, symbol, walk
from ..formula.lowering import NAN, all_of
from ..formula.tape import Tape, assemble, hoisted
from . import slopes
from .error_law import error_law, error_moments, score_quantiles
from .graph import Graphs, Outcome, graphs_of
from .problem import Problem, Slab
from .results import Results
from .sampling import Sampling
from .switches import Switch

#: The probes of eight rows are kept at once. This many values a row bound them to 8 MB.
_MOST_PROBED = 2**17
#: A formula that costs more than this many additions a draw has its cap on draws cut in proportion.
_USUAL_COST = 4096
#: That a draw is valid, and that it has no value.
_CONDITIONS = 2


class Form(NamedTuple):
    """What the core must know of an integrand, besides its tapes."""

    dimensions: int
    has_random_inputs: bool
    switches: list[Switch]
    shows_all_switches: bool
    has_jumps: bool
    #: For each result, whether its last error is lognormal, and its degrees of freedom. One result may have none.
    errors: list[tuple[bool, float | None]]
    #: For each result, whether no draw can move it.
    is_constant: list[bool]
    #: The results for which the chance that any fails is wanted, and the pairs of them with correlated errors.
    demands: list[int]
    pairs: list[tuple[int, int]]


class Integrand:
    """Three tapes and their form. It pickles, so that a cluster can run it.

    A slab's parameters must be followed by how many moments of each result are wanted, and then a step for each
    slope.
    """

    sampled_results = 0

    def __init__(self, row: Tape, probe: Tape, body: Tape, form: Form) -> None:
        self._arguments = row, probe, body, form
        #: Whether every figure is a smooth function of every input, even for a fixed set of draws.
        self.is_smooth = bool(form.errors) and not form.has_jumps
        self._dofs = tuple(dof for _, dof in form.errors) or (None,)
        self._form = form
        self._cost = max(body.cost, _USUAL_COST)
        self._core = _core.sampling.Integrand(
            _core.Tape(*row),
            _core.Tape(*probe),
            _core.Tape(*body),
            form.dimensions,
            form.has_random_inputs,
            form.switches,
            form.shows_all_switches,
            form.has_jumps,
            [error_law(*each) for each in form.errors],
            form.is_constant,
            form.demands,
            form.pairs,
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Integrand, self._arguments

    def fields(self, sampling: Sampling) -> int:
        """The length of the table that `run` returns; see cpp/estimator/estimator.hpp."""
        own = Results.fields(len(sampling.levels), _CONDITIONS, len(sampling.wrt))
        return own * len(self._form.is_constant) + (2 if self._form.demands else 0)

    def run(
        self,
        sampling: Sampling,
        slab: Slab,
        threads: int,
        keep: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> tuple[Array, None]:
        """Return the table of the slab's Results. No samples are ever kept."""
        goal = _goal(sampling, self._dofs, self._cost)
        table = _core.sampling.estimate(
            self._core, goal, slab.parameters, slab.tables, slab.rows, threads, progress
        )
        return table, None


@lru_cache(maxsize=64)
def _goal(sampling: Sampling, dofs: tuple[float | None, ...], cost: int) -> _core.sampling.Goal:
    quantiles = [each for dof in dofs for each in score_quantiles(sampling.levels, dof)]
    most_draws = sampling.draws * _USUAL_COST // cost
    return _core.sampling.Goal(sampling.seed, sampling.levels, quantiles, sampling.tolerance, most_draws)


def integrand_for(problem: Problem, wrt: tuple[str, ...]) -> Integrand:
    return problem.cached((integrand_for, wrt), lambda: _compile(problem, wrt))


def _compile(problem: Problem, wrt: Sequence[str]) -> Integrand:
    graphs = graphs_of(problem)
    if wrt:
        slopes.check_names(problem, wrt)
    graphs.shifts.update({name: symbol(f"<shift of {name}>") for name in wrt})
    return compile_integrand([graphs], [graphs.of_scores()])


def compile_integrand(
    members: Sequence[Graphs],
    outcomes: Sequence[Outcome],
    demands: Sequence[int] = (),
    correlations: Mapping[tuple[int, int], Node] = MappingProxyType({}),
) -> Integrand:
    """Compile one result, or several that share their variables and each have a last error.

    The chance that any of the `demands` fails is found too, given the `correlations` of their errors.
    """
    graphs, first = members[0], outcomes[0]
    errors = [each.last_error for each in outcomes if each.last_error]
    centres = [error.centre for error in errors] or [first.value]
    trimmed = [error.trimmed_centre for error in errors] or [first.trimmed]
    body = [*centres, all_of([each.inside() for each in outcomes])]
    if trimmed != centres:
        body += trimmed
    switches = {node: kind for each in outcomes for node, kind in each.switches().items()}
    limits = dict.fromkeys(margin for each in outcomes for margin in each.limit_margins())
    used = set(walk([*body, *switches, *limits]))
    scores = [score for score in graphs.variables if score in used]
    columns = scores or [symbol("<unused score>")]

    room = _MOST_PROBED // (1 + 4 * len(columns))
    # A discrete input jumps where no switch shows it.
    is_discrete = any(node.op == "look_up" for node in used)
    shows_all = len(switches) + len(limits) <= room and not is_discrete
    probe = [*centres, *switches, *limits] if shows_all else [*centres, *list(switches)[:room]]
    form = Form(
        len(columns),
        bool(scores),
        list(switches.values())[:room],
        shows_all,
        any(each.jumps() for each in outcomes),
        [(error.lognormal, error.dof) for error in errors],
        [each.is_constant for each in outcomes],
        list(demands),
        list(correlations),
    )

    moments = [symbol(f"<moments {k}>") for k in range(len(outcomes))]
    steps = [symbol(f"<step of {name}>") for name in graphs.shifts]
    per_row = hoisted([*body, *probe], [*graphs.parameters, *graphs.shifts.values()])
    fields = [field for each in zip(members, outcomes, moments, strict=True) for field in _row_fields(*each)]
    fields += [*correlations.values(), *per_row]
    row = assemble(slopes.variants(graphs, first, fields, steps), [*graphs.parameters, *moments, *steps])
    return Integrand(row, assemble(probe, columns + per_row), assemble(body, columns + per_row), form)


def _row_fields(graphs: Graphs, outcome: Outcome, moments: Node) -> list[Node]:
    """See RowField in cpp/estimator/loops.hpp."""
    error = outcome.last_error
    of_error = [error.scale, *error_moments(error)] if error else map(constant, (0, 1, 0))
    return [graphs.status(), graphs.below or NAN, graphs.above or NAN, *of_error, moments, slopes.STEP]
