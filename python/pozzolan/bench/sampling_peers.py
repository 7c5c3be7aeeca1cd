"""Monte Carlo as an expert would write it with numpy, numba, C, PyTorch, JAX and OpenTURNS.

Each gives the mean, the sd, three quantiles and a probability, with lognormal model error. None of them judges
validity or gives standard errors, as we do.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from ..datatypes import Array
from ..distributions import Normal
from ..model import Model
from . import sampling_in_c
from .array_peers import formula_of, library, load_jax, numba_loop, numba_scalar, torch_compiled, valid_rows
from .c_compiler import has_c_compiler
from .equations import CATALOGUE

LEVELS = (0.05, 0.5, 0.95)
#: The two inputs that scatter in the per-row cases, by the number of inputs: w/c and ash, or water and cement.
SCATTERED = {3: (0, 2), 13: (6, 8)}
_BLOCK = 1 << 14

#: Draws a block of every input.
Sampler: TypeAlias = Callable[[np.random.Generator, int], Sequence[Array]]


class Case(NamedTuple):
    """A catalogue model with normal scatter on every input, and a CoV of model error."""

    model: Model
    means: list[float]
    sds: list[float]
    below: float
    cov: float

    @staticmethod
    def of(model: Model) -> "Case":
        means = [quantity.mean or 0.0 for quantity in model.quantities.values()]
        error = model.stages[0].error
        assert error is not None
        typical = model(*means)
        return Case(
            model, means, [0.03 * mean for mean in means], 0.8 * typical, max(error.cov, error.rmse / typical)
        )

    def normals(self, generator: np.random.Generator, count: int) -> list[Array]:
        return [
            mean + sd * generator.standard_normal(count)
            for mean, sd in zip(self.means, self.sds, strict=True)
        ]

    def factor(self, scores: Any, xp: Any = np) -> Any:
        variance = math.log1p(self.cov**2)
        return xp.exp(math.sqrt(variance) * scores - variance / 2)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_core.default_threads())


def _in_parts(count: int, work: Callable[[int, int], Any]) -> list[Any]:
    edges = np.linspace(0, count, _core.default_threads() + 1).astype(int).tolist()
    return list(_pool().map(lambda part: work(*part), pairwise(edges)))


def _quantiles(results: Array) -> list[float]:
    """One vectorised selection at a time is faster than a sort, or than np.quantile."""
    low, middle, high = (int(level * len(results)) for level in LEVELS)
    results.partition(middle)
    results[:middle].partition(low)
    results[middle + 1 :].partition(high - middle - 1)
    return [results[low], results[middle], results[high]]


def _threaded(
    case: Case, evaluate: Callable[..., Array], sampler: Sampler, draws: int, seed: int = 0
) -> list[float]:
    results = np.empty(draws)

    def work(begin: int, end: int) -> Array:
        generator, sums = np.random.Generator(np.random.SFC64([seed, begin])), np.zeros(3)
        for first in range(begin, end, _BLOCK):
            block = results[first : min(first + _BLOCK, end)]
            factor = case.factor(generator.standard_normal(len(block)))
            np.multiply(evaluate(*sampler(generator, len(block))), factor, out=block)
            sums += block.sum(), np.einsum("i,i", block, block), np.count_nonzero(block < case.below)
        return sums

    mean, square, probability = np.sum(_in_parts(draws, work), axis=0) / draws
    return [mean, np.sqrt(square - mean**2), *_quantiles(results), probability]


def one_case_peers(
    case: Case, draws: int, sampler: Sampler | None = None, quick: bool = False
) -> dict[str, Callable[[], Any]]:
    """Only numpy and numba take a `sampler`. `quick` leaves out torch.compile, which is slow to start."""
    peers: dict[str, Callable[[], Any]] = {
        name: partial(peer, draws, 0) for name, peer in seeded_peers(case, sampler).items()
    }
    if sampler is None and find_spec("torch") and has_c_compiler() and not quick:
        peers["torch.compile"] = _torch(case, draws)
    if sampler is None and find_spec("jax"):
        peers["JAX"] = _jax(case, draws)
    if sampler is None and find_spec("openturns"):
        peers["OpenTURNS"] = _openturns(case, draws)
    return peers


def seeded_peers(case: Case, sampler: Sampler | None = None) -> dict[str, Callable[[int, int], Any]]:
    """The fastest peers, as functions of the number of draws and a seed."""
    equation = CATALOGUE[case.model.name]
    peers: dict[str, Callable[[int, int], Any]] = {
        "numpy": partial(_threaded, case, equation(library(np)), sampler or case.normals)
    }
    if find_spec("numba"):
        loop = numba_loop(equation, len(case.means), False)
        peers["numba"] = partial(_threaded, case, loop, sampler or case.normals)
    if sampler is None and has_c_compiler():
        peers["C"] = sampling_in_c.one_case(equation, case.means, case.sds, case.cov, case.below, LEVELS)
    return peers


def _torch(case: Case, draws: int) -> Callable[[], Any]:
    """The draws are made inside the compiled graph, which spreads them over the threads."""
    torch = import_module("torch")

    def simulation(xp: Any) -> Callable[[], Any]:
        evaluate = CATALOGUE[case.model.name](xp)

        def simulate() -> Any:
            *scores, last = (torch.randn(draws, dtype=torch.float64) for _ in range(len(case.means) + 1))
            inputs = [mean + sd * z for mean, sd, z in zip(case.means, case.sds, scores, strict=True)]
            results = evaluate(*inputs) * case.factor(last, torch)
            return results, results.mean(), results.square().mean(), (results < case.below).sum()

        return simulate

    compiled = torch_compiled(simulation, [])

    def run() -> list[float]:
        results, mean, square, hits = compiled()
        std = math.sqrt(square - mean**2)
        return [float(mean), std, *_quantiles(results.numpy()), int(hits) / draws]

    return run


def _jax(case: Case, draws: int) -> Callable[[], Any]:
    jax = load_jax()
    evaluate = CATALOGUE[case.model.name](library(jax.numpy))

    def simulate(key: Any) -> Any:
        scores = jax.random.normal(key, (len(case.means) + 1, draws))
        inputs = [mean + sd * z for mean, sd, z in zip(case.means, case.sds, scores, strict=False)]
        results = evaluate(*inputs) * case.factor(scores[-1], jax.numpy)
        return results, results.mean(), results.std(), (results < case.below).mean()

    compiled = jax.jit(simulate)

    def run() -> list[float]:
        results, mean, std, probability = compiled(jax.random.key(0))
        return [float(mean), float(std), *_quantiles(np.array(results)), float(probability)]

    return run


def _openturns(case: Case, draws: int) -> Callable[[], Any]:
    ot, count = import_module("openturns"), len(case.means)
    *lines, last = formula_of(CATALOGUE[case.model.name], count).replace("**", "^").splitlines()
    program = "".join(f"var {line.replace(' = ', ' := ')}; " for line in lines) + f"y := error * ({last})"
    function = ot.SymbolicFunction([*(f"x{k}" for k in range(count)), "error"], ["y"], program)
    error = ot.LogNormalMuSigma(1, case.cov).getDistribution()
    inputs = ot.JointDistribution([*map(ot.Normal, case.means, case.sds), error])

    def run() -> list[float]:
        results = np.array(function(inputs.getSample(draws))).reshape(-1)
        return [results.mean(), results.std(), *_quantiles(results), (results < case.below).mean()]

    return run


def scattered_rows(case: Case, rows: int) -> tuple[list[Array], dict[str, Any]]:
    """Return the columns of valid rows near the case's means, and the inputs that give two of them scatter."""
    valid = valid_rows(case.model, rows)
    columns = [(column + 2 * mean) / 3 for column, mean in zip(valid, case.means, strict=True)]
    inputs: dict[str, Any] = dict(zip(case.model.inputs, columns, strict=True))
    inputs |= {case.model.inputs[k]: Normal(columns[k], case.sds[k]) for k in SCATTERED[len(columns)]}
    return columns, inputs


