"""The default estimator, against quadrature and closed forms. benchmarks/accuracy.py takes thousands of rows."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, stats

import pozzolan as pz
from pozzolan.formula import Formula
from pozzolan.montecarlo.switches import sharp_places
from reference import quadrature

NLR = pz.models.mortar_nlr
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
NORMAL = pz.Normal(0, 1)
tail, density = stats.norm.sf, stats.norm.pdf


def run(formula, law=NORMAL, **options):
    model = pz.Model(formula)
    return pz.propagate(model, dict.fromkeys(model.inputs, law), **options)


def with_student_error(dof, additive):
    error = pz.ModelError(rmse=3, dof=dof, additive=additive)
    return pz.Model.from_stages([replace(pz.Model("x").stages[0], error=error)])


@pytest.mark.parametrize("family", quadrature.FAMILIES, ids=lambda family: family.__name__)
def test_every_figure_of_every_row_meets_its_accuracy_with_an_honest_error(family):
    count = 6 if family in (quadrature.weakest_of_three, quadrature.squares) else 12
    found = []
    for seed in range(3):
        rows = family(count, np.random.default_rng(seed))
        found.append(list(rows.compare(rows.run(seed=seed)).values()))
    over_stated, over_own = np.concatenate(found, axis=2).transpose(1, 0, 2)
    assert over_stated.max() < 3
    assert np.mean(over_own < 2) >= 0.9


@pytest.mark.parametrize("law", [stats.t(2.3), stats.t(2.5), stats.t(3), stats.pareto(2.8), stats.lognorm(2)])
def test_two_errors_cover_the_sd_of_a_heavy_tail(law):
    results = [run("x", law, quantiles=(), seed=seed) for seed in range(20)]
    assert np.mean([abs(each.std - law.std()) < 2 * each.stderr.std for each in results]) >= 0.9


def test_the_weakest_of_three_takes_few_draws_for_common_events_and_keeps_honest_errors():
    # The least of three like Weibulls is a Weibull.
    truth = stats.weibull_min(12, scale=22 * 3 ** (-1 / 12))
    results = [run("min(a, b, c)", pz.Weibull(12, 22), below=truth.ppf(0.1), seed=seed) for seed in range(40)]
    assert np.median([each.n for each in results]) < 20_000
    misses = [
        [
            (each.mean - truth.mean()) / each.stderr.mean,
            (each.std - truth.std()) / each.stderr.std,
            (each.probability - 0.1) / each.stderr.probability,
            *((each.quantile(p) - truth.ppf(p)) / each.stderr.quantile(p) for p in (0.05, 0.5, 0.95)),
        ]
        for each in results
    ]
    assert np.mean(np.abs(misses) < 2, axis=0).min() >= 0.9


@pytest.mark.parametrize("family", [quadrature.nlr, quadrature.m5p_near_splits, quadrature.product])
def test_every_instruction_set_is_as_accurate(isa, family):
    rows = family(6, np.random.default_rng(7))
    assert max(over_stated.max() for over_stated, _ in rows.compare(rows.run()).values()) < 3


@pytest.mark.parametrize("family", [quadrature.nlr, quadrature.m5p_near_splits, quadrature.margin])
def test_two_errors_cover_each_figure_for_nine_seeds_in_ten(family):
    rows = family(3, np.random.default_rng(1))
    over_own = [[own for _, own in rows.compare(rows.run(seed=seed)).values()] for seed in range(60)]
    assert (np.array(over_own) < 2).mean(axis=(0, 2)).min() >= 0.9


def test_the_usual_mix_has_its_true_figures_alone_and_as_a_row():
    for below in (20, [20]):
        result = pz.propagate(NLR, MIX, below=below, quantiles=[1e-4, 0.05])
        found = [result.probability, result.quantile(1e-4), result.quantile(0.05)]
        assert_allclose(np.ravel(found), [1.625e-4, 19.595, 27.560], rtol=1e-3)
    assert pz.propagate(NLR, MIX, below=30).probability == pytest.approx(0.12938, abs=1e-4)


def over_x(beta):
    return integrate.quad(lambda x: density(x) * tail(beta(x)), -12, 12, limit=400, epsabs=0)[0]


@pytest.mark.parametrize(
    ("formula", "law", "truth"),
    [
        ("4.7 - abs(x)", NORMAL, 2 * tail(4.7)),
        ("min(1000*(4.5 - x), 0.001*(4.6 - y))", NORMAL, tail(4.5) + tail(4.6)),
        ("where(x + y > 6.5, -1, 1)", NORMAL, tail(6.5 / math.sqrt(2))),
        ("where(x > 2.7 and y > 2.7, -1, 1)", NORMAL, tail(2.7) ** 2),
        ("where(x > 3 and x < 3.001, -1, 5 - y)", NORMAL, tail(3) - tail(3.001) + tail(5)),
        ("(x - 1)**2 + (y - 1)**2 - 1e-5", NORMAL, stats.ncx2.cdf(1e-5, 2, 2)),
        ("abs(sin(5*x)) - 0.002", NORMAL, 2 / math.pi * math.asin(0.002)),
        ("x % 1 - 0.001", NORMAL, 0.001),
        ("where(x*y > 9, -1, 10 + z)", NORMAL, 1.543e-5),
        ("where(abs(x - y) < 1e-4, -1, 10 + z)", NORMAL, 2e-4 * density(0, 0, math.sqrt(2))),
        ("5 + min(" + ", ".join(f"x{k}" for k in range(12)) + ")", NORMAL, 12 * tail(5)),
        ("0.694 + 0.7*x", pz.Uniform(-1, 2), 0.006 / 0.7 / 3),
        (
            "4.14 - tanh(x) - x - sin(x)",
            NORMAL,
            tail(optimize.brentq(lambda x: 4.14 - math.tanh(x) - x - math.sin(x), 0, 9)),
        ),
        ("6 - y - 0.3*x**2", NORMAL, over_x(lambda x: 6 - 0.3 * x * x)),
        ("4.7 - y - (x/4)**10", NORMAL, over_x(lambda x: 4.7 - (x / 4) ** 10)),
        ("a + b + c - 0.03", pz.Uniform(0, 1), 0.03**3 / 6),
        ("21.5 - x - y", stats.poisson(3.5), stats.poisson.sf(21, 7)),
    ],
)
def test_a_rare_event_is_found_wherever_it_hides(formula, law, truth):
    for seed in range(3):
        result = run(formula, law, below=0, quantiles=(), seed=seed)
        assert result.stderr.probability <= 0.02 * result.probability
        assert result.probability == pytest.approx(truth, rel=0.06)


@pytest.mark.parametrize(
    ("formula", "law", "truth"),
    [
        ("where(x*y > 9, 10, 30)", NORMAL, 1.543e-5),
        ("where(abs(x - y) < 1e-4, 10, 30)", NORMAL, 5.642e-5),
        ("30 - 25*exp(-((x - 1)*1000)**2)", NORMAL, 4.65e-4),
        ("30 - 25/(1 + ((x - 1)*1000)**2)", NORMAL, 5.98e-4),
        ("where(k == 9000, 10, 30)", stats.randint(0, 20_000), 5e-5),
    ],
)
def test_a_hidden_weakness_is_found_with_a_model_error_too(formula, law, truth):
    model = pz.Model(formula, error=0.05)
    result = pz.propagate(model, dict.fromkeys(model.inputs, law), below=20)
    assert result.probability == pytest.approx(truth, rel=0.06)


@pytest.mark.parametrize("dof", [None, 3, 30])
@pytest.mark.parametrize("sd", [0.3, 1.2, 1.6, 2.5])
def test_the_first_pass_is_right_by_its_series_and_by_its_sums(dof, sd):
    """The inputs' sd is from a tenth of the error's, where the series serves, to near all of it."""
    score = stats.t(dof) if dof else stats.norm()
    scores, weights = np.polynomial.hermite_e.hermegauss(60)

    def chance(threshold):
        return score.cdf((np.reshape(threshold, (-1, 1)) - 30 - sd * scores) / 3) @ weights / weights.sum()

    below, levels = np.linspace(17, 40, 16), (0.01, 0.05, 0.3, 0.5, 0.95)
    result = pz.propagate(
        with_student_error(dof, True), {"x": pz.Normal(30, sd)}, below=below, quantiles=levels
    )
    assert np.all(np.abs(result.probability - chance(below)) <= 2 * result.stderr.probability)
    assert_allclose(result.probability, chance(below), rtol=2e-3)
    assert_allclose(chance([result.quantile(level)[0] for level in levels]), levels, rtol=1e-2)


def test_a_small_outside_share_is_not_lost():
    result = pz.propagate(NLR, MIX | {"fly_ash": pz.Normal(45, [4, 3])})
    assert_allclose(result.outside_share, tail([2.5, 10 / 3]), rtol=0.3)


def test_zero_spread_is_not_convergence():
    truth = 1 + 999 * tail(3.2)
    assert run("where(x > 3.2, 1000, 1)", rtol=0.001).mean == pytest.approx(truth, rel=0.003)
    assert run("where(x > 3.2, 1000, 1)", n=2**24, rtol=0.01).mean == pytest.approx(truth, rel=0.03)
    shortfall = NLR.then(pz.Model("max(21 - s, 0)"))
    for seed in range(20):
        assert pz.propagate(shortfall, MIX, rtol=0.01, seed=seed).mean == pytest.approx(4.27e-4, rel=0.03)


def test_constant_inputs_give_exact_figures():
    result = run("x", 3, below=4)
    assert (result.mean, result.std, result.quantile(0.05), result.probability) == (3, 0, 3, 1)
    assert not any(result.stderr.to_dict().values())


@pytest.mark.parametrize("n", [None, 2**18])
@pytest.mark.parametrize("model", [pz.Model("x"), pz.Model("x", error=0.1)], ids=["bare", "with error"])
def test_above_is_the_upper_tail_and_with_below_the_chance_of_either(model, n):
    inputs = {"x": pz.LogNormal(30, 3)}
    variance = math.log1p(0.01) * (2 if model.stages[0].error else 1)
    truth = stats.lognorm(math.sqrt(variance), scale=30 * math.exp(-variance / 2))
    for below, above in [(None, 38), (25, 38)]:
        result = pz.propagate(model, inputs, n, below=below, above=above)
        assert result.probability == pytest.approx(truth.cdf(below or 0) + truth.sf(38), rel=0.02)
    assert "P(< 25 or > 38)" in repr(result)


@pytest.mark.parametrize("dof", [1, 2.5, 7, 300])
@pytest.mark.parametrize("additive", [True, False])
def test_students_tail_is_whole_except_in_the_moments(dof, additive):
    score, scale = stats.t(dof), 3 if additive else math.sqrt(math.log1p(0.01))

    def result_at(t):
        return 30 + scale * t if additive else 30 * np.exp(scale * t - scale**2 / 2)

    model, level = with_student_error(dof, additive), 1e-6 if dof > 2 else 1e-3
    far = result_at(score.ppf(level))
    result = pz.propagate(model, {"x": 30}, below=far, quantiles=level)
    assert [result.probability, result.quantile(level)] == pytest.approx([level, far], rel=1e-4)
    if dof > 2:
        ends = dict(zip(("lb", "ub"), score.ppf([5e-4, 1 - 5e-4]), strict=True))
        mean = score.expect(result_at, conditional=True, **ends)
        std = math.sqrt(score.expect(lambda t: (result_at(t) - mean) ** 2, conditional=True, **ends))
        assert [result.mean, result.std] == pytest.approx([mean, std], rel=1e-5)
        plain = pz.propagate(model, {"x": 30}, 2**20, below=result_at(score.ppf(2e-4)))
        assert [plain.probability, plain.std] == pytest.approx([2e-4, std], rel=0.05)


def test_a_student_error_before_a_later_stage_is_whole_too():
    chain = with_student_error(4, True).then(pz.Model("s - 10"))
    result = pz.propagate(chain, {"x": 30}, below=20 + 3 * stats.t(4).ppf(1e-5))
    assert result.probability == pytest.approx(1e-5, rel=0.03)
    assert result.std == pytest.approx(pz.propagate(with_student_error(4, True), {"x": 30}).std, rel=0.015)


def test_a_lognormal_error_on_results_of_either_sign():
    scale = math.sqrt(math.log1p(0.3**2))

    def chance(threshold):
        return integrate.quad(
            lambda z: density(z) * stats.norm.cdf(threshold / math.exp(scale * z - scale**2 / 2) - 1), -9, 9
        )[0]

    result = pz.propagate(pz.Model("x", error=0.3), {"x": pz.Normal(1, 1)}, below=-1, quantiles=[0.01, 0.5])
    assert result.probability == pytest.approx(chance(-1), abs=0.002)
    for level in result.levels:
        truth = optimize.brentq(lambda threshold, level=level: chance(threshold) - level, -9, 9)
        assert result.quantile(level) == pytest.approx(truth, abs=0.015)


def test_a_huge_but_rare_result_does_not_blur_a_quantile():
    result = pz.propagate(with_student_error(3, False).then(pz.Model("abs(s - 1)")), {"x": 30})
    assert result.quantile(0.5) == pytest.approx(30 / math.sqrt(1.01) - 1, rel=0.003)


def test_a_quantile_between_two_modes():
    counts, scale = np.arange(30), math.sqrt(math.log1p(0.01))
    modes = stats.lognorm(scale, scale=(1 + counts) * math.exp(-(scale**2) / 2))
    truth = optimize.brentq(lambda y: stats.poisson.pmf(counts, 3) @ modes.cdf(y) - 0.05, 1, 2)
    result = pz.propagate(pz.Model("1 + x", error=0.1), {"x": stats.poisson(3)}, quantiles=0.05)
    assert abs(result.quantile(0.05) - truth) < 3 * result.stderr.quantile(0.05) < 0.03


def test_a_quantile_at_a_gap_is_one_of_its_ends():
    result = run("x", pz.Empirical(range(16)))
    assert (result.quantile(0.5), result.stderr.quantile(0.5), result.converged) == (7, 0.5, True)
    assert (result.quantile(0.95), result.stderr.quantile(0.95)) == (15, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_quantile_at_or_beside_a_jump_converges_with_an_honest_error(seed):
    shares = 0.05 + np.array([-2e-3, -2e-4, -2e-5, 0, 2e-5, 2e-4, 2e-3])
    inputs = {"x": NORMAL, "y": pz.Uniform(0, 1), "split": stats.norm.ppf(shares)}
    result = pz.propagate(pz.Model("y + 8*(x > split)"), inputs, quantiles=0.05, seed=seed)
    truth = np.where(shares >= 0.05, 0.05 / shares, 8 + (0.05 - shares) / (1 - shares))
    found, error = result.quantile(0.05), result.stderr.quantile(0.05)
    assert result.converged.all() and np.all(np.abs(found - truth) <= 3 * error)
    assert np.all((found <= 1) | (found >= 8)) and np.all(error[[0, -1]] < 0.05)


@pytest.mark.parametrize(("size", "error"), [(1e-200, None), (1e200, None), (1e-140, 0.1), (1e140, 0.1)])
@pytest.mark.parametrize("formula", ["x", "abs(x)"])
def test_the_unit_of_the_result_does_not_matter(size, formula, error):
    model = pz.Model(formula, error=error)
    usual, scaled = (
        pz.propagate(model, {"x": pz.Normal(5 * unit, unit)}, below=3 * unit) for unit in (1, size)
    )
    assert [scaled.std / size, scaled.quantile(0.05) / size, scaled.probability] == pytest.approx(
        [usual.std, usual.quantile(0.05), usual.probability], rel=0.02
    )


def test_rtol_asks_for_more_and_a_row_that_cannot_meet_it_spoils_no_other():
    sds = np.array([0.001, 3, 0.002])
    model, rows = (
        pz.Model("10 + (x > y) + (x*y > 9)", error=0.1),
        {"x": pz.Normal(5, sds), "y": pz.Normal(3, sds)},
    )
    with pytest.warns(pz.SamplingWarning, match="1 of 3 rows"):
        result = pz.propagate(model, rows, rtol=2e-6, quantiles=())
    assert_array_equal(result.converged, [True, False, True])
    assert (result.stderr.std[::2] <= 2e-6 * result.std[::2]).all()
    assert list(result.notes) == ["", "rtol was not met", ""]


def test_the_distances_of_a_gaussian_process_are_not_taken_for_edges():
    assert np.median(quadrature.process(20, np.random.default_rng(0)).run().n) < 2000


@pytest.mark.parametrize(("constant", "has_edge"), [(9.0001, False), (8.9999, True)])
def test_a_square_that_is_multiplied_out_ends_only_where_it_is_negative(constant, has_edge):
    root = Formula(f"sqrt(x**2 - 6*x + {constant})").root
    assert bool(sharp_places(root, {}, [], {"x"})) == has_edge
