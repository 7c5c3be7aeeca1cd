import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pozzolan as pz

NLR, MEP, M5P = pz.models.mortar_nlr, pz.models.mortar_mep, pz.models.mortar_m5p


def mixes(rng, count):
    return {
        "w_c": rng.uniform(0.3, 0.6, count),
        "age": rng.choice([7.0, 14, 28, 56, 90], count),
        "fly_ash": rng.choice([0.0, 10, 20, 30, 40], count),
    }


def in_family(x):
    return 1.25 * NLR(x) + 4


def abrams(x):
    gain = np.exp(0.25 * (1 - np.sqrt(28 / x["age"])))
    return 130 / 7 ** x["w_c"] * gain * (1 - 0.008 * x["fly_ash"] * np.sqrt(28 / (x["age"] + 20)))


def even(rng, means):
    return means + 3 * rng.normal(size=len(means))


def proportional(rng, means):
    return means * np.exp(0.08 * rng.normal(size=len(means)))


def moved(model, parent):
    return {name for name, value in parent.parameters.items() if model.parameters[name] != value}


@pytest.mark.parametrize(("tests", "labs"), [(6, 80), (12, 50), (50, 15)])
@pytest.mark.parametrize(
    ("truth", "scatter", "specimens"),
    [(in_family, even, 1), (in_family, proportional, 1), (abrams, proportional, 1), (abrams, even, 2)],
)
def test_90_percent_intervals_cover_85_to_95_percent_of_new_tests(truth, scatter, specimens, tests, labs):
    rng, inside = np.random.default_rng(tests), []
    for _ in range(labs):
        x = {name: values.repeat(specimens) for name, values in mixes(rng, tests // specimens).items()}
        lab = pz.calibrate(NLR, x | {"strength": scatter(rng, truth(x))}, "strength")
        new = mixes(rng, 40)
        new["strength"] = scatter(rng, truth(new))
        inside.append(pz.compare(lab, new, "strength", outside="extrapolate")[lab.name]["coverage"])
    assert 0.85 <= np.mean(inside) <= 0.95


def test_intervals_are_wider_for_few_tests():
    def width(tests):
        rng, widths = np.random.default_rng(0), []
        for _ in range(10):
            x = mixes(rng, tests)
            lab = pz.calibrate(NLR, x | {"y": even(rng, in_family(x))}, "y")
            result = pz.propagate(lab, {"w_c": 0.45, "age": 28, "fly_ash": 20}, n=1024)
            widths.append(result.quantile(0.95) - result.quantile(0.05))
        return np.median(widths)

    assert width(6) > 1.25 * width(200)
    assert width(200) == pytest.approx(2 * 1.645 * 3, rel=0.1)


def test_many_tests_move_the_parameters_all_the_way_and_few_do_not():
    truth = NLR.with_parameters(b2=-1.1, b3=0.15, b4=-0.3)
    rng = np.random.default_rng(0)
    x, new = mixes(rng, 600), mixes(rng, 200)
    table = pd.DataFrame(x | {"y": truth(x) + rng.normal(0, 1, 600)})
    assert pz.metrics(truth(new), pz.calibrate(NLR, table, "y")(new))["rmse"] < 0.2
    table["y"] = even(rng, in_family(x))
    few = pz.calibrate(NLR, table[:6], "y").parameters
    assert all(0.6 < few[name] / value < 1.4 for name, value in NLR.parameters.items())


@pytest.mark.parametrize("name", list(pz.models))
def test_every_published_model_takes_a_scale_and_an_offset(name, tmp_path):
    parent, rng = pz.models[name], np.random.default_rng(0)
    table = pd.DataFrame(
        {key: each.mean * rng.uniform(0.7, 1.3, 300) for key, each in parent.quantities.items()}
    )
    table = table[parent.check(table).valid]
    table["y"] = 1.3 * parent(table) + 0.1 * parent.output.mean
    lab = pz.calibrate(parent, table, "y")
    assert_allclose(lab(table), table["y"], rtol=1e-4)
    assert (lab.inputs, lab.output.unit) == (parent.inputs, parent.output.unit)
    lab.save(tmp_path / "lab.json")
    assert pz.load(tmp_path / "lab.json") == lab


def test_splits_stay_where_they_were(lab):
    changed = moved(pz.calibrate(M5P, lab, "strength"), M5P)
    assert "a4" in changed and not any(name.startswith("split") for name in changed)


@pytest.mark.parametrize(
    ("formula", "stays"),
    [
        ("a*log(age + 1)/(w_c - c)", True),
        ("a*log(age + 1)*(w_c - c)**-2/4", True),
        ("a*log(age + 1)/abs(w_c - c)", True),
        ("a*sqrt(age - c)/w_c", True),
        ("a*where(w_c < 4*c, 3, 2 + c)*log(age + 1)", True),
        ("a*log(age + 1)/(w_c + c)", False),
        ("a*log(age + 1)/(0.2 + (w_c - c)**2)", False),
        ("a*20/(1 + exp(w_c - c*log(age)))", False),
    ],
)
def test_a_pole_stays_though_the_model_does_not_declare_it(lab, formula, stays):
    parent = pz.Model(formula, {"a": 4, "c": 0.1})
    calibrated = pz.calibrate(parent, lab, "strength")
    assert moved(calibrated, parent) == ({"a"} if stays else {"a", "c"})
    assert ("c" in calibrated.report["held"]) == stays


def test_the_power_of_a_negative_number_stays_whole(lab):
    parent = pz.Model("a*(0.5 - w_c)**n + 10*log(age + 9)", {"a": 300, "n": 2})
    assert moved(pz.calibrate(parent, lab, "strength"), parent) == {"a"}


def test_no_pole_is_made_however_hard_the_tests_pull(lab):
    parent = pz.Model("a*age**b/(w_c + c)", {"a": 10, "b": 0.2, "c": 0.1})
    calibrated = pz.calibrate(parent, lab.assign(y=10 * lab.age**-0.1 / (lab.w_c - 0.2)), "y")
    assert calibrated.parameters["b"] > 0 and calibrated.parameters["c"] > 0


@pytest.mark.parametrize(
    ("parent", "rows", "stay"),
    [
        (NLR, "age == 28", {"b3", "b6"}),
        (NLR, "fly_ash == 20", {"b7"}),
        (NLR, "fly_ash == 0", {"b4", "b5", "b6", "b7"}),
        (NLR, "w_c == 0.45", {"b2", "b5"}),
        (M5P, "age == 28", set(M5P.parameters) - {"a4", "b4", "d4"}),
    ],
)
def test_what_a_constant_column_cannot_tell_stays(lab, parent, rows, stay):
    calibrated = pz.calibrate(parent, lab.query(rows), "strength")
    assert set(parent.parameters) - moved(calibrated, parent) == stay == set(calibrated.report["held"])


def test_specimens_of_one_mix_give_a_scale_and_their_scatter():
    specimens = np.array([40.0, 41, 43, 39, 42, 41])
    mix = {"w_c": 0.5, "age": 28, "fly_ash": 20}
    lab = pz.calibrate(NLR, mix | {"y": specimens}, "y")
    assert lab(**mix) == pytest.approx(41, rel=1e-3) and lab.parameters["offset"] == 0 and not moved(lab, NLR)
    here, there = (pz.propagate(lab, mix | {"age": age}) for age in (28, 180))
    # A new batch scatters by t times the root of s² (1 + 1/n) and of the 6% that is assumed between batches.
    assert here.quantile(0.95) - here.quantile(0.05) == pytest.approx(
        np.hypot(6.2, 2 * 2.015 * 0.06 * 41), rel=0.15
    )
    assert there.std / there.mean > 2 * here.std / here.mean


def test_repeating_rows_adds_no_confidence(lab):
    once, thrice = (pz.calibrate(NLR, pd.concat([lab] * times), "strength") for times in (1, 3))
    assert_allclose(thrice.stages[0].error.covariance, once.stages[0].error.covariance, rtol=1e-6)


def test_validity_is_the_parents_widened_to_the_tests(lab):
    lab.loc[3, ["age", "strength"]] = 500, 105
    calibrated = pz.calibrate(NLR, lab, "strength")
    assert list(calibrated.bounds) == [(0.24, 1.2), (1, 500), (0, 55)] and calibrated.stages[0].cap > 105
    assert not any(calibrated.check(lab).notes)
    beyond = calibrated.check(w_c=0.8, age=28, fly_ash=20)
    assert beyond.valid and "w_c is beyond the tests" in beyond.cautions
    assert set(calibrated.stages[0].tested) == set(lab[list(NLR.inputs)].itertuples(index=False, name=None))
    assert not pz.calibrate(MEP, lab[4:], "strength").check(0.4472, 3, 20).valid


def test_calibrating_again_replaces_the_first_labs_scale_error_and_cautions(lab):
    first = pz.calibrate(NLR, lab.query("w_c < 0.5"), "strength")
    second = pz.calibrate(first, lab.assign(strength=1.2 * lab.strength), "strength")
    assert second.stages[0].formula == first.stages[0].formula and second.name == "mortar_nlr_calibrated"
    assert not any(second.check(lab).notes)
    assert (
        second.description == "Nonlinear regression, from 450 mortar tests. Calibrated to a lab's 40 tests."
    )
    assert pz.metrics(1.2 * lab.strength, second(lab))["rmse"] < 3.2


def test_a_chain_is_calibrated_whole_and_keeps_each_stages_limits(lab):
    chain = MEP.then(pz.models.splitting_vipulanandan).then(pz.Model("a*x", {"a": 2}))
    lab["y"] = 2.4 * lab.strength**0.3
    calibrated = pz.calibrate(chain, lab, "y")
    assert len(calibrated.stages) == 1 and calibrated.check(lab).valid.all()
    assert pz.metrics(lab.y, calibrated(lab))["rmse"] < 0.3
    assert "pole" in calibrated.check(0.4472, 3, 20).reasons
    assert not calibrated.check(0.24, 360, 20).valid  # far past the correlation's cap


@pytest.mark.parametrize(
    "formula",
    [
        "a/w_c  # (a comment",
        "scale = 2; offset = 1\n(a/w_c\n  + scale - offset - 1)\n\n# done\n",
        "b = a/w_c\nc = b + \\\n 0",
        "uncalibrated = a\nwhere(w_c == 9, 0, uncalibrated/w_c)",
    ],
)
def test_any_layout_of_a_formula_can_be_wrapped(lab, formula):
    calibrated = pz.calibrate(pz.Model(formula, {"a": 10}), lab.assign(y=20 / lab.w_c + 3), "y")
    assert calibrated(w_c=0.5) == pytest.approx(43, rel=1e-4)


@pytest.mark.parametrize(
    ("column", "value", "message", "rows"),
    [
        ("strength", np.nan, "missing cells", 39),
        ("strength", 0, "must be above 0", 39),
        ("fly_ash", -1, "cannot be negative", 39),
        ("w_c", 0.4472, "a pole", 39),
        ("strength", 376, "out of line.*376 at index 0", 40),
        ("age", 3000, "far outside", 40),
    ],
)
def test_a_bad_row_is_named(lab, column, value, message, rows):
    lab.loc[0, column] = value
    with pytest.warns(pz.PozzolanWarning, match=message):
        account = pz.calibrate(MEP, lab, "strength").report["data"]
    assert (account["rows"], account["left_out"], len(account["notes"])) == (rows, 40 - rows, 1)


def test_tests_in_another_unit_lose_the_models_unit(lab):
    with pytest.warns(pz.PozzolanWarning, match="may not be in MPa"):
        in_psi = pz.calibrate(NLR, lab.assign(strength=145 * lab.strength), "strength")
    assert_allclose(in_psi(lab), 145 * pz.calibrate(NLR, lab, "strength")(lab), rtol=1e-6)
    assert in_psi.output.unit == ""


def test_two_tests_are_too_few(lab):
    with pytest.raises(pz.FitError, match="3 different tests, not 2"):
        pz.calibrate(NLR, pd.concat([lab[:2]] * 3), "strength")


@pytest.mark.parametrize("group", ["mix", None])
@pytest.mark.parametrize("name", ["boxcrete_mortar", "kaist_mortar"])
def test_calibration_halves_the_error_on_real_mixes_left_out(shared, name, group):
    table = pd.read_csv(shared / "data" / f"{name}.csv")
    held_out = pd.concat(
        pz.calibrate(NLR, table.drop(own.index), "strength", group=group)(own)
        for _, own in table.groupby("mix")
    )
    before, after = (pz.metrics(table.strength, p)["rmse"] for p in (NLR(table), held_out.sort_index()))
    assert after <= before / 2


@pytest.mark.parametrize("learn", [pz.calibrate, pz.fit, pz.compare, pz.cross_validate])
@pytest.mark.parametrize(
    ("column", "factor", "message"),
    [("fly_ash", 0.01, "a fraction"), ("fly_ash", 4, "a mass"), ("w_c", 100, "another unit")],
)
def test_an_input_in_another_unit_is_refused(lab, learn, column, factor, message):
    with pytest.raises(pz.InputError, match=f"{column} .* {message}"):
        learn(NLR, lab.assign(**{column: factor * lab[column]}), "strength")


def test_high_volume_ash_is_not_taken_for_a_mass(lab):
    high_volume = lab.assign(fly_ash=60 + lab.fly_ash / 2)
    assert pz.calibrate(NLR, high_volume, "strength").bounds[2][1] == high_volume.fly_ash.max()


@pytest.mark.parametrize("labelled", [True, False])
def test_many_batches_of_one_recipe_do_not_bias_the_fit(labelled):
    rng = np.random.default_rng(0)
    w_c = np.concatenate([np.repeat([0.4, 0.5], 20), np.linspace(0.36, 0.54, 8)]).repeat(2)
    table = pd.DataFrame({"w_c": w_c, "age": np.tile([7, 28], 48), "fly_ash": 0})
    table["strength"] = NLR(table) * np.repeat([0.9, 1.25], [80, 16]) * rng.normal(1, 0.03, 96)
    report = pz.calibrate(NLR, table.assign(mix=np.arange(96) // 2) if labelled else table, "strength").report
    assert (
        report["data"]["groups"] == (48 if labelled else 10)
        and abs(report["metrics"]["training"]["mbe"]) < 0.3
    )


def test_one_typing_error_is_not_taken_for_another_unit(lab):
    few = lab[lab.age == 28][:6].reset_index(drop=True)
    few.loc[1, "strength"] *= 20
    with pytest.warns(pz.PozzolanWarning) as caught:
        assert pz.calibrate(NLR, few, "strength").output.unit == "MPa"
    assert [each.message.code for each in caught] == ["outliers"]


@pytest.fixture
def soils():
    """Sands and gravels with no ash, so with no ash chemistry. Some are not plastic, and have limits of 0."""
    rng = np.random.default_rng(0)
    liquid = np.repeat([0, 0, 22, 26, 30, 35], 4)
    table = pd.DataFrame(
        {"liquid_limit": liquid, "plastic_limit": 0.7 * liquid, "cement": [2.5, 5, 7.5, 10] * 6}
    )
    fines = rng.uniform(3, 15, 6).repeat(4)
    table = table.assign(clay=fines, silt=fines, sand=rng.uniform(20, 70, 6).repeat(4), organic=0, water=8)
    return table.assign(age=1, fly_ash=0, strength=table.cement * 300 * rng.normal(1, 0.1, 24))


def test_a_labs_soils_outrank_the_published_conditions(soils):
    lab = pz.calibrate(pz.models.soil_gep, soils, "strength")
    assert lab.report["data"]["rows"] == 24 and lab.check(soils).valid.all() and lab.output.unit == "kPa"
    assert "cement < liquid_limit" in lab.check(soils[:1].assign(liquid_limit=5, cement=8)).reasons[0]


def test_the_kink_of_a_cube_root_stays_away_from_the_tests(soils):
    lab = pz.calibrate(pz.models.soil_gep, soils, "strength")
    doses = soils.iloc[-1].drop("strength").to_dict() | {"cement": np.linspace(2.5, 10, 200)}
    assert "c18" in lab.report["held"] and np.abs(np.diff(np.log(lab.error_std(**doses)))).max() < 0.02


def test_a_model_with_formulas_for_inputs_is_calibrated_on_their_columns(lab):
    masses = lab.assign(water=400 * lab.w_c, binder=400)
    bound = pz.calibrate(NLR.with_inputs(w_c="water/binder"), masses.drop(columns="w_c"), "strength")
    assert_allclose(bound(masses), pz.calibrate(NLR, lab, "strength")(lab), rtol=0.02)
    assert not bound.check(water=800, binder=400, age=28, fly_ash=0).valid


@pytest.mark.parametrize(
    "condition", ["w_c < 0.45  # as published", "w_c < 0.45\n", "most = 0.45\nw_c < most"]
)
def test_a_condition_is_lifted_over_the_tests_however_it_is_written(lab, condition):
    model = pz.Model("a / b**w_c * log(age)", {"a": 30, "b": 7}, conditions=[condition])
    assert not model.check(lab).valid.all()
    assert pz.calibrate(model, lab, "strength").check(lab).valid.all()
