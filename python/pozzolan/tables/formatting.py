"""What fastexcel leaves out of a sheet: every digit, formats, formulas, and what is hidden, merged or struck out."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from itertools import chain, compress, groupby, pairwise, repeat
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring

import numpy as np
import polars as pl

from .cells import UNCALCULATED
from .number_formats import BUILT_IN

_SHIFTED = {
    "superscript": str.maketrans(
        "0123456789+-()abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
    ),
    "subscript": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
}


class Formatting(NamedTuple):
    #: For each filled cell: row and column from 0, format, number, is_formula, is_struck, and its text where
    #: fastexcel's would be wrong.
    cells: pl.DataFrame
    hidden_rows: list[int]
    #: Merged cells: the first column, and the first and last row.
    merged: list[tuple[int, int, int]]


class _Run(NamedTuple):
    """A part of a cell's text in one font."""

    text: str
    alignment: str
    is_struck: bool


def _rich_text(runs: list[_Run]) -> tuple[str, bool]:
    """Return text as it is shown, and whether all of it is struck out. A struck part is a correction, and goes."""
    kept = [run for run in runs if not run.is_struck]
    is_struck = not any(run.text.strip() for run in kept)
    shown = (run.text.translate(_SHIFTED.get(run.alignment, {})) for run in (runs if is_struck else kept))
    return "".join(shown), is_struck


def _is_on(element: Element | None, attribute: str, default: str = "0") -> bool:
    return element is not None and element.get(attribute, default) in ("1", "true")


def _is_struck(font: Element | None) -> bool:
    return font is not None and _is_on(font.find("{*}strike"), "val", "1")


def _runs(text: Element) -> list[_Run]:
    runs = []
    for run in (part for part in text if part.tag.endswith("}r")):
        shift = next((each.get("val", "") for each in run.iterfind("{*}rPr/{*}vertAlign")), "")
        runs.append(_Run(run.findtext("{*}t", ""), shift, _is_struck(run.find("{*}rPr"))))
    return runs


def _column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _rows_in_chunks(file: IO[bytes], builder: TreeBuilder) -> Iterator[list[Element]]:
    """Yield a sheet's rows and forget them, in half the time that `iterparse` takes. The rest stays in `builder`."""
    top, parser = builder.start("top", {}), XMLParser(target=builder)
    while chunk := file.read(1 << 18):
        parser.feed(chunk)
        for rows in top.iterfind("*/{*}sheetData"):
            yield rows[:-1]  # the last may not be whole yet
            del rows[:-1]
    builder.end("top")
    parser.close()
    yield top.findall("*/{*}sheetData/*")


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.book = archive, fromstring(archive.read("xl/workbook.xml"))
        self.links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        styles = self._part("styles")
        own = {int(x.attrib["numFmtId"]): x.attrib["formatCode"] for x in styles.iterfind("{*}numFmts/*")}
        codes, used = BUILT_IN | own, styles.findall("{*}cellXfs/*")
        struck = {str(at) for at, font in enumerate(styles.iterfind("{*}fonts/{*}font")) if _is_struck(font)}
        self.formats = {at: codes.get(int(each.get("numFmtId", 0))) for at, each in enumerate(used)}
        self.struck = [at for at, each in enumerate(used) if each.get("fontId") in struck]
        strings = enumerate(map(_runs, self._part("sharedStrings")))
        #: The texts that have fonts of their own, by their key.
        self.rich = {str(at): _rich_text(runs) for at, runs in strings if runs}

    def _open(self, link: Element) -> IO[bytes]:
        return self.archive.open(posixpath.join("/xl", link.attrib["Target"]).lstrip("/"))

    def _part(self, kind: str) -> Element:
        for link in self.links:
            if link.attrib["Type"].endswith(kind):
                with self._open(link) as file:
                    return fromstring(file.read())
        return Element(kind)

    def sheet(self, name: str) -> Formatting:
        entry = next(each for each in self.book.iterfind("{*}sheets/*") if each.get("name") == name)
        key = next(value for attribute, value in entry.items() if attribute.endswith("}id"))
        builder, frames, hidden, last = TreeBuilder(), [self._stored([], [])], list[int](), 0
        with self._open(next(link for link in self.links if link.get("Id") == key)) as file:
            for rows in filter(None, _rows_in_chunks(file, builder)):
                places = [(last := int(row.get("r", last + 1))) - 1 for row in rows]
                hidden += compress(places, map(_is_hidden, rows))
                frames.append(self._stored(rows, places))
        merged = []
        for area in builder.close().iterfind("*/{*}mergeCells/*"):
            parts = ["".join(part) for _, part in groupby(area.attrib["ref"], str.isdigit)]
            if len(parts) == 4:
                merged.append((_column_index(parts[0]), int(parts[1]) - 1, int(parts[3]) - 1))
        return Formatting(self._cells(pl.concat(frames)), hidden, merged)

    def _stored(self, rows: list[Element], places: list[int]) -> pl.DataFrame:
        """Gather what the XML says of each cell. This runs for millions of them, so `map` does the looping."""
        cells, lengths = [*chain.from_iterable(rows)], np.fromiter(map(len, rows), np.int64)
        stored = {name: [*map(Element.get, cells, repeat(name))] for name in "rst"}
        stored["v"] = [*map(Element.findtext, cells, repeat(self.book.tag.replace("}workbook", "}v")))]
        for at, kind in enumerate(stored["t"] if "inlineStr" in stored["t"] else ()):
            if kind == "inlineStr" and len(cells[at]) and (runs := _runs(cells[at][-1])):
                stored["t"][at], stored["v"][at] = "s", (key := f"inline {len(self.rich)}")
                self.rich[key] = _rich_text(runs)
        return pl.DataFrame(stored, dict.fromkeys(stored, pl.String)).with_columns(
            row=np.repeat(np.array(places, np.int64), lengths),
            position=np.arange(len(cells)) - np.repeat(lengths.cumsum() - lengths, lengths),
            parts=np.fromiter(map(len, cells), np.int64),
        )

    def _cells(self, stored: pl.DataFrame) -> pl.DataFrame:
        letters = pl.col("r").str.extract(r"^([A-Z]{1,3})")
        indices = {each: _column_index(each) for each in stored.select(letters.drop_nulls().unique())["r"]}
        kind, value, is_formula = pl.col("t").fill_null("n"), pl.col("v"), pl.col("is_formula")
        schema = {"t": pl.String, "v": pl.String, "text": pl.String, "is_struck": pl.Boolean}
        rich = pl.DataFrame([("s", key, *each) for key, each in self.rich.items()], schema, orient="row")
        cells = stored.join(rich, ["t", "v"], "left", maintain_order="left").filter(pl.col("parts") > 0)
        style = pl.col("s").cast(pl.Int64, strict=False).fill_null(0)
        cells = cells.with_columns(
            format=style.replace_strict(self.formats, default=None, return_dtype=pl.String),
            is_struck=pl.coalesce("is_struck", style.is_in(self.struck)),
            column=pl.coalesce(letters.replace_strict(indices, default=None), "position").cast(pl.Int64),
            number=pl.when(kind == "n").then(value.cast(pl.Float64, strict=False)),
            # Beside its value or its text, all that a cell holds is a formula.
            is_formula=pl.col("parts") > (value.is_not_null() | (kind == "inlineStr")),
        )
        has_no_result = (value.is_null() & (kind != "inlineStr")) | ((value == "") & (kind != "str"))
        # A program that cannot calculate stores 0 for each formula, and asks for a calculation on loading.
        if _is_on(self.book.find("{*}calcPr"), "fullCalcOnLoad"):
            has_no_result |= (pl.col("number").eq_missing(0) | ~is_formula).all().over("column")
        text = pl.when(is_formula & has_no_result).then(pl.lit(UNCALCULATED)).when(kind == "e").then(value)
        return cells.with_columns(text=text.otherwise("text"))


