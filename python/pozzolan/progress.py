"""Progress of long work, as a callback or a bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from time import monotonic
from typing import TypeAlias

from .errors import PozzolanError

Progress: TypeAlias = bool | Callable[[float], object] | None

_QUIET_SECONDS = 0.3


def reporting(progress: Progress, label: str) -> AbstractContextManager[Callable[[float], object] | None]:
    """Give a function that takes the share done, or None. True gives a bar, once the work proves long."""
    if callable(progress) or not progress:
        return nullcontext(progress or None)
    if progress is not True:
        raise PozzolanError(
            "bad_progress",
            "progress must be True, False or a function of the share done; got {given!r}.",
            given=progress,
        )
    return _bar(label)


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float], object]]:
    due = monotonic() + _QUIET_SECONDS
    bar = None
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal bar
            if bar is None and monotonic() > due:
                import rich.console
                import rich.progress

                console = rich.console.Console(stderr=True)
                bar = rich.progress.Progress(
                    console=console,
                    transient=True,
                    redirect_stdout=False,
                    disable=not (console.is_terminal or console.is_jupyter),
                )
                stack.enter_context(bar).add_task(label, total=1)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=share)

        yield show
