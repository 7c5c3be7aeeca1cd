"""The vector math against mpmath, to the errors that docs/formulas.md states."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

import pozzolan as pz
from pozzolan import _core
from pozzolan.formula.graph import apply, symbol
from pozzolan.model.program import compile_program
from reference import formulas

RANDOM = np.random.default_rng(0)
EVERY_SIZE = RANDOM.integers(1, 0x7FF0 << 48, 400).view(float)
SUBNORMAL = RANDOM.integers(1, 1 << 52, 30).view(float)
NEAR_ONE = np.concatenate(
    [RANDOM.uniform(0.5, 2, 400), 1 + RANDOM.normal(size=100) * 10.0 ** -RANDOM.uniform(2, 15, 100)]
)
POSITIVE = np.concatenate([EVERY_SIZE, SUBNORMAL, NEAR_ONE, RANDOM.uniform(0, 30, 300)])
ANY = POSITIVE * RANDOM.choice([-1, 1], len(POSITIVE))
ANGLES = np.concatenate([ANY, RANDOM.uniform(-2e6, 2e6, 200), RANDOM.integers(1, 600_000, 200) * (np.pi / 2)])
EXPONENTS = np.concatenate([ANY[np.abs(ANY) < 709], RANDOM.uniform(-745, 709.7, 500)])
UNIT = np.concatenate([ANY[np.abs(ANY) < 1], RANDOM.uniform(-1, 1, 500)])
FACTORIALS = np.concatenate([ANY[np.abs(ANY) < 171], RANDOM.uniform(-185, 171.6, 300), -NEAR_ONE])
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    -2.0,
    3.0,
    -3.0,
    0.5,
    -0.5,
    5e-324,
    -5e-324,
    1e308,
    -1e308,
    math.inf,
    -math.inf,
]
SPECIAL_EXPONENTS = [*SPECIAL[:10], 0.208, -0.759, 1.5, -2.5, 0.25, 4.5, 9.0, 1e-300, 2.0**53 - 1, 1e308]


def bare(formula, *columns):
    return pz.Model(formula)(*columns, outside="extrapolate")


def worst_ulp(results, exact, *columns):
    worst = 0
    with mpmath.workprec(100):
        for result, *row in zip(results, *columns, strict=True):
            truth = exact(*map(mpmath.mpf, row))
            if abs(truth) < 1.79e308:
                worst = max(worst, abs(mpmath.mpf(result) - truth) / math.ulp(float(truth)))
    return float(worst)


ERRORS = [
    ("exp(x)", mpmath.exp, EXPONENTS, 1.5),
    ("log(x)", mpmath.log, POSITIVE, 1.5),
    ("log10(x)", mpmath.log10, POSITIVE, 2.5),
    ("cbrt(x)", lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), ANY, 1),
    ("sin(x)", mpmath.sin, ANGLES, 2.5),
    ("cos(x)", mpmath.cos, ANGLES, 2.5),
    ("tan(x)", mpmath.tan, ANGLES, 4),
    ("atan(x)", mpmath.atan, ANY, 2.5),
    ("tanh(x)", mpmath.tanh, ANY, 3),
    ("expm1(x)", mpmath.expm1, EXPONENTS, 2),
    ("log2(x)", lambda x: mpmath.log(x, 2), POSITIVE, 2.5),
    ("log1p(x)", mpmath.log1p, np.concatenate([POSITIVE, UNIT]), 2.5),
    ("asin(x)", mpmath.asin, UNIT, 4),
    ("acos(x)", mpmath.acos, UNIT, 4),
    ("sinh(x)", mpmath.sinh, np.append(EXPONENTS, 710.4), 3),
    ("cosh(x)", mpmath.cosh, np.append(EXPONENTS, 710.4), 2),
    ("erf(x)", mpmath.erf, ANY[np.abs(ANY) < 1e9], 2),
    ("normal_cdf(x)", mpmath.ncdf, np.concatenate([UNIT, RANDOM.uniform(-38.4, 9, 700)]), 6),
    ("gamma(x)", mpmath.gamma, FACTORIALS[FACTORIALS % 1 != 0], 4),
    ("7**x", lambda x: 7**x, EXPONENTS / 2, 1),
    *[(f"x**{y}", lambda x, y=y: x**y, POSITIVE, 2) for y in (0.208, -0.759, 1 / 3, 0.5, -0.5, 2, 3)],
    *[(f"x**{y}", lambda x, y=y: x**y, NEAR_ONE, 6) for y in (3.99, -3.7, 3.5, 8, -7)],
    ("x**0.3 * x**-1.2 / x**0.7", lambda x: x**0.3 * x**-1.2 / x**0.7, POSITIVE, 4),
]


@pytest.mark.parametrize(("formula", "exact", "points", "ulp"), ERRORS, ids=[case[0] for case in ERRORS])
def test_a_function_keeps_its_stated_error(isa, formula, exact, points, ulp):
    assert worst_ulp(bare(formula, points), exact, points) <= ulp


def test_every_cell_of_the_tables_keeps_the_stated_error(isa):
    borders = (np.arange(256) + 0.5) / 256
    for side in (borders - 1e-9, borders + 1e-9):
        assert worst_ulp(bare("exp(x)", x := side * math.log(2)), mpmath.exp, x) <= 1.5
        assert worst_ulp(bare("2**x", side), lambda x: 2**x, side) <= 1
        assert worst_ulp(bare("x**-0.99", 1 + side), lambda x: x**-0.99, 1 + side) <= 2


def test_a_general_power_keeps_its_stated_error(isa):
    base = POSITIVE[POSITIVE != 1]
    exponent = np.random.default_rng(1).uniform(-740, 709, len(base)) / np.log(base)
    assert worst_ulp(bare("x**y", base, exponent), mpmath.power, base, exponent) <= 2


PAIRS = [("hypot", mpmath.hypot, 1.5), ("atan2", mpmath.atan2, 3)]


@pytest.mark.parametrize(("name", "exact", "ulp"), PAIRS)
def test_a_function_of_two_numbers_keeps_its_stated_error(isa, name, exact, ulp):
    x, y = np.tile(ANY, 2), np.concatenate([ANY[::-1], ANY * np.sin(np.arange(len(ANY)) + 0.5)])
    x, y = x[y != 0], y[y != 0]
    assert worst_ulp(bare(f"{name}(x, y)", x, y), exact, x, y) <= ulp


def assert_same_kind(results, expected):
    """Zeros, infinities and NaN must match, and so must every sign."""
    np.testing.assert_allclose(results, expected, rtol=1e-14, atol=5e-324)
    known = ~np.isnan(expected)
    assert_array_equal(np.signbit(results)[known], np.signbit(expected)[known])
    assert_array_equal(results == 0, expected == 0)


@pytest.mark.parametrize("name", formulas.UNARY)
def test_special_values_are_those_of_c(isa, name):
    x = np.array([*SPECIAL, math.nan, 709.9, -746, 171.7, -200.5, -301.5])
    function = {"erf": np.vectorize(math.erf), "normal_cdf": special.ndtr, "gamma": special.gamma}.get(name)
    with np.errstate(all="ignore"):
        assert_same_kind(bare(f"{name}(x)", x), (function or getattr(np, name))(x))
    assert_same_kind(bare("-x", x), -x)


def atan2(y, x):
    """Microsoft's library rounds a subnormal angle the wrong way."""
    return np.where((x > 0) & (abs(y / x) < 1e-300), y / x, np.atan2(y, x))


