"""The labels of a category have no order, for any method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pozzolan as pz

#: In alphabetical order the factors zigzag, which no short function of a label's place can follow.
PLANTS = {"A 1": 1.0, "A-1": 1.4, "São Luís": 1.0, "north": 0.6, "x²": 1.0}


@pytest.fixture(scope="module")
def tests():
    rng = np.random.default_rng(0)
    w_c, plant = rng.uniform(0.3, 0.8, 250), rng.choice(list(PLANTS), 250)
    strength = 16 / w_c * [PLANTS[label] for label in plant] + rng.normal(0, 0.5, 250)
    return {"w_c": w_c, "plant": plant, "strength": strength}


def test_each_label_has_an_effect_of_its_own(tests, brief, tmp_path):
    model = pz.train(table=tests, categories=["plant"], folds=1, **brief)
    assert model.inputs == ("w_c", "plant")
    expected = 32 * np.array(list(PLANTS.values()))
    assert_allclose(
        model(w_c=0.5, plant=list(PLANTS)), expected, rtol=0.12 if brief["method"] == "m5p" else 0.03
    )
    assert pz.metrics(tests["strength"], model(tests, outside="extrapolate"))["rmse"] == pytest.approx(
        model.report["metrics"]["training"]["rmse"]
    )
    model.save(tmp_path / "model.json")
    assert_array_equal(pz.load(tmp_path / "model.json")(tests), model(tests))


def test_a_front_names_the_labels(tests):
    front = pz.train_front(
        "gep", tests, "strength", categories=["plant"], folds=0, generations=15, restarts=2
    )
    formula = front.to_table()["formula"][front.index(front.chosen)]
    assert "plant_north = where(plant == 3, 1, 0)\n" in formula and "where" not in formula.splitlines()[-1]
    assert pz.Model(formula)(w_c=0.5, plant=3) == pytest.approx(front.chosen(w_c=0.5, plant="north"))


@pytest.mark.parametrize("labels", [2, 5])
def test_a_trees_worst_jump_is_one_that_a_label_has(tests, labels):
    rows = np.isin(tests["plant"], list(PLANTS)[:labels])
    table = {name: values[rows] for name, values in tests.items()}
    with pytest.warns(pz.PozzolanWarning) as caught:
        model = pz.train("m5p", table, "strength", categories=["plant"], increasing=["w_c"], folds=0)
    (jump,) = (each.message.values["jump"] for each in caught if each.message.code == "tree_jump")
    w_c = np.linspace(*model.bounds[0], 100_001)
    falls = [
        -np.diff(model(w_c=w_c, plant=label, outside="extrapolate")).min() for label in list(PLANTS)[:labels]
    ]
    assert jump == pytest.approx(max(falls), abs=2e-3)


def test_pictures_and_the_report_show_labels_and_not_their_numbers(tests, tmp_path):
    pytest.importorskip("matplotlib")
    from pozzolan import plots
    from pozzolan.report import write_report

    def texts(figure):
        return " ".join(text.get_text() for text in figure.axes[0].texts)

    options = {"target": "strength", "categories": ["plant"], "folds": 0}
    for method in ("m5p", "ann"):
        shown = texts(plots.plot(pz.train(method, tests, **options)))
        assert "plant_north" in shown and "where" not in shown and "0.5" not in shown.split()

    table = tests | {"slump": np.random.default_rng(1).uniform(50, 200, 250)}
    model = pz.train("gep", table, inputs=["w_c", "slump"], generations=15, restarts=2, **options)
    assert "\\mathrm{north}" in model.export("latex")
    labels = ["A 1", "north", "x²"]
    figure = pz.sweep(model, {"w_c": np.linspace(0.4, 0.7, 20), "plant": labels}, {"slump": 100}).plot()
    assert figure.axes[0].get_legend_handles_labels()[1] == ["plant = A 1, x²", "plant = north"]
    write_report(model, table, tmp_path / "report.html")
    assert "does not depend on slump." in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_category_has_no_direction(tests):
    with pytest.raises(pz.InputError, match="'plant' is a category, whose labels have no order"):
        pz.train("gep", tests, "strength", categories=["plant"], increasing=["plant"])


def test_a_label_for_each_test_is_refused(tests):
    with pytest.raises(pz.FitError, match=r"250 labels; the limit is 100.*group="):
        pz.train(
            "gep", tests | {"plant": [f"M{row}" for row in range(250)]}, "strength", categories=["plant"]
        )


def test_an_indicator_may_have_a_name_that_the_error_would_use():
    rng = np.random.default_rng(0)
    table = {"x": rng.uniform(1, 2, 60), "local": rng.choice(["a", "u1"], 60)}
    table["y"] = table["x"] + 5 * (table["local"] == "u1") + rng.normal(0, 0.1, 60)
    model = pz.train("m5p", table, "y", categories=["local"])
    assert "local_u1 = " in model.stages[0].formula and 0.05 < model.error_std(x=1.5, local="u1") < 1
