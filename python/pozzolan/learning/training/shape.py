"""The shape that an equation must have throughout its ranges: positive, and monotonic in some inputs."""

from typing import NamedTuple

from ... import checks
from ...errors import InputError
from ...notes import Note, Option
from ..data.dataset import Dataset
from ..data.roles import is_strength
from .settings import Settings


class Rule(NamedTuple):
    """The result never falls (`direction` 1) or never rises (-1) with `input`. With no input, it is positive."""

    input: str | None
    direction: int = 1
    #: Whether the user asked for it. A rule that is only a default gives way to the tests.
    is_asked: bool = False

    def note(self, target: str) -> Note:
        """Word a rule on an input."""
        if self.direction > 0:
            return Note("increasing", "{target} never falls with {input}", target=target, input=self.input)
        return Note("decreasing", "{target} never rises with {input}", target=target, input=self.input)


Shape = tuple[Rule, ...]


def shape_for(data: Dataset, settings: Settings) -> Shape:
    """Return the rules that were asked for, and the defaults for a strength that those leave open."""
    rules: dict[str | None, Rule] = {}
    for option, direction in (("increasing", 1), ("decreasing", -1)):
        checks.require_known(Option(option), settings.get(option, ()), data.inputs)
        for name in settings.get(option, ()):
            if name in data.categories:
                cause = "{name!r} is a category, whose labels have no order."
                remedy = "Take it out of {option}, or give it as numbers."
                raise InputError("unordered_labels", cause, remedy, name=name, option=Option(option))
            if rules.setdefault(name, Rule(name, direction, is_asked=True)).direction != direction:
                raise InputError(
                    "both_directions",
                    "{name!r} is in both {increasing} and {decreasing}.",
                    "Keep one, or leave it out of the inputs.",
                    name=name,
                    increasing=Option("increasing"),
                    decreasing=Option("decreasing"),
                )
    if settings.get("default_shape") and data.y.min() >= 0:
        if is_strength(data.target):
            rules[None] = Rule(None)
        if data.age:
            rules.setdefault(data.age, Rule(data.age))
    return tuple(rule for name, rule in rules.items() if name not in data.constant)


def directions(shape: Shape, data: Dataset) -> list[int]:
    wanted = {rule.input: rule.direction for rule in shape}
    return [wanted.get(name, 0) for name in data.inputs]


def is_positive(shape: Shape) -> bool:
    return any(rule.input is None for rule in shape)


def described(shape: Shape) -> dict[str, object]:
    """Return the shape as JSON data."""
    return {
        "positive": is_positive(shape),
        "increasing": [rule.input for rule in shape if rule.input and rule.direction > 0],
        "decreasing": [rule.input for rule in shape if rule.input and rule.direction < 0],
    }
