"""Which columns a model learns from when the user names none. Python and the command line share this rule."""

import re
from collections.abc import Mapping

import numpy as np

from ..datatypes import Floats
from ..notes import Note, Option
from .headings import Heading
from .units import AMOUNTS, dimension
from .vocabulary import BINDER, NO_BINDER, names_age, names_strength, phrase

#: The inputs together may cost this share of the tests, and always this many of them.
MOST_LOST_SHARE, MOST_LOST_ROWS = 0.1, 3

_MOSTLY_EMPTY, _OTHER_RESULT = "mostly empty", "another result"
#: A header that has only these words, and digits. The second kind needs another beside it.
_LABEL_WORD = (
    r"(no|nr|num|number|u?id|index|idx|row|obs|serial|sn|unnamed|mix|mixture|batch|lot|specimen|sample|cube|test"
    r"|trial|run|case|job|ticket|mou?ld|operator|page|name|label|code|fold|count|measurement|replicate|rep"
    r"|cylinder|prism|entry|record)s?"
)
_LABEL_PART = rf"({_LABEL_WORD}|s|n|sl|sr|of|level|set|data|design|\d+)"
_LABEL = re.compile(rf"|{_LABEL_WORD}\d*|{_LABEL_PART}( {_LABEL_PART})+")
_REFERENCE = re.compile(r"\b(ref|reference|citation|lit|literature|paper|study|author|doi)s?\b| (no|nr|id)$")
_CALENDAR = re.compile(r"\b(year|yr|jahr|ano|published|publication|date|datum|timestamp)\b")
_PREDICTION = re.compile(
    r"predict|forecast|^(mean|std|model|ann|[gm]ep|eq(uation)? ?\d+)( input| output)*$"
    r"|\b(pred|fitted|estimated?|residual|error|deviation|diff|y ?hat|probability|q\d\d|outside share)\b"
)
_RESULT = re.compile(
    r"(elastic|young).* modulus|modulus of|diffusivity|embodied|emission|footprint|(^|failure |peak |max )load$"
    r"|\b(flexural|tensile|splitting|slump|flow(?! aid)|std|sd|cov|gwp|cost|price)\d*\b"
)
#: A strength or a pressure that is given, and not found by the test.
_GIVEN = re.compile(r"pressure|confin|cement|binder|aggregate|fib(er|re)")


def _is_label(column: Heading, values: Floats) -> bool:
    """Tell a column that numbers the rows, the mixes or their references. A code like `source` is none."""
    name, title, distinct = phrase(column.name), phrase(column.title), np.unique(values)
    if dimension(column.unit) not in ("", "time") or re.fullmatch(r"[a-z]\d*", name):
        return False
    if _LABEL.fullmatch(name) and not column.unit:
        return True
    if (values % 1).any() or names_age(name):
        return False
    if _CALENDAR.search(title):
        return bool(values.min() >= 1900)
    if _REFERENCE.search(title) or (name.endswith((" number", " code")) and len(distinct) > 9):
        return True
    counts_rows = len(values) == len(distinct) > 9 and np.mean(np.diff(values) == 1) >= 0.8
    is_amount = column.unit or BINDER.search(name) or NO_BINDER.search(name)
    return not is_amount and bool(counts_rows or 1980 <= values.min() < values.max() <= 2040)


@np.errstate(over="ignore", invalid="ignore")
def _why_not(column: Heading, values: Floats, measured: Floats) -> str | None:
    """Say what a column holds, if it is no input."""
    name, known = phrase(column.name), ~np.isnan(values)
    if not len(known):
        return None
    if known.mean() < 0.5:
        return _MOSTLY_EMPTY
    if _is_label(column, values[known]):
        return "a label, a count or a year"
    if _PREDICTION.search(phrase(column.title)):
        return "an earlier prediction"
    is_load = dimension(column.unit) in ("pressure", "force")
    is_amount = len(column.wording) < 3 and dimension(column.unit) in AMOUNTS  # as "FC (%)" is
    is_result = is_load or names_strength(name) or _RESULT.search(name)
    if is_result and not is_amount and not _GIVEN.search(name):
        return _OTHER_RESULT
    # No ingredient has the very numbers of the result. A bare x may, in a table that is made up.
    distance = np.sqrt(np.mean((values[known] - measured[known]) ** 2))
    if known.sum() > 4 and distance < 0.3 * measured.std() and not re.fullmatch(r"[a-z]\d*", name):
        return None if names_age(name) else "nearly the result itself"
    return None


def default_inputs(
    columns: Mapping[str, Floats], measured: Floats, headers: Mapping[str, str] | None = None
) -> tuple[list[str], list[Note]]:
    """Choose the inputs among `columns`, and say why each of the others is left out.

    An empty cell is NaN. `headers` gives a column's header in the file, where that is not its name.
    """
    tested = ~np.isnan(measured)
    titled = {name: Heading((headers or {}).get(name, str(name))) for name in columns}
    values = {name: column[tested] for name, column in columns.items()}
    kinds = {name: _why_not(titled[name], values[name], measured[tested]) for name in columns}
    if all(kinds.values()):  # as when one strength is learnt from another
        kinds = {name: None if kind == _OTHER_RESULT else kind for name, kind in kinds.items()}

    symbols: dict[str, str] = {}
    for name in (name for name, kind in kinds.items() if not kind):
        column = titled[name]
        first = titled[symbols.setdefault(column.symbol, name)]
        if first.unit != column.unit and dimension(column.unit) in ("", *AMOUNTS):
            kinds[name] = f"{first.title!r} in another unit"

    # The fullest columns are taken first, for as long as they cost few tests.
    lost, allowed = np.zeros(tested.sum(), bool), max(MOST_LOST_SHARE * tested.sum(), MOST_LOST_ROWS)
    gaps = {name: np.isnan(values[name]) for name, kind in kinds.items() if not kind}
    for rank, name in enumerate(sorted(gaps, key=lambda name: gaps[name].sum())):
        with_it = lost | gaps[name]
        if rank and with_it.sum() > max(lost.sum(), allowed):
            kinds[name] = f"empty in {gaps[name].sum():,} of {len(lost):,} tests"
        else:
            lost = with_it

    notes, reasons = [], list(dict.fromkeys(filter(None, kinds.values())))
    for why in reasons:
        titles = [titled[name].title for name in kinds if kinds[name] == why]
        cause, verb = "{columns:quoted} {verb} not taken as an input: {why}.", "are" if titles[1:] else "is"
        if why == _MOSTLY_EMPTY:
            cause = "{columns:quoted} {verb} {why}, and {verb} not taken as an input."
        cure = "To take such a column, list the inputs in {inputs}."
        option = Option("inputs") if why == reasons[-1] else None
        notes.append(Note("not_an_input", cause, cure, columns=titles, verb=verb, why=why, inputs=option))
    return [name for name, kind in kinds.items() if not kind], notes
