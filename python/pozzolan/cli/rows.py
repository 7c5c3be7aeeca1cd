"""Streaming a table through a model: its own rows come out, with results and a note beside each."""

import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ..datatypes import Array, Value
from ..errors import OutsideWarning, PozzolanWarning
from ..model import Model
from ..model.stage import Quantity
from ..notes import Note, of_result
from ..progress import reporting
from ..tables import Selection
from ..tables.extending import extended, extended_titles
from ..tables.results import Computed, distinct_rows, result_columns
from ..tables.selection import Values, scatter_of
from ..tables.table import NOTE
from .arguments import number
from .figures import Question, deserved
from .output import TERMINAL_ROWS, Output, introduce, say
from .reading import Reading
from .wording import WORDING

if TYPE_CHECKING:
    from ..montecarlo.row_notes import RowNotes

Advance = Callable[[float], object]
_NUMBER = re.compile(r"[-+\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def _extend(
    selection: Selection,
    titles: Sequence[str],
    key: str,
    compute: Callable[[Values, int, Advance], Computed],
    output: Output,
) -> None:
    """Put out the table's rows, each with the columns `titles` and the note that `compute` gives it.

    The column `key` is empty only in a row with no result.
    """
    table = selection.table
    suffix, header = output.check(height=table.height), extended_titles(table, [*titles, NOTE])
    say(*selection.findings)
    # Parquet takes categories sooner than text. Only a note that quotes no cell is sure to be one of a few.
    has_few_notes = all(table.head[column.cells].dtype.is_numeric() for column in selection.columns)
    note_type = pl.Categorical if has_few_notes and table.is_typed and suffix == ".parquet" else pl.String
    done = failed = noted = 0

    def results(batch: pl.DataFrame, progress: Advance | None) -> list[pl.Series]:
        nonlocal done, failed, noted

        def advance(share: float) -> None:
            if progress:
                progress((done + share * batch.height) / max(table.height, 1))

        values, reasons = selection.read(batch)
        cautions = selection.cautions(values)
        computed = compute(values, batch.height, advance)
        *columns, notes = result_columns(computed, titles, batch.height, reasons, cautions, note_type)
        advance(1)
        done += batch.height
        failed += columns[titles.index(key)].null_count()
        noted += batch.height - notes.null_count()
        if output.is_terminal:
            columns = [_shown(column, computed.figures.get(f"{column.name}_stderr")) for column in columns]
        return [*columns, notes]

    def batches() -> Iterator[pl.DataFrame]:
        with reporting(sys.stderr.isatty(), "Computing") as progress:
            yield from extended(selection, lambda batch: results(batch, progress), suffix)

    output.batches(header, batches())
    if failed:
        say(f"{_counted(failed, done, 'rows')} no result. The note says why.")
    if noted > failed and not output.is_terminal:
        say(f"{_counted(noted - failed, done, 'results')} a note to read.")
    if not done:
        say("The table has no rows below its header.")


def _counted(count: int, total: int, things: str) -> str:
    return f"{count:,} of {total:,} {things} {'has' if count == 1 else 'have'}"


def _in_each_row(fixed: Mapping[str, object], height: int) -> dict[str, object]:
    return {name: np.broadcast_to(x, height) if isinstance(x, float) else x for name, x in fixed.items()}


def _shown(column: pl.Series, errors: Value | None) -> pl.Series:
    """Give the rows that a terminal shows only the digits that their standard errors allow."""
    if errors is None:
        return column
    pairs = zip(
        column.head(TERMINAL_ROWS).fill_null(math.nan), np.broadcast_to(errors, len(column)), strict=False
    )
    texts = pl.Series(column.name, [deserved(*pair) for pair in pairs], pl.String)
    return texts.extend_constant(None, len(column) - len(texts))


def predict_rows(
    model: Model, source: str, fixed: Mapping[str, float], extrapolate: bool, reading: Reading, output: Output
) -> None:
    def compute(values: Values, height: int, _: Advance) -> Computed:
        inputs: dict[str, Any] = {**values, **fixed}
        check = model.check(**inputs)
        value = model(**inputs, outside="extrapolate") if extrapolate else check.value
        return Computed({"prediction": value}, check.codes, check.explain)

    with reading.selecting(source, model.quantities.values(), fixed, models=[model]) as selection:
        introduce(model)
        _extend(selection, ["prediction"], "prediction", compute, output)


