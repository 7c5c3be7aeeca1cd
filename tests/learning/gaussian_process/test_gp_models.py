import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pozzolan as pz
from pozzolan.learning.gaussian_process import inducing

MIX = {"cement": 320, "fly_ash": 70, "water": 175, "sand": 750, "age": 28}


@pytest.fixture(scope="module")
def model(concretes):
    return pz.train("gp", concretes(60), target="strength")


def test_new_batches_are_predicted_near_their_own_scatter_with_honest_intervals(concretes):
    models = [pz.train("gp", concretes(30, seed), "strength") for seed in range(5)]
    scores = pz.compare(models, concretes(400, seed=99), "strength", outside="extrapolate").to_table()
    assert models[0].report["settings"]["trend"] == "law" and models[0].report["data"]["groups"] == 30
    assert np.mean(scores["si"]) < 0.08 and 0.86 < np.mean(scores["coverage"]) < 0.94


def test_the_error_grows_away_from_the_tests_and_no_binder_is_outside(model):
    far = MIX | {"cement": 110, "fly_ash": 220, "water": 220, "sand": 1030}
    assert model.check(**far).valid
    assert model.error_std(**far) / model(**far, outside="extrapolate") > 2 * model.error_std(**MIX) / model(
        **MIX
    )
    assert "cement + fly_ash >=" in model.check(**MIX | {"cement": 90, "fly_ash": 1}).reasons


def test_it_is_an_ordinary_model(model, tmp_path):
    assert model.gradient(**MIX)["water"] == approx(
        (model(**MIX | {"water": 175.01}) - model(**MIX | {"water": 174.99})) / 0.02, rel=1e-5
    )
    result = pz.propagate(model, MIX)
    assert result.mean == approx(model(**MIX), rel=0.005) and result.std == approx(
        model.error_std(**MIX), rel=0.25
    )
    model.save(tmp_path / "gp.json")
    assert pz.load(tmp_path / "gp.json") == model
    names = {}
    exec(model.export("python"), names)
    assert names["gp"](**MIX) == approx(model(**MIX), rel=1e-9)


def test_slopes_are_finite_at_a_tested_mix(model, concretes):
    assert np.isfinite(list(model.gradient(concretes(60)).values())).all()


def test_a_category_takes_the_tables_own_labels(concretes):
    model = pz.train("gp", concretes(40, plants={"North": 1, "South": 1.3}), "strength", categories=["plant"])
    assert model(**MIX, plant="South") / model(**MIX, plant="North") == approx(1.3, rel=0.08)
    with pytest.raises(pz.InputError, match=r"'East' is not a category of 'plant'.*'North', 'South'"):
        model(**MIX, plant="East")


def test_labels_in_another_letter_case_give_the_same_model(concretes):
    clean = concretes(12, plants={"North": 1, "South": 1.3})
    typed = clean.assign(plant=clean.plant.where(clean.index % 5 > 0, clean.plant.str.lower()))
    first, second = (
        pz.train("gp", each, "strength", categories=["plant"], folds=0) for each in (clean, typed)
    )
    assert first == second and second(typed).equals(first(clean))


def test_a_given_trend_lends_its_shape_units_and_poles(lab):
    model = pz.train("gp", lab, "strength", trend=pz.models.mortar_mep)
    assert model.output.unit == "MPa" and "pole" in model.check(0.4472, 3, 20).reasons
    assert (
        model.report["settings"]["trend"] == "mortar_mep" and model.report["metrics"]["held_out"]["rmse"] < 4
    )


def test_a_trend_may_take_formulas_of_the_columns(concretes):
    trend = pz.models.mortar_nlr.with_inputs(w_c="water/(cement + ash)", fly_ash="100*ash/(cement + ash)")
    model = pz.train("gp", concretes(30).rename(columns={"fly_ash": "ash"}), "strength", trend=trend)
    assert set(model.inputs) == {"water", "cement", "ash", "age", "sand"}
    assert model.report["metrics"]["held_out"]["si"] < 0.12


def test_any_table_has_a_plain_trend():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 80))
    model = pz.train("gp", {"a": a, "b": b, "y": np.sin(2 * a) + a * b + rng.normal(0, 0.05, 80)}, "y")
    assert model.report["settings"]["trend"] == "plain" and model(a=-1, b=1) == approx(
        np.sin(-2) - 1, abs=0.1
    )


