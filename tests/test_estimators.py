import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import pozzolan as pz
from pozzolan.estimators import ANNRegressor, GEPRegressor, M5PRegressor, MEPRegressor
from pozzolan.learning.training.settings import DEFAULTS

BRIEF = {
    "gep": GEPRegressor(generations=3, restarts=1, population=30, threads=1),
    "mep": MEPRegressor(generations=3, restarts=1, subpopulations=1, threads=1),
    "m5p": M5PRegressor(),
    "ann": ANNRegressor(epochs=15, restarts=1, hidden=3),
}


@pytest.fixture
def tests():
    w_c, age, noise = np.random.default_rng(0).uniform([0.3, 1, -1], [0.7, 90, 1], (120, 3)).T
    return pd.DataFrame({"w_c": w_c, "age": age}), 8 * age**0.25 / w_c + noise


@parametrize_with_checks(list(BRIEF.values()))
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", BRIEF)
def test_an_estimator_has_every_setting_and_learns_what_train_does(tests, method):
    X, y = tests
    estimator = type(BRIEF[method])(**BRIEF[method].get_params()).fit(X, y)
    settings = estimator.get_params()
    options = {name: settings[name] for name in DEFAULTS[method] if settings[name] is not None}
    model = pz.train(method, X.assign(y=y), "y", folds=0, **options)
    assert_allclose(pz.Model(estimator.formula_)(X), estimator.predict(X), rtol=1e-12)
    assert_array_equal(estimator.predict(X), model(X, outside="extrapolate"))


def test_headers_that_no_formula_can_hold_are_numbered(tests):
    X, y = tests
    assert M5PRegressor().fit(X.rename(columns={"w_c": "w/c"}), y).model_.inputs == ("x0", "x1")


def test_a_grid_search_finds_the_better_setting(tests):
    assert GridSearchCV(M5PRegressor(), {"min_rows": [1000, 4]}, cv=3).fit(*tests).best_params_ == {
        "min_rows": 4
    }
