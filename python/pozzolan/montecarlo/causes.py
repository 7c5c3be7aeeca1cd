"""Why rows or draws went wrong. Each answer takes a second, smaller run, so it is sought only when needed."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from ..datatypes import Array
from ..formula import analysis
from ..formula.graph import CONDITIONS, Node, apply, replace, substitute, symbols
from ..formula.lowering import all_of, lower
from ..formula.printer import to_text
from ..model import chain_of
from ..model.check import Check, faults
from ..model.equation import DEFINED, RESULT
from ..notes import Note, Python
from .graph import Graphs, Outcome, graphs_of
from .plan import SLAB_ROWS, evaluator
from .problem import Problem
from .run import simulate
from .sampling import LHS, Sampling, Variate, drawn_columns

_DRAWS_FOR_CAUSES = 1024
_MOST_SUSPECTS = 64


def medians(problem: Problem, rows: Array | None = None) -> Array:
    """Return each of the model's inputs at the medians, for all rows or for those numbered."""
    inputs = problem.model.inputs
    values = np.empty((len(inputs), problem.rows if rows is None else len(rows)))
    if inputs:
        evaluate = evaluator(problem, medians, lambda graphs: [graphs.medians[name] for name in inputs])
        for slab in problem.slabs(SLAB_ROWS, rows):
            values[:, slab.places] = evaluate(slab, [0.5] * len(problem.distributions))
    return values


def input_draws(problem: Problem, sampling: Sampling, count: int) -> dict[str, Array]:
    """Return the first `count` draws of every input, along the last axis."""
    names = [*problem.derived.plain, *problem.derived.formulas]

    def entries() -> tuple[list[Node], list[Variate]]:
        graphs = graphs_of(problem)
        drawn = graphs.of_uniforms().entries
        columns, variates = drawn_columns(outputs := [drawn[name] for name in names], graphs.variables)
        return replace(outputs, dict(zip(columns, graphs.variables, strict=True))), variates

    outputs, variates = problem.cached(key := (input_draws, *names), entries)
    evaluate = evaluator(problem, key, lambda _: outputs)
    design = Sampling(sampling.method, sampling.seed, count).design()
    columns = list(_core.sampling.variate_draws(design, variates)[:, None, :])
    draws = np.empty((len(names), problem.rows, count))
    for slab in problem.slabs(max(1, SLAB_ROWS // count)) if names else ():
        found = evaluate(slab, columns)
        draws[:, slab.places] = found.reshape(len(names), slab.rows, -1)
    return dict(zip(names, draws.reshape(len(names), *problem.shape, count), strict=True))


def check_medians(problem: Problem) -> Check:
    return problem.model.check(*medians(problem))


def _stray_outputs(graphs: Graphs) -> list[Node]:
    """A draw counts against its first faults only, as a row does."""
    outcome = graphs.of_uniforms()
    found = faults(outcome.links)
    earlier = [
        [~other.applies for other in found if (other.rank or ()) < (each.rank or ())] for each in found
    ]
    return [
        outcome.value,
        *(all_of([*fine, each.applies]) for each, fine in zip(found, earlier, strict=True)),
    ]


def stray_causes(problem: Problem, sampling: Sampling, rows: Array | None) -> tuple[list[Note], Array]:
    """Return the causes for which draws leave validity, and for each the share of each row's draws."""
    brief = Sampling(sampling.method, sampling.seed, min(sampling.draws, _DRAWS_FOR_CAUSES))
    found = problem.cached(stray_causes, lambda: faults(chain_of(problem.model).links()))
    return [each.note for each in found], simulate(problem, brief, _stray_outputs, rows=rows).shares


def _risky_parts(problem: Problem) -> list[Node]:
    roots = [*(formula.root for formula in problem.derived.formulas.values()), chain_of(problem.model).root()]
    return analysis.risky_parts(roots)[:_MOST_SUSPECTS]


def undefined_outputs(graphs: Graphs, outcome: Outcome | None = None) -> list[Node]:
    """Whether a draw has no value, as a number and as a condition; then whether each risky part is why."""

    def defined(node: Node) -> Node:
        return substitute([DEFINED], {str(RESULT.value): node})[0]

    outcome = outcome or graphs.of_uniforms()
    failed = ~defined(outcome.value)
    outputs = [apply("where", failed, 1, 0), failed]
    for part in _risky_parts(graphs.problem):
        value, *args = substitute([lower(node) for node in (part, *part.args)], outcome.entries)
        outputs.append(
            all_of([failed, ~defined(value), *(defined(arg) for arg in args if arg.op not in CONDITIONS)])
        )
    return outputs


def undefined_cause(problem: Problem, sampling: Sampling, row: int, drawn: int, estimated: float) -> Note:
    """Say for what share of a row's draws the formula has no value, where, and what to do.

    `estimated` is the default estimator's share, which may be too small to count.
    """
    # A Latin hypercube's draws depend on their number. The other designs can stop early.
    enough = sampling.draws if sampling.method == LHS else 2**20 if sampling.adaptive else max(2**20, drawn)
    counted = Sampling(sampling.method, sampling.seed, min(sampling.draws, enough))
    share, *shares = simulate(problem, counted, undefined_outputs, rows=np.array([row])).shares[:, 0].tolist()
    return undefined_note(problem, share or estimated, shares)


def undefined_note(problem: Problem, share: float, shares: Sequence[float]) -> Note:
    """`shares` is above 0 for each risky part that is to blame."""
    culprits = [part for part, own in zip(_risky_parts(problem), shares, strict=True) if own > 0]
    sources = sorted(problem.derived.sources(symbols(*culprits) or problem.model.inputs))
    blamed = [name for name in sources if name in problem.distributions] or sources
    return Note(
        "undefined_draws",
        "The formula is undefined or infinite for {percent:.4g}% of the draws, in {parts}, "
        "through the input{count:plural} {inputs:quoted}.",
        "Keep the draws where it has a value: truncate the distribution, or use a lognormal one.",
        "Or declare {floors}.",
        percent=100 * share,
        parts=" and ".join(to_text(part)[:80] for part in culprits[:3]) or "its result",
        count=len(blamed),
        inputs=blamed,
        floors=Python("Model(floors=...)"),
    )
