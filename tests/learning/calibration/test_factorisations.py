"""The compiled parts of fitting, held to numpy on every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from pozzolan import _core
from pozzolan.learning.calibration.posterior import _deviance
from pozzolan.learning.data.groups import mix_codes
from pozzolan.learning.statistics import median

fitting = _core.fitting


@pytest.mark.parametrize("rows", [0, 1, 3, 33, 257, 6000])
def test_a_factor_has_the_inner_products_of_the_weighted_columns(isa, rows):
    rng = np.random.default_rng(rows)
    columns, last, weights = rng.normal(size=(rows, 5)), rng.normal(size=rows), rng.random(rows)
    columns[:, 1], columns[:, 3] = 0, columns[:, 2]
    factor = fitting.triangular_factor(columns, last, weights)
    whole = np.column_stack([columns, last]) * weights[:, None]
    assert_allclose(factor.T @ factor, whole.T @ whole, atol=1e-14 * rows)
    assert not np.tril(factor, -1).any()


def test_a_factor_keeps_the_digits_that_inner_products_would_lose(isa):
    powers = np.vander(np.linspace(1, 2, 6000), 10)
    exact = np.linalg.svd(powers, compute_uv=False)
    assert exact[0] / exact[-1] > 1e10
    assert_allclose(np.linalg.svd(fitting.triangular_factor(powers), compute_uv=False), exact, rtol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("place", [(0, 0), (5999, 2)])
def test_a_value_that_cannot_be_squared_shows_in_the_factor(isa, value, place):
    columns = np.zeros((6000, 3))
    columns[place] = value
    assert not np.isfinite(fitting.triangular_factor(columns)).all()


def test_a_factor_has_the_same_bits_on_one_thread():
    columns = np.random.default_rng(0).normal(size=(100_000, 6))
    with threadpool_limits(1):
        alone = fitting.triangular_factor(columns)
    assert_array_equal(fitting.triangular_factor(columns), alone)


@pytest.mark.parametrize("idle", [[], [0], [0, 1]], ids=["full", "no_slope", "more_zeros"])
@pytest.mark.parametrize(("rows", "count"), [(1, 1), (20, 1), (20, 2), (20, 9), (4, 9), (60, 40)])
def test_bidiagonals_give_the_marginal_likelihood_of_a_ridge(isa, rows, count, idle):
    rng = np.random.default_rng(count)
    columns = rng.normal(size=(rows, count + 1)) * np.geomspace(1e-3, 30, count + 1)
    columns[:, idle] = 0
    weights = rng.random((3, rows))
    for squares, own in zip(fitting.bidiagonals(columns, weights), weights, strict=True):
        a, b = columns[:, :-1] * own[:, None], columns[:, -1] * own
        covariance = a @ a.T + np.eye(rows)
        expected = np.linalg.slogdet(covariance)[1] + b @ np.linalg.solve(covariance, b)
        assert _deviance(squares, 1.0) == pytest.approx(expected, rel=1e-10)


def test_a_linear_problem_with_a_prior_ends_at_the_ridge_solution(isa):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(6, 8)), rng.normal(size=6)
    point, _, _, converged = fitting.levenberg_marquardt(
        lambda at: fitting.triangular_factor(a, a @ at - b), np.zeros(8), 50, 1e-8, True
    )
    assert converged
    assert_allclose(point, np.linalg.solve(a.T @ a + np.eye(8), a.T @ b), atol=1e-9)


@pytest.mark.parametrize("rows", [1, 5, 100])
def test_each_centre_is_the_first_point_that_is_farthest_from_those_before(isa, rows):
    points = np.random.default_rng(rows).integers(4, size=(rows, 3)).astype(float)  # with ties and repeats
    centres, gaps, nearest, owners = fitting.cover(points, 0, 12)
    squares = ((points[centres, None] - points) ** 2).sum(axis=2)
    assert len(centres) == min(12, len(np.unique(points, axis=0)))
    assert_array_equal(centres[1:], np.minimum.accumulate(squares).argmax(axis=1)[:-1])
    assert_array_equal(gaps, np.where(squares > 0, squares, np.inf).min(axis=1))
    assert_array_equal([nearest, owners], [squares.min(axis=0), squares.argmin(axis=0)])


@pytest.mark.parametrize("rows", [1, 3001])
def test_the_farthest_points_are_found_though_the_search_ends_early(isa, rows):
    rng = np.random.default_rng(0)
    points, directions = rng.uniform(-1, 1, (rows, 4)), rng.normal(size=(200, 4))
    points = points[np.argsort(-np.linalg.norm(points, axis=1))]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    found = fitting.farthest_along(points, np.linalg.norm(points, axis=1), directions)
    assert_array_equal(found, (directions @ points.T).argmax(axis=1))


@pytest.mark.parametrize(("columns", "levels"), [(1, 3), (3, 5), (2, 1500), (40, 30)])
def test_mixes_are_numbered_in_the_order_of_their_values(columns, levels):
    x = np.random.default_rng(0).integers(levels, size=(3000, columns)).astype(float).repeat(2, axis=0)
    assert_array_equal(mix_codes(x.T), np.unique(x, axis=0, return_inverse=True)[1].ravel())


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_the_median_is_numpys(count):
    values = np.random.default_rng(count).normal(size=count).round(1)
    assert median(values) == np.median(values)


@pytest.mark.parametrize("rows", [1, 33, 3000])
def test_the_likelihood_of_a_crossover_is_that_of_normal_residuals(isa, rows):
    rng = np.random.default_rng(rows)
    residuals, predicted, crossovers = (
        rng.normal(size=rows),
        rng.uniform(-100, 100, rows),
        np.array([1, 30, 100.0]),
    )
    sds = np.maximum(np.abs(predicted) / crossovers[:, None], 1)
    sds *= np.sqrt(np.mean((residuals / sds) ** 2, axis=1, keepdims=True))
    assert_allclose(
        fitting.crossover_likelihoods(residuals, predicted, crossovers), -np.log(sds).sum(axis=1), 1e-10
    )
