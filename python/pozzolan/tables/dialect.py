"""How a text file is written: its encoding, and what parts its cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .cells import is_value
from .escaping import unescaped
from .headings import Heading
from .layout import Layout, Row, find_layout

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ";\t|,"
#: Under this separator, which no text has, each line is one cell.
_NO_SEPARATOR = "\x1f"
_ROWS_SCORED, _COLUMNS_SCORED = 30, 200
# In order of preference where the bytes fit several equally well.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_ENCODINGS += ["cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"]


def find_encoding(path: Path) -> str:
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 16) + file.readline(1 << 16), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block[:4]), b"")
    if b"\0" in sample[:4] or sample.startswith((b"\xff\xfe", b"\xfe\xff")):
        sample = sample[: 1 << 16]
    elif sample.decode(errors="ignore").encode() == sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=_ENCODINGS, enable_fallback=False)
    ranked = [(each.chaos, _ENCODINGS.index(name)) for each in matches for name in each.could_be_from_charset]
    return _ENCODINGS[min(ranked, default=(0, 0))[1]]


class Dialect(NamedTuple):
    separator: str
    #: Whether spaces follow the separators.
    spaced: bool

    def records(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced)


class Trial(NamedTuple):
    """The first lines, read with one separator."""

    #: How well they make a table: the wanted names in the header, the values below it, and its width.
    score: tuple[int, int, int]
    dialect: Dialect
    layout: Layout


def _uncommented(lines: Sequence[str], separator: str) -> Iterator[str]:
    """Take off the "# " that numpy writes before its header, whose names need not be parted as its numbers are."""
    for line, below in pairwise([*lines, ""]):
        text = re.sub(r"^# (?!of )", "", line)
        is_header = text != line and separator in below and re.fullmatch(r"[-+.,;\dena\s]+", below)
        if is_header and not re.search("[;\t]", text):
            text = separator.join(map(str.strip, text.split("," if "," in text else None)))
        yield text


def _lacks_row_names(rows: Sequence[Row], lines: Sequence[str], separator: str, wanted: Set[str]) -> bool:
    """Tell whether the header leaves out a first column of the rows' names, as R's `write.table` does."""
    header, data = rows[0], [row for row in rows[1:] if row]
    names = [row[0] for row in data if len(row) == len(header) + 1]
    if not header or len(set(names)) < len(data) or not any(row[-1] for row in data):
        return False
    if all(line.startswith('"') for line in lines if line.strip()):
        return True
    # Between commas, a row's extra cell may come from a decimal comma.
    are_counted = names == [str(count + 1) for count in range(len(names))]
    are_names = all((row[0].isdigit() or not is_value(row[0])) and is_value(row[1]) for row in data)
    return separator != "," and bool(are_counted or (are_names and Heading(header[0]).keys & wanted))


def _try(lines: Sequence[str], separator: str, wanted: Set[str], header_row: int | None) -> Trial | None:
    bare = re.sub(r'"[^"\n]*"', "q", "".join(lines))
    gap, widest = separator + " ", max(bare.split("\n"), key=lambda line: line.count(separator))
    is_spaced = gap in widest and 2 * bare.count(gap) > bare.count(separator)
    dialect = Dialect(separator, separator == " " or is_spaced)
    rows: list[Row] = []
    with suppress(csv.Error):  # the full reading reports it, with its row
        rows.extend([*map(unescaped, row)] for row in dialect.records(_uncommented(lines, separator)))
    if rows and _lacks_row_names(rows, lines, separator, wanted):
        rows[0] = ["", *rows[0]]
    if not (layout := find_layout(rows, wanted, header_row)):
        return None
    width, data = len(layout.columns), layout.data[:_ROWS_SCORED]
    narrow = (row for row in data if not "".join(row[width:]).strip())
    values = sum(is_value(cell) for row in narrow for cell in row[:_COLUMNS_SCORED])
    if width == 1 and not values and re.search(f"[{_SEPARATORS}]", layout.columns[0].title):
        return None  # whole lines, taken for one column of text
    # Spaces part columns only where most rows then fit the header, and have several values.
    fitting = sum(sum(map(bool, row)) == width for row in data)
    if separator == " " and (2 * fitting <= len(data) or values <= len(data)):
        return None
    return Trial((layout.score[0] if width > 1 else 0, values, width), dialect, layout)


def find_dialect(lines: list[str], wanted: Set[str], header_row: int | None) -> Trial | None:
    """Try each separator on a file's first lines. Spaces part columns only where nothing else does."""
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        return _try(["\n", *lines[1:]], declared[1], wanted, header_row)
    text, trials = "".join(lines), list[Trial]()
    for separators in ([each for each in _SEPARATORS if each in text], [_NO_SEPARATOR, " "]):
        trials += filter(None, (_try(lines, each, wanted, header_row) for each in separators))
        best = max(trials, key=lambda trial: trial.score, default=None)
        if best and len(best.layout.columns) > 1 and best.score[1]:
            break
    return best
