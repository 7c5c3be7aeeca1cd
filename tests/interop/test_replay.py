"""A model on PyTorch, JAX, SymPy and CasADi objects, against the engine."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import pozzolan as pz
from pozzolan.formula import Formula, symbol, to_text, walk
from pozzolan.formula.graph import apply
from pozzolan.formula.ops import OPERATIONS
from reference import formulas
from reference.formulas import NAMES

NLR, MEP = pz.models.mortar_nlr, pz.models.mortar_mep
#: The libraries' warnings about their own use of each other.
pytestmark = pytest.mark.filterwarnings("ignore:.*(bitcount|torch.jit.script).*deprecated:DeprecationWarning")
ROWS = np.random.default_rng(0).uniform(-2, 4, (3, 12))
BRANCHES = [
    "where(x > 0, sqrt(x)*log(x), x*x)",
    "where(sqrt(x*x) > 1, sqrt(x*x), x) + max(sqrt(abs(x)), 1)",
    "t = 1/x; where(x > 1, t, where(x < 0, t*t, 3*x))",
]


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")

    def array(self, values, dtype=float):
        return self.module.tensor(np.asarray(values, dtype))

    def run(self, function, columns):
        """Return the values, and the slopes by the library's own reverse mode."""
        inputs = [self.array(column).requires_grad_() for column in columns]
        result = function(*inputs)
        total = result.sum() + 0 * sum(each.sum() for each in inputs)
        return result.detach().numpy(), np.array(self.module.autograd.grad(total, inputs))


class Jax:
    def __init__(self):
        self.module = pytest.importorskip("jax")

    def array(self, values, dtype=float):
        return self.module.numpy.asarray(np.asarray(values, dtype))

    def run(self, function, columns):
        result, pull_back = self.module.vjp(function, *map(self.array, columns))
        return np.asarray(result), np.array(pull_back(np.ones(result.shape)))


class CasADi:
    def __init__(self):
        self.module = pytest.importorskip("casadi")

    def run(self, function, columns):
        x = self.module.SX.sym("x", len(columns))
        result = function(*self.module.vertsplit(x))
        values, slopes = self.module.Function("f", [x], [result, self.module.gradient(result, x)])(
            np.array(columns)
        )
        return values.full()[0], slopes.full()


class SymPy:
    def __init__(self):
        self.module = pytest.importorskip("sympy")

    def run(self, function, columns):
        x = self.module.symbols(f"x:{len(columns)}", real=True)
        result = function(*x)
        found = [
            [self.number(each, dict(zip(x, row, strict=True))) for row in np.transpose(columns).tolist()]
            for each in (result, *map(result.diff, x))
        ]
        return np.array(found[0]), np.array(found[1:])

    def number(self, expression, point):
        """SymPy leaves the slope of a step unevaluated, and refuses to compare complex numbers."""
        if expression.has(self.module.Derivative):
            return math.nan
        try:
            return float(expression.xreplace({x: self.module.Float(value) for x, value in point.items()}).n())
        except (TypeError, ValueError, ZeroDivisionError):
            return math.nan


@pytest.fixture(autouse=True)
def double_precision(request):
    if "Jax" in request.node.name or "jax" in request.fixturenames:
        with pytest.importorskip("jax").enable_x64(True):
            yield
    else:
        yield


def fixture_of(*kinds):
    return pytest.fixture(params=kinds)(lambda request: request.param())


library, arrays = fixture_of(Torch, Jax, CasADi, SymPy), fixture_of(Torch, Jax)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture
def casadi():
    return pytest.importorskip("casadi")


@pytest.fixture
def sympy():
    return pytest.importorskip("sympy")


def valid_rows(model):
    rows = np.array([each.mean or 1 for each in model.quantities.values()])[:, None]
    rows = rows * np.random.default_rng(0).uniform(0.8, 1.2, (len(rows), 400))
    return rows[:, model.check(*rows).valid][:, :12]


