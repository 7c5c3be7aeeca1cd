"""The slopes of a result's figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import pozzolan as pz

NLR, M5P = pz.models.mortar_nlr, pz.models.mortar_m5p
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}


def differences(model, inputs_at, step, **options):
    """Slopes from two accurate runs."""
    up, down = (pz.propagate(model, inputs_at(shift), rtol=3e-4, **options) for shift in (step, -step))
    return {name: (value - down.to_dict()[name]) / (2 * step) for name, value in up.to_dict().items()}


@pytest.mark.parametrize("formula", ["r - s - load", "min(r, 50) - s - load"], ids=["smooth", "by a kink"])
@pytest.mark.parametrize("n", [None, 1000])
def test_slopes_of_a_margin_match_its_closed_form(formula, n):
    means = np.array([27.0, 32.0, 38.0])
    inputs = {"r": pz.Normal(means, 2.4), "s": pz.Normal(20, 3.2), "load": 1}
    gradient = pz.propagate(pz.Model(formula), inputs, n, below=0, wrt=["r", "load"]).gradient
    for name, sign in {"r": 1, "load": -1}.items():
        assert_allclose(gradient.mean[name], sign, rtol=0.02)
        assert_allclose(gradient.std[name], 0, atol=0.01)
        assert_allclose(gradient.quantile(0.05)[name], sign, rtol=0.06)
        truth = -sign * stats.norm.pdf(means - 21, 0, 4)
        assert_allclose(gradient.probability[name], truth, rtol=0.05)
        assert (abs(gradient.probability[name] - truth) < 4 * gradient.stderr.probability[name]).all()


@pytest.mark.parametrize("model_error", [True, False])
def test_slopes_include_a_trees_jump(model_error):
    def mix(shift):
        return {"w_c": pz.Normal(0.42 + shift, 0.02), "age": 7, "fly_ash": 20}

    options = {"below": 24, "model_error": model_error, "quantiles": [0.05, 0.9]}
    slopes = pz.propagate(M5P, mix(0), wrt="w_c", **options).gradient.to_dict()
    truth = differences(M5P, mix, 0.002, **options)
    assert slopes["mean"]["w_c"] < -100  # no leaf is steeper than -54
    assert {name: each["w_c"] for name, each in slopes.items()} == pytest.approx(
        {name: truth[name] for name in slopes}, rel=0.06
    )


def test_a_constant_moves_a_split_through_a_formula():
    def mix(shift):
        return {
            "water": pz.Normal(168, 6),
            "cement": 400 + shift,
            "w_c": "water/cement",
            "age": 7,
            "fly_ash": 20,
        }

    gradient = pz.propagate(M5P, mix(0), wrt=["cement", "w_c"]).gradient
    assert gradient.mean["cement"] == pytest.approx(differences(M5P, mix, 1.0)["mean"], rel=0.04)
    assert gradient.probability is None


def test_a_constant_on_a_split_or_a_floor_has_the_slope_of_its_own_side():
    mix = {"w_c": pz.Normal(0.35, 0.005), "age": 10.5, "fly_ash": 0}
    assert pz.propagate(M5P, mix, wrt=["age", "fly_ash"]).gradient.mean == pytest.approx(
        {"age": 1.942, "fly_ash": 0.196}, rel=1e-4
    )
    stepped = pz.propagate(pz.Model("floor(t) + 2*t", error=0.1), {"t": 3}, wrt="t")
    assert stepped.gradient.mean["t"] == pytest.approx(2)


@pytest.mark.parametrize("options", [{}, {"model_error": False}, {"n": 256}])
def test_an_infinite_slope_at_a_floor_is_infinite(options):
    mixes = MIX | {"fly_ash": np.array([0, 0.01, 20])}
    gradient = pz.propagate(NLR, mixes, below=30, wrt=["w_c", "fly_ash"], **options).gradient
    slopes = {name: each["fly_ash"][0] for name, each in gradient.to_dict().items()}
    assert slopes == dict.fromkeys(slopes, np.inf) | {"probability": -np.inf}
    exact = NLR.gradient(0.45, 28, mixes["fly_ash"][1:])["fly_ash"]
    assert_allclose(gradient.mean["fly_ash"][1:], exact, rtol=0.005)
    assert np.isfinite(gradient.mean["w_c"]).all()


@pytest.mark.parametrize(
    ("text", "x", "mean", "std"),
    [
        ("sqrt(x) + z", 0, np.inf, 0),
        ("sqrt(x) + (1 + x)*z", 0, np.inf, 1),
        ("x**0.9 - 30*x + min(y, z)", 0, np.inf, 0),
        ("cbrt(3 - x) + z", 3, -np.inf, 0),
        ("acos(x) + z", 1, -np.inf, 0),
        ("x**1.2 + 2*x + z", 0, 2, 0),
        ("(1 - x)**1.5 + 2*x + z", 1, 2, 0),
    ],
)
def test_each_figure_has_its_own_slope_where_a_formula_ends(text, x, mean, std):
    model = pz.Model(text)
    inputs = dict.fromkeys(model.inputs, pz.Normal(0, 1)) | {"x": x}
    gradient = pz.propagate(model, inputs, wrt="x", quantiles=()).gradient
    assert (gradient.mean["x"], gradient.std["x"]) == pytest.approx((mean, std), abs=0.01)


def test_a_root_that_moves_the_result_both_ways_gives_the_mean_a_finite_slope():
    inputs = {"x": 0, "y": pz.Normal(0, 1), "z": pz.Normal(0, 1)}
    gradient = pz.propagate(pz.Model("sqrt(x)*y + 2*x + z"), inputs, wrt="x", quantiles=()).gradient
    assert (gradient.mean["x"], gradient.std["x"]) == pytest.approx((2, 0.5), rel=0.05)


def test_a_dose_of_zero_can_only_rise_through_a_formula_too():
    mix = {"w_c": pz.Normal(0.4, 0.01), "age": 7, "cement": pz.Normal(400, 4), "ash": 0}
    mix["fly_ash"] = "100*ash/(cement + ash)"
    assert pz.propagate(NLR, mix, wrt="ash").gradient.mean["ash"] == np.inf
    gradient, share = pz.propagate(M5P, mix, wrt="ash").gradient, stats.norm.cdf(0.5)
    assert gradient.mean["ash"] == pytest.approx((0.196 * share + 0.001 * (1 - share)) / 4, rel=0.02)
    assert gradient.stderr.mean["ash"] < 0.02 * gradient.mean["ash"]


def test_the_slope_of_a_probability_at_a_floor_is_not_biased_by_its_one_side():
    inputs = {"x": 0, "y": pz.Normal(0, 1), "z": pz.Normal(0, 1)}
    result = pz.propagate(pz.Model("100*x + y + z", floors={"x": 0}), inputs, below=-5, wrt="x", quantiles=())
    assert result.gradient.probability["x"] == pytest.approx(-100 * stats.norm.pdf(5, 0, 2**0.5), rel=0.02)


def test_the_slope_of_a_probability_near_the_end_of_a_distribution():
    result = pz.propagate(pz.Model("x"), {"x": stats.expon()}, below=0.1, wrt="x", quantiles=())
    assert result.gradient.probability["x"] == pytest.approx(-np.exp(-0.1), rel=0.02)


def test_a_kink_within_the_step_shows_in_the_slopes_error():
    result = pz.propagate(
        pz.Model("abs(y + 1.64)"), {"y": pz.Uniform(-1, 2)}, below=0.66, wrt="y", quantiles=()
    )
    assert abs(result.gradient.probability["y"] + 1 / 3) < 2 * result.gradient.stderr.probability["y"]


def test_slsqp_reaches_the_mix_that_just_meets_a_probability():
    def risk(x):
        mix = MIX | {"w_c": pz.Normal(x[0], 0.02), "fly_ash": x[1]}
        return pz.propagate(NLR, mix, below=25, wrt=["w_c", "fly_ash"], quantiles=())

    def cost(x):
        return (1 - x[1] / 100) / x[0] + (x[1] / 40) ** 2

    demand = {
        "type": "ineq",
        "fun": lambda x: np.log(1e-4 / risk(x).probability),
        "jac": lambda x: -np.array(list(risk(x).gradient.probability.values())) / risk(x).probability,
    }
    bounds = [(0.3, 0.6), (6, 45)]
    found = optimize.minimize(cost, [0.4, 20], method="SLSQP", bounds=bounds, constraints=demand, tol=1e-10)

    def cost_at(ash):
        return cost([optimize.brentq(lambda w_c: risk([w_c, ash]).probability - 1e-4, 0.3, 0.5), ash])

    best = optimize.minimize_scalar(cost_at, bounds=bounds[1])
    assert found.fun == pytest.approx(best.fun, rel=1e-5)
    assert found.x[1] == pytest.approx(best.x, abs=0.1)


@pytest.mark.parametrize(
    ("inputs", "wrt", "words"),
    [
        (MIX, ["wc"], "'wc', which is unknown. Did you mean 'w_c'"),
        (MIX, ["b1"], "among the inputs: 'b1': 7.681"),
        (MIX, ["model_error"], "unknown"),
        (MIX | {"age": stats.poisson(28)}, ["age"], "'age' is discrete"),
        (MIX, 3, "must be a list"),
    ],
)
def test_a_slope_that_cannot_be_had_names_the_cause(inputs, wrt, words):
    with pytest.raises(pz.InputError, match=words):
        pz.propagate(NLR, inputs, wrt=wrt)


def test_slopes_are_nan_where_their_figures_are():
    with pytest.warns(pz.OutsideWarning):
        rows = pz.propagate(NLR, MIX | {"age": [28, np.nan, 1e4]}, wrt="w_c")
    assert list(np.isnan(rows.gradient.mean["w_c"])) == [False, True, True]
    with pytest.warns(pz.SamplingWarning, match="exist"):
        heavy = pz.propagate(pz.Model("x"), {"x": stats.cauchy(5)}, wrt="x", quantiles=0.5)
    assert np.isnan(heavy.gradient.mean["x"])
    assert heavy.gradient.quantile(0.5)["x"] == pytest.approx(1, rel=0.05)
    with pytest.raises(pz.PozzolanError, match="wrt="):
        _ = pz.propagate(NLR, MIX).gradient


@pytest.mark.parametrize(
    ("text", "law", "expected"),
    [
        ("x**0.208", pz.Uniform(0, 5), 5**0.208 / 5),
        ("sqrt(5 - x)", pz.Uniform(0, 5), -(5**0.5) / 5),
        ("sqrt(x)", pz.Gamma(1, 4), np.sqrt(np.pi) / 4),
        ("sqrt(x)", pz.Gamma(2, 4), np.sqrt(np.pi) / 8),
        ("x**0.208", pz.Gamma(0.5, 4), np.inf),
    ],
)
def test_a_distribution_that_ends_under_a_root_has_the_true_slope(text, law, expected):
    slopes = pz.propagate(pz.Model(text), {"x": law}, wrt="x").gradient
    assert slopes.mean["x"] == pytest.approx(expected, rel=0.02)


def test_ash_that_may_be_none_has_the_true_slope():
    nlr = pz.models.mortar_nlr
    mix = {"w_c": 0.45, "age": 28, "fly_ash": pz.Uniform(0, np.array([5, 30.0]))}
    expected = (nlr(0.45, 28, [5, 30]) - nlr(0.45, 28, 0)) / [5, 30]
    assert pz.propagate(nlr, mix, wrt="fly_ash").gradient.mean["fly_ash"] == pytest.approx(expected, rel=0.02)
