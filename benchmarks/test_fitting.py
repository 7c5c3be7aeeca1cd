"""Fitting and calibrating, beside scipy given a Jacobian written by hand.

The peers return the parameters and their covariance. Ours also return ranges, the tested mixes and metrics
on held-out tests, which on a small table take longer than the fit.
"""

import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares

import pozzolan as pz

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
