"""Each kind of method as a cross-validation uses it: learn from some tests, and predict others.

To make and compile a model takes many times as long as to learn it, so a fold has a model only if it must.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ...datatypes import Floats
from ...model import Model, require_model
from ..calibration.fitting import Fitting
from ..calibration.procedure import Calibration
from ..data.dataset import Dataset, as_dataset
from ..training.procedure import Training
from ..training.settings import require_settings
from .coverage import bare_predictions, predictions_and_ranks

Method = str | Model | Callable[..., Model]


class Predictor(Protocol):
    def predict(self, tests: Dataset, /) -> Floats: ...


class PredictorWithError(Predictor, Protocol):
    def predictions_and_ranks(self, tests: Dataset, /) -> tuple[Floats, Floats]: ...


@dataclass
class Learner:
    #: All the tests. They are read and screened once, so that no fold warns again.
    data: Dataset
    unit: str
    #: It learns only what a prediction needs.
    bare: Callable[[Dataset], Predictor]
    #: It is None for a search, whose error would take five more searches for each fold.
    with_error: Callable[[Dataset], PredictorWithError] | None


@dataclass
class _WholeModel:
    model: Model

    def predict(self, tests: Dataset) -> Floats:
        return bare_predictions(self.model, tests)

    def predictions_and_ranks(self, tests: Dataset) -> tuple[Floats, Floats]:
        return predictions_and_ranks(self.model, tests)


def learner_for(
    method: Method,
    table: object,
    target: str,
    inputs: Sequence[str] | None,
    group: str | None,
    seed: int,
    options: Mapping[str, Any],
) -> Learner:
    """The arguments are those of `cross_validate`."""
    if not isinstance(method, str | Model):
        return _of_function(method, as_dataset(table, target, inputs, group), options)
    if "parameters" in options:
        require_settings("fit", options, ["parameters", "name", "max_steps"])
        fitting = Fitting(method, table, target, group=group, **options)
        return Learner(fitting.data, fitting.unit, fitting.estimate, fitting.estimate)
    if isinstance(method, Model):
        require_settings("calibrate", options, ["name"])
        calibration = Calibration(method, table, target, group=group)
        return Learner(calibration.data, calibration.unit, calibration.estimate, calibration.estimate)

    training = Training(method, table, target, inputs, group, seed=seed, **options)
    if method == "gp":
        return Learner(training.data, training.unit, training.process, training.process)

    def with_folds(known: Dataset) -> _WholeModel:
        return _WholeModel(training.model(known))

    return Learner(
        training.data, training.unit, training.equation, with_folds if "folds" in options else None
    )


def _of_function(function: Callable[..., Model], data: Dataset, options: Mapping[str, object]) -> Learner:
    def learn(known: Dataset) -> _WholeModel:
        labels = {} if known.group is None else {known.group: known.groups}
        model = require_model(function(labels | known.columns | {known.target: known.y}, **options))
        learner.unit = model.output.unit  # only its models tell
        return _WholeModel(model)

    learner = Learner(data, "", learn, learn)
    return learner
