"""What a header says: the names that it answers to, and its unit."""

import re
import unicodedata

from .units import FOOTNOTE_MARK, Unit, unit_named
from .vocabulary import keys_of, reworded, words

_BRACKET = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_AGE_TAG = re.compile(r"(?<![\d.,])(\d{1,4})[ _.-]?(?:d|days?|tagen?)(?![a-z])", re.IGNORECASE)
_GLUED_UNIT = re.compile(r"(?<=[A-Za-z\d])(?=(?:MPa|Mpa|kPa|Psi|PSI|Days|Hours|Kg|Pct|Percent)$)")
_SYMBOL = re.compile(r"\w{0,2}|gamma|rho|sigma|tau|phi|delta|epsilon", re.IGNORECASE)
#: A unit has at most so many words, and is looked for among so many.
_UNIT_WORDS, _WORDS_SEARCHED = 4, 20
#: In brackets, these belong to the name: "Strength (std)" is no strength, and "W/(C+FA)" no water.
_PART_OF_NAME = re.compile(
    r"std|sd|st\.? ?dev|cov|cv|min|max|error|predicted|target|design|flexural|tensile|splitting"
    r"|\d|mean|avg|average|[a-z ]+(\+[a-z ]+)+"
)


def _unit_in_bracket(text: str) -> str:
    """Find the unit in "psi", "MPa, megapascals" or "hours after casting", but none in "28 days"."""
    if re.search(r"[x×] ?10|\b10(00|\^?3)\b", text):
        return text  # a multiple of a unit is none that we know
    text = re.sub(r"\b\d+[ -]?[^\W\d]+", " ", text) if re.search(r"(^|\s)\d", text) else text
    phrases = [text, *text.split(","), *(word for word in text.split() if len(word) > 1 or word == "%")]
    return next((unit.symbol for unit in map(unit_named, phrases) if unit), "")


def _may_stand_inside(spelling: str, unit: Unit) -> bool:
    """Tell "psi" or "hours" from a word like "ratio" or "day", which is a unit only at the end."""
    is_plural = unit.dimension == "time" and spelling.lower().endswith("s")
    is_amount = unit.symbol == "%" or unit.dimension in ("pressure", "density", "mass")
    return is_plural or (is_amount and len(spelling) > 1)


def _split_bare_unit(text: str) -> tuple[str, str, str]:
    """Split "FA %", "age_days", "UCS.psi" or "Strength, N/mm2 at test" into name, unit and subscript."""
    if "%" in text:
        return re.sub(r"(\bwt\.? ?)?%", " ", text), "%", ""
    text = _GLUED_UNIT.sub(" ", text.strip())
    found = [*re.finditer(r"[^\s_,/.:;-]+", text)][-_WORDS_SEARCHED:]
    for length in range(_UNIT_WORDS, 0, -1):
        for first, last in reversed([*zip(found, found[length - 1 :], strict=False)]):
            before, after = text[: first.start()], text[last.end() :]
            spelling = text[first.start() : last.end()]
            unit = unit_named(spelling.replace("_", "")) or unit_named(re.sub("[_.]", "/", spelling))
            if not unit or (unit.dimension == "time" and re.search(r"(?<![^\W_])\d+[ _.-]?$", before)):
                continue
            if words(after) and (after[0] == "/" or not _may_stand_inside(spelling, unit)):
                continue
            name = f"{before} {after}".strip(" _,/.:;-")
            # In γ_d, W_n, f_cm and "Cube D", the end is more often a subscript or a mark than a unit.
            is_mark = _SYMBOL.fullmatch(name) or (spelling in "DGH" and not text.isupper())
            if is_mark and (len(spelling) == 1 or spelling == "cm"):
                return text, "", spelling if name else ""
            return name or text, unit.symbol, ""
    return text, "", ""


class Heading:
    """A column's `title`, read together with the `group` above it, which it shares with its neighbours."""

    def __init__(self, title: str, group: str = "") -> None:
        self.title = title
        #: With no group above it, it is its own.
        self.group: Heading = Heading(group) if group else self
        text = unicodedata.normalize("NFKC", FOOTNOTE_MARK.sub("", title))
        #: The title without its unit and remarks; the unit; and the end of a symbol like t_h, which may be one.
        self.name, self.unit, self.subscript = _split_bare_unit(_BRACKET.sub(" ", text))
        #: What stands in brackets, and is no unit that we know.
        self.remarks: list[str] = []
        for bracket in map(str.strip, _BRACKET.findall(text)):
            if bracket == "min" and {"time", "age"} & {*words(self.name)}:
                self.unit = "minutes"
            elif _PART_OF_NAME.fullmatch(bracket.casefold()):
                self.name += f" {bracket}"
            elif unit := _unit_in_bracket(bracket):
                self.unit = unit
            else:
                self.remarks.append(bracket)
        if self.remarks and not words(self.name):
            self.name = self.remarks.pop(0)
        #: Single words in brackets, any of which may be a unit that we do not know.
        self.strange_units = [remark for remark in self.remarks if re.fullmatch(r"[^\s\d-]\S*", remark)]
        #: The name as a formula of columns spells it.
        self.symbol = "_".join(words(self.name))
        tags = _AGE_TAG.findall(text)
        #: The days in a title like "28-day strength", or 0.
        self.age = int(tags[0]) if len(tags) == 1 else 0
        grouped = f"{self.group.name} {self.name}" if group and self.symbol else ""
        self.keys = keys_of(text, self.name, grouped)
        #: The name in the usual words. Of "Days cured" or "Test day", only the unit is left.
        self.wording = reworded(_AGE_TAG.sub(" ", self.name))
        if self.unit == "days" and not self.wording:
            self.wording = "days"
        self.all_keys = self.keys | keys_of(self.wording)
