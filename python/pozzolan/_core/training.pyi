from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Settings: TypeAlias = Mapping[str, object]

class Program:
    #: A symbol and its two operands: the number of an input, of a constant, or of an earlier step.
    steps: list[tuple[str, int, int]]
    constants: list[float]
    #: The steps whose sum is the result.
    terms: list[int]
    #: What the search minimised: the mean squared error or, in MEP as published, the mean absolute error.
    cost: float
    needs_floor: bool
    is_preferred: bool

class TreeNode:
    input: int
    threshold: float
    low: int
    model: list[float]

ARITIES: dict[str, int]
#: No test repeats to this share of the variance.
LEAST_SCATTER: float

def noise(rows: float, /) -> float:
    """Return the factor within which two costs on so many rows do not differ."""

def gep(x: _Floats, y: _Floats, settings: _Settings, /) -> list[Program]: ...
def mep(x: _Floats, y: _Floats, settings: _Settings, /) -> list[Program]: ...
def model_tree(x: _Floats, y: _Floats, settings: _Settings, /) -> list[TreeNode]: ...
def network(x: _Floats, y: _Floats, settings: _Settings, /) -> list[float]: ...
