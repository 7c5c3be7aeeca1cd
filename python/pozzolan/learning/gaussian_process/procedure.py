"""From a table to a Gaussian process model: the checks, the held-out error and the report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from ...datatypes import Floats, Indices
from ...errors import FitError
from ...model import Model, require_model
from ...model.shapes import unused_stem
from ...model.stage import ModelError, Stage
from ...notes import Function
from ..calibration.assembly import inherited, learnt_stage
from ..calibration.screening import outliers, screened
from ..data.dataset import Dataset, as_dataset
from ..data.roles import find_binder
from ..data.splits import fold_numbers
from ..metrics import metrics
from ..statistics import rms
from ..uncertainty.local import LocalShape, allowing_for_reuse
from ..uncertainty.residuals import model_error
from .features import Features, Points
from .inducing import inducing_points, weighted_by_all
from .regression import Mean, Regression
from .trends import Trend, default_trend, given_trend
from .variance import Variance, probes
from .writing import Formulas, formulas, mixes_of

FOLDS = 5
LEAST_MIXES = 4
#: Above this many tests, a fold starts from the settings of the whole table and takes only `WARM_STEPS`.
MOST_REFITTED, WARM_STEPS = 300, 1
#: Held-out tests may narrow the process's own variance, against a prior that counts as this many mixes.
PRIOR_MIXES = 10
#: Until this many batches repeat a recipe, the sd is at least the lesser of a share of the usual held-out one,
#: and a share of the result.
ENOUGH_REPEATS, HELD_OUT_SHARE, MOST_BATCH_COV = 10, 0.9, 0.07
#: The error grows beyond the tests, so each range may reach past them by this share of their span.
MARGIN = 0.5
_LIBRARIES = ThreadpoolController()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """At these sizes the threads of numpy and of scipy get in each other's way, and they would change the bits."""
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        yield


@_one_blas_thread()
def gp_stage(
    table: object,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    categories: Sequence[str] = (),
    trend: Model | None = None,
    seed: int = 0,
    states_error: bool = True,
) -> Stage:
    """Learn a trend and a Gaussian process. The arguments are those of `train`.

    The formula is long and slow to parse, so the caller makes a model of it once, when the stage is complete.
    """
    data, parent, chosen = _read(table, target, inputs, group, categories, trend)
    numeric = {name: values for name, values in data.columns.items() if name not in data.categories}
    binder = find_binder(numeric)
    chosen = chosen or default_trend(data, binder)
    taken = [*data.inputs, *([chosen.stage.formula, *chosen.stage.parameters] if chosen.stage else [])]
    features = Features(data, binder, unused_stem("gp_", " ".join(taken)))
    points = features.points(data, chosen.scale.forward(data.y))

    inducing = inducing_points(points, seed)
    regression = Regression(features, chosen, inducing)
    mean, mixes = regression.mean, mixes_of(regression.mean)
    probed = probes(features, inducing)
    variance = Variance.fitted(mean.kernel, mixes, probed, regression.variance(probed))
    typical = mean.kernel.settings.batch**2 + mean.kernel.settings.noise**2
    folds = fold_numbers(data.groups, min(FOLDS, int(data.groups.max()) + 1), seed)
    held_out = None
    if inducing is not points:
        mean, predicted = weighted_by_all(mean, points, folds)
        held_out = predicted, variance.at(mean.kernel, mixes, points)
    elif states_error:
        held_out = _held_out(mean, points, folds)

    written, error = formulas(mean, variance, typical), None
    fitted = chosen.scale.moments(mean(points), np.zeros(len(data)), typical)[0]
    scored, sds = {"training": fitted}, None
    if held_out and states_error:
        scored["held_out"], sds = chosen.scale.moments(*held_out, typical)
        error = _error(data, scored["held_out"], sds, written)
        error = error if trend is None else allowing_for_reuse(error, trend, data)
    if not data.screened:
        # The process bends towards a mistyped test, so that shows best when it is held out.
        data = data.noted(outliers(data, scored.get("held_out", fitted), sds))
    report = {
        "method": "gp",
        "settings": _settings(mean, seed) | {"folds": int(folds.max()) + 1 if error else 0},
        "metrics": {name: metrics(data.y, values).to_dict() for name, values in scored.items()},
    }
    stated = error or ModelError(rms(data.y - fitted), additive=not chosen.scale.is_root)
    parameters = chosen.parameters(mean.trend_point)
    stage = learnt_stage(
        written.mean, data, stated, report=report, least_margin=MARGIN, name="gp", parameters=parameters
    )
    # The weights were found for this trend, so a later calibration must leave it as it is.
    stage = replace(inherited(stage, parent) if parent else stage, error=error, fixed=tuple(parameters))
    return replace(stage, description=f"A trend and a Gaussian process, from {len(data)} tests.")


def _read(
    table: object,
    target: str,
    inputs: Sequence[str] | None,
    group: str | None,
    categories: Sequence[str],
    trend: Model | None,
) -> tuple[Dataset, Stage | None, Trend | None]:
    """Return the tests in the order of their batches and, if a model is given, its stage and its trend."""
    models = [] if trend is None else [require_model(trend)]
    data = as_dataset(table, target, inputs, group, categories, models)
    Model("0", inputs=data.inputs)  # refuses a name that no formula can hold
    data = data.take(np.argsort(data.batches, kind="stable"))
    if trend is None:
        return _enough(data), None, None
    parent, data, before = screened(trend, data)
    return _enough(data), parent, given_trend(parent, data, before)


def _enough(data: Dataset) -> Dataset:
    if len(data.constant) == len(data.inputs) or data.y.min() == data.y.max():
        cause = "{target!r}, or every input, is constant in all {rows} rows, so there is nothing to learn."
        raise FitError("all_constant", cause, "Add tests that differ.", target=data.target, rows=len(data))
    is_study_of_age = data.inputs == (data.age,)
    count = min(data.groups.max(), np.inf if is_study_of_age else data.batches.max()) + 1
    if count < LEAST_MIXES:
        raise FitError(
            "few_mixes",
            "A Gaussian process needs {least} mixes or more to learn how mixes differ, and these tests have {count}.",
            "Add mixes, or move a published model to them with {calibrate}.",
            least=LEAST_MIXES,
            count=int(count),
            calibrate=Function("calibrate"),
        )
    data.require_sizes_within(1e50)
    return data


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


def _error(data: Dataset, held_out: Floats, sds: Floats, written: Formulas) -> ModelError:
    """Scale the process's own sd, which is `sds` for the held-out tests, to what their residuals show."""
    additive, (*lines, sd) = bool(data.y.min() <= 0), written.sd.splitlines()
    if data.batches.max() - data.recipes.max() < ENOUGH_REPEATS:
        # With one batch of each recipe, the process may take a batch's luck for its recipe's, and be too sure there.
        sizes, size = (rms(data.y), repr(rms(data.y))) if additive else (held_out, written.result)
        least = min(HELD_OUT_SHARE * np.median(sds / sizes), MOST_BATCH_COV / rms((data.y - held_out) / sds))
        sds, sd = np.maximum(sds, least * sizes), f"max({sd}, {least:.4g}*{size})"
    shape = LocalShape(data, held_out, sds, formula=written.mean)
    (factor, dof), mixes, usual = shape.student(additive), data.groups.max() + 1, rms(sds)
    factor = max(factor, np.sqrt((mixes * factor**2 + PRIOR_MIXES) / (mixes + PRIOR_MIXES)))
    error = model_error(usual * factor, np.inf, dof, additive)
    return shape.applied(replace(error, local="\n".join([*lines, f"{sd}/{usual!r}"])))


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
