"""Shares of a result's variance: when they exist, how many draws they need, and how they print."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypedDict, TypeVar

import numpy as np

from ... import _core, checks
from ...datatypes import Array
from ...errors import InputError, PozzolanError, SamplingWarning, warn
from ...formula.graph import Node, substitute
from ...model import Model
from ...model.arrays import thread_count
from ...model.outside import Outside
from ...montecarlo.diagnostics import diagnose, report
from ...montecarlo.graph import USABLE, Graphs
from ...montecarlo.joint import JointProblem
from ...montecarlo.joint.job import named
from ...montecarlo.problem import Problem
from ...montecarlo.result import Propagation
from ...montecarlo.run import simulate
from ...montecarlo.sampling import Sampling
from ...notes import PYTHON, Function, Note, Option, of_result
from ...presentation import Plottable
from ...progress import Progress, reporting
from ..case import REPLICATES, Case, require_numbers
from ..reliability.subset import undefined_error
from ..result import Analysis, subject

#: Left to choose the number of draws, sampling aims at the first standard error and warns above the second.
AIM, DOUBTFUL = 1e-3, 1e-2
#: Each input takes two of the design's dimensions.
MOST_INPUTS = _core.sampling.MOST_DIMENSIONS // 2
#: The pilot takes the second number of draws if the first shows no spread.
_PILOT_DRAWS = (2**12, 2**16)

S = TypeVar("S", bound="Shares")


class Options(TypedDict, total=False):
    """The keywords of `sensitivity` and `shapley`."""

    seed: int
    correlation: object
    model_error: object
    outside: str | float
    threads: int | None
    progress: Progress


class Round(NamedTuple):
    """The draws so far, and the most that will be made."""

    draws: int
    most: int
    #: For each result, by replicate: the sums of the shares, and those of the variance.
    sums: dict[str, tuple[Array, Array]]


#: Samples some results. Those that need no more draws are taken out of its dict between the rounds.
Rounds: TypeAlias = Callable[[dict[str, "VarianceCase"]], Iterator[Round]]


def checked_draws(n: object) -> int | None:
    """Round `n` up to whole steps of the replicates. A standard error needs two steps."""
    if n is None:
        return None
    draws = checks.whole(Option("n"), n, 2 * REPLICATES, _core.sampling.MOST_DRAWS)
    return math.ceil(draws / REPLICATES) * REPLICATES


class VarianceCase(Case):
    """One case whose variance is to be shared out. A first run, `pilot`, checks it as `propagate` would."""

    def __init__(self, problem: Problem, seed: int, policy: Outside, threads: int, name: str) -> None:
        if problem.shape:
            raise InputError(
                "one_case_only",
                "This analysis takes one case at a time, and the inputs give {rows:,} rows.",
                "Pass numbers in place of arrays, in a distribution's parameters too.",
                rows=problem.rows,
            )
        for draws in _PILOT_DRAWS:
            sampling = Sampling.checked("sobol", seed, draws)
            results = simulate(problem, sampling, threads=threads)
            if results.values.std[0] != 0:
                break
        super().__init__(problem, sampling.seed, threads)
        require_numbers(problem, results)
        findings = diagnose(problem, sampling, results, policy)
        findings = named(name, findings) if name else findings
        for finding in findings:
            if finding.note.code == "no_moments":
                raise PozzolanError(
                    "no_moments", "There is no variance to share out. {why}", why=finding.note
                )
        report(findings)
        self.policy, self.is_usable = policy, bool(results.status[0] == USABLE)
        self.pilot: Propagation[float] = Propagation(problem, sampling, results)

    def require_variance(self) -> None:
        if self.dimensions > MOST_INPUTS:
            cause = "{count:,} inputs are random; the limit here is {most}."
            raise PozzolanError("too_many_inputs", cause, count=self.dimensions, most=MOST_INPUTS)
        if self.is_usable and self._is_constant():
            raise _no_variance(int(self.pilot.n))

    def _is_constant(self) -> bool:
        """Rounding errors, unlike a real effect, change wholly when the inputs hardly move."""
        pilot = self.pilot
        sizes = np.abs(np.array([1, pilot.mean, *self.parameters]))
        if pilot.std == 0 or pilot.std > 1e-9 * sizes[np.isfinite(sizes)].max():
            return bool(pilot.std == 0)
        changes = self.advance(self.stream(_nudged), np.empty((0, 4096))) / pilot.std
        return bool(np.mean(changes**2) > 0.05)


def read_cases(
    model: Model | Mapping[str, Model],
    inputs: object,
    seed: int,
    correlation: object,
    model_error: object,
    outside: object,
    threads: object,
) -> tuple[Problem, dict[str, VarianceCase]]:
    """Return the whole problem, and each result on the inputs that it uses. A lone result has no name."""
    policy = Outside.from_option(outside)
    if isinstance(model, Mapping):
        joint = JointProblem(model, inputs, correlation, model_error, policy.guarded, trimmed=True)
        problem: Problem = joint
        parts = joint.parts
    else:
        problem = Problem(model, inputs, correlation, model_error, policy.guarded, trimmed=True)
        parts = {"": problem}
    return problem, {
        name: VarianceCase(part, seed, policy, thread_count(threads), name) for name, part in parts.items()
    }


def _nudged(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    value = graphs.of_uniforms().value
    [nudged] = substitute([value], {str(u.value): u * (1 - 1e-5) for u in graphs.variables})
    return [nudged - value], graphs.variables


def _no_variance(draws: int) -> PozzolanError:
    return PozzolanError(
        "no_variance",
        "The result does not vary: it is constant, to within rounding, over {draws:,} draws. So its sensitivity "
        "indices are undefined.",
        "Give a distribution to an input that it depends on or, if it changes only rarely, use {reliability}.",
        draws=draws,
        reliability=Function("reliability"),
    )


def _few_draws_dominate(draws: int, error: float) -> SamplingWarning:
    cause = (
        "After {draws:,} draws a standard error is still {error:.2g}: a few draws make most of the variance."
    )
    return SamplingWarning(
        "few_draws_dominate", cause, "Pass {n} or more.", draws=draws, error=error, n=Option("n", 10 * draws)
    )


class Shares(Analysis):
    """Each input's shares of the variance, with their standard errors in `stderr`."""

    #: The attribute and the column that each kind of share goes by.
    _KINDS: ClassVar[dict[str, str]]
    _TITLE: ClassVar[str]

    @classmethod
    def sampled(
        cls, cases: Mapping[str, VarianceCase], rounds: Rounds, n: int | None, progress: Progress
    ) -> dict[str, Self]:
        """Go through the `rounds`, which end at `n`. With none, a result is left once its standard errors are small."""
        found: dict[str, tuple[int, Array, Array]] = {}
        for name, case in cases.items():
            case.require_variance()
            blank = np.full((len(cls._KINDS), len(case.factors)), case.policy.fill)
            found[name] = 0, blank, blank
        pending, done = {name: case for name, case in cases.items() if case.is_usable}, 0.0
        with reporting(progress, cls._TITLE) as show:
            for draws, most, sums in rounds(pending) if pending else ():
                for name, case in list(pending.items()):
                    if not all(np.isfinite(each).all() for each in sums[name]):
                        raise undefined_error(case, 1 / draws)
                    shares, errors = _ratios(*sums[name])
                    found[name] = draws, shares, errors
                    if n is None and errors.max() <= AIM:
                        del pending[name]
                if not pending:
                    break
                if show:
                    worst = max(found[name][2].max() for name in pending)
                    done = max(done, min(draws / most, 1), 0 if n else float(AIM / worst) ** 2)
                    show(done)
            if show:
                show(1.0)
        for name in pending:
            draws, _, errors = found[name]
            if np.isnan(errors).any():
                raise _no_variance(draws)
            if n is None and errors.max() > DOUBTFUL:
                warn(_few_draws_dominate(draws, errors.max()))
        return {name: cls(case, *found[name]) for name, case in cases.items()}

    def __init__(self, case: VarianceCase, draws: int, shares: Array, errors: Array) -> None:
        super().__init__(case.problem.model, draws, case.pilot.outside_share)
        self._pilot = case.pilot

        def by_name(figures: Array) -> dict[str, dict[str, float]]:
            rows = zip(self._KINDS, figures.tolist(), strict=True)
            return {kind: dict(zip(case.factors, row, strict=True)) for kind, row in rows}

        vars(self).update(by_name(shares))
        self.stderr = SimpleNamespace(**by_name(errors))

    @property
    def findings(self) -> list[Note]:
        notes = self._pilot.findings  # found on first use, since that takes as long as the indices do
        return notes[notes.codes[0]]

    def to_dict(self) -> dict[str, object]:
        """Return every figure by name; a standard error's ends in `_stderr`."""
        figures = {kind: dict(getattr(self, kind)) for kind in self._KINDS}
        errors = {f"{kind}_stderr": dict(each) for kind, each in vars(self.stderr).items()}
        return figures | errors | {"outside_share": self.outside_share, "n": self.n}

    def to_table(self) -> dict[str, list[Any]]:
        """Return a dict of columns, with the weightiest input first."""
        last = getattr(self, list(self._KINDS)[-1])
        table: dict[str, list[Any]] = {"input": sorted(last, key=last.get, reverse=True)}
        for kind, column in self._KINDS.items():
            table[column] = [getattr(self, kind)[name] for name in table["input"]]
            table[f"{column}_stderr"] = [getattr(self.stderr, kind)[name] for name in table["input"]]
        return table

    def __repr__(self) -> str:
        table = self.to_table()
        cells = [
            [f"{share:z7.4f} ± {error:.4f}" for share, error in zip(*pair, strict=True)]
            for pair in [(table[column], table[f"{column}_stderr"]) for column in self._KINDS.values()]
        ]
        header = ["input", *(f" {column}" for column in self._KINDS.values())]
        return self._text(
            f"{self._TITLE} of {subject(self.model)}", [header, *zip(table["input"], *cells, strict=True)]
        )


