"""Moving a published model to a laboratory's own tests."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pozzolan.errors import FitError, InputError
from pozzolan.formula.text import number_text
from pozzolan.learning.assembly import account, intervals, result_cap, tested_mixes
from pozzolan.learning.coordinates import coordinates
from pozzolan.learning.data import Dataset, Floats, Indices, mix_codes, read_tests, warn
from pozzolan.learning.holdout import fit_metrics, held_out_shifts
from pozzolan.learning.scatter import likely_knee, model_error, profile, rms
from pozzolan.learning.scores import metrics
from pozzolan.learning.shrinkage import Shrunk, shrunk_fit
from pozzolan.learning.template import one_stage, scaled
from pozzolan.model import Model
from pozzolan.model.equation import SLACK
from pozzolan.model.stage import Caution, ModelError, Quantity, Stage

#: Labs differ, but by a factor past this it is likelier that their units do.
OTHER_UNIT = 5
_BEYOND = "is beyond the tests that the model was calibrated to"


def calibrate(model: Model, table: Any, target: str, *, group: str | None = None, name: str = "") -> Model:
    """Move `model` to a laboratory's tests, of which three will do.

    The result is `scale*model + offset`. The model's own parameters move too, as far as the tests support;
    never a split, a pole, or what only a constant column could tell.

    Parameters
    ----------
    model : Model
        A chain becomes one stage.
    table : dict, pandas, polars or Arrow table
        A test a row, with a column for each input. Rows with a missing cell, or that break one of the
        model's conditions, are left out with a warning.
    target : str
        The column of measured results, in the model's unit.
    group : str, optional
        The column that ties specimens of one mix. By default, tests that differ only in `age` are tied.

    Returns
    -------
    Model
        With the lab's error and the parameters' uncertainty, which `propagate` uses. It is valid where
        `model` is and as far as the tests reach, with a caution beyond the tests. `report` tells what moved.
    """
    if not isinstance(model, Model):
        raise InputError(
            f"calibrate takes a Model, such as pz.models.mortar_nlr, not {type(model).__name__}. "
            "For a formula, use pz.fit."
        )
    data = read_tests(table, target, model.inputs, group)
    parent = one_stage(model, data.columns)
    data, before = _usable(parent, data)
    if (distinct := mix_codes(np.column_stack([data.y, data.x])).max() + 1) < 3:
        raise FitError(
            f"A scale, an offset and an error take 3 different tests; there are {distinct}. Add tests."
        )
    ratio = rms(data.y) / rms(before)
    data = _with_doubts(parent, data, ratio)

    stage, scale, offset = scaled(parent)
    space = coordinates(stage, scale, offset, data, ratio)
    cells = _Cells(data)
    fitted = shrunk_fit(partial(space.evaluate, cells.x), cells.y, cells.groups, space.moving, cells.least_sd)
    predicted, slopes = space.evaluate(cells.x, fitted.point)
    values, stretch = space.values(fitted.point)
    covariance = fitted.covariance * np.outer(stretch, stretch)
    sd, knee, dof = cells.scatter(fitted, predicted)
    error = model_error(sd, knee, dof, data.y.min() <= 0, space.template.names, covariance)

    weighted = slopes * space.moving * fitted.weights[:, None]
    shifts = held_out_shifts(weighted, (predicted - cells.y) * fitted.weights, cells.groups, penalty=1)
    shifts = None if shifts is None else (shifts / fitted.weights)[cells.codes]
    estimates = intervals(space.template.named(values), covariance, dof)
    report = {
        "method": "calibrate",
        "settings": {"model": model.name, "group": group},
        "metrics": {
            "before": metrics(data.y, before).to_dict(),
            **fit_metrics(data, predicted[cells.codes], shifts),
        },
        "parameters": {
            key: {**estimate, "before": stage.parameters[key]} for key, estimate in estimates.items()
        },
        "held": space.held,
        "data": account(data),
    }
    stage = _widened(stage, data, error)
    about = f"{model.name or 'A model'}, calibrated to {len(data)} tests."
    stage = replace(
        stage,
        output=stage.output if 1 / OTHER_UNIT < ratio < OTHER_UNIT else replace(stage.output, unit=""),
        parameters={**stage.parameters, **space.template.named(values)},
        error=error,
        name=name or f"{model.name.removesuffix('_calibrated')}_calibrated".lstrip("_"),
        description=f"{about} Before that: {stage.description}" if stage.description else about,
        report=report,
    )
    return Model.from_stages([stage])


class _Cells:
    """The means of replicate specimens, which share the equation's misfit and so count once in the fit."""

    def __init__(self, data: Dataset) -> None:
        self.codes: Indices = mix_codes(np.column_stack([data.x, data.groups]))
        if self.codes.max() < 2:  # too few means to show any scatter
            self.codes = np.arange(len(data))
        first, counts = np.unique(self.codes, return_index=True, return_counts=True)[1:]
        self.x, self.groups = np.asfortranarray(data.x[first]), data.groups[first]
        self.y: Floats = np.bincount(self.codes, data.y) / counts
        self._within = data.y - self.y[self.codes]
        self._within_dof = len(data) - len(counts)
        #: The part of the specimens' variance that is left in a mean.
        self._left = float(np.mean(1 / counts))
        self.least_sd = LEAST * float(
            np.sqrt(self._left * (self._within @ self._within) / max(self._within_dof, 1))
        )

    def scatter(self, fitted: Shrunk, predicted: Floats) -> tuple[float, float, float]:
        """The sd, knee and degrees of freedom of one new specimen of a new mix."""
        knee = likely_knee((self.y - predicted)[self.codes] + self._within, predicted[self.codes])
        spread = profile(predicted, knee)
        of_means = (fitted.noise.sd * rms(fitted.spread / spread)) ** 2
        if not self._within_dof:
            return np.sqrt(of_means), knee, fitted.noise.dof
        averaged_away = (1 - self._left) * np.sum((self._within / spread[self.codes]) ** 2) / self._within_dof
        variance = of_means + averaged_away
        dof = variance**2 / (of_means**2 / fitted.noise.dof + averaged_away**2 / self._within_dof)
        return np.sqrt(variance), knee, dof


