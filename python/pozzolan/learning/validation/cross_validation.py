"""Judging a method on tests that were held out, with all inputs or without each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...datatypes import Floats, Indices
from ...errors import FitError, InputError, PozzolanWarning, warn
from ...model import Model, require_model
from ...presentation import TabularResult
from ..calibration.fitting import fit, starting_model
from ..calibration.parametric import ParametricFormula
from ..calibration.procedure import calibrate
from ..calibration.screening import screened
from ..data.dataset import Dataset, as_dataset, model_dataset
from ..data.splits import kfold
from ..metrics import Metrics, metrics
from ..uncertainty.local import held_out_error
from .comparison import Comparison, ranked
from .coverage import bare_predictions, coverage, predictions_and_ranks, ranks
from .fold_errors import error_sds

Learner = Callable[..., Model]
Method = str | Model | Learner


class Fold(NamedTuple):
    training: Indices
    testing: Indices
    model: Model


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(TabularResult, Metrics):
    """The metrics of predictions that were each made without the test's own fold."""

    target: str
    unit: str
    observed: Floats
    predicted: Floats
    #: The probability that each test's model gave to a result below it. Honest ones are uniform from 0 to 1.
    ranks: Floats
    #: Each test's position in the table.
    positions: Indices
    #: The number of mixes, each of which was held out whole.
    mixes: int

    def to_table(self) -> dict[str, list[object]]:
        columns = {
            "row": self.positions,
            "observed": self.observed,
            "predicted": self.predicted,
            "rank": self.ranks,
        }
        return {name: values.tolist() for name, values in columns.items()}


