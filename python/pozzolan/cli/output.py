"""Where results go: a readable table at a terminal, CSV when piped, JSON when asked for, or a file."""

import csv
import json
import math
import os
import shutil
import stat
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from ..errors import InputError
from ..files import is_device, require_writable
from ..notes import Note, Option
from ..tables.escaping import escaped
from .terminal import printable, table_text
from .wording import WORDING

if TYPE_CHECKING:
    import polars as pl

    from ..model import Model

TERMINAL_ROWS = 500
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Result(Protocol):
    @property
    def notes(self) -> str | Sequence[str]: ...
    def to_dict(self) -> Mapping[str, object]: ...


def say(*lines: str | Note) -> None:
    """Tell the user something, apart from the results."""
    with suppress(OSError):  # that error may be the very thing to tell
        sys.stdout.flush()
    for line in lines:
        text = printable(WORDING.word(line) if isinstance(line, Note) else line)
        if sys.stderr.isatty() and "\n" not in text:
            window = shutil.get_terminal_size().columns
            text = textwrap.fill(
                text, window, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
            )
        print(text, file=sys.stderr)


def introduce(*models: "Model") -> None:
    """Say what a user of these models must know, and what their results are."""
    lines = (": ".join(filter(None, [each.name, each.description])) for each in models if each.description)
    say(*dict.fromkeys(lines))
    if (output := models[0].output).unit:
        say(f"Results: {output.description or output.name}, in {output.unit}.")


def check_destination(target: Path | None, *sources: str | None) -> None:
    """Refuse a `target` (None for standard output) that cannot be written, or that is one of `sources`."""
    if target:
        require_writable(target)
    for source in filter(None, sources):
        try:
            written = target.stat() if target else os.fstat(sys.stdout.fileno())
            read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        except (OSError, ValueError):  # a new file, or a formula in a model's place
            continue
        if stat.S_ISREG(written.st_mode) and os.path.samestat(written, read):
            cause = "{target} is an input, which is never overwritten. Choose another name."
            raise InputError("output_is_input", cause, target=target or "Standard output")


def draw(result: object, path: Path | None, **options: object) -> None:
    if path:
        from ..plots import save

        save(result, path, **options)
        say(f"Wrote {path}.")


def plain(value: object) -> object:
    """Return `value` as JSON data, in which a missing number is None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def print_json(data: object) -> None:
    print(json.dumps(plain(data), indent=1))


@dataclass(frozen=True)
class Output:
    path: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write to a .csv, .tsv, .xlsx, .parquet or .json file."
        ),
    ] = None
    as_json: Json = False

    @property
    def is_terminal(self) -> bool:
        return not self.path and not self.as_json and sys.stdout.isatty()

    def check(self, *sources: str | None, height: int = 0, plot: Path | None = None) -> str:
        """Refuse now what could not be written after the work, and return the format's extension."""
        check_destination(self.path, *sources)
        if plot:
            from ..plots import picture_format

            check_destination(plot, *sources)
            picture_format(plot)
        if not self.path:
            return ".json" if self.as_json else ".csv"
        from ..tables.writing import format_of

        suffix = format_of(self.path, height, ".json" if self.as_json else ".csv")
        if self.as_json and suffix != ".json":
            cause = "{json} does not fit {path}. Leave it out, or end the name with .json."
            raise InputError("not_json", cause, json=Option("json"), path=self.path)
        return suffix

    def records(self, records: Sequence[Mapping[str, object]]) -> None:
        titles = dict.fromkeys(title for record in records for title in record)
        self.columns({title: [record.get(title) for record in records] for title in titles})

    def columns(self, columns: Mapping[str, Iterable[object]]) -> None:
        """Put out rows that are in memory. Only a file needs polars, which is slow to load."""
        titles, rows = list(columns), list(zip(*(map(plain, each) for each in columns.values()), strict=True))
        if self.path:
            import polars as pl

            self.batches(titles, [pl.DataFrame(rows, titles, orient="row", infer_schema_length=None)])
        elif self.as_json:
            print_json([dict(zip(titles, row, strict=True)) for row in rows])
        elif self.is_terminal:
            print(table_text(titles, rows))
        else:
            safe = (map(escaped, row) for row in (titles, *rows))
            csv.writer(sys.stdout, lineterminator="\n").writerows(safe)

    def batches(self, titles: Sequence[str], batches: "Iterable[pl.DataFrame]") -> None:
        """Put out any number of rows."""
        from ..tables.writing import WRITERS, write_table

        if self.path:
            write_table(self.path, titles, batches, self.check())
            say(f"Wrote {self.path}.")
        elif not self.is_terminal:
            WRITERS[self.check()](titles, batches, sys.stdout.buffer)
        else:
            rows: list[tuple[object, ...]] = []
            height = 0
            for batch in batches:
                rows += batch.head(TERMINAL_ROWS - len(rows)).rows()
                height += batch.height
            print(table_text(titles, rows))
            if height > len(rows):
                say(f"These are the first {len(rows)} of {height:,} rows. For all of them, add -o FILE.")


def require_suffix(path: Path | None, what: str, *suffixes: str) -> None:
    """Refuse a file's name that promises another format than `what` is written in."""
    if path and path.suffix.lower() not in suffixes and not is_device(path):
        raise InputError(
            "wrong_suffix", "{what}, so end {path} with {end}.", what=what, path=path, end=suffixes[0]
        )


def deliver(
    result: Result, columns: Mapping[str, Sequence[object]], output: Output, plot: Path | None
) -> None:
    """Put out a result as it shows itself to a person, as it tells a program, or as a table."""
    if output.is_terminal:
        print(printable(repr(result)))
    elif output.as_json and not output.path:
        print_json(result.to_dict())
    else:
        output.columns(columns)
    if not output.is_terminal:
        notes = [result.notes] if isinstance(result.notes, str) else result.notes
        findings = getattr(result, "findings", notes)
        say(*(Note("note", "Note: {note}", note=note) for note in findings if note))
    draw(result, plot)


def one_row(record: Mapping[str, object]) -> dict[str, list[object]]:
    return {name: [value] for name, value in record.items()}
