"""Random formulas: the engine against plain Python, and every way of running a tape against the others."""

import ctypes
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan import _core
from pozzolan.formula.tape import assemble, decode
from pozzolan.model import chain_of, program_of
from reference import formulas
from reference.formulas import NAMES

ROWS = np.random.default_rng(0).uniform(-2, 4, (3, 171))
AWKWARD = ROWS.copy()
AWKWARD[:, ::3] = np.random.default_rng(1).choice([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-310], (3, 57))


def model_of(tree):
    return pz.Model(formulas.text(tree), inputs=NAMES)


def run(tape, columns, native):
    """Run a tape in the interpreter or, where this instruction set has any, as native code."""
    core = _core.Tape(*tape, fuse=False)
    if native:
        core.warm(1e9)
    assert core.is_native == (native and _core.active_isa().startswith("avx"))
    outputs = np.empty((tape.outputs, len(columns[0])))
    found = _core.evaluate(_core.Program(core, guarded=True), list(columns), list(outputs), explain=True)
    return outputs, found and found[0]


def assert_same_bits(a, b):
    assert_array_equal(a, b)
    assert_array_equal(np.signbit(a) & (a == 0), np.signbit(b) & (b == 0))


@given(formulas.trees())
def test_a_formula_has_the_value_that_python_gives_it(isa, tree):
    formulas.assert_agrees(tree, ROWS[:, :20], model_of(tree)(*ROWS[:, :20], outside="extrapolate"))


@given(formulas.trees(), st.sampled_from([(True, False, False), (False, True, True)]))
def test_a_row_has_the_same_bits_wherever_it_stands(isa, tree, constant):
    model = model_of(tree)
    results = model(*AWKWARD, outside="extrapolate")
    assert_same_bits(results, np.array([model(*row, outside="extrapolate") for row in AWKWARD.T.tolist()]))
    assert_same_bits(results[5:], model(*AWKWARD[:, 5:], outside="extrapolate"))
    assert np.isnan(results[np.isnan(AWKWARD).any(axis=0)]).all()

    long = [
        float(column[1]) if same else np.resize(column, 5000)
        for column, same in zip(AWKWARD, constant, strict=True)
    ]
    assert_same_bits(model(*long, outside=-1), model(*np.broadcast_arrays(*long), outside=-1))


@given(formulas.trees(most_leaves=30))
def test_native_code_has_the_bits_of_the_interpreter(isa, tree):
    chain = chain_of(model_of(tree))
    tape = assemble(chain.result_and_slopes(True, NAMES), chain.symbols)
    (native, outside), (interpreted, expected) = run(tape, AWKWARD, True), run(tape, AWKWARD, False)
    assert_same_bits(native, interpreted)
    assert outside == expected


@pytest.mark.parametrize("width", [12, 25, 40])
def test_native_code_is_right_when_registers_run_out(isa, width):
    """Every value and condition is used at the start and again at the end."""
    lines = [f"v{k} = a*{k + 1} - b/(c + {k})\nt{k} = v{k} > {k % 5}" for k in range(width)]
    ks = range(width)
    first = " + ".join(f"v{k}" for k in ks) + "".join(f" + where(t{k}, 1, a)" for k in ks[:10])
    again = "".join(f" + where(t{k}, v{k}, s)" if k < 10 else f" + v{k}*s" for k in reversed(ks))
    chain = chain_of(pz.Model("\n".join([*lines, f"s = {first}", f"s{again}"]), inputs=NAMES))
    tape = assemble([chain.result(True)], chain.symbols)
    assert_same_bits(run(tape, ROWS, True)[0], run(tape, ROWS, False)[0])


@pytest.mark.parametrize("name", pz.models)
@pytest.mark.parametrize("guarded", [True, False])
def test_a_fused_kernel_has_the_bits_of_the_interpreter(isa, name, guarded):
    model = pz.models[name]
    assert program_of(model, guarded).body.is_fused
    columns = [each.mean * (1 + ROWS[k % 3] / (3 + k)) for k, each in enumerate(model.quantities.values())]
    tape = assemble([chain_of(model).result(guarded)], chain_of(model).symbols)
    fused = model(*columns, outside=math.nan if guarded else "extrapolate")
    for native in (False, True):
        assert_same_bits(fused, run(tape, columns, native)[0][0])


