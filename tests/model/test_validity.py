import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pozzolan as pz

NLR = pz.models.mortar_nlr


@pytest.mark.parametrize("threads", [1, 3])
def test_one_warning_counts_the_rows_and_names_the_causes(isa, threads):
    w_c, age = np.full(100_003, 0.5), np.full(100_003, 28.0)
    w_c[[7, 50_000]], age[[9, -1]] = 45, [np.nan, 400]
    with pytest.warns(pz.OutsideWarning, match=r"3 of 100,003 rows.*w_c = 45 .*row 7.*age = 400") as caught:
        result = NLR(w_c, age, 20, threads=threads)
    assert [each.filename for each in caught] == [__file__]
    assert np.flatnonzero(np.isnan(result)).tolist() == [7, 9, 50_000, 100_002]


@pytest.mark.parametrize("w_c", [2.0, np.array([2.0]), [2.0]], ids=["number", "array", "list"])
def test_outside_chooses_what_an_invalid_row_gives(w_c):
    assert NLR(w_c, 28, 0, outside=-1) == -1
    assert NLR(w_c, 28, 0, outside="extrapolate") == pytest.approx(7.681 * 28**0.235 / 2**0.759)
    with pytest.raises(pz.OutsideError, match="w_c = 2 is outside"):
        NLR(w_c, 28, 0, outside="raise")
    with warnings.catch_warnings(), pytest.raises(pz.OutsideWarning):
        warnings.simplefilter("error")
        NLR(w_c, 28, 0)


def test_a_range_gives_way_by_a_millionth_of_its_span():
    assert NLR.check(1.2 + np.array([0, 0.9e-6, 1.1e-6]), 28, 0).valid.tolist() == [True, True, False]


def test_without_stated_limits_only_an_undefined_result_is_outside():
    assert pz.Model("1/x")([-1e-300, 0, 1e300], outside=7).tolist() == pytest.approx([-1e300, 7, 1e-300])


def test_where_ignores_the_branch_not_taken():
    model = pz.Model("where(x > 0, log(x), 0)")
    assert model.value_and_gradient(-1) == (0, {"x": 0})
    assert pz.Model("where(x > 0 and log(x) > 1, 1, 2)")(-1) == 2


@pytest.mark.parametrize(
    "text", ["where(log(x) > 1, 1, 2)", "min(3, sqrt(x))", "max(sqrt(x), x)", "not sqrt(x) > 1"]
)
def test_an_undefined_value_is_not_hidden_by_a_comparison(text):
    assert pz.Model(text)(-1, outside=7) == 7


def test_check_gives_each_row_its_first_faults_or_its_cautions():
    check = NLR.check([0.5, 45, np.nan, 0.24, 0.5], [28, 0, 28, 360, 28], [20, 20, 20, 55, 1])
    assert check.valid.tolist() == [True, False, False, False, True]
    assert check.reasons[[0, 1, 2, 4]].tolist() == [
        "",
        "w_c = 45 is outside its range of 0.24 to 1.2; age = 0 is outside its range of 1 to 360 days",
        "w_c is missing",
        "",
    ]
    assert "cap of 94.68 MPa" in check.reasons[3]
    assert [bool(text) for text in check.cautions] == [False, False, False, False, True]
    assert NLR.check(0.5, 28, 20).valid is True


def test_check_keeps_count_of_more_flags_than_a_float_has_bits():
    names = [f"x{k}" for k in range(70)]
    model = pz.Model("+".join(names), ranges=dict.fromkeys(names, (0, 1)))
    check = model.check(*2 * np.eye(71)[:70])
    assert check.reasons.tolist() == [f"{name} = 2 is outside its range of 0 to 1" for name in names] + [""]


