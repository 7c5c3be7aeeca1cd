"""`reliability` for rows, for upper thresholds and for several results, against closed forms."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.stats import norm, t

import pozzolan as pz

X = pz.Model("x")
NLR = pz.models.mortar_nlr


def test_each_row_gets_its_probability_however_small():
    betas = np.array([[-9.0, -3.0, 0.5], [3.0, 6.0, 11.0]])
    found = pz.reliability(X, {"x": pz.Normal(betas, 1)}, below=0)
    assert_allclose(found.probability, norm.sf(betas), rtol=0.03)
    assert_allclose(found.beta, betas, atol=0.02)
    assert (found.stderr <= 0.01 * norm.sf(abs(betas)) * 1.03).all()
    assert_allclose(found.design_point["x"], 0, atol=1e-6)
    assert found.row(1, 2).form_beta == approx(11)


def test_a_design_point_stays_when_the_callers_arrays_change():
    means, thresholds = np.array([3.0, 4.0]), np.array([0.0, 1.0])
    found = pz.reliability(X, {"x": pz.Normal(means, 1)}, below=thresholds)
    means[:], thresholds[:] = 9, 7
    assert_allclose(found.design_point["x"], [0, 1], atol=1e-6)
    assert found.row(0).form_beta == approx(3)


def test_a_row_is_the_same_alone_and_in_a_batch():
    thresholds = np.array([30, 18, 8.0])
    mix = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
    alone = [pz.reliability(NLR, mix, below=each).probability for each in thresholds]
    assert_array_equal(pz.reliability(NLR, mix, below=thresholds, threads=2).probability, alone)


@pytest.mark.parametrize("reach", [2, 5, 9])
def test_above_is_the_upper_tail_and_both_are_either(reach):
    inputs = {"x": pz.Normal(0, 1)}
    assert pz.reliability(X, inputs, above=reach).probability == approx(norm.sf(reach), rel=0.03, abs=0)
    both = pz.reliability(X, inputs, below=-reach - 0.1, above=reach)
    assert both.probability == approx(norm.sf(reach) + norm.sf(reach + 0.1), rel=0.03, abs=0)
    assert both.design_point["x"] == approx(reach)
    assert f"P(< {-reach - 0.1:g} or > {reach})" in repr(both)


def test_a_row_with_no_value_in_its_tail_spoils_no_other():
    with pytest.warns(pz.OutsideWarning, match="no value"):
        found = pz.reliability(
            pz.Model("sqrt(x)"), {"x": pz.Normal(np.array([9.0, 100]), 1)}, below=[1e-4, 9.9]
        )
    assert np.isnan(found.probability[0])
    assert "undefined" in found.notes[0]
    assert found.probability[1] == approx(norm.cdf(9.9**2 - 100), rel=0.03)


def test_it_agrees_with_propagate_on_a_calibrated_model():

    lab = pz.load(Path(__file__).parents[2] / "model" / "version_1" / "calibrated.json")
    mix = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
    ours, theirs = pz.reliability(lab, mix, below=30), pz.propagate(lab, mix, below=30)
    assert ours.probability == approx(theirs.probability, abs=3 * (ours.stderr + theirs.stderr.probability))


@pytest.mark.parametrize("beta", [1.5, 4.5, 7])
def test_any_of_several_results_fails_as_their_union_does(beta):
    results = {"first": pz.Model("x"), "second": pz.Model("2 * y")}
    inputs = {"x": pz.Normal(0, 1), "y": pz.Normal(0, 1)}
    found = pz.reliability(results, inputs, below={"first": -beta}, above={"second": 2 * beta + 0.2})
    first, second = norm.sf(beta), norm.sf(beta + 0.1)
    assert found.probability == approx(first + second - first * second, rel=0.03, abs=0)
    assert found["second"].probability == approx(second, rel=0.03, abs=0)
    assert found.design_point == approx({"x": -beta, "y": 0}, abs=1e-3)
    assert "P(any fails)" in repr(found)


def test_several_results_take_rows():
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    mixes = {"w_c": pz.Normal(np.array([0.4, 0.5]), 0.02), "fly_ash": 20}
    found = pz.reliability(ages, mixes, below={"early": 14, "late": 22})
    assert_allclose(
        found.probability, pz.propagate(ages, mixes, below={"early": 14, "late": 22}).probability, rtol=0.07
    )
    assert (found.probability > found["late"].probability).all()
    assert list(found.to_table())[:3] == ["probability", "stderr", "beta"]
    assert set(found.row(0).design_point) > {"w_c", "fly_ash"}


def test_a_threshold_is_needed():
    with pytest.raises(pz.InputError, match="below=, above= or both"):
        pz.reliability(X, {"x": pz.Normal(0, 1)})


def test_a_notebook_shows_a_name_as_text():
    found = pz.reliability(pz.Model("x", name="<script>"), {"x": pz.Normal(np.array([1.0, 2]), 1)}, below=0)
    assert "&lt;script&gt;" in found._repr_html_()
    assert "<script>" not in found._repr_html_()


@pytest.mark.parametrize("dof", [None, 40])
def test_rows_with_only_a_model_error_need_no_search_however_safe(dof):
    model = pz.Model("x", error=pz.ModelError(rmse=1, dof=dof, additive=True))
    margins = np.array([3.0, 8, 12])
    result = pz.reliability(model, {"x": 20 + margins}, below=20)
    exact = (t(dof) if dof else norm).sf(margins)
    assert result.probability == pytest.approx(exact, rel=1e-3, abs=0)
    assert result.row(2).method == "adaptive sampling"


def by_quadrature(result, below, cov):
    """The chance that a function of two normal scores, times a lognormal error, is under each threshold."""
    z, sd = np.linspace(-12, 12, 241), np.sqrt(np.log1p(cov**2))
    scores = np.log(below[:, None, None] / result(z[:, None], z)) / sd + sd / 2
    weights = norm.pdf(z) / norm.pdf(z).sum()
    return norm.cdf(scores) @ weights @ weights


def test_very_safe_rows_of_a_smooth_model_need_no_search():
    model = pz.Model("20 * ash**0.1 / w_c**0.8", error=0.15)
    below = np.geomspace(13, 22, 40)
    found = pz.reliability(model, {"w_c": pz.Normal(0.45, 0.015), "ash": pz.Normal(20, 0.6)}, below=below)
    exact = by_quadrature(lambda x, y: model(w_c=0.45 + 0.015 * x, ash=20 + 0.6 * y), below, 0.15)
    assert exact.min() < 1e-17 and (found.method[exact > 1e-14] == "adaptive sampling").all()
    assert (abs(found.probability - exact) <= 4 * found.stderr).all()
    assert (found.stderr <= 0.01 * found.probability).all()


@pytest.mark.parametrize("side", [1, -1])
def test_a_far_cliff_beside_a_very_small_probability_is_still_found(side):
    error = pz.ModelError(rmse=1, additive=True)
    model = pz.Model(f"{side} * (9 + 0.1*x - where(y > 7.5, 30, 0))", error=error)
    found = pz.reliability(
        model, dict.fromkeys("xy", pz.Normal(0, 1)), **{"below" if side > 0 else "above": 0}
    )
    assert found.probability == approx(norm.sf(7.5), rel=0.04, abs=0)


def test_draws_with_no_value_beside_a_very_small_probability_are_still_refused():
    model = pz.Model("12 + 0.01*sqrt(x)", error=pz.ModelError(rmse=1, additive=True))
    with pytest.raises(pz.UndefinedError):
        pz.reliability(model, {"x": pz.Normal(8, 1)}, below=2)


def test_the_design_point_names_each_error_by_its_result():
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    found = pz.reliability(ages, {"w_c": pz.Normal(0.45, 0.02), "fly_ash": 20}, {"early": 5, "late": 20})
    assert list(found.importance) == ["w_c", "early.model_error", "late.model_error"]
    assert found.design_point["late.model_error"] == approx(
        found["late"].design_point["model_error"], rel=1e-3
    )


def test_notes_and_design_points_of_several_results_stay_when_the_callers_arrays_change():
    def read(is_changed):
        shapes, ash, limits = np.array([400.0, 900]), np.array([20.0, 90]), np.array([20.0, 22])
        inputs = {"w_c": pz.Gamma(shapes, 0.001), "fly_ash": ash}
        ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
        found = pz.reliability(ages, inputs, {"early": 15, "late": limits}, outside=0)
        if is_changed:
            shapes[:], ash[:], limits[:] = 600, 10, 35
            inputs.clear()
        return found.notes.tolist(), found.row(0).design_point, found.row(0)["late"].to_dict()

    assert read(True) == read(False)