def per_row_peers(case: Case, columns: Sequence[Array], draws: int) -> dict[str, Callable[[], Any]]:
    """Rows share their draws. The inputs numbered in SCATTERED get the case's sd; the rest are constants."""
    equation, generator = CATALOGUE[case.model.name], np.random.default_rng(0)
    offsets = {k: case.sds[k] * generator.standard_normal(draws) for k in SCATTERED[len(columns)]}
    factor, ranks = case.factor(generator.standard_normal(draws)), [int(level * draws) for level in LEVELS]
    by_numpy = equation(library(np))

    def with_numpy(rows: slice) -> Any:
        return (
            by_numpy(
                *(
                    x[rows, None] + offsets[k] if k in offsets else x[rows, None]
                    for k, x in enumerate(columns)
                )
            )
            * factor
        )

    def score(evaluate: Callable[[slice], Array]) -> Array:
        scores = np.empty((6, len(columns[0])))

        def work(begin: int, end: int) -> None:
            for first in range(begin, end, 32):
                rows = slice(first, min(first + 32, end))
                results = evaluate(rows)
                results.sort(axis=1)
                mean, square = results.sum(axis=1) / draws, np.einsum("ij,ij->i", results, results) / draws
                scores[:2, rows], scores[2:5, rows] = (mean, np.sqrt(square - mean**2)), results[:, ranks].T
                scores[5, rows] = np.count_nonzero(results < case.below, axis=1) / draws

        _in_parts(len(columns[0]), work)
        return scores

    peers: dict[str, Callable[[], Any]] = {"numpy": partial(score, with_numpy)}
    table = np.column_stack(columns)
    if has_c_compiler():
        peers["C"] = sampling_in_c.per_row(equation, table, offsets, factor, case.below, ranks)
    if find_spec("numba"):
        loop, (first, second) = _numba_rows(case.model.name), offsets.values()
        peers["numba"] = partial(score, lambda rows: loop(table[rows], first, second, factor))
    return peers


