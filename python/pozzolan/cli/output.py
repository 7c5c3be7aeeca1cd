"""Where results go: a readable table at a terminal, CSV when piped, JSON when asked for, or a file."""

import csv
import json
import math
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pozzolan.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from pozzolan.model import Model

TERMINAL_ROWS = 500
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def printable(text: str) -> str:
    """Disarm control characters, by which a cell could take over the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def say(*lines: str) -> None:
    """Tell the user something, apart from the results."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def introduce(model: "Model") -> None:
    """Say what the results are, and what a user of this model must know."""
    if model.description:
        say(f"{model.name}: {model.description}" if model.name else model.description)
    if model.output.unit:
        say(f"Results: {model.output.description or model.output.name}, in {model.output.unit}.")


def spare_inputs(target: Path | None, *sources: str | None) -> None:
    """Refuse to write `target`, or standard output for None, over any of `sources`, under any name."""
    for source in filter(None, sources):
        with suppress(OSError, ValueError):
            written = target.stat() if target else os.fstat(sys.stdout.fileno())
            read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            if stat.S_ISREG(written.st_mode) and os.path.samestat(written, read):
                break
    else:
        return
    raise InputError(
        f"{target or 'Standard output'} is an input, which is never overwritten. Choose another name."
    )


def check_plot(path: Path | None, *sources: str | None) -> None:
    if path:
        spare_inputs(path, *sources)
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"Cannot tell what to draw in {path}. End its name with .png, .svg or .pdf.")


def draw(result: Any, path: Path | None) -> None:
    if path:
        from pozzolan.plots import save

        save(result, path)
        say(f"Wrote {path}.")


def plain(value: Any) -> Any:
    """Return `value` as JSON data, in which a missing number is None."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(data: Any) -> None:
    print(json.dumps(plain(data), indent=1))


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None else printable(str(value))


def show(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table for a person. No cell is cut short: what is too wide for the window is listed instead."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, texts = Console(), [[_shown(cell) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    needed = 0
    for place, title in enumerate(map(_shown, titles)):
        cells = [row[place] for row in texts]
        is_prose = any(len(cell) > 24 and " " in cell for cell in cells)
        is_numeric = not is_prose and any(re.fullmatch(r"-?[\d.,]+(e.\d+)?%?", cell) for cell in cells)
        least = max(map(cell_len, [*title.split(), *(["x" * 24] if is_prose else cells), ""]))
        needed += least + 2
        table.add_column(
            Text(title),
            justify="right" if is_numeric else "left",
            overflow="fold",
            width=None if is_prose else least,
        )
    if needed - 2 > console.width or (len(rows) == 1 and len(titles) > 6):
        width = max(map(len, titles))
        lines = (
            [f"{_shown(title):{width}}  {cell}" for title, cell in zip(titles, row, strict=True) if cell]
            for row in texts
        )
        print("\n\n".join("\n".join(record) for record in lines))
        return
    for row in texts:
        table.add_row(*map(Text, row))
    console.print(table)


@dataclass(frozen=True)
class Output:
    path: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write to a .csv, .tsv, .xlsx, .parquet or .json file."
        ),
    ] = None
    as_json: Json = False

    @property
    def is_terminal(self) -> bool:
        return not self.path and not self.as_json and sys.stdout.isatty()

    def check(self, *sources: str | None, height: int = 0) -> str:
        """Refuse now what could not be written after the work, and return the format's extension."""
        spare_inputs(self.path, *sources)
        if not self.path:
            return ".json" if self.as_json else ".csv"
        from pozzolan.tables.writing import format_of

        suffix = format_of(self.path, height)
        if self.as_json and suffix != ".json":
            raise InputError(f"--json does not fit {self.path}. Leave it out, or end the name with .json.")
        return suffix

    def records(self, records: Sequence[Mapping[str, Any]]) -> None:
        """Put out a few rows. Only a file needs polars, which is slow to load."""
        titles = list(dict.fromkeys(title for record in records for title in record))
        rows = [[plain(record.get(title)) for title in titles] for record in records]
        if self.path:
            import polars as pl

            self.batches(titles, [pl.DataFrame(rows, titles, orient="row", infer_schema_length=None)])
        elif self.as_json:
            print_json([dict(zip(titles, row, strict=True)) for row in rows])
        elif self.is_terminal:
            show(titles, rows)
        else:
            csv.writer(sys.stdout, lineterminator="\n").writerows([titles, *rows])

    def columns(self, columns: Mapping[str, Iterable[Any]]) -> None:
        self.records([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])

    def batches(self, titles: Sequence[str], batches: "Iterable[pl.DataFrame]") -> None:
        """Put out any number of rows."""
        from pozzolan.tables.writing import WRITERS, write_table

        if self.path:
            write_table(self.path, titles, batches)
            say(f"Wrote {self.path}.")
        elif not self.is_terminal:
            WRITERS[self.check()](titles, batches, sys.stdout.buffer)
        else:
            rows: list[tuple[object, ...]] = []
            height = 0
            for batch in batches:
                rows += batch.head(TERMINAL_ROWS - len(rows)).rows()
                height += batch.height
            show(titles, rows)
            if height > len(rows):
                say(
                    f"These are the first {len(rows)} of {height:,} rows. For all of them, add -o "
                    "results.csv."
                )