@given(formulas.trees(), st.sampled_from(["extrapolate", math.nan, -1]))
def test_the_low_level_callable_has_the_bits_of_the_model(isa, tree, outside):
    model = model_of(tree)
    callable = model.low_level_callable(outside)
    results = [
        callable.function(3, (ctypes.c_double * 3)(*row), callable.user_data) for row in AWKWARD.T[:30]
    ]
    assert_same_bits(np.array(results), model(*AWKWARD[:, :30], outside=outside))


def smooth_slope(tree, point, name):
    """Return a central difference in 80 digits, or None where the formula is not smooth."""
    with mpmath.workdps(80):
        step = mpmath.mpf(10) ** -30
        try:
            left, centre, right = (
                formulas.value(
                    tree, {k: mpmath.mpf(x) + side * step * (k == name) for k, x in point.items()}, mpmath
                )
                for side in (-1, 0, 1)
            )
        except ArithmeticError:
            return None
        return float((right - left) / (2 * step)) if abs(right - 2 * centre + left) < step * 1e-12 else None


def test_a_gradient_matches_high_precision_differences():
    compared = []

    @settings(max_examples=150)
    @given(formulas.trees(most_leaves=8))
    def compare(tree):
        model = model_of(tree)
        values, slopes = model.value_and_gradient(*ROWS[:, :4], outside="extrapolate")
        assert_same_bits(values, model(*ROWS[:, :4], outside="extrapolate"))
        for index, row in enumerate(ROWS.T[:4].tolist()):
            point = dict(zip(NAMES, row, strict=True))
            value, doubt = formulas.value_and_doubt(tree, point) or (math.nan, 0)
            for name in NAMES if abs(value) <= 1e6 and doubt <= 1e-12 * max(1, abs(value)) else ():
                if (expected := smooth_slope(tree, point, name)) is not None:
                    assert slopes[name][index] == pytest.approx(expected, rel=1e-7, abs=1e-8)
                    compared.append(expected)

    compare()
    assert np.count_nonzero(compared) > 200


@pytest.mark.parametrize(
    ("formula", "row", "slopes"),
    [
        ("1/(1 + exp(-x))", [-720], [0]),
        ("log(1/(1 + exp(-x)))", [-400], [1]),
        ("exp(-(tau/age)**b)", [2, 0, 0.7], [0, 0, 0]),
        ("s*exp(-exp(-x/k))", [3, -1600, 2], [0, 0, 0]),
        ("tanh(a/x) + atan(exp(a/x))", [2, 0], [0, 0]),
        # These limits have slopes of 1/tau and 1 in the input that makes the pole. A 0 would be wrong.
        ("s/(1 + (tau/age)**b)", [30, 2, 0, 1], [0, 0, math.nan, 0]),
        ("exp(log(x))", [0], [math.nan]),
    ],
)
def test_a_formula_that_has_reached_its_limit_has_no_slope(formula, row, slopes):
    assert list(pz.Model(formula).gradient(*row).values()) == pytest.approx(slopes, abs=0, nan_ok=True)


@pytest.mark.parametrize("formula", ["s*exp(-(tau/age)**b)", "s/(1 + (tau/age)**b)", "s/(1 + tau*age**-b)"])
def test_a_maturity_curve_has_no_slope_in_its_parameters_on_day_0(formula):
    model = pz.Model(formula, {"s": 40, "tau": 2, "b": 0.7})
    assert model.gradient(0, wrt="parameters") == {"s": 0, "tau": 0, "b": 0}


def test_the_gradient_of_a_product_grows_in_step_with_it():
    def instructions(count):
        chain = chain_of(pz.Model("*".join(f"x{k}" for k in range(count))))
        return len(assemble(chain.result_and_slopes(True, list(chain.quantities)), chain.symbols).code)

    assert instructions(500) < 11 * instructions(50)
    assert pz.Model("a*b*c*d/e").gradient(2, 0, 3, 4, 8) == {"a": 0, "b": 3, "c": 0, "d": 0, "e": 0}


@pytest.mark.parametrize(
    "part", ["{}**0.4", "2*{}**-1.3", "{0}**0.3*{0}**0.2", "{}**2.5", "{}**11", *formulas.UNARY]
)
def test_a_constant_has_the_bits_of_an_input_of_that_value(isa, part):
    part = part if "{" in part else part + "({}/32)"
    for number in (3, 14, 28):
        assert pz.Model(f"{part.format('x')} == {part.format(number)}")(number) == 1
    assert pz.Model("sqrt(1 - x**0.3/14**0.3)")(14) == 0


