"""On Windows, a large result takes the memory of one that was just freed."""

from functools import partial

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan import _core
from pozzolan.system import IS_WINDOWS

DOUBLE = pz.Model("2 * x")
on_windows = pytest.mark.skipif(not IS_WINDOWS, reason="other systems need no spares")


def test_results_that_are_still_held_keep_their_values():
    rng, held = np.random.default_rng(0), {}
    for step in range(200):
        x = np.full(rng.choice([10, 40_000, 43_000, 200_000]), float(step))
        held[step] = DOUBLE(x)[1:] if step % 2 else DOUBLE.value_and_gradient(x)[0]
        if rng.random() < 0.8:
            del held[rng.choice(list(held))]
    assert len(held) > 16
    for step, values in held.items():
        assert_array_equal(values, 2 * step)


def test_such_arrays_are_cleared_and_resized_as_any_other():
    _core.with_spare_memory(partial(np.ones, 10**5))
    assert not _core.with_spare_memory(partial(np.zeros, 10**5)).any()
    counted = _core.with_spare_memory(partial(np.arange, 10**5))
    assert get_handler_name(counted) == "pozzolan"
    counted.resize(10**6, refcheck=False)
    assert_array_equal(counted[: 10**5], np.arange(10**5))


def test_numpy_has_its_own_allocator_again_after_an_error():
    before = get_handler_name()
    with pytest.raises(MemoryError):
        _core.with_spare_memory(partial(np.empty, 2**57))
    assert get_handler_name() == before


@on_windows
def test_a_loop_keeps_its_memory_and_gives_it_back_when_it_ends(python):
    code = """
    import time, psutil, numpy as np, pozzolan as pz
    used = lambda: psutil.Process().memory_info().rss / 1e6
    model, x = pz.Model("2 * x"), np.ones(10**7)
    model(x, out=x)
    before = used()
    for _ in range(5):
        model(x)
    during, deadline = used() - before, time.monotonic() + 30
    while used() - before > 40 and time.monotonic() < deadline:
        time.sleep(0.1)
    print(during, used() - before)
    """
    during, after = map(float, python(code).split())
    assert 60 < during < 120 and after <= 40
