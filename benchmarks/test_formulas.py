"""Formulas outside the catalogue, which run as native code once they are busy."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy import special

import pozzolan as pz
from pozzolan import _core
from pozzolan.bench.array_peers import TRACER, array_peers, formula_of, numba_scalar, valid_rows
from pozzolan.bench.equations import CATALOGUE, PURE_ARITHMETIC
from pozzolan.formula.screening import screened
from pozzolan.formula.tape import assemble
from pozzolan.model import chain_of

LOG_7 = math.log(7)
ARITHMETIC = {
    "beam": lambda xp: lambda load, width: 1.5 * load / (width * width),
    "linear": lambda xp: lambda a, b, c, d: 3.1 + 0.4 * a - 1.7 * b + 2.2 * c + 0.9 * d,
    "quadratic surface": lambda xp: (
        lambda a, b, c: (
            12
            + 3 * a
            - 2 * b
            + 0.5 * c
            + 1.1 * a * b
            - 0.7 * a * c
            + 0.2 * b * c
            - 4 * a * a
            + b * b
            - 0.3 * c * c
        )
    ),
    "polynomial": lambda xp: (
        lambda x: ((((((0.1 * x - 0.4) * x + 0.3) * x + 1.2) * x - 2) * x + 0.7) * x + 5) * x + 1
    ),
    "rational": lambda xp: lambda a, b, c: (a * b + 2 * c) / (1 + a * a + b * c) - c / (a + b),
    "Féret": lambda xp: lambda c, w, air: 290 * (c / (c + w + air)) ** 2,
}


def using(*names):
    """Look the functions up once: numba cannot follow attributes of a namespace."""
    return lambda equation: lambda xp: equation(*(getattr(xp, name) for name in names))


ARITHMETIC["piecewise"] = using("where", "min")(
    lambda where, least: lambda a, b: where(a < 1, 2 * a + b, least(a * b, 3.0) - 0.5 * a)
)
FUNCTIONS = {
    "Abrams": lambda xp: lambda w: 96.5 / 7.0**w,
    "power law": lambda xp: lambda a, b: 2.5 * a**0.37 * b**-1.21,
    "free power": lambda xp: lambda a, b: a**b,
    "Eurocode maturity": using("exp", "sqrt")(
        lambda exp, sqrt: lambda f, t: f * exp(0.25 * (1 - sqrt(28 / t)))
    ),
    "log age": using("log")(lambda log: lambda w, t: (12 + 7.5 * log(t)) * (1 / w - 0.5)),
    "Ishigami": using("sin")(lambda sin: lambda a, b, c: sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2),
    "network": using("tanh")(
        lambda tanh: (
            lambda a, b, c: 2 * tanh(a - 2 * b + c) - tanh(0.3 * a + b - c) + 0.5 * tanh(1 - a + 0.4 * c)
        )
    ),
    "evolved": using("cbrt", "atan", "log10")(
        lambda cbrt, atan, log10: lambda a, b, c, d: cbrt(a * b - c) + atan(d / a) * log10(b + c)
    ),
}
EQUATIONS = ARITHMETIC | FUNCTIONS
#: Over arrays, we get each formula as it is written, and the peers get its quickest form.
TUNED = EQUATIONS | {
    "Abrams": using("exp")(lambda exp: lambda w: 96.5 * exp(-LOG_7 * w)),
    "power law": using("exp", "log")(lambda exp, log: lambda a, b: 2.5 * exp(0.37 * log(a) - 1.21 * log(b))),
}


def formula(equation):
    count = equation(TRACER).__code__.co_argcount
    return formula_of(equation, count), [f"x{k}" for k in range(count)]


def over_arrays(name, rows, dtype=np.float64):
    """Return our call, and the columns."""
    text, inputs = formula(EQUATIONS[name])
    patterns = np.random.default_rng(0).uniform(0.5, 2, (len(inputs), 10**4)).astype(dtype)
    columns = [np.resize(pattern, rows) for pattern in patterns]
    return partial(pz.Model(text, inputs=inputs), *columns), columns


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize("rows", [10**3, 30_000, 10**6, 10**7])
def test_formula(race, name, rows):
    ours, columns = over_arrays(name, rows)
    peers = array_peers(TUNED[name], columns, quick=True)
    for peer in peers.values():
        np.testing.assert_allclose(peer()[:1000], ours()[:1000], rtol=1e-9, atol=1e-12)
    kind = "pure arithmetic" if name in ARITHMETIC else "with functions"
    race(f"formulas, {kind}, {rows:,} rows", name, ours, peers, target=0.95)


@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize("rows", [30_000, 10**6, 10**7])
def test_float32(race, name, rows):
    """We compute in float64 and round once. The C computes in float32, on twice as many rows at a time."""
    ours, columns = over_arrays(name, rows, np.float32)
    peers = array_peers(TUNED[name], columns, quick=True)
    for peer in peers.values():
        np.testing.assert_allclose(peer()[:1000], ours()[:1000], rtol=1e-4, atol=1e-4)
    race(f"formulas in float32, {rows:,} rows", name, ours, peers, target=0.95)


@pytest.mark.parametrize("name", ["beam", "quadratic surface", "power law", "network"])
def test_one_row(race, name):
    text, inputs = formula(EQUATIONS[name])
    model, peer, row = pz.Model(text, inputs=inputs), numba_scalar(EQUATIONS[name]), [1.25] * len(inputs)
    assert peer(*row) == pytest.approx(model(*row))
    race("formulas, on numbers", name, partial(model, *row), {"numba": partial(peer, *row)}, target=1)


@pytest.mark.parametrize("name", [*PURE_ARITHMETIC[:3], "soil_gep", "mortar_nlr"])
def test_as_a_formula_against_its_fused_kernel(race, name):
    model = pz.models[name]
    tape, columns, out = (
        assemble(screened([chain_of(model).result(True)]), chain_of(model).symbols),
        valid_rows(model, 10**4),
        np.empty(10**4),
    )
    unfused, fused = (
        partial(_core.evaluate, _core.Program(_core.Tape(*tape, fuse=fuse)), columns, [out], threads=1)
        for fuse in (False, True)
    )
    race(
        "without its fused kernel, 10,000 rows on one thread", name, unfused, {"fused": fused}, target=1 / 1.3
    )


@pytest.mark.parametrize("name", ["soil_gep", "mortar_mep"])
def test_compilation(race, name):
    """From text to the first result. New names each time keep anything from being reused."""
    text, inputs = formula(CATALOGUE[name])
    row, counter = [quantity.mean for quantity in pz.models[name].quantities.values()], itertools.count(2)

    def compile_and_call():
        tag = f"y{next(counter)}_"
        return pz.Model(text.replace("x", tag), inputs=[each.replace("x", tag) for each in inputs])(*row)

    race("compilation", name, compile_and_call, {"the limit": 5e-3}, target=1)


UFUNCS = {
    "erf(3*x)": lambda x, y: special.erf(3 * x),
    "normal_cdf(-3*x)": lambda x, y: special.ndtr(-3 * x),
    "gamma(5*x)": lambda x, y: special.gamma(5 * x),
    "x % y": np.mod,
    "atan2(x, y)": np.atan2,
    "hypot(x, y)": np.hypot,
    **{
        f"{name}(x)": lambda x, y, name=name: getattr(np, name)(x)
        for name in ("floor", "round", "sign", "asin", "acos", "sinh", "cosh", "log1p", "expm1", "log2")
    },
}


@pytest.mark.parametrize("formula", UFUNCS)
def test_one_function(race, formula):
    model, rows = pz.Model(formula, inputs=["x", "y"]), np.random.default_rng(0).uniform(0.01, 1, (2, 20_000))
    ours = partial(model, *rows, threads=1, outside="extrapolate")
    race("one function, one thread", formula, ours, {"numpy or scipy": partial(UFUNCS[formula], *rows)})


def test_the_gradient_of_a_long_product(race):
    def first_gradient(count):
        return pz.Model("*".join(f"x{k}" for k in range(count))).gradient(*[1.001] * count)

    peers = {"ten products of 50": lambda: [first_gradient(50) for _ in range(10)]}
    race("compiling", "the gradient of a product of 500", partial(first_gradient, 500), peers, target=0.8)
