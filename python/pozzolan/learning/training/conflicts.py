"""Whether the tests contradict a shape, judged by an equation that was trained without it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ... import _core
from ...notes import Note, Option
from ..data.dataset import Dataset
from .equation import Equation
from .shape import Rule, Shape

#: A shape is in doubt if it raises the RMSE by this factor, and the squared error by this many standard errors.
CLEAR_FACTOR, CLEAR_ERRORS = 1.15, 3.0
#: How many points a free equation is probed at, and in how many steps each is moved along an input.
_POINTS, _STEPS = 256, 9


class Conflict(NamedTuple):
    rules: Shape
    #: The RMSE on the tests without the shape, and with it.
    free: float
    ruled: float

    def note(self, target: str) -> Note:
        first = self.rules[0]
        return Note(
            "shape_contradicted",
            "The tests contradict the rule that {rules}: it raises the RMSE on them from {free:.3g} to {ruled:.3g}.",
            "It was kept, as you asked. Check the tests, or drop the rule."
            if first.is_asked
            else "This default was given up.",
            "To insist, pass {insist}.",
            rules=[rule.note(target) for rule in self.rules],
            free=self.free,
            ruled=self.ruled,
            insist=Option("increasing", [first.input]) if not first.is_asked else None,
        )


def find_conflict(shape: Shape, ruled: Equation, free: Equation, data: Dataset) -> Conflict | None:
    """If `free` fits clearly better than `ruled`, name the rules that it breaks by enough to explain that.

    Tests that are all positive cannot contradict a positive result.
    """
    floor = _core.training.LEAST_SCATTER * data.y.var()
    with_shape, without = ((each.predict(data) - data.y) ** 2 + floor for each in (ruled, free))
    losses = with_shape - without
    standard_error = np.linalg.norm(np.bincount(data.groups, losses - losses.mean()))  # clustered by mix
    if with_shape.sum() <= CLEAR_FACTOR**2 * without.sum() or losses.sum() <= CLEAR_ERRORS * standard_error:
        return None
    enough = np.sqrt(losses.mean()) / 2
    broken = tuple(rule for rule in shape if rule.input and _reversal(free, rule, data) > enough)
    return (
        Conflict(broken, float(np.sqrt(without.mean())), float(np.sqrt(with_shape.mean())))
        if broken
        else None
    )


def _reversal(equation: Equation, rule: Rule, data: Dataset) -> float:
    """The root mean square of how far the equation goes the wrong way, as tests are moved along an input."""
    axis = data.inputs.index(str(rule.input))
    tests = data.x[np.linspace(0, len(data) - 1, _POINTS).astype(int)]
    points = tests.repeat(_STEPS, axis=0)
    points[:, axis] = np.tile(np.quantile(data.x[:, axis], np.linspace(0, 1, _STEPS)), _POINTS)
    paths = rule.direction * equation.predict(replace(data, x=points)).reshape(_POINTS, _STEPS)
    return float(np.sqrt(np.mean((np.maximum.accumulate(paths, axis=1) - paths) ** 2)))
