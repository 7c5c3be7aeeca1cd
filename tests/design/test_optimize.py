import json
import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
import scipy.special
import scipy.stats

import pozzolan as pz

NLR, MEP, M5P, SOIL = (pz.models[name] for name in ("mortar_nlr", "mortar_mep", "mortar_m5p", "soil_gep"))
CEMENT = "(1 - fly_ash/100) / w_c"
MORTAR = {
    "minimize": CEMENT,
    "choose": {"w_c": (0.35, 0.6), "fly_ash": (0, 40)},
    "inputs": {"age": 28},
    "scatter": {"w_c": 0.02},
}
CLAY = {name: each.mean for name, each in SOIL.quantities.items() if name not in ("cement", "fly_ash")}
CLAY |= {"organic": 0, "age": 28, "water": 90}


def lognormal_fractile(cov, level):
    variance = math.log1p(cov**2)
    return math.exp(math.sqrt(variance) * NormalDist().inv_cdf(level) - variance / 2)


def chance(model, mix, scatter, at_least, cov=None):
    """P(strength >= at_least) by quadrature over the one scattered input, sharing no sampling with the product."""
    [(name, sd)] = scatter.items()
    sd = 0.01 * float(sd[:-1]) * mix[name] if isinstance(sd, str) else sd
    scores = scipy.stats.norm.ppf((np.arange(500) + 0.5) / 500)[:, None]
    drawn = model(**mix | {name: mix[name] + sd * scores}, outside="extrapolate")
    stage = model.stages[0]
    if cov is None:
        cov = np.maximum(stage.error.cov, stage.error.rmse / np.abs(model(**mix, outside="extrapolate")))
    variance = np.log1p(cov**2)
    reach = np.log(drawn.clip(1e-9, stage.cap) / at_least) - variance / 2
    return scipy.special.ndtr(reach / np.sqrt(variance)).mean(axis=0)


def best_on_a_grid(model, cost, choose, inputs, scatter, at_least, cov):
    axes = [np.linspace(*ends, 401) for ends in choose.values()]
    grid = dict(zip(choose, (axis.ravel() for axis in np.meshgrid(*axes)), strict=True))
    costs, check = pz.Model(cost)(grid), model.check(**grid, **inputs)
    # No mix with a mean this near the demand can have a 95% chance.
    rows = np.flatnonzero((check.codes == 0) & (check.value > 1.25 * at_least))
    for part in np.array_split(rows[np.argsort(costs[rows])], 200):
        mix = {name: column[part] for name, column in grid.items()} | inputs
        if (passing := chance(model, mix, scatter, at_least, cov) >= 0.95).any():
            return costs[part][passing].min()
    raise AssertionError("no mix of the grid passes")


@pytest.mark.parametrize(
    ("model", "cost", "inputs", "at_least"),
    [
        (NLR, CEMENT, {"age": 28}, 25),
        (NLR, "(1 + 0.01*fly_ash) / w_c", {"age": 28}, 25),  # held by the caution on small doses
        (
            NLR,
            "(1 + 0.08*fly_ash) / w_c",
            {"age": 28},
            22,
        ),  # no ash, which that caution cuts off from the rest
        (MEP, "(1 - 0.004*fly_ash) / w_c", {"age": 28}, 27),
        (MEP, CEMENT, {"age": 7}, 15),
        (M5P, CEMENT, {"age": 28}, 30),
        (M5P, CEMENT, {"age": 7}, 22),  # the scatter straddles two leaves
        (SOIL, "cement + 0.2*fly_ash", CLAY, 350),
        (SOIL, "cement + 0.35*fly_ash", CLAY, 500),
    ],
)
def test_the_answer_matches_a_dense_grid_and_truly_has_its_confidence(model, cost, inputs, at_least):
    choose, scatter, cov = MORTAR["choose"], MORTAR["scatter"], None
    if model is SOIL:
        choose, scatter, cov = {"cement": (0, 36), "fly_ash": (1, 30)}, {"cement": "5%"}, 0.5
    best = pz.optimize(
        model, cost, choose, inputs, scatter=scatter, at_least=at_least, model_error=cov or True
    )
    on_grid = best_on_a_grid(model, cost, choose, inputs, scatter, at_least, cov)
    assert on_grid * 0.995 <= best.objective <= on_grid * 1.002
    assert best.confidence >= 0.95
    assert 0.95 <= chance(model, best.choice | inputs, scatter, at_least, cov) < 0.951
    assert model.check(**best.choice, **inputs).notes == ""


