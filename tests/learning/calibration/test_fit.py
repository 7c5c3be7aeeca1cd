import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import pozzolan as pz

FITTED = [name for name in pz.models if name.startswith(("flexural", "splitting")) or name == "mortar_nlr"]


def made_with(model, noise=0.0):
    rng = np.random.default_rng(1)
    tests = {
        "w_c": rng.uniform(0.3, 0.7, 200),
        "age": rng.uniform(3, 90, 200),
        "fly_ash": rng.choice([0, 10, 20, 40], 200),
        "strength": rng.uniform(5, 80, 200),
    }
    return tests | {"y": model(tests, outside="extrapolate") + noise * rng.normal(size=200)}


@pytest.mark.parametrize("name", FITTED)
@pytest.mark.parametrize("start", [lambda value: 1.5 * value, lambda value: 1.0], ids=["near", "ones"])
def test_published_parameters_come_back(name, start):
    model = pz.models[name]
    starts = {key: start(value) for key, value in model.parameters.items()}
    fitted = pz.fit(model.stages[0].formula, made_with(model), "y", starts)
    assert fitted.parameters == pytest.approx(model.parameters, rel=1e-7)


@pytest.mark.parametrize("name", FITTED)
def test_values_and_covariance_agree_with_curve_fit(name):
    model = pz.models[name]
    tests = made_with(model, noise=0.01)
    fitted = pz.fit(model, tests, "y")

    def equation(_, *values):
        names = {"exp": np.exp, **tests, **dict(zip(model.parameters, values, strict=True))}
        return eval(model.stages[0].formula, names)

    values, covariance = curve_fit(equation, tests["age"], tests["y"], list(model.parameters.values()))
    assert_allclose(list(fitted.parameters.values()), values, rtol=1e-5)
    assert_allclose(fitted.stages[0].error.covariance, covariance, rtol=1e-3)


def test_intervals_allow_for_what_the_specimens_of_a_mix_share():
    rng, hits = np.random.default_rng(0), []
    mix = np.arange(8).repeat(5)
    for _ in range(150):
        x = rng.uniform(1, 2, 8)[mix]
        y = 10 + 3 * x + rng.normal(0, 0.5, 8)[mix] + rng.normal(0, 0.3, 40)
        slope = pz.fit("a + b*x", {"x": x, "y": y}, "y", ["a", "b"]).report["parameters"]["b"]
        hits.append(slope["low"] < 3 < slope["high"])
    assert 0.9 <= np.mean(hits) <= 0.99  # 0.6 if the specimens counted as independent


def test_scatter_that_grows_with_the_result_becomes_a_cov():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 2000)
    error = pz.fit("a*x", {"x": x, "y": 5 * x * rng.normal(1, 0.1, 2000)}, "y", ["a"]).stages[0].error
    assert error.cov == pytest.approx(0.1, rel=0.1) and error.rmse < 1 and not error.additive
    error = pz.fit("a*x", {"x": x - 5, "y": x - 5 + rng.normal(0, 2, 2000)}, "y", ["a"]).stages[0].error
    assert error.rmse == pytest.approx(2, rel=0.1) and error.cov == 0 and error.additive


def test_a_fitted_model_answers_near_its_data_and_no_further(lab, tmp_path):
    model = pz.fit("a / b**w_c * age**c", lab, "strength", {"a": 50, "b": 4, "c": 0.2})
    assert model.check(w_c=[0.33, 0.62, 0.9], age=28).valid.tolist() == [True, True, False]
    assert len(model.stages[0].tested) == len(lab[["w_c", "age"]].drop_duplicates())
    model.save(tmp_path / "m.json")
    assert pz.load(tmp_path / "m.json") == model


def test_a_refitted_model_keeps_its_units_and_the_parameters_not_named(lab):
    model = pz.fit(pz.models.mortar_nlr, lab, "strength", ["b1", "b2"])
    assert model.parameters["b3"] == 0.235 and model.parameters["b1"] != 7.681
    assert (model.output.unit, model.quantities["age"].unit) == ("MPa", "days")


