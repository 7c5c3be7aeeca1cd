"""Several results at once, against closed forms."""

import pickle
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import pozzolan as pz
from pozzolan.montecarlo.joint import several

NLR = pz.models.mortar_nlr
AGES = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
MIX = {"w_c": pz.Normal(0.45, 0.02), "fly_ash": 20}
STANDARD = pz.Normal(0, 1)
UNIT = pz.ModelError(rmse=1, additive=True)
NORMAL = stats.norm


def both_below(a, b, rho):
    """P(X < a and Y < b) for standard normals, with its digits in the tails."""

    def density(x):
        return NORMAL.pdf(x) * NORMAL.cdf((b - rho * x) / np.sqrt(1 - rho**2))

    return integrate.quad(density, a - 10, a, epsabs=0)[0]


def assert_accurate(result, exact):
    allowed = np.clip(0.02 * np.minimum(exact, 1 - exact), 2e-8, 1e-3)
    assert np.all(np.abs(result.probability - exact) <= 3 * allowed), (result.probability, exact)
    assert np.all(result.stderr.probability <= 1.1 * allowed)


def pair(kind, rho):
    """Two standard normal results with a correlation, made in one of several ways."""
    if kind == "errors":
        models = {name: pz.Model("x", error=UNIT, name=name) for name in "ab"}
        return models, {"x": 0}, {"error_correlation": rho}
    if kind == "inputs":
        models = {"a": pz.Model("x"), "b": pz.Model("y")}
        return models, {"x": STANDARD, "y": STANDARD}, {"correlation": {("x", "y"): rho}}
    error, sign = replace(UNIT, rmse=(1 - abs(rho)) ** 0.5), np.sign(rho)
    second = pz.Model(f"{sign}*x + z") if kind == "mixed" else pz.Model(f"{sign}*x", error=error, name="b")
    inputs = {"x": pz.Normal(0, abs(rho) ** 0.5)} | (
        {"z": pz.Normal(0, error.rmse)} if kind == "mixed" else {}
    )
    return {"a": pz.Model("x", error=error), "b": second}, inputs, {"error_correlation": 0}


@pytest.mark.parametrize("kind", ["errors", "inputs", "both", "mixed"])
@pytest.mark.parametrize("rho", [-0.6, 0.5, 0.95])
def test_the_chance_that_either_fails_is_right_in_both_tails(kind, rho):
    models, inputs, options = pair(kind, rho)
    first = np.array([-4.9, -4.9, -3, -3, -1, 0, 1, 1.9, 2.2 if rho < 0 else 3.5])
    second = first + np.array([0, -0.3, 0.2, -3, 0.1, 0, -0.5, -1, -1.5])
    result = pz.propagate(models, inputs, below={"a": first, "b": second}, **options)
    exact = NORMAL.cdf(first) + NORMAL.cdf(second) - np.vectorize(both_below)(first, second, rho)
    assert_accurate(result, exact)
    assert_allclose(result.correlation["b", "a"], rho, atol=4e-3)


@pytest.mark.parametrize("error", [None, UNIT])
def test_a_near_certain_failure_keeps_the_digits_of_its_complement(error):
    models = {name: pz.Model(name, error=error) for name in "abc"}
    inputs = dict.fromkeys("abc", 0 if error else STANDARD)
    result = pz.propagate(models, inputs, below=dict.fromkeys("abc", 2.3))
    assert_accurate(result, 1 - NORMAL.sf(2.3) ** 3)


@pytest.mark.parametrize("error", [None, UNIT])
@pytest.mark.parametrize("beta", [1, 4.8])
def test_a_demand_may_have_two_sides(error, beta):
    models = {name: pz.Model(name, error=error) for name in "ab"}
    inputs = dict.fromkeys("ab", 0 if error else STANDARD)
    limits = {"below": {"a": 0.3 - beta, "b": -beta}, "above": {"b": beta + 0.1}}
    result = pz.propagate(models, inputs, **limits, error_correlation=0)
    assert_accurate(result, 1 - NORMAL.sf(0.3 - beta) * (NORMAL.cdf(beta + 0.1) - NORMAL.cdf(-beta)))


