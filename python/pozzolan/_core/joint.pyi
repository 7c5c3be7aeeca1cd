from collections.abc import Sequence

from ..datatypes import Array, Floats
from .sampling import Design, Simulation

def sum_rows(
    simulation: Simulation,
    parameters: Floats,
    tables: Sequence[Array],
    design: Design,
    first: int,
    threads: int,
    /,
) -> Floats: ...
def fold_rows(
    simulation: Simulation,
    parameters: Floats,
    tables: Sequence[Array],
    numbers: Array,
    design: Design,
    first: int,
    state: Floats,
    threads: int,
    /,
) -> None: ...
def weights(means: Floats, own: Floats, own_errors: Floats, is_smooth: bool, draws: int, /) -> Floats: ...
def probability_tolerance(probability: Floats, /) -> Floats: ...
def std_tolerance(std: float, /) -> float: ...
def location_tolerance(value: Floats, std: Array | float, /) -> Floats: ...