class SharesByResult(dict[str, S], Plottable):
    """The shares of each of several results, by its name."""

    @property
    def findings(self) -> list[Note]:
        return [note for name, shares in self.items() for note in of_result(name, shares.findings)]

    @property
    def notes(self) -> str:
        return PYTHON.join(self.findings)

    def to_dict(self) -> dict[str, object]:
        return {name: shares.to_dict() for name, shares in self.items()}

    def to_table(self) -> dict[str, list[Any]]:
        """Return a dict of columns, with a row for each result and input."""
        table: dict[str, list[Any]] = {"result": []}
        for name, shares in self.items():
            own = shares.to_table()
            table["result"] += [name] * len(own["input"])
            for title, column in own.items():
                table.setdefault(title, []).extend(column)
        return table

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}: {shares!r}" for name, shares in self.items())


def _ratios(parts: Array, variance: Array) -> tuple[Array, Array]:
    """Divide sums over the replicates, which lie along the last axis. The error is by the delta method."""
    whole = variance.sum() if variance.sum() > 0 else math.nan
    shares = parts.sum(axis=-1) / whole
    residuals = parts - shares[..., None] * variance
    errors = np.sqrt((residuals**2).sum(axis=-1) * REPLICATES / (REPLICATES - 1)) / whole
    # If a few draws make all the variance, this is about one's share of it: what another could change.
    return shares, np.hypot(errors, 1.5 * REPLICATES * np.var(variance / whole))
