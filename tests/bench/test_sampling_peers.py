import numpy as np
import pytest
from numpy.testing import assert_allclose

import pozzolan as pz
from pozzolan.bench import sampling_peers
from pozzolan.bench.c_compiler import has_c_compiler
from pozzolan.bench.cases import with_normal_inputs
from pozzolan.bench.sampling_peers import LEVELS, Case, per_row_peers, scattered_rows, seeded_peers

CASE = Case.of(pz.models.mortar_nlr)


@pytest.fixture(autouse=True)
def numpy_and_c(monkeypatch):
    if not has_c_compiler():
        pytest.skip("needs GCC and glibc")
    monkeypatch.setattr(sampling_peers, "find_spec", lambda name: None)


@pytest.mark.parametrize(("draws", "rtol"), [(2**14, 0.02), (2**20, 0.003)])
def test_the_c_finds_our_figures(draws, rtol):
    ours, found = with_normal_inputs(CASE, None), seeded_peers(CASE)["C"](draws, 0)
    assert_allclose(found[:5], [ours.mean, ours.std, *map(ours.quantile, LEVELS)], rtol=rtol)
    assert found[5] == pytest.approx(ours.probability, abs=4 * np.sqrt(0.25 / draws))


def test_the_c_selects_what_numpy_sorts():
    peers = per_row_peers(CASE, scattered_rows(CASE, 50)[0], 1024)
    assert_allclose(peers["C"](), peers["numpy"](), rtol=1e-10)
