import itertools
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import pozzolan as pz
from pozzolan.design.margins import MEDIUM, _traits
from pozzolan.design.problem import DesignProblem
from pozzolan.design.templates import template
from pozzolan.model import Quantity

NLR = pz.models.mortar_nlr
BY_MASS = NLR.with_inputs(w_c="water / (cement + ash)", fly_ash="100 * ash / (cement + ash)")
AGES = {"early": BY_MASS.with_inputs(age=3), "late": BY_MASS.with_inputs(age=28)}
SLUMP = pz.Model(
    "3*(water - 170) + 0.1*ash - 0.1*cement + 60", error=pz.ModelError(rmse=15, additive=True), unit="mm"
)
ALL = AGES | {"slump": SLUMP}
PROBLEM = {
    "minimize": "0.9*cement + 0.2*ash",
    "choose": {"cement": (250, 600), "ash": (30, 200), "water": (160, 240)},
    "at_least": {"early": 12, "late": 28, "slump": 80},
    "at_most": {"slump": 180},
}
DENSITIES = {"cement": 3150, "ash": 2300, "water": 1000, "sand": 2650}


def chance(model, mix, low=-np.inf, high=np.inf):
    """The closed form for a mix without scatter."""
    value, error = model(mix, outside="extrapolate"), model.stages[0].error
    sd = np.maximum(error.rmse, error.cov * value)
    if error.additive:
        return ndtr((high - value) / sd) - ndtr((low - value) / sd)
    variance = np.log1p((sd / value) ** 2)
    return ndtr((np.log(value / low) - variance / 2) / np.sqrt(variance))


def least_on_a_grid(models, axes, problem, confidence):
    grid = dict(zip(axes, (axis.ravel() for axis in np.meshgrid(*axes.values())), strict=True))
    passes = True
    for name, model in models.items():
        limits = problem["at_least"][name], problem["at_most"].get(name, np.inf)
        passes &= (model.check(grid).codes == 0) & (
            chance(model, grid, *limits) >= confidence.get(name, 0.95)
        )
    return pz.Model(problem["minimize"])(grid)[passes].min()


@pytest.mark.parametrize(
    ("models", "confidence"), [(AGES, {}), (ALL, {}), (ALL, {"early": 0.8, "late": 0.99, "slump": 0.995})]
)
def test_several_demands_match_a_dense_grid_and_each_has_its_confidence(models, confidence):
    problem = PROBLEM | {
        side: {name: each for name, each in PROBLEM[side].items() if name in models}
        for side in ("at_least", "at_most")
    }
    best = pz.optimize(models, **problem, confidence=confidence)
    axes = {name: np.linspace(*ends, 121) for name, ends in problem["choose"].items()}
    on_grid = least_on_a_grid(models, axes, problem, confidence)
    assert best.objective <= 1.0005 * on_grid
    for name, model in models.items():
        true = chance(model, best.choice, problem["at_least"][name], problem["at_most"].get(name, np.inf))
        assert true >= best.required[name] == confidence.get(name, 0.95)
        assert best.confidence[name] == pytest.approx(true, abs=1e-5)


@pytest.mark.parametrize(
    "step", [{"cement": 10, "ash": 10, "water": 5}, {"cement": 2.5, "ash": 2, "water": 1}]
)
def test_a_mix_in_steps_is_the_best_of_its_lattice(step):
    best = pz.optimize(ALL, **PROBLEM, step=step)
    axes = {name: np.arange(low, high + 1e-9, step[name]) for name, (low, high) in PROBLEM["choose"].items()}
    assert best.objective == pytest.approx(least_on_a_grid(ALL, axes, PROBLEM, {}), rel=1e-3)
    assert all(best.choice[name] in axes[name] for name in axes)


def test_the_rounded_mix_meets_each_demand_on_fresh_plain_draws():
    step, scatter = {"cement": 5, "ash": 5}, {"cement": "2%", "ash": "2%", "water": "2%"}
    best = pz.optimize(ALL, **PROBLEM, step=step, scatter=scatter, confidence=0.9)
    run = best.propagate(n=2**20, method="random", seed=99)
    for name in ALL:
        assert 1 - run[name].probability == pytest.approx(best.confidence[name], abs=1.2e-3)
        assert best.confidence[name] >= 0.9
    assert best.choice["cement"] % 5 == best.choice["ash"] % 5 == 0


