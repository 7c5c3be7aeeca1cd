"""A method with its settings: it settles the shape, and shares out time and progress among its runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

from ... import checks
from ...datatypes import Indices, Range
from ...errors import PozzolanWarning, warn
from ...model.arrays import thread_count
from ...notes import Note, Option
from ...progress import Progress, reporting
from ..calibration.assembly import input_ranges
from ..data.dataset import Dataset
from .conflicts import find_conflict
from .equation import Equation
from .indicators import definitions, indicators, with_indicators
from .methods import METHODS, Job
from .selection import shortest_within_noise
from .settings import Settings, checked, in_effect, resolve
from .shape import Shape, shape_for
from .tree_shape import Leaves, breaches

#: The trainers take fourth powers of the data, which must not overflow.
LARGEST = 1e50
#: The shares of the time for a run on all rows, and for one that only tests a shape. A fold's is 1.
_FINAL_SHARE, _BRIEF_SHARE = 2.0, 0.5
#: What is always kept back for the runs that a contradicted shape calls for.
_RESERVE = 1.0


class Learnt(NamedTuple):
    #: The equations for all rows, shortest first, and the one to use.
    front: list[Equation]
    chosen: Equation
    #: The same two for the rows of each trial.
    trials: list[tuple[list[Equation], Equation]]
    #: The rules that every equation keeps, and notes on those that it does not or that the tests contradict.
    shape: Shape
    notes: list[Note]


class Trainer:
    """The arguments are those of `train`. The clock for `seconds` starts here."""

    def __init__(
        self,
        method: str,
        /,
        preset: object = None,
        seed: object = 0,
        seconds: object = None,
        threads: object = None,
        **options: object,
    ) -> None:
        self.method, self.preset = method, checks.choice(Option("preset"), preset, (None, "paper"))
        self.settings: Settings = resolve(method, self.preset, options) | {"seed": checked("seed", seed)}
        limit = None if seconds in (None, math.inf) else checks.positive(Option("seconds"), seconds)
        self.settings["seconds"] = limit
        self._deadline = monotonic() + (limit or math.inf)
        self._threads = thread_count(threads)
        self._ranges: dict[str, Range] = {}
        self._tell: Callable[[float], object] = lambda share: None
        self._done = self._shares_left = 0.0
        self._was_cut_short = False

    def learn(self, data: Dataset, trials: Sequence[Indices] = (), progress: Progress = False) -> Learnt:
        data.require_sizes_within(LARGEST)
        shape, min_rows = shape_for(data, in_effect(self.settings)), self.settings.get("min_rows")
        self._ranges = input_ranges(data) | dict.fromkeys(indicators(data), (0.0, 1.0))
        self._shares_left = len(trials) + (_RESERVE if shape else 0)
        with reporting(progress, f"Training {self.method}") as report:
            self._tell = report or self._tell
            settle = self._grow_tree if self.method == "m5p" else self._learn_shaped
            learnt = settle(data, shape)
            fronts = []  # they measure the method, not this run's luck, so they have a seed of their own
            for done, rows in enumerate(trials, 1):
                self._shares_left = len(trials) - done
                fronts.append(self._learn_all(data.take(rows), learnt.shape, 1, self.settings | {"seed": 0}))
            self._tell(1.0)
        if (raised := self.settings.get("min_rows")) != min_rows:
            cause = "Raised min_rows to {rows}: the tree was too large for a formula."
            warn(PozzolanWarning("raised_min_rows", cause, rows=raised))
        return learnt._replace(trials=fronts)

    def _grow_tree(self, data: Dataset, shape: Shape) -> Learnt:
        """A tree cannot be made to keep a shape, so say where it does not."""
        (equation,) = self._run(data, (), _FINAL_SHARE)
        if not (shape and equation.tree):
            return Learnt([equation], equation, [], shape, [])
        varying = {name: self._ranges[name] for name in varying_inputs(data).inputs}
        leaves = Leaves.of(equation.tree, varying, indicators(data))
        found = {rule: breaches(leaves, rule, list(varying), data.target) for rule in shape}
        for note in (note for rule in shape if rule.is_asked for note in found[rule]):
            warn(PozzolanWarning(note))
        kept = tuple(rule for rule in shape if not found[rule])
        return Learnt([equation], equation, [], kept, [note for notes in found.values() for note in notes])

    def _learn_shaped(self, data: Dataset, shape: Shape) -> Learnt:
        """Train with the shape, and briefly without it. A default that the tests contradict is given up."""
        front, chosen = self._learn_all(data, shape, _FINAL_SHARE)
        # A network that was stopped early is far from its best, and shows nothing about the shape.
        if not any(rule.input for rule in shape) or (self.method == "ann" and self._was_cut_short):
            return Learnt(front, chosen, [], shape, [])
        brief = self.settings | {"restarts": max(self.settings["restarts"] // 4, 1)}
        _, free = self._learn_all(data, (), _BRIEF_SHARE, brief)
        notes = []
        while conflict := find_conflict(shape, chosen, free, data):
            defaults = tuple(rule for rule in conflict.rules if not rule.is_asked)
            notes.append(conflict._replace(rules=defaults or conflict.rules).note(data.target))
            warn(PozzolanWarning(notes[-1]))
            if not defaults:
                break
            shape = tuple(rule for rule in shape if rule not in defaults)
            front, chosen = self._learn_all(data, shape, _FINAL_SHARE)
        return Learnt(front, chosen, [], shape, notes)

    def _learn_all(
        self, data: Dataset, shape: Shape, share: float, settings: Settings | None = None
    ) -> tuple[list[Equation], Equation]:
        front = self._run(data, shape, share, settings)
        return front, shortest_within_noise(front, data, self.settings.get("penalty", 0))

    def _run(
        self, data: Dataset, shape: Shape, share: float, settings: Settings | None = None
    ) -> list[Equation]:
        """Run the method for its `share` of the time that is left, beside the shares of the runs to come."""
        part, start = share / (share + self._shares_left), self._done
        self._done = end = start + part * (1 - start)
        varying = varying_inputs(data)
        if not varying.inputs or data.y.min() == data.y.max():  # as can happen in a fold
            return [Equation(repr(float(data.y[0] if varying.inputs else data.y.mean())), nodes=1)]

        def report(done: float) -> None:
            self._tell(min(start + done * (end - start), end))

        seconds = max(part * (self._deadline - monotonic()), 1e-9)
        job = Job(varying, settings or self.settings, shape, self._ranges, seconds, self._threads, report)
        ends = monotonic() + seconds
        equations = METHODS[self.method](job)
        self._was_cut_short = monotonic() >= ends
        return [replace(each, formula=definitions(data, each.formula) + each.formula) for each in equations]


def varying_inputs(data: Dataset) -> Dataset:
    """Return the tests as a method takes them: with indicators for categories, and no constant input."""
    coded = with_indicators(data)
    return coded.select([name for name in coded.inputs if name not in coded.constant])
