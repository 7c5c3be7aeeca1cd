"""Whether a mean and a variance exist."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import pozzolan as pz
from pozzolan.formula import Formula
from pozzolan.montecarlo.intervals import Interval, bounds
from pozzolan.montecarlo.moments import missing
from pozzolan.montecarlo.problem import Problem

MEP = pz.models.mortar_mep
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
STANDARD = pz.Normal(0, 1)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("1/x", STANDARD),
        ("1/x**2", pz.Normal(1, 1)),
        ("1e6 + 1e-3/x", pz.Normal(3, 1)),
        ("x**-1", pz.Uniform(0, 1)),
        ("1/abs(x - y)", STANDARD),
        ("1/(x*x + y*y)", STANDARD),
        ("tan(x)", pz.Normal(1, 1)),
        ("x", stats.cauchy()),
        ("exp(x*x)", STANDARD),
        ("exp(x)", pz.LogNormal(1, 1)),
        ("1/(x + y - 6)", STANDARD),
        ("1/(x - 2.25)**2", STANDARD),
        ("exp(x) + y", pz.Gumbel(0, 1)),
    ],
)
def test_moments_that_do_not_exist_are_nan_but_quantiles_stand(text, law):
    model = pz.Model(text)
    with pytest.warns(pz.SamplingWarning, match="moments do not exist"):
        result = pz.propagate(model, dict.fromkeys(model.inputs, law), 4096, below=1)
    assert np.isnan([result.mean, result.std, result.stderr.mean]).all()
    assert np.isfinite([result.quantile(0.05), result.probability]).all()


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("sin(x)/x", STANDARD),
        ("(1 - cos(x))/x**2", STANDARD),
        ("1/x", pz.LogNormal(1, 7)),
        ("exp(2*x)", STANDARD),
        ("exp(4*x)", STANDARD),
        ("exp(0.4*x)", pz.Gamma(2, 1)),
        ("exp(-20*x)", pz.LogNormal(1, 1)),
        ("exp(1000*x - 1000)", pz.Uniform(0, 1)),
        ("1/x", pz.Normal(10, 1)),
        ("1/x", pz.Gamma(3, 1)),
        ("x**-0.3", pz.Uniform(0, 1)),
        ("1/(1e-3 + x*x)", pz.Normal(1, 1)),
        ("where(abs(x) > 0.1, 1/x, 0)", STANDARD),
        ("atan(x)", stats.cauchy()),
    ],
)
@pytest.mark.filterwarnings("ignore:.*rarer than 1e-15")  # one variance only just exists
def test_moments_that_exist_are_given(text, law):
    assert np.isfinite(pz.propagate(pz.Model(text), {"x": law}, 4096).std)


@pytest.mark.parametrize(
    ("text", "moments"),
    [
        ("1/(x*x + y*y)", 0),
        ("1/(x*x + x*y + y*y)", 0),
        ("1/((x - y)**2 + (y - z)**2)", 0),
        ("1/(x*x + y*y + z*z)**2", 0),
        ("1/(x*x + y*y + z*z)", 1),
        ("1/hypot(x, y)", 1),
        ("1/sqrt(x*x + y*y + z*z)", 2),
        ("1/(x*x + y*y + 0.001)", 2),
    ],
)
def test_a_pole_that_several_inputs_must_meet_is_found_in_every_row(text, moments):
    model, random = pz.Model(text), np.random.default_rng(0)
    inputs = {
        name: pz.Normal(random.uniform(-1, 1, 50), random.uniform(0.7, 1.5, 50)) for name in model.inputs
    }
    lacking = missing(Problem(model, inputs)) or np.zeros((2, 50))
    assert (2 - np.sum(lacking, axis=0)).tolist() == [moments] * 50


def test_moments_are_judged_row_by_row_and_without_guards():
    with pytest.warns(pz.SamplingWarning, match="1 of 2 rows"):
        result = pz.propagate(MEP, MIX | {"age": [3, 28]}, 1024, outside="extrapolate")
    assert np.isnan(result.mean).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "law", "mean"),
    [
        ("x", stats.t(2), 0),
        ("x", stats.pareto(1.8), 2.25),
        ("x*x", stats.t(3), 3),
        ("2**x", pz.Gamma(2, 1), (1 - math.log(2)) ** -2),
        ("x**-0.6", pz.Uniform(0, 1), 2.5),
        ("1/x", pz.Gamma(1.8, 1), 1.25),
    ],
)
def test_a_mean_may_exist_without_a_variance(text, law, mean):
    with pytest.warns(pz.SamplingWarning, match="so std is NaN"):
        result = pz.propagate(pz.Model(text), {"x": law}, 2**20, quantiles=())
    assert np.isnan(result.std)
    assert result.mean == pytest.approx(mean, rel=0.04, abs=0.01)


@pytest.mark.parametrize(
    ("text", "law", "moments"),
    [
        # These outgrow a slow tail within 20 sd.
        ("exp(x)", stats.t(30), 0),
        ("exp(-x/100)", stats.t(20), 0),
        ("exp(x/1000)", stats.pareto(10), 0),
        ("exp(x/100)", stats.zipf(6), 0),
        ("exp(x/20)", pz.LogNormal(30, 9), 0),
        ("exp(1/x)", pz.LogNormal(1, 0.4), 0),
        ("1/exp(-x)", pz.LogNormal(1, 0.4).truncate(0.5), 0),
        ("exp(x/100)", pz.Weibull(0.4, 1), 0),
        ("exp(x)", pz.Normal(0, pz.LogNormal(1, 0.4)), 0),
        ("exp(y/sqrt(x))", pz.Gamma(15, 1 / 15), 0),
        ("y*exp(x)", stats.t(30), 0),
        ("where(y > 1, exp(x), 0)", stats.t(30), 0),
        # These do so only further out, which does not count.
        ("exp(-x/100)", stats.t(300), 2),
        ("exp(x/1000)", stats.pareto(50), 2),
        ("exp(1/x)", pz.LogNormal(1, 0.1), 2),
        ("1/exp(-x)", pz.LogNormal(1, 0.1).truncate(0.5), 2),
        ("exp(x/100)", pz.Weibull(0.8, 1), 2),
        # The k-th moment of exp(x) needs k times the scale of an exponential tail to be under 1.
        ("exp(x)", pz.Gamma(50, 1.1), 0),
        ("exp(x)", pz.Gamma(50, 0.6), 1),
        ("exp(x)", pz.Gamma(50, 0.3), 2),
        ("exp(x)", stats.gamma(0.5, scale=0.55), 1),
        ("exp(x)", stats.gamma(3, scale=0.45), 2),
        ("exp(0.4*x)", stats.geom(0.5), 1),
        ("exp(0.2*x)", stats.geom(0.5), 2),
        # Student's t has the moments of order under its degrees of freedom.
        ("x**31", stats.t(30), 0),
        ("x**16", stats.t(30), 1),
        ("x**14", stats.t(30), 2),
        ("x**5", stats.t(10), 1),
        ("x", stats.zipf(2.5), 1),
        # The mean of exp(c*x*y) is 1/sqrt(1 - c²), and no one axis shows its growth.
        ("30 + z - exp(x*y - 7)", STANDARD, 0),
        ("30 + z - exp(0.6*x*y - 7)", STANDARD, 1),
        ("exp(0.4*x*y)", STANDARD, 2),
        ("exp((u + w + x + y + z)**2/18)", STANDARD, 1),
        ("exp((u + w + x + y + z)**2/22)", STANDARD, 2),
        ("1/exp(-x*x)", STANDARD, 0),
        # These overflow on the way or have a bound, and have every moment that is asked for.
        ("log(1 + exp(x))", stats.t(30), 2),
        ("exp(x)/(1 + exp(x))", stats.t(3), 2),
        ("min(exp(x), 100)", stats.t(30), 2),
        ("y/7**x", pz.LogNormal(0.5, 0.02), 2),
        ("x**8", pz.LogNormal(1, 1), 2),
        ("exp(x)", pz.Gamma(3, 2).truncate(0, 30), 2),
        ("exp(x)", pz.Weibull(1.5, 1), 2),
        ("exp(x)", stats.poisson(2), 2),
        ("exp(x)", stats.beta(2, 3), 2),
    ],
)
def test_the_far_tails_decide_how_many_moments_exist(text, law, moments):
    model = pz.Model(text)
    verdict = missing(Problem(model, dict.fromkeys(model.inputs, STANDARD) | {"x": law}))
    assert (2 if verdict is None else 2 - np.sum(verdict)) == moments


@pytest.mark.parametrize(("rate", "mean", "cov"), [(0.05, 30, 0.05), (0.05, 30, 0.15), (1, 1, 0.1)])
def test_a_gentle_exponential_of_a_lognormal_has_its_useful_moments(rate, mean, cov):
    scores, sigma = np.linspace(-12, 12, 481), math.sqrt(math.log1p(cov**2))
    values, weights = np.exp(rate * mean * np.exp(sigma * scores - sigma**2 / 2)), stats.norm.pdf(scores)
    true_mean = np.average(values, weights=weights)
    true_std = math.sqrt(np.average((values - true_mean) ** 2, weights=weights))
    result = pz.propagate(pz.Model(f"exp({rate}*x)"), {"x": pz.LogNormal(mean, mean * cov)})
    assert (result.mean, result.std) == pytest.approx((true_mean, true_std), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "law", "std"),
    [
        ("x", stats.pareto(2.1), stats.pareto(2.1).std()),
        ("exp(x)", pz.Gamma(3, 0.45), (1e3 - 0.55**-6) ** 0.5),
    ],
)
def test_a_std_that_lies_past_the_end_of_a_table_has_an_honest_error(text, law, std):
    with pytest.warns(pz.SamplingWarning, match="rarer than 1e-15"):
        result = pz.propagate(pz.Model(text), {"x": law}, quantiles=())
    assert abs(result.std - std) < 2 * result.stderr.std < 0.4 * std
    assert not result.converged


def test_far_tails_are_judged_row_by_row_and_with_correlations():
    inputs = {"x": stats.gamma([2, 30, 30]), "rate": np.array([0.3, 0.6, -2])}
    assert missing(Problem(pz.Model("exp(rate*x)"), inputs)).variance.tolist() == [False, True, False]
    product, inputs = pz.Model("exp(0.3*x*y)"), dict.fromkeys("xy", STANDARD)
    verdict = missing(Problem(product, inputs, {("x", "y"): np.array([0.5, 0.8, -0.8])}))
    assert verdict.variance.tolist() == [False, True, False]


@pytest.mark.parametrize("seed", range(10))
def test_the_verdict_is_the_same_for_every_seed(seed):
    with pytest.warns(pz.SamplingWarning, match="1 of 2 rows"):
        result = pz.propagate(pz.Model("1/x"), {"x": pz.Normal([4.3, 7], 1)}, 256, seed=seed)
    assert np.isnan(result.mean).tolist() == [True, False]


def test_a_pole_is_as_far_as_its_nearest_point():
    inputs = dict.fromkeys("abcd", STANDARD) | {"gap": np.array([10.5, 11.5])}
    verdict = missing(Problem(pz.Model("1/(gap + a + b + c + d)"), inputs))
    assert verdict.mean.tolist() == [True, False]


def test_a_pole_may_be_reached_through_an_earlier_error_or_a_bound_input():
    chain = pz.Model("x", error=0.2).then(pz.Model("1 / (s - 8)"))
    assert missing(Problem(chain, {"x": 10})).mean.all()
    assert missing(Problem(chain, {"x": 10}, model_error=False)) is None
    assert missing(Problem(pz.Model("x").with_inputs(x="1/y"), {"y": STANDARD})).mean.all()


@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "tanh", "abs"])
@settings(max_examples=30)
@given(ends=st.lists(st.floats(-3, 3), min_size=4, max_size=4), power=st.sampled_from([-3, -2, 2, 3, 0.5]))
def test_interval_bounds_hold_every_value(name, ends, power):
    text = f"{name}(x) * y - min(x, y)**{power} + x / (y*y + 1)"
    x, y = Interval.around(*ends[:2]), Interval.around(*ends[2:])
    root = Formula(text).root
    low, high = bounds([root], {"x": x, "y": y})[root]
    values = pz.Model(text)(x=np.linspace(*x, 9)[:, None], y=np.linspace(*y, 9), outside="extrapolate")
    values = values[np.isfinite(values)]
    margin = 1e-9 * (1 + np.abs(values))
    assert not np.any(values < low - margin)
    assert not np.any(values > high + margin)
