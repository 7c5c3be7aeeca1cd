"""One compiled model for all the results that differ only in a bound number, such as the age."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from ..formula import Formula
from ..model import Model, cached


class Template(NamedTuple):
    """`model` with these `numbers` among its inputs gives the very bits of the model that it stands for."""

    model: Model
    numbers: Mapping[str, float]


#: By its formula, the template that was made last.
_latest: WeakValueDictionary[str, Model] = WeakValueDictionary()


def template(model: Model, taken: Collection[str] = ()) -> Template:
    """Free the inputs that are bound to numbers, unless one has a name that is `taken`."""
    found = cached(model, template, lambda: _freed(model))
    return found if found.numbers.keys().isdisjoint(taken) else Template(model, {})


def _freed(model: Model) -> Template:
    stage, *later = model.stages
    if later or stage.binding is None:
        return Template(model, {})
    formulas, numbers = dict(stage.binding.formulas), {}
    for each in stage.inputs:
        if each.name in formulas and each.name not in model.inputs and not each.categories:
            number = Formula(formulas[each.name], model.inputs).root.number
            if number is not None:
                numbers[each.name] = number
                del formulas[each.name]
    if not numbers:
        return Template(model, {})
    inputs = (*stage.takes, *(each for each in stage.inputs if each.name in numbers))
    freed = replace(stage, binding=replace(stage.binding, inputs=inputs, formulas=formulas))
    shared = _latest.get(stage.formula)
    if shared is None or shared.stages != (freed,):
        shared = _latest[stage.formula] = Model.from_stages([freed])
    return Template(shared, numbers)
