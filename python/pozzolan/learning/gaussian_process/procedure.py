"""From tests to a Gaussian process: the checks, the held-out error and the report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from ...datatypes import Floats, Indices
from ...errors import FitError
from ...model import Model
from ...model.shapes import unused_stem
from ...model.stage import ModelError, Stage
from ...notes import Function
from ..calibration.assembly import inherited, learnt_stage
from ..calibration.screening import outliers
from ..data.dataset import Dataset
from ..data.roles import find_binder
from ..data.splits import fold_numbers
from ..metrics import metrics
from ..statistics import rms
from .error import ProcessError
from .features import Features, Points
from .inducing import inducing_points, weighted_by_all
from .regression import Mean, Regression
from .trends import default_trend, given_trend
from .variance import Variance, probes
from .writing import formulas, mixes_of

FOLDS = 5
LEAST_MIXES = 4
#: Above this many tests, a fold starts from the settings of the whole table and takes only `WARM_STEPS`.
MOST_REFITTED, WARM_STEPS = 300, 1
#: The error grows beyond the tests, so each range may reach past them by this share of their span.
MARGIN = 0.5
_LIBRARIES = ThreadpoolController()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """At these sizes the threads of numpy and of scipy get in each other's way, and they would change the bits."""
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        yield


class Process:
    """A trend and a Gaussian process, learnt from `data`.

    `trend` is the model to start from, if any, and `parent` its stage as `screened` returns it.
    """

    @_one_blas_thread()
    def __init__(
        self, data: Dataset, parent: Stage | None, trend: Model | None, seed: int, states_error: bool
    ) -> None:
        _require_enough(data)
        data = data.take(np.argsort(data.batches, kind="stable"))
        binder = find_binder(data.amounts)
        chosen = given_trend(parent, data) if parent else default_trend(data, binder)
        taken = [*data.inputs, *([chosen.stage.formula, *chosen.stage.parameters] if chosen.stage else [])]
        features = Features(data, binder, unused_stem("gp_", " ".join(taken)))
        points = features.points(data, chosen.scale.forward(data.y))

        inducing = inducing_points(points, seed)
        regression = Regression(features, chosen, inducing)
        self._mean, self._mixes = regression.mean, mixes_of(regression.mean)
        kernel, probed = regression.mean.kernel, probes(features, inducing)
        self._variance = Variance.fitted(kernel, self._mixes, probed, regression.variance(probed))
        self._typical = kernel.settings.batch**2 + kernel.settings.noise**2
        folds = fold_numbers(data.groups, min(FOLDS, data.mixes), seed)
        held_out = None
        if inducing is not points:
            self._mean, predicted = weighted_by_all(self._mean, points, folds)
            held_out = predicted, self._variance.at(kernel, self._mixes, points)
        elif states_error:
            held_out = _held_out(self._mean, points, folds)

        self._data, self._parent, self._seed = data, parent, seed
        self._error: ProcessError | None = None
        if held_out and states_error:
            self._error = ProcessError(data, *chosen.scale.moments(*held_out, self._typical), trend)

    @_one_blas_thread()
    @np.errstate(all="ignore")
    def _moments(self, tests: Dataset, with_sds: bool) -> tuple[Floats, Floats]:
        kernel, zeros = self._mean.kernel, np.zeros(len(tests))
        points = kernel.features.points(tests, zeros)
        variances = self._variance.at(kernel, self._mixes, points) if with_sds else zeros
        return self._mean.trend.scale.moments(self._mean(points), variances, self._typical)

    def predict(self, tests: Dataset) -> Floats:
        return self._moments(tests, with_sds=False)[0]

    def predictions_and_ranks(self, tests: Dataset) -> tuple[Floats, Floats]:
        """Compute what the model would give, whose formula takes far longer to compile than to learn."""
        predicted, sds = self._moments(tests, with_sds=True)
        if self._error is None:
            return predicted, np.full(len(tests), np.nan)
        return predicted, self._error.ranks(tests, predicted, sds)

    def stage(self) -> Stage:
        """Write the process. Its formula is slow to parse, so the caller makes a model of it only once."""
        data, mean, found = self._data, self._mean, self._error
        written, fitted = formulas(mean, self._variance, self._typical), self.predict(data)
        predicted = {"training": fitted} | ({"held_out": found.held_out} if found else {})
        if not self._parent:  # its screening has found the outliers already
            # The process bends towards a mistyped test, so that shows best when it is held out.
            data = data.noted(outliers(data, found.held_out, found.sds) if found else outliers(data, fitted))
        report = {
            "method": "gp",
            "settings": _settings(mean, self._seed) | {"folds": min(FOLDS, data.mixes) if found else 0},
            "metrics": {name: metrics(data.y, values).to_dict() for name, values in predicted.items()},
        }
        error = found.stated(written) if found else None
        scatter = error or ModelError(rms(data.y - fitted), additive=not mean.trend.scale.is_root)
        stage = learnt_stage(written.mean, data, scatter, report, MARGIN)
        parameters = mean.trend.parameters(mean.trend_point)
        return replace(
            inherited(stage, self._parent) if self._parent else stage,
            parameters=parameters,
            fixed=tuple(parameters),  # the weights were found for this trend, so a calibration must leave it
            error=error,
            description=f"A trend and a Gaussian process, from {len(data)} tests.",
        )


def _require_enough(data: Dataset) -> None:
    data.require_variation()
    is_study_of_age = data.inputs == (data.age,)
    count = data.mixes if is_study_of_age else min(data.mixes, int(data.batches.max()) + 1)
    if count < LEAST_MIXES:
        raise FitError(
            "few_mixes",
            "A Gaussian process needs {least} mixes or more to learn how mixes differ, and these tests have {count}.",
            "Add mixes, or move a published model to them with {calibrate}.",
            least=LEAST_MIXES,
            count=count,
            calibrate=Function("calibrate"),
        )
    data.require_sizes_within(1e50)


def _held_out(whole: Mean, points: Points, folds: Indices) -> tuple[Floats, Floats]:
    """Return each test's mean and variance from a process that was fitted without its fold."""
    means, variances = np.empty(len(folds)), np.empty(len(folds))
    for fold in range(folds.max() + 1):
        rows = folds == fold
        given = whole.kernel.features, whole.trend, points.take(~rows)
        regression = (
            Regression(*given, whole, WARM_STEPS) if len(folds) > MOST_REFITTED else Regression(*given)
        )
        means[rows], variances[rows] = (
            regression.mean(points.take(rows)),
            regression.variance(points.take(rows)),
        )
    return means, variances


def _settings(mean: Mean, seed: int) -> dict[str, object]:
    kernel, stage = mean.kernel, mean.trend.stage
    return {
        "trend": (stage.name or "given") if stage else "plain",
        "scale": "square root" if mean.trend.scale.is_root else "linear",
        "kernel": kernel.settings._asdict(),
        "lengths": dict(zip(kernel.features.lengths, kernel.lengths.tolist(), strict=True)),
        "centres": len(mean.weights),
        "seed": seed,
    }
