"""What a learnt model's tests say of the mixes on offer: their ranges, their constants and their hull."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import _core
from ..datatypes import Array, Range, Value
from ..formula.graph import Node, substitute, symbols
from ..formula.lowering import NAN
from ..model import Model, Quantity, cached, chain_of, compile_graphs
from ..model.chain import Link
from ..model.equation import Equation
from ..notes import Note
from .hull import Hull
from .mixes import MixFamily

HULL = Note("untested", "the hull of the tested mixes")


def evaluate(model: Model, program: _core.Program, planned: Mapping[str, Value]) -> Array:
    """Run a program over the model's inputs, and return a row for each of its outputs. A column comes first."""
    outputs = np.empty((program.body.outputs, np.size(next(iter(planned.values())))))
    _core.evaluate(program, [planned[name] for name in model.inputs], list(outputs))
    return outputs


def learnt_links(model: Model) -> list[Link]:
    """Return the stages that were learnt from tests, with their inputs in place."""
    if not any(stage.tested for stage in model.stages):
        return []

    def build() -> list[Link]:
        chain = chain_of(model)

        def result(equation: Equation, given: Mapping[str, Node]) -> Node:
            # Only the stages' inputs are wanted, and the last formula may be long to lower.
            return NAN if equation is chain.equations[-1] else substitute([equation.result(False)], given)[0]

        return [link for link in chain.join(result) if link.equation.stage.tested]

    return cached(model, learnt_links, build)


def tested_columns(model: Model) -> dict[str, Array]:
    """Return the tested values of each input that goes straight into a learnt stage."""

    def build() -> dict[str, Array]:
        columns = {}
        for link in learnt_links(model):
            stage = link.equation.stage
            for quantity, column in zip(stage.inputs, np.transpose(stage.tested), strict=True):
                if (name := link.inputs[quantity.name].value) in model.inputs:
                    columns[str(name)] = column
        return columns

    return cached(model, tested_columns, build)


def stage_inputs(model: Model, link: Link, planned: Mapping[str, Array]) -> Array:
    """Return the inputs of one of the model's stages, with a row for each mix."""
    graphs = [link.inputs[each.name] for each in link.equation.stage.inputs]
    program = cached(model, (stage_inputs, link.position), lambda: compile_graphs(model, graphs))
    return evaluate(model, program, planned).T


def were_tested(models: Sequence[Model], planned: Mapping[str, Array]) -> Array:
    """Tell which mixes are among the tests of any of the models, to about seven digits."""
    found = np.zeros(len(next(iter(planned.values()))), bool)
    for model in models:
        for link in learnt_links(model):
            tested = cached(
                model, (were_tested, link.position), partial(_rounded, link.equation.stage.tested)
            )
            mixes = stage_inputs(model, link, planned).astype(np.float32).tolist()
            found |= np.array([tuple(mix) in tested for mix in mixes], bool)
    return found


def _rounded(tested: Sequence[Sequence[float]]) -> set[tuple[float, ...]]:
    return set(map(tuple, np.array(tested, np.float32).tolist()))


def tested_ranges(model: Model) -> Iterator[tuple[str, Range]]:
    for name, column in tested_columns(model).items():
        yield name, (float(column.min()), float(column.max()))


def without_tested_limits(model: Model) -> Model:
    """Take the ranges, caps and cautions off the learnt stages, so that trials can go beyond their tests."""

    def opened(quantity: Quantity) -> Quantity:
        return replace(quantity, range=None, floor=None if quantity.floor is None else min(quantity.floor, 0))

    def build() -> Model:
        return Model.from_stages(
            replace(
                stage,
                inputs=tuple(map(opened, stage.inputs)),
                cap=None,
                cautions=(),
                binding=stage.binding and replace(stage.binding, inputs=tuple(map(opened, stage.takes))),
            )
            if stage.tested
            else stage
            for stage in model.stages
        )

    return (
        cached(model, without_tested_limits, build) if any(stage.tested for stage in model.stages) else model
    )


class TestedRegion(NamedTuple):
    """The hull of the tests of one of a model's stages."""

    hull: Hull
    model: Model
    link: Link

    @staticmethod
    def of(model: Model, link: Link, mixes: MixFamily, mix: Mapping[str, Array]) -> "TestedRegion":
        """`mix` is any one mix, for the values of the inputs that no choice moves."""
        stage, values = link.equation.stage, stage_inputs(model, link, mix)[0].tolist()
        fixed = {
            k: values[k]
            for k, quantity in enumerate(stage.inputs)
            if mixes.sources(symbols(link.inputs[quantity.name])).isdisjoint(mixes.varied)
        }
        return TestedRegion(Hull(np.array(stage.tested), fixed), model, link)

    def inputs(self, planned: Mapping[str, Array]) -> Array:
        return stage_inputs(self.model, self.link, planned)

    def note(self, inputs: Array) -> Note:
        """Name the hull, and those of a mix's `inputs` that lie beyond all the tests by themselves."""
        stage = self.link.equation.stage
        ends = np.min(stage.tested, 0), np.max(stage.tested, 0)
        found = [
            f"{each.name} was tested {f'from {low:g} to' if low < high else 'only at'} {high:g}"
            for each, value, low, high in zip(stage.inputs, inputs, *ends, strict=True)
            if not low <= value <= high
        ]
        return Note("untested", "{hull} ({beyond:list})", hull=HULL, beyond=found) if found else HULL
