"""A table of tests, read into clean arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError, InputError, PozzolanWarning, suggestion, warn
from ..model import arrays
from ..wording import listed

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Complete, finite tests: `x[i]` holds the `inputs` of test i and `y[i]` its `target`."""

    inputs: tuple[str, ...]
    target: str
    x: Floats
    y: Floats
    #: Codes from 0 up. Tests that share one are not independent, and no split parts them.
    groups: Indices
    #: Each test's position in the table.
    rows: Indices
    #: What was left out, in sentences.
    notes: tuple[str, ...] = ()
    left_out: int = 0
    #: Whether doubtful tests have been warned of.
    screened: bool = False

    def __len__(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.inputs, self.x.T, strict=True))

    @property
    def constant(self) -> tuple[str, ...]:
        """The inputs that never vary."""
        return tuple(name for name, column in self.columns.items() if column.min() == column.max())

    def take(self, tests: Indices | NDArray[np.bool_]) -> "Dataset":
        x = np.asfortranarray(self.x[tests])
        return replace(
            self, x=x, y=self.y[tests], groups=renumbered(self.groups[tests]), rows=self.rows[tests]
        )

    def without(self, tests: NDArray[np.bool_], cause: str) -> "Dataset":
        """Leave out `tests`, and warn of it."""
        if not tests.any():
            return self
        note = f"Left out {tests.sum()} of {len(self)} rows, first at index {self.rows[tests][0]}: {cause}."
        if tests.all():
            raise FitError(f"{note} Check the columns and their units.")
        warn(note, PozzolanWarning)
        return replace(
            self.take(~tests), notes=(*self.notes, note), left_out=self.left_out + int(tests.sum())
        )

    def select(self, inputs: Sequence[str]) -> "Dataset":
        x = np.asfortranarray(self.x[:, [self.inputs.index(name) for name in inputs]])
        return replace(self, inputs=tuple(inputs), x=x)


def read_tests(
    table: Any, target: str, inputs: Sequence[str] | None = None, group: str | None = None
) -> Dataset:
    """Read a dict, pandas, polars or Arrow table, and warn of whatever is left out.

    Without `inputs`, every other column of numbers is one. Without `group`, tests that differ only in
    `age`, or not at all, are taken as specimens of one mix. A `Dataset` passes through.
    """
    if isinstance(table, Dataset):
        return table if inputs is None else table.select(inputs)
    notes, chosen = [], inputs is None
    if inputs is None:
        others = [name for name in column_names(table) if name not in (target, group)]
        inputs = numeric_names(table, others)
        if skipped := [name for name in others if name not in inputs]:
            notes.append(
                f"Left out {listed(skipped)}: no numbers there. If one names the mix, pass it as group=."
            )
    inputs = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    if not inputs:
        raise InputError(f"There is no input to predict {target!r} from. Add a column of numbers.")
    if target in inputs or len(set(inputs)) < len(inputs):
        raise InputError(f"The inputs ({listed(inputs)}) and the target ({target!r}) must all differ.")

    y = numbers(column(table, target), target)
    given = {name: column(table, name) for name in inputs}
    arrays.shared_index(given | {target: column(table, target)})
    columns = {
        name: numbers([cells] * len(y) if np.isscalar(cells) else cells, name)
        for name, cells in given.items()
    }
    columns[target] = y
    labels = {} if group is None else {group: label_codes(column(table, group))}
    gaps = {name: np.isnan(values) for name, values in columns.items()}
    gaps |= {name: (codes < 0) | gaps.get(name, False) for name, codes in labels.items()}
    require_same_length(gaps)
    incomplete = np.logical_or.reduce(list(gaps.values()))
    rows, left_out = np.flatnonzero(~incomplete), int(incomplete.sum())
    if left_out:
        counts = ", ".join(f"{gap.sum()} in {name!r}" for name, gap in gaps.items() if gap.any())
        notes.append(f"Left out {left_out} of {len(incomplete)} rows with missing cells ({counts}).")
    if not len(rows):
        raise FitError(" ".join(["The table has no complete row.", *notes, "Fill in or drop those columns."]))

    x = np.array([columns[name][rows] for name in inputs]).T
    groups = _evident_groups(x, inputs) if group is None else renumbered(labels[group][rows])
    data = Dataset(inputs, target, x, columns[target][rows], groups, rows)
    if chosen and data.constant:
        notes.append(f"Nothing can be learnt about {listed(data.constant)}: constant in every test.")
    for note in notes:
        warn(note, PozzolanWarning)
    return replace(data, notes=tuple(notes), left_out=left_out)


