"""The choice of a mix, beside scipy and scikit-learn; and three demands on six ingredients, in a second.

The peers are written as an expert would: they integrate the model's error as we do, and take w/c by quadrature. They
know no limits, cautions or cliffs, and confirm nothing. SLSQP is a local search, so it races only where the problem
is smooth and has one optimum.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import NonlinearConstraint, differential_evolution, minimize
from scipy.special import ndtr, ndtri
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import pozzolan as pz

BOXCRETE = Path(__file__).resolve().parents[2] / "shared" / "data" / "boxcrete_mixes.csv"
BOUNDS = {"w_c": (0.35, 0.6), "fly_ash": (0, 40)}
CEMENT = "(1 - fly_ash/100) / w_c"


def nlr(w_c, age, ash):
    log = np.log(w_c)
    return 7.681 * age**0.235 * np.exp(-0.759 * log) + 0.62 * age**0.273 * ash**0.208 * np.exp(-0.872 * log)


def m5p_young(w_c, age, ash):
    low = 37.42 - 53.972 * w_c + (1.942 * age + 0.196 * ash)
    plain = 36.267 - 38.455 * w_c + (0.601 * age + 0.001 * ash)
    blended = 29.691 - 18.188 * w_c + (0.521 * age - 0.102 * ash)
    return np.where(w_c <= 0.405, low, np.where(ash <= 2.5, plain, blended))


def cement(x):
    return (1 - x[1] / 100) / x[0]


def spare_risk(equation, error, age, at_least):
    """Return a function of mixes that is positive where under 5% of their tests would fall short."""
    if equation is nlr:
        scores, weights = np.polynomial.hermite_e.hermegauss(8)
    else:  # a jump needs many points, which are equally likely
        scores, weights = ndtri((np.arange(1024) + 0.5) / 1024), np.ones(1024)
    weights = weights / weights.sum()

    def spare(x):
        w_c, ash = np.asarray(x)[..., None]
        sd = np.sqrt(np.log1p(np.maximum(error.cov, error.rmse / equation(w_c, age, ash)) ** 2))
        risk = ndtr(np.log(at_least / equation(w_c + 0.02 * scores, age, ash)) / sd + sd / 2) @ weights
        return np.log(0.05 / risk)[None]

    return spare


def slsqp(spare, objective=cement, bounds=BOUNDS):
    ends, constraint = list(bounds.values()), {"type": "ineq", "fun": spare}
    return minimize(objective, np.mean(ends, axis=1), method="SLSQP", bounds=ends, constraints=constraint)


def evolution(spare, objective=cement, bounds=BOUNDS):
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-3, "rng": 0}
    constraint = NonlinearConstraint(spare, 0, np.inf)
    return differential_evolution(objective, list(bounds.values()), constraints=constraint, **options)


def kind_of(search):
    return "local" if search is slsqp else "global"


@pytest.mark.parametrize(
    ("name", "equation", "age", "at_least", "search"),
    [
        ("mortar_nlr", nlr, 28, 25, evolution),
        ("mortar_m5p", m5p_young, 7, 22, evolution),
        ("mortar_nlr", nlr, 28, 25, slsqp),
    ],
)
def test_two_variables(race, name, equation, age, at_least, search):
    model = pz.models[name]
    peer = partial(search, spare_risk(equation, model.stages[0].error, age, at_least))

    def ours():
        return pz.optimize(model, CEMENT, BOUNDS, {"age": age}, scatter={"w_c": 0.02}, at_least=at_least)

    assert peer().fun == pytest.approx(ours().objective, rel=0.005)
    suite = f"optimize, two variables, against a {kind_of(search)} search"
    race(suite, f"{name} at {age} days", ours, {search.__name__: peer}, rounds=3)


@pytest.mark.parametrize("search", [evolution, slsqp])
def test_a_front(race, search):
    model, levels = pz.models.mortar_nlr, np.linspace(23, 33, 11)

    def ours():
        return pz.front(model, CEMENT, BOUNDS, {"age": 28}, scatter={"w_c": 0.02}, at_least=levels).objective

    def peer():
        return [search(spare_risk(nlr, model.stages[0].error, 28, level)).fun for level in levels]

    np.testing.assert_allclose(peer(), ours(), rtol=0.005)
    race(
        f"front, against a {kind_of(search)} search", "11 strengths", ours, {search.__name__: peer}, rounds=2
    )


BINDER = "(cement + 0.9*slag + ash)"
CONCRETE = pz.models.mortar_nlr.with_inputs(w_c=f"water / {BINDER}", fly_ash=f"100 * ash / {BINDER}")
SLUMP = "3*(water - 170) + 0.1*ash - 0.1*cement - 200*(sand / (sand + gravel) - 0.4) + 60"
RESULTS = {
    "early": CONCRETE.with_inputs(age=3),
    "late": CONCRETE.with_inputs(age=28),
    "slump": pz.Model(SLUMP, error=pz.ModelError(rmse=15, additive=True)),
}
RANGES = {"cement": (150, 500), "slag": (0, 150), "ash": (0, 150), "water": (150, 230)}
RANGES |= {"sand": (600, 950), "gravel": (800, 1150)}
DENSITIES = {"cement": 3150, "slag": 2850, "ash": 2300, "water": 1000, "sand": 2650, "gravel": 2700}


def six_ingredients(**options):
    return pz.optimize(
        RESULTS,
        "0.9*cement + 0.1*slag + 0.02*ash + 0.005*(sand + gravel)",
        RANGES,
        at_least={"early": 15, "late": 30, "slump": 80},
        at_most={"slump": 180},
        scatter=dict.fromkeys(RANGES, "1.5%"),
        densities=DENSITIES,
        air=0.02,
        **options,
    )


def test_three_demands_in_steps(race):
    ours = partial(six_ingredients, step=dict.fromkeys(RANGES, 5))
    race("optimize, three demands", "six ingredients, in steps", ours, {"limit": 1.0}, target=1, rounds=3)


@pytest.mark.parametrize("search", [evolution, slsqp])
def test_six_ingredients(race, search):
    """The peer lets the gravel fill the cubic metre, and takes the scatter on 64 antithetic Sobol points."""
    error, volumes = CONCRETE.stages[0].error, 1 / np.array(list(DENSITIES.values()))
    scores = ndtri(qmc.Sobol(6, rng=0).random(32).T)
    factors = 1 + 0.015 * np.hstack([scores, -scores])

    def with_gravel(x):
        return np.array([*x, (0.98 - volumes[:5] @ x) / volumes[5]])

    def carbon(x):
        return np.array([0.9, 0.1, 0.02, 0, 0.005, 0.005]) @ with_gravel(x)

    def strength(mix, age):
        binder = mix[0] + 0.9 * mix[1] + mix[2]
        return nlr(mix[3] / binder, age, 100 * mix[2] / binder)

    def spare(x):
        planned = with_gravel(x)[..., None]
        mix = cement, _, ash, water, sand, gravel = [
            each * own for each, own in zip(planned, factors, strict=True)
        ]
        risks = []
        for age, at_least in (3, 15), (28, 30):
            sd = np.sqrt(np.log1p(np.maximum(error.cov, error.rmse / strength(planned, age)) ** 2))
            risks.append(ndtr(np.log(at_least / strength(mix, age)) / sd + sd / 2))
        slump = 3 * (water - 170) + 0.1 * ash - 0.1 * cement - 200 * (sand / (sand + gravel) - 0.4) + 60
        risks.append(ndtr((80 - slump) / 15) + ndtr((slump - 180) / 15))
        filler = planned[5, ..., 0]
        return np.array([*np.log(0.05 / np.mean(risks, axis=-1)), filler / 800 - 1, 1 - filler / 1150])

    peer = partial(search, spare, carbon, {name: RANGES[name] for name in list(RANGES)[:5]})
    assert peer().fun == pytest.approx(six_ingredients().objective, rel=0.005)
    suite = f"optimize, six ingredients, against a {kind_of(search)} search"
    race(suite, "three demands", six_ingredients, {search.__name__: peer}, rounds=2)


@pytest.fixture(scope="module")
def boxcrete():
    """The tests, and a problem on a Gaussian process of them."""
    if not BOXCRETE.is_file():
        pytest.skip("needs ../shared")
    tests = pl.read_csv(BOXCRETE)
    lab = pz.train("gp", tests, target="strength", group="mix")
    ranges = {"cement": (150, 700), "fly_ash": (0, 300), "slag": (0, 400), "water": (130, 260)}
    ranges |= {"superplasticizer": (0, 8), "fine_aggregate": (1300, 1900)}
    return tests, {
        "model": {f"day {age}": lab.with_inputs(age=age) for age in (1, 5, 28)},
        "minimize": "0.9*cement + 0.1*slag + 0.02*fly_ash",
        "choose": ranges,
        "inputs": {"source": 0, "coarse_aggregate": 0, "temperature": 22},
        "at_least": {"day 1": 10, "day 5": 30, "day 28": 45},
    }


@pytest.mark.parametrize("categories", [[], ["source"]], ids=len)
def test_three_ages_of_a_gaussian_process(race, boxcrete, categories):
    tests, problem = boxcrete
    lab = pz.train("gp", tests, target="strength", group="mix", categories=categories)
    problem = problem | {"model": {f"day {age}": lab.with_inputs(age=age) for age in (1, 5, 28)}}
    ours = partial(pz.optimize, **problem, scatter=dict.fromkeys(problem["choose"], "1.5%"))
    case = "a compiled process, with a category" if categories else "a compiled process"
    race("optimize, three demands", case, ours, {"limit": 1.0}, target=1, rounds=2)


@pytest.mark.parametrize("count", [200, 8000])
def test_suggestions(race, boxcrete, count):
    """The peer ranks the same candidates by their expected saving, with a process that is already fitted."""
    tests, problem = boxcrete
    ends, given = np.array(list(problem["choose"].values())), problem["inputs"]
    mixes = qmc.scale(np.random.default_rng(0).random((count, len(ends))), *ends.T)
    known = tests.select(*problem["choose"], *given, pl.col("age").log()).to_numpy()
    process = GaussianProcessRegressor(
        Matern(3 * known.std(axis=0)), alpha=0.01, optimizer=None, normalize_y=True
    )
    process.fit(known, tests["strength"].to_numpy())

    def peer():
        cost, chance = mixes[:, :3] @ [0.9, 0.02, 0.1], 1.0
        for age, at_least in (1, 10), (5, 30), (28, 45):
            rest = np.tile([*given.values(), np.log(age)], (count, 1))
            mean, sd = process.predict(np.hstack([mixes, rest]), return_std=True)
            chance *= ndtr((mean - at_least) / sd)
        return np.argsort(chance * (cost - cost.max()))[:5]

    candidates = dict(zip(problem["choose"], mixes.T, strict=True))
    ours = partial(pz.suggest, **problem | {"choose": None}, candidates=candidates)
    race("suggest, three ages", f"{count:,} candidates", ours, {"scikit-learn": peer})


@pytest.mark.parametrize("points", [11, 1000])
def test_a_sweep(race, points):
    """The peer blanks what is outside the ranges, and gives no reasons."""
    model = pz.models.mortar_nlr
    (low, high), (_, most) = model.bounds["w_c"], model.bounds["fly_ash"]

    def peer():
        w_c, ash = np.linspace(0.35, 0.6, points)[:, None], np.linspace(0, 40, points)
        return np.where((low <= w_c) & (w_c <= high) & (ash <= most), nlr(w_c, 28, ash), np.nan)

    def ours():
        return pz.sweep(model, BOUNDS, {"age": 28}, points=points).value

    np.testing.assert_allclose(peer(), ours())
    race("sweep", f"{points**2:,} points", ours, {"numpy": peer}, rounds=3)


@pytest.mark.parametrize("points", [11, 200])
def test_a_sweep_with_a_band(race, points):
    """The peer finds each end of the band by two Newton steps from the lognormal with the same spread."""
    model, levels = pz.models.mortar_nlr, np.array([0.05, 0.95])[:, None, None]
    error, (scores, weights) = model.stages[0].error, np.polynomial.hermite_e.hermegauss(4)
    weights /= weights.sum()

    def peer():
        w_c, ash = np.linspace(0.35, 0.6, points)[:, None, None], np.linspace(0, 40, points)[:, None]
        sd = np.sqrt(np.log1p(np.maximum(error.cov, error.rmse / nlr(w_c, 28, ash)) ** 2))
        logs = np.log(nlr(w_c + 0.02 * scores, 28, ash)) - sd**2 / 2
        middle = logs @ weights
        ends = middle + ndtri(levels) * np.sqrt(sd[..., 0] ** 2 + logs**2 @ weights - middle**2)
        for _ in range(2):
            z = (ends[..., None] - logs) / sd
            density = np.exp(-z * z / 2) @ weights / (np.sqrt(2 * np.pi) * sd[..., 0])
            ends -= (ndtr(z) @ weights - levels) / density
        return np.exp(ends)

    def ours():
        found = pz.sweep(model, BOUNDS, {"age": 28}, points=points, scatter={"w_c": 0.02})
        return found.low, found.high

    np.testing.assert_allclose(peer(), ours(), rtol=2e-3)
    race("sweep, with a band", f"{points**2:,} points", ours, {"numpy": peer}, rounds=3)
