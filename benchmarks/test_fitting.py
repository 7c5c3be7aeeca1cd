"""Fitting, calibrating and judging, beside scipy given a Jacobian written by hand, scikit-learn and polars.

The peers return the parameters and their covariance. Ours also return ranges, the tested mixes and metrics
on held-out tests, which on a small table take longer than the fit.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import curve_fit, least_squares
from scipy.special import stdtr
from sklearn import metrics, model_selection

import pozzolan as pz

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
NLR = pz.models.mortar_nlr
PUBLISHED = np.array(list(NLR.parameters.values()))
SIZES = [100, 10_000, 1_000_000]


def simulated(rows):
    rng = np.random.default_rng(0)
    tests = {
        "w_c": rng.uniform(0.3, 0.7, rows),
        "age": rng.choice([3.0, 7, 28, 90], rows),
        "fly_ash": rng.choice([0.0, 10, 20, 30, 40], rows),
    }
    return tests | {"strength": NLR(tests) + rng.normal(0, 0.5, rows)}


def by_hand(tests):
    """The NLR and its Jacobian, with the logarithms taken once."""
    ash = tests["fly_ash"] > 0
    w, t, f = np.log(tests["w_c"]), np.log(tests["age"]), np.log(np.where(ash, tests["fly_ash"], 1))

    def terms(b):
        return np.exp(b[1] * w + b[2] * t), np.exp(b[4] * w + b[5] * t + b[6] * f) * ash

    def value(_, *b):
        plain, blended = terms(b)
        return b[0] * plain + b[3] * blended

    def jacobian(_, *b):
        plain, blended = terms(b)
        first, second = b[0] * plain, b[3] * blended
        return np.array([plain, first * w, first * t, blended, second * w, second * t, second * f]).T

    return value, jacobian


@pytest.mark.parametrize("rows", SIZES)
def test_fit(race, rows):
    tests, start = simulated(rows), 1.2 * PUBLISHED
    starts = dict(zip(NLR.parameters, start, strict=True))

    def ours():
        return list(pz.fit(NLR.stages[0].formula, tests, "strength", starts).parameters.values())

    def scipy():
        value, jacobian = by_hand(tests)
        return curve_fit(value, tests["w_c"], tests["strength"], start, jac=jacobian)[0]

    np.testing.assert_allclose(ours(), scipy(), rtol=1e-4)
    race("fit", f"mortar NLR, {rows:,} tests", ours=ours, peers={"curve_fit": scipy}, rounds=3)


@pytest.mark.parametrize("rows", SIZES)
def test_calibrate(race, rows):
    tests = simulated(rows)
    tests["strength"] = 1.3 * tests["strength"] + 2

    def ridge():
        """The same unknowns under a penalty that is given, where ours is found from the tests."""
        value, jacobian = by_hand(tests)
        penalty = np.eye(7, 9) / np.abs(PUBLISHED)[:, None]

        def residuals(b):
            return np.append(
                b[7] * value(0, *b) + b[8] - tests["strength"], penalty[:, :7] @ (b[:7] - PUBLISHED)
            )

        def slopes(b):
            return np.vstack(
                [np.column_stack([b[7] * jacobian(0, *b), value(0, *b), np.ones(rows)]), penalty]
            )

        return least_squares(residuals, [*PUBLISHED, 1, 0], slopes, method="lm")

    race(
        "calibrate",
        f"mortar NLR, {rows:,} tests",
        ours=lambda: pz.calibrate(NLR, tests, "strength"),
        peers={"least_squares": ridge},
        rounds=3,
    )


@pytest.mark.parametrize("rows", SIZES[:2])
def test_cross_validate(race, rows):
    tests = simulated(rows)

    def scipy():
        predicted = np.empty(rows)
        for training, testing in model_selection.KFold(20, shuffle=True, random_state=0).split(predicted):
            known, new = ({name: each[some] for name, each in tests.items()} for some in (training, testing))
            value, jacobian = by_hand(known)
            found = curve_fit(value, known["w_c"], known["strength"], PUBLISHED, jac=jacobian)[0]
            predicted[testing] = by_hand(new)[0](0, *found)
        return predicted

    race(
        "cross_validate",
        f"20 fits, {rows:,} tests",
        ours=lambda: pz.cross_validate(NLR, tests, "strength", parameters=list(NLR.parameters)),
        peers={"curve_fit": scipy},
        rounds=3,
    )


@pytest.mark.parametrize("batches", [100, 1000, 100_000])
def test_forecast(race, batches):
    """The peer knows that each batch has the same two ages, and its error is a plain CoV. It checks nothing."""
    lab = pz.calibrate(NLR, pl.read_csv(EXAMPLES / "lab.csv"), "strength")
    error, (*values, scale, offset) = lab.stages[0].error, lab.parameters.values()
    early = {name: each.repeat(2) for name, each in simulated(batches).items()}
    early |= {"age": np.tile([3.0, 7], batches), "batch": np.arange(batches).repeat(2)}
    early["strength"] = 1.02 * lab(early)

    def numpy():
        later = {name: each[::2] for name, each in early.items()} | {"age": np.full(batches, 28.0)}
        now, then = (scale * by_hand(tests)[0](0, *values) + offset for tests in (early, later))
        scores = ((early["strength"] - now) / (error.cov * now)).reshape(-1, 2)
        between, ahead = error.batch.correlation(3, 7), error.batch.correlation([3, 7], 28)
        weights = np.linalg.solve([[1, between], [between, 1]], ahead)
        mean, sd = then * (1 + error.cov * scores @ weights), error.cov * then * np.sqrt(1 - ahead @ weights)
        return mean, stdtr(error.dof + 2, (35 - mean) / sd)

    def ours():
        found = pz.forecast(lab, early, "strength", group="batch", at={"age": 28}, below=35)
        return found.mean, found.probability

    np.testing.assert_allclose(ours()[0], numpy()[0], rtol=0.02)
    race("forecast", f"{batches:,} batches", ours=ours, peers={"numpy": numpy}, rounds=3)


def three_scores(observed, predicted):
    scores = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    return [score(observed, predicted) for score in scores]


@pytest.mark.parametrize("rows", SIZES)
def test_compare(race, rows):
    """The peer's error is one number, where ours has a local part and the parameters' own."""
    tests = simulated(rows)
    lab = pz.calibrate(NLR, {name: each[:100] for name, each in tests.items()}, "strength")
    *values, scale, offset = lab.parameters.values()

    def scipy():
        predicted = scale * by_hand(tests)[0](0, *values) + offset
        ranks = stdtr(lab.stages[0].error.dof, (tests["strength"] - predicted) / 0.5)
        return three_scores(tests["strength"], predicted), ranks

    race(
        "judging",
        f"compare, {rows:,} tests",
        ours=lambda: pz.compare(lab, tests, "strength", outside="extrapolate"),
        peers={"scikit-learn and scipy": scipy},
        rounds=3,
    )


@pytest.mark.parametrize("rows", SIZES)
def test_metrics(race, rows):
    tests = simulated(rows)
    pair = tests["strength"], NLR(tests)
    peers = {"scikit-learn's three": lambda: three_scores(*pair)}
    race("judging", f"metrics, {rows:,} tests", ours=lambda: pz.metrics(*pair), peers=peers, rounds=3)


@pytest.mark.parametrize("rows", SIZES)
def test_describe(race, rows):
    tests = simulated(rows)
    frame, names = (
        pl.DataFrame(tests),
        ["null_count", "min", "max", "mean", "median", "std", "skew", "kurtosis"],
    )
    statistics = [getattr(pl.all(), name)().name.suffix(name) for name in names]
    peers = {"polars": lambda: frame.select(statistics)}
    race("judging", f"describe, {rows:,} tests", ours=lambda: pz.describe(tests), peers=peers, rounds=3)


@pytest.mark.parametrize("rows", SIZES)
def test_split(race, rows):
    mixes = np.arange(rows) // 4
    splitter = model_selection.GroupShuffleSplit(1, random_state=0)
    race(
        "judging",
        f"split by mixes, {rows:,} tests",
        ours=lambda: pz.split(rows, group=mixes),
        peers={"scikit-learn": lambda: next(splitter.split(mixes, groups=mixes))},
        rounds=3,
    )
