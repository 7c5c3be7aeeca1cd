"""The headline benchmarks, against whichever peers are installed."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

from .timing import Contender, duration_text

HEADLINE_MODELS = ("soil_gep", "mortar_nlr", "mortar_mep")


def run(quick: bool = False) -> list[dict[str, Any]]:
    """Time each case beside its peers, and return a row for each. `quick` takes smaller cases, once."""
    table = []
    for label, build in _cases(quick):
        race = build()
        contenders = {name: Contender(call) for name, call in {"ours": race.ours, **race.peers}.items()}
        rounds = [{name: each.time() for name, each in contenders.items()} for _ in range(1 if quick else 3)]
        seconds = {name: median(times[name] for times in rounds) for name in contenders}
        best = min(race.peers, key=seconds.__getitem__)
        table.append(
            {
                "case": label,
                "ours": duration_text(seconds["ours"]),
                "best peer": best,
                "its time": duration_text(seconds[best]),
                "ratio": round(seconds[best] / seconds["ours"], 1),
            }
        )
    return table


def _cases(quick: bool) -> Iterator[tuple[str, Callable[[], Any]]]:
    from . import cases

    draws, mixes = (2**18, 10**3) if quick else (2**22, 10**5)
    for name in HEADLINE_MODELS:
        for rows in (10**4,) if quick else (10**4, 10**7):
            yield f"{name}, {rows:,} rows", partial(cases.arrays, name, rows, quick)
        yield f"{name}, {draws:,} draws", partial(cases.one_case, name, draws, quick)
        yield f"{name}, {mixes:,} uncertain rows", partial(cases.per_row, name, mixes)