def test_special_pairs_are_those_of_numpy(isa):
    x, y = np.array(list(itertools.product(SPECIAL, repeat=2))).T
    with np.errstate(all="ignore"):
        for formula, function in {"hypot(x, y)": np.hypot, "atan2(x, y)": atan2, "x % y": np.mod}.items():
            assert_same_kind(bare(formula, x, y), function(x, y))


def test_steps_and_remainders_are_exactly_those_of_numpy(isa):
    x = np.concatenate([ANY, np.arange(-40, 40) / 4, [0.49999999999999994, 2**52 - 0.5, 2**52 + 1]])
    for name in ("floor", "ceil", "round", "sign"):
        assert_array_equal(bare(f"{name}(x)", x), getattr(np, name)(x))
    assert_array_equal(bare("clip(x, -1, 2)", x), np.clip(x, -1, 2))
    whole = np.floor(2.0 ** np.linspace(0, 60, len(x)))
    with np.errstate(all="ignore"):
        for a, b in (
            (x, x[::-1]),
            (x, np.full_like(x, 0.1)),
            (x * whole, x),
            (-whole / 10, np.full_like(x, 0.1)),
        ):
            assert_array_equal(bare("x % y", a, b), a % b)


@pytest.mark.parametrize("y", SPECIAL_EXPONENTS)
def test_powers_keep_the_special_cases_of_c(isa, y):
    x = np.array(SPECIAL)
    with np.errstate(all="ignore"):
        expected = np.power(x.astype(np.longdouble), np.full(len(x), y, np.longdouble)).astype(float)
    assert_same_kind(bare(f"x**{y!r}", x), expected)
    assert_same_kind(bare("x**y", x, np.full_like(x, y)), expected)


def test_infinite_exponents_keep_the_special_cases_of_c(isa):
    x, y = np.array(list(itertools.product(SPECIAL, SPECIAL[-4:]))).T
    with np.errstate(all="ignore"):
        assert_same_kind(bare("x**y", x, y), np.power(x, y))
        assert_same_kind(bare("0.5**y", y), np.power(0.5, y))


@pytest.mark.parametrize("formula", ["exp(x)", "log(x)", "cbrt(x)", "x**0.3", "x**-3.7"])
def test_an_extreme_neighbour_changes_no_bit(isa, formula):
    """These functions take a short way when all the rows of a vector are of moderate size."""
    for extreme in (0.0, 5e-324, 1e300, -1e300, math.inf, math.nan):
        mixed = np.column_stack([NEAR_ONE * 30, np.full_like(NEAR_ONE, extreme)]).ravel()
        assert_array_equal(bare(formula, mixed)[::2], bare(formula, NEAR_ONE * 30))


def test_results_that_a_double_can_hold_are_exact(isa):
    whole = np.arange(1.0, 23)
    assert_array_equal(bare("10**x", whole), [10.0**k for k in range(1, 23)])
    assert_array_equal(bare("log10(x)", [10.0**k for k in range(1, 23)]), whole)
    assert_array_equal(bare("x**y", whole, np.full(22, 9.0)), [k**9 for k in range(1, 23)])
    assert_array_equal(bare("log2(x)", 2**whole), whole)
    assert_array_equal(bare("gamma(x)", whole), [float(math.factorial(k)) for k in range(22)])
    assert_array_equal(bare("cbrt(x)", -(whole**3)), -whole)
    assert bare("x**0.3 * x**-3.7 * exp(x - 1)", 1.0) == 1


def test_normal_quantiles_keep_their_stated_error(isa):
    tails = np.concatenate([2.0 ** -RANDOM.uniform(1, 53, 2000), RANDOM.uniform(0, 0.5, 5000), [0.5]])
    p, u, scores = np.concatenate([tails, 1 - tails]), symbol("u"), np.empty(2 * len(tails))
    _core.evaluate(compile_program([apply("normal_quantile", u)], [u]), [p], [scores])
    np.testing.assert_allclose(scores, special.ndtri(p), rtol=0, atol=1e-9)
