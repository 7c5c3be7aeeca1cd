"""Keeping a spreadsheet from running a CSV's text as a formula, by an apostrophe before it."""

import re

#: Text that needs an apostrophe, unless it is `HARMLESS`. If it has some already, it gets one more, so that
#: taking one off always gives the text back. Python and polars read both patterns alike.
FORMULA = r"^'*[=+\-@]"
HARMLESS = r"^'*(?:-|[+\-][.,]?[0-9](?:[0-9.,' ]*)(?:[eE][+\-]?[0-9]+)? ?%?) *$"
#: What a file has somewhere, if any of its cells is escaped.
ESCAPE = re.compile(r"'[=+\-@]")


def escaped(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(FORMULA, cell) and not re.fullmatch(HARMLESS, cell)
    return f"'{cell}" if is_formula else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and escaped(cell[1:]) == cell else cell
