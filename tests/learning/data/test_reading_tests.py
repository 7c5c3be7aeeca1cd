"""A table gives the same tests in any container, and nothing is left out in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan.learning.calibration.assembly import input_ranges
from pozzolan.learning.calibration.hull import MOST_TESTED, tested_mixes as kept_mixes
from pozzolan.learning.data.dataset import as_dataset

GAPPY = {"mix": ["a", "a", None, "b", "c"], "x": [1.0, None, 3.0, 4.0, 5.0], "y": [2, 4, 6, 8, 10]}


@pytest.mark.parametrize(
    "container", [dict, pd.DataFrame, lambda t: pd.DataFrame(t).convert_dtypes(), pl.DataFrame, pa.table]
)
def test_rows_with_missing_cells_are_counted_in_every_container(container):
    with pytest.warns(pz.PozzolanWarning, match=r"Left out 2 of 5 rows.*1 in 'x', 1 in 'mix'"):
        data = as_dataset(container(GAPPY), "y", group="mix")
    assert (data.inputs, data.left_out) == (("x",), 2)
    assert_array_equal(
        [data.rows, data.x[:, 0], data.y, data.groups], [[0, 3, 4], [1, 4, 5], [2, 8, 10], [0, 1, 2]]
    )


def test_masked_and_blank_cells_are_missing():
    table = {"x": np.ma.array([1, 2, 3], mask=[0, 1, 0]), "y": ["1.5", "2", " "]}
    with pytest.warns(pz.PozzolanWarning, match="Left out 2 of 3"):
        assert as_dataset(table, "y", ["x"]).y.tolist() == [1.5]


def test_a_number_stands_for_its_whole_column():
    assert as_dataset({"x": [1, 2], "age": 28, "y": [3, 4]}, "y", ["x", "age"]).x.tolist() == [
        [1, 28],
        [2, 28],
    ]


def test_text_and_constant_columns_are_named():
    with pytest.warns(pz.PozzolanWarning) as caught:
        data = as_dataset({"id": ["a", "b"], "age": [28, 28], "x": [1, 2], "y": [3, 4]}, "y")
    assert (data.inputs, data.constant) == (("age", "x"), ("age",))
    assert [each.message.note for each in caught] == list(data.notes)
    assert "'id'" in str(data.notes[0]) and "'age'" in str(data.notes[1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1, "2,5", 3], "y": [1, 2, 3]}, "'2,5' at index 1"),
        ({"x": [1, "1_2"], "y": [1, 2]}, "'1_2' at index 1"),
        ({"x": [1, np.inf], "y": [1, 2]}, "infinite at index 1"),
        ({"x": [1, 2], "y": [1, 2j]}, "must hold numbers"),
        ({"x": [1, 2, 3], "y": [1, 2]}, "equally long"),
        ({"x": [1, 2], "Y": [1, 2]}, "Did you mean 'Y'"),
        ({"x": [1, 2], "y": [None, None]}, "no complete row"),
        ({"x": pd.Series([1, 2], [1, 0]), "y": pd.Series([1, 2])}, "different indexes"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "more than one column 'x'"),
        (np.ones((3, 2)), "named columns"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(table, message):
    with pytest.raises(pz.PozzolanError, match=message):
        as_dataset(table, "y")


def test_tests_that_differ_only_in_age_are_one_mix(lab):
    groups = as_dataset(lab.drop(columns="mix"), "strength").groups
    assert len(set(zip(groups, lab.mix, strict=True))) == len(set(groups)) == 10


def test_ranges_are_wider_for_few_mixes_and_stay_clear_of_zero():
    def ranges(rows):
        x = np.linspace(0, 1, rows)
        return input_ranges(as_dataset({"w": 0.4 + 0.1 * x, "ash": 40 * x, "t": 1 + 364 * x, "y": x}, "y"))

    few, many = ranges(6), ranges(600)
    assert few["w"] == pytest.approx((0.34, 0.56)) and many["w"] == pytest.approx((0.395, 0.505))
    assert few["ash"][0] == 0 and 0 < few["t"][0] < 1


def test_a_huge_table_keeps_few_mixes_and_nearly_all_of_their_hull():
    from scipy.spatial import ConvexHull

    x = np.random.default_rng(0).normal(size=(50_000, 3)) * [0.05, 30, 10]
    kept = np.array(kept_mixes(np.column_stack([x, np.ones(len(x))])))[:, :3]
    assert len(kept) <= MOST_TESTED and set(map(tuple, kept)) <= set(map(tuple, x))
    assert ConvexHull(kept).volume > 0.97 * ConvexHull(x).volume
    assert set(kept_mixes(np.tile(x[:5], (10_000, 1)))) == set(map(tuple, x[:5]))


def test_the_rows_numbers_are_an_input_only_if_asked_for(lab):
    numbered = lab.drop(columns="mix").sort_values("strength", ignore_index=True).reset_index()
    with pytest.warns(pz.PozzolanWarning, match="'index' is not taken as an input"):
        assert as_dataset(numbered, "strength").inputs == ("w_c", "age", "fly_ash")
    assert as_dataset(numbered, "strength", ["index"]).inputs == ("index",)
