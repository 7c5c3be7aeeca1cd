"""The units that lab sheets state, and the factors between them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple


class Unit(NamedTuple):
    symbol: str
    dimension: str
    size: float


#: Raised digits or letters, unless they are the power of a length.
FOOTNOTE_MARK = re.compile(r"(?<![mM⁻])(?<!in|ft|yd)[⁽¹²³⁰⁴-⁹]+⁾?|[ᵃ-ᶻʰ-ʸˡˢˣⁱⁿ]+⁾?")
_PSI = 0.45359237 * 9.80665 / 0.0254**2 / 1e6
_SPELLINGS = {
    Unit("MPa", "pressure", 1): "megapascal megapascals n/mm2 nmm-2 nmm2 mn/m2",
    Unit("GPa", "pressure", 1e3): "kn/mm2",
    Unit("kPa", "pressure", 1e-3): "kilopascal kilopascals kn/m2",
    Unit("Pa", "pressure", 1e-6): "n/m2",
    Unit("psi", "pressure", _PSI): "lb/in2 lbf/in2",
    Unit("ksi", "pressure", _PSI * 1000): "",
    Unit("psf", "pressure", _PSI / 144): "lb/ft2",
    Unit("kgf/cm²", "pressure", 0.0980665): "kg/cm2 ksc",
    Unit("minutes", "time", 1): "minute mins",
    Unit("hours", "time", 60): "h hr hrs hour stunden horas heures",
    Unit("days", "time", 1440): "d day tag tage tagen dia dias día días jour jours",
    Unit("weeks", "time", 7 * 1440): "wk wks week wochen semanas",
    Unit("years", "time", 365 * 1440): "yr yrs year",
    Unit("months", "calendar", 1): "month monate meses",  # of no fixed length, so never converted
    Unit("%", "share", 1): "pct percent percentage",
    Unit("fraction", "share", 100): "ratio frac",
    Unit("kg/m³", "density", 1): "kgm3 kgm-3 kg/cum",
    Unit("g/cm³", "density", 1000): "t/m3",
    Unit("lb/yd³", "density", 0.45359237 / 0.9144**3): "pcy lb/cy lbs/yd3",
    Unit("kg", "mass", 1000): "",
    Unit("g", "mass", 1): "gram grams",
    Unit("lb", "mass", 453.59237): "lbs",
    Unit("mm", "length", 1): "",
    Unit("cm", "length", 10): "",
    Unit("N", "force", 1): "",
    Unit("kN", "force", 1000): "",
    Unit("°C", "temperature", 1): "degc",
}


def _plain(text: str) -> str:
    return re.sub(r"[\s^.·]", "", unicodedata.normalize("NFKC", text).casefold().replace("−", "-"))


_UNITS = {_plain(name): unit for unit, names in _SPELLINGS.items() for name in (unit.symbol, *names.split())}
PERCENT = _UNITS["%"]
#: The dimensions in which a mix's ingredients are given.
AMOUNTS = ("share", "mass", "density")


@lru_cache(maxsize=1024)
def unit_named(text: str) -> Unit | None:
    """Return the unit that `text` is, such as "N/mm²", "wt. %" or "% of soil", if it is a known one."""
    plain = _plain(text)
    if re.fullmatch(r"(wt|mass|m-?)?%((of|by)[a-z]+|wt|mass|w/w)?", plain):
        return PERCENT
    if re.match(r"kg(/|per|ina)(m3|cubicmet)", plain):
        return _UNITS["kg/m3"]
    return _UNITS.get(plain)


def dimension(unit: str) -> str:
    """Return what `unit` measures, or "" if it is not a known one."""
    known = unit_named(unit)
    return known.dimension if known else ""


def is_mass(unit: str) -> bool:
    """Tell whether `unit` is that of a batch weight, by itself or in a volume."""
    return dimension(unit) in ("mass", "density")


def factor(source: str, target: str) -> float | None:
    """Return what turns a value in `source` into one in `target`, or None if nothing does.

    A value with no unit needs no conversion.
    """
    if not source or not target or _plain(source) == _plain(target):
        return 1.0
    old, new = unit_named(source), unit_named(target)
    return old.size / new.size if old and new and old.dimension == new.dimension else None
