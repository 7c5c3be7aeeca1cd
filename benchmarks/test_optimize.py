"""A mix of two variables beside scipy's optimisers on numpy; and three demands on six ingredients, in a second.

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


def slsqp(spare):
    constraint = {"type": "ineq", "fun": spare}
    return minimize(cement, [0.45, 20], method="SLSQP", bounds=BOUNDS.values(), constraints=constraint)


def evolution(spare):
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-3, "rng": 0}
    constraint = NonlinearConstraint(spare, 0, np.inf)
    return differential_evolution(cement, list(BOUNDS.values()), constraints=constraint, **options)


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
    suite = f"optimize, two variables, against a {'local' if search is slsqp else 'global'} search"
    race(suite, f"{name} at {age} days", ours, {search.__name__: peer}, rounds=3)


def test_three_demands_on_six_ingredients(race):
    binder = "(cement + 0.9*slag + ash)"
    concrete = pz.models.mortar_nlr.with_inputs(w_c=f"water / {binder}", fly_ash=f"100 * ash / {binder}")
    slump = "3*(water - 170) + 0.1*ash - 0.1*cement - 200*(sand / (sand + gravel) - 0.4) + 60"
    results = {
        "early": concrete.with_inputs(age=3),
        "late": concrete.with_inputs(age=28),
        "slump": pz.Model(slump, error=pz.ModelError(rmse=15, additive=True)),
    }
    ranges = {"cement": (150, 500), "slag": (0, 150), "ash": (0, 150), "water": (150, 230)}
    ranges |= {"sand": (600, 950), "gravel": (800, 1150)}
    densities = {"cement": 3150, "slag": 2850, "ash": 2300, "water": 1000, "sand": 2650, "gravel": 2700}

    def ours():
        return pz.optimize(
            results,
            "0.9*cement + 0.1*slag + 0.02*ash + 0.005*(sand + gravel)",
            ranges,
            at_least={"early": 15, "late": 30, "slump": 80},
            at_most={"slump": 180},
            step=dict.fromkeys(ranges, 5),
            scatter=dict.fromkeys(ranges, "1.5%"),
            densities=densities,
            air=0.02,
        )

    race("optimize, three demands", "six ingredients, in steps", ours, {"limit": 1.0}, target=1, rounds=3)


@pytest.mark.skipif(not BOXCRETE.is_file(), reason="needs ../shared")
def test_three_ages_of_a_gaussian_process(race):
    lab = pz.train("gp", pl.read_csv(BOXCRETE), target="strength", group="mix")
    ages = {f"day {age}": lab.with_inputs(age=age) for age in (1, 5, 28)}
    ranges = {"cement": (150, 700), "fly_ash": (0, 300), "slag": (0, 400), "water": (130, 260)}
    ranges |= {"superplasticizer": (0, 8), "fine_aggregate": (1300, 1900)}

    def ours():
        return pz.optimize(
            ages,
            "0.9*cement + 0.1*slag + 0.02*fly_ash",
            ranges,
            {"source": 0, "coarse_aggregate": 0, "temperature": 22},
            at_least=dict(zip(ages, (10, 30, 45), strict=True)),
            scatter=dict.fromkeys(ranges, "1.5%"),
        )

    race(
        "optimize, three demands",
        "a Gaussian process, once compiled",
        ours,
        {"limit": 1.0},
        target=1,
        rounds=2,
    )
