"""The draws, the summaries and their standard errors."""

import json

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pozzolan as pz
from pozzolan import _core
from pozzolan.montecarlo import plan, problem
from pozzolan.montecarlo.results import Results

METHODS = ["sobol", "random", "lhs"]
STANDARD = pz.Normal(0, 1)
XY = {"x": STANDARD, "y": STANDARD}


def draws(method, n, dimensions, seed=0):
    return _core.sampling.uniform_draws(_core.sampling.Design(METHODS.index(method), seed, n), dimensions)


def test_random_draws_are_philox(isa):
    """Random123's known answer for a counter and key of zeros."""
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert draws("random", 128, 1)[0, ::32].tolist() == [(word + 0.5) / 2**32 for word in words]


def test_each_sobol_replicate_is_a_scrambling_of_scipys_points(isa):
    """Nested scrambling keeps how many leading digits any two points share."""

    def shared_digits(points):
        cells = (points * 2**20).astype(int)
        return np.frexp(cells[:, :, None] ^ cells[:, None, :])[1]

    ours = draws("sobol", 32 * 128, 1024)[::31]
    theirs = stats.qmc.Sobol(1024, scramble=False).random(128).T[::31]
    for replicate in (0, 31):
        assert_array_equal(shared_digits(ours[:, replicate::32]), shared_digits(theirs))


@pytest.mark.parametrize("steps", [2, 8, 64])
def test_sobol_points_have_the_variances_of_owens_scrambling(steps):
    """Each point is uniform in its cell, and uncorrelated with the others. Two dimensions are independent."""
    points = draws("sobol", 32 * steps, 1024).reshape(1024, steps, 32)
    offsets = np.sort(points, axis=1) * steps % 1 - 0.5
    for shape, variance in ((offsets, 1 / 12), (offsets**2 - 1 / 12, 1 / 180)):
        assert np.mean(shape.sum(axis=1) ** 2) == pytest.approx(steps * variance, rel=0.06)
    for step in (0, 1):
        cells = np.histogram2d(*points[:, step].reshape(2, -1), 16, [(0, 1)] * 2)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 1e-3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [100, 2**15])
def test_scores_are_the_quantiles_of_the_uniform_draws(isa, method, n):
    model, inputs = pz.Model("x + y + z"), {"x": STANDARD, "y": pz.Weibull(1, 1), "z": pz.Uniform(0, 1)}
    drawn = pz.propagate(model, inputs, n, method=method, keep=True).input_samples
    x, y, z = draws(method, n, 3)
    assert_allclose(drawn["x"], stats.norm.ppf(x), rtol=0, atol=1e-9)
    assert_allclose(np.log(drawn["y"]), np.log(-np.log1p(-y)), rtol=0, atol=1e-9)
    assert_array_equal(drawn["z"], z)


@pytest.mark.parametrize("n", [1, 33, 1000, 32 * 129])
def test_each_latin_replicate_fills_every_stratum_once(isa, n):
    for replicate in range(min(n, 32)):
        points = draws("lhs", n, 3)[:, replicate::32]
        assert (np.sort((points * points.shape[1]).astype(int)) == np.arange(points.shape[1])).all()


@pytest.mark.parametrize("method", METHODS)
def test_dimensions_are_independent(method):
    assert np.abs(np.corrcoef(draws(method, 2**15, 18)) - np.eye(18)).max() < 0.04
    assert len({draws(method, 1, 1, seed).item() for seed in (0, 1, 2**32)}) == 3


@given(
    st.sampled_from(
        ["x + y", "exp(3*x)", "max(x, 0)", "(x > 0) + (y > 1)", "1e9 + x", "1e-200*x", "1e200*x", "0*x + 0.1"]
    ),
    st.sampled_from([1, 2, 31, 33, 1024, 4096, 4097, 40_001, 300_000]),
    st.lists(st.floats(0.01, 0.99), max_size=5),
    st.sampled_from(METHODS),
)
def test_the_summary_is_that_of_the_samples(isa, text, n, levels, method):
    model = pz.Model(text, inputs=["x", "y"])
    result = pz.propagate(model, XY, n, quantiles=levels, below=0.1, method=method, keep=True)
    y = result.samples
    size = np.abs(y).max() or 1
    assert y.shape == (n,)
    assert result.mean == pytest.approx(y.mean(), rel=0, abs=1e-13 * size)
    assert result.probability == np.count_nonzero(y < 0.1) / n
    assert_allclose([result.quantile(p) for p in levels], np.quantile(y, levels), rtol=0, atol=1e-15 * size)
    if n > 1:
        # The variance about the sample's mean, plus that of the mean.
        spread = ((y - y[0]) / size).std()
        assert result.std / size == pytest.approx(
            np.hypot(spread, result.stderr.mean / size), rel=1e-6 + 5 / n**2
        )


