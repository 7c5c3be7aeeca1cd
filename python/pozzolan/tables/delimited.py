"""The rows of a CSV file or one of its relatives.

Python's csv module defines how a file reads. Lines that are regular enough for polars to read them the
same way go to polars, which is twenty times faster.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from ..datatypes import Mask
from ..errors import TableError
from ..notes import Option
from .cells import is_missing, is_value
from .dialect import Dialect, find_dialect, find_encoding
from .escaping import ESCAPE, FORMULA, HARMLESS
from .layout import HEAD_ROWS, Layout, Row, refuse_stacked_blocks
from .table import FAULT, ROW, Table, kept

BLOCK = 1 << 22
MAX_LINE = 1 << 24
#: A file of up to so many bytes is read only once, and kept in memory.
MAX_KEPT = 1 << 25
_CELLS, _LINE, _SOUND = "cells", "line", pl.lit(None, pl.String)
_QUOTED = r'"[^"]*"'
_REMARKS = re.compile(r"^\s*$|note|remark|comment|observ|descr|merkung", re.IGNORECASE)


@contextmanager
def _opened(path: Path, name: str, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding) as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        cause = "{name} is not a table, or not text in one known encoding."
        cure = "Give {encoding}, or save it again as UTF-8."
        raise TableError("not_text", cause, cure, name=name, encoding=Option("encoding")) from None


def _lines(file: TextIO, name: str) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            cause = "{name} has a line of over {limit:,} characters. Is it a table?"
            raise TableError("long_line", cause, name=name, limit=MAX_LINE)
        yield line


def _is_well_quoted(block: str, separator: str) -> bool:
    """Tell whether each quote in whole lines opens a cell, closes one, or is one of a pair inside it."""
    text = np.frombuffer(block.encode(), np.uint8)
    quotes, may_adjoin = np.flatnonzero(text == ord('"')), [*f'"\n{separator}'.encode()]
    # Before the first byte stands the last, which is a line's end.
    neighbours = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, may_adjoin).all())


class _Reader:
    def __init__(self, path: Path, name: str, encoding: str, dialect: Dialect, layout: Layout) -> None:
        self.open, self.name = partial(_opened, path, name, encoding), name
        self.dialect, self.start, self.names = dialect, layout.start, [each.cells for each in layout.columns]
        #: The separator, as a pattern spells it.
        self.separator = f"\\x{ord(dialect.separator):02x}"
        self.width = width = len(self.names)
        full = [row for row in layout.data if len(row) >= width]
        #: Whether one more separator ends each row below the header.
        self.is_trailing = bool(full) and all(list(row[width:]) == [""] for row in full)
        #: Whether all rows end in a number. If not, a number there with a cell after it has slipped.
        self.ends_in_numbers = {is_value(row[-1]) for row in full if len(row) == width} == {True}
        # An empty column may be one of numbers. If several rows all end before it, it is only unused.
        filled = {place for row in layout.data for place, cell in enumerate(row) if cell.strip()}
        reached = layout.columns[: max(map(len, layout.data)) if len(layout.data) > 1 else width]
        numeric = [each for each in reached if each.has_values or each.index not in filled]
        #: The last column of numbers, after which there are only remarks.
        self.last_numeric = next((each for each in numeric[::-1] if not _REMARKS.search(each.title)), None)
        #: How many rows come before each block that is known to be regular and to have no fault.
        self.sound: set[int] = set()

    def __call__(self) -> Iterator[pl.DataFrame]:
        with self.open() as file:
            lines = _lines(file, self.name)
            done = len(list(islice(self.dialect.records(lines), self.start)))
            # A table with no rows still gives a batch, of one blank row.
            for block in chain([file.read(BLOCK)], iter(lambda: file.read(BLOCK), "")):
                block += next(lines, "")
                block += "" if block.endswith("\n") else "\n"
                if self.dialect.separator == " " and "# " in block:
                    block = re.sub(r"(?m)^# +", "#", block)
                frame = self._read(block, lines, done)
                if "'" in block and ESCAPE.search(block):
                    frame = frame.with_columns(_unescaped(pl.col(self.names)))
                yield frame.with_row_index(ROW, done + 1)
                done += frame.height

    def _read(self, block: str, rest: Iterator[str], done: int) -> pl.DataFrame:
        """Return the rows that start in `block`, each with its fault."""
        frame, faults = self._read_regular(block, done in self.sound), [pl.col(f"^{FAULT}$"), _SOUND]
        if frame is None:
            frame = self._read_irregular(block, rest, done)
        if done not in self.sound:
            if '"' in block and (_CELLS in frame or block.count("\n") > frame.height):
                faults.append(self._why_swallowing())
            faults.append(self._why_short(frame, block))
        frame = frame.with_columns(pl.coalesce(faults).alias(FAULT))
        if _CELLS not in frame and not frame[FAULT].count():
            self.sound.add(done)
        return frame.drop(_CELLS, strict=False)

    def _read_regular(self, block: str, is_sound: bool) -> pl.DataFrame | None:
        """Read `block` with polars, unless it has a stray quote or an overlong row, or ends in a cell."""
        (separator, spaced), quoted = self.dialect, '"' in block
        if separator == " ":
            if block[0] == " " or any(gap in block for gap in ("  ", "\n ", " \n")):
                return None
            spaced = False
        if quoted:
            if spaced or not (is_sound or _is_well_quoted(block, separator)):
                return None
        elif self.is_trailing:
            block = block.replace(separator + "\n", "\n")
        text = (separator.join(self.names) + "\n" + block).encode()
        quote, nulls = ('"', [""]) if quoted else (None, None)
        try:
            frame = pl.read_csv(
                text, separator=separator, quote_char=quote, infer_schema=False, null_values=nulls
            )
        except pl.exceptions.ComputeError:
            return None
        return frame.select(pl.all().str.strip_chars_start(" ").replace("", None)) if spaced else frame

    def _count_cells(self, lines: pl.Series) -> pl.Series:
        return lines.str.count_matches(self.dialect.separator, literal=True) + 1

    def _read_irregular(self, block: str, rest: Iterator[str], done: int) -> pl.DataFrame:
        """Read the rows that need it with the csv module, and the others with polars. Count each row's cells."""
        lines = io.StringIO(block).readlines()
        text, cell = pl.Series(lines), rf'(?:"(?:[^"]|"")*"|[^"{self.separator}\n]*)[{self.separator}\n]'
        counts = self._count_cells(text.str.replace_all(_QUOTED, "q"))
        is_odd = ~text.str.contains(rf"\A(?:{cell})*\z") | (counts > self.width) | self.dialect.spaced
        odd, is_regular = self._read_rows(lines, is_odd.arg_true(), rest, done)
        if not is_regular.any():
            return odd.drop(_LINE)
        regular = self._read_regular("".join(compress(lines, is_regular)), is_sound=True)
        assert regular is not None
        places = np.flatnonzero(is_regular)
        regular = regular.with_columns(
            _SOUND.alias(FAULT), counts[places].alias(_CELLS), pl.Series(_LINE, places)
        )
        return pl.concat([odd, regular], how="vertical_relaxed").sort(_LINE).drop(_LINE)

    def _read_rows(
        self, lines: list[str], starts: Iterable[int], rest: Iterator[str], done: int
    ) -> tuple[pl.DataFrame, Mask]:
        """Read the rows that begin at the lines `starts`. Return them, and which lines they leave."""
        at, is_left = 0, np.ones(len(lines), bool)

        def following() -> Iterator[str]:
            nonlocal at
            while at < len(lines):
                is_left[at], at = False, at + 1
                yield lines[at - 1]
            yield from chain(rest)  # by itself, it would be closed with this generator
            raise csv.Error  # only an open quote asks for more

        rows, records = [], self.dialect.records(following())
        try:
            for start in starts:
                if start >= at:  # and not inside the row before
                    at = start
                    cells = next(records)
                    own = [cell or None for cell in cells[: self.width]]
                    own += [None] * (self.width - len(own))
                    rows.append([*own, self._why_overlong(cells), len(cells), start])
        except csv.Error:
            cause = "Row {row} of {name} has a quote that is never closed."
            cure = 'Close the quote, or write it twice ("") inside a quoted cell.'
            row = done + len(rows) + int(is_left[:start].sum()) + 1
            raise TableError("open_quote", cause, cure, row=row, name=self.name) from None
        schema = {**dict.fromkeys([*self.names, FAULT], pl.String), _CELLS: pl.UInt32, _LINE: pl.Int64}
        return pl.DataFrame(rows, schema, orient="row"), is_left

    def _why_overlong(self, cells: Row) -> str | None:
        if len(cells) <= self.width + (self.is_trailing and cells[-1:] == [""]):
            return None
        beyond = self.dialect.separator.join(over := cells[self.width :])
        if "".join(over).strip() or (is_value(cells[self.width - 1]) and not self.ends_in_numbers):
            return f"the row has {len(cells)} cells and the header {self.width}, which leaves '{beyond}' over"
        return None

    def _why_short(self, frame: pl.DataFrame, block: str) -> pl.Expr:
        """Mark the rows that lack a cell, unless their numbers are in place and they lack only remarks."""
        if not self.last_numeric or not frame[self.names[-1]].has_nulls():
            return _SOUND
        is_bare = _CELLS not in frame and not self.is_trailing and '"' not in block
        if is_bare and block.count(self.dialect.separator) == (self.width - 1) * frame.height:
            return _SOUND
        last = frame[self.last_numeric.cells]
        spelt = last.filter(last.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        spelt = spelt.filter(~spelt.str.contains(r"^-?\d+,\d+$")).unique()
        remarks = [cell for cell in spelt if not is_value(cell) and not is_missing(cell)]
        if not remarks and not last.has_nulls():
            return _SOUND
        if (counts := frame.get_column(_CELLS, default=None)) is None:  # polars fills a short row up silently
            lines = pl.Series([block[:-1]]).str.replace_all(_QUOTED, "q").str.split("\n")[0]
            counts = self._count_cells(lines)
        is_short = (last.is_null() | last.is_in(remarks)) & (counts < self.width)
        cause = f"the row has {{}} cells and the header {self.width}, so its values may have moved left"
        is_filled = pl.any_horizontal(pl.col(self.names).str.contains(r"\S"))
        return pl.when(is_short, is_filled).then(pl.format(cause, counts)) if is_short.any() else _SOUND

    def _why_swallowing(self) -> pl.Expr:
        """Mark the rows in which a quoted cell holds a line break, a number and a whole row's separators."""
        cells, edge = pl.col(self.names), rf"[{self.separator}\n]"
        lines = cells.str.count_matches("\n", literal=True) + 1
        is_rows = (lines > 1) & (cells.str.count_matches(self.separator) >= self.width - 1)
        is_rows &= cells.str.contains(rf"{edge} *[+-]?[\d.,]*\d *(?:{edge}|$)")
        joined = pl.coalesce(pl.when(is_rows).then(lines))
        return pl.concat_str(pl.lit("a stray quote joins "), joined, pl.lit(" lines into this row"))


def _unescaped(cells: pl.Expr) -> pl.Expr:
    is_escaped = cells.str.starts_with("'") & cells.str.contains(FORMULA) & ~cells.str.contains(HARMLESS)
    return pl.when(is_escaped).then(cells.str.slice(1)).otherwise(cells)


def open_delimited(
    path: Path, name: str, wanted: Set[str], header_row: int | None, given: str | None
) -> Table:
    encoding = given or find_encoding(path)
    try:
        "".encode(encoding)
    except LookupError:
        cause = "There is no encoding {encoding!r}. Give one like utf-8 or cp1252."
        raise TableError("unknown_encoding", cause, encoding=encoding) from None
    with _opened(path, name, encoding) as file:
        lines = list(islice(_lines(file, name), HEAD_ROWS + (header_row or 0)))
    if not "".join(lines).strip():
        raise TableError("empty_table", "{name} is empty.", name=name)
    if not (trial := find_dialect(lines, wanted, header_row)):
        cure = "Add one that names the columns, or give its row in {row}."
        raise TableError("no_header", "{name} has no header row.", cure, name=name, row=Option("header_row"))
    _, dialect, layout = trial
    refuse_stacked_blocks(layout, name)
    scan = _Reader(path, name, encoding, dialect, layout)
    table = Table.laid_out(name, layout, kept(scan) if path.stat().st_size <= MAX_KEPT else scan)
    table.separator = dialect.separator if len(layout.columns) > 1 else ""
    if not given and not encoding.startswith("utf"):
        cause = "The text was read as {guess}. If letters look wrong, give {encoding}."
        table.remark("encoding_guessed", cause, guess=encoding, encoding=Option("encoding"))
    return table
