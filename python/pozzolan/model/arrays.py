"""What users pass to a model, as the numbers and arrays that the core takes; and results in their kind."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from .. import _core
from ..checks import as_real, has_columns, is_series, refusal, whole
from ..datatypes import Array
from ..errors import InputError
from ..notes import Function, Option, nearest
from ..system import with_spare_memory
from .labelled import Labels, aligned, is_labelled
from .stage import Quantity

#: The types of input that carry no labels, mask or other library with them.
PLAIN = frozenset({float, int, list, np.ndarray, np.float64})
#: Up to this many rows, copying a whole pandas frame is quicker than asking it for each column.
_SHORT_FRAME = 2000


def column_names(table: Any) -> Collection[Any] | None:
    """Name the columns of a dict, a data frame, an Arrow table or a structured array; None for anything else."""
    if isinstance(table, Mapping):
        return table.keys()
    if isinstance(table, np.ndarray | np.void):
        return table.dtype.names
    kind = type(table)
    if kind.__name__ == "LazyFrame":
        remedy = "Pass frame.collect(), call the model on expressions such as pl.col('age'), or use {score}."
        raise InputError("lazy_frame", "A LazyFrame holds no rows yet.", remedy, score=Function("score"))
    if hasattr(kind, "column_names"):
        return list(table.column_names)
    return list(table.columns) if has_columns(table) and getattr(table, "ndim", 2) == 2 else None


def matched(
    table: Any, quantities: Iterable[Quantity], target: str | None = None, output: Quantity | None = None
) -> Any:
    """Let a table from `read_tests` find a model's quantities under its own headers, in the model's units."""
    return table.matched(quantities, target, output) if hasattr(type(table), "matched") else table


def bind(names: Sequence[str], args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Match a call's arguments to `names`. A table gives those that no keyword does."""
    return in_order(names, *gather(names, args, keywords))