def compare(library, model, rows, is_sure=True):
    """Compare values and slopes in the rows that are sure, and count the slopes compared."""
    values, slopes = model.value_and_gradient(*rows, outside="extrapolate")
    slopes = np.array(list(slopes.values()))
    found, found_slopes = library.run(partial(model, outside="extrapolate"), rows)
    has_value = np.isfinite(values) & is_sure
    assert_allclose(found[has_value], values[has_value], rtol=1e-9, atol=1e-11)
    has_slope = has_value & np.isfinite(slopes)
    if isinstance(library, SymPy):
        has_slope &= np.isfinite(found_slopes)
    elif not isinstance(library, CasADi):  # which simplifies x/x to 1, even where x is undefined
        assert np.isnan(found[np.isnan(values) & is_sure]).all()
    assert_allclose(found_slopes[has_slope], slopes[has_slope], rtol=1e-7, atol=1e-9)
    return np.count_nonzero(slopes[has_slope])


@pytest.mark.parametrize("op", sorted(set(OPERATIONS) - {"and", "or", "not", "where"}))
def test_each_operation_agrees_with_the_engine(library, op):
    model = pz.Model(
        to_text(apply(op, *[symbol("a") - 1, symbol("b")][: OPERATIONS[op].arity])), inputs=NAMES
    )
    if isinstance(library, CasADi) and op == "gamma":
        with pytest.raises(pz.InputError, match="gamma, which CasADi does not have"):
            compare(library, model, ROWS)
        return
    compare(library, model, ROWS)
    halves = np.array([np.arange(-6, 6) / 2, np.full(12, -1.5), np.zeros(12)])
    expected = model(*halves, outside="extrapolate")
    found = library.run(partial(model, outside="extrapolate"), halves)[0]
    assert_allclose(found[np.isfinite(expected)], expected[np.isfinite(expected)], rtol=1e-13, atol=1e-16)


def test_random_formulas_agree_with_the_engine(library):
    compared = []

    @settings(max_examples=50)
    @given(formulas.trees(most_leaves=8))
    def check(tree):
        text = formulas.text(tree)
        # In sqrt(a - a), reverse mode meets infinity minus infinity.
        cancels = any(
            node.op in ("sub", "mod") and len(set(node.args)) == 1 for node in walk([Formula(text).root])
        )
        if cancels or (isinstance(library, CasADi) and "gamma" in text):
            return
        judged = [
            formulas.value_and_doubt(tree, dict(zip(NAMES, row, strict=True))) for row in ROWS.T.tolist()
        ]
        is_sure = np.array(
            [each is not None and not (each[1] > 1e-12 or abs(each[0]) > 1e6) for each in judged]
        )
        compared.append(compare(library, pz.Model(text, inputs=NAMES), ROWS, is_sure))

    check()
    assert sum(compared) > 60


@pytest.mark.parametrize("name", ["mortar_nlr", "mortar_mep", "mortar_m5p", "soil_gep"])
def test_the_catalogue_agrees_with_the_engine(library, name):
    model = pz.models[name]
    rows = valid_rows(model)[:, : 2 if isinstance(library, SymPy) else None]
    assert compare(library, model, rows) == rows.size


def test_the_normal_tail_keeps_its_digits(library):
    x = np.linspace(-30, -2, 12)
    assert_allclose(library.run(pz.Model("normal_cdf(x)"), [x])[0], pz.Model("normal_cdf(x)")(x), rtol=1e-11)


@pytest.mark.parametrize("kind", [Torch, Jax, CasADi])
@pytest.mark.parametrize("formula", BRANCHES)
def test_a_branch_not_taken_gives_no_nan_slope(kind, formula):
    x = np.array([[-2, 0, 0.5, 3]])
    assert compare(kind(), pz.Model(formula), x) >= 3
    assert np.isfinite(kind().run(pz.Model(formula), x)[1]).all()


