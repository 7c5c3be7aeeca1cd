"""Sobol indices and Shapley effects."""

import _thread
import itertools
import json
import math
import threading

import numpy as np
import pytest
from scipy import stats

import pozzolan as pz

NORMAL, UNIT = pz.Normal(0, 1), pz.Uniform(0, 1)
XY = {"x": NORMAL, "y": NORMAL}
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": pz.Uniform(15, 25)}
# Variances: 4 from x, 1 from y, and 9 from y with z.
INTERACTING = pz.Model("2*x + y + 3*y*z"), XY | {"z": NORMAL}
FIRST, TOTAL, EFFECTS = np.array([[4, 1, 0], [4, 10, 9], [4, 5.5, 4.5]]) / 14

either = pytest.mark.parametrize("analyse", [pz.sensitivity, pz.shapley])


def values(shares):
    return np.array(list(shares.values()))


def main_shares(result):
    return result.total if hasattr(result, "total") else result.effects


def test_published_indices_are_met_by_default(shared):
    cases = [c for c in json.loads((shared / "cases/uncertainty.json").read_text()) if c["kind"] == "sobol"]
    assert cases
    for case in cases:
        inputs = {k: getattr(stats, v["dist"])(*v["args"], **v["kwds"]) for k, v in case["inputs"].items()}
        result = pz.sensitivity(pz.Model(case["formula"]), inputs)
        for kind, expected in case["expected"].items():
            for name, index in expected.items():
                miss = abs(getattr(result, kind)[name] - index)
                assert miss < min(0.01, 4 * getattr(result.stderr, kind)[name] + case["tolerance"])


def test_standard_errors_match_the_misses():
    misses = []
    for seed in range(100):
        sobol, effects = (
            pz.sensitivity(*INTERACTING, 4000, seed=seed),
            pz.shapley(*INTERACTING, 4000, seed=seed),
        )
        found = np.hstack(
            [values(sobol.first) - FIRST, values(sobol.total) - TOTAL, values(effects.effects) - EFFECTS]
        )
        errors = map(values, (sobol.stderr.first, sobol.stderr.total, effects.stderr.effects))
        misses.append(found / np.hstack(list(errors)))
    assert np.abs(np.mean(misses, axis=0)).max() < 0.5
    assert np.std(misses, axis=0) == pytest.approx(1, abs=0.3)


def linear_gaussian_effects(slopes, covariance):
    count, variance = len(slopes), slopes @ covariance @ slopes

    def explained(known):
        shared = (covariance @ slopes)[known]
        return shared @ np.linalg.solve(covariance[np.ix_(known, known)], shared) if known else 0

    effects = np.zeros(count)
    for k, size in itertools.product(range(count), repeat=2):
        for known in itertools.combinations(set(range(count)) - {k}, size):
            gain = explained([*known, k]) - explained(list(known))
            effects[k] += gain / (count * math.comb(count - 1, size))
    return effects / variance


@pytest.mark.parametrize("count", [2, 3, 5, 9])
def test_effects_of_correlated_linear_models_match_the_closed_form(count):
    generator, names = np.random.default_rng(count), [f"x{k}" for k in range(count)]
    slopes, sds = generator.normal(size=count), generator.uniform(0.5, 2, count)
    pearson = np.corrcoef(generator.normal(size=(count, count + 3)))
    if count > 3:  # an independent input among the correlated ones
        pearson[1] = pearson[:, 1] = np.eye(count)[1]
    pairs = {(names[i], names[j]): pearson[i, j] for i in range(count) for j in range(i) if pearson[i, j]}
    model = pz.Model(" + ".join(f"{slope}*{name}" for slope, name in zip(slopes, names, strict=True)))
    result = pz.shapley(
        model, {k: pz.Normal(5, sd) for k, sd in zip(names, sds, strict=True)}, correlation=pairs
    )
    miss = np.abs(values(result.effects) - linear_gaussian_effects(slopes, pearson * np.outer(sds, sds)))
    assert (miss < np.minimum(0.005, 4 * values(result.stderr.effects))).all()
    assert values(result.effects).sum() == pytest.approx(1, abs=1e-12)


def test_correlated_inputs_are_sent_to_shapley():
    with pytest.raises(pz.PozzolanError, match=r"x, y are correlated.*pz\.shapley"):
        pz.sensitivity(pz.Model("x + y"), XY, correlation={("x", "y"): 0.5})
    independent = pz.sensitivity(pz.Model("x + y"), XY, correlation={("x", "y"): 0})
    assert independent.first["x"] == pytest.approx(0.5, abs=0.005)


