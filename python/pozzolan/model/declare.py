"""From the arguments of `Model` and `then` to stages."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, PozzolanError, suggestion
from ..formula import Formula
from .arrays import as_real
from .stage import Caution, ModelError, Pole, Quantity, Stage

#: A coefficient of variation above this is taken for a percentage or an RMSE, given by mistake.
LARGEST_COV = 3


def number(name: str, value: Any) -> float:
    real = as_real(name, value)
    if not isinstance(real, float):
        raise InputError(f"'{name}' must be one real number; got {repr(value)[:40]}.")
    return real


def text(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text; got {repr(value)[:40]}.")
    return str(value)


def texts(option: str, given: Any) -> tuple[str, ...]:
    """Read a list of texts. A set is refused, since its order changes from run to run."""
    if isinstance(given, set | frozenset) or not np.iterable(given):
        raise InputError(f"{option} must be a list; got {type(given).__name__}.")
    return tuple(text(f"Each entry of {option}", each) for each in given)


def declare_stage(
    formula: str,
    parameters: Mapping[str, float] | None,
    inputs: Sequence[str] | None,
    ranges: Mapping[str, tuple[float, float]] | None,
    units: Mapping[str, str] | None,
    floors: Mapping[str, float] | None,
    conditions: Sequence[str] | None,
    poles: Mapping[str, float] | None,
    cautions: Mapping[str, str] | None,
    error: float | ModelError | None,
) -> Stage:
    parameters = _entries("parameters", parameters)
    if isinstance(inputs, str):
        raise InputError(f"inputs must be a list of names, such as {inputs.replace(',', ' ').split()}.")
    if inputs is None:
        used = Formula(formula, parameters).names
        _entries("parameters", parameters, used)
        inputs = [name for name in used if name not in parameters]
    inputs = texts("inputs", inputs)
    conditions = [conditions] if isinstance(conditions, str) else () if conditions is None else conditions
    ranges, units, floors = (
        _entries(option, given, inputs)
        for option, given in [("ranges", ranges), ("units", units), ("floors", floors)]
    )
    quantities = [
        Quantity(
            name,
            unit=text("A unit", units.get(name, "")),
            range=_range(name, ranges[name]) if name in ranges else None,
            floor=number(name, floors[name]) if name in floors else None,
        )
        for name in inputs
    ]
    return Stage(
        formula,
        tuple(quantities),
        parameters={name: number(name, value) for name, value in parameters.items()},
        conditions=texts("conditions", conditions),
        poles=tuple(
            Pole(divisor, number(divisor, margin)) for divisor, margin in _entries("poles", poles).items()
        ),
        cautions=tuple(
            Caution(condition, text("A caution's message", message))
            for condition, message in _entries("cautions", cautions).items()
        ),
        error=_error(error),
    )


def _error(given: Any) -> ModelError | None:
    if given is None or isinstance(given, ModelError):
        return given
    if given is True or number("error", given) > LARGEST_COV:
        raise PozzolanError(
            f"error must be a CoV from 0 to {LARGEST_COV}; got {given}. For 15 %, pass 0.15; for an RMSE, "
            "pass pozzolan.model.ModelError(rmse=...)."
        )
    return ModelError(cov=number("error", given))


def _entries(option: str, given: Any, known: Sequence[str] | None = None) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{option} must be a dict; got {type(given).__name__}.")
    entries = dict(given or {})
    for name in entries if known is not None else ():
        if name not in (known or ()):
            hint = suggestion(str(name), known or ())
            raise InputError(f"{option} names {name!r}, which the formula does not take.{hint}")
    return entries


def _range(name: str, ends: Any) -> tuple[float, float]:
    if isinstance(ends, str) or not (np.iterable(ends) and isinstance(ends, Collection) and len(ends) == 2):
        raise InputError(f"The range of '{name}' must be (low, high); got {ends!r}.")
    low, high = (
        number(name, end if end is not None else sign * float("inf"))
        for end, sign in zip(ends, (-1, 1), strict=True)
    )
    return low, high


def follow(result: Quantity, stages: Sequence[Stage], inputs: Sequence[str], into: str | None) -> list[Stage]:
    """Arrange `stages` to take `result`, by putting the input that receives it first."""
    first, *rest = stages
    shared = {quantity.name for stage in rest for quantity in stage.inputs[1:]}
    names = [quantity.name for quantity in first.inputs]
    into = into or (inputs[0] if len(inputs) == 1 else result.name)
    if into not in names or into in shared:
        choices = ", ".join(name for name in names if name not in shared) or "it has none to spare"
        raise InputError(f"Say which input of the next model takes the result, with into= ({choices}).")
    place = names.index(into)
    unit = first.inputs[place].unit
    if unit and result.unit and unit != result.unit:
        raise PozzolanError(
            f"The result is in {result.unit}, but '{into}' is in {unit}. Put a model that converts it between them."
        )
    order = [place, *(k for k in range(len(names)) if k != place)]
    tested = tuple(tuple(mix[k] for k in order) for mix in first.tested)
    return [replace(first, inputs=tuple(first.inputs[k] for k in order), tested=tested), *rest]
