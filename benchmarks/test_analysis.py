"""Sobol indices and Shapley effects at the same n, and small probabilities to the same coefficient of variation."""

from functools import partial
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import openturns as ot
import pytest
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_design
from scipy import special, stats

import pozzolan as pz
from pozzolan.bench.equations import soil_gep
from pozzolan.bench.sampling_peers import Case

RTOL = 0.01


@pytest.mark.parametrize("power", [10, 14])
def test_sobol_indices(race, power):
    """The peers are spared standard errors, which they would bootstrap, and the model's guards."""
    case, n, equation = Case.of(pz.models.soil_gep), 2**power, soil_gep(np)
    names, laws = case.model.inputs, list(zip(case.means, case.sds, strict=True))
    inputs = {name: pz.Normal(*law) for name, law in zip(names, laws, strict=True)}
    quantiles = [SimpleNamespace(ppf=lambda u, m=m, sd=sd: m + sd * special.ndtri(u)) for m, sd in laws]
    problem = {"num_vars": len(names), "names": names, "bounds": laws, "dists": ["norm"] * len(names)}

    def ours():
        return list(pz.sensitivity(case.model, inputs, n, model_error=False).total.values())

    def scipy():
        return stats.sobol_indices(func=lambda x: equation(*x), n=n, dists=quantiles, rng=0).total_order

    def salib():
        results = equation(*salib_design.sample(problem, n, calc_second_order=False, seed=0).T)
        return salib_analysis.analyze(problem, results, calc_second_order=False, num_resamples=2, seed=1)[
            "ST"
        ]

    # SALib is some twenty times slower than scipy, so it runs only the small case.
    peers = {"scipy": scipy, "SALib": salib} if power == 10 else {"scipy": scipy}
    for peer in peers.values():
        np.testing.assert_allclose(peer(), ours(), atol=0.05)
    race("Sobol indices, soil GEP", f"n = {n:,}", ours, peers, target=10, rounds=3)


