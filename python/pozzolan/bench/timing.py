"""Timing a function fairly beside others."""

from collections.abc import Callable
from time import perf_counter, sleep

_BATCH_SECONDS = 0.02
#: Long enough for the threads of whoever ran last to stop spinning.
_SETTLE_SECONDS = 0.015


class Contender:
    """A function to time in batches of `calls`. Making one runs it, so that compilation is not counted."""

    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function
        self.calls = 1
        self.is_long = False
        if self._time_batch() < 2:
            while (seconds := self._time_batch()) < _BATCH_SECONDS / 4:
                self.calls *= 4
            self.is_long = seconds > 2 * _BATCH_SECONDS
        else:
            self.is_long = True

    def batch(self) -> None:
        function = self.function
        for _ in range(self.calls):
            function()

    def warm_up(self) -> None:
        sleep(_SETTLE_SECONDS)
        if not self.is_long:
            self.batch()

    def time(self) -> float:
        """Return the seconds that a call takes."""
        self.warm_up()
        return self._time_batch() / self.calls

    def _time_batch(self) -> float:
        start = perf_counter()
        self.batch()
        return perf_counter() - start


def duration_text(seconds: float) -> str:
    unit, size = next(
        (pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)] if seconds >= pair[1]), ("ns", 1e-9)
    )
    return f"{seconds / size:.3g} {unit}" if seconds / size < 999 else f"{seconds / size:.0f} {unit}"