@either
@pytest.mark.parametrize("formula", ["1e9 + x + 2*y", "1e200*(x + 2*y)", "1e-200*(x + 2*y)"])
def test_a_huge_mean_or_any_scale_costs_no_accuracy(analyse, formula):
    plain = analyse(pz.Model("x + 2*y"), XY).to_table()
    for column, figures in analyse(pz.Model(formula), XY).to_table().items():
        assert figures == pytest.approx(plain[column], abs=1e-6)


@either
@pytest.mark.parametrize("formula", ["0*x + 0*y + 0.1", "sin(x)**2 + cos(x)**2 + 0*y", "(x + y) - x - y"])
def test_a_constant_result_is_refused_and_rounding_is_not_ranked(analyse, formula):
    with pytest.raises(pz.PozzolanError, match="does not vary"):
        analyse(pz.Model(formula), {"x": UNIT, "y": NORMAL})


def test_a_variance_made_by_a_few_draws_is_not_trusted():
    for seed in range(10):
        result = pz.sensitivity(pz.Model("where(x > 3.7, 1, 0) + 0*y"), XY, 2**15, seed=seed)
        assert abs(result.first["x"] - 1) < 4 * result.stderr.first["x"]
    with pytest.warns(pz.SamplingWarning, match="a few draws"):
        pz.sensitivity(pz.Model("exp(3*x) + y"), XY)


@either
def test_a_variance_that_does_not_exist_is_refused(analyse):
    for formula, law in ("1/x + y", NORMAL), ("x + y", stats.cauchy()):
        with pytest.raises(pz.PozzolanError, match="moments do not exist"):
            analyse(pz.Model(formula), {"x": law, "y": NORMAL})
    assert main_shares(analyse(pz.Model("sin(x)/x + 0*y"), XY))["x"] == pytest.approx(1, abs=0.005)


@either
@pytest.mark.parametrize("mean", [1, 4.6])
def test_undefined_draws_are_an_error_however_rare(analyse, mean):
    with pytest.raises(pz.UndefinedError, match=r"sqrt\(x\), through the input 'x'"):
        analyse(pz.Model("sqrt(x) + y"), {"x": pz.Normal(mean, 1), "y": NORMAL}, 2**21)


@either
def test_validity_is_judged_as_in_propagate(analyse):
    nlr = pz.models.mortar_nlr
    with pytest.warns(pz.OutsideWarning, match="w_c"):
        result = analyse(nlr, MIX | {"w_c": 45})
    assert np.isnan(values(main_shares(result))).all()
    assert "outside its range" in result.notes
    with pytest.raises(pz.OutsideError):
        analyse(nlr, MIX | {"w_c": 45}, outside="raise")
    with pytest.warns(pz.OutsideWarning, match="fly_ash"):
        result = analyse(nlr, MIX | {"fly_ash": pz.Normal(6, 6)})
    assert result.outside_share == pytest.approx(stats.norm.cdf(-1), abs=0.01)


@either
def test_model_error_is_one_input(analyse):
    chain = pz.models.mortar_nlr.then(pz.models.flexural_hill)
    assert list(main_shares(analyse(chain, MIX))) == ["w_c", "fly_ash", "model_error"]
    assert "model_error" not in main_shares(analyse(chain, MIX, model_error=False))


def test_model_error_takes_the_share_of_a_factor():
    # x·e has variance 0.01 from x, 0.04 from e, and 0.0004 from both.
    result = pz.sensitivity(pz.Model("x"), {"x": pz.Normal(1, 0.1)}, model_error=0.2)
    assert result.first == pytest.approx({"x": 0.01 / 0.0504, "model_error": 0.04 / 0.0504}, abs=0.004)


@either
def test_entries_that_feed_a_formula_are_the_inputs(analyse):
    result = analyse(pz.Model("a + b"), {"a": "3*x", "b": "4*y", **XY})
    assert main_shares(result) == pytest.approx({"x": 0.36, "y": 0.64}, abs=0.004)


@either
def test_threads_do_not_change_a_bit(analyse):
    results = [analyse(*INTERACTING, 100_003, threads=threads).to_dict() for threads in (1, 2, 7)]
    assert results[0] == results[1] == results[2] != analyse(*INTERACTING, 100_003, seed=1).to_dict()