@pytest.mark.parametrize(("confidence", "seed"), [(0.5, 1), (0.9, 2), (0.99, 3), (0.999, 4)])
def test_a_large_run_of_plain_random_draws_confirms_the_confidence(confidence, seed):
    best = pz.optimize(
        NLR, **MORTAR, at_least=31 if confidence < 0.99 else 22, confidence=confidence, seed=seed
    )
    run = best.propagate(n=2**23, method="random", seed=99, quantiles=())
    assert 1 - run.probability > confidence - 3 * run.stderr.probability
    assert run.probability > 0.9 * (1 - confidence)


def student_risk(model, mix, at_least):
    """P(strength < at_least) for a calibrated model, by quadrature over a scatter of 0.02 in w/c."""
    scores, weights = np.polynomial.hermite_e.hermegauss(60)
    drawn = model(**mix | {"w_c": np.maximum(mix["w_c"] + 0.02 * scores, 0.1)}, outside="extrapolate")
    variance = math.log1p((model.error_std(**mix) / model(**mix)) ** 2)
    reach = (np.log(at_least / drawn) + variance / 2) / math.sqrt(variance)
    return scipy.stats.t.cdf(reach, model.stages[0].error.dof) @ weights / weights.sum()


@pytest.mark.parametrize(("risk", "at_least"), [(1e-4, 22), (1e-7, 11)])
def test_a_high_confidence_counts_the_whole_of_students_tail(risk, at_least):
    error = pz.ModelError(cov=0.07, dof=8)
    lab = pz.Model.from_stages([replace(NLR.stages[0], error=error, name="lab")])
    best = pz.optimize(lab, **MORTAR, at_least=at_least, confidence=1 - risk)
    true = student_risk(lab, best.mix, best.at_least)
    assert 0.97 * risk < true <= risk
    assert 1 - best.confidence == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize("beta", [3.8, 5.2])
def test_a_reliability_index_is_met_where_the_inputs_drive_the_tail(beta):
    given = {"load": pz.Normal(25, 3)}
    best = pz.optimize(
        pz.Model("r - load"), "r", {"r": (0, 99)}, given, scatter={"r": 4}, at_least=0, beta=beta
    )
    assert 25 + 5 * beta <= best.objective < (25 + 5 * beta) * 1.003
    assert best.beta == pytest.approx((best.objective - 25) / 5, abs=0.01)


def test_a_costly_model_is_searched_without_its_scatter_but_judged_with_it():
    terms = " + ".join(f"exp(-(x - {k / 20})**2)" for k in range(200))
    model = pz.Model(f"x + {terms.replace('exp', '1e-9*exp')}", error=pz.ModelError(rmse=0.3, additive=True))
    best = pz.optimize(model, "x", {"x": (0, 10)}, scatter={"x": "10%"}, at_least=4)
    x = best.choice["x"]
    assert 0.95 <= NormalDist().cdf((x - 4) / math.hypot(0.3, 0.1 * x)) < 0.951


def test_many_choices_reach_the_closed_form():
    prices = np.linspace(1, 3, 6)
    names = [f"x{k}" for k in range(len(prices))]
    model = pz.Model(" + ".join(f"sqrt({name})" for name in names), error=0.1)
    cost = " + ".join(f"{price}*{name}" for price, name in zip(prices, names, strict=True))
    best = pz.optimize(model, cost, dict.fromkeys(names, (0, 10)), at_least=6)
    exact = (6 / lognormal_fractile(0.1, 0.05)) ** 2 / (1 / prices).sum()
    assert exact <= best.objective < exact * 1.001


@pytest.mark.parametrize("high", [9, 1e9])
def test_without_uncertainty_the_answer_is_exact_however_wide_the_range(high):
    best = pz.optimize(pz.Model("sqrt(x)"), "x", {"x": (-9, high)}, at_least=2)
    assert (best.choice, best.confidence, best.active) == ({"x": 4}, 1, ("result >= 2",))


def test_the_same_seed_gives_the_same_answer_on_any_number_of_threads():
    one, two = (pz.optimize(MEP, **MORTAR, at_least=25, seed=5, threads=threads) for threads in (1, 2))
    assert one.to_dict() == two.to_dict() == json.loads(json.dumps(one.to_dict()))


def test_lists_are_chosen_from_and_a_list_of_two_is_no_range():
    choose = {"w_c": [0.35, 0.4, 0.45, 0.5, 0.55], "fly_ash": range(0, 41, 10), "age": [7, 56]}
    best = pz.optimize(NLR, f"{CEMENT} + age/100", choose, scatter={"w_c": 0.02}, at_least=30)
    grid = dict(zip(choose, (axis.ravel() for axis in np.meshgrid(*choose.values())), strict=True))
    costs = pz.Model(best.minimize)(grid)[chance(NLR, grid, {"w_c": 0.02}, 30) >= 0.95]
    assert best.objective == pytest.approx(costs.min())
    assert all(best.choice[name] in choose[name] for name in choose)


