import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pozzolan as pz

NETWORK = {"preset": "paper", "hidden": 3, "epochs": 50, "seed": 3}


# Weka 3.6.14's predictions for three rows: M5P, with -U, -N and -M 20; and MultilayerPerceptron.
@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("m5p", {}, [28.41669896113009, 24.947375448672158, 22.946732315658736]),
        ("m5p", {"smoothed": False}, [26.454355727839133, 25.265203981794784, 24.100312910514234]),
        ("m5p", {"pruned": False}, [28.200145148008566, 24.638494850428522, 22.836029557890033]),
        ("m5p", {"min_rows": 20}, [28.410543577260526, 23.64249043989415, 21.833275952353944]),
        ("ann", NETWORK, [31.53253177872955, 24.095206255503058, 24.436488183069674]),
    ],
)
def test_simulated_tests_give_wekas_model(mixes, method, options, expected):
    model = pz.train(method, mixes, "strength", **options)
    assert_allclose(model(mixes.iloc[[0, 101, 299]]), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("fixture", "method", "options"),
    [
        ("weka_m5p", "m5p", {}),
        ("weka_m5p_unsmoothed", "m5p", {"smoothed": False}),
        ("weka_m5p_single_leaf", "m5p", {"min_rows": 1000}),
        ("weka_mlp", "ann", {"preset": "paper"}),
    ],
)
def test_yehs_tests_give_wekas_model(shared, yeh, fixture, method, options):
    table, training, _ = yeh
    expected = pd.read_csv(shared / "formats" / f"{fixture}.pred.csv")["prediction"]
    model = pz.train(method, training, "strength", **options)
    assert_allclose(model(table, outside="extrapolate"), expected, rtol=0, atol=1e-9)
