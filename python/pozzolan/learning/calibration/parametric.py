"""A formula as a function of its parameters, which is compiled once for a whole fit."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ... import _core
from ...datatypes import Floats
from ...formula import Formula, Node, symbol
from ...formula.graph import where
from ...model import Model
from ...model.chain import Chain
from ...model.program import compile_program
from ...model.stage import Quantity, Stage
from ...wording import unused

_WRAPPED = re.compile(r"\n(scale_*)\*\w+ \+ (offset_*)\Z")
#: Comments and continuations, to skip; brackets; and the start of each line that holds something.
_LINE_MARKS = re.compile(r"#.*|\\\r?\n|[()]|(?P<start>[\n;][^\S\n]*)(?=(?P<defined>\w+)\s*=(?!=)|[^\s#;])")


class ParametricFormula:
    """The bare formula of `stage`, as a function of the parameters in `names`."""

    def __init__(self, stage: Stage, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self.start = np.array([stage.parameters[name] for name in names], dtype=np.float64)
        others = tuple((name, value) for name, value in stage.parameters.items() if name not in names)
        inputs = tuple(quantity.name for quantity in stage.inputs)
        self._program = _with_slopes(stage.formula, inputs, self.names, others)

    def __call__(self, x: Floats, values: Floats, stretch: Floats | None = None) -> tuple[Floats, Floats]:
        """The results for the rows of `x`, and their slopes, a column a parameter.

        Given the `stretch` of each parameter in a coordinate, the slopes are in those coordinates. Then one that
        is not finite, as of a root at 0, is 0: it holds at that point alone.
        """
        stretches = [1.0] * len(values) if stretch is None else stretch.tolist()
        outputs = np.empty((1 + len(values), len(x)))
        _core.evaluate(self._program, [*x.T, *values.tolist(), *stretches, stretch is None], list(outputs))
        return outputs[0], outputs[1:].T

    def named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))


def scaled(stage: Stage) -> tuple[Stage, str, str]:
    """Return the stage as `scale*(...) + offset`, and the names of those two. No stage is wrapped twice."""
    wrapped = _WRAPPED.search(stage.formula)
    if wrapped and stage.parameters.get(wrapped[1], 0) > 0 and wrapped[2] in stage.parameters:
        return stage, wrapped[1], wrapped[2]
    taken = {*declared(stage), *parsed(stage).definitions}
    scale, offset, inner = (unused(name, taken) for name in ("scale", "offset", "uncalibrated"))
    # Name the last line, which leaves the author's own lines as they were.
    start = depth = 0
    for mark in _LINE_MARKS.finditer(f"\n{stage.formula}"):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark["start"] and not depth:
            start, defined = mark.end() - 1, mark["defined"]
    text = stage.formula if defined else f"{stage.formula[:start]}{inner} = {stage.formula[start:]}"
    formula = f"{text.rstrip()}\n{scale}*{defined or inner} + {offset}"
    parameters = {**stage.parameters, scale: 1.0, offset: 0.0}
    return replace(stage, formula=formula, parameters=parameters), scale, offset


def declared(stage: Stage) -> set[str]:
    return {*stage.parameters, *(quantity.name for quantity in stage.inputs)}


def parsed(stage: Stage) -> Formula:
    return Formula(stage.formula, declared(stage))


def graphs(stage: Stage, texts: Sequence[str]) -> list[Node]:
    """Parse conditions or divisors of `stage`, which may use the names that its formula defines."""
    definitions = parsed(stage).definitions if texts else {}
    return [Formula(text, declared(stage), definitions).root for text in texts]


@lru_cache(maxsize=32)
def bare_model(formula: str, inputs: tuple[str, ...]) -> Model:
    """Return a short formula of the tests' columns as a model, which is compiled once for all folds."""
    return Model(formula, inputs=inputs)


@lru_cache(maxsize=8)  # cross-validation fits one formula again and again
def _with_slopes(
    formula: str, inputs: tuple[str, ...], names: tuple[str, ...], others: tuple[tuple[str, float], ...]
) -> _core.Program:
    chain = Chain([Stage(formula, tuple(map(Quantity, (*inputs, *names))), parameters=dict(others))])
    result, *slopes = chain.result_and_slopes(False, names)
    stretches, is_plain = [symbol(f"<stretch of {name}>") for name in names], symbol("<is plain>")
    stretched = [
        where((abs(slope) <= sys.float_info.max) | (is_plain > 0), slope * stretch, 0)
        for slope, stretch in zip(slopes, stretches, strict=True)
    ]
    arguments = [*chain.symbols, *stretches, is_plain]
    is_constant = [place >= len(inputs) for place in range(len(arguments))]
    return compile_program([result, *stretched], arguments, is_constant)
