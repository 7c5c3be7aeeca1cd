"""A batch's later strength, from its early results."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .. import checks
from ..caching import cached_property
from ..datatypes import Floats, Indices, Mask
from ..errors import InputError, OutsideError, OutsideWarning, warn
from ..model import Check, Model, require_model
from ..model.stage import BatchCorrelation, ModelError, Quantity
from ..notes import Function, Note, Option
from ..presentation import TabularResult, tabulate
from .calibration.screening import require_units
from .data.columns import column, labelled
from .data.dataset import Dataset, model_dataset
from .data.groups import mix_codes, representatives
from .data.mixes import recipe_codes
from .uncertainty.predictive import Predictive

#: A batch's results are weighed against each other, which takes the cube of their number.
MOST_RESULTS = 1000
#: Early results that the model gives a smaller chance than this get a note.
UNLIKELY = 1e-3
#: However weak the early results, a positive result is forecast at this share of what was expected, at least.
LEAST_SHARE = 0.01


class _Findings:
    """The notes on each batch: those of the `check` of its later mix, and then its `own`, which few have."""

    def __init__(self, check: Check, is_read: Mask) -> None:
        self._codes, self._is_read = check.codes, is_read
        self._of_code = {
            code: [each.note for each in check.findings(code)] for code in np.unique(check.codes).tolist()
        }
        self.own: defaultdict[int, list[Note]] = defaultdict(list)

    def of(self, place: int) -> list[Note]:
        if not self._is_read[place]:
            return [Note("no_result", "it has no complete row")]
        return [*self._of_code[self._codes[place]], *self.own.get(place, ())]


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(TabularResult):
    """The distribution of one more test of each batch, at the later age. Each array has a value a batch."""

    #: The batches' labels, in order of first appearance.
    groups: list[object]
    #: The model's prediction for each mix without the early results.
    expected: Floats
    #: The number of results that each forecast rests on.
    results: Indices
    at: dict[str, float]
    below: float | None
    above: float | None
    output: Quantity
    _distribution: Predictive
    _findings: _Findings

    @cached_property
    def findings(self) -> list[list[Note]]:
        """For each batch, why it has no forecast or why that is doubtful."""
        return list(map(self._findings.of, range(len(self.groups))))

    @property
    def mean(self) -> Floats:
        return self._distribution.mean

    @property
    def std(self) -> Floats:
        return self._distribution.std

    def quantile(self, share: float) -> Floats:
        return self._distribution.quantile(checks.share("share", share, example=0.05))

    @property
    def probability(self) -> Floats:
        """The chance of a test under `below` or over `above`."""
        if self.below is None and self.above is None:
            cause, cure = "There is no threshold to give a probability for.", "Pass {below} to the forecast."
            raise InputError("no_threshold", cause, cure, below=Option("below"))
        under = 0.0 if self.below is None else self._distribution.share_below(self.below)
        return np.asarray(under + (0.0 if self.above is None else self._distribution.share_above(self.above)))

    @property
    def notes(self) -> list[str]:
        return ["; ".join(map(str, notes)) for notes in self.findings]

    def to_table(self) -> dict[str, list[object]]:
        columns = {"results": self.results, "expected": self.expected, "mean": self.mean, "std": self.std}
        columns |= {"q05": self.quantile(0.05), "q95": self.quantile(0.95)}
        if self.below is not None or self.above is not None:
            columns["probability"] = self.probability
        table = {"batch": self.groups} | {name: values.tolist() for name, values in columns.items()}
        return table | {"note": list(self.notes)} if any(self.findings) else table

    def __repr__(self) -> str:
        return tabulate(self.to_table())


def forecast(
    model: Model,
    table: object,
    target: str,
    *,
    at: Mapping[str, float],
    group: str | None = None,
    below: float | None = None,
    above: float | None = None,
    outside: Literal["nan", "raise", "extrapolate"] = "nan",
) -> Forecast:
    """Forecast a later test of each batch from the results that it has given so far.

    A batch that is stronger than the model expects tends to stay so. How far is what the model's own tests
    showed, so it must have been calibrated, fitted or trained on mixes that were each tested at several ages.

    Parameters
    ----------
    table : dict, pandas, polars or Arrow table
        The early results, a test a row, with a column for each of the model's inputs.
    at : dict
        The later age, such as {"age": 28}.
    group : str, optional
        The column that names the batch. By default, the batches are found from the table.
    below, above : float, optional
        Thresholds for `probability`.
    outside : {"nan", "raise", "extrapolate"}
        What a batch gives if it is outside the model's validity at the later age, or at all its early ones.
    """
    error, batch = _stated_error(require_model(model))
    later = _later_age(at, batch.age)
    thresholds = {"below": below, "above": above}
    below, above = (
        None if each is None else checks.finite(Option(name), each) for name, each in thresholds.items()
    )
    if below is not None and above is not None and below > above:
        raise checks.refusal(
            "crossed_thresholds", Option("below"), "at most {above}", below, above=Option("above", above)
        )
    checks.choice(Option("outside"), outside, ("nan", "raise", "extrapolate"))
    data = model_dataset(table, target, model, group=group)
    require_units(model.quantities.values(), data)
    labels, codes = _batches(table, data, batch.age)

    # A batch whose rows were all left out borrows a row here, and gets no forecast.
    first = np.append(representatives(codes), np.zeros(len(labels), np.intp))[: len(labels)]
    is_read = np.bincount(codes, minlength=len(labels)) > 0
    mixes = data.take(np.where(is_read, first, 0)).columns | {batch.age: np.full(len(labels), later)}
    early, early_sds = model.value_and_error_std(data.columns, outside="extrapolate")
    expected, sds = model.value_and_error_std(mixes, outside="extrapolate")
    with np.errstate(all="ignore"):
        scores, checked = (data.y - early) / early_sds, model.check(mixes)
    usable, answered = np.isfinite(scores), np.isfinite(expected + sds) & (error.additive | (expected > 0))
    if outside != "extrapolate":
        usable, answered = usable & model.check(data.columns).valid, answered & checked.valid
    results = np.bincount(codes[usable], minlength=len(labels))
    answered &= results > 0

    ages = data.columns[batch.age]
    shifts, shares, surprises = _conditioned(
        batch, ages[usable], scores[usable], codes[usable], results, later
    )
    # This is the conditional of a multivariate t (Ding, 2016): results that are far off widen it.
    dof = error.dof or 1e12
    mean = np.where(answered, expected + sds * shifts, np.nan)
    mean = mean if error.additive else np.maximum(mean, LEAST_SHARE * expected)
    sds = sds * np.sqrt(shares * (dof + surprises) / (dof + results))
    distribution = Predictive.about(mean, sds, dof + results, error.additive)

    findings = _Findings(checked, is_read)
    _add_early_findings(findings, model, data, codes, np.flatnonzero(~usable))
    for place in np.flatnonzero(_unlikely(surprises, results, dof)).tolist():
        findings.own[place].append(
            Note("unlikely_results", "its results are far from the model's: check the batch and its units")
        )
    _report_missing(labels, findings, is_read & ~answered, raises=outside == "raise")
    expected = np.where(answered, expected, np.nan)
    return Forecast(
        labels, expected, results, {batch.age: later}, below, above, model.output, distribution, findings
    )


def _stated_error(model: Model) -> tuple[ModelError, BatchCorrelation]:
    *earlier, last = model.stages
    if last.error is None or last.error.batch is None:
        raise InputError(
            "no_batch_correlation",
            "The model cannot forecast: its error does not come from mixes that were each tested at several ages. "
            "With one age, or a published error, nothing tells how an early result carries over to a later one.",
            "Learn it from such tests, with {calibrate} or {train}.",
            calibrate=Function("calibrate"),
            train=Function("train"),
        )
    age = last.error.batch.age
    if (
        age not in model.inputs
        or (last.binding and age in last.binding.formulas)
        or any(each.error for each in earlier)
    ):
        cause = (
            "The model cannot forecast, since its {age!r} is set or an earlier stage has an error of its own."
        )
        raise InputError("forecast_of_chain", cause, "Pass the model as it was learnt.", age=age)
    return last.error, last.error.batch


def _later_age(at: object, age: str) -> float:
    given = checks.by_name(Option("at"), at)
    if list(given) != [age]:
        wanted = "the later age alone, as in {example}"
        raise checks.refusal("not_the_age", Option("at"), wanted, given, example=Option("at", {age: 28}))
    return checks.positive(age, given[age])


def _batches(table: object, data: Dataset, age: str) -> tuple[list[object], Indices]:
    """Return the batches' labels, and each test's place among them. Without labels, batches count from 1."""
    if data.group is None:
        codes, found = labelled(recipe_codes(data.columns, age))
        return list(range(1, len(found) + 1)), codes
    codes, labels = labelled(column(table, data.group))
    codes = codes[data.rows]
    others, differs = representatives(codes)[codes], np.zeros(len(data), bool)
    for name, values in data.columns.items():
        if name != age:
            differs |= values != values[others]
    if differs.any():
        cause = "The tests of batch {label!r} differ in more than their {age!r}, at index {row}."
        found_at = {"label": labels[codes[differs][0]], "row": data.rows[differs][0]}
        raise InputError("mixed_batch", cause, "Give each batch a label of its own.", age=age, **found_at)
    return labels, codes


def _conditioned(
    batch: BatchCorrelation, ages: Floats, scores: Floats, codes: Indices, counts: Indices, later: float
) -> tuple[Floats, Floats, Floats]:
    """For each batch, return the later score's mean and variance, and the results' squared Mahalanobis length."""
    if counts.max() > MOST_RESULTS:
        cause = "A batch has {count:,} results; the limit is {limit:,}."
        raise InputError(
            "many_results",
            cause,
            "Give each batch a label of its own.",
            count=counts.max(),
            limit=MOST_RESULTS,
        )
    shifts, variances, lengths = np.zeros(len(counts)), np.ones(len(counts)), np.zeros(len(counts))
    order, starts = np.argsort(codes, kind="stable"), np.cumsum(counts) - counts
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        members = np.flatnonzero(counts == count)
        for some in np.array_split(members, -(-len(members) * count**2 // MOST_RESULTS**2)):
            rows = order[starts[some, None] + np.arange(count)]
            # A lab tests most batches at the same ages, so few matrices differ.
            kinds = mix_codes(ages[rows].T)
            schedules = ages[rows[representatives(kinds)]]
            among = batch.correlation(schedules[:, :, None], schedules[:, None, :])
            among[:, np.arange(count), np.arange(count)] = 1 + 1e-9
            inverses, ahead = np.linalg.inv(among), batch.correlation(schedules, later)
            weights, own = np.einsum("kij,kj->ki", inverses, ahead), scores[rows]
            shifts[some] = np.einsum("bi,bi->b", weights.take(kinds, axis=0), own)
            variances[some] = 1 - np.einsum("ki,ki->k", weights, ahead)[kinds]
            lengths[some] = np.einsum("bi,bij,bj->b", own, inverses.take(kinds, axis=0), own)
    return shifts, variances, lengths


def _unlikely(lengths: Floats, counts: Indices, dof: float) -> Mask:
    from scipy.special import fdtri

    possible = np.arange(1, counts.max() + 1)
    return np.append(np.inf, possible * fdtri(possible, dof, 1 - UNLIKELY))[counts] < lengths


def _add_early_findings(
    findings: _Findings, model: Model, data: Dataset, codes: Indices, unused: Indices
) -> None:
    if len(unused):
        check = model.check(data.take(unused).columns)
        for place, row, code in zip(codes[unused], data.rows[unused], check.codes.tolist(), strict=True):
            reasons = [each.note for each in check.findings(code)] or "the model gives no interval there"
            findings.own[place].append(
                Note("result_unused", "the result at index {row} is not used: {why}", row=row, why=reasons)
            )


def _report_missing(labels: list[object], findings: _Findings, missing: Mask, raises: bool) -> None:
    if not missing.any():
        return
    first = int(missing.argmax())
    note = Note(
        "batches_outside",
        "{count} of {total} batches are outside the model's validity, and have no forecast. For {label!r}, {why}.",
        "Pass {bare} to forecast by the bare equation.",
        count=int(missing.sum()),
        total=len(labels),
        label=labels[first],
        why=findings.of(first),
        bare=Option("outside", "extrapolate"),
    )
    if raises:
        raise OutsideError(note)
    warn(OutsideWarning(note))
