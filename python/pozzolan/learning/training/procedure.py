"""From a table to a trained model: the checks, the held-out error and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ... import checks
from ...datatypes import Floats, Indices, Tabular
from ...errors import FitError, InputError, PozzolanWarning, warn
from ...model import Model, Stage, require_model
from ...notes import Function, Option
from ...progress import Progress, reporting
from ..calibration.assembly import learnt_stage, result_floor
from ..calibration.screening import screened
from ..data.dataset import Dataset, as_dataset
from ..data.splits import kfold
from ..metrics import scored
from ..statistics import rms
from ..uncertainty.local import held_out_error
from ..uncertainty.residuals import residual_error
from .equation import Equation
from .front import EquationFront
from .labels import Labels
from .methods import METHODS, network_size
from .settings import Settings, in_effect, require_settings
from .shape import described
from .trainer import LARGEST, Trainer, varying_inputs

if TYPE_CHECKING:
    from ..gaussian_process.procedure import Process

FOLDS = 5
_LM = Option("optimizer", "lm")


def train(
    method: str,
    table: Tabular,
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
        A limit on the training, folds included. The best formula so far is returned. A tree or a Gaussian
        process is always finished.
    folds : int, optional
        How many of five folds to hold out in turn, retraining for each. By default, all.
        With 0 the model states no error. A Gaussian process holds out all or none.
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
    options |= {"preset": preset, "seed": seed, "seconds": seconds, "threads": threads}
    training = Training(
        method, table, target, inputs, group, categories, units, unit, name, folds, progress, **options
    )
    return training.model(training.data)


def train_front(
    method: str,
    table: Tabular,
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
    **options: object,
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
    checks.choice(Option("method"), method, ("gep", "mep"))
    return Training(
        method, table, target, inputs, group, categories, units, unit, name, folds, progress, **options
    ).front()


class Training:
    """A method and its tests, read and checked. The arguments are those of `train`.

    It can then learn from `data`, from some of its tests, or from some of its inputs.
    """

    def __init__(
        self,
        method: str,
        table: object,
        target: str,
        inputs: Sequence[str] | None,
        group: str | None,
        categories: Sequence[str] = (),
        units: Mapping[str, str] | None = None,
        unit: str | None = None,
        name: str | None = None,
        folds: int | None = None,
        progress: Progress = False,
        **options: object,
    ) -> None:
        self._method = checks.choice(Option("method"), method, (*METHODS, "gp"))
        self._options, self._progress = options, progress
        self._folds = FOLDS if folds is None else checks.whole(Option("folds"), folds, 0, FOLDS)
        self._seed = checks.whole(Option("seed"), options.get("seed", 0))
        self._trend: Model | None = None
        self._parent: Stage | None = None
        if method == "gp":
            self._trend = _trend(options)
        else:
            self._trainer()  # refuses a bad setting before the table is read
        self.data = as_dataset(table, target, inputs, group, categories, [self._trend] if self._trend else [])
        self.data.require_formula_names()
        if self._trend:
            self._parent, self.data, _ = screened(self._trend, self.data)
        self._labels = Labels.checked(self.data.inputs, target, units, unit, name or method)
        known = self._parent.output.unit if self._parent else ""
        self.unit = self._labels.units.get(target, known or self.data.quantity(target).unit)

    def model(self, data: Dataset) -> Model:
        if self._method == "gp":
            return Model.from_stages([self._labels.applied(self.process(data).stage())])
        trained = _Trained(self._trainer(), data, self._labels, self._folds, self._progress)
        return trained.model(trained.learnt.chosen)

    def front(self) -> EquationFront:
        trainer = self._trainer()
        if not trainer.settings["refine"]:
            cause = "The published algorithms find one equation, not a front."
            cure = "Pass {refine}, or use {train}."
            raise InputError("no_front", cause, cure, refine=Option("refine", True), train=Function("train"))
        trained = _Trained(trainer, self.data, self._labels, self._folds, self._progress)
        front, chosen = trained.learnt.front, trained.learnt.chosen
        equations = front if chosen is front[0] else front[1:]  # the first is the mean, which is no equation
        models = list(map(trained.model, equations))
        return EquationFront(models, models[equations.index(chosen)])

    def equation(self, data: Dataset) -> Equation:
        """Return the equation that `model` would have, without the work of making a model of it."""
        trainer, dropped = self._trainer(), {*self.data.inputs} - {*data.inputs}
        for option in ("increasing", "decreasing"):
            trainer.settings[option] = [name for name in trainer.settings[option] if name not in dropped]
        trained = _Trained(trainer, data, self._labels, 0, self._progress)
        trained.fitted(trained.learnt.chosen)  # refuses an equation that is of no use
        return trained.learnt.chosen

    def process(self, data: Dataset) -> "Process":
        from ..gaussian_process.procedure import Process  # it loads much of scipy

        with reporting(self._progress, "Training gp") as report:
            process = Process(data, self._parent, self._trend, self._seed, states_error=self._folds > 0)
            if report:
                report(1.0)
        return process

    def _trainer(self) -> Trainer:
        return Trainer(self._method, **self._options)


def _trend(options: Mapping[str, object]) -> Model | None:
    """Check the options of a Gaussian process. It is always finished, and on one thread."""
    given = {name: value for name, value in options.items() if name != "preset" or value}
    require_settings("gp", given.keys() - {"seed", "seconds", "threads"}, ["trend"])
    return None if options.get("trend") is None else require_model(options["trend"])


class _Trained:
    """What a trainer has learnt from all rows and from each fold, of which models can be made."""

    def __init__(
        self, trainer: Trainer, data: Dataset, labels: Labels, folds: int, progress: Progress
    ) -> None:
        _require_enough(data, trainer.settings)
        self.trainer, self.data, self.labels = trainer, data, labels
        self.trials = _trials(data, folds)
        self.learnt = trainer.learn(data, [training for training, _ in self.trials], progress)

    def fitted(self, equation: Equation) -> Floats:
        """Predict the tests that the equation was learnt from, and refuse one that is of no use."""
        data, fitted = self.data, equation.predict(self.data)
        if not np.isfinite(fitted).all():
            cause = "{method!r} found no formula that is defined on every row."
            raise FitError("no_formula", cause, "Allow more generations.", method=self.trainer.method)
        if (
            self.trainer.settings.get("optimizer") == "backpropagation"
            and rms(fitted - data.y) > data.y.std()
        ):
            cause = "Backpropagation did not converge: the network fits worse than the mean."
            remedy = "Lower learning_rate or momentum, raise epochs, or use {lm}."
            raise FitError("diverged", cause, remedy, lm=_LM)
        return fitted

    def model(self, equation: Equation) -> Model:
        data, trainer, fitted = self.data, self.trainer, self.fitted(equation)
        scores = {"training": scored(data.y, fitted)}
        held_out = self._held_out(equation) if self.trials else fitted
        known = np.isfinite(held_out)
        if self.trials:
            scores["held_out"] = scored(data.y[known], held_out[known])
        report = {
            "method": trainer.method,
            **({"nodes": equation.nodes} if equation.nodes else {}),
            "settings": {"preset": trainer.preset, **in_effect(trainer.settings), "folds": len(self.trials)},
            "shape": described(self.learnt.shape) | {"notes": list(map(str, self.learnt.notes))},
            "metrics": {name: each.to_dict() for name, each in scores.items()},
        }
        if self.trials:
            error = held_out_error(data, held_out).stated(equation.formula)
        else:
            error = residual_error(data.y, fitted)  # it sets the limits of the result, and is not stated
        stage = learnt_stage(equation.formula, data, error, report)
        # An equation is proven to stay above 0, or is held at a floor. A tree or a network may fall to 0.
        floor = equation.floor if equation.nodes else result_floor(data, error)
        stage = replace(
            stage,
            parameters=equation.parameters,
            output=replace(stage.output, floor=floor or stage.output.floor),
            error=error if self.trials else None,
        )
        return Model.from_stages([self.labels.applied(stage)])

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
    data.require_variation()


def _trials(data: Dataset, count: int) -> list[tuple[Indices, Indices]]:
    """The training and testing rows of the folds to hold out, which are the same for every seed."""
    if count == 0:
        return []
    if data.mixes < 2:
        cause = "All rows are of one group, so none can be held out."
        raise FitError("one_group", cause, "Add mixes, or pass {folds}.", folds=Option("folds", 0))
    return kfold(data, min(FOLDS, data.mixes), seed=0)[:count]
