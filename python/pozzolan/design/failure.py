"""`reliability`: the probability of a result under a threshold, however small, to a stated standard error."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, SamplingWarning, warn
from ..formula.graph import Node, apply, where
from ..model import Model
from ..progress import Progress, reporting
from ..uncertainty.outcome import Graphs
from ..uncertainty.plan import Sampling
from ..uncertainty.propagation import checked_tolerance
from ..uncertainty.result import with_error
from .design_point import DesignPoint, design_point
from .event import Event, undefined_error
from .mixture import ImportanceSampler, fit
from .study import REPLICATES, Analysis, Study

DIRECT, IMPORTANCE = "direct sampling", "importance sampling"

# Work is counted in random numbers of direct sampling, about a nanosecond each.
#: Direct sampling is used whenever it needs no more than the first, and stops by default at the second.
_CHEAP, _MOST_WORK = 2**21, 2**32
#: How many direct draws cost as much as one of importance sampling.
_IMPORTANCE_COST = 16
_FIRST_DRAWS, _FIRST_BATCH, _LARGEST_BATCH = 2**13, 2**12, 2**15
#: A mixture that would need more draws than this for 1 % is fitted again, after a longer search.
_POOR_FIT, _MORE_EFFORT = 2**19, 8
_POINTS_A_CLUSTER = 48


class Estimate(NamedTuple):
    """The probability of the rarer of failing and passing; `opposite` if that is passing."""

    probability: float
    stderr: float
    draws: int
    method: str
    opposite: bool = False
    #: The part of the probability where the formula has no value.
    undefined: float = 0.0

    def needs(self, rtol: float) -> float:
        """The draws that would meet `rtol`, if the error fell as that of independent draws does."""
        return self.draws * (self.stderr / self.probability / rtol) ** 2 if self.probability else math.inf


def reliability(
    model: Model,
    inputs: Any,
    below: float,
    *,
    rtol: float = 0.01,
    n: int | None = None,
    seed: int = 0,
    correlation: Any = None,
    model_error: Any = True,
    outside: str | float = "nan",
    threads: int | None = None,
    progress: Progress = None,
) -> Reliability:
    """Find the probability that the result is under `below`, with the reliability index and design point.

    It samples directly where that is enough. Otherwise it searches for every region of failure, and samples
    those by importance.

    Parameters
    ----------
    model : Model
    inputs : dict
        One case, as `propagate` takes it.
    below : float
        A result under this fails.
    rtol : float
        The standard error wanted, as a share of the probability, or of its complement if that is less.
    n : int, optional
        Give up on `rtol` after about this many draws; by default, after some seconds' worth.
    seed, correlation, model_error, outside, threads, progress
        As for `propagate`.

    Examples
    --------
    >>> import pozzolan as pz
    >>> p = pz.reliability(pz.Model("r - s"), {"r": pz.Normal(40, 4), "s": pz.Normal(15, 3)}, below=0)
    >>> round(p.beta, 1), round(p.design_point["r"], 1)
    (5.0, 24.0)
    """
    if np.ndim(below) or not isinstance(np.asarray(below).item(), numbers.Real) or not math.isfinite(below):
        raise InputError(
            f"below must be one finite number, the result under which a case fails; got {below!r}."
        )
    below, rtol = float(below), checked_tolerance(rtol, "sobol") or 0.01
    most = None if n is None else Sampling.checked("sobol", 0, n).draws
    study = Study(model, inputs, seed, correlation, model_error, outside, threads, of_variance=False)
    if not (study.is_usable and study.dimensions):
        result = study.pilot.mean
        zero = 0.0 if result == result else math.nan
        return Reliability(study, below, Estimate(zero, zero, 0, DIRECT, result < below))
    with reporting(progress, "Sampling") as report:
        estimate = _Estimator(study, below, rtol, most, report).estimate()
        if report:
            report(1.0)
    if estimate.undefined > rtol * estimate.probability:
        raise undefined_error(study, estimate.undefined)
    if estimate.stderr > rtol * estimate.probability > 0:
        warn(
            f"After {estimate.draws:,} draws the standard error is {estimate.stderr / estimate.probability:.2g} of "
            f"the probability, so rtol={rtol:g} was not met. Raise n or rtol.",
            SamplingWarning,
        )
    return Reliability(study, below, estimate)


def _counts(graphs: Graphs, below: Node) -> tuple[list[Node], list[Node]]:
    value = graphs.of_uniforms().value
    return [where(value < below, 1, 0), where(apply("ordered", value, value), 0, 1)], graphs.variables


class _Estimator:
    def __init__(
        self,
        study: Study,
        below: float,
        rtol: float,
        most: int | None,
        report: Callable[[float], object] | None,
    ) -> None:
        self.study, self.below, self.rtol, self.report = study, below, rtol, report
        default = _MOST_WORK // study.dimensions
        self.most = {DIRECT: most or default, IMPORTANCE: most or default // _IMPORTANCE_COST}
        self.stream, self.draws, self.counts = study.stream(_counts, below), 0, np.zeros((2, REPLICATES))
        self.done = 0.0

    def estimate(self) -> Estimate:
        # Sobol points usually need far fewer draws than the first round suggests.
        cheap = _CHEAP / self.study.dimensions
        direct = self.directly(lambda so_far: so_far.draws < cheap and so_far.needs(self.rtol) < 8 * cheap)
        if self.is_met(direct):
            return direct
        event = Event(self.study, self.below, direct.opposite)
        sampler, known = None, event.among_first(_FIRST_DRAWS) if direct.probability else None
        for effort in (1, _MORE_EFFORT):
            points = known = event.search(effort, known)
            clusters = fit(points) if points.size else []
            # Where regions were each found only a few times, others were probably not found at all.
            if clusters and (points.shape[1] > _POINTS_A_CLUSTER * len(clusters) or effort == _MORE_EFFORT):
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
                if not direct.probability:
                    warn(
                        "The threshold can be crossed, but in so thin a region that no draw hit it. Its "
                        f"probability is under {2 * direct.stderr:.1g}.",
                        SamplingWarning,
                    )
                return direct
            weighted = self.by_importance(sampler, lambda _: True)
        return weighted

    def directly(self, goes_on: Callable[[Estimate], bool]) -> Estimate:
        while not self.draws or self.wants_more(self.counted(), goes_on):
            end = min(max(2 * self.draws, _FIRST_DRAWS), self.most[DIRECT] + -self.most[DIRECT] % REPLICATES)
            self.counts += self.study.sums(self.stream, self.draws, end)[0]
            self.draws = end
            if undefined := self.counts[1].sum():
                raise undefined_error(self.study, undefined / end)
        return self.counted()

    def counted(self) -> Estimate:
        failures = float(self.counts[0].sum())
        # As in `propagate`: with no hits, two standard errors reach 3/n, the 95% bound.
        error = math.sqrt(REPLICATES * self.counts[0].var(ddof=1) + 1.5**2)
        rarer = min(failures, self.draws - failures)
        return Estimate(rarer / self.draws, error / self.draws, self.draws, DIRECT, rarer < failures)

    def by_importance(self, sampler: ImportanceSampler, goes_on: Callable[[Estimate], bool]) -> Estimate:
        def so_far() -> Estimate:
            probability, error, undefined = sampler.estimate()
            return Estimate(probability, error, sampler.draws, IMPORTANCE, sampler.event.opposite, undefined)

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


class Reliability(Analysis):
    """The probability of a result under `below`.

    Attributes
    ----------
    probability, stderr : float
    beta : float
        The reliability index: the normal score that has this probability beyond it. Infinite if no draw fails.
    method : str
    """

    def __init__(self, study: Study, below: float, estimate: Estimate) -> None:
        super().__init__(study, estimate.draws)
        self._estimate, self.below, self.method, self.stderr = (
            estimate,
            below,
            estimate.method,
            estimate.stderr,
        )
        rarer = estimate.probability
        self.probability = 1 - rarer if estimate.opposite else rarer
        distance = math.inf if rarer == 0 else -NormalDist().inv_cdf(rarer) if rarer > 0 else math.nan
        self.beta = -distance if estimate.opposite else distance

    @property
    def probability_bound(self) -> float:
        """A bound that the probability is under, with about 95% confidence."""
        return min(self.probability + 2 * self.stderr, 1.0)

    @property
    def design_point(self) -> dict[str, float] | None:
        """FORM's likeliest inputs at the threshold, with model error as a factor; None if it is never crossed."""
        return self._form and self._form.values

    @property
    def form_beta(self) -> float:
        """Hasofer and Lind's index: the design point's distance in normal scores, negative if the medians fail."""
        return self._form.distance if self._form else self.beta

    @property
    def importance(self) -> dict[str, float]:
        """Each random input's share of `form_beta` squared."""
        return self._form.importance if self._form else {}

    @cached_property
    def _form(self) -> DesignPoint | None:
        study = self._study
        if not self._estimate.probability > 0:
            return None
        medians_fail = bool(Event(study, self.below, False).margins(np.zeros((study.dimensions, 1))) <= 0)
        event = Event(study, self.below, medians_fail)
        points = event.search(drawn_in=True)
        points = points if points.size else event.search(_MORE_EFFORT, drawn_in=True)
        if not points.size:
            return None
        found = design_point(event, points)
        return found._replace(distance=-found.distance) if medians_fail else found

    def _own_notes(self) -> list[str]:
        estimate, notes = self._estimate, []
        if estimate.probability == 0 and estimate.draws:
            notes.append(
                f"no draw {'passed' if estimate.opposite else 'fell below'}, so the "
                f"probability is within {2 * self.stderr:.1g} of {self.probability:g}"
            )
        if estimate.undefined > 1e-6 * estimate.probability:
            notes.append(
                f"the formula is undefined with probability {estimate.undefined:.1g}, too little to matter"
            )
        if (point := self.design_point) and self.model.inputs:
            there = self.model.check(*(point[name] for name in self.model.inputs)).notes
            notes += [f"at the design point, {there}"] * (there not in self._study.pilot.notes)
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Return every figure by name."""
        names = "probability stderr beta below form_beta design_point importance method outside_share n"
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        rarer, text = self._estimate.probability, with_error(self.probability, self.stderr)
        if rarer == 0:
            text = f"{self.probability:g}"
        elif rarer < 1e-3:
            power = math.floor(math.log10(rarer))
            digits = with_error(rarer / 10**power, self.stderr / 10**power)
            text = f"{'1 − ' * self._estimate.opposite}({digits})e{power}"
        rows = [
            [f"P(< {self.below:g})", text, f"by {self.method}" * (self.n > 0)],
            ["β", f"{self.beta:z.3f}", f"FORM: {self.form_beta:z.3f}" * bool(self._form)],
        ]
        if self._form:
            shares = sorted(self.importance.items(), key=lambda item: -item[1])
            rows += [["input", "design point", "importance"]]
            rows += [[name, f"{self._form.values[name]:.5g}", f"{share:.3f}"] for name, share in shares]
        return self._text("Reliability of", rows)
