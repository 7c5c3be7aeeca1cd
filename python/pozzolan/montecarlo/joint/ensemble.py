"""A dict of models, checked once for all the calls that use it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ... import checks
from ...distributions import Distribution
from ...errors import InputError
from ...model import Model, Quantity, cached, require_model
from ...notes import Note, Python
from ..model_error import Score, stage_errors
from ..problem import has_plain_inputs
from .errors import ErrorLayout

MOST_RESULTS = 64
_RESULT_NAME = Note("result_name", "The name of a result")


class ModelErrors(NamedTuple):
    """The errors of all the models."""

    layout: ErrorLayout
    #: By the names in the layout's `sources`.
    distributions: Mapping[str, Distribution]
    #: The degrees of freedom among them.
    dofs: list[float]


class Ensemble:
    """Models by name. `of` makes one, and keeps it with the first of them.

    Attributes
    ----------
    inputs : tuple of str
        Those of all the models.
    quantities : dict
        The same, with their units. The models must agree on those.
    """

    def __init__(self, models: Mapping[str, Model]) -> None:
        for name in models:
            checks.text(_RESULT_NAME, name)
        self.models, self.first = dict(models), next(iter(models.values()))
        self.inputs = tuple({name: None for model in models.values() for name in model.inputs})
        self.quantities = _merged_quantities(models)
        self.has_plain_inputs = all(map(has_plain_inputs, models.values()))

    @staticmethod
    def of(models: Mapping[str, Model]) -> Ensemble:
        if not 1 <= len(models) <= MOST_RESULTS:
            cause = "A dict of models must hold 1 to {limit} of them; got {count:,}."
            raise InputError("result_count", cause, limit=MOST_RESULTS, count=len(models))
        first, *_ = map(require_model, models.values())
        return cached(first, (Ensemble, *models.items()), lambda: Ensemble(models))

    def errors(self, option: object, trimmed: bool) -> ModelErrors:
        """Read the `model_error` option."""
        if option is True:
            return cached(self.first, (self, trimmed), lambda: self._read_errors(option, trimmed))
        return self._read_errors(option, trimmed)

    def _read_errors(self, option: object, trimmed: bool) -> ModelErrors:
        errors = {name: stage_errors(model, option, trimmed) for name, model in self.models.items()}
        stages = tuple([tuple(each.names) for each in errors.values()])
        layout = cached(self.first, (self, stages), lambda: ErrorLayout(self.models, errors))
        distributions = {
            name: errors[result].distributions[errors[result].names[link.position]]
            for name, (result, link) in layout.sources.items()
        }
        dofs = {each.dof for each in distributions.values() if isinstance(each, Score) and each.dof}
        return ModelErrors(layout, distributions, sorted(dofs))


def shared_quantities(models: Mapping[str, Model]) -> Mapping[str, Quantity]:
    """Check a dict of models, and return the inputs of them all."""
    return Ensemble.of(models).quantities


def _merged_quantities(models: Mapping[str, Model]) -> dict[str, Quantity]:
    merged: dict[str, tuple[str, Quantity]] = {}
    for result, model in models.items():
        for name, quantity in model.quantities.items():
            first, known = merged.setdefault(name, (result, quantity))
            _require_agreement(first, known, result, quantity)
            if quantity.unit and not known.unit:
                merged[name] = result, quantity
    return {name: quantity for name, (_, quantity) in merged.items()}


def _require_agreement(first: str, known: Quantity, second: str, other: Quantity) -> None:
    remedies = "Give one of them another name, or convert it.", "Both can be done with {function}."
    values = {"first": first, "second": second, "name": known.name, "function": Python("with_inputs()")}
    if known.unit and other.unit and known.unit != other.unit:
        cause = "{first!r} takes {name!r} in the unit {unit!r}, but {second!r} takes it in {other!r}."
        raise InputError("units_disagree", cause, *remedies, unit=known.unit, other=other.unit, **values)
    if known.categories != other.categories:
        cause = "{first!r} and {second!r} know different categories of {name!r}."
        raise InputError("categories_disagree", cause, *remedies, **values)
