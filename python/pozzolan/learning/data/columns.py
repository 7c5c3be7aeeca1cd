"""The columns of a dict or a pandas, polars or Arrow table, as numbers or as labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from typing import Any, TypeAlias, cast

import numpy as np

from ...datatypes import Array, Floats, Indices
from ...errors import InputError
from ...model import arrays
from ...notes import nearest
from .groups import codes_by_appearance, representatives

#: Whatever a table holds under a name: a list, an array, a series of some library or, in a dict, one value.
Column: TypeAlias = Any
Categories = tuple[tuple[str, float], ...]


def column_names(table: object) -> list[str]:
    names = arrays.column_names(table)
    if names is None:
        cause = "Expected a table with named columns, got {kind}."
        cure = "Pass a dict of columns, or a pandas, polars or Arrow table."
        raise InputError("not_a_table", cause, cure, kind=type(table).__name__)
    return list(names)


def as_names(given: Iterable[str]) -> list[str]:
    """Take one name for a list of it. A frame's names need not be text."""
    return [given] if isinstance(given, str) else list(given)


def column(table: object, name: str) -> Column:
    if type(table) is dict and name in table:
        return table[name]
    return columns_of(table, [name])[name]


def columns_of(table: object, names: Iterable[str]) -> dict[str, Column]:
    """Read several columns at once, since listing a wide frame's names for each would take their square."""
    present, found = Counter(column_names(table)), {}
    for name in names:
        if name not in present:
            cause, near = "The table has no column {name!r}.", nearest(name, map(str, present))
            known = "Its columns are {names:quoted}."
            raise InputError(
                "unknown_column", cause, known, name=name, names=list(present) or None, nearest=near
            )
        if present[name] > 1:
            cause = "The table has more than one column {name!r}."
            raise InputError("repeated_column", cause, "Keep one.", name=name)
        try:
            found[name] = cast(Mapping[str, Column], table)[name]
        except TypeError:
            cause = "A {kind} has no columns to read yet."
            raise InputError("lazy_table", cause, "Collect it first.", kind=type(table).__name__) from None
    return found


def numeric_columns(table: object, names: Iterable[str]) -> dict[str, Array]:
    """Return the columns that hold any number. A typing error in one is then refused, and not skipped."""
    cells = {name: _cells(values) for name, values in columns_of(table, names).items()}
    return {name: values for name, values in cells.items() if _holds_a_number(values)}


def numbers(values: object, name: str) -> Floats:
    """Return a column as floats, with NaN for each empty cell. The answer may be the caller's own array."""
    cells = _column_cells(values, name)
    if cells.dtype.kind in "biuf":
        floats = cells.astype(np.float64, copy=False)
    elif None in (parsed := [_number(cell) for cell in cells]):
        row = parsed.index(None)
        cause = "{name!r} must hold numbers, but has {cell!r} at index {row}."
        cure = "Correct or empty that cell, or leave the column out."
        raise InputError("not_a_number", cause, cure, name=name, cell=str(cells[row])[:40], row=row)
    else:
        floats = np.array(parsed, dtype=np.float64)
    if np.isinf(floats).any():
        cause, row = "{name!r} is infinite at index {row}.", int(np.isinf(floats).argmax())
        raise InputError("infinite_cell", cause, "Correct or empty that cell.", name=name, row=row)
    return floats


def label_codes(values: object) -> Indices:
    """Number the labels in order of first appearance, with -1 for each empty cell."""
    array = _column_cells(values, "labels")
    return codes_by_appearance(array) if _is_all_numbers(array) else labelled(array)[0]


def _is_all_numbers(array: Array) -> bool:
    return array.dtype.kind in "iuf" and len(array) > 0 and not np.isnan(array.min())