def column_names(table: Any) -> list[str]:
    names = arrays.column_names(table)
    if names is None:
        raise InputError(
            f"Expected a table with named columns, got {type(table).__name__}. "
            "Pass a dict of columns, or a pandas, polars or Arrow table."
        )
    return list(names)


def column(table: Any, name: str) -> Any:
    names = column_names(table)
    if name not in names:
        hint = suggestion(str(name), map(str, names))
        raise InputError(
            f"The table has no column {name!r}.{hint} Its columns are {listed(names) or 'none'}."
        )
    if names.count(name) > 1:
        raise InputError(f"The table has more than one column {name!r}. Keep one.")
    try:
        return table[name]
    except TypeError:
        raise InputError(f"A {type(table).__name__} has no columns to read yet. Collect it first.") from None


def numeric_names(table: Any, names: Iterable[str]) -> list[str]:
    """Those columns that hold a number, so that a typing error in one is refused and not skipped."""
    return [name for name in names if _holds_a_number(_cells(column(table, name)))]


def numbers(values: Any, name: str) -> Floats:
    """A column as floats, with NaN for each empty cell."""
    cells = _cells(values)
    if cells.ndim != 1:
        raise InputError(f"{name!r} must be one column, with a value a row, but has the shape {cells.shape}.")
    floats = cells.astype(np.float64) if cells.dtype.kind in "biuf" else None
    if floats is None:
        parsed = [_number(cell) for cell in cells]
        if None in parsed:
            row = parsed.index(None)
            raise InputError(
                f"{name!r} must hold numbers, but has {str(cells[row])[:40]!r} at index {row}. "
                "Correct or empty that cell, or leave the column out."
            )
        floats = np.array(parsed, dtype=np.float64)
    if np.isinf(floats).any():
        raise InputError(
            f"{name!r} is infinite at index {np.isinf(floats).argmax()}. Correct or empty that cell."
        )
    return floats


def label_codes(values: Any) -> Indices:
    """Number the labels in order of first appearance, with -1 for each empty cell."""
    cells = _cells(values)
    if cells.ndim != 1:
        raise InputError(f"Labels must be one column, with a label a row, but have the shape {cells.shape}.")
    seen: dict[object, int] = {}
    labels = (cell.strip() if isinstance(cell, str) else cell for cell in cells.astype(object))
    return np.array(
        [-1 if _is_empty(label) else seen.setdefault(label, len(seen)) for label in labels], np.intp
    )


def mix_codes(x: Floats) -> Indices:
    """Number the distinct rows of `x` from 0."""
    codes = np.zeros(len(x), dtype=np.intp)
    for values in x.T:
        levels = np.unique(values)
        if len(levels) == len(x):
            return np.arange(len(x))
        level = (
            np.searchsorted(levels, values)
            if len(levels) < 1000
            else np.unique(values, return_inverse=True)[1]
        )
        codes = codes * len(levels) + level
        codes = renumbered(codes) if codes.max() < 4 * len(x) else np.unique(codes, return_inverse=True)[1]
        if codes.max() + 1 == len(x):
            break
    return codes


def representatives(codes: Indices) -> Indices:
    """Pick a row for each code."""
    rows = np.empty(codes.max() + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def renumbered(codes: Indices) -> Indices:
    """Number the codes that occur from 0."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def group_sums(columns: Floats, groups: Indices) -> Floats:
    """Add up the rows of each group."""
    return np.array([np.bincount(groups, values) for values in columns.T], dtype=np.float64).T


def require_same_length(columns: dict[str, NDArray[Any]]) -> None:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(values)}" for name, values in columns.items())
        raise InputError(f"The columns must be equally long, but {lengths} rows.")


def _evident_groups(x: Floats, inputs: Sequence[str]) -> Indices:
    mixes = mix_codes(x[:, [str(name).lower() != "age" for name in inputs]])
    # One or two mixes make a study of age, in which the next test is another age.
    return mixes if mixes.max() >= 2 else mix_codes(x)


def _cells(values: Any) -> NDArray[Any]:
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    cells = np.asarray(values)
    # numpy would turn the NaN in a list of labels into the text "nan".
    return np.asarray(values, dtype=object) if cells.dtype.kind in "US" else cells


def _is_empty(cell: Any) -> bool:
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


def _holds_a_number(cells: NDArray[Any]) -> bool:
    if cells.dtype.kind in "biuf":
        return not np.isnan(cells).all()
    return any((number := _number(cell)) is not None and not np.isnan(number) for cell in cells.flat)
