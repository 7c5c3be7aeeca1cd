"""The default estimator's errors, for inputs with a kink in their density or a heavy tail."""

import numpy as np
import pytest
from scipy import stats

import pozzolan as pz

KINKED = {
    "triangle": lambda rng: stats.triang(rng.uniform(), 1, 3),
    "trapezoid": lambda rng: stats.trapezoid(*np.sort(rng.uniform(size=2)), 1, 3),
    "laplace": lambda rng: stats.laplace_asymmetric(rng.uniform(0.6, 1.6), 2.5, 0.08),
    "histogram": lambda rng: stats.rv_histogram(np.histogram(rng.normal(2.5, 0.3, 500), 12), density=False),
}


@pytest.mark.parametrize("kind", KINKED)
def test_two_errors_cover_the_figures_of_an_input_whose_density_has_a_kink(kind):
    misses = []
    for seed in range(20):
        law = KINKED[kind](np.random.default_rng(seed))
        values = 30 + np.tanh(law.ppf((np.arange(2**15) + 0.5) / 2**15) / 2)
        result = pz.propagate(pz.Model("30 + tanh(x/2)"), {"x": law}, seed=seed)
        found = np.array([[each.mean, each.std, each.quantile(0.5)] for each in (result, result.stderr)])
        misses.append(np.abs(found[0] - [values.mean(), values.std(), np.median(values)]) / found[1])
    assert np.mean(np.less(misses, 2), axis=0).min() >= 0.9
    assert np.max(misses) < 5


@pytest.mark.parametrize("split", [3.5, 5.5])
def test_a_slope_counts_a_jump_far_out_in_a_heavy_tail(split):
    """There a step of the input is so short in its score that few draws cross the jump."""
    tree, law = pz.Model(f"where(x > {split}, 10, 11)", error=0.1), stats.t(5)
    slopes = [pz.propagate(tree, {"x": law}, below=10.64, wrt="x", seed=seed).gradient for seed in range(30)]
    misses = [abs(each.mean["x"] + law.pdf(split)) / each.stderr.mean["x"] for each in slopes]
    assert np.mean(np.less(misses, 2)) >= 0.9