def gather(
    names: Sequence[str], args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[dict[str, Any], Collection[Any]]:
    """Return those of `names` that a call gives, and the columns of its table if it has one."""
    columns = column_names(args[0]) if len(args) == 1 else None
    if columns is None and len(args) == 1 and len(names) > 1 and is_series(args[0]):
        columns = args[0].index if args[0].index.inferred_type == "string" else None  # one row of a frame
    if columns is not None:
        given = {name: args[0][name] for name in names if name in columns and name not in keywords}
        for name, column in given.items():
            if getattr(column, "ndim", 1) == 2 and hasattr(column, "columns"):
                cause = "The table has more than one column {name!r}."
                raise InputError("repeated_column", cause, "Keep one.", name=name)
    elif len(args) > len(names):
        cause = "The model takes {count} input{count:plural} ({names:list}), but got {got}."
        raise InputError("too_many_inputs", cause, count=len(names), names=names, got=len(args))
    else:
        given = dict(zip(names, args, strict=False))
    for name in keywords:
        if name in given:
            cause = "The input {name!r} was given twice, by position and by name."
            raise InputError("repeated_input", cause, name=name)
        if name not in names:
            near = nearest(name, [*names, *{"out", "outside", "threads"} - {name}])
            cause, remedy = "The model has no input {name!r}.", "Its inputs are {names:list}."
            raise InputError("unknown_input", cause, remedy, name=str(name), names=names, nearest=near)
    given.update(keywords)
    return given, () if columns is None else columns


def in_order(names: Sequence[str], given: Mapping[str, Any], columns: Collection[Any]) -> dict[str, Any]:
    """Put `given` in the order of `names`. One that is missing may be misspelt among `columns`."""
    if len(given) < len(names):
        missing = [name for name in names if name not in given]
        near = nearest(missing[0], [str(x) for x in columns if x not in names])
        cause, remedy = "Missing input: {missing:list}.", "The model needs {names:list}, each by that name."
        raise InputError("missing_input", cause, remedy, missing=missing, names=names, nearest=near)
    return {name: given[name] for name in names}


def frame_columns(frame: Any, names: Sequence[str]) -> list[Array] | None:
    """The quick way to the columns of a pandas frame that has each name once; None for anything else."""
    if type(frame) is not getattr(sys.modules.get("pandas"), "DataFrame", None):
        return None
    columns = frame.columns
    if columns.nlevels > 1 or not columns.is_unique or not all(name in columns for name in names):
        return None
    rows, width = frame.shape
    if width == len(names) and rows <= _SHORT_FRAME and (matrix := frame.to_numpy()).dtype.kind == "f":
        return [matrix[:, columns.get_loc(name)] for name in names]
    return [frame[name].to_numpy() for name in names]


def broadcast_shape(arrays: Mapping[str, Array]) -> tuple[int, ...]:
    shapes = {array.shape for array in arrays.values()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        each = [f"{name} {array.shape}" for name, array in arrays.items()]
        cause = "These shapes do not broadcast: {shapes:list}."
        raise InputError("shapes_differ", cause, "Give columns of one length.", shapes=each) from None


def shared_index(values: Mapping[str, Any]) -> Any:
    """Return the index of the pandas Series among `values`, if there are any."""
    series = getattr(sys.modules.get("pandas"), "Series", ())
    names = [name for name, value in values.items() if isinstance(value, series)]
    index = values[names[0]].index if names else ()
    for name in names[1:]:
        other = values[name].index
        if not other.is_(index) and len(other) == len(index) and not other.equals(index):
            cause = "{first!r} and {second!r} have different indexes."
            remedy = "Align them, or pass .to_numpy() to pair their rows by position."
            raise InputError("indexes_differ", cause, remedy, first=names[0], second=name)
    return index if names else None


def frame_library(values: Iterable[object]) -> str:
    """Name the library of the first data frame's column among `values`, or return ""."""
    libraries = (type(value).__module__.partition(".")[0] for value in values)
    return next((name for name in libraries if name in ("pandas", "polars", "pyarrow")), "")


def frame_of(columns: Mapping[str, Array], library: str = "", index: Any = None) -> Any:
    """Return a data frame of `library`. By default that is pandas or, where it is not installed, polars.

    Outside pandas a NaN becomes a null, which passes no filter.
    """
    if library == "pyarrow":
        import pyarrow as pa

        return pa.table({name: pa.array(x, from_pandas=True) for name, x in columns.items()})
    if library == "polars" or find_spec("pandas") is None:
        import polars as pl

        return pl.DataFrame(
            pl.Series(name, x.tolist(), pl.String)
            if x.dtype == object
            else pl.Series(name, x, nan_to_null=True)
            for name, x in columns.items()
        )
    import pandas as pd

    return pd.DataFrame(columns, index)


def thread_count(threads: object) -> int:
    """Turn the `threads` option into the core's, for which 0 is the default."""
    return 0 if threads is None else min(whole(Option("threads"), threads, 1), _core.MOST_THREADS)


def _is_ready(value: object) -> bool:
    """Whether the core takes it as it is. Most inputs are such, and `as_real` would only confirm it."""
    return type(value) is float or (type(value) is np.ndarray and value.dtype.kind == "f" and value.ndim > 0)


class Rows:
    """The inputs of one call."""

    labels: Labels | None = None
    index: Any = None
    mask: Array | None = None

    def __init__(self, given: Mapping[str, Any]) -> None:
        is_plain = PLAIN.issuperset(map(type, given.values()))
        if not is_plain and "xarray" in sys.modules and any(map(is_labelled, given.values())):
            given, self.labels = aligned(given)
        self.values = {name: x if _is_ready(x) else as_real(name, x) for name, x in given.items()}
        self.arrays = {name: value for name, value in self.values.items() if isinstance(value, np.ndarray)}
        self.shape = broadcast_shape(self.arrays) if self.arrays else ()
        if is_plain:
            return
        self.index = shared_index(given)
        for value in given.values():
            if isinstance(value, np.ndarray) and hasattr(value, "mask"):
                self.mask = np.zeros(self.shape, bool) if self.mask is None else self.mask
                self.mask |= value.mask

    def constants(self) -> tuple[bool, ...] | None:
        """Tell which inputs are the same in all rows, if there are enough rows for that to matter."""
        if self.mask is not None or math.prod(self.shape) < _core.WORTH_HOISTING:
            return None
        return tuple(name not in self.arrays for name in self.values)

    @with_spare_memory
    def empty(self) -> Array:
        """Allocate a result: float32 if every array is, and laid out as the inputs are."""
        like = next((array for array in self.arrays.values() if array.shape == self.shape), None)
        return np.empty(self.shape, self._dtype()) if like is None else np.empty_like(like, self._dtype())

    @with_spare_memory
    def several_empty(self, count: int) -> list[Array]:
        """Columns come from one block. The allocator reuses that, but would give separate ones back to the system."""
        if len(self.shape) <= 1:
            block = np.empty((count, *self.shape), self._dtype())
            return [block[k, ...] for k in range(count)]
        first = self.empty()
        return [first, *(np.empty_like(first) for _ in range(count - 1))]

    def _dtype(self) -> str:
        return "f" if {array.dtype.char for array in self.arrays.values()} == {"f"} else "d"

    def checked_out(self, out: object) -> Array:
        option = Option("out")
        if not isinstance(out, np.ndarray) or out.dtype.kind != "f":
            remedy = "Pass np.empty({shape})."
            raise refusal("bad_out", option, "a numpy array of floats", out, remedy, shape=self.shape)
        if not out.flags.writeable:
            raise InputError("bad_out", "{out} is read-only.", "Pass a copy, or leave it out.", out=option)
        if out.shape != self.shape:
            raise refusal("bad_out", option, "of the inputs' shape, {shape}", out.shape, shape=self.shape)
        return out

    def wrap(self, result: Array, name: str) -> Any:
        """Return a float for numbers, and otherwise the kind of array that was given."""
        if self.labels:
            return self.labels.wrap(result, name)
        if self.mask is not None:
            return np.ma.MaskedArray(result, self.mask)
        if not self.shape:
            return result.item()
        if self.index is not None and self.shape == (len(self.index),):
            return sys.modules["pandas"].Series(result, self.index, name=name, copy=False)
        return result
