"""A run on a Dask cluster. A batch is split by rows and one case by draws; neither changes a bit."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from ..datatypes import Array
from ..errors import InputError
from .integrand import Integrand
from .plan import Plan, Ranges, Tallies
from .problem import Slab
from .sampling import Sampling

#: A dask.distributed.Client. Dask is optional, so its type cannot be named here.
Client: TypeAlias = Any
#: Enough tasks that a slow or lost worker holds little up.
_TASKS_A_WORKER = 4


def rows_a_task(client: Client, rows: int) -> int:
    return max(1, -(-rows // _tasks(client)))


def _tasks(client: Client) -> int:
    if not hasattr(client, "nthreads"):
        cause = "client must be a dask.distributed.Client, not {kind}."
        raise InputError("not_a_client", cause, kind=type(client).__name__)
    return _TASKS_A_WORKER * max(1, len(client.nthreads()))


def run_on(
    client: Client,
    plan: Plan | Integrand,
    sampling: Sampling,
    slabs: Iterator[Slab],
    rows: int,
    threads: int,
    keep: bool,
    progress: Callable[[float], object] | None,
) -> Iterator[tuple[Slab, Array, Array | None]]:
    """Yield each slab with its table and its samples, as they come back."""
    tasks = _tasks(client)

    def split_draws(blanks: Tallies, ranges: Ranges) -> Iterator[Tallies]:
        assert isinstance(plan, Plan)
        size = -(-len(ranges) // tasks)
        shares = [ranges[start : start + size] for start in range(0, len(ranges), size)]
        futures = [
            client.submit(_Task(plan.tally, sampling, slab, threads, blanks, share), pure=False)
            for share in shares
        ]
        for future, share in zip(futures, shares, strict=True):
            yield from future.result()
            if progress:
                progress(share[-1][1] / sampling.draws)

    if rows == 1 and not keep and isinstance(plan, Plan):
        slab = next(slabs)
        yield slab, *plan.run(sampling, slab, threads, remote=split_draws)
        return
    from distributed import as_completed

    running: dict[object, Slab] = {}
    finished, done = as_completed(loop=client.loop), 0

    def send(count: int) -> None:
        for slab in islice(slabs, count):
            future = client.submit(_Task(plan.run, sampling, slab, threads, keep), pure=False)
            running[future] = slab
            finished.add(future)

    send(tasks)
    for future in finished:
        slab = running.pop(future)
        table, samples = future.result()
        yield slab, table, samples
        done += slab.rows
        if progress:
            progress(done / rows)
        send(1)


class _Task:
    """A call that Dask ships whole. It would take apart tuples and lists given to it as arguments."""

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self.function, self.args = function, args
        self.__name__ = "pozzolan"

    def __call__(self) -> object:
        return self.function(*self.args)