def test_steps_are_counted_from_zero_and_are_exact_decimals():
    best = pz.optimize(pz.Model("x"), "x", {"x": (0.333, 1)}, step={"x": 0.01}, at_least=0)
    assert best.choice == {"x": 0.34}
    assert pz.optimize(pz.Model("x"), "x", {"x": (0, 1)}, step={"x": 0.01}, at_least=0.341).choice == {
        "x": 0.35
    }
    assert pz.optimize(pz.Model("x"), "x", {"x": [3, 7, 10]}, step={"x": 5}, at_least=0).choice == {"x": 10}


def test_an_upper_limit_alone_keeps_clear_of_a_jump_upwards():
    heat = pz.Model("where(x > 5, 9, 1)")
    best = pz.optimize(heat, "-x", {"x": (0, 10)}, at_most=7)
    assert best.choice["x"] == pytest.approx(5 / 1.01, rel=1e-4)
    assert "at most 7" in repr(best)


@pytest.mark.parametrize("step", [{}, {"cement": 5, "ash": 5, "water": 5}, dict.fromkeys(DENSITIES, 5)])
def test_densities_hold_a_mix_to_one_cubic_metre(step):
    problem = PROBLEM | {"choose": PROBLEM["choose"] | {"sand": (1000, 2000)}}
    best = pz.optimize(ALL, **problem, step=step, densities=DENSITIES, air=0.02)
    volume = 0.02 + sum(best.choice[name] / density for name, density in DENSITIES.items())
    assert (
        best.mix["volume"] == pytest.approx(volume) == pytest.approx(1, abs=0.002 if "sand" in step else 1e-8)
    )
    free = pz.optimize(ALL, **PROBLEM, step={name: 5 for name in step if name != "sand"})
    assert best.objective == pytest.approx(free.objective, rel=2e-3)
    assert all(best.choice[name] % 5 == 0 for name in step)


def test_an_equality_holds_among_quantities_in_steps():
    choose, step = dict.fromkeys("abc", (0, 1000)), dict.fromkeys("abc", 5)
    model = pz.Model("3*a + 2*b + c")
    best = pz.optimize(
        model, "4*a + 2*b + c", choose, step=step, subject_to="a + b + c == 450", at_least=1000
    )
    assert best.choice == {"a": 100, "b": 350, "c": 0}


def test_inputs_that_were_constant_in_the_tests_need_not_be_given():
    def at_one_age(age):
        tested = tuple((w_c, age, 20.0) for w_c in (0.35, 0.6))
        return pz.Model.from_stages([replace(NLR.stages[0], tested=tested)])

    models = {"early": at_one_age(7.0), "late": at_one_age(28.0)}
    problem = {"minimize": "1 / w_c", "choose": {"w_c": (0.3, 0.7)}, "at_least": {"early": 18, "late": 25}}
    best = pz.optimize(models, **problem)
    typed = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    assert best.objective == pytest.approx(
        pz.optimize(typed, **problem, inputs={"fly_ash": 20}).objective, rel=2e-4
    )
    assert best.mix["fly_ash"] == 20


def test_a_result_may_serve_the_objective_alone():
    models = AGES | {"co2": pz.Model(PROBLEM["minimize"])}
    problem = {"choose": PROBLEM["choose"], "at_least": {"early": 12, "late": 28}}
    best = pz.optimize(models, "co2", **problem)
    assert best.mix["co2"] == best.objective == pz.optimize(AGES, PROBLEM["minimize"], **problem).objective


def test_a_correlation_may_name_inputs_that_only_some_results_have():
    models = {"both": pz.Model("x + a + b"), "one": pz.Model("y + a")}
    given, choose = {"a": pz.Normal(0, 1), "b": pz.Normal(0, 1)}, {"x": (0, 9), "y": (0, 9)}
    best = pz.optimize(
        models, "x + y", choose, given, correlation={("a", "b"): 0.5}, at_least={"both": 0, "one": 0}, beta=2
    )
    assert best.choice == pytest.approx({"x": 2 * np.sqrt(3), "y": 2}, rel=5e-3)


