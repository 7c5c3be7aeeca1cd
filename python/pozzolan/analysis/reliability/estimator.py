"""Estimating a probability: directly where that is enough, and otherwise by importance."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...formula.graph import Node, apply, where
from ...montecarlo.graph import Graphs
from ..case import REPLICATES, Case
from .importance import ImportanceSampler, fit
from .limit_state import LimitState, thresholds
from .subset import search, undefined_error

DIRECT, IMPORTANCE = "direct sampling", "importance sampling"

# Work is counted in random numbers of direct sampling, about a nanosecond each.
#: Direct sampling is used whenever it needs no more than the first, and stops by default at the second.
_CHEAP, _MOST_WORK = 2**21, 2**32
#: How many direct draws cost as much as one of importance sampling.
_IMPORTANCE_COST = 16
_FIRST_DRAWS, _FIRST_BATCH, _LARGEST_BATCH = 2**13, 2**12, 2**15
#: A round of direct sampling multiplies the draws by at most this.
_MOST_GROWTH = 8
#: A mixture that would need more draws than this for 1 % is fitted again, after a longer search.
_POOR_FIT, MORE_EFFORT = 2**19, 8
_POINTS_A_CLUSTER = 48


class Estimate(NamedTuple):
    """The probability of the rarer of failing and passing; `complement` if that is passing."""

    probability: float
    stderr: float
    draws: int
    method: str
    complement: bool = False
    #: The part of the probability where the formula has no value.
    undefined: float = 0.0
    #: Whether the search found the event, in a region too thin for any draw.
    is_thin: bool = False

    def needs(self, rtol: float) -> float:
        """The draws that would meet `rtol`, if the error fell as that of independent draws does."""
        return self.draws * (self.stderr / self.probability / rtol) ** 2 if self.probability else math.inf


def _counts(graphs: Graphs, low: Node, high: Node) -> tuple[list[Node], list[Node]]:
    value = graphs.of_uniforms().value
    return [
        where((value < low) | (value > high), 1, 0),
        where(apply("ordered", value, value), 0, 1),
    ], graphs.variables


class Estimator:
    def __init__(
        self,
        case: Case,
        rtol: float,
        most: int | None,
        report: Callable[[float], object] | None,
    ) -> None:
        self.case, self.rtol, self.report = case, rtol, report
        default = _MOST_WORK // case.dimensions
        self.most = {DIRECT: most or default, IMPORTANCE: most or default // _IMPORTANCE_COST}
        self.stream = case.stream(_counts, *thresholds(case), is_drawn=True)
        self.draws, self.counts = 0, np.zeros((2, REPLICATES))
        self.done = 0.0

    def estimate(self) -> Estimate:
        # Sobol points usually need far fewer draws than the first round suggests.
        cheap = _CHEAP / self.case.dimensions
        direct = self.directly(lambda so_far: so_far.draws < cheap and so_far.needs(self.rtol) < 8 * cheap)
        if self.is_met(direct):
            return direct
        event = LimitState(self.case, direct.complement)
        sampler, known = None, event.among_first(_FIRST_DRAWS) if direct.probability else None
        for effort in (1, MORE_EFFORT):
            points = known = search(event, effort, known)
            clusters = fit(points) if points.size else []
            # Where regions were each found only a few times, others were probably not found at all.
            if clusters and (points.shape[1] > _POINTS_A_CLUSTER * len(clusters) or effort == MORE_EFFORT):
                sampler = ImportanceSampler(event, points, clusters)
                weighted = self.by_importance(sampler, lambda so_far: so_far.draws < 4 * _LARGEST_BATCH)
                if weighted.needs(0.01) < _POOR_FIT:
                    break
                known = sampler.weighty_points(256)
        if sampler is None:
            return self.directly(lambda so_far: so_far.probability > 0 or so_far.draws < 8 * cheap)
        if not self.is_met(weighted):
            affordable = min(_IMPORTANCE_COST * weighted.needs(self.rtol), self.most[DIRECT])
            if not weighted.probability or affordable * weighted.probability * self.rtol**2 >= 1:
                direct = self.directly(lambda _: True)
                return direct._replace(is_thin=not direct.probability)
            weighted = self.by_importance(sampler, lambda _: True)
        return weighted

    def directly(self, goes_on: Callable[[Estimate], bool]) -> Estimate:
        most = self.most[DIRECT] + -self.most[DIRECT] % REPLICATES
        if not self.draws:
            self.count(min(_FIRST_DRAWS, most))
        while self.wants_more(so_far := self.counted(), goes_on):
            # The error falls no faster than the draws rise, so the rounds that cannot meet `rtol` are skipped.
            shortfall = so_far.stderr / (self.rtol * so_far.probability) if so_far.probability else 1
            self.count(min(self.draws * 2 ** int(math.log2(min(max(shortfall, 2), _MOST_GROWTH))), most))
        return so_far

    def count(self, end: int) -> None:
        self.counts += self.case.sums(self.stream, self.draws, end)[0]
        self.draws = end
        if undefined := self.counts[1].sum():
            raise undefined_error(self.case, undefined / end)

    def counted(self) -> Estimate:
        failures = float(self.counts[0].sum())
        # As in `propagate`: with no hits, two standard errors reach 3/n, the 95% bound.
        error = math.sqrt(REPLICATES * self.counts[0].var(ddof=1) + 1.5**2)
        rarer = min(failures, self.draws - failures)
        return Estimate(rarer / self.draws, error / self.draws, self.draws, DIRECT, rarer < failures)

    def by_importance(self, sampler: ImportanceSampler, goes_on: Callable[[Estimate], bool]) -> Estimate:
        def so_far() -> Estimate:
            probability, error, undefined = sampler.estimate()
            return Estimate(
                probability, error, sampler.draws, IMPORTANCE, sampler.event.complement, undefined
            )

        while not sampler.draws or self.wants_more(so_far(), goes_on):
            sampler.draw(min(max(sampler.draws, _FIRST_BATCH), _LARGEST_BATCH))
        return so_far()

    def is_met(self, estimate: Estimate) -> bool:
        return 0 < estimate.stderr <= self.rtol * estimate.probability

    def wants_more(self, estimate: Estimate, goes_on: Callable[[Estimate], bool]) -> bool:
        most = self.most[estimate.method]
        if self.report:
            self.done = max(self.done, min(estimate.draws / min(estimate.needs(self.rtol) or most, most), 1))
            self.report(self.done)
        return not self.is_met(estimate) and estimate.draws < most and goes_on(estimate)
