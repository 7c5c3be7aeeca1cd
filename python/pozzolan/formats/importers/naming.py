"""From a tool's labels and column numbers to a model's inputs."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...errors import FormatError, suggestion
from ...formula import Node, substitute, symbol, to_text
from ...formula.graph import as_number
from ...formula.parser import KEYWORDS
from ...model.equation import MAX_INPUTS, OPTIONS
from ...model.stage import Quantity, Stage

_RESERVED = KEYWORDS | {"pi", *OPTIONS}


@dataclass(frozen=True)
class Request:
    """What the caller knows and the file does not say. `load` describes the fields."""

    inputs: Sequence[str] | Mapping[str, str] | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    target: str | None = None
    complexity: int | None = None

    def __post_init__(self) -> None:
        given = self.inputs.values() if isinstance(self.inputs, Mapping) else self.inputs
        if given is not None and (isinstance(given, str) or not all(isinstance(x, str) for x in given)):
            raise FormatError(f"inputs= takes a list of names, such as ['w_c', 'age']; got {self.inputs!r}.")
        if not isinstance(self.ranges, Mapping):
            raise FormatError(f"ranges= takes a mapping, such as {{'age': (1, 365)}}; got {self.ranges!r}.")

    def range_of(self, quantity: Quantity) -> tuple[float, float] | None:
        """Find a quantity's range, under its name or the label that it came with."""
        key = next((key for key in (quantity.name, *quantity.aliases) if key in self.ranges), None)
        if key is None:
            return None
        try:
            low, high = map(float, self.ranges[key])
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low <= high < math.inf:
            raise FormatError(f"The range of '{key}' must be (lowest, highest); got {self.ranges[key]!r}.")
        return low, high


def identifier(label: str) -> str:
    """Spell a label as a name that a formula can hold: `w/c (%)` becomes `w_c`."""
    label = unicodedata.normalize("NFKC", label)
    letters = (x if x == "_" or (x.isalnum() and f"_{x}".isidentifier()) else " " for x in label)
    name = "_".join("".join(letters).split())
    name = name if name.isidentifier() else f"x{name}"
    return f"{name}_" if name in _RESERVED else name


def labelled(label: str, *aliases: str) -> Quantity:
    name = identifier(label)
    return Quantity(name, aliases=tuple(dict.fromkeys(alias for alias in (label, *aliases) if alias != name)))


def name_inputs(
    labels: Sequence[str], request: Request, columns: Mapping[str, int] | None = None
) -> tuple[dict[str, str], tuple[Quantity, ...]]:
    """Return the name that each of the file's `labels` goes by, and the model's inputs in order.

    `columns` gives each label's place in the tool's data, counting from 0, if the file tells it.
    """
    given = request.inputs
    if given is not None and not isinstance(given, Mapping):
        given = list(given)
        quantities = [labelled(name) for name in given]
        places = _places(labels, given, columns)
    else:
        renamed = given or {}
        _require_known(renamed, labels, "inputs=")
        quantities = [labelled(renamed.get(label, label), label) for label in labels]
        places = list(range(len(labels)))
    owners: dict[str, Quantity] = {}
    for quantity in quantities:
        if (other := owners.setdefault(quantity.name, quantity)) is not quantity:
            both = " and ".join(repr((*each.aliases, each.name)[0]) for each in (other, quantity))
            raise FormatError(f"{both} would both be called '{quantity.name}'. Rename one with inputs=.")
    return {label: quantities[i].name for label, i in zip(labels, places, strict=True)}, tuple(quantities)


def _places(labels: Sequence[str], given: list[str], columns: Mapping[str, int] | None) -> list[int]:
    """Find each label in the caller's list: by its name if all are there, or else by its column."""
    place = {identifier(name): i for i, name in enumerate(given)} | {name: i for i, name in enumerate(given)}
    named = {label: place.get(label, place.get(identifier(label))) for label in labels}
    if columns is None:
        if missing := [label for label in labels if named[label] is None]:
            raise FormatError(
                f"The model reads '{missing[0]}', which inputs= lacks.{suggestion(missing[0], given)} "
                f"To rename it, pass a mapping: inputs={{{missing[0]!r}: 'new_name'}}."
            )
        return [place for place in named.values() if place is not None]
    for label, found in named.items():
        if columns[label] >= len(given) or found not in (None, columns[label]):
            held = f"'{given[columns[label]]}' there" if columns[label] < len(given) else f"only {len(given)}"
            raise FormatError(
                f"The model's '{label}' is column {columns[label] + 1} of its data; inputs= lists {held}. "
                f"List every column in the data's order, or pass a mapping: inputs={{{label!r}: 'new_name'}}."
            )
    return [columns[label] for label in labels]


def _require_known(keys: Collection[str], known: Collection[str], option: str) -> None:
    for key in keys:
        if key not in known:
            raise FormatError(
                f"{option} names '{key}', which the model does not read.{suggestion(str(key), known)} "
                f"It reads {', '.join(known) or 'nothing'}."
            )


def numbered(labels: Sequence[str], stem: str, first: int) -> dict[str, int] | None:
    """Give the column of each label, if all are `stem` and a number counting from `first`."""
    found = [re.fullmatch(rf"{stem}(0|[1-9][0-9]{{0,8}})", label) for label in labels]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) < len(found) or min(numbers, default=first) < first:
        return None
    if max(numbers, default=0) > MAX_INPUTS:
        raise FormatError(f"The model reads column {max(numbers):,}; the limit is {MAX_INPUTS:,}.")
    return {f"{stem}{n}": n - first for n in range(first, max(numbers, default=first - 1) + 1)}


def graph_stage(
    root: Node, labels: Sequence[str], request: Request, columns: Mapping[str, int] | None = None
) -> Stage:
    """Make a stage of a graph whose symbols are the file's `labels`."""
    if columns is not None:
        # Columns that the model skips stay inputs, so that an array of the data lines up with it.
        skipped = () if isinstance(request.inputs, Mapping) else columns
        labels = sorted({*labels, *skipped}, key=columns.__getitem__)
    names, quantities = name_inputs(labels, request, columns)
    (root,) = substitute([as_number(root)], {label: symbol(name) for label, name in names.items()})
    return Stage(to_text(root), quantities)


def require_ranges_known(request: Request, quantities: Sequence[Quantity]) -> None:
    known = [name for quantity in quantities for name in (quantity.name, *quantity.aliases)]
    _require_known(request.ranges, known, "ranges=")
