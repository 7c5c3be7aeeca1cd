"""`propagate`: from a call's options to its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import ArrayLike

from ..model import Model
from ..model.arrays import thread_count
from ..model.outside import Outside
from ..progress import Progress, reporting
from .cluster import Client
from .diagnostics import diagnose, report
from .problem import Problem
from .result import Propagation
from .run import estimate
from .sampling import LEVELS, Sampling

if TYPE_CHECKING:
    from .joint.result import JointPropagation

Threshold = ArrayLike | Mapping[str, ArrayLike] | None


@overload
def propagate(model: Model, inputs: object, n: int | None = None, **options: Any) -> Propagation: ...
@overload
def propagate(
    model: Mapping[str, Model], inputs: object, n: int | None = None, **options: Any
) -> JointPropagation: ...
def propagate(  # type: ignore[misc]
    model: Model | Mapping[str, Model],
    inputs: object,
    n: int | None = None,
    *,
    quantiles: Iterable[float] | float = LEVELS,
    below: Threshold = None,
    above: Threshold = None,
    wrt: Iterable[str] | str | None = None,
    seed: int = 0,
    method: str = "sobol",
    correlation: Mapping[tuple[str, str], ArrayLike] | None = None,
    model_error: object = True,
    error_correlation: float | Mapping[tuple[str, str], float] | None = None,
    across: str | None = None,
    shared: Iterable[str] | str | None = None,
    rtol: float | None = None,
    outside: str | float = "nan",
    keep: bool = False,
    threads: int | None = None,
    progress: Progress = None,
    client: Client | None = None,
) -> Propagation | JointPropagation:
    """Find the distribution of a model's result when its inputs are uncertain.

    Parameters
    ----------
    model : Model or dict of Model
        With a dict, `below` and `above` are dicts too, and the result is a `JointPropagation`.
    inputs : dict
        By name: a number, an array (one constant a row), a distribution of ours or of scipy.stats, or a
        formula of the other entries. Arrays broadcast, in a distribution's parameters too, and every result
        has their shape. All rows use the same underlying draws.
    n : int, optional
        Take this many draws a row, by plain Monte Carlo; with `rtol`, at most this many. By default each row
        gets the work that it needs for standard errors of 0.1% in the mean and quantiles, 0.5% in the std,
        and in a probability 2% of itself or of its complement, and at most 0.001.
    quantiles : sequence of float
        The probabilities whose quantiles are wanted. () skips their cost.
    below, above : float or array, optional
        Give `probability`: that of a result below the one, above the other, or with both, of either.
    wrt : sequence of str, optional
        Gives `gradient`: the slope of each figure as these inputs are shifted.
    seed : int
        The same seed gives the same bits, on any number of threads or workers.
    method : "sobol", "random" or "lhs"
        The design of plain Monte Carlo. Another than "sobol" asks for that, as `n` and `keep` do.
    correlation : dict, optional
        Pearson correlations between inputs, such as `{("clay", "sand"): -0.6}`.
    model_error : bool, float or distribution
        The model's own scatter, none, or a factor on the result: lognormal with this CoV, or as given.
    error_correlation : float or dict, optional
        For a dict of models: the correlation of their errors, for all pairs or by pair of results.
    across : "min", "max", "sum" or "mean", optional
        Give one result for all the rows. Each row then has draws of its own.
    shared : sequence of str, optional
        With `across`: the inputs, and "model_error", that take the same draw in all rows.
    rtol : float, optional
        Ask that every standard error also be within this share of its estimate.
    outside : "nan", "raise", "extrapolate" or a number
        What a row gives if its medians lie outside validity. "extrapolate" also turns the guards off.
    keep : bool
        Keep every draw's result, as `samples`.
    threads : int, optional
    progress : bool or callable, optional
        True shows a bar. A function is called with the share done.
    client : dask.distributed.Client, optional
        A cluster to split the rows, or one case's draws, over.

    Examples
    --------
    >>> import pozzolan as pz
    >>> mix = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
    >>> round(pz.propagate(pz.models.mortar_nlr, mix).quantile(0.05), 1)
    27.6
    """
    policy = Outside.from_option(outside)
    if (
        isinstance(model, Mapping)
        or across is not None
        or shared is not None
        or error_correlation is not None
    ):
        from .joint.job import Job
        from .joint.propagation import propagate_jointly

        if n is None and (keep or method != "sobol"):
            n = 2**14 if rtol is None else 2**20
        sampling = Sampling.checked(method, seed, n, quantiles, rtol, wrt)
        with reporting(progress, "Sampling") as show:
            job = Job(sampling, policy, thread_count(threads), keep, show, client)
            return propagate_jointly(
                model, inputs, job, correlation, model_error, below, above, error_correlation, across, shared
            )
    problem = Problem(model, inputs, correlation, model_error, policy.guarded, below, above)
    if n is None and (keep or method != "sobol"):
        n = (2**10 if problem.shape else 2**16) if rtol is None else (2**16 if problem.shape else 2**24)
    sampling = Sampling.checked(method, seed, n, quantiles, rtol, wrt)
    if progress:
        with reporting(progress, "Sampling") as show:
            results = estimate(problem, sampling, thread_count(threads), keep, show, client)
            if show:
                show(1.0)
    else:
        results = estimate(problem, sampling, thread_count(threads), keep, None, client)
    report(diagnose(problem, sampling, results, policy))
    return Propagation(problem, sampling, results)
