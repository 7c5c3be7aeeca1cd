"""From a table to a trained model: the checks, the held-out error and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import checks
from ...datatypes import Floats, Indices, Tabular
from ...errors import FitError, InputError, PozzolanWarning, warn
from ...model import Model, require_model
from ...notes import Function, Option
from ...progress import Progress
from ..calibration.assembly import learnt_stage, result_floor
from ..data.dataset import Dataset, as_dataset
from ..data.splits import kfold
from ..metrics import metrics
from ..uncertainty.local import held_out_error
from ..uncertainty.residuals import residual_error
from .equation import Equation
from .front import EquationFront
from .labels import Labels
from .methods import METHODS, network_size
from .settings import Settings, in_effect, require_settings
from .shape import described
from .trainer import LARGEST, Trainer, varying_inputs

FOLDS = 5
_LM = Option("optimizer", "lm")


def train(
    method: str,
    table: Tabular | Dataset,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    categories: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    unit: str | None = None,
    name: str | None = None,
    preset: str | None = None,
    seed: int = 0,
    seconds: float | None = None,
    folds: int | None = None,
    threads: int | None = None,
    progress: Progress = False,
    **options: object,
) -> Model:
    """Learn a formula for `target` from all rows of `table`, and measure its error on held-out rows.

    Parameters
    ----------
    method : {"gep", "mep", "m5p", "ann", "gp"}
        Gene or Multi Expression Programming, an M5' model tree, a network with one hidden layer, or a
        trend with a Gaussian process. The only option of "gp" is `trend`, a model to start from.
    inputs : sequence of str, optional
        By default, the columns of numbers that describe the mix: no labels, years or other results.
    group : str, optional
        The column that ties specimens of one mix, which are held out together.
    categories : sequence of str, optional
        Columns of labels, such as the plant, each of which becomes one input.
    units, unit, name : optional
        The units of any inputs and of the target, by column; the target's alone; and the model's name.
    preset : {None, "paper"}
        "paper" gives the published algorithm and settings in place of our defaults.
    seed : int
        The same seed gives the same model on any number of threads, unless `seconds` cuts training short.
    seconds : float, optional
        A limit on the whole call. The best formula so far is returned. A tree is always finished.
    folds : int, optional
        How many of five folds to hold out in turn, retraining for each. By default, all.
        With 0 the model states no error.
    progress : bool or callable
        True for a bar, or a function of the share done.
    **options
        The method's own settings, which `model.report["settings"]` lists. `increasing` and `decreasing` name
        the inputs with which the result must never fall, or never rise. By default the result is also
        positive and never falls with age, unless the tests clearly say otherwise.

    Examples
    --------
    >>> ages = [1, 2, 3, 5, 7, 14, 21, 28, 56, 90]
    >>> tests = {"age": ages, "strength": [8 + 9 * np.log(age) for age in ages]}
    >>> round(train("gep", tests, target="strength", generations=50)(age=10), 2)
    28.72
    """
    if checks.choice(Option("method"), method, (*METHODS, "gp")) == "gp":
        from ..gaussian_process.procedure import gp_stage  # it loads much of scipy

        require_settings(method, options | ({"preset": preset} if preset else {}), ["trend"])
        trend = None if options.get("trend") is None else require_model(options["trend"])
        learnt = gp_stage(
            table,
            target,
            inputs=inputs,
            group=group,
            categories=categories,
            trend=trend,
            seed=seed,
            states_error=folds != 0,
        )
        labels = Labels.checked(
            [each.name for each in learnt.inputs], target, units, unit, name or learnt.name
        )
        return _as_read(Model.from_stages([labels.applied(learnt)]), table, target)
    trainer = Trainer(method, preset=preset, seed=seed, seconds=seconds, threads=threads, **options)
    data = as_dataset(table, target, inputs, group, categories)
    labels = Labels.checked(data.inputs, target, units, unit, name or method)
    training = _Training(trainer, data, labels, folds, progress)
    return _as_read(training.model(training.learnt.chosen), table, target)


def train_front(
    method: str,
    table: Tabular | Dataset,
    target: str,
    *,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    categories: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    unit: str | None = None,
    name: str | None = None,
    folds: int | None = None,
    progress: Progress = False,
    **options: Any,
) -> EquationFront:
    """Learn the best equation of each size in one search, and measure the error of each on held-out rows.

    `method` is "gep" or "mep". The other arguments are those of `train`, which returns the front's `chosen`.

    Examples
    --------
    >>> w_c = np.linspace(0.3, 0.8, 20)
    >>> front = train_front("gep", {"w_c": w_c, "strength": 96 / 7**w_c}, "strength", generations=20)
    >>> front.chosen.report["nodes"], round(front.chosen(w_c=0.5), 1)
    (5, 36.3)
    """
    trainer = Trainer(checks.choice(Option("method"), method, ("gep", "mep")), **options)
    if not trainer.settings["refine"]:
        cause = "The published algorithms find one equation, not a front."
        raise InputError(
            "no_front",
            cause,
            "Pass {refine}, or use {train}.",
            refine=Option("refine", True),
            train=Function("train"),
        )
    data = as_dataset(table, target, inputs, group, categories)
    labels = Labels.checked(data.inputs, target, units, unit, name or method)
    training = _Training(trainer, data, labels, folds, progress)
    front, chosen = training.learnt.front, training.learnt.chosen
    equations = front if chosen is front[0] else front[1:]  # the first is the mean, which is no equation
    models = [_as_read(training.model(each), table, target) for each in equations]
    return EquationFront(models, models[equations.index(chosen)])


def _as_read(model: Model, table: object, target: str) -> Model:
    """Let a table from `read_tests` give the model its units and headers."""
    label = getattr(type(table), "label", None)
    labelled: Model = label(table, model, target) if label else model
    return labelled


class _Training:
    """What a trainer has learnt from all rows and from each fold, of which models can be made."""

    def __init__(
        self, trainer: Trainer, data: Dataset, labels: Labels, folds: int | None, progress: Progress
    ) -> None:
        _require_enough(data, trainer.settings)
        self.trainer, self.data, self.labels = trainer, data, labels
        self.trials = _trials(data, folds)
        self.learnt = trainer.learn(data, [training for training, _ in self.trials], progress)

    def model(self, equation: Equation) -> Model:
        data, trainer = self.data, self.trainer
        fitted = equation.predict(data)
        if not np.isfinite(fitted).all():
            cause = "{method!r} found no formula that is defined on every row."
            raise FitError("no_formula", cause, "Allow more generations.", method=trainer.method)
        scores = {"training": metrics(data.y, fitted)}
        if trainer.settings.get("optimizer") == "backpropagation" and scores["training"]["r2"] < 0:
            cause = "Backpropagation did not converge: the network fits worse than the mean."
            remedy = "Lower learning_rate or momentum, raise epochs, or use {lm}."
            raise FitError("diverged", cause, remedy, lm=_LM)
        held_out = self._held_out(equation) if self.trials else fitted
        known = np.isfinite(held_out)
        if self.trials:
            scores["held_out"] = metrics(data.y[known], held_out[known])
        report = {
            "method": trainer.method,
            **({"nodes": equation.nodes} if equation.nodes else {}),
            "settings": {"preset": trainer.preset, **in_effect(trainer.settings), "folds": len(self.trials)},
            "shape": described(self.learnt.shape) | {"notes": list(map(str, self.learnt.notes))},
            "metrics": {name: each.to_dict() for name, each in scores.items()},
        }
        error = held_out_error(data, held_out) if self.trials else residual_error(data.y, fitted)
        stage = learnt_stage(equation.formula, data, error, report=report, parameters=equation.parameters)
        # An equation is proven to stay above 0, or is held at a floor. A tree or a network may fall to 0.
        if floor := equation.floor if equation.nodes else result_floor(data, error):
            stage = replace(stage, output=replace(stage.output, floor=floor))
        return Model.from_stages([self.labels.applied(stage if self.trials else replace(stage, error=None))])

    def _held_out(self, equation: Equation) -> Floats:
        """Predict each fold by this equation's counterpart that was found without it.

        That of the chosen equation is the fold's own choice. That of another is the best that is no longer.
        """
        predicted = np.full(len(self.data), np.nan)
        for (front, counterpart), (_, testing) in zip(self.learnt.trials, self.trials, strict=True):
            if equation is not self.learnt.chosen:
                counterpart = [each for each in front if (each.nodes or 0) <= (equation.nodes or 0)][-1]
            predicted[testing] = counterpart.predict(self.data.take(testing))
        predicted[~(np.abs(predicted) < LARGEST**2)] = np.nan
        defined = int(np.isfinite(predicted).sum())
        if defined < 2:
            cause = "Too few held-out rows have a prediction to measure the error."
            raise FitError("too_few_held_out", cause, "Add tests, or folds.")
        if left_out := sum(len(testing) for _, testing in self.trials) - defined:
            warn(
                PozzolanWarning(
                    "undefined_held_out",
                    "Left out {count} held-out row{count:plural} from the error: the formula trained without "
                    "them is undefined there.",
                    "With {refine} it never is.",
                    count=left_out,
                    refine=Option("refine", True),
                )
            )
        return predicted


def _require_enough(data: Dataset, settings: Settings) -> None:
    Model("0", inputs=data.inputs)  # refuses a name that no formula can hold, before any work
    varying = len(varying_inputs(data).inputs)
    if len(data) < varying + 2:
        cause = "{rows} rows are too few for {inputs} inputs: even a line has {line} parameters."
        remedy = "Add tests, or choose fewer inputs."
        raise FitError("too_few_rows", cause, remedy, rows=len(data), inputs=varying, line=varying + 1)
    has_no_decay = settings.get("optimizer") == "backpropagation"
    if has_no_decay and len(data) < (size := network_size(varying, settings)):
        cause = "{rows} rows are too few for a network of {size} weights with no weight decay."
        remedy = "Add tests, lower hidden, or use {lm}."
        raise FitError("too_few_rows", cause, remedy, rows=len(data), size=size, lm=_LM)
    if not varying or data.y.min() == data.y.max():
        subject = "{target!r}" if varying else "Every input"
        cause = subject + " is constant in all {rows} rows, so there is nothing to learn."
        raise FitError("all_constant", cause, "Add tests that differ.", target=data.target, rows=len(data))


def _trials(data: Dataset, folds: int | None) -> list[tuple[Indices, Indices]]:
    """The training and testing rows of the folds to hold out, which are the same for every seed."""
    count = FOLDS if folds is None else checks.whole(Option("folds"), folds, 0, FOLDS)
    if count == 0:
        return []
    mixes = len(np.unique(data.groups))
    if mixes < 2:
        cause = "All rows are of one group, so none can be held out."
        raise FitError("one_group", cause, "Add mixes, or pass {folds}.", folds=Option("folds", 0))
    return kfold(data, min(FOLDS, mixes), seed=0)[:count]
