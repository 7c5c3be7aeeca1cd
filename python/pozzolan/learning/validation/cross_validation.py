"""Judging a method on tests that were held out, with all inputs or without each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ...datatypes import Floats, Indices
from ...errors import FitError, InputError, PozzolanWarning, warn
from ...model import Model
from ...presentation import TabularResult
from ..data.dataset import Dataset
from ..data.splits import kfold
from ..metrics import Metrics, metrics
from ..uncertainty.local import held_out_error
from .comparison import Comparison, ranked
from .coverage import coverage
from .learners import Learner, Method, learner_for

T = TypeVar("T")
#: The training and the testing rows of each fold.
Folds = Sequence[tuple[Indices, Indices]]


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
    **options: object,
) -> Validation:
    """Learn on all folds but one, predict that one by the bare equation, and score all the predictions.

    Parameters
    ----------
    method : Model, str or callable
        A model to `calibrate`; a formula or model to `fit`, if `parameters=` is given; a method to `train`;
        or a function from a dict of columns to a model.
    inputs : sequence of str, optional
        As in `train`. A given model or formula has its own.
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
    learner = learner_for(method, table, target, inputs, group, seed, options)
    data, folds = learner.data, kfold(learner.data, k, seed=seed)
    if learner.with_error:
        predicted, shares = np.empty((2, len(data)))
        for testing, learnt in _by_fold(learner.with_error, data, folds):
            predicted[testing], shares[testing] = learnt.predictions_and_ranks(data.take(testing))
    else:
        predicted = _predictions(learner, data, folds)
        shares = _ranks_by_other_folds(data, predicted, folds)
    predicted[~np.isfinite(predicted)] = np.nan
    scores = metrics(data.y, predicted)
    return Validation(
        {**scores, **coverage(shares[np.isfinite(predicted)])},
        scores.rows,
        data.left_out + scores.left_out,
        target=target,
        unit=learner.unit,
        observed=data.y,
        predicted=predicted,
        ranks=shares,
        positions=data.rows,
        mixes=data.mixes,
    )


def drop_one(
    method: str | Callable[..., Model],
    table: object,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    k: int | None = 5,
    seed: int = 0,
    **options: object,
) -> Comparison:
    """Cross-validate a training method with "all" inputs and "without x" for each, on the same folds.

    The input that matters most comes last. It trains `k` models for each line; the arguments are those of
    `cross_validate`.
    """
    if isinstance(method, Model) or options.keys() & {"parameters", "trend"}:
        cure = "Name a method to train, such as 'm5p'."
        raise InputError("fixed_inputs", "A given formula cannot lose an input.", cure)
    settings = {**options, "folds": 0} if isinstance(method, str) else options
    learner = learner_for(method, table, target, inputs, group, seed, settings)
    data = learner.data
    if len(data.inputs) < 2:
        cause = "Dropping an input takes two or more, but there is only {name!r}."
        raise InputError("one_input", cause, name=data.inputs[0])
    studies = {"all": data} | {
        f"without {name}": data.select([other for other in data.inputs if other != name])
        for name in data.inputs
    }
    folds = kfold(data, k, seed=seed)
    predicted = {name: _predictions(learner, study, folds) for name, study in studies.items()}
    kept = np.logical_and.reduce(np.isfinite(list(predicted.values())))
    if not kept.all():
        cause = "Left out {count} of {rows} rows, for which some retrained model is undefined."
        warn(PozzolanWarning("undefined_rows", cause, count=int((~kept).sum()), rows=len(data)))
    comparison = ranked(data.only(kept), {name: each[kept] for name, each in predicted.items()})
    return replace(comparison, unit=learner.unit)


def _by_fold(learn: Callable[[Dataset], T], data: Dataset, folds: Folds) -> Iterator[tuple[Indices, T]]:
    """Yield the rows of each fold, and what was learnt from the other folds."""
    for fold, (training, testing) in enumerate(folds, 1):
        try:
            yield testing, learn(data.take(training))
        except FitError as error:
            cause = "With fold {fold} held out: {note}"
            raise FitError("fold_failed", cause, fold=fold, note=error.note) from error


def _predictions(learner: Learner, data: Dataset, folds: Folds) -> Floats:
    predicted = np.empty(len(data))
    for testing, learnt in _by_fold(learner.bare, data, folds):
        predicted[testing] = learnt.predict(data.take(testing))
    return predicted


def _ranks_by_other_folds(data: Dataset, predicted: Floats, folds: Folds) -> Floats:
    """Rank each fold's tests by the error that the predictions of the other folds show."""
    shares = np.full(len(data), np.nan)
    for training, testing in folds:
        if np.isfinite(predicted[training]).any():
            error = held_out_error(data.take(training), predicted[training])
            shares[testing] = error.ranks(data.take(testing), predicted[testing])
    return shares
