"""The four methods. Each is given tests whose inputs all vary, and returns its equations, shortest first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Floats, Range
from ...errors import FitError
from ...formula.parser import MAX_LENGTH
from ...model.shapes import Linear, Scale, Split, network_formula, tree_formula
from ...notes import Option
from ..data.dataset import Dataset
from ..statistics import rounded
from ..uncertainty.residuals import relative_sd, significant_crossover
from .equation import Equation, equation_of, tree_values
from .settings import DEFAULTS, Settings
from .shape import Shape, directions, is_positive

#: The time of a Levenberg-Marquardt step grows with the cube of the number of weights.
MOST_WEIGHTS = 1000
#: It leaves room for the lines that define indicators.
_LONGEST_TREE = MAX_LENGTH - 10_000
#: The tree that gives the weights is grown on at most this many rows.
_PILOT_ROWS = 2000
#: A weight is the test's sd to minus this power. With 1, short equations would neglect the strongest tests.
_WEIGHT_POWER = 0.75


class Job(NamedTuple):
    """One run of a method."""

    data: Dataset
    settings: Settings
    shape: Shape
    ranges: dict[str, Range]
    seconds: float
    threads: int
    report: Callable[[float], object]

    def options(self) -> Settings:
        """Return what the core reads."""
        functions = self.settings.get("functions", ())
        return self.settings | {
            "ranges": [self.ranges[name] for name in self.data.inputs],
            "directions": directions(self.shape, self.data),
            "positive": is_positive(self.shape),
            "may_be_floored": "max" in functions or functions == DEFAULTS["gep"]["functions"],
            "seconds": self.seconds,
            "threads": self.threads,
            "report": self.report,
        }


def gep(job: Job) -> list[Equation]:
    return _evolve(_core.training.gep, job)


def mep(job: Job) -> list[Equation]:
    return _evolve(_core.training.mep, job)


def _evolve(
    search: Callable[[Floats, Floats, Settings], list[_core.training.Program]], job: Job
) -> list[Equation]:
    data, refine = job.data, job.settings["refine"]
    programs = search(data.x.T, data.y, job.options() | {"weights": _weights(job).tolist() if refine else []})
    return [equation_of(each, data, named=refine) for each in programs]


def _weights(job: Job) -> Floats:
    """Weight each test by its scatter, or the search would spend its nodes on the noise of the strongest.

    A tree gives the level of each result in a moment, whatever the form of the law.
    """
    data = job.data
    some = data.take(np.unique(np.linspace(0, len(data) - 1, _PILOT_ROWS).astype(int)))
    levels = tree_values(
        _tree(job._replace(data=some, settings=DEFAULTS["m5p"], report=lambda done: None)), data
    )
    return relative_sd(levels, significant_crossover(data.y - levels, levels)) ** -_WEIGHT_POWER


def m5p(job: Job) -> list[Equation]:
    """Grow the tree, raising `min_rows` in the settings for as long as it is too large for a formula."""
    tree = _tree(job)
    formula = tree_formula(tree)
    if len(formula) <= _LONGEST_TREE:
        return [Equation(formula, tree=tree)]
    leaves_that_fit = formula.count("\n") / 2 * _LONGEST_TREE / len(formula)
    job.settings["min_rows"] = max(2 * job.settings["min_rows"], int(2 * len(job.data) / leaves_that_fit))
    return m5p(job)


def _tree(job: Job) -> Split | Linear:
    data = job.data
    built: dict[int, Split | Linear] = {}
    for index, node in reversed(list(enumerate(_core.training.model_tree(data.x.T, data.y, job.options())))):
        if model := node.model:
            built[index] = Linear(model[-1], dict(zip(data.inputs, model[:-1], strict=True)))
        else:
            low, high = built[node.low], built[node.low + 1]
            built[index] = Split(data.inputs[node.input], node.threshold, low, high)
    return built[0]


def network_size(inputs: int, settings: Settings) -> int:
    return int(settings["hidden"]) * (inputs + 2) + 1


def ann(job: Job) -> list[Equation]:
    data, hidden, by_lm = job.data, job.settings["hidden"], job.settings["optimizer"] == "lm"
    if (size := network_size(len(data.inputs), job.settings)) > MOST_WEIGHTS:
        cause = "The network has {size:,} weights; the limit is {limit:,}."
        raise FitError(
            "too_many_weights", cause, "Lower hidden, or choose inputs.", size=size, limit=MOST_WEIGHTS
        )

    def scaled(key: str, values: Floats) -> tuple[Scale, Floats]:
        by_sd = by_lm and key not in data.categories  # by its sd, a rare label would escape the weight decay
        scale = Scale(values.mean(), values.std()) if by_sd else Scale.spanning(values.min(), values.max())
        return scale, (values - scale.middle) / scale.half

    inputs = {}
    for name, values in data.columns.items():
        if by_lm and name == data.age and job.ranges[name][0] > 0:  # hydration goes by the logarithm of time
            inputs[f"log({name})"] = np.log(values)
        else:
            inputs[name] = values
    scales, columns = zip(*map(scaled, [*inputs, data.target], [*inputs.values(), data.y]), strict=True)
    weights = _core.training.network(np.array(columns[:-1]), columns[-1], job.options())
    if not weights:
        cause = "Backpropagation did not converge at any rate."
        raise FitError("diverged", cause, "Lower momentum, or use {lm}.", lm=Option("optimizer", "lm"))
    layers = [np.reshape(weights[: -hidden - 1], (hidden, -1)).tolist(), [weights[-hidden - 1 :]]]
    knee = _knee(data.y) if is_positive(job.shape) else None
    return [Equation(network_formula(dict(zip(inputs, scales[:-1], strict=True)), layers, scales[-1], knee))]


def _knee(results: Floats) -> float:
    """Choose the bend of a positive network so small that it moves a usual result by under 0.01%."""
    return rounded(0.02 * results.std(), 2)


METHODS = {"gep": gep, "mep": mep, "m5p": m5p, "ann": ann}
