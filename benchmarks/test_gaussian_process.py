"""The Gaussian process, beside scikit-learn's with a Matérn kernel that has a length for each input.

Our fit also fits five folds, for its error. The accuracy of both is in docs/performance.md.
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import pozzolan as pz

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TABLES = ["boxcrete_mixes", "yeh_mixes"]

pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


@functools.cache
def read(name):
    """The table, and its inputs as scikit-learn wants them: standardised, with the logarithm of the age."""
    table = pd.read_csv(DATA / f"{name}.csv")
    x = table.drop(columns=["mix", "strength"]).assign(age=np.log(table.age)).to_numpy(float)
    return table, (x - x.mean(axis=0)) / x.std(axis=0)


def peer(table, x, **options):
    kernel = ConstantKernel() * Matern(np.ones(x.shape[1]), nu=1.5) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True, **options).fit(x, table.strength)


@pytest.mark.parametrize("name", TABLES)
def test_fit(race, name):
    table, x = read(name)
    race(
        "Gaussian process, fit",
        f"{name}, {len(table):,} tests",
        ours=lambda: pz.train("gp", table, "strength"),
        peers={"scikit-learn": lambda: peer(table, x)},
        target=10,
        rounds=1,
    )


@pytest.mark.parametrize("rows", [1, 100, 10_000])
@pytest.mark.parametrize("name", TABLES)
def test_mean_and_interval(race, name, rows):
    table, x = read(name)
    model, other = pz.train("gp", table, "strength"), peer(table, x, optimizer=None)
    some = np.arange(rows) % len(table)
    columns, points = {each: table[each].to_numpy(float)[some] for each in model.inputs}, x[some]
    race(
        "Gaussian process, mean and sd",
        f"{name}, {rows:,} rows",
        ours=lambda: model.value_and_error_std(**columns),
        peers={"scikit-learn": lambda: other.predict(points, return_std=True)},
        target=3,
    )


def test_fit_of_20000_tests(race):
    table = read("yeh_mixes")[0].drop(columns="mix").sample(20_000, replace=True, random_state=0)
    table *= np.random.default_rng(0).normal(1, 0.02, table.shape)
    race(
        "Gaussian process, large fit",
        "20,000 different tests",
        ours=lambda: pz.train("gp", table, "strength"),
        peers={"a minute": 60},
        target=1,
        rounds=1,
    )
