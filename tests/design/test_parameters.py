"""A model's parameters among the quantities of a design problem."""

import numpy as np
import pytest
from scipy.special import ndtri

import pozzolan as pz

LINE = pz.Model("a * x", {"a": 2})


def test_a_parameter_may_be_uncertain():
    best = pz.optimize(LINE, "x", {"x": (0, 10)}, {"a": pz.Normal(3, 0.3)}, at_least=12)
    assert best.choice["x"] == pytest.approx(12 / (3 + 0.3 * ndtri(0.05)), rel=2e-3)
    assert best.propagate().probability == pytest.approx(0.05, abs=0.003)


def test_a_parameter_may_be_swept():
    curve = pz.sweep(LINE, {"a": [1, 5]}, {"x": 3})
    assert curve.to_table() == {"a": [1, 5], "result": [3, 15], "note": ["", ""]}


def test_a_chosen_name_that_may_or_may_not_be_a_parameter_is_refused_with_a_cure_that_works():
    with pytest.raises(pz.InputError, match="'a' is chosen, and may be either"):
        pz.optimize(LINE, "a", {"a": (1, 9)}, {"x": 3}, at_least=12)
    best = pz.optimize(LINE, "grade", {"grade": (1, 9)}, {"x": 3, "a": "grade"}, at_least=12)
    assert best.choice["grade"] == pytest.approx(4, rel=1e-3)


def test_a_name_that_a_formula_uses_is_the_users_own():
    price = pz.optimize(LINE, "a * x", {"x": (0, 10)}, {"a": 100}, at_least=12)
    dose = pz.optimize(LINE, "a", {"a": (0, 10)}, {"x": "a"}, at_least=12)
    assert [price.choice["x"], dose.choice["a"]] == pytest.approx([6, 6], rel=1e-3)


def test_a_learnt_model_leaves_its_tests_only_knowingly():
    x = np.arange(1.0, 9)
    learnt = pz.fit(LINE, {"x": x, "y": 2 * x + 0.1 * (-1) ** x}, target="y")
    problem = learnt, "x", {"x": (1, 8)}, {"a": 4}
    with pytest.raises(pz.InputError, match="no longer vouch"):
        pz.optimize(*problem, at_least=12)
    best = pz.optimize(*problem, at_least=12, allow="untested", model_error=False)
    assert best.choice["x"] == pytest.approx(3, rel=1e-3)
