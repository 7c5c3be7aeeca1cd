"""Failures that few draws would show: thin regions, many modes, undefined draws, and tails beyond any search."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import pozzolan as pz
from pozzolan.montecarlo import Propagation
from pozzolan.montecarlo.problem import Problem
from pozzolan.montecarlo.run import simulate
from pozzolan.montecarlo.sampling import Sampling

NORMAL = pz.Normal(0, 1)
tail, density = stats.norm.sf, stats.norm.pdf
#: exp(-u²) is over a half within this of 0.
HALF = math.sqrt(math.log(2))


def run(formula, law=NORMAL, error=None, **options):
    model = pz.Model(formula, error=error)
    return pz.propagate(model, dict.fromkeys(model.inputs, law), **{"quantiles": ()} | options)


def integral(function):
    return integrate.quad(function, -9, 9, limit=400, epsabs=0)[0]


def assert_right(result, truth):
    assert result.converged
    assert abs(result.probability - truth) <= 3 * result.stderr.probability + 1e-3 * truth
    assert result.stderr.probability <= max(0.02 * result.probability, 2e-8)


def notch(place, width):
    return f"20*exp(-(({place})/{width})**2)"


#: A strength of 30 + z is under 20 only in the region. The scatter of z keeps the sd from needing many draws.
THIN_REGIONS = {
    "a notch": (notch("x - 2.5", 0.002), 2 * HALF * 0.002 * density(2.5)),
    "between the probes": (notch("x - 0.5", 0.0002), 2 * HALF * 0.0002 * density(0.5)),
    "at the medians": (notch("x", 0.0002), 2 * HALF * 0.0002 * density(0)),
    "two at one switch": (notch("x*x - 4", 0.002), 2 * HALF * 0.001 * density(2)),
    "five": (
        " + ".join(notch(f"x - {place}", 2e-6) for place in range(-2, 3)),
        4e-6 * HALF * density(range(-2, 3)).sum(),
    ),
    "a spot": (notch("hypot(x - 2, y + 1)", 0.003), math.pi * (0.003 * HALF) ** 2 * density(2) * density(1)),
    "a ring": (notch("x*x + y*y - 6", 2e-5), HALF * 2e-5 * math.exp(-3)),
    "a hyperbola": (notch("x*y - 2", 2e-5), 4e-5 * HALF * special.k0(2) / math.pi),
    "two steps": ("10*(tanh((x - 2.5)*1e7) - tanh((x - 2.50005)*1e7))", 5e-5 * density(2.5)),
    "two arctangents": ("20/pi*(atan((x - 2.5)*1e8) - atan((x - 2.50005)*1e8))", 5e-5 * density(2.5)),
    "a wedge": ("20*max(0, 1 - abs(x - 0.5)/2e-6)", 2e-6 * density(0.5)),
    "a near pole": ("20/(1 + ((x - 0.3)/1e-6)**2)", 2e-6 * density(0.3)),
    "a high power": ("20*cos((x - 1)/9)**1e12", 18 * math.sqrt(2e-12) * HALF * density(1)),
    "a triangle": ("20*(x > 1 and y > 1 and x + y < 2.005)", 0.005**2 / 2 * density(1.0017) ** 2),
    "between two circles": (
        "where(x*x + y*y > 6, where(x*x + y*y < 6.00002, 20, 0), 0)",
        1e-5 * math.exp(-3),
    ),
}


@pytest.mark.parametrize("name", THIN_REGIONS)
def test_a_thin_region_of_any_shape_is_found_and_measured(name):
    weakness, truth = THIN_REGIONS[name]
    assert_right(run(f"30 + 0.3*z - ({weakness})", below=20), truth)


def test_a_notch_in_a_flat_result_has_its_true_sd_too():
    result = run(f"30 - {notch('x - 2.5', 0.002)}", below=20)
    assert_right(result, 2 * HALF * 0.002 * density(2.5))
    assert result.std == pytest.approx(
        20 * math.sqrt(0.002 * math.sqrt(math.pi / 2) * density(2.5)), rel=0.015
    )


def test_a_notch_is_found_beside_a_likelier_failure_and_under_a_model_error():
    depth = integral(lambda u: tail(3 - 20 * math.exp(-u * u)) - tail(3))
    assert_right(run(f"23 + y - {notch('x - 0.5', 0.002)}", below=20), tail(3) + 0.002 * density(0.5) * depth)
    scale = math.sqrt(math.log1p(0.05**2))
    depth = integral(lambda u: tail(math.log(1.5 - math.exp(-u * u)) / scale - scale / 2))
    assert_right(run(f"30 - {notch('x - 0.5', 0.002)}", error=0.05, below=20), 0.002 * density(0.5) * depth)


def test_a_notch_counts_where_another_input_must_be_low_as_well():
    truth = 0.002 * density(1) * integral(lambda u: tail(6 - 20 / 6 * math.exp(-u * u)))
    assert_right(run(f"30 + 3*y - 0.5*{notch('x - 1', 0.002)}", below=12), truth + tail(6))


#: Each is below 0 in a sliver with this probability, and no switch shows where.
SLIVERS = {
    "a square": ("1e8*(x - 2)**2 - 1", 2e-4 * density(2)),
    "multiplied out": ("1e8*x*x - 4e8*x + 4e8 - 1", 2e-4 * density(2)),
    "two close roots": ("(x - 2)*(x - 2.0002)", 2e-4 * density(2)),
    "a fourth power": ("1e16*(x - 2)**4 - 1", 2e-4 * density(2)),
    "skewed": ("1e8*(x*x - 4)**2 - 1", 1e-4 * density(2)),
    "slanting": ("1e8*(x + z - 2)**2 - 1", 2e-4 * density(2, 0, math.sqrt(2))),
    "two that cross": ("(1e8*(x - 2)**2 - 1)*(1e8*(z + 1)**2 - 1)", 2e-4 * density([2, 1]).sum()),
    "side by side": ("(1e8*(x - 2)**2 - 1)*(1e8*(x - 2.3)**2 - 1)", 2e-4 * density([2, 2.3]).sum()),
    "a spot": ("1e4*((x - 1)**2 + (z + 1)**2) - 1", math.pi * 1e-4 * density(1) ** 2),
    "along the gradient": ("1e4*cos(x/2)**2 - 1", 0.08 * density(math.pi)),
}


@pytest.mark.parametrize("name", SLIVERS)
def test_a_smooth_sliver_is_found_beside_a_likelier_failure(name):
    factor, sliver = SLIVERS[name]
    assert_right(run(f"(4 - y)*({factor})", below=0), tail(4) + sliver)


def test_a_smooth_sliver_is_found_in_a_branch_above_a_threshold_and_under_a_model_error():
    factor, sliver = SLIVERS["a square"]
    truth = tail(4) + sliver
    assert_right(run(f"where(z > 0, 4 - y, {factor})", below=0), truth / 2)
    assert_right(run(f"(y - 4)**3*({factor})", above=0), truth)
    assert_right(run(f"20 + (4 - y)*({factor})", error=0.001, below=20), truth)


def test_a_row_with_a_thin_region_has_the_same_bits_alone_and_on_any_number_of_threads():
    model = pz.Model(f"30 + z - {notch('x - 1', 1e-6)}")

    def probability(mean, threads):
        inputs = {"x": pz.Normal(mean, 1), "z": NORMAL}
        return pz.propagate(model, inputs, below=20, quantiles=(), threads=threads).probability

    assert_array_equal(probability([0.0, 9, 2], 1), [probability(mean, 2) for mean in (0, 9, 2)])


def modes(pattern, count):
    return [pattern.format(x=f"x{k}", scale=1.1**k) for k in range(count)]


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        (f"100 + min({', '.join(modes('{x}', 100))})", 1 - stats.norm.cdf(4.5) ** 100),
        (f"95.5 + min({', '.join(modes('{scale}*(4.5 + {x})', 40))})", 40 * tail(4.5)),
        (f"100 + 0.5*z - 20*({' or '.join(modes('{x} > 4.5', 30))})", 30 * tail(4.5)),
        (f"225.5 - ({' + '.join(modes('{x}**2', 60))})", stats.chi2.sf(130, 60)),
    ],
    ids=["a series of 100", "modes of unlike scales", "modes that jump", "all round the medians"],
)
def test_every_one_of_many_ways_to_fail_counts(formula, truth):
    model = pz.Model(formula)
    problem = Problem(model, dict.fromkeys(model.inputs, NORMAL), below=95.5)
    sampling = Sampling.checked("sobol", 0, None)
    assert_right(Propagation(problem, sampling, simulate(problem, sampling, moments=0.0)), truth)


@pytest.mark.parametrize(
    ("limit", "beyond"), [({"below": 0.1}, tail(4.99) - tail(5)), ({"above": 3.2}, tail(5.24))]
)
def test_rare_undefined_draws_count_as_failures(limit, beyond):
    result = run("sqrt(x)", pz.Normal(5, 1), **limit)
    assert_right(result, tail(5) + beyond)
    assert result.mean == pytest.approx(2.2244, rel=0.003)
    assert "undefined for a few draws, which count as failures" in result.notes


def test_undefined_draws_in_a_thin_region_count_too():
    assert_right(run("30 + z + 0*sqrt((x - 1)**2 - 1e-11)", below=20), 2 * math.sqrt(1e-11) * density(1))


def test_a_far_quantile_allows_for_undefined_draws_or_is_refused():
    result = run("sqrt(x)", pz.Normal(5, 1), quantiles=5e-6, rtol=0.002)
    assert result.quantile(5e-6) == pytest.approx(math.sqrt(5 + stats.norm.ppf(5e-6)), rel=0.005)
    with pytest.raises(pz.UndefinedError, match=r"\de-0[56]% of the draws"):
        run("sqrt(x)", pz.Normal(5.3, 1), quantiles=1e-7)
    with pytest.raises(pz.UndefinedError):
        run("sqrt(x)", pz.Normal(3.7, 1))


BETAS = np.array([4.5, 5, 5.5, 5.9, 6.1, 6.5, 7, 7.9, 8.1, 9, 12, 30, 1e6])


@pytest.mark.parametrize("side", ["below", "above"])
@pytest.mark.parametrize("dof", [None, 1e9])
@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 0.9])
def test_the_bound_is_true_however_far_the_threshold_is(share, dof, side):
    """`share` is the model error's part of the sd."""
    error = pz.ModelError(rmse=share, dof=dof, additive=True) if share else None
    limit = {side: 1e3 + (BETAS if side == "above" else -BETAS)}
    result = run("1e3 + x + y", pz.Normal(0, math.sqrt((1 - share**2) / 2)), error, **limit)
    assert np.all(tail(BETAS) <= result.probability_bound)
    assert np.all((result.probability_bound > 0) & (result.probability_bound < 1.1 * tail(BETAS) + 1e-7))
    assert_allclose(result.probability, tail(BETAS), rtol=0.06, atol=6e-8)


