"""What a workbook's number format adds to the number that is stored (ECMA-376, part 1, 18.8.31)."""

import re
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

#: The built-in formats that change a number's meaning.
BUILT_IN = {9: "0%", 10: "0.00%", 46: "[h]:mm:ss"}
#: Those of dates and times differ between countries. All that matters here is that they are such.
BUILT_IN |= dict.fromkeys([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)], "yyyy-mm-dd")
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|E[+-]|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[([<=>]+)(-?\d*\.?\d+)\]")
_ELAPSED = re.compile(r".*\[(h+|m+|s+)\].*|dd?(h+(:m+(:s+)?)?)?")


class _Section(NamedTuple):
    """A number shows as `before`, itself times `scale`, then `after`."""

    before: str = ""
    scale: float = 1.0
    after: str = ""


def _literal(tokens: list[str]) -> str:
    """Return the words among `tokens`. Currency signs, brackets and padding do not change a number."""
    text = "".join(token.strip('"').removeprefix("\\") for token in tokens if token[0] not in "[_*")
    return text.lstrip(".,") if re.search(r"[^\W\d_]|[%<>]", text) else ""


def _read_section(tokens: list[str]) -> _Section:
    if _ELAPSED.fullmatch("".join(token for token in tokens if token[0] not in '"\\ ').lower()):
        return _Section("", 24.0, " h")  # an elapsed time is stored in days
    digits = [at for at, token in enumerate(tokens) if token.lower() in ("0", "#", "?", "general")]
    if not digits or ":" in tokens:
        return _Section()
    rest = tokens[digits[-1] + 1 :]
    before, after = _literal(tokens[: digits[0]]), _literal(rest).strip()
    if before.strip() == "%":  # as Turkish writes it
        before, after = "", "%"
    # Only a bare % multiplies: a quoted or escaped one is just shown. Each comma at the end divides by 1000.
    scale = 100.0 ** tokens.count("%") / 1000.0 ** len([*takewhile(",".__eq__, rest)])
    return _Section(before, scale, after if after in ("", "%") else f" {after}")


@lru_cache(maxsize=256)
def _sections(code: str) -> list[tuple[re.Match[str] | None, _Section]]:
    parts = [[*tokens] for is_end, tokens in groupby(_TOKEN.findall(code), ";".__eq__) if not is_end]
    return [(next(filter(None, map(_CONDITION.match, part)), None), _read_section(part)) for part in parts]


def changes_numbers(code: str) -> bool:
    """Tell a format that shows more than a rounded number, a date or a time of day."""
    sections = _sections(code)
    return bool(sections) and (bool(sections[0][0]) or sections[0][1] != _Section())


def shows_dates(code: str) -> bool:
    """Tell a format that shows a date or a time of day."""
    first = takewhile(";".__ne__, _TOKEN.findall(code.lower()))
    return not changes_numbers(code) and any(token in ("y", "m", "d", "h", "s") for token in first)


def shown(number: float, code: str) -> str:
    """Write `number`, with all of its digits, as the first section of its format that applies to it does."""
    for condition, (before, scale, after) in _sections(code):
        limit = float(condition[2]) if condition else number
        if not condition or ("<" if number < limit else ">" if number > limit else "=") in condition[1]:
            return f"{before}{number * scale:.15g}{after}"
    return f"{number:.15g}"