@pytest.mark.parametrize("across", [None, "min", "mean"])
def test_opposite_demands_with_unknown_errors_never_fail_together(across):
    models = {name: pz.Model("x", error=UNIT, name=name) for name in "ab"}
    result = pz.propagate(models, {"x": [0]}, below={"a": -1}, above={"b": 0.8}, across=across)
    assert_accurate(result, NORMAL.cdf(-1) + NORMAL.sf(0.8))
    assert "safe side" in result.notes


@pytest.mark.parametrize("options", [{}, {"n": 2**16}, {"across": "min"}, {"across": "sum"}])
@pytest.mark.parametrize("low", [-20, -0.8, 0.7])
def test_a_second_threshold_keeps_the_safe_side(low, options):
    models = {name: pz.Model("x", error=UNIT, name=name) for name in "ab"}
    result = pz.propagate(models, {"x": [0]}, below={"a": -1, "b": low}, above={"b": 0.8}, **options)
    assert_accurate(result, min(NORMAL.cdf(-1) + NORMAL.cdf(low) + NORMAL.sf(0.8), 1))
    assert "safe side" in result.notes


def test_known_correlations_still_count_beside_a_result_with_two_thresholds():
    models = {name: pz.Model("x", error=UNIT, name=name) for name in "abc"}
    limits = {"below": dict.fromkeys("abc", -1.5), "above": {"c": 2}}
    result = pz.propagate(models, {"x": 0}, **limits, error_correlation={("a", "b"): 0.7})
    assert_accurate(result, 3 * NORMAL.cdf(-1.5) - both_below(-1.5, -1.5, 0.7) + NORMAL.sf(2))


@pytest.mark.parametrize("beta", [1, 4.7])
def test_results_that_share_their_error_fail_together(beta):
    model = pz.Model("x", error=UNIT)
    for other, limit in ((model, 0.1 - beta), (model.then(pz.Model("2*y")), 0.2 - 2 * beta)):
        result = pz.propagate({"a": model, "b": other}, {"x": 0}, below={"a": -beta, "b": limit})
        assert_accurate(result, NORMAL.cdf(0.1 - beta))
        assert result.notes == ""


@pytest.mark.parametrize("level", [0.1, 1e-6])
def test_students_whole_tail_counts(level):
    error = pz.ModelError(cov=0.05, dof=4)
    models = {name: pz.Model("x", error=error, name=name) for name in "ab"}
    sigma = np.log1p(0.05**2) ** 0.5
    limit = 10 * np.exp(sigma * stats.t(4).ppf(level) - sigma**2 / 2)
    result = pz.propagate(models, {"x": 10}, below={"a": limit, "b": limit}, error_correlation=0.8)
    assert_accurate(result, 2 * level - both_below(NORMAL.ppf(level), NORMAL.ppf(level), 0.8))


def test_failures_in_two_regions_are_both_weighed():
    models = {"a": pz.Model("x"), "b": pz.Model("-abs(x)")}
    result = pz.propagate(models, {"x": STANDARD}, below={"a": -3.5, "b": -3.75})
    assert_accurate(result, NORMAL.cdf(-3.5) + NORMAL.cdf(-3.75))


