"""Monte Carlo: the mean, the sd, three quantiles and a probability, with model error."""

from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import pozzolan as pz
from pozzolan.bench import HEADLINE_MODELS, cases
from pozzolan.bench.sampling_peers import (
    LEVELS,
    Case,
    integrating_peer,
    one_case_peers,
    per_row_peers,
    scattered_rows,
)


def figures(result):
    return [result.mean, result.std, *map(result.quantile, LEVELS), result.probability]


def agree(ours, peers, rtol=0.01):
    for peer in peers.values():
        np.testing.assert_allclose(peer(), figures(ours()), rtol=rtol)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_one_case(race, name):
    ours, peers = cases.one_case(name, 2**22)
    agree(ours, peers)
    race("one case, 2²² draws", name, ours, peers, mean_target=8, apart={"C": 3})


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_small_case(race, name):
    ours = partial(cases.with_normal_inputs, Case.of(pz.models[name]), 1024)
    race("one case, 1,024 draws", name, ours, {"the limit": 100e-6}, target=1)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_default_case(race, name):
    case = Case.of(pz.models[name])
    inputs = dict(zip(case.model.inputs, map(pz.Normal, case.means, case.sds), strict=True))
    ours = partial(pz.propagate, case.model, inputs, below=case.below)
    race("one case, default settings", name, ours, {"our own 65,536 draws": partial(ours, n=2**16)}, target=8)


def rows_of(name, count=10**5, **options):
    case = Case.of(pz.models[name])
    columns, inputs = scattered_rows(case, count)
    return case, columns, partial(pz.propagate, case.model, inputs, **{"below": case.below} | options)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
@pytest.mark.parametrize(("n", "targets"), [(None, (30, None)), (1024, (8, 3))])
def test_per_row(race, name, n, targets):
    case, columns, ours = rows_of(name, n=n)
    peers = per_row_peers(case, columns, 1024)
    for peer in peers.values():
        np.testing.assert_allclose(peer()[[0, 3]], np.array(figures(ours()))[[0, 3]], rtol=0.1)
    suite = "10⁵ rows × 1,024 draws" if n else "10⁵ rows, default settings, against 1,024 draws"
    race(suite, name, ours, peers, mean_target=targets[0], rounds=3, apart={"C": targets[1]})


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_per_row_against_our_method(race, name):
    case, columns, ours = rows_of(name)
    peer = integrating_peer(case, columns)
    np.testing.assert_allclose(peer(), figures(ours()), rtol=0.02, atol=1e-6)
    race("10⁵ rows, default settings, against our method", name, ours, {"numba": peer}, mean_target=3)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_per_row_without_model_error(race, name):
    """Each row's threshold is near enough to be crossed."""
    case, columns, ours = rows_of(name, 10**4, model_error=False)
    ours = partial(ours, below=case.model(*columns) * np.linspace(0.88, 1.02, 10**4))
    race(
        "10⁴ rows with no model error", name, ours, {"our own 1,024 draws": partial(ours, n=1024)}, target=0.2
    )


ROUGH = {
    "mortar_m5p beside its split": lambda shift: (
        pz.models.mortar_m5p,
        {"w_c": pz.Normal(0.405 + 0.06 * shift, 0.02), "age": 7, "fly_ash": pz.Normal(20, 2)},
    ),
    "the weakest of three": lambda shift: (
        pz.Model("min(a, b, c)"),
        {"a": pz.Weibull(12, 22 + 2 * shift), "b": pz.Weibull(12, 22), "c": pz.Weibull(12, 25)},
    ),
}


@pytest.mark.parametrize("name", ROUGH)
def test_rough_rows_without_model_error(race, name):
    model, inputs = ROUGH[name](np.linspace(-1, 1, 200))
    ours = partial(pz.propagate, model, inputs, model_error=False)
    ours = partial(ours, below=ours(n=1024).quantile(0.05))
    race(
        "200 rough rows with no model error",
        name,
        ours,
        {"our own 1,024 draws": partial(ours, n=1024)},
        target=0.2,
    )


def truncated(mean, sd):
    def draw(generator, count):
        scores = generator.standard_normal(count)
        while len(beyond := np.flatnonzero(np.abs(scores) > 2)):  # rejection beats inversion here
            scores[beyond] = generator.standard_normal(len(beyond))
        return mean + sd * scores

    return pz.Normal(mean, sd).truncate(mean - 2 * sd, mean + 2 * sd), draw


def weibull(mean, sd):
    return pz.Weibull(
        60, mean
    ), lambda generator, count: mean * generator.standard_exponential(count) ** (1 / 60)


def gamma(mean, sd):
    shape, scale = (mean / sd) ** 2, sd**2 / mean
    return stats.gamma(
        shape, scale=scale
    ), lambda generator, count: scale * generator.standard_gamma(shape, count)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
@pytest.mark.parametrize("kind", [truncated, weibull, gamma])
def test_other_distributions(race, kind, name):
    case = Case.of(pz.models[name])
    laws, samplers = zip(*map(kind, case.means, case.sds), strict=True)
    ours = partial(
        pz.propagate, case.model, dict(zip(case.model.inputs, laws, strict=True)), 2**22, below=case.below
    )
    peers = one_case_peers(
        case, 2**22, lambda generator, count: [draw(generator, count) for draw in samplers]
    )
    agree(ours, peers, rtol=0.02)
    race(
        "one case, 2²² draws, other inputs", f"{name}, {kind.__name__}", ours, peers, mean_target=8, rounds=3
    )


@pytest.mark.parametrize("name", HEADLINE_MODELS)
def test_correlated(race, name):
    """The first input is normal and the second uniform, joined by a Gaussian copula."""
    case = Case.of(pz.models[name])
    inputs = dict(zip(case.model.inputs, map(pz.Normal, case.means, case.sds), strict=True))
    first, second = case.model.inputs[:2]
    low, span, weight = 0.95 * case.means[1], 0.1 * case.means[1], 0.6 * np.sqrt(np.pi / 3)
    inputs[second] = pz.Uniform(low, low + span)

    def sampler(generator, count):
        a, b, *rest = generator.standard_normal((len(inputs), count))
        others = [mean + sd * z for mean, sd, z in zip(case.means[2:], case.sds[2:], rest, strict=True)]
        return [
            case.means[0] + case.sds[0] * a,
            low + span * special.ndtr(weight * a + np.sqrt(1 - weight**2) * b),
            *others,
        ]

    ours = partial(
        pz.propagate, case.model, inputs, 2**22, below=case.below, correlation={(first, second): 0.6}
    )
    peers = one_case_peers(case, 2**22, sampler)
    agree(ours, peers)
    race("one case, 2²² draws, other inputs", f"{name}, correlated", ours, peers, mean_target=8, rounds=3)