@pytest.mark.parametrize("power", [10, 16])
def test_shapley_effects(race, power):
    """The peer takes the same estimator in numpy, over 32 random orders, and gives no standard errors."""
    case, n, equation = Case.of(pz.models.soil_gep), 2**power, soil_gep(np)
    names, count = case.model.inputs, len(case.model.inputs)
    means, sds = np.array([case.means, case.sds])[..., None]
    inputs = dict(zip(names, map(pz.Normal, case.means, case.sds), strict=True))
    matrix = np.eye(count)
    matrix[:3, :3] += 0.4 * (1 - np.eye(3))
    pairs = dict.fromkeys(combinations(names[:3], 2), 0.4)

    def ours():
        return list(pz.shapley(case.model, inputs, n, correlation=pairs, model_error=False).effects.values())

    def numpy():
        random, falls = np.random.default_rng(0), np.zeros(count)
        for _ in range(32):
            order = random.permutation(count)
            factor = np.linalg.cholesky(matrix[np.ix_(order, order)])[np.argsort(order)]
            x, y = random.standard_normal((2, count, n // 32))
            target, mix, unexplained = equation(*means + sds * (factor @ x)), means + sds * (factor @ y), []
            for k in range(count):
                gaps = target - equation(*mix)
                unexplained.append(gaps @ gaps)
                moved = np.flatnonzero(factor[:, k])
                mix[moved] += sds[moved] * factor[moved, k, None] * (x[k] - y[k])
            falls[order] -= np.diff([*unexplained, 0])
        return falls / falls.sum()

    np.testing.assert_allclose(numpy(), ours(), atol=0.1 if power == 10 else 0.02)
    race("Shapley effects, soil GEP", f"n = {n:,}", ours, {"numpy": numpy}, rounds=3)


# Each input is ours, OpenTURNS', and a function from a normal score to its value.
def normal(mean=0, sd=1):
    return pz.Normal(mean, sd), ot.Normal(mean, sd), lambda z: mean + sd * z


def lognormal(mean, sd):
    sigma = np.sqrt(np.log1p((sd / mean) ** 2))
    theirs = ot.LogNormalMuSigma(mean, sd).getDistribution()
    return pz.LogNormal(mean, sd), theirs, lambda z: mean * np.exp(sigma * z - sigma**2 / 2)


def exponential():
    return pz.Weibull(1, 1), ot.Exponential(), lambda z: -special.log_ndtr(-z)


def total(count):
    return " + ".join(f"x{k}" for k in range(count))


# A formula, its inputs, its probability of being under 0, and a start for FORM in each region of failure.
# All but the last are otbenchmark's.
PROBLEMS = {
    "R-S": ("x0 - x1", [normal(4), normal(2)], 7.865e-2, [[4, 2]]),
    "RP22": ("2.5 - (x0 + x1)/sqrt(2) + 0.1*(x0 - x1)^2", [normal()] * 2, 4.207e-3, [[0, 0]]),
    "four-branch": (
        "min(3 + 0.1*(x0 - x1)^2 - abs(x0 + x1)/sqrt(2), 7/sqrt(2) - abs(x0 - x1))",
        [normal()] * 2,
        2.223e-3,
        [[2, 2], [-2, -2], [2, -2], [-2, 2]],
    ),
    "RP8": (
        "x0 + 2*x1 + 2*x2 + x3 - 5*x4 - 5*x5",
        [*[lognormal(120, 12)] * 4, lognormal(50, 10), lognormal(40, 8)],
        7.898e-4,
        [[120, 120, 120, 120, 50, 40]],
    ),
    "RP54": (f"{total(20)} - 8.951", [exponential()] * 20, 9.906e-4, [[0.5] * 20]),
    "RP107": (f"5*sqrt(10) - ({total(10)})", [normal()] * 10, 2.867e-7, [[0] * 10]),
    "RP28": (
        "x0*x1 - 146.14",
        [normal(78064, 11710), normal(0.0104, 0.00156)],
        1.453e-7,
        [[20000, 0.009], [60000, 0.003]],
    ),
    "mortar NLR": (
        "(0.62*28^0.273/x0^0.872*x1^0.208 + 7.681*28^0.235/x0^0.759)*x2 - 15",
        [normal(0.45, 0.02), normal(20, 2), lognormal(1, 0.162)],
        4.572e-8,
        [[0.45, 20, 0.5]],
    ),
}


def simulated(event, experiment):
    algorithm = ot.ProbabilitySimulationAlgorithm(event, experiment)
    algorithm.setBlockSize(4096)
    algorithm.setMaximumOuterSampling(10**6)
    algorithm.setMaximumCoefficientOfVariation(RTOL)
    algorithm.run()
    return algorithm.getResult().getProbabilityEstimate()


def about_design_points(event, starts):
    """OpenTURNS at its fastest, for a user who knows where the regions of failure lie."""
    normals = []
    for start in starts:
        solver = ot.AbdoRackwitz()
        solver.setStartingPoint(start)
        form = ot.FORM(solver, event)
        form.run()
        normals.append(
            ot.Normal(form.getResult().getStandardSpaceDesignPoint(), ot.CovarianceMatrix(len(start)))
        )
    density = normals[0] if len(normals) == 1 else ot.Mixture(normals)
    return simulated(ot.StandardEvent(event), ot.ImportanceSamplingExperiment(density))


def by_hand(margin, starts):
    """The same method in numpy: Hasofer and Lind's iteration from each start, and then importance sampling."""
    centres, count = np.array(starts, float).T, len(starts[0])
    steps = 1e-6 * np.hstack([np.zeros((count, 1)), np.eye(count)])[:, :, None]
    for _ in range(12):
        values = margin(centres[:, None] + steps)
        slopes = (values[1:] - values[0]) / 1e-6
        centres = slopes * ((slopes * centres).sum(axis=0) - values[0]) / np.square(slopes).sum(axis=0)
    random, offsets = np.random.default_rng(0), np.square(centres).sum(axis=0)[:, None] / 2
    shifts, first, second, draws = np.tile(centres, 4096 // len(starts)), 0.0, 0.0, 0
    while not first or second / first**2 - 1 / draws > RTOL**2:
        scores = random.standard_normal(shifts.shape) + shifts
        weights = (margin(scores) < 0) / np.exp(centres.T @ scores - offsets).mean(axis=0)
        first, second, draws = first + weights.sum(), second + weights @ weights, draws + len(weights)
    return first / draws


@pytest.mark.parametrize("peer", ["OpenTURNS", "numpy by hand"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_reliability(race, name, peer):
    formula, laws, probability, starts = PROBLEMS[name]
    names, (ours, theirs, at_scores) = [f"x{k}" for k in range(len(laws))], zip(*laws, strict=True)
    model, inputs = pz.Model(formula), dict(zip(names, ours, strict=True))
    if peer == "OpenTURNS":
        vector = ot.CompositeRandomVector(
            ot.SymbolicFunction(names, [formula]), ot.RandomVector(ot.JointDistribution(theirs))
        )
        rival = partial(about_design_points, ot.ThresholdEvent(vector, ot.Less(), 0), starts)
    else:
        code = compile(formula.replace("^", "**"), name, "eval")

        def margin(scores):
            values = {each: at_score(z) for each, at_score, z in zip(names, at_scores, scores, strict=True)}
            return eval(code, {"sqrt": np.sqrt, "min": np.minimum}, values)

        scores = [
            special.ndtri([law.computeCDF(x) for law, x in zip(theirs, each, strict=True)]) for each in starts
        ]
        rival = partial(by_hand, margin, scores)

    def estimate():
        return pz.reliability(model, inputs, below=0, rtol=RTOL).probability

    for each in estimate, rival:
        assert each() == pytest.approx(probability, rel=5 * RTOL)
    target = 10 if peer == "OpenTURNS" else None
    race(f"a probability to 1 %, against {peer}", name, estimate, {peer: rival}, target=target, rounds=2)