def test_one_curve_of_age_from_day_0_is_enough():
    age = np.array([0, 1, 2, 3, 5, 7, 14, 28, 56, 90])
    model = pz.train("gp", {"age": age, "heat": 300 * age / (3 + age)}, "heat")
    assert model(age=10) == approx(3000 / 13, rel=0.03)


def test_a_table_past_the_limits_is_carried_by_some_of_its_tests(concretes, monkeypatch):
    monkeypatch.setattr(inducing, "MOST_TESTS", 150)
    table = concretes(400)
    table["age"] *= np.random.default_rng(0).uniform(0.99, 1.01, len(table))
    model = pz.train("gp", table, "strength", group="mix")
    scores = pz.compare(model, concretes(1000, seed=1), "strength", outside="extrapolate")["gp"]
    assert model.report["settings"]["centres"] <= 150 and model.report["data"]["rows"] == 1200
    assert scores["si"] < 0.07 and 0.86 < scores["coverage"] < 0.94


def test_few_mixes_give_wide_intervals_or_are_refused(concretes):
    new = concretes(100, seed=99)
    covered = [
        pz.compare(pz.train("gp", concretes(5, seed), "strength"), new, "strength", outside="extrapolate")[
            "gp"
        ]
        for seed in range(8)
    ]
    assert np.mean([scores["coverage"] for scores in covered]) > 0.87
    with pytest.raises(pz.FitError, match=r"4 mixes or more.*have 2"):
        pz.train("gp", concretes(2, ages=(1, 3, 7, 14, 28, 56)), "strength")


def test_the_unit_of_the_result_does_not_matter(concretes):
    table = concretes(12)
    in_mpa, in_psi = (pz.train("gp", table.assign(strength=k * table.strength), "strength") for k in (1, 145))
    assert_allclose(in_psi(table), 145 * in_mpa(table), rtol=1e-4)
    assert_allclose(in_psi.error_std(table), 145 * in_mpa.error_std(table), rtol=1e-2)


def test_real_mixes_that_were_held_out_meet_the_targets(shared):
    table = pd.read_csv(shared / "data" / "boxcrete_mixes.csv")
    folds = (np.random.default_rng(0).permutation(154) % 5)[pd.factorize(table.mix)[0]]
    held_out = []
    for fold in range(5):
        model, own = pz.train("gp", table[folds != fold], "strength"), table[folds == fold]
        result = pz.compare(model, own, "strength", outside="extrapolate")
        held_out.append(own.assign(error=result.predicted["gp"] - own.strength, share=result.ranks["gp"]))
    tests = pd.concat(held_out)
    inside = tests.share.between(0.05, 0.95)
    assert np.sqrt(np.mean(tests.error**2)) <= 5.2 and np.mean(tests.share < 0.05) <= 0.065
    assert 0.88 <= inside.mean() <= 0.93 and inside.groupby([tests.source, tests.age]).mean().min() >= 0.82


def test_learning_again_from_the_same_tests_adds_no_confidence(concretes):
    table = concretes(12)
    first = pz.train("gp", table, "strength")
    for second in (pz.calibrate(first, table, "strength"), pz.train("gp", table, "strength", trend=first)):
        assert second.error_std(**MIX) > 0.7 * first.error_std(**MIX)


def test_a_new_batch_of_a_tested_mix_is_inside_its_interval(concretes):
    covered = []
    for seed in range(8):
        # One seed gives the same mixes, and another the luck of their batches.
        again = pd.concat([concretes(10, seed, luck=100 * seed + each + 1) for each in range(10)])
        covered.append(
            pz.compare(pz.train("gp", concretes(10, seed), "strength"), again, "strength")["gp"]["coverage"]
        )
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_mistyped_strength_is_kept_and_doubted(concretes, factor):
    table = concretes(20)
    table.loc[31, "strength"] *= factor
    with pytest.warns(pz.PozzolanWarning, match="1 of 60 tests are far out of line.* index 31") as caught:
        model = pz.train("gp", table, "strength")
    assert model.report["data"]["notes"] == [str(each.message) for each in caught]
    assert model.report["data"]["rows"] == 60
