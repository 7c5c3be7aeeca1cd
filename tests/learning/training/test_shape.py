"""A shape holds for the bare equation everywhere in the ranges, and one that the tests contradict says so."""

import numpy as np
import pytest

import pozzolan as pz
from pozzolan.learning.training import train_front

BRIEF = {
    "gep": {"generations": 12, "restarts": 2, "folds": 0},
    "mep": {"generations": 12, "restarts": 2, "folds": 0},
    "ann": {"epochs": 60, "restarts": 4, "folds": 0},
}
shaped = pytest.mark.parametrize("method", BRIEF)


def simulated(by_age, noise=2.0):
    rng = np.random.default_rng(0)
    w_c, ash = rng.uniform([0.3, 0], [0.7, 50], (30, 2)).repeat(5, axis=0).T
    age = np.tile([2.0, 7, 28, 90, 180], 30)
    strength = by_age(age) * (1 - ash / 90) / w_c + rng.normal(0, noise, 150)
    return {"w_c": w_c, "age": age, "ash": ash, "strength": strength}


def on_a_grid(model):
    axes = [np.linspace(*ends, 25) for ends in model.bounds]
    return model(*np.meshgrid(*axes, indexing="ij"), outside="extrapolate")


@shaped
def test_the_shape_holds_throughout_the_ranges(method):
    # The noise, and a slight dip at 180 days, invite an equation that falls.
    tests = simulated(lambda age: 24 * age / (age + 3) - 0.5 * (age > 100))
    learn = train_front if method != "ann" else lambda *args, **options: [pz.train(*args, **options)]
    for model in learn(method, tests, "strength", decreasing=["w_c", "ash"], **BRIEF[method]):
        values = on_a_grid(model)
        assert values.min() > 0
        for axis, direction in enumerate([-1, 1, -1]):
            assert (direction * np.diff(values, axis=axis)).min() > -1e-12
    shape = {"positive": True, "increasing": ["age"], "decreasing": ["w_c", "ash"], "notes": []}
    assert model.report["shape"] == shape


@shaped
def test_the_default_gives_way_to_tests_that_clearly_fall_with_age(method):
    tests = simulated(lambda age: 30 - 4 * np.log(age), noise=0.5)
    with pytest.warns(pz.PozzolanWarning, match="never falls with age.*given up.*increasing=\\['age'\\]"):
        model = pz.train(method, tests, "strength", **BRIEF[method])
    assert model(w_c=0.5, age=180, ash=20) < model(w_c=0.5, age=2, ash=20) / 2
    assert model.report["shape"]["increasing"] == []


@shaped
def test_a_shape_that_was_asked_for_is_kept_and_its_cost_is_given(method):
    tests = simulated(lambda age: 10 * age**0.2)
    with pytest.warns(pz.PozzolanWarning, match="never falls with w_c") as caught:
        model = pz.train(method, tests, "strength", increasing=["w_c"], **BRIEF[method])
    (cost,) = (each.message.values for each in caught)
    assert cost["free"] < 2.6 and cost["ruled"] == pytest.approx(
        model.report["metrics"]["training"]["rmse"], rel=0.15
    )
    assert np.diff(on_a_grid(model), axis=0).min() > -1e-12


def test_a_law_that_turns_negative_beyond_the_tests_is_held_at_a_floor():
    age = np.array([1, 2, 3, 5, 7, 14, 21, 28, 56, 90])
    model = pz.train("gep", {"age": age, "strength": 8 + 9 * np.log(age)}, "strength", **BRIEF["gep"])
    assert model(age=10) == pytest.approx(8 + 9 * np.log(10))
    assert model(age=0.25, outside="extrapolate") == 0.8 and not model.check(age=0.25).valid


def test_a_tree_reports_the_worst_breach_of_each_rule():
    tests = simulated(lambda age: 10 * age**0.2)
    with pytest.warns(pz.PozzolanWarning) as caught:
        model = pz.train(
            "m5p", tests, "strength", decreasing=["ash"], increasing=["w_c"], smoothed=False, folds=0
        )
    found = {(each.message.code, each.message.values["input"]): each.message.values for each in caught}
    step = np.ptp(model.bounds[0]) / 24
    steps = -np.diff(on_a_grid(model), axis=0)
    assert found["tree_slope", "w_c"]["slope"] * step <= steps.max() + 1e-9
    assert steps.max() <= found["tree_slope", "w_c"]["slope"] * step + found["tree_jump", "w_c"]["jump"]
    assert "w_c" not in model.report["shape"]["increasing"]


def test_a_tree_that_keeps_a_rule_is_said_to():
    x = np.linspace(1, 9, 40)
    model = pz.train("m5p", {"x": x, "strength": 50 - 2 * x}, "strength", decreasing="x")
    assert model.report["shape"] == {"positive": True, "increasing": [], "decreasing": ["x"], "notes": []}


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("gep", {"increasing": ["wc"]}, "Did you mean 'w_c'"),
        ("gep", {"increasing": ["age"], "decreasing": ["age"]}, "in both"),
        ("mep", {"preset": "paper", "increasing": ["age"]}, "no effect unless refine=True"),
        ("ann", {"preset": "paper", "decreasing": ["w_c"]}, "no effect unless optimizer='lm'"),
        ("gp", {"increasing": ["age"]}, "'gp' has no setting 'increasing'"),
    ],
)
def test_a_shape_that_cannot_be_had_is_refused(method, options, message):
    with pytest.raises(pz.InputError, match=message):
        pz.train(method, simulated(np.sqrt, 0), "strength", **options)


def falling_to_zero():
    """Tests along two edges of the ranges. The plane through them is far below 0 at the opposite corner."""
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 200))
    x, z = x[x + z < 1.1], z[x + z < 1.1]
    return {"x": x, "z": z, "strength": 60 - 45 * (x + z) + rng.normal(0, 3, len(x))}


@pytest.mark.parametrize(("method", "options"), [("ann", {"epochs": 60, "restarts": 2}), ("m5p", {})])
def test_a_result_that_has_fallen_to_zero_gets_no_narrow_interval(method, options):
    tests = falling_to_zero()
    model = pz.train(method, tests, "strength", **options)
    assert model.check(tests).valid.all()
    diagonal = dict.fromkeys("xz", np.linspace(0.3, 0.95, 2000))
    bare, valid = model(diagonal, outside="extrapolate"), model.check(diagonal).valid
    assert ((bare > 0) & (bare < 1)).any()
    assert bare[valid].min() > 1


def test_a_trained_floor_follows_the_tests_of_a_calibration():
    tests = falling_to_zero()
    model = pz.train("m5p", tests, "strength")
    strong = pz.calibrate(model, tests | {"strength": 3 * tests["strength"]}, "strength")
    assert strong.output.floor > 2 * model.output.floor
    weak = tests | {"strength": tests["strength"] / 4}
    weak["strength"][weak["strength"].argmin()] = 0.9 * model.output.floor
    calibrated = pz.calibrate(model, weak, "strength")
    assert calibrated.report["data"]["left_out"] == 0
    assert 0 < calibrated.output.floor < weak["strength"].min()
