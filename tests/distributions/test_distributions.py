import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pozzolan as pz
from pozzolan import _core
from pozzolan.distributions import row_tables, scattered, scipy_adapter
from pozzolan.distributions.draw import Draw
from pozzolan.distributions.scipy_adapter import from_scipy
from pozzolan.formula import symbol
from pozzolan.model.program import compile_program
from pozzolan.montecarlo.causes import medians
from pozzolan.montecarlo.problem import Problem

IDENTITY = pz.Model("x")
SCORES = np.linspace(-5.9, 5.9, 237)
SIGMA = np.sqrt(np.log1p(0.2**2))
PAIRS = [
    (pz.Normal(3, 2), stats.norm(3, 2)),
    (pz.LogNormal(40, 8), stats.lognorm(SIGMA, scale=40 * np.exp(-(SIGMA**2) / 2))),
    (pz.Uniform(2, 5), stats.uniform(2, 3)),
    (pz.Triangular(1, 2, 5), stats.triang(0.25, 1, 4)),
    (pz.Weibull(1.7, 3), stats.weibull_min(1.7, scale=3)),
    (pz.Gamma(0.6, 2), stats.gamma(0.6, scale=2)),
    (pz.Gumbel(1, 2), stats.gumbel_r(1, 2)),
    (pz.Gumbel(1, 2, kind="smallest"), stats.gumbel_l(1, 2)),
    (pz.Beta(2, 0.9, 10, 20), stats.beta(2, 0.9, 10, 10)),
]


def samples(law, n=4096, **options):
    return pz.propagate(IDENTITY, {"x": law}, n, keep=True, **options).samples


def assert_follows(law, reference, scores=SCORES):
    """Each value must have the probability of its score, to the error that the guide states."""
    values, scores = np.broadcast_arrays(law.at_score(scores), scores)
    below, above = (reference.cdf, getattr(reference, "sf", None) or reference.ccdf)
    assert_allclose(below(values), special.ndtr(scores), rtol=0, atol=2e-9)
    assert_allclose(
        np.where(scores < 0, special.ndtri(below(values)), -special.ndtri(above(values))), scores, atol=1e-4
    )


@pytest.mark.parametrize(("law", "reference"), PAIRS, ids=lambda each: repr(each)[:20])
def test_each_distribution_is_scipys_of_the_same_name(isa, law, reference):
    assert_follows(law, reference)
    uniform = samples(pz.Uniform(0, 1))
    assert_allclose(reference.cdf(samples(law)), uniform, atol=2e-9)
    assert_array_equal(samples(pickle.loads(pickle.dumps(law))), samples(law))


@pytest.mark.parametrize(("law", "reference"), PAIRS, ids=lambda each: repr(each)[:20])
@pytest.mark.parametrize("tail", [(0.2, 0.7), (0, 0.4), (0.5, 1), (1 - 1e-7, 1 - 1e-8), (1e-8, 1e-7)])
def test_truncation_keeps_the_shape_between_its_ends(law, reference, tail):
    low, high = reference.ppf(tail)
    drawn = samples(law.truncate(low if tail[0] else None, high if tail[1] < 1 else None))
    assert low <= drawn.min() < drawn.max() <= high
    assert_allclose(
        (reference.cdf(drawn) - tail[0]) / (tail[1] - tail[0]), samples(pz.Uniform(0, 1)), atol=1e-6
    )


@pytest.mark.parametrize(
    ("low", "high"), [(10, 12), (12, 13), (-13, -12), (40, 42), (300, np.inf), (-1e-3, 2e-3)]
)
def test_a_normal_is_right_far_out_in_its_tail(isa, low, high):
    with mpmath.workdps(50):
        side = -1 if low > 0 else 1
        mass = abs(mpmath.ncdf(side * high) - mpmath.ncdf(side * low))
        mean = float((mpmath.npdf(low) - mpmath.npdf(high)) / mass)
    result = pz.propagate(IDENTITY, {"x": pz.Normal(0, 1).truncate(low, high)}, keep=True)
    assert low <= result.samples.min() < result.samples.max() <= high
    assert abs(result.mean - mean) < 4 * result.stderr.mean
    if abs(low + high) == 25:
        assert result.std == pytest.approx(0.081654, abs=4 * result.stderr.std + 1e-6)


