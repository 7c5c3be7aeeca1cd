"""What the words of a name mean. Reading a table and learning from one both go by these patterns."""

import re
import unicodedata
from functools import lru_cache

_CAPITAL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z])(?=[A-Z][a-z]{2})")
#: Words that a usual name may have or lack, as in "Fly ash content".
_FILLER = re.compile(r"\b(ratio|content|replacement|dosage|level|of|in|by|mass|weight|mean|average|av[ge])\b")
#: Words that leave a quantity what it is, as in "Eff. W/C", "Testing age" and "Comp. strength of concrete".
_QUALIFIER = re.compile(
    r"\b(eff(ective)?|free|total|actual|measured|observed|exp(erimental)?|result|value|wert|test(ed|ing)?|at|the"
    r"|to|on|no|number|duration|period|cur(e|ed|ing)|after casting|substitution|share|proportion|amount|relacion"
    r"|concrete|mortar|specimens?|sample|cube|cyl(inder)?|prism|comp(r|ressive|ression)?|crushing|ultimate"
    r"|unconfined|ordinary|portland|coal|(class|type) \w\w?|[345][23] grade|^x(?= ))\b"
)
#: Other wordings of the words that the catalogue uses.
_SYNONYMS = {
    "strength": re.compile(r"\b(str|fcu|resistencia)\b"),
    "binder": re.compile(r"cementitious( materials?)?"),
    "cement": re.compile(r"\b(opc( cement)?|cem [iv]+ .*|cem [iv]+|[cz]emento?|ciment)\b( [345][23]\b.*)?"),
    "fly ash": re.compile(r"(pulveri[sz]ed fuel|cement replace\w+ (by|with) fly) ash"),
    "water": re.compile(r"\b(wasser|agua|eau)\b"),
}
_STRENGTH = re.compile(r"strength|festig|resistencia|\b(ucs|qu|cs|fc[mu]?|f c)\d*\b")
_AGE = re.compile(r"\b(ages?|(pruf)?alter|edad|time|curing|days?|dias|hours|weeks)\b")
_NOT_AGE = re.compile(r"\b(temp|temperature|humidity|setting|mixing|flow|slump|type|method)\b")

#: A material that is, or may be, a part of the binder.
BINDER = re.compile(
    r"slag|ggbf?s|huttensand|fume|silica|nano|kaolin|pozzolan|lime|clay|zeolite|glass|powder|filler|mineral|cement"
    r"|\b(ash|bfs|sf|mk|rha|scms?)\b"
)
#: What stands beside the binders in a batch, and the properties of a material.
NO_BINDER = re.compile(
    r"(?<!hutten)sand|aggregat|gravel|plastici|reduc|retard|accelerat|entrain|(?<!mineral )admixture|fib(er|re)"
    r"|viscos|density|fineness|blaine|moisture|absorption|(type|class|grade)( of|$)|^(w|water) (to )?cement"
    r"|^(unit |total |batch )?(weight|mass|total)$"
    r"|\b(aggr?|stone|r?ca|\d+ ?mm|sp|[hm]rwra?|vma|aea?|specimen|cube|sample|load|gwp|co2|loi|cao)\b"
)


def words(text: str) -> list[str]:
    """Split `text` into words, without case, accents or punctuation."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", "".join(letters).casefold())


@lru_cache(maxsize=1024)
def phrase(name: str) -> str:
    """Return the words of `name`, parted at capitals too: "MixNo." gives "mix no"."""
    return " ".join(words(_CAPITAL.sub(" ", name)))


def reworded(name: str) -> str:
    """Return a name in the usual words, without those that change nothing: "OPC 43 content" gives "cement"."""
    text = phrase(name)
    for usual, others in _SYNONYMS.items():
        text = others.sub(usual, text)
    return " ".join(dict.fromkeys(_FILLER.sub("", _QUALIFIER.sub("", text)).split()))


def keys_of(*names: str) -> set[str]:
    """Return the spellings by which names are compared: "Fly-ash content" gives "flyash", among others."""
    phrases = [*map(phrase, names)]
    return {text.replace(" ", "") for each in phrases for text in (each, _FILLER.sub("", each))} - {""}


def names_strength(name: str) -> bool:
    return bool(_STRENGTH.search(phrase(name)))


def names_age(name: str) -> bool:
    text = phrase(name)
    return name == "t" or bool(_AGE.search(text) and not _NOT_AGE.search(text) and not names_strength(name))