def answer_rows(
    question: Question, source: str, fixed: Mapping[str, object], reading: Reading, output: Output
) -> None:
    quantities = question.quantities
    scatters = {
        name: scatter_of(quantity)
        for name, quantity in quantities.items()
        if name not in question.scatter
        and isinstance(fixed.get(name, 0.0), float)
        and f"{name}_std" not in quantities
    }
    headers = {each: text for each, text in question.thresholds.items() if not _NUMBER.fullmatch(text)}
    numbers = {
        each: number(text, each.flag) for each, text in question.thresholds.items() if each not in headers
    }
    warned = _Warnings()

    def ask(values: Values, height: int, advance: Advance) -> Computed:
        own = {name: values.pop(column.name) for name, column in scatters.items() if column.name in values}
        negative = np.any([sd < 0 for sd in own.values()], axis=0)
        own = {name: np.where(negative, np.nan, sd) for name, sd in own.items()}
        limits = numbers | {each: values.pop(each.flag) for each in headers}
        with warned.catching():
            answer = question.ask({**values, **_in_each_row(fixed, height)}, own, limits, progress=advance)
        warned.findings = answer.findings
        codes, explain = _joined(answer.row_notes)
        codes = np.where(negative, 1, 2 * codes)
        return Computed(
            answer.figures, codes, lambda code: "a scatter is negative" if code == 1 else explain(code // 2)
        )

    def compute(values: Values, height: int, advance: Advance) -> Computed:
        if not (distinct := distinct_rows(values)):
            return ask(values, height, advance)
        firsts, places = distinct
        warned.skips_repeats = True
        return ask({name: column[firsts] for name, column in values.items()}, len(firsts), advance).at(places)

    limits = [Quantity(each.flag, question.models[each.result].output.unit) for each in headers]
    with reading.selecting(
        source,
        [*quantities.values(), *limits],
        fixed,
        list(scatters.values()),
        models=list(question.models.values()),
        columns={each.flag: header for each, header in headers.items()},
    ) as selection:
        for name, scatter in scatters.items():
            selection.share_unit(name, scatter.name)
        introduce(*question.models.values())
        _extend(selection, question.titles, question.key, compute, output)
    warned.tell()


def _joined(row_notes: Mapping[str, "RowNotes"]) -> tuple[Array, Callable[[int], str]]:
    """Give each row one code for the notes of all the results. It is 0 where there are none."""
    columns = [each.codes for each in row_notes.values()]
    if len(columns) == 1:
        codes, combinations = columns[0], np.arange(columns[0].max(initial=0) + 1)[:, None]
    else:
        stacked = np.vstack([np.zeros(len(columns), np.intp), np.stack(columns, axis=1)])
        combinations, places = np.unique(stacked, axis=0, return_inverse=True)
        codes = places.reshape(-1)[1:]

    def explain(code: int) -> str:
        own = zip(row_notes.items(), combinations[code].tolist(), strict=True)
        return WORDING.join(note for (name, notes), at in own for note in of_result(name, notes[at]))

    return codes, explain


class _Warnings:
    """Gathers the warnings of a table's batches, to tell each kind once at the end."""

    def __init__(self) -> None:
        self.findings: Sequence[Note] = ()
        self.skips_repeats = False
        self._batches = 0
        self._caught: dict[str, list[Note | str]] = {}

    @contextmanager
    def catching(self) -> Iterator[None]:
        self._batches += 1
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", OutsideWarning)  # those rows have notes, and are counted
            yield
        for warning in (each.message for each in caught):
            note = warning.note if isinstance(warning, PozzolanWarning) else str(warning)
            self._caught.setdefault(note.code if isinstance(note, Note) else note, []).append(note)

    def tell(self) -> None:
        say(*self.findings)
        for first, *others in self._caught.values():
            text = "Warning: {first}"
            if self._batches > 1:
                text = "Warning for {count:,} of the table's {batches:,} blocks of rows. The first: {first}"
            say(Note("warning", text, first=first, count=1 + len(others), batches=self._batches))
        if self._caught and self.skips_repeats:
            say("In these warnings, rows with the same inputs count as one.")