def test_arrays_keep_validity_and_outside(arrays):
    chain = NLR.then(pz.models.splitting_power)
    rows = np.array([[0.5, 28, 20], [-1, 28, 20], [0.447, 3, 20], [0.5, np.nan, 20], [0.25, 300, 20]]).T
    for model in (MEP, chain):
        with pytest.warns(pz.OutsideWarning) as expected:
            model(*rows)
        with pytest.warns(pz.OutsideWarning) as found:
            values, slopes = arrays.run(model, rows)
        assert [str(each.message) for each in found] == [str(expected[0].message)]
        assert_allclose(values, model.check(*rows).value)
        assert_array_equal(np.isnan(slopes), np.isnan([values] * 3))
        with pytest.raises(pz.OutsideError, match="w_c = -1"):
            model(*map(arrays.array, rows), outside="raise")
        engine = model.value_and_gradient(*rows, outside=-1)
        values, slopes = arrays.run(partial(model, outside=-1), rows)
        assert_allclose(values, engine[0])
        assert_allclose(slopes[:, [0, 1, 2, 4]], np.array(list(engine[1].values()))[:, [0, 1, 2, 4]])
        assert_allclose(model.margins(*map(arrays.array, rows)), model.margins(*rows), atol=1e-12)


def test_arrays_broadcast_with_numbers_and_keep_their_precision(arrays):
    w_c = arrays.array([[0.4], [0.5]], np.float32)
    result = NLR(w_c=w_c, age=np.array([7, 28, 90]), fly_ash=20)
    assert (type(result), result.dtype) == (type(w_c), w_c.dtype)
    assert_allclose(result, NLR([[0.4], [0.5]], [7, 28, 90], 20), rtol=1e-6)
    assert_allclose(NLR(0.5, arrays.array([28], int), 20), [NLR(0.5, 28, 20)], rtol=1e-6)
    assert_allclose(NLR.predict(arrays.array([[0.5, 28, 20]])), [NLR(0.5, 28, 20)])
    assert pz.Model("2", inputs=["x"])(w_c).shape == (2, 1)
    with pytest.warns(pz.OutsideWarning):
        assert np.isnan(np.asarray(pz.Model("1/x")(0 * w_c))).all()
    assert (np.asarray(pz.Model("x", floor=0).margins(0 * w_c))[..., 1] < 0).all()


def test_the_models_own_slopes_come_in_the_kind_given(arrays):
    rows = valid_rows(NLR)
    for wrt in ("inputs", "parameters"):
        found = NLR.gradient(*map(arrays.array, rows), wrt=wrt)
        assert_allclose(list(map(np.asarray, found.values())), list(NLR.gradient(*rows, wrt=wrt).values()))


def test_torch_transforms_work(torch):
    x, model = torch.tensor([-2, 0, 0.5, 3], dtype=float), pz.Model(BRANCHES[0])
    assert_allclose(torch.vmap(torch.func.grad(model))(x), model.gradient(x.numpy())["x"])
    assert_allclose(torch.func.hessian(model)(x[0]), 2)
    assert model(x.to("meta")).device.type == "meta"
    assert NLR(torch.tensor(0.5, dtype=torch.bfloat16), 28, 20).dtype == torch.bfloat16
    with pytest.raises(pz.InputError, match="tracing"):
        torch.vmap(partial(model, outside="raise"))(x)
    with pytest.raises(pz.OutsideError):
        torch.func.grad(partial(NLR, age=28, fly_ash=20, outside="raise"))(x[3])


def test_jax_transforms_work(jax):
    x, model = jax.numpy.array([-2, 0, 0.5, 3]), pz.Model(BRANCHES[0])
    assert_allclose(jax.jit(jax.vmap(jax.grad(model)))(x), model.gradient(np.asarray(x))["x"])
    assert_allclose(jax.hessian(model)(-2.0), 2)
    assert np.isnan(jax.jit(NLR)(x, 28, 20)).tolist() == [True, True, False, True]
    with pytest.raises(pz.InputError, match="tracing"):
        jax.jit(partial(model, outside="raise"))(x)


def test_sympy_gets_each_term_of_a_long_sum_with_its_sign(sympy):
    x = sympy.Symbol("x")
    model = pz.Model("x" + "".join(f" {'+-'[k % 2]} {k}*(x**{k} - 1)" for k in range(2, 40)))
    assert model(x) == x + sum((-1) ** k * k * (x**k - 1) for k in range(2, 40))


