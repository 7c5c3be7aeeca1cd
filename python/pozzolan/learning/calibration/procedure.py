"""Moving a published model to a laboratory's own tests."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...datatypes import Floats
from ...errors import InputError
from ...formula.printer import number_text
from ...model import Model
from ...model.equation import SLACK
from ...model.stage import Caution, ModelError, Quantity, Stage
from ...notes import Function
from ..data.dataset import Dataset, Span, model_dataset
from ..metrics import scored
from ..statistics import rounded
from ..uncertainty.local import LocalShape
from ..uncertainty.residuals import model_error, relative_sd
from .assembly import account, intervals, margins, result_cap, result_floor
from .estimate import Estimate
from .holdout import held_out_shifts
from .hull import tested_mixes
from .posterior import fit_posterior
from .prior import Prior, build_prior
from .replicates import Replicates
from .screening import in_another_unit, screened

_BEYOND = "is beyond the tests that the model was calibrated to"


def calibrate(model: Model, table: object, target: str, *, group: str | None = None, name: str = "") -> Model:
    """Move `model` to a laboratory's tests, of which three will do.

    The result is `scale*model + offset`. The model's own parameters move too, as far as the tests support;
    never a split, a pole, or what only a constant column could tell.

    Parameters
    ----------
    model : Model
        A chain becomes one stage.
    table : dict, pandas, polars or Arrow table
        A test a row, with a column for each input. Rows with a missing cell, or on a pole of the model, are left
        out with a warning.
    target : str
        The column of measured results, in the model's unit.
    group : str, optional
        The column that ties specimens of one mix. By default, the mixes are found from the table.

    Returns
    -------
    Model
        With the lab's error and the parameters' uncertainty, which `propagate` uses. It is valid where
        `model` is and as far as the tests reach, with a caution beyond the tests. `report` tells what moved.
    """
    if not isinstance(model, Model):
        cause = "calibrate takes a Model, such as a published one, not {kind}."
        cure = "For a formula, use {fit}."
        raise InputError("not_a_model", cause, cure, kind=type(model).__name__, fit=Function("fit"))
    return Calibration(model, table, target, group=group, name=name).model()


@dataclass(frozen=True)
class _Solution(Estimate):
    prior: Prior
    covariance: Floats
    dof: float


class Calibration:
    """A model and its tests, read and screened. The arguments are those of `calibrate`."""

    def __init__(
        self, model: Model, table: object, target: str, *, group: str | None, name: str = ""
    ) -> None:
        self._model, self._name, self._group = model, name, group
        self._parent, self.data, self._before = screened(
            model, model_dataset(table, target, model, group=group)
        )
        self.unit = "" if in_another_unit(self._parent, self.data, self._before) else self._parent.output.unit

    def estimate(self, data: Dataset) -> _Solution:
        """Move the model to `data`, which is all of the tests or some."""
        prior, means = build_prior(self._parent, data), Replicates(data)
        posterior = fit_posterior(
            partial(prior.evaluate, means.x),
            means.y,
            means.groups,
            prior.moving,
            means.counts,
            means.least_sd,
        )
        values, stretch = prior.values(posterior.point)
        covariance = posterior.covariance * np.outer(stretch, stretch)
        sd, crossover, dof = means.scatter(posterior)
        level = model_error(sd, crossover, dof, data.result.low <= 0, prior.parametric.names, covariance)

        residuals = (posterior.predicted - means.y) * posterior.weights
        # The prior determines every parameter, whichever fold is left out.
        shifts = held_out_shifts(posterior.basis, residuals, means.groups, margin=0)
        fitted = posterior.predicted[means.codes]
        held_out = None if shifts is None else fitted + (shifts / posterior.weights)[means.codes]
        ranges = {quantity.name: quantity.range for quantity in self._parent.inputs}
        sds = relative_sd(fitted, crossover)
        shape = LocalShape(data, fitted if held_out is None else held_out, sds, ranges=ranges)
        error = shape.with_level(level, of_strength=True).allowing_for_reuse(self._model, data)
        return _Solution(prior.parametric, values, error, fitted, held_out, prior, covariance, dof)

    def model(self) -> Model:
        data, found = self.data, self.estimate(self.data)
        stage, parameters, old_name = found.prior.stage, found.parameters, self._model.name
        estimates = intervals(parameters, found.covariance, [found.dof] * len(parameters))
        report = {
            "method": "calibrate",
            "settings": {"model": old_name, "group": self._group},
            "metrics": {"before": scored(data.y, self._before).to_dict()} | found.metrics(data),
            "parameters": {name: estimates[name] | {"before": stage.parameters[name]} for name in parameters},
            "held": found.prior.held,
            "data": account(data),
        }
        # What the description said of calibrating, as advice or as history, no longer holds.
        about = [each for each in re.split(r"(?<=\.) ", stage.description) if "calibrat" not in each.lower()]
        widened = _widened(stage, data, found.error.stated(stage.formula))
        calibrated = replace(
            widened,
            parameters={**stage.parameters, **parameters},
            output=replace(widened.output, unit=self.unit),
            name=self._name or f"{old_name.removesuffix('_calibrated')}_calibrated".lstrip("_"),
            description=" ".join([*about, f"Calibrated to a lab's {len(data)} tests."]).strip(),
            report=report,
        )
        return Model.from_stages([calibrated])


def _widened(stage: Stage, data: Dataset, error: ModelError) -> Stage:
    """Stretch the stage's validity over the tests, and caution against going beyond them."""
    cautions = [caution for caution in stage.cautions if _BEYOND not in caution.message]
    for name, (low, high, _) in data.spans.items():
        ends = [number_text(rounded(end, 8)) for end in (low - SLACK * abs(low), high + SLACK * abs(high))]
        reach = f"{low:g} to {high:g}" if low < high else f"{low:g} only"
        cautions.append(Caution(f"{name} < {ends[0]} or {name} > {ends[1]}", f"{name} {_BEYOND} ({reach})"))
    floor = stage.output.floor
    if floor is not None and floor > 0:  # it must follow the new scale
        floor = max(floor, result_floor(data, error))
    return replace(
        stage,
        inputs=tuple(map(_stretched, stage.inputs, data.spans.values())),
        output=replace(_stretched(stage.output, data.result), floor=floor),
        cautions=tuple(cautions),
        cap=None if stage.cap is None else max(stage.cap, result_cap(data, error, margins(data))),
        cap_advice="",
        error=error,
        tested=tested_mixes(data.x),
    )


def _stretched(quantity: Quantity, tested: Span) -> Quantity:
    low, high, mean = tested
    return replace(
        quantity,
        range=quantity.range and (min(quantity.range[0], low), max(quantity.range[1], high)),
        mean=mean,
        floor=None if quantity.floor is None else min(quantity.floor, low),
    )