@cache
def _shifted(name: str) -> Any:
    """The equation of a table's row, with its two scattered inputs moved by `a` and `b`."""
    f = numba_scalar(CATALOGUE[name])
    if name == "soil_gep":
        return _jit(
            lambda x, a, b: f(
                x[0], x[1], x[2], x[3], x[4], x[5], x[6] + a, x[7], x[8] + b, x[9], x[10], x[11], x[12]
            )
        )
    return _jit(lambda x, a, b: f(x[0] + a, x[1], x[2] + b))


def _jit(function: Callable[..., Any]) -> Any:
    return import_module("numba").njit(fastmath=True, error_model="numpy", nogil=True)(function)


def _numba_rows(name: str) -> Any:
    one = _shifted(name)

    def loop(table: Array, first: Array, second: Array, factor: Array) -> Array:
        results = np.empty((len(table), len(factor)))
        for row in range(len(table)):
            x, out = table[row].copy(), results[row]
            for i in range(len(factor)):
                out[i] = one(x, first[i], second[i]) * factor[i]
        return results

    return _jit(loop)


def _normal_chance(x: float) -> tuple[float, float]:
    """P(Z < x) and its density, in plain arithmetic, which numba vectorises as it does not erfc or exp.

    The tail is formula 26.2.17 of Abramowitz and Stegun.
    """
    y = max(-0.5 * x * x, -50.0) / 256
    bell = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y / 120))))
    for _ in range(8):
        bell *= bell
    density, t = 0.3989422804 * bell, 1 / (1 + 0.2316419 * abs(x))
    tail = (
        density
        * t
        * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    )
    return tail if x < 0 else 1 - tail, density


def integrating_peer(case: Case, columns: Sequence[Array]) -> Callable[[], Array]:
    """Our method for smooth rows, in numba: 32 points turned along the gradient, with the error integrated.

    It looks for no hard rows, so it needs only four probes.
    """
    one, chance, table = _shifted(case.model.name), _jit(_normal_chance), np.column_stack(columns)
    first_sd, second_sd = (case.sds[k] for k in SCATTERED[len(columns)])
    along, across = 0.35 * (np.arange(32) - 15.5), np.resize([1.0, -1.0], 32)
    weights = np.exp(-0.5 * along**2) / np.exp(-0.5 * along**2).sum()
    error, below = case.model.stages[0].error, case.below
    assert error is not None
    rmse, least_cov, normal_scores = error.rmse, error.cov, tuple(map(NormalDist().inv_cdf, LEVELS))

    @_jit
    def mixture(x: float, offsets: Array) -> tuple[float, float]:
        below, density = 0.0, 0.0
        for i in range(32):
            own, height = chance(x - offsets[i])
            below, density = below + weights[i] * own, density + weights[i] * height
        return below, density

    @_jit
    def loop(table: Array, scores: Array) -> None:
        values, offsets = np.empty(32), np.empty(32)
        for row in range(len(table)):
            x = table[row]
            cov = max(least_cov, rmse / one(x, 0.0, 0.0))
            scale = np.sqrt(np.log1p(cov * cov))
            a = one(x, first_sd, 0.0) - one(x, -first_sd, 0.0)
            b = one(x, 0.0, second_sd) - one(x, 0.0, -second_sd)
            a, b = a / np.sqrt(a * a + b * b), b / np.sqrt(a * a + b * b)
            for i in range(32):
                values[i] = one(
                    x, first_sd * (a * along[i] - b * across[i]), second_sd * (b * along[i] + a * across[i])
                )
            mean = square = centre = spread = 0.0
            for i in range(32):
                offsets[i] = np.log(values[i]) / scale - scale / 2
                mean, square = mean + weights[i] * values[i], square + weights[i] * values[i] ** 2
                centre, spread = centre + weights[i] * offsets[i], spread + weights[i] * offsets[i] ** 2
            scores[row, 0], scores[row, 1] = mean, np.sqrt(square * (1 + cov * cov) - mean * mean)
            for k in range(3):
                guess = centre + normal_scores[k] * np.sqrt(1 + spread - centre * centre)
                found, density = mixture(guess, offsets)
                scores[row, 2 + k] = np.exp(scale * (guess + (LEVELS[k] - found) / density))
            scores[row, 5] = mixture(np.log(below) / scale, offsets)[0]

    def score() -> Array:
        scores = np.empty((len(table), 6))
        _in_parts(len(table), lambda begin, end: loop(table[begin:end], scores[begin:end]))
        return scores.T

    return score
