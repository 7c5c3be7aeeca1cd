"""A table of tests, read into clean arrays."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, TypedDict, TypeGuard, Unpack

import numpy as np

from ... import checks
from ...caching import cached_property
from ...datatypes import Floats, Indices, Mask
from ...errors import FitError, InputError, PozzolanWarning, warn
from ...model import Model, Quantity, absent_inputs, arrays, encoded
from ...notes import Note, Option
from . import roles
from .columns import (
    Categories,
    as_names,
    category_numbers,
    column,
    column_names,
    columns_of,
    is_label_column,
    label_codes,
    numbers,
    numeric_columns,
    require_same_length,
)
from .groups import mix_codes, renumbered
from .mixes import find_age, find_mix_column, recipe_codes


class FileTests(Protocol):
    """What `pz.read_tests` returns: a table that knows its headers and units."""

    headers: Mapping[str, str]

    def matched(self, quantities: Iterable[Quantity], target: str, output: Quantity | None) -> object: ...
    def label(self, model: Model, target: str) -> Model: ...


def _is_from_file(table: object) -> TypeGuard[FileTests]:
    return hasattr(type(table), "matched")


class Span(NamedTuple):
    low: float
    high: float
    mean: float


@np.errstate(over="ignore")
def _spans(x: Floats) -> list[Span]:
    return list(map(Span, x.min(axis=0).tolist(), x.max(axis=0).tolist(), (x.sum(axis=0) / len(x)).tolist()))


class _Annotations(TypedDict, total=False):
    """The fields of a `Dataset` that say something about its tests, and hold none of their values."""

    groups: Indices
    group: str
    notes: tuple[Note, ...]
    left_out: int
    quantities: Mapping[str, Quantity]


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
    #: What was left out, and what is doubtful.
    notes: tuple[Note, ...] = ()
    left_out: int = 0
    #: For each input that is a category, its labels with the numbers that stand for them in `x`.
    categories: Mapping[str, Categories] = field(default_factory=dict)
    #: The column that the groups came from, if any.
    group: str | None = None
    #: The units and headers of the inputs and the target, if they came from a file.
    quantities: Mapping[str, Quantity] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.inputs, self.x.T, strict=True))

    @cached_property
    def spans(self) -> dict[str, Span]:
        return dict(zip(self.inputs, _spans(self.x), strict=True))

    @cached_property
    def result(self) -> Span:
        return _spans(self.y[:, None])[0]

    @cached_property
    def mixes(self) -> int:
        """The number of groups."""
        return int(self.groups.max()) + 1

    @cached_property
    def constant(self) -> tuple[str, ...]:
        """The inputs that never vary."""
        return tuple(name for name, span in self.spans.items() if span.low == span.high)

    @property
    def amounts(self) -> dict[str, Floats]:
        """The columns that are not categories."""
        return {name: values for name, values in self.columns.items() if name not in self.categories}

    @cached_property
    def age(self) -> str | None:
        """The input that is the age, whatever it is called."""
        return find_age(self.amounts, self.y)

    @property
    def varying_age(self) -> str | None:
        return None if self.age in self.constant else self.age

    def quantity(self, name: str) -> Quantity:
        return self.quantities.get(name) or Quantity(name)

    @cached_property
    def recipes(self) -> Indices:
        """Codes that are equal for tests that differ only in their age."""
        return recipe_codes(self.columns, self.age)

    @cached_property
    def batches(self) -> Indices:
        """Codes that are equal for tests of one recipe and, if a column gave the groups, of one group."""
        return self.recipes if self.group is None else mix_codes([self.groups, self.recipes])

    def require_sizes_within(self, limit: float) -> None:
        """Refuse a column whose values pass `limit`, or all stay under its reciprocal."""
        for name, (low, high, _) in (self.spans | {self.target: self.result}).items():
            if (size := max(-low, high)) > limit or 0 < size < 1 / limit:
                cause = "{name!r} reaches {size:.3g}, too extreme to learn from."
                raise FitError("extreme_values", cause, "Change its unit.", name=name, size=size)

    def require_formula_names(self) -> None:
        """Refuse an input whose name no formula can hold, before any work is done."""
        Model("0", inputs=self.inputs)

    def require_variation(self) -> None:
        has_inputs = len(self.constant) < len(self.inputs)
        if not has_inputs or self.result.low == self.result.high:
            subject = "{target!r}" if has_inputs else "Every input"
            cause = subject + " is constant in all {rows} rows, so there is nothing to learn."
            raise FitError(
                "all_constant", cause, "Add tests that differ.", target=self.target, rows=len(self)
            )

    def take(self, tests: Indices | Mask) -> "Dataset":
        places = np.flatnonzero(tests) if tests.dtype == bool else tests
        x, groups = self.x.T.take(places, axis=1).T, renumbered(self.groups[places])
        return replace(self, x=x, y=self.y[places], groups=groups, rows=self.rows[places])

    def only(self, kept: Mask) -> "Dataset":
        """Count the other tests as left out."""
        count = len(self) - int(np.count_nonzero(kept))
        return self.take(kept).updated(left_out=self.left_out + count) if count else self

    def updated(self, **fields: Unpack[_Annotations]) -> "Dataset":
        """Change fields that leave the tests' values as they are, and keep what was found from those."""
        data = replace(self, **fields)
        found = vars(self).keys() & {"columns", "spans", "result", "constant", "age", "recipes"}
        vars(data).update({name: vars(self)[name] for name in found})
        return data

    def noted(self, notes: Sequence[Note]) -> "Dataset":
        """Warn of each note, and keep it for the model's report."""
        for note in notes:
            warn(PozzolanWarning(note))
        return self.updated(notes=(*self.notes, *notes)) if notes else self

    def without(self, tests: Mask, reason: Note | Sequence[Note]) -> "Dataset":
        """Leave out `tests`, and warn of it."""
        if not tests.any():
            return self
        cause, count = "Left out {count} of {rows} rows, first at index {row}: {reason}.", int(tests.sum())
        note = Note(
            "rows_left_out", cause, count=count, rows=len(self), row=self.rows[tests][0], reason=reason
        )
        if tests.all():
            raise FitError("no_rows_left", "{note}", "Check the columns and their units.", note=note)
        return self.only(~tests).noted([note])

    def select(self, inputs: Sequence[str]) -> "Dataset":
        if tuple(inputs) == self.inputs:
            return self
        x = np.asfortranarray(self.x[:, [self.inputs.index(name) for name in inputs]])
        categories = {name: labels for name, labels in self.categories.items() if name in inputs}
        return replace(self, inputs=tuple(inputs), x=x, categories=categories)


