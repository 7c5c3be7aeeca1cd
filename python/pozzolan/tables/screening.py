"""The rows that are no tests: blank ones, notes, summaries, later headers, other tables, and those behind a "#"."""

import re
from collections.abc import Iterator

import polars as pl

from ..caching import cached_property
from .cells import first_kind, is_missing, is_value
from .headings import Heading
from .layout import HEAD_ROWS
from .summaries import LABEL, ROWS_JUDGED, namesakes
from .table import EXCLUSIONS, FAULT, ROW, Table, first_rows, only_tests
from .vocabulary import phrase

_PROSE = re.compile(r"\s*([*#†`]|(notes?|source|remarks?)\b|.*:\s*$|(\S+\s+){3}\S)", re.IGNORECASE)
_MAX_FOOTNOTES = 50
_ERROR_VALUE = r"^#(?:N/A|[A-Z/0]+[!?])$"


class Screen:
    """A table's scan that drops blank rows and notes below the data, and gives other such rows their fault."""

    def __init__(self, table: Table, include_excluded: bool) -> None:
        self.table, self.scan, self.include_excluded = table, table.scan, include_excluded
        self.cells = [column.cells for column in table.columns]
        self.numeric = [column for column in table.columns if column.has_values]

    def __call__(self) -> Iterator[pl.DataFrame]:
        batches = self._with_later_tables_marked(map(self._marked, self.scan()))
        held = next(batches)
        for batch in batches:
            if batch.height > _MAX_FOOTNOTES:
                yield held
                held = batch
            else:
                held = pl.concat([held, batch])
        if count := self._count_footnotes(held.tail(_MAX_FOOTNOTES + 1)):
            cause = "Rows from {row} on are notes below the data, and were left out."
            self.table.remark("footnotes", cause, row=held[ROW][-count])
        yield held.head(held.height - count)

    @cached_property
    def _first_cell(self) -> pl.Expr:
        return pl.coalesce(pl.col(self.cells).str.strip_chars().replace("", None))

    def _later_headers(self, batch: pl.DataFrame) -> dict[int, str]:
        """Find the rows with a header's name in place of numbers. Give each the fault of the rows below it."""
        judged = [column for column in self.numeric if column.is_read] or self.numeric
        names = [column.cells for column in judged]
        if not names or (not batch[names[0]].has_nulls() and str(batch[names[0]].max()) < "A"):
            return {}
        is_number, is_word = (pl.col(names).str.contains(each) for each in (r"^[\s\d.,+-]*\d$", r"^\s*\pL"))
        rows = batch.filter(pl.col(names[0]).cast(pl.Float64, strict=False).is_null())
        rows = rows.filter(pl.any_horizontal(is_word), ~pl.any_horizontal(is_number.fill_null(False)))
        found: dict[int, str] = {}
        for *texts, numbers in rows.group_by(pl.col(names).fill_null("").str.strip_chars()).agg(ROW).rows():
            is_named = any(self.table.named(Heading(text).keys) for text in texts if not is_missing(text))
            if is_named and not any(map(is_value, texts)):
                pairs = ((phrase(x.title), phrase(text)) for x, text in zip(judged, texts, strict=True))
                repeats = all(not title or title.startswith(text) for title, text in pairs)
                fault = "" if repeats else "row {} starts another table, with other columns"
                found |= {row: fault.format(row) for row in numbers}
        return found

    def _with_later_tables_marked(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        fault = ""
        for batch in batches:
            if batch.height and ((headers := self._later_headers(batch)) or fault):
                own = batch[ROW].replace_strict(headers, default=None, return_dtype=pl.String)
                faults = own.forward_fill().fill_null(fault)
                fault = faults[-1]
                repeated = pl.when(own.is_not_null()).then(pl.lit("it repeats the header"))
                faults = faults.replace("", None)
                batch = batch.with_columns(pl.coalesce(faults, repeated, FAULT).alias(FAULT))
            yield batch

    def _marked(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Drop blank rows, and mark summaries and what is behind a "#"."""
        leading = batch[self.cells[0]]
        if leading.has_nulls():
            leading = batch.select(pl.coalesce(self.cells)).to_series()
        is_plain = first_kind(leading) == "digit" or not leading.str.contains(rf"^\s*(?:#|$)|{LABEL}").any()
        if is_plain and not leading.has_nulls():
            return batch
        batch = batch.with_columns(first=self._first_cell).filter(pl.coalesce("first", FAULT).is_not_null())
        first, faults = pl.col("first"), [pl.col(FAULT)]
        if not self.include_excluded and batch["first"].str.starts_with("#").any():
            faults.append(pl.when(self._is_commented).then(pl.lit(EXCLUSIONS["#"])))
        if batch["first"].str.contains(LABEL).any():
            is_summary = first.str.contains(LABEL) & ~self._is_namesake
            faults.append(pl.when(is_summary).then(pl.format("'{}' marks a summary row, not a test", first)))
        return batch.with_columns(pl.coalesce(faults)).drop("first")

    @cached_property
    def _is_commented(self) -> pl.Expr:
        """Whether a row starts with more "#" than the others do. Among names, "#3" is a name too."""
        first = pl.col(self.cells[0]).fill_null("").str.strip_chars().str.replace(_ERROR_VALUE, "")
        hashes = first.str.extract(r"^([#\s]*)").str.count_matches("#")
        # A title or a footnote, which has only one cell, says nothing of the tests' names.
        is_test = pl.coalesce(self.cells[1:] or self.cells).is_not_null() & ~first.str.contains(LABEL)
        usual = only_tests(first_rows(self.scan(), HEAD_ROWS)).select(hashes.filter(is_test).min()).item()
        is_name = first.str.contains(r"^#\s*\d+[a-z]?$") & (not self.table.columns[0].has_values)
        return (hashes > (usual or 0)) & ~is_name

    @cached_property
    def _is_namesake(self) -> pl.Expr:
        """Whether a row that is labelled as a summary is a test. Past those judged, the label decides."""
        rows = first_rows(self.scan(), ROWS_JUDGED).with_columns(first=self._first_cell)
        rows = only_tests(rows).drop_nulls("first")
        decimal = self.table.decimal or ("," if self.table.separator == ";" else ".")
        verdicts = namesakes(rows.select(self.cells), rows["first"], rows[ROW], decimal)
        is_test = pl.col(ROW).is_in([row for row in verdicts if verdicts[row]])
        names = rows.filter(is_test)["first"].unique(maintain_order=True).to_list()
        for name in names:
            cause = "{name!r} is taken for a name, where its row does not hold that statistic."
            self.table.remark("not_a_summary", cause, name=name)
        return is_test | ((pl.col(ROW) > max(verdicts, default=0)) & pl.col("first").is_in(names))

    def _count_footnotes(self, tail: pl.DataFrame) -> int:
        """Count the last rows that are prose, or that are set apart by a blank row and hold no values."""
        rows, count = tail.select(ROW, *self.cells).rows(), 0
        for at in range(len(rows) - 1, 0, -1):
            first, *others = [cell for cell in rows[at][1:] if cell and cell.strip()] or [""]
            is_detail = first.strip().endswith(":") and len(others) == 1
            if not is_detail and (len(others) > len(self.cells) // 2 or any(map(is_value, [first, *others]))):
                break
            if _PROSE.match(first) or rows[at][0] > rows[at - 1][0] + 1:
                count = len(rows) - at
        return count
