"""Judging models on tests: side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ... import checks
from ...datatypes import Floats, Indices
from ...errors import InputError, OutsideError, PozzolanWarning, warn
from ...model import Model, require_model
from ...notes import Note, Option
from ...presentation import TabularResult, tabulate
from ..calibration.screening import require_units
from ..data.dataset import Dataset, as_dataset
from ..metrics import Metrics, Scores, metrics
from .coverage import bare_predictions, coverage, predictions_and_ranks

HEADLINES = ("rows", "rmse", "mae", "mbe", "r2", "si", "si_band", "coverage", "below_q05")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(TabularResult, Scores[Metrics]):
    """The metrics of several models on the same tests, by name, from the least RMSE to the largest."""

    target: str
    observed: Floats
    predicted: dict[str, Floats]
    #: Each test's position in the table.
    rows: Indices
    scores: dict[str, Metrics]
    unit: str = ""
    #: By model, the probability that it gave to a result below each test.
    ranks: dict[str, Floats] = field(default_factory=dict)

    @property
    def best(self) -> str:
        return next(iter(self))

    def to_table(self) -> dict[str, list[object]]:
        rows = list(self.values())
        return {
            "model": list(self),
            "rows": [row.rows for row in rows],
            **{key: [row[key] for row in rows] for key in rows[0]},
            "si_band": [row.si_band for row in rows],
            "golbraikh_tropsha": ["passes" if all(row.verdicts.values()) else "fails" for row in rows],
        }

    def __repr__(self) -> str:
        table = self.to_table()
        return tabulate(table, [key for key in ("model", *HEADLINES, "golbraikh_tropsha") if key in table])


def compare(
    models: Model | Iterable[Model] | Mapping[str, Model],
    table: object,
    target: str,
    *,
    outside: Literal["nan", "raise", "extrapolate"] = "nan",
) -> Comparison:
    """Score each of `models` on the same tests.

    A row outside any model's validity is left out for all, with a warning; `outside="extrapolate"`
    scores the bare equations on every row. Beside the keys of `metrics`, "coverage" is the share of tests
    inside a model's 90% interval, and "below_q05" the share under its 5% fractile.
    """
    checks.choice(Option("outside"), outside, ("nan", "raise", "extrapolate"))
    named = _named(models)
    units = {model.output.unit for model in named.values()} - {""}
    if len(units) > 1:
        cause, cure = "The models answer in different units: {units:list}.", "Compare those of one unit."
        raise InputError("different_units", cause, cure, units=sorted(units))
    data = as_dataset(table, target, (), models=list(named.values()), finds_mixes=False)
    kept, causes = np.ones(len(data), dtype=bool), []
    for name, model in named.items():
        require_units(model.quantities.values(), data)
        is_bare = outside == "extrapolate"
        valid = np.isfinite(bare_predictions(model, data)) if is_bare else model.check(data.columns).valid
        if not valid.all():
            reason = model.check(data.take(np.flatnonzero(~valid)[:1]).columns).reasons[0]
            cause = "{count} for {name} (first: {reason})"
            causes.append(Note("rows_outside", cause, count=int((~valid).sum()), name=name, reason=reason))
            kept &= valid
    if causes:
        refused = outside == "raise" or not kept.any()
        note = Note(
            "rows_outside",
            "{count} of {rows} rows are outside a model's validity: {causes}.",
            *([] if refused else ["They are left out for every model."]),
            "Pass {bare} to score the bare equations.",
            count=int((~kept).sum()),
            rows=len(data),
            causes=causes,
            bare=None if outside == "extrapolate" else Option("outside", "extrapolate"),
        )
        if refused:
            raise OutsideError(note)
        warn(PozzolanWarning(note))
    data, predicted, shares = data.only(kept), {}, {}
    for name, model in named.items():
        predicted[name], shares[name] = predictions_and_ranks(model, data)
    comparison = ranked(data, predicted)
    scores = {
        name: replace(each, scores={**each, **coverage(shares[name])}) for name, each in comparison.items()
    }
    return replace(
        comparison, scores=scores, unit=next(iter(units), ""), ranks={name: shares[name] for name in scores}
    )


def ranked(data: Dataset, predicted: dict[str, Floats]) -> Comparison:
    scores = {
        name: replace(metrics(data.y, each), left_out=data.left_out) for name, each in predicted.items()
    }
    order = sorted(scores, key=lambda name: scores[name]["rmse"])
    return Comparison(
        data.target,
        data.y,
        {name: predicted[name] for name in order},
        data.rows,
        {name: scores[name] for name in order},
    )


def _named(models: Model | Iterable[Model] | Mapping[str, Model]) -> dict[str, Model]:
    models = [models] if isinstance(models, Model) else models
    given = list(map(require_model, models.values() if isinstance(models, Mapping) else models))
    if not given:
        raise InputError("no_models", "There is no model to compare.", "Pass a list or a dict of them.")
    pairs = models.items() if isinstance(models, Mapping) else [(model.name, model) for model in given]
    named: dict[str, Model] = {}
    for place, (name, model) in enumerate(pairs, 1):
        named[name if name and name not in named else f"{name or 'model'} ({place})"] = model
    return named
