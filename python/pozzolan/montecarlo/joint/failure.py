"""The probability that any of several results fails, to the stated accuracy.

With the results in falling order of their own probabilities p, it is p₁ + Σ pᵢ·wᵢ, where wᵢ is the chance that
no earlier result fails when result i does. Each wᵢ lies between 0 and 1, so even a rough one keeps the answer
between the largest p and their sum. Where failure is nearly certain, the chance that none fails is sampled instead.
If another run has found the chance that any of some results fails, those together take the place of the first.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Array, Floats, Mask
from ..graph import USABLE
from ..results import Results
from ..sampling import SOBOL, Sampling
from .boxes import Proposal, box_means, is_smooth
from .design_points import Bounds, Box, design_points
from .problem import JointProblem
from .sums import Estimate, at_rows, in_chunks, standard_error

#: The draws of each round. Later rounds are centred on the design points, and the last may be widened instead.
_ROUNDS = (32, 128, 256, 1024, 4096, 2**14, 2**16, 2**18, 2**20)
_FIRST_CENTRED, _FIRST_WIDENED, _WIDTH = 1024, 2**14, 2.0
#: Where the allowed error is at least this, one more round goes without design points, since they cost more than it.
_COARSE_ERROR = 5e-4
#: The weights may use what the results' own errors leave of the allowed error, and at least this share of it.
_LEAST_BUDGET = 0.3
#: That least share may take the whole this far over.
LEEWAY = 1.05


class KnownFailure(NamedTuple):
    """For every row, the chance that any of some demands fails, or NaN."""

    names: Sequence[str]
    value: Floats
    error: Floats


def allowed_error(probability: Floats, rtol: float) -> Floats:
    """The standard error that the stated accuracy allows. `rtol` may ask for less."""
    stated = _core.joint.probability_tolerance(probability)
    return np.minimum(stated, rtol * np.maximum(probability, 1e-6)) if rtol else stated


def allowed_in_all(problem: JointProblem, probability: Floats, rtol: float) -> Floats:
    """The same for the chance that any result fails. A sum of chances is a bound, whose complement means nothing."""
    return allowed_error(probability if len(problem.summands) == 1 else np.minimum(probability, 0.5), rtol)


def any_failure(
    problem: JointProblem,
    marginals: Mapping[str, Results[Array]],
    rows: Array,
    sampling: Sampling,
    threads: int,
    known: KnownFailure | None = None,
) -> Estimate:
    """Return it for the numbered rows, given the results of each demand alone."""
    found = np.empty((2, len(rows)))
    for chunk in in_chunks(np.arange(len(rows)), problem):
        summands = [
            _Failure(problem, names, marginals, rows[chunk], sampling, threads) for names in problem.summands
        ]
        parts = [each.by_weights(known) for each in summands]
        value, error = boole_bound(*np.swapaxes(parts, 0, 1))
        allowed, share = allowed_in_all(problem, value, sampling.tolerance), 1 / len(parts)
        if (too_rough := (error > LEEWAY * allowed) & (value > 0.03)).any():
            for each, part in zip(summands, parts, strict=True):
                each.by_survival(too_rough & (part.error > share * allowed), part, share)
            value, error = boole_bound(*np.swapaxes(parts, 0, 1))
        found[:, chunk] = value, error
    return Estimate(*found)


def boole_bound(values: Floats, errors: Floats) -> Estimate:
    """Add up probabilities along the first axis, to at most 1. The same draws made them, so errors add too."""
    if len(values) == 1:
        return Estimate(values[0], errors[0])
    value, error = values.sum(axis=0), errors.sum(axis=0)
    return Estimate(np.minimum(value, 1), np.where(value - 3 * error > 1, 0, error))


class _Failure:
    """The search for a few thousand rows. Arrays have a line for each demand, and a column for each row."""

    def __init__(
        self,
        problem: JointProblem,
        names: list[str],
        marginals: Mapping[str, Results[Array]],
        rows: Array,
        sampling: Sampling,
        threads: int,
    ) -> None:
        self.problem, self.rows, self.sampling, self.threads = problem, rows, sampling, threads
        self.names = names
        self.own = np.array([marginals[name].values.probability[rows] for name in self.names])
        self.own_errors = np.array([marginals[name].errors.probability[rows] for name in self.names])
        self.is_sampled = np.array([marginals[name].status[rows] == USABLE for name in self.names])
        self.largest = self.own.max(axis=0)
        self.is_smooth = is_smooth(problem, names)
        # A count is never surer than one of its draws, so few would not do.
        self.rounds = _ROUNDS if self.is_smooth else _ROUNDS[3:]

    def by_weights(self, known: KnownFailure | None) -> Estimate:
        value, carried, variance = np.zeros((3, len(self.rows)))
        is_known = np.zeros(self.own.shape, bool)
        if known is not None and known.names[0] in self.names:
            found = ~np.isnan(known.value[self.rows] + self.largest)
            is_known[[name in known.names for name in self.names]] = found
            value[found], carried[found] = known.value[self.rows[found]], known.error[self.rows[found]]
        own, own_errors = np.where(is_known, 0, self.own), np.where(is_known, 0, self.own_errors)
        largest, ranks = np.maximum(self.largest, value), _ranks(np.where(is_known, 2, own))
        whole = allowed_error(np.minimum(largest, 0.5), self.sampling.tolerance)
        left = np.maximum(1 - np.square((carried + own_errors.sum(axis=0)) / whole), _LEAST_BUDGET**2)
        allowed = whole * np.sqrt(left / np.maximum((~is_known & (ranks > 0)).sum(axis=0), 1))
        for k in np.flatnonzero(~is_known.all(axis=1)).tolist():
            weight = Estimate(np.ones(len(self.rows)), np.where(ranks[k] > 0, 0.5, 0))
            matters = (ranks[k] > 0) & (own[k] > 0.1 * allowed) & (largest < 0.95)
            if len(pending := matters.nonzero()[0]):
                self._weigh(k, ranks < ranks[k], pending, allowed, weight)
            value += own[k] * weight.value
            carried += own_errors[k] * weight.value  # the same draws made them, so they may add up
            variance += np.square(own[k] * weight.error)
        error = np.sqrt(variance + carried * carried)
        if len(certain := (self.largest == 1).nonzero()[0]):
            error[certain] = self.own_errors[self.own[:, certain].argmax(axis=0), certain]
        return Estimate(np.clip(value, largest, 1), error)

    def _weigh(self, k: int, earlier: Mask, pending: Array, allowed: Floats, weight: Estimate) -> None:
        """Fill in the chance that none of the `earlier` results fails when result `k` does."""
        leader = self.names[k]
        others = {name: self._passing(j, earlier[j]) for j, name in enumerate(self.names) if j != k}
        low, high = self._passing(k, self.is_sampled[k])
        tails = [] if low is None else [Bounds(None, np.nextafter(low, -np.inf))]
        tails += [] if high is None else [Bounds(np.nextafter(high, np.inf), None)]
        shifts = np.zeros((len(tails), len(self.problem.distributions), len(self.rows)))
        widths = np.ones(len(self.rows))
        first_centred = np.where(allowed >= _COARSE_ERROR, 4 * _FIRST_CENTRED, _FIRST_CENTRED)
        for draws in self.rounds:
            parts, due = [], pending[first_centred[pending] == draws]
            for tail, shift in zip(tails, shifts, strict=True):
                if len(due):
                    shift[:, due] = design_points(self.problem, self.rows[due], {leader: tail.take(due)})
                parts.append(self._means({leader: tail, **others}, pending, shift, widths, draws))
            means = sum(parts[1:], parts[0])
            own, own_error = self.own[k, pending], self.own_errors[k, pending]
            ratio, error, unseen = _core.joint.weights(
                means.swapaxes(0, 1), own, own_error, self.is_smooth, draws
            )
            is_found = error < weight.error[pending]
            weight.value[pending[is_found]], weight.error[pending[is_found]] = (
                ratio[is_found],
                error[is_found],
            )
            if 4 * draws == _FIRST_WIDENED:
                lost = pending[~(unseen < 0.1)]
                shifts[..., lost], widths[lost] = 0, _WIDTH
            if not len(pending := pending[own * weight.error[pending] > allowed[pending]]):
                return

    def by_survival(self, chosen: Mask, found: Estimate, share: float) -> None:
        """Replace the estimates of the `chosen` rows where one minus the chance that none fails is better.

        It may use this `share` of the allowed error.
        """
        pending = np.flatnonzero(chosen & (self.largest < 1))
        box = {name: self._passing(k, self.is_sampled[k]) for k, name in enumerate(self.names)}
        shift, widths = np.zeros((len(self.problem.distributions), len(self.rows))), np.ones(len(self.rows))
        for draws in self.rounds:
            if not len(pending):
                return
            if draws == _FIRST_CENTRED:
                shift[:, pending] = design_points(self.problem, self.rows[pending], _take(box, pending))
            means = self._means(box, pending, shift, widths, draws)
            survival, _, square, _ = means.mean(axis=2)
            with np.errstate(all="ignore"):
                error = np.hypot(standard_error(means[0]), square / (2 * draws * survival))
            # A few draws of a rare event understate its spread, so only a settled estimate is taken.
            is_last = draws == self.rounds[-1]
            is_settled = error <= share * allowed_in_all(self.problem, 1 - survival, self.sampling.tolerance)
            is_settled &= (error < 0.1 * survival) | (draws > _FIRST_CENTRED)
            better = (is_settled | is_last) & (error < found.error[pending])
            found.value[pending[better]] = np.maximum(1 - survival, self.largest[pending])[better]
            found.error[pending[better]] = error[better]
            pending = pending[~is_settled]

    def _passing(self, k: int, counts: Mask) -> Bounds:
        """The values at which a result does not fail. In a row where it does not count, any value will do."""
        ends = zip(self.problem.thresholds(self.names[k]), (-1e300, 1e300), strict=True)
        return Bounds(
            *[
                None if end is None else np.where(counts, at_rows(self.problem, end, self.rows), far)
                for end, far in ends
            ]
        )

    def _means(self, box: Box, chosen: Array, shifts: Floats, widths: Floats, draws: int) -> Floats:
        proposal = Proposal(shifts[:, chosen], widths[chosen]) if draws >= _FIRST_CENTRED else None
        sampling = Sampling(SOBOL, self.sampling.seed, draws)
        return box_means(
            self.problem, self.rows[chosen], _take(box, chosen), proposal, sampling, self.threads
        )


def _ranks(probabilities: Floats) -> Array:
    """Number the lines in each column from the largest down, and in their own order where they tie."""
    ranks = np.zeros(probabilities.shape, int)
    for k, line in enumerate(probabilities):
        ranks[:k] += line > probabilities[:k]
        ranks[k + 1 :] += line >= probabilities[k + 1 :]
    return ranks


def _take(box: Box, chosen: Array) -> Box:
    return {name: bounds.take(chosen) for name, bounds in box.items()}