def cross_validate(
    method: Method,
    table: object,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    k: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Validation:
    """Learn on all folds but one, predict that one by the bare equation, and score all the predictions.

    Parameters
    ----------
    method : Model, str or callable
        A model to `calibrate`; a formula or model to `fit`, if `parameters=` is given; a method to `train`;
        or a function from a dict of columns to a model.
    group, k, seed
        As in `kfold`. With 20 mixes or fewer, one mix is left out at a time.
    **options
        Passed on to `calibrate`, `fit` or `train`.

    Returns
    -------
    Validation
        The keys of `metrics`; "coverage", the share of tests inside the 90% interval; and "below_q05", the
        share under the 5% fractile.
    """
    data = _read(method, table, target, inputs, group, options)
    is_fitted = isinstance(method, Model) or (isinstance(method, str) and "parameters" in options)
    # A search is slow, so each fold takes its error from the predictions of the other folds.
    shares_errors = isinstance(method, str) and method != "gp" and not (is_fitted or "folds" in options)
    folds = list(_folds(method, data, k, seed, {"folds": 0, **options} if shares_errors else options))
    judge = _judge_fitted if is_fitted else _judge_together if shares_errors else _judge_each
    predicted, shares = judge(data, folds)
    predicted[~np.isfinite(predicted)] = np.nan
    scores = metrics(data.y, predicted)
    return Validation(
        {**scores, **coverage(shares[np.isfinite(predicted)])},
        scores.rows,
        data.left_out + scores.left_out,
        target=target,
        unit=folds[0].model.output.unit,
        observed=data.y,
        predicted=predicted,
        ranks=shares,
        positions=data.rows,
        mixes=data.mixes,
    )


def drop_one(
    method: str | Learner,
    table: object,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    k: int | None = 5,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Cross-validate a training method with "all" inputs and "without x" for each, on the same folds.

    The input that matters most comes last. It trains `k` models for each line; the arguments are those of
    `cross_validate`.
    """
    if isinstance(method, Model) or options.keys() & {"parameters", "trend"}:
        cure = "Name a method to train, such as 'm5p'."
        raise InputError("fixed_inputs", "A given formula cannot lose an input.", cure)
    data = _read(method, table, target, inputs, group, options)
    if len(data.inputs) < 2:
        cause = "Dropping an input takes two or more, but there is only {name!r}."
        raise InputError("one_input", cause, name=data.inputs[0])
    studies = {"all": data} | {
        f"without {name}": data.select([other for other in data.inputs if other != name])
        for name in data.inputs
    }
    settings = {"folds": 0, **options} if isinstance(method, str) else options
    folds = {
        name: list(_folds(method, study, k, seed, _with_units_of(study, settings)))
        for name, study in studies.items()
    }
    predicted = {name: _predictions(studies[name], each) for name, each in folds.items()}
    kept = np.logical_and.reduce(np.isfinite(list(predicted.values())))
    if not kept.all():
        cause = "Left out {count} of {rows} rows, for which some retrained model is undefined."
        warn(PozzolanWarning("undefined_rows", cause, count=int((~kept).sum()), rows=len(data)))
    return replace(
        ranked(data.only(kept), {name: each[kept] for name, each in predicted.items()}),
        unit=folds["all"][0].model.output.unit,
    )


def _with_units_of(data: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the unit of an input that was dropped."""
    if not isinstance(options.get("units"), Mapping):
        return options
    kept = {name: unit for name, unit in options["units"].items() if name in (*data.inputs, data.target)}
    return options | {"units": kept}


def _read(
    method: Method,
    table: object,
    target: str,
    inputs: Sequence[str] | None,
    group: str | None,
    options: dict[str, Any],
) -> Dataset:
    """Read and screen the whole table once, so that no fold warns again."""
    if not isinstance(method, str | Model):
        return as_dataset(table, target, inputs, group)
    if "parameters" in options:
        return model_dataset(table, target, starting_model(method, options["parameters"])[0], group=group)
    if isinstance(method, Model):
        return screened(method, model_dataset(table, target, method, group=group))[1]
    trend = options.get("trend")
    models = [] if trend is None else [require_model(trend)]
    data = as_dataset(table, target, inputs, group, options.get("categories", ()), models)
    return replace(data, screened=True) if trend is None else screened(trend, data)[1]


def _folds(
    method: Method, data: Dataset, k: int | None, seed: int, options: dict[str, Any]
) -> Iterator[Fold]:
    for fold, (training, testing) in enumerate(kfold(data, k, seed=seed), 1):
        try:
            yield Fold(training, testing, _learn(method, data.take(training), seed, options))
        except FitError as error:
            raise FitError(
                "fold_failed", "With fold {fold} held out: {note}", fold=fold, note=error.note
            ) from error


def _predictions(data: Dataset, folds: Sequence[Fold]) -> Floats:
    predicted = np.empty(len(data))
    for _, testing, model in folds:
        predicted[testing] = bare_predictions(model, data.take(testing))
    return predicted


# Each of the next three returns every test's prediction and rank, by the model that did not see it.


def _judge_each(data: Dataset, folds: Sequence[Fold]) -> tuple[Floats, Floats]:
    predicted, shares = np.empty((2, len(data)))
    for _, testing, model in folds:
        predicted[testing], shares[testing] = predictions_and_ranks(model, data.take(testing))
    return predicted, shares


def _judge_fitted(data: Dataset, folds: Sequence[Fold]) -> tuple[Floats, Floats]:
    predicted, shares = np.empty((2, len(data)))
    for _, testing, model in folds:
        [stage], tests = model.stages, data.take(testing)
        assert stage.error
        parametric = ParametricFormula(stage, stage.error.parameters)
        own, slopes = parametric(tests.select(model.inputs).x, parametric.start)
        predicted[testing] = own
        shares[testing] = ranks(tests.y, own, error_sds(stage.error, tests, own, slopes), stage.error)
    return predicted, shares


def _judge_together(data: Dataset, folds: Sequence[Fold]) -> tuple[Floats, Floats]:
    predicted, shares = _predictions(data, folds), np.full(len(data), np.nan)
    for training, testing, _ in folds:
        if np.isfinite(predicted[training]).any():
            error, tests = held_out_error(data.take(training), predicted[training]), data.take(testing)
            own = predicted[testing]
            shares[testing] = ranks(tests.y, own, error_sds(error, tests, own), error)
    return predicted, shares


def _learn(method: Method, data: Dataset, seed: int, options: dict[str, Any]) -> Model:
    if not isinstance(method, str | Model):
        labels = {} if data.group is None else {data.group: data.groups}
        return method(labels | data.columns | {data.target: data.y}, **options)
    if "parameters" in options:
        return fit(method, data, data.target, **options)
    if isinstance(method, Model):
        return calibrate(method, data, data.target, **options)
    from ..training import train

    # The tests carry their categories with them.
    settings = {name: value for name, value in options.items() if name != "categories"}
    return train(method, data, target=data.target, seed=seed, **settings)
