"""The scikit-learn estimators and `drop_one`, beside scikit-learn's own tree and network, on Yeh's concretes.

Its tree has constants in its leaves, so it is less work and less accurate than ours. Its network has one start,
where ours has eight. `pytest -s` prints each one's RMSE on mixes that were held out.
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import pozzolan as pz
from pozzolan.estimators import ANNRegressor, M5PRegressor

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COPIES = [1, 10]

pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def tree():
    return DecisionTreeRegressor(min_samples_split=4, random_state=0)


def network():
    layer = MLPRegressor(
        hidden_layer_sizes=(6,), activation="tanh", solver="lbfgs", alpha=0.1, max_iter=500, random_state=0
    )
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), layer), transformer=StandardScaler())


PAIRS = {"tree": (M5PRegressor, tree), "network": (ANNRegressor, network)}


@functools.cache
def concretes(copies):
    """Return the inputs, the strengths and the mixes. Each further copy of a mix is off by 2% in each column."""
    table = pd.read_csv(DATA / "yeh_mixes.csv")
    mixes = np.tile(pd.factorize(table.pop("mix"))[0], copies)
    table = pd.concat([table] * copies, ignore_index=True).astype(float)
    if copies > 1:
        table *= np.random.default_rng(0).normal(1, 0.02, table.shape) ** (table.columns != "age")
    return table.drop(columns="strength"), table["strength"].to_numpy(), mixes


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("kind", PAIRS)
def test_fit_and_predict(race, kind, copies):
    """As in a search or a cross-validation, each fit predicts once. The peer is given the log of the age."""
    (x, y, mixes), (ours, theirs) = concretes(copies), PAIRS[kind]
    known, errors = mixes % 5 > 0, {}

    def job(make, inputs):
        old, new = inputs[known], inputs[~known]

        def run():
            errors[make] = np.sqrt(np.mean((make().fit(old, y[known]).predict(new) - y[~known]) ** 2))

        return run

    peers = {"scikit-learn": job(theirs, x.assign(age=np.log(x["age"])))}
    race("estimators", f"{kind}, {known.sum():,} tests", job(ours, x), peers, rounds=3)
    print(f"\n{kind}: RMSE {errors[ours]:.2f} MPa; scikit-learn {errors[theirs]:.2f}")


@pytest.mark.parametrize("copies", COPIES)
def test_drop_one(race, copies):
    x, y, mixes = concretes(copies)
    table, folds = x.assign(strength=y, mix=mixes), pz.kfold(len(y), 5, group=mixes)

    def scikit_learn():
        studies = [x.to_numpy(), *(x.drop(columns=name).to_numpy() for name in x)]
        return [cross_val_predict(tree(), each, y, cv=folds) for each in studies]

    ours = functools.partial(pz.drop_one, "m5p", table, "strength", group="mix")
    race("drop_one", f"45 trees, {len(y):,} tests", ours, {"scikit-learn": scikit_learn}, rounds=1)
