"""Finding the table among a sheet's first rows: titles, the header, a row of units, then the data."""

import re
from collections.abc import Sequence, Set
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from ..errors import TableError
from .cells import is_missing, is_value
from .columns import Column
from .headings import Heading
from .units import unit_named

Row = Sequence[str]

#: The header must lie within this many rows.
HEAD_ROWS = 200
MAX_COLUMNS = 16_384
_ROWS_JUDGED = 8
_BRACKETED = re.compile(r"\s*[(\[].*[)\]]\s*")


class Layout(NamedTuple):
    columns: list[Column]
    #: The rows above the header, and the first ones below it that are not blank.
    preamble: Sequence[Row]
    data: Sequence[Row]
    #: The header's row, from 1, and how many rows come before the data.
    header_row: int
    start: int
    #: How much of a table this is: the wanted names in its header, then its columns of values.
    score: tuple[int, int]


@lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    if is_value(cell):
        return "value"
    return "label" if any(map(str.isalpha, cell)) and (len(cell) == 1 or not is_missing(cell)) else ""


def _places(row: Row, kind: str) -> set[int]:
    return {place for place, cell in enumerate(row) if _kind(cell) == kind}


def _filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if cell.strip()]


def _value_columns(rows: Sequence[Row]) -> set[int]:
    """Return the columns of `rows` that hold values, and no more labels than values."""
    kinds = ([_kind(cell) for cell in column] for column in zip_longest(*rows, fillvalue=""))
    return {place for place, kind in enumerate(kinds) if kind.count("value") >= max(1, kind.count("label"))}


def _is_unit_row(row: Row, numeric: set[int]) -> bool:
    units = {at for at, cell in enumerate(row) if unit_named(cell) or _BRACKETED.fullmatch(cell)}
    are_most = 2 * len(units) >= len(_places(row, "label") & numeric)
    return bool(units & numeric) and are_most and not _places(row, "value")


def _is_subheader(row: Row, header: Row) -> bool:
    """Tell whether `row` only divides a header that spans columns, as 1, 2, 3 below "Strength" do."""
    places = _filled(row)
    counted = [row[place].strip() for place in sorted(_places(row, "value"))]
    return (
        len(set(places) & set(_filled(header))) < min(len(places), len(_filled(header)))
        and len(places) > 1
        and max(set(places) - set(_filled(header)), default=0) > min(_filled(header))
        and counted == [str(count + 1) for count in range(len(counted))]
        and len(counted) != 1
    )


def _names_more(row: Row, above: Row, below: Sequence[Row]) -> bool:
    """Tell whether `row` names the columns, and the row `above` only groups of them."""
    numeric = _value_columns(below[:_ROWS_JUDGED])
    is_names = not _places(row, "value") and not _is_unit_row(row, numeric)
    return is_names and set(_filled(above)) < _places(row, "label") and numeric <= _places(row, "label")


