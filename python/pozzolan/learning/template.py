"""A model as the material of a fit: one stage, whose parameters vary without compiling anew."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pozzolan.formula import Formula, Node, substitute, symbol, to_text
from pozzolan.formula.graph import apply
from pozzolan.learning.data import Floats
from pozzolan.model import Model
from pozzolan.model.chain import Chain
from pozzolan.model.stage import Caution, Pole, Quantity, Stage

_WRAPPED = re.compile(r"\n(scale_*)\*\w+ \+ (offset_*)\Z")
#: Comments and continuations, to skip; brackets; and the start of each line that holds something.
_LINE_MARKS = re.compile(r"#.*|\\\r?\n|[()]|(?P<start>[\n;][^\S\n]*)(?=(?P<defined>\w+)\s*=(?!=)|[^\s#;])")


class Template:
    """The bare formula of `stage`, as a function of the parameters in `names`."""

    def __init__(self, stage: Stage, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self.start = np.array([stage.parameters[name] for name in names], dtype=np.float64)
        others = tuple((name, value) for name, value in stage.parameters.items() if name not in names)
        self._model = _bare(stage.formula, (*(quantity.name for quantity in stage.inputs), *names), others)

    def __call__(self, x: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The results for the rows of `x`, and their slopes, a column a parameter."""
        result, slopes = self._model.value_and_gradient(
            *x.T, *values.tolist(), wrt=self.names, outside="extrapolate"
        )
        return result, np.array(list(slopes.values())).T

    def named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))


def one_stage(model: Model, columns: Mapping[str, Floats]) -> Stage:
    """Merge a chain into a stage with the same results and validity, and no error.

    The limits of each result on the way become conditions, widened to what the rows of `columns` reach.
    """
    if len(model.stages) == 1:
        return replace(model.stages[0], error=None)
    chain = Chain(model.stages)
    conditions, fixed = [], []
    poles: list[Pole] = []
    cautions: list[Caution] = []
    previous = None
    for index, equation in enumerate(chain.equations):
        stage, given = equation.stage, chain.feed(equation, previous, None)
        renamed = {own: name for name, (at, own) in chain.parameters.items() if at == index}
        given |= {own: symbol(name) for own, name in renamed.items()}

        conditions += _rewritten(stage, stage.conditions, given)
        divisors = _rewritten(stage, [pole.divisor for pole in stage.poles], given)
        poles += map(Pole, divisors, [pole.margin for pole in stage.poles])
        tests = _rewritten(stage, [caution.condition for caution in stage.cautions], given)
        cautions += map(Caution, tests, [caution.message for caution in stage.cautions])
        fixed += [renamed[name] for name in stage.fixed]
        [root] = substitute([equation.root], given)
        if index + 1 < len(model.stages):
            conditions += _limits_on_the_way(
                model.stages[: index + 1], model.stages[index + 1].inputs[0], columns
            )
            # Monte Carlo would hold a stray result at its floor before the next stage takes it.
            previous = root if stage.output.floor is None else apply("max", root, stage.output.floor)
    inputs = [
        replace(quantity, range=None if np.isinf(model.bounds[name]).all() else model.bounds[name])
        for name, quantity in model.quantities.items()
    ]
    return replace(
        model.stages[-1],
        formula=to_text(root),
        inputs=tuple(inputs),
        parameters=model.parameters,
        fixed=tuple(fixed),
        conditions=tuple(conditions),
        poles=tuple(poles),
        cautions=tuple(cautions),
        error=None,
        tested=(),
        name=model.name,
        description=model.description,
        source="; ".join(dict.fromkeys(stage.source for stage in model.stages if stage.source)),
        report={},
    )


def scaled(stage: Stage) -> tuple[Stage, str, str]:
    """Return the stage as `scale*(...) + offset`, and the names of those two. No stage is wrapped twice."""
    wrapped = _WRAPPED.search(stage.formula)
    if wrapped and stage.parameters.get(wrapped[1], 0) > 0 and wrapped[2] in stage.parameters:
        return stage, wrapped[1], wrapped[2]
    taken = {*declared(stage), *parsed(stage).definitions}
    scale, offset, inner = (next(_unused(name, taken)) for name in ("scale", "offset", "uncalibrated"))
    # Name the last line, which leaves the author's own lines as they were.
    start = depth = 0
    for mark in _LINE_MARKS.finditer(f"\n{stage.formula}"):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark["start"] and not depth:
            start, defined = mark.end() - 1, mark["defined"]
    text = stage.formula if defined else f"{stage.formula[:start]}{inner} = {stage.formula[start:]}"
    formula = f"{text.rstrip()}\n{scale}*{defined or inner} + {offset}"
    return (
        replace(stage, formula=formula, parameters={**stage.parameters, scale: 1.0, offset: 0.0}),
        scale,
        offset,
    )


def declared(stage: Stage) -> set[str]:
    return {*stage.parameters, *(quantity.name for quantity in stage.inputs)}


def parsed(stage: Stage) -> Formula:
    return Formula(stage.formula, declared(stage))


def graphs(stage: Stage, texts: Sequence[str]) -> list[Node]:
    """Parse conditions or divisors of `stage`, which may use the names that its formula defines."""
    definitions = parsed(stage).definitions if texts else {}
    return [Formula(text, declared(stage), definitions).root for text in texts]


@lru_cache(maxsize=8)  # cross-validation fits one formula again and again
def _bare(formula: str, inputs: tuple[str, ...], parameters: tuple[tuple[str, float], ...]) -> Model:
    return Model.from_stages([Stage(formula, tuple(map(Quantity, inputs)), parameters=dict(parameters))])


def _rewritten(stage: Stage, texts: Sequence[str], given: Mapping[str, Node]) -> list[str]:
    return [to_text(node) for node in substitute(graphs(stage, texts), given)]


def _limits_on_the_way(stages: Sequence[Stage], taker: Quantity, columns: Mapping[str, Floats]) -> list[str]:
    """The limits of the result of `stages`, at today's parameters, as a condition on the inputs."""
    last, (low, high) = stages[-1], taker.range or (-np.inf, np.inf)
    low = max(low, -np.inf if last.output.floor is None else last.output.floor)
    high = min(high, np.inf if last.cap is None else last.cap)
    reached = Model.from_stages(stages)(columns, outside="extrapolate")
    # A test at or below the floor has nothing to pass on, so it widens nothing.
    reached = reached[
        np.isfinite(reached) & (reached > (-np.inf if last.output.floor is None else last.output.floor))
    ]
    slack = 1e-9 * np.abs(reached)
    low, high = float((reached - slack).min(initial=low)), float((reached + slack).max(initial=high))
    result = Chain(stages).root()
    return [
        to_text(limit) for limit, end in [(result >= low, low), (result <= high, high)] if np.isfinite(end)
    ]


def _unused(name: str, taken: set[str]) -> Iterator[str]:
    return (candidate for count in range(len(taken) + 1) if (candidate := name + "_" * count) not in taken)