def test_quantities_that_only_feed_formulas_can_be_chosen_and_tied_by_an_equality():
    inputs = {"age": 28, "w_c": "water / binder", "fly_ash": "100 * ash / binder", "binder": "cement + ash"}
    best = pz.optimize(
        NLR,
        "factor*cement + 0.004*ash",
        {"cement": (200, 600), "ash": (0, 200)},
        inputs | {"water": 180, "factor": 0.912},
        scatter={"w_c": 0.02},
        subject_to=["binder == 450 and fly_ash <= 30"],
        at_least=25,
    )
    assert best.choice == pytest.approx({"cement": 315, "ash": 135}, rel=1e-4)
    assert best.mix["binder"] == pytest.approx(450, rel=1e-9)
    mix = {name: best.mix[name] for name in NLR.inputs}
    assert best.confidence == pytest.approx(chance(NLR, mix, {"w_c": 0.02}, 25).item(), abs=2e-4)


@pytest.mark.parametrize("scatter", [0.5, "5%"])
@pytest.mark.parametrize("name", ["x", "dose"])
def test_scatter_means_the_same_on_a_choice_and_on_a_formula(name, scatter):
    best = pz.optimize(
        pz.Model("x"), "dose", {"dose": (0, 20)}, {"x": "dose"}, scatter={name: scatter}, at_least=10
    )
    z = NormalDist().inv_cdf(0.95)
    assert best.objective == pytest.approx(10 + z * 0.5 if scatter == 0.5 else 10 / (1 - z * 0.05), rel=2e-4)


@pytest.mark.parametrize("name", ["x", "dose"])
def test_a_dose_of_zero_has_no_scatter(name):
    best = pz.optimize(
        pz.Model("5 + x"), "dose", {"dose": (0, 9)}, {"x": "dose"}, scatter={name: 2}, at_least=4.9
    )
    assert (best.choice, best.confidence) == ({"dose": 0}, 1)


def test_distributions_and_their_correlation_count():
    laws = {"a": pz.Normal(0, 1), "b": scipy.stats.norm(0, 1)}
    best = pz.optimize(
        pz.Model("x + a + b"), "x", {"x": (0, 9)}, laws, correlation={("a", "b"): 0.5}, at_least=1
    )
    assert best.objective == pytest.approx(1 + NormalDist().inv_cdf(0.95) * math.sqrt(3), rel=2e-3)


def test_conditions_may_name_the_result():
    best = pz.optimize(
        NLR, "w_c", {"w_c": (0.3, 0.6)}, {"age": 28, "fly_ash": 0}, at_least=5, subject_to="strength <= 35"
    )
    assert best.prediction == pytest.approx(35, rel=1e-4)
    assert best.active == ("strength <= 35",)


def test_a_range_wider_than_the_model_ends_at_its_validity():
    best = pz.optimize(NLR, CEMENT, {"w_c": (0, math.inf), "fly_ash": (0, 100)}, {"age": 28}, at_least=1)
    assert best.choice == {"w_c": 1.2, "fly_ash": 55}


def test_the_pole_of_the_mep_is_not_mined_for_strength():
    problem = {"minimize": "1 / w_c", "choose": {"w_c": (0.3, 0.6)}, "inputs": {"age": 3, "fly_ash": 20}}
    problem |= {"at_least": 25, "model_error": False}
    mined = pz.optimize(MEP, **problem, allow=["cautions", "cliffs"])
    assert mined.choice["w_c"] == pytest.approx(math.sqrt(3 / 15), abs=0.01)
    assert pz.optimize(MEP, **problem).choice["w_c"] < 0.42


def test_a_caution_is_avoided_unless_that_is_impossible_or_waived():
    problem = MORTAR | {"minimize": "(1 + 0.08*fly_ash) / w_c", "at_least": 22}
    assert pz.optimize(NLR, **problem).choice["fly_ash"] == 0
    waived = pz.optimize(NLR, **problem, allow="cautions")
    forced = pz.optimize(NLR, **problem | {"choose": {"w_c": (0.35, 0.6), "fly_ash": (1, 4)}})
    for best in (waived, forced):
        assert 0 < best.choice["fly_ash"] < 5
        assert "overrates small doses" in best.notes[0]