def _is_data(row: Row, width: int) -> bool:
    """Tell a row of values, below which no header is to be expected, from details or the columns' numbers."""
    values = [row[place].strip() for place in sorted(_places(row, "value"))]
    is_numbering = len(values) > 1 and values == [str(count + 1) for count in range(len(values))]
    return len(values) > max(len(_places(row, "label")), width // 2) and not is_numbering


def _spread(row: Row, width: int) -> list[str]:
    """Carry each cell of `row` across the empty ones to its right, as a merged cell would be."""
    spread = [""]
    for place in range(width):
        spread.append(row[place] if place < len(row) and row[place].strip() else spread[-1])
    return spread[1:]


def _choose_header(rows: Sequence[Row], wanted: Set[str]) -> tuple[int, tuple[int, int]] | None:
    """Return the row that most looks like a header, and its score."""
    chosen, best, has_data = None, (-1, -1), False
    for at, row in enumerate(rows):
        labels, values = _places(row, "label"), _places(row, "value")
        if labels and len(values) <= 2 * len(labels):
            numeric = _value_columns(rows[at + 1 : at + 1 + _ROWS_JUDGED])
            is_units = _is_unit_row(row, numeric) and at and len(_filled(rows[at - 1])) >= len(_filled(row))
            # Beside numbers, "FA" is a mix's name, unless it heads a column of them.
            names = labels & numeric if values else labels
            known = sum(bool(Heading(row[place]).all_keys & wanted) for place in names)
            score = known, len(labels & numeric)
            # Of two like rows, one above the other, the upper names groups and the lower names columns.
            is_lower = chosen == at - 1 and score == best and len(labels) >= len(_filled(rows[at - 1]))
            # A table that has wanted columns and data is not passed over for a larger one below it.
            is_better = score[0] > best[0] if has_data else score > best
            if not is_units and (any(score) or not values) and (is_better or is_lower):
                chosen, best, has_data = at, score, False
                continue
        has_data |= bool(values) and best[0] > 0 and len(values) >= best[1]
        if chosen is not None and min(best[1], len(values)) > 1 and at > chosen + 3 * _ROWS_JUDGED:
            break
    return None if chosen is None else (chosen, best)


def _columns(above: Row, header: Row, below: Sequence[Row]) -> tuple[list[Column], int]:
    """Join a header with the groups above it and the parts and units below. Return how many rows those take."""
    titles, groups, taken = list(header), [], 0
    is_detail = _places(above, "value") or any(cell.strip().endswith(":") for cell in above)
    if _filled(above) != [0] and not is_detail:
        groups = _spread(above, len(titles))
        uppers = zip_longest(titles, above[: len(titles)], fillvalue="")
        titles = [title if title.strip() else upper for title, upper in uppers]
    numeric = _value_columns(below[:_ROWS_JUDGED])
    if below and not _is_unit_row(below[0], numeric) and _is_subheader(below[0], titles):
        parts = zip_longest(titles, _spread(titles, len(below[0])), below[0], fillvalue="")
        titles = [f"{upper} {part}" if part.strip() else title for title, upper, part in parts]
        taken += 1
    if len(below) > taken and _is_unit_row(below[taken], numeric):
        for place, unit in enumerate(cell.strip("()[] ") for cell in below[taken][: len(titles)]):
            if not is_missing(unit) and not (Heading(titles[place]).unit and unit in titles[place]):
                titles[place] = f"{titles[place].strip()} ({unit})"
        taken += 1
    pairs = zip_longest(titles, groups, fillvalue="")
    return [Column(place, *pair) for place, pair in enumerate(pairs)], taken


def find_layout(rows: Sequence[Row], wanted: Set[str], header_row: int | None = None) -> Layout | None:
    """Find the header among `rows`, helped by the keys of the `wanted` names. `header_row` counts from 1."""
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        cause = "The table has more than {limit:,} columns. Keep only those that you need."
        raise TableError("too_wide", cause, limit=MAX_COLUMNS)
    numbers = [number for number, row in enumerate(rows, 1) if _filled(row)]
    filled = [rows[number - 1] for number in numbers]
    if header_row in numbers:
        at = numbers.index(header_row)
        score = (_choose_header(filled[at:], wanted) or (0, (0, 0)))[1]
    elif not header_row and (chosen := _choose_header(filled, wanted)):
        at, score = chosen
        if at + 1 < len(filled) and _names_more(filled[at + 1], filled[at], filled[at + 2 :]):
            at += 1
        if not score[0] and any(_is_data(row, len(_filled(filled[at]))) for row in filled[:at]):
            return None
    else:
        return None
    above = rows[numbers[at] - 2] if numbers[at] > 1 else []
    columns, taken = _columns(above, filled[at], filled[at + 1 :])
    data = filled[at + taken + 1 :]
    for place in _value_columns([row[: len(columns)] for row in data]):
        columns[place].has_values = True
    return Layout(columns, filled[:at], data, numbers[at], numbers[at + taken], score)


def refuse_stacked_blocks(layout: Layout, name: str) -> None:
    """Refuse a lab book's sheet, in which tests of several kinds are stacked and mixes run across."""
    headings = ["".join(row) for row in layout.data if len(_filled(row)) == 1 and _places(row, "label")]
    numeric = _value_columns(layout.data) if len(headings) > 1 else set()
    named = {column.title.strip() for column in layout.columns if column.index in numeric} - {""}
    if len(headings) > 1 and 2 * len(named) <= len(numeric):
        cause = "{name} is not one row a test: it stacks blocks under headings like {headings:quoted}."
        cure = "Copy the tests to a sheet with one header row, one row a test and one column a quantity."
        raise TableError("stacked_blocks", cause, cure, name=name, headings=headings[:2])
