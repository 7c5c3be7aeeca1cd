"""Which errors several results share, and how bad input is refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pozzolan as pz
from pozzolan.model import BatchCorrelation
from pozzolan.montecarlo.joint import JointProblem
from pozzolan.montecarlo.run import simulate
from pozzolan.montecarlo.sampling import SOBOL, Sampling

UNIT = pz.ModelError(rmse=1, additive=True)
LAB = pz.Model("x + 0*age", error=replace(UNIT, batch=BatchCorrelation("age", 0.9, 2.0)))
FIRST, SECOND, THIRD = (pz.Model("x", error=UNIT, name=name) for name in "abc")
SAMPLING = Sampling(SOBOL, 0, 2**14)


def correlations(models, inputs=None, **options):
    problem = JointProblem(models, inputs or {"x": 0}, **options)
    return np.corrcoef([simulate(problem.member(name), SAMPLING, keep=True).samples[0] for name in models])


def test_a_stage_at_the_same_inputs_has_one_error():
    assert correlations({"a": FIRST, "b": FIRST.then(pz.Model("2*y + 1"))})[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("late", [28, "4 * weeks"])
def test_errors_at_two_ages_are_correlated_as_the_tests_showed(late):
    models = {"early": LAB.with_inputs(age=7), "late": LAB.with_inputs(age=late)}
    inputs = {"x": 0} if late == 28 else {"x": 0, "weeks": 7}
    found = correlations(models, inputs, below={"early": -1}, above={"late": 1})
    assert found[0, 1] == pytest.approx(0.9 * np.exp(-np.log(4) / 2), abs=0.01)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0),
        ({"below": {"a": -1, "b": -1}}, 0),
        ({"above": {"a": 1, "b": 1}}, 0),
        ({"below": {"a": -1}, "above": {"b": 1}}, 1),
        ({"below": {"a": -1, "b": -1}, "above": {"b": 1}}, 0),
        ({"below": {"a": -1}, "above": {"b": 1}, "error_correlation": -0.3}, -0.3),
        ({"error_correlation": {("b", "a"): 0.6}}, 0.6),
    ],
)
def test_unknown_errors_take_the_safe_side_unless_told(options, expected):
    assert correlations({"a": FIRST, "b": SECOND}, **options)[0, 1] == pytest.approx(expected, abs=0.01)


def test_the_safe_side_follows_an_errors_effect_through_a_chain():
    models = {"a": FIRST, "b": SECOND.then(pz.Model("-y"))}
    assert correlations(models, below={"a": -1, "b": -1})[0, 1] == pytest.approx(-1)
    assert correlations(models, below={"a": -1}, above={"b": 1})[0, 1] == pytest.approx(0, abs=0.01)


def test_demands_in_one_direction_stay_independent_beside_an_opposite_one():
    found = correlations({"a": FIRST, "b": SECOND, "c": THIRD}, below={"a": -1, "b": -1}, above={"c": 1})
    assert found[np.triu_indices(3, 1)] == pytest.approx([0, 0.5**0.5, 0.5**0.5], abs=0.01)


def test_the_least_margin_is_below_zero_where_any_result_fails():
    problem = JointProblem({"a": FIRST, "b": SECOND}, {"x": 0}, below={"a": -1}, above={"b": 1})
    found = simulate(problem, SAMPLING).values.probability[0]
    assert found == pytest.approx(2 * stats.norm.cdf(-1), abs=2e-3)


def test_a_part_has_its_own_inputs_and_their_correlations_and_all_the_rows():
    models = {"a": pz.Model("x + y"), "b": pz.Model("y + z + k")}
    inputs = dict.fromkeys("xyz", pz.Normal(0, 1)) | {"k": [1, 2]}
    part = JointProblem(models, inputs, {("x", "y"): 0.5, ("y", "z"): 0.2}).parts["a"]
    assert list(part.distributions) == ["x", "y"]
    assert simulate(part, SAMPLING).values.std == pytest.approx([3**0.5] * 2, rel=5e-3)


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        ({"early": FIRST}, {"below": {"erly": 1}}, "'erly'.*Did you mean 'early'"),
        ({"early": FIRST}, {"above": 1}, r"dict by result.*above=\{'early'"),
        ({}, {}, "1 to 64"),
        ({"a": "x"}, {}, "Model"),
        ({1: FIRST}, {}, "name of a result"),
        (
            {"a": pz.Model("x", units={"x": "MPa"}), "b": pz.Model("x", units={"x": "psi"})},
            {},
            "'a' takes 'x' in the unit 'MPa', but 'b' takes it in 'psi'",
        ),
        ({"a": FIRST, "b": SECOND}, {"error_correlation": 1.5}, "from -1 to 1"),
        ({"a": FIRST, "b": FIRST}, {"error_correlation": {("a", "b"): 0.5}}, "two different model errors"),
        ({"a": FIRST, "b": SECOND}, {"error_correlation": {"a": 0.5}}, "by pairs"),
        ({"a": FIRST, "b": SECOND, "c": THIRD}, {"error_correlation": -0.9}, "cannot hold together"),
        ({"a": pz.Model("x", error=0.1)}, {"below": {"a": 0}}, "cannot change"),
    ],
)
def test_bad_input_is_refused_with_its_cause(models, options, words):
    with pytest.raises(pz.PozzolanError, match=words):
        JointProblem(models, {"x": 0}, **options)
