"""The tools' own output reproduces the tools' own predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pozzolan as pz
from pozzolan.formats import indicators


@pytest.fixture(scope="module")
def yeh(shared):
    return pd.read_csv(shared / "data" / "yeh_concrete.csv").drop(columns="strength")


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("weka_m5p", 0.1),
        ("weka_m5p_unsmoothed", 0.1),
        ("weka_m5p_single_leaf", 1e-4),
        ("gplearn", 0.1),
        ("operon", 1e-3),
    ],
)
def test_a_printed_model_matches_its_text_and_its_tool(shared, yeh, name, tolerance):
    expected = pd.read_csv(shared / "formats" / f"{name}.pred.csv")
    predicted = pz.load(shared / "formats" / f"{name}.txt", inputs=list(yeh)).predict(yeh.to_numpy())
    assert_allclose(predicted, expected["from_text"], rtol=0, atol=1e-9)
    assert_allclose(predicted, expected["prediction"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", ["weka_m5p", "weka_m5p_unsmoothed"])
def test_a_trees_inputs_come_in_the_datas_order(shared, yeh, name):
    model = pz.load(shared / "formats" / f"{name}.txt")
    assert (model.inputs, model.output.name) == (tuple(yeh), "strength")


def test_rows_on_a_split_take_the_lower_branch(shared):
    rows = pd.read_csv(shared / "formats" / "weka_m5p.boundary.csv")
    assert_allclose(pz.load(shared / "formats" / "weka_m5p.txt")(rows), rows["from_text"], rtol=0, atol=1e-9)


def test_nominal_attributes_become_indicators(shared):
    model, table = (
        pz.load(shared / "formats" / "weka_m5p_nominal.txt"),
        pd.read_csv(shared / "formats" / "concrete_nominal.csv"),
    )
    expected = pd.read_csv(shared / "formats" / "weka_m5p_nominal.pred.csv")["from_text"]
    assert_allclose(model(table.assign(**indicators(model, table))), expected, rtol=0, atol=1e-9)


def test_a_network_answers_unclipped_just_beyond_its_training_rows(shared, yeh):
    ranges = {
        name: (low, high)
        for name, low, high in pd.read_csv(shared / "formats" / "weka_mlp.ranges.csv").to_numpy()
    }
    model = pz.load(shared / "formats" / "weka_mlp.txt", ranges=ranges)
    assert yeh["coarse_aggregate"].max() > ranges["coarse_aggregate"][1]
    assert_allclose(
        model(yeh), pd.read_csv(shared / "formats" / "weka_mlp.pred.csv")["prediction"], rtol=0, atol=1e-9
    )
    assert model.stages[0].error.rmse == 6.3079


def test_operon_at_three_decimals_warns(shared, yeh):
    with pytest.warns(pz.PozzolanWarning, match="3 decimals.*12"):
        model = pz.load(shared / "formats" / "operon_3dp.txt", inputs=list(yeh))
    expected = pd.read_csv(shared / "formats" / "operon.pred.csv")
    assert_allclose(model(yeh), expected["from_text_3dp"], rtol=0, atol=1e-9)
    assert_allclose(model(yeh), expected["prediction"], rtol=0, atol=0.5)


@pytest.mark.parametrize(
    "name",
    [
        "genexpro_add.py",
        "genexpro_labels.py",
        "genexpro_standardized.c",
        "genexpro_normalized.m",
        "mepx.c",
        "mepx_constants.c",
    ],
)
def test_exported_code_matches(shared, yeh, name):
    path = shared / "formats" / name
    rows = pd.read_csv(path.with_suffix(".expected.csv"))
    assert_allclose(pz.load(path, inputs=list(yeh))(rows), rows["expected"], rtol=1e-12)


@pytest.mark.parametrize("complexity", [None, 1, 3, 4, 5, 7, 11, 20, 25, 30])
def test_every_equation_of_a_hall_of_fame_matches_and_the_best_is_the_default(shared, yeh, complexity):
    rows = pd.read_csv(shared / "formats" / "pysr_hall_of_fame.expected.csv")
    model = pz.load(shared / "formats" / "pysr_hall_of_fame.csv", inputs=list(yeh), complexity=complexity)
    assert_allclose(np.asarray(model(rows)), rows[f"complexity_{complexity or 20}"], rtol=1e-12)
