"""Figures from every part of the package. As a script, it prints them for another platform to match."""

import json
from pathlib import Path

import numpy as np

import pozzolan as pz

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
NLR = pz.models.mortar_nlr
MIX = {
    "w_c": pz.Normal(0.45, 0.02).truncate(0.4, 0.6),
    "age": pz.Gamma(56, 0.5),
    "fly_ash": pz.Weibull(5, 20),
}


def summary(result):
    return [result.mean, result.std, result.quantile(0.05), result.quantile(0.5), result.probability]


def catalogue():
    generator, figures = np.random.default_rng(0), []
    for model in pz.models.values():
        columns = [generator.uniform(*model.bounds[name], 101) for name in model.inputs]
        figures += [model(*columns, outside="extrapolate"), model.check(*columns).valid]
    return figures


def busy_formula():
    """Enough rows for threads and for generated code."""
    model = pz.Model("a * exp(-b / 3) + sqrt(a * a + b) / (1 + erf(b)) + a**0.3")
    a, b = np.random.default_rng(0).uniform(0.1, 3, (2, 100_003))
    return [model(a, b)[::1000] for _ in range(4)]


def gradients():
    return list(NLR.gradient(w_c=np.linspace(0.35, 0.55, 21), age=28, fly_ash=20).values())


def plain_monte_carlo():
    problem = {"correlation": {("w_c", "age"): 0.4}, "below": 30, "n": 50_001, "seed": 7}
    return [
        summary(pz.propagate(NLR, MIX, method=method, **problem)) for method in ("sobol", "lhs", "random")
    ]


def default_estimator():
    mixes = {"w_c": pz.Normal(np.linspace(0.38, 0.55, 40), 0.02), "age": 28, "fly_ash": 20}
    return [summary(pz.propagate(model, mixes, below=25)) for model in (NLR, pz.models.mortar_m5p)]


def several_results():
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    result = pz.propagate(ages, {"w_c": MIX["w_c"], "fly_ash": 20}, below={"early": 20, "late": 30})
    return [result.probability, result.correlation["early", "late"]]


def analysis():
    return [*pz.sensitivity(NLR, MIX).total.values(), pz.reliability(NLR, MIX, below=18).beta]


def optimum():
    best = pz.optimize(
        NLR,
        minimize="-w_c",
        choose={"w_c": (0.35, 0.55)},
        step={"w_c": 0.005},
        inputs={"age": 28, "fly_ash": 20},
        at_least=28,
        confidence=0.95,
    )
    return [best.choice["w_c"], best.prediction]


def learning():
    tests = pz.read_tests(EXAMPLES / "lab.csv")
    models = [pz.calibrate(NLR, tests, target="strength"), pz.train("m5p", tests, target="strength")]
    mix = {"w_c": 0.45, "age": 28, "fly_ash": 20}
    return [[model(**mix), model.error_std(**mix)] for model in models]


FIGURES = {
    figure.__name__: figure
    for figure in (
        catalogue,
        busy_formula,
        gradients,
        plain_monte_carlo,
        default_estimator,
        several_results,
        analysis,
        optimum,
        learning,
    )
}

if __name__ == "__main__":
    print(json.dumps({name: np.ravel(figure()).tolist() for name, figure in FIGURES.items()}))