def as_dataset(
    table: object,
    target: str,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    categories: Sequence[str] = (),
    models: Sequence[Model] = (),
    finds_mixes: bool = True,
) -> Dataset:
    """Read a dict, pandas, polars or Arrow table, and warn of whatever is left out.

    The inputs are those of the `models`, those in `inputs` or else chosen from the table, and the
    `categories`. Without `group`, the mixes are found from the table's labels and its structure or, unless it
    `finds_mixes`, each test is a mix of its own.
    """
    needed = {name: quantity for model in models for name, quantity in model.quantities.items()}
    categories = checks.texts(Option("categories"), categories)
    named = None if inputs is None else as_names(inputs)
    if _is_from_file(table):
        table = table.matched(needed.values(), target, models[0].output if models else None)
    y = numbers(column(table, target), target)
    listed, notes = (
        _default_inputs(table, y, {target, group, *needed, *categories}) if named is None else (named, [])
    )
    names = tuple(dict.fromkeys([*needed, *listed, *categories]))
    if not names:
        cause = "There is no input to predict {target!r} from."
        raise InputError("no_inputs", cause, "Add a column of numbers.", target=target)
    if target in names or len(set(listed)) < len(listed):
        cause = "The inputs ({inputs:quoted}) and the target ({target!r}) must all differ."
        raise InputError("repeated_input", cause, inputs=listed or names, target=target)

    columns, levels = _input_columns(table, target, names, categories, needed)
    labels = {} if group is None else {group: label_codes(column(table, group))}
    gaps = {name: np.isnan(values) for name, values in (columns | {target: y}).items()}
    gaps |= {name: (codes < 0) | gaps.get(name, False) for name, codes in labels.items()}
    rows = _complete_rows(gaps, notes)
    x = np.array([columns[name] if len(rows) == len(y) else columns[name][rows] for name in names]).T
    groups = np.arange(len(rows)) if group is None else renumbered(labels[group][rows])
    data = Dataset(
        names, target, x, y[rows], groups, rows, left_out=len(y) - len(rows), categories=levels, group=group
    )
    data = _with_mixes(data, table) if group is None and finds_mixes else data
    if _is_from_file(table):
        described = table.label(Model("0", inputs=names, output=target), target)
        data = data.updated(quantities=described.quantities | {target: described.output})
    if named is None:
        notes[:0] = _unused_columns(data, table)
    data = data.noted(notes)
    if roles.is_strength(target) and data.result.low <= 0:
        return data.without(data.y <= 0, Note("no_strength", "a measured strength must be above 0"))
    return data


