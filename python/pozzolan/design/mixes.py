"""From the few quantities that vary to all that a model needs: as planned, and as really batched."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np

from ..checks import by_name, finite
from ..datatypes import Array, Value
from ..distributions import Distribution, scattered
from ..distributions.scipy_adapter import from_scipy
from ..errors import InputError
from ..formula import symbol, to_text
from ..formula.graph import as_number, where
from ..model import DerivedInputs, Model
from ..montecarlo.joint import JointProblem
from ..montecarlo.problem import Problem
from ..notes import Note, Option, nearest
from ..wording import unused
from .templates import template


class MixFamily:
    """A family of mixes: the `varied` quantities take a value a mix, and the `given` ones are common to all.

    What is given is a number, a distribution or a formula of the rest. `scatter` may name any of these but
    a distribution.
    """

    def __init__(self, varied: Collection[str], given: object, scatter: object) -> None:
        entries = {name: _entry(name, entry) for name, entry in by_name(Option("inputs"), given).items()}
        self.scatter = by_name(Option("scatter"), scatter)
        self.varied, self.names = tuple(varied), (*varied, *entries)
        distributions = {name: each for name, each in entries.items() if isinstance(each, Distribution)}
        for name in entries.keys() & varied:
            raise InputError("chosen_and_given", "{name!r} is both chosen and given.", "Keep one.", name=name)
        self.require(self.scatter, Option("scatter"))
        for name in distributions.keys() & self.scatter:
            cause = "{name!r} has both a distribution and a scatter."
            raise InputError("scattered_twice", cause, "Keep one.", name=name)
        self._derived = DerivedInputs.of(dict.fromkeys(varied) | entries)
        self.formulas, self.sources = self._derived.formulas, self._derived.sources
        #: The scatter of a value of 1, and the names whose scatter is a share of their value.
        self._sds = {name: _sd(name, size) for name, size in self.scatter.items()}
        self._shares = {name for name, size in self.scatter.items() if "%" in str(size)}
        self.random = {*distributions, *(name for name, sd in self._sds.items() if sd > 0)}
        self._planned = entries | {name: each.quantile(0.5) for name, each in distributions.items()}
        self._batched = entries | self._scattered_formulas()

    def require(self, names: Iterable[str], user: Note | Option | str) -> None:
        if missing := [name for name in names if name not in self.names]:
            raise InputError(
                "missing_input",
                "{user} needs {names:quoted}, which nothing gives.",
                "Add a value for it, or correct the name.",
                user=user,
                names=missing,
                nearest=nearest(missing[0], self.names),
            )

    def refuse_unused(self, used: Collection[str]) -> None:
        """Catch a misspelt name, which would otherwise change nothing and go unnoticed."""
        needed = self.sources(used)
        for name in self.names:
            if name not in needed:
                cause, remedy = "Nothing uses {name!r}.", "Correct it, or leave it out."
                raise InputError("unused_input", cause, remedy, name=name, nearest=nearest(name, needed))

    def depends(self, name: str, on: Collection[str]) -> bool:
        return not self.sources([name]).isdisjoint(on)

    def planned(self, values: Mapping[str, Value]) -> dict[str, Array]:
        """Return a flat column for every name: without scatter, and with distributions at their medians."""
        columns = self._derived.evaluate({**self._planned, **values})
        return {name: columns[name].ravel() for name in self.names}

    def on_grid(self, axes: Mapping[str, Array]) -> Mapping[str, Value]:
        """As `planned`, but the values only broadcast to the grid's shape, and so may be much smaller."""
        values: dict[str, Any] = {**self._planned, **axes}
        if self.formulas:
            found = self._derived.evaluate(values)
            values |= {name: found[name] for name in self.formulas}
        return values

    def batched(self, names: Iterable[str], values: Mapping[str, Value]) -> dict[str, object]:
        """Return the inputs that `propagate` takes for a model of `names`, with their scatter."""
        entries: dict[str, object] = {name: values[name] for name in self.varied} | self._batched
        needed = self.sources(names)
        for name in needed & self.scatter.keys():
            if name in self.formulas:
                needed.add(self._noise(name))
            else:
                entries[name] = scattered(entries[name], self.scatter[name])
        return {name: entry for name, entry in entries.items() if name in needed}

    def problem(
        self,
        model: Model,
        others: Iterable[Model],
        values: Mapping[str, Value],
        *,
        correlation: object = None,
        below: float | None = None,
        above: float | None = None,
        **options: Any,
    ) -> Problem:
        """Set up a simulation of `model`. The correlation may also name inputs that only `others` have."""
        if correlation is None:
            shared, numbers = template(model, self.names)
            inputs = self.batched(model.inputs, values) | dict(numbers)
            return Problem(shared, inputs, below=below, above=above, **options)
        joint = self.joint_problem(
            {"own": model},
            others,
            values,
            correlation=correlation,
            below={"own": below},
            above={"own": above},
            **options,
        )
        return joint.parts["own"]

    def joint_problem(
        self,
        models: Mapping[str, Model],
        others: Iterable[Model],
        values: Mapping[str, Value],
        *,
        correlation: object = None,
        **options: Any,
    ) -> JointProblem:
        """As `problem`, for several models. With a correlation, the `others` are among its results."""
        if correlation is not None:
            rest = dict.fromkeys(each for each in others if each not in models.values())
            models = {**models, **{f"other {k}": each for k, each in enumerate(rest)}}
        inputs = self.batched([name for each in models.values() for name in each.inputs], values)
        return JointProblem(models, inputs, correlation, **options)

    def moved(self, problem: Problem, planned: Mapping[str, Array]) -> Problem:
        """Return a problem that was set up for some planned mixes, at others. It is only fit to be run."""
        moved, rows = copy(problem), len(planned[self.varied[0]])
        moved.parameters, moved.shape, moved.rows = list(problem.parameters), (rows,), rows
        for name, first in problem.first_parameter.items():
            if name in planned and isinstance(problem.parameters[first], np.ndarray):
                values = moved.parameters[first] = planned[name]
                if name in problem.distributions:  # a normal, whose sd comes next
                    size = np.abs(values) if name in self._shares else values != 0
                    moved.parameters[first + 1] = self._sds[name] * size
        return moved

    def _scattered_formulas(self) -> dict[str, object]:
        """A formula has no value until the draws are made, so its scatter is a further input, about 1."""
        entries: dict[str, object] = {}
        for name in self.formulas.keys() & self.scatter.keys():
            value, noise = as_number(self.formulas[name].root), symbol(self._noise(name))
            entries[name] = to_text(
                value * noise if name in self._shares else where(abs(value) > 0, value + (noise - 1), value)
            )
            entries[self._noise(name)] = scattered(1.0, self.scatter[name])
        return entries

    def _noise(self, name: str) -> str:
        return unused(f"{name}_scatter", self.names)


def _entry(name: str, given: object) -> str | float | Distribution:
    if isinstance(given, str):
        return given
    distribution = given if isinstance(given, Distribution) else from_scipy(name, given)
    if distribution is None:
        return finite(name, given)
    finite(name, distribution.quantile(0.5))
    return distribution


def _sd(name: str, scatter: object) -> float:
    return finite(f"scatter of {name}", scattered(1.0, scatter).std)
