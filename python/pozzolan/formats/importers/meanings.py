"""The tools' functions, written as formulas."""

import re
from collections.abc import Mapping, Sequence

from ...errors import FormatError
from ...formula import Formula, Node, substitute
from ...formula.compounds import COMPOUNDS
from ...formula.graph import as_number
from ...formula.parser import FUNCTIONS, KEYWORDS, Function

Functions = Mapping[str, Function]


def instance(body: Node, parameters: Sequence[str], *args: Node) -> Node:
    return substitute([body], dict(zip(parameters, args, strict=True)))[0]


def meanings(known: Functions, /, **bodies: str) -> dict[str, Function]:
    """Add functions to those `known`. A body is a formula in its arguments, which are `x`, `y` and `z`."""
    usable = {**known, **FUNCTIONS}

    def function(text: str) -> Function:
        parameters = sorted(set(re.findall(r"\b[xyz]\b", text)))
        return Function(
            len(parameters),
            lambda *args: instance(as_number(Formula(text, functions=usable).root), parameters, *args),
        )

    return {**known, **{name: function(text) for name, text in bodies.items()}}


#: What C, Python, MATLAB and Julia agree on.
STANDARD = meanings(FUNCTIONS, pow="x**y", fmin="min(x, y)", fmax="max(x, y)", **COMPOUNDS)
#: C and MATLAB round a half away from zero. Python and Julia round it to the even neighbour, as formulas do.
ROUNDING_AWAY = meanings(
    {}, round="where(abs(x - round(x)) == 0.5, where(x < 0, floor(x), ceil(x)), round(x))"
)


def parse(text: str, functions: Functions, given: Mapping[str, Node] | None = None) -> Formula:
    """Parse one expression, refusing by name any function that has no meaning here."""
    for name in re.findall(r"\b([^\W\d]\w*+)\s*\(", text):
        if name not in functions and name not in KEYWORDS:
            cause = "The model uses '{name:.40}', whose meaning the file does not give."
            remedy = "Write it out in ordinary operations, or train without it."
            raise FormatError("unknown_function", cause, remedy, name=name)
    return Formula(text, given=given, functions=functions)
