"""The cells of an xlsx or xls sheet as they are stored, with their formats, and what is hidden or merged."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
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


#: What is known of each filled cell. Rows and columns count from 0. It has a number or else a text.
_CELL = {"row": int, "column": int, "format": str, "number": float, "text": str}
_CELL |= {"is_struck": bool, "is_formula": bool}
#: More rows than any sheet has.
ALL_ROWS = 1 << 40
#: A text, and whether it is struck out, or None if its cell's font decides.
_Text = tuple[str, bool | None]
_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2})_")


class StoredSheet(NamedTuple):
    cells: pl.DataFrame
    hidden_rows: list[int]
    #: Merged cells: the first column, and the first and last row.
    merged: list[tuple[int, int, int]]
    #: Whether dates count from 1904, as on an old Mac.
    is_1904: bool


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


def _text_frame(texts: Iterable[_Text]) -> pl.DataFrame:
    return pl.DataFrame([*texts], {"text": pl.String, "is_struck": pl.Boolean}, orient="row")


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
        self.namespace = self.book.tag.removesuffix("workbook")
        self.shared = _text_frame(map(self._text, self._part("sharedStrings").iterfind("{*}si")))
        self.entries = {each.attrib["name"]: each for each in self.book.iterfind("{*}sheets/*")}
        #: Whether each sheet is visible, by its name.
        self.sheets = {name: x.get("state", "visible") == "visible" for name, x in self.entries.items()}

    def _text(self, element: Element) -> _Text:
        text, is_struck = element.findtext(self.namespace + "t"), None
        if text is None or len(element) > 1:
            runs = _runs(element)
            text, is_struck = _rich_text([_Run(text or "", "", False), *runs]) if runs else (text or "", None)
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text, is_struck

    def _open(self, link: Element) -> IO[bytes]:
        return self.archive.open(posixpath.join("/xl", link.attrib["Target"]).lstrip("/"))

    def _part(self, kind: str) -> Element:
        for link in self.links:
            if link.attrib["Type"].endswith(kind):
                with self._open(link) as file:
                    return fromstring(file.read())
        return Element(kind)

    def sheet(self, name: str, height: int = ALL_ROWS) -> StoredSheet:
        """Read a sheet, or only its first `height` rows."""
        key = next(value for attribute, value in self.entries[name].items() if attribute.endswith("}id"))
        inline: list[_Text] = []
        frames, hidden, merged, last = [self._stored([], [], inline)], list[int](), [], 0
        with self._open(next(link for link in self.links if link.get("Id") == key)) as file:
            for rows in filter(None, _rows_in_chunks(file, builder := TreeBuilder())):
                places = [(last := int(row.get("r", last + 1))) - 1 for row in rows]
                hidden += compress(places, map(_is_hidden, rows))
                frames.append(self._stored(rows, places, inline))
                if last > height:
                    frames[-1] = frames[-1].filter(pl.col("row") < height)
                    break
        for area in builder.close().iterfind("*/{*}mergeCells/*") if last <= height else ():
            parts = ["".join(part) for _, part in groupby(area.attrib["ref"], str.isdigit)]
            if len(parts) == 4:
                merged.append((_column_index(parts[0]), int(parts[1]) - 1, int(parts[3]) - 1))
        is_1904 = _is_on(self.book.find("{*}workbookPr"), "date1904")
        cells = self._cells(pl.concat(frames), self.shared.vstack(_text_frame(inline)))
        return StoredSheet(cells, hidden, merged, is_1904)

    def _stored(self, rows: list[Element], places: list[int], inline: list[_Text]) -> pl.DataFrame:
        """Gather what the XML says of each cell. This runs for millions of them, so `map` does the looping.

        A cell's own text is added to `inline`, and the cell refers to it as to a shared one.
        """
        cells, lengths = [*chain.from_iterable(rows)], np.fromiter(map(len, rows), np.int64)
        stored = {name: [*map(Element.get, cells, repeat(name))] for name in "rst"}
        stored["v"] = [*map(Element.findtext, cells, repeat(self.namespace + "v"))]
        for at, kind in enumerate(stored["t"] if "inlineStr" in stored["t"] else ()):
            if kind == "inlineStr" and (text := cells[at].find(self.namespace + "is")) is not None:
                stored["t"][at], stored["v"][at] = "s", str(self.shared.height + len(inline))
                inline.append(self._text(text))
        numbers = {
            "row": np.repeat(np.array(places, np.int64), lengths),
            "position": np.arange(len(cells)) - np.repeat(lengths.cumsum() - lengths, lengths),
            "parts": np.fromiter(map(len, cells), np.int64, len(cells)),
        }
        return pl.DataFrame({**stored, **numbers}, schema_overrides=dict.fromkeys(stored, pl.String))

    def _cells(self, stored: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
        letters = pl.col("r").str.strip_chars_end("0123456789")
        indices = {each: _column_index(each) for each in stored.select(letters.drop_nulls().unique())["r"]}
        kind, value, is_formula = pl.col("t").fill_null("n"), pl.col("v"), pl.col("is_formula")
        style = pl.col("s").cast(pl.Int64, strict=False).fill_null(0)
        cells = stored.filter(pl.col("parts") > 0)
        keys = cells.select(pl.when(kind == "s").then(value.replace("", None)).cast(pl.UInt32)).to_series()
        cells = cells.with_columns(column.gather(keys) for column in texts).with_columns(
            format=style.replace_strict(self.formats, default=None, return_dtype=pl.String),
            is_struck=pl.coalesce("is_struck", style.is_in(self.struck)),
            column=pl.coalesce(letters.replace_strict(indices, default=None), "position").cast(pl.Int64),
            number=pl.when(kind == "n").then(value.cast(pl.Float64, strict=False)),
            # Beside its value or its text, all that a cell holds is a formula.
            is_formula=pl.col("parts") > value.is_not_null(),
        )
        has_no_result = value.is_null() | ((value == "") & (kind != "str"))
        # A program that cannot calculate stores 0 for each formula, and asks for a calculation on loading.
        if _is_on(self.book.find("{*}calcPr"), "fullCalcOnLoad") and cells["is_formula"].any():
            has_no_result |= (pl.col("number").eq_missing(0) | ~is_formula).all().over("column")
        text = pl.coalesce(
            pl.when(is_formula & has_no_result).then(pl.lit(UNCALCULATED)),
            pl.when(kind == "b").then(value.is_in(["1", "true"]).cast(pl.String)),
            pl.when(kind == "d").then(value.str.replace(r"T00:00:00[.0]*Z?$|Z$", "").str.replace("T", " ")),
            "text",
            pl.when(pl.col("number").is_null()).then(value),
        )
        return cells.with_columns(text=text).select(*_CELL)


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
        #: The texts of cells that store a code, by the cell's type.
        self.coded = {
            xlrd.XL_CELL_BOOLEAN: {0: "false", 1: "true"},
            xlrd.XL_CELL_ERROR: xlrd.error_text_from_code,
        }
        self.sheets: dict[str, bool] = {each.name: not each.visibility for each in self.book.sheets()}

    def _text(self, text: str, changes: list[tuple[int, int]]) -> tuple[str, bool]:
        runs = []
        for (start, index), (end, _) in pairwise([*changes, (len(text), 0)]):
            font = self.book.font_list[index]
            runs.append(_Run(text[start:end], ("", *_SHIFTED)[font.escapement], bool(font.struck_out)))
        return _rich_text(runs)

    def sheet(self, name: str, height: int = ALL_ROWS) -> StoredSheet:
        codes = {key: each.format_str for key, each in self.book.format_map.items()} | BUILT_IN
        sheet, cells = self.book.sheet_by_name(name), []
        for row in range(min(sheet.nrows, height)):
            for column, cell in enumerate(sheet.row(row)):
                style = self.book.xf_list[cell.xf_index]
                number, text, is_struck = (
                    None,
                    cell.value,
                    bool(self.book.font_list[style.font_index].struck_out),
                )
                if cell.ctype in self.numbers:
                    number, text = cell.value, None
                elif cell.ctype in self.coded:
                    text = self.coded[cell.ctype][cell.value]
                elif changes := sheet.rich_text_runlist_map.get((row, column)):
                    text, is_struck = self._text(text, [(0, style.font_index), *changes])
                if text != "":
                    cells.append((row, column, codes.get(style.format_key), number, text, is_struck, False))
        hidden = [row for row, info in sheet.rowinfo_map.items() if info.hidden]
        merged = [(left, top, end - 1) for top, end, left, _ in sheet.merged_cells]
        return StoredSheet(pl.DataFrame(cells, _CELL, orient="row"), hidden, merged, bool(self.book.datemode))
