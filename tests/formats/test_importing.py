import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pozzolan as pz
from formats.samples import (
    COLUMNS,
    GEP_C,
    GEP_PYTHON,
    M5P,
    MLP,
    PYSR,
    RANGES,
    ROWS,
    SAMPLES,
    network,
    options,
)
from pozzolan.formats import indicators, loads

SAVED = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "stripped": lambda text: text.strip().encode(),
    "spaced": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_computes_what_its_tool_would(tmp_path, name, saved):
    text, truth = SAMPLES[name]
    (tmp_path / "model").write_bytes(SAVED[saved](text))
    model = pz.load(tmp_path / "model", **options(name))
    assert_allclose(model.predict(ROWS), truth(*ROWS.T), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", SAMPLES)
def test_an_import_saves_and_loads_as_any_model_does(tmp_path, name):
    model = loads(SAMPLES[name][0], **options(name))
    model.save(tmp_path / "m.json")
    assert pz.load(tmp_path / "m.json") == model


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("add(X0, X2)", ("X0", "X1", "X2")),
        ("((1.000000000000 * X1) + (2.000000000000 * X3))", ("X1", "X2", "X3")),
        ("div(w/c, add(fly ash, out))", ("w_c", "fly_ash", "out_")),
        ("((1.000000000000 * w/c) + ((-2.000000000000) * 28d))", ("w_c", "x28d")),
        ("# mine\nk = 2*b\nk/a", ("b", "a")),
        (GEP_C, ("a", "b", "c")),
    ],
)
def test_inputs_are_the_files_labels_with_gaps_kept(text, inputs):
    assert loads(text).inputs == inputs


def test_a_mapping_renames_inputs_and_ranges_become_validity():
    model = loads("sub(X0, X2)", inputs={"X2": "age", "X0": "w_c"}, ranges={"age": (1, 90)}, target="fc")
    assert (model.inputs, model.output.name, model(w_c=5, age=2)) == (("w_c", "age"), "fc", 3)
    assert not model.check(w_c=5, age=91).valid


def test_a_list_reorders_named_inputs():
    assert_array_equal(loads(M5P, inputs=["c", "z", "b", "a"]).predict([[1, 9, 0, -2]]), [-1.25])


def test_weka_names_keep_their_spaces_commas_and_marks():
    text = re.sub(r"\bc\b", "Cement (kg/m³, dry) <= x", M5P)
    model = loads(re.sub(r"\bb\b", "b=1,5 * y", text))
    assert model.quantities["b_1_5_y"].aliases == ("b=1,5 * y",)
    assert_allclose(model.predict(ROWS), SAMPLES["m5p"][1](*ROWS.T), rtol=1e-12)


def test_a_windows_code_page_is_read(tmp_path):
    (tmp_path / "m.txt").write_bytes(re.sub(r"\bc\b", "Prüfalter", M5P).encode("cp1252"))
    assert pz.load(tmp_path / "m.txt").inputs == ("a", "b", "Prüfalter")


@pytest.mark.parametrize("name", ["m5p", "mlp"])
def test_decimal_commas_read_as_points(name):
    text = SAMPLES[name][0]
    assert loads(re.sub(r"(?<=\d)\.(?=\d)", ",", text), **options(name)) == loads(text, **options(name))


def test_a_missing_input_is_not_taken_as_zero_even_where_its_leaf_skips_it():
    assert np.isnan(loads(M5P)(a=0, b=np.nan, c=3))


def test_wekas_last_rmse_becomes_the_models_error():
    assert loads(M5P).stages[0].error.rmse == 5.9


@pytest.mark.parametrize("split", [0.405, 0.51, 0.5, 1, 175.98])
def test_a_row_within_the_rounding_of_a_split_has_a_caution(split):
    cautions = loads(M5P.replace("-1.5", str(split))).check(a=[split + 3e-4, split + 7e-4], b=0, c=0).cautions
    assert ["rounded" in caution for caution in cautions] == [True, False]