@pytest.mark.parametrize(("step", "is_smooth"), [("plant == 1", True), ("w_c > 0.4 + plant", False)])
def test_a_step_between_categories_is_searched_as_a_smooth_model_is(step, is_smooth):
    stage = pz.Model(f"96 / 7**w_c + 3*({step})", inputs=["w_c", "plant"], error=0.1).stages[0]
    plant = Quantity("plant", categories=(("North", 0.0), ("South", 1.0)))
    model = pz.Model.from_stages([replace(stage, inputs=(stage.inputs[0], plant))])
    assert _traits(model).can_share_a_graph == is_smooth


def test_a_category_is_chosen_and_given_by_its_label():
    plant = Quantity("plant", categories=(("North", 0.0), ("South", 1.0)))
    stage = pz.Model("x * (1 + plant)").stages[0]
    model = pz.Model.from_stages([replace(stage, inputs=(stage.inputs[0], plant))])
    best = pz.optimize(model, "x", {"x": (0, 9), "plant": ["North", "South"]}, at_least=4)
    assert best.choice == {"x": 2, "plant": "South"} and "plant = South" in repr(best)
    assert pz.optimize(model, "x", {"x": (0, 9)}, {"plant": "North"}, at_least=4).choice == {"x": 4}
    assert pz.sweep(model, "plant", {"x": 3}).to_table()["plant"] == ["North", "South"]


def test_the_error_names_the_demands_that_conflict_and_how_near_the_best_mix_comes():
    models = {"large": pz.Model("x"), "other": pz.Model("y"), "small": pz.Model("x")}
    demands = {"at_least": {"large": 6, "other": 1}, "at_most": {"small": 3}}
    with pytest.raises(pz.InfeasibleError, match=r"conflict: large >= 6 .*; small <= 3") as caught:
        pz.optimize(models, "x + y", {"x": (0, 9), "y": (0, 9)}, **demands)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.values["conflict"] == ["large", "small"]
    assert error.best.choice["x"] == pytest.approx(4, rel=1e-3)  # a third short of each
    assert "reaches 4" in str(error) and "stays under 4" in str(error)


def test_a_demand_that_cannot_be_met_even_alone_is_named_alone():
    with pytest.raises(pz.InfeasibleError, match="surely gives 100 <= slump <= 120") as caught:
        pz.optimize(
            ALL, **PROBLEM | {"at_least": PROBLEM["at_least"] | {"slump": 100}, "at_most": {"slump": 120}}
        )
    assert caught.value.values["conflict"] == ["slump"]
    assert caught.value.best.confidence["slump"] == pytest.approx(ndtr(10 / 15) - ndtr(-10 / 15), abs=2e-3)


def test_a_front_varies_one_demand_and_keeps_the_others():
    front = pz.front(ALL, **PROBLEM | {"at_least": PROBLEM["at_least"] | {"late": None}}, points=3)
    assert (np.diff(front.strength) > 0).all() and (np.diff(front.objective) > 0).all()
    for best, name in itertools.product(front, ALL):
        assert best.confidence[name] >= 0.95
    listed = pz.front(ALL, **PROBLEM | {"at_least": PROBLEM["at_least"] | {"late": [28, 99]}})
    assert listed.unreached == (99,) and "late_confidence" in listed.to_table()
    assert json.dumps(listed.to_dict(), allow_nan=False)


def test_a_front_may_vary_an_upper_limit():
    front = pz.front(pz.Model("x"), "-x", {"x": (2, 9)}, at_most=[1, 3, 5])
    assert (front.choice["x"].tolist(), front.unreached) == ([5, 3], (1,))


def test_a_sweep_gives_each_result_on_one_grid():
    sweeps = pz.sweep(ALL, {"cement": (300, 400)}, {"ash": 50, "water": 190}, points=3, band=0.9)
    alone = pz.sweep(AGES["late"], {"cement": (300, 400)}, {"ash": 50, "water": 190}, points=3, band=0.9)
    table = sweeps.to_table()
    assert (table["late"], table["late_low"]) == (alone.value.tolist(), alone.low.tolist())
    assert sweeps["slump"].value == pytest.approx([95, 90, 85])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at_least": {"erly": 12}}, "names 'erly'.*Did you mean 'early'"),
        ({"at_least": 12}, r"as in at_least=\{'early': 12\}"),
        ({"at_least": {"late": 28}}, "Nothing is asked of 'early'"),
        ({"confidence": {"lat": 0.9}}, "Did you mean 'late'"),
        ({"confidence": {"late": 0.9}, "beta": {"late": 2}}, "both confidence= and beta="),
        ({"model": ALL | {"water": SLUMP}}, "names a result and an input"),
        ({"model": {}}, "1 to 64"),
        (
            {
                "model": ALL
                | {
                    "a": pz.Model("water", units={"water": "kg"}),
                    "b": pz.Model("water", units={"water": "lb"}),
                }
            },
            "'kg'.*'lb'",
        ),
    ],
)
def test_bad_demands_name_their_cause(change, message):
    with pytest.raises(pz.PozzolanError, match=message):
        pz.optimize(**{"model": ALL} | PROBLEM | change)