def _is_hidden(row: Element) -> bool:
    return _is_on(row, "hidden") or float(row.get("ht", 1)) == 0


class Xls:
    """The format before 2007. It does not say which cells are formulas."""

    def __init__(self, path: Path) -> None:
        import xlrd  # type: ignore[import-untyped]

        self.book = xlrd.open_workbook(
            path, io.StringIO(), formatting_info=True, ragged_rows=True, use_mmap=False
        )
        self.numbers = (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE)

    def _text(self, text: str, changes: list[tuple[int, int]]) -> tuple[str, bool]:
        runs = []
        for (start, index), (end, _) in pairwise([*changes, (len(text), 0)]):
            font = self.book.font_list[index]
            runs.append(_Run(text[start:end], ("", *_SHIFTED)[font.escapement], bool(font.struck_out)))
        return _rich_text(runs)

    def sheet(self, name: str) -> Formatting:
        codes = {key: each.format_str for key, each in self.book.format_map.items()} | BUILT_IN
        cells, hidden, merged = [], [], []
        for sheet in (sheet for sheet in self.book.sheets() if sheet.name == name):  # none for a chart
            for row in range(sheet.nrows):
                for column, cell in enumerate(sheet.row(row)):
                    style = self.book.xf_list[cell.xf_index]
                    text, is_struck = None, bool(self.book.font_list[style.font_index].struck_out)
                    if changes := sheet.rich_text_runlist_map.get((row, column)):
                        text, is_struck = self._text(cell.value, [(0, style.font_index), *changes])
                    if cell.value != "":
                        number = cell.value if cell.ctype in self.numbers else None
                        cells.append((row, column, codes.get(style.format_key), number, text, is_struck))
            hidden = [row for row, info in sheet.rowinfo_map.items() if info.hidden]
            merged = [(left, top, end - 1) for top, end, left, _ in sheet.merged_cells]
        schema = {"row": int, "column": int, "format": str, "number": float, "text": str, "is_struck": bool}
        frame = pl.DataFrame(cells, schema, orient="row").with_columns(is_formula=False)
        return Formatting(frame, hidden, merged)
