"""Checks on what users pass. Each returns the value in a plain type, or raises an `InputError`.

The first argument says what is checked: an `Option` for a keyword, the name of an input, or a `Note`.
"""

import math
import numbers
import reprlib
import sys
from collections.abc import Collection, Iterable
from typing import Any, LiteralString, TypeAlias, TypeVar

import numpy as np

from .datatypes import Range, Value
from .errors import InputError
from .notes import Function, Note, Option, Python, nearest

Subject: TypeAlias = str | Option | Note
T = TypeVar("T")

_NOT_REAL = {"U": "text", "S": "text", "T": "text", "c": "complex numbers", "O": "None"}


def refusal(
    code: str,
    subject: Subject,
    wanted: LiteralString,
    got: object,
    *remedies: LiteralString,
    **values: object,
) -> InputError:
    """Make the error "SUBJECT must be WANTED; got GOT."."""
    cause = "{subject} must be " + wanted + "; got {got}."
    return InputError(code, cause, *remedies, subject=_named(subject), got=reprlib.repr(got), **values)


def _named(subject: Subject) -> Option | Note:
    return Note("name", "{name!r}", name=subject) if isinstance(subject, str) else subject


def as_real(subject: Subject, value: Any) -> Value:
    """Return a float, or an array of real numbers that is a view of `value` wherever it can be."""
    if type(value) is float or (type(value) is int and abs(value) < 1e308):
        return float(value)
    if has_columns(value) and getattr(value, "shape", ())[1:] == (1,):
        # As an array of shape (n, 1), it would broadcast across the other columns.
        raise InputError(
            "lone_column",
            "{subject} is a table of one column.",
            "Pass the column: table['a'], not table[['a']].",
            subject=_named(subject),
        )
    if hasattr(type(value), "requires_grad") and value.requires_grad:
        cause = "{subject} is a tensor that records slopes, which would be lost here."
        raise InputError("not_real", cause, "Pass its .detach().", subject=_named(subject))
    try:
        array = value.to_numpy() if is_series(value) else np.asarray(value)
    except ValueError:
        raise refusal("ragged", subject, "a number, or rows of one length", value) from None
    if array.dtype.kind == "O" and value is not None:
        array = np.array([_as_float(subject, item) for item in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "fiub":
        found = _NOT_REAL.get(array.dtype.kind, str(array.dtype))
        cause = "{subject} must be real numbers, not {found}."
        raise InputError("not_real", cause, "Convert it first.", subject=_named(subject), found=found)
    return array if array.ndim else float(array)


def has_columns(value: object) -> bool:
    """Ask the class, as pandas is slow to find that an instance lacks a name. CasADi's `columns` is a method."""
    columns = getattr(type(value), "columns", None)
    return columns is not None and not callable(columns)


def is_series(value: object) -> bool:
    """Recognise a pandas Series, without importing pandas."""
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def is_null(item: object) -> bool:
    """Recognise None and pandas' NA, without importing pandas."""
    return item is None or type(item).__name__ == "NAType"


def _as_float(subject: Subject, item: Any) -> float:
    if is_null(item):
        return math.nan
    is_real = isinstance(item, numbers.Real | np.bool_) and not isinstance(item, np.timedelta64)
    if is_real or type(item).__name__ == "Decimal":
        try:
            return float(item)
        except OverflowError:
            raise refusal("too_large", subject, "at most 1.8e308, the largest float", item) from None
    if hasattr(item, "map_batches"):
        remedy = "Only the model's own call takes a polars expression. Pass the column itself."
        raise refusal("not_real", subject, "real numbers", item, remedy)
    is_random = hasattr(item, "quantile") or hasattr(item, "median")
    remedy = "Use {propagate} for a distribution." if is_random else "Convert it first."
    raise refusal("not_real", subject, "real numbers", item, remedy, propagate=Function("propagate"))


def number(subject: Subject, value: object) -> float:
    """One real number, which may be infinite or NaN."""
    real = as_real(subject, value)
    if not isinstance(real, float):
        raise refusal("not_one_number", subject, "one number, not an array", value)
    return real


def finite(subject: Subject, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """One finite number from `low` to `high`, inclusive."""
    real = number(subject, value)
    if not math.isfinite(real):
        raise refusal("not_finite", subject, "a finite number", real)
    if not low <= real <= high:
        wanted = "{low:g} or more" if high == math.inf else "from {low:g} to {high:g}"
        raise refusal("out_of_range", subject, wanted, real, low=low, high=high)
    return real


def positive(subject: Subject, value: object) -> float:
    if (real := finite(subject, value)) <= 0:
        raise refusal("not_positive", subject, "above 0", real)
    return real


def share(subject: Subject, value: object, example: float = 0.95) -> float:
    """A probability or a fraction, between 0 and 1 exclusive."""
    if not 0 < (real := number(subject, value)) < 1:
        wanted, remedy = "between 0 and 1, exclusive", "For {percent:g} %, pass {example:g}."
        raise refusal("not_a_share", subject, wanted, real, remedy, percent=100 * example, example=example)
    return real


def whole(subject: Subject, value: Any, low: int = 0, high: float = math.inf) -> int:
    """A whole number from `low` to `high`, inclusive. It may be written as a float, such as 1e6."""
    is_number = type(value) is int or (isinstance(value, numbers.Real) and not isinstance(value, bool))
    if not (is_number and low <= value <= high and value != math.inf and int(value) == value):
        ends = "from {low:,} up" if high == math.inf else "from {low:,} to {high:,}"
        raise refusal("not_whole", subject, "a whole number " + ends, value, low=low, high=high)
    return int(value)


def interval(subject: Subject, value: Any) -> Range:
    """A pair (low, high), in which None is an open end."""
    if isinstance(value, str) or not (
        np.iterable(value) and isinstance(value, Collection) and len(value) == 2
    ):
        raise refusal("not_a_range", subject, "(low, high)", value)
    first, last = value
    low = -math.inf if first is None else number(subject, first)
    high = math.inf if last is None else number(subject, last)
    if not low <= high:
        raise refusal("reversed_range", subject, "(low, high), with the lower end first", value)
    return low, high


def flag(subject: Subject, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal("not_a_flag", subject, "True or False", value)
    return bool(value)


def choice(subject: Subject, value: object, choices: Collection[T]) -> T:
    """One of `choices`, which are texts, or None."""
    for each in choices:
        if isinstance(value, str | None) and each == value:
            return each
    near = nearest(value, map(str, choices))
    raise refusal(
        "bad_choice", subject, "one of {choices:quoted}", value, choices=list(choices), nearest=near
    )


def text(subject: Subject, value: object) -> str:
    if not isinstance(value, str):
        raise refusal("not_text", subject, "text", value)
    return str(value)


def texts(subject: Subject, value: object) -> tuple[str, ...]:
    """One text or a list of them. A set is refused, since its order changes from run to run."""
    if isinstance(value, str):
        return (value,)
    if isinstance(value, set | frozenset) or not (isinstance(value, Iterable) and np.iterable(value)):
        raise refusal("not_a_list", subject, "a list", value)
    entry = Note("entry", "Each entry of {subject}", subject=_named(subject))
    return tuple(text(entry, each) for each in value)


def by_name(subject: Subject, value: Any, known: Collection[str] | None = None) -> dict[str, Any]:
    """A dict, a row of a pandas frame, or None for no entries. Given `known`, each name must be among those."""
    if value is None:
        return {}
    if not hasattr(value, "keys"):
        remedy, example = "Write it like {example}.", Python("{'age': 28}")
        raise refusal("not_a_dict", subject, "a dict by name", value, remedy, example=example)
    entries = dict(value)
    if known is not None:
        require_known(subject, entries, known)
    return entries


def require_known(subject: Subject, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of `names` that is not among `known`."""
    for name in names:
        if name not in known:
            raise InputError(
                "unknown_name",
                "{subject} names {name!r}, which is unknown.",
                "The known names are {known:list}.",
                subject=_named(subject),
                name=name,
                known=list(known) or None,
                nearest=nearest(name, map(str, known)),
            )
