import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import stdtr

import pozzolan as pz
from pozzolan.learning.data.dataset import as_dataset
from pozzolan.learning.uncertainty.batches import batch_correlation
from pozzolan.learning.uncertainty.local import held_out_error
from pozzolan.learning.uncertainty.predictive import Predictive
from pozzolan.learning.uncertainty.student import student_cdf
from pozzolan.learning.uncertainty.tails import student_fit

NLR = pz.models.mortar_nlr


def with_error(table, predicted):
    data = as_dataset(table, "y")
    return pz.Model("0*a + 100", inputs=data.inputs, error=held_out_error(data, predicted).stated(""))


def test_the_error_follows_the_scatter_of_each_source():
    rng = np.random.default_rng(0)
    source, a = np.arange(600) % 2, rng.uniform(0, 1, 600)
    y = 100 + np.where(source, 6, 2) * rng.normal(size=600)
    model = with_error({"a": a, "source": source, "y": y}, np.full(600, 100.0))
    assert_allclose(model.error_std(a=0.5, source=[0, 1]), [2, 6], rtol=0.15)


def test_the_computed_factor_is_that_of_the_stated_formula():
    def tests(seed, reach):
        rng = np.random.default_rng(seed)
        table = {"a": rng.uniform(-reach, reach, 300), "age": rng.integers(0, 28 * reach, 300)}
        table["source"] = rng.choice(["north", "south"], 300)
        table["y"] = 100 + np.where(table["source"] == "north", 6, 2) * rng.normal(size=300)
        return as_dataset(table, "y", categories=["source"])

    error, far = held_out_error(tests(0, 1), np.full(300, 100.0)), tests(1, 4)
    model = pz.Model("100", inputs=far.inputs, error=error.stated(""))
    factors = error.shape.at(far)
    assert "exp(clip(" in model.stages[0].error.local and factors.max() > 5
    assert_allclose(error.level.rmse * factors, model.error_std(far.columns), rtol=1e-9)


def test_the_error_is_even_among_even_tests_and_grows_in_a_corner_that_has_none():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 300)
    b, trend = a + rng.normal(0, 0.05, 300), 100 + 30 * a
    model = with_error({"a": a, "b": b, "y": trend + rng.normal(size=300)}, trend)
    assert_allclose(model.error_std(a=a, b=b), 1, rtol=0.15)
    assert model.error_std(a=0.9, b=0.1) > 5


@pytest.mark.parametrize(("share", "length"), [(0.8, 3.0), (0.4, 30.0)])
def test_the_correlation_within_a_batch_comes_back(share, length):
    rng, ages = np.random.default_rng(0), np.array([1, 3, 3, 7, 28, 90.0])
    truth = share * np.exp(-np.abs(np.log(ages[:, None] / ages)) / length) + (1 - share) * np.eye(6)
    scores = rng.multivariate_normal(np.zeros(6), truth, 600).ravel()
    data = as_dataset(
        {"a": rng.random(600).repeat(6), "days": np.tile(ages, 600), "y": scores}, "y", ["a", "days"]
    )
    found = batch_correlation(data, scores)
    assert found.age == "days"
    assert_allclose(found.correlation(ages, 3.0)[[0, 3, 4, 5]], truth[1, [0, 3, 4, 5]], atol=0.05)


@pytest.mark.parametrize(("dof", "low", "high"), [(5, 4, 7), (1000, 20, 200)])
def test_the_tails_of_the_residuals_set_the_degrees_of_freedom(dof, low, high):
    residuals = 2 * np.random.default_rng(0).standard_t(dof, 3000)
    factor, found = student_fit(
        residuals, np.zeros(3000), np.full(3000, residuals.std()), np.arange(3000), True
    )
    assert factor * residuals.std() == approx(2, rel=0.06) and low < found < high


@pytest.mark.parametrize("error", [pz.ModelError(3, 0.2, dof=5), pz.ModelError(3, additive=True)])
def test_the_closed_form_is_the_distribution_that_propagate_draws(error):
    model, x = pz.Model("10*x", error=error), {"x": np.array([1.0, 4.0])}
    law = Predictive.about(*model.value_and_error_std(x), error.dof or np.inf, error.additive)
    drawn = pz.propagate(model, x, below=9)
    assert_allclose(law.quantile(0.05), drawn.quantile(0.05), rtol=0.003)
    assert_allclose(law.share_below(9)[0], drawn.probability[0], rtol=0.01)


def test_one_call_gives_the_bits_of_the_result_and_of_its_error(lab):
    model = pz.calibrate(pz.models.mortar_nlr, lab, "strength")
    for each in (model, model.with_parameters(b1=8.0), model.then(pz.models.splitting_vipulanandan)):
        value, sd = each.value_and_error_std(lab[:2])
        assert value.equals(each(lab[:2])) and sd.equals(each.error_std(lab[:2]))
    mixes = {"w_c": [0.5, 2.0], "age": 28, "fly_ash": 20}
    with pytest.warns(pz.OutsideWarning, match="w_c"):
        assert np.isnan(model.value_and_error_std(mixes)).tolist() == [[False, True]] * 2
    assert np.array(model.value_and_error_std(mixes, outside=-1))[:, 1].tolist() == [-1, 0]
    assert model.value_and_error_std(2.0, 28, 20, outside="extrapolate")[1] == model.error_std(2.0, 28, 20)


@pytest.mark.parametrize("mixes", [2, 3])
def test_intervals_from_a_few_mixes_of_many_specimens_hold_for_new_batches(mixes):
    rng, covered = np.random.default_rng(mixes), []

    def batches(count, specimens):
        x = {
            "w_c": rng.uniform(0.35, 0.6, count),
            "age": np.full(count, 28),
            "fly_ash": rng.uniform(0, 30, count),
        }
        x = {name: values.repeat(specimens) for name, values in x.items()}
        factor = rng.normal(1, 0.06, count).repeat(specimens) + rng.normal(0, 0.03, count * specimens)
        return x | {"strength": 1.2 * NLR(x) * factor}

    for _ in range(50):
        lab = pz.calibrate(NLR, batches(mixes, 6), "strength")
        covered.append(
            pz.compare(lab, batches(40, 1), "strength", outside="extrapolate")[lab.name]["coverage"]
        )
    assert np.mean(covered) >= 0.87


@pytest.mark.parametrize("dof", [1, 3, 8.3, 1e5, np.inf])
def test_many_scores_get_students_probabilities_far_into_the_tail(dof):
    scores = np.r_[-np.geomspace(1e-9, 1e9, 3000), np.linspace(-9, 9, 3001), -np.inf, np.inf, np.nan]
    assert_allclose(student_cdf(dof, scores), stdtr(dof, scores), rtol=1e-8, atol=1e-300)