@pytest.mark.parametrize("exponent", [2.5, 0.3, -3])
def test_a_constant_power_has_the_bits_of_several_kinds_of_power_at_once(isa, exponent):
    for kinds in (["a**x", "y**b"], ["y**b", "y**x"], ["y**x", "a**x", "y**b"]):
        same = pz.Model(
            " and ".join(f"{kind} == a**b" for kind in kinds), {"a": 2, "b": exponent}, inputs=["x", "y"]
        )
        for base in (7.0, 0.37, 10.0, 96.5, 1.1, 28.0):
            assert same.with_parameters(a=base)(exponent, base) == 1
    total = pz.Model(f"7**x + y**{exponent} + 7**{exponent}")
    assert total(1.5, 3) == pytest.approx(7**1.5 + 3**exponent + 7**exponent, rel=1e-15)
    assert math.isnan(total(1.5, math.nan))


@pytest.mark.parametrize("exponent", [2.5, 0.3, -1.7, -3, 6.1])
def test_a_constant_power_has_the_bits_of_the_power_beside_it(isa, exponent):
    for base in (7, 0.37, 10, 96.5):
        constant = f"{base}**{exponent}"
        assert pz.Model(f"{base}**x == {constant}")(exponent) == 1
        assert pz.Model(f"x**y == {constant}")(base, exponent) == 1
        assert pz.Model(f"x**{exponent} == {constant} and 2**x > 0")(base) == 1
        assert pz.Model("b**x == b**c", {"b": base, "c": exponent})(exponent) == 1


@pytest.mark.parametrize(
    ("trouble", "environment"),
    [
        ("sys.modules['iced_x86'] = None", {}),
        ("sys.modules['pozzolan.formula.jit'] = types.SimpleNamespace(translate=lambda *_: 1/0)", {}),
        ("", {"POZZOLAN_JIT": "0"}),
    ],
)
def test_the_interpreter_carries_on_without_generated_code(python, trouble, environment):
    code = f"""
        import sys, types, numpy as np, pozzolan as pz
        {trouble}
        model, x = pz.Model("x*x + 0.125"), np.arange(500.0)
        kernel = model.low_level_callable()
        pz.model.program_of(model, True).body.warm(1e9)
        print([float(model(x)[2]) for _ in range(40)][-2:], kernel.function(1, x[2:].ctypes.data_as(
            kernel.function.argtypes[1]), kernel.user_data), pz.model.program_of(model, True).body.is_native)
    """
    assert python(code, **environment) == "[4.125, 4.125] 4.125 False"


def test_only_a_program_that_computes_for_long_loads_the_translator(python):
    code = """
        import sys, numpy as np, pozzolan as pz
        model, x = pz.Model("x*x + 0.125"), np.arange(10_000.0)
        for calls in (10, 10_000):
            for _ in range(calls):
                model(x)
            print("iced_x86" in sys.modules)
    """
    assert python(code).split() == [
        "False",
        str(python("import pozzolan._core as c; print(c.active_isa())")[:3] == "avx"),
    ]


def test_a_busy_formula_becomes_native_by_itself():
    model, x = pz.Model("x*x + 0.125"), np.arange(500.0)
    for _ in range(40):
        assert_array_equal(model(x), x * x + 0.125)
    assert program_of(model, True).body.is_native == _core.active_isa().startswith("avx")


def test_equal_terms_cancel_where_the_last_bit_matters(isa):
    x = ROWS[0]
    assert_array_equal(pz.Model("sqrt(a*a - b*b)")(x, x), 0)
    assert_array_equal(pz.Model("a*b - c*d")(x, x, x, x), 0)
    assert pz.Model("where(x/10 <= 0.3 and 0.1*y - 1 == 0, 1, 0)")(3, 10) == 1


def test_shared_subterms_are_computed_once():
    chain = chain_of(pz.models.mortar_nlr)

    ops = [step.op for step in decode(assemble([chain.result(False)], chain.symbols).code)]
    assert (ops.count("log_tail"), ops.count("exp2_sum"), ops.count("pow")) == (3, 2, 0)
