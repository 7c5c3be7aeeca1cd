"""Splits, comparisons and cross-validation."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import pozzolan as pz
from pozzolan.learning.data.columns import labelled

NLR, MEP = pz.models.mortar_nlr, pz.models.mortar_mep


def test_a_split_is_70_15_15_and_follows_its_seed():
    sets = pz.split(200)
    assert [len(rows) for rows in sets] == [140, 30, 30]
    assert sets.testing.tolist() == pz.split(200).testing.tolist() != pz.split(200, seed=1).testing.tolist()


@given(st.lists(st.integers(1, 40), min_size=3, max_size=30), st.integers(0, 99))
def test_every_row_is_held_out_once_with_its_whole_group(sizes, seed):
    table = {"mix": np.repeat([f"M{index}" for index in range(len(sizes))], sizes)}
    folds = pz.kfold(table, group="mix", seed=seed)
    assert len(folds) == min(len(sizes), 20)
    for training, testing in folds:
        assert sorted([*training, *testing]) == list(range(sum(sizes)))
    for sets in (pz.split(table, group="mix", seed=seed), [testing for _, testing in folds]):
        assert all(len(rows) for rows in sets)
        assert sorted(np.concatenate(sets)) == list(range(sum(sizes)))
        assert sum(len(set(table["mix"][rows])) for rows in sets) == len(sizes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pz.split(100, (70, 15, 15)), "add up to 1"),
        (lambda: pz.split(4, group=[1, 1, 2, 2]), "3 sets out of 2 mixes"),
        (lambda: pz.kfold(10, 1), "from 2 to 10"),
        (lambda: pz.kfold(3, group=["a", None, "b"]), "a label for each"),
    ],
)
def test_an_impossible_split_is_refused(call, message):
    with pytest.raises(pz.PozzolanError, match=message):
        call()


def test_a_comparison_ranks_by_rmse(lab):
    ranked = pz.compare([NLR, MEP, NLR], lab, "strength")
    assert list(ranked) == ["mortar_mep", "mortar_nlr", "mortar_nlr (3)"] and ranked.best == "mortar_mep"
    assert dict(ranked["mortar_nlr"]).items() > dict(pz.metrics(lab.strength, NLR(lab))).items()
    assert ranked.to_table()["golbraikh_tropsha"] == ["passes", "fails", "fails"]


def test_models_are_compared_on_the_same_rows(lab):
    lab.loc[0, "w_c"] = 0.4472  # on the MEP's pole
    with pytest.warns(pz.PozzolanWarning, match="1 of 40 rows.*pole"):
        ranked = pz.compare({"a": NLR, "b": MEP}, lab, "strength")
    assert [(scores.rows, scores.left_out) for scores in ranked.values()] == [(39, 1), (39, 1)]
    assert pz.compare(MEP, lab, "strength", outside="extrapolate")["mortar_mep"].rows == 40
    with pytest.raises(pz.OutsideError):
        pz.compare(MEP, lab, "strength", outside="raise")


def test_cross_validation_predicts_each_mix_without_it(lab):
    held_out = pz.cross_validate(NLR, lab, "strength", group="mix")
    for _, own in lab.groupby("mix"):
        others = pz.calibrate(NLR, lab.drop(own.index), "strength", group="mix")
        assert_allclose(held_out.predicted[own.index], others(own, outside="extrapolate"), rtol=1e-6)
    assert pz.calibrate(NLR, lab, "strength").report["metrics"]["held_out"]["rmse"] == pytest.approx(
        held_out["rmse"], rel=0.1
    )


@pytest.mark.parametrize("options", [{}, {"parameters": ["b1", "b2", "b4"]}], ids=["calibrate", "fit"])
def test_each_rank_is_the_one_that_its_folds_model_gives(options):
    rng = np.random.default_rng(0)
    tests = {
        "fly_ash": rng.uniform(0, 40, 300),
        "age": rng.uniform(3, 90, 300),
        "w_c": rng.uniform(0.3, 0.7, 300),
    }
    tests["strength"] = NLR(tests) * np.exp(rng.normal(0, 0.02 + 0.004 * tests["fly_ash"]))
    held_out = pz.cross_validate(NLR, tests, "strength", k=3, **options)
    for rows in pz.kfold(300, 3):
        known, new = ({name: each[some] for name, each in tests.items()} for some in rows)
        model = (pz.fit if options else pz.calibrate)(NLR, known, "strength", **options)
        assert "exp(clip(" in model.stages[0].error.local
        ranks = pz.compare({"own": model}, new, "strength", outside="extrapolate").ranks["own"]
        assert_allclose(held_out.ranks[rows[1]], ranks, rtol=1e-9)


@pytest.mark.parametrize(("method", "tolerance"), [("gp", 1e-3), ("m5p", 1e-9)])
@pytest.mark.parametrize("offset", [0, -30], ids=["positive", "additive"])
def test_a_trained_fold_predicts_and_ranks_as_its_model_would(concretes, method, tolerance, offset):
    table = concretes(30, plants={"A": 1, "B": 1.4})
    table = table.assign(y=table.strength + offset).drop(columns="strength")
    options = {"categories": ["plant"], "unit": "MPa"}
    held_out = pz.cross_validate(method, table, "y", k=2, **options)
    training, testing = pz.kfold(table, 2, group="mix")[0]
    model = pz.train(method, table.iloc[training], "y", **options)
    own = pz.compare(model, table.iloc[testing], "y", outside="extrapolate")
    assert held_out.unit == "MPa"
    assert_allclose(held_out.predicted[testing], own.predicted[method], atol=tolerance)
    if method == "gp":
        assert_allclose(held_out.ranks[testing], own.ranks[method], atol=tolerance)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lab: pz.cross_validate(lambda tests: None, lab, "strength"), "Expected a Model"),
        (lambda lab: pz.cross_validate(NLR, lab, "strength", seconds=1), "no setting 'seconds'"),
        (lambda lab: pz.cross_validate(NLR, lab, "strength", seed=-1), "seed= must be a whole"),
        (lambda lab: pz.split(lab, seed=0.5), "seed= must be a whole"),
        (lambda lab: pz.train("gp", lab, "strength", seed=-1), "seed= must be a whole"),
        (lambda lab: pz.train("gp", lab, "strength", folds=7), "folds= must be a whole"),
        (lambda lab: pz.train("gp", lab, "strength", progress="yes"), "progress must be"),
    ],
)
def test_a_bad_option_is_refused_by_name(lab, call, message):
    with pytest.raises(pz.PozzolanError, match=message):
        call(lab)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=30), st.sampled_from([int, float]))
def test_numbers_label_mixes_as_their_texts_do(labels, kind):
    codes, found = labelled(np.array(labels, kind))
    assert codes.tolist() == labelled(list(map(str, labels)))[0].tolist()
    assert found == list(dict.fromkeys(labels))


def test_cross_validation_warns_of_a_bad_row_once(lab):
    lab.loc[:1, "strength"] = 0, 443
    with pytest.warns(pz.PozzolanWarning) as caught:
        held_out = pz.cross_validate(NLR, lab, "strength")
    assert (len(caught), held_out.rows, held_out.left_out, held_out.positions[0]) == (2, 39, 1, 1)


@pytest.mark.parametrize("formula", ["a + b*w_c + c*log(age)", "a + b*w_c + c*log(day)"])
def test_a_linear_fit_reports_exactly_its_cross_validated_error(lab, formula):
    lab = lab.assign(day=lab.age + np.arange(40) / 100)[:20]  # by day, every test is independent
    refitted = pz.cross_validate(formula, lab, "strength", parameters=["a", "b", "c"])
    report = pz.fit(formula, lab, "strength", ["a", "b", "c"]).report
    assert report["metrics"]["held_out"]["rmse"] == pytest.approx(refitted["rmse"], rel=1e-6)


def test_dropping_the_input_that_matters_most_costs_most():
    rng = np.random.default_rng(0)
    table = {name: rng.uniform(1, 2, 60) for name in ("weak", "strong", "idle")}
    table["y"] = table["weak"] + 5 * table["strong"] + rng.normal(0, 0.05, 60)

    def plane(tests):
        slopes = {name: f"per_{name}" for name in tests if name != "y"}
        formula = " + ".join(["level", *(f"{slope}*{name}" for name, slope in slopes.items())])
        return pz.fit(formula, tests, "y", ["level", *slopes.values()])

    ranked = pz.drop_one(plane, table, "y")
    assert list(ranked)[2:] == ["without weak", "without strong"]
    assert ranked["without idle"]["rmse"] == pytest.approx(ranked["all"]["rmse"], rel=0.1)


def test_a_training_method_is_retrained_without_each_input(lab):
    ranked = pz.drop_one("m5p", lab, "strength", group="mix")
    assert list(ranked)[-2:] == ["without w_c", "without age"]
    assert ranked["all"]["rmse"] == pz.cross_validate("m5p", lab, "strength", group="mix", k=5)["rmse"]


def test_a_dropped_input_takes_its_rule_and_its_unit_with_it(lab):
    options = {
        "decreasing": ["w_c"],
        "units": {"age": "days", "strength": "MPa"},
        "restarts": 1,
        "epochs": 20,
    }
    ranked = pz.drop_one("ann", lab, "strength", k=2, default_shape=False, **options)
    assert ranked["without w_c"]["rmse"] > ranked["all"]["rmse"] and ranked.unit == "MPa"


@pytest.mark.parametrize("chained", [False, True])
def test_coverage_counts_the_tests_inside_the_stated_interval(chained):
    model = pz.Model("x", error=pz.ModelError(rmse=1, additive=True), name="line")
    model = model.then(pz.Model("s + 0", name="line")) if chained else model
    table = {"x": np.arange(10.0), "y": np.arange(10.0) + np.array([-2, -1.7, -1.6, 0, 0, 0, 1, 1.6, 1.7, 0])}
    [scores] = pz.compare(model, table, "y").values()
    assert (scores["coverage"], scores["below_q05"]) == (0.7, 0.2)
    assert np.isnan(pz.compare({"bare": pz.Model("x")}, table, "y")["bare"]["coverage"])


@pytest.mark.parametrize("method", ["gp", "m5p"])
def test_cross_validation_reports_the_coverage_of_each_folds_own_error(concretes, method):
    held_out = pz.cross_validate(method, concretes(60), "strength", k=4)
    assert held_out.mixes == 60 and 0.84 < held_out["coverage"] < 0.97 and held_out["below_q05"] < 0.1


@pytest.mark.parametrize(
    "mixes", [np.arange(60)[::-1] // 4, np.arange(60) // 2 * 7 % 11, np.arange(60.0) % 9]
)
def test_numbers_and_text_that_label_the_same_mixes_give_the_same_split(mixes):
    by_numbers, by_text = pz.split(60, group=mixes), pz.split(60, group=[f"mix {each}" for each in mixes])
    assert list(map(list, by_numbers)) == list(map(list, by_text))