def test_sympy_gets_the_bare_equation_and_its_limits(sympy):
    x, y = sympy.symbols("x y")
    model = pz.Model("2*x**(1/3)/y", ranges={"x": (0, None)}, conditions=["y < 4"])
    assert model(x, y) == 2 * sympy.cbrt(x) / y
    assert model(x, 4) == sympy.cbrt(x) / 2
    assert model(sympy.Integer(8), 2) == 2.0
    assert_allclose(np.array(model.margins(x, y).subs({x: 8, y: 5}), float)[:, 0], model.margins(8, 5))


@pytest.mark.parametrize("kind", ["SX", "MX"])
@pytest.mark.parametrize("rows", [1, 2])
def test_casadi_gets_the_limits_too(casadi, kind, rows):
    x, w_c = getattr(casadi, kind).sym("x", rows), np.array([0.5, 1.3])[:rows]
    values, margins = casadi.Function("f", [x], [MEP(x, 28, 20), MEP.margins(x, 28, 20)])(w_c)
    assert_allclose(values.full()[:, 0], MEP(w_c, 28, 20, outside="extrapolate"))
    assert_allclose(margins.full(), MEP.margins(w_c, 28, 20).T if rows == 1 else MEP.margins(w_c, 28, 20))


def test_bad_input_names_its_cause(torch, jax, sympy, casadi):
    import pandas as pd

    tensor, symbol_ = torch.ones(2), sympy.Symbol("x")
    for cause, call in {
        "'w_c' is from PyTorch, but 'age' is from JAX": lambda: NLR(tensor, jax.numpy.ones(2), 20),
        "from SymPy, but 'age' is from CasADi": lambda: NLR(symbol_, casadi.SX.sym("y"), 20),
        "'age' is from pandas": lambda: NLR(tensor, pd.Series([7, 28]), 20),
        "SX and MX": lambda: NLR(casadi.SX.sym("x"), casadi.MX.sym("y"), 20),
        "does not broadcast": lambda: NLR(casadi.SX.sym("x", 2), casadi.SX.sym("y", 3), 20),
        "do not broadcast": lambda: NLR(tensor, torch.ones(3), 20),
        "real numbers": lambda: NLR(tensor * 1j, 28, 20),
        "cannot fill out=": lambda: NLR(tensor, 28, 20, out=np.empty(2)),
        "bare equation": lambda: NLR(symbol_, 28, 20, outside=0),
        "one number": lambda: NLR(symbol_, [7, 28], 20),
        "single precision": lambda: pz.Model("1e-50*exp(x)")(tensor),
    }.items():
        with pytest.raises(pz.InputError, match=cause):
            call()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_what_needs_numbers_refuses_symbols(sympy, casadi):
    namespace = {}
    exec(NLR.export("python"), namespace)
    for x in (sympy.Symbol("x"), casadi.SX.sym("x"), casadi.MX.sym("x")):
        for function in (
            namespace["mortar_nlr"],
            NLR.check,
            lambda *row: pz.propagate(NLR, dict(zip(NLR.inputs, row, strict=True))),
        ):
            with pytest.raises(TypeError):
                function(x, 28, 20)


def test_no_library_is_imported_unless_its_objects_are_passed(python):
    code = """
        import sys, pozzolan as pz, pozzolan.interop
        pz.models.mortar_nlr.margins([0.5], 28, 20), pz.Model.from_function(lambda x: 2*x)([1])
        print({"torch", "jax", "sympy", "casadi", "threadpoolctl"}.intersection(sys.modules))
    """
    assert python(code) == "set()"


def test_a_check_names_a_tensor_whose_slopes_it_would_lose():
    torch = pytest.importorskip("torch")
    with pytest.raises(pz.InputError, match=r"'x' is a tensor that records slopes.*detach"):
        pz.Model("2 * x").check(torch.ones(2, requires_grad=True))
