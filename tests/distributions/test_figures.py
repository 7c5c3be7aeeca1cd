"""What a distribution tells of itself, and the other ways to declare one."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import pozzolan as pz
from distributions.test_distributions import PAIRS, samples
from pozzolan.distributions import from_text
from pozzolan.distributions.numerics import normal_score
from pozzolan.distributions.scipy_adapter import from_scipy

EACH = pytest.mark.parametrize(("ours", "reference"), PAIRS, ids=lambda each: repr(each)[:12])


@EACH
def test_the_figures_are_scipys(ours, reference):
    x = np.append(reference.ppf([1e-9, 0.2, 0.7, 0.999]), [-1e3, np.nan])
    assert (ours.mean, ours.std) == pytest.approx((reference.mean(), reference.std()))
    with np.errstate(over="ignore"):
        assert_allclose(ours.cdf(x), reference.cdf(x), rtol=1e-9)
        assert_allclose(ours.pdf(x), reference.pdf(x), rtol=1e-9)
    assert stats.kstest(ours.sample(2000, seed=0), reference.cdf).pvalue > 0.01


@EACH
def test_the_figures_are_those_after_truncation(ours, reference):
    low, high = reference.ppf([0.3, 0.9])
    cut = ours.truncate(low, high)
    mean, square = (
        integrate.quad(lambda x, k=k: x**k * reference.pdf(x) / 0.6, low, high)[0] for k in (1, 2)
    )
    assert (cut.mean, cut.std) == pytest.approx((mean, np.sqrt(square - mean**2)), rel=1e-6)
    assert_allclose(cut.cdf([low - 1, reference.median(), high + 1]), [0, 1 / 3, 1])
    assert_allclose(cut.pdf([low - 1, reference.median()]), [0, reference.pdf(reference.median()) / 0.6])


@EACH
@pytest.mark.parametrize("n", [100, 5000])
def test_a_sample_of_any_size_follows_its_distribution(ours, reference, n):
    cut = ours.truncate(reference.ppf(0.6), None)
    assert stats.kstest(ours.sample(n, seed=1), reference.cdf).pvalue > 0.01
    assert stats.kstest(cut.sample(n, seed=1), lambda x: 1 - reference.sf(x) / 0.4).pvalue > 0.01


@EACH
def test_the_ends_of_the_line_have_their_figures(ours, reference):
    for each in (ours, ours.truncate(reference.ppf(0.6), None), ours.truncate(None, reference.ppf(0.1))):
        assert_array_equal(each.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
        assert_array_equal(each.pdf([-np.inf, np.inf, np.nan]), [0, 0, np.nan])


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.parametrize("kind", [pz.Uniform, pz.Weibull, pz.Gamma, pz.Beta])
def test_the_dtype_of_a_parameter_changes_no_figure(kind, dtype):
    narrow, wide = (kind(*np.array([[2**30], [3 * 2**29]], each)) for each in (dtype, float))
    x = wide.mean.astype("f4")
    assert_array_equal(
        [narrow.mean, narrow.std, narrow.cdf(x)], [wide.mean, wide.std, wide.cdf(x.astype(float))]
    )


@pytest.mark.parametrize("shape", [3e3, 4e3, 1e9])
def test_a_narrow_weibull_keeps_its_std(shape):
    with mpmath.workdps(40):
        first, second = (mpmath.gamma(1 + mpmath.mpf(k) / shape) for k in (1, 2))
        assert pz.Weibull(shape, 1).std == pytest.approx(
            float(mpmath.sqrt(second - first**2)), rel=1e-8, abs=0
        )


@pytest.mark.parametrize("others", [0, 200])
def test_a_far_quantile_is_right_among_few_or_many(others):
    levels = np.append([0, 1e-30, 1], np.full(others, 0.5))
    assert_allclose(pz.Gamma(2, 3).quantile(levels), stats.gamma(2, scale=3).ppf(levels))


def test_a_cut_far_below_leaves_the_lower_tail_its_digits():
    x = np.array([2.0, 4, 8, 12, 20])
    expected = special.ndtr((x - 40) / 4) - special.ndtr(-10)
    assert_allclose(pz.Normal(40, 4).truncate(0).cdf(x), expected, rtol=1e-11)
    whole = pz.LogNormal(40, 4)
    assert_allclose(whole.truncate(10).cdf(x + 12), whole.cdf(x + 12) - whole.cdf(10), rtol=1e-11)


def test_a_triangle_keeps_its_digits_at_an_upright_side():
    x = np.array([1e-20, 1e-12, 0.3])
    assert_allclose(pz.Triangular(0, 0, 1).cdf(x), x * (2 - x), rtol=1e-14)
    assert_allclose(pz.Triangular(-1, 0, 0).truncate(-1e-13).cdf(-2.5e-14), 0.75, rtol=1e-11)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: pz.Gamma(x, 1),
        lambda x: pz.Beta(2, x),
        lambda x: pz.Normal(1, 0).truncate(None, x),
        lambda x: pz.Empirical([1, 2, 3]).truncate(0, x),
        lambda x: pz.Empirical([1, 2, 3]).truncate(x, 9),
    ],
)
def test_a_missing_parameter_spoils_every_figure_of_its_row_alone(make):
    for given in ([2, np.nan], 2.0, np.nan):
        law = make(given)
        for figure in (law.mean, law.std, law.cdf(-1), law.pdf(-1), law.quantile(0.5), law.sample(1)[0]):
            assert_array_equal(np.isnan(figure), np.isnan(given))


def test_a_sliver_of_a_normal_keeps_its_probabilities():
    assert pz.Normal(0, 1).truncate(0, 1e-7).cdf(5e-8) == pytest.approx(0.5, abs=1e-8)


def test_a_normal_score_is_right_to_rounding():
    levels = np.concatenate([np.geomspace(1e-300, 0.5, 200), np.linspace(0.01, 0.99, 99)])
    assert_allclose(list(map(normal_score, levels)), special.ndtri(levels), rtol=2e-15, atol=1e-15)


def test_a_far_tail_and_a_constant_keep_their_figures():
    far, reference = pz.Normal(0, 1).truncate(40, 42), stats.truncnorm(40, 42)
    assert (far.cdf(40.02), far.mean) == pytest.approx((reference.cdf(40.02), reference.mean()))
    assert_array_equal(pz.Normal(3, [0, 1]).cdf([[2.0], [3.0]])[:, 0], [0, 1])
    assert (pz.Uniform(2, 2).mean, pz.Triangular(2, 2, 2).std) == (2, 0)
    assert pz.Uniform([0, 1], 3).truncate(None, 2).mean == pytest.approx([1, 1.5])
    assert pz.Gamma([1, 2], 3).sample(5).shape == (5, 2)


def test_measured_values_have_the_figures_of_their_list():
    cut = pz.Empirical([9, 1, 4, 4, 6]).truncate(2, None)
    assert (cut.mean, cut.std) == pytest.approx((5.75, np.std([4, 4, 6, 9])))
    assert cut.cdf([1, 4, 5, 9]).tolist() == [0, 0.5, 0.5, 1] and cut.pdf([4, 5]).tolist() == [0.5, 0]


def test_a_wild_value_that_is_cut_off_leaves_no_trace():
    cut = pz.Empirical([30, 31, 32, 1e12]).truncate([0, 30.5], 100)
    assert_allclose([cut.mean, cut.std], [[31, 31.5], [np.sqrt(2 / 3), 0.5]], rtol=1e-14)


def test_a_random_mean_widens_a_normal_into_a_normal():
    compound, same = pz.Normal(pz.Normal(pz.Normal(40, 2), 2), 1), pz.Normal(40, 3)
    assert (compound.mean, compound.std) == pytest.approx((40, 3))
    assert (compound.cdf(30), compound.pdf(30)) == pytest.approx((same.cdf(30), same.pdf(30)))
    assert pz.Normal(pz.Normal([40, 50], 4), 3).quantile(0.05) == pytest.approx(
        pz.Normal([40, 50], 5).quantile(0.05)
    )
    assert stats.kstest(compound.sample(2000, seed=0), same.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "kind", [pz.Weibull, pz.Gamma, pz.Gumbel, lambda **x: pz.Gumbel(kind="smallest", **x)]
)
def test_a_mean_and_std_are_the_ones_obtained(kind):
    std = pd.Series([0.04, 6, 100, np.nan], index=list("abcd"))
    made = kind(mean=40, std=std)
    assert_allclose([made.mean, made.std], [[40, 40, 40, np.nan], std], rtol=1e-7)
    assert made.index is std.index


@pytest.mark.parametrize(
    "true",
    [
        pz.Normal(3, 2),
        pz.LogNormal(4, 2),
        pz.Uniform(2, 5),
        pz.Weibull(9, 40),
        pz.Gamma(3, 2),
        pz.Gumbel(1, 2),
        pz.Beta(2, 5),
    ],
    ids=repr,
)
def test_a_fit_finds_the_distribution_that_made_the_data(true):
    fitted = type(true).fit(true.quantile((np.arange(2000) + 0.5) / 2000))
    assert fitted.values == pytest.approx(true.values, rel=3e-3)


def test_a_sum_of_unequal_chances_is_drawn():
    reference = stats.poisson_binom([0.1, 0.5, 0.9], loc=2)
    counts = np.bincount(samples(reference).astype(int)) / 4096
    assert_allclose(counts, reference.pmf(range(6)), atol=1e-3)


@pytest.mark.parametrize(
    ("reference", "is_heavy"),
    [
        (stats.zipf(2.5), True),
        (stats.t(2), True),
        (stats.poisson(7), False),
        (stats.geom(0.01), False),
        (stats.bernoulli(1e-6), False),
    ],
)
def test_only_a_heavy_tail_has_no_std(reference, is_heavy):
    ours = from_scipy("x", reference)
    assert ours.mean == pytest.approx(reference.mean()) and np.isfinite(ours.std) != is_heavy


def test_text_is_read_as_python_would_be():
    text = "Normal(gumbel(mean=40, sd=4), 3).truncate(0, None)"
    assert repr(from_text(text)) == repr(pz.Normal(pz.Gumbel(mean=40, std=4), 3).truncate(0))
    assert [from_text(each) for each in ("water / cement", "log(x)", "gamma(x)", "normal_cdf(x)")] == [
        None
    ] * 4


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pz.Normal(40, pz.Normal(3, 1)), "not allowed.*std is negative"),
        (lambda: pz.Uniform(pz.Normal(0, 1), 3), "not allowed"),
        (lambda: pz.Uniform(pz.Uniform(0, 2), 3).truncate(0, 1.5), "not allowed.*leaves nothing"),
        (lambda: pz.Gamma(pz.Uniform(1, 2), 3), "shape cannot be random"),
        (lambda: pz.Gamma(2, pz.Uniform(1, 2)).truncate(0, 3), "truncation"),
        (lambda: pz.Weibull(2, mean=3, std=1), "or else a fixed mean and std"),
        (lambda: pz.Gamma(mean=-3, std=1), "'mean' must be finite and above 0"),
        (lambda: pz.Normal.fit([3, 3]), "2 different values"),
        (lambda: pz.Weibull.fit([0, 3]), "above 0"),
        (lambda: pz.Beta.fit([0.5, 3]), "between 0 and 1"),
        (lambda: from_text("normall(1, 2)"), "Did you mean 'normal'"),
        (lambda: from_text("normal(open('x'), 2)"), "Cannot read"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_cause(make, words):
    with pytest.raises(pz.PozzolanError, match=words):
        make()


def test_a_long_discrete_tail_is_whole():
    reference = stats.zipf(2.5)
    far = from_scipy("x", reference).quantile(1 - 1e-12)
    assert special.zeta(2.5, far) / special.zeta(2.5) == pytest.approx(1e-12, rel=0.02, abs=0)
    with pytest.warns(pz.SamplingWarning):
        result = pz.propagate(pz.Model("x"), {"x": reference})
    assert np.isnan(result.std) and result.mean == pytest.approx(reference.mean(), rel=0.02)


def test_a_random_std_leaves_the_mean_and_adds_its_own_variance():
    compound = pz.Normal(40, pz.Uniform(1, 5))
    assert (compound.mean, compound.std**2) == pytest.approx((40, 9 + 16 / 12))
