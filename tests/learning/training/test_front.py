"""A front holds readable equations, and finds known laws in their own form."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pozzolan as pz
from pozzolan.formula import Formula, walk
from pozzolan.learning.training import train_front

BRIEF = {"generations": 15, "restarts": 2}
TRANSCENDENTAL = {"exp", "log", "tanh"}


def simulated(law, seed=0, rows=200):
    rng, model = np.random.default_rng(seed), pz.Model(law)
    columns = {
        "w_c": rng.uniform(0.3, 0.8, rows),
        "cement": rng.uniform(250, 500, rows),
        "water": rng.uniform(140, 220, rows),
        "age": rng.choice([1.0, 3, 7, 14, 28, 56, 90, 180, 365], rows),
        "fly_ash": rng.choice([0.0, 10, 20, 30, 40, 50], rows),
    }
    inputs = {name: columns[name] for name in model.inputs}
    return inputs | {"strength": model(inputs) * rng.normal(1, 0.03, rows)}


@pytest.fixture(scope="module")
def tests():
    return simulated("9*age**0.23*(1 - 0.008*fly_ash)/w_c + 3*tanh((132 - age)/4)")


@pytest.fixture(scope="module")
def front(tests):
    return train_front("gep", tests, "strength", units={"age": "days"}, unit="MPa", name="lab", **BRIEF)


def test_each_equation_is_longer_and_fits_better_than_the_last(front):
    table = front.to_table()
    assert len(front) > 5 and table["nodes"][0] > 1
    assert (np.diff(table["nodes"]) > 0).all() and (np.diff(table["training_rmse"]) < 0).all()
    assert table["held_out_rmse"][0] > 3 * min(table["held_out_rmse"])
    assert front.at_most(table["nodes"][3]) is front[3] and front.at_most(1) is front[0]


def test_train_returns_the_chosen_one_which_is_nearly_the_best_held_out(front, tests):
    model = pz.train("gep", tests, "strength", units={"age": "days"}, unit="MPa", name="lab", **BRIEF)
    assert model.stages == front.chosen.stages
    assert model.report["metrics"]["held_out"]["rmse"] < 1.15 * min(front.to_table()["held_out_rmse"])
    assert (model.name, model.output.unit, model.quantities["age"].unit) == ("lab", "MPa", "days")


def test_the_printed_formula_is_the_model(front, tests):
    for model, formula in zip(front, front.to_table()["formula"], strict=True):
        assert_allclose(pz.Model(formula)(tests), model(tests, outside="extrapolate"), rtol=1e-12)
        assert formula in repr(front)


def test_equations_have_short_numbers_and_no_towers(front):
    for stage in (model.stages[0] for model in front):
        assert all(float(f"{value:.5g}") == value for value in stage.parameters.values())
        for node in walk([Formula(stage.formula).root]):
            if node.op in TRANSCENDENTAL:
                assert not TRANSCENDENTAL & {inner.op for inner in walk(node.args)}


def test_no_step_hides_between_tested_values():
    dose = np.tile([0.0, 10, 20, 30, 40, 50], 20)
    tests = {"dose": dose, "strength": 30 + 10 * (dose > 25) + np.random.default_rng(0).normal(0, 0.1, 120)}
    for model in train_front("mep", tests, "strength", folds=0, **BRIEF):
        assert np.abs(np.diff(model(dose=np.arange(20, 31.0), outside="extrapolate"))).max() < 2.5


def test_an_equation_can_be_calibrated(front, tests):
    stronger = {name: values[:40] for name, values in tests.items()}
    stronger["strength"] = 1.15 * stronger["strength"]
    calibrated = pz.calibrate(front.at_most(12), stronger, "strength")
    scores = calibrated.report["metrics"]
    assert scores["training"]["rmse"] < 0.7 * scores["before"]["rmse"]


@pytest.mark.parametrize(
    ("law", "form"),
    [
        ("96.5/7**w_c", "b1/b2**w_c"),
        ("96.5/8.2**(water/cement)", "b1/b2**(water/cement)"),
        ("24*(cement/water - 0.5)", "b1*cement/water - b2"),
        ("50*age/(4 + 0.85*age)", "b1*age/(age + b2)"),
        ("55*exp(-(3/age)**0.6)", "b1*exp(b2/age**b3)"),
    ],
)
def test_a_known_law_is_found_in_its_own_form(law, form):
    seeds = (pz.train("gep", simulated(law, seed), "strength", folds=0, seed=seed) for seed in range(2))
    assert any(model.stages[0].formula == form for model in seeds)


def test_the_nlr_is_found_as_a_sum_of_two_power_products():
    (stage,) = pz.models.mortar_nlr.stages
    law = re.sub(r"b\d", lambda name: f"({stage.parameters[name[0]]})", stage.formula)
    forms = {
        "b1*age**b2*fly_ash**b3/w_c**b4 + b5*age**b6/w_c**b7",
        "b1*age**b2/w_c**b3 + b4*age**b5*fly_ash**b6/w_c**b7",
    }
    seeds = (pz.train("gep", simulated(law, seed), "strength", folds=0, seed=seed) for seed in range(4))
    assert any(model.stages[0].formula in forms for model in seeds)


def test_a_law_that_is_a_product_is_not_multiplied_out():
    model = pz.train("gep", simulated("9*age**0.23*(1 - 0.008*fly_ash)/w_c"), "strength", folds=0)
    assert model.report["nodes"] < 18


def test_constants_within_an_exponential_stay_rounded():
    tests = simulated("90*exp(-2.3*w_c - 0.0124*fly_ash + 0.0017*age)")
    functions = ["add", "sub", "mul", "exp"]
    for model in train_front("gep", tests, "strength", functions=functions, folds=0, **BRIEF):
        assert all(float(f"{value:.7g}") == value for value in model.parameters.values())


def test_a_long_equation_names_its_brackets(yeh):
    front = train_front("gep", yeh[1], "strength", folds=0, **BRIEF)
    formula, model = front.to_table()["formula"][-1], front[-1]
    assert model.stages[0].formula.startswith("u1 = ") and "\n" not in formula
    assert_allclose(pz.Model(formula)(yeh[1]), model(yeh[1], outside="extrapolate"), rtol=1e-12)


def test_a_parameter_never_takes_an_inputs_name():
    b1 = np.linspace(1, 5, 30)
    model = pz.train("gep", {"b1": b1, "y": 3 * b1**1.5}, "y", folds=0, **BRIEF)
    assert model.stages[0].parameters == {"b_1": 3, "b_2": 1.5}


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("ann", {}, "one of 'gep', 'mep'"),
        ("gep", {"preset": "paper"}, "refine=True"),
        ("gep", {"units": {"t": "d"}}, "'t'"),
    ],
)
def test_what_has_no_front_is_refused(tests, method, options, message):
    with pytest.raises(pz.InputError, match=message):
        train_front(method, tests, "strength", **options)