def test_a_front_needs_exactly_one_threshold_to_vary():
    with pytest.raises(pz.InputError, match="varies one threshold, but 0"):
        pz.front(ALL, **PROBLEM)


def test_results_that_differ_in_a_bound_number_share_one_model_and_keep_their_bits():
    by_mass = pz.models.mortar_nlr.with_inputs(w_c="water/400")
    early, late = by_mass.with_inputs(age=3), by_mass.with_inputs(age=28)
    shared, numbers = template(late)
    assert shared is template(early).model and numbers == {"age": 28}
    mix = {"water": pz.Normal(180, 5), "fly_ash": pz.Normal(20, 1)}
    assert (
        pz.propagate(shared, mix | numbers, below=30).to_dict() == pz.propagate(late, mix, below=30).to_dict()
    )
    assert template(late, taken=["age"]) == (late, {})


@pytest.mark.parametrize("correlation", [None, {("cement", "water"): 0.5}])
def test_results_on_one_graph_have_the_margins_that_each_has_alone(correlation):
    """The second batch reuses the problem of the first. Mixes with little ash are left by the shared pass."""
    scatter = {"cement": "2%", "ash": 4, "water": 3}
    problem = DesignProblem(
        ALL, PROBLEM["minimize"], PROBLEM["choose"], scatter=scatter, correlation=correlation
    )
    demands = problem.demands(PROBLEM["at_least"], PROBLEM["at_most"], {"early": 0.9}, None)
    assert problem.estimator.groups(demands) == [[0, 1], [2]]
    for mixes in [[300, 100, 200]], [[400, 150, 210], [350, 0, 215], [320, 10, 200]]:
        planned = problem.constraints.planned(np.array(mixes, float))
        margins, _ = problem.estimator.margins(demands, planned, False, MEDIUM)
        run = pz.propagate(ALL, problem.batched(planned), quantiles=[0.05, 0.1], correlation=correlation)
        assert margins[:, 0] + 12 == pytest.approx(run["early"].quantile(0.1), rel=3e-3)
        assert margins[:, 1] + 28 == pytest.approx(run["late"].quantile(0.05), rel=3e-3)


@pytest.mark.parametrize("options", [{}, {"outside": "extrapolate"}, {"outside": 0, "n": 4096}])
def test_a_sweep_of_several_results_gives_what_each_gives_alone(options):
    over, at = {"cement": (100, 500), "ash": (0, 250)}, {"water": pz.Normal(200, 4)}
    together = pickle.loads(pickle.dumps(pz.sweep(ALL, over, at, points=6, **options)))
    assert not together["late"].valid.all()
    for name, model in ALL.items():
        alone = pz.sweep(model, over, at, points=6, **options)
        np.testing.assert_array_equal(together[name].value, alone.value)
        np.testing.assert_array_equal(together[name].notes[~alone.valid], alone.notes[~alone.valid])
        np.testing.assert_allclose(together[name].high, alone.high, rtol=5e-3, atol=0.2)


def test_a_table_keeps_a_quantity_that_has_the_name_of_a_figure():
    front = pz.front(
        pz.Model("objective"), "2 * objective", {"objective": (0, 9)}, at_least=[1, 2]
    ).to_table()
    assert front["objective"] == pytest.approx([1, 2], rel=1e-3)
    assert front["objective_"] == pytest.approx([2, 4], rel=1e-3)
    swept = pz.sweep({"x": pz.Model("2 * x * note")}, {"x": [1, 2], "note": [3]}).to_table()
    assert (swept["x"], swept["note"], swept["x_"]) == ([1, 2], [3, 3], [6, 12])