@either
def test_a_long_run_reports_progress_and_stops_at_ctrl_c(analyse):
    done = []
    analyse(*INTERACTING, progress=done.append)
    assert done == sorted(done) and done[-1] == 1
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        analyse(*INTERACTING, 2**36)


@either
@pytest.mark.parametrize(
    ("change", "n", "message"),
    [({"y": [1, 2]}, None, "one case"), ({"y": np.nan}, None, "'y' is NaN"), ({}, 3, "from 64 to")],
)
def test_bad_input_is_named(analyse, change, n, message):
    with pytest.raises(pz.PozzolanError, match=message):
        analyse(pz.Model("x + y"), XY | change, n)


def test_a_result_prints_the_weightiest_input_first():
    lines = repr(pz.sensitivity(*INTERACTING)).splitlines()
    assert lines[1].split() == ["input", "first", "total"]
    assert [line.split()[0] for line in lines[2:]] == ["y", "z", "x"]


def test_many_inputs_in_correlated_pairs_share_as_the_pairs_do():
    names = [f"x{k}" for k in range(40)]
    model = pz.Model(" + ".join(f"{1 - k % 2}*{name}" for k, name in enumerate(names)))
    pairs = dict.fromkeys(zip(names[::2], names[1::2], strict=True), 0.8)
    result = pz.shapley(model, dict.fromkeys(names, NORMAL), correlation=pairs)
    expected = np.tile([1 - 0.8**2 / 2, 0.8**2 / 2], 20) / 20
    assert (np.abs(values(result.effects) - expected) < 4.5 * values(result.stderr.effects)).all()
    assert values(result.stderr.effects).max() <= 0.001


def test_inputs_that_move_as_one_share_their_effect_equally():
    inputs = dict.fromkeys("abc", pz.Normal(0, 1))
    effects = pz.shapley(pz.Model("a + b + c"), inputs, correlation={("a", "b"): 1}).effects
    assert effects == pytest.approx({"a": 0.4, "b": 0.4, "c": 0.2}, abs=0.004)


def test_each_of_several_results_shares_its_variance_among_its_own_inputs():
    results = {"sum": pz.Model("x + 2*y"), "alone": pz.Model("y + z")}
    found = pz.sensitivity(results, dict.fromkeys("xyz", pz.Normal(0, 1)))
    assert found["sum"].first == pytest.approx({"x": 0.2, "y": 0.8}, abs=0.003)
    assert found["alone"].total == pytest.approx({"y": 0.5, "z": 0.5}, abs=0.003)
    assert found.to_table()["result"] == ["sum", "sum", "alone", "alone"]


def test_results_that_share_their_inputs_have_the_indices_that_each_has_alone():
    nlr, mix = pz.models.mortar_nlr, {"w_c": pz.Normal(0.45, 0.02), "fly_ash": pz.Uniform(15, 25)}
    results = {"early": nlr.with_inputs(age=3), "late": nlr.with_inputs(age=28)}
    results["splitting"] = results["late"].then(pz.Model("0.3 * strength**0.67", error=0.1))
    for name, together in pz.sensitivity(results, mix).items():
        alone = pz.sensitivity(results[name], mix)
        assert together.first == pytest.approx(alone.first, abs=0.004)
        assert together.total == pytest.approx(alone.total, abs=0.004)


def test_a_result_that_is_slow_to_settle_goes_on_without_the_others():
    results = {"quick": pz.Model("x + 2*y"), "slow": pz.Model("exp(0.8*x + 0.8*y)")}
    found = pz.sensitivity(results, dict.fromkeys("xy", pz.Normal(0, 1)))
    assert found["quick"].n < 2**17 < found["slow"].n
    assert found["quick"].first["y"] == pytest.approx(0.8, abs=0.003)
    assert found["slow"].first["y"] == pytest.approx(np.expm1(0.64) / np.expm1(1.28), abs=0.004)


def test_results_may_take_different_columns_of_a_paired_sample():
    rows = pz.Empirical.paired({"x": [1, 2, 4], "y": [5, 3, 9]})
    found = pz.sensitivity({"both": pz.Model("x + y"), "one": pz.Model("x")}, rows)
    assert found["both"].total == pytest.approx({"x & y": 1}, abs=0.005)
    assert found["one"].total == pytest.approx({"x": 1}, abs=0.005)