def test_a_coefficient_lost_to_rounding_warns():
    with pytest.warns(pz.PozzolanWarning, match="'b' was printed as 0"):
        loads(M5P.replace("0.0125", "0"))


@pytest.mark.parametrize(
    "table", [dict, pd.DataFrame, lambda x: pd.DataFrame(x, dtype="string"), pl.DataFrame]
)
def test_indicators_come_from_text_columns(table):
    model = loads(re.sub(r"\bb\b", "kind=ash,slag", M5P))
    column = indicators(model, table({"kind": ["ash", "plain", " slag", None]}))["kind_ash_slag"]
    assert_array_equal(column, [1, 0, 1, np.nan])
    with pytest.raises(pz.InputError, match="Slag"):
        indicators(model, {"kind": ["plain", "Slag"]})


def test_a_networks_options_turn_its_scaling_off():
    raw = network(*ROWS.T)
    assert_allclose(loads(MLP.replace("-H 2", "-H 2 -I -C")).predict(ROWS), raw, rtol=1e-12)
    model = loads(MLP.replace("-H 2", "-I"), ranges={"strength": (10, 50)})
    assert_allclose(model.predict(ROWS), raw * 20 + 30, rtol=1e-12)


def test_a_constant_input_is_only_centred():
    model = loads(MLP, ranges=RANGES | {"c": (2, 2)})
    assert model(0, 1, 3, outside="extrapolate") == pytest.approx(network(0, 0, 1) * 20 + 30, rel=1e-12)


def test_a_network_may_have_no_hidden_layer_or_several():
    def unit(kind, number, bias, source, weight):
        return f"{kind} Node {number}\n Inputs Weights\n Threshold {bias}\n {source} {weight}\n"

    start, end = "Options: -I -C\n", "Class\n Input\n Node 0\n"
    assert loads(start + unit("Linear", 0, 1, "Attrib x", 2) + end)(3) == 7
    deep = (
        unit("Linear", 0, 1, "Node 2", 2)
        + unit("Sigmoid", 1, -3, "Attrib x", 1)
        + unit("Sigmoid", 2, -1, "Node 1", 2)
    )
    assert loads(start + deep + end)(3) == pytest.approx(2, rel=1e-15)


def gene(expression, helpers=""):
    return loads(f"def gepModel(d):\n    return {expression}\n{helpers}", inputs=["x", "y"])


@pytest.mark.parametrize(
    ("expression", "truth"),
    [
        ("gep3Rt(d[0])", lambda x, y: np.cbrt(x)),
        ("gep5Rt(d[0])", lambda x, y: np.sign(x) * abs(x) ** 0.2),
        ("gepLog2(d[1], 0.0) + gepLog2(8.0, d[1])", lambda x, y: np.log(8) / np.log(y)),
        ("gepGau(d[0]) + gepLogi(d[1])", lambda x, y: np.exp(-(x**2)) + 1 / (1 + np.exp(-y))),
        ("gepAcot(d[0])", lambda x, y: np.arctan(1 / x)),
        ("gepLOE2D(d[0], d[1])", lambda x, y: np.where(x <= y, x * y, x / y)),
        ("gepNET2F(d[0], d[1])", lambda x, y: np.where(x != y, x + y, np.sin(x * y))),
        *[
            (f"{name}(d[0])", lambda x, y, name=name: getattr(np, re.sub("^a", "arc", name))(x))
            for name in ("asin", "acos", "sinh", "cosh", "asinh")
        ],
        ("gepMod(d[0], -d[1]) + int(3.5*d[0])", lambda x, y: np.fmod(x, -y) + np.trunc(3.5 * x)),
        ("floor(d[0]) + round(5.0*d[0])", lambda x, y: np.floor(x) + np.round(5 * x)),
        ("acosh(1.0 + d[1]) + atanh(d[0]/2.0)", lambda x, y: np.arccosh(1 + y) + np.arctanh(x / 2)),
    ],
)
def test_a_function_that_the_file_does_not_define_has_its_usual_meaning(expression, truth):
    x, y = np.array([-1, -0.3, 0.5, 0.9, 1]), np.array([0.2, 2, 0.5, 0.4, 3])
    assert_allclose(gene(expression)(x, y), truth(x, y), rtol=1e-13)


