from collections import abc
from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from . import Tape

_Doubles = NDArray[np.float64]

METHODS: tuple[str, ...]
MOST_DIMENSIONS: int
MOST_DRAWS: int
REPLICATES: int
TAIL_TERMS: int

class Design:
    def __init__(self, method: int, seed: int, draws: int, /) -> None: ...

class ResultLayout:
    def __init__(self, conditions: int, trimmed: bool, only_probability: bool, /) -> None: ...

class Request:
    def __init__(
        self,
        design: Design,
        levels: Sequence[float],
        tolerance: float = 0.0,
        results: Sequence[ResultLayout] = ...,
        window_width: float = ...,
    ) -> None: ...

class Variate(Enum):
    uniform = 0
    normal = 1
    gumbel = 2

class Simulation:
    def __init__(
        self, row: Tape, shared: Tape | None, body: Tape, variates: Sequence[Variate], /
    ) -> None: ...

class ErrorLaw:
    def __init__(self, lognormal: bool, dof: float, peak: float, tail: Sequence[float], /) -> None: ...

class Integrand:
    def __init__(
        self,
        row: Tape,
        probe: Tape,
        body: Tape,
        dimensions: int,
        has_random_inputs: bool,
        switches: Sequence[int],
        shows_all_switches: bool,
        has_jumps: bool,
        errors: Sequence[ErrorLaw],
        is_constant: Sequence[bool],
        demands: Sequence[int],
        pairs: Sequence[tuple[int, int]],
        /,
    ) -> None: ...

class Goal:
    def __init__(
        self,
        seed: int,
        levels: Sequence[float],
        error_quantiles: Sequence[float],
        rtol: float,
        most_draws: int,
        /,
    ) -> None: ...

def estimate(
    integrand: Integrand,
    goal: Goal,
    parameters: list[float | _Doubles],
    tables: Sequence[_Doubles],
    rows: int,
    threads: int,
    progress: abc.Callable[[float], object] | None,
    /,
) -> _Doubles: ...
def summarise(
    simulation: Simulation,
    request: Request,
    parameters: list[float | _Doubles],
    tables: Sequence[_Doubles],
    rows: int,
    keep: bool,
    threads: int,
    progress: abc.Callable[[float], object] | None,
    remote: abc.Callable[[list[_Doubles], list[tuple[int, int]]], abc.Iterable[list[_Doubles]]] | None,
    /,
) -> tuple[_Doubles, _Doubles | None]: ...
def tally(
    simulation: Simulation,
    request: Request,
    parameters: list[float | _Doubles],
    tables: Sequence[_Doubles],
    blanks: Sequence[_Doubles],
    ranges: Sequence[tuple[int, int]],
    threads: int,
    /,
) -> list[list[_Doubles]]: ...
def variate_draws(design: Design, variates: Sequence[Variate], /) -> _Doubles: ...
def uniform_draws(design: Design, dimensions: int, /) -> _Doubles: ...
def sum_draws(
    simulation: Simulation,
    parameters: list[float | _Doubles],
    tables: Sequence[_Doubles],
    design: Design,
    first: int,
    threads: int,
    /,
) -> _Doubles: ...
def advance(
    simulation: Simulation,
    parameters: list[float | _Doubles],
    tables: Sequence[_Doubles],
    design: Design,
    threads: int,
    points: _Doubles,
    steps: int,
    /,
) -> _Doubles: ...