@pytest.mark.parametrize(
    ("formula", "starts", "rows", "message"),
    [
        ("a*age**b", ["a", "b"], slice(2), "2 tests cannot give 2 parameters"),
        ("a*b*age + c", ["a", "b", "c"], slice(None), "cannot determine 'a', 'b':"),
        ("a*age**b/w_c", ["a", "b"], slice(2, None, 4), "'age' did not vary"),
        ("where(age < c, a, b)", {"a": 1, "b": 1, "c": 10}, slice(None), "cannot determine 'c'"),
        ("a*log(fly_ash)", ["a"], slice(None), "undefined for 12 of 40 rows, first at index 0"),
        ("a*(1 - exp(-b*strength_squared))", ["a", "b"], slice(None), "no column 'strength_squared'"),
        ("a*mix", ["a"], slice(None), "'mix' must hold numbers"),
        ("a*age", None, slice(None), "Name the parameters"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(lab, formula, starts, rows, message):
    with pytest.raises(pz.PozzolanError, match=message):
        pz.fit(formula, lab[rows], "strength", starts)


@pytest.mark.parametrize("learn", [pz.fit, pz.calibrate])
@pytest.mark.parametrize("size", [1e-120, 1e120])
def test_results_of_any_size_are_learnt_from_or_refused_by_name(learn, size):
    x, model = np.linspace(1, 2, 30), pz.Model("a*x**b", {"a": 1, "b": 1})
    y = size * x**2 * (1 + 0.001 * np.sin(50 * x))
    start = model.with_parameters(a=size) if learn is pz.fit else model
    assert_allclose(learn(start, {"x": x, "y": y}, "y")(x), y, rtol=0.005)
    with pytest.raises(pz.FitError, match=r"'y' reaches .* too extreme"):
        learn(model, {"x": x, "y": y * size}, "y")


def test_a_parameter_that_runs_away_or_into_a_wall_is_no_answer():
    x = np.arange(10.0)
    with pytest.raises(pz.FitError, match="did not converge"):
        pz.fit("a*(1 - exp(-b*x))", {"x": x, "y": x**1.2}, "y", ["a", "b"])
    with pytest.raises(pz.FitError, match="did not converge"):  # 0**b is infinite for the b < 0 that fits
        pz.fit("a*x**b", {"x": x, "y": [0, *(x[1:] ** -0.5)]}, "y", ["a", "b"])


def test_a_fit_that_dips_under_0_answers_for_all_its_own_rows():
    x = np.arange(1.0, 21)
    model = pz.fit("a + b*x", {"x": x, "y": x**2}, "y", ["a", "b"])
    assert model(x=1) < 0 and model.check(x=x).valid.all()


def test_a_start_from_which_a_term_dies_away_gets_a_second_try():
    """This is the form of NIST's problem MGH17, with its first start and its certified values."""
    x, truth = (
        np.arange(33) * 10.0,
        [0.37541005211, 1.9358469127, -1.4646871366, 0.01286753464, 0.022122699662],
    )
    y = truth[0] + truth[1] * np.exp(-truth[3] * x) + truth[2] * np.exp(-truth[4] * x)
    starts = {"a": 50, "b": 150, "c": -100, "d": 1, "e": 2}
    assert_allclose(pz.fit("a + b*exp(-x*d) + c*exp(-x*e)", {"x": x, "y": y}, "y", starts)(x=x), y, rtol=1e-6)


def test_the_report_names_its_standard_errors_and_has_the_classical_ones(lab):
    report = pz.fit("a / b**w_c * age**c", lab, "strength", {"a": 50, "b": 4, "c": 0.2}).report
    _, covariance = curve_fit(
        lambda _, a, b, c: a / b**lab.w_c * lab.age**c, lab.age, lab.strength, [50, 4, 0.2]
    )
    classical = [each["classical_stderr"] for each in report["parameters"].values()]
    assert_allclose(classical, np.sqrt(np.diag(covariance)), rtol=1e-4)
    assert report["standard_errors"].startswith("sandwich, since the tests of one mix agree")


def test_a_model_keeps_its_unit_though_its_result_has_no_name(lab):
    abrams = pz.Model("a / b**w_c", {"a": 90, "b": 7}, unit="MPa")
    assert pz.fit(abrams, lab, "strength").output.label == "strength (MPa)"
