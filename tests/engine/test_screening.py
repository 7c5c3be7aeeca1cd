"""A long call screens its blocks of rows, and may run on floats where they lie. Neither may change a bit."""

import dataclasses
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan import _core
from pozzolan.bench.array_peers import valid_rows
from pozzolan.formula.screening import screened
from pozzolan.formula.tape import assemble
from pozzolan.model import chain_of

LONG = 2 * _core.WORTH_HOISTING + 13
EXTREMES = [
    0.0,
    -0.0,
    5e-324,
    -5e-324,
    1e-250,
    -1e-250,
    1e40,
    -1e40,
    1e308,
    -1e308,
    math.inf,
    -math.inf,
    math.nan,
]


def in_short_calls(function, columns):
    """These are too short to be screened."""
    parts = [np.array_split(column, 20) if np.ndim(column) else [column] * 20 for column in columns]
    return np.concatenate([function(*part) for part in zip(*parts, strict=True)], axis=-1)


def long_program(model):
    return model._program(True, (False,) * len(model.inputs))


def with_condition(condition):
    [stage] = pz.Model("y + 0*k", {"k": 2.0}, inputs=["x", "y"]).stages
    return pz.Model.from_stages([dataclasses.replace(stage, conditions=(condition,))])


def is_refused(model, row, native):
    """Whether the screened tape alone doubts a row: only then does a program fall back on its body, of zeros."""
    chain = chain_of(model)
    screen = _core.Tape(*assemble(screened([chain.result(True)]), chain.symbols))
    if native:
        screen.warm(1e9)
    zeros, out = _core.Tape(*assemble([pz.formula.constant(0)], chain.symbols)), np.empty(8)
    _core.evaluate(_core.Program(zeros, None, True, screen), [np.full(8, x) for x in row], [out])
    return out[0] == 0


@pytest.mark.parametrize(
    ("condition", "ends", "inside"),
    [
        ("0.3 <= x <= 7", [0.3, 7], [0.3001, 6.999]),
        ("0 <= x < 1", [1], [0, 0.999]),
        ("-5 < x < -1e-3", [-5, -1e-3], [-4.99, -0.01]),
        ("x > 0", [], [1e-100, 1e25]),
        ("x >= 0.3", [0.3], [0.3, 1e25]),
        ("x <= 0", [], [-1e-100]),
        ("x < -0.7", [-0.7], [-0.7000001]),
        ("x >= 1e-250", [1e-250], [1]),
        ("1e9 <= x <= 1e9 + 0.001", [1e9, 1e9 + 0.001], [1e9 + 0.0005]),
        ("0 <= x <= 1e-310", [1e-310], []),
        ("3 <= x <= 1", [1, 2, 3], []),
        ("0.01 <= x <= 1e300", [0.01, 1e300], [0.01, 1e25]),
        ("abs(x) <= 1/0", [], [-3, 0]),
        ("x > 0 and 1 <= abs(x) <= 2", [-2, -1, 1, 2], [1.001, 1.999]),
        ("x > -3 and abs(x) >= 1", [-3, -1, 1], [-2, 2]),
        ("-1e-7 <= x <= 5", [-1e-7, 5], [0, 4.999]),
        ("x > 1/0", [], []),
        ("x < y", [1], [0.999]),
        ("y <= x and x < k", [1, 2], [1, 1.999]),
        ("x < 1 or x > 2", [1, 2], [0, 3]),
    ],
)
def test_screening_passes_no_invalid_row_and_most_valid_ones(isa, condition, ends, inside):
    model = with_condition(condition)
    near = [x + steps * math.ulp(x) for x in ends for steps in (-2, -1, 0, 1, 2)]
    for native in (False, True):
        for x in [*EXTREMES, *near]:
            assert is_refused(model, (x, 1.0), native) or model(x, 1.0, outside=-1) == 1
        assert not any(is_refused(model, (x, 1.0), native) for x in inside)


@pytest.mark.parametrize("name", pz.models)
def test_a_long_call_has_the_bits_of_short_ones(isa, name):
    model = pz.models[name]
    assert long_program(model).screened.is_fused
    valid = valid_rows(model, LONG)
    expected = in_short_calls(model, valid)
    for k, quantity in enumerate(model.quantities.values()):
        for value in (quantity.range[0] - 0.001, quantity.range[1] + 0.001, math.nan):
            assert_array_equal(model(*valid), expected)  # so that the next call is screened too
            columns, row = [column.copy() for column in valid], 601 * k + 70
            columns[k][row] = value
            results = model(*columns, outside=-1)
            assert_array_equal(results[row], math.nan if math.isnan(value) else -1)
            assert_array_equal(np.delete(results, row), np.delete(expected, row))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("formula", ["a*x/y + floor(x)", "a*x**0.3 - log(y)"])
@pytest.mark.parametrize("ranges", [{}, {"x": (0.5, 3), "y": (0, 9)}])
def test_a_busy_formula_keeps_its_bits_and_its_checks(isa, dtype, formula, ranges):
    model = pz.Model(formula, {"a": 1.1}, ranges=ranges).with_parameters(a=1.7)
    x, y = np.random.default_rng(0).uniform(0.5, 3, (2, LONG)).astype(dtype)
    faulty = y.copy()
    faulty[[5000, -1]] = 0, math.nan

    def value(*columns):
        return model(*columns, outside=-1)

    def slopes(*columns):
        result, gradient = model.value_and_gradient(*columns, outside=-1)
        return [result, *gradient.values()]

    for function in (value, slopes):
        cases = [(x, y), (x, 2.0), (x, 10.0), (x, faulty)]
        for columns, expected in [(each, in_short_calls(function, each)) for each in cases]:
            for _ in range(4):
                assert_array_equal(function(*columns), expected, strict=True)
    assert value(x, faulty)[5000] == -1
    program = long_program(model)
    on_floats = dtype is np.float32 and "log" not in formula and _core.active_isa().startswith("avx")
    assert (program.screened or program.body).is_native_on_floats == on_floats