LEAST = 0.7


def _usable(stage: Stage, data: Dataset) -> tuple[Dataset, Floats]:
    """Leave out the tests that no calibration could answer for, and predict the rest."""
    output, floor = stage.output, stage.output.floor
    if floor is not None:
        data = data.without(data.y <= floor, f"a measured {output.name} must be above {floor:g}")
    for quantity in stage.inputs:
        if quantity.floor is not None and quantity.floor >= 0:
            data = data.without(data.columns[quantity.name] < 0, f"{quantity.name} cannot be negative")
    unbounded = tuple(replace(quantity, range=None) for quantity in stage.inputs)
    check = Model.from_stages(
        [replace(stage, inputs=unbounded, output=replace(output, floor=None), cap=None)]
    ).check(data.columns)
    if not check.valid.all():
        data = data.without(~check.valid, check.explain(int(check.codes[~check.valid][0])))
    before = check.value[check.valid]
    if not before.any():
        raise FitError("The model gives 0 for every test, so no scale can move it. Check its parameters.")
    return data, before


def _with_doubts(stage: Stage, data: Dataset, ratio: float) -> Dataset:
    """Warn of columns that look to be in another unit."""
    doubts = []
    for quantity, values in zip(stage.inputs, data.x.T, strict=True):
        low, high = quantity.range or (-np.inf, np.inf)
        far = values[np.maximum(low - values, values - high) > 2 * (high - low)]
        if len(far) and high > low:
            doubts.append(
                f"{quantity.name} reaches {far[0]:g}, far outside the model's {low:g} to {high:g}. "
                "Check its unit and its cells."
            )
    if stage.output.unit and not 1 / OTHER_UNIT < ratio < OTHER_UNIT:
        doubts.append(
            f"The tests are {ratio:.3g} times the model's results, so they may not be in "
            f"{stage.output.unit}. The calibrated model answers in the tests' unit."
        )
    for doubt in doubts:
        warn(doubt)
    return replace(data, notes=(*data.notes, *doubts))


def _widened(stage: Stage, data: Dataset, error: ModelError) -> Stage:
    """Stretch the stage's validity over the tests, and caution against going beyond them."""
    cautions = [caution for caution in stage.cautions if _BEYOND not in caution.message]
    for name, values in data.columns.items():
        low, high = float(values.min()), float(values.max())
        ends = [
            number_text(float(f"{end:.8g}")) for end in (low - SLACK * abs(low), high + SLACK * abs(high))
        ]
        reach = f"{low:g} to {high:g}" if low < high else f"{low:g} only"
        cautions.append(Caution(f"{name} < {ends[0]} or {name} > {ends[1]}", f"{name} {_BEYOND} ({reach})"))
    return replace(
        stage,
        inputs=tuple(map(_stretched, stage.inputs, data.x.T)),
        output=replace(_stretched(stage.output, data.y), floor=stage.output.floor),
        cautions=tuple(cautions),
        cap=None if stage.cap is None else max(stage.cap, result_cap(data, error)),
        cap_advice="",
        tested=tested_mixes(data.x),
    )


def _stretched(quantity: Quantity, values: Floats) -> Quantity:
    low, high = float(values.min()), float(values.max())
    return replace(
        quantity,
        range=quantity.range and (min(quantity.range[0], low), max(quantity.range[1], high)),
        mean=float(values.mean()),
        floor=None if quantity.floor is None else min(quantity.floor, low),
    )
