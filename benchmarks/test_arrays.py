"""The catalogue over arrays and on numbers, with validity checks on."""

from functools import partial

import numpy as np
import pytest

import pozzolan as pz
from pozzolan import _core
from pozzolan.bench import HEADLINE_MODELS, cases
from pozzolan.bench.array_peers import library, load_jax, numba_scalar, valid_rows
from pozzolan.bench.equations import CATALOGUE, PURE_ARITHMETIC


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.parametrize("rows", [10**3, 30_000, 10**7])
def test_arrays(race, name, rows):
    ours, peers = cases.arrays(name, rows, quick=name not in HEADLINE_MODELS or rows == 10**3)
    for peer in peers.values():
        np.testing.assert_allclose(peer()[:1000], ours()[:1000], rtol=1e-9)
    if name in PURE_ARITHMETIC:
        race(f"{rows:,} rows, pure arithmetic", name, ours, peers, target=0.95)
    elif rows == 10**7:
        race(f"{rows:,} rows, roots and powers", name, ours, peers, target=0.95)
    else:
        mean = 2 if _core.active_isa() == "avx512" else 1.5
        race(f"{rows:,} rows, roots and powers", name, ours, peers, target=1, mean_target=mean)


@pytest.mark.parametrize("name", CATALOGUE)
def test_one_row(race, name):
    model, peer = pz.models[name], numba_scalar(CATALOGUE[name])
    row = [quantity.mean for quantity in model.quantities.values()]
    assert peer(*row) == pytest.approx(model(*row))
    race("a call on numbers", name, partial(model, *row), {"numba": partial(peer, *row)}, target=1)


@pytest.mark.parametrize("name", HEADLINE_MODELS)
@pytest.mark.parametrize("rows", [10**4, 10**6])
def test_value_and_gradient(race, name, rows):
    jax, model = load_jax(), pz.models[name]
    columns, equation = valid_rows(model, rows), CATALOGUE[name](library(jax.numpy))
    compiled = jax.jit(jax.vmap(jax.value_and_grad(equation, argnums=range(len(columns)))))
    resident = [jax.device_put(column) for column in columns]
    ours = partial(model.value_and_gradient, *columns)
    np.testing.assert_allclose(compiled(*resident)[1], list(ours()[1].values()), rtol=1e-6, atol=1e-9)
    peers = {"JAX": lambda: jax.block_until_ready(compiled(*resident))}
    race("value and gradient", f"{name}, {rows:,} rows", ours, peers, target=3)