@pytest.mark.parametrize(
    ("law", "reference"), [*PAIRS, (stats.poisson(7), stats.poisson(7)), (stats.t(3, 2), stats.t(3, 2))]
)
def test_validity_is_judged_at_the_true_median(isa, law, reference):
    assert medians(Problem(IDENTITY, {"x": law})).item() == pytest.approx(reference.median(), rel=1e-8)


def test_gumbel_draws_are_right_in_both_tails(isa):
    tails = 2.0 ** -np.linspace(1, 53, 5000)
    p, u, drawn = np.concatenate([tails, tails / 1024, 1 - tails]), symbol("u"), np.empty(3 * len(tails))
    _core.evaluate(compile_program([Draw.from_uniform(u).gumbel()], [u]), [p], [drawn])
    assert_allclose(drawn, np.log(-np.log1p(-p)), rtol=0, atol=2e-10)


def test_scipys_truncated_normal_is_ours():
    reference = stats.truncnorm(-1, np.inf, 2, 3)
    assert_allclose(reference.cdf(samples(reference)), samples(pz.Uniform(0, 1)), rtol=0, atol=2e-9)


def test_a_lognormal_takes_the_mean_and_std_of_the_variable_itself():
    result = pz.propagate(IDENTITY, {"x": pz.LogNormal(40, 8)}, keep=True)
    logs = np.log(result.samples)
    assert [result.mean, result.std, result.quantile(0.5)] == pytest.approx([40, 8, 39.2232], rel=1e-3)
    assert [logs.mean(), logs.std()] == pytest.approx([3.669269, 0.198042], abs=1e-4)


class Parabolic(stats.rv_continuous):
    def _pdf(self, x):
        return 6 * x * (1 - x)

    def _cdf(self, x):
        return x * x * (3 - 2 * x)


@pytest.mark.parametrize(
    "reference",
    [
        *(reference for _, reference in PAIRS),
        stats.t(4, 1, scale=2),
        stats.cauchy(),
        stats.laplace_asymmetric(2),
        stats.exponnorm(1.5),
        stats.expon(loc=3),
        stats.expon(scale=3),
        Parabolic(a=0, b=1)(),
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=1, b=2),
        2 * stats.make_distribution(stats.gamma)(a=2) + 1,
        stats.Mixture([stats.Normal(mu=0, sigma=1), stats.Normal(mu=4, sigma=0.5)]),
    ],
    ids=lambda each: getattr(getattr(each, "dist", None), "name", type(each).__name__),
)
def test_any_continuous_scipy_distribution_is_followed(reference):
    assert_follows(from_scipy("x", reference), reference)


