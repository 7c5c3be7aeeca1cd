"""Checking the options that this package's functions share."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ..errors import InputError, PozzolanError
from ..model import Model
from ..model.arrays import Array, as_real

Range: TypeAlias = tuple[float, float]


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {type(model).__name__}. Wrap a formula in pz.Model(...).")


def by_name(role: str, given: Any) -> dict[str, Any]:
    if given is None:
        return {}
    if not hasattr(given, "keys"):  # a pandas row is no Mapping
        raise InputError(f"{role} must be a dict by name, such as {{'age': 28}}; got {type(given).__name__}.")
    return dict(given)


def finite_number(name: str, given: Any) -> float:
    value = as_real(name, given)
    if not isinstance(value, float):
        raise InputError(
            f"'{name}' must be one number, not an array. For several cases, make a call for each."
        )
    if not math.isfinite(value):
        raise PozzolanError(f"'{name}' must be a finite number; got {value}.")
    return value


def share(name: str, given: Any) -> float:
    value = finite_number(name, given)
    if not 0 < value < 1:
        raise PozzolanError(
            f"{name} must lie between 0 and 1, exclusive; got {value:g}. For 95 %, pass 0.95."
        )
    return value


def count(name: str, given: Any, most: int) -> int:
    value = finite_number(name, given)
    if not (value.is_integer() and 2 <= value <= most):
        raise PozzolanError(f"{name} must be a whole number from 2 to {most:,}; got {given!r}.")
    return int(value)


def not_negative(name: str, given: Any) -> float:
    if (value := finite_number(name, given)) < 0:
        raise PozzolanError(f"{name} must be 0 or more; got {value:g}.")
    return value


def as_list(given: Any) -> list[Any]:
    return list(given or ()) if isinstance(given, Iterable | None) and not isinstance(given, str) else [given]


def range_or_values(name: str, given: Any) -> Range | Array:
    """A tuple of two is a range. Anything else lists values."""
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = np.asarray(as_real(name, listed), float)
    is_range = isinstance(given, tuple) and len(given) == 2
    if (
        values.ndim != 1
        or not len(values)
        or not (~np.isnan(values) if is_range else np.isfinite(values)).all()
    ):
        raise InputError(f"'{name}' takes a range (low, high) or a list of finite values; got {given!r:.60}.")
    if not is_range:
        return values
    low, high = values.tolist()
    if low > high:
        raise PozzolanError(f"The range of '{name}' is reversed. Write ({high:g}, {low:g}).")
    return low, high
