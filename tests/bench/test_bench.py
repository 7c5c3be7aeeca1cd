import numpy as np
import pytest
from numpy.testing import assert_allclose

from pozzolan import bench, models
from pozzolan.bench import array_peers, c_compiler, cases, sampling_peers
from pozzolan.bench.equations import CATALOGUE


@pytest.fixture(autouse=True)
def numpy_alone(monkeypatch):
    for module in (array_peers, sampling_peers):
        monkeypatch.setattr(module, "find_spec", lambda name: None)
        monkeypatch.setattr(module, "has_c_compiler", lambda: False, raising=False)


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_peer_computes_what_we_do(name):
    ours, peers = cases.arrays(name, 1000)
    assert_allclose(peers["numpy"](), ours(), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "dtype", "rtol"),
    [("soil_gep", float, 1e-9), ("flexural_hill", float, 1e-9), ("mortar_m5p", np.float32, 1e-5)],
)
def test_a_loop_in_c_computes_what_we_do_and_keeps_subnormals(name, dtype, rtol):
    if not c_compiler.has_c_compiler():
        pytest.skip("needs GCC and glibc")
    columns = [column.astype(dtype) for column in array_peers.valid_rows(models[name], 1001)]
    results = array_peers.c_loop(CATALOGUE[name], columns, parallel=False)()
    assert results.dtype == dtype
    assert_allclose(results, models[name](*columns), rtol=rtol)
    assert np.float64(1e-310) * 2 > 1e-310


def test_the_headline_cases_run_against_whichever_peers_are_installed(monkeypatch):
    monkeypatch.setattr(bench, "HEADLINE_MODELS", ["mortar_mep"])
    rows = bench.run(quick=True)
    assert [row["best peer"] for row in rows] == ["numpy"] * 3
    assert rows[0]["case"] == "mortar_mep, 10,000 rows"
