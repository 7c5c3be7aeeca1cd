"""Many rows as one result, against closed forms."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from scipy.optimize import brentq
from scipy.signal import fftconvolve

import pozzolan as pz

NLR, SUM, NORMAL = pz.models.mortar_nlr, pz.Model("x + s"), stats.norm
SCORES = np.linspace(-9, 9, 3601)
WEIGHTS = NORMAL.pdf(SCORES) / NORMAL.pdf(SCORES).sum()


def assert_accurate(result, exact):
    allowed = np.clip(0.02 * min(exact, 1 - exact), 2e-8, 1e-3)
    assert abs(result.probability - exact) <= 3 * allowed, (result.probability, exact)
    assert result.stderr.probability <= 1.1 * allowed


def rows(count, common):
    means = np.linspace(0, 1, count)
    return means, {"x": pz.Normal(means, 1), "s": pz.Normal(0, common) if common else 0}


@pytest.mark.parametrize("common", [0, 0.5, 3])
@pytest.mark.parametrize("level", [0.3, 1e-3, 1e-6, 1 - 1e-4])
@pytest.mark.parametrize("across", ["min", "max"])
def test_the_least_and_the_greatest_row_are_right_in_both_tails(across, level, common):
    means, inputs = rows(20 if (across == "min") == (level < 0.5) or not common else 4, common)

    def below(limit):
        scores = limit - common * SCORES[:, None] - means
        if across == "min":
            return -np.expm1(NORMAL.logsf(scores).sum(axis=1)) @ WEIGHTS
        return np.exp(NORMAL.logcdf(scores).sum(axis=1)) @ WEIGHTS

    limit = brentq(lambda limit: below(limit) - level, -30, 30, xtol=1e-6)
    result = pz.propagate(SUM, inputs, below=limit, across=across, shared=["s"], quantiles=())
    assert_accurate(result, below(limit))


@pytest.mark.parametrize("shared", [[], ["s"]])
@pytest.mark.parametrize("beta", [-3, 1, 4.7])
@pytest.mark.parametrize("across", ["sum", "mean"])
def test_a_total_is_right_in_both_tails(across, beta, shared):
    means, inputs = rows(30, 0.2)
    scale = 1 if across == "sum" else 1 / 30
    mean, sd = scale * means.sum(), scale * np.sqrt(30 + 0.04 * (900 if shared else 30))
    result = pz.propagate(SUM, inputs, above=mean + beta * sd, across=across, shared=shared, quantiles=())
    assert_accurate(result, NORMAL.sf(beta))
    assert [result.mean, result.std] == pytest.approx([mean, sd], rel=0.015)


def test_a_total_of_heavy_tails_gets_far_by_one_large_row():
    law, step = stats.lognorm(np.log(2) ** 0.5, scale=0.5**0.5), 0.01
    cells = np.diff(law.cdf((np.arange(7001) - 0.5) * step))
    total = cells
    for _ in range(19):
        total = fftconvolve(total, cells)[: len(cells)]
    inputs = {"x": pz.LogNormal(np.ones(20), 1)}
    assert_accurate(
        pz.propagate(pz.Model("x"), inputs, above=70, across="sum", quantiles=()), 1 - total.sum()
    )


def test_a_rows_failures_in_two_regions_are_both_counted():
    model, inputs = (
        pz.Model("where(x > 4.5, -9, x + s)"),
        {"x": pz.Normal(np.zeros(5), 1), "s": pz.Normal(0, 1e-3)},
    )
    result = pz.propagate(model, inputs, below=-4.5, across="min", shared="s", quantiles=())
    assert_accurate(result, 10 * NORMAL.sf(4.5))


def pooled(text, count, **options):
    model = pz.Model(text)
    inputs = dict.fromkeys(model.inputs, pz.Normal(np.zeros(count), 1))
    return pz.propagate(model, inputs, quantiles=(), **options)


@pytest.mark.parametrize(
    ("across", "limit", "smooth"),
    [
        ("sum", -9, NORMAL.sf(4.5)),
        ("min", -5, 4 * NORMAL.sf(5)),
        ("max", -1.7, NORMAL.sf(1.7) ** 4),
    ],
)
def test_a_rare_jump_in_a_shared_input_adds_to_the_probability(across, limit, smooth):
    result = pooled("x - 1000*(y > 4.5)", 4, across=across, shared="y", below=limit)
    assert_accurate(result, smooth + NORMAL.sf(4.5))


#: The variance of the least of four standard normals, and the chance of a jump.
LEAST_OF_FOUR, JUMP = 0.491715, NORMAL.sf(5)


@pytest.mark.parametrize(
    ("text", "across", "shared", "variance"),
    [
        ("x - 1000*(y > 5)", "min", [], LEAST_OF_FOUR + 4 * JUMP * 999**2),
        ("x + 1000*(y > 5)", "min", [], LEAST_OF_FOUR),
        ("x + 1000*(y > 5)", "min", ["y"], LEAST_OF_FOUR + JUMP * 1e6),
        ("x + 1000*(y + u > sqrt(50))", "max", ["y", "u"], LEAST_OF_FOUR + JUMP * 1e6),
        ("x - 5000*max(y - 5, 0)", "min", ["y"], LEAST_OF_FOUR + 25e6 * (26 * JUMP - 5 * NORMAL.pdf(5))),
        ("x - 1000*(y > 5)", "sum", ["y"], 4 + JUMP * 16e6),
        ("x + s - 5000*(y > 5)", "mean", ["s"], 1.25 + JUMP * 25e6 / 4),
    ],
)
def test_the_std_includes_a_jump_that_no_plain_draw_reaches(text, across, shared, variance):
    result = pooled(text, 4, across=across, shared=shared)
    assert result.std == pytest.approx(variance**0.5, rel=0.015)


@pytest.mark.parametrize(("count", "chance", "most"), [(20, 0.1, 10), (5, 3e-3, 1), (24, 0.5, 22)])
def test_a_rare_count_of_failures_is_binomial(count, chance, most):
    inputs = {"x": stats.bernoulli(np.full(count, chance))}
    result = pz.propagate(pz.Model("x"), inputs, across="sum", above=most, quantiles=())
    assert_accurate(result, stats.binom(count, chance).sf(most))


def test_a_rare_count_of_failures_may_have_a_shared_cause_and_a_jump():
    result = pooled("(x + s/10 > 1.3) + 50*(y > 5)", 12, across="sum", shared="s", above=7)
    counted = stats.binom(12, NORMAL.sf(1.3 - SCORES / 10)).sf(7) @ WEIGHTS
    assert_accurate(result, counted + 12 * JUMP)


def test_rows_that_are_constant_or_have_no_mean_still_have_a_probability():
    assert pz.propagate(pz.Model("x"), {"x": [1, 2, 3]}, across="sum", below=7).probability == 1
    with pytest.warns(pz.SamplingWarning, match="moments do not exist"):
        result = pz.propagate(
            pz.Model("x"), {"x": stats.cauchy([1, 2, 3])}, across="sum", below=0, quantiles=()
        )
    assert_accurate(result, stats.cauchy(6, 3).cdf(0))
    assert np.isnan(result.mean)


def test_a_total_may_get_far_by_a_jump_or_by_many_skewed_rows():
    standard, options = pz.Normal(np.zeros(4), 1), {"across": "sum", "quantiles": ()}
    jumping = pz.Model("x - 1000*(y > 5)")
    result = pz.propagate(jumping, {"x": standard, "y": standard}, below=-9, **options)
    assert_accurate(result, NORMAL.cdf(-4.5) + 4 * NORMAL.sf(5))
    assert result.std == pytest.approx(2 * (1 + 1e6 * NORMAL.sf(5)) ** 0.5, rel=0.015)
    result = pz.propagate(pz.Model("x"), {"x": pz.Weibull(1, np.ones(30))}, above=55, **options)
    assert_accurate(result, stats.gamma(30).sf(55))


def test_the_least_row_may_have_two_thresholds():
    inputs = {"x": pz.Normal(np.full(100, 30), 1)}
    result = pz.propagate(pz.Model("x"), inputs, below=25, above=28.7, across="min", quantiles=())
    assert_accurate(result, 1 - NORMAL.sf(-5) ** 100 + NORMAL.sf(-1.3) ** 100)


@pytest.mark.parametrize(
    ("law", "across", "level", "exact"),
    [
        (pz.Normal(np.full(4, 300), 1), "min", 1e-5, 300 + NORMAL.ppf(2.5e-6)),
        (pz.Normal(np.full(4, 30), 1), "min", 1 - 1e-4, 30 + NORMAL.isf(0.1)),
        (pz.Weibull(8, np.full(10, 40)), "min", 1e-3, 40 * (-np.log1p(-1e-3) / 10) ** 0.125),
        (pz.Weibull(8, np.full(10, 40)), "min", 1e-6, 40 * 1e-7**0.125),
        (pz.Gamma(9, np.ones(5)), "sum", 1 - 1e-5, stats.gamma(45).isf(1e-5)),
    ],
)
def test_a_quantile_past_the_plain_draws_has_the_stated_accuracy(law, across, level, exact):
    result = pz.propagate(pz.Model("x"), {"x": law}, across=across, quantiles=level)
    assert abs(result.quantile(level) - exact) < 3 * result.stderr.quantile(level) <= 3e-3 * exact


def test_a_smooth_total_may_get_far_in_two_ways():
    inputs = {"x": pz.Normal(np.zeros(10), 1), "s": pz.Normal(0.01, 1)}
    options = {"across": "sum", "quantiles": ()}
    result = pz.propagate(pz.Model("x/100 + s*s"), inputs, shared="s", above=210, **options)
    assert_accurate(result, NORMAL.sf(21**0.5 - 0.01) + NORMAL.sf(21**0.5 + 0.01))
    assert_accurate(pooled("x*x", 5, across="sum", above=25), stats.chi2(5).sf(25))


def test_a_random_parameter_may_be_shared_alone():
    inputs = {"x": pz.Normal(pz.Normal(0, 1), np.ones(100))}
    result = pz.propagate(pz.Model("x"), inputs, 2**14, across="sum", shared="x.mean")
    assert result.std == pytest.approx(10100**0.5, rel=0.01)


def test_one_of_a_hundred_pours_falls_short():
    pour = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
    one = pz.propagate(NLR, pour, below=25, rtol=1e-3).probability
    result = pz.propagate(NLR, pour | {"age": np.full(100, 28)}, below=25, across="min")
    assert_accurate(result, 1 - (1 - one) ** 100)
    level = 1 - 0.95 ** (1 / 100)
    assert result.quantile(0.05) == pytest.approx(
        pz.propagate(NLR, pour, quantiles=level).quantile(level), rel=4e-3
    )
    assert result.shape == ()
    assert "min of 100 rows of strength" in repr(result)


def test_a_published_error_does_not_average_out():
    pours = {"w_c": np.full(50, 0.45), "age": 28, "fly_ash": 20}
    one = NLR.error_std(0.45, 28, 20)
    assert pz.propagate(NLR, pours, 2**14, across="mean").std == pytest.approx(one, rel=0.01)
    assert pz.propagate(NLR, pours, 2**14, across="min").std < one / 2
    assert pz.propagate(NLR, pours, 2**14, across="min", shared="model_error").std == pytest.approx(
        one, rel=0.01
    )


def test_a_calibrations_parameters_are_shared_and_its_scatter_is_not():
    error = pz.ModelError(rmse=3, additive=True, parameters=("a",), covariance=((0.16,),))
    model = pz.Model("a*x", {"a": 2}, error=error)
    result = pz.propagate(model, {"x": np.full(9, 10)}, 2**16, across="mean")
    assert result.std == pytest.approx((16 + 9 / 9) ** 0.5, rel=0.01)
    given = pz.propagate(model, {"x": np.full(9, 10), "a": pz.Normal(2, 0.2)}, 2**16, across="mean")
    assert given.std == pytest.approx((4 + 9 / 9) ** 0.5, rel=0.01)


@pytest.mark.parametrize("level", [0.05, 1e-5])
def test_the_mean_of_a_calibrated_model_keeps_students_tail(level):
    error = pz.ModelError(rmse=3, dof=6, additive=True, parameters=("a",), covariance=((0.16,),))
    limit = 20 + 17**0.5 * stats.t(6).ppf(level)
    model = pz.Model("a*x", {"a": 2}, error=error)
    assert_accurate(
        pz.propagate(model, {"x": np.full(9, 10)}, below=limit, across="mean", quantiles=()), level
    )


def test_an_input_may_be_correlated_with_a_shared_one():
    inputs = {"x": pz.Normal(np.zeros(16), 1), "s": pz.Normal(0, 1)}
    result = pz.propagate(SUM, inputs, 2**16, across="mean", shared="s", correlation={("x", "s"): 0.6})
    assert result.std == pytest.approx((1.6**2 + 0.64 / 16) ** 0.5, rel=0.01)


def test_sharing_a_formula_shares_what_it_uses_and_tables_may_differ_by_row():
    inputs = {"x": pz.Gamma([1, 2, 1], 1), "s": "2*t", "t": pz.Normal(0, 1)}
    result = pz.propagate(SUM, inputs, 2**16, across="sum", shared="s")
    assert [result.mean, result.std] == pytest.approx([4, 40**0.5], rel=0.01)


@pytest.mark.parametrize("beta", [2, 5])
def test_several_results_may_each_be_pooled(beta):
    models, inputs = {"a": pz.Model("x"), "b": pz.Model("y")}, dict.fromkeys("xy", pz.Normal(np.zeros(5), 1))
    result = pz.propagate(models, inputs, below={"a": -beta}, above={"b": beta}, across="min", quantiles=())
    assert_accurate(result, 1 - NORMAL.sf(-beta) ** 5 * (1 - NORMAL.sf(beta) ** 5))
    result = pz.propagate(models, inputs, below=dict.fromkeys("ab", -beta), across="min", quantiles=())
    assert_accurate(result, 1 - NORMAL.sf(-beta) ** 10)
    assert abs(result.correlation["a", "b"]) < 4 * result.stderr.correlation["a", "b"] < 0.05


def test_the_bits_are_the_same_on_any_number_of_threads_and_workers():
    distributed = pytest.importorskip("distributed")
    options = {"n": 3000, "across": "sum", "shared": "s", "keep": True}
    here = pz.propagate(SUM, rows(300, 1)[1], threads=1, **options)
    assert_array_equal(here.samples, pz.propagate(SUM, rows(300, 1)[1], threads=2, **options).samples)
    with distributed.Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as client:
        assert_array_equal(here.samples, pz.propagate(SUM, rows(300, 1)[1], client=client, **options).samples)
        jumping = partial(pooled, "x - 99*(y > 4)", 4, across="sum", shared="y", below=-8)
        assert jumping(client=client).to_dict() == jumping(threads=1).to_dict()
    assert here.quantile(0.3) == np.quantile(here.samples, 0.3)
    assert here.stderr.quantile(0.3) > 0


def test_memory_does_not_grow_with_rows_times_draws():
    inputs = rows(4000, 1)[1]
    tracemalloc.start()
    pz.propagate(SUM, inputs, 4096, across="min")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


def test_a_row_outside_validity_leaves_no_result_unless_it_is_filled():
    model, inputs = pz.Model("x", ranges={"x": (0, 10)}), {"x": pz.Normal([5, 20], 0.1)}
    with pytest.warns(pz.OutsideWarning, match="1 of 2 rows"):
        result = pz.propagate(model, inputs, across="min", below=4)
    assert np.isnan([result.mean, result.probability]).all()
    assert "in 1 row, x" in result.notes
    assert pz.propagate(model, inputs, across="sum", outside=1).mean == pytest.approx(6, rel=3e-3)


def test_an_impossible_event_gives_a_bound():
    result = pz.propagate(pz.Model("x"), {"x": pz.Uniform([0, 0], 1)}, across="min", below=-1)
    assert result.probability == 0 < result.probability_bound < 1e-6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"across": "minimum"}, "one of 'min'"),
        ({"across": "min", "shared": ["xx"]}, "'xx'.*Did you mean 'x'"),
        ({"shared": ["x"]}, "Add across='min'"),
        ({"across": "min", "below": [1, 2, 3]}, "one number"),
        ({"across": "sum", "below": 2, "above": 1}, "Swap them"),
        ({"across": "min", "wrt": "x"}, "cannot be used"),
        ({"across": "min", "method": "lhs"}, "cannot be used"),
        ({"error_correlation": 0.5}, "dict of models"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, words):
    with pytest.raises(pz.PozzolanError, match=words):
        pz.propagate(SUM, rows(3, 1)[1], **options)
