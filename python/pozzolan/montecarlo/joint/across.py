"""`propagate` with `across=`: the figures of one result for all rows."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ...datatypes import Array, Floats, Mask
from ...errors import InputError, SamplingWarning, UndefinedError
from ...notes import Note, Option
from ..diagnostics import Finding, diagnose
from ..graph import OUTSIDE, USABLE
from ..results import Results
from ..run import estimate, simulate
from ..sampling import LHS, SOBOL, Sampling
from .correlation import pearson
from .failure import LEEWAY, allowed_error, boole_bound
from .job import Job, named
from .pool import Draws, Pool, more_draws
from .pooled_moments import SHARE_OF_ERROR, FarMoments, far_moments
from .pooled_problem import Event, PooledProblem
from .pooled_quantiles import FAR_LEVEL, far_quantile
from .pooled_result import PooledPropagation
from .pooled_tails import tail_probability
from .result import Failure, JointPropagation
from .sample_figures import proportion, replicate_averages, shortfall, summarise
from .several import assumptions
from .sums import Estimate

_FIRST_DRAWS, _PILOT_DRAWS = 4096, 256
#: The cap on the draws is this work over the number of rows, within these limits.
_MOST_WORK, _LOWEST_CAP, _HIGHEST_CAP = 2**32, 2**14, 2**22
#: A probability this near to 0 or 1 is found by importance sampling.
_RARE = 0.02
#: Rows are asked for no more than this, to make a product of their probabilities accurate.
_FINEST_TOLERANCE = 5e-4
#: A row that takes no more draws than this alone is smooth and nearly straight.
_SMOOTH_DRAWS = 128


class _Chance(NamedTuple):
    value: float
    error: float


def propagate_across(
    problem: PooledProblem, job: Job, is_named: bool
) -> tuple[JointPropagation, list[Finding]]:
    """Each row is first run alone, which applies the rules on validity and gives its own probability."""
    sampling = job.sampling
    for is_given, option in (
        (sampling.wrt, Option("wrt")),
        (sampling.method == LHS, Option("method", "lhs")),
    ):
        if is_given:
            cause = "{option} cannot be used with {across}."
            raise InputError("not_across", cause, "Leave it out.", option=option, across=Option("across"))
    alone = (
        sampling._replace(levels=()) if sampling.adaptive else Sampling(SOBOL, sampling.seed, _PILOT_DRAWS)
    )
    rows: dict[str, Results[Array]] = {}
    findings: list[Finding] = []
    usable = []
    for name, part in problem.parts.items():
        rows[name] = estimate(part, alone, job.threads, client=job.client)
        found = diagnose(part, alone, rows[name], job.policy)
        status = rows[name].status
        has_value = (status == USABLE) | ((status == OUTSIDE) & (not math.isnan(job.policy.fill)))
        if has_value.all() and not any(each.note.code == "undefined_draws" for each in found):
            usable.append(name)
        found = [each for each in found if each.note.code != "not_converged"]
        findings += named(name, found) if is_named else found
    problem.own_arrays()
    run = _Run(Pool(problem, sampling, job.policy.fill, job.threads, job.client, job.progress), rows, usable)
    results, failure = run.figures(job.keep)
    if not all(each.converged[0] for each in results.values()) or (failure and len(failure.rough)):
        cause = "The {across} of the rows did not reach the accuracy asked for within {draws:,} draws."
        note = Note("not_converged", cause, "See the standard errors.", across=problem.across, draws=run.most)
        findings.append(Finding(note, np.zeros(1, int), SamplingWarning))
    pooled = {
        name: PooledPropagation(run.pool, name, each, alone, rows[name]) for name, each in results.items()
    }
    correlations = {(a, b): run.correlation(a, b, results) for a in results for b in results if a <= b}
    notes = assumptions(problem)
    return JointPropagation(pooled, failure, correlations.__getitem__, notes), findings


def _product(rows: Estimate, needs_one: bool) -> tuple[_Chance, float]:
    """The chance that any, or else all, of some independent rows fail; and its error if each were 100% off."""
    each = rows.value
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log1p(-each) if needs_one else np.log(each)
        slopes = np.nan_to_num(np.exp(logs.sum() - logs))
    value = 0.0 - np.expm1(logs.sum()) if needs_one else np.exp(logs.sum())
    # The rows were estimated from the same draws, so their errors may add up.
    error = (slopes * rows.error).sum()
    return _Chance(float(value), float(error)), float((slopes * np.minimum(each, 1 - each)).sum())


class _Run:
    """Takes draws until the figures are accurate. `rows` holds the results of each row alone."""

    def __init__(self, pool: Pool, rows: Mapping[str, Results[Array]], usable: list[str]) -> None:
        self.pool, self.rows, problem, sampling = pool, rows, pool.problem, pool.sampling
        self.names = list(problem.models)
        #: The results for which every row has a value.
        self.usable = usable
        self.events = problem.events
        self.is_fixed = not (sampling.adaptive or sampling.tolerance)
        cap = 1 << int(math.log2(np.clip(_MOST_WORK / problem.rows, _LOWEST_CAP, _HIGHEST_CAP)))
        self.most = cap if sampling.adaptive else sampling.draws
        self.draws = pool.draw(0, self.most if self.is_fixed else min(_FIRST_DRAWS, self.most))
        #: The results of which some row may jump, bend sharply or fail in several ways.
        self.rough = {
            name for name in usable if sampling.adaptive and (rows[name].draws > _SMOOTH_DRAWS).any()
        }
        self.far: dict[str, FarMoments] = {}
        #: For each result, its far quantiles with their errors, by their places among the levels.
        self.far_quantiles: dict[str, dict[int, tuple[float, float]]] = {name: {} for name in self.names}
        for k, name in enumerate(self.names):
            if name in usable and sampling.adaptive and np.isfinite(self.draws.values[k]).all():
                self._sample_tails(k, name)

    def _sample_tails(self, k: int, name: str) -> None:
        """Find what lies too far out for the plain draws."""
        pool, rows, is_rough = self.pool, self.rows[name], name in self.rough
        # The moments of a total of independent rows are sums of their own.
        is_known = pool.problem.is_total and not pool.problem.shared
        if is_rough and np.isfinite(rows.values.mean).all() and not is_known:
            self.far[name] = far_moments(pool, name, self.draws.trimmed[k], rows, self.most)
        for place, level in enumerate(pool.sampling.levels):
            if min(level, 1 - level) <= FAR_LEVEL and (
                found := far_quantile(pool, name, level, self.draws.values[k], rows, is_rough, self.most)
            ):
                self.far_quantiles[name][place] = found

    def figures(self, keep: bool) -> tuple[dict[str, Results[Array]], Failure | None]:
        sampling, demands = self.pool.sampling, [name for name in self.names if self.events[name]]
        products = {name: self._independent_rows(name) for name in self.usable} if sampling.adaptive else {}
        while True:
            results = {name: self._summary(name, keep) for name in self.names}
            excesses = [shortfall(results[name], sampling) / self._reachable(name) for name in self.usable]
            chosen = [[name] for name in demands if not products.get(name)] + (
                [demands] if len(demands) > 1 else []
            )
            for names in chosen:
                value, error = proportion(self._fails(names, self.draws.values))
                if not sampling.adaptive or _RARE <= value <= 1 - _RARE:
                    excesses.append(error / self._allowed(value))
            count, excess = self.draws.values.shape[1], np.nanmax([0, *excesses])
            if self.is_fixed or excess <= 1 or count >= self.most:
                break
            more = self.pool.draw(count, min(more_draws(count, min(excess, 8)), self.most))
            self.draws = Draws(
                np.hstack([self.draws.values, more.values]), np.hstack([self.draws.trimmed, more.trimmed])
            )
        chances = {name: products.get(name) or self._chance(name, []) for name in demands}
        for name, each in results.items():
            is_met = shortfall(each, sampling) <= 1
            if name in chances:
                each.values.probability[0], each.errors.probability[0] = chances[name]
                is_met &= self._is_accurate(chances[name])
            each.converged[0] = self.is_fixed or is_met
        if not demands:
            return results, None
        summands = [self._any({name: chances[name] for name in each}) for each in self.pool.problem.summands]
        joint = _Chance(*map(float, boole_bound(*np.transpose(summands))))
        is_met = self.is_fixed or self._is_accurate(joint)
        return results, Failure(np.array([joint.value]), np.array([joint.error]), np.flatnonzero(not is_met))

    def correlation(self, first: str, second: str, results: Mapping[str, Results[Array]]) -> Estimate:
        with np.errstate(all="ignore"):
            a, b = (
                (self.draws.trimmed[self.names.index(name)] - results[name].values.mean)
                / results[name].values.std
                for name in (first, second)
            )
        return pearson(np.array([[replicate_averages(each)] for each in (a, b, a * a, b * b, a * b)]))

    def _reachable(self, name: str) -> float:
        """The shortfall at which to stop. No more plain draws can lessen the errors of the far moments."""
        return max(math.hypot(self.far[name].shortfall, SHARE_OF_ERROR), 1) if name in self.far else 1

    def _summary(self, name: str, keep: bool) -> Results[Array]:
        k, own = self.names.index(name), self.rows[name]
        values, trimmed = self.draws.values[k], self.draws.trimmed[k]
        if name not in self.usable:
            values = trimmed = np.full_like(values, np.nan)
        elif not np.isfinite(values).all():
            raise UndefinedError(
                "undefined_draws",
                "In {percent:.2g}% of the draws, the formula is undefined or infinite in some row.",
                "Keep the draws where it has a value: truncate the distribution, or use a lognormal one.",
                percent=100 * (1 - np.isfinite(values).mean()),
            )
        far = self.far.get(name)
        results = summarise(values, far.held(trimmed) if far else trimmed, self.pool.sampling.levels, keep)
        if far:
            far.add_to(results)
        for place, found in self.far_quantiles[name].items():
            results.values.quantiles[place], results.errors.quantiles[place] = found
        results.shares[0] = own.shares[0].mean()
        if self.pool.problem.is_total and self.pool.sampling.adaptive and name in self.usable:
            self._add_up_moments(own, results)
        for figures in (results.values, results.errors):  # a moment that one row lacks is not given
            figures.mean[0] += 0 * own.values.mean.sum()
            figures.std[0] += 0 * own.values.std.sum()
        return results

    def _add_up_moments(self, rows: Results[Array], total: Results[Array]) -> None:
        """The rows' own moments include rare regions that the pooled draws may never reach."""
        problem, values, errors = self.pool.problem, rows.values, rows.errors
        scale = 1 / problem.rows if problem.across == "mean" else 1
        mean, error = scale * values.mean.sum(), scale * errors.mean.sum()
        if error < total.errors.mean[0] or abs(mean - total.values.mean[0]) > 3 * (
            error + total.errors.mean[0]
        ):
            total.values.mean[0], total.errors.mean[0] = mean, error
        if not problem.shared and (std := np.sqrt(np.square(values.std).sum())) > 0:
            total.values.std[0], total.errors.std[0] = (
                scale * std,
                scale * (values.std * errors.std).sum() / std,
            )

    def _fails(self, names: list[str], values: Floats) -> Mask:
        fails = np.zeros(values.shape[1], bool)
        for name in names:
            for event in self.events[name]:
                fails |= event.holds(values[self.names.index(name)])
        return fails

    def _allowed(self, probability: float) -> float:
        sampling = self.pool.sampling
        if sampling.adaptive:
            return float(allowed_error(np.asarray(probability), sampling.tolerance))
        return sampling.tolerance * probability + 1e-300

    def _is_accurate(self, chance: _Chance) -> bool:
        return not chance.error > LEEWAY * self._allowed(chance.value)

    def _independent_rows(self, name: str) -> _Chance | None:
        """If the rows have nothing in common, a least or greatest value's probability is a product of theirs."""
        problem, parts = self.pool.problem, []
        if problem.shared or problem.is_total or not self.events[name]:
            return None
        for event in self.events[name]:
            needs_one = event.needs_one_row(problem.across)
            chance, leverage = _product(self._rows_in(event), needs_one)
            if chance.error > (allowed := self._allowed(chance.value)) and leverage > 0:
                chance, _ = _product(
                    self._rows_in(event, max(allowed / leverage, _FINEST_TOLERANCE)), needs_one
                )
            parts.append(chance)
        whole = _Chance(sum(each.value for each in parts), sum(each.error for each in parts))
        return whole if 0 < whole.error <= LEEWAY * self._allowed(whole.value) else None

    def _rows_in(self, event: Event, tolerance: float = 0.0) -> Estimate:
        """Each row's own probability of an event, to the stated accuracy or to a finer `tolerance`."""
        if event.inclusive:
            opposite = self._rows_in(event.complement(), tolerance)
            return Estimate(1 - opposite.value, opposite.error)
        pool, found = self.pool, self.rows[event.name]
        if tolerance or len(self.events[event.name]) > 1:
            sampling = pool.sampling._replace(levels=(), tolerance=tolerance or pool.sampling.tolerance)
            found = simulate(
                pool.problem.rows_in(event), sampling, threads=pool.threads, moments=0.0, client=pool.client
            )
        is_filled = found.status == OUTSIDE
        return Estimate(
            np.where(is_filled, event.holds(np.asarray(pool.fill)), found.values.probability),
            np.where(is_filled, 0, found.errors.probability),
        )

    def _chance(self, name: str, earlier: list[str]) -> _Chance:
        """The probability that a result fails, and none of the `earlier` ones does."""
        if name not in self.usable:
            return _Chance(math.nan, math.nan)
        values, is_adaptive = self.draws.values, self.pool.sampling.adaptive
        counted = _Chance(*proportion(self._fails([name], values) & ~self._fails(earlier, values)))
        if not self.pool.problem.distributions:
            return _Chance(counted.value, 0.0)
        if not is_adaptive or _RARE <= self._fails([name], values).mean() <= 1 - _RARE:
            return counted
        parts = []
        for event in self.events[name]:
            share = event.holds(values[self.names.index(name)]).mean()
            if share < _RARE:
                parts.append(self._tail(event, earlier))
            elif share > 1 - _RARE and not earlier:
                value, error = self._tail(event.complement(), [])
                parts.append(_Chance(1 - value, error))
            else:
                return counted
        return _Chance(
            min(sum(each.value for each in parts), 1.0), math.hypot(*[each.error for each in parts])
        )

    def _tail(self, event: Event, earlier: list[str]) -> _Chance:
        problem, means = self.pool.problem, self.rows[event.name].values.mean
        own = None if problem.is_total else self._rows_in(event)
        counts, is_rough = partial(self._passes, earlier), event.name in self.rough
        value, error = tail_probability(self.pool, event, own, means, counts, is_rough, self.most)
        if math.isfinite(error):
            return _Chance(value, error)
        # No draw reached the event. One row's probability bounds that of all rows, and their sum that of any.
        bound = 2 * proportion(event.holds(self.draws.values[self.names.index(event.name)]))[1]
        if own is not None:
            limits = own.value + 2 * own.error
            bound = min(bound, limits.sum() if event.needs_one_row(problem.across) else limits.min())
        return _Chance(0.0, bound / 2)

    def _passes(self, names: list[str], values: Floats) -> Mask:
        return ~self._fails(names, values)

    def _any(self, chances: Mapping[str, _Chance]) -> _Chance:
        """Add up the chances of being the first to fail, with the likeliest result first."""
        order = sorted(chances, key=lambda name: -chances[name].value)
        if len(order) == 1 or any(name not in self.usable for name in order):
            return chances[order[0]] if len(order) == 1 else _Chance(math.nan, math.nan)
        counted = _Chance(*proportion(self._fails(order, self.draws.values)))
        if not self.pool.sampling.adaptive or counted.value >= _RARE:
            return max(counted, chances[order[0]])
        terms = [chances[order[0]], *(self._chance(name, order[:k]) for k, name in enumerate(order) if k)]
        return _Chance(sum(each.value for each in terms), math.hypot(*[each.error for each in terms]))
