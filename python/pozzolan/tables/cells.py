"""What the text of one cell says: a number as people type it, a date, or nothing."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from .units import FOOTNOTE_MARK, factor, unit_named

#: What stands in a workbook's cell for a formula with no stored result, and for a value that is struck out.
UNCALCULATED, STRUCK = "#UNCALCULATED!", "#STRUCK!"
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−’", "-'")
_NUMBER = re.compile(r"([+-]?)([\d.,](?:[\d.,' ]*[\d.,])?)(e[+-]?\d+)?[ -]?(.*)", re.IGNORECASE)
_UNGROUPED = re.compile(r"(?=.?\d)\d*([.,]?)\d*")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")
_MISSING = re.compile(r"[-–—?x/.*]*|n[./]?[ad]\.?|nan|null|none|tb[acd]|#.*[!?a]", re.IGNORECASE)
#: These rule out names and dates, each of which may occur only once, before Python reads cells one by one.
_NO_NUMBER, _NOT_MISSING = r"^\s*\pL|\d[-/:]\d", r"^\s*\w.*\d"

_TIME = re.compile(r"[ T]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)?$")
_DATES = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d-%b-%y")
DATE_ORDERS = {"day-first": ("%d-%m-%Y", "%d-%m-%y"), "month-first": ("%m-%d-%Y", "%m-%d-%y")}
_LONGEST_VALUE = 200
_SERIAL_DAY_ZERO = datetime(1899, 12, 30)


class Number(NamedTuple):
    value: float
    unit: str
    #: The decimal mark that the spelling proves: "." or ",", "" for neither, "?" for the likes of 1,234.
    mark: str


def _tidy(text: str) -> str:
    return " ".join(text.translate(_TO_ASCII).replace("\0", "").split())


def is_missing(text: str) -> bool:
    """Tell whether `text` is empty or stands for no value, like "n/a" or "#DIV/0!"."""
    return bool(_MISSING.fullmatch(_tidy(text)))


def are_missing(text: pl.Series) -> pl.Series:
    """Tell of each cell whether it `is_missing`."""
    distinct = text.filter(~text.str.contains(_NOT_MISSING)).unique()
    return text.is_in([*filter(is_missing, distinct)]).fill_null(True)


def read_number(text: str, decimal: str = ".") -> Number | None:
    """Read the likes of "0,45", "1 234.5" and "28 days". `decimal` settles "1,234" and "1.234"."""
    if not (parts := _NUMBER.fullmatch(_tidy(text))):
        return None
    sign, digits, exponent, unit = parts.groups("")
    plain, grouped = _UNGROUPED.fullmatch(digits), not exponent and _GROUPED.fullmatch(digits)
    if plain and grouped:
        mark, point = "?", decimal
    elif plain:
        mark = point = plain[1]
    elif grouped:
        mark = point = grouped[2] or {".": ",", ",": "."}.get(grouped[1], "")
    else:
        return None
    known = unit_named("minutes" if unit == "min" else unit)  # in a header, "min" may be a minimum
    if unit and (not known or FOOTNOTE_MARK.search(unit)):
        return None
    digits = "".join("." if char == point else char for char in digits if char == point or char.isdigit())
    return Number(float(sign + digits + exponent), known.symbol if known else "", mark)


def parse_numbers(
    text: pl.Series, decimal: str, unit: str = "", scale: float = 1, prefix: str = ""
) -> pl.Series:
    """Read cells as `read_number` does, converting to `unit` those that state one and scaling the rest."""
    plain = text
    if decimal == ",":
        plain = text.set(text.str.contains(".", literal=True), None).str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    values = values * scale if scale != 1 else values
    if values.null_count() == text.null_count():
        return values
    places = (values.is_null() & text.is_not_null()).arg_true()
    unread, spelt = text[places], {}
    for cell in unread.filter(~unread.str.contains(_NO_NUMBER)).unique():
        if number := read_number(cell.lstrip(prefix), decimal):
            size = factor(number.unit, unit) if number.unit else scale
            spelt[cell] = None if size is None else number.value * size
    if not spelt:
        return values
    return values.scatter(places, unread.replace_strict(spelt, default=None, return_dtype=pl.Float64))


@lru_cache(maxsize=1 << 16)
def read_date(text: str, order: str = "day-first") -> datetime | None:
    """Read a date, with a time or without, or a spreadsheet's serial day. `order` settles 01/02/2024."""
    text, time = _tidy(text), timedelta()
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        return _SERIAL_DAY_ZERO + timedelta(float(text.replace(",", ".")))
    if clock := _TIME.search(text):
        hours, minutes, seconds = map(int, clock.groups("0"))
        text, time = text[: clock.start()], timedelta(hours=hours, minutes=minutes, seconds=seconds)
    dashed = re.sub(r"[-/., ]+", "-", text)
    if not re.fullmatch(r"\d{8}|\w+-\w+-\d+", dashed):
        return None
    # Those who write dates with points put the day first.
    for layout in _DATES + DATE_ORDERS["day-first" if "." in text else order]:
        try:
            return datetime.strptime(dashed, layout) + time
        except ValueError:
            continue
    return None


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Read cells as `read_date` does. The times are read apart, since few days have many of them."""
    days, seconds = text, None
    if text.str.contains(":", literal=True).any():
        clock = text.str.extract_groups(_TIME.pattern).struct.unnest().cast(pl.Int64).fill_null(0)
        days, seconds = text.str.replace(_TIME.pattern, ""), 3600 * clock["1"] + 60 * clock["2"] + clock["3"]
    distinct = days.drop_nulls().unique()
    dates = pl.Series([read_date(cell, order) for cell in distinct], dtype=pl.Datetime("us"))
    dates = days.replace_strict(distinct, dates, default=None, return_dtype=pl.Datetime("us"))
    return dates if seconds is None else dates + (seconds * 10**6).cast(pl.Duration("us"))


def first_kind(text: pl.Series) -> str:
    """Tell, much faster than a pattern could, whether all cells start with a "digit", or all with a "letter"."""
    if (least := str(text.min() or "")) >= "A":
        return "letter"
    return "digit" if least >= "0" and str(text.max()) < ":" else ""


def is_value(text: str) -> bool:
    """Tell whether `text` is a number or a date."""
    if len(text) > _LONGEST_VALUE or not any(map(str.isdigit, text)):
        return False
    is_number = _UNGROUPED.fullmatch(text) or read_number(text)
    return bool(is_number or any(read_date(text, order) for order in DATE_ORDERS))