@pytest.mark.parametrize(("price", "ash"), [(1, 3), (30, 0)])
def test_the_chemistry_of_an_ash_counts_only_with_a_real_dose_of_it(price, ash):
    choose = {"cement": (0, 36), "fly_ash": (0, 30)}
    best = pz.optimize(SOIL, f"cement + {price}*fly_ash", choose, CLAY, at_least=300)
    assert best.choice["fly_ash"] == pytest.approx(ash, abs=0.01)
    mix = CLAY | best.choice | ({} if ash else dict.fromkeys(["cao", "cao_sio2", "loi"], 0))
    assert best.mix == mix
    assert 1 - pz.propagate(SOIL, mix, below=300).probability == pytest.approx(0.95, abs=1e-3)


def test_a_small_slip_does_not_take_the_answer_over_a_cliff():
    problem = MORTAR | {"inputs": {"age": 7}, "scatter": None, "at_least": 22}
    best = pz.optimize(M5P, **problem)
    assert best.choice["w_c"] == pytest.approx(0.405 / 1.01, rel=1e-4)
    assert "a cliff in w_c" in best.active
    assert pz.optimize(M5P, **problem, allow=["cliffs"]).choice["w_c"] == 0.405


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("where(x < 5, 1, 9)", 5 / 0.99),
        ("where(x < 5, x + 2, 3*x - 8)", 5),  # a kink is no cliff
        ("where(x < 4.97, 7, 9) - 9*(x < 3)", 3 / 0.99),
        ("7 + 2*(x < 0.01)", 0),
    ],
)
def test_only_a_jump_that_would_miss_the_demand_is_kept_clear_of(formula, expected):
    best = pz.optimize(pz.Model(formula), "x", {"x": (0, 10)}, at_least=7)
    assert best.choice["x"] == pytest.approx(expected, rel=1e-4)


def test_every_model_of_a_list_must_pass():
    best = pz.optimize([M5P, MEP], **MORTAR, at_least=30)
    chances = [chance(model, best.mix, {"w_c": 0.02}, 30).item() for model in (M5P, MEP)]
    assert 0.95 <= min(chances) < 0.951
    assert best.confidence == pytest.approx(min(chances), abs=2e-4)
    assert list(best.siblings) == ["mortar_nlr"]


def test_siblings_give_a_second_opinion_on_published_models_only():
    best = pz.optimize(M5P, **MORTAR, at_least=30)
    expected = {model.name: chance(model, best.mix, {"w_c": 0.02}, 30).item() for model in (MEP, NLR)}
    assert best.siblings == pytest.approx(expected, abs=2e-3)
    assert best.siblings["mortar_mep"] < 0.25
    assert "mortar_mep" in repr(best)
    assert pz.optimize(M5P.with_parameters(a4=60), **MORTAR, at_least=30).siblings == {}


def test_a_chain_has_the_siblings_of_each_stage():
    best = pz.optimize(NLR.then(pz.models.flexural_hill), **MORTAR, at_least=5)
    assert {"mortar_mep → flexural_hill", "mortar_nlr → flexural_exponential"} < set(best.siblings)


def test_an_infeasible_demand_tells_the_best_that_can_be_reached():
    with pytest.raises(pz.InfeasibleError, match=r"reaches 34\.2\d* MPa") as caught:
        pz.optimize(NLR, **MORTAR, at_least=55)
    best = caught.value.best
    assert best.choice == {"w_c": 0.35, "fly_ash": 40}
    assert best.confidence == pytest.approx(chance(NLR, best.mix, {"w_c": 0.02}, 55).item(), abs=1e-3)
    assert pz.optimize(NLR, **MORTAR, at_least=best.fractile - 0.02).confidence >= 0.95


def test_a_constant_result_always_or_never_passes():
    constant = pz.Model("0*x + 3")
    assert pz.optimize(constant, "x", {"x": (1, 2)}, at_least=3).active == ("x >= 1",)
    with pytest.raises(pz.InfeasibleError, match="0% chance"):
        pz.optimize(constant, "x", {"x": (1, 2)}, at_least=3.1)