@pytest.mark.parametrize("error", [None, 0.02])
@pytest.mark.parametrize(
    ("formula", "count"),
    [
        ("where(x > beta, 0, 30 + y)", 1),
        ("30 + y - 10*(x/beta)**40", 1),
        ("30 + y - 30*(max(x, z, w) > beta)", 3),
    ],
)
def test_the_bound_is_true_of_a_weakness_that_lies_far_out(formula, count, error):
    model = pz.Model(formula, error=error)
    inputs = dict.fromkeys(model.inputs, NORMAL) | {"y": pz.Normal(0, 0.1), "beta": BETAS[2:]}
    result = pz.propagate(model, inputs, below=20, quantiles=())
    assert np.all(0.99 * count * tail(BETAS[2:]) <= result.probability_bound)
    assert np.all((result.probability_bound > 0) & (result.probability_bound < 2e-7))


@pytest.mark.parametrize("formula", ["x", "x*x", "max(x, 0)", "x > 0"])
def test_a_threshold_that_is_never_crossed_gets_a_bound_and_no_bare_zero(formula):
    result = run(formula, below=-12)
    assert result.probability == 0 < result.probability_bound <= 1e-6
    assert "probability is under" in result.notes


def test_a_region_too_thin_to_hit_gets_a_true_bound():
    result = run("(x + y - 1)**2", below=1e-24, rtol=0.01, seed=1)
    assert 2e-12 * density(1, 0, math.sqrt(2)) < result.probability_bound < 2e-8


def test_a_certain_failure_prints_as_one():
    assert "1.00000000000 ± 0.000000000" in repr(run("x", below=math.inf))
