from typing import Any, TypeAlias

from numpy.typing import NDArray

#: Steps (symbol, a, b), constants, terms (step, weight) and the intercept.
Evolved: TypeAlias = tuple[list[tuple[str, int, int]], list[float], list[tuple[int, float]], float]

ARITIES: dict[str, int]

def gep(x: NDArray[Any], y: NDArray[Any], settings: dict[str, Any], /) -> Evolved: ...
def mep(x: NDArray[Any], y: NDArray[Any], settings: dict[str, Any], /) -> Evolved: ...
def model_tree(
    x: NDArray[Any], y: NDArray[Any], settings: dict[str, Any], /
) -> list[tuple[int, float, int, list[float]]]: ...
def network(x: NDArray[Any], y: NDArray[Any], settings: dict[str, Any], /) -> list[float]: ...