def test_the_files_own_definition_of_a_function_wins():
    assert gene("gep3Rt(d[0])", "def gep3Rt(x):\n    return 2.0*x\n")(8, 0) == 16
    assert "cbrt(" in loads(GEP_PYTHON).stages[0].formula


def test_pysr_takes_the_best_equation_unless_told():
    assert loads(PYSR).report == {"complexity": 9, "loss": 2.8}
    assert loads(PYSR, complexity=15)(0, 0, 3) == 9
    semicolons = re.sub(r"^(\w+),([\w.]+),", r"\1;\2;", PYSR, flags=re.M).replace(";2.8", ";2,8")
    reordered = re.sub(r"^(\w+),([\w.]+),(.*)", r",\3,\2,\1", PYSR, flags=re.M)
    assert loads(semicolons) == loads(reordered) == loads(PYSR)


def test_pysr_counts_from_one_only_where_the_columns_show_it():
    assert loads("x3 - x1", format="pysr", inputs=COLUMNS)(a=1, b=0, c=5) == 4
    with pytest.raises(pz.FormatError, match=r"first column \(Julia\) or the second"):
        loads("x2 - x1", format="pysr", inputs=COLUMNS)


def test_pysrs_safe_operators_are_undefined_outside_their_domain():
    assert not loads("log(x0) + sqrt(x0)", format="pysr").check(-4).valid
    assert loads("sqrt_abs(x0) + pow_abs(x0, 0.5) + greater(x0, -5)", format="pysr")(-4) == 5


@pytest.mark.parametrize(
    ("text", "row", "value"),
    [
        ("(x1 * 10.0) + x0", (1, 2), 21),
        ("pi*0 + x1**2*10 + x0", (1, 2), 41),
        ("(-0.5 ^ x0) + 30", (2,), 30.25),
        ("3 - 0.5 ^ x0 - -1.5f-1 ^ x0", (2,), 2.7275),
        ("clamp(x0, 1, 3) + fma(x0, 2, 1) + muladd(x0, x0, 0.5) + mod(-1, x0)", (5,), 43.5),
        ("log1p(x0) + asinh(x0) + atanh(x0) + sinh(x0)", (1e-17,), 4e-17),
        ("erfc(x0)", (5,), 1.5374597944280349e-12),
        ("add(div(12.5, w/c), mul(0.5, Age (days)))", (0.5, 28), 39),
        ("mul(add (X0, X1), 2)", (1, 2), 6),
    ],
)
def test_an_expression_means_what_it_does_in_its_tool(text, row, value):
    assert loads(text)(*row) == pytest.approx(value, rel=1e-13, abs=0)


def test_of_negative_losses_the_lowest_is_best():
    assert loads(PYSR.replace(",2.0,", ",-2.0,")).report == {"complexity": 15, "loss": -2}


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("(x[0] < 1 ? x[0] : 1)", [-2.5, 0.5, 1]),
        ("2*fmax((x[0] < 0)?(x[0] < -9 ? 7 : 8):x[0], 1)", [16, 2, 5]),
        ("x[0] < 0 ? 1 : x[0] < 1 ? 2 : 3", [1, 2, 3]),
        ("x[0] > 0 ? x[0] > 1 ? 1 : 2 : 3", [3, 2, 1]),
        ("round(x[0])", [-3, 1, 3]),
        ("fmod(x[0], 2)", [-0.5, 0.5, 0.5]),
    ],
)
def test_c_has_its_own_ternaries_rounding_and_remainder(expression, values):
    model = loads(f"void mepx(double *x, double *outputs) {{ outputs[0] = {expression}; }}")
    assert model([-2.5, 0.5, 2.5]).tolist() == values
