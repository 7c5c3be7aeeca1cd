"""The distributions' own methods beside scipy's, and rows that each have their own shape."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import pozzolan as pz

PAIRS = {
    "Normal": (pz.Normal(3, 2), stats.norm(3, 2)),
    "truncated Normal": (pz.Normal(3, 2).truncate(0, 9), stats.truncnorm(-1.5, 3, 3, 2)),
    "Weibull": (pz.Weibull(1.7, 3), stats.weibull_min(1.7, scale=3)),
    "Gumbel": (pz.Gumbel(1, 2), stats.gumbel_r(1, 2)),
    "Gamma": (pz.Gamma(3.3, 2), stats.gamma(3.3, scale=2)),
    "Beta": (pz.Beta(2.2, 5.1), stats.beta(2.2, 5.1)),
}
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("count", [1, 10**5])
@pytest.mark.parametrize(
    ("method", "scipys"), [("cdf", "cdf"), ("pdf", "pdf"), ("quantile", "ppf"), ("sample", "rvs")]
)
def test_a_method(race, name, count, method, scipys):
    (ours, peer), levels = PAIRS[name], RANDOM.random(count)
    ours, theirs = getattr(ours, method), getattr(peer, scipys)
    if method == "sample":
        ours, theirs = partial(ours, count, RANDOM), partial(theirs, count, RANDOM)
    else:
        given = levels if method == "quantile" else peer.ppf(levels)
        ours, theirs = (partial(each, given if count > 1 else given.item()) for each in (ours, theirs))
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-6, atol=1e-8)
    race(f"{method} of {count:,}", name, ours, {"scipy": theirs}, mean_target=1, rounds=3)


@pytest.mark.parametrize("count", [30, 10**5])
@pytest.mark.parametrize("name", ["Normal", "Uniform"])
def test_a_fit(race, name, count):
    ours, peer = {"Normal": (pz.Normal, stats.norm), "Uniform": (pz.Uniform, stats.uniform)}[name]
    data = RANDOM.random(count)
    race(
        f"fit to {count:,} values",
        name,
        partial(ours.fit, data),
        {"scipy": partial(peer.fit, data)},
        target=1,
    )


def test_a_truncated_mean_for_each_row(race):
    means = RANDOM.uniform(-1, 3, 300)

    def ours():
        return pz.Normal(means, 1).truncate(0, 4).mean

    def peer():
        return stats.truncnorm.mean(-means, 4 - means, means)

    np.testing.assert_allclose(ours(), peer(), rtol=1e-8)
    race("300 rows", "the mean of a truncated Normal", ours, {"scipy": peer}, target=1)


@pytest.mark.parametrize("name", ["gamma", "beta", "genextreme", "trapezoid"])
def test_a_shape_for_each_row(race, name):
    """The peer takes scipy's quantiles at 1,024 stratified levels. Each call has new shapes, and so no kept table."""
    nlr, levels = pz.models.mortar_nlr, (np.arange(1024)[:, None] + 0.5) / 1024

    def w_c():
        share = RANDOM.random(500)
        if name == "gamma":
            return stats.gamma(400 + 200 * share, scale=0.0009)
        if name == "beta":
            return stats.beta(2 + share, 5 - share, 0.3, 0.4)
        if name == "trapezoid":
            return stats.trapezoid(0.1 + 0.3 * share, 0.7, 0.4, 0.1)
        return stats.genextreme(0.1 + 0.1 * share, 0.45, 0.02)

    def ours():
        return pz.propagate(nlr, {"w_c": w_c(), "age": 28, "fly_ash": 20}, model_error=False).mean

    def peer():
        return nlr(w_c().ppf(levels), 28, 20).mean(axis=0)

    assert ours().mean() == pytest.approx(peer().mean(), rel=0.05)
    race("500 rows, each with its own shape", name, ours, {"scipy": peer}, target=1, rounds=3)
