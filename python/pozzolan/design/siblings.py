"""Other published equations for the same quantity, which give a second opinion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..catalogue import models as catalogue
from ..model import Model, Stage, cached


def siblings(models: Sequence[Model]) -> list[Model]:
    """Return each model with one published stage swapped for another of the same inputs and result."""
    found = [each for model in models for each in cached(model, siblings, partial(_siblings_of, model))]
    return [each for each in dict.fromkeys(found) if each not in models]


def _siblings_of(model: Model) -> list[Model]:
    found = []
    for index, stage in enumerate(model.stages):
        if stage.name not in catalogue or catalogue[stage.name].stages != (stage.unbound(),):
            continue
        for published in catalogue.values():
            if published.name != stage.name and _role(published.stages[0]) == _role(stage):
                swapped = replace(published.stages[0], binding=stage.binding)
                stages = *model.stages[:index], swapped, *model.stages[index + 1 :]
                found.append(published if stages == published.stages else Model.from_stages(stages))
    return found


def _role(stage: Stage) -> list[str]:
    return [quantity.name for quantity in (*stage.inputs, stage.output)]