def test_two_ages_of_a_published_equation_agree_with_quadrature():
    result = pz.propagate(AGES, MIX, below={"early": 20, "late": 30})
    scores, weights = np.polynomial.hermite_e.hermegauss(20)
    passes = weights / weights.sum()
    for age, limit in ((7, 20), (28, 30)):
        sigma = np.log1p((NLR.error_std(0.45, age, 20) / NLR(0.45, age, 20)) ** 2) ** 0.5
        passes = passes * NORMAL.sf(np.log(limit / NLR(0.45 + 0.02 * scores, age, 20)) / sigma + sigma / 2)
    assert_accurate(result, 1 - passes.sum())
    alone = pz.propagate(AGES["late"], MIX, below=30)
    assert result["late"].to_dict() == pytest.approx(alone.to_dict(), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("rho", [-1, -0.95, -0.4, 0, 0.7, 0.95, 0.99, 1])
@pytest.mark.parametrize("side", ["below", "above"])
def test_smooth_results_get_their_joint_chance_from_the_points_that_they_share(rho, side, monkeypatch):
    slower_way = Mock(wraps=several.any_failure)
    monkeypatch.setattr(several, "any_failure", slower_way)
    models = {"a": pz.Model("x + 0.5*y", error=UNIT), "b": pz.Model("x + 0.4*y", error=UNIT)}
    inputs, sds = dict.fromkeys("xy", pz.Normal(0, 0.2)), np.sqrt([1.05, 1.0464])
    first, second = np.array([-4.6, -3, -3, -1, -0.5]), np.array([-4.3, -3.5, -1, -1.5, -1])
    limits = {"below": {"a": first * sds[0]}}
    sign = 1 if side == "below" else -1
    limits.setdefault(side, {})["b"] = sign * second * sds[1]
    result = pz.propagate(models, inputs, **limits, error_correlation=rho)
    whole = sign * (rho + 0.048) / sds.prod()
    exact = NORMAL.cdf(first) + NORMAL.cdf(second) - np.vectorize(both_below)(first, second, whole)
    assert_accurate(result, exact)
    assert np.all(np.abs(result.probability - exact) <= 3 * result.stderr.probability)
    left = slower_way.call_args.args[2] if slower_way.called else []
    assert len(left) == 5 if rho == 0.99 else {1, 2}.isdisjoint(left)


def test_a_constant_and_a_linear_result_are_exact_in_the_shared_pass(monkeypatch):
    monkeypatch.setattr(several, "any_failure", Mock(side_effect=AssertionError))
    ash = np.linspace(10, 40, 11)
    costs = {"fixed": pz.Model("50 - fly_ash/5"), "linear": pz.Model("(fly_ash - 3*w_c)/2 - 4*w_c*fly_ash")}
    mix, limits = MIX | {"fly_ash": ash}, {"early": 20, "late": 30}
    result = pz.propagate(AGES | costs, mix, below=limits, above={"fixed": 46.2})
    fixed, linear = result["fixed"], result["linear"]
    assert_allclose([fixed.mean, fixed.quantile(0.05)], [50 - ash / 5] * 2, rtol=1e-15)
    assert_array_equal(fixed.probability, ash < 19)
    assert not np.any([fixed.std, *fixed.stderr.to_dict().values()])
    exact = NORMAL(costs["linear"](fly_ash=ash, w_c=0.45), 0.02 * (1.5 + 4 * ash))
    assert_allclose([linear.std, linear.quantile(0.05)], [exact.std(), exact.ppf(0.05)], rtol=1e-6)
    assert_allclose(
        result.probability, np.maximum(pz.propagate(AGES, mix, below=limits).probability, ash < 19)
    )
    assert {each.n.max() for each in result.values()} == {32}


@pytest.mark.parametrize(
    ("formula", "std"), [("x*y", 1), ("x*x", 2**0.5), ("x/(20 + y)", 0.050189), ("abs(x)", 0.60281)]
)
def test_a_result_that_is_not_linear_is_not_taken_for_normal(formula, std):
    models = {"a": pz.Model("x + y", error=UNIT), "b": pz.Model("x - y"), "c": pz.Model(formula)}
    result = pz.propagate(models, {"x": STANDARD, "y": STANDARD})["c"]
    assert result.n > 64
    assert result.std == pytest.approx(std, abs=3 * result.stderr.std + 1e-5)


def test_results_with_the_same_small_earlier_error_share_their_points():
    first = pz.Model("x", error=replace(UNIT, rmse=0.005, dof=30))
    models = {name: first.then(pz.Model(f"{k}*s", error=UNIT)) for k, name in enumerate("ab", 1)}
    result = pz.propagate(models, {"x": pz.Normal(0, 0.1)}, below={"a": -1, "b": -2})
    variance = 0.01 + 0.005**2 * 30 / 28
    sds = np.sqrt(1 + variance * np.array([1, 4]))
    a, b = -1 / sds[0], -2 / sds[1]
    assert_accurate(result, NORMAL.cdf(a) + NORMAL.cdf(b) - both_below(a, b, 2 * variance / sds.prod()))
    for each, sd in zip(result.values(), sds, strict=True):
        assert each.std == pytest.approx(sd, abs=2 * each.stderr.std)
    assert result["b"].n == 32


def any_given_one(passing, low=-9, high=9):
    """One minus the chance that a standard normal x is within bounds, and that the others pass given it."""
    inside = integrate.quad(lambda x: NORMAL.pdf(x) * (1 - passing(x)), low, high, epsabs=0)[0]
    return NORMAL.cdf(low) + NORMAL.sf(high) + inside


@pytest.mark.parametrize("third", ["x", "exp(x)"])
@pytest.mark.parametrize(
    ("beta", "low", "high"), [(1, -1.5, 9), (1.5, -2, 1), (3, -0.5, 9), (4.8, -4.7, 4.9)]
)
def test_a_demand_with_no_error_joins_those_that_have_one(third, beta, low, high):
    models = {name: pz.Model("0.3*x", error=UNIT, name=name) for name in "ab"} | {"c": pz.Model(third)}
    below = {"a": -beta, "b": -beta, "c": models["c"](low)}
    result = pz.propagate(models, {"x": STANDARD}, below=below, above={"c": models["c"](high)})
    assert_accurate(result, any_given_one(lambda x: NORMAL.cdf(beta + 0.3 * x) ** 2, low, high))


@pytest.mark.parametrize("beta", [0.5, 2, 4.7])
def test_an_error_is_integrated_given_one_that_a_later_stage_takes(beta):
    early, late = (pz.Model("x", error=UNIT, name=name) for name in "ab")
    models = {"early": early, "late": late, "derived": late.then(pz.Model("s", error=UNIT))}
    below = {"early": -beta, "late": -beta, "derived": -1.4 * beta}
    result = pz.propagate(models, {"x": 0}, below=below, error_correlation={("early", "late"): 0.8})
    exact = any_given_one(lambda e: NORMAL.cdf((beta + 0.8 * e) / 0.6) * NORMAL.cdf(1.4 * beta + e), -beta)
    assert_accurate(result, exact)


@pytest.mark.parametrize("n", [None, 2**14])
def test_no_error_correlation_changes_a_results_own_distribution(n):
    first = pz.Model("x", error=UNIT)
    models = {"first": first, "derived": first.then(pz.Model("s", error=UNIT))}
    result = pz.propagate(models, {"x": 0}, n, error_correlation=0.6)
    assert result["derived"].std == pytest.approx(2**0.5, rel=0.01)
    with pytest.raises(pz.InputError, match="one is worked out from the other"):
        pz.propagate(models, {"x": 0}, n, error_correlation={("first", "derived"): 0.6})


@pytest.mark.parametrize("beta", [0.5, 2, 4.7])
def test_three_errors_may_all_go_together(beta):
    models = {name: pz.Model("x", error=UNIT, name=name) for name in "abc"}
    result = pz.propagate(models, {"x": 0}, below=dict.fromkeys(models, -beta), error_correlation=0.64)
    assert_accurate(result, any_given_one(lambda e: NORMAL.cdf((beta + 0.8 * e) / 0.6) ** 3))


def test_a_sum_of_chances_near_one_needs_no_digits_of_its_complement():
    slump = pz.Model("900*w_c^2.5 + fly_ash", error=0.15)
    mix = {"w_c": pz.Normal(np.linspace(0.5, 0.55, 200), 0.02), "fly_ash": 30}
    below = {"early": 20, "late": 30, "slump": 110}
    result = pz.propagate(AGES | {"slump": slump}, mix, below=below, above={"slump": 230})
    assert np.any((result.probability > 0.99) & (result.probability < 1))
    assert result.converged.all()


@pytest.mark.parametrize("n", [None, 256])
@pytest.mark.parametrize("model", [AGES, AGES | {"ash": pz.Model("fly_ash^2*w_c")}, AGES["late"]])
def test_a_result_does_not_see_later_changes_to_the_arrays(model, n):
    def late_figures(spoil):
        w_c, ash, limit = np.array([0.45, 0.5, 2]), np.array([20.0, 30, 20]), np.full(3, 30.0)
        below = {"late": limit} if isinstance(model, dict) else limit
        with pytest.warns(pz.OutsideWarning):
            result = pz.propagate(model, {"w_c": pz.Normal(w_c, 0.02), "fly_ash": ash}, n, below=below)
        if spoil:
            w_c[:], ash[:], limit[:] = 0.4, 200, 0
        if not isinstance(model, dict):
            return result.notes, result.below
        return (
            *(each.notes for each in result.values()),
            result["late"].below,
            result.correlation["early", "late"],
        )

    np.testing.assert_equal(late_figures(spoil=True), late_figures(spoil=False))


def test_results_that_rise_in_different_directions_are_each_as_accurate_as_alone():
    models = {
        "a": pz.Model("x", error=UNIT),
        "b": pz.Model("y", error=UNIT),
        "c": pz.Model("abs(x)", error=UNIT),
    }
    sds = np.array([0.01, 0.1, 0.5, 2])
    inputs = {"x": pz.Normal(3, sds), "y": pz.Normal(0, sds)}
    result = pz.propagate(models, inputs, below={"a": 3 - 4 * np.hypot(1, sds), "b": -4 * np.hypot(1, sds)})
    for name in "ab":
        assert_accurate(result[name], NORMAL.cdf(-4))
    assert_accurate(result, 1 - NORMAL.cdf(4) ** 2)
    assert_allclose(result["c"].mean, stats.foldnorm(3 / sds, scale=sds).mean(), rtol=3e-3)


def test_a_stage_has_one_error_in_the_rows_where_its_inputs_are_equal():
    inputs, limits = {"w_c": 0.45, "age": [28, 29], "fly_ash": 20}, {"a": 30, "b": 29}
    result = pz.propagate({"a": AGES["late"], "b": NLR}, inputs, below=limits)
    a, b = result["a"].probability, result["b"].probability
    assert_accurate(result, np.array([a[0], 1 - (1 - a[1]) * (1 - b[1])]))


def test_a_correlation_sees_a_rare_branch():
    models = {"a": pz.Model("x + 1000*(z > 4.5)"), "b": pz.Model("y + 1000*(z > 4.5)")}
    common = 1e6 * NORMAL.sf(4.5)
    result = pz.propagate(models, dict.fromkeys("xyz", STANDARD))
    assert result.correlation["a", "b"] == pytest.approx(common / (1 + common), abs=0.01)


def test_kept_draws_are_paired_with_each_other_and_with_the_inputs():
    result = pz.propagate(AGES, MIX, 1000, below={"early": 20, "late": 30}, keep=True)
    early, late = result["early"].samples, result["late"].samples
    assert result.probability == np.mean((early < 20) | (late < 30))
    assert result.correlation["early", "late"] == pytest.approx(np.corrcoef(early, late)[0, 1], rel=1e-9)
    exact = pz.propagate(AGES, MIX | {"fly_ash": [10, 20]}, 100, keep=True, model_error=False)["late"]
    assert_allclose(exact.samples, AGES["late"](**exact.input_samples), rtol=1e-12)


def test_a_row_has_the_same_bits_alone_and_on_any_number_of_threads():
    w_c = np.linspace(0.35, 0.6, 300)

    def run(means, threads):
        return pz.propagate(
            AGES, MIX | {"w_c": pz.Normal(means, 0.03)}, below={"early": 18, "late": 26}, threads=threads
        )

    batch, alone = run(w_c, 2), run(w_c[170], 1)
    assert_array_equal(batch.probability, run(w_c, 1).probability)
    assert (alone.probability, alone.correlation["early", "late"]) == (
        batch.probability[170],
        batch.correlation["early", "late"][170],
    )


@pytest.mark.parametrize("n", [None, 4096])
def test_a_row_outside_one_models_validity_spoils_no_other(n):
    models = {"a": pz.Model("x + e", ranges={"x": (0, 1)}), "b": pz.Model("y")}
    inputs, limits = {"x": [0, 2, np.nan], "e": STANDARD, "y": STANDARD}, {"a": 0, "b": -1}
    with pytest.warns(pz.OutsideWarning, match="For 'a': 1 of 3 rows"):
        result = pz.propagate(models, inputs, n, below=limits)
    assert np.isnan([result.probability, result["b"].mean]).tolist() == [[False, True, True], [False] * 3]
    assert pz.propagate(models, inputs, n, below=limits, outside=-1).probability[1] == 1
    assert pz.propagate(models, inputs, n, below=limits, outside=1).probability[1] == pytest.approx(
        0.1587, abs=3e-3
    )


def test_the_result_converts_prints_and_pickles():
    table = pd.DataFrame({"w_c": [0.4, 0.5], "w_c_std": 0.02, "fly_ash": 20}, ["rich", "lean"])
    result = pz.propagate(AGES, table, below={"late": 30}, wrt="w_c")
    assert result.to_frame().loc["lean", "probability"] == result["late"].probability[1]
    assert result.to_frame()["late_note"].tolist() == result["late"].notes.tolist()
    assert "early_q05" in result.to_dict()
    assert "P(any fails)" in repr(result)
    assert np.all(result["early"].gradient.mean["w_c"] < 0)
    assert_array_equal(
        pickle.loads(pickle.dumps(result)).correlation["early", "late"], result.correlation["early", "late"]
    )
    assert pz.propagate(AGES, MIX).probability is None
    with pytest.raises(KeyError, match="early, late"):
        result["erly"]


@pytest.mark.parametrize(("method", "n"), [("sobol", 250), ("random", 9001), ("lhs", 40_000)])
@pytest.mark.parametrize("limits", [{"late": 30}, {"early": 18, "late": 30}])
def test_one_run_gives_every_figure_of_the_kept_draws(method, n, limits):
    mix = {"w_c": pz.Normal(np.linspace(0.35, 0.6, 6), 0.01), "fly_ash": np.resize([20, 30, np.nan], 6)}
    result = pz.propagate(AGES, mix, n, below=limits, method=method, keep=True)
    for each in result.values():
        assert_allclose(each.mean, each.samples.mean(axis=1), rtol=1e-12)
        assert_allclose(each.quantile(0.05), np.quantile(each.samples, 0.05, axis=1), rtol=1e-12)
    fails = np.any([result[name].samples < limit for name, limit in limits.items()], axis=0)
    assert_array_equal(result.probability, fails.mean(axis=1) + 0 * mix["fly_ash"])


@pytest.mark.parametrize("mean", [1, 4.2], ids=["at once", "late"])
def test_a_result_with_an_undefined_draw_stops_alone(mean):
    models, inputs = {"root": pz.Model("sqrt(x)"), "plain": pz.Model("x")}, {"x": pz.Normal([mean, 9], 1)}
    with pytest.warns(pz.OutsideWarning, match="For 'root'"):
        result = pz.propagate(models, inputs, 2**19, below={"root": 3, "plain": 8})
    assert (
        result["plain"].quantile(0.05).tolist()
        == pz.propagate(models["plain"], inputs, 2**19).quantile(0.05).tolist()
    )
    assert_allclose(result["root"].quantile(0.5), [np.nan, 3], rtol=1e-4)
    assert_allclose(result.probability, [np.nan, 0.5], rtol=1e-4)


def test_to_a_tolerance_all_the_results_stop_together():
    result = pz.propagate(AGES, MIX, 2**20, below={"early": 15, "late": 35}, rtol=0.05, keep=True)
    assert 1024 < result["early"].n == result["late"].n < 2**20
    assert result.converged
    assert result.probability == np.mean((result["early"].samples < 15) | (result["late"].samples < 35))