@pytest.mark.parametrize(
    ("family", "shapes"),
    [
        (stats.gamma, [[0.2, 0.7, 3, 50, 1e5]]),
        (stats.beta, [[0.8, 2, 5, 700], [1, 0.9, 40, 300]]),
        (stats.t, [[1, 2.5, 30]]),
        (stats.genextreme, [[-0.4, 0, 1e-9, 0.3]]),
        (stats.gennorm, [[1.5, 2]]),
        (stats.trapezoid, [[0.2, 0, 1e-4, 0.5], [0.7, 0.75, 0.6, 0.5]]),
        (stats.skewnorm, [[1, 4]]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_each_rows_table_is_right_and_the_same_as_alone(monkeypatch, family, shapes):
    """The rows have ends on either side or none, and some are too rough for the quick way."""
    monkeypatch.setattr(row_tables, "_MOST_KEPT", 0)
    monkeypatch.setattr(scipy_adapter, "INVERSES", {})
    shapes = np.array(shapes)
    law = from_scipy("x", family(*shapes))
    assert_follows(law, family(*shapes), SCORES[:, None])
    together = law.at_score(SCORES[:, None])
    for row, own in enumerate(zip(*shapes, strict=True)):
        from_scipy("x", family(*np.add(own, 0.25))).at_score(SCORES)  # which empties the cache
        assert_array_equal(from_scipy("x", family(*own)).at_score(SCORES), together[:, row])


@pytest.mark.parametrize(
    ("family", "shapes"),
    [
        (stats.genextreme, [[-2, -0.4, 0, 1e-9, 0.3]]),
        (stats.genpareto, [[-0.3, 0, 1e-9, 0.4, 3]]),
        (stats.laplace_asymmetric, [[0.2, 1, 4]]),
        (stats.lognorm, [[0.01, 1]]),
        (stats.trapezoid, [[0.2, 0, 0, 0, 1, 0.5], [0.7, 0.75, 1, 0, 1, 0.5]]),
        (stats.weibull_min, [[1.5, 60]]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
@pytest.mark.filterwarnings("ignore::pozzolan.SamplingWarning")  # some rows have no variance
def test_a_scipy_family_with_a_closed_form_needs_no_table(family, shapes):
    reference = family(*np.array(shapes), loc=0.5, scale=2)
    law = from_scipy("x", reference)
    assert not law.is_tabulated
    assert_follows(law, reference, SCORES[np.abs(SCORES) < 5, None])
    levels = samples(pz.Uniform(0, 1), 256)[:, None]
    drawn = samples(reference, 256, quantiles=()).T
    assert_allclose(reference.cdf(drawn), np.broadcast_to(levels, drawn.shape), rtol=0, atol=2e-9)


def test_tables_may_change_along_any_axes_and_a_missing_shape_spoils_only_its_row():
    shapes, levels = np.linspace(2, 9, 140).reshape(70, 1, 2), np.linspace(0.01, 0.99, 150)[:, None]
    shapes[3, 0, 1] = np.nan
    assert_allclose(pz.Gamma(shapes, 2).quantile(levels), stats.gamma(shapes, scale=2).ppf(levels), rtol=1e-7)
    result = pz.propagate(IDENTITY, {"x": pz.Gamma(shapes, 2)}, 4096)
    assert_allclose(result.mean, 2 * shapes, rtol=2e-3)


@pytest.mark.parametrize(
    "reference",
    [
        stats.poisson(3.5),
        stats.binom(1000, 0.3, loc=-5),
        stats.geom(0.01),
        stats.rv_discrete(values=([0.5, 2], [0.3, 0.7])),
    ],
)
def test_a_discrete_scipy_distribution_is_followed_exactly(isa, reference):
    assert_array_equal(samples(reference), reference.ppf(samples(pz.Uniform(0, 1))))


@pytest.mark.parametrize(
    ("family", "shapes"),
    [
        (stats.poisson, [[0, 0.1, 30, np.nan, 5000]]),
        (stats.binom, [[1, 20, 10**6], [0.5, 1, 0.01]]),
        (stats.skellam, [[3, 900], [40, 2]]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_each_row_of_a_discrete_distribution_is_followed_exactly(family, shapes):
    reference, scores = family(*np.array(shapes)), SCORES[::8, None]
    assert_array_equal(from_scipy("x", reference).at_score(scores), reference.ppf(special.ndtr(scores)))


def test_large_tables_are_neither_made_at_once_nor_all_kept(monkeypatch):
    monkeypatch.setattr(row_tables, "_MOST_KEPT", 2**22)
    monkeypatch.setattr(scipy_adapter, "INVERSES", {})
    law = from_scipy("x", stats.laplace_asymmetric(np.linspace(1.5, 2, 100)))  # up to 1 MB a row
    tracemalloc.start()
    try:
        law.at_score(np.array(0.5))
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_threads_that_share_the_kept_tables_get_their_own(monkeypatch):
    monkeypatch.setattr(row_tables, "_MOST_KEPT", 2**15)
    laws = [pz.Gamma(np.arange(2.0, 12) + k % 4, 1) for k in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda law: law.at_score(SCORES[:, None]), laws))
    assert_array_equal(together, [law.at_score(SCORES[:, None]) for law in laws])


def test_empirical_draws_its_values_equally_often():
    values, counts = np.unique(samples(pz.Empirical([5, 1, 1, 9])), return_counts=True)
    assert (values.tolist(), counts.tolist()) == ([1, 5, 9], [2048, 1024, 1024])
    assert np.unique(samples(pz.Empirical([5, 1, 1, 9]).truncate(5))).tolist() == [5, 9]


def test_a_distribution_with_no_spread_is_a_constant():
    for law in (pz.Normal(2, 0), pz.LogNormal(2, 0), pz.Uniform(2, 2), pz.Triangular(2, 2, 2)):
        assert set(samples(law)) == set(samples(law.truncate(0, 3))) == {2}
        assert_array_equal(law.quantile([0, 0.5, 1, np.nan]), [2, 2, 2, np.nan])
        assert_array_equal(law.pdf([1, 2, np.nan]), [0, np.inf, np.nan])


def test_a_scattered_dose_of_zero_stays_zero():
    assert scattered([0, 10, -20], "5%").std.tolist() == [0, 0.5, 1]
    assert scattered([0, 10], "0.2").std.tolist() == [0, 0.2]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pz.Normal(1, -0.1), "std is negative"),
        (lambda: pz.Normal([1, 2], [1, -1]), "row 1.*negative"),
        (lambda: pz.Normal([1, 2], [1, 1, 1]), "do not broadcast"),
        (lambda: pz.Normal(np.inf, 1), "mean must be finite"),
        (lambda: pz.Normal("1", 1), "real numbers"),
        (lambda: pz.LogNormal(-1, 1), "mean must be above 0"),
        (lambda: pz.Uniform(2, 1), "swap"),
        (lambda: pz.Triangular(0, 3, 2), "low <= mode <= high"),
        (lambda: pz.Weibull(0, 1), "above 0"),
        (lambda: pz.Gumbel(0, 1, "biggest"), "'largest', 'smallest'"),
        (lambda: pz.Empirical([]), "at least one"),
        (lambda: pz.Normal(0, 1).truncate(2, 1), "leaves nothing"),
        (lambda: pz.Normal(0, 1).truncate(0, 1).truncate(2, 3), "leaves nothing"),
        (lambda: pz.Uniform(0, 1).truncate(1, 2), "leaves nothing"),
        (lambda: pz.LogNormal(1, 1).truncate(None, 0), "leaves nothing"),
        (lambda: pz.Empirical([1, 5]).truncate(2, 3), "none of the values"),
        (lambda: pz.Weibull(5, 1).truncate(10, 11), "too small"),
        (lambda: samples(stats.poisson(np.inf)), "spreads over more than"),
        (lambda: samples(stats.gamma), "lacks its shapes"),
        (lambda: samples(stats.gamma(-1)), "rejects"),
        (lambda: samples(stats.norm(0, -1)), "scale must be above 0"),
        (lambda: scattered(1, "a lot"), "share such as"),
    ],
)
def test_a_bad_distribution_is_refused_with_its_cause(make, words):
    with pytest.raises(pz.PozzolanError, match=words):
        make()


@pytest.mark.parametrize("dtype", ["i1", "u1", "u8", "f2"])
@pytest.mark.parametrize(
    "law",
    [
        lambda of: pz.Beta(2, 2, of(10), of(20)).truncate(of(5), of(15)),
        lambda of: stats.uniform(of(100), of(100)),
        lambda of: stats.lognorm(of(2)),
    ],
)
def test_the_dtype_of_a_parameter_does_not_matter(law, dtype):
    def mean(dtype):
        return pz.propagate(IDENTITY, {"x": law(lambda value: np.array([value], dtype))}).mean

    assert_array_equal(mean(dtype), mean(float))


@pytest.mark.parametrize("low", [0, 1, -3, 12])
@pytest.mark.parametrize("width", [1e-3, 1e-4, 1e-5, 1e-6, 1e-9])
def test_a_sliver_of_a_normal_is_resolved(low, width):
    levels, high = np.linspace(0.05, 0.95, 7), low + width
    with mpmath.workdps(80):
        below = [mpmath.ncdf(x) for x in [low, high, *pz.Normal(0, 1).truncate(low, high).quantile(levels)]]
        reached = [float((each - below[0]) / (below[1] - below[0])) for each in below[2:]]
    assert_allclose(reached, levels, rtol=0, atol=1e-7 + np.spacing(abs(high)) / width)