def test_many_and_extreme_quantiles_are_exact():
    levels = [1e-5, *np.linspace(0.001, 0.999, 300), 1 - 1e-5]
    result = pz.propagate(pz.Model("x*y"), XY, 2**20, quantiles=levels, keep=True)
    assert_allclose([result.quantile(p) for p in levels], np.quantile(result.samples, levels), rtol=1e-12)


def test_a_quantile_that_escapes_its_window_is_found_again():
    case = problem.Problem(pz.Model("x + y"), XY)
    simulation = plan.plan_for(case, 10**5, lambda graphs: [graphs.of_uniforms().value]).simulation
    narrow, usual = (
        _core.sampling.summarise(
            simulation,
            _core.sampling.Request(_core.sampling.Design(1, 0, 10**5), [0.3, 0.9], window_width=width),
            case.parameters,
            [],
            1,
            False,
            1,
            None,
            None,
        )[0]
        for width in (0, 6)
    )
    assert_array_equal(Results(narrow, 2).values.quantiles, Results(usual, 2).values.quantiles)


def test_a_constant_result_has_no_spread_at_all():
    result = pz.propagate(pz.Model("0*x + 0.1"), {"x": pz.Uniform(0, 1)}, 1000)
    assert (result.mean, result.std, result.stderr.mean, result.stderr.quantile(0.5)) == (0.1, 0, 0, 0)


def test_a_huge_mean_does_not_drown_a_small_spread():
    result = pz.propagate(pz.Model("1e9 + x + 2*y"), XY, 2**16)
    assert abs(result.std - 5**0.5) < 4 * result.stderr.std < 0.01


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("text", "inputs", "truth", "n"),
    [
        ("exp(0.3*x + 0.4*y)", XY, stats.lognorm(0.5), 1024),
        ("exp(0.3*x + 0.4*y)", XY, stats.lognorm(0.5), 10_000),
        ("x", {"x": pz.Uniform(0, 1)}, stats.uniform(), 1000),
    ],
)
def test_two_standard_errors_cover_the_truth_without_being_lavish(method, text, inputs, truth, n):
    model, below = pz.Model(text), truth.ppf(0.137)
    runs = [pz.propagate(model, inputs, n, below=below, seed=seed, method=method) for seed in range(1000)]
    exact = {"mean": truth.mean(), "std": truth.std(), "probability": 0.137}
    exact |= {"q05": truth.ppf(0.05), "q50": truth.median(), "q95": truth.ppf(0.95)}
    table = [run.to_dict() for run in runs]
    for name, value in exact.items():
        estimates, errors = np.array([[row[name], row[f"{name}_stderr"]] for row in table]).T
        assert np.mean(np.abs(estimates - value) <= 2 * errors) >= 0.9, name
        assert 0.5 < np.median(errors) / estimates.std() < 2, name


@pytest.mark.parametrize("level", [0.001, 0.003, 0.999])
@pytest.mark.parametrize("truth", [stats.norm(), stats.gumbel_r()], ids=["normal", "gumbel"])
def test_two_standard_errors_cover_a_quantile_that_few_draws_reach(level, truth):
    model, law = pz.Model("x"), STANDARD if truth.dist.name == "norm" else pz.Gumbel(0, 1)
    runs = [pz.propagate(model, {"x": law}, 1024, quantiles=level, seed=seed) for seed in range(300)]
    misses = [abs(run.quantile(level) - truth.ppf(level)) / run.stderr.quantile(level) for run in runs]
    assert np.mean(np.less(misses, 2)) >= 0.9
    assert np.median(misses) > 0.3


def test_a_probability_with_no_hits_gives_its_bound():
    result = pz.propagate(pz.Model("x"), {"x": STANDARD}, 1000, below=-9)
    assert (result.probability, result.probability_bound) == (0, 0.003)
    assert result.stderr.probability > 0
    assert "< 0.003" in repr(result)
    assert "under 0.003" in result.notes


