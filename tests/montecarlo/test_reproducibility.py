"""The same bits on any threads, in any batch and on a cluster."""

import os
import sys
import warnings

import numpy as np
import psutil
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pozzolan as pz
from pozzolan import _core
from reference import formulas

WAVY = pz.Model("sin(a)*exp(b)")
AB = {"a": pz.Normal(0, 1), "b": pz.Normal(0, 1)}
NLR = pz.models.mortar_nlr


def figures(result):
    return np.array([np.broadcast_to(value, result.shape) for value in result.to_dict().values()])


@pytest.mark.parametrize("method", ["sobol", "random", "lhs"])
def test_threads_do_not_change_a_bit(isa, method):
    one, *others = (
        pz.propagate(WAVY, AB, 100_003, below=0.2, keep=True, method=method, threads=k) for k in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(figures(other), figures(one))
        assert_array_equal(other.samples, one.samples)


@pytest.mark.parametrize("model_error", [True, False])
def test_the_default_estimator_gives_a_row_the_same_bits_anywhere(isa, model_error):
    """The rows run from one side of a split to the other, so that each of its methods takes some."""

    def run(w_c, threads):
        mix = {"w_c": pz.Normal(w_c, 0.01), "age": 7, "fly_ash": pz.Normal(20, 1)}
        options = {
            "below": 24,
            "wrt": "w_c",
            "model_error": model_error,
            "threads": threads,
            "quantiles": 0.9,
        }
        result = pz.propagate(pz.models.mortar_m5p, mix, **options)
        return np.array([*figures(result), result.gradient.probability["w_c"]])

    w_c = np.linspace(0.3, 0.6, 21)
    batch = run(w_c, 1)
    assert_array_equal(run(w_c[::-1], 7), batch[:, ::-1])
    for row in (0, 6, 9, 20):
        assert_array_equal(run(w_c[row], 2), batch[:, row])


def test_threads_do_not_change_a_row_that_needs_very_many_draws():
    one, other = (pz.propagate(pz.Model("abs(a) + b"), AB, rtol=3e-4, threads=k) for k in (1, 3))
    assert one.n > 2**18
    assert_array_equal(figures(other), figures(one))


def mixes(w_c, shape):
    return {"w_c": pz.Normal(w_c, 0.02).truncate(0.3, None), "age": pz.Gamma(shape, 0.5), "fly_ash": "40*w_c"}


@pytest.mark.parametrize("n", [None, 1000, 40_000])
@pytest.mark.parametrize("threads", [1, 7])
def test_a_row_is_the_same_alone_or_in_any_batch(isa, n, threads):
    w_c, shape, below = (
        np.linspace(0.4, 0.6, 20)[:, None],
        np.array([50.0, 60.0, 50.0]),
        np.array([25, 30, 35]),
    )
    options = {"n": n, "correlation": {("w_c", "age"): 0.3}, "threads": threads}
    batch = figures(pz.propagate(NLR, mixes(w_c, shape), below=below, **options))
    for row, column in [(0, 0), (11, 1), (19, 2)]:
        alone = pz.propagate(NLR, mixes(w_c[row, 0], shape[column]), below=below[column], **options)
        assert_array_equal(batch[:, row, column], figures(alone))


@given(formulas.trees(), st.tuples(*[st.sampled_from(["number", "column", "law", "law a row"])] * 3))
def test_hoisting_changes_no_bit_whichever_inputs_vary(tree, kinds):
    def inputs(x):
        choices = {"number": 1.5, "column": x, "law": pz.Uniform(1, 2), "law a row": pz.Uniform(1, x)}
        return {name: choices[kind] for name, kind in zip(formulas.NAMES, kinds, strict=True)}

    model, x = pz.Model(formulas.text(tree), inputs=formulas.NAMES, error=0.1), np.array([1.7, 2.9])
    with warnings.catch_warnings(action="ignore", category=pz.PozzolanWarning):
        batch, alone = (figures(pz.propagate(model, inputs(each), 200, below=each)) for each in (x, x[1:]))
    assert_array_equal(batch[:, 1:], alone)


def test_rows_past_the_first_slab_are_right():
    x = np.arange(120_000.0)
    result = pz.propagate(pz.Model("x + y"), {"x": x, "y": pz.Uniform(0, 1)}, 32)
    assert_allclose(result.mean - x, result.mean[0], atol=1e-9)


def test_the_order_of_the_inputs_does_not_matter_but_the_seed_does():
    assert pz.propagate(WAVY, AB).mean == pz.propagate(WAVY, dict(reversed(AB.items()))).mean
    assert pz.propagate(WAVY, AB).mean != pz.propagate(WAVY, AB, seed=1).mean


def test_instruction_sets_agree_to_rounding(isa):
    here = figures(pz.propagate(NLR, mixes(0.45, 56), below=30))
    _core.use_isa(_core.available_isas()[0])
    assert_allclose(here[:6], figures(pz.propagate(NLR, mixes(0.45, 56), below=30))[:6], rtol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in other units elsewhere")
@pytest.mark.parametrize(
    ("w_c", "n", "results"),
    [
        ("0.45", "2 * 10**8", 0),
        ("np.full(400_000, 0.45)", "256", 16 * 8 * 400_000),
        ("np.full(10**6, 0.45)", "None", 17 * 8 * 10**6),
    ],
)
def test_memory_does_not_follow_the_draws(python, w_c, n, results):
    code = f"""
        import resource, numpy as np, pozzolan as pz
        mix = {{"w_c": pz.Normal({w_c}, 0.02), "age": 28, "fly_ash": 20}}
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pz.propagate(pz.models.mortar_nlr, mix, {n}, below=30)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """
    assert 1024 * int(python(code)) - results < 60e6


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=50
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


# Dask's own sockets and threads, closed in their own time, are no concern of ours.
cluster_test = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::DeprecationWarning", "ignore::UserWarning:distributed"
)


@cluster_test
@pytest.mark.parametrize("w_c", [0.45, np.linspace(0.4, 0.6, 50)], ids=["draws", "rows"])
@pytest.mark.parametrize(
    "options", [{}, {"n": None, "below": 30}, {"rtol": 1e-3}, {"keep": True, "method": "lhs"}]
)
def test_a_cluster_gives_the_bits_of_a_local_run(client, w_c, options):
    inputs = mixes(w_c, 56) | {"age": stats.binom(56, 0.5)}
    there, here = (
        pz.propagate(NLR, inputs, client=each, **{"n": 300_001} | options) for each in (client, None)
    )
    assert_array_equal(figures(there), figures(here))


@cluster_test
def test_a_cluster_splits_the_draws_of_several_results(client):
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    mix, limits = {"w_c": pz.Normal(0.45, 0.02), "fly_ash": 20}, {"early": 20, "late": 30}
    there, here = (pz.propagate(ages, mix, 100_001, below=limits, client=each) for each in (client, None))
    assert there.to_dict() == here.to_dict()


@cluster_test
@pytest.mark.parametrize(
    ("w_c", "n"), [(0.45, 2**24), (np.linspace(0.4, 0.6, 8000), 2048)], ids=["draws", "rows"]
)
def test_a_worker_killed_mid_run_changes_nothing(client, w_c, n):
    client.wait_for_workers(2)
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill(share):
        if victims and 0.1 < share < 0.9:
            psutil.Process(victims.pop()).kill()

    there = pz.propagate(NLR, mixes(w_c, 56), n, below=30, client=client, progress=kill)
    assert not victims
    assert_array_equal(figures(there), figures(pz.propagate(NLR, mixes(w_c, 56), n, below=30)))
