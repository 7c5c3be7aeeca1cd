"""Nonlinear least squares for any formula."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ... import _core, checks
from ...datatypes import Floats
from ...errors import FitError, InputError
from ...model import Model
from ...notes import Option
from ...wording import assignments
from ..data.dataset import Dataset, model_dataset
from ..uncertainty.local import LocalShape, is_additive
from ..uncertainty.residuals import model_error, relative_sd, sandwich_covariance, significant_crossover
from .assembly import inherited, intervals, learnt_stage
from .estimate import Estimate
from .holdout import held_out_shifts
from .least_squares import LARGEST, Minimum, levenberg_marquardt, minpack_point
from .merging import one_stage
from .parametric import ParametricFormula
from .screening import require_units
from .variance_components import VarianceComponents, variance_components

Starts = Mapping[str, float] | Sequence[str] | None
MAX_STEPS = 1000


def fit(
    formula: str | Model,
    table: object,
    target: str,
    parameters: Starts = None,
    *,
    group: str | None = None,
    name: str = "",
    max_steps: int = MAX_STEPS,
) -> Model:
    """Fit the parameters of a formula to tests, by ordinary least squares with exact slopes.

    Parameters
    ----------
    formula : str or Model
        Its other names are columns of `table`. A model keeps its units, conditions, poles and cautions.
    table : dict, pandas, polars or Arrow table
        A test a row. Rows with a missing cell are left out, with a warning.
    target : str
        The column of measured results.
    parameters : dict or list
        Starting values, or just names, which start at 1. For a model they default to all but its splits,
        and start at its own values.
    group : str, optional
        The column that ties specimens of one mix. It changes the intervals and the error, not the values.

    Returns
    -------
    Model
        With the data's ranges, the tests' scatter and the parameters' covariance. Its `report` holds 95%
        intervals and metrics.

    Raises
    ------
    FitError
        If the tests cannot determine every parameter, or the fit does not converge.

    Examples
    --------
    >>> tests = {"x": [1, 2, 3, 4], "y": [2.1, 7.9, 18.2, 31.9]}
    >>> round(fit("a * x**b", tests, "y", {"a": 1, "b": 1}).parameters["b"], 2)
    1.98
    """
    return Fitting(formula, table, target, parameters, group=group, name=name, max_steps=max_steps).model()


@dataclass(frozen=True)
class _Solution(Estimate):
    steps: int
    whitening: Floats
    components: VarianceComponents
    #: The two parts of the parameters' covariance: from the scatter within mixes, and from that between them.
    within: Floats
    between: Floats


class Fitting:
    """A formula and its tests, read and checked. The arguments are those of `fit`."""

    def __init__(
        self,
        formula: str | Model,
        table: object,
        target: str,
        parameters: Starts,
        *,
        group: str | None,
        name: str = "",
        max_steps: int = MAX_STEPS,
    ) -> None:
        self._name, self._group = name, group
        self._max_steps = checks.whole(Option("max_steps"), max_steps, 1, 10**9)
        model, names = _starting_model(formula, parameters)
        self.data = model_dataset(table, target, model, group=group)
        require_units(model.quantities.values(), self.data)
        self.data.require_sizes_within(LARGEST)
        self._stage = one_stage(model, self.data.columns)
        self._parametric = ParametricFormula(self._stage, names)
        self.unit = self._stage.output.unit or self.data.quantity(target).unit

    def estimate(self, data: Dataset) -> _Solution:
        """Fit the formula to `data`, which is all of the tests or some."""
        parametric, names = self._parametric, self._parametric.names
        if len(data) <= len(names):
            cause = "{rows} tests cannot give {count} parameters and their error."
            cure = "Add tests, write numbers for some parameters, or calibrate a published model."
            raise FitError("few_tests", cause, cure, rows=len(data), count=len(names))
        minimum, whitening = _solve(parametric, data, self._max_steps)
        fitted, slopes = parametric(data.x, minimum.point)
        residuals, basis = fitted - data.y, (whitening.T @ slopes.T).T

        crossover = significant_crossover(residuals, fitted)
        sds = relative_sd(fitted, crossover)
        components = variance_components(residuals / sds, basis, data.groups)
        within, between = (
            whitening @ part @ whitening.T
            for part in sandwich_covariance(basis, sds, data.groups, components.within, components.between)
        )
        sd = np.sqrt(components.within + components.between)
        dof = components.dof(components.within, components.between)
        level = model_error(sd, crossover, dof, is_additive(data, fitted), names, within + between)
        shifts = held_out_shifts(basis, residuals, data.groups)
        held_out = None if shifts is None else fitted + shifts
        error = LocalShape(data, fitted if held_out is None else held_out, sds).with_level(level)
        return _Solution(
            parametric,
            minimum.point,
            error,
            fitted,
            held_out,
            minimum.steps,
            whitening,
            components,
            within,
            between,
        )

    def model(self) -> Model:
        data, stage, found = self.data, self._stage, self.estimate(self.data)
        start = found.parametric.named(found.parametric.start)
        report = {
            "method": "fit",
            "settings": {"start": start, "group": self._group, "steps": found.steps},
            "metrics": found.metrics(data),
            "parameters": _intervals(found, data),
            "standard_errors": _kind_of_standard_errors(found),
        }
        error = found.error.stated(stage.formula)
        fitted = replace(
            inherited(learnt_stage(stage.formula, data, error, report), stage),
            parameters={**stage.parameters, **found.parameters},
            fixed=tuple(each for each in stage.fixed if each not in start),
            name=self._name,
            description=f"Fitted by least squares to {len(data)} tests.",
        )
        return Model.from_stages([fitted])


def _intervals(found: _Solution, data: Dataset) -> dict[str, dict[str, float]]:
    dofs = map(found.components.dof, found.within.diagonal(), found.between.diagonal())
    estimates = intervals(found.parameters, found.within + found.between, dofs)
    residuals = found.fitted - data.y
    variance = residuals @ residuals / (len(data) - len(estimates))
    classical = np.sqrt(variance * np.square(found.whitening).sum(axis=1))
    for estimate, stderr in zip(estimates.values(), classical.tolist(), strict=True):
        estimate["classical_stderr"] = stderr
    return estimates


def _kind_of_standard_errors(found: _Solution) -> str:
    causes = {
        "the tests of one mix agree": found.components.between,
        "the scatter grows with the result": found.error.level.cov,
    }
    allowed = " and ".join(cause for cause, applies in causes.items() if applies)
    return f"sandwich, since {allowed}" if allowed else "classical"


def _starting_model(formula: str | Model, parameters: Starts) -> tuple[Model, tuple[str, ...]]:
    """The model at its starting values, and the parameters to fit."""
    if isinstance(formula, Model) and parameters is None:
        fixed = {name for stage in formula.stages for name in stage.fixed}
        parameters = [name for name in formula.parameters if name not in fixed]
    if not parameters or isinstance(parameters, str):
        cause = "Name the parameters to fit, with starting values: {example}."
        raise InputError("no_parameters", cause, example=Option("parameters", {"a": 0.3, "b": 0.7}))
    starts = dict(parameters) if isinstance(parameters, Mapping) else {}
    names = tuple(dict.fromkeys(parameters))
    if not isinstance(formula, Model):
        return Model(formula, dict.fromkeys(names, 1.0) | starts), names
    checks.require_known(Option("parameters"), names, formula.parameters)
    return formula.with_parameters(**starts), names


def _solve(parametric: ParametricFormula, data: Dataset, max_steps: int) -> tuple[Minimum, Floats]:
    """Return the minimum and its `_whitening`."""

    def residuals(values: Floats) -> tuple[Floats, Floats]:
        predicted, slopes = parametric(data.x, values)
        return predicted - data.y, slopes

    def factor_at(values: Floats) -> Floats:
        predicted, slopes = parametric(data.x, values)
        return _core.fitting.triangular_factor(slopes, predicted - data.y)

    def solved(start: Floats) -> tuple[Minimum, Floats]:
        minimum = levenberg_marquardt(factor_at, start, max_steps)
        _require_convergence(minimum, parametric, data)
        return minimum, _whitening(minimum, parametric, data)

    try:
        return solved(parametric.start)
    except FitError as error:
        if error.code != "undefined_start":
            with suppress(FitError):
                return solved(minpack_point(residuals, parametric.start, max_steps))
        raise


def _require_convergence(minimum: Minimum, parametric: ParametricFormula, data: Dataset) -> None:
    if minimum.converged:
        return
    undefined = ~np.isfinite(np.column_stack(parametric(data.x, minimum.point))).all(axis=1)
    if undefined.any():
        raise FitError(
            "undefined_start",
            "At the starting values, the formula or its slope is undefined for {count} of {rows} rows, "
            "first at index {row} ({inputs}).",
            "Start elsewhere, or leave those rows out.",
            count=int(undefined.sum()),
            rows=len(data),
            row=data.rows[undefined][0],
            inputs=assignments(dict(zip(data.inputs, data.x[undefined][0], strict=True))),
        )
    cause = "The fit did not converge; after {steps} steps it had reached {reached}."
    cure = "Start nearer the answer or, if a parameter runs off to where the formula is undefined, use fewer."
    reached = assignments(parametric.named(minimum.point))
    raise FitError("not_converged", cause, cure, steps=minimum.steps, reached=reached)


def _whitening(minimum: Minimum, parametric: ParametricFormula, data: Dataset) -> Floats:
    """The matrix that makes the slopes orthonormal. It exists only if the tests determine every parameter."""
    square = minimum.factor[:-1, :-1]
    units = np.sqrt(np.square(square).sum(axis=0))
    _, singular, right = np.linalg.svd(square / np.where(units > 0, units, 1))
    undetermined = (singular <= 1e-9 * singular[0]) @ right**2 > 1e-6
    # A slope that has died away leaves its parameter as free as no slope does.
    size = np.maximum(np.abs(minimum.point), np.abs(parametric.start))
    undetermined |= (parametric.start != 0) & (units * size < 1e-12 * np.sqrt(data.y @ data.y))
    if undetermined.any():
        free = dict(compress(parametric.named(minimum.point).items(), undetermined))
        raise FitError(
            "unidentifiable",
            "The tests cannot determine {names:quoted}: other values fit as well as {reached}.",
            "{constant:quoted} did not vary.",
            "Write a number in the place of one, add tests that differ more, or start elsewhere.",
            names=list(free),
            reached=assignments(free),
            constant=data.constant or None,
        )
    whitening: Floats = right.T / singular / units[:, None]
    return whitening
