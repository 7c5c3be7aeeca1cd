"""The four trainers, beside Weka (Debian's `weka`, through `jpype1`) and Operon (`pyoperon`), if installed.

Accuracy is the RMSE over five folds of whole mixes; `pytest -s` prints it. Times are CPU time on one thread.
"""

import functools
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import pytest

import pozzolan as pz
from pozzolan.learning.data.dataset import as_dataset
from pozzolan.learning.training.trainer import Trainer

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
WEKA = Path("/usr/share/java/weka.jar")
SIZES = (15, 30, 60)
#: The held-out RMSE and the mean size of the first release's default GEP, by `over_three_deals`.
FIRST_RELEASE = {"yeh": (7.00, 115.4), "slag-free": (5.23, 46.3), "boxcrete": (6.95, 116.4)}
#: Its held-out RMSE on the folds that `train` deals.
ON_TRAINS_FOLDS = {"yeh": 6.54, "slag-free": 5.35, "boxcrete": 6.87}

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared")


@functools.cache
def mixes(name):
    table = pd.read_csv(DATA / ("boxcrete_mixes.csv" if name == "boxcrete" else "yeh_mixes.csv"))
    if name == "slag-free":
        table = table[table["slag"] == 0]
        binder = table["cement"] + table["fly_ash"]
        ratios = {"w_c": table["water"] / binder, "fly_ash": 100 * table["fly_ash"] / binder}
        table = table.assign(**ratios)[["mix", "w_c", "age", "fly_ash", "strength"]]
    return table[table["strength"] > 0].reset_index(drop=True)


def wekas_rows():
    table = pd.read_csv(DATA / "yeh_concrete.csv")
    return table[table.index % 5 != 0]


@functools.cache
def timed(learn, method, name):
    start = process_time()
    return learn(method, mixes(name), "strength", group="mix", threads=1), process_time() - start


def held_out(model):
    return model.report["metrics"]["held_out"]["rmse"]


@pytest.fixture(scope="module")
def weka(tmp_path_factory):
    jpype = pytest.importorskip("jpype")
    if not WEKA.exists():
        pytest.skip("needs Weka")
    jpype.startJVM(classpath=[str(WEKA)])
    file = tmp_path_factory.mktemp("weka") / "tests.csv"
    wekas_rows().to_csv(file, index=False)
    data = jpype.JClass("weka.core.converters.ConverterUtils$DataSource").read(str(file))
    data.setClassIndex(data.numAttributes() - 1)

    def build(scheme):
        name, *options = scheme.split()
        jpype.JClass("weka.classifiers.Classifier").forName(
            f"weka.classifiers.{name}", options
        ).buildClassifier(data)

    for _ in range(50):  # until the JVM has compiled it
        build("trees.M5P -M 4")
    return build


@pytest.mark.parametrize("job", ["the tree", "a Model with ranges and metrics"])
def test_m5p(race, weka, job):
    """Weka builds the tree from data in memory, and no more. The first job is the same."""
    table = wekas_rows()
    if job == "the tree":
        ours = functools.partial(Trainer("m5p", default_shape=False).learn, as_dataset(table, "strength"))
    else:
        ours = functools.partial(pz.train, "m5p", table, "strength", folds=0)
    race("training", f"M5P: {job}", ours, {"Weka": lambda: weka("trees.M5P -M 4")}, target=10)


def test_the_papers_network(race, weka):
    ours = functools.partial(pz.train, "ann", wekas_rows(), "strength", preset="paper", folds=0)
    scheme = "functions.MultilayerPerceptron -H 6 -L 0.2 -M 0.1 -N 2000"
    race("training", "the paper's network, 824 rows", ours, {"Weka": lambda: weka(scheme)}, rounds=3)


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_default_network(name):
    model, seconds = timed(pz.train, "ann", name)
    print(f"\nnetwork, {name}: {held_out(model):.2f} MPa in {seconds:.1f} s")
    assert held_out(model) < 1.03 * ON_TRAINS_FOLDS[name]


def over_three_deals(table):
    """Return the held-out RMSE and the mean size of the default GEP, over three seeds and deals of the folds."""
    codes, errors, sizes = pd.factorize(table["mix"])[0], [], []
    for seed in (1, 2, 3):
        folds = (np.random.default_rng(seed).permutation(codes.max() + 1) % 5)[codes]
        for fold in range(5):
            training, testing = table[folds != fold], table[folds == fold]
            model = pz.train("gep", training, "strength", group="mix", folds=0, seed=seed)
            errors += list(model(testing, outside="extrapolate") - testing["strength"])
            sizes.append(model.report["nodes"])
    return np.sqrt(np.mean(np.square(errors))), np.mean(sizes)


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_default_equation_is_half_as_long_and_nearly_as_accurate(name):
    (error, nodes), (first_error, first_nodes) = over_three_deals(mixes(name)), FIRST_RELEASE[name]
    print(f"\ngep, {name}: {error:.2f} MPa with {nodes:.1f} nodes")
    assert error <= 1.03 * first_error and nodes <= first_nodes / 2


def test_a_front_takes_little_longer_than_one_equation():
    front, one = (timed(learn, "gep", "yeh")[1] for learn in (pz.train_front, pz.train))
    print(f"\na front in {front:.1f} s, and one equation in {one:.1f} s")
    assert front <= 1.5 * one


def operons_errors(operon, name, evaluations):
    """Return the RMSE at each size, by Operon's own count of the nodes in its printed formula."""
    table, errors = mixes(name), {size: [] for size in SIZES}
    x, y = table.drop(columns=["mix", "strength"]).to_numpy(float), table["strength"].to_numpy()
    for training, testing in pz.kfold(table, 5, group="mix"):
        regressor = operon.SymbolicRegressor(
            allowed_symbols="add,sub,mul,div,aq,sqrt,log,square,constant,variable",
            objectives=["r2", "length"],
            optimizer_iterations=5,
            population_size=300,
            generations=10**6,
            max_evaluations=evaluations,
            max_length=30,
            n_threads=1,
            random_state=0,
        ).fit(x[training], y[training])
        for size in SIZES:
            short = [each for each in regressor.pareto_front_ if each["complexity"] <= size]
            best = min(short, key=lambda each: each["mean_squared_error"])
            errors[size] += list(
                regressor.evaluate_model(best["tree"], np.asfortranarray(x[testing])) - y[testing]
            )
    return [float(np.sqrt(np.nanmean(np.square(errors[size])))) for size in SIZES]


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_the_front_beats_operons_in_the_same_time(name):
    operon = pytest.importorskip("pyoperon.sklearn")
    front, seconds = timed(pz.train_front, "gep", name)
    start = process_time()
    operons_errors(operon, name, 20_000)  # its time limit is in whole seconds, so find its pace instead
    evaluations, start = int(20_000 * seconds / (process_time() - start)), process_time()
    theirs, ours = (
        operons_errors(operon, name, evaluations),
        [held_out(front.at_most(size)) for size in SIZES],
    )
    spent = process_time() - start
    print(f"\n{name}: {np.round(ours, 2)} in {seconds:.1f} s; Operon {np.round(theirs, 2)} in {spent:.1f} s")
    print(f"chosen: {held_out(front.chosen):.2f} MPa with {front.chosen.report['nodes']} nodes")
    assert np.less(ours, theirs).all()