def labelled(values: object) -> tuple[Indices, list[object]]:
    """Return the codes of `label_codes`, and the label that each stands for."""
    array = _column_cells(values, "labels")
    if _is_all_numbers(array):
        codes = codes_by_appearance(array)
        return codes, array[representatives(codes)].tolist()
    cells = array.astype(object, copy=False).tolist()
    labels: dict[object, int] = {}
    numbered = {}
    for cell in dict.fromkeys(cells):
        is_text = isinstance(cell, str)
        label = cell.strip() if is_text else cell
        is_empty = not label if is_text else _is_empty(label)
        numbered[cell] = -1 if is_empty else labels.setdefault(label, len(labels))
    return np.fromiter(map(numbered.__getitem__, cells), np.intp, len(cells)), list(labels)


def category_numbers(values: object) -> tuple[Floats, Categories]:
    """Return a category as the numbers that a formula sees, and each label with its number.

    Labels that are all numbers stand for themselves. Others are numbered from 0 in alphabetical order.
    """
    codes, labels = _in_one_spelling(*labelled(values))
    texts, given = list(map(str, labels)), [_number(label) for label in labels]
    if None in given or len(set(given)) < len(given):
        places = {text: place for place, text in enumerate(sorted(texts))}
        given = [places[text] for text in texts]
    else:
        texts = [label if isinstance(label, str) else f"{label:.15g}" for label in labels]
    stand_ins = np.array(given, dtype=np.float64)
    pairs = sorted(zip(texts, stand_ins.tolist(), strict=True), key=lambda pair: pair[1])
    return np.append(stand_ins, np.nan)[codes], tuple(pairs)


def _in_one_spelling(codes: Indices, labels: list[object]) -> tuple[Indices, list[object]]:
    """Merge the labels that differ only in their letter case, under the commonest spelling."""
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    folded = np.empty(len(labels), np.intp)
    kept: dict[object, tuple[int, object]] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        label = labels[code]
        key = label.lower() if isinstance(label, str) else label
        folded[code] = kept.setdefault(key, (len(kept), label))[0]
    return np.append(folded, -1)[codes], [label for _, label in kept.values()]


def is_label_column(values: object, may_be_numbers: bool, rows: int) -> bool:
    """Whether a column that nobody asked for has a label for each row, as text or, if allowed, as a number."""
    try:
        cells = _cells(values)
    except ValueError:  # as for a column of lists
        return False
    is_numeric = cells.dtype.kind in "biuf"
    return cells.shape == (rows,) and (may_be_numbers if is_numeric else isinstance(cells[0], str))


def require_same_length(columns: Mapping[str, Sized]) -> None:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = [f"{name!r} has {len(values)}" for name, values in columns.items()]
        raise InputError(
            "unequal_columns", "The columns must be equally long, but {lengths:list} rows.", lengths=lengths
        )


def _column_cells(values: object, name: str) -> Array:
    cells = _cells(values)
    if cells.ndim == 1 or cells.shape[1:] == (1,):  # Keras and `frame[["y"]]` give the second shape.
        return cells.reshape(-1)
    cause = "{name!r} must be one column, with a value a row, but has the shape {shape}."
    raise InputError("not_a_column", cause, name=name, shape=cells.shape)


def _cells(values: object) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    cells = np.asarray(values)
    # numpy would turn the NaN in a list of labels into the text "nan".
    return np.asarray(values, dtype=object) if cells.dtype.kind in "US" else cells


def _is_empty(cell: object) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA answers with NA.
    return cell is None or (cell != cell) not in {False} or (isinstance(cell, str) and not cell.strip())


def _number(cell: Any) -> float | None:
    if _is_empty(cell):
        return np.nan
    if isinstance(cell, np.complexfloating | np.datetime64 | np.timedelta64) or "_" in str(cell):
        return None  # float() would take them, "1_2" as 12
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def _holds_a_number(cells: Array) -> bool:
    if cells.dtype.kind in "biuf":
        # The first row nearly always tells.
        return not (np.isnan(cells.flat[:1]).all() and np.isnan(cells).all())
    return any((number := _number(cell)) is not None and not np.isnan(number) for cell in cells.flat)
