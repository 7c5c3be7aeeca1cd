"""An equation over arrays by C and by whichever array libraries are installed, each free to use all cores."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..datatypes import Array
from ..formula import Node, symbol, to_text
from ..formula.graph import apply, where
from ..formula.parser import FUNCTIONS
from ..model import Model
from .c_compiler import c_function, compile_c, has_c_compiler, pointer
from .equations import Equation

#: An array library whose results are formulas.
TRACER = SimpleNamespace(**{name: partial(apply, name) for name in FUNCTIONS})


def valid_rows(model: Model, rows: int, seed: int = 0) -> list[Array]:
    """Make a column for each input, spread widely about the data's means, with every row valid."""
    generator, size = np.random.default_rng(seed), 1 << 16
    columns = [
        np.asarray(quantity.mean) * generator.uniform(0.3, 1.7, size)
        for quantity in model.quantities.values()
    ]
    valid = model.check(*columns).valid
    return [np.resize(column[valid], rows) for column in columns]


def graph_of(equation: Equation, inputs: int, tracer: SimpleNamespace = TRACER) -> Node:
    graph: Node = equation(tracer)(*(symbol(f"x{k}") for k in range(inputs)))
    return graph


def formula_of(equation: Equation, inputs: int, tracer: SimpleNamespace = TRACER) -> str:
    return to_text(graph_of(equation, inputs, tracer))


def c_equation(equation: Equation, inputs: int, real: str = "double") -> str:
    """Write the C function `equation`, of one row."""
    return c_function("equation", graph_of(equation, inputs), [f"x{k}" for k in range(inputs)], real)


def c_loop(equation: Equation, columns: Sequence[Array], parallel: bool) -> Callable[[], Array]:
    """Return a call that fills a new array by a vector loop in C, in the precision of `columns`."""
    count, rows, dtype = len(columns), len(columns[0]), columns[0].dtype
    real = "float" if dtype == np.float32 else "double"
    loop = compile_c(f"""{c_equation(equation, count, real)}
        void loop(const {real}* const* columns, {real}* restrict out, long long rows) {{
          const {real} {", ".join(f"*restrict x{k} = columns[{k}]" for k in range(count))};
          #pragma omp {"parallel for simd" if parallel else "simd"}
          for (long long i = 0; i < rows; ++i) out[i] = equation({", ".join(f"x{k}[i]" for k in range(count))});
        }}""").loop
    addresses, size = (ctypes.c_void_p * count)(*map(pointer, columns)), ctypes.c_longlong(rows)

    def run() -> Array:
        out = np.empty(len(columns[0]), dtype)
        loop(addresses, pointer(out), size)
        return out

    return run


@cache
def numba_scalar(equation: Equation) -> Any:
    jit = import_module("numba").njit(fastmath=True, error_model="numpy", nogil=True)
    xp = SimpleNamespace(**{name: getattr(np, name) for name in FUNCTIONS if hasattr(np, name)})
    xp.where, xp.min, xp.max = jit(lambda test, a, b: a if test else b), min, max
    return jit(equation(xp))


@cache
def numba_loop(equation: Equation, inputs: int, parallel: bool) -> Any:
    numba, f = import_module("numba"), numba_scalar(equation)
    prange = numba.prange
    # numba vectorises a loop only if its arrays are spelt out.
    row = numba.njit(inline="always")(
        {
            1: lambda x, i: f(x[0][i]),
            2: lambda x, i: f(x[0][i], x[1][i]),
            3: lambda x, i: f(x[0][i], x[1][i], x[2][i]),
            4: lambda x, i: f(x[0][i], x[1][i], x[2][i], x[3][i]),
            13: lambda x, i: f(
                x[0][i], x[1][i], x[2][i], x[3][i], x[4][i], x[5][i], x[6][i],
                x[7][i], x[8][i], x[9][i], x[10][i], x[11][i], x[12][i],
            ),
        }[inputs]
    )  # fmt: skip

    def loop(*columns: Array) -> Array:
        out = np.empty_like(columns[0])
        for i in prange(len(out)):
            out[i] = row(columns, i)
        return out

    return numba.njit(fastmath=True, error_model="numpy", nogil=True, parallel=parallel)(loop)


def library(module: Any) -> Any:
    """numpy or jax.numpy, under the names that formulas use."""
    xp = SimpleNamespace(**{name: getattr(module, name) for name in FUNCTIONS if hasattr(np, name)})
    xp.min, xp.max = module.minimum, module.maximum
    return xp


def load_jax() -> Any:
    jax = import_module("jax")
    jax.config.update("jax_enable_x64", True)
    return jax


def array_peers(
    equation: Equation, columns: Sequence[Array], quick: bool = False
) -> dict[str, Callable[[], Any]]:
    """`quick` leaves out torch.compile, which takes many seconds to start."""
    peers: dict[str, Callable[[], Any]] = {"numpy": partial(equation(library(np)), *columns)}
    if has_c_compiler():
        peers["C"] = c_loop(equation, columns, parallel=False)
        peers["C parallel"] = c_loop(equation, columns, parallel=True)
    if find_spec("torch") and has_c_compiler() and not quick:
        peers["torch.compile"] = torch_compiled(equation, columns)
    if find_spec("numexpr"):
        peers["numexpr"] = _numexpr(equation, columns)
    if find_spec("numba"):
        peers["numba"] = partial(numba_loop(equation, len(columns), False), *columns)
        peers["numba parallel"] = partial(numba_loop(equation, len(columns), True), *columns)
    if find_spec("jax"):
        jax = load_jax()
        compiled, resident = (
            jax.jit(equation(library(jax.numpy))),
            [jax.device_put(column) for column in columns],
        )
        peers["JAX"] = lambda: compiled(*resident).block_until_ready()
    return peers


def torch_compiled(equation: Equation, columns: Sequence[Array]) -> Callable[[], Any]:
    torch = import_module("torch")
    xp = SimpleNamespace(**{name: getattr(torch, name) for name in FUNCTIONS if hasattr(torch, name)})
    xp.min, xp.max = torch.clamp_max, torch.clamp_min
    xp.cbrt = lambda x: torch.copysign(x.abs() ** (1 / 3), x)
    return partial(torch.compile(equation(xp), dynamic=False), *map(torch.from_numpy, columns))


def _numexpr(equation: Equation, columns: Sequence[Array]) -> Callable[[], Any]:
    numexpr = import_module("numexpr")
    spelt = {
        "cbrt": lambda x: where(x < 0, -1, 1) * abs(x) ** (1 / 3),
        "min": lambda a, b: where(a < b, a, b),
        "max": lambda a, b: where(a > b, a, b),
    }
    text = formula_of(equation, len(columns), SimpleNamespace(**vars(TRACER) | spelt))
    lines = [line.rpartition(" = ") for line in text.replace("atan(", "arctan(").splitlines()]

    def run() -> Any:
        known = {f"x{k}": column for k, column in enumerate(columns)}
        for name, _, expression in lines:
            known[name] = numexpr.evaluate(expression, known)
        return known[""]

    return run
