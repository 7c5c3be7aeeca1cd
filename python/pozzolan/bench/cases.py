"""The headline cases: our call, with default settings, and its peers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..catalogue import models
from ..distributions import Normal
from ..montecarlo import Propagation, propagate
from .array_peers import array_peers, valid_rows
from .equations import CATALOGUE
from .sampling_peers import Case, one_case_peers, per_row_peers, scattered_rows


class Race(NamedTuple):
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]


def arrays(name: str, rows: int, quick: bool = False) -> Race:
    columns = valid_rows(models[name], rows)
    return Race(partial(models[name], *columns), array_peers(CATALOGUE[name], columns, quick))


def with_normal_inputs(
    case: Case, draws: int | None, seed: int = 0, rtol: float | None = None
) -> Propagation:
    inputs = dict(zip(case.model.inputs, map(Normal, case.means, case.sds), strict=True))
    return propagate(case.model, inputs, draws, below=case.below, seed=seed, rtol=rtol)


def one_case(name: str, draws: int, quick: bool = False) -> Race:
    case = Case.of(models[name])
    return Race(partial(with_normal_inputs, case, draws), one_case_peers(case, draws, quick=quick))


def per_row(name: str, rows: int) -> Race:
    """We work to our default accuracy. The peers take 1,024 draws a row, which is less accurate."""
    case = Case.of(models[name])
    columns, inputs = scattered_rows(case, rows)
    return Race(partial(propagate, case.model, inputs, below=case.below), per_row_peers(case, columns, 1024))
