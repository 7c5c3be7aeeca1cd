"""Running a simulation: a slab of rows at a time, here or on a cluster."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from ..datatypes import Array, Value
from ..system import with_spare_memory
from . import cluster
from .integrand import Integrand, integrand_for
from .model_error import Score
from .moments import missing as missing_moments
from .plan import Outputs, Plan, plan_for, result_outputs
from .problem import Problem, Slab
from .results import Results
from .sampling import Sampling
from .slopes import STEP_IN_SDS

#: A slab's own table and samples hold about this many numbers, or 16 MB.
_SLAB_NUMBERS = 2**21


def simulate(
    problem: Problem,
    sampling: Sampling,
    outputs: Outputs = result_outputs,
    *,
    threads: int = 0,
    rows: Array | None = None,
    keep: bool = False,
    moments: Value = 2.0,
    steps: Sequence[Value] | None = None,
    progress: Callable[[float], object] | None = None,
    client: cluster.Client | None = None,
) -> Results[Array]:
    """Run all the problem's rows, or those numbered in `rows`. Nothing is judged, and nothing warns.

    Plain Monte Carlo summarises the first of `outputs`, and counts the others. The default estimator takes no
    `outputs`. It holds the mean and the sd to their accuracy only if `moments`, for all rows or for each, is
    at least 1 and 2. `steps` are for the slopes in inputs that do not scatter; by default they are chosen.
    """
    slopes = len(sampling.wrt)
    plan: Plan | Integrand
    if sampling.adaptive:
        plan = integrand_for(problem, sampling.wrt)
        if steps is None:
            steps = _steps(problem, plan, sampling, threads, rows) if slopes else ()
        settings = [moments, *steps]
    else:
        plan, settings = plan_for(problem, sampling.draws, outputs), []
    table, samples = tabulate(problem, plan, sampling, settings, threads, rows, keep, progress, client)
    return Results(table, len(sampling.levels), None if samples is None else samples[0], slopes)


@with_spare_memory
def tabulate(
    problem: Problem,
    plan: Plan | Integrand,
    sampling: Sampling,
    settings: Sequence[Value],
    threads: int,
    rows: Array | None = None,
    keep: bool = False,
    progress: Callable[[float], object] | None = None,
    client: cluster.Client | None = None,
) -> tuple[Array, Array | None]:
    """Return the plan's table, and each result's samples. `settings` follow the problem's parameters."""
    count = problem.rows if rows is None else len(rows)
    if count == 1 and client is None:  # the usual small call needs none of the bookkeeping below
        [slab] = problem.slabs(1, rows)
        return plan.run(sampling, _with_settings(settings, slab), threads, keep, progress)
    fields, sampled = plan.fields(sampling), plan.sampled_results if keep else 0
    most_rows = max(1, _SLAB_NUMBERS // (fields + sampled * sampling.draws))
    if client is not None:
        most_rows = min(most_rows, cluster.rows_a_task(client, count))
    slabs = map(partial(_with_settings, settings), problem.slabs(most_rows, rows))
    if client is None:
        parts = _run_here(plan, sampling, slabs, count, threads, keep, progress)
    else:
        parts = cluster.run_on(client, plan, sampling, slabs, count, threads, keep, progress)

    # Memory that is never written costs nothing.
    whole, kept = np.empty((fields, count)), np.empty((sampled, count, sampling.draws)) if keep else None
    for slab, table, samples in parts:
        if slab.rows == count:
            return table, samples
        whole[:, slab.places] = table
        if kept is not None:
            kept[:, slab.places] = samples
    return whole, kept


def wanted_moments(problem: Problem) -> Value:
    """How many of the mean and the sd exist, in all rows or in each."""
    missing = missing_moments(problem)
    return 2.0 if missing is None else (2.0 - missing.variance - missing.mean).reshape(-1)


def complete(
    problem: Problem,
    sampling: Sampling,
    results: Results[Array],
    moments: Value,
    threads: int,
    progress: Callable[[float], object] | None = None,
    client: cluster.Client | None = None,
) -> None:
    """Run the default estimator on the rows of `results` that have not converged, and fill those in."""
    rows = np.flatnonzero(results.converged == 0)
    wanted = moments if isinstance(moments, float) else moments[rows]
    found = simulate(
        problem, sampling, threads=threads, rows=rows, moments=wanted, progress=progress, client=client
    )
    results.table[:, rows] = found.table


def estimate(
    problem: Problem,
    sampling: Sampling,
    threads: int = 0,
    keep: bool = False,
    progress: Callable[[float], object] | None = None,
    client: cluster.Client | None = None,
) -> Results[Array]:
    """Find every figure that `sampling` asks for, ready for `diagnose`. Nothing warns."""
    main = sampling._replace(wrt=()) if sampling.wrt and not sampling.adaptive else sampling
    wanted = wanted_moments(problem)
    results = simulate(
        problem, main, threads=threads, keep=keep, moments=wanted, progress=progress, client=client
    )
    if sampling.wrt:
        finish_slopes(problem, sampling, results, threads, client)
    return results


def finish_slopes(
    problem: Problem, sampling: Sampling, results: Results[Array], threads: int, client: cluster.Client | None
) -> None:
    """Give plain Monte Carlo the default estimator's slopes. A moment that does not exist gets none."""
    if not sampling.adaptive:
        default = Sampling.checked("sobol", sampling.seed, None, sampling.levels, wrt=sampling.wrt)
        wanted = wanted_moments(problem)
        results.slopes = simulate(problem, default, threads=threads, moments=wanted, client=client).slopes
    if (missing := missing_moments(problem)) is not None:
        for figures in chain.from_iterable(results.slopes):
            figures.mean[missing.mean] = figures.std[missing.variance] = math.nan


def _steps(
    problem: Problem, integrand: Integrand, sampling: Sampling, threads: int, rows: Array | None
) -> Sequence[Value]:
    """Choose the steps of inputs that do not scatter. A step of 0 stands for a very short one.

    That will not do where draws are counted, since too few of them would cross a threshold or a jump. There a
    rough run finds the step that moves the result by a small part of its standard deviation.
    """
    shortest = [0.0] * len(sampling.wrt)
    if integrand.is_smooth and all(
        isinstance(problem.distributions[name], Score) for name in problem.errors.values()
    ):
        return shortest
    rough = sampling._replace(draws=1, levels=(), tolerance=0.0)
    found = simulate(problem, rough, threads=threads, rows=rows, steps=shortest)
    with np.errstate(all="ignore"):
        return [STEP_IN_SDS * found.values.std / np.hypot(each.mean, each.std) for each, _ in found.slopes]


def _with_settings(settings: Sequence[Value], slab: Slab) -> Slab:
    if not settings:
        return slab
    own = [each if isinstance(each, float) else each[slab.places] for each in settings]
    return Slab(slab.places, slab.rows, slab.parameters + own, slab.tables)


def _run_here(
    plan: Plan | Integrand,
    sampling: Sampling,
    slabs: Iterable[Slab],
    rows: int,
    threads: int,
    keep: bool,
    progress: Callable[[float], object] | None,
) -> Iterator[tuple[Slab, Array, Array | None]]:
    done = 0

    def report(rows_done: float) -> None:
        assert progress is not None
        progress(min(1.0, (done + rows_done) / rows))

    for slab in slabs:
        yield slab, *plan.run(sampling, slab, threads, keep, progress and report)
        done += slab.rows
