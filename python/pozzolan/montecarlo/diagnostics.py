"""The rules on invalid rows, undefined and stray draws, and moments that do not exist.

`diagnose` returns what it finds as data. A caller may `report` that, attach it to rows, or ignore it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..datatypes import Array
from ..errors import (
    OutsideError,
    OutsideWarning,
    PozzolanError,
    PozzolanWarning,
    SamplingWarning,
    UndefinedError,
    warn,
)
from ..model import outside_note
from ..model.outside import Outside
from ..notes import Note, Option, Python
from . import causes
from .cusps import mend_slopes
from .graph import OUTSIDE, USABLE
from .moments import Missing, verdict
from .problem import Problem
from .results import Results
from .sampling import Sampling

#: A row in which more of the draws than this leave validity is worth a warning.
STRAY_SHARE = 0.01
_EXAMPLES = 64


class Finding(NamedTuple):
    """A note on some rows, with the kind of warning or error that it calls for."""

    note: Note
    rows: Array
    category: type[PozzolanWarning] | type[PozzolanError]


def report(findings: Iterable[Finding]) -> None:
    """Give each finding as a warning, until one is an error."""
    for finding in findings:
        message = finding.category(finding.note)
        if isinstance(message, PozzolanError):
            raise message
        warn(message)


def diagnose(
    problem: Problem, sampling: Sampling, results: Results[Array], policy: Outside, moments: bool = True
) -> list[Finding]:
    """Amend a run's `results` in place, and list what is wrong with them. `moments` asks whether those exist."""
    # For one case, plain floats are much quicker to test than arrays.
    fields: Results[Any] = results if problem.shape else results.first_row()
    flagged = _rows if problem.shape else _only_row
    mean, findings = fields.values.mean, []
    if (rows := flagged(fields.status == OUTSIDE)) is not None:
        if policy.explain:
            examples = dict(
                zip(rows.tolist(), causes.medians(problem, rows[:_EXAMPLES]).T.tolist(), strict=False)
            )
            note = outside_note(problem.model, (len(rows), examples), problem.shape, policy.raises)
            findings.append(Finding(note, rows, OutsideError if policy.raises else OutsideWarning))
        _fill(problem, results, rows, policy.fill)
    if (rows := flagged((fields.status == USABLE) & (mean != mean))) is not None:
        drawn, share = int(results.draws[rows[0]]), float(results.undefined[rows[0]])
        cause = causes.undefined_cause(problem, sampling, rows[0], drawn, share)
        findings.append(_undefined(problem, rows, cause, policy))
    strays = (fields.status == USABLE) & (fields.shares[0] < 1 - STRAY_SHARE) & (mean == mean)
    lacking, unreached = verdict(problem) if moments else (None, None)
    if lacking is not None:
        lacking = Missing(*[flags & (results.values.std > 0) for flags in lacking])
        for figures in (results.values, results.errors):
            figures.mean[lacking.mean] = figures.std[lacking.variance] = np.nan
        if lacking.variance.any():
            findings.append(_no_moments(problem, lacking))
    if sampling.wrt:
        mend_slopes(problem, sampling, results)
    if policy.explain and (rows := flagged(strays)) is not None:
        findings.append(_stray_draws(problem, sampling, rows, 1 - results.shares[0, rows].min()))
    if (rows := flagged(fields.converged == 0)) is not None:
        findings.append(_not_converged(problem, sampling, rows, int(results.draws[rows].max())))
    if unreached is not None and (rows := _widen_moments(results, unreached)) is not None:
        findings.append(_unreached_moments(problem, rows))
    if not sampling.adaptive and sampling.levels:
        lowest, highest = sampling.levels[0], sampling.levels[-1]
        level, tail = (lowest, lowest) if lowest <= 1 - highest else (highest, 1 - highest)
        if tail < 0.01 and (rows := flagged((fields.draws > 0) & (fields.draws * tail < 1))) is not None:
            text, remedy = "Too few draws reach the {level:g} quantile to estimate it.", "Use {n} or more."
            note = Note("few_tail_draws", text, remedy, level=level, n=Option("n", round(10 / tail)))
            findings.append(Finding(note, rows, SamplingWarning))
    return findings


def _rows(flags: Array) -> Array | None:
    return np.flatnonzero(flags) if flags.any() else None


def _only_row(flag: object) -> Array | None:
    return np.zeros(1, int) if flag else None


