"""Laying a table out for a person, within the window and with no cell cut short."""

import math
import re
import shutil
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

_LONG_CELL = 28


def printable(text: str) -> str:
    """Disarm control characters, by which a cell could take over the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def _texts(cells: Sequence[object]) -> list[str]:
    """Write a column's numbers to four digits, with the same decimals unless that would hide a small one."""
    sizes = [abs(cell) for cell in cells if isinstance(cell, float) and cell and math.isfinite(cell)]
    largest, smallest = max(sizes, default=1), min(sizes, default=1)
    places = max(3 - math.floor(math.log10(largest)), 0)
    exact = [fewer for fewer in range(places + 1) if all(round(size, fewer) == size for size in sizes)]
    is_legible = largest < 1e9 and smallest > 1e-4 and (exact or smallest * 10**places >= 100)
    spec = f".{min(exact, default=places)}f" if is_legible else ".4g"
    shown = (
        format(cell, spec) if isinstance(cell, float) else "" if cell is None else cell for cell in cells
    )
    return [" ".join(printable(str(cell)).split()) for cell in shown]


def _padded(title: str, cells: list[str]) -> tuple[list[str], list[str]]:
    """Return a column's header, folded to its width, and its cells, aligned."""
    words = re.sub(r"(?<=\w{4})_(?=\w{4})", "_ ", printable(title)).split()
    width = max(map(cell_len, [*words, *cells, ""]))
    is_numeric = any(re.fullmatch(r"-?[\d.,]+(e.\d+)?%?", cell) for cell in cells)

    def pad(text: str) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if is_numeric else text + gap

    header = [
        line.replace("_ ", "_") for line in textwrap.wrap(" ".join(words), width or 1, break_on_hyphens=False)
    ]
    return [*map(pad, header or [""])], [*map(pad, cells)]


def _panel(columns: Sequence[tuple[list[str], list[str]]], gap: int) -> list[str]:
    depth = max(len(header) for header, _ in columns)
    lines = (
        [" " * cell_len(header[0])] * (depth - len(header)) + header + cells for header, cells in columns
    )
    return [(" " * gap).join(line).rstrip() for line in zip(*lines, strict=True)]


def table_text(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Lay out `rows`. If they are too wide, long cells become footnotes, and then columns go on below."""
    window = shutil.get_terminal_size().columns
    texts = [_texts([row[place] for row in rows]) for place in range(len(titles))]
    footnotes: dict[str, str] = {}

    def fits(columns: Sequence[tuple[list[str], list[str]]], gap: int) -> bool:
        return sum(cell_len(header[0]) + gap for header, _ in columns) - gap <= window

    def shortened(cell: str) -> str:
        return footnotes.setdefault(cell, f"[{len(footnotes) + 1}]") if len(cell) > _LONG_CELL else cell

    columns = [*map(_padded, titles, texts)]
    for place in reversed(range(1, len(titles))):
        if not fits(columns, 2):
            columns[place] = _padded(titles[place], [*map(shortened, texts[place])])
    gap = 1 if fits(columns, 1) and not fits(columns, 2) else 2
    panels = [columns[:2]]
    for column in columns[2:]:
        if not fits([*panels[-1], column], gap):
            panels.append(columns[:1])
        panels[-1].append(column)
    notes = [
        textwrap.fill(f"{mark} {text}", window, subsequent_indent="    ") for text, mark in footnotes.items()
    ]
    return "\n\n".join(
        "\n".join(lines) for lines in (*(_panel(panel, gap) for panel in panels), notes) if lines
    )
