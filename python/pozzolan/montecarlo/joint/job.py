"""How to run a joint problem, and how to tell what was found."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...datatypes import Array, Floats
from ...errors import SamplingWarning
from ...model.outside import Outside
from ...notes import Note
from ..cluster import Client
from ..diagnostics import Finding, diagnose, which_rows
from ..problem import Problem
from ..results import Results
from ..run import estimate
from ..sampling import Sampling


class Job(NamedTuple):
    """The options of `propagate` that are not part of the problem."""

    sampling: Sampling
    policy: Outside
    threads: int = 0
    keep: bool = False
    progress: Callable[[float], object] | None = None
    client: Client | None = None

    def run(
        self, problem: Problem, results: Results[Array] | None = None
    ) -> tuple[Results[Array], list[Finding]]:
        """Given the `results` of a shared run, only what they lack is found."""
        results = estimate(
            problem, self.sampling, self.threads, self.keep, self.progress, self.client, results
        )
        return results, diagnose(problem, self.sampling, results, self.policy)

    def step(self, done: int, count: int) -> "Job":
        """Return the job for one of `count` equal steps, whose progress is its share of the whole."""
        show = self.progress
        return self if show is None else self._replace(progress=lambda share: show((done + share) / count))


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
