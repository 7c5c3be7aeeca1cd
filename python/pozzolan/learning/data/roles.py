"""What a column's name says that it holds."""

import re
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats
from ...tables import vocabulary
from ...tables.headings import Heading
from ..statistics import median

is_strength, names_age = vocabulary.names_strength, vocabulary.names_age

_MIX = {"mix", "mixture", "batch", "recipe", "mischung", "mezcla"}
#: Under these names, text names a mix, but numbers may be masses.
_SOIL = {"soil", "suelo", "boden"}
_CEMENT, _WATER = re.compile("cement"), re.compile("water")
_RATIO = re.compile(r"w ?(c|b|cm|z)|water (cement|binder)")
#: Each addition to cement, with a first guess at its efficiency factor, or k-value, at 28 days.
_ADDITIONS = {
    re.compile(r"(fly ?)?ash|pfa|flugasche|ceniza( volante)?|scm|pozzolan"): 0.5,
    re.compile(r"(blast furnace )?slag|ggbf?s|escoria"): 0.7,
    re.compile(r"silica ?fume|micro ?silica|metakaolin"): 1.5,
}


def words(name: Hashable) -> tuple[str, ...]:
    """Split a name as a header is split. Words in other scripts are passed over."""
    return tuple(filter(str.isascii, vocabulary.phrase(str(name)).split()))


@lru_cache(maxsize=1024)  # each name is asked about many times
def _wording(name: str) -> str:
    return " ".join(words(Heading(name).wording))


def names_mix(name: str, is_text: bool = False) -> bool:
    found = set(words(name)) - {"id", "no", "nr", "name", "number", "code", "label"}
    return len(found) == 1 and found <= (_MIX | _SOIL if is_text else _MIX)


def names_material(name: str) -> bool:
    patterns = (_CEMENT, _WATER, *_ADDITIONS)
    return any(pattern.fullmatch(word) for word in _wording(name).split() for pattern in patterns)


class Binder(NamedTuple):
    """The cement, the additions and the water of a table's mixes, as formulas of its columns."""

    #: The ratio of water to all binder.
    ratio: str
    #: Each addition's column, with its share of the binder and its usual efficiency factor.
    additions: Mapping[str, tuple[str, float]]
    #: The mass of all binder, or "" if the table has no masses.
    total: str = ""


def find_binder(columns: Mapping[str, Floats]) -> Binder | None:
    """Recognise masses of cement and water, or their ratio, with additions as masses or as percentages."""
    plain = {name: _wording(name) for name in columns if columns[name].min() >= 0}

    def named(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in plain if pattern.fullmatch(plain[name])]

    cement, water, ratio = named(_CEMENT), named(_WATER), named(_RATIO)
    factors = {name: factor for pattern, factor in _ADDITIONS.items() for name in named(pattern)}
    if cement and (water or ratio):
        mass = np.sum([columns[name] for name in (*cement, *factors)], axis=0)
        if not mass.all():
            return None
        total = " + ".join([*cement, *factors])
        shares = {name: (f"{name}/({total})", factor) for name, factor in factors.items()}
        binder = Binder(ratio[0] if ratio else f"{water[0]}/({total})", shares, total)
        ratios = columns[ratio[0]] if ratio else columns[water[0]] / mass
    elif ratio:
        # Without a mass of cement, only a percentage tells an addition's share.
        percentages = [name for name in factors if 1 < columns[name].max() <= 100]
        binder = Binder(ratio[0], {name: (f"{name}/100", factors[name]) for name in percentages})
        ratios = columns[ratio[0]]
    else:
        return None
    # Beyond these ratios the columns are not what they seem: in a soil, most water is the soil's own.
    return binder if ratios.min() > 0 and 0.15 <= median(ratios) <= 1.5 else None