def which_rows(problem: Problem, rows: Array) -> str:
    return f"{len(rows):,} of {problem.rows:,} rows" if problem.shape else "this case"


def _fill(problem: Problem, results: Results[Array], rows: Array, fill: float) -> None:
    """Give rows outside validity the number that the `outside` option names."""
    results.shares[0, rows] = 0
    if fill != fill:
        return
    results.values.table[:, rows] = results.errors.table[:, rows] = 0
    results.values.mean[rows] = results.values.quantiles[:, rows] = fill
    if problem.below is not None or problem.above is not None:
        low = -np.inf if problem.below is None else problem.below
        high = np.inf if problem.above is None else problem.above
        results.values.probability[rows] = np.broadcast_to((fill < low) | (fill > high), problem.shape).flat[
            rows
        ]
    if results.samples is not None:
        results.samples[rows] = fill


def _undefined(problem: Problem, rows: Array, cause: Note, policy: Outside) -> Finding:
    if not problem.shape:
        return Finding(cause, rows, UndefinedError)
    text = "In {which}, some draws have no value, so those rows are NaN. Row {row}: {cause}"
    note = Note(cause.code, text, which=which_rows(problem, rows), row=int(rows[0]), cause=cause)
    return Finding(note, rows, UndefinedError if policy.raises else OutsideWarning)


def _no_moments(problem: Problem, lacking: Missing) -> Finding:
    rows = np.flatnonzero(lacking.variance)
    if lacking.mean[rows].all():
        which_moments = "mean and std are"
    else:
        which_moments = "std and some means are" if lacking.mean.any() else "std is"
    note = Note(
        "no_moments",
        "In {which}, some of the result's moments do not exist (a divisor reaches 0, or the result grows too "
        "fast in an input's tail), so {moments} NaN. Quantiles and probabilities stand.",
        "To get moments, truncate the input.",
        "Or declare {poles}.",
        which=which_rows(problem, rows),
        moments=which_moments,
        poles=Python("Model(poles=...)"),
    )
    return Finding(note, rows, SamplingWarning)


def _widen_moments(results: Results[Array], unreached: Array) -> Array | None:
    """Add to the errors what no draw can reach. Return the rows that it puts past the stated accuracy."""
    values, errors = results.values, results.errors
    in_mean, in_std = unreached[0], np.sqrt(values.std**2 + unreached[1]) - values.std
    allowed = _core.joint.location_tolerance(values.mean, np.nan_to_num(values.std))
    is_rough = (in_mean > np.maximum(allowed, errors.mean)) | (
        in_std > _core.joint.std_tolerance(1.0) * values.std
    )
    errors.mean[:] += in_mean
    errors.std[:] += in_std
    results.converged[is_rough] = 0
    return _rows(is_rough)


def _unreached_moments(problem: Problem, rows: Array) -> Finding:
    note = Note(
        "unreached_moments",
        "In {which}, the mean or the std depends on values of an input that are rarer than 1e-15, which are not "
        "drawn. The standard errors allow for that.",
        "Truncate the input at the largest value that it can really have.",
        which=which_rows(problem, rows),
    )
    return Finding(note, rows, SamplingWarning)


def _stray_draws(problem: Problem, sampling: Sampling, rows: Array, share: float) -> Finding:
    notes, shares = causes.stray_causes(problem, sampling, rows[:_EXAMPLES])
    worst = shares.max(axis=1)
    note = Note(
        "stray_draws",
        "In {which}, {bound}{share:.1%} of the draws lie outside the validity of {model}: {causes}. "
        "They are kept, and counted in outside_share.",
        "To avoid them, narrow or truncate the distributions.",
        which=which_rows(problem, rows),
        bound="up to " if len(rows) > 1 else "",
        share=float(share),
        model=problem.model.name or "the model",
        causes=[notes[k] for k in np.argsort(-worst, kind="stable") if worst[k] > 0],
    )
    return Finding(note, rows, OutsideWarning)


def _not_converged(problem: Problem, sampling: Sampling, rows: Array, draws: int) -> Finding:
    note = Note(
        "not_converged",
        "In {which}, {goal} was not met within {draws:,} draws.",
        "The standard errors show what was reached." if sampling.adaptive else "Raise {n}, or leave it out.",
        which=which_rows(problem, rows),
        goal=Option("rtol", sampling.tolerance) if sampling.tolerance else "the stated accuracy",
        draws=draws,
        n=Option("n"),
    )
    return Finding(note, rows, SamplingWarning)