def test_margins_are_finite_and_signed_as_validity_is():
    model = pz.Model(
        "sqrt(x)/(x - y)",
        ranges={"y": (0, 4)},
        conditions=["x < 3 or y > 3"],
        poles={"x - y": 0.5},
        floor=0,
        cap=2,
    )
    x, y = np.meshgrid([-1, 0, 1, 2.5, 3, 5, np.inf, np.nan], [-1, 0, 1, 2, 3, 3.5])
    margins = model.margins(x, y)
    assert margins.shape == (6, 8, len(model.limits))
    assert np.isfinite(margins).all()
    assert_array_equal((margins >= 0).all(axis=-1), model.check(x, y).valid)
    assert model.margins(2, 1) == pytest.approx([0.25, 0.75, 1, 0.5, 2**0.5 / 2, 1 - 2**0.5 / 2], abs=2e-6)


def test_bounds_go_by_position_and_by_name():
    assert np.array(NLR.bounds).tolist() == [[0.24, 1.2], [1, 360], [0, 55]]
    assert NLR.bounds["age"] == dict(NLR.bounds)["age"] == (1, 360)
    assert pz.Model("x + y", floors={"y": 0}).bounds == ((-np.inf, np.inf), (0, np.inf))


def test_each_stage_of_a_chain_keeps_its_validity():
    chain = NLR.then(pz.models.splitting_hill)
    assert chain(0.5, 28, 20) == pz.models.splitting_hill(NLR(0.5, 28, 20))
    reasons = chain.check([45, 0.3, 1.2], [28, 28, 1], 0).reasons
    assert reasons[0].startswith("w_c = 45")
    assert reasons[1].startswith("in splitting_hill, the splitting_strength is above")
    assert reasons[2] == ""


def test_a_chain_shares_inputs_by_name_and_keeps_parameters_apart():
    chain = pz.Model("a*x", {"a": 2}).then(pz.Model("a*k + y + x", {"a": 10}), into="y")
    assert (chain.inputs, chain.parameters) == (("x", "k"), {"a": 2, "a_2": 10})
    assert chain.with_parameters(a_2=100)(1, 3) == 303
    assert chain.gradient(1, 3, wrt=["x", "a", "a_2"]) == {"x": 3, "a": 1, "a_2": 3}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pz.models.soil_gep.then(pz.models.flexural_hill), "kPa.*MPa"),
        (lambda: NLR.then(pz.Model("a + b")), "into="),
        (lambda: NLR.with_parameters(b44=1), "Did you mean 'b4'"),
        (lambda: NLR.with_parameters(b4=np.nan), "finite"),
        (lambda: pz.Model("a*x", {"aa": 1}), "Did you mean 'a'"),
        (lambda: pz.Model("x", ranges={"x": (2, 1)}), r"\(low, high\)"),
        (lambda: pz.Model("x + y", inputs=["x"]), "uses 'y'"),
        (lambda: pz.Model("x", inputs=["x", "x"]), "twice"),
        (lambda: pz.Model("x", conditions=["x + 1"]), "compares nothing"),
        (lambda: pz.Model("1/(x - 1)", poles={"1 - x": 0.1}), "no part of the formula"),
    ],
)
def test_an_unsound_model_is_refused(make, words):
    with pytest.raises(pz.PozzolanError, match=words):
        make()


@pytest.mark.parametrize(("inputs", "highest"), [(8, 1.5), (40, 1.02)])  # 40 need two words of flags
def test_each_of_many_rows_gets_its_own_set_of_reasons(inputs, highest):
    names = [f"x{index}" for index in range(inputs)]
    model = pz.Model(" + ".join(names), ranges=dict.fromkeys(names, (0, 1)))
    columns = np.random.default_rng(0).uniform(0, highest, (inputs, 300))
    assert model.check(*columns).notes.tolist() == [model.check(*row).notes for row in columns.T]


def test_a_chain_rounds_as_one_formula_does_where_the_last_bit_decides():
    difference, root = pz.Model("a*b - c"), pz.Model("sqrt(r)")
    assert difference.then(root)(0.1, 3, 0.1 * 3) == 0
    assert difference.then(pz.Model("2*x")).then(root)(0.1, 3, 0.1 * 3) == 0
    assert root.with_inputs(r="a*b - c")(0.1, 3, 0.1 * 3) == 0