def test_rtol_stops_each_row_when_it_is_met_and_says_if_it_never_is():
    model, sds = pz.Model("10 + x*y"), np.array([0.01, 1.0])
    result = pz.propagate(model, {"x": pz.Normal(0, sds), "y": pz.Normal(5, 1)}, 2**22, rtol=2e-3, keep=True)
    assert result.n[0] < result.n[1] < 2**22
    for name, errors in result.stderr.to_dict().items():
        assert (errors <= 2e-3 * np.abs(result.to_dict()[name])).all()
    assert_allclose(result.quantile(0.3), np.nanquantile(result.samples, 0.3, axis=1))
    with pytest.warns(pz.SamplingWarning, match="not met within 5,000"):
        assert not pz.propagate(model, XY, 5000, rtol=1e-9).converged


def test_a_quantile_beyond_the_draws_warns():
    with pytest.warns(pz.SamplingWarning, match="Too few draws"):
        pz.propagate(pz.Model("x + y"), XY, 1000, quantiles=[1e-6])


def test_the_published_cases_agree_within_four_standard_errors(shared):
    document = json.loads((shared / "cases" / "uncertainty.json").read_text())
    checked = 0
    for case in document["cases"] if isinstance(document, dict) else document:
        expected = case["expected"]
        if case["kind"] == "sobol" or expected.get("probability", 1) < 1e-4:
            continue
        inputs = {
            name: getattr(stats, law["dist"])(*law["args"], **law["kwds"])
            for name, law in case["inputs"].items()
        }
        correlation = {tuple(pair.split(",")): value for pair, value in case.get("correlation", {}).items()}
        levels = {float(level): value for level, value in expected.get("quantiles", {}).items()}
        result = pz.propagate(
            pz.Model(case["formula"]),
            inputs,
            quantiles=levels,
            below=case.get("below"),
            correlation=correlation,
        )
        found = [
            (getattr(result, k), getattr(result.stderr, k), value)
            for k, value in expected.items()
            if k != "quantiles"
        ]
        found += [
            (result.quantile(level), result.stderr.quantile(level), value) for level, value in levels.items()
        ]
        for estimate, error, value in found:
            assert abs(estimate - value) <= 4 * error + case["tolerance"] * abs(value), case["name"]
        checked += 1
    assert checked == 21


@pytest.mark.parametrize("n", [2**16, None])
def test_a_spread_is_right_when_most_results_are_tiny_or_zero(n):
    steep = pz.propagate(pz.Model("x"), {"x": pz.Gamma(1e-3, 1)}, n)
    assert abs(steep.std - 1e-3**0.5) < 4 * steep.stderr.std < steep.std
    rare = pz.propagate(pz.Model("where(x > 0.999, 1e-200, 0)"), {"x": pz.Uniform(0, 1)}, n)
    assert rare.std * 1e200 == pytest.approx((0.001 * 0.999) ** 0.5, rel=0.05)


def test_each_of_many_quantiles_is_listed_under_its_own_name():
    result = pz.propagate(pz.Model("x"), {"x": pz.Uniform(0, 1)}, 2**14, quantiles=np.arange(1, 5000) / 5000)
    figures = result.to_dict()
    for name, level in {"q0.02": 0.0002, "q37.5": 0.375, "q99.98": 0.9998}.items():
        assert figures[name] == result.quantile(level)
        assert figures[f"{name}_stderr"] == result.stderr.quantile(level)


@pytest.mark.parametrize("text", ["x*y", "(x > 0) + (y > 1)", "max(x + y, 0)"])
@pytest.mark.parametrize("n", [1000, 3_000_000])
def test_a_quantile_is_the_same_among_many_as_alone(text, n):
    levels = np.linspace(0.02, 0.98, 49)
    many = pz.propagate(pz.Model(text), XY, n, quantiles=levels, keep=True)
    assert_allclose(
        [many.quantile(p) for p in levels], np.quantile(many.samples, levels), rtol=1e-12, atol=1e-15
    )
    for level in levels[[1, 24, 40]]:
        alone = pz.propagate(pz.Model(text), XY, n, quantiles=level)
        assert many.stderr.quantile(level) == pytest.approx(alone.stderr.quantile(level), rel=0.05)