def test_draws_without_a_result_are_not_counted_as_safe():
    with pytest.raises(pz.UndefinedError, match="sqrt"):
        pz.optimize(pz.Model("sqrt(x)"), "x", {"x": (0, 9)}, scatter={"x": 1}, at_least=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choose": {"w_c": (0.6, 0.35), "fly_ash": (0, 40)}}, "lower end first"),
        ({"choose": {"w_c": (35, 60), "fly_ash": (0, 40)}}, "wholly outside the range of mortar_nlr"),
        ({"choose": {"w_c": [], "fly_ash": (0, 40)}}, "a range .* or a list"),
        ({"choose": {"w_c": (0.3, math.nan), "fly_ash": (0, 40)}}, "a range .* or a list"),
        ({"choose": {"w_c": "0.3:0.6", "fly_ash": (0, 40)}}, "real numbers"),
        ({"choose": {}}, "choose is empty"),
        ({"choose": ["w_c"]}, "must be a dict"),
        ({"inputs": {"Age": 28}}, "needs 'age'.*Did you mean 'Age'"),
        ({"inputs": {"age": 28, "sand": 3}}, "Nothing uses 'sand'"),
        ({"inputs": {"age": 28, "w_c": 0.5}}, "both chosen and given"),
        ({"inputs": {"age": [7, 28]}}, "one number"),
        ({"inputs": {"age": math.nan}}, "finite"),
        ({"inputs": {"age": 500}}, "No mix on offer is allowed.*age <= 360"),
        ({"inputs": {"age": "t", "t": "age"}}, "cycle"),
        ({"inputs": {"age": pz.Normal(28, 1)}, "scatter": {"age": 1}}, "both a distribution and a scatter"),
        ({"scatter": {"wc": 0.02}}, "Did you mean 'w_c'"),
        ({"scatter": {"w_c": -0.02}}, "negative"),
        ({"minimize": "cost"}, "needs 'cost'"),
        ({"minimize": len}, "must be text"),
        ({"minimize": "sqrt(-w_c)"}, "the objective is defined"),
        ({"subject_to": ["w_c"]}, "compares nothing"),
        ({"subject_to": ["w_c > 0.7"]}, "breaks: w_c > 0.7"),
        ({"confidence": 95}, "pass 0.95"),
        ({"confidence": 1 - 1e-8}, "to 1 - 1e-7"),
        ({"beta": 6}, "to 5.2"),
        ({"beta": 3, "confidence": 0.9}, "both confidence= and beta="),
        ({"at_least": None}, "Nothing is asked of 'strength'"),
        ({"at_most": 20}, "at least 25 and at most 20"),
        ({"step": {"w_c": 0.7}}, "No value on offer for 'w_c', from 0.35 to 0.6, is a multiple"),
        ({"step": {"w_c": 0}}, "step of 'w_c' must be above 0"),
        ({"step": {"age": 7}}, "step= names 'age'"),
        ({"densities": {"w_c": 3.15}}, "pass 3150"),
        ({"densities": {"sand": 2650}}, "densities= names 'sand'"),
        ({"densities": {"w_c": 1000}, "air": 2}, "pass 0.02"),
        ({"air": 0.02}, "densities= must be given"),
        ({"at_least": math.nan}, "finite"),
        ({"allow": "caution"}, "Did you mean 'cautions'"),
        ({"seed": -1}, "seed"),
        ({"model": [NLR, SOIL]}, "MPa and kPa"),
        ({"model": "a*x"}, "Expected a Model"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(pz.PozzolanError, match=message):
        pz.optimize(**{"model": NLR, "at_least": 25} | MORTAR | change)


def test_the_front_runs_from_the_cheapest_mix_to_the_strongest():
    front = pz.front(NLR, **MORTAR, points=4)
    assert [each.choice for each in (front[0], front[-1])] == [
        {"w_c": w_c, "fly_ash": 40} for w_c in (0.6, 0.35)
    ]
    assert (np.diff(front.strength) > 0).all() and (np.diff(front.objective) > 0).all()
    chances = chance(NLR, front.choice | {"age": 28}, {"w_c": 0.02}, front.strength)
    assert ((chances >= 0.95) & (chances < 0.951)).all()
    assert len(front) == len(front.to_table()["w_c"]) == 4


def test_the_front_of_a_list_has_each_mix_once():
    front = pz.front(NLR, "1 / w_c", {"w_c": [0.4, 0.5, 0.6]}, {"age": 28, "fly_ash": 20}, points=7)
    assert front.choice["w_c"].tolist() == [0.6, 0.5, 0.4]


def test_a_front_with_nothing_to_trade_is_one_mix():
    assert [each.choice for each in pz.front(pz.Model("-x", error=0.1), "x", {"x": (1, 2)})] == [{"x": 1}]


def test_the_front_tells_which_strengths_are_out_of_reach():
    front = pz.front(NLR, **MORTAR, at_least=[50, 25, 60])
    assert (front.strength.tolist(), front.unreached) == ([25], (50, 60))
    assert "no mix reaches 50 MPa" in repr(front)
    with pytest.raises(pz.InfeasibleError):
        pz.front(NLR, **MORTAR, at_least=(50, 60))