def model_dataset(table: object, target: str, model: Model, *, group: str | None = None) -> Dataset:
    """Read just the inputs that `model` needs."""
    return as_dataset(table, target, (), group, models=[model])


def _input_columns(
    table: object,
    target: str,
    names: Sequence[str],
    categories: Sequence[str],
    needed: Mapping[str, Quantity],
) -> tuple[dict[str, Floats], dict[str, Categories]]:
    measured, present = column(table, target), set(column_names(table))
    given = columns_of(table, [name for name in names if name in present])
    given |= absent_inputs(needed.values(), given)
    given = {name: given[name] if name in given else column(table, name) for name in names}
    arrays.shared_index(given | {target: measured})
    columns, levels = {}, {}
    for name, cells in given.items():
        cells = [cells] * len(measured) if np.isscalar(cells) else cells
        if name in needed and needed[name].categories:
            cells, levels[name] = encoded(needed[name], cells), needed[name].categories
        elif name in categories:
            cells, levels[name] = category_numbers(cells)
        columns[name] = numbers(cells, name)
    require_same_length(columns | {target: measured})
    for name, quantity in needed.items():
        if quantity.describes in columns:  # A material that is absent needs no description.
            is_absent = np.isnan(columns[name]) & (columns[quantity.describes] == 0)
            columns[name] = np.where(is_absent, 0.0, columns[name])
    return columns, levels


def _complete_rows(gaps: Mapping[str, Mask], notes: list[Note]) -> Indices:
    """Return the rows that have no gap, and add a note on the others."""
    require_same_length(gaps)
    incomplete = np.logical_or.reduce(list(gaps.values()))
    if incomplete.any():
        counts = [f"{gap.sum()} in {name!r}" for name, gap in gaps.items() if gap.any()]
        cause = "Left out {count} of {rows} rows with missing cells ({counts:list})."
        notes.append(
            Note("missing_cells", cause, count=int(incomplete.sum()), rows=len(incomplete), counts=counts)
        )
    if incomplete.all():
        cause, cure = "The table has no complete row.", "Fill in or drop those columns."
        raise FitError("no_complete_row", cause, "{note}", cure, note=notes[-1] if notes else None)
    return np.flatnonzero(~incomplete)


def _default_inputs(table: object, y: Floats, others: Container[object]) -> tuple[list[str], list[Note]]:
    from ...tables.default_inputs import default_inputs

    candidates = [name for name in column_names(table) if name not in others and not roles.names_mix(name)]
    numeric = {name: numbers(cells, name) for name, cells in numeric_columns(table, candidates).items()}
    require_same_length(numeric | {"the target": y})
    return default_inputs(numeric, y, table.headers if _is_from_file(table) else None)


def _unused_columns(data: Dataset, table: object) -> Iterator[Note]:
    """Name the columns of text that were passed over, and the inputs that teach nothing."""
    used = {data.target, data.group, *data.inputs}
    others = [name for name in column_names(table) if name not in used]
    numeric = numeric_columns(table, others)
    if texts := [name for name in others if name not in numeric and not roles.names_mix(name)]:
        yield Note(
            "text_columns",
            "Left out {names:quoted}: no numbers there.",
            "If one names the mix, pass it as {group}.",
            "To learn from one, list it in {categories}.",
            names=texts,
            group=None if data.group else Option("group"),
            categories=Option("categories"),
        )
    if data.constant:
        cause = "Nothing can be learnt about {names:quoted}: constant in every test."
        yield Note("constant_inputs", cause, names=data.constant)


def _with_mixes(data: Dataset, table: object) -> Dataset:
    """Group the tests by a column of labels that tells the mixes apart, or else by their recipes."""
    used = {data.target, *data.inputs}
    others = [name for name, times in Counter(column_names(table)).items() if times == 1 and name not in used]
    labels = {
        name: label_codes(cells)[data.rows]
        for name, cells in columns_of(table, others).items()
        if is_label_column(cells, roles.names_mix(name), len(data) + data.left_out)
    }
    if labels and (found := find_mix_column(labels, data.recipes, mix_codes(data.x.T))):
        return data.updated(groups=renumbered(labels[found]), group=found)
    # One or two mixes make a study of age, in which the next test is another age.
    return data.updated(groups=data.recipes if data.recipes.max() >= 2 else mix_codes(data.x.T))
