"""The default estimator's errors, for inputs that no polynomial follows."""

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
