from collections import abc
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import training as training

COMPILER: str
METHODS: tuple[str, ...]
MOST_DIMENSIONS: int
MOST_DRAWS: int
MOST_THREADS: int
REPLICATES: int
WORTH_HOISTING: int

def available_isas() -> list[str]: ...
def active_isa() -> str: ...
def use_isa(name: str, /) -> None: ...
def default_threads() -> int: ...

class Tape:
    def __init__(
        self,
        code: Sequence[int],
        constants: Sequence[float],
        columns: int,
        scalars: int,
        outputs: int,
        slots: int,
        cost: int,
        fuse: bool = True,
    ) -> None: ...
    @property
    def outputs(self) -> int: ...
    @property
    def is_fused(self) -> bool: ...
    @property
    def nanoseconds(self) -> float: ...
    @property
    def is_native(self) -> bool: ...
    def warm(self, rows: float, /) -> None: ...
    def row_kernel(self) -> tuple[int, int, Native | None]: ...

class Native: ...

class Program:
    def __init__(self, body: Tape, prelude: Tape | None = None, guarded: bool = False) -> None: ...
    @property
    def body(self) -> Tape: ...

class Callable:
    def __init__(self, names: tuple[str, ...], /) -> None: ...
    def __call__(self, /, *args: Any, **inputs: Any) -> Any: ...

def evaluate(
    program: Program,
    inputs: list[Any],
    outputs: Sequence[NDArray[Any]],
    mask: NDArray[Any] | None = None,
    fill: float = ...,
    explain: bool = False,
    check_only: bool = False,
    threads: int = 0,
    tables: Sequence[NDArray[Any]] = (),
) -> tuple[int, dict[int, list[float]]] | None: ...

class Design:
    def __init__(self, method: int, seed: int, draws: int, /) -> None: ...

class Request:
    def __init__(
        self, design: Design, levels: Sequence[float], tolerance: float = 0.0, window_width: float = ...
    ) -> None: ...

class Simulation:
    def __init__(self, row: Tape, shared: Tape | None, body: Tape, /) -> None: ...

def summarise(
    simulation: Simulation,
    request: Request,
    parameters: list[Any],
    tables: Sequence[NDArray[Any]],
    rows: int,
    keep: bool,
    threads: int,
    progress: abc.Callable[[int], object] | None,
    remote: abc.Callable[[NDArray[Any], list[tuple[int, int]]], abc.Iterable[NDArray[Any]]] | None,
    /,
) -> tuple[NDArray[Any], NDArray[Any]]: ...
def tally(
    simulation: Simulation,
    request: Request,
    parameters: list[Any],
    tables: Sequence[NDArray[Any]],
    blank: NDArray[Any],
    ranges: Sequence[tuple[int, int]],
    threads: int,
    /,
) -> list[NDArray[Any]]: ...
def uniform_draws(design: Design, dimensions: int, /) -> NDArray[Any]: ...
def sum_draws(
    prelude: Tape,
    body: Tape,
    parameters: Sequence[Any],
    tables: Sequence[NDArray[Any]],
    design: Design,
    first: int,
    threads: int,
    /,
) -> NDArray[Any]: ...
def advance(
    prelude: Tape,
    body: Tape,
    parameters: Sequence[Any],
    tables: Sequence[NDArray[Any]],
    design: Design,
    threads: int,
    points: NDArray[Any],
    steps: int,
    /,
) -> NDArray[Any]: ...
