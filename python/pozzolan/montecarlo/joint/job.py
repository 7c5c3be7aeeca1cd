"""How to run a joint problem, and how to tell what was found."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...datatypes import Array, Floats
from ...errors import SamplingWarning
from ...model.outside import Outside
from ...notes import Note
from ..cluster import Client
from ..diagnostics import Finding, which_rows
from ..problem import Problem
from ..sampling import Sampling


class Job(NamedTuple):
    """The options of `propagate` that are not part of the problem."""

    sampling: Sampling
    policy: Outside
    threads: int = 0
    keep: bool = False
    progress: Callable[[float], object] | None = None
    client: Client | None = None

    def step(self, done: int, count: int) -> Callable[[float], object] | None:
        """Return the `progress` for one of `count` equal steps."""
        show = self.progress
        return show and (lambda share: show((done + share) / count))


def named(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Say which result each finding is about."""
    return [
        each._replace(note=Note(each.note.code, "For {result!r}: {note}", result=name, note=each.note))
        for each in findings
    ]


def rough_probability(problem: Problem, rows: Array, errors: Floats) -> Finding:
    note = Note(
        "not_converged",
        "In {which}, the probability that any result fails did not reach the accuracy asked for. "
        "Its standard error is up to {error:.2g}.",
        which=which_rows(problem, rows),
        error=float(np.max(errors)),
    )
    return Finding(note, rows, SamplingWarning)
